//! OTLP, in protobuf and in JSON.

mod attributes;
mod histograms;
mod json_logs;
mod logs;
mod metrics;
mod traces;

use std::borrow::Cow;
use std::sync::LazyLock;

use prost::Message;
use prost_reflect::{DescriptorPool, DeserializeOptions, DynamicMessage, MessageDescriptor};
use serde::Deserializer;

pub use logs::{LOG_RECORDS, LogOptions};

use super::{Batch, Malformed, Protocol, Time};

const MAX_JSON_BYTES: usize = 128 << 20;
/// About what a value takes that is read by reflection.
const JSON_VALUE_BYTES: usize = 160;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Protobuf,
    Json,
}

#[derive(Clone, Copy, Debug)]
pub enum Signal {
    Metrics,
    Traces,
    Logs(LogOptions),
}

/// `name` is what follows `opentelemetry.proto.`.
fn descriptor(name: &str) -> Result<MessageDescriptor, Malformed> {
    static SCHEMA: LazyLock<Option<DescriptorPool>> =
        LazyLock::new(|| DescriptorPool::decode(opentelemetry_proto::DESCRIPTORS).ok());
    let found = SCHEMA.as_ref().and_then(|schema| schema.get_message_by_name(&format!("opentelemetry.proto.{name}")));
    found.ok_or_else(|| Malformed(format!("this build has no schema for {name}")))
}

/// Refuses JSON that would take too much to read. Two bytes of it can stand for a struct of hundreds.
pub fn check_size(body: &[u8], encoding: Encoding) -> Result<(), Malformed> {
    let values = || memchr::memchr2_iter(b',', b'{', body).count();
    let is_too_much = encoding == Encoding::Json && values() * JSON_VALUE_BYTES > MAX_JSON_BYTES;
    if is_too_much { Err(Malformed::too_much(MAX_JSON_BYTES)) } else { Ok(()) }
}

pub fn decode_metrics(body: &[u8], encoding: Encoding) -> Result<Batch, Malformed> {
    let mut batch = Batch::new(Protocol::Otlp);
    decode(body, encoding, Signal::Metrics, &mut batch).map(|()| batch)
}

pub fn decode_traces(body: &[u8], encoding: Encoding) -> Result<Batch, Malformed> {
    let mut batch = Batch::new(Protocol::Otlp);
    decode(body, encoding, Signal::Traces, &mut batch).map(|()| batch)
}

pub fn decode_logs(body: &[u8], encoding: Encoding, options: LogOptions) -> Result<Batch, Malformed> {
    let mut batch = Batch::new(Protocol::Otlp);
    decode(body, encoding, Signal::Logs(options), &mut batch).map(|()| batch)
}

pub fn decode(body: &[u8], encoding: Encoding, signal: Signal, batch: &mut Batch) -> Result<(), Malformed> {
    let request = |name| as_protobuf(body, encoding, name);
    match signal {
        Signal::Metrics => metrics::decode(&request("collector.metrics.v1.ExportMetricsServiceRequest")?, batch),
        Signal::Traces => traces::decode(&request("collector.trace.v1.ExportTraceServiceRequest")?, encoding, batch),
        Signal::Logs(options) => logs::decode(body, encoding, options, batch),
    }
}

fn as_protobuf<'a>(body: &'a [u8], encoding: Encoding, name: &str) -> Result<Cow<'a, [u8]>, Malformed> {
    if encoding == Encoding::Protobuf {
        return Ok(body.into());
    }
    let mut json = serde_json::Deserializer::from_slice(body);
    let message = reflected(&descriptor(name)?, &mut json);
    message.and_then(|message| json.end().map(|()| message.into())).map_err(Malformed::because)
}

/// Reads JSON by reflection: opentelemetry-proto's own reader drops metrics that it can't follow.
fn reflected<'de, D: Deserializer<'de>>(descriptor: &MessageDescriptor, json: D) -> Result<Vec<u8>, D::Error> {
    let options = DeserializeOptions::new().deny_unknown_fields(false);
    DynamicMessage::deserialize_with_options(descriptor.clone(), json, &options).map(|it| it.encode_to_vec())
}

/// OTLP leaves an unknown time at zero.
fn time(nanos: u64) -> Option<Time> {
    (nanos != 0).then(|| Time::from_nanos(i64::try_from(nanos).unwrap_or(i64::MAX)))
}
