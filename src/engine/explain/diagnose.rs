//! Gathering what `explain` shows.

use super::{Diagnosis, Findings};
use crate::engine::evaluate::{ObjectiveState, View};
use crate::engine::ingest::registry::Registry;
use crate::engine::plan::Plan;
use crate::engine::plan::settings::Source;

/// The engine is locked meanwhile.
const MAX_EXAMINED: usize = 2000;

/// `index` is the objective's in the plan. `is_defined` says whether some file defines a key.
pub fn diagnose(
    plan: &Plan,
    index: usize,
    state: &ObjectiveState,
    registry: &Registry,
    view: View<'_>,
    is_defined: &dyn Fn(&str) -> bool,
) -> Diagnosis {
    let compiled = &plan.objectives()[index];
    let verdicts = state.statuses(compiled, view).collect();
    if compiled.source == Source::Backend {
        return Diagnosis { verdicts, query: Some(state.query().to_owned()), ..Diagnosis::default() };
    }
    let matched = registry
        .some_feeding(index, MAX_EXAMINED)
        .map(|series| (series, series.usual_interval(registry.senders.at(series.sender))))
        .collect();
    let findings = Findings {
        matched,
        series_count: state.series,
        seen_metrics: &registry.seen_metrics,
        closest: state.warnings.closest(),
        is_cured: &|metric| metric.feeds.contains(&index) || state.warnings.is_cured(metric.seen_at()),
        models: plan.models(),
        is_defined,
    };
    Diagnosis::of(compiled, verdicts, findings)
}
