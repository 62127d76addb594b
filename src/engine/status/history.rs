//! What the history is given.

use crate::engine::types::State;
use crate::engine::window::event_counts::EventCounts;
use crate::telemetry::Time;

/// Which series of the history a point belongs to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HistoryKey {
    pub requirement: String,
    pub metric: String,
    /// Empty where the series name none.
    pub environment: String,
    pub unit: String,
}

/// One metric in one environment at one moment, as the history keeps it. Its worst group gives the value.
#[derive(Clone, Debug)]
pub struct HistoryPoint {
    pub key: HistoryKey,
    /// For events that came late, when they happened.
    pub time: Option<Time>,
    /// The worst of the groups that have a verdict, if any has.
    pub state: State,
    /// With its lower and upper bound.
    pub value: Option<[f64; 3]>,
    /// The events since the last one.
    pub events: EventCounts,
    /// What is left of the budget.
    pub budget: Option<f64>,
}
