//! What an objective takes of memory.

use super::ObjectiveState;
use crate::engine::plan::room;

impl ObjectiveState {
    pub fn weight(&self) -> u64 {
        room::weight(self.series, self.groups.len())
    }

    /// How many windows its groups together have yet to fill.
    pub fn unfilled_windows(&self) -> f64 {
        let sampled = self.groups.iter().filter_map(|(_, group)| group.data.sampled());
        sampled.filter(|it| it.series > 0).map(|it| it.timeline.window.unfilled()).sum()
    }
}
