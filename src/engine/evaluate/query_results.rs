//! A backend's answer, dealt out to the groups.

use super::group;
use super::objective::Watch;
use crate::engine::EngineSettings;
use crate::engine::aggregate::Fault;
use crate::engine::backend::{Answer, QueryError};
use crate::engine::plan::limits::{Limit, MAX_GROUP_VALUE_BYTES, Overflow};
use crate::engine::plan::{Entry, Plan};
use crate::promql::{BackendQuery, Shape};
use crate::telemetry::Time;

impl Watch {
    pub fn take_query_result(&mut self, entry: &Entry, plan: &Plan, question: &BackendQuery, mut answer: Answer) {
        let objective = entry.objective();
        let histograms = question.inputs.iter().filter(|input| input.shape == Shape::Classic);
        self.bucket_unit = histograms.filter_map(|input| Some((input.unit?.to_owned(), input.scale))).next();
        self.groups.iter_mut().for_each(|(_, group)| group.answered = None);
        for (labels, answered) in std::mem::take(&mut answer.groups) {
            let is_too_long = labels.values().any(|value| value.len() > MAX_GROUP_VALUE_BYTES);
            if let Some(limit) =
                self.limit_for(&labels, &plan.settings().limits).or(is_too_long.then_some(Limit::Labels))
            {
                self.notes.overflow = Some(Overflow { limit, at: answer.time });
                continue;
            }
            let is_quiet = plan.is_quiet(&labels);
            let parent = self.open_environment(objective, &labels, is_quiet);
            self.groups[parent].has_ever_been_fed = true;
            let index = self.open_group(objective, labels, Some(parent), is_quiet);
            let group = &mut self.groups[index];
            (group.has_ever_been_fed, group.last_data) = (true, Some(answer.time));
            group.has_had_series |= group.parent.is_some() || objective.by.is_empty();
            group.answered = Some(Box::new(answered));
        }
        // The query leaves out the groups of a count that have no events, and an open alert must still see that.
        let alerting = self
            .groups
            .iter()
            .filter(|(_, it)| group::counts(objective) && it.answered.is_none() && it.alarm.alert().is_some());
        let idle: Vec<_> =
            alerting.filter_map(|(index, it)| Some((index, self.groups[it.parent?].answered.clone()?))).collect();
        for (index, answered) in idle.into_iter().filter(|(_, it)| it.reading.is_zero()) {
            self.groups[index].answered = Some(answered);
        }
        self.answer = Some(Box::new(answer));
    }

    pub(in crate::engine) fn backend_fault(
        &self,
        entry: &Entry,
        settings: &EngineSettings,
        now: Time,
    ) -> Option<Fault> {
        match &self.answer {
            None => entry.is_queried.then(|| settings.backend.fault_before_an_answer()),
            Some(answer) => answer
                .failure_at(now)
                .map(|it| if let QueryError::Refused(_) = it { Fault::QueryRefused } else { Fault::BackendFailing }),
        }
    }
}
