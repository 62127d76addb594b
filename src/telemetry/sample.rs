//! What a sample can say, whatever protocol carried it.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use super::Time;

/// A 128-bit digest of a series' name and labels, the same in every run and for any label order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SeriesId(u64, u64);

impl SeriesId {
    /// Stands for the label `le`, whatever its value.
    pub(super) const ANY_EDGE: Self = Self(0x9e37_79b9_7f4a_7c15, 0xc2b2_ae3d_27d4_eb4f);

    #[must_use]
    pub fn with(self, label: &str, value: &str) -> Self {
        self.and(NameId::of(label).with(value))
    }

    /// Tells apart ids that differ in something other than a label.
    #[must_use]
    pub fn with_code(self, code: u8) -> Self {
        self.with("__code__", char::from(code).encode_utf8(&mut [0; 2]))
    }

    #[inline]
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        Self(self.0.wrapping_add(other.0), self.1.wrapping_add(other.1))
    }

    pub fn halves(self) -> [u64; 2] {
        [self.0, self.1]
    }

    #[inline]
    pub(super) fn without(self, other: Self) -> Self {
        Self(self.0.wrapping_sub(other.0), self.1.wrapping_sub(other.1))
    }

    /// Sets the labels so far apart from those that are added after.
    pub(super) fn nested(self) -> Self {
        Self(self.1.rotate_left(17), self.0.rotate_left(41))
    }
}

/// A digest of a label's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NameId(u64);

impl NameId {
    pub fn of(name: &str) -> Self {
        Self(xxh3_64(name.as_bytes()))
    }

    pub(super) fn with(self, value: &str) -> SeriesId {
        let digest = xxh3_128_with_seed(value.as_bytes(), self.0);
        SeriesId((digest >> 64) as u64, digest as u64)
    }
}

/// An OTLP resource, a scrape target, or a `job` and `instance`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SenderId(pub(super) SeriesId);

impl SenderId {
    pub fn digest(self) -> SeriesId {
        self.0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Protocol {
    Otlp,
    Scrape,
    RemoteWrite,
    /// Remote write straight from k6, whose totals all start with the test.
    K6RemoteWrite,
    Push,
    /// Prometheus text or k6 output from a file.
    Recording,
    Statsd,
}

impl Protocol {
    pub fn name(self) -> &'static str {
        match self {
            Self::Otlp => "OTLP",
            Self::Scrape => "scrape",
            Self::RemoteWrite => "remote write",
            Self::K6RemoteWrite => "k6's remote write",
            Self::Push => "push",
            Self::Recording => "recording",
            Self::Statsd => "StatsD",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Gauge,
    /// A level that adds up over series: OTLP's cumulative sum that is not monotonic.
    UpDown,
    /// Changes to a level that is itself never sent. A Collector's StatsD counters arrive like this too.
    DeltaUpDown,
    Counter,
    DeltaCounter,
    Histogram,
    DeltaHistogram,
    /// One quantile of a summary, named by the label `quantile`.
    Quantile,
    /// A `_bucket`, `_sum` or `_count` line of a Prometheus histogram or summary.
    Part,
    /// Prometheus data whose type nobody declared.
    Untyped,
    /// A distribution of what is there now, such as the ages of a queue's items.
    GaugeHistogram,
    /// One measurement at a time: a span's duration, a StatsD timer, or a point of a k6 Trend.
    Measurements,
    /// Amounts to add up: log records, or a counter of StatsD or k6.
    Increments,
    /// Zeros and ones: a k6 Rate.
    Flags,
    /// A custom metric in k6's CSV, which could be any of its types.
    UntypedEvents,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gauge | Self::UpDown => "gauge",
            Self::Counter | Self::DeltaCounter | Self::DeltaUpDown | Self::Part | Self::Increments => "counter",
            Self::Histogram | Self::DeltaHistogram => "histogram",
            Self::GaugeHistogram => "gauge histogram",
            Self::Quantile => "summary",
            Self::Untyped | Self::UntypedEvents => "untyped series",
            Self::Measurements => "raw series",
            Self::Flags => "k6 rate",
        }
    }

    /// Whether its points are single events, several of which may share a timestamp.
    pub fn is_events(self) -> bool {
        matches!(self, Self::Measurements | Self::Increments | Self::Flags | Self::UntypedEvents)
    }

    pub fn is_histogram(self) -> bool {
        matches!(self, Self::Histogram | Self::DeltaHistogram)
    }

    pub fn is_delta(self) -> bool {
        matches!(self, Self::DeltaCounter | Self::DeltaHistogram | Self::DeltaUpDown)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point<'a> {
    pub time: Time,
    /// When counting began, where the sender says so.
    pub start: Option<Time>,
    /// Whether that is only when the sender's process began.
    pub start_is_of_process: bool,
    pub value: Value<'a>,
}

impl<'a> Point<'a> {
    pub fn at(time: Time, value: Value<'a>) -> Self {
        Self::since(None, time, value)
    }

    pub fn since(start: Option<Time>, time: Time, value: Value<'a>) -> Self {
        Self { time, start, start_is_of_process: false, value }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Number(f64),
    Histogram(Histogram<'a>),
    Event(Event),
    /// The series has ended.
    Stale,
    /// A point that breaks its protocol's rules, in a request that is otherwise sound.
    Invalid(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Event {
    pub value: f64,
    /// How many events it stands for, where they are sampled.
    pub weight: f64,
    /// A digest of its trace, whose spans are all sampled as one.
    pub trace: u32,
    /// What tells a repeat from another event at the same time.
    pub id: Option<u64>,
    /// A digest of the name of the attribute that `value` was read from. 0 for the event's own value.
    pub attribute: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Histogram<'a> {
    pub count: f64,
    pub sum: Option<f64>,
    pub min: Option<f64>,
    pub max: Option<f64>,
    /// Ascending and disjoint. Empty when only the totals are known, as in a summary.
    pub buckets: &'a [Bucket],
    /// Whether the edges grow by a factor, so that estimates interpolate on a log scale.
    pub exponential: bool,
}

/// How many observations fell in (`lower`, `upper`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bucket {
    pub lower: f64,
    pub upper: f64,
    pub count: f64,
}

impl Bucket {
    /// An empty one, from a `vmrange` such as `8.799e-02...1.000e-01`.
    pub fn of_range(range: &str) -> Option<Self> {
        let (lower, upper) = range.split_once("...")?;
        Some(Self { lower: lower.parse().ok()?, upper: upper.parse().ok()?, count: 0.0 })
            .filter(|it| it.lower <= it.upper)
    }

    pub fn are_edges(edges: &[f64]) -> bool {
        edges.is_sorted_by(|a, b| a < b) && edges.first().is_none_or(|only| !only.is_nan())
    }

    /// Fills `buckets` from Prometheus's running counts up to each edge, ascending, out of `count`.
    pub fn from_running(running: impl Iterator<Item = (f64, f64)>, count: f64, buckets: &mut Vec<Self>) {
        buckets.clear();
        let mut lower = f64::NEG_INFINITY;
        let mut below = 0.0;
        for (upper, running) in running {
            let running = running.min(count).max(below);
            buckets.push(Self { lower, upper, count: running - below });
            lower = upper;
            below = running;
        }
        if !buckets.is_empty() && lower < f64::INFINITY {
            buckets.push(Self { lower, upper: f64::INFINITY, count: count - below });
        }
    }

    /// Fills `buckets` with those that `edges` cut the number line into: one more than there are edges.
    pub fn between(edges: &[f64], counts: impl Iterator<Item = f64>, buckets: &mut Vec<Self>) {
        let mut lower = f64::NEG_INFINITY;
        buckets.clear();
        buckets.extend((0..edges.len() + 1).zip(counts).map(|(index, count)| {
            let upper = edges.get(index).copied().unwrap_or(f64::INFINITY);
            Self { lower: std::mem::replace(&mut lower, upper), upper, count }
        }));
    }
}
