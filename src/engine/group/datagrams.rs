//! Datagrams can be lost without a trace. A breach that such a loss could have made only warns.

use std::ops::Range;

use super::Group;
use super::samples::SampleData;
use crate::engine::aggregate::ValueKind;
use crate::engine::aggregate::verdict::Comparison;
use crate::engine::plan::CompiledObjective;
use crate::engine::types::Level;
use crate::engine::window::Slice;
use crate::objective::Aggregate;
use crate::telemetry::Time;

/// How many standard deviations a difference between two counters must pass.
const DEVIATIONS: f64 = 3.0;

impl Group {
    pub(super) fn allow_for_lost_datagrams(&mut self, compiled: &CompiledObjective) {
        let effective = self.verdict.effective;
        if effective.level == Some(Level::Critical) && self.may_be_lost_datagrams(compiled) {
            let warning = Comparison { level: Some(Level::Warning), is_proven: false, ..effective };
            self.verdict = self.verdict.doubted_by(warning);
        }
    }

    pub(super) fn note_on_lost_datagrams(&self, compiled: &CompiledObjective) -> Option<String> {
        const NOTE: &str = "StatsD packets that were lost on the way, or left out by a sample rate, would look the same, so this does not page; set `telemetry.trust_estimates` if it should";
        (self.verdict.is_disputed && self.may_be_lost_datagrams(compiled)).then(|| NOTE.to_owned())
    }

    fn may_be_lost_datagrams(&self, compiled: &CompiledObjective) -> bool {
        let objective = compiled.objective();
        let Some(measured) = self.verdict.measured().filter(|_| !objective.trust_estimates) else { return false };
        let cause = self.verdict.effective.cause.unwrap_or(objective.target.negated());
        let Some(samples) = self.data.sampled().filter(|it| it.timeline.has_datagrams()) else { return false };
        let is_of_two_counters = compiled.aggregate == Aggregate::Quotient
            && measured.kind == ValueKind::Events
            && samples.has_separate_marked_series;
        // A limit on a comparison with the past is no quotient, and the value may move by as much as a whole does.
        let (whole, share) = match objective.whole_share() {
            Some(whole) if compiled.has_two_sides => (whole, 1.0),
            whole if is_of_two_counters && objective.relative_to.is_some() => (whole.unwrap_or(1.0), 1.0),
            Some(whole) if is_of_two_counters => (whole, cause.limit.abs() / whole),
            None if is_of_two_counters => {
                (objective.quotient_factor(), cause.limit.abs() / objective.quotient_factor())
            }
            _ => return cause.operator.is_below() && self.is_total(compiled),
        };
        let (span, events) = (self.step.time - compiled.window..self.step.time, measured.samples.max(1.0));
        let chance = whole * samples.chance(compiled, &span, events, share) / events;
        [-chance, chance].iter().any(|by| !cause.holds(measured.estimate.value + by))
    }
}

impl SampleData {
    /// By how much the marked events may differ by chance from a `share` of all `events`.
    /// Loss and sampling take alike from both, which leaves only chance.
    fn chance(&self, compiled: &CompiledObjective, span: &Range<Time>, events: f64, share: f64) -> f64 {
        let [of_marked, of_all] = self.timeline.variance(span);
        let squared = share * share;
        let of_loss = events * if compiled.objective().is_share() { squared.max(share) } else { squared };
        // That is twice the variance that losing a fifth of all lines gives. Sampling gets the same allowance.
        DEVIATIONS * (of_loss + 2.0 * (of_marked + of_all * squared)).sqrt()
    }

    /// The events that the totals lack, if only chance has left them below the good events.
    pub(super) fn totals_missing_by_chance(
        &mut self,
        compiled: &CompiledObjective,
        span: &Range<Time>,
    ) -> Option<Slice> {
        let slices = self.timeline.window.over(span.clone());
        let [marked, all] = slices.iter().fold([0.0; 2], |[marked, all], it| [marked + it.marked, all + it.sum]);
        let is_chance = all > 0.0 && marked - all <= self.chance(compiled, span, all, 1.0);
        let mut missing = Slice::default();
        missing.sum = marked - all;
        (is_chance && compiled.has_two_sides && self.timeline.has_datagrams()).then_some(missing)
    }
}
