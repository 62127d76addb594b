//! A requirement's prose and blocks, compiled to typed objectives, and which series feed each.

mod aggregate;
mod compile;
mod describe;
pub(crate) mod matching;
pub mod parse;

use std::time::Duration;

pub use aggregate::{Aggregate, Quantile};
pub use compile::budget::{BudgetPolicy, USUAL_PERIOD};
pub use compile::{Compiled, compile, compile_folder};
pub use matching::role::{Contribution, CrossSeries, Measure, OUTCOME_LABELS, SeriesRole, outcome_is_bad};
pub use matching::selector::Selector;
pub use matching::source::{GoodOrBad, TelemetrySource};
pub use matching::{Binding, Mismatch};
pub use parse::condition::{Condition, Operator, Sentence};
pub use parse::unit::ThresholdUnit;

use crate::requirement::Key;
use crate::telemetry::unit::{Dimension, Scale};

/// One requirement, as far as monitoring needs it.
#[derive(Clone, Debug)]
pub struct Model {
    pub key: Key,
    pub title: String,
    pub priority: String,
    pub version: u32,
    /// A draft is measured and shown, but raises no alert or intent.
    pub is_draft: bool,
    pub applies_to: Vec<Key>,
    pub on_warning: Vec<String>,
    pub on_critical: Vec<String>,
    /// Whether `on_warning` asks for an intent.
    pub intent_on_warning: bool,
    pub objectives: Vec<Objective>,
    /// Its own, and then that of the requirements that it applies to.
    pub work: TraceLinks,
}

/// Where to look when a requirement is breached.
#[derive(Clone, Debug, Default)]
pub struct TraceLinks {
    pub code: Vec<String>,
    pub tests: Vec<String>,
}

impl Model {
    /// For a requirement that has no objectives, but that an alert can name.
    pub fn unmonitored(key: Key, compiled: &Compiled) -> Self {
        let (applies_to, on_warning, on_critical, objectives) = Default::default();
        let (title, work) = (key.to_string(), compiled.work.get(&key).cloned().unwrap_or_default());
        let priority = "medium".to_owned();
        Self {
            key,
            title,
            priority,
            version: 1,
            is_draft: false,
            applies_to,
            on_warning,
            on_critical,
            intent_on_warning: false,
            objectives,
            work,
        }
    }

    /// The tags that mark a series as this requirement's: its own key first.
    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        std::iter::once(&self.key).chain(&self.applies_to)
    }
}

/// One metric and its limits. Every number is in `unit`.
#[derive(Clone, Debug)]
pub struct Objective {
    pub name: String,
    pub aggregate: Aggregate,
    pub target: Condition,
    pub unit: ThresholdUnit,
    pub warning: Trigger,
    /// Without conditions, missing the target is critical.
    pub critical: Trigger,
    pub window: Duration,
    /// `None` for every second.
    pub period: Option<Duration>,
    pub clear_after: Duration,
    /// The minimum sample size, for percentiles, means and ratios.
    pub min_samples: f64,
    pub source: TelemetrySource,
    pub by: Vec<String>,
    pub combine: Option<Combine>,
    pub no_data: NoData,
    pub alerts: bool,
    pub trust_estimates: bool,
    /// Whether it is an objective only once a series feeds it, like a data quality target.
    pub is_optional: bool,
    pub budget: Option<BudgetPolicy>,
    pub query: Option<parse::query::Query>,
    /// `None` leaves it to the settings.
    pub asks_for_backend: Option<bool>,
}

impl Objective {
    /// Whether events that feed it make a share. A percentage without an aggregate may be a k6 Rate.
    pub fn is_ratio(&self) -> bool {
        self.aggregate == Aggregate::Ratio
            || (self.aggregate == Aggregate::ByKind && self.unit.unit.dimension == Dimension::Fraction)
    }

    pub fn is_count_or_rate(&self) -> bool {
        matches!(self.aggregate, Aggregate::Count | Aggregate::Rate | Aggregate::ByKind) && !self.is_ratio()
    }

    /// Whether a count can breach by being too low, so that it needs a whole window.
    pub fn can_be_too_low(&self) -> bool {
        !self.target.is_upper_limit() || self.breach_conditions().any(|condition| condition.operator.is_below())
    }

    /// Whether a spike lingers in its window.
    pub fn lags(&self) -> bool {
        matches!(self.aggregate, Aggregate::Percentile(_)) || self.is_ratio()
    }

    /// Whether it has a hold that a spike could outlast.
    pub fn holds_on_newest_data(&self) -> bool {
        self.lags() && !(self.warning.hold + self.critical.hold).is_zero()
    }

    pub fn alerts_on_burn(&self) -> bool {
        self.budget.is_some_and(|budget| budget.alerts)
    }

    /// Whether its query extrapolates or interpolates.
    pub fn is_estimate(&self) -> bool {
        self.query.as_ref().is_some_and(|query| query.is_estimate)
    }

    /// From the unit of its query's result to the threshold's.
    pub fn query_scale(&self) -> Scale {
        self.source.assumed_unit.and_then(|unit| unit.scale_to(self.unit.unit)).unwrap_or(Scale::ONE)
    }

    pub fn is_about_the_monitor(&self) -> bool {
        self.source.selector.iter().flat_map(Selector::required_labels).any(|label| label == ("instance", "self"))
    }

    /// The conditions of which any one makes the state critical.
    pub fn critical_conditions(&self) -> impl Iterator<Item = Condition> {
        let missed = self.critical.conditions.is_empty().then(|| self.target.negated());
        self.critical.conditions.iter().copied().chain(missed)
    }

    /// Every condition that is a breach of some level.
    pub fn breach_conditions(&self) -> impl Iterator<Item = Condition> {
        std::iter::once(self.target.negated())
            .chain(self.critical.conditions.iter().chain(&self.warning.conditions).copied())
    }

    /// The target and the file's own conditions.
    pub fn levels(&self) -> impl Iterator<Item = (LimitLevel, Condition)> {
        let warning = self.warning.conditions.iter().map(|it| (LimitLevel::Warning, *it));
        let critical = self.critical.conditions.iter().map(|it| (LimitLevel::Critical, *it));
        std::iter::once((LimitLevel::Target, self.target)).chain(warning).chain(critical)
    }

    /// The conditions in `acceptable_range`.
    pub fn own_conditions(&self) -> impl Iterator<Item = Condition> {
        self.warning.conditions.iter().chain(&self.critical.conditions).copied()
    }

    /// Every number that a value is compared with, ascending.
    pub fn limits(&self) -> Vec<f64> {
        let mut limits: Vec<_> = self.breach_conditions().map(|condition| condition.limit).collect();
        limits.sort_by(f64::total_cmp);
        limits.dedup();
        limits
    }
}

/// Which part of a requirement gives a limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LimitLevel {
    Target,
    Warning,
    Critical,
}

impl LimitLevel {
    pub fn name(self) -> &'static str {
        match self {
            Self::Target => "target",
            Self::Warning => "warning",
            Self::Critical => "critical",
        }
    }
}

/// What puts a metric at one level, and how long that must last before anyone is told.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Trigger {
    pub conditions: Vec<Condition>,
    pub hold: Duration,
}

/// How the latest values of several series make one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Combine {
    Sum,
    Mean,
    Min,
    Max,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NoData {
    #[default]
    Alert,
    Critical,
    Ok,
}

/// Why some prose can't be read, and what to write instead.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}; {remedy}")]
pub struct ParseError {
    pub message: String,
    pub remedy: String,
}

impl ParseError {
    pub(crate) fn new(message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { message: message.into(), remedy: remedy.into() }
    }
}
