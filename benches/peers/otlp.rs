//! OTLP in protobuf: histograms, raw values and spans.

use std::hint::black_box;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, ensure};
use axum::body::Bytes;
use homeostat::telemetry::Time;
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue, any_value};
use opentelemetry_proto::tonic::metrics::v1::{self as metrics, metric::Data};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1 as trace;
use prost::Message;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use crate::process::{Usage, cpu_of};
use crate::report;
use crate::servers::{self, Endpoint, Server};
use crate::workload::{self, EDGES, HISTOGRAMS_OF_AN_INSTANCE, Limits, Totals, Workload};

const POINTS_IN_A_REQUEST: usize = 2000;
pub const REQUIREMENTS: usize = 200;
const RAW_VALUES: usize = 2_000_000;

/// What the OpenTelemetry conventions have an HTTP server set.
const USUAL_ATTRIBUTES: [(&str, &str); 5] = [
    ("http.request.method", "GET"),
    ("http.response.status_code", "200"),
    ("http.route", "/products/{id}"),
    ("network.protocol.version", "1.1"),
    ("url.scheme", "https"),
];

/// What the other decoder spends goes mostly on attributes, so their number decides the ratio.
pub fn beside_decoding() -> Result<()> {
    println!("  Histograms with the tag and five usual attributes:");
    histograms(&USUAL_ATTRIBUTES)?;
    println!("  Histograms with only the tag:");
    histograms(&[])?;
    println!("  Counters with the tag and five usual attributes:");
    counters()
}

/// As many series as the usual workload has. Each counts up by one a round.
fn counters() -> Result<()> {
    let workload = Workload::usual();
    let each = workload.series() / workload.instances;
    let mut requests = Vec::new();
    let point = |round: usize, index: usize| {
        let mut labels = USUAL_ATTRIBUTES.map(|(key, value)| (key, value.to_owned()));
        labels[2].1 = format!("/products/{}", index / REQUIREMENTS);
        metrics::NumberDataPoint {
            attributes: attributes(labels.into_iter().chain([("requirement", workload.key_of(index))])),
            time_unix_nano: nanos(workload.time(round)),
            value: Some(metrics::number_data_point::Value::AsInt(round as i64)),
            ..Default::default()
        }
    };
    for (round, instance) in (0..workload.rounds).flat_map(|round| (0..workload.instances).map(move |it| (round, it))) {
        let data_points = (0..each).map(|index| point(round, index)).collect();
        let sum = metrics::Sum { data_points, aggregation_temporality: 2, is_monotonic: true };
        requests.push(metrics_request(&[resource_metrics(instance, "busy.time", Data::Sum(sum))]));
    }
    let files = (0..REQUIREMENTS).map(|number| workload::file(number, "busy_time", "aggregate: count"));
    let requests = [requests];
    let server = Server::homeostat(files, "")?;
    server.load(Endpoint::Metrics, &requests)?;
    let own = server.settled_usage()?;
    let status = server.status()?;
    workload::verify_counts(&status, workload.samples(), 0)?;
    workload::verify_busy_time(&status, REQUIREMENTS, workload.series() / REQUIREMENTS * (workload.rounds - 1))?;
    report::cost("Homeostat", own, workload.samples(), "counter point");
    compare_with_decoding::<ExportMetricsServiceRequest>(own, &requests[0], workload.samples())
}

fn histograms(more_attributes: &[(&str, &str)]) -> Result<()> {
    // A point is a whole histogram, so it takes more rounds to give the clock enough to measure.
    let workload = Workload { rounds: 240, interval: Duration::from_millis(3750), ..Workload::usual() };
    let mut totals = vec![Totals::default(); workload.histograms()];
    let mut requests = Vec::new();
    for round in 0..workload.rounds {
        let export = |(instance, totals): (usize, &mut [Totals])| {
            let points = (instance * HISTOGRAMS_OF_AN_INSTANCE..).zip(totals).map(|(histogram, totals)| {
                workload.advance(histogram, round, totals);
                let more = more_attributes.iter().map(|&(key, value)| (key, value.to_owned()));
                let attributes = attributes(more.chain([("requirement", workload.key_of(histogram))]));
                metrics::HistogramDataPoint { attributes, ..histogram_point(workload, round, totals) }
            });
            let data =
                Data::Histogram(metrics::Histogram { data_points: points.collect(), aggregation_temporality: 2 });
            resource_metrics(instance, "http.server.request.duration", data)
        };
        let exports: Vec<_> = totals.chunks_mut(HISTOGRAMS_OF_AN_INSTANCE).enumerate().map(export).collect();
        requests.extend(exports.chunks(POINTS_IN_A_REQUEST / HISTOGRAMS_OF_AN_INSTANCE).map(metrics_request));
    }
    let requests = [requests];
    let points = workload.histograms() * workload.rounds;
    let server = Server::homeostat(workload.files(), "")?;
    server.load(Endpoint::Metrics, &requests)?;
    let own = server.settled_usage()?;
    let status = server.status()?;
    workload::verify_counts(&status, points, 0)?;
    workload.verify(&status)?;
    report::cost("Homeostat", own, points, "histogram point");
    compare_with_decoding::<ExportMetricsServiceRequest>(own, &requests[0], points)
}

/// Gauge points, each of which joins a percentile.
pub fn raw_values() -> Result<()> {
    let request = |first: usize| {
        let point = |index| metrics::NumberDataPoint {
            attributes: attributes([("requirement", workload::key(index % REQUIREMENTS))]),
            time_unix_nano: nanos(raw_time(index)),
            value: Some(metrics::number_data_point::Value::AsDouble(raw_micros(index) as f64 / 1e6)),
            ..Default::default()
        };
        let data_points = (first..first + POINTS_IN_A_REQUEST).map(point).collect();
        let instance = first / POINTS_IN_A_REQUEST % 36;
        metrics_request(&[resource_metrics(instance, "response.time", Data::Gauge(metrics::Gauge { data_points }))])
    };
    let requests = [(0..RAW_VALUES).step_by(POINTS_IN_A_REQUEST).map(request).collect()];
    let files = (0..REQUIREMENTS).map(|number| workload::file(number, "response_time_p95", ""));
    let own = judge_raw(Server::homeostat(files, "")?, Endpoint::Metrics, &requests)?;
    compare_with_decoding::<ExportMetricsServiceRequest>(own, &requests[0], RAW_VALUES)
}

pub fn spans() -> Result<()> {
    let requests = [(0..RAW_VALUES).step_by(POINTS_IN_A_REQUEST).map(|first| span_request(first, raw_time)).collect()];
    let own = judge_raw(judge_of_spans(workload::WINDOW)?, Endpoint::Traces, &requests)?;
    compare_with_decoding::<ExportTraceServiceRequest>(own, &requests[0], RAW_VALUES)
}

/// Six million spans at their real pace, all inside a window of five minutes.
pub fn span_window() -> Result<()> {
    const SPANS: usize = 6_000_000;
    const SENDING: Duration = Duration::from_secs(270);
    let server = judge_of_spans("5m")?;
    let began = homeostat::clock::now();
    let time = |index| began + SENDING.mul_f64(index as f64 / SPANS as f64);
    for first in (0..SPANS).step_by(POINTS_IN_A_REQUEST) {
        let request = span_request(first, time);
        servers::wait_until(time(first + POINTS_IN_A_REQUEST));
        server.post(Endpoint::Traces, request)?;
    }
    let usage = server.usage()?;
    sleep(servers::SETTLING);
    verify_all_raw(&server, SPANS)?;
    report::cost("6,000,000 spans", usage, SPANS, "span");
    report::writing("Written meanwhile", usage, SENDING);
    Ok(())
}

/// Each requirement selects one span name.
fn judge_of_spans(window: &str) -> Result<Server> {
    let file = |number| {
        let select = format!("select: 'span_duration{{span_name={:?}}}'", span_name(number));
        workload::file_with(number, "page_p95", &select, Limits { window, ..workload::HALF_A_SECOND })
    };
    Server::homeostat((0..REQUIREMENTS).map(file), "")
}

fn span_name(index: usize) -> String {
    format!("GET /catalog/{}", index % REQUIREMENTS)
}

/// As in real traces, some attributes never repeat.
fn span_request(first: usize, end_of: impl Fn(usize) -> Time) -> Bytes {
    let span = |index: usize| trace::Span {
        trace_id: (index as u128 + 1).to_be_bytes().into(),
        span_id: xxh3_64(&index.to_le_bytes()).to_be_bytes().into(),
        name: span_name(index),
        kind: trace::span::SpanKind::Server.into(),
        start_time_unix_nano: nanos(end_of(index)) - raw_micros(index) * 1000,
        end_time_unix_nano: nanos(end_of(index)),
        attributes: attributes([
            ("http.request.method", "GET".to_owned()),
            ("url.path", format!("/catalog/{}/items/{index}", index % REQUIREMENTS)),
            ("client.address", format!("10.7.{}.{}", index / 251 % 256, index % 251)),
        ]),
        ..Default::default()
    };
    let spans = (first..first + POINTS_IN_A_REQUEST).map(span).collect();
    let scope_spans = vec![trace::ScopeSpans { spans, ..Default::default() }];
    let resource = Some(resource(first / POINTS_IN_A_REQUEST % 36));
    let resource_spans = vec![trace::ResourceSpans { resource, scope_spans, ..Default::default() }];
    ExportTraceServiceRequest { resource_spans }.encode_to_vec().into()
}

fn judge_raw(server: Server, endpoint: Endpoint, requests: &[Vec<Bytes>]) -> Result<Usage> {
    let took = server.load(endpoint, requests)?;
    let usage = server.settled_usage()?;
    verify_all_raw(&server, RAW_VALUES)?;
    report::cost("Homeostat", usage, RAW_VALUES, "point");
    report::figure(
        "Million points a second, on one connection",
        format!("{:.2}", RAW_VALUES as f64 / took.as_secs_f64() / 1e6),
    );
    Ok(usage)
}

pub fn verify_all_raw(server: &Server, sent: usize) -> Result<()> {
    let status = server.status()?;
    workload::verify_counts(&status, sent, 0)?;
    (0..REQUIREMENTS).try_for_each(|number| {
        verify_raw(workload::metric(&status, number)?, (number..sent).step_by(REQUIREMENTS).map(raw_micros).collect())
    })
}

/// Checks a verdict against the nearest-rank p95 of the values themselves.
pub fn verify_raw(metric: &Value, mut micros: Vec<u64>) -> Result<()> {
    micros.sort_unstable();
    let exact = micros[(micros.len() * 95).div_ceil(100) - 1] as f64 / 1000.0;
    let is_close = metric["value"].as_f64().is_some_and(|value| (value / exact - 1.0).abs() <= 0.001);
    let is_right = is_close && metric["samples"] == micros.len() && metric["state"] == workload::state(exact);
    ensure!(is_right, "the p95 of {} values is {exact}, not {metric}", micros.len());
    Ok(())
}

/// Between 20 and 320 ms, but up to 920 for one requirement in 50.
pub fn raw_micros(index: usize) -> u64 {
    let range = if index % REQUIREMENTS % 50 == 7 { 900_000 } else { 300_000 };
    20_000 + xxh3_64(&index.to_be_bytes()) % range
}

/// Spread over the last quarter of an hour.
fn raw_time(index: usize) -> Time {
    thread_local!(static END: Time = homeostat::clock::now());
    END.with(|end| *end - Duration::from_secs(900).mul_f64(1.0 - index as f64 / RAW_VALUES as f64))
}

fn compare_with_decoding<M: Message + Default>(own: Usage, requests: &[Bytes], points: usize) -> Result<()> {
    let before = cpu_of("thread-self")?;
    for request in requests {
        black_box(M::decode(&request[..])?);
    }
    let decoding = cpu_of("thread-self")? - before;
    report::figure(
        "Only decoding, into opentelemetry-proto's types",
        format!("{} ns a point", decoding.as_nanos() / points as u128),
    );
    report::ratio("Homeostat over only decoding: CPU", own.cpu.div_duration_f64(decoding));
    Ok(())
}

fn histogram_point(workload: Workload, round: usize, totals: &Totals) -> metrics::HistogramDataPoint {
    metrics::HistogramDataPoint {
        start_time_unix_nano: nanos(workload.end - Duration::from_secs(86_400)),
        time_unix_nano: nanos(workload.time(round)),
        count: totals.buckets.iter().sum(),
        sum: Some(totals.sum_millis as f64 / 1000.0),
        bucket_counts: totals.buckets.into(),
        explicit_bounds: EDGES.map(|edge| edge as f64 / 1000.0).into(),
        ..Default::default()
    }
}

fn resource_metrics(instance: usize, name: &str, data: Data) -> metrics::ResourceMetrics {
    let metric =
        metrics::Metric { name: name.to_owned(), unit: "s".to_owned(), data: Some(data), ..Default::default() };
    let scope_metrics = vec![metrics::ScopeMetrics { metrics: vec![metric], ..Default::default() }];
    metrics::ResourceMetrics { resource: Some(resource(instance)), scope_metrics, ..Default::default() }
}

fn metrics_request(exports: &[metrics::ResourceMetrics]) -> Bytes {
    ExportMetricsServiceRequest { resource_metrics: exports.to_vec() }.encode_to_vec().into()
}

pub fn resource(instance: usize) -> Resource {
    let names = ["service.instance.id", "service.name", "k8s.namespace.name", "k8s.pod.name"];
    let labels = names.into_iter().zip(workload::target(instance).map(|(_, value)| value));
    Resource { attributes: attributes(labels), ..Default::default() }
}

pub fn attributes<'a>(labels: impl IntoIterator<Item = (&'a str, String)>) -> Vec<KeyValue> {
    let text = |value| Some(AnyValue { value: Some(any_value::Value::StringValue(value)) });
    labels
        .into_iter()
        .map(|(key, value)| KeyValue { key: key.to_owned(), value: text(value), ..Default::default() })
        .collect()
}

fn nanos(time: Time) -> u64 {
    time.nanos().cast_unsigned()
}
