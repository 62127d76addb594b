//! The share of a service's requests that succeed.

use serde_json::json;

use super::conventions::Limits;
use super::failures::Failures;
use super::proposal::{Proposal, ProposedMetric};
use super::servers::{View, telemetry};
use crate::engine::Reading;
use crate::text::number;

/// In percent, the strictest first. A service that misses the last one is broken, and sets no norm.
const TARGETS: [f64; 3] = [99.9, 99.5, 99.0];
/// A burn alert takes up to nine minutes to see an outage. Below this share, one minute is enough.
const OUTAGE: f64 = 80.0;
const MANY_ROUTES: usize = 5;

#[derive(Clone, Copy)]
struct Outcomes {
    total: f64,
    bad: f64,
}

impl Outcomes {
    fn of(readings: &[&Reading], failures: &Failures<'_>) -> Self {
        let bad = readings.iter().filter(|reading| failures.include(&reading.labels)).map(|reading| reading.value);
        Self { total: readings.iter().map(|reading| reading.value).sum(), bad: bad.sum::<f64>() + 0.0 }
    }

    fn percent_bad(self, count: f64) -> f64 {
        100.0 * count / self.total.max(1.0)
    }

    /// About the 95% bounds of a Poisson count.
    fn at_most(self) -> f64 {
        self.percent_bad(self.bad + 2.0 * self.bad.sqrt() + 3.0)
    }

    fn at_least(self) -> f64 {
        self.percent_bad(self.bad - 2.0 * self.bad.sqrt())
    }

    fn in_words(self) -> String {
        format!("{:.0} of {:.0} requests failed ({}%)", self.bad, self.total, number(self.percent_bad(self.bad), &[]))
    }
}

/// A service can't count the requests that never reach it, so a proxy's count is a second metric.
pub fn describe(views: &[View<'_>], proposal: &mut Proposal) {
    proposal.description = "Errors spend a budget. It pages when the budget burns fast, or in an outage.".into();
    let used = |proxy| {
        let has_requests = |view: &&View<'_>| view.selection.readings.iter().any(|reading| reading.value > 0.0);
        views.iter().filter(has_requests).find(|view| view.server.proxy == proxy)
    };
    for (view, name) in [false, true].into_iter().filter_map(used).zip(["availability", "proxy_success_share"]) {
        add_metric(view, name, proposal);
    }
}

fn add_metric(view: &View<'_>, name: &str, proposal: &mut Proposal) {
    let Ok(failures) = &view.failures else { return };
    // Observers count the same requests, so their counts are never added up.
    let observers = view.selection.groups(view.server.observer.as_slice());
    let observers = observers.values().map(|readings| Outcomes::of(readings, failures));
    let Some(all) = observers.max_by(|a, b| a.total.total_cmp(&b.total).then(a.bad.total_cmp(&b.bad))) else { return };
    let parts = view.selection.groups(&view.parts());
    let parts = parts.iter().map(|(part, readings)| (view.route.map(|_| part[0]), Outcomes::of(readings, failures)));
    let (route, worst) = parts.max_by(|a, b| a.1.at_least().total_cmp(&b.1.at_least())).unwrap_or((None, all));
    let expected = view.margin() * all.at_most().max(worst.at_least());
    let target = TARGETS.into_iter().find(|target| expected <= 100.0 - target).unwrap_or(TARGETS[TARGETS.len() - 1]);

    let source = &view.server.source;
    proposal.evidence.push(format!("By {source}, {} {}.", all.in_words(), view.selection.extent()));
    if worst.at_least() > 0.0 && worst.total < all.total {
        let part = route.map_or("By another observer".into(), |it| format!("On {}", view.route_in_words(it)));
        proposal.evidence.push(format!("{part}, {}.", worst.in_words()));
    }
    proposal.evidence.extend(view.remarks.clone());
    if all.percent_bad(all.bad).max(worst.at_least()) > 100.0 - target {
        proposal.is_missed = true;
        proposal.evidence.push(format!("That misses {target}% already, and no lower target is ever proposed."));
    }
    let (key, matchers) = failures.setting();
    let metric = |name, for_each: &str, by: &[String]| ProposedMetric {
        name,
        description: format!("The share of requests that end without a server error{for_each}"),
        source: format!("From {source}"),
        operator: ">=".into(),
        unit: "percent".into(),
        limits: Limits { warning: None, target, critical: Some(OUTAGE) },
        // The usual minimum, in which one error meets the target, keeps a quiet route's few errors from paging.
        sample_size: None,
        telemetry: telemetry(&view.selection, by, json!({key: matchers, "for": "1m", "budget": {"period": "30d"}})),
    };
    proposal.metrics.push(metric(name.into(), view.for_each_route(), &view.by));
    // Each route may be too quiet to prove an outage of most.
    if view.route.is_some_and(|label| view.selection.values(label).len() >= MANY_ROUTES) {
        let by: Vec<_> = view.by.iter().filter(|label| Some(label.as_str()) != view.route).cloned().collect();
        proposal.metrics.push(metric(format!("overall_{name}"), ", over all routes", &by));
    }
}
