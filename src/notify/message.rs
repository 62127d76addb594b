//! What waits in an outbox. It holds no secret, and takes its receiver's form only when it is sent.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::notice::{Notice, model_labels};
use crate::engine::Alert;
use crate::objective::Model;
use crate::telemetry::{Labels, Time};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Message {
    pub id: u64,
    pub outbox: String,
    pub time: Time,
    pub content: Content,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Content {
    Alerts(Alerts),
    Ticket(Ticket),
    /// Intents have been pushed to their branch.
    Pushed,
}

/// Changes to the alerts of one topic.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Alerts {
    pub topic: String,
    pub notices: Vec<Arc<Notice>>,
    /// How many of the topic's alerts are open for this receiver afterwards.
    pub open: usize,
}

impl Alerts {
    pub fn firing(&self) -> Vec<&Notice> {
        self.notices.iter().map(|notice| &**notice).filter(|notice| notice.ends_at.is_none()).collect()
    }
}

impl Message {
    pub fn is_all_clear(&self) -> bool {
        matches!(&self.content, Content::Alerts(alerts) if alerts.open == 0)
    }

    /// What it counts for against an outbox's limit.
    pub fn weight(&self) -> usize {
        if let Content::Alerts(alerts) = &self.content { alerts.notices.len() } else { 1 }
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
}

impl Ticket {
    /// What a receiver's `match` sees.
    pub fn labels_for(model: &Model, severity: Alert) -> Labels {
        let mut labels = model_labels(model);
        labels.insert("severity".to_owned(), severity.name().to_owned());
        labels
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
