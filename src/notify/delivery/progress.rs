//! How far each open alert has come on its way to one destination.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use crate::engine::Alert;
use crate::notify::keys::AlertKey;
use crate::notify::message::Message;
use crate::notify::payload::{AlertPayload, CAUSE_LABEL};
use crate::telemetry::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DeliveryState {
    Waiting,
    Delivered,
    Refused,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct DeliveryStatus {
    pub receiver: String,
    /// What it was told of. A silence may have held back a later rise.
    pub alert: Alert,
    pub state: DeliveryState,
    /// Since when it has waited, or when it was delivered or refused. Null if that was before the last start.
    pub since: Option<Time>,
    /// Why it was refused, or what fails while it waits.
    pub error: Option<String>,
    /// The requirement whose incident it has joined there.
    pub caused_by: Option<String>,
}

impl DeliveryStatus {
    fn settle(&mut self, error: Option<&str>, now: Time) {
        let state = if error.is_some() { DeliveryState::Refused } else { DeliveryState::Delivered };
        if std::mem::replace(&mut self.state, state) != state {
            self.since = Some(now);
        }
        self.error = error.map(str::to_owned);
    }
}

#[derive(Default)]
pub struct Progress(BTreeMap<AlertKey, (Arc<AlertPayload>, DeliveryStatus)>);

fn is_same(a: &AlertPayload, b: &AlertPayload) -> bool {
    (a.starts_at, &a.labels) == (b.starts_at, &b.labels)
}

impl Progress {
    pub fn of(&self, alert: &AlertKey) -> Option<&DeliveryStatus> {
        self.0.get(alert).map(|(_, status)| status)
    }

    pub fn begin(&mut self, payload: &Arc<AlertPayload>, state: DeliveryState, since: Option<Time>) {
        let Some(key) = payload.key.clone() else { return };
        let caused_by = payload.labels.get(CAUSE_LABEL).cloned();
        let alert = if payload.is_no_data { Alert::NoData } else { payload.severity };
        let status = DeliveryStatus { receiver: String::new(), alert, state, since, error: None, caused_by };
        self.0.insert(key, (Arc::clone(payload), status));
    }

    /// A repeat that waits takes nothing from what has been delivered.
    pub fn note_queued(&mut self, message: &Message) {
        for payload in message.payloads() {
            if !payload.is_firing() {
                let is_open = |key: &&AlertKey| self.0.get(key).is_some_and(|(it, _)| is_same(it, payload));
                if let Some(key) = payload.key.as_ref().filter(is_open) {
                    self.0.remove(key);
                }
            } else if message.alerts().is_some_and(|alerts| !alerts.is_repeat) {
                self.begin(payload, DeliveryState::Waiting, Some(message.time));
            }
        }
    }

    /// For a destination that gets all its open alerts in each request. That also settles those that no message waits for.
    pub fn note_all_sent(&mut self, error: Option<&str>, now: Time) {
        for (_, status) in self.0.values_mut() {
            if status.state != DeliveryState::Waiting || status.since.is_none() {
                status.settle(error, now);
            }
        }
    }

    /// It has left the outbox, with the reason if it has not arrived.
    pub fn note_settled(&mut self, message: &Message, error: Option<&str>, now: Time) {
        for payload in message.payloads().iter().filter(|it| it.is_firing()) {
            let Some((open, status)) = payload.key.as_ref().and_then(|key| self.0.get_mut(key)) else { continue };
            if is_same(open, payload) && status.state != DeliveryState::Delivered {
                status.settle(error, now);
            }
        }
    }
}
