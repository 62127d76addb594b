//! How a client proves who it is.

use anyhow::Result;
use reqwest::RequestBuilder;
use serde::{Deserialize, Serialize};

use crate::secret::Secret;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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
        self.secret().map_or(Ok(()), |secret| secret.reveal().map(drop))
    }

    pub fn secret(&self) -> Option<&Secret> {
        match self {
            Self::None => None,
            Self::Bearer(secret) | Self::Basic { password: secret, .. } => Some(secret),
        }
    }

    pub fn sign(&self, request: RequestBuilder) -> Result<RequestBuilder> {
        Ok(match self {
            Self::None => request,
            // While tokens are rotated, a file may hold several.
            Self::Bearer(token) => request.bearer_auth(token.reveal()?.lines().next().unwrap_or_default().trim()),
            Self::Basic { username, password } => request.basic_auth(username, Some(password.reveal()?)),
        })
    }
}
