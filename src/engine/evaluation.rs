//! One evaluation of all objectives, and what people are told of it.

use std::ops::Range;
use std::sync::Arc;

use super::Engine;
use super::clock::EngineClock;
use super::explain::suspects::{self, Raised};
use super::group::backlog::PastBreach;
use super::group::context::EvalContext;
use super::plan::room;
use super::status::{AlertEvent, AlertTransitions, MetricStatus};
use super::types::{AlertChange, EndReason};
use crate::objective::Model;
use crate::telemetry::Time;

/// One piece of a round ends once it has judged this much: a few milliseconds' work.
const PIECE_WEIGHT: u64 = room::weight(10_000, 0);

/// An evaluation that is under way. Samples may be taken in between its pieces, but the plan must not change.
pub struct Round {
    began: EngineClock,
    previous: Option<Time>,
    /// The first objective that is yet to be judged.
    next: usize,
}

impl Engine {
    /// Judges every objective that is due, and returns what people should be told. Call it each second.
    pub fn evaluate(&mut self, now: Time) -> Vec<AlertTransitions> {
        let mut round = self.begin_round(now);
        std::iter::from_fn(|| self.continue_round(&mut round, now)).flatten().collect()
    }

    /// For the end of a recording. Nothing is waited for, and hourly and daily objectives are judged too.
    pub fn conclude(&mut self, now: Time) -> Vec<AlertTransitions> {
        self.is_concluded = true;
        self.evaluate(now)
    }

    /// Whether samples may have raised some state, so that the next evaluation need not wait for its
    /// second. It reads only the objectives that have had bad events since the last call.
    pub fn has_worsened(&mut self, wall: Time) -> bool {
        self.clock.advance_to(wall);
        let context = EvalContext::outside_an_evaluation(self.clock, &self.registry.senders);
        while let Some(index) = self.touched.pop() {
            let state = self.objectives.untracked(index);
            state.is_touched = false;
            if state.has_worsened(&self.plan.objectives()[index], &context, &mut self.buffers) {
                return true;
            }
        }
        false
    }

    /// Begins what `evaluate` does, for a caller that lets requests in meanwhile.
    pub fn begin_round(&mut self, wall: Time) -> Round {
        self.clock.advance_to(wall);
        let (registry, mut appender) = self.appender(wall);
        registry.complete_waiting_histograms(&mut appender);
        registry.maintain(&mut appender);
        self.silences.forget_ended(wall);
        // A restart could not work these out again: a silence that has ended, and a verdict on totals that it lacks.
        let in_force: Vec<_> = self.silences.in_force(wall).map(|it| it.id).collect();
        self.is_checkpoint_urgent |= std::mem::replace(&mut self.silences_in_force, in_force) != self.silences_in_force;
        Round { began: self.clock, previous: self.evaluated_at, next: 0 }
    }

    /// Judges the next few requirements. `None` once all have been.
    pub fn continue_round(&mut self, round: &mut Round, wall: Time) -> Option<Vec<AlertTransitions>> {
        self.clock.advance_to(wall);
        let first = round.next;
        let (mut transitions, mut weight) = (Vec::new(), 0);
        while let Some(compiled) = self.plan.objectives().get(round.next).filter(|_| weight < PIECE_WEIGHT) {
            let range = round.next..round.next + compiled.model.objectives.len();
            weight += range.clone().map(|objective| self.objectives[objective].weight()).sum::<u64>();
            round.next = range.end;
            transitions.extend(self.judge(range, round));
        }
        self.touched.retain(|objective| !(first..round.next).contains(objective));
        // A checkpoint from the middle of a round must not say that what was due has been judged.
        if round.next == self.objectives.len() {
            self.evaluated_at = Some(round.began.now());
        }
        (round.next > first).then_some(transitions)
    }

    /// Judges the objectives of one requirement.
    fn judge(&mut self, range: Range<usize>, round: &Round) -> Vec<AlertTransitions> {
        let context = EvalContext {
            clock: self.clock,
            now: self.clock.now(),
            is_final: self.is_concluded,
            ..EvalContext::after(round.previous, round.began, &self.registry.senders, &self.silences)
        };
        let (mut events, mut news, mut past) = (Vec::new(), Vec::new(), Vec::new());
        for objective in range.clone() {
            let compiled = &self.plan.objectives()[objective];
            let state = self.objectives.untracked(objective);
            state.is_touched = false;
            let outcome = state.evaluate(compiled, self.plan.settings(), &context, &mut self.buffers);
            let is_scheduled = compiled.objective().period.is_some_and(|period| context.is_due(period));
            self.is_checkpoint_urgent |= is_scheduled;
            if outcome.is_timing {
                self.journal.note_time(self.clock);
            }
            if is_scheduled || outcome.is_timing || !(outcome.events.is_empty() && outcome.past.is_empty()) {
                self.objectives.touch(objective);
            }
            events.extend(outcome.events);
            news.extend(outcome.raised.into_iter().map(|group| (objective, group)));
            past.extend(outcome.past.into_iter().map(|(group, breach)| (objective, group, breach)));
        }
        let model = &self.plan.objectives()[range.start].model;
        let (mut transitions, mut raised) = (Vec::new(), Vec::new());
        past.sort_by_key(|(.., breach)| breach.from);
        for (objective, group, breach) in past {
            raised.push(Raised { objective, group, transitions: transitions.len() });
            transitions.extend(self.transitions_of(breach, model, range.clone()));
        }
        raised.extend(news.into_iter().map(|(objective, group)| Raised {
            objective,
            group,
            transitions: transitions.len(),
        }));
        if !events.is_empty() {
            let (time, breaches) = (self.clock.wall(), self.breaches_in(range));
            transitions.push(AlertTransitions { time, model: Arc::clone(model), events, breaches, is_past: false });
        }
        suspects::attribute(&raised, &self.plan, &self.registry, &mut self.objectives, &mut transitions, self.clock);
        transitions
    }

    pub(super) fn breaches_in(&self, range: Range<usize>) -> Vec<MetricStatus> {
        self.pairs_in(range).flat_map(|(compiled, state)| state.breaches(compiled, self.view())).collect()
    }

    /// Its start and its end, each at its own time.
    fn transitions_of(&self, breach: PastBreach, model: &Arc<Model>, range: Range<usize>) -> [AlertTransitions; 2] {
        let PastBreach { level, from, until, mut status, .. } = breach;
        for message in [&mut status.message, &mut status.shareable_message] {
            *message += "; its telemetry came late, and by then the breach was over";
        }
        let open = self.breaches_in(range);
        let others = open.iter().filter(|it| (&it.name, &it.group) != (&status.name, &status.group));
        let during = others.cloned().chain([status.clone()]).collect();
        let start = AlertEvent { change: AlertChange::Raised(level.into()), previous: None, metric: status.clone() };
        let end = AlertEvent {
            change: AlertChange::Resolved(EndReason::Recovered),
            previous: Some((level.into(), from)),
            metric: status,
        };
        [(from, start, during), (until.unwrap_or(from), end, open)].map(|(time, event, breaches)| AlertTransitions {
            time,
            model: Arc::clone(model),
            events: vec![event],
            breaches,
            is_past: true,
        })
    }
}
