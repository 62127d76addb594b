//! A receiver's credentials, certificates and tenant, and the requests that carry them.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::header::HeaderValue;
use reqwest::{Method, Url};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::reply::{DeliveryError, Reply};
use crate::http_client::{ClientOptions, ClientTls, Credentials, Proxy, Redirects, RenewingClient, TENANT_HEADER};
use crate::secret::Secret;

const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Connection {
    pub credentials: Credentials,
    pub tls: ClientTls,
    pub tenant: Option<Secret>,
}

impl Connection {
    pub fn check(&self) -> Result<()> {
        self.credentials.check()?;
        self.tenant()?;
        Http::new(self.clone()).client.current().map(drop).context("tls")
    }

    fn tenant(&self) -> Result<Option<HeaderValue>> {
        let header = |tenant: &Secret| tenant.reveal()?.parse().context("`tenant` can't go into a header");
        self.tenant.as_ref().map(header).transpose()
    }
}

pub struct Http {
    connection: Connection,
    client: Arc<RenewingClient>,
}

impl Http {
    pub fn new(connection: Connection) -> Self {
        /// A client holds all the trusted certificates, so receivers share one.
        static USUAL: LazyLock<Arc<RenewingClient>> =
            LazyLock::new(|| client(ClientTls::default(), Proxy::FromEnvironment));
        let own =
            (connection.tls != ClientTls::default()).then(|| client(connection.tls.clone(), Proxy::FromEnvironment));
        Self { client: own.unwrap_or_else(|| Arc::clone(&USUAL)), connection }
    }

    /// For a server that is near, and so not behind the proxy.
    pub fn direct(connection: Connection) -> Self {
        Self { client: client(connection.tls.clone(), Proxy::Direct), connection }
    }

    pub async fn post(&self, url: Url, body: &Value) -> Result<Reply, DeliveryError> {
        self.send(Method::POST, url, &[], Some(body)).await
    }

    pub async fn send(
        &self,
        method: Method,
        url: Url,
        headers: &[(&'static str, &str)],
        body: Option<&Value>,
    ) -> Result<Reply, DeliveryError> {
        let credentials = &self.connection.credentials;
        let mut secrets: Vec<_> = credentials.secret().map(Secret::reveal).transpose()?.into_iter().collect();
        let parts = url.path().split('/').chain(url.query().unwrap_or_default().split(['&', '=']));
        // Words such as `issues` are no secrets, and an error needs them.
        let is_word = |part: &str| part.len() < 12 && part.bytes().all(|byte| byte.is_ascii_lowercase());
        secrets.extend(parts.filter(|it| it.len() > 3 && !is_word(it)).chain(url.password()).map(str::to_owned));
        let mut request = credentials.sign(self.client.current()?.request(method, url))?;
        if let Some(tenant) = self.connection.tenant()? {
            request = request.header(TENANT_HEADER, tenant);
        }
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        if let Some(body) = body {
            request = request.json(body);
        }
        Reply::to(request, secrets).await
    }
}

/// A redirect would turn a POST into a GET, and a lost alert into a success.
fn client(tls: ClientTls, proxy: Proxy) -> Arc<RenewingClient> {
    let redirects = Redirects::Refuse;
    Arc::new(RenewingClient::new(ClientOptions { tls, proxy, redirects, timeout: Some(TIMEOUT), ..Default::default() }))
}
