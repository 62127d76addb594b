//! Which series feed an objective.

use homeostat::engine::{DropReason, EngineSettings, State};

use crate::support::*;

const LOAD: &str = "load < 100 jobs";

#[test]
fn a_tag_may_be_req_or_requirement_at_any_level_and_list_several_keys() {
    let bare = || gauge("load", 1).untagged();
    for point in [
        bare().label("req", KEY),
        bare().resource("requirement", KEY),
        bare().label("requirement", "REQ-F-A-001, req-nfr-perf-001"),
    ] {
        assert_eq!(Sim::of(LOAD).send(0, [point]).state(), State::Ok);
    }
    for point in [bare(), bare().label("requirement", "REQ-NFR-PERF-0010"), bare().label("requirements", KEY)] {
        assert_eq!(Sim::of(LOAD).send(0, [point]).state(), State::NoData);
    }
}

#[test]
fn a_key_in_applies_to_is_a_tag_too() {
    for addition in
        ["  applies_to: [POST /pay, REQ-F-PAY-001]\n", "related_requirements: {applies_to: REQ-F-PAY-001}\n"]
    {
        let mut sim = Sim::load(&(file(&[metric(LOAD, "")], "") + addition), EngineSettings::default());
        assert_eq!(sim.send(0, [gauge("load", 1).label("requirement", "REQ-F-PAY-001")]).state(), State::Ok);
    }
}

#[test]
fn a_targets_tag_adds_to_a_series_own() {
    assert_eq!(Sim::of(LOAD).scrape(0, "a", "load{requirement=\"REQ-F-OTHER-001\"} 1").state(), State::Ok);
}

#[test]
fn names_match_without_their_unit_and_total() {
    let line = "Login_Response_Time_P95 < 500 ms";
    let mut sim = Sim::of(line);
    sim.send(0, [histogram("login.response_time", &[100.0], &[20, 0]).unit("ms")]);
    let text = |count| {
        format!(
            "login_response_time_seconds_bucket{{le=\"0.1\"}} {count}\nlogin_response_time_seconds_bucket{{le=\"+Inf\"}} {count}"
        )
    };
    sim.scrape(1, "a", &text(0)).scrape(2, "a", &text(5));
    assert_eq!((sim.row().samples, sim.row().high), (25, Some(100.0)));
}

#[test]
fn gauges_that_differ_in_the_kind_of_unit_or_in_total_are_different_metrics() {
    let text = "# TYPE disk_bytes gauge\ndisk_bytes 5\ndisk_ratio 90\ndisk_total_bytes 70";
    assert_eq!(Sim::of("disk_bytes < 100 things").scrape(0, "a", text).value(), Some(5.0));
    let points = || [gauge("disk", 5).unit("By"), gauge("disk.total", 70).unit("By")];
    assert_eq!(Sim::of("disk < 100 bytes").send(0, points()).value(), Some(5.0));
    assert_eq!(Sim::of("disk_total > 1 bytes").send(0, points()).value(), Some(70.0));
}

#[test]
fn a_source_without_a_unit_is_in_the_thresholds_unless_the_file_says_otherwise() {
    assert_eq!(Sim::of("lag < 5 ms").send(0, [gauge("lag", 2)]).value(), Some(2.0));
    let sim = || Sim::with("lag < 5 ms", "telemetry: {unit: seconds}", "");
    assert_eq!(sim().send(0, [gauge("lag", 2)]).value(), Some(2000.0));
    assert_eq!(sim().send(0, [gauge("lag", 2).unit("ms")]).value(), Some(2.0));
}

#[test]
fn a_unit_of_another_kind_is_refused_and_reported() {
    let mut sim = Sim::of("lag < 5 ms");
    let row = sim.send(0, [gauge("lag", 2).unit("By")]).row();
    assert_eq!((row.state, sim.counts().dropped(DropReason::Unusable)), (State::NoData, 1));
    assert_eq!(row.notes, ["the gauge `lag` is in bytes, which can't be converted to ms"]);
    assert_eq!(
        Sim::of(LOAD).send(0, [gauge("load", 2).unit("By")]).value(),
        Some(2.0),
        "a plain number takes any unit"
    );
}

#[test]
fn a_selector_needs_no_tag_and_sees_resource_attributes() {
    let mut sim =
        Sim::with(LOAD, "telemetry: {select: 'queue_size{service_name=\"shop\", job=\"shop\", q=~\"a|b\"}'}", "");
    let queue =
        |service, name, size| gauge("queue.size", size).untagged().resource("service.name", service).label("q", name);
    assert_eq!(
        sim.send(0, [queue("shop", "a", 3), queue("shop", "ab", 50), queue("bank", "a", 60)]).value(),
        Some(3.0)
    );
}

#[test]
fn without_an_aggregate_a_counter_is_counted_and_a_histogram_is_refused() {
    assert_eq!(Sim::of(LOAD).send(0, [delta("load", 2)]).send(9, [delta("load", 3)]).value(), Some(5.0));
    let row = Sim::of("load < 5 ms").send(0, [histogram("load", &[1.0], &[1, 1])]).row();
    assert!(row.state == State::NoData && row.notes[0].contains("needs an aggregate"), "{row:?}");
}

#[test]
fn a_gauge_under_a_rate_is_the_rate_and_an_untyped_series_is_not_guessed_at() {
    let line = "orders < 100 per minute";
    assert_eq!(Sim::of(line).send(0, [gauge("orders", 1.5).unit("{order}/s")]).value(), Some(90.0));
    assert!(Sim::of(line).scrape(0, "a", "orders 5000").row().notes[0].contains("could be a counter or a gauge"));
    let mut told = Sim::with("orders < 100 orders", "telemetry: {aggregate: count}", "");
    assert_eq!(told.scrape(0, "a", "orders 5000").scrape(15, "a", "orders 5007").value(), Some(7.0));
}

#[test]
fn a_quality_target_is_an_objective_once_a_series_feeds_it() {
    let text = "id: REQ-DATA-ORDER-001\ndata:\n  quality_targets:\n    completeness: {target: 99, unit: percent}\n    \
                timeliness: {target: 1, unit: seconds}\n    accuracy: {target: 99, unit: percent}\n";
    let mut sim = Sim::load(text, EngineSettings::default());
    assert_eq!((sim.run_to(900).rows(), sim.alerts()), (vec![], vec![]));
    let points = [gauge("completeness", 98), gauge("timeliness", 1000).unit("ms")];
    sim.send(901, points.map(|point| point.label("requirement", "REQ-DATA-ORDER-001")));
    let states: Vec<_> = sim.rows().into_iter().map(|row| (row.name, row.state)).collect();
    assert_eq!(states, [("completeness".to_owned(), State::Critical), ("timeliness".to_owned(), State::Ok)]);
}

#[test]
fn a_selector_with_a_unit_does_not_take_a_scraped_twin_without_one() {
    assert_eq!(
        Sim::with("t < 5 s", "telemetry: {select: t_seconds}", "").scrape(0, "a", "t 2000\nt_seconds 2").value(),
        Some(2.0)
    );
}

#[test]
fn a_gauge_histogram_in_text_is_refused_by_name() {
    let row = Sim::of("age_p95 < 5 s").scrape(0, "a", "# TYPE age gaugehistogram\nage_bucket{le=\"+Inf\"} 30").row();
    assert!(row.notes[0].starts_with("the gauge histogram `age` describes a moment"), "{row:?}");
}
