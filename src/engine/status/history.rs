//! What the history is given.

use crate::engine::types::State;
use crate::engine::window::event_counts::EventCounts;
use crate::objective::{Model, Objective};
use crate::telemetry::{Labels, Time, environment_of};

/// Which curve of the history a point belongs to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct HistoryKey {
    pub requirement: String,
    pub metric: String,
    /// Empty where the series name none.
    pub environment: String,
    pub unit: String,
    /// Without one, the curve is of all the environment's groups together.
    pub group: Option<Labels>,
}

impl HistoryKey {
    /// The curve that a group shares with the others of its environment.
    pub fn pooled(model: &Model, objective: &Objective, group: &Labels) -> Self {
        Self {
            requirement: model.key.to_string(),
            metric: objective.name.clone(),
            environment: environment_of(group).to_owned(),
            unit: objective.unit.text.clone(),
            group: None,
        }
    }

    /// The curve of that group alone.
    pub fn own(model: &Model, objective: &Objective, group: &Labels) -> Self {
        Self { group: (!objective.by.is_empty()).then(|| group.clone()), ..Self::pooled(model, objective, group) }
    }
}

/// A value at the end of a stretch of time, and how far it has strayed during it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HistoryValue {
    pub last: f64,
    pub least: f64,
    pub most: f64,
    /// The lowest of its lower bounds, and the highest of its upper ones.
    pub low: f64,
    pub high: f64,
}

impl HistoryValue {
    pub fn new(value: f64, low: f64, high: f64) -> Self {
        Self { last: value, least: value, most: value, low, high }
    }

    #[must_use]
    pub fn followed_by(self, next: Self) -> Self {
        Self {
            last: next.last,
            least: self.least.min(next.least),
            most: self.most.max(next.most),
            low: self.low.min(next.low),
            high: self.high.max(next.high),
        }
    }
}

/// One curve at one moment. Of several groups, the worst gives the value.
#[derive(Clone, Debug)]
pub struct HistoryPoint {
    pub key: HistoryKey,
    /// For one that is not of the present step. It adds nothing to the time that had data.
    pub time: Option<Time>,
    /// The worst of the groups that have a verdict, if any has.
    pub state: State,
    pub value: Option<HistoryValue>,
    /// The events since the last one.
    pub events: EventCounts,
    /// What is left of the budget.
    pub budget: Option<f64>,
}

impl HistoryPoint {
    pub(in crate::engine) fn at(time: Time, key: HistoryKey, value: Option<HistoryValue>) -> Self {
        Self { key, time: Some(time), state: State::NoData, value, events: EventCounts::default(), budget: None }
    }
}
