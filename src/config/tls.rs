//! The `tls` section: the certificate that the listeners show.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Tls")]
pub struct ServerTls {
    pub cert_file: PathBuf,
    pub key_file: PathBuf,
}
