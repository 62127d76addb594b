//! What the replicas of a pair know of each other's pages.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::NotificationLog;
use crate::engine::{Acknowledgement, Alert, MetricStatus};
use crate::notify::incident::Incident;
use crate::notify::keys::AlertKey;
use crate::requirement::Key;
use crate::telemetry::Time;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct PagerState {
    /// The incidents that are open at some receiver.
    open: BTreeSet<String>,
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
        self.0.iter().all(|peer| peer.as_ref().is_some_and(|peer| peer.open.contains(&incident.to_string())))
    }
}

impl NotificationLog {
    pub fn pager_state(&self) -> PagerState {
        let incidents: BTreeSet<_> = self.active().flat_map(|it| it.notified.values()).map(|it| &it.incident).collect();
        let acknowledged = self.active.iter().filter_map(|(key, alert)| {
            alert.acknowledgement.clone().map(|by| (key.clone(), (alert.payload.severity, by)))
        });
        PagerState {
            open: incidents.into_iter().map(Incident::to_string).collect(),
            acknowledged: acknowledged.collect(),
        }
    }

    /// Returns the incidents that they have open.
    pub fn take_replicas(&mut self, peers: Vec<Option<PagerState>>, now: Time) -> Arc<BTreeSet<String>> {
        let before = std::mem::take(&mut self.replicas.0);
        for (index, peer) in peers.iter().enumerate().filter_map(|(index, peer)| Some((index, peer.as_ref()?))) {
            for (key, (severity, by)) in &peer.acknowledged {
                let alert = self.active.get_mut(key).filter(|it| it.payload.severity == *severity);
                if let Some(alert) = alert.filter(|it| it.acknowledgement.as_ref().is_none_or(|own| own.at < by.at)) {
                    alert.acknowledgement = Some(by.clone());
                    self.changed.insert(key.clone());
                }
            }
            // While it was out of sight, it may have had any of them open.
            let before = before.get(index).and_then(Option::as_ref);
            if before.is_none_or(|before| !before.open.is_subset(&peer.open)) {
                let has_ended = |incident: String| {
                    !peer.open.contains(&incident) && before.is_none_or(|before| before.open.contains(&incident))
                };
                self.doubt(|_, incident| has_ended(incident.to_string()), now);
            }
        }
        self.replicas.0 = peers;
        Arc::new(self.replicas.0.iter().flatten().flat_map(|peer| peer.open.iter().cloned()).collect())
    }
}
