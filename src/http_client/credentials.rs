//! How a client proves who it is.

use anyhow::Result;
use reqwest::RequestBuilder;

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
