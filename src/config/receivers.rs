//! The `receivers` and `heartbeat` sections.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::values::{HttpUrl, Interval, Matchers, required, url_secret};
use crate::engine::Alert;
use crate::notify::{self, Channel, Receiver};
use crate::secret::Secret;

const PAGERDUTY_URL: &str = "https://events.pagerduty.com/v2/enqueue";
const GITHUB_URL: &str = "https://api.github.com";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Receiver")]
pub struct ReceiverSection {
    name: String,
    webhook: Option<UrlSection>,
    alertmanager: Option<AlertmanagerSection>,
    slack: Option<UrlSection>,
    pagerduty: Option<PagerDutySection>,
    jira: Option<JiraSection>,
    github: Option<GitHubSection>,
    levels: Option<Vec<Alert>>,
    #[serde(rename = "match")]
    matchers: Option<Matchers>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Address")]
struct UrlSection {
    #[serde(alias = "webhook_url")]
    url: Option<HttpUrl>,
    #[serde(alias = "webhook_url_file")]
    url_file: Option<PathBuf>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Alertmanager")]
struct AlertmanagerSection {
    urls: Vec<HttpUrl>,
    watchdog: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "PagerDuty")]
struct PagerDutySection {
    routing_key: Option<String>,
    routing_key_file: Option<PathBuf>,
    source: Option<String>,
    url: Option<HttpUrl>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Jira")]
struct JiraSection {
    url: HttpUrl,
    project: String,
    email: String,
    token: Option<String>,
    token_file: Option<PathBuf>,
    issue_type: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "GitHub")]
pub struct GitHubSection {
    repository: String,
    token: Option<String>,
    token_file: Option<PathBuf>,
    api_url: Option<HttpUrl>,
    #[serde(default)]
    labels: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Heartbeat")]
pub struct HeartbeatSection {
    url: Option<HttpUrl>,
    url_file: Option<PathBuf>,
    interval: Option<Interval>,
}

/// Paths are relative to `base`.
pub fn resolve(sections: Vec<ReceiverSection>, base: &Path) -> Result<Vec<Receiver>> {
    let mut receivers: Vec<Receiver> = Vec::new();
    for section in sections {
        let name = section.name.clone();
        ensure!(receivers.iter().all(|other| other.name != name), "receivers: two are named {name:?}");
        receivers.push(section.receiver(base).with_context(|| format!("receivers: {name:?}"))?);
    }
    Ok(receivers)
}

impl ReceiverSection {
    fn receiver(self, base: &Path) -> Result<Receiver> {
        let Self { name, levels, matchers, .. } = self;
        ensure!(!name.contains('#'), "a name may not hold `#`");
        ensure!(
            levels.as_ref().is_none_or(|levels| !levels.is_empty()),
            "it has empty `levels`, so it would get nothing"
        );
        let matcher = matchers.map(|matchers| matchers.0);
        let is_narrowed = levels.is_some() || matcher.is_some();
        let channels = [
            self.webhook.map(|it| url_secret(it.url, it.url_file, base).map(Channel::Webhook)),
            self.slack.map(|it| url_secret(it.url, it.url_file, base).map(Channel::Slack)),
            self.alertmanager.map(|it| it.channel(is_narrowed)),
            self.pagerduty.map(|it| it.channel(base)),
            self.jira.map(|it| it.channel(base)),
            self.github.map(|it| it.resolve(None, base).map(Channel::GitHubIssues)),
        ];
        let Ok([channel]) = <[_; 1]>::try_from(channels.into_iter().flatten().collect::<Result<Vec<_>>>()?) else {
            bail!("it needs exactly one of `webhook`, `alertmanager`, `slack`, `pagerduty`, `jira` and `github`");
        };
        let levels = levels.or_else(|| matches!(channel, Channel::PagerDuty(_)).then(|| vec![Alert::Critical]));
        Ok(Receiver { name, channel, levels, matcher })
    }
}

impl AlertmanagerSection {
    fn channel(self, is_narrowed: bool) -> Result<Channel> {
        ensure!(!self.urls.is_empty(), "`urls` is empty");
        let urls = self.urls.into_iter().map(|url| Secret::Given(url.0.into())).collect();
        Ok(Channel::Alertmanager { urls, watchdog: self.watchdog.unwrap_or(!is_narrowed) })
    }
}

impl PagerDutySection {
    fn channel(self, base: &Path) -> Result<Channel> {
        let source = self.source.unwrap_or("homeostat".into());
        ensure!((1..=100).contains(&source.len()), "`source` takes 1 to 100 characters");
        let url = self.url.map_or_else(|| PAGERDUTY_URL.parse(), |url| Ok(url.0))?;
        Ok(Channel::PagerDuty(notify::PagerDuty {
            source,
            url,
            routing_key: required("routing_key", self.routing_key, self.routing_key_file, base)?,
        }))
    }
}

impl JiraSection {
    fn channel(self, base: &Path) -> Result<Channel> {
        Ok(Channel::Jira(notify::Jira {
            url: self.url.0,
            email: self.email,
            token: required("token", self.token, self.token_file, base)?,
            project: self.project,
            issue_type: self.issue_type.unwrap_or("Bug".into()),
        }))
    }
}

impl GitHubSection {
    pub fn resolve(self, default_token: Option<Secret>, base: &Path) -> Result<notify::GitHub> {
        let is_name = |part: &str| {
            !part.trim_matches('.').is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        ensure!(
            self.repository.split_once('/').is_some_and(|(owner, name)| is_name(owner) && is_name(name)),
            "write `repository` as owner/name"
        );
        let token = match default_token.filter(|_| self.token.is_none() && self.token_file.is_none()) {
            Some(token) => token,
            None => required("token", self.token, self.token_file, base)?,
        };
        let api_url = self.api_url.map_or_else(|| GITHUB_URL.parse(), |url| Ok(url.0))?;
        Ok(notify::GitHub { api_url, repository: self.repository, token, labels: self.labels })
    }
}

impl HeartbeatSection {
    pub fn resolve(self, base: &Path) -> Result<notify::Heartbeat> {
        let interval = self.interval.map_or(std::time::Duration::from_secs(60), |interval| interval.0);
        Ok(notify::Heartbeat { url: url_secret(self.url, self.url_file, base).context("heartbeat")?, interval })
    }
}
