//! A group's budget, and what its burn makes of the verdict.

use super::Group;
use crate::engine::State;
use crate::engine::aggregate::verdict::{self, Judgement};
use crate::engine::aggregate::{Basis, Reading};
use crate::engine::budget::{Booking, Budget, BudgetStatus};
use crate::engine::evaluate::objective::Moment;
use crate::engine::plan::Entry;
use crate::engine::watermark::pairing::Pair;
use crate::engine::window::event_counts::Events;
use crate::objective::Objective;

impl Group {
    /// Whether its reading is of events, be there any or none.
    fn counts_events(&self) -> bool {
        self.verdict.reading == Reading::Idle || self.verdict.measured().is_some_and(|it| it.basis != Basis::Latest)
    }

    /// Follows `judge`. Where burn alerts, it takes the place of the target, but not of the file's own conditions.
    pub fn weigh(&mut self, entry: &Entry, moment: &Moment<'_>) {
        let (objective, counts_events) = (entry.objective(), self.counts_events());
        if let (State::Ok, Some(measured)) = (self.verdict.state, self.verdict.measured()) {
            self.clues.note_calm(measured.estimate.value, moment.now, objective.window);
        }
        let Some(rule) = &objective.budget else { return self.budget.pending = Default::default() };
        let is_maintenance = moment.maintained.iter().any(|scope| scope.covers(entry, &self.labels));
        let Budget { pairing, pending, .. } = &mut self.budget;
        // An answer has the events of a whole window, of which this much is new.
        *pending += self
            .answered
            .as_ref()
            .map(|it| it.events.times(moment.elapsed.div_duration_f64(entry.window)))
            .unwrap_or_default();
        let pair = if entry.has_two_sides {
            pairing.close(!pending.is_empty(), entry.window, moment.now)
        } else {
            Pair::Whole
        };
        let is_void = is_maintenance || pair == Pair::Broken || matches!(self.verdict.reading, Reading::Faulty(_));
        let events = if pair == Pair::Half { Events::default() } else { std::mem::take(pending) };
        let observed = self.budget.reach(self.last_data, entry.window) * u32::from(counts_events);
        let booking = Booking { events, observed, watched: moment.elapsed };
        self.budget.book(rule, moment.now, if is_void { Booking::default() } else { booking });
        self.burn = None;
        // While nothing can be booked, the target must speak for itself.
        if !(rule.alerts && counts_events) || self.budget.pairing.has_lapsed {
            return;
        }
        let Some(measured) = self.verdict.measured().filter(|it| it.is_whole_or_thin()) else { return };
        let by_conditions = verdict::without_target(objective, measured);
        self.burn = self.budget.burn(rule, objective.min_samples, objective.trust_estimates);
        let by_burn = self.burn.filter(|burn| Some(burn.level) > by_conditions.level);
        let ruling = by_burn.map_or(by_conditions, |burn| Judgement {
            level: Some(burn.level),
            cause: None,
            is_proven: burn.is_proven,
            ..by_conditions
        });
        // A window that misses the target is never shown as well, though it alerts no more.
        self.verdict.state = ruling.level.map_or(self.verdict.state.min(State::Warning), State::from);
        self.verdict.ruling = ruling;
    }

    pub fn budget_status(&self, objective: &Objective) -> Option<BudgetStatus> {
        let is_ready_made = self.verdict.measured().is_some_and(|it| it.basis == Basis::Latest);
        objective.budget.as_ref().map(|rule| self.budget.status(rule, is_ready_made))
    }
}
