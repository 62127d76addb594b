//! What the engine tells the outside: statuses, and changes of alerts.

pub mod history;
pub mod message;
pub mod senders;
pub mod summary;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::engine::alert::impact::Impact;
use crate::engine::budget::BudgetStatus;
use crate::engine::evidence::Evidence;
use crate::engine::types::{Alert, AlertChange, Level, State};
use crate::objective::{Condition, Model, Objective, Operator, Terms};
use crate::requirement::Key;
use crate::telemetry::{Labels, Time};
use senders::SenderReport;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct RequirementStatus {
    pub id: Key,
    pub title: String,
    /// `requirement`, `domain`, `priority`, `owner` and its own.
    #[serde(default)]
    pub labels: Labels,
    /// Its runbook, dashboard and so on, by name.
    #[serde(default)]
    pub links: BTreeMap<String, String>,
    pub state: State,
    /// The open intent. The engine leaves it to whoever keeps the intents.
    pub intent: Option<String>,
    pub metrics: Vec<MetricStatus>,
    /// Null unless it is certainly ok, with data, outside quiet environments.
    #[serde(default)]
    pub ok: Option<OkStreak>,
    /// The groups without a row whose counters are still sent and have counted nothing, if terms were asked for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub at_zero: Vec<MetricStatus>,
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
        Some(Self {
            id: model.key.clone(),
            title: model.title.clone(),
            labels: model.labels.clone(),
            links: model.urls.clone(),
            state,
            intent: None,
            metrics,
            ok,
            at_zero: Vec::new(),
        })
    }

    pub fn add_terms(&mut self, model: &Model) {
        for row in self.metrics.iter_mut().chain(&mut self.at_zero) {
            row.terms = model.objective(&row.name).map(|it| Terms::of(model, it.for_group(&row.group)).into());
        }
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

    pub fn condition(&self) -> Condition {
        Condition { operator: self.operator, limit: self.value }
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
    /// Who has said that they have the alert. The engine leaves it to whoever notifies.
    #[serde(default)]
    pub acknowledged: Option<Acknowledgement>,
    /// Whether a silence covers it.
    pub silenced: bool,
    /// Whether its environment raises no alert.
    #[serde(default)]
    pub quiet: bool,
    /// The verdict in a sentence. It names the senders whose lateness leaves it in doubt.
    pub message: String,
    /// The same without those names, and so without any label value.
    #[serde(skip)]
    pub shareable_message: String,
    /// The bucket edges that would decide the verdict, each with its unit.
    pub missing_edges: Vec<String>,
    /// Series that are refused or unclear, lost data, and senders that are late or on another clock.
    pub notes: Vec<String>,
    /// The time of its newest sample, however old.
    #[serde(default)]
    pub last_data: Option<Time>,
    /// Where its window ends. It stands still while no sender reports.
    #[serde(default)]
    pub data_time: Option<Time>,
    #[serde(default)]
    pub senders: SenderReport,
    /// For a ratio or a percentile.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget: Option<BudgetStatus>,
    /// What its breach has cost so far.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub impact: Option<Impact>,
    /// All that it is judged by, if that was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub terms: Option<Box<Terms>>,
    /// Whether it stands for an alert of another system.
    #[serde(skip)]
    pub is_external: bool,
    /// As it was found when the alert rose. Empty while no breach is open.
    #[serde(flatten)]
    pub evidence: Evidence,
    /// The breach that is open, unless a silence has held it back.
    #[serde(skip)]
    pub level: Option<Level>,
    /// Whether the bounds prove the state, or only the estimate shows it.
    #[serde(skip)]
    pub is_proven: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Acknowledgement {
    pub by: String,
    pub at: Time,
}

impl MetricStatus {
    /// Whether its alert only waits for the recovery to have lasted.
    pub fn is_clearing(&self) -> bool {
        let is_better = self.alert.is_none_or(|alert| self.state < alert.into());
        is_better && self.certain && matches!(self.state, State::Ok | State::Warning)
    }

    /// Which of two verdicts is the worse: by state, then by alert, and within a metric by value.
    pub fn cmp_badness(&self, other: &Self) -> std::cmp::Ordering {
        let badness = |it: &Self| it.value.map_or(f64::MIN, |value| it.threshold.condition().excess(value));
        let by_value = || {
            if self.name == other.name { badness(self).total_cmp(&badness(other)) } else { std::cmp::Ordering::Equal }
        };
        (self.state, self.alert).cmp(&(other.state, other.alert)).then_with(by_value)
    }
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
    /// Whether it tells of a breach that a backlog has shown, and that was over by then. It wakes nobody.
    pub is_past: bool,
}
