//! Every requirement, each by its most urgent group.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use schemars::JsonSchema;
use serde::Serialize;

use super::filter::Filter;
use super::history::trends;
use super::listing::{Counts, Found, ListQuery, Paging, address, most_urgent};
use crate::clock;
use crate::engine::{self, BudgetStatus, GroupSummary, MetricStatus, SampleCounts, Severity};
use crate::intent::Subject;
use crate::requirement::Key;
use crate::server::http::error::ApiError;
use crate::server::http::run_blocking;
use crate::server::shared::Monitor;
use crate::telemetry::{Labels, Time};

#[derive(Serialize, JsonSchema)]
pub struct Overview {
    now: Time,
    /// The most urgent first.
    requirements: Vec<RequirementSummary>,
    #[serde(flatten)]
    paging: Paging,
    /// Of all the requirements that were found, and of their groups that were.
    counts: Counts,
    group_counts: Counts,
    open_alerts: usize,
    /// How many requirements there are, found or not.
    monitored: usize,
    problems: Vec<String>,
    samples: SampleCounts,
}

#[derive(Serialize, JsonSchema)]
struct RequirementSummary {
    id: Key,
    title: String,
    labels: Labels,
    links: BTreeMap<String, String>,
    /// The worst of all its groups, as in the status.
    state: engine::State,
    /// That of `worst`.
    severity: Severity,
    is_draft: bool,
    /// That of `worst`, or else any that is open.
    intent: Option<String>,
    /// The most urgent group. Trouble in one that can raise an alert goes before that in a quiet one, and one that pages before a silenced one.
    worst: MetricStatus,
    /// How many groups it has, and how many of those are in breach.
    verdicts: usize,
    in_breach: usize,
    /// Since when the oldest of its open alerts is open.
    alerting_since: Option<Time>,
    /// That of `worst`, if it has had events.
    budget: Option<BudgetStatus>,
    /// The worst value of `worst` in each of the history's last 90 steps. A `by` group that has been well has only the last 16.
    trend: Vec<Option<f64>>,
    /// While no sample at all has been used: the telemetry that it waits for.
    wanted: Vec<String>,
    /// What is wrong with it, such as a file that can't be read.
    faults: Vec<String>,
}

pub async fn overview(
    State(monitor): State<Arc<Monitor>>,
    Query(filter): Query<Filter>,
    Query(list): Query<ListQuery>,
) -> Result<Json<Overview>, ApiError> {
    run_blocking(move || {
        let found = list.find(&monitor, filter, None);
        let groups = || found.iter().flat_map(|it| &it.groups);
        let mut rows = Vec::from_iter(found.iter().filter_map(|it| Some((it, most_urgent(it.groups.iter())?))));
        let counts = rows.iter().map(|(_, worst)| *worst).collect();
        // Values move all the time, and rows should not.
        rows.sort_by_cached_key(|(_, worst)| std::cmp::Reverse(worst.urgency()));
        let paging = list.page(&mut rows, list.limit.unwrap_or(usize::MAX), |(_, worst)| worst.severity);

        let (now, runtime, intents) = (clock::now(), monitor.runtime_status(), monitor.open_intents());
        let samples = monitor.engine().counts().clone();
        let trends = trends(&monitor, rows.iter().map(|(found, worst)| (&*found.model, *worst)), now);
        let summarize = |((Found { model, groups }, worst), trend): ((&Found, &GroupSummary), _)| {
            let (summary, mut worst) = monitor.engine_when_free().group_status(address(model, worst))?;
            worst.acknowledged = runtime.pages.acknowledgement(&model.key, &worst);
            let own_intent = intents.0.get(&Subject::of(model, &worst.name, &worst.group)).map(String::as_str);
            Some(RequirementSummary {
                id: model.key.clone(),
                title: model.title.clone(),
                labels: model.labels.clone(),
                links: model.urls.clone(),
                state: groups.iter().map(|it| it.state).max()?,
                severity: summary.severity,
                is_draft: model.is_draft,
                intent: own_intent.or_else(|| intents.of(&model.key).next()).map(str::to_owned),
                verdicts: groups.len(),
                in_breach: groups.iter().filter(|it| it.is_in_breach()).count(),
                alerting_since: groups.iter().filter_map(|it| it.alert_since).min(),
                budget: worst.budget.clone().filter(|it| it.total_events > 0.0),
                worst,
                trend,
                wanted: if samples.used == 0 { model.what_to_send() } else { Vec::new() },
                faults: runtime.faults_of(&model.key),
            })
        };
        Ok(Json(Overview {
            now,
            requirements: rows.into_iter().zip(trends).filter_map(summarize).collect(),
            paging,
            counts,
            group_counts: groups().collect(),
            open_alerts: groups().filter(|it| it.alert_since.is_some()).count(),
            monitored: monitor.requirements(),
            problems: runtime.problems(),
            samples,
        }))
    })
    .await
}
