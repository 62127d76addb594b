//! The keys that say how to get in at a server: credentials, certificates and a tenant.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::values::secret;
use crate::http_client::{ClientTls, Credentials};

/// Declares a section with those keys beside its own. With `serde(flatten)`, unknown keys would be let through.
macro_rules! with_connection {
    ($(#[$attribute:meta])* struct $name:ident { $($fields:tt)* }) => {
        #[derive(serde::Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields)]
        $(#[$attribute])*
        pub struct $name {
            $($fields)*
            bearer_token: Option<String>,
            bearer_token_file: Option<std::path::PathBuf>,
            basic_auth: Option<super::connection::BasicAuth>,
            tls: Option<super::connection::TlsFiles>,
            /// Sent as `X-Scope-OrgID`.
            tenant: Option<String>,
            tenant_file: Option<std::path::PathBuf>,
        }

        impl $name {
            /// Takes those keys out of it.
            fn connection(&mut self, urls: &[HttpUrl], base: &Path) -> Result<crate::notify::Connection> {
                let is_secure = urls.iter().all(|url| url.0.scheme() == "https");
                anyhow::ensure!(self.tls.is_none() || is_secure, "with `tls`, the url must be https");
                let (token, token_file) = (self.bearer_token.take(), self.bearer_token_file.take());
                Ok(crate::notify::Connection {
                    credentials: super::connection::credentials(token, token_file, self.basic_auth.take(), base)?,
                    tls: self.tls.take().unwrap_or_default().resolve(base)?,
                    tenant: super::values::secret("tenant", self.tenant.take(), self.tenant_file.take(), base)?,
                })
            }
        }
    };
}

pub(super) use with_connection;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BasicAuth {
    username: String,
    password: Option<String>,
    password_file: Option<PathBuf>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TlsFiles {
    ca_file: Option<PathBuf>,
    cert_file: Option<PathBuf>,
    key_file: Option<PathBuf>,
}

impl TlsFiles {
    pub fn resolve(self, base: &Path) -> Result<ClientTls> {
        let Self { ca_file, cert_file, key_file } = self;
        ensure!(cert_file.is_some() == key_file.is_some(), "`tls` needs both `cert_file` and `key_file`, or neither");
        let identity_files = cert_file.zip(key_file).map(|(certificate, key)| [base.join(certificate), base.join(key)]);
        Ok(ClientTls { ca_file: ca_file.map(|path| base.join(path)), extra_ca_file: None, identity_files })
    }
}

pub fn credentials(
    token: Option<String>,
    token_file: Option<PathBuf>,
    basic: Option<BasicAuth>,
    base: &Path,
) -> Result<Credentials> {
    match (secret("bearer_token", token, token_file, base)?, basic) {
        (None, None) => Ok(Credentials::None),
        (Some(token), None) => Ok(Credentials::Bearer(token)),
        (None, Some(BasicAuth { username, password, password_file })) => {
            let password = secret("password", password, password_file, base)?
                .context("`basic_auth` needs `password` or `password_file`")?;
            Ok(Credentials::Basic { username, password })
        }
        (Some(_), Some(_)) => bail!("give a bearer token or `basic_auth`, not both"),
    }
}
