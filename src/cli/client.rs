//! Talking to a running monitor.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use reqwest::Method;
use serde_json::Value;

use crate::config::{AccessRole, Config, Overrides};
use crate::http_client::{self, ClientOptions, ClientTls, HttpError};
use crate::objective::Matchers;

const TIMEOUT: Duration = Duration::from_secs(20);
const MAX_SHOWN_CHARS: usize = 2000;

#[derive(Debug, thiserror::Error)]
#[error("no monitor answers at {0}")]
pub struct NoMonitor(String);

/// Where a running monitor is. A token comes from HOMEOSTAT_TOKEN, or from where `run` would read it.
#[derive(clap::Args)]
pub struct Address {
    /// The monitor's URL [default: where `run` would listen]
    #[arg(long, env = "HOMEOSTAT_URL", hide_env_values = true)]
    url: Option<String>,
    /// The address that the monitor listens on [default: 127.0.0.1:4318]
    #[arg(long, env = "HOMEOSTAT_LISTEN", value_name = "ADDR")]
    listen: Option<String>,
    /// The settings file [default: homeostat.yml]
    #[arg(long, env = "HOMEOSTAT_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// A certificate to trust beside the system's [default: the monitor's own, from the settings]
    #[arg(long, env = "HOMEOSTAT_CA_FILE", value_name = "FILE")]
    ca_file: Option<PathBuf>,
}

impl Address {
    pub fn at(url: Option<String>, config: Option<PathBuf>) -> Self {
        let listen = std::env::var("HOMEOSTAT_LISTEN").ok();
        let ca_file = std::env::var("HOMEOSTAT_CA_FILE").ok().map(PathBuf::from);
        Self { config: config.filter(|_| url.is_none()), url, listen, ca_file }
    }

    /// Whether the user has said where the monitor is, and so expects one.
    pub fn is_named(&self) -> bool {
        self.url.is_some() || self.listen.is_some()
    }

    /// What makes another command look in the same place.
    pub fn variables(&self) -> impl Iterator<Item = (&'static str, OsString)> {
        let all = [
            ("HOMEOSTAT_URL", self.url.clone().map(OsString::from)),
            ("HOMEOSTAT_LISTEN", self.listen.clone().map(OsString::from)),
            ("HOMEOSTAT_CONFIG", self.config.clone().map(OsString::from)),
            ("HOMEOSTAT_CA_FILE", self.ca_file.clone().map(OsString::from)),
        ];
        all.into_iter().filter_map(|(name, value)| Some((name, value?)))
    }

    pub fn config(&self, requirements: Option<PathBuf>) -> Result<Config> {
        Config::load(Overrides {
            config: self.config.clone(),
            listen: self.listen.clone(),
            requirements,
            ..Overrides::default()
        })
    }

    pub fn get(&self, path: &str) -> Result<Value> {
        self.call(Method::GET, path, None)
    }

    pub fn call(&self, method: Method, path: &str, body: Option<Value>) -> Result<Value> {
        // Given a URL, the settings file may be another monitor's, whose tokens must not go there.
        let config = match (&self.url, &self.config) {
            (Some(_), None) => Config::without_file(Overrides::default())?,
            _ => self.config(None)?,
        };
        let address = self
            .url
            .clone()
            .unwrap_or_else(|| config.listen.replace("0.0.0.0:", "127.0.0.1:").replace("[::]:", "[::1]:"));
        let base = if address.contains("://") { address } else { format!("{}://{address}", config.scheme()) };
        let shown = http_client::without_secrets(&base);
        let absent = |error: HttpError| anyhow!(error).context(NoMonitor(shown.to_owned()));
        let extra_ca_file = self.ca_file.clone().or(config.tls.map(|tls| tls.cert_file));
        let tls = ClientTls { extra_ca_file, ..ClientTls::default() };
        let client = ClientOptions { tls, timeout: Some(TIMEOUT), ..ClientOptions::default() }.build()?;
        let role = if method == Method::GET { AccessRole::Read } else { AccessRole::Admin };
        let token = std::env::var("HOMEOSTAT_TOKEN").ok().or_else(|| config.access.token_for(role));
        let mut request = client.request(method, format!("{}{path}", base.trim_end_matches('/')));
        if let Some(token) = token {
            request = request.bearer_auth(token.trim());
        }
        if let Some(body) = body {
            request = request.json(&body);
        }
        super::block_on(async {
            let reply = http_client::send(request).await.map_err(absent)?;
            let status = reply.status();
            if status.is_success() {
                return reply.json().await.map_err(|error| absent(error.into()));
            }
            // The monitor's own refusals are sentences. Anything else is a proxy's, or another service's.
            if !status.is_client_error()
                || reply.headers().get("content-type").is_none_or(|it| !it.as_bytes().starts_with(b"text/plain"))
            {
                return Err(anyhow!("{status}").context(NoMonitor(shown.to_owned())));
            }
            let text = reply.text().await.map_err(|error| absent(error.into()))?;
            let said: String = text.trim().chars().take(MAX_SHOWN_CHARS).collect();
            let hint = if matches!(status.as_u16(), 401 | 403) && said.contains("token") {
                "; set HOMEOSTAT_TOKEN"
            } else {
                ""
            };
            bail!("the monitor at {shown} says: {said}{hint}")
        })
    }
}

/// The parameters that have a value, as the query of a URL.
pub fn query(parameters: impl IntoIterator<Item = (&'static str, Option<String>)>) -> String {
    let given = parameters.into_iter().filter_map(|(name, value)| Some((name, value?)));
    url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish()
}

/// Adds `match` to the query of a path.
pub fn with_match(path: &str, matchers: Option<&Matchers>) -> String {
    let Some(matchers) = matchers else { return path.to_owned() };
    let query = query([("match", Some(matchers.0.text.clone()))]);
    format!("{path}{}{query}", if path.contains('?') { '&' } else { '?' })
}
