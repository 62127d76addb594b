//! StatsD's lines can be lost or left out without a trace. A breach that this could have made only warns.

use std::ops::Range;

use super::Group;
use super::samples::SampleData;
use crate::engine::aggregate::ValueKind;
use crate::engine::aggregate::verdict::Comparison;
use crate::engine::plan::CompiledObjective;
use crate::engine::types::Level;
use crate::engine::window::Slice;
use crate::engine::window::event_counts::EventCounts;
use crate::objective::Aggregate;
use crate::telemetry::Time;

/// The square of 4.2 standard deviations, since a window is looked at again and again.
const DEVIANCE_BY_CHANCE: f64 = 18.0;
/// What losing a fifth of the lines of two counters adds to the dispersion of one.
const DISPERSION_OF_LOSS: f64 = 0.5;

/// A sum of the lines that have come.
#[derive(Clone, Copy)]
struct Sampled {
    sum: f64,
    /// Its variance for each unit of it. It is zero if every line is known to have come.
    dispersion: f64,
}

impl Sampled {
    /// Poisson's, which holds for a few lines too.
    fn deviance(self, expected: f64) -> f64 {
        let excess = self.sum - expected;
        let surprise = if self.sum > 0.0 { self.sum * (excess / expected).ln_1p() } else { 0.0 };
        2.0 * (surprise - excess) / self.dispersion
    }
}

/// Whether two sums could have come about by chance, if they truly stand in this proportion.
fn may_be_in_proportion(sides: [Sampled; 2], parts: [f64; 2]) -> bool {
    let least = sides[0].dispersion.max(sides[1].dispersion) * 1e-6;
    let [a, b] = sides.map(|it| Sampled { dispersion: it.dispersion.max(least), ..it });
    let whole = (a.sum / a.dispersion + b.sum / b.dispersion) / (parts[0] / a.dispersion + parts[1] / b.dispersion);
    least > 0.0 && a.deviance(whole * parts[0]) + b.deviance(whole * parts[1]) <= DEVIANCE_BY_CHANCE
}

impl Group {
    pub(super) fn allow_for_lost_datagrams(&mut self, compiled: &CompiledObjective) {
        let effective = self.verdict.effective;
        self.may_lack_datagrams = effective.level == Some(Level::Critical) && self.may_be_lost_datagrams(compiled);
        if self.may_lack_datagrams {
            let warning = Comparison { level: Some(Level::Warning), is_proven: false, ..effective };
            self.verdict = self.verdict.doubted_by(warning);
        }
    }

    pub(super) fn note_on_lost_datagrams(&self) -> Option<String> {
        const NOTE: &str = "StatsD packets that were lost on the way, or left out by a sample rate, would look the same, so this does not page; set `telemetry.trust_estimates` if it should";
        self.may_lack_datagrams.then(|| NOTE.to_owned())
    }

    fn may_be_lost_datagrams(&mut self, compiled: &CompiledObjective) -> bool {
        let objective = compiled.objective();
        let Some(measured) = self.verdict.measured().filter(|_| !objective.trust_estimates) else { return false };
        let cause = self.verdict.effective.cause.unwrap_or(objective.target.negated());
        let (value, is_total) = (measured.estimate.value, self.is_total(compiled));
        let Some(samples) = self.data.samples().filter(|it| it.timeline.has_datagrams()) else { return false };
        if is_total && cause.operator.is_below() {
            return true;
        } else if measured.kind != ValueKind::Events {
            return false;
        }
        let span = self.step.time - compiled.window..self.step.time;
        let [marked, all] = samples.sums(&span);
        if is_total {
            let [_, dispersion] = samples.timeline.dispersions(&span, [0.0, all]);
            let do_lines_prove_it = compiled.aggregate != Aggregate::Sum && cause.holds(value / (dispersion + 1.0));
            return !do_lines_prove_it
                && Sampled { sum: all, dispersion }.deviance(all * cause.limit / value) <= DEVIANCE_BY_CHANCE;
        }
        // The samples include the divisors that it has borrowed.
        let all = measured.samples.max(1.0);
        let policy = objective.budget.as_ref().filter(|_| self.verdict.effective.cause.is_none());
        if let Some((EventCounts { bad, total, .. }, share)) = policy.and_then(|it| self.budget.burning_events(it)) {
            let (events, share) = if compiled.marks_good { (total - bad, 1.0 - share) } else { (bad, share) };
            return samples.may_be_share(compiled, (&span, [marked, all]), [events, total], share);
        }
        let shows_marked = !compiled.is_ratio || compiled.marks_good != objective.source.shows_bad_share;
        let turned = |share: f64| if shows_marked { share } else { 1.0 - share };
        let limit = match objective.relative_to {
            Some(_) if value > 0.0 => turned(marked / all) * cause.limit / value,
            _ => cause.limit / objective.quotient_factor(),
        };
        samples.may_be_share(compiled, (&span, [marked, all]), [marked, all], turned(limit).max(0.0))
    }
}

impl SampleData {
    /// Of the marked events, and of all.
    fn sums(&mut self, span: &Range<Time>) -> [f64; 2] {
        let slices = self.timeline.window.over(span.clone());
        slices.iter().fold([0.0; 2], |[marked, all], it| [marked + it.marked, all + it.sum])
    }

    /// Whether chance could have made the `tested` sums, if the marked events are truly this `share` of all.
    /// The window's own sums say how its lines are sampled.
    fn may_be_share(
        &self,
        compiled: &CompiledObjective,
        (span, own): (&Range<Time>, [f64; 2]),
        tested: [f64; 2],
        share: f64,
    ) -> bool {
        let sides = |[marked, all]: [f64; 2]| match self.has_separate_marked_series {
            true => [marked, all],
            false => [marked.min(all), (all - marked).max(0.0)],
        };
        let (sums, parts) = (sides(tested), sides([share, 1.0]));
        let mut dispersions = self.timeline.dispersions(span, sides(own));
        if self.has_separate_marked_series && compiled.may_have_sides_apart() {
            // A dividend that is no share may be in any unit, so there the divisor stands for the lines.
            let is_amount = compiled.aggregate == Aggregate::Quotient && !compiled.objective().is_share();
            dispersions[usize::from(is_amount)] += DISPERSION_OF_LOSS;
        }
        may_be_in_proportion([0, 1].map(|side| Sampled { sum: sums[side], dispersion: dispersions[side] }), parts)
    }

    /// The events that the totals lack, if only chance has left them below the good events.
    pub(super) fn totals_missing_by_chance(
        &mut self,
        compiled: &CompiledObjective,
        span: &Range<Time>,
    ) -> Option<Slice> {
        let [marked, all] = self.sums(span);
        let mut missing = Slice::default();
        missing.sum = marked - all;
        let may_lack_lines = all > 0.0 && compiled.has_two_sides && self.timeline.has_datagrams();
        (may_lack_lines && self.may_be_share(compiled, (span, [marked, all]), [marked, all], 1.0)).then_some(missing)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_deviance_of_two_sums_is_that_of_the_binomial_g_test() {
        for (hits, misses) in (0..60).flat_map(|hits| [(hits, 40), (hits, 900)]) {
            let counts = [hits, misses].map(f64::from);
            let term = |seen: f64, share: f64| seen * (seen / (counts[0] + counts[1]) / share).max(1e-300).ln();
            let g = 2.0 * (term(counts[0], 0.02) + term(counts[1], 0.98));
            let sides = counts.map(|lines| Sampled { sum: lines * 100.0, dispersion: 100.0 });
            assert_eq!(may_be_in_proportion(sides, [0.02, 0.98]), g <= DEVIANCE_BY_CHANCE, "{hits} to {misses}");
        }
    }
}
