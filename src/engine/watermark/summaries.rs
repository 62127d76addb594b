//! A summary's latest quantiles have as much say as its count has risen in the window.

use std::collections::VecDeque;
use std::ops::Range;

use hashbrown::HashMap;

use super::{StreamSlot, Timeline};
use crate::engine::snapshot::saved_struct;
use crate::engine::window::{Extremes, Slice};
use crate::objective::{Aggregate, Objective};
use crate::telemetry::{Bucket, Time};

/// Ranks are exact up to here.
const MAX_COUNT: f64 = 1e12;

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
    /// The fraction and the latest value of each quantile. While other summaries go on, they outlive their series, as its requests do.
    quantiles: Vec<(f64, f64)>,
    /// Where the window ended when one of them last had a value.
    quantiles_at: Time,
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

impl SummaryCount {
    fn rise(&self, span: Range<Time>, filled_to: Option<Time>) -> f64 {
        let inside = self.rises.iter().filter(|(time, _)| !self.has_buckets && span.start < *time && *time <= span.end);
        let (newest, rise) =
            inside.fold((span.start, 0.0), |(newest, all), (time, rise)| (newest.max(*time), all + rise));
        let stretch = |end: Time| end.since(span.start).div_duration_f64(newest.since(span.start)).max(1.0);
        (rise * filled_to.filter(|_| rise > 0.0).map_or(1.0, stretch)).ceil().min(MAX_COUNT)
    }
}

impl Timeline {
    pub fn has_counted_summaries(&self) -> bool {
        self.summaries.as_ref().is_some_and(|it| !it.quantiles.is_empty() && !it.counts.is_empty())
    }

    pub fn is_quantile(&self, slot: StreamSlot) -> bool {
        self.summaries.as_ref().is_some_and(|it| it.quantiles.contains_key(&slot))
    }

    pub fn add_quantile(&mut self, slot: StreamSlot, family: u64, quantile: f64) {
        self.summaries.get_or_insert_default().quantiles.insert(slot, (family, quantile));
    }

    #[inline]
    pub fn note_count(&mut self, family: u64, (time, rise): (Time, f64), has_buckets: bool) {
        if has_buckets && self.summaries.as_ref().is_none_or(|it| it.quantiles.is_empty()) {
            self.summaries.take_if(|it| it.counts.remove(&family).is_some() && it.counts.is_empty());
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

    /// `is_filled` is for the second reading, in which each count has gone on rising.
    pub fn sort_gauges(
        &mut self,
        gauges: Vec<(StreamSlot, f64)>,
        span: &Range<Time>,
        objective: &Objective,
        is_filled: bool,
    ) -> Gauges {
        let Some(Summaries { quantiles, counts }) = self.summaries.as_deref_mut() else {
            return Gauges { values: gauges.into_iter().map(|(_, value)| value).collect(), observations: None };
        };
        let is_pooled = matches!(objective.aggregate, Aggregate::Percentile(_)) && objective.combine.is_none();
        let last = span.end.ceil(self.window.slice_length());
        let rise = |count: &SummaryCount, last| count.rise(span.start..last, is_filled.then_some(span.end));
        let mut values = Vec::new();
        let has_any = !gauges.is_empty();
        let mut live = HashMap::<_, Vec<_>>::new();
        for (slot, value) in gauges {
            match quantiles.get(&slot).map(|(family, quantile)| (*family, counts.get(family), *quantile)) {
                Some((family, Some(_), quantile)) if is_pooled => {
                    live.entry(family).or_default().push((quantile, value))
                }
                Some((_, Some(count), _)) if rise(count, last) <= 0.0 => {}
                Some((.., quantile)) if !objective.aggregate.is_quantile(quantile) => {}
                _ => values.push(value),
            }
        }
        let mut buckets = Vec::new();
        for (family, count) in counts.iter_mut().filter(|_| has_any) {
            if let Some(mut quantiles) = live.remove(family) {
                quantiles.sort_by(|a, b| a.0.total_cmp(&b.0));
                (count.quantiles, count.quantiles_at) = (quantiles, last);
            }
            let rise = rise(count, count.quantiles_at);
            if rise > 0.0 && !count.quantiles.is_empty() {
                add_buckets(&count.quantiles, rise, &mut buckets);
            }
        }
        Gauges { values, observations: (!buckets.is_empty()).then(|| slice_of(buckets)) }
    }
}

/// Of `count` observations, the one at each quantile's rank has its value, and the others lie between.
fn add_buckets(quantiles: &[(f64, f64)], count: f64, buckets: &mut Vec<Bucket>) {
    let (mut lower, mut below) = (f64::NEG_INFINITY, 0.0);
    for &(quantile, value) in quantiles {
        let rank = (quantile * count * (1.0 - 1e-12)).ceil().max(1.0);
        // The width of a bucket must be a number.
        let upper = value.clamp(f64::MIN / 4.0, f64::MAX / 4.0).max(lower);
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
saved_struct!(SummaryCount: rises, quantiles, quantiles_at, has_buckets);
