//! Building a client.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use reqwest::Client;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::redirect::Policy;

use super::tls::ClientTls;

const USER_AGENT: &str = concat!("homeostat/", env!("CARGO_PKG_VERSION"));
pub const TENANT_HEADER: HeaderName = HeaderName::from_static("x-scope-orgid");

#[derive(Clone, Copy, Default)]
pub enum Proxy {
    /// Ignores any proxy that the environment names, as Prometheus does for its targets.
    #[default]
    Direct,
    /// `HTTPS_PROXY` and the like.
    FromEnvironment,
}

#[derive(Clone, Copy, Default)]
pub enum Redirects {
    #[default]
    Follow,
    Refuse,
}

#[derive(Clone, Default)]
pub struct ClientOptions {
    pub tls: ClientTls,
    pub proxy: Proxy,
    pub redirects: Redirects,
    /// For a whole request, unless the request sets its own.
    pub timeout: Option<Duration>,
    /// Sent with every request, as `X-Scope-OrgID`.
    pub tenant: Option<HeaderValue>,
    /// A host name, and the address to connect to in place of looking it up.
    pub resolve: Option<(String, SocketAddr)>,
}

impl ClientOptions {
    /// A client holds all the trusted certificates, so it is worth sharing.
    pub fn build(self) -> Result<Client> {
        let mut builder = self.tls.apply(Client::builder().user_agent(USER_AGENT))?;
        if let Proxy::Direct = self.proxy {
            builder = builder.no_proxy();
        }
        if let Redirects::Refuse = self.redirects {
            builder = builder.redirect(Policy::none());
        }
        if let Some(timeout) = self.timeout {
            builder = builder.timeout(timeout);
        }
        if let Some(tenant) = self.tenant {
            builder = builder.default_headers(HeaderMap::from_iter([(TENANT_HEADER, tenant)]));
        }
        if let Some((host, address)) = self.resolve {
            builder = builder.resolve(&host, address);
        }
        Ok(builder.build()?)
    }
}
