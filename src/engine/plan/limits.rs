//! How much the engine keeps. What is past a limit is turned away, and its objective is incomplete.

use std::time::Duration;

use crate::engine::snapshot::{saved_enum, saved_struct};
use crate::telemetry::Time;

/// How often idle series are forgotten, and those that were turned away are offered again.
pub const SWEEP_EVERY: Duration = Duration::from_secs(60);
/// How long an unmatched series goes before it is looked at again.
pub const REVIEW_EVERY: Duration = Duration::from_secs(600);
/// Lost data is doubt for a window, but no longer than this.
pub const LONGEST_DOUBT: Duration = Duration::from_secs(3600);
/// A metric with a longer name matches nothing.
pub const MAX_NAME_BYTES: usize = 1024;
pub const MAX_LABELS: usize = 512;
pub const MAX_GROUP_VALUE_BYTES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    pub series: usize,
    pub series_per_objective: usize,
    pub groups_per_objective: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { series: usize::MAX, series_per_objective: 100_000, groups_per_objective: 10_000 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Series,
    SeriesPerObjective,
    GroupsPerObjective,
    Labels,
    Memory,
}

/// The last time that an objective turned a series away.
#[derive(Clone, Copy, Debug)]
pub struct Overflow {
    pub limit: Limit,
    pub at: Time,
}

impl Overflow {
    /// A series that another objective takes is offered again only at each sweep.
    pub fn is_over(&self, window: Duration, now: Time) -> bool {
        now.since(self.at) > window.min(LONGEST_DOUBT) + SWEEP_EVERY * 2
    }
}

impl Limit {
    pub fn sentence(self) -> String {
        let cause = match self {
            Self::Series => "the monitor holds as many series as `limits.series` allows".to_owned(),
            Self::SeriesPerObjective => "it has as many series as `limits.series_per_objective` allows".to_owned(),
            Self::GroupsPerObjective => "it has as many groups as `limits.groups_per_objective` allows".to_owned(),
            Self::Memory => {
                "the monitor is near its memory limit, which is `limits.memory` or its container's".to_owned()
            }
            Self::Labels => format!(
                "they have over {MAX_LABELS} labels, or a label that names their group or sender is longer than {MAX_GROUP_VALUE_BYTES} bytes"
            ),
        };
        format!("incomplete: series are turned away, because {cause}")
    }
}

saved_enum!(Limit: Series, SeriesPerObjective, GroupsPerObjective, Labels, Memory);
saved_struct!(Overflow: limit, at);
