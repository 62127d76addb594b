//! Each request as its sender would write it, read by the real decoder.

use homeostat::telemetry::otlp::{self, Encoding};
use homeostat::telemetry::remote_write::{self, Version};
use homeostat::telemetry::{Batch, Protocol};

use super::delivery::{Request, SHARDS};
use super::scenario::{Fleet, Goal, Report, Scenario, Transport, WORKERS};
use super::time_at;
use crate::support::wire::{self, Msg, STALE};
use crate::support::{EPOCH, batch, counter, delta, gauge, histogram, scraped};

pub fn decoded(scenario: &Scenario, request: &Request) -> Batch {
    let skew = scenario.skew_at(request.pod, request.report.time);
    let pod = format!("pod-{}", if scenario.fleet == Fleet::SharedIdentity { 0 } else { request.pod });
    let stamp = request.report.time + skew;
    match scenario.transport {
        Transport::OtlpDelta | Transport::OtlpCumulative => export(scenario, request, &pod, stamp),
        Transport::Spans => spans(request, &pod, skew),
        Transport::RemoteWrite => {
            let own = samples(scenario, request).into_iter().skip(request.shard).step_by(SHARDS);
            let series = own.map(|(name, label, value)| {
                let value = if request.is_farewell { STALE } else { value as f64 };
                let sample = Msg::new().double(1, value).int(2, EPOCH * 1000 + stamp);
                wire::series(&format!("{name} instance={pod} {}", label.replace('"', "").replace(',', " ")))
                    .bytes(2, sample)
            });
            remote_write::decode(&wire::write_request(series).0, Version::One, Protocol::RemoteWrite).unwrap()
        }
        Transport::Scrape => {
            let lines = samples(scenario, request).into_iter().filter(|_| !request.is_farewell);
            let text: String = lines.map(|(name, label, value)| format!("{name}{{{label}}} {value}\n")).collect();
            scraped(&pod, &text, time_at(stamp))
        }
    }
}

/// In Prometheus' terms: name, label and value.
fn samples(scenario: &Scenario, Request { report, .. }: &Request) -> Vec<(&'static str, &'static str, u64)> {
    let has_workers = scenario.fleet == Fleet::WorkerPools;
    let of_worker = |total: u64| (total + report.worker) / WORKERS + 50_000 * (report.worker + 1);
    let report = if has_workers {
        Report { good: of_worker(report.good), bad: of_worker(report.bad), ..*report }
    } else {
        *report
    };
    let quantile = |fraction: f64| if report.bad_share > 1.0 - fraction { 900 } else { 100 };
    let mut samples = match scenario.goal {
        _ if scenario.fleet == Fleet::Summaries => vec![
            ("latency", "quantile=\"0.5\"", quantile(0.5)),
            ("latency", "quantile=\"0.9\"", quantile(0.9)),
            ("latency", "quantile=\"0.99\"", quantile(0.99)),
            ("latency_sum", "", report.good * 100 + report.bad * 900),
            ("latency_count", "", report.good + report.bad),
            ("latency", "route=\"idle\",quantile=\"0.9\"", 4000),
            ("latency_sum", "route=\"idle\"", 4000),
            ("latency_count", "route=\"idle\"", 1),
        ],
        Goal::WorstGauge | Goal::SumOfGauges => vec![("load", "", report.load.into())],
        Goal::Percentile => vec![
            ("latency_bucket", "le=\"500\"", report.good),
            ("latency_bucket", "le=\"+Inf\"", report.good + report.bad),
            ("latency_sum", "", report.good * 100 + report.bad * 900),
            ("latency_count", "", report.good + report.bad),
        ],
        _ => vec![("requests_total", "code=\"200\"", report.good), ("requests_total", "code=\"500\"", report.bad)],
    };
    samples.push(("up", "", 1));
    samples.extend(has_workers.then_some((
        "process_start_time_seconds",
        "",
        EPOCH.unsigned_abs() - 200_000 + report.worker * 7,
    )));
    samples
}

fn export(scenario: &Scenario, Request { before, report, pod: index, .. }: &Request, pod: &str, stamp: i64) -> Batch {
    let is_delta = scenario.transport == Transport::OtlpDelta;
    let (good, bad) =
        if is_delta { (report.good - before.good, report.bad - before.bad) } else { (report.good, report.bad) };
    let began = if is_delta { before.time } else { scenario.pods[*index].life.start };
    let start = began + scenario.skew_at(*index, began);
    // An SDK leaves out what has counted nothing.
    let mut points = match scenario.goal {
        Goal::WorstGauge | Goal::SumOfGauges => vec![gauge("load", report.load)],
        Goal::Percentile if good + bad == 0 => Vec::new(),
        Goal::Percentile if is_delta => vec![histogram("latency", &[500.0], &[good, bad])],
        Goal::Percentile => vec![histogram("latency", &[500.0], &[good, bad]).cumulative()],
        _ => {
            let point = if is_delta { delta } else { counter };
            let counts = [("200", good), ("500", bad)].into_iter().filter(|(_, count)| *count > 0);
            counts.map(|(code, count)| point("requests", count as f64).label("code", code)).collect()
        }
    };
    points.push(gauge("memory", 1).untagged());
    let sent = points.into_iter().map(|it| it.start(start as f64 / 1000.0).resource("service.name", "shop").from(pod));
    batch(sent, time_at(stamp))
}

fn spans(Request { before, report, pod: index, .. }: &Request, pod: &str, skew: i64) -> Batch {
    let (first, bad) = (before.good + before.bad, report.bad - before.bad);
    let count = report.good + report.bad - first;
    let spans = (0..count).map(|nth| {
        let is_bad = nth * bad / count != (nth + 1) * bad / count;
        let end = before.time + (report.time - before.time) * (nth as i64 + 1) / count as i64 + skew;
        let nanos = |millis| f64::from_bits(time_at(millis).nanos().cast_unsigned());
        let id = ((*index as u64 + 1) << 32 | (first + nth)).to_be_bytes();
        let span = Msg::new().bytes(1, [id, id].concat()).bytes(2, id).bytes(5, "GET /").int(6, 2);
        let span = span.double(7, nanos(end - if is_bad { 900 } else { 100 })).double(8, nanos(end));
        span.bytes(15, Msg::new().int(3, if is_bad { 2 } else { 0 }))
    });
    let attribute = |(key, value)| Msg::new().bytes(1, key).bytes(2, Msg::new().bytes(1, value));
    let resource = Msg::new().each(1, [("service.name", "shop"), ("service.instance.id", pod)].map(attribute));
    let export = Msg::new().bytes(1, Msg::new().bytes(1, resource).bytes(2, Msg::new().each(2, spans)));
    otlp::decode_traces(&export.0, Encoding::Protobuf).unwrap()
}
