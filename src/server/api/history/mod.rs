//! One requirement's history, and the figures for the compliance report.

mod compliance;
mod curves;
mod range;

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use compliance::{ComplianceOutcome, ComplianceReport, report};
pub use curves::trends;
pub use range::TimeRange;

use super::groups::one::NamedGroup;
use super::listing::{Found, address};
use super::unreadable_history;
use crate::clock;
use crate::engine::{GroupAddress, GroupSummary};
use crate::objective::{Matchers, Model};
use crate::requirement::Key;
use crate::server::http::error::ApiError;
use crate::server::http::run_blocking;
use crate::server::shared::Monitor;
use crate::store::history::{AlertPeriod, EventFilter, HistoryEvent, HistorySeries};
use crate::telemetry::{Malformed, Time, environment_of};
use curves::{keys_of, own_curves, steps_in};

const MAX_EVENTS: u32 = 500;

#[derive(Deserialize, JsonSchema)]
pub struct EventPage {
    /// How many happenings to skip.
    #[serde(default)]
    offset: u32,
    /// How many to give. The default and the most is 500.
    limit: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
pub struct HistoryResponse {
    from: Time,
    to: Time,
    step_seconds: u64,
    /// Values are noted this often, so those of a step may be this much older than its start.
    resolution_seconds: u64,
    /// The start of each step, in seconds since 1970.
    times: Vec<i64>,
    #[serde(rename = "curves")]
    series: Vec<HistorySeries>,
    /// When alerts were open. One that still is reaches up to now.
    periods: Vec<AlertPeriod>,
    /// The newest first. Unless a group is named, changes of alerts go on before `from`.
    #[serde(rename = "happenings")]
    events: Vec<HistoryEvent>,
    /// Whether the range has older ones.
    has_more: bool,
}

/// Only environments have all their values and events in the history, not the groups within one.
fn may_meet(matchers: &Matchers, model: &Model, metric: &str, environment: &str) -> bool {
    let mut labels = model.labels.clone();
    labels.insert("metric".to_owned(), metric.to_owned());
    labels.entry("environment".to_owned()).or_insert_with(|| environment.to_owned());
    let is_grouping = |label: &str| model.objective(metric).is_some_and(|it| it.groups_by(label));
    matchers.0.may_match(&labels, |label| is_grouping(label) && !labels.contains_key(label))
}

fn open_periods(Found { model, groups }: &Found, named: Option<&NamedGroup>, now: Time) -> Vec<AlertPeriod> {
    let period = |summary: &GroupSummary| {
        let ((alert, from), GroupAddress { metric, group, .. }) = (summary.notified?, address(model, summary));
        let environment = environment_of(group).to_owned();
        let is_meant = named.is_none_or(|it| it.metric == metric && it.labels == *group);
        is_meant.then(|| AlertPeriod { metric: metric.to_owned(), environment, alert, from, to: now })
    };
    groups.iter().filter_map(period).collect()
}

pub async fn history(
    State(monitor): State<Arc<Monitor>>,
    Path(key): Path<Key>,
    Query(page): Query<EventPage>,
    Query(mut query): Query<Vec<(String, String)>>,
) -> Result<Json<HistoryResponse>, ApiError> {
    run_blocking(move || {
        let named = NamedGroup::take(&mut query)?;
        let rest = query.into_iter().filter(|(name, _)| name != "offset" && name != "limit").collect();
        let query: TimeRange = serde_json::from_value(rest).map_err(|why| Malformed(why.to_string()))?;
        let (history, now) = (&monitor.history, clock::now());
        let range = query.range(now)?;
        let step = history.step_for(&range, now);
        let times = steps_in(&range, step);
        let found = Found::of(&monitor, &key);
        let model = found.as_ref().map(|found| &*found.model);
        let series = match &named {
            Some(named) => keys_of(&monitor, &key, named).and_then(|keys| own_curves(&monitor, &keys, &times, step)),
            None => history.curves(key.as_str(), &times, step),
        };
        let mut series = series.map_err(unreadable_history)?;
        let filter =
            EventFilter { requirement: key.as_str(), group: named.as_ref().map(|it| (&*it.metric, &it.labels)) };
        let open = found.iter().flat_map(|found| open_periods(found, named.as_ref(), now)).collect();
        let mut periods = history.periods(filter, &range, open).map_err(unreadable_history)?;
        let limit = page.limit.unwrap_or(MAX_EVENTS).min(MAX_EVENTS);
        let with_the_next = page.offset..page.offset.saturating_add(limit + 1);
        let mut events = history.happenings(filter, &range, with_the_next).map_err(unreadable_history)?;
        let has_more = events.get(limit as usize).is_some_and(|next| next.time >= range.start);
        events.truncate(limit as usize);
        if let Some(matchers) = &query.matchers {
            let meets = |metric: &str, place: &str| model.is_some_and(|it| may_meet(matchers, it, metric, place));
            series.retain(|it| meets(&it.metric, &it.environment));
            periods.retain(|it| meets(&it.metric, &it.environment));
            events.retain(|it| meets(&it.metric, environment_of(&it.group)));
        }
        Ok(Json(HistoryResponse {
            from: range.start,
            to: range.end,
            step_seconds: step.as_secs(),
            resolution_seconds: history.retention.step.as_secs(),
            times: times.iter().map(|time| time.timestamp().as_second()).collect(),
            series,
            periods,
            events,
            has_more,
        }))
    })
    .await
}
