//! Replicas of Prometheus, and one process that arrives by two protocols.

use homeostat::engine::{DropReason, State};

use crate::support::wire::*;
use crate::support::*;

const ERRORS: &str = "errors < 1000 errors per 5 minutes";

/// Replica `a` reports on each half minute until `a_stops`, and `b` seven seconds later.
fn pair(sim: &mut Sim, line: &str, a_stops: u32, until: u32, value: impl Fn(u32) -> u32) {
    for second in (0..=until).step_by(30) {
        sim.write(
            second,
            (second < a_stops).then(|| sample(&format!("{line} prometheus_replica=a"), second, value(second))),
        );
        sim.write(second + 7, [sample(&format!("{line} prometheus_replica=b"), second + 7, value(second))]);
    }
}

#[test]
fn a_pair_counts_once() {
    let mut sim = Sim::of(ERRORS);
    pair(&mut sim, "errors_total", 999, 120, |second| 5000 + second / 30);
    assert_eq!((sim.value(), sim.counts().dropped(DropReason::Copy), sim.row().notes), (Some(4.0), 5, vec![]));
}

#[test]
fn after_two_missed_reports_the_other_takes_over_from_a_new_baseline() {
    for (until, expected) in [(120, 2.0), (150, 3.0)] {
        let mut sim = Sim::of(ERRORS);
        pair(&mut sim, "errors_total", 61, until, |second| 5000 + second / 30);
        assert_eq!(sim.value(), Some(expected));
    }
}

#[test]
fn the_first_replica_stands_by_when_it_returns() {
    let mut sim = Sim::of(ERRORS);
    pair(&mut sim, "errors_total", 61, 150, |second| second / 30);
    assert_eq!(sim.write(180, [sample("errors_total prometheus_replica=a", 180, 6)]).value(), Some(3.0));
}

#[test]
fn a_sum_of_gauges_never_doubles_at_a_takeover() {
    for until in [60, 90, 120, 150] {
        let mut sim = Sim::with("users < 150 users", "telemetry: {combine: sum}", "");
        pair(&mut sim, "users", 61, until, |_| 100);
        assert_eq!((sim.value(), sim.alerts()), (Some(100.0), vec![]));
    }
}

#[test]
fn a_new_series_counts_once_and_replicas_of_different_things_both_count() {
    let mut sim = Sim::of(ERRORS);
    for (second, cluster, replica) in
        [0, 30, 60].into_iter().flat_map(|second| [(second, "eu", "a"), (second, "eu", "b"), (second, "us", "b")])
    {
        sim.write(second, [sample(&format!("up cluster={cluster} prometheus_replica={replica}"), second, 1)]);
    }
    let born = [("eu", "a"), ("eu", "b"), ("us", "b")].map(|(cluster, replica)| {
        sample(&format!("errors_total cluster={cluster} prometheus_replica={replica}"), 90, 4)
    });
    assert_eq!(sim.write(90, born).value(), Some(8.0));
}

#[test]
fn a_stale_marker_from_the_standby_ends_nothing() {
    let mut sim = Sim::of("load < 9 jobs");
    sim.write(0, [sample("load __replica__=a", 0, 5), sample("load __replica__=b", 0, 5)]);
    assert_eq!(sim.write(1, [sample("load __replica__=b", 1, STALE)]).state(), State::Ok);
}

#[test]
fn one_process_by_two_protocols_is_used_once_and_reported() {
    let mut sim = Sim::load(&file(&[metric(ERRORS, ""), metric("load < 9 jobs", "")], ""), Default::default());
    for second in (0..=180).step_by(15) {
        sim.send(
            second,
            (second % 60 == 0)
                .then(|| counter("errors", second).start(-9000).resource("service.name", "shop").from("a")),
        );
        sim.write(second, [sample("errors_total", second, second), sample("load", second, 5)]);
    }
    let rows = sim.rows();
    assert_eq!([rows[0].value, rows[1].value], [Some(180.0), Some(5.0)], "what only the second protocol has is used");
    assert_eq!(
        rows[0].notes,
        ["job \"shop\", instance \"a\" arrives both by OTLP and by remote write; only the first is used"]
    );
}

#[test]
fn a_histogram_that_is_sent_as_native_and_as_classic_counts_once() {
    let mut sim = Sim::of("t_p95 < 9 s");
    for (second, count) in [(0, 0_u32), (15, 40)] {
        let native =
            series("t").bytes(4, Msg::new().side([11, 12], &[(1, 1)], &[count.into()]).int(15, millis(second)));
        sim.write(second, [native, sample("t_bucket le=+Inf", second, count), sample("t_count", second, count)]);
    }
    assert_eq!(sim.run_to(30).row().samples, 40);
}

#[test]
fn all_series_of_a_target_follow_the_same_replica() {
    let logins = |outcome, replica, second, total| {
        sample(&format!("login_total outcome={outcome} prometheus_replica={replica}"), second, total)
    };
    let mut sim = Sim::of("login_success_rate >= 99 percent");
    sim.write(
        2,
        [
            logins("failure", "a", 0, 0),
            logins("failure", "b", 2, 0),
            logins("success", "b", 2, 0),
            logins("success", "a", 0, 0),
        ],
    );
    sim.write(15, [logins("failure", "a", 15, 5), logins("success", "a", 15, 995)])
        .write(17, [logins("success", "b", 17, 2000)]);
    assert_eq!((sim.alerts(), sim.value()), (vec![], Some(99.5)));
}
