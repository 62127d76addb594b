//! Who is notified, how, and of what.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::channels::github::GitHub;
use super::channels::jira::Jira;
use super::channels::pagerduty::PagerDuty;
use super::fault::FaultKind;
use super::message::Ticket;
use super::payload::AlertPayload;
use crate::engine::Alert;
use crate::http_client::reveal_url;
use crate::objective::Selector;
use crate::secret::Secret;

#[derive(Clone, Debug)]
pub struct Receiver {
    pub name: String,
    pub channel: Channel,
    /// The severities that it wants. `None` is all.
    pub levels: Option<Vec<Alert>>,
    pub matcher: Option<Selector>,
}

#[derive(Clone, Debug)]
pub enum Channel {
    Webhook(Secret),
    /// Every replica gets every alert.
    Alertmanager {
        urls: Vec<Secret>,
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

/// What an active alert remembers a receiver by.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ReceiverId(String);

impl Receiver {
    /// Fails if a secret can't be read now.
    pub fn check(&self) -> Result<()> {
        let checked = match &self.channel {
            Channel::Webhook(url) | Channel::Slack(url) => reveal_url(url).map(drop),
            Channel::Alertmanager { .. } => Ok(()),
            Channel::PagerDuty(pagerduty) => pagerduty.routing_key.reveal().map(drop),
            Channel::Jira(jira) => jira.token.reveal().map(drop),
            Channel::GitHubIssues(github) | Channel::PullRequest { github, .. } => github.token.reveal().map(drop),
        };
        checked.with_context(|| format!("receivers: {:?}", self.name))
    }

    /// Only the key that opened an incident can resolve it. So PagerDuty under another name is the same
    /// receiver, and with another key is a new one.
    pub(super) fn id(&self) -> ReceiverId {
        let Channel::PagerDuty(pagerduty) = &self.channel else { return ReceiverId(self.name.clone()) };
        let key = format!("{} {:?}", pagerduty.routing_key.reveal().unwrap_or_default(), pagerduty.source);
        ReceiverId(format!("#pagerduty-{:08x}", xxhash_rust::xxh3::xxh3_64(key.as_bytes()) >> 32))
    }

    pub(super) fn takes_alerts(&self) -> bool {
        !self.takes_tickets() && !matches!(self.channel, Channel::PullRequest { .. })
    }

    pub(super) fn pages(&self) -> bool {
        matches!(self.channel, Channel::PagerDuty(_) | Channel::Alertmanager { .. })
    }

    fn takes_tickets(&self) -> bool {
        matches!(self.channel, Channel::Jira(_) | Channel::GitHubIssues(_))
    }

    pub(super) fn wants_level(&self, level: Alert) -> bool {
        self.levels.as_ref().is_none_or(|levels| levels.contains(&level))
    }

    pub(super) fn wants(&self, payload: &AlertPayload) -> bool {
        let is_about_itself = payload.label("alertname") == FaultKind::ReceiverFailing.name()
            && payload.label("subject").split(" #").next() == Some(self.name.as_str());
        self.takes_alerts()
            && !is_about_itself
            && (self.wants_level(payload.severity) || (payload.is_no_data && self.wants_level(Alert::NoData)))
            && self.matcher.as_ref().is_none_or(|matcher| matcher.matches(&payload.labels))
    }

    pub(super) fn wants_ticket(&self, ticket: &Ticket) -> bool {
        self.takes_tickets()
            && self.wants_level(ticket.severity)
            && self.matcher.as_ref().is_none_or(|matcher| matcher.matches(&ticket.labels))
    }

    /// Alerts with one topic share a message. PagerDuty would not page again for a higher severity.
    pub(super) fn topic_of(&self, payload: &AlertPayload) -> String {
        match self.channel {
            Channel::PagerDuty(_) => format!("{}/{}", payload.topic, payload.severity.name()),
            _ => payload.topic.clone(),
        }
    }
}
