//! Finding targets: in files, from an HTTP endpoint, or behind a DNS name.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use reqwest::Url;
use serde::Deserialize;
use tokio::sync::{Notify, watch};

use super::{Scraper, get_body};
use crate::config::{Discovery, DiscoverySource, ScrapeTarget, TargetTemplate};
use crate::http_client::{Backoff, Credentials, redacted};
use crate::requirement::yaml;
use crate::telemetry::{Labels, MAX_BODY_BYTES};

const TIMEOUT: Duration = Duration::from_secs(10);
/// At start-up, what lists the targets may itself not be up yet.
const RETRY_AFTER: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TargetGroup {
    targets: Option<Vec<String>>,
    labels: Option<Labels>,
}

pub(super) struct Findings {
    /// After a failure, the last good list stands.
    pub targets: Vec<ScrapeTarget>,
    /// Whether the targets that are being scraped must stay as they are until its first try.
    pub is_awaited: bool,
    pub has_tried: bool,
    pub has_succeeded: bool,
}

impl Findings {
    pub fn holds_changes_back(&self) -> bool {
        self.is_awaited && !self.has_tried
    }
}

/// Keeps `found` up to date and says so, for as long as anybody reads it.
pub(super) async fn run(
    discovery: Discovery,
    scraper: Arc<Scraper>,
    found: watch::Sender<Findings>,
    news: Arc<Notify>,
) {
    let name = match &discovery.source {
        DiscoverySource::Files(pattern) => format!("file_sd {}", pattern.display()),
        DiscoverySource::Http(url, _) => format!("http_sd {}", redacted(url)),
        DiscoverySource::Dns(name) => format!("dns_sd {name}"),
    };
    let take = |targets: Option<Vec<ScrapeTarget>>, failure: Option<&anyhow::Error>| {
        scraper.report(&name, failure);
        found.send_modify(|findings| {
            findings.has_tried = true;
            findings.has_succeeded |= failure.is_none();
            if let Some(targets) = targets {
                findings.targets = targets;
            }
        });
        news.notify_one();
    };
    tokio::select! {
        () = search(&discovery, &scraper, take) => {}
        () = found.closed() => {}
    }
    scraper.monitor.note_source(&name, None);
}

async fn search(
    Discovery { source, refresh }: &Discovery,
    scraper: &Scraper,
    take: impl Fn(Option<Vec<ScrapeTarget>>, Option<&anyhow::Error>),
) {
    let template = &scraper.job.template;
    let mut by_file = BTreeMap::new();
    let retry_after = RETRY_AFTER.min(*refresh);
    let mut backoff = Backoff::new(retry_after, retry_after);
    loop {
        let (targets, failure) = match source {
            DiscoverySource::Files(pattern) => {
                let failure = reread(pattern, template, &mut by_file).err();
                (Some(by_file.values().flatten().cloned().collect()), failure)
            }
            DiscoverySource::Http(url, credentials) => split(fetch(url, credentials, scraper).await),
            DiscoverySource::Dns(name) => split(resolve(name, template).await),
        };
        take(targets, failure.as_ref());
        tokio::time::sleep(if failure.is_some() { backoff.next_pause(Duration::ZERO) } else { *refresh }).await;
    }
}

fn split<T>(result: Result<T>) -> (Option<T>, Option<anyhow::Error>) {
    result.map_or_else(|error| (None, Some(error)), |value| (Some(value), None))
}

fn targets(groups: Vec<TargetGroup>, template: &TargetTemplate) -> Result<Vec<ScrapeTarget>> {
    let mut all = Vec::new();
    for group in groups {
        let labels = group.labels.unwrap_or_default();
        for address in group.targets.iter().flatten() {
            all.push(template.target(address, &labels)?);
        }
    }
    Ok(all)
}

/// A file that is gone has no targets. One that is malformed, or empty as it is being rewritten, keeps its last.
fn reread(pattern: &Path, template: &TargetTemplate, by_file: &mut BTreeMap<PathBuf, Vec<ScrapeTarget>>) -> Result<()> {
    let literal_but_for_stars = glob::Pattern::escape(&pattern.to_string_lossy()).replace("[*]", "*");
    let paths: Vec<_> = glob::glob(&literal_but_for_stars)?.collect::<Result<_, _>>()?;
    by_file.retain(|path, _| paths.contains(path));
    let mut outcome = if paths.is_empty() { Err(anyhow!("no file matches")) } else { Ok(()) };
    for path in paths {
        let read = || {
            let text = yaml::read_text_within(&path, MAX_BODY_BYTES)?;
            let groups: Option<_> = if path.extension().is_some_and(|ending| ending == "json") {
                serde_json::from_str(&text)?
            } else {
                yaml::from_text(&text)?
            };
            targets(groups.context("it is empty; `[]` lists no targets")?, template)
        };
        match read().with_context(|| path.display().to_string()) {
            Ok(targets) => drop(by_file.insert(path, targets)),
            Err(error) => outcome = Err(error),
        }
    }
    outcome
}

async fn fetch(url: &Url, credentials: &Credentials, scraper: &Scraper) -> Result<Vec<ScrapeTarget>> {
    let client = scraper.client.current()?;
    let request = client.get(url.clone()).header(reqwest::header::ACCEPT, "application/json").timeout(TIMEOUT);
    let (_, body) = get_body(credentials.sign(request)?, Vec::new()).await?;
    targets(serde_json::from_slice(&body)?, &scraper.job.template)
}

async fn resolve(name: &str, template: &TargetTemplate) -> Result<Vec<ScrapeTarget>> {
    let addresses: Vec<_> = tokio::time::timeout(TIMEOUT, tokio::net::lookup_host(name)).await??.collect();
    one_family(addresses).into_iter().map(|address| template.resolved(name, address)).collect()
}

/// A dual-stack pod has an address of each family, and must not count twice.
fn one_family(mut addresses: Vec<SocketAddr>) -> Vec<SocketAddr> {
    if addresses.iter().any(SocketAddr::is_ipv4) {
        addresses.retain(SocketAddr::is_ipv4);
    }
    addresses
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_with_both_families_gives_its_ipv4_addresses() {
        let [four, other, six] = ["127.0.0.1:1", "127.0.0.2:1", "[::1]:1"].map(|address| address.parse().unwrap());
        assert_eq!((one_family(vec![six, four, other]), one_family(vec![six])), (vec![four, other], vec![six]));
    }
}
