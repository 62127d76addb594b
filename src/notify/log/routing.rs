//! Which destinations an alert goes to, and which incident it joins at each.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::outages::{Gathering, Silent};
use super::{ActiveAlert, NotificationLog, Notified, Statuses};
use crate::notify::address::DestinationId;
use crate::notify::destinations::{Destination, Destinations};
use crate::notify::incident::Incident;
use crate::notify::keys::AlertKey;
use crate::notify::payload::{AlertPayload, MOVED, alert_labels, incident_labels, with_group};
use crate::objective::Model;
use crate::telemetry::Time;

/// A cause and its dependents are not judged on the same reports, so they may not clear in the same second.
const OUTLASTS_AFTER: Duration = Duration::from_secs(5);
const LONGEST_CHAIN: usize = 32;

impl NotificationLog {
    /// After a change of the settings: each open alert goes to those that want it and have not taken it.
    pub fn route_again(&mut self) {
        self.rerouted.extend(self.active.keys().cloned());
        for notified in self.active.values_mut().flat_map(|alert| alert.notified.values_mut()) {
            if notified.is_refused {
                notified.at = Time::MIN;
            }
        }
    }

    /// `models` are in the order of their keys.
    pub fn follow_labels(&mut self, models: &[Model]) {
        for (key, ActiveAlert { payload, notified, .. }) in &mut self.active {
            let Some((requirement, metric, group)) = key.metric() else { continue };
            let Ok(index) = models.binary_search_by(|model| model.key.cmp(&requirement)) else { continue };
            let labels =
                with_group(alert_labels(&models[index], &metric, payload.is_no_data, payload.severity), &group);
            if labels != payload.labels {
                let before = std::mem::replace(&mut Arc::make_mut(payload).labels, labels);
                let cluster = payload.incident_labels.get("cluster").cloned();
                Arc::make_mut(payload).incident_labels =
                    incident_labels(&models[index], &metric, &group, cluster.as_ref());
                for notified in notified.values_mut() {
                    notified.labels.get_or_insert_with(|| before.clone());
                }
                self.rerouted.insert(key.clone());
                self.changed.insert(key.clone());
            }
        }
    }

    /// While it was out of the settings, the starts that waited for it were dropped.
    pub fn tell_again(&mut self, returned: &DestinationId) {
        for alert in self.active.values() {
            if let Some(notified) = alert.notified.get(returned) {
                self.unsent.push(returned, notified, &alert.payload, false);
            }
        }
    }

    pub fn forget_other_destinations(&mut self, destinations: &Destinations) {
        for (key, alert) in &mut self.active {
            if alert.notified.extract_if(.., |id, _| destinations.get(id).is_none()).count() > 0 {
                self.changed.insert(key.clone());
            }
        }
    }

    pub fn route(&mut self, destinations: &Destinations, statuses: &mut Statuses<'_>, now: Time) {
        for ended in std::mem::take(&mut self.unheard) {
            for destination in destinations.all() {
                self.tell_of_past(&ended, destination);
            }
        }
        let is_gathering = self.gathering.goes_on(now);
        let is_held = |alert: &ActiveAlert| is_gathering && Gathering::is_for(&alert.payload);
        let mut due: Vec<_> = self.unrouted.extract_if(.., |key| !self.active.get(key).is_some_and(is_held)).collect();
        // Nobody new is woken for what is silenced, or as good as over.
        let may_wake = |key: &AlertKey| !statuses.get(key).is_some_and(|it| it.silenced || it.is_clearing());
        due.extend(self.rerouted.extract_if(.., may_wake).filter(|key| !self.unrouted.contains(key)));
        if due.is_empty() {
            return;
        }
        let silent = Silent::among(self.active.values().map(|alert| &*alert.payload));
        for destination in destinations.all() {
            for key in &due {
                self.place(key, destination, &silent, now, &mut Vec::new());
            }
        }
    }

    /// A breach that is over is told once, and only where that wakes nobody.
    pub fn tell_of_past(&mut self, ended: &Arc<AlertPayload>, destination: &Destination) {
        let channel = &destination.address.channel;
        if !channel.pages() && !ended.is_no_data && destination.wants(ended) {
            self.unsent.push(&destination.id, &Notified::new(Incident::of(ended, channel), Time::MIN), ended, false);
        }
    }

    /// `chain` holds the dependents that wait for it to be placed.
    fn place(&mut self, key: &AlertKey, to: &Destination, silent: &Silent, now: Time, chain: &mut Vec<AlertKey>) {
        let is_due = |alert: &&ActiveAlert| !alert.notified.contains_key(&to.id) && to.wants(&alert.payload);
        let Some(alert) = self.active.get(key).filter(is_due) else { return };
        let payload = Arc::clone(&alert.payload);
        chain.push(key.clone());
        let joined = self.join_cause(&payload, to, silent, now, chain);
        chain.pop();
        let notified = joined.unwrap_or_else(|| {
            let outage =
                silent.outage_of(&payload).map(|since| Incident::of_outage(since, &payload, &to.address.channel));
            Notified::new(outage.unwrap_or_else(|| Incident::of(&payload, &to.address.channel)), now)
        });
        self.unsent.push(&to.id, &notified, &payload, false);
        if let Some(alert) = self.active.get_mut(key) {
            alert.notified.insert(to.id.clone(), notified);
            self.changed.insert(key.clone());
        }
    }

    fn join_cause(
        &mut self,
        page: &AlertPayload,
        to: &Destination,
        silent: &Silent,
        now: Time,
        chain: &mut Vec<AlertKey>,
    ) -> Option<Notified> {
        // A breach is news, whatever telemetry is lost beside it.
        let can_be_joined = |alert: &ActiveAlert| match alert.notified.get(&to.id) {
            Some(notified) => !notified.is_refused && !notified.incident.is_outage(),
            None => to.wants(&alert.payload) && silent.outage_of(&alert.payload).is_none(),
        };
        let found = self.causes_of(page).find(|(key, alert)| !chain.contains(key) && can_be_joined(alert));
        let cause = found.filter(|_| chain.len() < LONGEST_CHAIN)?.0.clone();
        self.place(&cause, to, silent, now, chain);
        let cause = self.active.get(&cause)?;
        let incident = cause.notified.get(&to.id)?.incident.clone();
        Some(Notified { cause: Some(cause.payload.topic.clone()), ..Notified::new(incident, now) })
    }

    /// The open pages of what a page's requirement depends on, unless they are of another place.
    fn causes_of<'a>(&'a self, page: &'a AlertPayload) -> impl Iterator<Item = (&'a AlertKey, &'a ActiveAlert)> {
        let is_elsewhere = |other: &AlertPayload| {
            page.incident_labels.iter().any(|(label, own)| other.incident_labels.get(label).is_some_and(|it| it != own))
        };
        let needed = page.depends_on.iter().filter(|key| page.is_page() && key.as_str() != page.topic);
        let open = needed.flat_map(|key| self.active.range(AlertKey::in_topic(key.as_str())));
        open.filter(move |(_, alert)| alert.payload.is_page() && !is_elsewhere(&alert.payload))
    }

    /// Takes the pages that have outlasted their cause out of its incident, so that they are routed again.
    pub fn release_orphans(&mut self, destinations: &Destinations, statuses: &mut Statuses<'_>, now: Time) {
        // Dependents in a cycle would be each other's cause for ever.
        let pages = self.active().filter(|alert| alert.payload.is_page()).flat_map(|alert| &alert.notified);
        let rooted: BTreeSet<_> =
            pages.filter(|(_, it)| it.cause.is_none()).map(|(id, it)| (id, &it.incident)).collect();
        let mut orphans = BTreeSet::<(AlertKey, DestinationId)>::new();
        for (key, alert) in &self.active {
            for (id, joined) in alert.notified.iter().filter(|(_, it)| it.cause.is_some()) {
                let is_there =
                    |cause: &ActiveAlert| cause.notified.get(id).is_some_and(|it| it.incident == joined.incident);
                // Where it is wanted no more, it stays in the incident until it ends.
                let is_wanted = destinations.get(id).is_some_and(|it| it.wants(&alert.payload));
                let has_cause = self.causes_of(&alert.payload).any(|(_, cause)| is_there(cause));
                if is_wanted && !(has_cause && rooted.contains(&(id, &joined.incident))) {
                    orphans.insert((key.clone(), id.clone()));
                }
            }
        }
        for (key, alert) in self.active.iter_mut().filter(|(_, it)| !it.payload.depends_on.is_empty()) {
            let has_outlasted = |id: &DestinationId, joined: &mut Notified| {
                let is_orphan = orphans.contains(&(key.clone(), id.clone()));
                joined.orphaned_at = joined.orphaned_at.or(Some(now)).filter(|_| is_orphan);
                joined.orphaned_at.is_some_and(|since| now.since(since) >= OUTLASTS_AFTER) && !statuses.is_clearing(key)
            };
            for (id, left) in Vec::from_iter(alert.notified.extract_if(.., has_outlasted)) {
                let moved = Arc::new(AlertPayload::clone(&alert.payload).ended(MOVED, None, now));
                self.unsent.push(&id, &left, &moved, false);
                self.unrouted.insert(key.clone());
                if let Some(status) = statuses.get(key) {
                    Arc::make_mut(&mut alert.payload).describe(status);
                }
            }
        }
    }
}
