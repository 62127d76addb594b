//! The spans and log records that have come lately, to know a retry by. Their number is bounded, whatever the traffic.

use std::time::Duration;

use hashbrown::HashSet;
use xxhash_rust::xxh3::xxh3_64;

use crate::engine::snapshot::{self, Save};
use crate::telemetry::{SeriesId, Time};

/// Retries are recognised for twice as long as an OTLP exporter tries.
pub const RETRY_MEMORY: Duration = Duration::from_secs(600);
/// As many as fit a table of 9 MiB.
const MAX_IN_HALF: usize = 900_000;

#[derive(Clone, Debug, Default)]
pub struct EventIds {
    /// The newer and the older half.
    halves: [HashSet<u64>; 2],
    turned_at: Option<Time>,
}

impl EventIds {
    /// Returns whether the event is new.
    pub fn insert(&mut self, series: SeriesId, time: Time, id: u32) -> bool {
        let [high, low] = series.halves();
        let digest = xxh3_64(bytemuck::cast_slice(&[high, low, time.nanos().cast_unsigned(), id.into()]));
        if self.halves[0].len() >= MAX_IN_HALF {
            self.halves.swap(0, 1);
            self.halves[0].clear();
        }
        !self.halves[1].contains(&digest) && self.halves[0].insert(digest)
    }

    pub fn forget_old(&mut self, now: Time) {
        if now.since(*self.turned_at.get_or_insert(now)) >= RETRY_MEMORY {
            self.turned_at = Some(now);
            self.halves[1] = std::mem::take(&mut self.halves[0]);
        }
    }

    pub fn len(&self) -> usize {
        self.halves.iter().map(HashSet::len).sum()
    }
}

impl Save for EventIds {
    type Saved = snapshot::EventIds;

    fn save(&self) -> Self::Saved {
        self.halves.save()
    }

    fn restore(saved: Self::Saved) -> Self {
        Self { halves: Save::restore(saved), turned_at: None }
    }
}
