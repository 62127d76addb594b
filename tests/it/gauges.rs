//! Latest values, groups and environments.

use homeostat::engine::{GateOutcome, State};

use crate::support::*;

const LOAD: &str = "load < 100 jobs";

fn pod(name: &str, value: i32) -> Pt {
    gauge("load", value).label("pod", name)
}

fn groups(expected: &[(&str, State)]) -> Vec<(String, State)> {
    expected.iter().map(|&(group, state)| (group.to_owned(), state)).collect()
}

#[test]
fn the_worst_series_is_judged_unless_they_are_combined() {
    let pods = || [pod("a", 10), pod("b", 50), pod("c", 30)];
    assert_eq!(Sim::of(LOAD).send(0, pods()).value(), Some(50.0));
    assert_eq!(Sim::of("load > 1 jobs").send(0, pods()).value(), Some(10.0));
    assert_eq!(Sim::of("load == 40 jobs").send(0, pods()).value(), Some(10.0));
    assert_eq!(Sim::of(LOAD).send(0, pods().map(Pt::up_down)).value(), Some(90.0));
    for (combine, expected) in [("sum", 90.0), ("mean", 30.0), ("min", 10.0), ("max", 50.0)] {
        assert_eq!(
            Sim::with(LOAD, &format!("telemetry: {{combine: {combine}}}"), "").send(0, pods()).value(),
            Some(expected)
        );
    }
}

#[test]
fn a_series_past_a_limit_on_the_other_side_is_the_worst() {
    let mut sim = Sim::with(LOAD, "", "acceptable_range: {critical: [load >= 100, load < 5]}");
    assert_eq!(sim.send(0, [pod("a", 50), pod("b", 2)]).state(), State::Critical);
}

#[test]
fn only_the_latest_value_counts_and_nan_is_none() {
    let mut sim = Sim::of(LOAD);
    sim.send(10, [gauge("load", 5)]).send(11, [gauge("load", 500).time(9), gauge("load", f64::NAN)]);
    assert_eq!(sim.value(), Some(5.0));
    assert_eq!(sim.send(12, [gauge("load", f64::INFINITY)]).state(), State::Critical);
}

#[test]
fn max_min_and_mean_take_every_point_in_the_window() {
    for (aggregate, expected) in [("max", 90.0), ("min", 10.0), ("mean", 40.0)] {
        let mut sim = Sim::of(&format!("load_{aggregate} < 100 jobs"));
        sim.send(0, [gauge("load", 10)]).send(1, [gauge("load", 90)]).send(2, [gauge("load", 20)]);
        assert_eq!(sim.value(), Some(expected));
    }
}

#[test]
fn a_stale_marker_removes_a_series_at_once() {
    let mut sim = Sim::of(LOAD);
    assert_eq!(sim.send(0, [pod("a", 150), pod("b", 1)]).send(1, [pod("a", 0).stale()]).value(), Some(1.0));
}

#[test]
fn a_series_lapses_after_two_and_a_half_intervals_while_others_report() {
    let mut sim = Sim::of(LOAD);
    sim.every([0, 10, 20], |_| [pod("a", 150), pod("b", 1)]);
    assert_eq!(sim.send(45, [pod("b", 1)]).value(), Some(150.0));
    assert_eq!(sim.send(46, [pod("b", 1)]).value(), Some(1.0));
    assert_eq!(
        Sim::of(LOAD).every([0, 10, 20], |_| [pod("a", 150)]).run_to(319).value(),
        Some(150.0),
        "alone, it lasts a window"
    );
}

#[test]
fn a_scrape_without_a_gauge_ends_it() {
    let mut sim = Sim::of(LOAD);
    sim.scrape(0, "a", "load{q=\"1\"} 150\nload{q=\"2\"} 1\nup 1");
    assert_eq!(sim.scrape(1, "a", "load{q=\"2\"} 1\nup 1").value(), Some(1.0));
    assert_eq!(sim.scrape(2, "a", "up 0").state(), State::NoData);
}

#[test]
fn a_scraped_gauge_that_repeats_its_own_timestamp_stays() {
    let text = format!("load 7 {}\nup 1", EPOCH * 1000);
    assert_eq!(Sim::of(LOAD).scrape(0, "a", &text).scrape(15, "a", &text).value(), Some(7.0));
}

#[test]
fn environments_are_never_pooled_and_quiet_ones_never_alert() {
    let mut sim = Sim::of(LOAD);
    sim.send(
        0,
        [gauge("load", 150).resource("deployment.environment.name", "Staging"), gauge("load", 1).label("env", "prod")],
    );
    assert_eq!(sim.groups(), groups(&[("Staging", State::Critical), ("prod", State::Ok)]));
    assert_eq!((sim.alerts(), sim.outcome()), (vec![], GateOutcome::Missed));
}

#[test]
fn production_falling_silent_is_news_while_staging_reports() {
    let mut sim = Sim::of(LOAD);
    sim.send(0, [gauge("load", 1).label("env", "prod")])
        .every((0..4000).step_by(60), |_| [gauge("load", 1).label("env", "qa")]);
    assert_eq!(sim.groups(), groups(&[("prod", State::NoData), ("qa", State::Ok)]));
    assert_eq!(sim.alerts().iter().map(|alert| alert.1).collect::<Vec<_>>(), ["no_data"]);
}

#[test]
fn the_first_sample_from_an_environment_clears_the_silence_before_it() {
    let mut sim = Sim::of(LOAD);
    sim.send(400, [gauge("load", 1).label("env", "prod")]);
    assert_eq!(
        (sim.alerts(), sim.groups()),
        (vec![(300, "no_data"), (400, "resolved")], groups(&[("prod", State::Ok)]))
    );
}

#[test]
fn a_per_label_count_has_a_verdict_for_each_value_and_forgets_the_quiet_ones() {
    let mut sim = Sim::of("failed_logins_per_account < 5 attempts per 15 minutes");
    let failed = |account, count| delta("failed_logins", count).label("account", account);
    sim.send(0, [failed("a", 3), failed("b", 1)]).send(600, [failed("a", 3)]);
    assert_eq!(sim.groups(), groups(&[("a", State::Critical), ("b", State::Ok)]));
    sim.every((660..=1800).step_by(60), |_| [gauge("other", 1)]);
    assert_eq!((sim.groups(), sim.value()), (groups(&[("", State::Ok)]), Some(0.0)));
    assert_eq!(sim.alerts(), [(600, "critical"), (1020, "resolved")]);
}

#[test]
fn a_total_without_the_label_is_not_judged_as_one_account() {
    let row =
        Sim::of("failed_logins_per_account < 5 attempts per 15 minutes").send(0, [delta("failed_logins", 90)]).row();
    assert_eq!(
        (row.state, row.notes),
        (State::NoData, vec!["the counter `failed_logins` has no label `account` to count by".to_owned()])
    );
}

#[test]
fn a_group_that_is_gone_retires_after_three_windows() {
    let mut sim = Sim::with(LOAD, "telemetry: {by: [pod]}", "");
    sim.every([0, 60], |_| [pod("a", 150), pod("b", 1)]).every((120..1500).step_by(60), |_| [pod("b", 1)]);
    assert_eq!(
        (sim.alerts(), sim.groups()),
        (vec![(0, "critical"), (211 + 900, "retired")], groups(&[("b", State::Ok)]))
    );
}

#[test]
fn nothing_retires_while_every_group_is_silent() {
    let mut sim = Sim::with(LOAD, "telemetry: {by: [pod]}", "");
    sim.send(0, [pod("a", 150), pod("b", 1)]).send(5000, [pod("b", 1)]).run_to(5100);
    assert_eq!(sim.alerts(), [(0, "critical")]);
}

#[test]
fn the_objective_falls_silent_when_its_last_group_is_forgotten() {
    let mut sim = Sim::with(LOAD, "telemetry: {by: [pod]}", "");
    sim.send(0, [pod("a", 1)]).run_to(700);
    assert_eq!((sim.alerts(), sim.groups()), (vec![(600, "no_data")], groups(&[("", State::NoData)])));
}

#[test]
fn a_gauge_that_always_comes_late_has_not_lapsed() {
    let mut sim = Sim::of(LOAD);
    assert_eq!(sim.every(20..40, |second| [pod("a", 1), pod("b", 150).time(second - 10)]).value(), Some(150.0));
    assert_eq!(sim.every(40..50, |_| [pod("a", 1)]).value(), Some(1.0));
}

#[test]
fn a_point_from_the_future_does_not_hide_those_after_it() {
    assert_eq!(Sim::of(LOAD).send(0, [gauge("load", 1).time(240)]).send(1, [gauge("load", 150)]).value(), Some(150.0));
}

#[test]
fn the_alert_of_a_row_that_stood_in_ends_when_the_groups_are_back() {
    let mut sim = Sim::with("orders >= 10 orders per 5 minutes", "telemetry: {by: region}", "");
    sim.every((0..=900).step_by(60), |second| {
        [counter("orders", second.saturating_sub(600)).start(-9000).label("region", "eu")]
    });
    assert_eq!(
        (sim.alerts(), sim.groups()),
        (vec![(300, "critical"), (660, "resolved")], groups(&[("eu", State::Ok)]))
    );
}

#[test]
fn the_alert_of_a_service_that_gains_an_environment_retires() {
    for (environment, alerts) in [("prod", vec!["critical", "retired"]), ("dev", vec!["critical"])] {
        let mut sim = Sim::of(LOAD);
        sim.send(0, [gauge("load", 150)])
            .every((60..2000).step_by(60), |_| [gauge("load", 1).label("env", environment)]);
        assert_eq!(sim.alerts().iter().map(|alert| alert.1).collect::<Vec<_>>(), alerts);
    }
}

#[test]
fn a_pushed_gauge_does_not_lapse_beside_a_job_that_pushes_more_often() {
    use homeostat::telemetry::exposition::{self, ExpositionFormat, Timing};
    let mut sim = Sim::of(LOAD);
    for (second, job, value) in std::iter::once((0, "nightly", 150)).chain((1..20).map(|second| (second, "often", 1))) {
        let mut batch = homeostat::telemetry::Batch::new(homeostat::telemetry::Protocol::Push);
        let text = format!("load{{req=\"{KEY}\",job=\"{job}\"}} {value}");
        exposition::decode(
            text.as_bytes(),
            ExpositionFormat::Text,
            Timing::Pushed(at(second.into())),
            &mut batch,
            Default::default(),
        )
        .unwrap();
        assert_eq!(sim.deliver(second, &batch).value(), Some(150.0));
    }
}
