//! What waits in an outbox. It holds no secret, and takes its receiver's form only when it is sent.

use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::payload::{AlertPayload, model_labels};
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
    Alerts(AlertBatch),
    Ticket(Ticket),
    /// Intents have been pushed to their branch.
    Pushed,
}

/// Changes to the alerts of one topic.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AlertBatch {
    pub topic: String,
    #[serde(rename = "notices")]
    pub payloads: Vec<Arc<AlertPayload>>,
    /// How many of the topic's alerts are open for this receiver afterwards.
    pub open: usize,
}

impl AlertBatch {
    pub fn firing(&self) -> Vec<&AlertPayload> {
        self.payloads.iter().map(|payload| &**payload).filter(|payload| payload.ends_at.is_none()).collect()
    }
}

impl Message {
    pub fn is_all_clear(&self) -> bool {
        self.alerts().is_some_and(|alerts| alerts.open == 0)
    }

    pub fn alerts(&self) -> Option<&AlertBatch> {
        if let Content::Alerts(alerts) = &self.content { Some(alerts) } else { None }
    }

    /// What it counts for against an outbox's limit.
    pub fn weight(&self) -> usize {
        self.alerts().map_or(1, |alerts| alerts.payloads.len())
    }
}

/// The first message, and those after it until an alert comes up again. One request can say only one
/// thing about an alert, so its next change waits for the next request.
pub fn sendable_together<'a>(messages: impl IntoIterator<Item = &'a Arc<Message>>) -> Vec<Arc<Message>> {
    let mut seen = HashSet::new();
    let mut together = Vec::new();
    for message in messages {
        let mut has_repeat = false;
        for payload in message.alerts().iter().flat_map(|alerts| &alerts.payloads) {
            has_repeat |= !seen.insert(&payload.labels);
        }
        if has_repeat && !together.is_empty() {
            break;
        }
        together.push(Arc::clone(message));
    }
    together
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_share_a_request_until_an_alert_repeats() {
        let together = |messages: &[&[&str]]| {
            let payload = |name: &&str| Arc::new(AlertPayload::about_monitor(name, Alert::Warning, "", Time::MIN, ""));
            let message = |names: &&[&str]| {
                let alerts =
                    AlertBatch { topic: String::new(), payloads: names.iter().map(payload).collect(), open: 0 };
                Arc::new(Message { id: 0, outbox: String::new(), time: Time::MIN, content: Content::Alerts(alerts) })
            };
            sendable_together(&messages.iter().map(message).collect::<Vec<_>>()).len()
        };
        assert_eq!(together(&[&["a"], &["b"], &["c", "a"], &["d"]]), 2);
        assert_eq!(together(&[&["a", "a", "b"], &["b"]]), 1);
    }
}
