//! A group's budget, and what its burn makes of the verdict.

use super::Group;
use super::context::EvalContext;
use crate::engine::aggregate::verdict::{self, Comparison};
use crate::engine::aggregate::{Aggregated, ValueKind};
use crate::engine::budget::{Budget, BudgetIncrement, BudgetStatus};
use crate::engine::plan::CompiledObjective;
use crate::engine::types::State;
use crate::engine::watermark::pairing::Pair;
use crate::engine::window::event_counts::EventCounts;
use crate::objective::{BudgetPolicy, Objective};

impl Group {
    /// Whether its aggregate is of events, be there any or none.
    fn counts_events(&self) -> bool {
        self.verdict.aggregated == Aggregated::Idle
            || self.verdict.measured().is_some_and(|it| it.kind != ValueKind::Latest)
    }

    /// Follows `judge`.
    pub fn update_budget(&mut self, compiled: &CompiledObjective, context: &EvalContext<'_>) {
        let objective = compiled.objective();
        if let (State::Ok, Some(measured)) = (self.verdict.state, self.verdict.measured()) {
            self.evidence.note_baseline(measured.estimate.value, context.now, objective.window);
        }
        self.budget.burn = None;
        let Some(policy) = &objective.budget else {
            self.budget.pending = EventCounts::default();
            return;
        };
        self.book(compiled, policy, context);
        // While nothing can be booked, the target must speak for itself.
        if policy.alerts && self.counts_events() && !self.budget.join.has_lapsed {
            self.apply_burn_rate(objective, policy);
        }
    }

    fn book(&mut self, compiled: &CompiledObjective, policy: &BudgetPolicy, context: &EvalContext<'_>) {
        let is_maintenance = context.maintained.iter().any(|scope| scope.covers(compiled, &self.labels));
        let Budget { join, pending, .. } = &mut self.budget;
        *pending += self.data.unbooked_events(context.elapsed, compiled.window);
        let pair = if compiled.has_two_sides {
            join.close(!pending.is_empty(), compiled.window, context.now)
        } else {
            Pair::Whole
        };
        let is_void =
            is_maintenance || pair == Pair::Broken || matches!(self.verdict.aggregated, Aggregated::NoValue(_));
        let events = if pair == Pair::Half { EventCounts::default() } else { std::mem::take(pending) };
        let observed =
            self.budget.observed_time(self.data.last_data(), compiled.window) * u32::from(self.counts_events());
        let increment = BudgetIncrement { events, observed, watched: context.elapsed };
        self.budget.book(policy, context.now, if is_void { BudgetIncrement::default() } else { increment });
    }

    /// The burn takes the place of the target, but not of the file's own conditions.
    fn apply_burn_rate(&mut self, objective: &Objective, policy: &BudgetPolicy) {
        let Some(measured) = self.verdict.measured().filter(|it| it.is_whole_or_thin()) else { return };
        let by_conditions = verdict::without_target(objective, measured);
        self.budget.burn = self.budget.find_burn(policy, objective.min_samples, objective.trust_estimates);
        let effective = match self.budget.burn.filter(|burn| Some(burn.level) > by_conditions.level) {
            Some(burn) => {
                Comparison { level: Some(burn.level), cause: None, is_proven: burn.is_proven, ..by_conditions }
            }
            None => by_conditions,
        };
        // A window that misses the target is never shown as well, though it alerts no more.
        self.verdict.state = effective.level.map_or(self.verdict.state.min(State::Warning), State::from);
        self.verdict.effective = effective;
    }

    pub fn budget_status(&self, objective: &Objective) -> Option<BudgetStatus> {
        let is_ready_made = self.verdict.measured().is_some_and(|it| it.kind == ValueKind::Latest);
        objective.budget.as_ref().map(|policy| self.budget.status(policy, is_ready_made))
    }
}
