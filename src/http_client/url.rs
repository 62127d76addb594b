//! Reading URLs, and showing them without their secrets.

use anyhow::{Context, Result};
use reqwest::Url;

use crate::secret::Secret;

pub fn http_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

pub fn reveal_url(secret: &Secret) -> Result<Url> {
    http_url(&secret.reveal()?).context("the url is not valid; it must start with http:// or https://")
}

/// A URL without its login or query, either of which may be secret.
pub fn redacted(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// Like `redacted`, for an address as it was typed, which may not be a valid URL.
pub fn without_secrets(address: &str) -> &str {
    address.rsplit('@').next().and_then(|rest| rest.split('?').next()).unwrap_or_default()
}
