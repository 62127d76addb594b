//! Saying again what is open: as a reminder, after a refusal, and where another monitor may have ended it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::{ActiveAlert, NotificationLog, Statuses};
use crate::engine::MetricStatus;
use crate::notify::address::{Channel, DestinationId};
use crate::notify::channels::reply::OFFER_AGAIN_AFTER;
use crate::notify::destinations::{Destination, Destinations};
use crate::notify::incident::Incident;
use crate::notify::keys::AlertKey;
use crate::notify::message::AlertBatch;
use crate::telemetry::Time;

/// An incident that another monitor has resolved is open again within a minute.
const RENEW_EVERY: Duration = Duration::from_secs(45);
/// A replica sees a recovery a moment before or after this one. A repeat in between would page again.
const SETTLE_FOR: Duration = Duration::from_secs(3);
/// After a restart, a breach may be over without the monitor knowing yet.
const FIRST_REPORTS_WITHIN: Duration = Duration::from_secs(90);
/// How many of an incident's alerts a repeat brings up to date.
const MAX_REPEATED: usize = 20;

#[derive(Default)]
pub struct Repeats(BTreeMap<(DestinationId, Incident), Timers>);

#[derive(Clone, Copy, Default)]
struct Timers {
    renewed_at: Time,
    /// When a replica's all-clear may have ended it.
    doubted_at: Option<Time>,
    /// When all its alerts were found to be clearing, silenced or stale.
    passed_over_at: Time,
}

impl NotificationLog {
    pub fn note_refused(&mut self, destination: &DestinationId, refused: &AlertBatch, now: Time) {
        let firing = refused.payloads.iter().filter(|it| it.is_firing());
        let firing: BTreeSet<_> = firing.map(|payload| (&payload.labels, payload.starts_at)).collect();
        for (key, alert) in &mut self.active {
            let Some(notified) = alert.notified.get_mut(destination) else { continue };
            let payload = notified.view(&alert.payload);
            if firing.contains(&(&payload.labels, payload.starts_at)) {
                (notified.is_refused, notified.at) = (true, now);
                self.changed.insert(key.clone());
            }
        }
    }

    pub fn offer_refused(&mut self, destinations: &Destinations, now: Time) {
        for (key, alert) in &mut self.active {
            let due = alert.notified.iter_mut().filter(|(id, it)| {
                let is_wanted = || destinations.get(id).is_some_and(|to| to.wants(&alert.payload));
                it.is_refused && now.since(it.at) >= OFFER_AGAIN_AFTER && is_wanted()
            });
            for (destination, notified) in due {
                (notified.is_refused, notified.at) = (false, now);
                self.unsent.push(destination, notified, &alert.payload, false);
                self.changed.insert(key.clone());
            }
        }
    }

    /// Has the incidents that `may_have_ended` takes repeated soon.
    pub fn doubt(&mut self, may_have_ended: impl Fn(&ActiveAlert, &DestinationId, &Incident) -> bool, now: Time) {
        for alert in self.active.values() {
            for (id, notified) in alert.notified.iter().filter(|(id, it)| may_have_ended(alert, id, &it.incident)) {
                self.repeats
                    .0
                    .entry((id.clone(), notified.incident.clone()))
                    .or_default()
                    .doubted_at
                    .get_or_insert(now);
            }
        }
    }

    /// Call it each second. A destination gets at most one repeat, and none while news waits for it.
    pub fn repeat(&mut self, destinations: &Destinations, statuses: &mut Statuses<'_>, now: Time) {
        let mut incidents = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
        for (key, alert) in &self.active {
            for (id, notified) in alert.notified.iter().filter(|(_, it)| !it.is_refused) {
                incidents.entry(id).or_default().entry(&notified.incident).or_default().push((key, alert));
            }
        }
        self.repeats.0.retain(|(id, incident), _| incidents.get(id).is_some_and(|open| open.contains_key(incident)));
        let mut chosen = Vec::new();
        for (id, open) in &incidents {
            let Some(to) = destinations.get(id).filter(|it| !it.is_retired() && it.outbox.is_idle()) else { continue };
            let due =
                open.iter().filter_map(|(incident, alerts)| Some((self.due(to, incident, alerts)?, incident, alerts)));
            if let Some((_, incident, alerts)) = due.filter(|(due, ..)| *due <= now).min_by_key(|(due, ..)| *due) {
                chosen.push((to, (*incident).clone(), Vec::from_iter(alerts.iter().map(|(key, _)| (*key).clone()))));
            }
        }
        for (to, incident, keys) in chosen {
            self.repeat_incident(to, incident, &keys, statuses, now);
        }
    }

    fn due(&self, to: &Destination, incident: &Incident, alerts: &[(&AlertKey, &ActiveAlert)]) -> Option<Time> {
        let timers = self.repeats.0.get(&(to.id.clone(), incident.clone())).copied().unwrap_or_default();
        let unclaimed = || {
            let unclaimed = alerts.iter().filter(|(_, alert)| alert.acknowledgement.is_none());
            unclaimed.filter_map(|(_, alert)| Some((&alert.payload, alert.notified.get(&to.id)?.at)))
        };
        let reminders =
            unclaimed().filter(|(it, _)| it.is_page()).filter_map(|(page, at)| Some(at + to.repeat_of(page)?));
        let is_exposed = match &to.address.channel {
            Channel::PagerDuty(pagerduty) => pagerduty.source.is_none() || !self.replicas.all_have_open(incident),
            _ => false,
        };
        let last_sent = unclaimed().map(|(_, at)| at.max(timers.renewed_at)).max().filter(|_| is_exposed);
        // A chat has no incident that an all-clear could end.
        let doubt = timers.doubted_at.filter(|_| !matches!(to.address.channel, Channel::Slack(_)));
        let due = reminders.chain(last_sent.map(|at| at + RENEW_EVERY)).chain(doubt.map(|at| at + SETTLE_FOR)).min()?;
        Some(due.max(timers.passed_over_at + SETTLE_FOR))
    }

    fn repeat_incident(
        &mut self,
        to: &Destination,
        incident: Incident,
        keys: &[AlertKey],
        statuses: &mut Statuses<'_>,
        now: Time,
    ) {
        let timers = self.repeats.0.entry((to.id.clone(), incident)).or_default();
        let is_stale = |status: &MetricStatus| {
            status.last_data < Some(self.started_at) && now.since(self.started_at) < FIRST_REPORTS_WITHIN
        };
        let is_quiet = |status: &MetricStatus| status.is_clearing() || status.silenced || is_stale(status);
        let lasting: Vec<_> =
            keys.iter().filter(|key| !statuses.get(key).is_some_and(is_quiet)).take(MAX_REPEATED).collect();
        if lasting.is_empty() {
            timers.passed_over_at = now;
            return;
        }
        *timers = Timers { renewed_at: now, ..Timers::default() };
        for key in keys {
            let Some(ActiveAlert { payload, notified, .. }) = self.active.get_mut(key) else { continue };
            let Some(notified) = notified.get_mut(&to.id) else { continue };
            if lasting.contains(&key) {
                if let Some(status) = statuses.get(key) {
                    Arc::make_mut(payload).describe(status);
                }
                self.unsent.push(&to.id, notified, payload, true);
            }
            // It stands for the reminders that would soon follow, too.
            if to.repeat_of(payload).is_some_and(|repeat| now.since(notified.at) >= repeat / 2) {
                notified.at = now;
                self.changed.insert(key.clone());
            }
        }
    }
}
