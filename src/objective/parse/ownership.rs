//! Which labels and links a requirement may have. Alertmanager refuses a whole alert over one odd name.

use url::Url;

use super::ParseError;
use super::query::is_plain;
use crate::telemetry::name;

/// The labels that every requirement has.
pub const BUILT_IN: [&str; 3] = ["requirement", "domain", "priority"];
/// Those that an alert, a tag or a selector gives a meaning of its own.
const RESERVED: [&str; 8] = ["alertname", "alertstate", "severity", "metric", "subject", "caused_by", "req", "le"];
const MAX_NAME_BYTES: usize = 63;
const MAX_VALUE_CHARS: usize = 200;
const MAX_URL_BYTES: usize = 2000;

/// Its name in Prometheus spelling, and its value.
pub fn label(name: &str, value: &str) -> Result<(String, String), ParseError> {
    let name = plain_name(name)?;
    if BUILT_IN.iter().chain(&RESERVED).any(|taken| *taken == name) {
        return Err(ParseError::new("Homeostat sets or reads that label itself", "rename it"));
    }
    if value.is_empty() || value.chars().count() > MAX_VALUE_CHARS || value.contains(crate::is_unprintable) {
        let remedy = format!("give it one value of at most {MAX_VALUE_CHARS} visible characters");
        return Err(ParseError::new("its value is not one short line of text", remedy));
    }
    Ok((name, value.to_owned()))
}

/// Its name without an ending `_url`, and its URL.
pub fn link(name: &str, url: &str) -> Result<(String, String), ParseError> {
    let name = plain_name(name)?;
    let name = plain_name(name.trim_end_matches("_url"))?;
    if name == "intent" || name.strip_prefix("trace_").is_some_and(|number| number.parse::<u32>().is_ok()) {
        return Err(ParseError::new("Homeostat sets that link itself", "rename it"));
    }
    let is_web = |url: &Url| matches!(url.scheme(), "http" | "https") && url.as_str().len() <= MAX_URL_BYTES;
    match Url::parse(url).ok().filter(is_web) {
        Some(url) if url.username().is_empty() && url.password().is_none() => Ok((name, url.into())),
        Some(_) => Err(ParseError::new("its URL holds a login", "remove the login; links go into every alert")),
        None => {
            let message = format!("it is not an http or https URL of at most {MAX_URL_BYTES} bytes");
            Err(ParseError::new(message, "write it like https://wiki.example.com/checkout"))
        }
    }
}

fn plain_name(name: &str) -> Result<String, ParseError> {
    let name = name::normalize_label(name);
    if name.starts_with(|c: char| c.is_ascii_alphabetic()) && is_plain(&name) && name.len() <= MAX_NAME_BYTES {
        return Ok(name);
    }
    let remedy = format!("start with a letter, and use at most {MAX_NAME_BYTES} ASCII letters, digits and underscores");
    Err(ParseError::new("not every receiver takes such a name", remedy))
}
