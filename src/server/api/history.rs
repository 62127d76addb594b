//! One requirement's history, and the figures for the compliance report.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Path, Query, State};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::unreadable_history;
use crate::clock;
use crate::engine::{BudgetStatus, RequirementStatus, Threshold};
use crate::objective::parse::duration;
use crate::objective::{Matchers, Model};
use crate::requirement::Key;
use crate::server::http::error::ApiError;
use crate::server::http::run_blocking;
use crate::server::shared::Monitor;
use crate::store::history::{HistoryEvent, HistorySeries, HistorySummary};
use crate::telemetry::{Labels, Malformed, Time};

const LONGEST: Duration = Duration::from_secs(400 * 86_400);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TimeRange {
    /// How far back from `to`, such as `30d`. An hour by default.
    since: Option<String>,
    /// In place of `since`.
    from: Option<Time>,
    /// Now by default.
    to: Option<Time>,
}

/// With `serde(flatten)`, unknown keys would be let through.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReportQuery {
    since: Option<String>,
    from: Option<Time>,
    to: Option<Time>,
    #[serde(rename = "match")]
    matchers: Option<Matchers>,
}

impl TimeRange {
    fn range(&self, now: Time) -> Result<Range<Time>, Malformed> {
        let length =
            duration::duration(self.since.as_deref().unwrap_or("1h")).map_err(|why| Malformed(why.to_string()))?;
        let to = self.to.unwrap_or(now);
        match self.from.unwrap_or(to - length) {
            from if from >= to || to.since(from) > LONGEST => {
                Err(Malformed("a range ends after it starts, and within 400 days".into()))
            }
            from => Ok(from..to),
        }
    }
}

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

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ComplianceReport {
    pub from: Time,
    pub to: Time,
    pub requirements: Vec<Compliance>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Compliance {
    pub id: Key,
    pub title: String,
    #[serde(default)]
    pub labels: Labels,
    pub intent: Option<String>,
    pub critical_alerts: u32,
    pub metrics: Vec<MetricCompliance>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct MetricCompliance {
    pub name: String,
    pub threshold: Threshold,
    #[serde(flatten)]
    pub summary: HistorySummary,
    /// Whether its environment raises no alert, and so has no say in the outcome.
    pub quiet: bool,
    /// As it is now, and the least of its groups.
    pub budget: Option<BudgetStatus>,
}

impl MetricCompliance {
    /// The history tells environments apart, but not the groups within one.
    fn may_meet(&self, matchers: &Matchers, model: &Model) -> bool {
        let mut labels = model.labels.clone();
        labels.insert("metric".to_owned(), self.name.clone());
        labels.entry("environment".to_owned()).or_insert_with(|| self.summary.environment.clone());
        let is_grouping = |label: &str| model.objective(&self.name).is_some_and(|it| it.groups_by(label));
        matchers.0.may_match(&labels, |label| is_grouping(label) && !labels.contains_key(label))
    }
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
        let times: Vec<_> = steps.take_while(|time| *time <= range.end).collect();
        Ok(Json(HistoryResponse {
            step_seconds: step.as_secs(),
            times: times.iter().map(|time| time.timestamp().as_second()).collect(),
            series: history.curves(key.as_str(), &times, step).map_err(unreadable_history)?,
            events: history.happenings(key.as_str(), &range).map_err(unreadable_history)?,
            from: range.start,
            to: range.end,
        }))
    })
    .await
}

pub async fn report(
    State(monitor): State<Arc<Monitor>>,
    Query(ReportQuery { since, from, to, matchers }): Query<ReportQuery>,
) -> Result<Json<ComplianceReport>, ApiError> {
    run_blocking(move || {
        let history = &monitor.history;
        let now = clock::now();
        let range = TimeRange { since, from, to }.range(now)?;
        let mut summaries = history.summaries(&range, history.step_for(&range, now)).map_err(unreadable_history)?;
        let pages = history.pages(&range).map_err(unreadable_history)?;
        let compliance = |RequirementStatus { id, title, labels, intent, metrics: rows, .. }| {
            let mut metrics = Vec::new();
            for same in rows.chunk_by(|a, b| a.name == b.name) {
                for summary in
                    summaries.remove(&(id.to_string(), same[0].name.clone())).unwrap_or(vec![HistorySummary::default()])
                {
                    let in_environment = same
                        .iter()
                        .filter(|row| row.group.get("environment").map_or("", String::as_str) == summary.environment);
                    let budget = BudgetStatus::least(in_environment.filter_map(|row| row.budget.as_ref())).cloned();
                    let quiet =
                        monitor.engine().is_quiet(&[("environment".to_owned(), summary.environment.clone())].into());
                    metrics.push(MetricCompliance {
                        name: same[0].name.clone(),
                        threshold: same[0].threshold.clone(),
                        summary,
                        quiet,
                        budget,
                    });
                }
            }
            if let Some(matchers) = &matchers {
                let model = monitor.engine().model(&id)?;
                metrics.retain(|metric| metric.may_meet(matchers, &model));
            }
            (!metrics.is_empty()).then(|| Compliance {
                critical_alerts: pages.get(id.as_str()).copied().unwrap_or_default(),
                id,
                title,
                labels,
                intent,
                metrics,
            })
        };
        Ok(Json(ComplianceReport {
            from: range.start,
            to: range.end,
            requirements: monitor.status().requirements.into_iter().filter_map(compliance).collect(),
        }))
    })
    .await
}
