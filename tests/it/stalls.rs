//! Telemetry that stops, lags or comes in part.

use std::ops::Range;
use std::time::Duration;

use homeostat::engine::{SenderCondition, State};
use homeostat::intent::{Recorder, Shareable};

use crate::support::fleet::*;
use crate::support::wire::Msg;
use crate::support::*;

const NEVER: Range<i64> = 0..0;

fn healthy(pod: usize, second: i64) -> Vec<Msg> {
    requests(pod, second, &NEVER, 0)
}

fn paged_at(sim: &Sim) -> Option<i64> {
    sim.alerts().into_iter().find(|(_, change)| *change == "critical").map(|(second, _)| second)
}

fn half_until(end: i64) -> impl Fn(usize, i64) -> Option<i64> {
    move |pod, second| Some(second).filter(|_| pod < 2 || second < end)
}

#[test]
fn a_count_in_breach_stays_open_when_its_telemetry_stops() {
    let mut sim = watching(("errors < 10 errors", "select: 'requests_total{code=\"500\"}', aggregate: count"));
    run(&mut sim, 1, 0..40, |pod, second| requests(pod, second, &(20..99), 0), punctual).run_to(3000);
    assert_eq!((sim.alerts(), sim.state()), (vec![(22, "critical")], State::NoData));
}

#[test]
fn healthy_throughput_does_not_page_for_a_stall_a_lag_or_a_pause() {
    assert_eq!(run(&mut watching(FLOOR), 4, 0..200, healthy, held(60..95)).alerts(), []);
    assert_eq!(run(&mut watching(FLOOR), 4, 0..200, healthy, |_, second| Some(second + 20)).alerts(), []);
    let mut paused = watching(("traffic >= 380 per second", FLOOR.1));
    run(&mut paused, 4, 0..60, healthy, punctual).jump_to(68).write(68, []);
    assert_eq!(run(&mut paused, 4, 69..200, healthy, held(60..69)).alerts(), []);
}

#[test]
fn a_stall_of_half_the_senders_is_at_most_a_warning_that_names_them() {
    let workers = |pod, second| vec![point(&format!("workers instance=pod-{pod}"), second, 10)];
    let weak = |pod, second: i64| match pod {
        0 | 1 => ["200", "500"]
            .map(|code| point(&format!("requests_total instance=pod-{pod} code={code}"), second, second * 3))
            .into(),
        _ => healthy(pod, second),
    };
    type Scrape = fn(usize, i64) -> Vec<Msg>;
    let cases: [(_, Scrape); 3] =
        [(FLOOR, healthy), (("workers >= 30 workers", "combine: sum"), workers), (SHARE, weak)];
    for (objective, scrape) in cases {
        let mut sim = watching(objective);
        let row = run(&mut sim, 4, 0..92, scrape, half_until(60)).row();
        assert_eq!(
            (row.state, row.certain, row.senders.late, sim.alerts()),
            (State::Warning, false, 2, vec![]),
            "{row:?}"
        );
        assert!(row.message.contains("shop/pod-2") && row.message.contains("shop/pod-3"), "{}", row.message);
    }
}

#[test]
fn after_an_idle_spell_the_first_pod_to_report_is_not_the_fleet() {
    let mut sim = watching(("latency_p95 < 500 ms", ""));
    let scrape = |pod, second| {
        let (fast, slow) = if pod == 0 { (0, 30) } else { (1000, 0) };
        let bucket = |edge, count| {
            point(&format!("latency_bucket instance=pod-{pod} le={edge}"), second, count * i64::from(second >= 100))
        };
        vec![bucket("500", fast), bucket("+Inf", fast + slow)]
    };
    run(&mut sim, 4, 0..130, scrape, |pod, second| Some(second + 3 * i64::from(pod > 0 && second >= 100)));
    assert_eq!((sim.alerts(), sim.row().samples), (vec![], 3030));
}

#[test]
fn a_hold_waits_for_data() {
    let load = |_, second| vec![point("load", second, if second == 20 { 150 } else { 1 })];
    let mut sim = watching(("load < 100 jobs", "for: 10s"));
    run(&mut sim, 1, 0..90, load, held(21..55));
    assert_eq!(paged_at(&sim), None);
}

#[test]
fn a_crash_while_an_old_backlog_is_awaited_loses_no_breach() {
    let mut sim = Sim::fed("ok >= 99 percent", r#"select: calls, bad: '{code="500"}', window: 1m"#).saved();
    let report = |second: u32| {
        let bad = if (100..130).contains(&second) { 500 } else { 0 };
        [("200", 1000), ("500", bad)]
            .map(|(code, count)| delta("calls", count).label("code", code).start(second - 10).time(second))
    };
    sim.every((10..=80).step_by(10), report);
    for second in (90..=400).step_by(10) {
        sim.send(400, report(second));
    }
    sim.run_to(401).checkpoint();
    sim.send(403, [gauge("other", 1)]).send(404, report(404)).crash_until(405).every((410..=450).step_by(10), report);
    assert!(sim.alerts().iter().any(|it| it.1 == "critical"), "{:?}", sim.alerts());
}

#[test]
fn an_outage_inside_a_stall_is_booked_and_recorded_and_wakes_nobody() {
    let mut sim = watching(SHARE);
    run(&mut sim, 2, 0..127, |pod, second| requests(pod, second, &(62..70), 0), held(60..120));
    let budget = sim.row().budget.unwrap();
    assert_eq!((budget.total_events, budget.bad_events), (25_200.0, 1600.0));
    assert_eq!((sim.alerts(), sim.row().alert), (vec![(66, "critical"), (108, "resolved")], None));
    assert!(sim.transitions.iter().all(|it| it.is_past));

    let folder = Workspace::new();
    Recorder::new(folder.path(""), Shareable::default()).record(std::mem::take(&mut sim.transitions), sim.now());
    let deviation = folder.yaml("runtime/INT-PERF-20260302-001.yml")["incident"]["deviations"][0].take();
    assert_eq!(
        ["started_at", "resolved_at", "end_reason"].map(|key| &deviation[key]),
        ["2026-03-02T10:01:06Z", "2026-03-02T10:01:48Z", "recovered"]
    );
}

#[test]
fn an_outage_that_outlasts_a_stall_pages_when_it_is_learned() {
    // A backlog that is older than the window gets six seconds to come whole.
    for (stall, paged_at) in [(60..90, 90), (60..120, 126)] {
        let mut sim = watching(SHARE);
        run(&mut sim, 2, 0..130, |pod, second| requests(pod, second, &(70..999), 0), held(stall));
        assert_eq!(sim.alerts(), [(paged_at, "critical")]);
    }
}

#[test]
fn a_sender_that_resumes_without_its_backlog_leaves_no_false_share() {
    let mut sim = watching(("success >= 95 percent", "select: requests, bad: '{code=\"500\"}'"));
    let of = |pod, code, count, second: u32| delta("requests", count).label("code", code).start(second - 2).from(pod);
    sim.every((2..200).step_by(2), |second| {
        let strong = of("strong", "200", 200, second);
        [of("weak", "500", 6, second)].into_iter().chain((!(60..90).contains(&second)).then_some(strong))
    });
    assert_eq!(sim.alerts(), []);
}

#[test]
fn an_outage_pages_within_15_seconds_also_while_a_sender_is_silent() {
    for silent_from in [999, 50, 60] {
        let mut sim = watching(SHARE);
        let arrival = |pod, second| Some(second).filter(|_| pod > 0 || second < silent_from);
        run(&mut sim, 4, 0..76, |pod, second| requests(pod, second, &(60..999), 0), arrival);
        assert!(paged_at(&sim).is_some_and(|second| (62..=66).contains(&second)), "{:?}", sim.alerts());
    }
}

#[test]
fn traffic_that_really_falls_pages_as_soon_as_the_window_shows_it() {
    let stops =
        |pod, second: i64| vec![point(&format!("requests_total instance=pod-{pod}"), second, second.min(60) * 100)];
    assert_eq!(run(&mut watching(FLOOR), 4, 0..99, stops, punctual).alerts(), [(72, "critical")]);
}

#[test]
fn senders_that_die_for_good_are_doubt_for_one_window() {
    let mut sim = watching(FLOOR);
    let row = run(&mut sim, 4, 0..120, healthy, half_until(60)).row();
    assert_eq!((sim.alerts(), row.senders.gone, row.certain), (vec![(98, "critical")], 2, true));
    assert!(row.senders.troubled.iter().all(|it| it.condition == SenderCondition::Gone));
}

#[test]
fn a_rollout_does_not_dilute_a_bad_deploy() {
    let scrape = |pod, second: i64| match pod {
        0..4 => healthy(pod, second),
        _ => [("200", 90), ("500", 10)]
            .map(|(code, rate)| {
                point(&format!("requests_total instance=new-{pod} code={code}"), second, (second - 60) * rate)
            })
            .into(),
    };
    let mut sim = watching(SHARE);
    run(&mut sim, 8, 0..99, scrape, |pod, second| {
        Some(second).filter(|_| if pod < 4 { second <= 60 } else { second >= 60 })
    });
    assert_eq!(sim.alerts(), [(82, "critical")]);
}

#[test]
fn a_replica_that_takes_over_leaves_no_dip() {
    let scrape = |replica, second: i64| {
        vec![point(&format!("requests_total prometheus_replica={replica}"), second, second * 310)]
    };
    let mut sim = watching(FLOOR);
    run(&mut sim, 2, 0..200, scrape, |replica, second| Some(second).filter(|_| replica > 0 || second < 60));
    assert_eq!((sim.alerts(), sim.value()), (vec![], Some(310.0)));
}

#[test]
fn silence_pages_where_the_file_asks_for_it() {
    let mut sim = watching((FLOOR.0, "select: requests_total, no_data: critical, for: 10s"));
    run(&mut sim, 4, 0..61, healthy, punctual).run_to(99);
    assert_eq!(sim.alerts(), [(71, "no_data")]);
}

#[test]
fn a_daily_job_is_missed_after_its_window() {
    const HOUR: u32 = 3600;
    let mut sim = Sim::with("backup_seconds < 900 s", "telemetry: {window: 25h}", "");
    sim.stride = 30;
    sim.every([0, 24 * HOUR, 48 * HOUR], |_| [gauge("backup_seconds", 60)]);
    assert_eq!((sim.run_to(73 * HOUR - 30).state(), sim.alerts()), (State::Ok, vec![]));
    assert_eq!(sim.run_to(74 * HOUR).alerts(), [(73 * 3600 + 300, "no_data")]);
}

#[test]
fn an_hourly_objective_with_a_budget_pages_on_the_hour() {
    let mut sim =
        Sim::with("login_success_rate >= 99 percent", "telemetry: {budget: {}}", "evaluation_frequency: hourly");
    sim.stride = 30;
    sim.every((60..=3660).step_by(60), |_| [delta("login", 100).label("outcome", "failure")]);
    assert_eq!(sim.alerts(), [(3600, "critical")]);
}

#[test]
fn a_stalled_pipeline_is_known_once_with_how_far_behind_it_is() {
    let mut sim = watching(FLOOR);
    assert_eq!(run(&mut sim, 4, 0..80, healthy, half_until(60)).engine.stalls().len(), 0);
    let stalls = sim.run_to(108).engine.stalls();
    let found: Vec<_> = stalls.iter().map(|it| (it.pipeline.as_str(), it.senders, it.behind_by)).collect();
    assert_eq!((found, sim.row().data_time), (vec![("remote write", 4, Duration::from_secs(30))], Some(at(78.0))));
}

#[test]
fn a_stall_is_still_known_after_a_restart_but_must_be_proven_again() {
    let mut sim = watching(FLOOR).saved();
    run(&mut sim, 4, 0..60, healthy, half_until(60)).run_to(108);
    let proven = |sim: &mut Sim| sim.engine.stalls().iter().map(|it| it.is_proven).collect::<Vec<_>>();
    assert_eq!(proven(&mut sim), [true]);
    assert_eq!(proven(sim.restart_at(110).run_to(115)), [false]);
    assert_eq!(proven(sim.run_to(125)), [true]);
}

#[test]
fn a_sender_that_has_reported_only_once_hides_no_stall() {
    let mut sim = watching(FLOOR);
    run(&mut sim, 4, 0..60, healthy, half_until(60)).write(60, [wire::sample("requests_total instance=new", 60, 0)]);
    let mut stalls =
        |second| sim.run_to(second).engine.stalls().iter().map(|it| (it.senders, it.is_proven)).collect::<Vec<_>>();
    assert_eq!([stalls(90), stalls(220)], [[(5, false)], [(5, true)]]);
}

#[test]
fn a_hold_runs_on_between_the_bursts_of_a_worker() {
    let mut sim = Sim::with("load < 100 jobs", "telemetry: {window: 5m, for: 5m}", "");
    sim.every((0..600).step_by(5).filter(|second| second % 120 <= 20), |_| [gauge("load", 150)]);
    assert_eq!(paged_at(&sim), Some(360), "at the first report after five minutes");
}

#[test]
fn pods_that_report_only_when_busy_hold_up_no_page() {
    let mut sim =
        Sim::with("success >= 95 percent", "telemetry: {window: 5m, select: requests, bad: '{code=\"500\"}'}", "");
    sim.every(1..1000, |second| {
        let code = if second < 900 { "200" } else { "500" };
        [delta("requests", 1).label("code", code).start(second - 1).from(&(second * 37 % 100).to_string())]
    });
    assert!(paged_at(&sim).is_some_and(|second| (915..=935).contains(&second)), "{:?}", sim.alerts());
}

#[test]
fn the_first_round_of_a_mean_ends_within_its_window() {
    let mut sim = Sim::with("load < 100 jobs", "telemetry: {window: 30s, combine: mean}", "");
    assert_eq!(paged_at(sim.send(1, [gauge("load", 150)]).run_to(30)), Some(16));
}

#[test]
fn good_events_from_a_slower_sender_are_no_outage_at_the_start() {
    for (share, pages) in [(1.0, false), (0.5, true)] {
        let mut sim = Sim::with("success >= 90 percent", "telemetry: {window: 5m, select: requests, good: served}", "");
        sim.every((0..600).step_by(10), |second| {
            let good = counter("served", f64::from(second) * 10.0 * share).from("slow");
            [counter("requests", second * 10).from("quick")].into_iter().chain((second % 60 == 30).then_some(good))
        });
        assert_eq!(paged_at(&sim).is_some(), pages, "{:?}", sim.alerts());
    }
}

/// A sweep begins each minute, and takes two evaluations for so many series.
#[test]
fn a_pause_in_the_middle_of_a_sweep_keeps_the_senders_of_the_series_that_stay() {
    let mut sim = Sim::with("load < 100 jobs", "telemetry: {window: 10s}", "");
    sim.send(1, [gauge("load", 1).from("early")]);
    sim.send(959, (0..66_000).map(|pod| gauge("load", 1).label("pod", &pod.to_string()).from("crowd")));
    sim.run_to(960).jump_to(1000).run_to(1001);
    sim.send(1002, [gauge("load", 150).from("early")]).run_to(1003);
    assert_eq!(sim.value(), Some(150.0));
}
