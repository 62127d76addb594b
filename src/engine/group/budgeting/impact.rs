//! Adding up what a group's breach costs.

use crate::engine::aggregate;
use crate::engine::alert::impact::{Impact, Tally};
use crate::engine::budget::burn_rate::burns;
use crate::engine::group::Group;
use crate::engine::group::context::EvalContext;
use crate::engine::plan::CompiledObjective;
use crate::text::tidy;

impl Group {
    /// Follows each verdict, once its events are booked.
    pub fn follow_impact(&mut self, compiled: &CompiledObjective, context: &EvalContext<'_>) {
        let is_breach = self.verdict.effective.level.is_some();
        if !is_breach && self.alert.tally.is_none() {
            return;
        }
        let time = self.step.time;
        let reach = self.budget.burn.map_or(compiled.window, |burn| burn.window.max(compiled.window));
        let (in_window, counted_from) = self.budget.bad_events_in(time - reach..time);
        let policy = compiled.objective().budget.as_ref();
        let longest = policy.into_iter().flat_map(burns).map(|(_, [long, _], _)| long * 2).max().unwrap_or_default();
        let mut tally =
            self.alert.tally.take().filter(|it| it.ended_at.is_none_or(|end| end > counted_from.min(time - longest)));
        if is_breach && tally.as_ref().is_none_or(|it| it.ended_at.is_some()) {
            let bad_events = tally.map_or(in_window, |it| it.bad_events.min(in_window));
            let since = context.clock.to_wall(time).min(context.clock.wall());
            tally = Some(Box::new(Tally {
                since,
                worst: None,
                bad_events,
                allowed: 0.0,
                has_alerted: false,
                ended_at: None,
            }));
        }
        if let Some(tally) = tally.as_mut().filter(|it| it.ended_at.is_none()) {
            let value = self.verdict.measured().map(|it| it.estimate.value).filter(|it| is_breach && it.is_finite());
            tally.worst =
                tally.worst.into_iter().chain(value).reduce(|a, b| aggregate::worse(compiled.objective(), a, b));
            let is_alerting = self.alert.alarm.level().is_some() || self.alert.notified_level().is_some();
            tally.has_alerted |= is_alerting;
            let allowed = policy.map(|it| it.allowed * self.budget.status(it, context.clock, false).total_events);
            tally.allowed = tally.allowed.max(allowed.unwrap_or_default());
            tally.ended_at = (!is_breach && !is_alerting).then_some(time);
            if tally.has_alerted && tally.ended_at.is_some() {
                tally.bad_events = 0.0;
            }
        }
        self.alert.tally = tally;
    }

    pub fn impact(&self, compiled: &CompiledObjective) -> Option<Impact> {
        let tally = self.alert.tally.as_ref().filter(|it| it.ended_at.is_none())?;
        let bad_events = (tally.allowed > 0.0).then_some(tally.bad_events.max(0.0));
        Some(Impact {
            since: tally.since,
            worst: tally.worst.map(|it| tidy(it, &compiled.limits)),
            bad_events: bad_events.map(f64::round),
            budget_spent: bad_events.map(|bad| (bad / tally.allowed * 1e4).round() / 1e4),
        })
    }
}
