//! Settings that are checked as they are read, so that an error names the line.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytesize::{ByteSize, MB};
use reqwest::Url;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::http_client::http_url;
use crate::objective::parse::duration;
use crate::secret::Secret;

/// A secret that is given as `name`, or in the file `name_file`, which is relative to `base`.
pub fn secret(name: &str, given: Option<String>, file: Option<PathBuf>, base: &Path) -> Result<Option<Secret>> {
    ensure!(given.is_none() || file.is_none(), "give `{name}` or `{name}_file`, not both");
    ensure!(given.as_ref().is_none_or(|given| !given.trim().is_empty()), "`{name}` is empty");
    Ok(given
        .map(Secret::Given)
        .or(file.map(|path| Secret::File { setting: format!("{name}_file"), path: base.join(path) })))
}

pub fn required(name: &str, given: Option<String>, file: Option<PathBuf>, base: &Path) -> Result<Secret> {
    secret(name, given, file, base)?.with_context(|| format!("it needs `{name}` or `{name}_file`"))
}

pub fn url_secret(url: Option<HttpUrl>, file: Option<PathBuf>, base: &Path) -> Result<Secret> {
    required("url", url.map(|url| url.0.into()), file, base)
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Interval(pub Duration);

impl TryFrom<String> for Interval {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match duration::duration(&text).map_err(|why| why.to_string())? {
            length if length < Duration::from_millis(10) => Err(format!("`{text}` is too short; use 10ms or more")),
            length => Ok(Self(length)),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", extend("type" = ["integer", "string"]))]
pub struct LengthOrNever(pub Option<Duration>);

impl TryFrom<String> for LengthOrNever {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.eq_ignore_ascii_case("never") {
            return Ok(Self(None));
        }
        duration::duration(&text).map(|length| Self(Some(length))).map_err(|why| format!("{why}, or `never`"))
    }
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct HttpUrl(pub Url);

impl TryFrom<String> for HttpUrl {
    type Error = &'static str;

    /// The error leaves the URL out, because it may hold a secret.
    fn try_from(text: String) -> Result<Self, Self::Error> {
        http_url(&text).map(Self).ok_or("this url is not valid; write it like http://127.0.0.1:9093")
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", extend("type" = ["integer", "string"]))]
pub struct Count(pub usize);

impl TryFrom<String> for Count {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match duration::leading_number(&text) {
            Ok((count, "")) if count >= 1.0 && count.fract() == 0.0 => Ok(Self(count as usize)),
            _ => Err(format!("`{text}` is not a whole number above 0")),
        }
    }
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", extend("type" = ["integer", "string"]))]
pub struct MemorySize(pub u64);

impl TryFrom<String> for MemorySize {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.trim().parse() {
            Ok(ByteSize(bytes)) if bytes >= 64 * MB => Ok(Self(bytes)),
            Ok(_) => Err(format!("`{text}` is too little memory; use 64Mi or more")),
            Err(_) => Err(format!("`{text}` is not a size; write it like 512Mi or 1GB")),
        }
    }
}
