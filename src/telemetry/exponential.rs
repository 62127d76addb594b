//! Exponential buckets: OTLP's, and the native histograms of Prometheus.

use super::{Bucket, Histogram};

/// Prometheus's schema for a native histogram with edges of its own.
const CUSTOM_EDGES: i32 = -53;
/// Prometheus's default zero threshold, 2⁻¹²⁸, only stands for zero itself.
const NEGLIGIBLE: f64 = 1e-38;

/// Each side gives (index, count), ascending, where index i ends at 2^(i·2^−scale). `zero` is the
/// zero bucket's threshold and count.
pub fn histogram(
    scale: i32,
    negative: impl Iterator<Item = (i64, f64)>,
    (threshold, zeros): (f64, f64),
    positive: impl Iterator<Item = (i64, f64)>,
    buckets: &mut Vec<Bucket>,
) -> Result<Histogram<'_>, &'static str> {
    if !(-16..=40).contains(&scale) || !(0.0..f64::INFINITY).contains(&threshold) {
        return Err("its scale or zero threshold is out of range");
    }
    // The exponent is exact, so an edge that two scales share is the same float in both.
    let edge = |index: i64| (index as f64 * f64::from(-scale).exp2()).exp2();
    let inner_edge = |index: i64| edge(index - 1).min(f64::MAX);
    buckets.clear();
    buckets.extend(negative.filter(|(_, count)| *count != 0.0).map(|(index, count)| Bucket {
        lower: -edge(index),
        upper: -inner_edge(index),
        count,
    }));
    buckets.reverse();
    let threshold = if threshold < NEGLIGIBLE { 0.0 } else { threshold };
    buckets.push(Bucket { lower: if buckets.is_empty() { 0.0 } else { -threshold }, upper: threshold, count: zeros });
    buckets.extend(positive.filter(|(_, count)| *count != 0.0).map(|(index, count)| Bucket {
        lower: inner_edge(index),
        upper: edge(index),
        count,
    }));
    counted(buckets, true)
}

fn counted(buckets: &[Bucket], exponential: bool) -> Result<Histogram<'_>, &'static str> {
    if !buckets.iter().all(|bucket| (0.0..f64::INFINITY).contains(&bucket.count)) {
        return Err("a bucket's count is negative or not a number");
    }
    Ok(Histogram {
        count: buckets.iter().map(|bucket| bucket.count).sum(),
        buckets,
        exponential,
        ..Histogram::default()
    })
}

/// A run of neighbouring buckets. Its offset counts from the end of the run before.
#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct BucketSpan {
    #[prost(sint32, tag = "1")]
    pub offset: i32,
    #[prost(uint32, tag = "2")]
    pub length: u32,
}

/// The positive or negative buckets of a native histogram. It has deltas or counts, not both.
#[derive(Clone, Copy)]
pub struct NativeBuckets<'a> {
    pub spans: &'a [BucketSpan],
    pub deltas: &'a [i64],
    pub counts: &'a [f64],
}

impl NativeBuckets<'_> {
    fn buckets(self) -> Result<impl Iterator<Item = (i64, f64)>, &'static str> {
        let length: u64 = self.spans.iter().map(|span| u64::from(span.length)).sum();
        let has_both = !self.deltas.is_empty() && !self.counts.is_empty();
        if has_both
            || length != (self.deltas.len() + self.counts.len()) as u64
            || self.spans.iter().skip(1).any(|span| span.offset < 0)
        {
            return Err("its spans do not fit its buckets");
        }
        let runs = self.spans.iter().scan(0_i64, |end, span| {
            let start = *end + i64::from(span.offset);
            *end = start + i64::from(span.length);
            Some(start..*end)
        });
        let from_deltas = self.deltas.iter().scan(0_i64, |count, delta| {
            *count = count.saturating_add(*delta);
            Some(*count as f64)
        });
        Ok(runs.flatten().zip(from_deltas.chain(self.counts.iter().copied())))
    }
}

/// A native histogram, as remote write and protobuf exposition both carry it.
pub struct NativeHistogram<'a> {
    pub schema: i32,
    pub zero: (f64, f64),
    pub negative: NativeBuckets<'a>,
    pub positive: NativeBuckets<'a>,
    pub custom_edges: &'a [f64],
}

impl NativeHistogram<'_> {
    pub fn histogram<'b>(&self, buckets: &'b mut Vec<Bucket>) -> Result<Histogram<'b>, &'static str> {
        if self.schema != CUSTOM_EDGES {
            return histogram(self.schema, self.negative.buckets()?, self.zero, self.positive.buckets()?, buckets);
        }
        if !Bucket::are_edges(self.custom_edges) {
            return Err("its bounds do not ascend");
        }
        Bucket::between(self.custom_edges, std::iter::repeat(0.0), buckets);
        for (index, count) in self.positive.buckets()? {
            let bucket = usize::try_from(index).ok().and_then(|index| buckets.get_mut(index));
            bucket.ok_or("it has more buckets than bounds")?.count = count;
        }
        counted(buckets, false)
    }
}
