//! A group's verdict, where its data may be only a part.

use super::{Group, counts};
use crate::engine::latest::Liveness;
use crate::engine::limits::Limit;
use crate::engine::notes::Notes;
use crate::engine::plan::Entry;
use crate::engine::reading::{Basis, Reading, Scratch, Shortfall};
use crate::engine::verdict::Verdict;
use crate::objective::{Aggregate, Combine, Condition, Objective, Pooling};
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

    /// Whether its data now proves a higher level than its verdict has. One report can come in several
    /// requests, so this is never said of what the rest could undo: a share, a sum, or a pooled percentile.
    pub fn has_worsened(&mut self, entry: &Entry, liveness: &Liveness<'_>, scratch: &mut Scratch) -> bool {
        let (objective, before) = (entry.objective(), self.verdict);
        let is_whole = self.series == 1 && before.measured().is_some_and(|measured| measured.shortfall.is_none());
        let is_pooled = matches!(objective.aggregate, Aggregate::Percentile(_) | Aggregate::Mean);
        if objective.is_ratio() || (is_pooled && !is_whole) {
            return false;
        }
        let verdict = Verdict::of(objective, self.read(entry, liveness, scratch), false);
        let is_sum = objective.combine.map_or(self.pooling == Pooling::Sum, |combine| combine == Combine::Sum);
        let stands = |cause| is_whole || (!is_sum && self.only_worsens(objective, &verdict, cause));
        verdict.ruling.level > before.ruling.level && verdict.ruling.cause.is_some_and(stands)
    }

    /// Whether a breach would stand whatever other series might add. A share or a percentile would not.
    fn only_worsens(&self, objective: &Objective, verdict: &Verdict, cause: Condition) -> bool {
        let is_latest = verdict.measured().is_some_and(|measured| measured.basis == Basis::Latest);
        match (objective.combine.filter(|_| is_latest), objective.aggregate) {
            (Some(Combine::Max | Combine::Sum), _) | (None, Aggregate::Max) => cause.operator.is_above(),
            (Some(Combine::Min), _) | (None, Aggregate::Min) => cause.operator.is_below(),
            (None, _) if is_latest && self.pooling == Pooling::Worst => !cause.same_direction(objective.target),
            (None, _) if is_latest => self.pooling == Pooling::Sum && cause.operator.is_above(),
            (None, _) => counts(objective) && cause.operator.is_above(),
            (Some(Combine::Mean), _) => false,
        }
    }
}
