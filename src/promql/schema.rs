//! How a backend spells an objective's labels, and where it keeps them.

use std::collections::BTreeSet;
use std::time::Duration;

use promql_parser::label::{MatchOp, Matcher};

use super::Expr;
use super::selection::{Alternative, Filter, LOOKBACK};
use crate::objective::parse::query::{is_plain, label, quoted};
use crate::telemetry::{Labels, name};

/// Prometheus keeps OTLP's resource attributes on this metric alone.
pub const TARGET_INFO: &str = "target_info";
pub const TARGET: [&str; 2] = ["job", "instance"];
/// Prometheus turns the first of each into the second. VictoriaMetrics does not.
const TWINS: [[&str; 2]; 2] = [["service_name", "job"], ["service_instance_id", "instance"]];

/// What a backend holds for one objective. The default is for where none can be asked.
#[derive(Clone, Debug, Default)]
pub struct Schema {
    pub names: Vec<String>,
    /// Those of them that are native histograms.
    pub native: Vec<String>,
    /// The labels of their series, and of `target_info`, as the backend spells them.
    pub labels: Vec<String>,
    pub target_labels: Vec<String>,
    /// Whether it takes no quotes around a label's name, as older VictoriaMetrics does not.
    pub lacks_quotes: bool,
}

impl Schema {
    pub fn needs_quotes(&self) -> bool {
        !self.labels.iter().chain(&self.target_labels).all(|it| is_plain(it))
    }

    /// Whether some of its series have a label.
    pub(super) fn has(&self, wanted: &str) -> bool {
        !self.spellings(&self.labels, wanted).is_empty()
    }

    /// As a query has them.
    fn spellings(&self, among: &[String], wanted: &str) -> Vec<String> {
        let escaped = |c: char| (!c.is_alphanumeric() && c != '_').then_some('\\').into_iter().chain([c]);
        let written = |it: &String| if self.lacks_quotes { it.chars().flat_map(escaped).collect() } else { label(it) };
        among.iter().filter(|it| name::normalize_label(it) == wanted).map(written).collect()
    }

    /// Those on its series, or else those on `target_info` and those of its twin.
    fn places(&self, wanted: &str) -> Places {
        let own = self.spellings(&self.labels, wanted);
        if !own.is_empty() {
            return Places { own, ..Places::default() };
        }
        let twin = twin_of(wanted).map(|twin| self.spellings(&self.labels, twin)).unwrap_or_default();
        let of_target = if TARGET.contains(&wanted) { Vec::new() } else { self.spellings(&self.target_labels, wanted) };
        let own = if twin.is_empty() && of_target.is_empty() { vec![label(wanted)] } else { own };
        Places { own, twin, of_target }
    }

    /// The labels to group by, so that each of `wanted` is kept.
    pub(super) fn grouping<'a>(&self, wanted: impl IntoIterator<Item = &'a str>) -> Vec<String> {
        let places = wanted.into_iter().map(|it| self.places(it));
        Vec::from_iter(places.flat_map(|it| [it.own, it.twin, it.of_target]).flatten().collect::<BTreeSet<_>>())
    }

    /// The labels of a result's row, as direct ingest would have them. `wanted` are those that it was grouped by.
    pub fn read_labels(&self, spelled: &Labels, wanted: &[String]) -> Labels {
        let mut labels: Labels = spelled.iter().map(|(it, value)| (name::normalize_label(it), value.clone())).collect();
        for wanted in wanted.iter().filter(|it| !self.has(it)) {
            if let Some(value) = twin_of(wanted).filter(|twin| self.has(twin)).and_then(|twin| labels.get(twin)) {
                let value = value.rsplit('/').next().filter(|_| wanted == TWINS[0][0]).unwrap_or(value).to_owned();
                labels.entry(wanted.clone()).or_insert(value);
            }
        }
        labels
    }

    /// Gives `series` those of `wanted` that only `target_info` has. `all` has a series of each of their targets.
    pub(super) fn joined<'a>(
        &self,
        series: &Expr,
        wanted: impl IntoIterator<Item = &'a str>,
        all: impl FnOnce() -> Expr,
        window: Duration,
    ) -> Expr {
        let Some((copied, info)) = self.of_targets(wanted, window) else { return series.clone() };
        series.times_matching(&TARGET, &copied, &info.or_on(&TARGET, &all().by("group", &TARGET)))
    }

    /// Those of `wanted` that only `target_info` has, and a series for each target with them.
    pub(super) fn of_targets<'a>(
        &self,
        wanted: impl IntoIterator<Item = &'a str>,
        window: Duration,
    ) -> Option<(Vec<String>, Expr)> {
        let copied: Vec<_> = wanted.into_iter().flat_map(|it| self.places(it).of_target).collect();
        // A target whose attributes have changed has two series for a while.
        let info = targets(&[], window).by_written("group", &[&TARGET.map(String::from), &copied[..]].concat());
        (!copied.is_empty()).then(|| (copied, Expr::call("topk by (job, instance) ", [1.0.into(), info])))
    }

    /// Those of `wider` that meet a matcher too.
    pub(super) fn narrowed(&self, wider: Vec<Alternative>, matcher: &Matcher, window: Duration) -> Vec<Alternative> {
        let Places { own, twin, of_target } = self.places(&matcher.name);
        let (operator, value) = (matcher.op.to_string(), quoted(&matcher.value));
        let (opposite, as_pattern, pattern) = match &matcher.op {
            MatchOp::Equal => ("!=", "=~", regex::escape(&matcher.value)),
            MatchOp::NotEqual => ("=", "!~", regex::escape(&matcher.value)),
            MatchOp::Re(_) => ("!~", "=~", matcher.value.clone()),
            MatchOp::NotRe(_) => ("=~", "!~", matcher.value.clone()),
        };
        // A `job` may have the service's namespace before its name.
        let of_twin = match matcher.name == TWINS[0][0] {
            true => format!("{as_pattern}{}", quoted(&format!("(.*/)?({pattern})"))),
            false => format!("{operator}{value}"),
        };
        let direct =
            own.iter().map(|it| format!("{it}{operator}{value}")).chain(twin.iter().map(|it| it.clone() + &of_twin));
        let by_target = |filter, operator: &str| {
            let written: Vec<_> = of_target.iter().map(|it| format!("{it}{operator}{value}")).collect();
            written.into_iter().map(move |it| target_filter(filter, it, window))
        };
        // A series has the label in one place, and is empty in the others.
        let narrowings: Vec<_> = match matcher.is_match("") {
            true => {
                vec![Alternative { matchers: direct.collect(), filters: by_target("unless on", opposite).collect() }]
            }
            false => direct
                .map(Alternative::matching)
                .chain(by_target("and on", &operator).map(Alternative::filtered))
                .collect(),
        };
        wider.iter().flat_map(|wide| narrowings.iter().map(|narrow| wide.and(narrow))).collect()
    }

    /// The series that have `pattern` in one of `labels`, or whose target has.
    pub(super) fn tagged(&self, labels: &[&str], pattern: &str, window: Duration) -> Vec<Alternative> {
        let matchers = |among: &[String]| {
            let spellings = labels.iter().flat_map(|label| self.spellings(among, label));
            spellings.map(|label| format!("{label}=~{}", quoted(pattern))).collect::<Vec<_>>()
        };
        let (own, of_target) = (matchers(&self.labels), matchers(&self.target_labels));
        let own = match own.is_empty() && of_target.is_empty() {
            true => matchers(&labels.iter().map(|&it| it.to_owned()).collect::<Vec<_>>()),
            false => own,
        };
        let by_target = of_target.into_iter().map(|it| Alternative::filtered(target_filter("and on", it, window)));
        own.into_iter().map(Alternative::matching).chain(by_target).collect()
    }
}

/// The spellings under which a label is found.
#[derive(Default)]
struct Places {
    own: Vec<String>,
    twin: Vec<String>,
    of_target: Vec<String>,
}

fn twin_of(label: &str) -> Option<&'static str> {
    TWINS.into_iter().find_map(|[a, b]| [(a, b), (b, a)].into_iter().find(|it| it.0 == label)).map(|(_, twin)| twin)
}

fn targets(matchers: &[String], window: Duration) -> Expr {
    Expr::selector(TARGET_INFO, matchers).range(window + LOOKBACK).apply("last_over_time")
}

fn target_filter(operator: &'static str, matcher: String, window: Duration) -> Filter {
    Filter { operator, labels: TARGET.into(), others: targets(&[matcher], window) }
}
