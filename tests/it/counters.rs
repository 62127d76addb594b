//! Counts and rates: exact increases, resets, first points and time.

use homeostat::engine::{DropReason, State};

use crate::support::*;

const ERRORS: &str = "errors < 1000 errors per 5 minutes";

fn old(total: i32) -> Pt {
    counter("errors", total).start(-86_400)
}

#[test]
fn an_increase_is_exact_and_an_old_total_is_a_baseline() {
    let mut sim = Sim::of(ERRORS);
    assert_eq!(sim.send(0, [old(1_000_000)]).value(), Some(0.0));
    assert_eq!(sim.send(60, [old(1_000_005)]).send(120, [old(1_000_005)]).value(), Some(5.0));
}

#[test]
fn the_window_excludes_its_start_and_includes_its_end() {
    let mut sim = Sim::of(ERRORS);
    sim.send(7, [delta("errors", 3)]).send(200, [delta("errors", 1)]);
    assert_eq!(sim.send(306, [delta("errors", 0)]).value(), Some(4.0));
    assert_eq!(sim.send(307, [delta("errors", 0)]).value(), Some(1.0));
}

#[test]
fn a_first_point_counts_when_it_started_in_the_window() {
    assert_eq!(Sim::of(ERRORS).send(60, [counter("errors", 4).start(50)]).value(), Some(4.0));
    assert_eq!(Sim::of(ERRORS).send(60, [counter("errors", 4).start(-240)]).value(), Some(0.0));
    assert_eq!(Sim::of(ERRORS).send(60, [counter("errors", 4).start(60)]).value(), Some(0.0), "its start is unknown");
}

#[test]
fn created_is_a_start_time() {
    let text = format!(
        "# TYPE errors_total counter\nerrors_total 4\n# TYPE errors_created gauge\nerrors_created {}.5\n",
        EPOCH + 50
    );
    assert_eq!(Sim::of(ERRORS).scrape(60, "a", &text).value(), Some(4.0));
}

#[test]
fn a_series_that_two_reports_lacked_is_new() {
    for (reports, expected) in [(1, 0.0), (2, 500.0)] {
        let mut sim = Sim::of(ERRORS);
        sim.every((0..reports).map(|report| report * 10), |_| [gauge("other", 1)]);
        assert_eq!(sim.send(reports * 10, [gauge("other", 1), old(500)]).value(), Some(expected));
    }
}

#[test]
fn one_export_with_several_timestamps_is_one_report() {
    let export =
        [gauge("a", 1).time(9.001), gauge("b", 1).time(9.002), gauge("c", 1).time(9.003), old(500).time(9.004)];
    assert_eq!(Sim::of(ERRORS).send(10, export).value(), Some(0.0));
}

#[test]
fn another_senders_reports_say_nothing() {
    let mut sim = Sim::of(ERRORS);
    sim.every([0, 10, 20], |_| [gauge("other", 1).from("a")]);
    assert_eq!(sim.send(30, [old(500).from("b")]).value(), Some(0.0));
}

#[test]
fn a_failed_scrape_is_no_report() {
    for (up, expected) in [(0, 0.0), (1, 500.0)] {
        let mut sim = Sim::of(ERRORS);
        sim.scrape(0, "a", &format!("up {up}")).scrape(15, "a", &format!("up {up}"));
        assert_eq!(sim.scrape(30, "a", "errors_total 500\nup 1").value(), Some(expected));
    }
}

#[test]
fn a_series_that_was_forgotten_is_not_new_when_it_returns() {
    let mut sim = Sim::of(ERRORS);
    sim.send(0, [old(500)]).every((60..3600).step_by(60), |_| [gauge("other", 1)]);
    assert_eq!(sim.send(3600, [gauge("other", 1), old(501)]).value(), Some(0.0));
}

#[test]
fn a_fall_or_a_new_start_is_a_reset() {
    assert_eq!(Sim::of(ERRORS).scrape(0, "a", "errors_total 90").scrape(15, "a", "errors_total 7").value(), Some(7.0));
    assert_eq!(Sim::of(ERRORS).send(0, [old(5)]).send(60, [counter("errors", 8).start(30)]).value(), Some(8.0));
}

#[test]
fn workers_that_share_an_identity_add_up() {
    let mut sim = Sim::of(ERRORS);
    for round in 0..4 {
        sim.send(round * 20, [counter("errors", 9000 + round).start(-5000)]);
        sim.send(round * 20 + 10, [counter("errors", 100 + round * 2).start(-4000)]);
    }
    assert_eq!(sim.value(), Some(9.0));
}

#[test]
fn a_repeated_or_older_total_is_dropped() {
    let mut sim = Sim::of(ERRORS);
    sim.send(0, [old(10)]).send(60, [old(15), old(15), old(12).time(30)]);
    assert_eq!(sim.value(), Some(5.0));
    assert_eq!([DropReason::Duplicate, DropReason::OutOfOrder].map(|why| sim.counts().dropped(why)), [1, 1]);
}

#[test]
fn a_point_after_a_long_gap_is_a_baseline() {
    for (second, expected) in [(420, 900.0), (421, 0.0)] {
        let mut sim = Sim::of(ERRORS);
        assert_eq!(sim.send(0, [old(0)]).send(60, [old(0)]).send(second, [old(900)]).value(), Some(expected));
    }
}

#[test]
fn deltas_count_once_in_any_order_and_add_to_cumulative_sources() {
    let mut sim = Sim::of(ERRORS);
    let point = |time: i32, count: i32| delta("errors", count).from("b").time(time).start(time);
    sim.send(0, [old(100)]).send(90, [point(80, 1), point(20, 2), point(80, 1), point(50, 4), old(110)]);
    assert_eq!(sim.value(), Some(17.0));
}

#[test]
fn late_samples_count_while_they_are_in_the_window() {
    let mut sim = Sim::of(ERRORS);
    sim.send(400, [delta("errors", 0)]).send(400, [delta("errors", 1).time(101), delta("errors", 10).time(100)]);
    assert_eq!((sim.value(), sim.counts().dropped(DropReason::Late)), (Some(1.0), 1));
}

#[test]
fn a_sample_from_the_near_future_is_now_and_one_from_further_harms_nothing() {
    let mut sim = Sim::of(ERRORS);
    sim.send(0, [old(0), delta("errors", 1).time(300), old(7000).time(86_401)]).send(60, [old(2)]);
    assert_eq!((sim.value(), sim.counts().dropped(DropReason::Future)), (Some(3.0), 1));
    assert_eq!(sim.every((120..=300).step_by(60), |_| [old(2)]).value(), Some(2.0));
}

#[test]
fn every_sample_is_accounted_for() {
    let mut sim = Sim::of(ERRORS);
    sim.send(
        0,
        [
            delta("errors", 1),
            delta("errors", -1).time(-1),
            delta("errors", f64::NAN),
            gauge("other", 1),
            delta("errors", 1).untagged(),
        ],
    );
    let counts = sim.counts();
    assert_eq!(
        (counts.used, counts.unmatched, counts.dropped(DropReason::Invalid), counts.dropped(DropReason::NotANumber)),
        (1, 2, 1, 1)
    );
}

#[test]
fn no_errors_is_zero_while_their_sender_reports() {
    let mut sim = Sim::of(ERRORS);
    sim.send(0, [delta("errors", 1)]).every((60..=600).step_by(60), |_| [gauge("other", 1)]);
    assert_eq!((sim.state(), sim.value()), (State::Ok, Some(0.0)));
    assert_eq!(sim.run_to(900).state(), State::NoData);
}

#[test]
fn a_lower_limit_waits_for_a_whole_window_and_downtime_is_no_fall() {
    let mut sim = Sim::of("orders >= 100 orders per 5 minutes");
    let orders = |_| [delta("orders", 1)];
    assert_eq!(sim.every((0..300).step_by(10), orders).state(), State::InsufficientData);
    assert_eq!(sim.every([300], orders).state(), State::Critical);

    let mut healthy = Sim::of("orders >= 100 orders per 5 minutes");
    let orders = |_| [delta("orders", 4)];
    healthy.every((0..=300).step_by(10), orders).jump_to(400).every((400..600).step_by(10), orders);
    assert_eq!((healthy.value(), healthy.state(), healthy.alerts()), (Some(84.0), State::Warning, vec![]));
    assert_eq!(healthy.every((600..=700).step_by(10), orders).state(), State::Ok);
}

#[test]
fn a_source_that_is_connected_late_does_not_page_for_its_first_window() {
    let mut sim = Sim::of("orders >= 100 orders per 5 minutes");
    sim.every((1000..1400).step_by(10), |second| [counter("orders", second).start(-9000)]);
    assert_eq!(sim.alerts(), [(300, "no_data"), (1000, "resolved")]);
}

#[test]
fn a_rate_is_steady_whatever_the_export_interval() {
    for interval in [1, 10, 45, 60] {
        let mut sim = Sim::of("orders < 900 orders per minute");
        for second in 0..900 {
            sim.send(second, second.is_multiple_of(interval).then(|| counter("orders", second * 10).start(-9000)));
            if second >= 300 {
                assert_near(sim.value(), 600.0, 1e-6);
            }
        }
    }
}

#[test]
fn a_rate_is_steady_through_a_rollout() {
    let mut sim = Sim::of("orders < 15 orders per second");
    for second in (10..900).step_by(10) {
        sim.send(second, [delta("orders", 100).start(second - 10).from(if second < 450 { "old" } else { "new" })]);
        assert!(second < 300 || sim.value() == Some(10.0), "{:?} at {second}", sim.value());
    }
}

#[test]
fn senders_that_report_out_of_step_do_not_lower_a_rate() {
    let mut sim = Sim::of("orders > 50 orders per second");
    sim.every((0..900).step_by(10), |second| {
        [counter("orders", second * 10).start(-9000).from(&(second % 60).to_string())]
    });
    assert_eq!(sim.value(), Some(60.0));
}

#[test]
fn a_first_burst_is_spread_over_the_window_less_one_interval() {
    assert_eq!(Sim::of("orders < 15 per second").send(60, [delta("orders", 480).start(0)]).value(), Some(2.0));
}

#[test]
fn a_limit_for_an_hour_is_counted_over_an_hour() {
    let row = Sim::of("errors < 5 errors per hour").send(60, [delta("errors", 1)]).row();
    assert_eq!((row.value, row.window.as_str(), row.state), (Some(1.0), "1h", State::Ok));
}

#[test]
fn a_counter_of_bytes_or_seconds_converts() {
    let points =
        |name, unit, total| move |second: u32| [counter(name, total * f64::from(second)).unit(unit).start(-9000)];
    assert_eq!(Sim::of("sent < 9 MB/s").every([0, 150, 300], points("sent", "By", 2e6)).value(), Some(2.0));
    let mut cpu = Sim::with("cpu < 80 percent", "telemetry: {aggregate: rate}", "");
    assert_eq!(cpu.every([0, 150, 300], points("cpu", "s", 0.25)).value(), Some(25.0));
}

#[test]
fn a_trickle_under_a_lower_limit_is_a_breach() {
    let mut sim = Sim::of("orders >= 100 orders per 5 minutes");
    sim.every((0..=900).step_by(60), |_| [delta("orders", 100)])
        .every((1260..3000).step_by(360), |_| [delta("orders", 1)]);
    assert_eq!((sim.alerts(), sim.state()), (vec![(1980, "critical")], State::Critical));
}

#[test]
fn a_total_that_returns_after_an_outage_of_the_pipeline_is_watched_anew() {
    let mut sim = Sim::of("orders >= 10 orders per 5 minutes");
    sim.every((0..600).chain(2000..2600).step_by(10), |second| [counter("orders", second).start(-9000)]);
    assert_eq!(sim.alerts().iter().map(|alert| alert.1).collect::<Vec<_>>(), ["no_data", "resolved"]);
}

#[test]
fn a_counter_that_reports_seldom_is_remembered() {
    assert_eq!(Sim::of(ERRORS).every([0, 1800, 3600], |second| [old(second as i32 / 18)]).value(), Some(100.0));
}

#[test]
fn changes_to_a_level_are_not_events_unless_the_file_says_so() {
    let change = |amount| [delta("queue", amount).up_down()];
    assert_eq!(
        Sim::of("queue < 5 jobs").send(0, change(4)).send(1, change(-4)).send(2, change(4)).state(),
        State::NoData
    );
    assert_eq!(Sim::of("queue < 5 jobs per 5 minutes").send(0, change(4)).value(), Some(4.0));
}

#[test]
fn a_start_time_that_comes_only_sometimes_counts_nothing_twice() {
    let mut sim = Sim::of(ERRORS);
    sim.send(0, [old(90)]).send(10, [counter("errors", 91)]).send(20, [counter("errors", 5)]);
    assert_eq!(sim.send(30, [counter("errors", 7).start(15)]).value(), Some(8.0));
}
