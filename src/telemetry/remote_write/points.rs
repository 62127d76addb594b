//! Samples and native histograms, which both versions encode alike.

use prost::Message;

use crate::telemetry::exponential::{BucketSpan, NativeBuckets, NativeHistogram};
use crate::telemetry::protobuf::each_field;
use crate::telemetry::{Bucket, Histogram, Malformed, Point, Time, Value};

const STALE_MARKER: u64 = 0x7ff0_0000_0000_0002;
const HINT_RESET: i32 = 1;
const HINT_GAUGE: i32 = 3;

pub fn start(millis: i64) -> Option<Time> {
    (millis != 0).then(|| Time::from_millis(millis))
}

#[inline(always)]
pub fn sample(message: &[u8]) -> Result<Point<'static>, Malformed> {
    let mut bits = 0;
    let mut millis = 0;
    let mut start_millis = 0;
    each_field(message, |number, field| {
        match number {
            1 => bits = field.fixed()?,
            2 => millis = field.integer()?.cast_signed(),
            3 => start_millis = field.integer()?.cast_signed(),
            _ => {}
        }
        Ok(())
    })?;
    let value = if bits == STALE_MARKER { Value::Stale } else { Value::Number(f64::from_bits(bits)) };
    Ok(Point::since(start(start_millis), Time::from_millis(millis), value))
}

/// If `fields` is one sample with a value and then a timestamp: the value, and the timestamp's bytes.
#[inline(always)]
pub fn value_and_timestamp(fields: &[u8]) -> Option<(f64, &[u8])> {
    // The keys of the field `samples`, and of a sample's `value`. A zero is left out.
    let [0x12, length, sample @ ..] = fields else { return None };
    let (value, timestamp_bytes) = match sample {
        [0x09, rest @ ..] => {
            rest.split_first_chunk().map(|(bytes, timestamp_bytes)| (f64::from_le_bytes(*bytes), timestamp_bytes))?
        }
        timestamp_bytes => (0.0, timestamp_bytes),
    };
    // A timestamp takes seven bytes, which leaves no room for a second value.
    (usize::from(*length) == sample.len() && timestamp_bytes.len() <= 7).then_some((value, timestamp_bytes))
}

#[derive(Message)]
pub struct RemoteHistogram {
    #[prost(double, tag = "3")]
    sum: f64,
    #[prost(sint32, tag = "4")]
    schema: i32,
    #[prost(double, tag = "5")]
    zero_threshold: f64,
    #[prost(uint64, tag = "6")]
    zero_count: u64,
    #[prost(double, tag = "7")]
    zero_count_float: f64,
    #[prost(message, repeated, tag = "8")]
    negative_spans: Vec<BucketSpan>,
    #[prost(sint64, repeated, tag = "9")]
    negative_deltas: Vec<i64>,
    #[prost(double, repeated, tag = "10")]
    negative_counts: Vec<f64>,
    #[prost(message, repeated, tag = "11")]
    positive_spans: Vec<BucketSpan>,
    #[prost(sint64, repeated, tag = "12")]
    positive_deltas: Vec<i64>,
    #[prost(double, repeated, tag = "13")]
    positive_counts: Vec<f64>,
    #[prost(int32, tag = "14")]
    reset_hint: i32,
    #[prost(int64, tag = "15")]
    timestamp: i64,
    #[prost(double, repeated, tag = "16")]
    custom_edges: Vec<f64>,
    #[prost(int64, tag = "17")]
    start: i64,
}

impl RemoteHistogram {
    pub fn is_gauge(&self) -> bool {
        self.reset_hint == HINT_GAUGE
    }

    pub fn point<'a>(&self, buckets: &'a mut Vec<Bucket>) -> Point<'a> {
        let native = NativeHistogram {
            schema: self.schema,
            zero: (self.zero_threshold, self.zero_count as f64 + self.zero_count_float),
            negative: NativeBuckets {
                spans: &self.negative_spans,
                deltas: &self.negative_deltas,
                counts: &self.negative_counts,
            },
            positive: NativeBuckets {
                spans: &self.positive_spans,
                deltas: &self.positive_deltas,
                counts: &self.positive_counts,
            },
            custom_edges: &self.custom_edges,
        };
        let value = match self.sum.to_bits() {
            STALE_MARKER => Value::Stale,
            _ => native
                .histogram(buckets)
                .map_or_else(Value::Invalid, |it| Value::Histogram(Histogram { sum: Some(self.sum), ..it })),
        };
        // A reset that only the hint shows is told to the engine as a new start.
        let restart = (self.reset_hint == HINT_RESET).then(|| self.timestamp.saturating_sub(1));
        Point::since(start(self.start).or(restart.and_then(start)), Time::from_millis(self.timestamp), value)
    }
}
