//! The current state: a summary of every requirement, and one in full.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use schemars::JsonSchema;
use serde::Serialize;

use super::filter::Filter;
use crate::clock;
use crate::engine::{self, BudgetStatus, Diagnosis, MetricStatus, RequirementStatus, SampleCounts, Silence};
use crate::objective::{Condition, LimitLevel, Model, Operator};
use crate::requirement::Key;
use crate::server::http::error::ApiError;
use crate::server::http::run_blocking;
use crate::server::shared::{Explanation, Monitor};
use crate::telemetry::{Labels, Time};

#[derive(Serialize, JsonSchema)]
pub struct Overview {
    now: Time,
    /// The worst first.
    requirements: Vec<RequirementSummary>,
    problems: Vec<String>,
    samples: SampleCounts,
}

#[derive(Serialize, JsonSchema)]
struct RequirementSummary {
    id: Key,
    title: String,
    labels: Labels,
    links: BTreeMap<String, String>,
    state: engine::State,
    is_draft: bool,
    intent: Option<String>,
    /// The verdict that gives the state.
    worst: MetricStatus,
    /// How many verdicts it has.
    verdicts: usize,
    /// The least of its metrics that have had events, outside quiet environments.
    budget: Option<BudgetStatus>,
    /// The worst metric's values over up to an hour.
    trend: Vec<Option<f64>>,
    /// While no sample at all has been used: the telemetry that it waits for.
    wanted: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct RequirementDetail {
    now: Time,
    id: Key,
    title: String,
    labels: Labels,
    links: BTreeMap<String, String>,
    state: engine::State,
    intent: Option<String>,
    /// Within each metric, the worst group first.
    metrics: Vec<MetricStatus>,
    limits: Vec<MetricLimit>,
    explanation: Explanation,
    wanted: Vec<String>,
    silences: Vec<Silence>,
}

#[derive(Serialize, JsonSchema)]
struct MetricLimit {
    metric: String,
    level: LimitLevel,
    operator: Operator,
    value: f64,
}

fn wanted(model: &Model) -> Vec<String> {
    model.objectives.iter().map(|objective| objective.what_to_send(model)).collect()
}

pub async fn all(
    State(monitor): State<Arc<Monitor>>,
    Query(filter): Query<Filter>,
) -> Result<Json<Overview>, ApiError> {
    run_blocking(move || {
        let status = filter.status(&monitor);
        let models = monitor.engine().models().to_vec();
        let now = clock::now();
        // Without its history, the overview still says how things stand.
        let mut trends = monitor.history.trends(now).unwrap_or_default();
        let summarize = |RequirementStatus { id, title, labels, links, state, intent, metrics, .. }| {
            let model = &models[models.binary_search_by(|model| model.key.cmp(&id)).ok()?];
            let budgets = metrics.iter().filter(|it| !it.quiet).filter_map(|it| it.budget.as_ref());
            let budget = BudgetStatus::least(budgets).cloned();
            let verdicts = metrics.len();
            let worst = metrics.into_iter().rev().max_by(MetricStatus::cmp_badness)?;
            let series = trends.remove(&(id.to_string(), worst.name.clone())).unwrap_or_default();
            let environment = worst.group.get("environment").map_or("", String::as_str);
            let trend =
                series.into_iter().rfind(|(name, _)| name == environment).map(|(_, values)| values).unwrap_or_default();
            let wanted = if status.samples.used == 0 { wanted(model) } else { Vec::new() };
            Some(RequirementSummary {
                id,
                title,
                labels,
                links,
                state,
                is_draft: model.is_draft,
                intent,
                worst,
                verdicts,
                budget,
                trend,
                wanted,
            })
        };
        let mut requirements: Vec<_> = status.requirements.into_iter().filter_map(summarize).collect();
        let left = |it: &RequirementSummary| it.budget.as_ref().and_then(|budget| budget.remaining).unwrap_or(1.0);
        requirements
            .sort_by(|a, b| (b.state, b.worst.alert).cmp(&(a.state, a.worst.alert)).then(left(a).total_cmp(&left(b))));
        Ok(Json(Overview { now, requirements, problems: status.problems, samples: status.samples }))
    })
    .await
}

pub async fn one(
    State(monitor): State<Arc<Monitor>>,
    Path(key): Path<Key>,
) -> Result<Json<RequirementDetail>, ApiError> {
    run_blocking(move || {
        let explanation = monitor.explain(&key).map_err(ApiError::not_found)?;
        let model =
            monitor.engine().model(&key).ok_or_else(|| ApiError::not_found(format!("{key} is not monitored")))?;
        let worst_first = |live: &Diagnosis| {
            let mut verdicts = live.verdicts.clone();
            verdicts.sort_by(|a, b| b.cmp_badness(a));
            verdicts
        };
        let metrics: Vec<_> = explanation.metrics.iter().flat_map(|it| &it.live).flat_map(worst_first).collect();
        let state = metrics.iter().map(|metric| metric.state).max().unwrap_or(engine::State::NoData);
        let intent = monitor.open_intents().of(&key).next().map(str::to_owned);
        let limits = model.objectives.iter().flat_map(|objective| {
            objective.levels().map(|(level, Condition { operator, limit })| MetricLimit {
                metric: objective.name.clone(),
                level,
                operator,
                value: limit,
            })
        });
        let silences =
            monitor.engine().silences().all().iter().filter(|it| it.scope.may_cover(&model)).cloned().collect();
        Ok(Json(RequirementDetail {
            now: clock::now(),
            id: key,
            title: model.title.clone(),
            labels: model.labels.clone(),
            links: model.urls.clone(),
            state,
            intent,
            metrics,
            limits: limits.collect(),
            explanation,
            wanted: wanted(&model),
            silences,
        }))
    })
    .await
}
