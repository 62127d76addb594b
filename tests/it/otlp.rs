//! OTLP's exponential histograms, summaries and spans.

use homeostat::engine::{DropReason, State};
use homeostat::telemetry::otlp::{Encoding, decode_metrics, decode_traces};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::properties::{nearest_rank, percentile, seeded};
use crate::support::*;

fn attribute(key: &str, value: &str) -> Value {
    json!({"key": key, "value": {"stringValue": value}})
}

/// Sends one cumulative point, of a process that started at second 0.
fn send(sim: &mut Sim, second: u32, kind: &str, mut point: Value) {
    point["startTimeUnixNano"] = at(0.0).nanos().into();
    point["timeUnixNano"] = at(second.into()).nanos().into();
    let metric = json!({"name": "v", "unit": "ms", kind: {"aggregationTemporality": 2, "dataPoints": [point]}});
    let export = json!({"resourceMetrics": [{"resource": {"attributes": [attribute("req", KEY)]}, "scopeMetrics": [{"metrics": [metric]}]}]});
    sim.deliver(second, &decode_metrics(export.to_string().as_bytes(), Encoding::Json).unwrap());
}

fn exponential(values: &[f64], scale: i32) -> Value {
    let side = |sign: f64| {
        let indexes: Vec<_> = values
            .iter()
            .filter(|value| *value * sign > 0.0)
            .map(|value| (value.abs().log2() * 2_f64.powi(scale)).ceil() as i64 - 1)
            .collect();
        let (first, last) = (indexes.iter().min().copied().unwrap_or(0), indexes.iter().max().copied().unwrap_or(0));
        json!({"offset": first, "bucketCounts": (first..=last).map(|bucket| indexes.iter().filter(|index| **index == bucket).count()).collect::<Vec<_>>()})
    };
    let zeros = values.iter().filter(|value| **value == 0.0).count();
    json!({"count": values.len(), "scale": scale, "zeroCount": zeros, "positive": side(1.0), "negative": side(-1.0)})
}

proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 60, ..seeded() })]

    #[test]
    fn exponential_buckets_bound_the_true_percentile_while_the_scale_falls(
        rounds in prop::collection::vec((prop::collection::vec(prop_oneof![0.01..5000.0, -50.0..-0.01, Just(0.0)], 1..30), 0..3), 1..4),
        (name, thousandths) in percentile(),
    ) {
        let mut sim = Sim::of(&format!("v_{name} < 9000 ms"));
        let (mut all, mut scale) = (Vec::new(), 3);
        for ((values, fall), second) in rounds.into_iter().zip((10..).step_by(10)) {
            all.extend(values);
            scale -= fall;
            send(&mut sim, second, "exponentialHistogram", exponential(&all, scale));
        }
        let (row, count, exact) = (sim.row(), all.len(), nearest_rank(all, thousandths));
        prop_assert_eq!(row.samples, count as u64);
        prop_assert!(row.low.unwrap() <= exact && exact <= row.high.unwrap(), "{exact} is outside {row:?}");
    }
}

#[test]
fn an_exponential_bucket_is_numbered_by_its_lower_edge() {
    let mut sim = Sim::of("v_p95 < 9000 ms");
    send(&mut sim, 1, "exponentialHistogram", json!({"scale": 1, "positive": {"offset": 6, "bucketCounts": [20]}}));
    assert_eq!(sim.row().low, Some(8.0));
    assert_near(sim.row().high, 128_f64.sqrt(), 1e-9);
}

#[test]
fn a_summary_gives_quantiles_a_mean_and_a_count_until_it_is_stale() {
    let metrics = ["v_p99 < 500 ms", "v_max < 500 ms", "v_mean < 500 ms", "v < 99 calls per 5 minutes"]
        .map(|line| metric(line, ""));
    let mut sim = Sim::load(&file(&metrics, ""), Default::default());
    let point = json!({"count": 30, "sum": 600, "quantileValues": [{"value": 1}, {"quantile": 0.99, "value": 70}, {"quantile": 1, "value": 80}]});
    send(&mut sim, 1, "summary", point);
    assert_eq!(sim.rows().iter().map(|row| row.value.unwrap()).collect::<Vec<_>>(), [70.0, 80.0, 20.0, 30.0]);
    send(&mut sim, 2, "summary", json!({"flags": 1}));
    assert_eq!(sim.rows()[0].state, State::NoData);
}

fn span(id: u32, millis: u32, more: &Value) -> Value {
    let end = at(9.0).nanos();
    let mut span = json!({
        "traceId": format!("{id:032x}"), "spanId": format!("{:016X}", id % 7 + 1), "name": "POST /pay", "kind": 2,
        "startTimeUnixNano": end - i64::from(millis) * 1_000_000, "endTimeUnixNano": end, "attributes": [attribute("user.id", &id.to_string())],
    });
    span.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    span
}

fn send_spans(sim: &mut Sim, second: u32, spans: impl IntoIterator<Item = Value>) {
    let export = json!({"resourceSpans": [{"scopeSpans": [{"spans": spans.into_iter().collect::<Vec<_>>()}]}]});
    sim.deliver(second, &decode_traces(export.to_string().as_bytes(), Encoding::Json).unwrap());
}

fn watching_spans() -> Sim {
    let select = "select: 'span_duration{span_name=\"POST /pay\", span_kind=\"server\"}'";
    let metrics = [
        ("pay_p95 <= 95 ms", ""),
        ("pay_ok >= 90 percent", "bad: '{span_status=\"error\"}'"),
        ("quick >= 40 percent", "good: '{le=\"0.05\"}'"),
        ("calls < 999 per 5 minutes", ""),
    ];
    Sim::load(
        &file(&metrics.map(|(line, more)| metric(line, &format!("telemetry: {{{select}, {more}}}"))), ""),
        Default::default(),
    )
}

#[test]
fn spans_are_exact_raw_values_placed_at_their_end_and_counted_once() {
    let mut sim = watching_spans();
    let spans = || (1..=100).map(|id| span(id, id, &json!({"status": {"code": if id % 25 == 0 { 2 } else { 0 }}})));
    send_spans(&mut sim, 10, spans().chain([span(101, 900, &json!({"kind": 3}))]));
    send_spans(&mut sim, 200, spans());
    let found: Vec<_> = sim.run_to(309).rows().into_iter().map(|row| (row.value.unwrap(), row.state)).collect();
    assert_eq!(found, [95.0, 96.0, 50.0, 100.0].map(|value| (value, State::Ok)));
    assert_eq!((sim.run_to(310).rows()[0].state, sim.counts().dropped(DropReason::Duplicate)), (State::NoData, 100));
}

#[test]
fn a_sampled_span_stands_for_those_that_were_dropped() {
    let mut sim = watching_spans();
    let kept = (1..=24).map(|id| span(id, 10, &json!({"traceState": "ot=th:c"})));
    send_spans(&mut sim, 10, kept.chain((25..=28).map(|id| span(id, 900, &json!({"status": {"code": 2}})))));
    assert_eq!(
        sim.rows()[..2].iter().map(|row| (row.value.unwrap(), row.samples)).collect::<Vec<_>>(),
        [(10.0, 100), (96.0, 100)]
    );
}

#[test]
fn spans_with_endless_attributes_are_one_series() {
    let mut sim = watching_spans();
    send_spans(&mut sim, 10, (1..=500).map(|id| span(id, 10, &Value::Null)));
    assert_eq!(sim.diagnosis().series_count, 1);
}

#[test]
fn a_span_that_ends_before_it_starts_is_refused() {
    let mut sim = watching_spans();
    send_spans(
        &mut sim,
        10,
        [span(1, 10, &json!({"endTimeUnixNano": 5})), span(2, 10, &json!({"startTimeUnixNano": 0}))],
    );
    assert_eq!(sim.counts().dropped(DropReason::Invalid), 2);
}

#[test]
fn spans_are_no_report_of_a_resources_metrics() {
    let mut sim = Sim::of("errors < 9 errors per 5 minutes");
    for second in [10, 50, 90] {
        send_spans(&mut sim, second, [span(second, 10, &json!({"endTimeUnixNano": at(second.into()).nanos()}))]);
    }
    assert_eq!(sim.send(150, [counter("errors", 5000).start(-9000)]).value(), Some(0.0));
}

#[test]
fn a_span_is_known_by_its_ids_in_either_case_and_keeps_its_own_kind() {
    let mut sim = watching_spans();
    let with_id = |id| span(1, 10, &json!({"spanId": id, "attributes": [attribute("span.kind", "rpc")]}));
    send_spans(&mut sim, 10, [with_id("00000000000000ab"), with_id("00000000000000AB")]);
    assert_eq!(sim.rows()[0].samples, 1);
}

#[test]
fn a_scale_that_rises_without_a_restart_counts_nothing_again() {
    let mut sim = Sim::of("v_p95 < 3 ms");
    send(&mut sim, 1, "exponentialHistogram", exponential(&[2.5; 20], 0));
    assert!(
        sim.row().message.contains("use finer exponential buckets, or an explicit bucket edge at 3"),
        "{}",
        sim.row().message
    );
    send(&mut sim, 2, "exponentialHistogram", exponential(&[2.5; 21], 1));
    assert_eq!(sim.row().samples, 20);
}
