//! A backend's result, dealt out to the groups.

use std::ops::Range;
use std::time::Duration;

use super::ObjectiveState;
use crate::engine::aggregate::{Aggregated, AggregationBuffers, InsufficientReason, NoValueReason, units};
use crate::engine::backend::{QueryError, QueryResult, ResultRow, rows};
use crate::engine::evidence::loss::LossCause;
use crate::engine::plan::limits::{Limit, MAX_GROUP_VALUE_BYTES};
use crate::engine::plan::settings::BackendUse;
use crate::engine::plan::{CompiledObjective, Plan};
use crate::promql::{BackendQuery, LOOKBACK, Shape};
use crate::telemetry::{Labels, Time};

impl ObjectiveState {
    /// Returns the losses that are news to the journal.
    pub fn take_query_result(
        &mut self,
        compiled: &CompiledObjective,
        plan: &Plan,
        query: &BackendQuery,
        rows: Result<&[ResultRow], QueryError>,
        valid: Range<Time>,
        buffers: &mut AggregationBuffers,
    ) -> Vec<(Labels, LossCause)> {
        let mut losses = Vec::new();
        let rows::GroupResults { groups: results, stalled, mut remarks } =
            rows.as_ref().map(|rows| rows::read(compiled, query, rows, buffers)).unwrap_or_default();
        if results.is_empty() {
            for why in &query.refusals {
                self.warnings.refuse(why.clone(), valid.start);
            }
        }
        remarks.extend(rows.as_ref().err().map(QueryError::to_string));
        let histograms = query.inputs.iter().filter(|input| input.shape == Shape::Histogram);
        self.bucket_unit = histograms.filter_map(|input| Some((input.unit?.to_owned(), input.scale))).next();
        for backend in self.groups.iter_mut().filter_map(|(_, group)| group.data.backend()) {
            backend.result = None;
        }
        let is_stalled = |labels: &Labels, was_stalled: bool| {
            // A backend looks back five minutes, so it can't tell the age of a series that reports more seldom.
            stalled
                .get(labels)
                .map(|samples| was_stalled || compiled.window.as_secs_f64() < samples * LOOKBACK.as_secs_f64() / 2.5)
        };
        for (_, group) in &mut self.groups {
            if let Some(backend) = group.data.backend() {
                backend.is_stalled = is_stalled(&group.labels, backend.is_stalled).unwrap_or(backend.is_stalled);
            }
        }
        for (labels, mut result) in results {
            let is_too_long = labels.values().any(|value| value.len() > MAX_GROUP_VALUE_BYTES);
            if let Some(limit) =
                self.limit_for(&labels, &plan.settings().limits).or(is_too_long.then_some(Limit::Labels))
            {
                let cause = LossCause::Limit(limit);
                if self.note_loss(&labels, cause, compiled.window, Duration::ZERO, valid.start) {
                    losses.push((labels, cause));
                }
                continue;
            }
            let is_quiet = plan.is_quiet(&labels);
            let (_, index) = self.open_fed_group(compiled, labels, is_quiet);
            let group = &mut self.groups[index];
            group.presence.has_had_series |= group.parent.is_some() || compiled.objective().by.is_empty();
            if let Some(backend) = group.data.backend() {
                backend.is_stalled = is_stalled(&group.labels, backend.is_stalled).unwrap_or_default();
                if let Aggregated::Measured(measured) = &mut result.aggregated {
                    backend.is_no_fraction |= measured.estimate.low.at < 0.0 || measured.estimate.high.at > 1.0;
                    if result.lacks_unit && !backend.is_no_fraction && units::may_be_fraction(compiled.objective()) {
                        *measured = units::as_percent_or_fraction(compiled.objective(), *measured);
                    }
                }
                match &mut result.aggregated {
                    Aggregated::Measured(measured) if backend.is_stalled => {
                        measured.insufficient = Some(InsufficientReason::Stalled)
                    }
                    _ => backend.last_data = Some(valid.start),
                }
                backend.result = Some(Box::new(result));
            }
        }
        if compiled.objective().is_count_or_rate() {
            self.give_zero_to_open_alerts();
        }
        self.result =
            Some(Box::new(QueryResult { failure: rows.err(), remarks, query: query.text(), good_until: valid.end }));
        losses
    }

    /// The query leaves out the groups of a count that have no events, and an open alert must still see that.
    fn give_zero_to_open_alerts(&mut self) {
        let left_out = self.groups.iter().filter(|(_, it)| !it.data.has_series() && it.alert.open().is_some());
        for (index, parent) in left_out.filter_map(|(index, it)| Some((index, it.parent?))).collect::<Vec<_>>() {
            let of_parent = self.groups[parent].data.backend().and_then(|it| it.result.clone());
            if let Some(backend) = self.groups[index].data.backend().filter(|it| !it.is_stalled) {
                backend.result = of_parent.filter(|it| it.aggregated.is_zero());
            }
        }
    }

    pub(super) fn note_backend_failure(&mut self, backend: BackendUse, now: Time) {
        let failure = match self.result.as_ref().map(|result| result.failure_at(now)) {
            None if backend.exists() => Some(NoValueReason::NotAnsweredYet),
            None => Some(NoValueReason::NoBackend),
            Some(None) => None,
            Some(Some(QueryError::Refused(_))) => Some(NoValueReason::QueryRefused),
            Some(Some(QueryError::Outage(_))) => Some(NoValueReason::BackendFailing),
        };
        let is_alone = self.groups.len() == 1;
        for (_, group) in &mut self.groups {
            let Some(backend) = group.data.backend() else { return };
            backend.failure = failure.filter(|_| is_alone || group.presence.has_ever_been_fed);
        }
    }

    /// Why the backend fails it, if so.
    pub fn outage(&self, now: Time) -> Option<String> {
        if let QueryError::Outage(why) = self.result.as_ref()?.failure_at(now)? { Some(why) } else { None }
    }

    /// What the backend was last asked. It is empty while no name there fits.
    pub fn query(&self) -> &str {
        self.result.as_ref().map_or("", |result| &result.query)
    }

    pub(super) fn remarks(&self) -> &[String] {
        self.result.as_ref().map_or(&[], |result| &result.remarks)
    }
}
