//! Giving each of an objective's groups its verdict.

use super::ObjectiveState;
use crate::engine::aggregate::AggregationBuffers;
use crate::engine::aggregate::quotient::is_within;
use crate::engine::group::context::EvalContext;
use crate::engine::plan::CompiledObjective;
use crate::engine::watermark::gauges::members::Divisors;
use crate::objective::Aggregate;
use crate::telemetry::Labels;

impl ObjectiveState {
    /// A divisor that lacks a `by` label serves each group within its own, so such groups go first.
    pub(super) fn update_groups(
        &mut self,
        compiled: &CompiledObjective,
        context: &EvalContext<'_>,
        buffers: &mut AggregationBuffers,
    ) {
        let may_lend = compiled.aggregate == Aggregate::Quotient && !compiled.objective().by.is_empty();
        if !may_lend {
            return self
                .groups
                .iter_mut()
                .for_each(|(_, it)| it.update(it.limits(compiled), &self.warnings, context, buffers));
        }
        let mut groups: Vec<_> = self.groups.iter_mut().map(|(_, group)| group).collect();
        groups.sort_by_key(|group| group.labels.len());
        let mut lenders = Vec::<(Labels, Divisors)>::new();
        for group in groups {
            let mut borrowed = Divisors::default();
            for (_, divisors) in lenders.iter().filter(|(wider, _)| is_within(&group.labels, wider)) {
                borrowed.gauges.extend_from_slice(&divisors.gauges);
                borrowed.counted.extend_from_slice(&divisors.counted);
            }
            group.data.samples().into_iter().for_each(|it| it.timeline.borrow_divisors(std::mem::take(&mut borrowed)));
            group.update(group.limits(compiled), &self.warnings, context, buffers);
            let (end, is_wide) = (group.judged_until(), compiled.objective().is_wide(&group.labels));
            if let Some(samples) = group.data.samples().filter(|it| is_wide && !it.is_silent(compiled, context)) {
                lenders.push((group.labels.clone(), samples.divisors(compiled, end, (context.senders, context.clock))));
            }
        }
    }
}
