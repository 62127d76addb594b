//! Sums and Apdex scores.

use homeostat::engine::State;

use crate::support::*;

const SCORE: &str = "page_apdex >= 0.9 apdex";
const OF_PAGES: &str = "select: page, aggregate: apdex, satisfied: 250ms";

#[test]
fn a_sum_adds_up_observations_in_the_limits_unit() {
    let calls = |sum| [histogram("call", &[10.0], &[2, 1]).unit("s").totals(sum, None, None)];
    let mut sim = Sim::fed("busy < 2 minutes", "select: call, aggregate: sum");
    assert_eq!(sim.send(10, calls(Some(30.0))).send(20, calls(Some(60.0))).value(), Some(1.5));
    assert!(sim.send(30, calls(None)).row().message.contains("has no sum"));
    let mut sim = Sim::fed("busy < 2 minutes", "select: call_seconds, aggregate: sum");
    for (second, sum) in [(0, 1000), (15, 1030)] {
        let text = format!(
            "# TYPE call_seconds histogram\ncall_seconds_bucket{{le=\"+Inf\"}} {second}\ncall_seconds_sum {sum}\ncall_seconds_count {second}\n"
        );
        sim.scrape(second, "a", &text);
    }
    assert_eq!(sim.value(), Some(0.5));
}

#[test]
fn the_sum_of_a_counter_is_its_increase_and_a_gauge_is_told_of_combine() {
    assert_eq!(Sim::fed("spent < 9 tokens", "aggregate: sum").send(10, [delta("spent", 4)]).value(), Some(4.0));
    let mut sim = Sim::fed("spent < 9 tokens", "aggregate: sum");
    assert!(sim.send(10, [gauge("spent", 4)]).row().notes.concat().contains("`combine: sum`"));
}

#[test]
fn an_apdex_score_is_exact_on_its_two_edges() {
    for (unit, edges) in [("s", [0.25, 1.0]), ("ms", [250.0, 1000.0])] {
        let mut sim = Sim::fed(SCORE, OF_PAGES);
        sim.send(10, [histogram("page", &edges, &[70, 20, 10]).unit(unit)]).run_to(20);
        assert_eq!((sim.value(), sim.state(), sim.row().certain), (Some(0.8), State::Critical, true));
    }
}

#[test]
fn between_edges_an_apdex_score_has_bounds_and_only_warns() {
    let mut sim = Sim::fed(SCORE, OF_PAGES);
    let row = sim.send(10, [histogram("page", &[0.1, 0.5], &[40, 60, 0]).unit("s")]).run_to(20).row();
    assert_eq!((row.low, row.value, row.high, row.state), (Some(0.7), Some(0.85), Some(1.0), State::Warning));
    assert!(row.message.ends_with("add a bucket edge at 250ms and at 1s"), "{}", row.message);
}

#[test]
fn a_quick_failure_satisfies_nobody_if_good_says_so() {
    let mut sim = Sim::fed(SCORE, &format!(r#"{OF_PAGES}, good: '{{code="200"}}'"#));
    let quick = |code, count| histogram("page", &[0.25, 1.0], &[count, 0, 0]).unit("s").label("code", code);
    assert_eq!(sim.send(10, [quick("200", 75), quick("500", 25)]).run_to(20).value(), Some(0.75));
}

#[test]
fn an_apdex_score_needs_its_time_and_a_unit() {
    assert_refused(SCORE, "aggregate: apdex", "satisfied: 250ms");
    assert_refused("page_apdex >= 90 apdex", OF_PAGES, "between 0 and 1");
    let mut sim = Sim::fed(SCORE, OF_PAGES);
    assert!(sim.send(10, [histogram("page", &[1.0], &[9, 9])]).row().notes.concat().contains("set `telemetry.unit`"));
}
