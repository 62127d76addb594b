//! The `receivers` and `heartbeat` sections.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::connection::with_connection;
use super::values::{HttpUrl, Interval, LengthOrNever, required, secret, url_secret};
use crate::engine::Alert;
use crate::http_client::Credentials;
use crate::notify::{self, Address, Channel, Connection, Receiver};
use crate::objective::Matchers;
use crate::secret::Secret;

const PAGERDUTY_URL: &str = "https://events.pagerduty.com/v2/enqueue";
const GITHUB_URL: &str = "https://api.github.com";
const USUAL_REPEAT: Duration = Duration::from_secs(4 * 3600);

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
    /// How often an open page is sent again, or `never`.
    repeat: Option<LengthOrNever>,
}

with_connection! {
    #[schemars(rename = "Address")]
    struct UrlSection {
        #[serde(alias = "webhook_url")]
        url: Option<HttpUrl>,
        #[serde(alias = "webhook_url_file")]
        url_file: Option<PathBuf>,
    }
}

with_connection! {
    #[schemars(rename = "Alertmanager")]
    struct AlertmanagerSection {
        urls: Vec<HttpUrl>,
        watchdog: Option<bool>,
    }
}

with_connection! {
    #[schemars(rename = "PagerDuty")]
    struct PagerDutySection {
        routing_key: Option<String>,
        routing_key_file: Option<PathBuf>,
        source: Option<String>,
        url: Option<HttpUrl>,
    }
}

with_connection! {
    #[schemars(rename = "Jira")]
    struct JiraSection {
        url: HttpUrl,
        project: String,
        email: Option<String>,
        token: Option<String>,
        token_file: Option<PathBuf>,
        issue_type: Option<String>,
    }
}

with_connection! {
    #[schemars(rename = "GitHub")]
    struct GitHubSection {
        repository: String,
        token: Option<String>,
        token_file: Option<PathBuf>,
        api_url: Option<HttpUrl>,
        #[serde(default)]
        labels: Vec<String>,
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Heartbeat")]
pub struct HeartbeatSection {
    url: Option<HttpUrl>,
    url_file: Option<PathBuf>,
    interval: Option<Interval>,
}

/// A section's addresses, and how to get in at each.
type Resolved = Result<(Vec<Channel>, Connection)>;

/// One receiver for each address. Paths are relative to `base`.
pub fn resolve(sections: Vec<ReceiverSection>, base: &Path) -> Result<Vec<Receiver>> {
    let mut receivers: Vec<Receiver> = Vec::new();
    for section in sections {
        let name = section.name.clone();
        ensure!(receivers.iter().all(|other| other.address.name != name), "receivers: two are named {name:?}");
        receivers.extend(section.receivers(base).with_context(|| format!("receivers: {name:?}"))?);
    }
    Ok(receivers)
}

impl ReceiverSection {
    fn receivers(self, base: &Path) -> Result<Vec<Receiver>> {
        let Self { name, levels, matchers, repeat, .. } = self;
        ensure!(!name.contains('#'), "a name may not hold `#`");
        ensure!(
            levels.as_ref().is_none_or(|levels| !levels.is_empty()),
            "it has empty `levels`, so it would get nothing"
        );
        let matcher = matchers.map(|matchers| matchers.0);
        let is_narrowed = levels.is_some() || matcher.is_some();
        let levels = levels.or_else(|| self.pagerduty.is_some().then(|| vec![Alert::Critical]));
        let repeats = self.webhook.is_some() || self.slack.is_some() || self.pagerduty.is_some();
        ensure!(repeats || repeat.is_none(), "`repeat` is for `webhook`, `slack` and `pagerduty`");
        let repeat = repeat.map_or(Some(USUAL_REPEAT), |repeat| repeat.0);
        ensure!(
            repeat.is_none_or(|it| it >= Duration::from_secs(1)),
            "`repeat` is too short; use 1s or more, or `never`"
        );
        let kinds = [
            self.webhook.map(|it| it.resolve(Channel::Webhook, base)),
            self.slack.map(|it| it.resolve(Channel::Slack, base)),
            self.alertmanager.map(|it| it.resolve(is_narrowed, base)),
            self.pagerduty.map(|it| it.resolve(base)),
            self.jira.map(|it| it.resolve(base)),
            self.github.map(|it| it.resolve(None, base).map(|(it, access)| (vec![Channel::GitHubIssues(it)], access))),
        ];
        let Ok([(channels, connection)]) = <[_; 1]>::try_from(kinds.into_iter().flatten().collect::<Result<Vec<_>>>()?)
        else {
            bail!("it needs exactly one of `webhook`, `alertmanager`, `slack`, `pagerduty`, `jira` and `github`");
        };
        let receiver = |(number, channel)| {
            let name = if number == 1 { name.clone() } else { format!("{name} #{number}") };
            let address = Address { name, channel, connection: connection.clone() };
            Receiver { address, levels: levels.clone(), matcher: matcher.clone(), repeat }
        };
        Ok((1..).zip(channels).map(receiver).collect())
    }
}

impl UrlSection {
    fn resolve(mut self, channel: fn(Secret) -> Channel, base: &Path) -> Resolved {
        let connection = self.connection(self.url.clone().as_slice(), base)?;
        Ok((vec![channel(url_secret(self.url, self.url_file, base)?)], connection))
    }
}

impl AlertmanagerSection {
    fn resolve(mut self, is_narrowed: bool, base: &Path) -> Resolved {
        ensure!(!self.urls.is_empty(), "`urls` is empty");
        let (connection, watchdog) =
            (self.connection(&self.urls.clone(), base)?, self.watchdog.unwrap_or(!is_narrowed));
        let channel = |url: HttpUrl| Channel::Alertmanager { url: Secret::Given(url.0.into()), watchdog };
        Ok((self.urls.into_iter().map(channel).collect(), connection))
    }
}

impl PagerDutySection {
    fn resolve(mut self, base: &Path) -> Resolved {
        let connection = self.connection(self.url.clone().as_slice(), base)?;
        let source = self.source;
        ensure!(source.as_ref().is_none_or(|it| (1..=100).contains(&it.len())), "`source` takes 1 to 100 characters");
        let url = self.url.map_or_else(|| PAGERDUTY_URL.parse(), |url| Ok(url.0))?;
        let routing_key = required("routing_key", self.routing_key, self.routing_key_file, base)?;
        Ok((vec![Channel::PagerDuty(notify::PagerDuty { source, url, routing_key })], connection))
    }
}

impl JiraSection {
    fn resolve(mut self, base: &Path) -> Resolved {
        let connection = self.connection(&[self.url.clone()], base)?;
        let own = match secret("token", self.token, self.token_file, base)? {
            Some(password) => {
                Some(Credentials::Basic { username: self.email.context("`token` needs `email`")?, password })
            }
            None => None,
        };
        let jira = notify::Jira {
            url: self.url.0,
            project: self.project,
            issue_type: self.issue_type.unwrap_or("Bug".into()),
        };
        Ok((vec![Channel::Jira(jira)], signed(connection, own, None)?))
    }
}

impl GitHubSection {
    pub fn resolve(mut self, default_token: Option<Secret>, base: &Path) -> Result<(notify::GitHub, Connection)> {
        let is_name = |part: &str| {
            !part.trim_matches('.').is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        ensure!(
            self.repository.split_once('/').is_some_and(|(owner, name)| is_name(owner) && is_name(name)),
            "write `repository` as owner/name"
        );
        let connection = self.connection(self.api_url.clone().as_slice(), base)?;
        let own = secret("token", self.token, self.token_file, base)?.map(Credentials::Bearer);
        let api_url = self.api_url.map_or_else(|| GITHUB_URL.parse(), |url| Ok(url.0))?;
        let github = notify::GitHub { api_url, repository: self.repository, labels: self.labels };
        Ok((github, signed(connection, own, default_token.map(Credentials::Bearer))?))
    }
}

/// A tracker needs its own token, or else the credentials that any receiver takes.
fn signed(connection: Connection, own: Option<Credentials>, default: Option<Credentials>) -> Result<Connection> {
    let general = Some(connection.credentials).filter(|it| *it != Credentials::None);
    ensure!(own.is_none() || general.is_none(), "give `token`, or else `bearer_token` or `basic_auth`");
    let credentials = own.or(general).or(default).context("it needs `token` or `token_file`")?;
    Ok(Connection { credentials, ..connection })
}

impl HeartbeatSection {
    pub fn resolve(self, base: &Path) -> Result<notify::Heartbeat> {
        let interval = self.interval.map_or(Duration::from_secs(60), |interval| interval.0);
        Ok(notify::Heartbeat { url: url_secret(self.url, self.url_file, base).context("heartbeat")?, interval })
    }
}
