//! One evaluation of one objective.

use super::{ObjectiveState, View};
use crate::engine::aggregate::AggregationBuffers;
use crate::engine::group::backlog::PastBreach;
use crate::engine::group::context::EvalContext;
use crate::engine::plan::CompiledObjective;
use crate::engine::plan::settings::EngineSettings;
use crate::engine::status::AlertEvent;
use crate::engine::types::{Alert, AlertChange};

/// What an evaluation has found. Groups go by their indexes.
#[derive(Default)]
pub struct RoundOutcome {
    pub events: Vec<AlertEvent>,
    /// The groups whose breach has become news.
    pub raised: Vec<usize>,
    pub past: Vec<(usize, PastBreach)>,
    /// Whether some hold or clearing runs by the clock.
    pub is_timing: bool,
}

impl ObjectiveState {
    pub fn evaluate(
        &mut self,
        compiled: &CompiledObjective,
        settings: &EngineSettings,
        context: &EvalContext<'_>,
        buffers: &mut AggregationBuffers,
    ) -> RoundOutcome {
        let mut outcome = RoundOutcome::default();
        if self.is_dormant(compiled) {
            return outcome;
        }
        self.warnings.expire(compiled.window, context.now);
        self.note_backend_failure(settings.backend, context.now);
        self.gate_record.was_incomplete |= self.warnings.overflow.is_some();
        for (_, group) in &mut self.groups {
            group.alert.is_silenced = context
                .silenced
                .iter()
                .any(|scope| scope.covers(&compiled.model, &compiled.objective().name, &group.labels));
        }
        self.update_groups(compiled, context, buffers);
        self.gate_record.was_incomplete |= self.groups.iter().any(|(_, group)| group.verdict.is_partial);
        self.bury_leftovers(context);
        let visibility = self.visibility();
        self.choose_shown(&visibility);
        self.let_parents_stand_in(compiled, &visibility, context.now);
        let warning_after = settings.warning_after_for(&compiled.model);
        let view = View { senders: context.senders, clock: context.clock };
        for index in 0..self.groups.capacity() {
            let Some(group) = self.groups.get_mut(index) else { continue };
            let compiled = group.limits(compiled);
            if group.presence.is_shown {
                self.gate_record.note(compiled.objective(), group, context.clock.wall());
            }
            let others_report = visibility.others_report(index, group);
            let previous = group.alert.notified;
            let change = group.advance(compiled, context, others_report, buffers);
            outcome.is_timing |= group.is_timing(compiled, context.now);
            for breach in group.backlog.past.drain(..) {
                self.gate_record.note_past(&breach);
                outcome.past.push((index, breach));
            }
            let has_lasted = !group.alert.is_silenced
                && !group.backlog.is_holding_back()
                && warning_after.is_some_and(|length| group.alert.alarm.has_just_lasted(length, &group.verdict));
            let has_risen = matches!(change, Some(AlertChange::Raised(alert)) if alert > previous.map_or(Alert::NoData, |(it, _)| it));
            if has_risen || has_lasted {
                outcome.raised.push(index);
            }
            for change in change.into_iter().chain(has_lasted.then_some(AlertChange::WarningLasted)) {
                outcome.events.push(AlertEvent {
                    change,
                    previous,
                    metric: self.status_of(compiled, &self.groups[index], view),
                });
            }
        }
        self.track_ok(compiled, context);
        self.track_standing(compiled, &outcome, context);
        self.drop_unused_groups(context.now);
        outcome
    }

    /// Whether some group may have risen above its last verdict. No verdict changes.
    pub fn has_worsened(
        &mut self,
        compiled: &CompiledObjective,
        context: &EvalContext<'_>,
        buffers: &mut AggregationBuffers,
    ) -> bool {
        compiled.objective().period.is_none()
            && self.groups.iter_mut().any(|(_, group)| group.has_worsened(group.limits(compiled), context, buffers))
    }
}
