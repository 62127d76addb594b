//! How an objective is recognised, with no file at hand. `plan/fingerprint.rs` makes and compares these.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::requirement::Key;

/// While this stays the same, so do an objective's groups and their alerts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ObjectiveId {
    pub requirement: Key,
    pub metric: String,
    pub by: BTreeSet<String>,
}

/// What an objective measures. Limits and holds are no part of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub aggregate: Aggregation,
    pub window: Duration,
    pub events: EventSource,
    /// The requirement keys and aliases that feed it.
    pub tags: BTreeSet<String>,
}

/// Which events or values an objective takes. Selectors and the query are in canonical form.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EventSource {
    pub names: Vec<String>,
    pub select: Option<String>,
    pub good_or_bad: Option<String>,
    pub marks_good: bool,
    pub shows_bad_share: bool,
    pub is_upper_limit: bool,
    pub combine: Option<Combine>,
    pub unit: Unit,
    pub assumed_unit: Option<Unit>,
    pub is_from_backend: bool,
    pub query: Option<String>,
    pub derivation: Option<Box<Derivation>>,
}

/// What a value is worked out from, besides one aggregate of one metric.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Derivation {
    pub divide_by: Option<String>,
    pub of_totals: Option<bool>,
    pub satisfied: Option<Duration>,
    pub relative_to: Option<Duration>,
    pub attribute: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Aggregation {
    Percentile { billionths: u32 },
    Mean,
    Max,
    Min,
    Count,
    Rate,
    Last,
    Ratio,
    ByKind,
    Sum,
    Age,
    TimeLeft,
    TimeToZero,
    Quotient,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Combine {
    Sum,
    Mean,
    Min,
    Max,
}

/// `size` is in nanoseconds, bits or percent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unit {
    pub dimension: Dimension,
    pub size: u64,
    pub per: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Dimension {
    Time,
    Bytes,
    Fraction,
    Plain,
    Other,
}

impl Aggregation {
    pub fn percentile(fraction: f64) -> Self {
        Self::Percentile { billionths: (fraction * 1e9).round() as u32 }
    }
}
