//! One evaluation of one objective.

use super::ObjectiveState;
use crate::engine::aggregate::{Aggregated, AggregationBuffers, InsufficientReason, Measurement};
use crate::engine::group::context::EvalContext;
use crate::engine::plan::CompiledObjective;
use crate::engine::plan::settings::EngineSettings;
use crate::engine::senders::Senders;
use crate::engine::status::AlertEvent;
use crate::engine::types::{Alert, AlertChange};
use crate::engine::window::event_counts::EventCounts;
use crate::engine::window::gauges::Staleness;
use crate::telemetry::Time;

impl ObjectiveState {
    /// Returns the groups whose breach has become news.
    pub fn evaluate(
        &mut self,
        compiled: &CompiledObjective,
        settings: &EngineSettings,
        context: &EvalContext<'_>,
        buffers: &mut AggregationBuffers,
        events: &mut Vec<AlertEvent>,
    ) -> Vec<usize> {
        let mut raised = Vec::new();
        if self.is_dormant(compiled) {
            return raised;
        }
        self.warnings.expire(compiled.window, context.now);
        self.gate_record.was_incomplete |= self.warnings.overflow.is_some();
        self.release_whole_scrapes(compiled, context.now);
        self.note_backend_failure(settings.backend, context.now);
        self.update_verdicts(compiled, context, buffers);
        let visibility = self.visibility();
        self.choose_shown(&visibility);
        self.let_parents_stand_in(compiled, &visibility, context.now);
        let warning_after = settings.warning_after_for(&compiled.model);
        for index in 0..self.groups.capacity() {
            let Some(group) = self.groups.get_mut(index) else { continue };
            if group.presence.is_shown {
                self.gate_record.note(compiled.objective(), group, context.now);
            }
            let others_report = visibility.others_report(index, group);
            let previous = group.alert.notified;
            group.alert.is_silenced = context.silenced.iter().any(|scope| scope.covers(compiled, &group.labels));
            let change = group.advance(compiled, context, others_report, buffers);
            let has_lasted = !group.alert.is_silenced
                && warning_after.is_some_and(|length| group.alert.alarm.has_just_lasted(length, &group.verdict));
            let has_risen = matches!(change, Some(AlertChange::Raised(alert)) if alert > previous.map_or(Alert::NoData, |(it, _)| it));
            if has_risen || has_lasted {
                raised.push(index);
            }
            for change in change.into_iter().chain(has_lasted.then_some(AlertChange::WarningLasted)) {
                events.push(AlertEvent { change, previous, metric: self.status_of(compiled, &self.groups[index]) });
            }
        }
        self.track_ok(compiled, context);
        self.drop_unused_groups(context.now);
        raised
    }

    fn release_whole_scrapes(&mut self, compiled: &CompiledObjective, now: Time) {
        self.watermarks.retain(|_, watermark| !watermark.is_empty());
        for waiting in self.watermarks.values_mut().flat_map(|watermark| watermark.release(compiled.window, now)) {
            let Some(group) = self.groups.get_mut(waiting.group) else { continue };
            let Some(samples) = group.data.samples() else { continue };
            samples.slice(waiting.time.min(now)).add_counted(&waiting.slice);
            group.presence.has_ever_been_fed = true;
            group.budget.pending += EventCounts::of_counted(&waiting.slice, compiled.marks_good);
        }
    }

    fn staleness<'a>(
        &self,
        compiled: &CompiledObjective,
        now: Time,
        running_since: Time,
        senders: &'a Senders,
    ) -> Staleness<'a> {
        let newest = self.newest.unwrap_or(Time::MIN);
        Staleness {
            window_start: now - compiled.window,
            newest,
            running_since,
            usual_interval: self.usual_interval,
            senders,
        }
    }

    /// Whether some group has risen above its last verdict. No verdict changes.
    pub fn has_worsened(
        &mut self,
        compiled: &CompiledObjective,
        now: Time,
        running_since: Time,
        senders: &Senders,
        buffers: &mut AggregationBuffers,
    ) -> bool {
        let staleness = self.staleness(compiled, now, running_since, senders);
        compiled.objective().period.is_none()
            && self.warnings.overflow.is_none()
            && self.groups.iter_mut().any(|(_, group)| group.has_worsened(compiled, &staleness, buffers))
    }

    fn update_verdicts(
        &mut self,
        compiled: &CompiledObjective,
        context: &EvalContext<'_>,
        buffers: &mut AggregationBuffers,
    ) {
        let objective = compiled.objective();
        let is_due = objective.period.is_none_or(|period| context.is_due(period));
        let staleness = self.staleness(compiled, context.now, context.running_since, context.senders);
        for (_, group) in &mut self.groups {
            let is_judged =
                group.verdict.measured().is_some_and(|it| it.insufficient != Some(InsufficientReason::Schedule));
            let stands = !is_due && is_judged;
            let aggregated = match stands {
                true => group.verdict.aggregated,
                false => match group.data.aggregate(compiled, &staleness, buffers) {
                    Aggregated::Measured(measured) if !is_due => Aggregated::Measured(Measurement {
                        insufficient: Some(InsufficientReason::Schedule),
                        ..measured
                    }),
                    aggregated => aggregated,
                },
            };
            group.judge(objective, aggregated, &self.warnings, context.now);
            group.update_budget(compiled, context);
            if context.is_live && !stands {
                group.debounce(objective, &staleness, context.elapsed);
            }
        }
    }
}
