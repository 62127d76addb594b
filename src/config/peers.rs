//! The `peers` section: the other replicas of this monitor.

use std::path::Path;

use anyhow::{Result, ensure};
use reqwest::Url;

use super::auth::{Access, AccessRole};
use super::connection::with_connection;
use super::values::HttpUrl;
use crate::http_client::Credentials;
use crate::notify::Connection;

#[derive(Clone, Debug, PartialEq)]
pub struct Peers {
    pub urls: Vec<Url>,
    pub connection: Connection,
}

with_connection! {
    #[schemars(rename = "PeersEntry")]
    struct PeersSection {
        /// The replica's own may be among them.
        urls: Vec<HttpUrl>,
    }
}

impl PeersSection {
    /// Replicas have the same tokens and certificate, unless the section says otherwise.
    pub fn resolve(mut self, access: &Access, own_certificate: Option<&Path>, base: &Path) -> Result<Peers> {
        ensure!(!self.urls.is_empty(), "`urls` is empty");
        let mut connection = self.connection(&self.urls.clone(), base)?;
        if connection.credentials == Credentials::None {
            let token = access.secrets_for(AccessRole::Read).next().cloned();
            connection.credentials = token.map_or(Credentials::None, Credentials::Bearer);
        }
        connection.tls.extra_ca_file = own_certificate.filter(|_| connection.tls.ca_file.is_none()).map(Path::to_owned);
        Ok(Peers { urls: self.urls.into_iter().map(|url| url.0).collect(), connection })
    }
}
