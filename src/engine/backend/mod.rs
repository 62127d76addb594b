//! Objectives that a backend feeds. Each result stands for a whole window, until the next.

mod extrapolation;
pub mod rows;

use std::sync::Arc;

use crate::engine::aggregate::Aggregated;
use crate::engine::window::event_counts::EventCounts;
use crate::telemetry::{Bucket, Labels, Time};

/// One series of a result, at one time.
#[derive(Clone, Debug)]
pub struct ResultRow {
    pub labels: Arc<Labels>,
    pub value: f64,
    /// Of a native histogram, whose sum is `value`.
    pub buckets: Option<Vec<Bucket>>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum QueryError {
    /// The query is at fault, and so only its objective.
    #[error("the backend refuses the query: {0}")]
    Refused(String),
    #[error("the backend fails: {0}")]
    Outage(String),
}

/// What a result says of one group.
#[derive(Clone, Copy, Debug)]
pub struct GroupResult {
    pub aggregated: Aggregated,
    /// Of the newest data alone, where a hold needs that.
    pub newest: Option<Aggregated>,
    /// Those of the whole window.
    pub events: EventCounts,
    /// Whether a limit is undecided only because increases are stretched.
    pub is_too_rough: bool,
    /// Whether its source is only taken to be in the limit's unit.
    pub lacks_unit: bool,
}

impl From<Aggregated> for GroupResult {
    fn from(aggregated: Aggregated) -> Self {
        Self { aggregated, newest: None, events: EventCounts::default(), is_too_rough: false, lacks_unit: false }
    }
}

/// An objective's last result.
#[derive(Clone, Debug, Default)]
pub struct QueryResult {
    pub failure: Option<QueryError>,
    pub remarks: Vec<String>,
    pub query: String,
    /// After this, the backend is taken to have failed.
    pub good_until: Time,
}

impl QueryResult {
    pub fn failure_at(&self, now: Time) -> Option<QueryError> {
        self.failure
            .clone()
            .or((now > self.good_until).then(|| QueryError::Outage("its answers come too slowly".into())))
    }
}
