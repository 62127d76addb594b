//! How a scraper proves who it is, and knows whom it talks to.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use reqwest::{Certificate, ClientBuilder, Identity, RequestBuilder};

use crate::USER_AGENT;
use crate::secret::Secret;

#[derive(Clone, Debug, Default)]
pub enum Credentials {
    #[default]
    None,
    Bearer(Secret),
    Basic {
        username: String,
        password: Secret,
    },
}

impl Credentials {
    /// Fails if a secret's file can't be read.
    pub fn check(&self) -> Result<()> {
        match self {
            Self::None => Ok(()),
            Self::Bearer(secret) | Self::Basic { password: secret, .. } => secret.reveal().map(drop),
        }
    }

    pub fn sign(&self, request: RequestBuilder) -> Result<RequestBuilder> {
        Ok(match self {
            Self::None => request,
            Self::Bearer(token) => request.bearer_auth(token.reveal()?),
            Self::Basic { username, password } => request.basic_auth(username, Some(password.reveal()?)),
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tls {
    /// The only authorities to trust, in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// A client certificate and its key.
    pub identity_files: Option<[PathBuf; 2]>,
}

impl Tls {
    /// As in Prometheus, targets are reached directly, whatever proxy the environment names.
    pub fn client(&self) -> Result<ClientBuilder> {
        let mut client = reqwest::Client::builder().user_agent(USER_AGENT).no_proxy();
        if let Some(path) = &self.ca_file {
            let certificates = Certificate::from_pem_bundle(&read(path)?).unwrap_or_default();
            ensure!(!certificates.is_empty(), "{} holds no PEM certificate", path.display());
            client = client.tls_certs_only(certificates);
        }
        if let Some([certificate, key]) = &self.identity_files {
            let identity = Identity::from_pem(&[read(certificate)?, read(key)?].join(&b'\n'));
            client = client.identity(identity.with_context(|| {
                format!("{} and {} are no PEM certificate and key", certificate.display(), key.display())
            })?);
        }
        Ok(client)
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("can't read {}", path.display()))
}
