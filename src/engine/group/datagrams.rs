//! Datagrams can be lost without a trace. A breach that such a loss could have made only warns.

use super::Group;
use crate::engine::aggregate::verdict::Comparison;
use crate::engine::plan::CompiledObjective;
use crate::engine::types::Level;

/// How many standard deviations a shortfall of good events must pass.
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
        const NOTE: &str = "StatsD packets that were lost on the way would look the same, so this does not page; set `telemetry.trust_estimates` if it should";
        (self.verdict.is_disputed && self.may_be_lost_datagrams(compiled)).then(|| NOTE.to_owned())
    }

    fn may_be_lost_datagrams(&self, compiled: &CompiledObjective) -> bool {
        let objective = compiled.objective();
        let Some(measured) = self.verdict.measured().filter(|_| !objective.trust_estimates) else { return false };
        let cause = self.verdict.effective.cause.unwrap_or(objective.target.negated());
        let could_be_loss = match objective.whole_share().filter(|_| compiled.has_two_sides) {
            // Loss takes alike from the good events and from the totals, which leaves only chance.
            Some(whole) => {
                let chance = whole * DEVIATIONS / measured.samples.max(1.0).sqrt();
                [-chance, chance].iter().any(|by| !cause.holds(measured.estimate.value + by))
            }
            None => cause.operator.is_below() && self.is_total(compiled),
        };
        could_be_loss && self.data.sampled().is_some_and(|it| it.timeline.has_datagrams())
    }
}
