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
        let mut lenders = Vec::<(Labels, Divisors)>::new();
        for (_, group) in self.groups.iter_mut().filter(|(_, it)| may_lend && it.is_wide(compiled)) {
            group.update(group.limits(compiled), &self.warnings, context, buffers);
            let end = group.judged_until();
            if let Some(samples) = group.data.samples().filter(|it| it.series > 0 && !it.is_silent(compiled, context)) {
                lenders.push((group.labels.clone(), samples.divisors(compiled, end, (context.senders, context.clock))));
            }
        }
        for (_, group) in self.groups.iter_mut().filter(|(_, it)| !(may_lend && it.is_wide(compiled))) {
            if let Some(samples) = group.data.samples().filter(|_| may_lend) {
                let mut borrowed = Divisors::default();
                for (_, divisors) in lenders.iter().filter(|(wider, _)| is_within(&group.labels, wider)) {
                    borrowed.gauges.extend_from_slice(&divisors.gauges);
                    borrowed.counted.extend_from_slice(&divisors.counted);
                }
                samples.timeline.borrow_divisors(borrowed);
            }
            group.update(group.limits(compiled), &self.warnings, context, buffers);
        }
    }
}
