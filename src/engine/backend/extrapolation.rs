//! A backend's increases are stretched to fill the window. The bounds allow for that.

use crate::engine::aggregate::estimate::Estimate;
use crate::engine::aggregate::{Aggregated, AggregationBuffers, Aggregator, InsufficientReason, Measurement, verdict};
use crate::engine::plan::CompiledObjective;
use crate::engine::window::event_counts::EventCounts;
use crate::engine::window::guess::Guess;
use crate::engine::window::units::Converter;
use crate::engine::window::{Coverage, Extremes, Slice};
use crate::objective::Aggregate;
use crate::telemetry::{Bucket, Time};

/// Stretched counts are no whole numbers, so ranks are taken among this many parts of each event.
const PARTS: f64 = 1e6;
/// One event gives an increase of at least 1. Less than this is a difference in stretching.
const LEAST_EVENT: f64 = 0.5;

/// The factor by which an increase may be off, either way.
#[derive(Clone, Copy)]
pub struct ExtrapolationError(f64);

impl ExtrapolationError {
    /// So many samples in a window span all but one interval of it.
    pub fn of_samples(samples: f64) -> Self {
        Self(1.0 + 1.0 / (samples - 1.0).max(1.0))
    }
}

/// The increases of one group, in the threshold's unit.
#[derive(Clone, Default)]
pub struct Increases {
    pub total: f64,
    pub marked: f64,
    pub unclear: f64,
    /// What its observations add up to.
    pub sum: f64,
    pub is_exponential: bool,
    buckets: Vec<Bucket>,
    /// Observations of which only the number is known.
    pub unbucketed: f64,
    /// Those of totals that have fallen.
    fallen: Option<Box<Self>>,
}

impl Increases {
    pub fn add_buckets(&mut self, buckets: &[Bucket], converter: Converter<'_>) {
        for Bucket { lower, upper, count } in buckets.iter().copied().filter(|bucket| bucket.count >= LEAST_EVENT) {
            self.total += count;
            self.buckets.push(Bucket { lower: converter.edge(lower), upper: converter.edge(upper), count });
        }
        self.buckets.sort_by(|a, b| a.upper.total_cmp(&b.upper).then(a.lower.total_cmp(&b.lower)));
    }

    #[must_use]
    pub fn with_fallen(self, fallen: Self) -> Self {
        Self { fallen: Some(fallen.into()), ..self }
    }

    pub fn events(&self, compiled: &CompiledObjective) -> EventCounts {
        let mut events = EventCounts::default();
        for bucket in &self.buckets {
            events += EventCounts::of_bucket(*bucket, compiled.target);
        }
        if compiled.is_ratio { EventCounts::of_counted(&self.slice(compiled), compiled.marks_good) } else { events }
    }

    /// Also says whether the allowance alone leaves a limit undecided.
    pub fn read(
        &self,
        compiled: &CompiledObjective,
        ExtrapolationError(error): ExtrapolationError,
        min_samples: f64,
        buffers: &mut AggregationBuffers,
    ) -> (Aggregated, bool) {
        let has_buckets = [Some(self), self.fallen.as_deref()].into_iter().flatten().any(|it| !it.buckets.is_empty());
        let parts = if has_buckets { PARTS } else { 1.0 };
        let mut read = |counted: &Self| {
            Aggregator { compiled, min_samples: min_samples * parts, series: 1, buffers }
                .read(&[counted.slice(compiled)])
        };
        let middle = if compiled.is_ratio { self.with_marked_in_total(error) } else { self.clone() };
        let aggregated = read(&middle);
        let Aggregated::Measured(mut measured) = aggregated else { return (aggregated, false) };
        let is_certain = |measured: &Measurement| verdict::judge(compiled.objective(), &measured.estimate).is_certain;
        let was_certain = is_certain(&measured);
        for variant in [
            middle.skewed(compiled, &measured.estimate, 1.0 / error),
            middle.skewed(compiled, &measured.estimate, error),
        ] {
            let Aggregated::Measured(other) = read(&variant) else { continue };
            measured.estimate = measured.estimate.hull(other.estimate, measured.estimate.value);
            if let Some(InsufficientReason::Samples(padded)) = &mut measured.insufficient {
                let others = if let Some(InsufficientReason::Samples(others)) = other.insufficient {
                    others
                } else {
                    Some(other.estimate)
                };
                *padded = padded.zip(others).map(|(own, others)| own.hull(others, own.value));
            }
        }
        (
            Aggregated::Measured(Measurement { samples: measured.samples / parts, ..measured }),
            was_certain && !is_certain(&measured),
        )
    }

    /// Two metrics are not stretched alike, so a part may come out a little larger than its whole.
    fn with_marked_in_total(&self, error: f64) -> Self {
        let marked = if self.marked <= self.total * error { self.marked.min(self.total) } else { self.marked };
        Self { marked, ..self.clone() }
    }

    /// The same, with `factor` times the events that push the value up, or that are bad.
    fn skewed(&self, compiled: &CompiledObjective, estimate: &Estimate, factor: f64) -> Self {
        let mut skewed = self.clone();
        if compiled.is_ratio {
            let bad =
                if compiled.marks_good { (self.total - self.marked - self.unclear).max(0.0) } else { self.marked };
            let more = bad * (factor - 1.0);
            skewed.total += more;
            skewed.marked += if compiled.marks_good { 0.0 } else { more };
        } else if compiled.aggregate == Aggregate::Quotient {
            skewed.marked *= factor;
        } else if matches!(compiled.aggregate, Aggregate::Percentile(_)) {
            let is_above = |bucket: &&mut Bucket| {
                if factor > 1.0 { bucket.lower >= estimate.high.at } else { bucket.upper > estimate.low.at }
            };
            for bucket in skewed.buckets.iter_mut().filter(is_above) {
                bucket.count *= factor;
            }
        } else if compiled.aggregate.is_distribution() {
            skewed.sum *= factor;
        } else {
            skewed.total = self.total * factor;
        }
        skewed
    }

    fn slice(&self, compiled: &CompiledObjective) -> Slice {
        let mut slice = Slice::default();
        slice.cover(Time::default(), Time::default() + compiled.window, None);
        slice.count = self.total;
        slice.sum = self.total;
        slice.marked = self.marked;
        slice.unclear = self.unclear;
        slice.unbucketed = self.unbucketed;
        if let Some(fallen) = &self.fallen {
            let mut guessed = fallen.slice(compiled);
            guessed.coverage = Coverage::default();
            *slice.guessing(Guess::UnlikelyRestart) = guessed;
        }
        if compiled.aggregate.is_distribution() {
            slice.extremes = Extremes { floor: f64::NEG_INFINITY, ceiling: f64::INFINITY, ..Extremes::default() };
            slice.sum = self.sum;
            slice.is_exponential = self.is_exponential;
        }
        if !self.buckets.is_empty() {
            let parts = self.buckets.iter().map(|bucket| Bucket { count: (bucket.count * PARTS).round(), ..*bucket });
            slice.count = parts.clone().map(|bucket| bucket.count).sum();
            slice.sum = f64::NAN;
            slice.unclear *= PARTS;
            let mut adding = slice.buckets.adding();
            for bucket in parts {
                adding.add(bucket);
            }
            adding.finish();
        }
        slice
    }
}
