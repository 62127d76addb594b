//! Whom a client trusts, and the certificate that it shows.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use reqwest::{Certificate, ClientBuilder, Identity};
use serde::{Deserialize, Serialize};

use crate::secret::file_in;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClientTls {
    /// The only authorities to trust, in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// Authorities to trust beside the system's.
    pub extra_ca_file: Option<PathBuf>,
    /// A client certificate and its key.
    pub identity_files: Option<[PathBuf; 2]>,
}

impl ClientTls {
    /// Changes with the files' contents. Their times would miss a swapped link.
    pub(super) fn digest(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        for path in self.ca_file.iter().chain(&self.extra_ca_file).chain(self.identity_files.iter().flatten()) {
            std::fs::read(path).ok().hash(&mut hasher);
        }
        hasher.finish()
    }

    pub(super) fn apply(&self, mut builder: ClientBuilder) -> Result<ClientBuilder> {
        if let Some(path) = &self.ca_file {
            let certificates = Certificate::from_pem_bundle(&read("ca_file", path)?).unwrap_or_default();
            ensure!(!certificates.is_empty(), "{} holds no PEM certificate", file_in("ca_file", path));
            builder = builder.tls_certs_only(certificates);
        }
        if let Some(path) = &self.extra_ca_file {
            builder =
                builder.tls_certs_merge(Certificate::from_pem_bundle(&read("--ca-file` or `tls.cert_file", path)?)?);
        }
        if let Some([certificate, key]) = &self.identity_files {
            let pem = [read("cert_file", certificate)?, read("key_file", key)?].join(&b'\n');
            let unusable = || format!("{} and {} are no PEM certificate and key", certificate.display(), key.display());
            builder = builder.identity(Identity::from_pem(&pem).with_context(unusable)?);
        }
        Ok(builder)
    }
}

fn read(setting: &str, path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("can't read {}", file_in(setting, path)))
}
