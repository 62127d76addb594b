//! How long a service's requests take.

use serde_json::json;

use super::conventions::Limits;
use super::proposal::{Proposal, ProposedMetric};
use super::selection::Selection;
use super::servers::{View, telemetry};
use crate::engine::{Edges, Reading};
use crate::telemetry::unit::Unit;
use crate::text::number;

/// In seconds. Nobody wants to be woken for less than the first. What is slower than the second sets no norm.
const STRICTEST: f64 = 0.25;
const LOOSEST: f64 = 2.5;
/// Routes that need this many times the quickest route's limit get one of their own.
const SLOW_ROUTE_FACTOR: f64 = 2.5;
/// Their names are in four selectors.
const MAX_NAMED_ROUTES_BYTES: usize = 600;

/// The limits that can be proposed, ascending, in the source's unit.
struct Ladder {
    steps: Vec<f64>,
    unit: &'static str,
}

impl Ladder {
    fn new(edges: impl IntoIterator<Item = f64>, unit: Unit) -> Option<Self> {
        let in_unit = |seconds| Some(Unit::SECONDS.scale_to(unit)?.exactly(seconds));
        let (strictest, loosest) = (in_unit(STRICTEST)?, in_unit(LOOSEST)?);
        let edges: Vec<_> = edges.into_iter().filter(|edge| *edge > 0.0).collect();
        let first = edges.partition_point(|edge| *edge < strictest).min(edges.len().checked_sub(1)?);
        let last = edges.partition_point(|edge| *edge <= loosest).max(first + 1);
        Some(Self { steps: edges[first..last].to_vec(), unit: unit.name()? })
    }

    fn at_least(&self, wanted: f64) -> f64 {
        self.steps.iter().copied().find(|step| *step >= wanted).unwrap_or(self.steps[self.steps.len() - 1])
    }
}

fn generated(edges: Edges) -> Vec<f64> {
    std::iter::successors(Some(edges.above(1e-3)), |edge| Some(edges.above(edge * 1.5))).take(45).collect()
}

/// The edges that every series has. There are none without buckets.
fn common_edges(readings: &[&Reading]) -> Vec<f64> {
    let of = |reading: &&Reading| match reading.edges {
        Edges::Listed => reading.buckets.iter().map(|(edge, _)| *edge).collect(),
        edges => generated(edges),
    };
    let bucketed = readings.iter().filter(|reading| !reading.buckets.is_empty());
    bucketed.map(of).reduce(|a, b| a.into_iter().filter(|edge| b.contains(edge)).collect()).unwrap_or_default()
}

/// A gauge of the mean counts as one.
fn count(readings: &[&Reading]) -> f64 {
    readings.iter().map(|reading| if has_observations(reading) { reading.value } else { 1.0 }).sum()
}

/// The edge that the p99 lies under. The slowest of a few requests is often a cold start, and is let go.
fn p99_under(readings: &[&Reading], edges: &[f64]) -> f64 {
    let bucketed: Vec<_> = readings.iter().copied().filter(|reading| !reading.buckets.is_empty()).collect();
    let total = count(&bucketed);
    let allowed = (total / 100.0).max(if total >= 10.0 { 1.0 } else { 0.0 });
    let up_to = |edge: f64, reading: &&Reading| reading.buckets.iter().rfind(|it| it.0 <= edge).map_or(0.0, |it| it.1);
    let holds = |edge: &f64| total - bucketed.iter().map(|it| up_to(*edge, it)).sum::<f64>() <= allowed + 1e-6;
    edges.iter().copied().find(|edge| *edge > 0.0 && holds(edge)).unwrap_or(f64::INFINITY)
}

fn has_observations(reading: &Reading) -> bool {
    reading.kind.is_histogram() || reading.kind.is_events()
}

fn mean(readings: &[&Reading]) -> f64 {
    match has_observations(readings[0]) {
        true => readings.iter().map(|reading| reading.sum).sum::<f64>() / count(readings),
        false => readings.iter().map(|reading| reading.value).fold(0.0, f64::max),
    }
}

struct Route<'a> {
    name: &'a str,
    requests: f64,
    observed: f64,
    limit: f64,
}

/// Buckets are worth more than a mean, wherever they come from.
pub fn describe(views: &[View<'_>], proposal: &mut Proposal) {
    let used = views.iter().filter(|view| count(&view.selection.readings) > 0.0);
    let Some(view) = used.min_by_key(|view| common_edges(&view.selection.readings).is_empty()) else { return };
    let first = view.selection.readings[0];
    let declared = first.series().unit();
    let Some(unit) = declared.or(Unit::named(&view.server.unit)) else { return };
    let edges = common_edges(&view.selection.readings);
    let has_buckets = !edges.is_empty();
    let Some(ladder) = Ladder::new(if has_buckets { edges.clone() } else { generated(Edges::Anywhere) }, unit) else {
        return;
    };

    let mut routes = Vec::new();
    for (name, readings) in view.selection.groups(&view.routes()).into_iter().filter(|(_, all)| count(all) > 0.0) {
        let observed = if has_buckets { p99_under(&readings, &edges) } else { mean(&readings) };
        let limit = ladder.at_least(observed * view.margin());
        routes.push(Route { name: name.first().unwrap_or(&""), requests: count(&readings), observed, limit });
    }
    routes.sort_by(|a, b| a.observed.total_cmp(&b.observed));

    proposal.category = "performance";
    proposal.description = match has_buckets {
        true => "Slow requests spend a budget. It pages when the budget burns fast, or when most requests are slow.",
        false => {
            "Its source has no buckets, so this is a limit on the mean. A histogram would show slow requests sooner."
        }
    }
    .into();
    let requests = match has_observations(first) {
        true => format!("{:.0} requests were timed", count(&view.selection.readings)),
        false => "the mean was read".into(),
    };
    proposal.evidence.push(format!("By {}, {requests} {}.", view.server.source, view.selection.extent()));
    proposal.evidence.extend(view.remarks.clone());
    for Tier { prefix, selection, slowest } in tiers(view, &routes) {
        let Route { name, observed, limit, .. } = *slowest;
        let (statistic, unit) = (if has_buckets { "p99" } else { "mean" }, ladder.unit);
        let amount = match edges.last() {
            Some(last) if observed.is_infinite() => format!("over {last}"),
            Some(_) => format!("at most {observed}"),
            None => number(observed, &[limit]),
        };
        proposal.evidence.push(match (routes.len(), prefix) {
            (1, _) => format!("The {statistic} was {amount} {unit}."),
            (_, "") => format!("The highest {statistic} was {amount} {unit}, on {}.", view.route_in_words(name)),
            _ => format!(
                "Routes that are far slower than the rest have a limit of their own. Make sure that they are meant to be slow: the {statistic} was {amount} {unit} on {}.",
                view.route_in_words(name)
            ),
        });
        if observed > limit {
            proposal.is_missed = true;
            proposal.evidence.push(format!("That misses {limit} {unit} already, and no higher limit is proposed."));
        }
        let mut add = |suffix: &str, what: &str, sample_size, mut more: serde_json::Value| {
            if declared.is_none() {
                more["unit"] = unit.into();
            }
            proposal.metrics.push(ProposedMetric {
                name: format!("{prefix}{suffix}"),
                description: format!("{what}{}", view.for_each_route()),
                source: format!("From {}", view.server.source),
                operator: "<=".into(),
                unit: unit.into(),
                limits: Limits { warning: None, target: limit, critical: None },
                sample_size,
                telemetry: telemetry(&selection, &view.by, more),
            });
        };
        if has_buckets {
            add("latency_p99", "The time within which 99% of requests end", None, json!({"budget": {"period": "30d"}}));
            // A burn alert takes up to nine minutes to see that all requests are slow.
            add("latency_p50", "The time within which half of the requests end", Some(50), json!({"for": "1m"}));
        } else if has_observations(first) {
            add("latency_mean", "The mean time that a request takes", Some(50), json!({"for": "10m"}));
        } else {
            add("latency", "The mean time that the latest requests took", None, json!({"for": "10m"}));
        }
    }
}

/// Routes that share a limit.
struct Tier<'a> {
    prefix: &'static str,
    selection: Selection<'a>,
    slowest: &'a Route<'a>,
}

/// One limit that suits a slow report would let every other route grow as slow. `routes` has the quickest first.
fn tiers<'a>(view: &View<'a>, routes: &'a [Route<'a>]) -> Vec<Tier<'a>> {
    let split = || {
        let label = view.route.filter(|_| view.may_name_routes)?;
        let most = routes.first()?.limit * SLOW_ROUTE_FACTOR;
        let (quick, slow) = routes.split_at(routes.partition_point(|it| it.limit <= most));
        // The routes with less of the traffic are named, so that a new route gets the limit of most requests.
        let requests = |routes: &[Route<'_>]| routes.iter().map(|route| route.requests).sum::<f64>();
        let (named, of_quick, of_slow) =
            if requests(slow) <= requests(quick) { (slow, "!~", "=~") } else { (quick, "=~", "!~") };
        let pattern = named.iter().map(|route| regex::escape(route.name)).collect::<Vec<_>>().join("|");
        let tier = |prefix, operator, routes: &'a [Route<'a>]| {
            Some(Tier {
                prefix,
                slowest: routes.last()?,
                selection: view.selection.narrowed(label, operator, &pattern)?,
            })
        };
        (pattern.len() <= MAX_NAMED_ROUTES_BYTES)
            .then_some(vec![tier("", of_quick, quick)?, tier("slow_route_", of_slow, slow)?])
    };
    let all = routes.last().map(|slowest| Tier { prefix: "", selection: view.selection.clone(), slowest });
    split().unwrap_or_else(|| all.into_iter().collect())
}
