//! The data points of explicit and exponential histograms.

use super::attributes::BatchBuilder;
use super::metrics::PointHeader;
use crate::telemetry::protobuf::{WireField, each_field};
use crate::telemetry::{Bucket, Histogram, Malformed, Value, exponential};

/// One byte can stand for a bucket, which takes 24.
const MAX_BUCKETS: usize = 1 << 20;

/// Buffers that every point of a request uses in its turn.
#[derive(Default)]
pub struct HistogramBuffers {
    edges: Vec<f64>,
    counts: Vec<f64>,
    sides: [ExponentialBuckets; 2],
    buckets: Vec<Bucket>,
}

/// The negative or positive buckets of an exponential histogram.
#[derive(Default)]
struct ExponentialBuckets {
    offset: i32,
    counts: Vec<f64>,
}

impl HistogramBuffers {
    pub fn explicit<'a>(
        &mut self,
        builder: &mut BatchBuilder<'a>,
        point: &'a [u8],
    ) -> Result<(PointHeader, Value<'_>), Malformed> {
        let Self { edges, counts, buckets, .. } = self;
        let mut totals = Histogram::default();
        edges.clear();
        counts.clear();
        let header = PointHeader::read(builder, point, (9, 10, 8), |number, field| {
            match number {
                4 => totals.count = field.fixed()? as f64,
                5 => totals.sum = Some(field.double()?),
                6 => field.add_fixed(counts, |count| count as f64)?,
                7 => field.add_fixed(edges, f64::from_bits)?,
                11 => totals.min = Some(field.double()?),
                12 => totals.max = Some(field.double()?),
                _ => {}
            }
            Ok(())
        })?;
        // Some senders leave out the bucket above the last bound.
        if counts.len() == edges.len() {
            counts.push((totals.count - counts.iter().sum::<f64>()).max(0.0));
        }
        check_buckets(counts.len())?;
        if counts.len() != edges.len() + 1 {
            return Ok((header, Value::Invalid("it must have one bucket more than it has bounds")));
        }
        if !Bucket::are_edges(edges) {
            return Ok((header, Value::Invalid("its bounds do not ascend")));
        }
        Bucket::between(edges, counts.iter().copied(), buckets);
        // SDKs that record without a lock can export a count that is a little off the buckets' total.
        Ok((header, Value::Histogram(Histogram { count: counts.iter().sum(), buckets, ..totals })))
    }

    pub fn exponential<'a>(
        &mut self,
        builder: &mut BatchBuilder<'a>,
        point: &'a [u8],
    ) -> Result<(PointHeader, Value<'_>), Malformed> {
        let mut totals = Histogram::default();
        let mut scale = 0;
        let mut zero = (0.0, 0.0);
        let [negative, positive] = self.sides.each_mut().map(ExponentialBuckets::cleared);
        let header = PointHeader::read(builder, point, (1, 10, 11), |number, field| match number {
            5 => field.double().map(|sum| totals.sum = Some(sum)),
            6 => field.zigzag().map(|sent| scale = sent),
            7 => field.fixed().map(|count| zero.1 = count as f64),
            8 => positive.read(field),
            9 => negative.read(field),
            12 => field.double().map(|min| totals.min = Some(min)),
            13 => field.double().map(|max| totals.max = Some(max)),
            14 => field.double().map(|threshold| zero.0 = threshold),
            _ => Ok(()),
        })?;
        let histogram = exponential::histogram(scale, negative.buckets(), zero, positive.buckets(), &mut self.buckets);
        let with_totals = |it| Value::Histogram(Histogram { sum: totals.sum, min: totals.min, max: totals.max, ..it });
        Ok((header, histogram.map_or_else(Value::Invalid, with_totals)))
    }
}

impl ExponentialBuckets {
    fn cleared(&mut self) -> &mut Self {
        self.offset = 0;
        self.counts.clear();
        self
    }

    fn read(&mut self, side: WireField<'_>) -> Result<(), Malformed> {
        each_field(side.bytes()?, |number, field| match number {
            1 => field.zigzag().map(|offset| self.offset = offset),
            2 => field.each_integer(|count| check_buckets(self.counts.len()).map(|()| self.counts.push(count as f64))),
            _ => Ok(()),
        })
    }

    /// OTLP numbers a bucket by its lower edge.
    fn buckets(&self) -> impl Iterator<Item = (i64, f64)> {
        (i64::from(self.offset) + 1..).zip(self.counts.iter().copied())
    }
}

#[inline]
fn check_buckets(count: usize) -> Result<(), Malformed> {
    if count > MAX_BUCKETS { Err(Malformed(format!("a histogram has over {MAX_BUCKETS} buckets"))) } else { Ok(()) }
}
