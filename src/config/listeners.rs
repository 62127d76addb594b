//! The sections about listeners: `tls`, the certificate that they show, and `statsd`.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Tls")]
pub struct ServerTls {
    pub cert_file: PathBuf,
    pub key_file: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Statsd {
    /// A UDP address.
    pub listen: String,
    /// Lets it be off loopback, and opens nothing else.
    pub allow_anonymous: bool,
}

impl Statsd {
    /// `statsd:` with nothing after it asks for the port too.
    pub(super) fn even_if_bare<'de, D: Deserializer<'de>>(section: D) -> Result<Option<Self>, D::Error> {
        Ok(Some(Option::deserialize(section)?.unwrap_or_default()))
    }
}

impl Default for Statsd {
    fn default() -> Self {
        Self { listen: "127.0.0.1:8125".into(), allow_anonymous: false }
    }
}
