//! What a series last reported, in enough detail to fill the time that it has not reported yet.

use std::iter::Sum;
use std::ops::{Add, Mul};

use crate::engine::plan::CompiledObjective;
use crate::engine::snapshot::saved_struct;
use crate::engine::window::Slice;
use crate::engine::window::event_counts::EventCounts;
use crate::objective::Aggregate;
use crate::telemetry::Bucket;

/// Observations are counted in the zones between an objective's limits, of which there are seldom over three.
const ZONES: usize = 6;

#[derive(Clone, Copy, Debug, Default)]
pub struct LastSeen {
    /// The time that it accounts for.
    pub seconds: f32,
    count: f32,
    sum: f32,
    /// For a ratio, the marked and the unclear events. For a distribution, the observations in each zone.
    parts: [f32; ZONES],
}

impl LastSeen {
    pub fn of_counted(counted: &Slice) -> Self {
        let parts = [counted.marked as f32, counted.unclear as f32, 0.0, 0.0, 0.0, 0.0];
        Self { seconds: 0.0, count: counted.count as f32, sum: counted.sum as f32, parts }
    }

    pub fn of_value(value: f64, weight: f64, compiled: &CompiledObjective) -> Self {
        let mut seen = Self::of_totals(weight, value * weight);
        seen.add_bucket(Bucket { lower: value, upper: value, count: weight }, compiled);
        seen
    }

    pub fn of_totals(count: f64, sum: f64) -> Self {
        Self { count: count as f32, sum: sum as f32, ..Self::default() }
    }

    /// Observations that may lie on either side of a limit are put on its good side.
    #[inline]
    pub fn add_bucket(&mut self, Bucket { lower, upper, count }: Bucket, compiled: &CompiledObjective) {
        let target = compiled.target;
        let is_above = |limit: &&f64| match (lower == upper, target.is_upper_limit()) {
            (true, is_upper) => lower > **limit || (lower == **limit && target.holds(target.limit) != is_upper),
            (false, true) => lower >= **limit,
            (false, false) => upper > **limit,
        };
        self.parts[compiled.limits.iter().take(ZONES - 1).filter(is_above).count()] += count as f32;
    }

    pub fn count(&self) -> f64 {
        self.count.into()
    }

    /// Of a share: whether it has counted less than `other`, on either side.
    pub fn falls_short_of(&self, other: &Self) -> bool {
        self.sum < other.sum || self.parts[0] < other.parts[0]
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0.0 && self.sum == 0.0 && self.parts == [0.0; ZONES]
    }

    /// Adds newer events, and lets older ones fade so that all account for about `memory` seconds.
    pub fn extend(&mut self, newer: &Self, memory: f32) {
        let kept_seconds = self.seconds.min(memory - newer.seconds).max(0.0);
        let kept = match self.seconds > 0.0 {
            true => kept_seconds / self.seconds,
            false => f32::from(newer.seconds < memory),
        };
        *self = *self * kept.into() + *newer;
    }

    /// A slice that stands for these events.
    pub fn to_slice(self, compiled: &CompiledObjective) -> Slice {
        let finite = |number: f32| if number.is_finite() { f64::from(number) } else { 0.0 };
        let mut slice = Slice::default();
        if !compiled.aggregate.is_distribution() {
            slice.count += finite(self.count);
            slice.sum += finite(self.sum);
            slice.marked += finite(self.parts[0]);
            slice.unclear += finite(self.parts[1]);
            slice.unbooked = EventCounts::of_counted(&slice, compiled.marks_good);
        } else if compiled.aggregate != Aggregate::Mean && compiled.objective().relative_to.is_some() {
            // Its limits are no values, so there are no zones between them.
            if self.count > 0.0 && self.sum.is_finite() {
                slice.observe(finite(self.sum / self.count), finite(self.count), Some(&compiled.limits));
            }
        } else if compiled.aggregate != Aggregate::Mean {
            let limits = &compiled.limits;
            for (zone, weight) in self.parts.iter().enumerate().filter(|(_, weight)| **weight > 0.0) {
                let value =
                    zone.checked_sub(1).and_then(|it| limits.get(it)).map_or(limits[0].next_down(), |it| it.next_up());
                slice.observe(value, finite(*weight), Some(limits));
                slice.unbooked += EventCounts::of_value(value, finite(*weight), compiled.target);
            }
        } else if self.sum.is_finite() {
            slice.count += finite(self.count);
            slice.sum += finite(self.sum);
        }
        slice
    }
}

impl Add for LastSeen {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let parts = std::array::from_fn(|zone| self.parts[zone] + other.parts[zone]);
        Self {
            seconds: self.seconds + other.seconds,
            count: self.count + other.count,
            sum: self.sum + other.sum,
            parts,
        }
    }
}

impl Sum for LastSeen {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), Add::add)
    }
}

impl Mul<f64> for LastSeen {
    type Output = Self;

    fn mul(self, times: f64) -> Self {
        let times = times as f32;
        Self {
            seconds: self.seconds * times,
            count: self.count * times,
            sum: self.sum * times,
            parts: self.parts.map(|it| it * times),
        }
    }
}

saved_struct!(LastSeen: seconds, count, sum, parts);
