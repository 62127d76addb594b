//! The open alerts, and where each has been told. An alert's end goes where its start went, with the
//! same labels, whatever has changed in the files or settings since.

mod outages;
mod repeats;
mod replicas;
mod routing;
mod statuses;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use replicas::PagerState;
pub use statuses::Statuses;

use super::address::DestinationId;
use super::fault::{Fault, FaultKind};
use super::incident::Incident;
use super::keys::AlertKey;
use super::message::{AlertBatch, Content};
use super::payload::{AlertPayload, CAUSE_LABEL, MOVED, Sites};
use crate::engine::{Acknowledgement, AlertChange, AlertTransitions, EndReason, RequirementStatus};
use crate::requirement::Key;
use crate::store::{Changes, RecordKind};
use crate::telemetry::{Labels, Time};
use crate::text;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ActiveAlert {
    #[serde(rename = "notice")]
    pub payload: Arc<AlertPayload>,
    #[serde(default)]
    pub notified: BTreeMap<DestinationId, Notified>,
    #[serde(default)]
    acknowledgement: Option<Acknowledgement>,
    /// What data format 4 has in place of `notified`.
    #[serde(default, skip_serializing)]
    pub told: Vec<String>,
}

/// How an alert stands at one destination.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Notified {
    pub incident: Incident,
    /// When it was last sent, or refused.
    at: Time,
    pub is_refused: bool,
    /// Those that it was told with, if it has others now.
    labels: Option<Labels>,
    /// The requirement whose incident it has joined.
    cause: Option<String>,
    /// Since when that has had no page there.
    #[serde(skip)]
    orphaned_at: Option<Time>,
}

impl Notified {
    pub fn new(incident: Incident, at: Time) -> Self {
        Self { incident, at, ..Self::default() }
    }

    /// The alert as this destination knows it.
    pub fn view(&self, payload: &Arc<AlertPayload>) -> Arc<AlertPayload> {
        let mut payload = Arc::clone(payload);
        if let Some(labels) = &self.labels {
            Arc::make_mut(&mut payload).labels.clone_from(labels);
        }
        if let Some(cause) = &self.cause {
            Arc::make_mut(&mut payload).labels.insert(CAUSE_LABEL.to_owned(), cause.clone());
        }
        payload
    }
}

/// What is still to be staged, by destination, incident, and whether it is a repeat.
#[derive(Default)]
struct Unsent(BTreeMap<(DestinationId, Incident, bool), Vec<Arc<AlertPayload>>>);

impl Unsent {
    fn push(&mut self, to: &DestinationId, notified: &Notified, payload: &Arc<AlertPayload>, is_repeat: bool) {
        self.0.entry((to.clone(), notified.incident.clone(), is_repeat)).or_default().push(notified.view(payload));
    }
}

#[derive(Default)]
pub struct NotificationLog {
    pub sites: Sites,
    active: BTreeMap<AlertKey, ActiveAlert>,
    /// Whose records are to be written or deleted.
    changed: BTreeSet<AlertKey>,
    /// Those that are news, and are yet to be told.
    unrouted: BTreeSet<AlertKey>,
    /// Those that may have further destinations, since the settings or their labels have changed.
    rerouted: BTreeSet<AlertKey>,
    /// Alerts that were over before anybody was told.
    unheard: Vec<Arc<AlertPayload>>,
    unsent: Unsent,
    gathering: outages::Gathering,
    repeats: repeats::Repeats,
    replicas: replicas::Replicas,
    faults_since: BTreeMap<AlertKey, Time>,
    started_at: Time,
}

impl NotificationLog {
    pub fn new(mut active: BTreeMap<AlertKey, ActiveAlert>, now: Time) -> Self {
        for (key, alert) in &mut active {
            Arc::make_mut(&mut alert.payload).key = Some(key.clone());
        }
        Self { active, started_at: now, ..Self::default() }
    }

    pub fn active(&self) -> impl Iterator<Item = &ActiveAlert> {
        self.active.values()
    }

    /// The severity is a label, so a change of level starts one alert and ends another.
    pub fn take_transitions(&mut self, transitions: &AlertTransitions) {
        let AlertTransitions { model, time, events, is_past, .. } = transitions;
        for event in events {
            let Some(how) = event.change.name() else { continue };
            if *is_past {
                let Some((alert, since)) = event.previous else { continue };
                let payload = AlertPayload::of(alert, model, &event.metric, since, &self.sites);
                self.unheard.push(Arc::new(payload.ended(how, event.change.reason(), *time)));
                continue;
            }
            let key = AlertKey::of_metric(&model.key, &event.metric);
            if let Some(mut before) = self.active.remove(&key) {
                Arc::make_mut(&mut before.payload).describe(&event.metric);
                self.end(key.clone(), before, how, event.change.reason(), *time);
            }
            if let AlertChange::Raised(alert) = event.change {
                self.start(key, AlertPayload::of(alert, model, &event.metric, *time, &self.sites), *time);
            }
        }
    }

    /// `faults` is all that is wrong now, so the others end.
    pub fn take_faults(&mut self, faults: &[Fault], now: Time) {
        let present: BTreeMap<_, _> = faults.iter().map(|fault| (AlertKey::of_fault(fault), fault)).collect();
        self.faults_since.retain(|key, _| present.contains_key(key));
        for (key, fault) in &present {
            let since = *self.faults_since.entry(key.clone()).or_insert(now);
            let payload = fault.payload(now, &self.sites.monitor_url);
            if self.active.get(key).is_some_and(|it| it.payload.labels == payload.labels) {
                continue;
            }
            // With other labels it may be another team's.
            if let Some(before) = self.active.remove(key) {
                self.end(key.clone(), before, MOVED, None, now);
            }
            if now.since(since) >= fault.kind.hold() {
                tracing::error!(alert = %fault.kind.name(), "{}", text::printable(&fault.message));
                self.start(key.clone(), payload, now);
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

    /// After a restart: ends the alerts that the engine no longer has.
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
    }

    /// Returns how many alerts `is_meant` takes, by their requirement, metric and group.
    pub fn acknowledge(&mut self, is_meant: impl Fn(&Key, &str, &Labels) -> bool, by: &Acknowledgement) -> usize {
        let mut count = 0;
        for (key, alert) in &mut self.active {
            if key.metric().is_some_and(|(requirement, metric, group)| is_meant(&requirement, &metric, &group)) {
                alert.acknowledgement = Some(by.clone());
                self.changed.insert(key.clone());
                count += 1;
            }
        }
        count
    }

    fn start(&mut self, key: AlertKey, payload: AlertPayload, now: Time) {
        self.gathering.note(&payload, now);
        let alert = ActiveAlert {
            payload: Arc::new(AlertPayload { key: Some(key.clone()), ..payload }),
            notified: BTreeMap::new(),
            acknowledgement: None,
            told: Vec::new(),
        };
        self.active.insert(key.clone(), alert);
        self.unrouted.insert(key.clone());
        self.changed.insert(key);
    }

    fn end(&mut self, key: AlertKey, alert: ActiveAlert, how: &str, reason: Option<EndReason>, now: Time) {
        let ended = Arc::new(Arc::unwrap_or_clone(alert.payload).ended(how, reason, now));
        for (destination, notified) in &alert.notified {
            self.unsent.push(destination, notified, &ended, false);
        }
        if self.unrouted.remove(&key) && alert.notified.is_empty() {
            self.unheard.push(ended);
        }
        self.changed.insert(key);
    }

    pub fn has_changed(&self) -> bool {
        !self.changed.is_empty()
    }

    /// What each destination is still to be sent. What has changed here goes into `changes`.
    pub fn drain(&mut self, changes: &mut Changes) -> Vec<(DestinationId, Content)> {
        for key in std::mem::take(&mut self.changed) {
            match self.active.get(&key) {
                Some(alert) => changes.put(RecordKind::Alert, key, alert),
                None => changes.delete(RecordKind::Alert, key),
            }
        }
        let mut contents = Vec::new();
        for ((destination, incident, is_repeat), payloads) in std::mem::take(&mut self.unsent.0) {
            for chunk in payloads.chunks(super::channels::webhook::MAX_ALERTS) {
                let alerts = AlertBatch { incident: incident.clone(), payloads: chunk.to_vec(), is_repeat };
                contents.push((destination.clone(), Content::Alerts(alerts)));
            }
        }
        contents
    }
}
