//! How every metric has fared over a period, and how much of that period the history covers.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Query, State};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{TimeRange, may_meet};
use crate::clock;
use crate::engine::{BudgetStatus, PeriodVerdict, RequirementStatus, Threshold, WholePeriod};
use crate::objective::parse::duration::short_duration;
use crate::objective::{Matchers, Zone};
use crate::requirement::Key;
use crate::server::api::unreadable_history;
use crate::server::http::error::ApiError;
use crate::server::http::run_blocking;
use crate::server::shared::Monitor;
use crate::store::history::{HistorySummary, HistoryTotals};
use crate::telemetry::{Labels, Time, environment_of};

/// A restart takes less than this, and is no gap worth a note.
const NEGLIGIBLE: Duration = Duration::from_secs(60);

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ComplianceReport {
    pub from: Time,
    pub to: Time,
    /// The zone that the notes give times in.
    pub timezone: String,
    /// How much of the period has passed.
    pub elapsed_seconds: f64,
    /// The share of that in which the history has data, for the metric that has most.
    pub coverage: f64,
    /// What the figures leave out or add, in sentences. Empty if the history covers just this period.
    pub notes: Vec<String>,
    pub requirements: Vec<Compliance>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Compliance {
    pub id: Key,
    pub title: String,
    #[serde(default)]
    pub labels: Labels,
    /// The worst of its metrics that are not quiet.
    pub outcome: ComplianceOutcome,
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
    /// The target, judged on the events of all groups and the whole period together. Null without events.
    pub whole_period: Option<WholePeriod>,
    /// Whether its environment raises no alert, and so has no say in the outcome.
    pub quiet: bool,
    /// As it is now, and the least of its groups.
    pub budget: Option<BudgetStatus>,
}

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ComplianceOutcome {
    Met,
    NeverJudged,
    Warned,
    Breached,
}

impl MetricCompliance {
    /// The worst that a window or the whole period has shown.
    fn outcome(&self) -> ComplianceOutcome {
        let by_windows = [
            (self.summary.critical_seconds, ComplianceOutcome::Breached),
            (self.summary.warning_seconds, ComplianceOutcome::Warned),
            (self.summary.ok_seconds, ComplianceOutcome::Met),
        ];
        let by_events = self.whole_period.and_then(|whole| match whole.verdict {
            PeriodVerdict::Missed => Some(ComplianceOutcome::Breached),
            PeriodVerdict::Undecided if whole.remaining < 0.0 => Some(ComplianceOutcome::Warned),
            PeriodVerdict::Met => Some(ComplianceOutcome::Met),
            PeriodVerdict::Undecided | PeriodVerdict::TooFewEvents => None,
        });
        let by_windows = by_windows.into_iter().filter(|(seconds, _)| *seconds > 0.0).map(|(_, outcome)| outcome);
        by_windows.chain(by_events).max().unwrap_or(ComplianceOutcome::NeverJudged)
    }
}

pub async fn report(
    State(monitor): State<Arc<Monitor>>,
    Query(query): Query<TimeRange>,
) -> Result<Json<ComplianceReport>, ApiError> {
    run_blocking(move || {
        let now = clock::now();
        let range = query.range(now)?;
        let zone = query.zone()?;
        let matchers = query.matchers.as_ref();
        let mut totals = monitor.history.totals(&range, now).map_err(unreadable_history)?;
        let requirements: Vec<_> = (monitor.status().requirements.into_iter())
            .filter_map(|status| compliance(&monitor, status, &mut totals, matchers))
            .collect();

        let elapsed = range.end.min(now).since(range.start);
        let metrics = requirements.iter().flat_map(|it| &it.metrics);
        let recorded = Duration::from_secs_f64(metrics.map(|it| it.summary.recorded_seconds).fold(0.0, f64::max));
        let coverage = if elapsed.is_zero() { 0.0 } else { recorded.div_duration_f64(elapsed).min(1.0) };
        if let Some(matchers) = matchers {
            keep_matching(&monitor, &mut totals, matchers);
        }
        let summaries = requirements.iter().flat_map(|it| &it.metrics).map(|it| &it.summary);
        let spans = summaries.chain(totals.summaries.values().flatten()).filter_map(|it| it.recorded.clone());
        let span = spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        let mut notes =
            notes_on_range(&range, (&totals.counted, span.as_ref()), monitor.history.retention.keep, &zone, now);
        if span.is_some() && !requirements.is_empty() && recorded + NEGLIGIBLE < elapsed {
            let percent = (coverage * 1e4).floor() / 100.0;
            let so_far = if range.end > now { " so far" } else { "" };
            notes.push(format!("The history covers only {percent}% of the period{so_far}."));
        }
        notes.extend(matchers.and_then(|it| note_on_groups(&monitor, &requirements, it)));
        notes.extend(note_on_the_rest(&totals));
        Ok(Json(ComplianceReport {
            from: range.start,
            to: range.end,
            timezone: zone.name().to_owned(),
            elapsed_seconds: elapsed.as_secs_f64(),
            coverage,
            notes,
            requirements,
        }))
    })
    .await
}

/// Takes the requirement's part out of `totals`. `None` if nothing of it matches.
fn compliance(
    monitor: &Monitor,
    RequirementStatus { id, title, labels, intent, metrics: rows, .. }: RequirementStatus,
    totals: &mut HistoryTotals,
    matchers: Option<&Matchers>,
) -> Option<Compliance> {
    let model = monitor.engine().model(&id)?;
    let is_picked = |metric: &str, place: &str| matchers.is_none_or(|it| may_meet(it, &model, metric, place));
    let mut metrics = Vec::new();
    for objective in &model.objectives {
        let name = &objective.name;
        let budgets = monitor.engine().budgets(&id, name);
        // A quality target has no row while nothing feeds it.
        let unrecorded = || rows.iter().any(|row| row.name == *name).then(|| vec![HistorySummary::default()]);
        let summaries = totals.summaries.remove(&(id.to_string(), name.clone())).or_else(unrecorded);
        for summary in summaries.into_iter().flatten().filter(|it| is_picked(name, &it.environment)) {
            let here = budgets.iter().filter(|(group, _)| environment_of(group) == summary.environment);
            let environment = [("environment".to_owned(), summary.environment.clone())].into();
            metrics.push(MetricCompliance {
                name: name.clone(),
                threshold: Threshold::of(objective.for_group(&environment)),
                whole_period: WholePeriod::of_environment(objective, &environment, summary.events),
                quiet: monitor.engine().is_quiet(&environment),
                budget: BudgetStatus::least(here.map(|(_, budget)| budget)).cloned(),
                summary,
            });
        }
    }
    let alerts = totals.critical_alerts.get(id.as_str()).into_iter().flatten();
    let critical_alerts = alerts.filter(|((metric, place), _)| is_picked(metric, place)).map(|(_, count)| count).sum();
    let outcome = metrics.iter().filter(|it| !it.quiet).map(MetricCompliance::outcome).max();
    let outcome = outcome.unwrap_or(ComplianceOutcome::NeverJudged);
    (!metrics.is_empty()).then_some(Compliance { id, title, labels, outcome, intent, critical_alerts, metrics })
}

/// Of what is no longer monitored. Any label of a requirement that is gone may have matched.
fn keep_matching(monitor: &Monitor, totals: &mut HistoryTotals, matchers: &Matchers) {
    totals.summaries.retain(|(key, metric), summaries| {
        let model = Key::parse(key).and_then(|key| monitor.engine().model(&key));
        summaries.retain(|HistorySummary { environment, .. }| match &model {
            Some(model) => may_meet(matchers, model, metric, environment),
            None => {
                let known = [("requirement", key), ("metric", metric), ("environment", environment)];
                let labels = Labels::from(known.map(|(label, value)| (label.to_owned(), value.clone())));
                matchers.0.may_match(&labels, |label| !labels.contains_key(label))
            }
        });
        !summaries.is_empty()
    });
}

/// Where the ends of what was counted are not those of the period.
fn notes_on_range(
    range: &Range<Time>,
    (counted, recorded): (&Range<Time>, Option<&Range<Time>>),
    keep: Duration,
    zone: &Zone,
    now: Time,
) -> Vec<String> {
    if range.start > now {
        return vec!["The period has not begun.".to_owned()];
    }
    let shown = |time| format!("{} {}", zone.shown(time), zone.name());
    let mut notes = Vec::new();
    if range.end > now {
        notes.push(format!("The period is not over, so the figures go up to {}.", shown(now)));
    }
    match recorded {
        None => notes.push("The history holds nothing of this period.".to_owned()),
        Some(recorded) => {
            if recorded.start > range.start + NEGLIGIBLE {
                notes.push(format!("The history holds nothing of this period before {}.", shown(recorded.start)));
            }
            if recorded.end + NEGLIGIBLE < range.end.min(now) {
                notes.push(format!("The history holds nothing of this period after {}.", shown(recorded.end)));
            }
            if recorded.start + NEGLIGIBLE < range.start || recorded.end > range.end + NEGLIGIBLE {
                let [start, end] = [counted.start, counted.end].map(shown);
                notes.push(format!("The history's steps are coarse there, so the figures go from {start} to {end}."));
            }
        }
    }
    if now.since(range.start) > keep + NEGLIGIBLE {
        notes.push(format!("The history is kept for {}, by the setting history.keep.", short_duration(keep)));
    }
    notes
}

fn note_on_groups(monitor: &Monitor, requirements: &[Compliance], matchers: &Matchers) -> Option<String> {
    let mut pooled = BTreeSet::new();
    for requirement in requirements {
        let Some(model) = monitor.engine().model(&requirement.id) else { continue };
        let labels = requirement.metrics.iter().filter_map(|it| model.objective(&it.name)).flat_map(|it| &it.by);
        let is_asked = |label: &&String| matchers.0.matchers().any(|matcher| matcher.name == **label);
        let is_known = |label: &String| label == "environment" || model.labels.contains_key(label);
        pooled.extend(labels.filter(is_asked).filter(|label| !is_known(label)).cloned());
    }
    let labels = Vec::from_iter(pooled).join(" or ");
    (!labels.is_empty())
        .then(|| format!("The history does not keep groups apart, so the figures are of every {labels}."))
}

/// Of what is left in `totals`, which has no target to be judged by any more.
fn note_on_the_rest(totals: &HistoryTotals) -> Option<String> {
    const MAX_NAMED: usize = 10;
    let gone = &totals.summaries;
    let mut names: Vec<_> = gone.keys().take(MAX_NAMED).map(|(key, metric)| format!("{key} {metric}")).collect();
    names.extend((gone.len() > MAX_NAMED).then(|| format!("{} more", gone.len() - MAX_NAMED)));
    (!names.is_empty()).then(|| format!("What is no longer monitored is left out: {}.", names.join(", ")))
}
