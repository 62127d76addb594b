//! Gathering what `explain` shows.

use super::{Diagnosis, Findings};
use crate::engine::evaluate::ObjectiveState;
use crate::engine::ingest::registry::Registry;
use crate::engine::plan::Plan;
use crate::engine::plan::settings::Source;
use crate::engine::types::State;

/// The engine is locked meanwhile.
const MAX_EXAMINED: usize = 2000;

/// `index` is the objective's in the plan. `is_defined` says whether some file defines a key.
pub fn diagnose(
    plan: &Plan,
    index: usize,
    state: &ObjectiveState,
    registry: &Registry,
    is_defined: &dyn Fn(&str) -> bool,
) -> Diagnosis {
    let compiled = &plan.objectives()[index];
    if compiled.source == Source::Backend {
        return Diagnosis { query: Some(state.query().to_owned()), ..Diagnosis::default() };
    }
    let matched = registry
        .some_feeding(index, MAX_EXAMINED)
        .map(|series| (series, series.usual_interval(registry.senders.at(series.sender))))
        .collect();
    let verdicts = || state.shown(compiled).map(|group| &group.verdict);
    let findings = Findings {
        lacks_data: verdicts().all(|it| it.samples() == 0) || verdicts().any(|it| it.state == State::NoData),
        matched,
        series_count: state.series,
        seen_metrics: &registry.seen_metrics,
        closest: state.warnings.closest(),
        is_cured: &|metric| metric.feeds.contains(&index) || state.warnings.is_cured(metric.seen_at()),
        models: plan.models(),
        is_defined,
    };
    Diagnosis::of(compiled, findings)
}
