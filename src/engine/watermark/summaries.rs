//! A summary's latest quantiles have as much say as its count has risen in the window.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use hashbrown::HashMap;

use super::{StreamSlot, Timeline};
use crate::engine::snapshot::saved_struct;
use crate::engine::window::{Extremes, Slice};
use crate::objective::{Aggregate, Objective};
use crate::telemetry::{Bucket, Time};

#[derive(Clone, Debug, Default)]
pub struct Summaries {
    /// The gauges that are quantiles, each with its summary and its fraction.
    pub(super) quantiles: HashMap<StreamSlot, (u64, f64)>,
    counts: HashMap<u64, SummaryCount>,
}

#[derive(Clone, Debug, Default)]
pub struct SummaryCount {
    /// One for each slice, with the time of its newest point.
    rises: VecDeque<(Time, f64)>,
    /// It is then judged by those.
    has_buckets: bool,
}

/// A group's gauges, sorted by how they are read.
#[derive(Default)]
pub struct Gauges {
    /// Those that hold the value themselves.
    pub values: Vec<f64>,
    /// The observations that the others describe.
    pub observations: Option<Slice>,
}

impl Summaries {
    pub(super) fn expire(&mut self, start: Time) {
        self.counts.retain(|_, count| {
            count.rises.retain(|(time, _)| *time > start);
            !count.rises.is_empty()
        });
    }
}

impl Timeline {
    pub fn add_quantile(&mut self, slot: StreamSlot, family: u64, quantile: f64) {
        self.summaries.get_or_insert_default().quantiles.insert(slot, (family, quantile));
    }

    #[inline]
    pub fn note_count(&mut self, family: u64, (time, rise): (Time, f64), has_buckets: bool) {
        if has_buckets && self.summaries.is_none() {
            return;
        }
        let slice_length = self.window.slice_length();
        let count = self.summaries.get_or_insert_default().counts.entry(family).or_default();
        count.has_buckets = has_buckets;
        match count.rises.back_mut().filter(|(last, _)| last.ceil(slice_length) == time.ceil(slice_length)) {
            Some(last) => *last = (time, last.1 + rise),
            None => count.rises.push_back((time, rise)),
        }
    }

    pub fn sort_gauges(
        &self,
        gauges: impl Iterator<Item = (StreamSlot, f64)>,
        span: &Range<Time>,
        objective: &Objective,
    ) -> Gauges {
        let mut values = Vec::new();
        let mut by_summary = BTreeMap::<_, Vec<_>>::new();
        for (slot, value) in gauges {
            match self.summaries.as_ref().and_then(|it| it.quantiles.get(&slot)) {
                Some(&(family, quantile)) => by_summary.entry(family).or_default().push((quantile, value)),
                None => values.push(value),
            }
        }
        let is_pooled = matches!(objective.aggregate, Aggregate::Percentile(_)) && objective.combine.is_none();
        let last = span.end.ceil(self.window.slice_length());
        let mut buckets = Vec::new();
        for (family, quantiles) in by_summary {
            let count = self.summaries.as_ref().and_then(|it| it.counts.get(&family));
            let rise = count.map(|count| {
                let inside =
                    count.rises.iter().filter(|(time, _)| !count.has_buckets && span.start < *time && *time <= last);
                inside.map(|(_, rise)| rise).sum::<f64>().ceil()
            });
            match rise {
                Some(rise) if rise <= 0.0 => {}
                Some(rise) if is_pooled => add_buckets(quantiles, rise, &mut buckets),
                _ => values
                    .extend(quantiles.iter().filter(|(it, _)| objective.aggregate.is_quantile(*it)).map(|it| it.1)),
            }
        }
        Gauges { values, observations: (!buckets.is_empty()).then(|| slice_of(buckets)) }
    }
}

/// Of `count` observations, the one at each quantile's rank has its value, and the others lie between.
fn add_buckets(mut quantiles: Vec<(f64, f64)>, count: f64, buckets: &mut Vec<Bucket>) {
    quantiles.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut lower, mut below) = (f64::NEG_INFINITY, 0.0);
    for (quantile, value) in quantiles {
        let rank = (quantile * count * (1.0 - 1e-12)).ceil().max(1.0);
        let upper = value.max(lower);
        if rank > below {
            buckets.push(Bucket { lower, upper, count: rank - below - 1.0 });
            buckets.push(Bucket { lower: upper, upper, count: 1.0 });
            (lower, below) = (upper, rank);
        }
    }
    buckets.push(Bucket { lower, upper: f64::INFINITY, count: count - below });
}

fn slice_of(mut buckets: Vec<Bucket>) -> Slice {
    buckets.retain(|it| it.count > 0.0);
    buckets.sort_by(|a, b| a.upper.total_cmp(&b.upper).then(a.lower.total_cmp(&b.lower)));
    let goes_negative = buckets.first().is_some_and(|it| it.upper < 0.0);
    let mut slice = Slice::default();
    slice.count = buckets.iter().map(|it| it.count).sum();
    slice.sum = f64::NAN;
    slice.extremes =
        Extremes { floor: f64::NEG_INFINITY, ceiling: f64::INFINITY, goes_negative, ..Extremes::default() };
    let mut adding = slice.buckets.adding();
    buckets.into_iter().for_each(|bucket| adding.add(bucket));
    adding.finish();
    slice
}

saved_struct!(Summaries: quantiles, counts);
saved_struct!(SummaryCount: rises, has_buckets);
