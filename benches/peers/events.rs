//! Log records and StatsD lines, both when they feed objectives and when they feed nothing.

use std::fmt::Write;
use std::net::UdpSocket;
use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, ensure};
use axum::body::Bytes;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue, any_value};
use prost::Message;
use prost::encoding::{bytes, message};
use serde_json::json;

use crate::otlp::{self, REQUIREMENTS};
use crate::report;
use crate::servers::{self, Endpoint, Server};
use crate::workload::{self, Limits};

/// A debug build only shows that the part works.
const SCALE: usize = if cfg!(debug_assertions) { 1 } else { 50 };
const EVENTS: usize = 40_000 * SCALE;
/// Fewer, since each takes a system call. A verdict needs 100.
const SINGLE_LINES: usize = REQUIREMENTS * (100 + 20 * SCALE);
/// What the SDKs send at the most.
const RECORDS_IN_A_REQUEST: usize = 500;
const FEW_ERRORS: Limits<'_> =
    Limits { unit: "per 20 minutes", warning: "> 400", critical: "> 500", ..workload::HALF_A_SECOND };

#[derive(Message)]
struct LogRecord {
    #[prost(fixed64, tag = "1")]
    time: u64,
    #[prost(int32, tag = "2")]
    severity: i32,
    #[prost(message, optional, tag = "5")]
    body: Option<AnyValue>,
    #[prost(message, repeated, tag = "6")]
    attributes: Vec<KeyValue>,
}

fn is_error(index: usize) -> bool {
    otlp::raw_micros(index) > 310_000
}

fn unrelated_monitor(settings: &str) -> Result<Server> {
    Server::homeostat((0..REQUIREMENTS).map(|number| workload::file(number, "other_p95", "")), settings)
}

pub fn logs() -> Result<()> {
    logs_as("500 to a request in protobuf", Endpoint::Logs, EVENTS, RECORDS_IN_A_REQUEST)?;
    logs_as("500 to a request in JSON", Endpoint::JsonLogs, EVENTS / 5, RECORDS_IN_A_REQUEST)?;
    logs_as("one to a request in protobuf", Endpoint::Logs, EVENTS / 100, 1)
}

fn logs_as(what: &str, endpoint: Endpoint, count: usize, in_a_request: usize) -> Result<()> {
    let request = if matches!(endpoint, Endpoint::JsonLogs) { json_request } else { protobuf_request };
    let requests = [(0..count).step_by(in_a_request).map(|first| request(first..first + in_a_request)).collect()];
    let file = |number| {
        let select = format!("select: 'log_records{{requirement={:?}, severity=\"error\"}}'", workload::key(number));
        workload::file_with(number, "errors", &select, FEW_ERRORS)
    };
    let server = Server::homeostat((0..REQUIREMENTS).map(file), "")?;
    server.load(endpoint, &requests)?;
    report::cost(&format!("Records that objectives select from, {what}"), server.settled_usage()?, count, "record");
    let status = server.status()?;
    let errors = (0..count).filter(|index| is_error(*index)).count();
    workload::verify_counts(&status, errors, count - errors)?;
    for number in 0..REQUIREMENTS {
        let errors = (number..count).step_by(REQUIREMENTS).filter(|index| is_error(*index)).count();
        let metric = workload::metric(&status, number)?;
        ensure!(metric["value"].as_f64().unwrap_or(0.0) == errors as f64, "there were {errors} errors, not {metric}");
    }

    let server = unrelated_monitor("")?;
    server.load(endpoint, &requests)?;
    report::cost("The same while no objective wants any", server.settled_usage()?, count, "record");
    workload::verify_counts(&server.status()?, 0, count)
}

fn log_record(index: usize) -> LogRecord {
    let body = format!("The page {index} of the catalog was shown to a shopper who had signed in");
    LogRecord {
        time: homeostat::clock::now().nanos().cast_unsigned(),
        severity: if is_error(index) { 17 } else { 9 },
        body: Some(AnyValue { value: Some(any_value::Value::StringValue(body)) }),
        attributes: otlp::attributes([
            ("requirement", workload::key(index % REQUIREMENTS)),
            ("user_id", index.to_string()),
            ("latency_ms", (otlp::raw_micros(index) / 1000).to_string()),
        ]),
    }
}

fn protobuf_request(indices: Range<usize>) -> Bytes {
    let mut resource = Vec::new();
    message::encode(1, &otlp::resource(indices.start / indices.len() % 36), &mut resource);
    let mut scope = Vec::new();
    indices.for_each(|index| message::encode(2, &log_record(index), &mut scope));
    bytes::encode(2, &scope, &mut resource);
    let mut request = Vec::new();
    bytes::encode(1, &resource, &mut request);
    request.into()
}

fn json_request(indices: Range<usize>) -> Bytes {
    let text = |value: Option<AnyValue>| match value.and_then(|it| it.value) {
        Some(any_value::Value::StringValue(text)) => json!({"stringValue": text}),
        _ => json!({}),
    };
    let attributes =
        |all: Vec<KeyValue>| Vec::from_iter(all.into_iter().map(|it| json!({"key": it.key, "value": text(it.value)})));
    let resource = json!({"attributes": attributes(otlp::resource(indices.start / indices.len() % 36).attributes)});
    let records = Vec::from_iter(indices.map(log_record).map(|it| {
        json!({"timeUnixNano": it.time.to_string(), "severityNumber": it.severity, "body": text(it.body), "attributes": attributes(it.attributes)})
    }));
    json!({"resourceLogs": [{"resource": resource, "scopeLogs": [{"logRecords": records}]}]}).to_string().into()
}

pub fn statsd() -> Result<()> {
    let address = UdpSocket::bind("127.0.0.1:0")?.local_addr()?.to_string();
    let settings = format!("statsd: {{listen: '{address}'}}");
    for (what, lines, count) in
        [("Timers, 16 to a datagram", 16, EVENTS), ("Timers, one to a datagram", 1, SINGLE_LINES)]
    {
        let files = (0..REQUIREMENTS).map(|number| workload::file(number, "response_time_p95", ""));
        let server = Server::homeostat(files, &settings)?;
        send_lines(&address, count, lines)?;
        report::cost(what, server.settled_usage()?, count, "line");
        otlp::verify_all_raw(&server, count)?;
    }
    let server = unrelated_monitor(&settings)?;
    send_lines(&address, EVENTS, 16)?;
    report::cost("Timers that feed nothing, 16 to a datagram", server.settled_usage()?, EVENTS, "line");
    workload::verify_counts(&server.status()?, 0, EVENTS)
}

/// Over ten seconds at an even pace, since UDP does not wait for a reader.
fn send_lines(address: &str, count: usize, in_a_datagram: usize) -> Result<()> {
    let socket = UdpSocket::bind("127.0.0.1:0")?;
    socket.connect(address)?;
    let began = homeostat::clock::now();
    for first in (0..count).step_by(in_a_datagram) {
        let mut datagram = String::new();
        for index in first..first + in_a_datagram {
            let (millis, key) = (otlp::raw_micros(index) as f64 / 1000.0, workload::key(index % REQUIREMENTS));
            writeln!(datagram, "response.time:{millis}|ms|#service:shop,requirement:{key}")?;
        }
        servers::wait_until(began + Duration::from_secs(10).mul_f64(first as f64 / count as f64));
        socket.send(datagram.as_bytes())?;
    }
    Ok(())
}
