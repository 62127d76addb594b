//! A receiver in the settings: where it delivers, and what it wants.

use std::time::Duration;

use super::address::{Address, Channel};
use super::fault::FaultKind;
use super::message::Ticket;
use super::payload::AlertPayload;
use crate::engine::Alert;
use crate::objective::Selector;

#[derive(Clone, Debug)]
pub struct Receiver {
    pub address: Address,
    /// The severities that it wants. `None` is all.
    pub levels: Option<Vec<Alert>>,
    pub matcher: Option<Selector>,
    /// How often an open page is sent again.
    pub repeat: Option<Duration>,
}

impl Receiver {
    pub(super) fn wants_level(&self, level: Alert) -> bool {
        self.levels.as_ref().is_none_or(|levels| levels.contains(&level))
    }

    pub(super) fn wants(&self, payload: &AlertPayload) -> bool {
        let is_about_itself = payload.label("alertname") == FaultKind::ReceiverFailing.name()
            && payload.label("subject").split(" #").next() == Some(self.address.receiver_name());
        self.address.channel.takes_alerts()
            && !is_about_itself
            && (self.wants_level(payload.severity) || (payload.is_no_data && self.wants_level(Alert::NoData)))
            && self.matcher.as_ref().is_none_or(|matcher| matcher.matches(&payload.labels))
    }

    pub(super) fn wants_ticket(&self, ticket: &Ticket) -> bool {
        matches!(self.address.channel, Channel::Jira(_) | Channel::GitHubIssues(_))
            && self.wants_level(ticket.severity)
            && self.matcher.as_ref().is_none_or(|matcher| matcher.matches(&ticket.labels))
    }
}
