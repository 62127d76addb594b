//! A group's budget, and what its burn makes of the verdict.

mod impact;

use super::Group;
use super::context::EvalContext;
use crate::engine::aggregate::verdict::{self, Comparison, Verdict};
use crate::engine::aggregate::{Aggregated, ValueKind};
use crate::engine::budget::burn_rate::Burn;
use crate::engine::budget::join::Pair;
use crate::engine::budget::{Budget, BudgetIncrement, BudgetStatus};
use crate::engine::clock::EngineClock;
use crate::engine::plan::CompiledObjective;
use crate::engine::types::State;
use crate::engine::window::event_counts::EventCounts;
use crate::objective::Objective;

/// Whether it is of events, be there any or none.
fn counts_events(verdict: &Verdict) -> bool {
    verdict.aggregated == Aggregated::Idle || verdict.measured().is_some_and(|it| it.kind != ValueKind::Latest)
}

impl Group {
    /// Books the events up to the present step, each at its own time.
    pub(super) fn book(&mut self, compiled: &CompiledObjective, context: &EvalContext<'_>) {
        let step = self.step;
        let mut unbooked = self.data.take_unbooked(step, compiled.window);
        let Some(policy) = &compiled.objective().budget else { return };
        let mut is_void = matches!(self.verdict.aggregated, Aggregated::NoValue(_))
            || context
                .maintained
                .iter()
                .any(|scope| scope.covers(&compiled.model, &compiled.objective().name, &self.labels));
        if compiled.has_two_sides && step.is_last {
            let Budget { join, pending, .. } = &mut self.budget;
            for (_, events) in unbooked.drain(..) {
                *pending += events;
            }
            let pair = join.close(!pending.is_empty(), compiled.window, context.now);
            is_void |= pair == Pair::Broken;
            if pair != Pair::Half {
                unbooked.push((step.time, std::mem::take(pending)));
            }
        }
        is_void |= self.budget.join.has_lapsed;
        let observed = self.budget.observed_time(self.data.last_data().min(Some(step.time)), compiled.window);
        if !is_void {
            for (time, events) in unbooked {
                if let Some(tally) = self.alert.tally.as_mut().filter(|_| events.bad.is_finite()) {
                    tally.bad_events += events.bad;
                }
                self.budget.book(policy, context.clock, time, BudgetIncrement { events, ..BudgetIncrement::default() });
            }
            let observed = observed * u32::from(counts_events(&self.verdict));
            let increment =
                BudgetIncrement { observed, watched: step.elapsed.max(observed), ..BudgetIncrement::default() };
            self.budget.book(policy, context.clock, step.time, increment);
        }
        // Without data, the budget's period moves on by the clock.
        self.budget.expire(if step.is_last && self.verdict.aggregated == Aggregated::Missing {
            context.now
        } else {
            step.time
        });
    }

    /// Where burn alerts, it takes the place of the target, but not of the file's own conditions.
    pub(super) fn with_burn_rate(
        &self,
        objective: &Objective,
        verdict: Verdict,
        unreported: EventCounts,
    ) -> (Verdict, Option<Burn>) {
        // While nothing can be booked, the target must speak for itself.
        let policy =
            objective.budget.as_ref().filter(|it| it.alerts && counts_events(&verdict) && !self.budget.join.has_lapsed);
        let Some((policy, measured)) = policy.zip(verdict.measured().filter(|it| it.is_whole_or_thin())) else {
            return (verdict, None);
        };
        let by_conditions = verdict::without_target(objective, measured);
        let burn = self.budget.find_burn(policy, unreported, objective.min_samples, objective.trust_estimates);
        let effective = match burn.filter(|burn| Some(burn.level) > by_conditions.level) {
            Some(burn) => {
                Comparison { level: Some(burn.level), cause: None, is_proven: burn.is_proven, ..by_conditions }
            }
            None => by_conditions,
        };
        // A window that misses the target is never shown as well, though it alerts no more.
        let state = effective.level.map_or(verdict.state.min(State::Warning), State::from);
        (Verdict { state, effective, highest: effective.level, ..verdict }, burn)
    }

    /// Unless it has had no events.
    pub fn budget_left(&self, objective: &Objective, clock: EngineClock) -> Option<f64> {
        self.budget.left(objective.budget.as_ref()?, clock)
    }

    pub fn budget_status(&self, objective: &Objective, clock: EngineClock) -> Option<BudgetStatus> {
        let is_ready_made = self.verdict.measured().is_some_and(|it| it.kind == ValueKind::Latest);
        objective.budget.as_ref().map(|policy| self.budget.status(policy, clock, is_ready_made))
    }
}
