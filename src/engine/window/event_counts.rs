//! How many events there were, and how many of them missed the target.

use super::Slice;
use crate::engine::snapshot::saved_struct;
use crate::objective::Condition;
use crate::telemetry::Bucket;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct EventCounts {
    pub total: f64,
    /// As `value` would have it. The bounds below are what the data proves.
    pub bad: f64,
    pub least_bad: f64,
    pub most_bad: f64,
}

impl EventCounts {
    pub fn of_value(value: f64, weight: f64, target: Condition) -> Self {
        let bad = if target.holds(value) { 0.0 } else { weight };
        Self { total: weight, bad, least_bad: bad, most_bad: bad }
    }

    /// A limit on an edge is decided by that edge.
    #[inline]
    pub fn of_bucket(Bucket { lower, upper, count }: Bucket, target: Condition) -> Self {
        let limit = target.limit;
        if upper <= limit || lower >= limit {
            let inside = if lower == upper {
                lower
            } else if upper <= limit {
                f64::MIN
            } else {
                f64::MAX
            };
            return Self::of_value(inside, count, target);
        }
        let lower = if lower.is_infinite() && limit >= 0.0 { 0.0 } else { lower };
        let above = if (upper - lower).is_finite() {
            (upper - limit) / (upper - lower)
        } else {
            f64::from(u8::from(upper.is_infinite()))
        };
        let share = if target.is_upper_limit() { above } else { 1.0 - above };
        Self { total: count, bad: count * share, least_bad: 0.0, most_bad: count }
    }

    /// Of a ratio. One series may give a part that is negative, where `good` is another metric.
    pub fn of_counted(slice: &Slice, marks_good: bool) -> Self {
        let least_bad = if marks_good { slice.sum - slice.marked - slice.unclear } else { slice.marked };
        let most_bad = least_bad + slice.unclear;
        Self { total: slice.sum, bad: most_bad, least_bad, most_bad }
    }

    #[must_use]
    pub fn times(self, factor: f64) -> Self {
        let [total, bad, least_bad, most_bad] =
            [self.total, self.bad, self.least_bad, self.most_bad].map(|it| it * factor);
        Self { total, bad, least_bad, most_bad }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl std::ops::AddAssign for EventCounts {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.total += other.total;
        self.bad += other.bad;
        self.least_bad += other.least_bad;
        self.most_bad += other.most_bad;
    }
}

saved_struct!(EventCounts: total, bad, least_bad, most_bad);
