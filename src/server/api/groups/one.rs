//! The group that an alert's link names.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use schemars::JsonSchema;
use serde::Serialize;

use super::row::GroupRow;
use crate::engine::{GroupAddress, PresentEvidence};
use crate::objective::{Condition, LimitLevel, Objective, Operator};
use crate::requirement::Key;
use crate::server::http::error::ApiError;
use crate::server::http::run_blocking;
use crate::server::shared::Monitor;
use crate::telemetry::{Labels, Malformed};

/// A group as a link spells it: `metric=NAME&group.LABEL=VALUE`.
#[derive(JsonSchema)]
pub struct NamedGroup {
    /// With `group.LABEL=VALUE` for each of the group's labels, it names one group.
    pub metric: String,
    #[schemars(skip)]
    pub labels: Labels,
}

impl NamedGroup {
    /// Takes its parameters out of a query.
    pub fn take(query: &mut Vec<(String, String)>) -> Result<Option<Self>, Malformed> {
        let (mut metric, mut labels) = (None, Labels::new());
        for (name, value) in query.extract_if(.., |(name, _)| name == "metric" || name.starts_with("group.")) {
            match name.strip_prefix("group.") {
                Some(label) => labels.insert(label.to_owned(), value),
                None => metric.replace(value),
            };
        }
        match metric {
            None if !labels.is_empty() => Err(Malformed("a group's labels need its `metric`".into())),
            metric => Ok(metric.map(|metric| Self { metric, labels })),
        }
    }

    pub fn address<'a>(&'a self, requirement: &'a Key) -> GroupAddress<'a> {
        GroupAddress { requirement, metric: &self.metric, group: &self.labels }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct GroupDetail {
    /// The requirement's.
    title: Option<String>,
    /// Why its metric is not monitored, if it is not.
    not_monitored: Option<String>,
    /// With its overrides.
    limits: Vec<MetricLimit>,
    /// Null once the group has gone. Its history may still be there.
    verdict: Option<GroupRow>,
    /// Null unless its value is in breach now.
    present: Option<PresentEvidence>,
}

#[derive(Serialize, JsonSchema)]
pub struct MetricLimit {
    metric: String,
    level: LimitLevel,
    operator: Operator,
    value: f64,
}

impl MetricLimit {
    pub fn all_of(objective: &Objective) -> impl Iterator<Item = Self> {
        let metric = || objective.name.clone();
        objective.levels().map(move |(level, Condition { operator, limit })| Self {
            metric: metric(),
            level,
            operator,
            value: limit,
        })
    }
}

pub async fn group(
    State(monitor): State<Arc<Monitor>>,
    Path(key): Path<Key>,
    Query(mut query): Query<Vec<(String, String)>>,
) -> Result<Json<GroupDetail>, ApiError> {
    run_blocking(move || {
        let named = NamedGroup::take(&mut query)?.ok_or_else(|| Malformed("a group needs its `metric`".into()))?;
        let model = monitor.engine().model(&key);
        let objective = model.as_ref().and_then(|it| it.objective(&named.metric)).map(|it| it.for_group(&named.labels));
        let not_monitored = match (&model, objective) {
            (None, _) => Some(monitor.compiled().why_not_monitored(&key)),
            (_, None) => Some(format!("{key} has no metric `{}`", named.metric)),
            _ => None,
        };
        let verdict = GroupRow::of(&monitor, &monitor.runtime_status(), named.address(&key));
        Ok(Json(GroupDetail {
            title: model.as_ref().map(|it| it.title.clone()),
            not_monitored,
            limits: objective.into_iter().flat_map(MetricLimit::all_of).collect(),
            verdict,
            present: monitor.engine_when_free().present_evidence(named.address(&key)),
        }))
    })
    .await
}
