//! Under which labels the engine knows a target. That is saved, because they can change while the monitor is down.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::config::ScrapeTarget;
use crate::store::{Changes, RecordKind, Store};
use crate::telemetry::{Labels, SenderId, SeriesId, Time};

/// Some clients work a process's start out anew for each scrape, from a boot time in whole seconds.
const START_JITTER: Duration = Duration::from_secs(2);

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
    pub counted: Option<Counted>,
    /// Whether that scrape succeeded, and in this run.
    #[serde(skip)]
    pub is_up: bool,
}

/// A target's last scrape that succeeded, up to which its totals have been counted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Counted {
    pub labels: Labels,
    pub process_start: Option<Time>,
}

/// How a page relates to the one that was last counted at its address.
pub enum Succession<'a> {
    /// It has the same labels, or is of another process, as when a pod's address is used again.
    None,
    /// Its totals may have been counted under other labels, but nothing proves that it is the same process.
    Possible,
    /// Its totals continue those under these labels.
    From(&'a Labels),
}

impl Identity {
    pub fn all(store: &Store) -> impl Iterator<Item = Self> + use<> {
        store.all(RecordKind::Target).into_values()
    }

    pub fn succession(&self, next: &Counted) -> Succession<'_> {
        let Some(last) = self.counted.as_ref().filter(|it| it.labels != next.labels) else { return Succession::None };
        match (last.process_start, next.process_start) {
            (Some(before), Some(now)) if before.distance_to(now) <= START_JITTER => Succession::From(&last.labels),
            (None, None) if self.is_up => Succession::From(&last.labels),
            (None, None) => Succession::Possible,
            _ => Succession::None,
        }
    }

    /// Puts `new` in the place of `old`.
    pub fn save(old: Option<&Self>, new: Option<&Self>, store: &Store) {
        if old == new {
            return;
        }
        let mut changes = Changes::default();
        if let Some(old) = old {
            changes.delete(RecordKind::Target, old.key());
        }
        if let Some(new) = new {
            changes.put(RecordKind::Target, new.key(), new);
        }
        store.submit(changes);
    }

    fn key(&self) -> String {
        let ([address, _], [high, low]) = (self.id.address, self.sender.digest().halves());
        format!("{address:016x}{high:016x}{low:016x}")
    }
}
