//! A client that follows its certificate files, because certificates are rotated.

use std::sync::Mutex;

use anyhow::Result;
use reqwest::Client;

use super::ClientOptions;
use crate::lock;

pub struct RenewingClient {
    options: ClientOptions,
    /// The last client that could be built, and the digest of the files as they were last tried.
    built: Mutex<Option<(Client, u64)>>,
}

impl RenewingClient {
    pub fn new(options: ClientOptions) -> Self {
        Self { options, built: Mutex::default() }
    }

    /// Fails only until the files have once been usable. Halfway through a rotation, a key may not fit its certificate.
    pub fn current(&self) -> Result<Client> {
        let digest = self.options.tls.digest();
        let mut built = lock(&self.built);
        let client = match built.take() {
            None => self.options.clone().build()?,
            Some((last, tried)) if tried == digest => last,
            Some((last, _)) => self.options.clone().build().unwrap_or_else(|error| {
                tracing::error!("tls: {error:#}; the last good files are used");
                last
            }),
        };
        *built = Some((client.clone(), digest));
        Ok(client)
    }
}
