//! One requirement's history, and the figures for the compliance report.

mod compliance;
mod range;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Path, Query, State};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use compliance::{ComplianceOutcome, ComplianceReport, report};
pub use range::TimeRange;

use super::groups::one::NamedGroup;
use super::listing::{Found, address};
use super::unreadable_history;
use crate::clock;
use crate::engine::{GroupAddress, GroupSummary, HistoryKey};
use crate::objective::{Matchers, Model, Objective};
use crate::requirement::Key;
use crate::server::http::error::ApiError;
use crate::server::http::run_blocking;
use crate::server::shared::Monitor;
use crate::store::history::{AlertPeriod, EventFilter, HistoryEvent, HistorySeries};
use crate::telemetry::{Malformed, Time};

const MAX_EVENTS: u32 = 500;
const TREND_STEPS: u32 = 90;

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

fn steps_in(range: &Range<Time>, step: Duration) -> Vec<Time> {
    let steps =
        std::iter::successors(Some(range.start.floor(step)), |time| Some(*time + step).filter(|next| next > time));
    steps.take_while(|time| *time < range.end).collect()
}

/// Until a group has been in breach, its curve is only what the engine remembers.
fn own_curves(
    monitor: &Monitor,
    keys: &[HistoryKey],
    times: &[Time],
    step: Duration,
) -> rusqlite::Result<Vec<HistorySeries>> {
    let mut curves = monitor.history.curves_of(keys, times, step)?;
    for (curve, key) in curves.iter_mut().zip(keys) {
        let unwritten = monitor.engine_when_free().unwritten_values(key);
        curve.fill(times, step, &unwritten);
    }
    Ok(curves)
}

/// Its file may have changed since, so these are those that are stored, and the present one.
fn keys_of(monitor: &Monitor, key: &Key, named: &NamedGroup) -> rusqlite::Result<Vec<HistoryKey>> {
    let NamedGroup { metric, labels } = named;
    let model = monitor.engine().model(key);
    let present = model.as_ref().and_then(|it| Some(HistoryKey::own(it, it.objective(metric)?, labels)));
    let is_whole_environment =
        labels.keys().all(|it| it == "environment") && present.iter().all(|it| it.group.is_none());
    let mut keys = monitor.history.keys(key.as_str(), Some(labels).filter(|_| !is_whole_environment))?;
    keys.retain(|it| it.metric == *metric && it.environment == labels.get("environment").map_or("", String::as_str));
    keys.extend(present.filter(|it| it.group.is_none() == is_whole_environment && !keys.contains(it)));
    Ok(keys)
}

/// For each group, its worst value in each of the last steps.
pub fn trends<'a>(
    monitor: &Monitor,
    groups: impl Iterator<Item = (&'a Model, &'a GroupSummary)>,
    now: Time,
) -> Vec<Vec<Option<f64>>> {
    let step = monitor.history.retention.step;
    let groups = Vec::from_iter(groups.map(|(model, it)| (model, &model.objectives[it.objective], &it.group)));
    let keys = Vec::from_iter(groups.iter().map(|(model, objective, group)| HistoryKey::own(model, objective, group)));
    let times = steps_in(&(now - step * (TREND_STEPS - 1)..now), step);
    // Without its history, the overview still says how things stand.
    let mut curves = own_curves(monitor, &keys, &times, step).unwrap_or_default();
    curves.resize_with(groups.len(), HistorySeries::default);
    let trend = |(curve, (_, objective, group)): (HistorySeries, (_, &Objective, _))| {
        let target = objective.for_group(group).target;
        let worse = |least: f64, most| if target.excess(least) > target.excess(most) { least } else { most };
        curve.least.into_iter().zip(curve.most).map(|(least, most)| Some(worse(least?, most?))).collect()
    };
    curves.into_iter().zip(groups).map(trend).collect()
}

fn open_periods(Found { model, groups }: &Found, named: Option<&NamedGroup>, now: Time) -> Vec<AlertPeriod> {
    let period = |summary: &GroupSummary| {
        let ((alert, from), GroupAddress { metric, group, .. }) = (summary.notified?, address(model, summary));
        let environment = group.get("environment").cloned().unwrap_or_default();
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
            events.retain(|it| meets(&it.metric, it.group.get("environment").map_or("", String::as_str)));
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
