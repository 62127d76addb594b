//! Remote write: histograms and ratios in pieces, retries, metadata, and both versions.

use homeostat::engine::{DropReason, State};
use homeostat::telemetry::Protocol;
use homeostat::telemetry::remote_write::{Version, decode};
use proptest::prelude::*;

use crate::properties::seeded;
use crate::support::wire::*;
use crate::support::*;

const P95: &str = "latency_p95 < 500 ms";
const SUCCESS: &str = "login_success_rate >= 99 percent";
const EDGES: [&str; 4] = ["0.25", "0.5", "1.0", "+Inf"];

/// One scrape of a classic histogram, whose observations all took between 250 and 500 ms.
fn classic(second: u32, count: u32) -> Vec<Msg> {
    let buckets = EDGES
        .iter()
        .map(|le| sample(&format!("latency_seconds_bucket le={le}"), second, if *le == "0.25" { 0 } else { count }));
    buckets
        .chain([
            sample("latency_seconds_sum", second, f64::from(count) * 0.49),
            sample("latency_seconds_count", second, count),
        ])
        .collect()
}

fn logins(outcome: &str, second: u32, total: u32) -> Msg {
    sample(&format!("login_attempts_total outcome={outcome}"), second, total)
}

fn native(second: u32, schema: i64, spans: &[(i64, i64)], deltas: &[i64]) -> Msg {
    Msg::new().double(3, f64::NAN).sint(4, schema).side([11, 12], spans, deltas).int(15, millis(second))
}

fn natives(histograms: impl IntoIterator<Item = Msg>) -> [Msg; 1] {
    [series("latency_seconds").each(4, histograms)]
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_healthy_stream_raises_nothing_however_it_is_sharded_delayed_and_retried(
        shard_of in prop::collection::vec(0..3_usize, 8),
        lag_of in prop::collection::vec(0..5_u32, 3),
        retries in any::<bool>(),
    ) {
        let mut sim = Sim::load(&file(&[metric(P95, ""), metric(SUCCESS, "")], ""), Default::default());
        let scrape = |round: u32| classic(round * 15, round * 100).into_iter().chain([logins("failure", round * 15, round * 9), logins("success", round * 15, round * 991)]);
        for second in 0..80 {
            for shard in (0..3).filter(|&shard| second % 15 == lag_of[shard]) {
                let part = || scrape(second / 15).zip(&shard_of).filter(|(_, its)| **its == shard).map(|(series, _)| series);
                sim.write(second, part()).write(second, part().filter(|_| retries));
            }
        }
        let found: Vec<_> = sim.run_to(80).rows().into_iter().map(|row| (row.samples, row.low, row.high)).collect();
        prop_assert_eq!((sim.alerts(), found), (vec![], vec![(500, Some(250.0), Some(500.0)), (5000, Some(99.1), Some(99.1))]));
    }
}

#[test]
fn a_histogram_counts_as_soon_as_its_last_part_comes() {
    let mut sim = Sim::of(P95);
    let mut parts = classic(15, 100);
    let last = parts.remove(1);
    assert_eq!(sim.write(0, classic(0, 0)).write(15, parts).run_to(25).row().samples, 0);
    assert_eq!(sim.write(26, [last]).row().samples, 100);
}

#[test]
fn the_first_parts_ever_seen_are_not_taken_for_the_whole() {
    let both = |parts: std::ops::Range<usize>| {
        [classic(0, 0), classic(15, 100)].into_iter().flat_map(move |scrape| scrape[parts.clone()].to_vec())
    };
    let mut sim = Sim::of(P95);
    sim.write(20, both(2..6)).write(24, both(0..2));
    assert_eq!((sim.alerts(), sim.row().high), (vec![], Some(500.0)));
}

#[test]
fn a_lost_request_loses_no_events() {
    let mut sim = Sim::of(P95);
    sim.write(0, classic(0, 0)).write(15, classic(15, 100).split_off(3)).write(30, classic(30, 200));
    assert_eq!((sim.row().samples, sim.row().high), (200, Some(500.0)));
}

#[test]
fn a_bucket_that_goes_away_is_not_waited_for() {
    let without_one = |second, count| classic(second, count).into_iter().skip(1);
    let mut marked = Sim::of(P95);
    marked
        .write(0, classic(0, 900))
        .write(15, without_one(15, 30).chain([sample("latency_seconds_bucket le=0.25", 15, STALE)]));
    assert_eq!(marked.write(30, without_one(30, 50)).row().samples, 50);

    let mut unmarked = Sim::of(P95);
    unmarked.write(0, classic(0, 900));
    (1..=10).for_each(|round| _ = unmarked.write(round * 15, without_one(round * 15, round * 10)));
    assert_eq!(unmarked.row().samples, 100);
}

#[test]
fn a_target_that_comes_back_is_still_waited_for_whole() {
    let mut sim = Sim::of(P95);
    let names = EDGES
        .map(|le| format!("latency_seconds_bucket le={le}"))
        .into_iter()
        .chain(["latency_seconds_sum".into(), "latency_seconds_count".into()]);
    let mut parts = classic(30, 100);
    sim.write(0, classic(0, 0))
        .write(15, names.map(|name| sample(&name, 15, STALE)))
        .write(30, parts.split_off(3))
        .write(33, parts);
    assert_eq!((sim.alerts(), sim.row().samples), (vec![], 100));
}

#[test]
fn failures_wait_for_their_successes_but_not_for_ever() {
    let baseline = || [logins("failure", 0, 0), logins("success", 0, 0)];
    let mut sim = Sim::of(SUCCESS);
    sim.write(0, baseline()).write(15, [logins("failure", 15, 50)]).write(35, [logins("success", 15, 950)]);
    assert_eq!((sim.alerts(), sim.value()), (vec![(35, "critical")], Some(95.0)));

    let mut ended = Sim::of(SUCCESS);
    ended
        .write(0, baseline())
        .write(15, [logins("failure", 15, 50), sample("login_attempts_total outcome=success", 15, STALE)]);
    assert_eq!(ended.alerts(), [(15, "critical")]);
    assert_eq!(
        Sim::of(SUCCESS).write(0, baseline()).write(15, [logins("failure", 15, 50)]).run_to(200).alerts(),
        [(38, "critical")]
    );
}

#[test]
fn failures_that_come_before_any_success_was_ever_seen_wait_too() {
    let mut sim = Sim::of(SUCCESS);
    sim.write(20, [logins("failure", 0, 0), logins("failure", 15, 9)])
        .write(24, [logins("success", 0, 0), logins("success", 15, 991)]);
    assert_eq!((sim.alerts(), sim.value()), (vec![], Some(99.1)));
}

#[test]
fn a_stale_marker_ends_a_gauge_and_an_ordinary_nan_does_not() {
    let mut sim = Sim::of("load < 9 jobs");
    let request = || [sample("load", 0, 5), sample("load", 15, f64::NAN), sample("load", 30, STALE)];
    assert_eq!(sim.write(15, request().into_iter().take(2)).value(), Some(5.0));
    assert_eq!(
        sim.write(30, request()).write(31, request().into_iter().take(1)).state(),
        State::NoData,
        "a retry does not bring it back"
    );
}

#[test]
fn late_metadata_settles_what_a_series_is() {
    let declare = |sim: &mut Sim, second, code| {
        let request = Msg::new().bytes(3, Msg::new().int(1, code).bytes(2, "faults").bytes(4, "Help"));
        sim.deliver(second, &decode(&request.0, Version::One, Protocol::RemoteWrite).unwrap());
    };
    for (code, expected) in [(1, 7.0), (2, 5010.0)] {
        let mut sim = Sim::of("faults < 9 faults per 5 minutes");
        assert_eq!(sim.write(0, [sample("faults", 0, 5000)]).state(), State::NoData);
        declare(&mut sim, 10, code);
        assert_eq!(
            sim.write(15, [sample("faults", 15, 5003)]).write(30, [sample("faults", 30, 5010)]).value(),
            Some(expected)
        );
    }
    let mut plain = Sim::of("faults < 9000 faults");
    plain.write(0, [sample("faults", 0, 5000)]).write(15, [sample("faults", 15, 5001)]);
    declare(&mut plain, 20, 1);
    assert_eq!(
        plain.write(30, [sample("faults", 30, 5003)]).write(45, [sample("faults", 45, 5010)]).value(),
        Some(7.0)
    );
}

#[test]
fn metadata_that_changes_nothing_loses_nothing() {
    let mut sim = Sim::of(P95);
    let request = Msg::new().bytes(3, Msg::new().int(1, 3).bytes(2, "latency_seconds").bytes(5, "seconds"));
    sim.write(0, classic(0, 7000))
        .write(15, classic(15, 7100))
        .deliver(20, &decode(&request.0, Version::One, Protocol::RemoteWrite).unwrap());
    assert_eq!(sim.write(30, classic(30, 7200)).row().samples, 200);
}

#[test]
fn native_spans_and_deltas_give_the_right_buckets() {
    let row = |line| {
        Sim::of(line).write(15, natives([native(0, 0, &[], &[]), native(15, 0, &[(1, 2), (3, 1)], &[4, -1, 2])])).row()
    };
    let bounds = ["latency_p30 < 99 s", "latency_median < 99 s", "latency_p60 < 99 s"]
        .map(|line| (row(line).low.unwrap(), row(line).high.unwrap()));
    assert_eq!((bounds, row(P95).samples), ([(1.0, 2.0), (2.0, 4.0), (32.0, 64.0)], 12));
    assert_near(row("latency_median < 99 s").value, 2.0 * 2_f64.powf(2.0 / 3.0), 1e-9);
}

#[test]
fn a_native_histogram_restarts_when_a_bucket_falls_its_schema_rises_or_it_says_so() {
    let samples = |next: Msg| Sim::of(P95).write(15, natives([native(0, 1, &[(1, 2)], &[10, 10]), next])).row().samples;
    assert_eq!(samples(native(15, 0, &[(1, 1)], &[35])), 5, "coarser buckets are no restart");
    assert_eq!(samples(native(15, 1, &[(1, 2)], &[9, 31])), 49);
    assert_eq!(samples(native(15, 2, &[(1, 4)], &[20, 0, 0, 0])), 80);
    assert_eq!(samples(native(15, 1, &[(1, 2)], &[11, 10]).int(14, 1)), 32);
}

#[test]
fn custom_buckets_and_float_counts_are_read() {
    let custom = |second, count| native(second, -53, &[(1, 1)], &[]).double(13, count).double(16, 0.25).double(16, 0.5);
    let row = Sim::of(P95).write(15, natives([custom(0, 10.0), custom(15, 110.0)])).row();
    assert_eq!((row.low, row.value, row.high, row.samples), (Some(250.0), Some(487.5), Some(500.0), 100));
}

#[test]
fn a_gauge_histogram_is_refused_and_not_taken_for_a_running_total() {
    let row = Sim::of(P95)
        .write(15, natives([0, 15].map(|second| native(second, 0, &[(1, 1)], &[99 - i64::from(second)]).int(14, 3))))
        .row();
    assert!(row.state == State::NoData && row.notes[0].starts_with("the gauge histogram"), "{row:?}");
}

#[test]
fn version_two_has_symbols_types_units_and_start_times() {
    let symbols = ["", "__name__", "sent", "requirement", KEY, "bytes"]
        .iter()
        .fold(Msg::new(), |all, symbol| all.bytes(4, symbol));
    let point = Msg::new().double(1, 3000.0).int(2, millis(15));
    let series = Msg::new().bytes(1, [1, 2, 3, 4]).bytes(5, Msg::new().int(1, 1).int(4, 5));
    for series in [series.clone().bytes(2, point.clone().int(3, millis(5))), series.bytes(2, point).int(6, millis(5))] {
        let batch = decode(&symbols.clone().bytes(5, series).0, Version::Two, Protocol::RemoteWrite).unwrap();
        assert_eq!(Sim::of("sent < 9 kB per 5 minutes").deliver(15, &batch).value(), Some(3.0));
    }
}

#[test]
fn a_bad_series_is_refused_alone() {
    let point = || Msg::new().double(1, 1.0).int(2, millis(0));
    let bad = [
        Msg::new().bytes(1, label("job", "x")).bytes(2, point()),
        series("load").bytes(1, label("job", "again")).bytes(2, point()),
        series("load").bytes(1, Msg::new().bytes(1, "a").bytes(2, [0xff])).bytes(2, point()),
        series("load").bytes(4, native(0, 0, &[(1, 2)], &[1])),
        series("load").bytes(4, native(0, 0, &[(1, 1)], &[-1])),
        series("load").bytes(4, native(0, -53, &[(5, 1)], &[1])),
    ];
    let mut sim = Sim::of("load < 9 jobs");
    sim.write(0, bad.into_iter().chain([sample("load", 0, 5)]));
    assert_eq!((sim.value(), sim.counts().dropped(DropReason::Invalid)), (Some(5.0), 6));
}

#[test]
fn a_small_body_cannot_decode_to_a_huge_batch() {
    let symbols = Msg::new().bytes(4, "").bytes(4, "__name__").bytes(4, "x".repeat(4 << 20));
    let request = symbols.each(5, vec![Msg::new().bytes(1, [1, 2]).bytes(2, Msg::new()); 1000]);
    assert!(decode(&request.0, Version::Two, Protocol::RemoteWrite).unwrap_err().0.contains("send fewer samples"));
}

#[test]
fn a_target_that_is_back_after_a_failed_scrape_is_waited_for_whole() {
    let stale =
        ["failure", "success"].map(|outcome| sample(&format!("login_attempts_total outcome={outcome}"), 15, STALE));
    let mut sim = Sim::of(SUCCESS);
    sim.write(0, [logins("failure", 0, 0), logins("success", 0, 0)]).write(15, stale);
    sim.write(45, [logins("failure", 45, 9)]).write(49, [logins("success", 45, 991)]);
    assert_eq!((sim.alerts(), sim.value()), (vec![], Some(99.1)));
}

#[test]
fn a_first_histogram_with_a_count_but_no_sum_waits_longer() {
    let both = |parts: [usize; 3]| {
        [classic(0, 0), classic(15, 100)].into_iter().flat_map(move |scrape| parts.map(|part| scrape[part].clone()))
    };
    let mut sim = Sim::of(P95);
    sim.write(20, both([0, 3, 5])).write(40, both([1, 2, 4]));
    assert_eq!((sim.alerts(), sim.row().high), (vec![], Some(500.0)));
}

#[test]
fn the_same_job_and_instance_in_another_cluster_is_another_sender() {
    let mut sim = Sim::of("errors < 9 per 5 minutes");
    (0..3).for_each(|round| _ = sim.write(round * 15, [sample("errors_total cluster=eu", round * 15, 1)]));
    assert_eq!(sim.write(45, [sample("errors_total cluster=us", 45, 50_000)]).value(), Some(0.0));
}
