//! Where a receiver delivers, and how it gets in. That is what it is known by, so a new name loses nothing.

use std::fmt;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::channels::github::GitHub;
use super::channels::http::Connection;
use super::channels::jira::Jira;
use super::channels::pagerduty::PagerDuty;
use crate::http_client::{Credentials, reveal_url};
use crate::secret::Secret;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Address {
    /// The receiver's name, and from its second address on, a number.
    pub name: String,
    pub channel: Channel,
    pub connection: Connection,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Channel {
    Webhook(Secret),
    Alertmanager {
        url: Secret,
        watchdog: bool,
    },
    Slack(Secret),
    PagerDuty(PagerDuty),
    Jira(Jira),
    GitHubIssues(GitHub),
    /// For the branch that intents are pushed to.
    PullRequest {
        github: GitHub,
        branch: String,
        base: Option<String>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct DestinationId(pub(super) String);

impl fmt::Display for DestinationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Address {
    pub fn receiver_name(&self) -> &str {
        self.name.split(" #").next().unwrap_or_default()
    }

    /// Fails if a secret or a certificate can't be read now.
    pub fn check(&self) -> Result<()> {
        self.pinned().and_then(|_| self.connection.check()).with_context(|| format!("receivers: {:?}", self.name))
    }

    /// With the secrets that say where it is as they are now. Those that only let it in still follow their files.
    pub(super) fn pinned(&self) -> Result<Self> {
        let mut pinned = self.clone();
        match &mut pinned.channel {
            Channel::Webhook(url) | Channel::Slack(url) | Channel::Alertmanager { url, .. } => {
                *url = Secret::Given(reveal_url(url)?.into());
            }
            Channel::PagerDuty(pagerduty) => pagerduty.routing_key = pagerduty.routing_key.pinned()?,
            Channel::Jira(_) | Channel::GitHubIssues(_) | Channel::PullRequest { .. } => {}
        }
        pinned.connection.tenant = self.connection.tenant.as_ref().map(Secret::pinned).transpose()?;
        Ok(pinned)
    }

    /// For one that is pinned. The data folder holds it, so what goes into it must not change.
    pub(super) fn id(&self) -> DestinationId {
        let text = |secret: &Secret| secret.reveal().unwrap_or_default();
        // With a hosted service, the user is the tenant.
        let user = if let Credentials::Basic { username, .. } = &self.connection.credentials { username } else { "" };
        let place = match &self.channel {
            Channel::Webhook(url) => json!(["webhook", text(url), user]),
            Channel::Alertmanager { url, .. } => json!(["alertmanager", text(url), user]),
            Channel::Slack(url) => json!(["slack", text(url)]),
            Channel::PagerDuty(it) => json!(["pagerduty", it.url, text(&it.routing_key), it.source]),
            Channel::Jira(jira) => json!(["jira", jira.url, jira.project]),
            Channel::GitHubIssues(github) => json!(["github", github.api_url, github.repository]),
            Channel::PullRequest { github, branch, .. } => json!(["pull", github.api_url, github.repository, branch]),
        };
        let place = json!([place, self.connection.tenant.as_ref().map(text)]).to_string();
        DestinationId(format!("#{:016x}", xxhash_rust::xxh3::xxh3_64(place.as_bytes())))
    }

    /// Whether one request serves both. A webhook's body names its receiver.
    pub(super) fn can_stand_for(&self, other: &Self) -> bool {
        (&self.channel, &self.connection) == (&other.channel, &other.connection)
            && !matches!(self.channel, Channel::Webhook(_))
    }
}

impl Channel {
    pub fn takes_alerts(&self) -> bool {
        matches!(self, Self::Webhook(_) | Self::Slack(_)) || self.pages()
    }

    pub(super) fn pages(&self) -> bool {
        matches!(self, Self::PagerDuty(_) | Self::Alertmanager { .. })
    }
}
