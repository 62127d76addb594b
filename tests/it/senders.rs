//! Senders are read as they mean it, and a guess gives no certain verdict.

use homeostat::engine::{DropReason, GateOutcome, MetricStatus, State};

use crate::support::*;

const SERVER_ERRORS: &str =
    r#"telemetry: {select: 'requests{service_name="shop"}', bad: '{http_response_status_code=~"5.."}'}"#;

fn bounds(row: &MetricStatus) -> (Option<f64>, Option<f64>) {
    (row.low, row.high)
}

fn of_shop(point: Pt) -> Pt {
    point.untagged().resource("service.name", "shop")
}

fn overflow(point: Pt) -> Pt {
    of_shop(point).label("otel.metric.overflow", "true")
}

/// Three scrapes. `lines` gives the text of each, in which `TAG` stands for the requirement's.
fn scraping(mut sim: Sim, lines: impl Fn(u32) -> String) -> Sim {
    for round in 0..3 {
        sim.scrape(round * 15, "a", &lines(round).replace("TAG", &format!("requirement=\"{KEY}\"")));
    }
    sim
}

#[test]
fn deltas_for_one_time_add_up_unless_their_content_is_equal_too() {
    let mut sim = Sim::with("errors < 100 errors", "telemetry: {aggregate: count}", "").saved();
    let replicas = [10, 20, 30].map(|count| delta("errors", count).start(0).time(60));
    sim.send(60, replicas.clone()).send(61, replicas.clone()).crash_until(62).send(63, replicas);
    assert_eq!((sim.value(), sim.counts().dropped(DropReason::Duplicate)), (Some(60.0), 3));
    assert!(
        sim.row().notes.iter().any(|note| note.contains("several writers may send `errors`")),
        "{:?}",
        sim.row().notes
    );
}

#[test]
fn no_writer_of_a_shared_identity_is_counted_twice() {
    for writers in [100, 4200] {
        let mut sim = Sim::with("errors < 1e6 errors", "telemetry: {aggregate: count}", "");
        for total in 1..=2 {
            let second = |writer: u32| f64::from(writer) / 1000.0;
            let point =
                |writer| counter("errors", total).start(second(writer)).time(f64::from(total * 10) + second(writer));
            sim.send(total * 10 + 5, (0..writers).map(point));
        }
        let counted = sim.value().unwrap();
        assert!(counted <= f64::from(writers * 2) && (counted == 200.0 || writers > 100), "{counted} of {writers}");
    }
}

#[test]
fn a_label_that_no_series_has_is_a_fault_that_names_the_nearest() {
    let mut sim = Sim::with("availability >= 99 percent", SERVER_ERRORS, "measurement_window: 1m");
    let requests = |label: &'static str| move |_| [of_shop(delta("requests", 100)).label(label, "500")];
    let row = sim.every((0..30).step_by(10), requests("http.status_code")).restart_at(30).run_to(31).row();
    assert_eq!(row.state, State::NoData);
    assert!(
        row.notes[0].ends_with("no label `http_response_status_code`; the nearest is `http_status_code`"),
        "{row:?}"
    );
    assert_eq!(sim.send(40, requests("http.response.status_code")(0)).run_to(47).state(), State::Critical);
    // Once that series is forgotten, none has the label again.
    assert_eq!(sim.every((50..1200).step_by(10), requests("http.status_code")).state(), State::NoData);
}

#[test]
fn calls_that_fail_without_a_status_code_page() {
    let good = r#"telemetry: {select: requests, good: '{http_response_status_code=~"2.."}'}"#;
    let mut sim = Sim::with("availability >= 99 percent", good, "");
    let failed = || delta("requests", 500).label("error.type", "ConnectError");
    assert_eq!(sim.send(0, [failed()]).state(), State::Critical);
    // Neither they nor an overflow show that the label is spelled rightly.
    let report = [failed(), overflow(delta("requests", 1)), delta("requests", 9000).label("http.status_code", "200")];
    assert_eq!(Sim::with("availability >= 99 percent", good, "").send(0, report).state(), State::NoData);
}

#[test]
fn a_label_may_be_absent_if_only_failures_have_it_or_its_presence_is_asked_for() {
    for bad in [r#"error_type="timeout""#, r#"reason!="""#, r#"reason=~".+""#, r#"exception=~"IO.*""#] {
        let mut sim =
            Sim::with("availability >= 99 percent", &format!("telemetry: {{select: requests, bad: '{{{bad}}}'}}"), "");
        assert_eq!(sim.send(0, [delta("requests", 1000)]).value(), Some(100.0), "{bad}");
    }
}

#[test]
fn the_events_of_an_overflow_may_be_good_or_bad() {
    let mut sim = Sim::with("availability >= 99 percent", SERVER_ERRORS, "");
    let known = of_shop(delta("requests", 700)).label("http.response.status_code", "200");
    let row = sim.send(0, [known, overflow(delta("requests", 300))]).row();
    assert_eq!((bounds(&row), row.state, row.certain), ((Some(70.0), Some(100.0)), State::Warning, false));
}

#[test]
fn the_events_of_an_overflow_may_be_selected_or_tagged() {
    for telemetry in [r#"select: 'errors{service_name="shop", code="500"}', "#, ""] {
        let mut sim = Sim::with("errors < 10 errors", &format!("telemetry: {{{telemetry}aggregate: count}}"), "");
        let known = delta("errors", 3).resource("service.name", "shop").label("code", "500");
        let of_another =
            delta("errors", 500).untagged().resource("service.name", "mail").label("otel.metric.overflow", "true");
        let row = sim.send(0, [known, overflow(delta("errors", 20)), of_another]).row();
        assert_eq!((bounds(&row), row.state), ((Some(3.0), Some(23.0)), State::Warning), "{telemetry}");
    }
}

#[test]
fn an_overflow_widens_a_percentile_by_as_many_ranks_as_it_has_events() {
    let select = r#"telemetry: {select: 'latency{service_name="shop", route="/pay"}'}"#;
    for (unknown, high) in [(10, Some(100.0)), (100, None)] {
        let known = of_shop(histogram("latency", &[100.0], &[1000, 0])).label("route", "/pay");
        let row = Sim::with("latency_p95 < 500 ms", select, "")
            .send(0, [known, overflow(histogram("latency", &[100.0], &[unknown, 0]))])
            .row();
        assert_eq!((row.high, row.certain), (high, high.is_some()));
    }
}

#[test]
fn a_small_overflow_takes_no_page_from_a_mean_and_a_large_one_fills_up_a_thin_percentile() {
    let state = |line, slow: u32, unknown| {
        let mut sim = Sim::with(line, "telemetry: {select: 'latency{route=\"/pay\"}'}", "");
        let known =
            histogram("latency", &[1000.0], &[0, slow.into()]).totals(Some(f64::from(slow) * 2000.0), None, None);
        // The first overflow comes before anything ties its sender to the metric.
        let report = |_| {
            [overflow(histogram("latency", &[1000.0], &[unknown, 0])), of_shop(known.clone()).label("route", "/pay")]
        };
        sim.every(0..2, report).state()
    };
    assert_eq!(state("latency_mean < 500 ms", 1500, 1), State::Critical);
    assert_eq!(state("latency_p95 < 500 ms", 2, 3000), State::Warning);
}

#[test]
fn a_percentage_without_a_unit_may_be_a_fraction_until_it_has_been_over_one() {
    let mut sim = Sim::of("memory_use < 90 percent");
    assert_eq!(sim.send(0, [gauge("memory_use", 0.5)]).state(), State::Ok);
    let row = sim.send(10, [gauge("memory_use", 0.97)]).row();
    assert_eq!((row.state, row.certain, sim.outcome()), (State::Warning, false, GateOutcome::Undecided));
    assert!(row.message.contains("set `telemetry.unit`"), "{}", row.message);
    assert_eq!(sim.send(20, [gauge("memory_use", 12)]).send(30, [gauge("memory_use", 0.97)]).state(), State::Ok);

    let hit_rate = |unit| Sim::with("hits >= 90 percent", unit, "").send(0, [gauge("hits", 0.97)]).state();
    let units = ["", "telemetry: {unit: ratio}", "telemetry: {unit: percent}"];
    assert_eq!(units.map(hit_rate), [State::Warning, State::Ok, State::Critical]);
}

#[test]
fn a_unix_time_is_no_duration() {
    let in_three_days = at(3.0 * 86_400.0).nanos() as f64 / 1e9;
    for unit in ["", "s"] {
        let row = Sim::of("left > 14 days").send(0, [gauge("left", in_three_days).unit(unit)]).row();
        assert!(row.state == State::NoData && row.message.contains("Unix time"), "{row:?}");
    }
    let mut sim = Sim::of("left > 14 days");
    assert_eq!(sim.send(0, [gauge("left", 30)]).send(9, [gauge("left", in_three_days)]).state(), State::NoData);
    let mut sim = Sim::of("backup_age < 86400 seconds");
    assert_eq!(
        sim.send(0, [gauge("backup_age", 60)]).send(9, [gauge("backup_age", in_three_days)]).state(),
        State::Critical
    );
    assert_eq!(Sim::of("left < 9e9 ns").send(0, [gauge("left", in_three_days)]).state(), State::Ok);
}

#[test]
fn a_flag_is_a_fraction_and_its_mean_has_a_budget() {
    let mut sim = Sim::of("probe_success_mean >= 50 percent");
    let row = sim.every(0..10, |second| [gauge("probe_success", u8::from(second != 9))]).row();
    let budget = row.budget.map(|it| (it.total_events, it.bad_events));
    assert_eq!((row.value, budget, sim.alerts()), (Some(90.0), Some((10.0, 1.0)), vec![]));
    let state = |value| Sim::of("db_up >= 99 percent").send(0, [gauge("db_up", value)]).state();
    assert_eq!([1, 0, 20].map(state), [State::Ok, State::Critical, State::NoData]);
}

#[test]
fn buckets_with_a_range_count_only_what_lies_in_it() {
    let lines = |round: u32| {
        format!(
            "lookup_seconds_bucket{{TAG,vmrange=\"8.799e-02...1.000e-01\"}} {}\nlookup_seconds_bucket{{TAG,vmrange=\"1.000e+00...1.136e+00\"}} {}\n\
             lookup_seconds_sum{{TAG}} {}\nlookup_seconds_count{{TAG}} {}\n",
            round * 70,
            round * 30,
            round * 40,
            round * 100
        )
    };
    let row = scraping(Sim::of("lookup_p95 < 500 ms"), lines).row();
    assert_eq!((bounds(&row), row.samples), ((Some(1000.0), Some(1136.0)), 200));
    assert_eq!(scraping(Sim::of("lookup_mean < 500 ms"), lines).value(), Some(400.0));
}

#[test]
fn a_histogram_may_leave_out_its_last_bucket() {
    let mut request = request([histogram("latency", &[100.0, 500.0], &[50, 20, 30])], at(0.0));
    let data = request.resource_metrics[0].scope_metrics[0].metrics[0].data.as_mut();
    let Some(opentelemetry_proto::tonic::metrics::v1::metric::Data::Histogram(sent)) = data else { panic!() };
    sent.data_points[0].bucket_counts.pop();
    let batch = homeostat::telemetry::otlp::decode_metrics(
        &prost::Message::encode_to_vec(&request),
        homeostat::telemetry::otlp::Encoding::Protobuf,
    );
    let row = Sim::of("latency_p95 < 500 ms").deliver(0, &batch.unwrap()).row();
    assert_eq!((row.low, row.samples, row.state), (Some(500.0), 100, State::Critical));
}

#[test]
fn a_timer_gives_its_maximum_and_counts_its_requests() {
    let lines = |round: u32| {
        let of = |(outcome, count): (&str, u32)| {
            let name = |ending| format!("http_server_requests_seconds_{ending}{{TAG,outcome=\"{outcome}\"}}");
            format!("{} {}\n{} {round}\n{} 0.4\n", name("count"), round * count, name("sum"), name("max"))
        };
        [("SUCCESS", 90), ("ERROR", 10)].map(of).concat()
    };
    assert_eq!(scraping(Sim::of("http_server_requests_max < 500 ms"), lines).value(), Some(400.0));
    let row = scraping(Sim::of("http_server_success_rate >= 99 percent"), lines).row();
    assert_eq!((row.value, row.samples), (Some(90.0), 200));
}

#[test]
fn tags_units_and_names_are_read_as_their_senders_write_them() {
    let as_json = |_| format!("load{{requirement=\"[\\\"REQ-F-CART-002\\\",\\\"{KEY}\\\"]\"}} 42\n");
    assert_eq!(scraping(Sim::of("load < 100 jobs"), as_json).value(), Some(42.0));
    assert_eq!(Sim::of("orders < 9 per second").send(0, [gauge("orders", 120).unit("{request}/m")]).value(), Some(2.0));
    assert_eq!(Sim::of("orders < 9 orders").send(0, [gauge("orders_items", 70).unit("items")]).value(), None);
    for name in ["queue_size", "queue_size_items"] {
        let mut sim = Sim::of(&format!("{name} < 100 items"));
        assert_eq!(sim.send(0, [gauge("queue_size_items", 7).unit("items")]).value(), Some(7.0), "{name}");
    }
}

#[test]
fn vmrange_buckets_say_which_events_are_up_to_an_edge() {
    let sim = Sim::with(
        "quick >= 90 percent",
        "telemetry: {select: t_seconds_count, good: 't_seconds_bucket{le=\"0.5\"}'}",
        "",
    );
    let lines = |round| {
        let ranges = [("1e-01...2e-01", 70), ("4e-01...6e-01", 10), ("1e+00...2e+00", 20)];
        let buckets =
            ranges.map(|(range, count)| format!("t_seconds_bucket{{vmrange=\"{range}\"}} {}\n", count * round));
        format!("{}t_seconds_count {}\n", buckets.concat(), 100 * round)
    };
    let row = scraping(sim, lines).row();
    assert_eq!((bounds(&row), row.state, row.samples), ((Some(70.0), Some(80.0)), State::Critical, 200));
}
