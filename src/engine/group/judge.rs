//! A group's verdict, where its data may be only a part.

use std::time::Duration;

use super::Group;
use super::data::GroupData;
use crate::engine::aggregate::verdict::Verdict;
use crate::engine::aggregate::{Aggregated, AggregationBuffers, InsufficientReason, ValueKind};
use crate::engine::alert::debounce::{NEXT_REPORT, NEXT_REQUEST, NEXT_SHARD};
use crate::engine::evidence::warnings::Warnings;
use crate::engine::plan::CompiledObjective;
use crate::engine::plan::limits::Limit;
use crate::engine::window::gauges::Staleness;
use crate::objective::{Aggregate, Combine, Condition, CrossSeries, Objective};
use crate::telemetry::Time;

impl Group {
    /// Gives it the verdict that follows from an aggregate, as far as its data is whole.
    pub fn judge(&mut self, objective: &Objective, aggregated: Aggregated, warnings: &Warnings, now: Time) {
        let verdict = Verdict::of(objective, aggregated, warnings.is_refusing());
        let is_sum_so_far = verdict.measured().is_none_or(|measured| {
            measured.kind != ValueKind::Latest
                && (objective.is_count_or_rate() || matches!(objective.aggregate, Aggregate::Max | Aggregate::Min))
        });
        let is_refilling = Some(now) < self.refilling_until && is_sum_so_far;
        self.verdict = match (warnings.overflow, verdict.effective.cause) {
            (Some(overflow), Some(cause))
                if overflow.limit == Limit::GroupsPerObjective || self.only_worsens(objective, &verdict, cause) =>
            {
                verdict
            }
            (Some(_), _) => verdict.withheld(objective, InsufficientReason::Series),
            (None, _) if is_refilling && verdict.effective.level < self.alert.alarm.level() => {
                verdict.withheld(objective, InsufficientReason::Time)
            }
            (None, _) => verdict,
        };
    }

    /// Whether its samples now give a higher level than its verdict has.
    pub fn has_worsened(
        &mut self,
        compiled: &CompiledObjective,
        staleness: &Staleness<'_>,
        buffers: &mut AggregationBuffers,
    ) -> bool {
        let objective = compiled.objective();
        let Some(samples) = self.data.samples().filter(|_| !objective.alerts_on_burn()) else { return false };
        let is_worse =
            |aggregated| Verdict::of(objective, aggregated, false).effective.level > self.verdict.effective.level;
        // Samples that are fine by themselves make no percentile worse, and one slice is quicker to read than thirty.
        let is_percentile = matches!(objective.aggregate, Aggregate::Percentile(_)) && samples.gauges.is_empty();
        (!is_percentile || is_worse(samples.aggregate_last_slice(compiled, buffers)))
            && is_worse(samples.aggregate(compiled, staleness, buffers))
    }

    /// Has its level wait until the rest of a report can no longer undo it.
    pub fn debounce(&mut self, objective: &Objective, staleness: &Staleness<'_>, elapsed: Duration) {
        let GroupData::Samples(samples) = &self.data else { return };
        let round = samples.gauges.round().unwrap_or(NEXT_REPORT).min(NEXT_REPORT);
        let has_come_round = self.alert.debounce.note_data(self.verdict.measured().is_some(), elapsed, round);
        let wait = match self.verdict.effective.cause.zip(self.verdict.measured()) {
            // That leaves a burn, which is a share too.
            None => NEXT_REQUEST,
            Some(_) if objective.period.is_some() => Duration::ZERO,
            Some((cause, measured)) => {
                let may_lack_senders =
                    !has_come_round && (cause.operator.is_below() || objective.combine == Some(Combine::Mean));
                match measured.kind == ValueKind::Latest && samples.is_combined(objective) {
                    true if may_lack_senders => NEXT_REPORT,
                    true if samples.gauges.is_half_reported(staleness) => NEXT_SHARD,
                    false if self.only_worsens(objective, &self.verdict, cause) => Duration::ZERO,
                    _ => NEXT_REQUEST,
                }
            }
        };
        self.alert.debounce.step(self.verdict.effective.level, elapsed, wait.min(objective.window / 2));
    }

    /// Whether a breach would stand whatever other series might add. A share or a percentile would not.
    fn only_worsens(&self, objective: &Objective, verdict: &Verdict, cause: Condition) -> bool {
        let is_latest = verdict.measured().is_some_and(|measured| measured.kind == ValueKind::Latest);
        let cross_series = if let GroupData::Samples(it) = &self.data { it.cross_series } else { CrossSeries::Worst };
        match (objective.combine.filter(|_| is_latest), objective.aggregate) {
            (Some(Combine::Max | Combine::Sum), _) | (None, Aggregate::Max) => cause.operator.is_above(),
            (Some(Combine::Min), _) | (None, Aggregate::Min) => cause.operator.is_below(),
            (None, _) if is_latest && cross_series == CrossSeries::Worst => !cause.same_direction(objective.target),
            (None, _) if is_latest => cross_series == CrossSeries::Sum && cause.operator.is_above(),
            (None, _) => objective.is_count_or_rate() && cause.operator.is_above(),
            (Some(Combine::Mean), _) => false,
        }
    }
}
