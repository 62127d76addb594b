//! The HTTP client of the scraper, discovery, the backend, the receivers and the commands.
//!
//! A URL may hold a secret, so no error from this module quotes one.

mod backoff;
mod client;
mod credentials;
mod download;
mod renewing;
mod tls;
mod url;

pub use backoff::{Backoff, retry_after};
pub use client::{ClientOptions, Proxy, Redirects, TENANT_HEADER};
pub use credentials::Credentials;
pub use download::{HttpError, download, send};
pub use renewing::RenewingClient;
pub use tls::ClientTls;
pub use url::{http_url, redacted, reveal_url, without_secrets};
