//! A group's verdict, where its data may be only a part.

use std::time::Duration;

use super::{Group, counts};
use crate::engine::aggregate::verdict::Verdict;
use crate::engine::aggregate::{Basis, Reader, Reading, Scratch, Shortfall};
use crate::engine::alert::debounce;
use crate::engine::evidence::warnings::Notes;
use crate::engine::plan::Entry;
use crate::engine::plan::limits::Limit;
use crate::engine::window::gauges::Liveness;
use crate::objective::{Aggregate, Combine, Condition, CrossSeries, Objective};
use crate::telemetry::Time;

impl Group {
    /// Gives it the verdict that follows from a reading, as far as its data is whole.
    pub fn judge(&mut self, objective: &Objective, reading: Reading, notes: &Notes, now: Time) {
        let verdict = Verdict::of(objective, reading, notes.is_refusing());
        let is_sum_so_far = verdict.measured().is_none_or(|measured| {
            measured.basis != Basis::Latest
                && (counts(objective) || matches!(objective.aggregate, Aggregate::Max | Aggregate::Min))
        });
        self.verdict = match (notes.overflow, verdict.ruling.cause) {
            (Some(overflow), Some(cause))
                if overflow.limit == Limit::GroupsPerObjective || self.only_worsens(objective, &verdict, cause) =>
            {
                verdict
            }
            (Some(_), _) => verdict.withheld(objective, Shortfall::Series),
            (None, _) if now < self.refilling_until && is_sum_so_far && verdict.ruling.level < self.alarm.level() => {
                verdict.withheld(objective, Shortfall::Time)
            }
            (None, _) => verdict,
        };
    }

    /// Whether its data now gives a higher level than its verdict has.
    pub fn has_worsened(&mut self, entry: &Entry, liveness: &Liveness<'_>, scratch: &mut Scratch) -> bool {
        let (objective, slices) = (entry.objective(), self.window.all());
        if objective.alerts_on_burn() {
            return false;
        }
        // Samples that are fine by themselves make no percentile worse, and one slice is quicker to read than thirty.
        if matches!(objective.aggregate, Aggregate::Percentile(_)) && self.latest.is_empty() {
            let newest = Reader { entry, min_samples: 0.0, series: self.series, scratch }
                .read(&slices[slices.len().saturating_sub(1)..]);
            if Verdict::of(objective, newest, false).ruling.level <= self.verdict.ruling.level {
                return false;
            }
        }
        Verdict::of(objective, self.read(entry, liveness, scratch), false).ruling.level > self.verdict.ruling.level
    }

    pub fn settle(&mut self, objective: &Objective, liveness: &Liveness<'_>, elapsed: Duration) {
        let round = self.latest.round().unwrap_or(debounce::NEXT_REPORT).min(debounce::NEXT_REPORT);
        let has_come_round = self.settling.note_data(self.verdict.measured().is_some(), elapsed, round);
        let wait = self.settling_time(objective, liveness, has_come_round).min(objective.window / 2);
        self.settling.step(self.verdict.ruling.level, elapsed, wait);
    }

    /// How long its level must stand before the rest of a report can no longer undo it.
    fn settling_time(&self, objective: &Objective, liveness: &Liveness<'_>, has_come_round: bool) -> Duration {
        let Some((cause, measured)) = self.verdict.ruling.cause.zip(self.verdict.measured()) else {
            // That leaves a burn, which is a share too.
            return debounce::NEXT_REQUEST;
        };
        let may_lack_senders =
            !has_come_round && (cause.operator.is_below() || objective.combine == Some(Combine::Mean));
        match measured.basis == Basis::Latest && self.is_combined(objective) {
            _ if objective.period.is_some() => Duration::ZERO,
            true if may_lack_senders => debounce::NEXT_REPORT,
            true if self.latest.is_half_reported(liveness) => debounce::NEXT_SHARD,
            false if self.only_worsens(objective, &self.verdict, cause) => Duration::ZERO,
            _ => debounce::NEXT_REQUEST,
        }
    }

    /// Whether a breach would stand whatever other series might add. A share or a percentile would not.
    fn only_worsens(&self, objective: &Objective, verdict: &Verdict, cause: Condition) -> bool {
        let is_latest = verdict.measured().is_some_and(|measured| measured.basis == Basis::Latest);
        match (objective.combine.filter(|_| is_latest), objective.aggregate) {
            (Some(Combine::Max | Combine::Sum), _) | (None, Aggregate::Max) => cause.operator.is_above(),
            (Some(Combine::Min), _) | (None, Aggregate::Min) => cause.operator.is_below(),
            (None, _) if is_latest && self.cross_series == CrossSeries::Worst => {
                !cause.same_direction(objective.target)
            }
            (None, _) if is_latest => self.cross_series == CrossSeries::Sum && cause.operator.is_above(),
            (None, _) => counts(objective) && cause.operator.is_above(),
            (Some(Combine::Mean), _) => false,
        }
    }
}
