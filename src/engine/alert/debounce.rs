//! A report can come in several requests, and an evaluation can fall between them. A level that the
//! rest of a report could undo counts only once it has stood long enough for that to have come.

use std::time::Duration;

use super::state::Timer;
use crate::engine::types::Level;

/// A collector sends the pieces of an export one straight after the other.
pub const NEXT_REQUEST: Duration = Duration::from_millis(750);
/// Prometheus flushes each shard within five seconds.
pub const NEXT_SHARD: Duration = Duration::from_secs(6);
/// The usual longest time until every sender has had its first turn.
pub const NEXT_REPORT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, Default)]
pub struct Debounce {
    /// For how long the level has been at least a warning, and critical.
    timers: [Timer; 2],
    with_data: Timer,
    /// How long the present level must stand, if it hasn't yet.
    awaited: Option<Duration>,
}

impl Debounce {
    /// Returns whether there has been data, without a break, for a whole `round`.
    pub fn note_data(&mut self, has_data: bool, elapsed: Duration, round: Duration) -> bool {
        self.with_data.run(has_data, elapsed, round)
    }

    pub fn step(&mut self, level: Option<Level>, elapsed: Duration, wait: Duration) {
        let [warning, critical] = &mut self.timers;
        let is_warning = warning.run(level.is_some(), elapsed, wait);
        let is_critical = critical.run(level == Some(Level::Critical), elapsed, wait);
        let is_settled = level.is_none_or(|level| if level == Level::Critical { is_critical } else { is_warning });
        self.awaited = (!is_settled).then_some(wait);
    }

    pub fn is_waiting(&self) -> bool {
        self.awaited.is_some()
    }

    /// Whether the wait is shorter than the time between two evaluations.
    pub fn ends_soon(&self) -> bool {
        self.awaited.is_some_and(|wait| wait <= NEXT_REQUEST)
    }
}
