//! A report that comes in several requests, with evaluations between them.

use crate::support::{Pt, Sim, at, batch, delta, gauge, histogram};

const SUMMED: &str = "telemetry: {aggregate: last, combine: sum}";

fn watching(line: &str, more: &str) -> Sim {
    Sim::with(line, more, "")
}

/// Delivers each request at its quarter of a second, evaluates at every quarter, and returns when alerts changed.
fn changes(mut sim: Sim, requests: impl IntoIterator<Item = (f64, Vec<Pt>)>, until: u32) -> Vec<(f64, &'static str)> {
    let (mut requests, mut changes) = (requests.into_iter().peekable(), Vec::new());
    for time in (1..=until * 4).map(|quarter| f64::from(quarter) / 4.0) {
        while let Some((_, points)) = requests.next_if(|(due, _)| *due <= time) {
            sim.engine.ingest(&batch(points, at(time)), at(time));
        }
        let events = sim.engine.evaluate(at(time)).into_iter().flat_map(|transitions| transitions.events);
        changes.extend(events.filter_map(|event| Some((time, event.change.name()?))));
    }
    changes
}

fn logins(outcome: &str, count: u32) -> Vec<Pt> {
    vec![delta("login", count).label("outcome", outcome)]
}

fn queue(name: &str, length: u32, time: u32) -> Pt {
    gauge("v", length).label("queue", name).time(time)
}

#[test]
fn half_a_report_raises_nothing_unless_it_is_all_there_is() {
    let route = |name, counts: [u64; 2]| vec![histogram("v", &[500.0], &counts).label("route", name)];
    for (line, more, first, rest) in [
        ("login_success_rate >= 99 percent", "", logins("failure", 5), logins("success", 1000)),
        ("v_p95 < 500 ms", "", route("slow", [0, 30]), route("fast", [1000, 0])),
    ] {
        assert_eq!(changes(watching(line, more), [(1.0, first.clone()), (1.75, rest)], 9), [], "{line}");
        assert_eq!(changes(watching(line, more), [(1.0, first)], 9), [(1.75, "critical")], "{line}");
    }
}

#[test]
fn a_breach_that_nothing_could_undo_does_not_wait() {
    for (line, point) in [("v <= 12 x", gauge("v", 13)), ("v < 5 per 5 minutes", delta("v", 9))] {
        assert_eq!(changes(watching(line, ""), [(1.0, vec![point])], 3), [(1.0, "critical")], "{line}");
    }
}

#[test]
fn a_sum_waits_for_the_shard_that_has_the_rest_of_its_scrape() {
    let (before, half) = ((1.0, vec![queue("a", 9, 1), queue("b", 0, 1)]), (16.0, vec![queue("b", 9, 16)]));
    let with =
        |rest| changes(watching("v <= 12 x", SUMMED), [before.clone(), half.clone()].into_iter().chain(rest), 30);
    assert_eq!(with(Some((21.0, vec![queue("a", 0, 16)]))), []);
    assert_eq!(with(Some((18.0, vec![queue("a", 9, 16)]))), [(18.0, "critical")]);
    assert_eq!(with(None), [(22.0, "critical")]);
}

#[test]
fn a_sum_is_not_too_low_until_the_whole_fleet_has_had_its_turn() {
    let fleet = |pods: u32| {
        let turns = (0..3).flat_map(move |round| (1..=pods).map(move |pod| (round * 15 + pod, pod)));
        turns.map(|(second, pod)| (f64::from(second), vec![gauge("v", 1).from(&format!("pod-{pod}"))]))
    };
    assert_eq!(changes(watching("v >= 9 x", SUMMED), fleet(10), 45), []);
    assert_eq!(changes(watching("v >= 9 x", SUMMED), fleet(8), 45), [(16.75, "critical")]);
}

#[test]
fn half_reports_do_not_keep_an_alert_from_clearing() {
    let report = |second: u32| {
        [
            (second.into(), vec![queue("a", 9 * (second / 10 % 2), second)]),
            (f64::from(second) + 0.5, vec![queue("b", 9 - 9 * (second / 10 % 2), second)]),
        ]
    };
    let breach = (1.0, vec![queue("a", 9, 1), queue("b", 9, 1)]);
    let requests = [breach].into_iter().chain((10..200).step_by(10).flat_map(report));
    let names: Vec<_> =
        changes(watching("v <= 12 x", SUMMED), requests, 200).into_iter().map(|(_, name)| name).collect();
    assert_eq!(names, ["critical", "resolved"]);
}

#[test]
fn a_fleet_that_falls_silent_and_comes_back_is_never_too_few() {
    let round =
        |start: u32| (1..=10).map(move |pod| (f64::from(start + pod), vec![gauge("v", 1).from(&format!("pod-{pod}"))]));
    let requests = [0, 15, 30, 400, 415].into_iter().flat_map(round);
    assert_eq!(changes(watching("v >= 9 x", SUMMED), requests, 430), []);
}

#[test]
fn a_series_that_has_died_holds_nothing_back() {
    let report = |second: u32| (f64::from(second), vec![queue("a", if second < 10 { 1 } else { 99 }, second)]);
    let requests = [(1.0, vec![queue("dead", 1, 1)])].into_iter().chain((1..14).map(report));
    assert_eq!(changes(watching("v <= 12 x", SUMMED), requests, 14), [(10.0, "critical")]);
}

#[test]
fn silence_that_ends_in_a_breach_is_not_resolved_in_between() {
    let sim = watching("login_success_rate >= 99 percent", "telemetry: {window: 4s}");
    assert_eq!(changes(sim, [(9.0, logins("failure", 5))], 10), [(4.0, "no_data"), (9.75, "critical")]);
}

#[test]
fn a_mean_is_not_that_of_the_first_pod_to_report() {
    let turns = (1..=4)
        .map(|pod| (f64::from(pod * 3), vec![gauge("v", if pod == 1 { 20 } else { 1 }).from(&format!("pod-{pod}"))]));
    assert_eq!(changes(watching("v <= 12 x", "telemetry: {aggregate: last, combine: mean}"), turns, 70), []);
}
