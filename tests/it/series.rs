//! `homeostat series`: what is arriving, and what `explain` makes of it.

use homeostat::engine::{ArrivingMetric, EngineSettings, NearMissReason, Reading};
use homeostat::objective::Selector;
use homeostat::telemetry::otlp::{Encoding, decode_traces};
use serde_json::json;

use crate::support::*;

const LOAD: &str = "load < 9 jobs";

fn listed(sim: &Sim, selector: &str) -> Vec<ArrivingMetric> {
    sim.engine.inventory(Some(Selector::parse(selector).unwrap())).list().metrics
}

fn readings(sim: &Sim, selector: &str) -> Vec<Reading> {
    sim.engine.inventory(Some(Selector::parse(selector).unwrap())).readings().readings
}

#[test]
fn a_monitor_lists_each_metric_with_what_it_feeds_and_only_shareable_values() {
    let monitor = Workspace::holding(&file(&[metric(LOAD, "")], "")).start("");
    let timed = |route, sender| {
        let point = histogram("http.server.duration", &[100.0], &[5, 1]).unit("ms").untagged();
        point.label("http.route", route).label("user", "alice").from(sender)
    };
    monitor.send([gauge("load", 1), timed("/pay", "a"), timed("/pay", "b"), timed("/\u{1b}[2J", "b")]);
    let run = |more: &str| monitor.workspace.typed(&format!("series --url {} {more}", monitor.url));

    let all = run("--format json").json();
    let [timer, load] = [&all["metrics"][0], &all["metrics"][1]];
    assert_eq!(
        json!([timer["name"], timer["type"], timer["unit"], timer["series"], timer["senders"], timer["feeds"]]),
        json!(["http_server_duration", "histogram", "milliseconds", 3, 2, []])
    );
    assert_eq!(timer["labels"]["user"], json!({"count": 1, "values": []}));
    assert_eq!(load["feeds"], json!([{"requirement": KEY, "metric": "load"}]));

    let text = run("--match http_server_duration_seconds").stdout;
    assert!(
        text.contains(r"http_route: /\u{1b}[2J, /pay") && !text.contains("alice") && !text.contains("load"),
        "{text}"
    );
    assert_eq!(run("--match '{instance=\"a\"}' --format json").json()["metrics"][0]["series"], 1);
    assert!(run("--match nothing").stderr.contains("nothing that matches nothing has arrived"));
    assert_eq!(monitor.get("/api/v1/series?match=rate(x)").status(), 400);
}

#[test]
fn the_lines_of_a_histogram_or_summary_are_one_metric() {
    let text = |calls: u32| {
        format!(
            "# TYPE t_seconds histogram\nt_seconds_bucket{{le=\"1\"}} 3\nt_seconds_bucket{{le=\"+Inf\"}} {calls}\n\
             t_seconds_sum 7\nt_seconds_count {calls}\n\
             # TYPE gc summary\ngc{{quantile=\"0.5\"}} 1\ngc_sum 2\ngc_count 2\n"
        )
    };
    let mut sim = Sim::of(LOAD);
    sim.scrape(0, "a", &text(4)).scrape(15, "a", &text(9));
    let kinds: Vec<_> = listed(&sim, "{}").into_iter().map(|it| format!("{} {}", it.name, it.kind)).collect();
    assert_eq!(kinds, ["gc summary", "t_seconds histogram"]);
    let [whole] = &readings(&sim, "t")[..] else { panic!("not one reading") };
    assert_eq!((whole.value, whole.sum, &whole.buckets[..], whole.until), (9.0, 7.0, &[(1.0, 3.0)][..], at(15.0)));
}

#[test]
fn deltas_add_up_and_totals_stay_fresh_while_they_feed_something() {
    let metrics = [metric("sent < 9999 x", ""), metric("taken < 9999 x", "")];
    let mut sim = Sim::load(&file(&metrics, ""), EngineSettings::default());
    sim.every((0..=300).step_by(10), |second| [delta("sent", 2), counter("taken", second)]);
    assert_eq!(readings(&sim, "sent")[0].value, 62.0);
    for second in (310..=1500).step_by(10) {
        // A series of the same sender lags far behind.
        sim.send(second, [counter("taken", second), counter("taken", second).label("lags", "yes").time(second - 200)]);
        assert!(readings(&sim, "taken").iter().all(|it| it.value >= f64::from(second) - 300.0), "at {second}");
    }
    sim.reload(&metrics[1..], "");
    assert_eq!(listed(&sim, "{}").iter().map(|it| it.feeds.len()).collect::<Vec<_>>(), [0, 1]);
}

#[test]
fn spans_are_counted_by_name_and_outcome_and_their_other_values_are_not_kept() {
    let span = |id: u32| {
        json!({
            "traceId": format!("{id:032x}"), "spanId": format!("{id:016x}"), "name": "POST /pay", "kind": 2,
            "startTimeUnixNano": at(0.0).nanos(), "endTimeUnixNano": at(0.2).nanos(),
            "attributes": [{"key": "user.id", "value": {"stringValue": format!("user-{id}")}}],
            "status": {"code": if id.is_multiple_of(10) { 2 } else { 0 }},
        })
    };
    let export = json!({"resourceSpans": [{"scopeSpans": [{"spans": (1..=100).map(span).collect::<Vec<_>>()}]}]});
    let mut sim = Sim::of(LOAD);
    sim.deliver(1, &decode_traces(export.to_string().as_bytes(), Encoding::Json).unwrap());
    let failed = readings(&sim, "span_duration{span_status=\"error\"}");
    assert_eq!((failed.len(), &failed[0].buckets[..]), (1, &[(0.25, 10.0)][..]));
    assert!(!json!(readings(&sim, "span_duration")).to_string().contains("user-"));
}

#[test]
fn a_flood_of_series_is_sampled_and_hides_no_other_metric() {
    let mut sim = Sim::of(LOAD);
    let flood: String = (0..20_000).map(|id| format!("m{}{{id=\"{id:0200}\"}} 1\n", id % 20)).collect();
    for sender in ["a", "b", "c"] {
        sim.scrape(0, sender, &flood);
    }
    sim.scrape(1, "d", "late{kind=\"x\"} 1\nlate{kind=\"y\"} 1\n");
    let all = listed(&sim, "{}");
    assert_eq!((all.len(), &*all[0].name, all[0].series, all[0].is_sampled), (21, "late", 2, false));
    assert!(all[1..].iter().all(|it| it.is_sampled && (100..=1024).contains(&it.series)), "{:?}", all[1].series);
}

#[test]
fn what_has_stopped_is_forgotten_but_a_push_waits_for_the_next_run() {
    let mut sim = Sim::of(LOAD);
    sim.stride = 10;
    sim.send(0, [gauge("ended", 1), gauge("silent", 1)]).push(0, "nightly", "pushed 1\n");
    let names = |sim: &Sim| listed(sim, "{}").into_iter().map(|it| it.name).collect::<Vec<_>>();
    assert_eq!(names(sim.send(10, [gauge("ended", 1).stale()])), ["pushed", "silent"]);
    assert_eq!(names(sim.run_to(4300)), ["pushed"]);
    assert_eq!(names(sim.push(4310, "nightly", "")), [""; 0]);
}

#[test]
fn explain_points_at_the_same_services_metric_under_another_name() {
    let select = "telemetry: {select: 'http_server_request_duration_seconds{service_name=\"shop\"}'}";
    let point = |name, service| histogram(name, &[1.0], &[1, 0]).untagged().resource("service.name", service);
    let mut sim = Sim::with("latency_p95 < 500 ms", select, "");
    sim.send(0, [point("http.server.duration", "cart"), point("db.client.calls", "shop")]);
    assert_eq!(sim.diagnosis().near_misses, []);
    sim.send(1, [point("http.client.duration", "shop"), point("http.server.duration", "shop")]);
    let nearest = sim.diagnosis().near_misses.remove(0);
    assert_eq!(nearest.reason, NearMissReason::SimilarName);
    assert!(nearest.message.contains("`http_server_duration` of the same service is arriving"), "{}", nearest.message);
}
