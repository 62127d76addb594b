//! Length-delimited `io.prometheus.client.MetricFamily` messages, with only the fields that are read.

use prost::Message;

use super::Timing;
use crate::telemetry::exponential::{BucketSpan, NativeBuckets, NativeHistogram};
use crate::telemetry::{Batch, Bucket, Histogram, Kind, Malformed, Point, ResourceScope, Time, Value, protobuf};

const GAUGE_HISTOGRAM: i32 = 5;
const MAX_METRIC_BYTES: usize = 1 << 20;

#[derive(Message)]
struct WireFamily {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(int32, tag = "3")]
    declared_type: i32,
    /// Each is decoded in its turn, so that a family of empty ones can't fill memory.
    #[prost(bytes = "vec", repeated, tag = "4")]
    metrics: Vec<Vec<u8>>,
    #[prost(string, tag = "5")]
    unit: String,
}

#[derive(Message)]
struct WireMetric {
    #[prost(message, repeated, tag = "1")]
    labels: Vec<WireLabel>,
    #[prost(message, optional, tag = "2")]
    gauge: Option<WireNumber>,
    #[prost(message, optional, tag = "3")]
    counter: Option<WireNumber>,
    #[prost(message, optional, tag = "4")]
    summary: Option<WireSummary>,
    #[prost(message, optional, tag = "5")]
    untyped: Option<WireNumber>,
    #[prost(int64, optional, tag = "6")]
    timestamp_ms: Option<i64>,
    #[prost(message, optional, tag = "7")]
    histogram: Option<WireHistogram>,
}

#[derive(Message)]
struct WireLabel {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    value: String,
}

#[derive(Message)]
struct WireNumber {
    #[prost(double, tag = "1")]
    value: f64,
    #[prost(message, optional, tag = "3")]
    created: Option<WireTimestamp>,
}

#[derive(Clone, Copy, Message)]
struct WireTimestamp {
    #[prost(int64, tag = "1")]
    seconds: i64,
    #[prost(uint32, tag = "2")]
    nanos: u32,
}

#[derive(Message)]
struct WireSummary {
    #[prost(uint64, tag = "1")]
    count: u64,
    #[prost(double, optional, tag = "2")]
    sum: Option<f64>,
    #[prost(message, repeated, tag = "3")]
    quantiles: Vec<WireQuantile>,
    #[prost(message, optional, tag = "4")]
    created: Option<WireTimestamp>,
}

#[derive(Message)]
struct WireQuantile {
    #[prost(double, tag = "1")]
    quantile: f64,
    #[prost(double, tag = "2")]
    value: f64,
}

#[derive(Message)]
struct WireHistogram {
    #[prost(uint64, tag = "1")]
    count: u64,
    #[prost(double, optional, tag = "2")]
    sum: Option<f64>,
    #[prost(message, repeated, tag = "3")]
    classic: Vec<ClassicBucket>,
    #[prost(double, tag = "4")]
    count_float: f64,
    #[prost(sint32, tag = "5")]
    schema: i32,
    #[prost(double, tag = "6")]
    zero_threshold: f64,
    #[prost(uint64, tag = "7")]
    zero_count: u64,
    #[prost(double, tag = "8")]
    zero_count_float: f64,
    #[prost(message, repeated, tag = "9")]
    negative_spans: Vec<BucketSpan>,
    #[prost(sint64, repeated, tag = "10")]
    negative_deltas: Vec<i64>,
    #[prost(double, repeated, tag = "11")]
    negative_counts: Vec<f64>,
    #[prost(message, repeated, tag = "12")]
    positive_spans: Vec<BucketSpan>,
    #[prost(sint64, repeated, tag = "13")]
    positive_deltas: Vec<i64>,
    #[prost(double, repeated, tag = "14")]
    positive_counts: Vec<f64>,
    #[prost(message, optional, tag = "15")]
    created: Option<WireTimestamp>,
}

#[derive(Message)]
struct ClassicBucket {
    #[prost(uint64, tag = "1")]
    running: u64,
    #[prost(double, tag = "2")]
    upper: f64,
    #[prost(double, tag = "4")]
    running_float: f64,
}

pub fn decode(
    mut body: &[u8],
    timing: Timing,
    batch: &mut Batch,
    resource_scope: ResourceScope,
) -> Result<(), Malformed> {
    let mut buckets = Vec::new();
    while !body.is_empty() {
        let encoded = usize::try_from(protobuf::varint(&mut body)?).ok().and_then(|length| body.split_off(..length));
        let encoded = encoded.ok_or_else(|| Malformed::because("a metric family is cut short"))?;
        let family = WireFamily::decode(protobuf::check_count(encoded)?).map_err(Malformed::because)?;
        for metric in &family.metrics {
            if metric.len() > MAX_METRIC_BYTES {
                return Err(Malformed(format!(
                    "one series of {:?} is over {} MiB",
                    family.name,
                    MAX_METRIC_BYTES >> 20
                )));
            }
            let metric = WireMetric::decode(metric.as_slice()).map_err(Malformed::because)?;
            let time = timing.time(metric.timestamp_ms.map(Time::from_millis)).map_err(Malformed::because)?;
            let mut add = |kind, quantile: Option<f64>, created: Option<WireTimestamp>, value: Value<'_>| {
                let header = batch.metric(resource_scope, &family.name, &family.unit, kind);
                for label in &metric.labels {
                    batch.label(&label.name, &label.value);
                }
                batch.label("quantile", &quantile.map(|quantile| quantile.to_string()).unwrap_or_default());
                batch.push(header, Point::since(created.and_then(WireTimestamp::time), time, value));
                batch.check_size()
            };
            for (kind, number) in
                [(Kind::Gauge, &metric.gauge), (Kind::Counter, &metric.counter), (Kind::Untyped, &metric.untyped)]
            {
                if let Some(number) = number {
                    add(kind, None, number.created, Value::Number(number.value))?;
                }
            }
            if let Some(summary) = &metric.summary {
                let totals = Histogram { count: summary.count as f64, sum: summary.sum, ..Histogram::default() };
                add(Kind::Histogram, None, summary.created, Value::Histogram(totals))?;
                for it in &summary.quantiles {
                    add(Kind::Quantile, Some(it.quantile), None, Value::Number(it.value))?;
                }
            }
            if let Some(wire) = &metric.histogram {
                let kind = if family.declared_type == GAUGE_HISTOGRAM { Kind::GaugeHistogram } else { Kind::Histogram };
                let value = wire
                    .histogram(&mut buckets)
                    .map_or_else(Value::Invalid, |it| Value::Histogram(Histogram { sum: wire.sum, ..it }));
                add(kind, None, wire.created, value)?;
            }
        }
    }
    Ok(())
}

impl WireTimestamp {
    fn time(self) -> Option<Time> {
        (self.seconds > 0).then(|| Time::from_secs(self.seconds) + std::time::Duration::from_nanos(self.nanos.into()))
    }
}

impl WireHistogram {
    fn histogram<'a>(&self, buckets: &'a mut Vec<Bucket>) -> Result<Histogram<'a>, &'static str> {
        let mut running: Vec<_> =
            self.classic.iter().map(|it| (it.upper, either(it.running_float, it.running))).collect();
        if !running.is_sorted_by(|a, b| a.0 < b.0) || running.iter().any(|(edge, _)| edge.is_nan()) {
            return Err("its bounds do not ascend");
        }
        let mut count = either(self.count_float, self.count);
        let zeros = either(self.zero_count_float, self.zero_count);
        let is_native = self.zero_threshold > 0.0
            || zeros > 0.0
            || !self.positive_spans.is_empty()
            || !self.negative_spans.is_empty();
        if is_native {
            let negative = NativeBuckets {
                spans: &self.negative_spans,
                deltas: &self.negative_deltas,
                counts: &self.negative_counts,
            };
            let positive = NativeBuckets {
                spans: &self.positive_spans,
                deltas: &self.positive_deltas,
                counts: &self.positive_counts,
            };
            count = NativeHistogram {
                schema: self.schema,
                zero: (self.zero_threshold, zeros),
                negative,
                positive,
                custom_edges: &[],
            }
            .histogram(buckets)?
            .count;
            if running.is_empty() || !self.negative_spans.is_empty() {
                return Ok(Histogram { count, buckets, exponential: true, ..Histogram::default() });
            }
            add_edges(&mut running, buckets);
        }
        Bucket::from_running(running.into_iter(), count, buckets);
        Ok(Histogram { count, buckets, exponential: is_native, ..Histogram::default() })
    }
}

/// Native and classic buckets count the same observations, so the edges of both together are
/// finer than either, and keep those that were chosen to lie on a limit.
fn add_edges(running: &mut Vec<(f64, f64)>, native: &[Bucket]) {
    let mut below = 0.0;
    for bucket in native {
        if bucket.lower > 0.0 {
            running.push((bucket.lower, below));
        }
        below += bucket.count;
        running.push((bucket.upper, below));
    }
    running.sort_by(|a, b| a.0.total_cmp(&b.0));
    running.dedup_by_key(|(edge, _)| *edge);
}

fn either(float: f64, integer: u64) -> f64 {
    if float > 0.0 { float } else { integer as f64 }
}
