//! Client certificates, and their rotation.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use homeostat::http_client::{ClientOptions, ClientTls, RenewingClient};
use rcgen::{CertifiedKey, KeyPair, generate_simple_self_signed};
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned, crypto};

use crate::support::*;

const TLS: &str = "tls: {ca_file: ca.pem, cert_file: cert.pem, key_file: key.pem}";

/// Answers a scrape or a query with 1 for its first client's certificate, and with 2 for its second's.
struct Service {
    address: SocketAddr,
    own: CertifiedKey<KeyPair>,
    clients: [CertifiedKey<KeyPair>; 2],
}

impl Service {
    fn start() -> Self {
        let own = generate_simple_self_signed(["127.0.0.1", "localhost"].map(String::from)).unwrap();
        let clients = ["a", "b"].map(|name| generate_simple_self_signed([name.to_owned()]).unwrap());
        let mut trusted = RootCertStore::empty();
        trusted.add_parsable_certificates(clients.iter().map(|it| it.cert.der().clone()));
        let provider = Arc::new(crypto::aws_lc_rs::default_provider());
        let verifier = WebPkiClientVerifier::builder_with_provider(trusted.into(), Arc::clone(&provider));
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(verifier.build().unwrap())
            .with_single_cert(
                vec![own.cert.der().clone()],
                PrivateKeyDer::Pkcs8(own.signing_key.serialize_der().into()),
            );
        let config = Arc::new(config.unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let first = clients[0].cert.der().clone();
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten().take(1000) {
                let mut stream = StreamOwned::new(ServerConnection::new(Arc::clone(&config)).unwrap(), socket);
                let lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let Some((request, shown)) = head.first().zip(stream.conn.peer_certificates()) else { continue };
                let value = if shown[0] == first { 1 } else { 2 };
                let body = match request.starts_with("GET") {
                    true => format!("load {value}\n"),
                    false => format!(r#"{{"data": {{"resultType": "scalar", "result": [1, "{value}"]}}}}"#),
                };
                let reply =
                    format!("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len());
                // Closing with a part of the request unread would reset the connection.
                let _may_have_left =
                    stream.write_all(reply.as_bytes()).and_then(|()| stream.read_to_end(&mut Vec::new()));
            }
        });
        Self { address, own, clients }
    }

    fn give_files(&self, workspace: &Workspace) {
        workspace.write("ca.pem", self.own.cert.pem());
        workspace.write("cert.pem", self.clients[0].cert.pem());
        workspace.write("key.pem", self.clients[0].signing_key.serialize_pem());
    }
}

#[test]
fn a_rotated_certificate_is_used_and_half_a_rotation_fails_nothing() {
    let service = Service::start();
    let address = service.address;
    let job = format!("interval: 200ms, timeout: 5s, labels: {{requirement: {KEY}}}, {TLS}");
    for (telemetry, settings) in [
        ("", format!("scrape: [{{targets: ['{address}'], {job}}}]")),
        ("", format!("scrape: [{{dns_sd: ['localhost:{}'], {job}}}]", address.port())),
        ("telemetry: {query: load}", format!("backend: {{url: 'https://{address}', interval: 200ms, {TLS}}}")),
    ] {
        let workspace = Workspace::holding(&file(&[metric("load < 100 jobs", telemetry)], ""));
        service.give_files(workspace.write("homeostat.yml", settings));
        let monitor = workspace.start("");
        monitor.wait_for("value", 1.0);
        monitor.workspace.write("cert.pem", service.clients[1].cert.pem());
        eventually(|| monitor.log().contains("the last good files are used").then_some(()));
        monitor.workspace.write("key.pem", service.clients[1].signing_key.serialize_pem());
        monitor.wait_for("value", 2.0);
        assert!(!monitor.log().contains("can't be read"), "{}", monitor.log());
    }
}

#[tokio::test]
async fn a_pinned_client_that_can_not_be_built_says_why_until_it_can() {
    let service = Service::start();
    let workspace = Workspace::new();
    let client = RenewingClient::new(ClientOptions {
        tls: ClientTls {
            ca_file: Some(workspace.path("ca.pem")),
            identity_files: Some(["cert.pem", "key.pem"].map(|name| workspace.path(name))),
            ..ClientTls::default()
        },
        resolve: Some(("localhost".to_owned(), service.address)),
        timeout: Some(Duration::from_secs(10)),
        ..ClientOptions::default()
    });
    assert!(client.current().unwrap_err().to_string().contains("`ca_file`"));
    service.give_files(&workspace);
    let request = client.current().unwrap().get(format!("https://localhost:{}", service.address.port()));
    assert_eq!(request.send().await.unwrap().text().await.unwrap(), "load 1\n");
}

#[test]
fn a_receiver_shows_its_certificate_to_a_server_that_it_alone_trusts() {
    let (service, workspace) = (Service::start(), Workspace::new());
    service.give_files(&workspace);
    let entry =
        |name, more| format!("{{name: {name}, alertmanager: {{urls: ['https://{}'], {more}}}}}", service.address);
    workspace.write("homeostat.yml", format!("receivers: [{}, {}]", entry("with", TLS), entry("without", "")));
    assert_eq!(["with", "without"].map(|name| workspace.run(&format!("notify test {name}")).code), [0, 1]);
}
