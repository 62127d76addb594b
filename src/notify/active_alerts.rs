//! The alerts that are open, and who was told. An alert's end goes where its start went, with the
//! same labels, whatever has changed in the files or settings since.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::message::{Alerts, Content};
use super::notice::Notice;
use super::{Fault, FaultKind, Receiver};
use crate::engine::{AlertChange, AlertTransitions, MetricStatus, RequirementStatus};
use crate::requirement::Key;
use crate::store::{Changes, RecordKind};
use crate::telemetry::Time;
use crate::text;

const MAX_NOTICES_PER_MESSAGE: usize = 500;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Open {
    notice: Arc<Notice>,
    /// The identities of receivers.
    told: BTreeSet<String>,
}

pub struct Ledger {
    /// Each with its identity.
    receivers: Vec<(Arc<Receiver>, String)>,
    /// By subject: a requirement's metric and group, or a fault.
    open: BTreeMap<String, Open>,
    changed: BTreeSet<String>,
    /// By the receiver's index and the topic.
    unsent: BTreeMap<(usize, String), Vec<Arc<Notice>>>,
    faults_since: BTreeMap<String, Time>,
    started_at: Time,
    monitor_url: String,
}

impl Ledger {
    pub fn new(receivers: Vec<Arc<Receiver>>, open: BTreeMap<String, Open>, monitor_url: String, now: Time) -> Self {
        let (changed, unsent, faults_since) = Default::default();
        let receivers = receivers.iter().map(|receiver| (Arc::clone(receiver), receiver.identity())).collect();
        Self { receivers, open, changed, unsent, faults_since, started_at: now, monitor_url }
    }

    pub fn told_to(&self, receiver: &String) -> Vec<Arc<Notice>> {
        self.open.values().filter(|open| open.told.contains(receiver)).map(|open| Arc::clone(&open.notice)).collect()
    }

    /// The severity is a label, so a change of level starts one alert and then ends another.
    pub fn take_transitions(&mut self, transitions: &AlertTransitions) {
        for event in &transitions.events {
            let Some(how) = event.change.name() else { continue };
            let subject = subject_of(&transitions.model.key, &event.metric);
            let before = self.open.remove(&subject);
            if let AlertChange::Raised(alert) = event.change {
                self.start(
                    &subject,
                    Notice::of(alert, &transitions.model, &event.metric, transitions.time, &self.monitor_url),
                );
            }
            if let Some(mut before) = before {
                Arc::make_mut(&mut before.notice).describe(&event.metric);
                self.end(subject, before, how, transitions.time);
            }
        }
    }

    pub fn take_faults(&mut self, faults: &[Fault], now: Time) {
        let present: BTreeMap<_, _> =
            faults.iter().map(|it| (format!("{} {}", it.kind.name(), it.subject), it)).collect();
        self.faults_since.retain(|subject, _| present.contains_key(subject));
        for (subject, fault) in &present {
            let since = *self.faults_since.entry(subject.clone()).or_insert(now);
            if !self.open.contains_key(subject) && now.since(since) >= fault.kind.hold() {
                tracing::error!(alert = %fault.kind.name(), "{}", text::printable(&fault.message));
                self.start(subject, fault.notice(now, &self.monitor_url));
            }
        }
        // Just after a restart, a fault that takes a try to show may only not have shown yet.
        for kind in FaultKind::ALL.into_iter().filter({
            let running = now.since(self.started_at);
            move |kind| running >= kind.hold()
        }) {
            let of_kind = format!("{} ", kind.name())..format!("{}!", kind.name());
            for (subject, open) in
                self.open.extract_if(of_kind, |subject, _| !present.contains_key(subject)).collect::<Vec<_>>()
            {
                tracing::info!(alert = %kind.name(), subject = open.notice.label("subject"), "resolved");
                self.end(subject, open, "resolved", now);
            }
        }
    }

    pub fn reconcile(&mut self, status: &[RequirementStatus], now: Time) {
        let rows = status.iter().flat_map(|it| it.metrics.iter().map(move |metric| (&it.id, metric)));
        let alive: BTreeSet<_> =
            rows.filter(|(_, metric)| metric.alert.is_some()).map(|(key, metric)| subject_of(key, metric)).collect();
        let is_gone =
            |subject: &String, open: &mut Open| Key::parse(&open.notice.topic).is_some() && !alive.contains(subject);
        for (subject, open) in self.open.extract_if(.., is_gone).collect::<Vec<_>>() {
            self.end(subject, open, "retired", now);
        }
        self.tell_the_rest();
    }

    /// Tells each open alert to the receivers that want it and have not heard it.
    pub fn tell_the_rest(&mut self) {
        for (subject, mut open) in std::mem::take(&mut self.open) {
            if self.tell(&mut open) {
                self.changed.insert(subject.clone());
            }
            self.open.insert(subject, open);
        }
    }

    /// A receiver has refused these, so it has not heard them.
    pub fn untell(&mut self, receiver: &str, refused: &Alerts) {
        let Some((_, identity)) = self.receivers.iter().find(|(it, _)| it.name == receiver) else { return };
        let firing: BTreeSet<_> =
            refused.firing().into_iter().map(|notice| (&notice.labels, notice.starts_at)).collect();
        for (subject, open) in &mut self.open {
            if firing.contains(&(&open.notice.labels, open.notice.starts_at)) && open.told.remove(identity) {
                self.changed.insert(subject.clone());
            }
        }
    }

    fn start(&mut self, subject: &str, notice: Notice) {
        let mut open = Open { notice: Arc::new(notice), told: BTreeSet::new() };
        self.tell(&mut open);
        self.open.insert(subject.to_owned(), open);
        self.changed.insert(subject.to_owned());
    }

    /// Returns whether any receiver wants it that has not been told.
    fn tell(&mut self, open: &mut Open) -> bool {
        let before = open.told.len();
        for (index, (receiver, identity)) in self.receivers.iter().enumerate() {
            if receiver.wants(&open.notice) && open.told.insert(identity.clone()) {
                self.unsent.entry((index, receiver.topic_of(&open.notice))).or_default().push(Arc::clone(&open.notice));
            }
        }
        open.told.len() > before
    }

    fn end(&mut self, subject: String, open: Open, how: &str, now: Time) {
        let ended = Arc::new(Arc::unwrap_or_clone(open.notice).ended(how, now));
        for (index, (receiver, _)) in
            self.receivers.iter().enumerate().filter(|(_, (_, identity))| open.told.contains(identity))
        {
            self.unsent.entry((index, receiver.topic_of(&ended))).or_default().push(Arc::clone(&ended));
        }
        self.changed.insert(subject);
    }

    /// What each receiver, by name, is still to be told. What has changed here goes into `changes`.
    pub fn drain(&mut self, changes: &mut Changes) -> Vec<(String, Content)> {
        for subject in std::mem::take(&mut self.changed) {
            match self.open.get(&subject) {
                Some(open) => changes.put(RecordKind::Alert, subject, open),
                None => changes.delete(RecordKind::Alert, subject),
            }
        }
        let mut contents = Vec::new();
        for ((index, topic), notices) in std::mem::take(&mut self.unsent) {
            let (receiver, identity) = &self.receivers[index];
            let prefix = notices.first().map_or("", |notice| &notice.topic);
            let alike = self.open.range(format!("{prefix} ")..format!("{prefix}!")).map(|(_, open)| open);
            let open = alike.filter(|it| it.told.contains(identity) && receiver.topic_of(&it.notice) == topic).count();
            let alerts =
                |notices: &[_]| Content::Alerts(Alerts { topic: topic.clone(), notices: notices.to_vec(), open });
            contents.extend(
                notices.chunks(MAX_NOTICES_PER_MESSAGE).map(|notices| (receiver.name.clone(), alerts(notices))),
            );
        }
        contents
    }
}

/// Every subject is its topic, a space, and the rest.
fn subject_of(requirement: &Key, metric: &MetricStatus) -> String {
    format!("{requirement} {}", serde_json::json!([metric.name, metric.group]))
}
