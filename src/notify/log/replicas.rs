//! What the replicas of a pair know of each other's pages.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::NotificationLog;
use crate::engine::{Acknowledgement, Alert, MetricStatus};
use crate::notify::address::Channel;
use crate::notify::destinations::Destinations;
use crate::notify::incident::Incident;
use crate::notify::keys::AlertKey;
use crate::requirement::Key;
use crate::telemetry::Time;

/// How much later than its peer a replica may raise the same alert.
const SKEW: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct PagerState {
    /// The incidents that are open at some receiver, each with a digest of its alerts.
    open: BTreeMap<String, u32>,
    /// Each with its alert's severity, since a rise needs a new one.
    acknowledged: BTreeMap<AlertKey, (Alert, Acknowledgement)>,
}

impl PagerState {
    pub fn acknowledgement(&self, requirement: &Key, metric: &MetricStatus) -> Option<Acknowledgement> {
        metric.alert?;
        self.acknowledged.get(&AlertKey::of_metric(requirement, metric)).map(|(_, by)| by.clone())
    }
}

/// Each peer's state, unless it can't be reached.
#[derive(Default)]
pub struct Replicas(Vec<Option<PagerState>>);

impl Replicas {
    /// Then none of them has sent its all-clear, and each will wait for this one's.
    pub fn all_have_open(&self, incident: &Incident) -> bool {
        self.0.iter().all(|peer| peer.as_ref().is_some_and(|peer| peer.open.contains_key(&incident.to_string())))
    }
}

impl NotificationLog {
    pub fn pager_state(&self) -> PagerState {
        let (mut incidents, mut acknowledged) = (BTreeMap::<_, u32>::new(), BTreeMap::new());
        for (key, alert) in &self.active {
            let digest = xxh3_64_with_seed(key.to_string().as_bytes(), alert.payload.severity as u64) as u32;
            for notified in alert.notified.values() {
                let sum = incidents.entry(&notified.incident).or_default();
                *sum = sum.wrapping_add(digest);
            }
            acknowledged.extend(alert.acknowledgement.clone().map(|by| (key.clone(), (alert.payload.severity, by))));
        }
        PagerState { open: incidents.into_iter().map(|(it, digest)| (it.to_string(), digest)).collect(), acknowledged }
    }

    /// Returns the incidents that they have open.
    pub fn take_replicas(&mut self, peers: Vec<Option<PagerState>>, to: &Destinations, now: Time) -> BTreeSet<String> {
        let before = std::mem::take(&mut self.replicas.0);
        for (index, peer) in peers.iter().enumerate().filter_map(|(index, peer)| Some((index, peer.as_ref()?))) {
            self.take_acknowledgements(peer);
            let before = before.get(index).and_then(Option::as_ref).map(|before| &before.open);
            if before == Some(&peer.open) {
                continue;
            }
            let may_have_ended = |_: &_, id: &_, incident: &Incident| {
                let name = incident.to_string();
                // Alertmanager hears the end of each alert, and not only that of the last.
                let hears_each =
                    to.get(id).is_some_and(|it| matches!(it.address.channel, Channel::Alertmanager { .. }));
                // While it was out of sight, it may have had anything open.
                match (before.map(|before| before.get(&name)), peer.open.get(&name)) {
                    (Some(None), _) => false,
                    (_, None) => true,
                    (was, is) => hears_each && was != Some(is),
                }
            };
            self.doubt(may_have_ended, now);
        }
        self.replicas.0 = peers;
        self.replicas.0.iter().flatten().flat_map(|peer| peer.open.keys().cloned()).collect()
    }

    fn take_acknowledgements(&mut self, peer: &PagerState) {
        for (key, (severity, by)) in &peer.acknowledged {
            let Some(alert) = self.active.get_mut(key).filter(|it| it.payload.severity == *severity) else { continue };
            // One from before the alert is for an earlier breach, unless this replica was down then.
            let is_for_it = alert.payload.starts_at <= by.at + SKEW || by.at < self.started_at;
            if is_for_it && alert.acknowledgement.as_ref().is_none_or(|own| own.at < by.at) {
                alert.acknowledgement = Some(by.clone());
                self.changed.insert(key.clone());
            }
        }
    }
}
