//! From an address to a scrape target: its URL and labels.

use std::net::SocketAddr;

use anyhow::{Context, Result};
use reqwest::Url;

use crate::http_client::{http_url, redacted, without_secrets};
use crate::telemetry::Labels;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ScrapeTarget {
    pub url: Url,
    /// With `job` and `instance`.
    pub labels: Labels,
    /// Where to connect, if the URL's host is a name for many, and is only what their certificate says.
    pub pinned: Option<SocketAddr>,
}

/// What a job adds to an address to make a target of it.
#[derive(Clone, Debug, PartialEq)]
pub struct TargetTemplate {
    pub scheme: String,
    pub path: String,
    pub labels: Labels,
}

impl TargetTemplate {
    /// `address` is `host:port` or a whole URL. `discovered` are the labels that came with it.
    pub fn target(&self, address: &str, discovered: &Labels) -> Result<ScrapeTarget> {
        let setting = |label: &str, default| discovered.get(label).unwrap_or(default);
        let whole = if address.contains("://") {
            address.to_owned()
        } else {
            format!("{}://{address}", setting("__scheme__", &self.scheme))
        };
        let shown = without_secrets(address);
        let url = http_url(&whole);
        let mut url =
            url.with_context(|| format!("the target {shown:?} is neither host:port nor an http or https URL"))?;
        if url.path() == "/" {
            let path = setting("__metrics_path__", &self.path);
            let (path, query) = path.split_once('?').map_or((path.as_str(), None), |(path, query)| (path, Some(query)));
            url.set_path(path);
            url.set_query(query.or(url.clone().query()));
        }
        for (parameter, value) in
            discovered.iter().filter_map(|(label, value)| Some((label.strip_prefix("__param_")?, value)))
        {
            url.query_pairs_mut().append_pair(parameter, value);
        }
        let instance =
            format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
        let public = discovered.iter().filter(|(label, _)| !label.starts_with("__"));
        let labels = self.labels.iter().chain(public).map(|(label, value)| (label.clone(), value.clone()));
        let mut labels = Labels::from_iter([("instance".to_owned(), instance)].into_iter().chain(labels));
        // An empty label is absent, and must not make another target of it.
        labels.retain(|_, value| !value.is_empty());
        Ok(ScrapeTarget { url, labels, pinned: None })
    }

    /// One of the addresses that the name in `host_and_port` resolves to.
    pub fn resolved(&self, host_and_port: &str, address: SocketAddr) -> Result<ScrapeTarget> {
        if self.scheme != "https" {
            return self.target(&address.to_string(), &Labels::new());
        }
        let labels = Labels::from([("instance".to_owned(), address.to_string())]);
        Ok(ScrapeTarget { pinned: Some(address), ..self.target(host_and_port, &labels)? })
    }
}

impl ScrapeTarget {
    pub fn name(&self) -> String {
        let at = self.pinned.map(|address| format!(" at {address}")).unwrap_or_default();
        let instance = self
            .labels
            .get("instance")
            .filter(|_| self.url.query().is_some())
            .map(|instance| format!(" for {instance}"));
        format!("{}{}", redacted(&self.url), instance.unwrap_or(at))
    }
}
