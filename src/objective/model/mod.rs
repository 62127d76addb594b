//! What a requirement compiles to.

mod aggregate;
mod budget;
mod calendar;
mod describe;
mod objective;
mod outcome;
mod source;
mod terms;

pub use aggregate::{Aggregate, FEWEST_TREND_POINTS, Quantile, UNIX_SECONDS};
pub use budget::{BudgetPeriod, BudgetPolicy};
pub use calendar::{Calendar, CalendarUnit, Zone};
pub use objective::{Combine, LimitLevel, NoData, Objective, Override, Trigger};
pub use outcome::{BAD_OUTCOMES, GOOD_OUTCOMES, OUTCOME_LABELS, outcome_is_bad};
pub use source::{Divisor, GoodOrBad, TelemetrySource};
pub use terms::Terms;

use std::collections::BTreeMap;

use super::parse::ownership::BUILT_IN;
use crate::requirement::Key;
use crate::telemetry::{Labels, Series};

/// One requirement, as far as monitoring needs it.
#[derive(Clone, Debug)]
pub struct Model {
    pub key: Key,
    pub title: String,
    /// What its alerts are routed and found by: `requirement`, `domain`, `priority`, `owner` and its own.
    pub labels: Labels,
    /// Its runbook, dashboard and so on, by name.
    pub urls: BTreeMap<String, String>,
    /// Its `metadata.tags`, which the page's search finds it by.
    pub keywords: Vec<String>,
    pub depends_on: Vec<Key>,
    pub version: u32,
    /// A draft is measured and shown, but raises no alert or intent.
    pub is_draft: bool,
    pub applies_to: Vec<Key>,
    pub aliases: Vec<String>,
    /// Those of the requirements that it applies to.
    pub applied_aliases: Vec<String>,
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
    /// Its own key, and then those that it applies to.
    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        std::iter::once(&self.key).chain(&self.applies_to)
    }

    /// A sentence for each metric.
    pub fn what_to_send(&self) -> Vec<String> {
        self.objectives.iter().map(|objective| objective.what_to_send(self)).collect()
    }

    /// The tags that mark a series as this requirement's, as its own file gives them.
    pub fn own_tags(&self) -> impl Iterator<Item = &str> {
        self.keys().map(Key::as_str).chain(self.aliases.iter().map(String::as_str))
    }

    /// All the tags that do: its own key first.
    pub fn tags(&self) -> impl Iterator<Item = &str> {
        self.own_tags().chain(self.applied_aliases.iter().map(String::as_str))
    }

    pub fn priority(&self) -> &str {
        self.labels.get("priority").map_or("", String::as_str)
    }

    /// Its `owner` and `labels`.
    pub fn own_labels(&self) -> impl Iterator<Item = (&String, &String)> {
        self.labels.iter().filter(|(label, _)| !BUILT_IN.contains(&label.as_str()))
    }

    pub fn objective(&self, name: &str) -> Option<&Objective> {
        self.objectives.iter().find(|objective| objective.name == name)
    }

    /// The labels of a group that `incident_per` names.
    pub fn incident_labels(&self, metric: &str, group: &Labels) -> Labels {
        let named = self.objective(metric).into_iter().flat_map(|objective| &objective.incident_per);
        named.filter_map(|label| Some((label.clone(), group.get(label)?.clone()))).collect()
    }

    /// Whether the series is tagged as this requirement's.
    pub fn is_tag_of(&self, series: &Series) -> bool {
        self.tags().any(|own| series.tags.iter().any(|tag| tag == own))
    }
}
