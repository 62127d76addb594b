//! What a group gives the history. All groups of an environment share a curve, and one in breach also gets its own.

use std::collections::VecDeque;
use std::time::Duration;

use super::Group;
use crate::engine::aggregate::{self, InsufficientReason};
use crate::engine::budget::QUARTER_HOUR;
use crate::engine::clock::EngineClock;
use crate::engine::plan::CompiledObjective;
use crate::engine::senders::Senders;
use crate::engine::status::history::{HistoryKey, HistoryPoint, HistoryValue};
use crate::engine::types::{Level, State};
use crate::engine::window::event_counts::EventCounts;
use crate::objective::Objective;
use crate::telemetry::{Time, environment_of};
use crate::text::tidy;

/// What is older than this goes into the history at its own time, and not with the present value.
const LATE_FOR_HISTORY: Duration = Duration::from_secs(30);
/// How many steps from before a breach its curve begins with.
const LEAD_UP: usize = 16;
const MAX_LATE: usize = 16;
const RECORDED_AFTER_BREACH: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug, Default)]
pub struct Trail {
    /// Since the history's last step.
    open: Option<HistoryValue>,
    /// The worst of each breach that a backlog has shown meanwhile.
    late: Vec<(Time, HistoryValue)>,
    was_in_breach: bool,
    /// The last steps of a `by` group that its own curve does not hold yet.
    pub unwritten: VecDeque<(Time, HistoryValue)>,
    recorded_until: Time,
}

/// By its group's own limits.
type Badness = (Option<Level>, f64);

/// The present point of an environment, and how bad its value is.
pub struct Pooled(pub HistoryPoint, Option<Badness>);

fn badness(objective: &Objective, value: HistoryValue) -> Badness {
    let worst = aggregate::worse(objective, value.least, value.most);
    (aggregate::badness(objective, worst).0, objective.target.relative_excess(worst))
}

impl Group {
    fn history_value(&self) -> Option<HistoryValue> {
        self.verdict.measured().map(|it| HistoryValue::new(it.estimate.value, it.estimate.low.at, it.estimate.high.at))
    }

    /// Follows each verdict, so that a spike between two steps of the history is not lost.
    pub(super) fn follow_value(&mut self, objective: &Objective, clock: EngineClock) {
        let Some(value) = self.history_value() else { return };
        let is_in_breach = self.verdict.state >= State::Warning;
        let goes_on = std::mem::replace(&mut self.trail.was_in_breach, is_in_breach);
        if is_in_breach {
            self.trail.recorded_until = clock.now() + RECORDED_AFTER_BREACH;
        }
        if self.step.is_last || clock.now().since(self.step.time) < LATE_FOR_HISTORY {
            self.trail.open = Some(self.trail.open.map_or(value, |so_far| so_far.followed_by(value)));
        } else if is_in_breach {
            let (late, new) = (&mut self.trail.late, (clock.to_wall(self.step.time), value));
            let joins_last = goes_on || late.len() == MAX_LATE;
            match late.last_mut().filter(|_| joins_last) {
                Some(last) if badness(objective, value) > badness(objective, last.1) => *last = new,
                Some(_) => {}
                None => late.push(new),
            }
        }
    }

    pub fn has_own_curve(&self, compiled: &CompiledObjective, now: Time) -> bool {
        !compiled.objective().by.is_empty() && (now < self.trail.recorded_until || self.alert.open().is_some())
    }

    /// `pooled` holds the present point of each environment, and `others` gets the rest.
    /// Its own curve gets one point for `stride` steps.
    pub fn add_to_history(
        &mut self,
        compiled: &CompiledObjective,
        (senders, clock): (&Senders, EngineClock),
        stride: usize,
        pooled: &mut Vec<Pooled>,
        others: &mut Vec<HistoryPoint>,
    ) {
        let objective = compiled.objective();
        let events = self.take_events(compiled, clock, others);
        let value = self.trail.open.take().into_iter().chain(self.history_value()).reduce(HistoryValue::followed_by);
        let has_breached = |it: &HistoryValue| badness(objective, *it).0.is_some();
        // A window that stands still must not be drawn as time that was well.
        let value = value.filter(|it| has_breached(it) || !self.was_ok(compiled, senders, clock));
        let budget = self.budget_left(objective, clock);
        let mut strays = std::mem::take(&mut self.trail.late);
        if !objective.by.is_empty() {
            let key = |it: &Self| HistoryKey::own(&compiled.model, objective, &it.labels);
            others.extend(strays.iter().map(|(time, value)| HistoryPoint::at(*time, key(self), Some(*value))));
            for (time, value) in self.take_own_steps(compiled, value, (clock, stride)) {
                let budget = budget.filter(|_| time == clock.wall());
                others.push(HistoryPoint { budget, ..HistoryPoint::at(time, key(self), Some(value)) });
            }
        }
        let key = || HistoryKey::pooled(&compiled.model, objective, &self.labels);
        let is_absent = events.is_empty() && (!self.presence.is_shown || self.verdict.state == State::NoData);
        // It may have paged just before it went.
        strays.extend(value.filter(|it| is_absent && has_breached(it)).map(|it| (clock.wall(), it)));
        others.extend(strays.into_iter().map(|(time, value)| HistoryPoint::at(time, key(), Some(value))));
        if is_absent {
            return;
        }
        let state = self.state_for_history(budget);
        let environment = environment_of(&self.labels);
        let own = value.map(|it| badness(objective, it));
        let Some(Pooled(point, worst)) = pooled.iter_mut().find(|it| it.0.key.environment == environment) else {
            return pooled.push(Pooled(HistoryPoint { key: key(), time: None, state, value, events, budget }, own));
        };
        if own > *worst {
            (point.value, *worst) = (value, own);
        }
        point.budget = budget.into_iter().chain(point.budget).reduce(f64::min);
        let has_verdict = |state| !matches!(state, State::InsufficientData | State::NoData);
        point.state = std::cmp::max_by_key(point.state, state, |it| (has_verdict(*it), *it));
        point.events += events;
    }

    /// Returns those of the present step. Each of the others is a point in `late`.
    fn take_events(
        &mut self,
        compiled: &CompiledObjective,
        clock: EngineClock,
        late: &mut Vec<HistoryPoint>,
    ) -> EventCounts {
        let mut present = EventCounts::default();
        for (time, events) in std::mem::take(&mut self.budget.unrecorded) {
            // As in the budget, what is reported at midnight belongs to the day before.
            let happened = clock.to_wall(time).shifted(-1);
            let is_present = happened.floor(QUARTER_HOUR) == clock.wall().floor(QUARTER_HOUR);
            if is_present && clock.now().since(time) < LATE_FOR_HISTORY {
                present += events;
            } else {
                let key = HistoryKey::pooled(&compiled.model, compiled.objective(), &self.labels);
                late.push(HistoryPoint { events, ..HistoryPoint::at(happened, key, None) });
            }
        }
        present
    }

    fn take_own_steps(
        &mut self,
        compiled: &CompiledObjective,
        value: Option<HistoryValue>,
        (clock, stride): (EngineClock, usize),
    ) -> Vec<(Time, HistoryValue)> {
        if self.alert.open().is_some() {
            self.trail.recorded_until = clock.now() + RECORDED_AFTER_BREACH;
        }
        let is_recorded = self.has_own_curve(compiled, clock.now());
        let (steps, stride) = (&mut self.trail.unwritten, stride.clamp(1, LEAD_UP));
        if let Some(value) = value {
            steps.drain(..steps.len().saturating_sub(LEAD_UP - 1));
            steps.push_back((clock.wall(), value));
        }
        if !is_recorded || (value.is_some() && steps.len() < stride) {
            return Vec::new();
        }
        let join = |(_, earlier): (Time, HistoryValue), (time, later)| (time, earlier.followed_by(later));
        Vec::from(std::mem::take(steps)).chunks(stride).filter_map(|it| it.iter().copied().reduce(join)).collect()
    }

    /// The history pools the groups' events, so a busy group would hide a thin one that keeps failing.
    fn state_for_history(&self, budget: Option<f64>) -> State {
        let is_failing = self.parent.is_some()
            && self
                .verdict
                .measured()
                .is_some_and(|it| matches!(it.insufficient, Some(InsufficientReason::Samples(_))))
            && self.verdict.observed.misses_target == Some(true)
            && budget.is_none_or(|left| tidy(1.0 - left, &[]) > 1.0);
        if is_failing { self.verdict.state.max(State::Warning) } else { self.verdict.state }
    }
}
