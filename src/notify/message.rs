//! What waits in an outbox. It holds no secret, and takes its receiver's form only when it is sent.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::address::DestinationId;
use super::incident::Incident;
use super::payload::AlertPayload;
use super::tickets::FollowUp;
use crate::engine::Alert;
use crate::intent::Summary;
use crate::objective::Model;
use crate::telemetry::{Labels, Time};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Message {
    pub id: u64,
    #[serde(rename = "outbox")]
    pub destination: DestinationId,
    pub time: Time,
    pub content: Content,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Content {
    Alerts(AlertBatch),
    Ticket(Ticket),
    /// Intents have been pushed to their branch.
    Pushed,
}

/// Changes to the alerts of one incident.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AlertBatch {
    #[serde(flatten)]
    pub incident: Incident,
    #[serde(rename = "notices")]
    pub payloads: Vec<Arc<AlertPayload>>,
    /// Whether the receiver has been told of them before.
    #[serde(default)]
    pub is_repeat: bool,
}

impl Message {
    pub fn alerts(&self) -> Option<&AlertBatch> {
        if let Content::Alerts(alerts) = &self.content { Some(alerts) } else { None }
    }

    pub fn payloads(&self) -> &[Arc<AlertPayload>] {
        self.alerts().map_or(&[], |alerts| &alerts.payloads)
    }

    /// What it counts for against an outbox's limit.
    pub fn weight(&self) -> usize {
        self.payloads().len().max(1)
    }

    /// Messages about one thing keep their order.
    pub fn thread(&self) -> String {
        match &self.content {
            Content::Alerts(alerts) => alerts.incident.to_string(),
            Content::Ticket(ticket) => ticket.marker(),
            Content::Pushed => String::new(),
        }
    }
}

/// An incident as it stands when it is sent, and what is new in it. An alert that ended while it waited is only ended.
#[derive(Debug, Default)]
pub struct IncidentUpdate {
    pub incident: Incident,
    /// Causes first, and then the gravest.
    pub open: Vec<Arc<AlertPayload>>,
    /// Those among them that are news, or are repeated.
    pub firing: Vec<Arc<AlertPayload>>,
    pub ended: Vec<Arc<AlertPayload>>,
    /// Whether the receiver refused its last all-clear, and so may take a new breach for the old one.
    pub owes_all_clear: bool,
    pub is_repeat: bool,
}

impl IncidentUpdate {
    pub fn is_news(&self) -> bool {
        !(self.firing.is_empty() && self.ended.is_empty())
    }

    pub fn news(&self) -> impl Iterator<Item = &Arc<AlertPayload>> {
        self.firing.iter().chain(&self.ended)
    }

    /// How many requirements have an alert that is open, or has just ended.
    pub fn requirements(&self) -> usize {
        self.open.iter().chain(&self.ended).map(|it| &it.topic).collect::<std::collections::BTreeSet<_>>().len()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ticket {
    pub intent: String,
    pub created_at: Time,
    pub title: String,
    pub lines: Vec<String>,
    pub severity: Alert,
    pub labels: Labels,
    /// The runbook and so on, by name.
    #[serde(default)]
    pub links: Vec<(String, reqwest::Url)>,
    /// If it is about a ticket that has been filed.
    #[serde(default)]
    pub follow_up: Option<FollowUp>,
}

impl Ticket {
    /// What a receiver's `match` sees.
    pub fn labels_for(model: &Model, severity: Alert) -> Labels {
        let mut labels = model.labels.clone();
        labels.insert("severity".to_owned(), severity.name().to_owned());
        labels
    }

    /// The requirement may have been removed since.
    pub fn about(intent: &Summary, model: Option<&Model>) -> Self {
        let severity = intent.severity.into();
        let mut labels: Labels = intent.scope.shareable_labels().collect();
        labels.insert("requirement".to_owned(), intent.requirement.to_string());
        labels.extend(model.into_iter().flat_map(|model| Self::labels_for(model, severity)));
        let urls = model.into_iter().flat_map(|model| &model.urls);
        Self {
            intent: intent.id.clone(),
            created_at: intent.created_at,
            title: intent.title.clone(),
            lines: labels
                .get("owner")
                .map(|it| format!("Owner: {it}."))
                .into_iter()
                .chain(intent.lines.clone())
                .collect(),
            severity,
            labels,
            links: urls.filter_map(|(name, url)| Some((name.clone(), crate::http_client::http_url(url)?))).collect(),
            follow_up: None,
        }
    }

    pub fn following(self, intent: &Summary) -> Self {
        let follow_up = Some(FollowUp::new(intent.progress, intent.resolved_at));
        Self { follow_up, lines: Vec::new(), links: Vec::new(), ..self }
    }

    /// What the ticket is found by. Two repositories can have an intent with the same id.
    pub(super) fn marker(&self) -> String {
        format!("{}-{}", self.intent, self.created_at.timestamp().strftime("%H%M%S"))
    }

    pub(super) fn heading(&self, max_bytes: usize) -> String {
        clip(&crate::text::printable(&format!("{}: {}", self.intent, self.title)), max_bytes)
    }
}

/// Services count in bytes, code points or UTF-16 units. Bytes are within all three.
pub fn clip(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(max_bytes - '…'.len_utf8())])
}
