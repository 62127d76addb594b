//! What a window holds of each thirtieth of its length.

use std::time::Duration;

use super::bucket_counts::BucketCounts;
use super::event_counts::EventCounts;
use super::guess::Guess;
use super::increase::Increase;
use super::sketch::Sketch;
use super::units::Converter;
use crate::engine::snapshot::saved_struct;
use crate::objective::{Contribution, Measure};
use crate::telemetry::unit::Scale;
use crate::telemetry::{Bucket, Histogram, Time};

/// What came in one thirtieth of a window. Numbers are in the threshold's unit.
#[derive(Clone, Debug, Default)]
pub struct Slice {
    pub(super) until: Time,
    pub newest: Time,
    pub coverage: Coverage,
    /// Points of gauges whose latest value is used.
    pub points: f64,
    /// Observations or events.
    pub count: f64,
    /// What they add up to. NaN where a histogram has no sum.
    pub sum: f64,
    /// For a ratio: the events known to be marked, and those that may be. Otherwise `unclear` may not be selected.
    pub marked: f64,
    pub unclear: f64,
    /// Observations of which only the number is known.
    pub unbucketed: f64,
    pub extremes: Extremes,
    pub buckets: BucketCounts,
    pub is_exponential: bool,
    pub cells: Sketch,
    /// Its events that the budget has not been given yet.
    pub unbooked: EventCounts,
    /// Most slices have none.
    pub(super) guesses: Option<Box<Guesses>>,
}

/// What a slice holds besides, if each guess is right.
#[derive(Clone, Debug, Default)]
pub struct Guesses {
    all: Vec<(Guess, Slice)>,
}

/// The time that increases were counted over.
#[derive(Clone, Copy, Debug)]
pub struct Coverage {
    pub from: Time,
    pub to: Time,
    /// Summed over all series.
    pub total: Duration,
    pub(super) increases: u32,
    /// The longest usual interval among them.
    pub interval: Duration,
}

impl Default for Coverage {
    fn default() -> Self {
        Self { from: Time::MAX, to: Time::MIN, total: Duration::ZERO, increases: 0, interval: Duration::ZERO }
    }
}

impl Coverage {
    pub fn of(slices: &[Slice]) -> Self {
        slices.iter().fold(Self::default(), |all, slice| all.merge(slice.coverage))
    }

    #[must_use]
    pub fn merge(self, other: Self) -> Self {
        Self {
            from: self.from.min(other.from),
            to: self.to.max(other.to),
            total: self.total.saturating_add(other.total),
            increases: self.increases.saturating_add(other.increases),
            interval: self.interval.max(other.interval),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Extremes {
    /// No observation lies outside these.
    pub floor: f64,
    pub ceiling: f64,
    /// These were observed. They are infinite, the wrong way round, where none is known.
    pub least: f64,
    pub most: f64,
    /// Whether the first bucket may hold negative values.
    pub goes_negative: bool,
}

impl Default for Extremes {
    fn default() -> Self {
        let high = f64::INFINITY;
        let low = f64::NEG_INFINITY;
        Self { floor: high, ceiling: low, least: high, most: low, goes_negative: false }
    }
}

impl Extremes {
    #[must_use]
    pub fn merge(self, other: Self) -> Self {
        Self {
            floor: self.floor.min(other.floor),
            ceiling: self.ceiling.max(other.ceiling),
            least: self.least.min(other.least),
            most: self.most.max(other.most),
            goes_negative: self.goes_negative || other.goes_negative,
        }
    }
}

impl Slice {
    /// Gives up its spare room, and returns the buckets for the next slice.
    pub(super) fn finish(&mut self) -> BucketCounts {
        self.cells.shrink();
        self.buckets.successor()
    }

    pub fn guessed(&self) -> &[(Guess, Self)] {
        self.guesses.as_ref().map_or(&[], |it| &it.all)
    }

    pub fn guessing(&mut self, guess: Guess) -> &mut Self {
        let all = &mut self.guesses.get_or_insert_default().all;
        let index = all.iter().position(|(known, _)| *known == guess).unwrap_or(all.len());
        if index == all.len() {
            all.reserve_exact(1);
            all.push((guess, Self::default()));
        }
        &mut all[index].1
    }

    /// Counts what was held on a guess.
    pub fn confirm(&mut self, guess: Guess) {
        let confirmed = self.guesses.as_mut().and_then(|it| it.all.extract_if(.., |(known, _)| *known == guess).next());
        if let Some((_, confirmed)) = confirmed {
            self.merge(&confirmed);
        }
    }

    pub(super) fn take_limits(&mut self, limits: &[f64]) {
        self.cells.take_limits(limits);
        self.guesses.iter_mut().flat_map(|it| &mut it.all).for_each(|(_, guessed)| guessed.take_limits(limits));
    }

    pub fn cover(&mut self, from: Time, to: Time, usual_interval: Option<Duration>) {
        let total = to.since(from);
        self.coverage =
            self.coverage.merge(Coverage { from, to, total, increases: 1, interval: usual_interval.unwrap_or(total) });
    }

    /// With `limits`, the value's place in the distribution is kept too.
    pub fn observe(&mut self, value: f64, weight: f64, limits: Option<&[f64]>) {
        self.count += weight;
        self.sum += value * weight;
        let extremes = Extremes { floor: value, ceiling: value, least: value, most: value, goes_negative: false };
        self.extremes = self.extremes.merge(extremes);
        if let Some(limits) = limits {
            self.cells.add(value, weight, limits);
        }
    }

    /// Also gives `each` the occupied buckets, in the threshold's unit.
    #[inline]
    pub fn add_histogram(&mut self, increase: &Increase<'_>, converter: Converter<'_>, mut each: impl FnMut(Bucket)) {
        let data = &increase.data;
        if data.count <= 0.0 {
            return;
        }
        let occupied = || data.buckets.iter().filter(|bucket| bucket.count > 0.0);
        // Some exporters send zeros for a minimum, maximum or sum that they did not record.
        let max = data.max.filter(|max| occupied().next_back().is_none_or(|top| *max > top.lower || *max == top.upper));
        let min = data.min.filter(|min| occupied().next().is_none_or(|bottom| *min <= bottom.upper));
        let least_sum: f64 = occupied().map(|bucket| bucket.lower * bucket.count).sum();
        let sum = data.sum.filter(|sum| *sum >= least_sum || data.buckets.is_empty());
        let min = min.map(|min| converter.value(min));
        let max = max.map(|max| converter.value(max));
        self.count += data.count;
        self.sum += sum.map_or(f64::NAN, |sum| converter.scale.roughly(sum));
        self.extremes = self.extremes.merge(Extremes {
            floor: min.unwrap_or(f64::NEG_INFINITY),
            ceiling: max.unwrap_or(f64::INFINITY),
            least: min.filter(|_| increase.has_min).unwrap_or(f64::INFINITY),
            most: max.filter(|_| increase.has_max).unwrap_or(f64::NEG_INFINITY),
            goes_negative: min.or(sum).is_some_and(|number| number < 0.0),
        });
        self.is_exponential |= data.exponential;
        // A bucket usually starts where the one before ends, so its edge is converted once.
        let mut last = (f64::NAN, f64::NAN);
        let mut adding = self.buckets.adding();
        for bucket in occupied() {
            let lower = if bucket.lower == last.0 { last.1 } else { converter.edge(bucket.lower) };
            last = (bucket.upper, converter.edge(bucket.upper));
            let bucket = Bucket { lower, upper: last.1, count: bucket.count };
            each(bucket);
            adding.add(bucket);
        }
        adding.finish();
    }

    /// Adds the events that another slice has counted.
    pub fn add_counted(&mut self, other: &Self) {
        self.coverage = self.coverage.merge(other.coverage);
        self.count += other.count;
        self.sum += other.sum;
        self.marked += other.marked;
        self.unclear += other.unclear;
    }

    /// Adds all that another slice holds.
    pub fn merge(&mut self, other: &Self) {
        self.add_counted(other);
        self.points += other.points;
        self.unbucketed += other.unbucketed;
        self.extremes = self.extremes.merge(other.extremes);
        self.is_exponential |= other.is_exponential;
        self.unbooked += other.unbooked;
        self.cells.merge(&other.cells);
        for (guess, guessed) in other.guessed() {
            self.guessing(*guess).merge(guessed);
        }
        let mut adding = self.buckets.adding();
        for bucket in other.buckets.occupied() {
            adding.add(bucket);
        }
        adding.finish();
    }

    pub fn add_events(&mut self, contribution: Contribution, data: &Histogram<'_>, scale: Scale) {
        // A histogram may be on both sides of a quotient, and only its sum has the unit.
        let scale_of = |it| if it == Measure::Amount || contribution.marked.is_none() { scale } else { Scale::ONE };
        if let Some(total) = contribution.total {
            let (amount, _) = measure(total, data);
            let scale = scale_of(total);
            self.count += if total == Measure::Amount { data.count } else { amount };
            self.sum += scale.roughly(amount);
            self.unclear += if contribution.is_unclear { scale.roughly(amount) } else { 0.0 };
        } else if contribution.is_unclear {
            self.unclear += data.count;
        }
        if let Some(marked) = contribution.marked {
            let (amount, unclear) = measure(marked, data);
            self.marked += scale_of(marked).roughly(amount);
            self.unclear += unclear;
        }
    }
}

/// How much is certainly counted, and how much more may be.
fn measure(measure: Measure, data: &Histogram<'_>) -> (f64, f64) {
    match measure {
        Measure::Amount => (data.sum.unwrap_or(if data.count > 0.0 { f64::NAN } else { 0.0 }), 0.0),
        Measure::MinusAmount => (-data.sum.unwrap_or_default(), 0.0),
        Measure::Count => (data.count, 0.0),
        Measure::Ones => (data.sum.filter(|sum| [0.0, 1.0].contains(sum)).unwrap_or(f64::NAN), 0.0),
        Measure::Zeros => (data.count - data.sum.unwrap_or_default(), 0.0),
        Measure::RangeUpTo(edge) => {
            let (below, astride) = self::measure(Measure::UpTo(edge), data);
            (below, astride - data.count)
        }
        Measure::Apdex(edge) => halves([edge, edge * 4.0].map(|it| self::measure(Measure::UpTo(it), data))),
        Measure::RangeApdex(edge) => halves([edge, edge * 4.0].map(|it| self::measure(Measure::RangeUpTo(it), data))),
        Measure::UpTo(_) if data.buckets.is_empty() => (0.0, data.count),
        Measure::UpTo(edge) => data.buckets.iter().fold((0.0, 0.0), |(below, astride), bucket| {
            let snapped = |bound| super::units::snap(bound, &[edge]);
            match (snapped(bucket.lower) < edge, snapped(bucket.upper) <= edge) {
                (_, true) => (below + bucket.count, astride),
                (true, false) => (below, astride + bucket.count),
                (false, false) => (below, astride),
            }
        }),
    }
}

fn halves([a, b]: [(f64, f64); 2]) -> (f64, f64) {
    (f64::midpoint(a.0, b.0), f64::midpoint(a.1, b.1))
}

saved_struct!(Slice: until, newest, coverage, points, count, sum, marked, unclear, unbucketed, extremes, buckets, is_exponential, cells, unbooked, guesses);
saved_struct!(Guesses: all);
saved_struct!(Coverage: from, to, total, increases, interval);
saved_struct!(Extremes: floor, ceiling, least, most, goes_negative);
