//! Under which labels the engine knows a target. That is saved, because they can change while the monitor is down.

use serde::{Deserialize, Serialize};

use crate::config::ScrapeTarget;
use crate::store::{Changes, RecordKind, Store};
use crate::telemetry::{Labels, SenderId, SeriesId};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TargetId {
    /// A digest, since a URL may hold a secret.
    pub address: [u64; 2],
    pub labels: Labels,
}

impl TargetId {
    pub fn of(target: &ScrapeTarget) -> Self {
        let pinned = target.pinned.map(|it| it.to_string()).unwrap_or_default();
        let address = SeriesId::default().with("url", target.url.as_str()).with("pinned", &pinned);
        Self { address: address.halves(), labels: target.labels.clone() }
    }
}

/// What a target was at its last scrape.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub id: TargetId,
    pub sender: SenderId,
    /// Its labels at the last scrape that succeeded, where its totals have been counted up to.
    pub counted_as: Option<Labels>,
}

impl Identity {
    pub fn all(store: &Store) -> impl Iterator<Item = Self> + use<> {
        store.all(RecordKind::Target).into_values()
    }

    /// Puts `new` in the place of `known`, here and in the store.
    pub fn replace(known: &mut Option<Self>, new: Option<Self>, store: &Store) {
        if *known == new {
            return;
        }
        let mut changes = Changes::default();
        if let Some(old) = known {
            changes.delete(RecordKind::Target, old.key());
        }
        if let Some(new) = &new {
            changes.put(RecordKind::Target, new.key(), new);
        }
        store.submit(changes);
        *known = new;
    }

    fn key(&self) -> String {
        let ([address, _], [high, low]) = (self.id.address, self.sender.digest().halves());
        format!("{address:016x}{high:016x}{low:016x}")
    }
}
