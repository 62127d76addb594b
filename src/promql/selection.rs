//! A set of series, and the ways to read it that backend mode and rules share.

use std::time::Duration;

use super::Expr;
use crate::objective::parse::query::{edge_matcher, matcher, number_pattern};
use crate::telemetry::REPLICA_LABELS;

/// Tells apart the expressions that `or` joins.
pub const PART_LABEL: &str = "homeostat_part";
/// How far back Prometheus looks for a gauge's value.
pub const LOOKBACK: Duration = Duration::from_secs(300);
/// A gauge has ended once it has missed so many reports while others go on.
const MISSED_REPORTS: f64 = 2.5;

#[derive(Clone, Debug)]
pub struct Selection {
    /// As the backend has it. For a histogram, without `_bucket`.
    pub name: String,
    /// Lists of matchers, of which a series meets one.
    pub(super) alternatives: Vec<Vec<String>>,
}

impl Selection {
    /// A histogram's `_bucket`, `_sum` or `_count`.
    pub fn part(&self, ending: &str) -> Self {
        Self { name: format!("{}{ending}", self.name), ..self.clone() }
    }

    pub fn with(&self, matcher: &str) -> Self {
        let narrowed = |matchers: &Vec<String>| [&matchers[..], &[matcher.to_owned()]].concat();
        Self { name: self.name.clone(), alternatives: self.alternatives.iter().map(narrowed).collect() }
    }

    /// A histogram's observations up to an edge.
    pub fn up_to(&self, edge: f64) -> Self {
        self.part("_bucket").with(&edge_matcher(edge))
    }

    /// Leaves out a summary, whose quantiles are no observations.
    pub fn gauges(&self) -> Self {
        self.with(&matcher("quantile", "=", ""))
    }

    /// Of a summary.
    pub fn quantile(&self, quantile: f64) -> Self {
        self.with(&matcher("quantile", "=~", &number_pattern(quantile)))
    }

    pub fn selectors(&self) -> impl Iterator<Item = Expr> {
        self.alternatives.iter().map(|matchers| Expr::selector(&self.name, matchers))
    }

    /// What `of` makes of each series, once for each.
    pub fn each(&self, of: impl Fn(Expr) -> Expr) -> Expr {
        self.selectors().map(of).reduce(|all, next| all.or(&next)).unwrap_or_else(|| Expr::selector(&self.name, &[]))
    }

    /// A function of each series' samples in a window.
    pub fn over(&self, function: &str, window: Duration) -> Expr {
        self.each(|series| series.range(window).apply(function))
    }

    /// The gauges that have not ended. A plain selector honours stale markers, but looks back by its own length.
    pub fn live(&self, window: Duration) -> Expr {
        let recent = self.over("last_over_time", window);
        let reports = self.over("count_over_time", window * 2);
        let times = self.each(|series| series.apply("timestamp"));
        let age = times.apply("max").apply("scalar") - times;
        // The interval is two windows over `reports`.
        let limit = (window * 2).as_secs_f64() * MISSED_REPORTS;
        let fresh = recent.and(&(age * reports.clone()).compare("<=", limit));
        if window <= LOOKBACK {
            return fresh;
        }
        let slow = recent.and(&reports.compare("<=", limit / LOOKBACK.as_secs_f64()));
        fresh.or(&slow)
    }
}

/// Not every backend takes the copies of a Prometheus pair for one.
pub fn deduplicated(series: &Expr) -> Expr {
    series.without("max", &REPLICA_LABELS)
}

pub fn as_part(expression: &Expr, index: usize) -> Expr {
    expression.relabel("label_replace", &[PART_LABEL, &index.to_string(), "", ""])
}
