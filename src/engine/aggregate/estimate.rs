use crate::engine::snapshot::saved_struct;
use crate::objective::{Condition, Operator};

/// A value, and bounds that the data proves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub value: f64,
    pub low: Bound,
    pub high: Bound,
    /// Whether it lies in the top bucket, where `value` is only that bucket's lower edge.
    pub overflows: bool,
    /// Whether its buckets are exponential, so that their edges can't be chosen.
    pub is_exponential: bool,
    pub widened_by: Option<Unknown>,
}

/// What a sender has left unsaid.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unknown {
    Unit,
    Attributes,
    /// Whether a total has begun again from zero.
    Start,
    /// Whether one sampled span stands for as many as it says.
    Weight,
    /// Whether it is a gauge or a counter.
    Type,
    /// Which of several divisors is meant.
    Divisor,
    /// Whether a trend will go on.
    Trend,
    /// When a job last succeeded, if not since it was first seen.
    LastTime,
    /// Just what the value was, now and then.
    Past,
}

impl Unknown {
    /// Whether the value rests on a guess about the sender, and is not just an estimate.
    pub fn is_guess(self) -> bool {
        !matches!(self, Self::Attributes | Self::Trend | Self::Past)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bound {
    pub at: f64,
    /// A bucket edge decides a limit that lies on it, as if no sample could equal it.
    pub is_edge: bool,
}

impl Bound {
    pub fn closed(at: f64) -> Self {
        Self { at, is_edge: false }
    }
}

impl Estimate {
    pub fn exact(value: f64) -> Self {
        Self::between(value, value, value)
    }

    pub fn between(value: f64, low: f64, high: f64) -> Self {
        Self {
            value,
            low: Bound::closed(low),
            high: Bound::closed(high),
            overflows: false,
            is_exponential: false,
            widened_by: None,
        }
    }

    /// The value and its bounds, from low to high.
    pub fn numbers(&self) -> [f64; 3] {
        [self.low.at, self.value, self.high.at]
    }

    /// Whether the true value meets `condition`, if the bounds can tell.
    pub fn decide(&self, condition: Condition) -> Option<bool> {
        let low = self.low;
        let high = self.high;
        if low.at == high.at {
            return Some(condition.holds(low.at));
        }
        let least = if low.is_edge { low.at.next_up() } else { low.at };
        let most = if high.is_edge { high.at.next_down() } else { high.at };
        match condition.operator {
            Operator::Equal | Operator::NotEqual if (least..=most).contains(&condition.limit) => None,
            _ => Some(condition.holds(least)).filter(|at_least| *at_least == condition.holds(most)),
        }
    }

    /// Raises the lower bound to `at`, if that is tighter and agrees with the upper one.
    pub fn at_least(&mut self, at: f64) {
        if at > self.low.at && at <= self.high.at {
            self.low = Bound::closed(at);
            self.value = self.value.max(at);
        }
    }

    pub fn at_most(&mut self, at: f64) {
        if at < self.high.at && (at > self.low.at || (at == self.low.at && !self.low.is_edge)) {
            self.high = Bound::closed(at);
            self.value = self.value.min(at);
        }
    }

    /// The bounds that hold for the samples of both together.
    #[must_use]
    pub fn hull(self, other: Self, value: f64) -> Self {
        let outer = |a: Bound, b: Bound, a_is_outer: bool| match a.at == b.at {
            true => Bound { at: a.at, is_edge: a.is_edge && b.is_edge },
            false if a_is_outer => a,
            false => b,
        };
        Self {
            value,
            low: outer(self.low, other.low, self.low.at < other.low.at),
            high: outer(self.high, other.high, self.high.at > other.high.at),
            overflows: self.overflows || other.overflows,
            is_exponential: self.is_exponential || other.is_exponential,
            widened_by: self.widened_by.or(other.widened_by),
        }
    }
}

saved_struct!(Estimate: value, low, high, overflows, is_exponential; widened_by);
saved_struct!(Bound: at, is_edge);
