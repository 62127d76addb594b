//! Breaches that a backlog shows. One that is over when it is learned is recorded, and wakes nobody.

use super::Group;
use super::context::EvalContext;
use crate::engine::plan::CompiledObjective;
use crate::engine::status::MetricStatus;
use crate::engine::types::Level;
use crate::engine::watermark::LONGEST_CATCH_UP;
use crate::telemetry::Time;

/// Of one group in one evaluation. A backlog that flaps says nothing more after these.
const MAX_PAST: usize = 10;

#[derive(Clone, Debug, Default)]
pub struct BacklogBreaches {
    /// The one that nobody has heard of, while it is not known how the backlog ends.
    open: Option<Box<PastBreach>>,
    pub past: Vec<PastBreach>,
}

#[derive(Clone, Debug)]
pub struct PastBreach {
    pub level: Level,
    /// By the wall clock.
    pub from: Time,
    pub until: Option<Time>,
    /// As it was when the alert would have risen.
    pub status: MetricStatus,
    learned_at: Time,
}

impl BacklogBreaches {
    pub fn is_holding_back(&self) -> bool {
        self.open.is_some()
    }

    pub fn forget_open(&mut self) {
        self.open = None;
    }
}

impl Group {
    /// Follows each step of the alarm.
    pub(super) fn follow_backlog(&mut self, compiled: &CompiledObjective, context: &EvalContext<'_>) {
        let notified = self.alert.notified_level();
        let known = notified.max(self.backlog.open.as_ref().map(|it| it.level));
        let risen = self.alert.alarm.level().filter(|level| Some(*level) > known && !self.alert.is_silenced);
        if risen.is_none() && self.backlog.open.is_none() {
            return;
        }
        let is_old = !self.step.is_last
            || (!context.is_final && self.data.sampled().is_some_and(|it| it.timeline.is_behind(context.now)));
        let time = context.clock.to_wall(self.data.data_time().unwrap_or(self.step.time));
        if let Some(level) = risen.filter(|_| is_old) {
            let learned_at = self.backlog.open.as_ref().map_or(context.now, |it| it.learned_at);
            let status = MetricStatus {
                level: Some(level),
                alert_since: Some(time),
                ..self.status(compiled, context.senders, context.clock, None, Vec::new())
            };
            self.backlog.open = Some(Box::new(PastBreach { level, from: time, until: None, status, learned_at }));
        }
        let Some(mut breach) = self.backlog.open.take() else { return };
        breach.status.impact = self.impact(compiled).or(breach.status.impact);
        if self.verdict.moves_alerts() {
            breach.until = (self.verdict.highest < Some(breach.level)).then(|| breach.until.unwrap_or(time));
        }
        let has_cleared = self.alert.alarm.level() < Some(breach.level);
        if !has_cleared && is_old && (!self.step.is_last || context.now.since(breach.learned_at) < LONGEST_CATCH_UP) {
            self.backlog.open = Some(breach);
        } else if has_cleared || breach.until.is_some() {
            if !has_cleared {
                self.alert.alarm.fall_to(self.verdict.effective.level.max(notified));
            }
            if self.backlog.past.len() < MAX_PAST {
                self.backlog.past.push(*breach);
            }
        }
    }
}
