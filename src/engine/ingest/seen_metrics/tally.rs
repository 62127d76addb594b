//! What a series has said so far, in a few numbers. It is evidence for a person, and never part of a verdict.

use serde::{Deserialize, Serialize};

use crate::telemetry::{Histogram, Kind, Point, Sample, Time, Value};

const MAX_EDGES: usize = 128;

/// Where a distribution can be cut exactly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Edges {
    /// At the edges that are listed.
    #[default]
    Listed,
    /// An exponential histogram has these edges at every scale from 0 up.
    PowersOfTwo,
    /// Raw values have no buckets.
    Anywhere,
}

impl Edges {
    /// The edge that a value is counted under. Of all those that a series has, few are worth keeping.
    pub fn above(self, value: f64) -> f64 {
        match self {
            Self::Listed => value,
            _ if value <= 0.0 => 0.0,
            // An edge that is worked out from a scale may be a rounding error off.
            Self::PowersOfTwo => (value.log2() - 1e-9).ceil().exp2(),
            Self::Anywhere => {
                let decade = value.log10().floor().clamp(-12.0, 300.0) as i32;
                let power = 10_f64.powi(decade.abs());
                let edges = [1.0, 2.5, 5.0, 10.0].map(|step| if decade < 0 { step / power } else { step * power });
                edges.into_iter().find(|edge| *edge >= value).unwrap_or(f64::INFINITY)
            }
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// A gauge's latest value, a total, or how many observations there were.
    pub value: f64,
    /// Of the observations. For a gauge, the most that it has risen by at once.
    pub sum: f64,
    /// Finite edges, ascending. `_bucket` lines have the count up to each, and all others the count in its bucket.
    pub buckets: Vec<(f64, f64)>,
    pub edges: Edges,
    /// The times that it covers.
    pub times: Option<(Time, Time)>,
}

impl Tally {
    pub fn bytes(&self) -> usize {
        self.buckets.capacity() * size_of::<(f64, f64)>()
    }

    /// Returns how many bytes it has grown by.
    #[inline]
    pub fn take(&mut self, sample: Sample<'_>) -> usize {
        let before = self.bytes();
        let Point { time, start, value, .. } = sample.point();
        let adds = sample.kind().is_delta() || sample.kind().is_events();
        if !adds && self.times.is_some_and(|(_, newest)| time < newest) {
            return 0;
        }
        let old_value = self.value;
        match (value, sample.bucket()) {
            (Value::Number(count), Some((_, edge))) => self.take_bucket_lines((edge, count), sample.later_buckets()),
            (Value::Number(number), None) if number.is_finite() => self.take_number(number, adds, sample.kind()),
            (Value::Histogram(histogram), _) => self.take_histogram(&histogram, adds),
            (Value::Event(event), _) if event.value.is_finite() => {
                self.edges = Edges::Anywhere;
                self.value += event.weight;
                self.sum += event.value * event.weight;
                self.count(self.edges.above(event.value), |count| *count += event.weight);
            }
            _ => return 0,
        }
        let is_total = !adds && !matches!(sample.kind(), Kind::Gauge | Kind::UpDown | Kind::Quantile);
        let start = start.filter(|start| (is_total || adds) && *start > Time::default()).unwrap_or(time).min(time);
        let earlier = self.times.filter(|_| !is_total || self.value >= old_value);
        self.times = Some(earlier.map_or((start, time), |(first, last)| (first.min(start), last.max(time))));
        self.bytes() - before
    }

    fn take_number(&mut self, number: f64, adds: bool, kind: Kind) {
        if matches!(kind, Kind::Gauge | Kind::Untyped) && self.value > 0.0 {
            self.sum = self.sum.max(number - self.value);
        }
        self.value = if adds { self.value + number } else { number };
    }

    fn take_bucket_lines(&mut self, first: (f64, f64), later: &[(f64, f64)]) {
        if self.buckets.is_empty() {
            self.buckets.reserve_exact((1 + later.len()).min(MAX_EDGES));
        }
        for &(edge, running) in std::iter::once(&first).chain(later).filter(|(_, running)| running.is_finite()) {
            if edge == f64::INFINITY {
                self.value = running;
            }
            self.count(edge, |count| *count = running);
        }
    }

    fn take_histogram(&mut self, histogram: &Histogram<'_>, adds: bool) {
        if !adds {
            (self.value, self.sum) = (0.0, 0.0);
            self.buckets.clear();
        }
        self.edges = if histogram.exponential { Edges::PowersOfTwo } else { Edges::Listed };
        self.value += histogram.count;
        self.sum += histogram.sum.filter(|sum| sum.is_finite()).unwrap_or_default();
        let mut edge = f64::NEG_INFINITY;
        for bucket in histogram.buckets {
            if bucket.upper > edge {
                edge = self.edges.above(bucket.upper);
            }
            self.count(edge, |count| *count += bucket.count);
        }
    }

    fn count(&mut self, edge: f64, change: impl FnOnce(&mut f64)) {
        let index = match self.buckets.last() {
            Some((last, _)) if *last >= edge => self.buckets.partition_point(|(known, _)| *known < edge),
            _ => self.buckets.len(),
        };
        if self.buckets.get(index).is_none_or(|(known, _)| *known != edge) {
            if !edge.is_finite() || self.buckets.len() >= MAX_EDGES {
                return;
            }
            self.buckets.insert(index, (edge, 0.0));
        }
        change(&mut self.buckets[index].1);
    }
}
