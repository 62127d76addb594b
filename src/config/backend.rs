//! The `backend` section: a server with the Prometheus API.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::Url;
use reqwest::header::HeaderValue;
use schemars::JsonSchema;
use serde::Deserialize;

use super::connection::{BasicAuth, TlsFiles, credentials};
use super::values::{Count, HttpUrl, Interval};
use crate::http_client::{ClientTls, Credentials};
use crate::objective::parse::duration;

#[derive(Clone, Debug, PartialEq)]
pub struct BackendConfig {
    pub url: Url,
    /// Whether it feeds every objective that does not say otherwise.
    pub is_default: bool,
    pub interval: Duration,
    pub timeout: Duration,
    /// How long its data takes to arrive.
    pub delay: Duration,
    pub concurrency: usize,
    pub tenant: Option<HeaderValue>,
    pub credentials: Credentials,
    pub tls: ClientTls,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Backend")]
pub struct BackendSection {
    /// What comes before `/api/v1/query`.
    pub url: Option<HttpUrl>,
    /// Whether it feeds every objective that does not say otherwise.
    default: bool,
    interval: Option<Interval>,
    timeout: Option<Interval>,
    /// How long its data takes to arrive.
    delay: Option<String>,
    /// How many queries run at once.
    concurrency: Option<Count>,
    /// Sent as `X-Scope-OrgID`.
    tenant: Option<String>,
    bearer_token: Option<String>,
    bearer_token_file: Option<PathBuf>,
    basic_auth: Option<BasicAuth>,
    tls: Option<TlsFiles>,
}

impl BackendSection {
    pub fn resolve(self, base: &Path) -> Result<BackendConfig> {
        let seconds = |given: Option<Interval>, usual| given.map_or(Duration::from_secs(usual), |it| it.0);
        let url = self.url.context("it needs a `url`")?.0;
        anyhow::ensure!(self.tls.is_none() || url.scheme() == "https", "with `tls`, the url must be https");
        Ok(BackendConfig {
            url,
            is_default: self.default,
            interval: seconds(self.interval, 15),
            timeout: seconds(self.timeout, 10),
            delay: duration::duration(self.delay.as_deref().unwrap_or("0s")).context("`delay`")?,
            concurrency: self.concurrency.map_or(8, |count| count.0.min(1000)),
            tenant: self.tenant.map(|tenant| tenant.parse()).transpose().context("`tenant` can't go into a header")?,
            credentials: credentials(self.bearer_token, self.bearer_token_file, self.basic_auth, base)?,
            tls: self.tls.unwrap_or_default().resolve(base)?,
        })
    }
}
