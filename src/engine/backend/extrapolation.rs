//! A backend's increases are stretched to fill the window. The bounds allow for that.

use crate::engine::aggregate::estimate::Estimate;
use crate::engine::aggregate::{Measured, Reader, Reading, Scratch, Shortfall, verdict};
use crate::engine::plan::Entry;
use crate::engine::window::event_counts::Events;
use crate::engine::window::units::Converter;
use crate::engine::window::{Extremes, Slice};
use crate::objective::Aggregate;
use crate::telemetry::{Bucket, Time};

/// Stretched counts are no whole numbers, so ranks are taken among this many parts of each event.
const PARTS: f64 = 1e6;
/// One event gives an increase of at least 1. Less than this is a difference in stretching.
const LEAST_EVENT: f64 = 0.5;

/// The factor by which an increase may be off, either way.
#[derive(Clone, Copy)]
pub struct Slack(f64);

impl Slack {
    /// So many samples in a window span all but one interval of it.
    pub fn of_samples(samples: f64) -> Self {
        Self(1.0 + 1.0 / (samples - 1.0).max(1.0))
    }
}

/// The increases of one group, in the threshold's unit.
#[derive(Clone, Default)]
pub struct Counted {
    pub total: f64,
    pub marked: f64,
    pub unclear: f64,
    /// What its observations add up to.
    pub sum: f64,
    pub is_exponential: bool,
    buckets: Vec<Bucket>,
}

impl Counted {
    pub fn add_buckets(&mut self, buckets: &[Bucket], converter: Converter<'_>) {
        for Bucket { lower, upper, count } in buckets.iter().copied().filter(|bucket| bucket.count >= LEAST_EVENT) {
            self.total += count;
            self.buckets.push(Bucket { lower: converter.edge(lower), upper: converter.edge(upper), count });
        }
        self.buckets.sort_by(|a, b| a.upper.total_cmp(&b.upper).then(a.lower.total_cmp(&b.lower)));
    }

    pub fn events(&self, entry: &Entry) -> Events {
        let mut events = Events::default();
        self.buckets.iter().for_each(|bucket| events += Events::of_bucket(*bucket, entry.target));
        if entry.is_ratio { Events::of_tallied(&self.slice(entry), entry.marks_good) } else { events }
    }

    /// Also says whether the allowance alone leaves a limit undecided.
    pub fn read(&self, entry: &Entry, Slack(slack): Slack, min_samples: f64, scratch: &mut Scratch) -> (Reading, bool) {
        let parts = if self.buckets.is_empty() { 1.0 } else { PARTS };
        let mut read = |counted: &Self| {
            Reader { entry, min_samples: min_samples * parts, series: 1, scratch }.read(&[counted.slice(entry)])
        };
        let middle = self.with_marked_in_total(slack);
        let reading = read(&middle);
        let Reading::Measured(mut measured) = reading else { return (reading, false) };
        let is_certain = |measured: &Measured| verdict::judge(entry.objective(), &measured.estimate).is_certain;
        let was_certain = is_certain(&measured);
        for variant in
            [middle.tilted(entry, &measured.estimate, 1.0 / slack), middle.tilted(entry, &measured.estimate, slack)]
        {
            let Reading::Measured(other) = read(&variant) else { continue };
            measured.estimate = measured.estimate.hull(other.estimate, measured.estimate.value);
            if let Some(Shortfall::Samples(padded)) = &mut measured.shortfall {
                let others =
                    if let Some(Shortfall::Samples(others)) = other.shortfall { others } else { Some(other.estimate) };
                *padded = padded.zip(others).map(|(own, others)| own.hull(others, own.value));
            }
        }
        (
            Reading::Measured(Measured { samples: measured.samples / parts, ..measured }),
            was_certain && !is_certain(&measured),
        )
    }

    /// Two metrics are not stretched alike, so a part may come out a little larger than its whole.
    fn with_marked_in_total(&self, slack: f64) -> Self {
        let marked = if self.marked <= self.total * slack { self.marked.min(self.total) } else { self.marked };
        Self { marked, ..self.clone() }
    }

    /// The same, with `factor` times the events that push the value up, or that are bad.
    fn tilted(&self, entry: &Entry, estimate: &Estimate, factor: f64) -> Self {
        let mut tilted = self.clone();
        if entry.is_ratio {
            let bad = if entry.marks_good { (self.total - self.marked - self.unclear).max(0.0) } else { self.marked };
            let more = bad * (factor - 1.0);
            tilted.total += more;
            tilted.marked += if entry.marks_good { 0.0 } else { more };
        } else if matches!(entry.aggregate, Aggregate::Percentile(_)) {
            let is_above = |bucket: &&mut Bucket| {
                if factor > 1.0 { bucket.lower >= estimate.high.at } else { bucket.upper > estimate.low.at }
            };
            tilted.buckets.iter_mut().filter(is_above).for_each(|bucket| bucket.count *= factor);
        } else if entry.aggregate.is_distribution() {
            tilted.sum *= factor;
        } else {
            tilted.total = self.total * factor;
        }
        tilted
    }

    fn slice(&self, entry: &Entry) -> Slice {
        let mut slice = Slice::default();
        slice.cover(Time::default(), Time::default() + entry.window, None);
        (slice.count, slice.sum, slice.marked, slice.unclear) = (self.total, self.total, self.marked, self.unclear);
        if entry.aggregate.is_distribution() {
            slice.extremes = Extremes { floor: f64::NEG_INFINITY, ceiling: f64::INFINITY, ..Extremes::default() };
            (slice.sum, slice.is_exponential) = (self.sum, self.is_exponential);
        }
        if !self.buckets.is_empty() {
            let parts = self.buckets.iter().map(|bucket| Bucket { count: (bucket.count * PARTS).round(), ..*bucket });
            slice.count = parts.clone().map(|bucket| bucket.count).sum();
            slice.sum = if entry.aggregate == Aggregate::Mean { self.sum * PARTS } else { f64::NAN };
            let mut adding = slice.buckets.adding();
            parts.for_each(|bucket| adding.add(bucket));
            adding.finish();
        }
        slice
    }
}
