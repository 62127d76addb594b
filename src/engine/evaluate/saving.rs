//! An objective across a restart.

use std::ops::Range;
use std::time::Duration;

use super::ObjectiveState;
use crate::engine::aggregate::AggregationBuffers;
use crate::engine::aggregate::verdict::Verdict;
use crate::engine::evidence::loss::LossCause;
use crate::engine::group::context::EvalContext;
use crate::engine::pages::Paged;
use crate::engine::plan::{CompiledObjective, Plan};
use crate::engine::snapshot::{self, AlertInGroup, AlertRecord, Save, saved_struct};
use crate::engine::watermark::StreamSlot;
use crate::engine::watermark::progress::{Cadence, Progress};
use crate::telemetry::{Labels, Time};

impl ObjectiveState {
    /// Works out again what a checkpoint leaves out.
    pub fn finish_restoring(&mut self, compiled: &CompiledObjective) {
        for (index, group) in &mut self.groups {
            self.by_labels.insert(group.labels.clone(), index);
            group.of_override = compiled.override_for(&group.labels);
            group.verdict = Verdict::of(
                group.limits(compiled).objective(),
                group.verdict.aggregated,
                self.warnings.has_unusable_series(),
            );
        }
    }

    /// An evaluation of the run before. What came of it is in the records of alerts.
    pub fn redo_evaluation(
        &mut self,
        compiled: &CompiledObjective,
        context: &EvalContext<'_>,
        buffers: &mut AggregationBuffers,
    ) {
        self.update_groups(compiled, context, buffers);
        for (_, group) in &mut self.groups {
            let compiled = group.limits(compiled);
            if group.may_alert(compiled) {
                group.step_alert(compiled, context, buffers);
            }
        }
    }

    /// Lets go of the series that are lost.
    pub fn retain_series(&mut self, is_bound: impl Fn(usize, StreamSlot) -> bool) {
        let sampled = self.groups.iter().filter_map(|(index, group)| Some((index, group.data.sampled()?)));
        let slots = sampled.flat_map(|(group, samples)| samples.timeline.slots().map(move |slot| (group, slot)));
        for (group, slot) in slots.filter(|(group, slot)| !is_bound(*group, *slot)).collect::<Vec<_>>() {
            self.disconnect(group, slot);
        }
    }

    /// `time` is from the last checkpoint to the restart.
    pub fn note_crash(&mut self, window: Duration, time: Range<Time>) {
        // A power cut takes the journal's last second with it.
        let may_be_lost = |series: &Progress| matches!(series.cadence, Cadence::Delta | Cadence::Events);
        for (_, group) in &mut self.groups {
            if group.data.sampled().is_some_and(|it| it.timeline.series().any(may_be_lost)) {
                group.note_loss(LossCause::Crash, window, Duration::ZERO, time.end);
            }
            if let Some(samples) = group.data.samples() {
                samples.timeline.await_totals(time.clone());
            }
        }
    }

    /// Nothing says whose data a damaged record held.
    pub fn note_damage(&mut self, window: Duration, now: Time) {
        let is_alone = self.groups.len() == 1;
        for (_, group) in self.groups.iter_mut().filter(|(_, it)| is_alone || it.presence.has_had_series) {
            group.note_loss(LossCause::Crash, window, Duration::ZERO, now);
        }
    }

    pub fn save_alert(&self, labels: &Labels) -> Option<AlertInGroup> {
        self.by_labels.get(labels).map(|index| self.groups[*index].save_alert())
    }

    pub fn restore_alert(&mut self, record: AlertRecord, compiled: &CompiledObjective, plan: &Plan) {
        let is_open = record.is_open();
        let labels = Labels::restore(record.group);
        let index = match self.by_labels.get(&labels) {
            Some(index) => *index,
            None if is_open => {
                let is_quiet = plan.is_quiet(&labels);
                self.open_fed_group(compiled, labels, is_quiet).1
            }
            None => return,
        };
        self.groups[index].restore_alert(record.state);
    }
}

impl Paged for ObjectiveState {
    const NAME: &str = snapshot::OBJECTIVES;
    const PER_PAGE: usize = 1;
    const IS_COPIED: bool = true;
}

saved_struct!(ObjectiveState: id, fingerprint, loaded_at, series, groups, warnings, bucket_unit, idle_budgets;
    by_labels, untyped_since, is_touched, result, gate_record, ok_tracker);
