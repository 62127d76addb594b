//! A summary has as much say as its count rises.

use homeostat::engine::State;
use homeostat::telemetry::otlp::{Encoding, decode_metrics};
use serde_json::json;

use crate::support::wire::sample;
use crate::support::*;

const P95: &str = "latency_p95 < 500 ms";

/// Each route has its requests a scrape, and its median, p95 and p99.
type Route = (u32, [u32; 3]);

fn text(routes: &[Route], round: u32) -> String {
    let lines = routes.iter().enumerate().map(|(route, (requests, values))| {
        let quantiles = ["0.5", "0.95", "0.99"].iter().zip(values);
        let quantiles: String =
            quantiles.map(|(it, value)| format!("latency{{route=\"{route}\",quantile=\"{it}\"}} {value}\n")).collect();
        format!("{quantiles}latency_count{{route=\"{route}\"}} {}\n", 7000 + requests * round)
    });
    lines.collect()
}

fn scraping(routes: &[Route]) -> Sim {
    let mut sim = Sim::of(P95).saved();
    sim.scrape(0, "a", &text(routes, 0)).scrape(15, "a", &text(routes, 1)).restart_at(16).run_to(17);
    sim
}

fn reading(routes: &[Route]) -> (Option<f64>, Option<f64>, State) {
    let row = scraping(routes).row();
    (row.low, row.high, row.state)
}

#[test]
fn a_route_has_as_much_say_as_it_has_requests() {
    let (slow, quick) = ([900, 3000, 4000], [10, 20, 30]);
    assert_eq!(reading(&[(1000, slow), (0, [0; 3])]), (Some(3000.0), Some(3000.0), State::Critical));
    assert_eq!(reading(&[(1000, slow), (100, quick)]), (Some(900.0), Some(3000.0), State::Critical));
    assert_eq!(reading(&[(10, slow), (1000, quick)]), (Some(20.0), Some(30.0), State::Ok));
    assert_eq!(reading(&[(70, slow), (1000, quick)]), (Some(20.0), Some(900.0), State::Ok));
}

#[test]
fn a_quantile_whose_count_stands_still_has_no_say() {
    let mut sim = scraping(&[(0, [4000; 3])]);
    assert_eq!((sim.state(), sim.alerts()), (State::InsufficientData, vec![]));
    sim = Sim::of(P95);
    for second in (0..60).step_by(15) {
        sim.write(second, [sample("latency quantile=0.95", second, 4000)]);
        sim.write(second + 2, [sample("latency_count", second, 830), sample("latency_sum", second, 9)]);
    }
    assert_eq!((sim.state(), sim.alerts()), (State::InsufficientData, vec![]));
}

#[test]
fn the_latest_quantiles_stand_for_the_whole_window() {
    let mut sim = Sim::of(P95);
    for round in 0..30 {
        sim.scrape(round * 15, "a", &text(&[(100, if round < 29 { [10, 20, 30] } else { [10, 900, 900] })], round));
    }
    assert_eq!(sim.alerts(), [(29 * 15, "critical")]);
}

#[test]
fn a_quantile_that_is_sent_no_more_has_no_say() {
    let mut sim = scraping(&[(100, [3000; 3])]);
    sim.scrape(30, "a", "latency{route=\"0\",quantile=\"0.95\"} 100\nlatency_count{route=\"0\"} 7200\n");
    assert_eq!((sim.state(), sim.value()), (State::Ok, Some(100.0)));
}

#[test]
fn each_push_of_a_summary_has_a_say() {
    let mut sim = Sim::with(P95, "", "measurement_window: 1m");
    for (second, p95) in [(0, 20), (50, 20), (100, 3000)] {
        sim.push(second, "nightly", &text(&[(0, [10, p95, p95])], 0));
    }
    assert_eq!(sim.alerts(), [(100, "critical")]);
}

#[test]
fn a_series_with_buckets_is_judged_by_those() {
    let text = |count| {
        format!(
            "latency{{quantile=\"0.95\"}} 4000\nlatency_bucket{{le=\"100\"}} {count}\nlatency_bucket{{le=\"+Inf\"}} {count}\n"
        )
    };
    let row = Sim::of(P95).scrape(0, "a", &text(0)).scrape(15, "a", &text(100)).row();
    assert_eq!((row.state, row.high, row.samples), (State::Ok, Some(100.0), 100));
}

#[test]
fn without_a_count_the_quantile_that_is_asked_for_is_the_value() {
    let text = "latency{quantile=\"0.5\"} 1\nlatency{quantile=\"0.95\"} 900\nlatency{quantile=\"0.99\"} 4000\n";
    let row = Sim::of(P95).scrape(0, "a", text).row();
    assert_eq!((row.low, row.high, row.state), (Some(900.0), Some(900.0), State::Critical));
}

#[test]
fn an_otlp_summary_is_read_in_the_same_way() {
    let mut sim = Sim::of(P95);
    for second in [0_u32, 15] {
        let point = |(route, count, value): (&str, u32, u32)| {
            let attributes = [("route", route), ("requirement", KEY)]
                .map(|(key, it)| json!({"key": key, "value": {"stringValue": it}}));
            let quantiles = [json!({"quantile": 0.95, "value": value})];
            json!({"attributes": attributes, "timeUnixNano": at(second.into()).nanos(), "count": count, "quantileValues": quantiles})
        };
        let points = [("busy", second * 10, 3000), ("idle", 12, 0)].map(point);
        let export = json!({"resourceMetrics": [{"scopeMetrics": [{"metrics": [{"name": "latency", "summary": {"dataPoints": points}}]}]}]});
        sim.deliver(second, &decode_metrics(export.to_string().as_bytes(), Encoding::Json).unwrap());
    }
    assert_eq!((sim.run_to(20).state(), sim.value()), (State::Critical, Some(3000.0)));
}
