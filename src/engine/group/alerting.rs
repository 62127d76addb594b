//! Moving a group's alert on.

use std::time::Duration;

use super::Group;
use super::context::EvalContext;
use crate::engine::aggregate::{Aggregated, AggregationBuffers, ValueKind, verdict};
use crate::engine::plan::CompiledObjective;
use crate::engine::types::{AlertChange, Level};

impl Group {
    /// Moves the alert on by one evaluation, and returns what people should be told.
    pub fn advance(
        &mut self,
        compiled: &CompiledObjective,
        context: &EvalContext<'_>,
        others_report: bool,
        buffers: &mut AggregationBuffers,
    ) -> Option<AlertChange> {
        let objective = compiled.objective();
        let before = self.alert.open();
        let is_missing = self.verdict.aggregated == Aggregated::Missing;
        let is_gone = self.presence.orphaned.run(is_missing && others_report, context.elapsed, objective.window * 3);
        let is_closed = std::mem::take(&mut self.alert.is_closing);
        let retires = is_gone || is_closed || self.is_quiet || compiled.model.is_draft || !objective.alerts;
        if retires || !self.presence.is_shown {
            self.alert.reset();
            self.presence.is_shown &= !is_gone;
            self.presence.has_ever_been_fed &= !(is_gone || (is_closed && is_missing));
        } else if !self.alert.debounce.is_waiting() && !self.verdict.is_cut_off() {
            self.step_alert(compiled, context.elapsed, buffers);
        }
        if before.is_none() {
            self.evidence.found = None;
        }
        if self.alert.open() != before {
            self.alert.since = self.alert.open().map(|_| context.now);
        }
        self.alert.notify(objective, if retires { AlertChange::Retired } else { AlertChange::Resolved })
    }

    fn step_alert(&mut self, compiled: &CompiledObjective, elapsed: Duration, buffers: &mut AggregationBuffers) {
        let objective = compiled.objective();
        let lags = objective.lags() && self.verdict.measured().is_some_and(|it| it.kind != ValueKind::Latest);
        self.alert.alarm.step(objective, &self.verdict, elapsed, || {
            if !lags {
                return Some(Level::Critical);
            }
            let level = match self.data.aggregate_newest(compiled, buffers) {
                Aggregated::Measured(newest) => verdict::judge(objective, &newest.estimate).level,
                _ => None,
            };
            // A burn's short window has shown that it goes on.
            level.max(self.budget.burn.map(|burn| burn.level))
        });
    }
}
