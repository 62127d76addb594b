//! One requirement in full.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::groups::one::MetricLimit;
use super::listing::{Counts, Found, address, most_urgent};
use crate::clock;
use crate::engine::{self, MetricStatus, Severity, Silence};
use crate::requirement::Key;
use crate::server::http::error::ApiError;
use crate::server::http::run_blocking;
use crate::server::shared::{Explanation, Monitor};
use crate::telemetry::{Labels, Time};

#[derive(Deserialize, JsonSchema)]
pub struct Brevity {
    /// Whether to leave out each group's verdict, of which there may be thousands.
    #[serde(default)]
    brief: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct RequirementDetail {
    now: Time,
    id: Key,
    title: String,
    labels: Labels,
    links: BTreeMap<String, String>,
    /// Both as in the overview.
    state: engine::State,
    severity: Severity,
    intent: Option<String>,
    /// Within each metric, the worst group first.
    metrics: Vec<MetricStatus>,
    /// One for each metric that has a verdict.
    summaries: Vec<MetricSummary>,
    limits: Vec<MetricLimit>,
    explanation: Explanation,
    wanted: Vec<String>,
    silences: Vec<Silence>,
    /// What is wrong with it, such as a file that can't be read.
    faults: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct MetricSummary {
    /// Its most urgent group.
    worst: MetricStatus,
    severity: Severity,
    counts: Counts,
    /// Whether some groups have limits of their own.
    has_overrides: bool,
}

pub async fn requirement(
    State(monitor): State<Arc<Monitor>>,
    Path(key): Path<Key>,
    Query(Brevity { brief }): Query<Brevity>,
) -> Result<Json<RequirementDetail>, ApiError> {
    run_blocking(move || {
        let explanation = monitor.explain(&key, brief).map_err(ApiError::not_found)?;
        let Found { model, groups } =
            Found::of(&monitor, &key).ok_or_else(|| ApiError::not_found(format!("{key} is not monitored")))?;
        let mut metrics = Vec::new();
        for live in explanation.metrics.iter().flat_map(|it| &it.live) {
            let first = metrics.len();
            metrics.extend_from_slice(&live.verdicts);
            metrics[first..].sort_by(|a: &MetricStatus, b| b.cmp_badness(a));
        }
        let summaries = groups.chunk_by(|a, b| a.objective == b.objective).filter_map(|groups| {
            let (summary, worst) = monitor.engine().group_status(address(&model, most_urgent(groups.iter())?))?;
            let has_overrides = !model.objectives[summary.objective].overrides.is_empty();
            Some(MetricSummary { worst, severity: summary.severity, counts: groups.iter().collect(), has_overrides })
        });
        let summaries = summaries.collect();
        let silences =
            monitor.engine().silences().all().iter().filter(|it| it.scope.may_cover(&model)).cloned().collect();
        Ok(Json(RequirementDetail {
            now: clock::now(),
            id: key.clone(),
            title: model.title.clone(),
            labels: model.labels.clone(),
            links: model.urls.clone(),
            state: groups.iter().map(|it| it.state).max().unwrap_or(engine::State::NoData),
            severity: most_urgent(groups.iter()).map_or(Severity::NoData, |it| it.severity),
            intent: monitor.open_intents().of(&key).next().map(str::to_owned),
            metrics,
            summaries,
            limits: model.objectives.iter().flat_map(MetricLimit::all_of).collect(),
            explanation,
            wanted: model.what_to_send(),
            silences,
            faults: monitor.runtime_status().faults_of(&key),
        }))
    })
    .await
}
