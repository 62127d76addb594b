//! Remote-written series that are read as gauges only because no type has come.

use std::time::Duration;

use hashbrown::HashSet;

use crate::engine::senders::interval::DEADLINE;
use crate::engine::snapshot::saved_struct;
use crate::engine::watermark::StreamSlot;
use crate::objective::Condition;
use crate::telemetry::Time;

/// How often Prometheus sends types with remote write 1.0.
const METADATA_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub struct Untyped {
    pub since: Time,
    /// A total is seldom within a limit that is meant for its increase, so these are taken for gauges.
    have_been_well: HashSet<StreamSlot>,
    /// Whether only others miss the target.
    pub is_in_doubt: bool,
}

impl Untyped {
    pub fn new(since: Time) -> Self {
        Self { since, have_been_well: HashSet::new(), is_in_doubt: true }
    }

    /// Some senders never declare types.
    pub fn is_over(&self, interval: Duration, now: Time) -> bool {
        now.since(self.since) > METADATA_INTERVAL + DEADLINE + interval
    }

    pub fn review(&mut self, gauges: impl Iterator<Item = (StreamSlot, f64)>, target: Condition) {
        let (mut has_suspect, mut has_breach) = (false, false);
        for (slot, value) in gauges {
            if target.holds(value) {
                self.have_been_well.insert(slot);
            } else {
                *(if self.have_been_well.contains(&slot) { &mut has_breach } else { &mut has_suspect }) = true;
            }
        }
        self.is_in_doubt = has_suspect && !has_breach;
    }
}

saved_struct!(Untyped: since, have_been_well; is_in_doubt);
