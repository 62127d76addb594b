//! OTLP, in protobuf and in JSON.

mod attributes;
mod histograms;
mod logs;
mod metrics;
mod traces;

use std::borrow::Cow;
use std::sync::LazyLock;

use prost::Message;
use prost_reflect::{DescriptorPool, DeserializeOptions, DynamicMessage, MessageDescriptor};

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

impl Signal {
    fn descriptor(self) -> Result<MessageDescriptor, Malformed> {
        static SCHEMA: LazyLock<Option<DescriptorPool>> =
            LazyLock::new(|| DescriptorPool::decode(opentelemetry_proto::DESCRIPTORS).ok());
        let name = match self {
            Self::Metrics => "opentelemetry.proto.collector.metrics.v1.ExportMetricsServiceRequest",
            Self::Traces => "opentelemetry.proto.collector.trace.v1.ExportTraceServiceRequest",
            Self::Logs(_) => "opentelemetry.proto.collector.logs.v1.ExportLogsServiceRequest",
        };
        let descriptor = SCHEMA.as_ref().and_then(|schema| schema.get_message_by_name(name));
        descriptor.ok_or_else(|| Malformed(format!("this build has no schema for {name}")))
    }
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
    let request = || as_protobuf(body, encoding, signal);
    match signal {
        Signal::Metrics => metrics::decode(&request()?, batch),
        Signal::Traces => traces::decode(&request()?, encoding, batch),
        Signal::Logs(options) => logs::decode(body, encoding, options, batch),
    }
}

/// Reads JSON by reflection: opentelemetry-proto's own reader drops metrics that it can't follow.
fn as_protobuf(body: &[u8], encoding: Encoding, signal: Signal) -> Result<Cow<'_, [u8]>, Malformed> {
    if encoding == Encoding::Protobuf {
        return Ok(body.into());
    }
    let options = DeserializeOptions::new().deny_unknown_fields(false);
    let mut json = serde_json::Deserializer::from_slice(body);
    let message = DynamicMessage::deserialize_with_options(signal.descriptor()?, &mut json, &options);
    message.and_then(|message| json.end().map(|()| message.encode_to_vec().into())).map_err(Malformed::because)
}

/// OTLP leaves an unknown time at zero.
fn time(nanos: u64) -> Option<Time> {
    (nanos != 0).then(|| Time::from_nanos(i64::try_from(nanos).unwrap_or(i64::MAX)))
}
