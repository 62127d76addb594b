//! What a requirement compiles to.

mod aggregate;
mod budget;
mod describe;
mod objective;
mod outcome;
mod source;

pub use aggregate::{Aggregate, Quantile};
pub use budget::{BudgetPolicy, USUAL_PERIOD};
pub use objective::{Combine, LimitLevel, NoData, Objective, Trigger};
pub use outcome::{BAD_OUTCOMES, GOOD_OUTCOMES, OUTCOME_LABELS, outcome_is_bad};
pub use source::{GoodOrBad, TelemetrySource};

use crate::requirement::Key;
use crate::telemetry::Series;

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
    /// Its own, and then those of the requirements that it applies to.
    pub links: TraceLinks,
}

/// Where to look when a requirement is breached.
#[derive(Clone, Debug, Default)]
pub struct TraceLinks {
    pub code: Vec<String>,
    pub tests: Vec<String>,
}

impl Model {
    /// The tags that mark a series as this requirement's: its own key first.
    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        std::iter::once(&self.key).chain(&self.applies_to)
    }

    /// Whether the series is tagged as this requirement's.
    pub fn is_tag_of(&self, series: &Series) -> bool {
        self.keys().any(|key| series.tags.iter().any(|tag| tag == key.as_str()))
    }
}
