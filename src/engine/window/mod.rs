//! A sliding window, kept as thirty slices. Its size does not depend on the traffic.

pub mod bucket_counts;
pub mod event_counts;
pub mod guess;
pub mod increase;
pub mod sketch;
pub mod slice;
pub mod units;

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use crate::engine::prefetch::prefetch;
use crate::engine::snapshot::saved_struct;
use crate::telemetry::Time;
use event_counts::EventCounts;
pub use slice::{Coverage, Extremes, Slice};

const SLICES: u32 = 30;
/// Of a backlog that has not been judged yet. Past that, its oldest events reach only the budget.
const MAX_SLICES: usize = 4096;

#[derive(Clone, Debug)]
pub struct Window {
    slice_length: Duration,
    /// Oldest first. A stretch without samples has no slice. Until a backlog is judged, they span more than the window.
    slices: VecDeque<Slice>,
}

impl Window {
    pub fn new(length: Duration) -> Self {
        Self { slice_length: length / SLICES, slices: VecDeque::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.slices.is_empty()
    }

    /// The share of its length that its slices do not span yet.
    pub fn unfilled(&self) -> f64 {
        let ends = self.slices.front().zip(self.slices.back());
        let span = ends.map_or(Duration::ZERO, |(oldest, newest)| newest.until.since(oldest.until));
        (1.0 - span.div_duration_f64(self.length())).max(0.0)
    }

    pub fn length(&self) -> Duration {
        self.slice_length * SLICES
    }

    pub fn slice_length(&self) -> Duration {
        self.slice_length
    }

    #[inline]
    pub fn slice(&mut self, time: Time) -> &mut Slice {
        let index = match self.slices.back() {
            Some(last) if time <= last.until && time > last.until - self.slice_length => self.slices.len() - 1,
            _ => self.find_or_add(time),
        };
        let slice = &mut self.slices[index];
        slice.newest = slice.newest.max(time);
        slice
    }

    /// The slice of `time`, if it has not expired.
    pub fn kept(&mut self, time: Time) -> Option<&mut Slice> {
        let until = time.ceil(self.slice_length);
        self.slices.iter_mut().rfind(|slice| slice.until == until)
    }

    pub fn confirm(&mut self, guess: guess::Guess) {
        self.slices.iter_mut().for_each(|slice| slice.confirm(guess));
    }

    fn find_or_add(&mut self, time: Time) -> usize {
        if self.slices.len() > MAX_SLICES
            && let Some(oldest) = self.slices.pop_front()
        {
            self.slices[0].unbooked += oldest.unbooked;
        }
        let until = time.ceil(self.slice_length);
        let index = self.slices.partition_point(|slice| slice.until < until);
        if self.slices.get(index).is_none_or(|slice| slice.until != until) {
            // The slice before is all but finished, and shows which buckets this one will need.
            let buckets = self.slices.get_mut(index.wrapping_sub(1)).map(Slice::finish).unwrap_or_default();
            // Most groups of a `by` see few slices, and only a backlog brings more than a window's.
            if self.slices.len() <= SLICES as usize + 2 {
                self.slices.reserve_exact(1);
            }
            self.slices.insert(index, Slice { until, newest: time, buckets, ..Slice::default() });
        }
        index
    }

    /// Drops the slices with no sample after `start`.
    pub fn expire(&mut self, start: Time) {
        while self.slices.pop_front_if(|slice| slice.newest <= start).is_some() {}
        if self.slices.capacity() > 4 * SLICES as usize && self.slices.len() <= 2 * SLICES as usize {
            self.slices.shrink_to_fit();
        }
    }

    /// `is_deep` follows the pointers that were fetched without it.
    #[inline]
    pub fn prefetch_newest(&self, is_deep: bool) {
        match self.slices.back() {
            Some(slice) if is_deep => slice.buckets.prefetch(),
            Some(slice) => prefetch(slice),
            None => {}
        }
    }

    pub fn prefetch_all(&self) {
        let slices = || self.slices.iter().take(SLICES as usize + 2);
        slices().for_each(prefetch);
        slices().for_each(|slice| slice.buckets.prefetch());
    }

    pub fn clear(&mut self) {
        self.slices = VecDeque::new();
    }

    pub fn take_limits(&mut self, limits: &[f64]) {
        for slice in &mut self.slices {
            slice.take_limits(limits);
        }
    }

    /// How many slices begin before `end`.
    fn count_until(&self, end: Time) -> usize {
        self.slices.partition_point(|slice| slice.until - self.slice_length < end)
    }

    /// The slices of the time after `span.start`, up to and including `span.end`.
    pub fn over(&mut self, span: Range<Time>) -> &[Slice] {
        let last = self.count_until(span.end);
        let slices = &self.slices.make_contiguous()[..last];
        &slices[slices.partition_point(|slice| slice.newest <= span.start)..]
    }

    /// The events after `span.start`, up to and including `span.end`. A ratio has them in its sums.
    pub fn events_in(&self, span: Range<Time>, is_ratio: bool) -> f64 {
        let inside = self.slices.iter().filter(|it| span.start < it.newest && it.newest <= span.end);
        let inside = inside.flat_map(|slice| slice.guessed().iter().map(|(_, guessed)| guessed).chain([slice]));
        inside.map(|slice| if is_ratio { slice.sum } else { slice.count + slice.unbucketed }).sum()
    }

    /// The fifth of the window that ends at the newest sample, and at least one reporting interval.
    pub fn newest(&mut self, span: Range<Time>) -> &[Slice] {
        let fifth = self.slice_length * (SLICES / 5);
        let slices = self.over(span);
        // The mean, so that one slow sender does not make a spike look new.
        let coverage = Coverage::of(slices);
        let interval = coverage.total / coverage.increases.max(1);
        let start = slices.last().map_or(Time::MAX, |last| last.newest - fifth.max(interval));
        &slices[slices.partition_point(|slice| slice.newest <= start)..]
    }

    /// The time of the newest sample in the first slice that has one after `time`.
    pub fn next_after(&self, time: Time) -> Option<Time> {
        self.slices.get(self.slices.partition_point(|slice| slice.newest <= time)).map(|slice| slice.newest)
    }

    /// Takes the events up to `end` that the budget has not been given yet, each with their time.
    pub fn take_unbooked(&mut self, end: Time) -> impl Iterator<Item = (Time, EventCounts)> {
        let last = self.count_until(end);
        let slices = self.slices.range_mut(..last).filter(|slice| !slice.unbooked.is_empty());
        slices.map(move |slice| (slice.newest.min(end), std::mem::take(&mut slice.unbooked)))
    }
}

saved_struct!(Window: slice_length, slices);
