//! A set of series, and the ways to read it that backend mode and rules share.

use std::time::Duration;

use indexmap::IndexSet;

use super::Expr;
use crate::objective::parse::query::{edge_matcher, matcher, number_pattern};
use crate::telemetry::{REPLICA_LABELS, SERVICE_LABELS, TAG_LABELS, name};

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
    /// A series meets one of them.
    pub(super) alternatives: Vec<Alternative>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Alternative {
    pub matchers: Vec<String>,
    pub filters: Vec<Filter>,
}

/// Picks series by whether there are others like them.
#[derive(Clone, Debug)]
pub(super) struct Filter {
    /// `and` or `unless`, and then `on` or `ignoring`.
    pub operator: &'static str,
    pub labels: Vec<&'static str>,
    pub others: Expr,
}

impl Alternative {
    pub fn matching(matcher: String) -> Self {
        Self { matchers: vec![matcher], filters: Vec::new() }
    }

    pub fn filtered(filter: Filter) -> Self {
        Self { matchers: Vec::new(), filters: vec![filter] }
    }

    pub fn and(&self, other: &Self) -> Self {
        let matchers: IndexSet<_> = self.matchers.iter().chain(&other.matchers).cloned().collect();
        Self { matchers: Vec::from_iter(matchers), filters: [&self.filters[..], &other.filters].concat() }
    }
}

impl Selection {
    /// A histogram's `_bucket`, `_sum` or `_count`.
    pub fn part(&self, ending: &str) -> Self {
        Self { name: format!("{}{ending}", self.name), ..self.clone() }
    }

    pub fn with(&self, matcher: &str) -> Self {
        self.and(&Alternative::matching(matcher.to_owned()))
    }

    /// Without the series that are like one of `others`, but for some labels and their replica.
    pub(super) fn unless(&self, others: Expr, ignored: &[&'static str]) -> Self {
        let labels = [ignored, &REPLICA_LABELS].concat();
        self.and(&Alternative::filtered(Filter { operator: "unless ignoring", labels, others }))
    }

    fn and(&self, narrowing: &Alternative) -> Self {
        Self { name: self.name.clone(), alternatives: self.alternatives.iter().map(|it| it.and(narrowing)).collect() }
    }

    /// A wider set, which keeps only the matchers that say who sends a series.
    pub(super) fn of_its_services(&self) -> Self {
        let names_sender = |matcher: &String| {
            let label = name::normalize_label(matcher.split(['=', '!']).next().unwrap_or_default());
            SERVICE_LABELS.iter().chain(&TAG_LABELS).any(|it| *it == label.trim_matches('_'))
        };
        let wider =
            self.alternatives.iter().map(|it| it.matchers.iter().filter(|it| names_sender(it)).cloned().collect());
        let wider = wider.collect::<IndexSet<Vec<_>>>().into_iter();
        Self {
            name: self.name.clone(),
            alternatives: wider.map(|matchers| Alternative { matchers, filters: Vec::new() }).collect(),
        }
    }

    /// A wider set, whose selectors alone pick it.
    pub(super) fn unfiltered(&self) -> Self {
        let unfiltered = |it: &Alternative| Alternative { matchers: it.matchers.clone(), filters: Vec::new() };
        Self { name: self.name.clone(), alternatives: self.alternatives.iter().map(unfiltered).collect() }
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
        self.alternatives.iter().map(|it| Expr::selector(&self.name, &it.matchers))
    }

    /// What `of` makes of each series, once for each.
    pub fn each(&self, of: impl Fn(Expr) -> Expr) -> Expr {
        let filtered = |(series, alternative): (Expr, &Alternative)| {
            alternative
                .filters
                .iter()
                .fold(of(series), |series, it| series.matching(it.operator, &it.labels, &it.others))
        };
        self.selectors()
            .zip(&self.alternatives)
            .map(filtered)
            .reduce(|all, next| all.or(&next))
            .unwrap_or_else(|| Expr::selector(&self.name, &[]))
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
