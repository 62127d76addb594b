//! How a backend spells an objective's labels, and where it keeps them.

use std::collections::BTreeSet;
use std::time::Duration;

use promql_parser::label::{MatchOp, Matcher};

use super::Expr;
use super::selection::{Alternative, Filter, LOOKBACK};
use crate::objective::parse::query::{is_plain, label, quoted};
use crate::telemetry::{ENVIRONMENT_LABELS, Labels, environment_in, name};

/// Prometheus keeps OTLP's resource attributes on this metric alone.
pub const TARGET_INFO: &str = "target_info";
pub const TARGET: [&str; 2] = ["job", "instance"];
/// Two clusters can each have the same `job` and `instance`.
const CLUSTER: [&str; 2] = ["cluster", "prometheus"];
/// A label that is copied from `target_info` has this before its name, so that a series' own can win.
const COPIED: &str = "homeostat_target_";
/// Past so many ways to meet a selector, a label is looked for in one place only.
const MAX_ALTERNATIVES: usize = 4;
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
    /// Whether a label with a dot is escaped, as older VictoriaMetrics needs, and not quoted.
    pub escapes_labels: bool,
}

impl Schema {
    pub fn needs_quotes(&self) -> bool {
        !self.labels.iter().chain(&self.target_labels).all(|it| is_plain(it))
    }

    /// For a backend that can't be asked about them.
    pub fn forget_odd_labels(&mut self) {
        self.labels.retain(|it| is_plain(it));
        self.target_labels.retain(|it| is_plain(it));
    }

    /// The labels that tie a series to its `target_info`.
    pub fn target(&self) -> Vec<&'static str> {
        let is_on_both =
            |it: &&str| [&self.labels, &self.target_labels].iter().all(|all| all.iter().any(|label| label == it));
        TARGET.into_iter().chain(CLUSTER.into_iter().filter(is_on_both)).collect()
    }

    /// Whether some of its series have a label.
    pub(super) fn has(&self, wanted: &str) -> bool {
        !self.spellings(&self.labels, wanted).is_empty()
    }

    /// As a query has them.
    fn spellings(&self, among: &[String], wanted: &str) -> Vec<String> {
        let escaped = |c: char| (!c.is_alphanumeric() && c != '_').then_some('\\').into_iter().chain([c]);
        let written =
            |it: &String| if self.escapes_labels { it.chars().flat_map(escaped).collect() } else { label(it) };
        among.iter().filter(|it| name::normalize_label(it) == wanted).map(written).collect()
    }

    fn places(&self, wanted: &str) -> Places {
        let twin = twin_of(wanted).map(|twin| self.spellings(&self.labels, twin)).unwrap_or_default();
        let is_of_target = !self.target().contains(&wanted);
        let of_target = if is_of_target { self.spellings(&self.target_labels, wanted) } else { Vec::new() };
        let mut own = self.spellings(&self.labels, wanted);
        if own.is_empty() && twin.is_empty() && of_target.is_empty() {
            own.push(label(wanted));
        }
        Places { own, twin, of_target }
    }

    /// The labels to group by, so that each of `wanted` is kept.
    pub(super) fn grouping<'a>(&self, wanted: impl IntoIterator<Item = &'a str>) -> Vec<String> {
        let of_label = |wanted| {
            let Places { own, twin, of_target } = self.places(wanted);
            let twin = if own.is_empty() { twin } else { Vec::new() };
            own.into_iter().chain(twin).chain((!of_target.is_empty()).then(|| label(&format!("{COPIED}{wanted}"))))
        };
        Vec::from_iter(wanted.into_iter().flat_map(of_label).collect::<BTreeSet<_>>())
    }

    /// The labels of a result's row, as direct ingest would have them. `wanted` are those that it was grouped by.
    pub fn read_labels(&self, spelled: &Labels, wanted: &[String]) -> Labels {
        let mut labels: Labels = spelled.iter().map(|(it, value)| (name::normalize_label(it), value.clone())).collect();
        let has_environment = environment_in(&labels).is_some();
        for (copied, value) in labels.extract_if(.., |label, _| label.starts_with(COPIED)).collect::<Vec<_>>() {
            let label = &copied[COPIED.len()..];
            if !(has_environment && ENVIRONMENT_LABELS.contains(&label)) {
                labels.entry(label.to_owned()).or_insert(value);
            }
        }
        for wanted in wanted.iter().filter(|it| !self.has(it)) {
            if let Some(value) = twin_of(wanted).filter(|twin| self.has(twin)).and_then(|twin| labels.get(twin)) {
                let value = value.rsplit('/').next().filter(|_| wanted == TWINS[0][0]).unwrap_or(value).to_owned();
                labels.entry(wanted.clone()).or_insert(value);
            }
        }
        labels
    }

    /// Gives `series` those of `wanted` that `target_info` has. `all` has a series of each of their targets.
    pub(super) fn joined<'a>(
        &self,
        series: &Expr,
        wanted: impl IntoIterator<Item = &'a str>,
        all: impl FnOnce() -> Expr,
        window: Duration,
    ) -> Expr {
        let Some((copied, info)) = self.of_targets(wanted, window) else { return series.clone() };
        let target = self.target();
        // A backend's lookback may reach further than the window does.
        let known = targets(&[], window).or(&named_targets(&[]));
        let others = all().by("group", &target).matching("unless on", &target, &known);
        series.times_matching(&target, &copied, &info.or(&others))
    }

    /// Those of `wanted` that `target_info` has, as they are copied, and a series for each target with them.
    pub(super) fn of_targets<'a>(
        &self,
        wanted: impl IntoIterator<Item = &'a str>,
        window: Duration,
    ) -> Option<(Vec<String>, Expr)> {
        let target = self.target();
        let wanted: Vec<_> = wanted.into_iter().filter(|it| !target.contains(it)).collect();
        let spelled = self.target_labels.iter().map(|it| (it, name::normalize_label(it)));
        let found: Vec<_> = spelled.filter(|(_, it)| wanted.contains(&it.as_str())).collect();
        // A target whose attributes have changed has two series for a while, and the newer one stands.
        let ended = targets(&[], window).matching("unless on", &target, &named_targets(&[]));
        let info = self.one_each(named_targets(&[]).apply("timestamp")).or(&self.one_each(ended));
        let copy = |info: Expr, (spelled, wanted): &(&String, String)| {
            info.relabel("label_replace", &[&format!("{COPIED}{wanted}"), "$1", spelled, "(.+)"])
        };
        let copied: BTreeSet<_> = found.iter().map(|(_, wanted)| label(&format!("{COPIED}{wanted}"))).collect();
        let copied = Vec::from_iter(copied);
        let labels: Vec<_> = target.iter().map(|&it| it.to_owned()).chain(copied.clone()).collect();
        (!found.is_empty()).then(|| (copied, found.iter().fold(info, copy).by_written("group", &labels)))
    }

    /// Those of `wider` that meet a matcher too.
    pub(super) fn narrowed(&self, wider: Vec<Alternative>, matcher: &Matcher, window: Duration) -> Vec<Alternative> {
        let Places { own, mut twin, mut of_target } = self.places(&matcher.name);
        let takes_empty = matcher.is_match("");
        if !own.is_empty() && wider.len() >= MAX_ALTERNATIVES {
            twin.clear();
            of_target.clear();
        }
        let (operator, value) = (matcher.op.to_string(), quoted(&matcher.value));
        let (opposite, as_pattern, pattern) = match &matcher.op {
            MatchOp::Equal => ("!=", "=~", regex::escape(&matcher.value)),
            MatchOp::NotEqual => ("=", "!~", regex::escape(&matcher.value)),
            MatchOp::Re(_) => ("!~", "=~", matcher.value.clone()),
            MatchOp::NotRe(_) => ("=~", "!~", matcher.value.clone()),
        };
        // A `job` may have the service's namespace before its name, and no wildcard may reach across.
        let of_name = crate::pattern(r"(^|[^\\])\.([*+])").replace_all(&pattern, "$1[^/]$2");
        let of_twin = match matcher.name == TWINS[0][0] {
            true => format!("{as_pattern}{}", quoted(&format!("(.*/)?({of_name})"))),
            false => format!("{operator}{value}"),
        };
        let direct = own.iter().map(|it| format!("{it}{operator}{value}"));
        let by_twin = twin.iter().map(|it| it.clone() + &of_twin);
        let by_target = |filter, operator: &str| {
            let written: Vec<_> = of_target.iter().map(|it| format!("{it}{operator}{value}")).collect();
            (!written.is_empty()).then(|| self.newest_only(self.target_filter(filter, &written, window)))
        };
        // A series has the label in one place, and is empty in the others.
        let without =
            Alternative { matchers: own.iter().map(|it| format!("{it}=\"\"")).collect(), filters: Vec::new() };
        let narrowings: Vec<_> = if takes_empty {
            let all = Alternative { matchers: direct.collect(), filters: Vec::new() };
            let elsewhere =
                Alternative { matchers: by_twin.collect(), filters: Vec::from_iter(by_target("unless on", opposite)) };
            let with = own.iter().map(|it| Alternative::matching(format!("{it}!=\"\"")));
            match twin.is_empty() && of_target.is_empty() {
                true => vec![all],
                false => with.chain([without.and(&elsewhere)]).map(|it| all.and(&it)).collect(),
            }
        } else {
            let others =
                by_twin.map(Alternative::matching).chain(by_target("and on", &operator).map(Alternative::filtered));
            direct.map(Alternative::matching).chain(others.map(|it| without.and(&it))).collect()
        };
        wider.iter().flat_map(|wide| narrowings.iter().map(|narrow| wide.and(narrow))).collect()
    }

    /// Leaves out the targets that meet it no more.
    fn newest_only(&self, filter: Filter) -> Filter {
        let changed = self.one_each(named_targets(&[]).apply("timestamp")).unless(&filter.others);
        Filter { others: filter.others.matching("unless on", &self.target(), &changed), ..filter }
    }

    /// For each target, the series with the highest value.
    fn one_each(&self, info: Expr) -> Expr {
        Expr::call(&format!("topk by ({}) ", self.target().join(", ")), [1.0.into(), info])
    }

    /// By the targets that meet one of `matchers`.
    fn target_filter(&self, operator: &'static str, matchers: &[String], window: Duration) -> Filter {
        let others = Expr::any(matchers.iter().map(|it| targets(std::slice::from_ref(it), window)));
        Filter { operator, labels: self.target(), others: others.unwrap_or_else(|| targets(&[], window)) }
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
        let by_target =
            (!of_target.is_empty()).then(|| Alternative::filtered(self.target_filter("and on", &of_target, window)));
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

/// One without a `job` says nothing of any series.
fn named_targets(matchers: &[String]) -> Expr {
    Expr::selector(TARGET_INFO, &[matchers, &["job!=\"\"".to_owned()]].concat())
}

fn targets(matchers: &[String], window: Duration) -> Expr {
    named_targets(matchers).range(window + LOOKBACK).apply("last_over_time")
}
