//! The `scrape` section: which Prometheus targets to scrape, and how to find them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::Url;
use schemars::JsonSchema;
use serde::Deserialize;

use super::connection::{BasicAuth, TlsFiles, credentials};
use super::scrape_target::{ScrapeTarget, TargetTemplate};
use super::values::{HttpUrl, Interval};
use crate::http_client::{ClientTls, Credentials};
use crate::telemetry::Labels;

const DEFAULT_INTERVAL: Duration = Duration::from_secs(15);
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// One entry of the `scrape` setting.
#[derive(Clone, Debug)]
pub struct ScrapeJob {
    pub targets: Vec<ScrapeTarget>,
    pub discoveries: Vec<Discovery>,
    pub template: TargetTemplate,
    pub interval: Duration,
    pub timeout: Duration,
    pub credentials: Credentials,
    pub tls: ClientTls,
}

impl ScrapeJob {
    /// Whether both would scrape a target in the same way.
    pub fn scrapes_like(&self, other: &Self) -> bool {
        (self.interval, self.timeout, &self.credentials, &self.tls)
            == (other.interval, other.timeout, &other.credentials, &other.tls)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Discovery {
    pub source: DiscoverySource,
    pub refresh: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub enum DiscoverySource {
    /// A path, whose last part may hold a `*`.
    Files(PathBuf),
    Http(Url, Credentials),
    /// `name:port`
    Dns(String),
}

impl DiscoverySource {
    /// Whether it is in the same place, whatever the credentials.
    pub fn is_at(&self, other: &Self) -> bool {
        self == other || matches!((self, other), (Self::Http(own, _), Self::Http(other, _)) if own == other)
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Scrape")]
pub struct ScrapeSection {
    targets: Vec<String>,
    file_sd: Vec<PathBuf>,
    http_sd: Vec<HttpDiscovery>,
    dns_sd: Vec<String>,
    refresh: Option<Interval>,
    job: Option<String>,
    interval: Option<Interval>,
    timeout: Option<Interval>,
    scheme: Option<String>,
    path: Option<String>,
    labels: Labels,
    bearer_token: Option<String>,
    bearer_token_file: Option<PathBuf>,
    basic_auth: Option<BasicAuth>,
    tls: Option<TlsFiles>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct HttpDiscovery {
    url: HttpUrl,
    bearer_token: Option<String>,
    bearer_token_file: Option<PathBuf>,
    basic_auth: Option<BasicAuth>,
}

/// Paths are relative to `base`.
pub fn resolve(sections: Vec<ScrapeSection>, base: &Path) -> Result<Vec<ScrapeJob>> {
    let jobs: Vec<_> =
        sections.into_iter().map(|section| section.job(base)).collect::<Result<_>>().context("scrape")?;
    let mut targets: Vec<_> = jobs.iter().flat_map(|job| &job.targets).collect();
    targets.sort();
    if let Some(twice) = targets.windows(2).find(|pair| pair[0] == pair[1]) {
        bail!("scrape: {} is listed twice, and would count twice", twice[0].name());
    }
    Ok(jobs)
}

impl ScrapeSection {
    fn job(self, base: &Path) -> Result<ScrapeJob> {
        // Settings for TLS with a plain connection would send the credentials in the clear.
        let scheme = self.scheme.unwrap_or(if self.tls.is_some() { "https" } else { "http" }.into());
        ensure!(matches!(scheme.as_str(), "http" | "https"), "`scheme` is http or https, not {scheme:?}");
        let labels = [("job".to_owned(), self.job.unwrap_or("scrape".into()))].into_iter().chain(self.labels).collect();
        let template = TargetTemplate { scheme, path: self.path.unwrap_or("/metrics".into()), labels };
        let targets: Vec<_> =
            self.targets.iter().map(|address| template.target(address, &Labels::new())).collect::<Result<_>>()?;

        let every = |seconds, source| Discovery {
            source,
            refresh: self.refresh.map_or(Duration::from_secs(seconds), |refresh| refresh.0),
        };
        let mut discoveries: Vec<_> =
            self.file_sd.iter().map(|pattern| every(5, DiscoverySource::Files(base.join(pattern)))).collect();
        for HttpDiscovery { url, bearer_token, bearer_token_file, basic_auth } in self.http_sd {
            discoveries.push(every(
                60,
                DiscoverySource::Http(url.0, credentials(bearer_token, bearer_token_file, basic_auth, base)?),
            ));
        }
        for name in self.dns_sd {
            ensure!(
                name.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok()),
                "`dns_sd` takes name:port, not {name:?}"
            );
            discoveries.push(every(30, DiscoverySource::Dns(name)));
        }
        ensure!(
            !targets.is_empty() || !discoveries.is_empty(),
            "an entry needs `targets`, `file_sd`, `http_sd` or `dns_sd`"
        );

        let interval = self.interval.map_or(DEFAULT_INTERVAL, |interval| interval.0);
        Ok(ScrapeJob {
            targets,
            discoveries,
            template,
            interval,
            timeout: self.timeout.map_or(interval.clamp(Duration::from_secs(1), DEFAULT_TIMEOUT), |timeout| timeout.0),
            credentials: credentials(self.bearer_token, self.bearer_token_file, self.basic_auth, base)?,
            tls: self.tls.unwrap_or_default().resolve(base)?,
        })
    }
}
