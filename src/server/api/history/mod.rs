//! One requirement's history, and the figures for the compliance report.

mod compliance;
mod range;

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use schemars::JsonSchema;
use serde::Serialize;

pub use compliance::{ComplianceOutcome, ComplianceReport, report};
pub use range::TimeRange;

use super::unreadable_history;
use crate::clock;
use crate::objective::{Matchers, Model};
use crate::requirement::Key;
use crate::server::http::error::ApiError;
use crate::server::http::run_blocking;
use crate::server::shared::Monitor;
use crate::store::history::{HistoryEvent, HistorySeries};
use crate::telemetry::Time;

#[derive(Serialize, JsonSchema)]
pub struct HistoryResponse {
    from: Time,
    to: Time,
    step_seconds: u64,
    /// The start of each step, in seconds since 1970.
    times: Vec<i64>,
    #[serde(rename = "curves")]
    series: Vec<HistorySeries>,
    /// Up to 500, the newest first. Changes of alerts go on before `from`.
    #[serde(rename = "happenings")]
    events: Vec<HistoryEvent>,
}

/// The history tells environments apart, but not the groups within one.
fn may_meet(matchers: &Matchers, model: &Model, metric: &str, environment: &str) -> bool {
    let mut labels = model.labels.clone();
    labels.insert("metric".to_owned(), metric.to_owned());
    labels.entry("environment".to_owned()).or_insert_with(|| environment.to_owned());
    let is_grouping = |label: &str| model.objective(metric).is_some_and(|it| it.groups_by(label));
    matchers.0.may_match(&labels, |label| is_grouping(label) && !labels.contains_key(label))
}

pub async fn history(
    State(monitor): State<Arc<Monitor>>,
    Path(key): Path<Key>,
    Query(query): Query<TimeRange>,
) -> Result<Json<HistoryResponse>, ApiError> {
    run_blocking(move || {
        let history = &monitor.history;
        let now = clock::now();
        let range = query.range(now)?;
        let step = history.step_for(&range, now);
        let steps =
            std::iter::successors(Some(range.start.floor(step)), |time| Some(*time + step).filter(|next| next > time));
        let times: Vec<_> = steps.take_while(|time| *time < range.end).collect();
        let mut series = history.curves(key.as_str(), &times, step).map_err(unreadable_history)?;
        let mut events = history.happenings(key.as_str(), &range).map_err(unreadable_history)?;
        if let Some(matchers) = &query.matchers {
            let model = monitor.engine().model(&key);
            let meets =
                |metric: &str, place: &str| model.as_ref().is_some_and(|it| may_meet(matchers, it, metric, place));
            series.retain(|it| meets(&it.metric, &it.environment));
            events.retain(|it| meets(&it.metric, it.group.get("environment").map_or("", String::as_str)));
        }
        Ok(Json(HistoryResponse {
            step_seconds: step.as_secs(),
            times: times.iter().map(|time| time.timestamp().as_second()).collect(),
            series,
            events,
            from: range.start,
            to: range.end,
        }))
    })
    .await
}
