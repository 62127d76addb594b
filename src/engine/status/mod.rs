//! What the engine tells the outside: statuses, events, and the release gate.

pub mod message;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::aggregate::Basis;
use super::aggregate::verdict::Verdict;
use super::budget::BudgetStatus;
use super::evaluate::group::Group;
use super::evidence::Evidence;
use super::plan::Entry;
use super::{Alert, AlertChange, Level, State};
use crate::objective::parse::duration;
use crate::objective::{Model, Objective, Operator};
use crate::requirement::Key;
use crate::telemetry::unit::Scale;
use crate::telemetry::{Labels, Time};
use crate::text::tidy;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct RequirementStatus {
    pub id: Key,
    pub title: String,
    pub state: State,
    /// The open intent. The engine leaves it to whoever keeps the intents.
    pub intent: Option<String>,
    pub metrics: Vec<MetricStatus>,
    /// Null unless it is certainly ok, with data, outside quiet environments.
    #[serde(default)]
    pub ok: Option<OkStreak>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct OkStreak {
    pub since: Time,
    /// As far as all its metrics have reported.
    pub until: Time,
}

impl RequirementStatus {
    pub(in crate::engine) fn of(model: &Model, metrics: Vec<MetricStatus>, ok: Option<OkStreak>) -> Option<Self> {
        let state = metrics.iter().map(|metric| metric.state).max()?;
        Some(Self { id: model.key.clone(), title: model.title.clone(), state, intent: None, metrics, ok })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Threshold {
    pub operator: Operator,
    pub value: f64,
    pub unit: String,
}

impl Threshold {
    pub fn of(objective: &Objective) -> Self {
        Self { operator: objective.target.operator, value: objective.target.limit, unit: objective.unit.text.clone() }
    }
}

impl std::fmt::Display for Threshold {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {} {}", self.operator.symbol(), self.value, self.unit)
    }
}

/// The verdict on one group of one metric.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct MetricStatus {
    pub name: String,
    pub group: Labels,
    pub state: State,
    pub alert: Option<Alert>,
    pub value: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub certain: bool,
    pub unit: String,
    pub samples: u64,
    pub threshold: Threshold,
    pub window: String,
    pub alert_since: Option<Time>,
    /// Whether a silence covers it.
    pub silenced: bool,
    /// Whether its environment raises no alert.
    #[serde(default)]
    pub quiet: bool,
    /// The verdict in a sentence. It holds no label values.
    pub message: String,
    /// The bucket edges that would decide the verdict, each with its unit.
    pub missing_edges: Vec<String>,
    /// Series that are refused or unclear.
    pub notes: Vec<String>,
    /// The time of its newest sample, however old.
    #[serde(default)]
    pub last_data: Option<Time>,
    /// For a ratio or a percentile.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget: Option<BudgetStatus>,
    /// Empty while no breach is open.
    #[serde(flatten)]
    pub evidence: Evidence,
    /// The breach that is open, unless a silence has held it back.
    #[serde(skip)]
    pub level: Option<Level>,
    /// Whether the bounds prove the state, or only the estimate shows it.
    #[serde(skip)]
    pub is_proven: bool,
}

impl MetricStatus {
    /// Which of two verdicts is the worse: by state, then by alert, and within a metric by value.
    pub fn cmp_badness(&self, other: &Self) -> std::cmp::Ordering {
        let badness = |it: &Self| {
            it.value.map_or(f64::MIN, |value| if it.threshold.operator.is_above() { -value } else { value })
        };
        let by_value = || {
            if self.name == other.name { badness(self).total_cmp(&badness(other)) } else { std::cmp::Ordering::Equal }
        };
        (self.state, self.alert).cmp(&(other.state, other.alert)).then_with(by_value)
    }

    pub(in crate::engine) fn of(
        entry: &Entry,
        group: &Group,
        bucket_unit: Option<(&str, Scale)>,
        notes: Vec<String>,
    ) -> Self {
        let (objective, verdict) = (entry.objective(), &group.verdict);
        let estimate = verdict.measured().map(|measured| measured.estimate);
        let shown = |number: f64| number.is_finite().then(|| tidy(number, &entry.limits));
        let is_blurred = group.answered.as_ref().is_some_and(|it| it.is_blurred);
        let missing_edges = if is_blurred { Vec::new() } else { missing_edges(objective, verdict, bucket_unit) };
        let is_estimate = estimate.is_some() && objective.is_estimate();
        Self {
            name: objective.name.clone(),
            group: group.labels.clone(),
            state: verdict.state,
            alert: group.alarm.alert(),
            value: estimate.and_then(|estimate| shown(estimate.value)),
            low: estimate.and_then(|estimate| shown(estimate.low.at)),
            high: estimate.and_then(|estimate| shown(estimate.high.at)),
            certain: verdict.observed.is_certain && !is_estimate,
            unit: objective.unit.text.clone(),
            samples: verdict.measured().map_or(0, |measured| measured.samples.round() as u64),
            threshold: Threshold::of(objective),
            window: duration::short_duration(objective.window),
            alert_since: group.alert_since,
            silenced: group.is_silenced,
            quiet: group.is_quiet,
            message: message::verdict(entry, verdict, &missing_edges, is_blurred)
                + &group.burn.map(|burn| format!("; {}", burn.in_words())).unwrap_or_default(),
            last_data: group.last_data,
            budget: group.budget_status(objective),
            evidence: group.evidence.as_deref().cloned().unwrap_or_default(),
            missing_edges,
            notes,
            level: group.told_level(),
            is_proven: verdict.ruling.is_proven,
        }
    }
}

/// Which series of the history a point belongs to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HistoryKey {
    pub requirement: String,
    pub metric: String,
    /// Empty where the series name none.
    pub environment: String,
    pub unit: String,
}

/// One metric in one environment at one moment, as the history keeps it. Its worst group gives the value.
#[derive(Clone, Debug)]
pub struct HistoryPoint {
    pub key: HistoryKey,
    pub state: State,
    /// With its lower and upper bound.
    pub value: Option<[f64; 3]>,
    /// The events since the last one.
    pub total: f64,
    pub bad: f64,
    /// What is left of the budget.
    pub budget: Option<f64>,
}

impl HistoryPoint {
    pub(in crate::engine) fn add(points: &mut Vec<Self>, entry: &Entry, group: &mut Group) {
        let (objective, state, events) =
            (entry.objective(), group.verdict.state, std::mem::take(&mut group.budget.unrecorded));
        if events.is_empty() && (!group.is_shown || state == State::NoData) {
            return;
        }
        let environment = group.labels.get("environment").map_or("", String::as_str);
        let value = group.verdict.measured().map(|it| [it.estimate.value, it.estimate.low.at, it.estimate.high.at]);
        let budget = group.budget_status(objective).filter(|it| it.total_events > 0.0).and_then(|it| it.remaining);
        let Some(point) = points.iter_mut().find(|point| point.key.environment == environment) else {
            let key = HistoryKey {
                requirement: entry.model.key.to_string(),
                metric: objective.name.clone(),
                environment: environment.to_owned(),
                unit: objective.unit.text.clone(),
            };
            return points.push(Self { key, state, value, total: events.total, bad: events.bad, budget });
        };
        let is_worse = |[new, ..]: [f64; 3]| {
            point.value.is_none_or(|[old, ..]| super::aggregate::worse(objective, old, new) != old)
        };
        point.value = value.filter(|value| is_worse(*value)).or(point.value);
        point.budget = budget.into_iter().chain(point.budget).reduce(f64::min);
        (point.state, point.total, point.bad) =
            (point.state.max(state), point.total + events.total, point.bad + events.bad);
    }
}

fn missing_edges(objective: &Objective, verdict: &Verdict, bucket_unit: Option<(&str, Scale)>) -> Vec<String> {
    let Some(measured) = verdict.measured().filter(|measured| measured.basis == Basis::Observations) else {
        return Vec::new();
    };
    let is_open = |limit: &f64| {
        objective.breach_conditions().any(|it| it.limit == *limit && measured.estimate.decide(it).is_none())
    };
    let (unit, scale) = bucket_unit.unwrap_or((&objective.unit.text, Scale::ONE));
    let limits = objective
        .limits()
        .into_iter()
        .filter(|limit| is_open(limit) && objective.aggregate != crate::objective::Aggregate::Mean);
    limits.map(|limit| format!("{} {unit}", scale.inverse().exactly(limit))).collect()
}

#[derive(Clone, Debug)]
pub struct AlertEvent {
    pub change: AlertChange,
    /// The alert before, and since when.
    pub previous: Option<(Alert, Time)>,
    pub metric: MetricStatus,
}

/// What one evaluation changed about one requirement.
#[derive(Clone, Debug)]
pub struct AlertTransitions {
    pub time: Time,
    pub model: Arc<Model>,
    pub events: Vec<AlertEvent>,
    /// Every warning and critical alert of the requirement that is open now.
    pub breaches: Vec<MetricStatus>,
}
