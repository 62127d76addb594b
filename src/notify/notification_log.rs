//! The active alerts, and who has been notified of each. An alert's end goes where its start went, with
//! the same labels, whatever has changed in the files or settings since.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::fault::{Fault, FaultKind};
use super::keys::AlertKey;
use super::message::{AlertBatch, Content};
use super::payload::AlertPayload;
use super::receiver::{Receiver, ReceiverId};
use crate::engine::{AlertChange, AlertTransitions, EndReason, RequirementStatus};
use crate::requirement::Key;
use crate::store::{Changes, RecordKind};
use crate::telemetry::Time;
use crate::text;

const MAX_ALERTS_PER_MESSAGE: usize = 500;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ActiveAlert {
    #[serde(rename = "notice")]
    payload: Arc<AlertPayload>,
    #[serde(rename = "told")]
    notified: BTreeSet<ReceiverId>,
}

pub struct NotificationLog {
    receivers: Vec<(Arc<Receiver>, ReceiverId)>,
    active: BTreeMap<AlertKey, ActiveAlert>,
    /// Whose records are to be written or deleted.
    changed: BTreeSet<AlertKey>,
    /// By the receiver's index and the topic.
    unsent: BTreeMap<(usize, String), Vec<Arc<AlertPayload>>>,
    faults_since: BTreeMap<AlertKey, Time>,
    started_at: Time,
    monitor_url: String,
}

impl NotificationLog {
    pub fn new(
        receivers: &[Arc<Receiver>],
        active: BTreeMap<AlertKey, ActiveAlert>,
        monitor_url: String,
        now: Time,
    ) -> Self {
        Self {
            receivers: receivers.iter().map(|receiver| (Arc::clone(receiver), receiver.id())).collect(),
            active,
            changed: BTreeSet::new(),
            unsent: BTreeMap::new(),
            faults_since: BTreeMap::new(),
            started_at: now,
            monitor_url,
        }
    }

    pub fn notified_to(&self, receiver: &ReceiverId) -> Vec<Arc<AlertPayload>> {
        let notified = self.active.values().filter(|alert| alert.notified.contains(receiver));
        notified.map(|alert| Arc::clone(&alert.payload)).collect()
    }

    /// The severity is a label, so a change of level starts one alert and then ends another.
    pub fn take_transitions(&mut self, transitions: &AlertTransitions) {
        let AlertTransitions { model, time, events, .. } = transitions;
        if transitions.is_past {
            return self.take_past_breach(transitions);
        }
        for event in events {
            let Some(how) = event.change.name() else { continue };
            let key = AlertKey::of_metric(&model.key, &event.metric);
            let before = self.active.remove(&key);
            if let AlertChange::Raised(alert) = event.change {
                self.start(&key, AlertPayload::of(alert, model, &event.metric, *time, &self.monitor_url));
            }
            if let Some(mut before) = before {
                Arc::make_mut(&mut before.payload).describe(&event.metric);
                self.end(key, before, how, event.change.reason(), *time);
            }
        }
    }

    /// It is told once, as an alert that has ended, and only where that wakes nobody.
    fn take_past_breach(&mut self, AlertTransitions { model, time, events, .. }: &AlertTransitions) {
        for event in events {
            let Some((alert, since)) = event.previous else { continue };
            let payload = AlertPayload::of(alert, model, &event.metric, since, &self.monitor_url);
            let ended = Arc::new(payload.ended("resolved", event.change.reason(), *time));
            for (index, (receiver, _)) in self.receivers.iter().enumerate() {
                if !receiver.pages() && receiver.wants(&ended) {
                    self.unsent.entry((index, receiver.topic_of(&ended))).or_default().push(Arc::clone(&ended));
                }
            }
        }
    }

    pub fn take_faults(&mut self, faults: &[Fault], now: Time) {
        let present: BTreeMap<_, _> = faults.iter().map(|fault| (AlertKey::of_fault(fault), fault)).collect();
        self.faults_since.retain(|key, _| present.contains_key(key));
        for (key, fault) in &present {
            let since = *self.faults_since.entry(key.clone()).or_insert(now);
            if !self.active.contains_key(key) && now.since(since) >= fault.kind.hold() {
                tracing::error!(alert = %fault.kind.name(), "{}", text::printable(&fault.message));
                self.start(key, fault.payload(now, &self.monitor_url));
            }
        }
        // Just after a restart, a fault that takes a try to show may only not have shown yet.
        let uptime = now.since(self.started_at);
        for kind in FaultKind::ALL.into_iter().filter(|kind| uptime >= kind.hold()) {
            let of_kind = AlertKey::in_topic(kind.name());
            let gone: Vec<_> = self.active.extract_if(of_kind, |key, _| !present.contains_key(key)).collect();
            for (key, alert) in gone {
                tracing::info!(alert = %kind.name(), subject = alert.payload.label("subject"), "resolved");
                self.end(key, alert, "resolved", Some(EndReason::Recovered), now);
            }
        }
    }

    pub fn has_raised(&self, fault: &Fault) -> bool {
        self.active.contains_key(&AlertKey::of_fault(fault))
    }

    pub fn reconcile(&mut self, status: &[RequirementStatus], now: Time) {
        let mut alerting = BTreeSet::new();
        for requirement in status {
            let metrics = requirement.metrics.iter().filter(|metric| metric.alert.is_some());
            alerting.extend(metrics.map(|metric| AlertKey::of_metric(&requirement.id, metric)));
        }
        let is_gone = |key: &AlertKey, alert: &mut ActiveAlert| {
            Key::parse(&alert.payload.topic).is_some() && !alerting.contains(key)
        };
        let gone: Vec<_> = self.active.extract_if(.., is_gone).collect();
        for (key, alert) in gone {
            self.end(key, alert, "retired", Some(EndReason::NotMonitored), now);
        }
        self.notify_remaining();
    }

    /// Sends each active alert to the receivers that want it and have not been notified.
    pub fn notify_remaining(&mut self) {
        for (key, mut alert) in std::mem::take(&mut self.active) {
            if self.notify(&mut alert) {
                self.changed.insert(key.clone());
            }
            self.active.insert(key, alert);
        }
    }

    /// A receiver has refused these, so it has not been notified of them.
    pub fn forget_refused(&mut self, receiver: &str, refused: &AlertBatch) {
        let Some((_, id)) = self.receivers.iter().find(|(it, _)| it.name == receiver) else { return };
        let firing: BTreeSet<_> =
            refused.firing().into_iter().map(|payload| (&payload.labels, payload.starts_at)).collect();
        for (key, alert) in &mut self.active {
            if firing.contains(&(&alert.payload.labels, alert.payload.starts_at)) && alert.notified.remove(id) {
                self.changed.insert(key.clone());
            }
        }
    }

    fn start(&mut self, key: &AlertKey, payload: AlertPayload) {
        let mut alert = ActiveAlert { payload: Arc::new(payload), notified: BTreeSet::new() };
        self.notify(&mut alert);
        self.active.insert(key.clone(), alert);
        self.changed.insert(key.clone());
    }

    /// Returns whether any receiver wants it that had not been notified.
    fn notify(&mut self, alert: &mut ActiveAlert) -> bool {
        let before = alert.notified.len();
        for (index, (receiver, id)) in self.receivers.iter().enumerate() {
            if receiver.wants(&alert.payload) && alert.notified.insert(id.clone()) {
                let topic = receiver.topic_of(&alert.payload);
                self.unsent.entry((index, topic)).or_default().push(Arc::clone(&alert.payload));
            }
        }
        alert.notified.len() > before
    }

    fn end(&mut self, key: AlertKey, alert: ActiveAlert, how: &str, reason: Option<EndReason>, now: Time) {
        let ended = Arc::new(Arc::unwrap_or_clone(alert.payload).ended(how, reason, now));
        for (index, (receiver, id)) in self.receivers.iter().enumerate() {
            if alert.notified.contains(id) {
                self.unsent.entry((index, receiver.topic_of(&ended))).or_default().push(Arc::clone(&ended));
            }
        }
        self.changed.insert(key);
    }

    /// What each receiver, by name, is still to be sent. What has changed here goes into `changes`.
    pub fn drain(&mut self, changes: &mut Changes) -> Vec<(String, Content)> {
        for key in std::mem::take(&mut self.changed) {
            match self.active.get(&key) {
                Some(alert) => changes.put(RecordKind::Alert, key, alert),
                None => changes.delete(RecordKind::Alert, key),
            }
        }
        let mut contents = Vec::new();
        for ((index, topic), payloads) in std::mem::take(&mut self.unsent) {
            let (receiver, id) = &self.receivers[index];
            // A receiver may split the topic of the keys, as PagerDuty does by severity.
            let keys = AlertKey::in_topic(payloads.first().map_or("", |payload| &payload.topic));
            let is_counted =
                |alert: &ActiveAlert| alert.notified.contains(id) && receiver.topic_of(&alert.payload) == topic;
            let open = self.active.range(keys).filter(|(_, alert)| is_counted(alert)).count();
            for chunk in payloads.chunks(MAX_ALERTS_PER_MESSAGE) {
                let alerts = AlertBatch { topic: topic.clone(), payloads: chunk.to_vec(), open };
                contents.push((receiver.name.clone(), Content::Alerts(alerts)));
            }
        }
        contents
    }
}
