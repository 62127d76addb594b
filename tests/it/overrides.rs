//! Limits of their own for some groups.

use homeostat::engine::{GateOutcome, State};

use crate::support::*;

const LOAD: &str = "load < 100 jobs";
const SEARCH: &str = r#"telemetry: {by: service, overrides: [{match: '{service="search"}', value: 200}, {match: 'service=~"s.*"', value: 50}]}"#;

fn loads([cart, search, shop]: [i32; 3]) -> [Pt; 3] {
    [("cart", cart), ("search", search), ("shop", shop)].map(|(name, load)| gauge("load", load).label("service", name))
}

fn states(sim: &Sim) -> Vec<State> {
    sim.rows().iter().map(|row| row.state).collect()
}

#[test]
fn the_first_override_that_matches_gives_the_target() {
    let mut sim = Sim::with(LOAD, SEARCH, "");
    assert_eq!(states(sim.send(0, loads([70, 150, 70]))), [State::Ok, State::Ok, State::Critical]);
    assert_eq!(Vec::from_iter(sim.rows().iter().map(|row| row.threshold.value)), [100.0, 200.0, 50.0]);
    assert!(sim.rows()[2].message.ends_with("misses the target < 50"));
    assert_eq!((sim.outcome(), sim.engine.gates()[0].threshold.value), (GateOutcome::Missed, 50.0));
}

#[test]
fn levels_move_with_the_target() {
    let mut sim = Sim::with(LOAD, SEARCH, "acceptable_range: {warning: load > 80, critical: load > 150}");
    for (second, load, state) in
        [(0, 160, State::Ok), (1, 161, State::Warning), (2, 300, State::Warning), (3, 301, State::Critical)]
    {
        assert_eq!(states(sim.send(second, loads([0, load, 0])))[1], state, "{load}");
    }
    let mut sim =
        Sim::with("load < 80 percent", &SEARCH.replace("200", "90"), "acceptable_range: {critical: load > 95}");
    let search = |load: f64| [gauge("load", load).label("service", "search")];
    assert_eq!(sim.send(0, search(97.5)).state(), State::Warning);
    assert_eq!(sim.send(1, search(97.6)).state(), State::Critical, "it never moves past the whole");
}

#[test]
fn a_ratio_has_the_budget_and_sample_size_of_its_own_target() {
    let mut sim =
        Sim::fed("pay_success_rate >= 99.9 percent", r#"by: route, overrides: [{match: '{route="/old"}', value: 90}]"#);
    let outcomes = |route| {
        [("success", 95), ("failure", 5)]
            .map(|(it, count)| delta("pay", count).label("outcome", it).label("route", route))
    };
    sim.send(10, outcomes("/new").into_iter().chain(outcomes("/old"))).run_to(20);
    assert_eq!(states(&sim), [State::Critical, State::Ok]);
    assert_near(sim.rows()[1].budget.as_ref().and_then(|it| it.remaining), 0.5, 1e-9);
}

#[test]
fn a_percentile_is_decided_at_its_own_edge_and_burns_by_it() {
    let mut sim = Sim::fed("wait_p90 < 100 ms", r#"by: route, overrides: [{match: '{route="/slow"}', value: 1s}]"#);
    let waits = |route| histogram("wait", &[100.0, 1000.0], &[50, 50, 0]).unit("ms").label("route", route);
    sim.send(10, ["/quick", "/slow"].map(waits)).run_to(20);
    assert_eq!(states(&sim), [State::Critical, State::Ok]);
    assert_eq!(sim.rows()[1].budget.as_ref().and_then(|it| it.remaining), Some(1.0));
}

#[test]
fn overrides_hold_across_a_restart_and_change_with_a_reload() {
    let mut sim = Sim::with(LOAD, SEARCH, "").saved();
    sim.send(0, loads([0, 150, 0])).restart_at(5).run_to(6);
    assert_eq!((states(&sim), sim.alerts()), (vec![State::Ok; 3], vec![]));
    sim.reload(&[metric(LOAD, "telemetry: {by: service}")], "").run_to(7);
    assert_eq!(states(&sim)[1], State::Critical, "its data is kept");
}

#[test]
fn an_override_that_could_never_hold_is_refused() {
    for (overrides, words) in [
        (r#"{match: '{zone="a"}', value: 1}"#, "add `zone` to `by`"),
        (r#"{match: 'load{service="a"}', value: 1}"#, "takes the labels of groups"),
        (r#"{match: '{service="a"}'}"#, "`value` is missing"),
        ("{value: 1}", "needs a `match`"),
        (r#"{match: '{service="a"}', value: 1}, {match: 'service="a"', value: 2}"#, "the same `match`"),
    ] {
        assert_refused(LOAD, &format!("by: service, overrides: [{overrides}]"), words);
    }
}
