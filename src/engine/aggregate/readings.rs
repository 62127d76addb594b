//! One value, and bounds that hold whichever guesses about the senders are right.

use std::collections::BTreeSet;

use super::estimate::{Estimate, Unknown};
use super::verdict::Verdict;
use super::{Aggregated, Aggregator, InsufficientReason, Measurement};
use crate::engine::window::Slice;
use crate::engine::window::guess::Guess;

impl Aggregator<'_> {
    /// Reads the slices with each choice of their guesses.
    #[cold]
    pub(super) fn read_each_way(&mut self, slices: &[Slice]) -> Aggregated {
        let guessed = || slices.iter().flat_map(Slice::guessed);
        let guesses = Vec::from_iter(guessed().map(|(guess, _)| *guess).collect::<BTreeSet<_>>());
        let mut chosen = slices.to_vec();
        let mut readings = Vec::new();
        for choice in 0..1 << guesses.len() {
            let takes = |guess: &Guess| guesses.binary_search(guess).is_ok_and(|index| choice >> index & 1 == 1);
            chosen.truncate(slices.len());
            chosen.extend(guessed().filter(|(guess, _)| takes(guess)).map(|(_, slice)| slice.clone()));
            readings.push((self.read_as_given(&chosen), guesses.iter().all(|it| takes(it) == it.is_likely())));
        }
        let objective = self.compiled.objective();
        let shown = readings.iter().max_by_key(|(reading, is_likely)| {
            let verdict = Verdict::of(objective, *reading, false);
            (verdict.effective.level, verdict.measured().is_some(), *is_likely)
        });
        match shown.map_or(Aggregated::Missing, |(reading, _)| *reading) {
            Aggregated::Measured(shown) => {
                let is_of_spans = guesses.iter().all(|it| matches!(it, Guess::HeavyBadSpan | Guess::HeavyGoodSpan));
                let unknown = if is_of_spans { Unknown::Weight } else { Unknown::Start };
                Aggregated::Measured(readings.iter().fold(shown, |all, (other, _)| self.widened(all, other, unknown)))
            }
            unmeasured => unmeasured,
        }
    }

    /// A reading with too few samples counts as it does with the missing ones taken for good.
    fn widened(&self, shown: Measurement, other: &Aggregated, unknown: Unknown) -> Measurement {
        let hull = |own: Estimate, other: Estimate| match own.hull(other, own.value) {
            all if (all.low, all.high) == (own.low, own.high) => own,
            all => Estimate { widened_by: all.widened_by.or(Some(unknown)), ..all },
        };
        let other = if let Aggregated::Measured(other) = other { Some(other) } else { None };
        let judged = other.and_then(|other| match other.insufficient {
            Some(InsufficientReason::Samples(padded)) => padded,
            _ => Some(other.estimate),
        });
        let judged = judged.unwrap_or_else(|| self.at_best());
        let estimate = other.map_or(shown.estimate, |other| hull(shown.estimate, other.estimate));
        match shown.insufficient {
            Some(InsufficientReason::Samples(padded)) => Measurement {
                estimate,
                insufficient: Some(InsufficientReason::Samples(padded.map(|own| hull(own, judged)))),
                ..shown
            },
            _ => Measurement { estimate: hull(estimate, judged), ..shown },
        }
    }

    fn at_best(&self) -> Estimate {
        let whole = self.compiled.objective().whole_share().filter(|_| self.compiled.is_ratio);
        let (least, most) = whole.map_or((f64::NEG_INFINITY, f64::INFINITY), |whole| (0.0, whole));
        Estimate::exact(if self.compiled.target.is_upper_limit() { least } else { most })
    }
}
