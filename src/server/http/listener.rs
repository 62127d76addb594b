//! Accepting connections: TLS, and an end to those that are too many or too slow.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::rejections::{RejectionReason, Rejections};
use crate::config::ServerTls;
use crate::lock;
use crate::secret::file_in;

const MAX_CONNECTIONS: u64 = 4096;
const MAX_HEADER_BYTES: usize = 32 << 10;
const FIRST_REQUEST_WITHIN: Duration = Duration::from_secs(10);
/// Well past the minute at which SDKs export, so that closing does not race with their next request.
const NEXT_REQUEST_WITHIN: Duration = Duration::from_secs(150);
const REREAD_CERTIFICATE_EVERY: Duration = Duration::from_secs(10);

fn load_acceptor(tls: &ServerTls) -> Result<TlsAcceptor> {
    let unusable =
        |setting, path: &PathBuf, what| format!("tls: {} is not a readable PEM {what}", file_in(setting, path));
    let chain = CertificateDer::pem_file_iter(&tls.cert_file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let chain = chain.ok().with_context(|| unusable("cert_file", &tls.cert_file, "certificate"))?;
    // The parser's error may quote the key.
    let key =
        PrivateKeyDer::from_pem_file(&tls.key_file).ok().with_context(|| unusable("key_file", &tls.key_file, "key"))?;
    let builder = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()?;
    let mut config = builder.with_no_client_auth().with_single_cert(chain, key).context("tls")?;
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}

pub struct Listener {
    pub address: SocketAddr,
    socket: TcpListener,
    tls: Option<(ServerTls, TlsAcceptor)>,
}

impl Listener {
    pub async fn bind(address: &str, flag: &str, tls: Option<&ServerTls>) -> Result<Self> {
        let tls = tls.map(|tls| load_acceptor(tls).map(|acceptor| (tls.clone(), acceptor))).transpose()?;
        let socket = TcpListener::bind(address).await.with_context(|| format!("can't listen on {address} ({flag})"))?;
        Ok(Self { address: socket.local_addr()?, socket, tls })
    }

    pub async fn serve(mut self, routes: Router, rejections: Arc<Rejections>) {
        // The two listeners leave a third of the file descriptors for saving and paging.
        let capacity =
            rlimit::increase_nofile_limit(1 << 16).map_or(MAX_CONNECTIONS, |files| MAX_CONNECTIONS.min(files / 3));
        let mut connections = JoinSet::new();
        let mut read_at = Instant::now();
        loop {
            let Ok((stream, _)) = self.socket.accept().await else {
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            while connections.try_join_next().is_some() {}
            if connections.len() as u64 >= capacity {
                rejections.count(RejectionReason::Connections);
                continue;
            }
            if let Some((tls, acceptor)) = self.tls.as_mut().filter(|_| read_at.elapsed() >= REREAD_CERTIFICATE_EVERY) {
                read_at = Instant::now();
                match load_acceptor(tls) {
                    Ok(renewed) => *acceptor = renewed,
                    Err(error) => tracing::error!("{error:#}; the last good one is used"),
                }
            }
            let _only_slower_without = stream.set_nodelay(true);
            let acceptor = self.tls.as_ref().map(|(_, acceptor)| acceptor.clone());
            let routes = routes.clone();
            let rejections = Arc::clone(&rejections);
            connections.spawn(async move {
                let was_in_time = match acceptor {
                    None => serve_connection(stream, routes).await,
                    Some(acceptor) => match timeout(FIRST_REQUEST_WITHIN, acceptor.accept(stream)).await {
                        Ok(Ok(stream)) => serve_connection(stream, routes).await,
                        handshake => handshake.is_ok(),
                    },
                };
                if !was_in_time {
                    rejections.count(RejectionReason::Slow);
                }
            });
        }
    }
}

/// Serves one connection. Returns false if it was closed because no first request came in time.
async fn serve_connection(stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static, routes: Router) -> bool {
    let first_deadline = Instant::now() + FIRST_REQUEST_WITHIN;
    let deadline = Arc::new(Mutex::new(first_deadline));
    let routes = TowerToHyperService::new(routes);
    let renewed = Arc::clone(&deadline);
    let service = service_fn(move |request| {
        *lock(&renewed) = Instant::now() + NEXT_REQUEST_WITHIN;
        routes.call(request)
    });
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder.http1().max_buf_size(MAX_HEADER_BYTES).http2().max_header_list_size(MAX_HEADER_BYTES as u32);
    let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
    loop {
        let until = *lock(&deadline);
        if timeout_at(until, connection.as_mut()).await.is_ok() {
            return true;
        }
        if *lock(&deadline) == until {
            connection.as_mut().graceful_shutdown();
            drop(timeout(Duration::from_secs(1), connection).await);
            return until != first_deadline;
        }
    }
}
