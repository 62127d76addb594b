//! Events that have happened only if a guess about their sender is right.

use super::event_counts::EventCounts;
use super::increase::Increase;
use crate::engine::snapshot::saved_enum;
use crate::telemetry::{Bucket, Histogram};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Guess {
    /// A total has begun again from zero, though no start time proves it.
    Restart,
    /// The same, where it has more likely gone on.
    UnlikelyRestart,
    /// One sampled span stands for as many as it says.
    HeavyBadSpan,
    HeavyGoodSpan,
}

impl Guess {
    pub fn restart(is_likely: bool) -> Self {
        if is_likely { Self::Restart } else { Self::UnlikelyRestart }
    }

    /// Whether its events are in the value, unless leaving them out shows a breach.
    pub fn is_likely(self) -> bool {
        self != Self::UnlikelyRestart
    }

    /// What a budget takes of its events. They prove nothing there.
    pub fn booked(self, events: EventCounts) -> EventCounts {
        let counted = if self.is_likely() { events } else { EventCounts::default() };
        EventCounts { least_bad: events.least_bad.min(0.0), most_bad: events.most_bad.max(0.0), ..counted }
    }
}

/// An increase that is known only to lie between two others.
#[derive(Clone, Debug)]
pub struct Guessed {
    pub guess: Guess,
    proven: Totals,
    rest: Totals,
}

#[derive(Clone, Debug)]
struct Totals {
    count: f64,
    sum: Option<f64>,
    buckets: Vec<Bucket>,
}

impl Guessed {
    /// Both have the same buckets. Without `least`, nothing is proven.
    pub fn between(least: Option<Histogram<'_>>, most: Histogram<'_>, guess: Guess) -> Box<Self> {
        let counts = least.iter().flat_map(|it| it.buckets).map(|it| it.count).chain(std::iter::repeat(0.0));
        let split = |(bucket, proven): (&Bucket, f64)| {
            (Bucket { count: proven, ..*bucket }, Bucket { count: (bucket.count - proven).max(0.0), ..*bucket })
        };
        let (proven, rest) = most.buckets.iter().zip(counts).map(split).unzip();
        let (count, sum) = least.map_or((0.0, Some(0.0)), |it| (it.count, it.sum));
        let rest_sum = most.sum.zip(sum).map(|(most, least)| most - least);
        Box::new(Self {
            guess,
            proven: Totals { count, sum, buckets: proven },
            rest: Totals { count: most.count - count, sum: rest_sum, buckets: rest },
        })
    }

    /// The part of `most` that is proven, which holds the rest.
    pub fn proven<'a>(&'a self, most: Increase<'a>) -> Increase<'a> {
        let guessed = Some(self).filter(|it| it.rest.count > 0.0);
        Increase { guessed, has_min: false, has_max: false, ..self.proven.in_place_of(most) }
    }

    pub fn rest<'a>(&'a self, proven: Increase<'a>) -> Increase<'a> {
        let is_all = self.proven.count == 0.0;
        Increase { has_min: is_all, has_max: is_all, ..self.rest.in_place_of(proven) }
    }
}

impl Increase<'_> {
    #[inline]
    pub fn highest_count(&self) -> f64 {
        self.data.count + self.guessed.map_or(0.0, |it| it.rest.count)
    }
}

impl Totals {
    fn in_place_of<'a>(&'a self, increase: Increase<'a>) -> Increase<'a> {
        let data = Histogram { count: self.count, sum: self.sum, buckets: &self.buckets, ..increase.data };
        Increase { data, ..increase }
    }
}

saved_enum!(Guess: Restart, UnlikelyRestart, HeavyBadSpan, HeavyGoodSpan);
