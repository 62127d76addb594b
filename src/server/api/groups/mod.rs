//! The groups of all requirements, and among them the open alerts.

pub mod one;
mod row;

use std::cmp::Ordering;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::filter::Filter;
use super::listing::{Counts, ListQuery, Paging, address};
use crate::engine::GroupSummary;
use crate::requirement::Key;
use crate::server::http::error::ApiError;
use crate::server::http::run_blocking;
use crate::server::shared::Monitor;
use row::GroupRow;

const USUAL_ROWS: usize = 100;
const MAX_ROWS: usize = 1000;

#[derive(Deserialize, JsonSchema)]
pub struct GroupsQuery {
    /// Only the groups of this requirement.
    requirement: Option<Key>,
    /// Whether to give only those with an open alert.
    #[serde(default)]
    alerting: bool,
    /// `urgency`, which is the default, `name`, `value` (highest first), `budget` (least first), `since` (newest alert first) or `data` (oldest first).
    #[serde(default)]
    sort: Order,
    /// Whether to turn that order around.
    #[serde(default)]
    reverse: bool,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Order {
    #[default]
    Urgency,
    Name,
    Value,
    Budget,
    Since,
    Data,
}

#[derive(Serialize, JsonSchema)]
pub struct GroupList {
    groups: Vec<GroupRow>,
    #[serde(flatten)]
    paging: Paging,
    /// Of all the groups that were found.
    counts: Counts,
    /// As in the status.
    problems: Vec<String>,
}

impl GroupsQuery {
    /// Those that lack the figure come last, either way round.
    fn compare(&self, a: &GroupSummary, b: &GroupSummary) -> Ordering {
        let figure = |it: &GroupSummary| match self.sort {
            Order::Value => it.value.map(|value| -value),
            Order::Budget => it.budget_left,
            Order::Since => it.alert_since.map(|time| -time.nanos() as f64),
            Order::Data => it.last_data.map(|time| time.nanos() as f64),
            Order::Urgency | Order::Name => Some(0.0),
        };
        let order = match (self.sort, figure(a), figure(b)) {
            // Values move all the time, and a row that somebody is about to act on should not.
            (Order::Urgency, ..) if self.alerting => (b.urgency(), b.alert_since).cmp(&(a.urgency(), a.alert_since)),
            (Order::Urgency, ..) => b.cmp_urgency(a),
            (Order::Name, ..) => a.group.cmp(&b.group),
            (_, Some(a), Some(b)) => a.total_cmp(&b),
            (_, a, b) => return a.is_none().cmp(&b.is_none()),
        };
        if self.reverse { order.reverse() } else { order }
    }
}

pub async fn list(
    State(monitor): State<Arc<Monitor>>,
    Query(filter): Query<Filter>,
    Query(list): Query<ListQuery>,
    Query(query): Query<GroupsQuery>,
) -> Result<Json<GroupList>, ApiError> {
    run_blocking(move || {
        let found = list.find(&monitor, filter, query.requirement.as_ref());
        let all = found.iter().flat_map(|found| found.groups.iter().map(|group| (&found.model, group)));
        let mut rows = Vec::from_iter(all.filter(|(_, group)| !query.alerting || group.alert_since.is_some()));
        let counts = rows.iter().map(|(_, group)| *group).collect();
        rows.sort_by(|(_, a), (_, b)| query.compare(a, b));
        let paging = list.page(&mut rows, list.limit.unwrap_or(USUAL_ROWS).min(MAX_ROWS), |(_, group)| group.severity);
        let runtime = monitor.runtime_status();
        let groups = rows.iter().filter_map(|(model, group)| GroupRow::of(&monitor, &runtime, address(model, group)));
        Ok(Json(GroupList { groups: groups.collect(), paging, counts, problems: runtime.problems() }))
    })
    .await
}
