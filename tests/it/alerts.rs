//! From states to alerts: holds, clearing and silence.

use homeostat::engine::{EngineSettings, GateOutcome, State};

use crate::support::*;

const LOAD: &str = "load < 100 jobs";
const HELD: &str = "acceptable_range: {warning: load > 80, critical: load > 100 for 3 minutes}";
const HELD_P95: &str = "acceptable_range: {critical: p95 > 500ms for 5 consecutive minutes}";

fn load(value: i32) -> impl Fn(u32) -> [Pt; 1] {
    move |_| [gauge("load", value)]
}

fn each_10s(seconds: std::ops::Range<u32>) -> impl Iterator<Item = u32> {
    seconds.step_by(10)
}

fn latency(slow: u64) -> impl Fn(u32) -> [Pt; 1] {
    move |_| [histogram("latency", &[500.0, 900.0], &[100 - slow, slow, 0])]
}

#[test]
fn levels_follow_the_conditions_and_a_missed_target_is_at_least_a_warning() {
    for (value, state) in [(80, State::Ok), (81, State::Warning), (100, State::Warning), (101, State::Critical)] {
        assert_eq!(Sim::with(LOAD, "", HELD).every([0], load(value)).state(), state);
    }
    assert_eq!(
        Sim::with(LOAD, "", "acceptable_range: {critical: load > 200}").every([0], load(150)).state(),
        State::Warning
    );
    assert_eq!(Sim::of(LOAD).every([0], load(100)).state(), State::Critical);
}

#[test]
fn a_requirement_takes_its_worst_metrics_state() {
    let metrics = ["a < 9 x", "b < 9 x", "c_p95 < 9 x"].map(|line| metric(line, ""));
    let mut sim = Sim::load(&file(&metrics, "acceptable_range: {warning: a > 5}"), EngineSettings::default());
    let steps = [
        (gauge("c", 1), State::NoData),
        (gauge("a", 6), State::Warning),
        (gauge("b", 9), State::Critical),
        (gauge("b", 1), State::Warning),
        (gauge("a", 1), State::InsufficientData),
    ];
    for (point, state) in steps {
        let second = sim.counts().used as u32;
        assert_eq!(sim.send(second, [point]).engine.status()[0].state, state);
    }
}

#[test]
fn a_held_critical_is_a_warning_meanwhile() {
    assert_eq!(
        Sim::with(LOAD, "", HELD).every(each_10s(0..200), load(150)).alerts(),
        [(0, "warning"), (180, "critical")]
    );
}

#[test]
fn a_dip_starts_the_hold_over() {
    let mut sim = Sim::with(LOAD, "", HELD);
    sim.every(each_10s(0..170), load(150)).every([170], load(90)).every(each_10s(180..400), load(150));
    assert_eq!(sim.alerts(), [(0, "warning"), (360, "critical")]);
}

#[test]
fn time_without_a_verdict_neither_advances_nor_resets_a_hold() {
    let mut sim = Sim::with(LOAD, "", HELD);
    sim.every(each_10s(0..100), load(150)).send(101, [gauge("load", 0).stale()]).every(each_10s(1000..1200), load(150));
    assert_eq!(sim.alerts(), [(0, "warning"), (1090, "critical")]);
    let mut suspended = Sim::with(LOAD, "", HELD);
    suspended.every(each_10s(0..101), load(150)).jump_to(200).every(each_10s(200..400), load(150));
    assert_eq!(suspended.alerts(), [(0, "warning"), (270, "critical")]);
}

#[test]
fn a_spike_that_lingers_in_the_window_does_not_outlast_a_hold() {
    let mut sim = Sim::with("latency_p95 < 500 ms", "telemetry: {window: 10m}", HELD_P95);
    sim.every(each_10s(0..120), latency(100)).every(each_10s(120..1000), latency(0));
    assert_eq!(sim.alerts().iter().map(|alert| alert.1).collect::<Vec<_>>(), ["warning", "resolved"]);
    assert_eq!(sim.outcome(), GateOutcome::Missed, "the gate ignores holds");
    let mut lasting = Sim::with("latency_p95 < 500 ms", "", HELD_P95);
    assert_eq!(lasting.every(each_10s(0..400), latency(10)).alerts(), [(1, "warning"), (300, "critical")]);
}

#[test]
fn an_alert_falls_straight_to_the_state_after_two_minutes() {
    for (value, end) in [(90, "warning"), (10, "resolved")] {
        let mut sim = Sim::with(LOAD, "", "acceptable_range: {warning: load > 80}");
        sim.every([0], load(150)).every(each_10s(10..200), load(value));
        assert_eq!(sim.alerts(), [(0, "critical"), (130, end)]);
    }
}

#[test]
fn clearing_is_no_longer_than_the_window_unless_the_file_says_so() {
    for (block, second) in
        [("telemetry: {window: 30s}", 40), ("telemetry: {clear_after: 0s}", 10), ("telemetry: {clear_after: 4m}", 250)]
    {
        let mut sim = Sim::with(LOAD, block, "");
        assert_eq!(
            sim.every([0], load(150)).every(each_10s(10..300), load(1)).alerts(),
            [(0, "critical"), (second, "resolved")]
        );
    }
}

#[test]
fn a_value_that_hovers_is_one_alert() {
    let mut sim = Sim::of(LOAD);
    assert_eq!(
        sim.every((0..900).step_by(60), |second| load(if second % 120 == 0 { 101 } else { 99 })(second)).alerts(),
        [(0, "critical")]
    );
}

#[test]
fn missing_data_never_closes_an_alert() {
    let mut sim = Sim::of(LOAD);
    sim.every([0], load(150)).run_to(5000);
    assert_eq!((sim.state(), sim.alerts()), (State::NoData, vec![(0, "critical")]));
}

#[test]
fn thin_data_ends_an_alert_only_if_it_is_within_the_limits() {
    for (slow, alerts) in [(0, vec![(1, "critical"), (420, "resolved")]), (1, vec![(1, "critical")])] {
        let mut sim = Sim::with("latency_p95 < 500 ms", "measurement: {sample_size: 1000}", "");
        sim.every([0], latency(100)).every((60..900).step_by(60), |_| [histogram("latency", &[500.0], &[2, slow])]);
        assert_eq!((sim.alerts(), sim.state()), (alerts, State::InsufficientData));
    }
}

#[test]
fn a_critical_alert_falls_only_to_warning_while_the_target_is_undecided() {
    let mut sim = Sim::of("latency_p95 < 500 ms");
    sim.every([0], latency(100)).every(each_10s(10..900), |_| [histogram("latency", &[100.0, 1000.0], &[94, 6, 0])]);
    assert_eq!(
        (sim.state(), sim.alerts().iter().map(|alert| alert.1).collect()),
        (State::Ok, vec!["critical", "warning"])
    );
    assert_eq!(sim.every(each_10s(900..1500), latency(0)).alerts().last().map(|alert| alert.1), Some("resolved"));
}

#[test]
fn a_window_of_silence_raises_no_data_and_the_next_sample_clears_it() {
    let mut sim = Sim::of(LOAD);
    assert_eq!(sim.every([60, 900], load(1)).alerts(), [(660, "no_data"), (900, "resolved")]);
    assert_eq!(
        (Sim::of(LOAD).run_to(400).alerts(), Sim::of(LOAD).outcome()),
        (vec![(300, "no_data")], GateOutcome::NoVerdict)
    );
}

#[test]
fn where_silence_is_an_outage_an_open_warning_does_not_hide_it() {
    let mut sim = Sim::with(LOAD, "telemetry: {no_data: critical}", HELD);
    assert_eq!(sim.every([0, 900], load(90)).alerts(), [(0, "warning"), (600, "no_data"), (900, "warning")]);
}

#[test]
fn a_metric_that_is_absent_when_all_is_well_is_ok_and_recovers() {
    let mut sim = Sim::with(LOAD, "telemetry: {no_data: ok}", "");
    assert_eq!((sim.run_to(900).state(), sim.outcome()), (State::Ok, GateOutcome::Met));
    assert_eq!(sim.every([901], load(150)).run_to(1400).alerts(), [(901, "critical"), (1321, "resolved")]);
}

#[test]
fn data_that_is_refused_is_not_absence() {
    let mut sim = Sim::with("lag < 5 ms", "telemetry: {no_data: ok}", "");
    assert_eq!(
        (sim.send(1, [gauge("lag", 9).unit("By")]).state(), sim.outcome()),
        (State::NoData, GateOutcome::NoVerdict)
    );
}

#[test]
fn drafts_and_load_test_targets_are_judged_but_silent() {
    let draft = Sim::load(&file(&[metric(LOAD, "")], "").replace("approved", "Draft"), EngineSettings::default());
    for mut sim in [draft, Sim::with(LOAD, "telemetry: {alert: false}", "")] {
        assert_eq!((sim.every([0], load(150)).state(), sim.outcome()), (State::Critical, GateOutcome::Missed));
        assert!(sim.run_to(2000).transitions.is_empty());
    }
}

#[test]
fn an_hourly_objective_is_judged_on_the_hour_over_an_hour() {
    let mut sim = Sim::with("errors < 5 errors", "", "evaluation_frequency: hourly");
    assert_eq!(sim.send(10, [delta("errors", 9)]).run_to(3599).state(), State::InsufficientData);
    sim.every((3700..7400).step_by(100), |_| [delta("errors", 0)]).run_to(7400);
    assert_eq!(sim.alerts(), [(3600, "critical"), (7320, "resolved")]);
}

#[test]
fn a_clock_that_steps_back_advances_no_hold_and_loses_no_alert() {
    let mut sim = Sim::with(LOAD, "", HELD);
    sim.every(each_10s(100..201), load(150)).jump_to(150).run_to(229);
    assert_eq!(sim.alerts(), [(100, "warning")]);
}

#[test]
fn one_slow_sender_does_not_make_a_spike_look_new() {
    let mut sim = Sim::with("latency_p95 < 500 ms", "telemetry: {window: 10m}", HELD_P95);
    sim.every(each_10s(0..120), latency(100))
        .send(115, [histogram("latency", &[500.0], &[1, 0]).start(-400).from("slow")]);
    assert_eq!(sim.every(each_10s(120..400), latency(0)).alerts(), [(1, "warning")]);
}

#[test]
fn the_gate_needs_a_verdict_on_each_environment_and_on_all_that_looks_bad() {
    let mut sim = Sim::of("latency_p95 < 500 ms");
    sim.send(0, latency(0)(0).map(|point| point.label("env", "dev")))
        .send(1, [gauge("latency", 900).label("env", "prod")]);
    assert_eq!(sim.outcome(), GateOutcome::NoVerdict);
    for (value, outcome) in [(1, GateOutcome::Met), (900, GateOutcome::NoVerdict)] {
        let mut optional = Sim::with("t_mean < 500 ms", "measurement: {sample_size: 9}, telemetry: {no_data: ok}", "");
        assert_eq!(optional.send(0, [gauge("t", value)]).outcome(), outcome);
    }
}
