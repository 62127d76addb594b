//! Moving a group's alert on.

use std::time::Duration;

use super::Group;
use super::context::EvalContext;
use super::samples::SampleData;
use crate::engine::aggregate::{Aggregated, AggregationBuffers, ValueKind, verdict};
use crate::engine::alert::state::Tick;
use crate::engine::plan::CompiledObjective;
use crate::engine::types::{AlertChange, EndReason, Level};
use crate::objective::Objective;
use crate::telemetry::Time;

/// How long after a window of silence people are told of it.
const NO_DATA_GRACE: Duration = Duration::from_secs(300);

impl Group {
    pub fn may_alert(&self, compiled: &CompiledObjective) -> bool {
        !self.is_quiet && !compiled.model.is_draft && compiled.objective().alerts
    }

    /// Whether a hold or a clearing runs by the clock, so that no sample shows how far it has come.
    pub fn is_timing(&self, compiled: &CompiledObjective, now: Time) -> bool {
        self.step.time == now
            && self.verdict.moves_alerts()
            && self.verdict.highest != self.alert.alarm.level()
            && self.may_alert(compiled)
    }

    /// Moves the alert on by the last step of an evaluation, and returns what people should be told.
    pub fn advance(
        &mut self,
        compiled: &CompiledObjective,
        context: &EvalContext<'_>,
        others_report: bool,
        buffers: &mut AggregationBuffers,
    ) -> Option<AlertChange> {
        let objective = compiled.objective();
        let retirement = self.retirement(compiled, context, others_report);
        if retirement.is_some() || !self.presence.is_shown {
            self.alert.reset();
            self.alert.since = None;
            self.backlog.forget_open();
        } else {
            self.step_alert(compiled, context, buffers);
        }
        if self.backlog.is_holding_back() {
            return None;
        }
        if self.alert.notified.is_none() {
            self.evidence.found = None;
        }
        let end = retirement
            .map_or_else(|| AlertChange::Resolved(self.why_cleared(objective, context.now)), AlertChange::Retired);
        self.alert.notify(objective, end)
    }

    fn why_cleared(&self, objective: &Objective, now: Time) -> EndReason {
        let is_ending = self.alert.open().is_none() && self.alert.notified_level().is_some();
        if is_ending && self.has_stopped_reporting(objective, now) {
            return EndReason::GroupGone;
        }
        self.alert.why_cleared(objective, &self.verdict)
    }

    /// Silence can clear a count, or any alert under `no_data: ok`. It is a recovery only for an upper limit on a count.
    fn has_stopped_reporting(&self, objective: &Objective, now: Time) -> bool {
        let is_capped_count = objective.is_count_or_rate() && !objective.can_be_too_low();
        if self.verdict.measured().is_none() {
            let is_of_events = |it: &SampleData| it.has_counted_series && !it.timeline.has_running_totals();
            return !(is_capped_count && self.data.sampled().is_none_or(is_of_events));
        }
        // A sender's other reports show that its count is zero, but not that it still serves this `by` group.
        let have_totals_stopped = |it: &SampleData| {
            it.timeline.has_running_totals() && (it.is_overdue(now) || !it.timeline.has_periodic_series())
        };
        is_capped_count && self.parent.is_some() && self.data.sampled().is_some_and(have_totals_stopped)
    }

    /// Why it can have no alert, whatever its data.
    fn retirement(
        &mut self,
        compiled: &CompiledObjective,
        context: &EvalContext<'_>,
        others_report: bool,
    ) -> Option<EndReason> {
        let is_missing = self.verdict.aggregated == Aggregated::Missing;
        let is_absent = is_missing || self.data.sampled().is_some_and(|it| it.is_overdue(context.now));
        let is_orphaned = is_absent && others_report && !self.presence.is_dead;
        let is_gone = self.presence.orphaned.run(is_orphaned, context.elapsed, compiled.window * 3) && is_missing;
        let is_closed = std::mem::take(&mut self.alert.is_closing);
        self.presence.is_shown &= !is_gone;
        if is_gone || (is_closed && is_missing) {
            self.presence.has_ever_been_fed = false;
            self.presence.is_dead = false;
            self.data.bury();
        }
        match (is_closed, is_gone) {
            (true, _) => Some(EndReason::Closed),
            (_, true) => Some(EndReason::GroupGone),
            _ => (!self.may_alert(compiled)).then_some(EndReason::NotMonitored),
        }
    }

    pub fn step_alert(
        &mut self,
        compiled: &CompiledObjective,
        context: &EvalContext<'_>,
        buffers: &mut AggregationBuffers,
    ) {
        if self.verdict.is_cut_off() {
            return;
        }
        let objective = compiled.objective();
        let before = self.alert.open();
        let wants_to_rise = self.verdict.effective.level > self.alert.alarm.level();
        self.rising_since =
            wants_to_rise.then(|| self.rising_since.take().unwrap_or_else(|| (self.step, context.now).into()));
        let tick = Tick {
            data_elapsed: self.step.elapsed,
            clock_elapsed: context.elapsed * u32::from(self.step.is_last),
            no_data_after: self.no_data_after(compiled, context),
            is_redone: context.is_redone,
            must_wait: self
                .rising_since
                .as_deref()
                .copied()
                .is_some_and(|since| self.must_wait(compiled, since, context)),
        };
        let lags = objective.lags() && self.verdict.measured().is_some_and(|it| it.kind != ValueKind::Latest);
        self.alert.alarm.step(objective, &self.verdict, tick, || {
            if !lags {
                return Some(Level::Critical);
            }
            let level = match self.data.aggregate_newest(compiled, self.step, buffers) {
                Aggregated::Measured(newest) => verdict::judge(objective, &newest.estimate).level,
                _ => None,
            };
            // A burn's short window has shown that it goes on.
            level.max(self.budget.burn.map(|burn| burn.level))
        });
        if context.is_redone {
            return;
        }
        self.alert.note_verdict(objective, &self.verdict);
        self.follow_backlog(compiled, context);
        if self.alert.open() != before {
            let notified = self.alert.notified.filter(|(alert, _)| Some(*alert) == self.alert.open());
            self.alert.since = self.alert.open().map(|_| notified.map_or(context.clock.wall(), |(_, since)| since));
        }
    }

    fn no_data_after(&self, compiled: &CompiledObjective, context: &EvalContext<'_>) -> Duration {
        let pages_after =
            self.data.sampled().and_then(|it| Some((it.pages_on_silence_after(compiled)?, it.timeline.heard_at())));
        match (self.data.has_fallen_silent(compiled, context), pages_after) {
            // It takes two evaluations, because the first after a pause comes before the requests that waited.
            (true, Some((length, heard_at))) if context.clock.waited_since(heard_at) >= length => {
                Duration::from_nanos(1)
            }
            (true, Some(_)) => Duration::MAX,
            (false, Some((length, _))) => length,
            (true, None) => compiled.window.min(NO_DATA_GRACE),
            (false, None) => compiled.window,
        }
    }
}
