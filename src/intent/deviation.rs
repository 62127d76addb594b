//! The evidence in an intent: one entry for each metric, group and level that was breached.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::proof::pin::labels_to_pin;
use super::toll::Toll;
use super::{Scope, Shareable};
use crate::engine::{AlertChange, AlertEvent, AlertTransitions, EndReason, Evidence, Level, MetricStatus, Threshold};
use crate::objective::Model;
use crate::objective::parse::query;
use crate::telemetry::{Labels, Time};

/// An intent lists the first deviation and the latest ones, this many in all, and counts the rest.
pub const MAX_LISTED: usize = 10;
/// Replicas evaluate each second, but not in step.
pub const REPLICA_SKEW: std::time::Duration = std::time::Duration::from_secs(1);
/// The fields that are written to the file.
pub const DEVIATION_KEYS: [&str; 19] = [
    "metric",
    "group",
    "groups",
    "level",
    "observed",
    "low",
    "high",
    "threshold",
    "samples",
    "window",
    "requirement_version",
    "started_at",
    "resolved_at",
    "end_reason",
    "duration",
    "worst",
    "bad_events",
    "budget_spent",
    "findings",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DeviationKind {
    /// A warning that the data can't prove. The work is to measure more finely.
    Undecided,
    Breach,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Deviation {
    pub metric: String,
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub group: Labels,
    /// How many groups it stands for, where their labels may not be shared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub groups: Option<usize>,
    pub level: Level,
    observed: Option<f64>,
    low: Option<f64>,
    high: Option<f64>,
    pub threshold: Threshold,
    samples: u64,
    pub window: String,
    pub requirement_version: u32,
    pub started_at: Time,
    resolved_at: Option<Time>,
    /// The engine's sentence on it.
    pub message: String,
    pub missing_edges: Vec<String>,
    pub kind: DeviationKind,
    /// Whether this evaluation changed it.
    #[serde(rename = "is_news")]
    pub has_changed: bool,
    /// Whether this evaluation made it serious enough for an intent.
    pub calls_for_intent: bool,
    #[serde(default)]
    pub evidence: Evidence,
    #[serde(default)]
    pub scope: Scope,
    /// Of its series, or its query.
    #[serde(default)]
    pub selector: Option<String>,
}

impl Deviation {
    /// The breaches that are open after `transitions`, the most serious first.
    pub fn all_in(transitions: &AlertTransitions, shareable: &Shareable) -> Vec<Self> {
        let mut changes = hashbrown::HashMap::<_, Vec<_>>::new();
        for event in &transitions.events {
            changes.entry((&event.metric.name, &event.metric.group)).or_default().push(event.change);
        }
        let mut all: Vec<_> = transitions
            .breaches
            .iter()
            .filter_map(|breach| {
                Self::of(
                    breach,
                    changes.get(&(&breach.name, &breach.group)).map_or(&[], Vec::as_slice),
                    transitions,
                    shareable,
                )
            })
            .collect();
        all.sort_by(|a, b| {
            a.identity()
                .cmp(&b.identity())
                .then(b.calls_for_intent.cmp(&a.calls_for_intent))
                .then(b.has_changed.cmp(&a.has_changed))
                .then(b.excess().total_cmp(&a.excess()))
        });
        all.dedup_by(|later, first| {
            let is_same = later.identity() == first.identity();
            if is_same {
                first.groups = Some(first.groups.unwrap_or(1) + 1);
            }
            is_same
        });
        all.sort_by(|a, b| a.metric.cmp(&b.metric).then(b.excess().total_cmp(&a.excess())));
        all.sort_by_key(|it| (std::cmp::Reverse((it.calls_for_intent, it.level, it.kind)), it.started_at));
        all
    }

    fn of(
        breach: &MetricStatus,
        changes: &[AlertChange],
        transitions: &AlertTransitions,
        shareable: &Shareable,
    ) -> Option<Self> {
        let level = breach.level?;
        let group = shareable.keep(&breach.group);
        // Its `started_at` dates it.
        let mut evidence = Evidence { found_at: None, ..breach.evidence.clone() };
        evidence.cluster.take_if(|_| !shareable.labels().iter().any(|label| label.contains("cluster")));
        Some(Self {
            scope: Scope::of(&transitions.model, &breach.name, &breach.group, shareable),
            selector: selector(&transitions.model, &breach.name, &group),
            metric: breach.name.clone(),
            groups: (group.len() < breach.group.len()).then_some(1),
            group,
            level,
            observed: breach.value,
            low: breach.low,
            high: breach.high,
            threshold: breach.threshold.clone(),
            samples: breach.samples,
            window: breach.window.clone(),
            requirement_version: transitions.model.version,
            started_at: to_second(breach.alert_since?),
            resolved_at: None,
            message: breach.shareable_message.clone(),
            missing_edges: breach.missing_edges.clone(),
            kind: if level == Level::Critical || breach.is_proven {
                DeviationKind::Breach
            } else {
                DeviationKind::Undecided
            },
            has_changed: !changes.is_empty(),
            evidence,
            calls_for_intent: changes.iter().any(|change| {
                [AlertChange::Raised(Level::Critical.into()), AlertChange::WarningLasted].contains(change)
            }),
        })
    }

    fn excess(&self) -> f64 {
        self.observed.map_or(f64::MIN, |it| self.threshold.condition().excess(it))
    }

    /// The findings of the one that an intent is named for stand in its `incident`.
    pub fn entry(&self, tolls: &[Toll], is_lead: bool) -> Value {
        let mut entry = json!(self);
        let toll = tolls.iter().find(|it| it.scope.is_same(&self.scope) && it.has_subject_of(&entry));
        let costs = toll.into_iter().flat_map(|it| it.fields(&Value::Null));
        let findings = Map::from_iter(self.findings().filter(|_| !is_lead));
        if let Some(fields) = entry.as_object_mut() {
            fields.retain(|key, _| DEVIATION_KEYS.contains(&key.as_str()));
            fields.extend(costs.map(|(key, it)| (key.to_owned(), it.into())));
            fields.extend((!findings.is_empty()).then(|| ("findings".to_owned(), findings.into())));
        }
        entry
    }

    /// What was found when its alert opened, by the name of its field.
    pub fn findings(&self) -> impl Iterator<Item = (String, Value)> + use<> {
        let all = if let Value::Object(all) = json!(self.evidence) { all } else { Map::new() };
        all.into_iter().filter(|(_, it)| !it.is_null() && *it != json!([]))
    }

    fn identity(&self) -> (&Scope, &str, &Labels, Level) {
        (&self.scope, &self.metric, &self.group, self.level)
    }

    /// Whether an entry in a file is about the same metric and group.
    pub fn has_subject_of(&self, entry: &Value) -> bool {
        is_about(entry, &self.metric, &self.group)
    }

    /// Whether an entry in a file is this very breach, as this monitor or a replica saw it.
    pub fn is_recorded_as(&self, entry: &Value) -> bool {
        let Some(start) = time_in(&entry["started_at"]) else { return false };
        let has_overlapped =
            time_in(&entry["resolved_at"]).is_some_and(|end| (start - REPLICA_SKEW..end).contains(&self.started_at));
        self.has_subject_of(entry)
            && level_in(&entry["level"]) == Some(self.level)
            && (start == self.started_at || has_overlapped)
    }
}

/// An alert that has ended, and why.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ending {
    pub metric: String,
    pub group: Labels,
    pub reason: EndReason,
    /// Its group, as a pin gives it.
    #[serde(default)]
    pub pinned: Labels,
}

impl Ending {
    /// Where groups share an entry, a recovery is the last reason to be given.
    pub fn all_in(transitions: &AlertTransitions, shareable: &Shareable) -> Vec<Self> {
        let ending = |event: &AlertEvent| {
            Some(Self {
                reason: event.change.reason()?,
                pinned: labels_to_pin(&transitions.model, &event.metric, shareable),
                metric: event.metric.name.clone(),
                group: shareable.keep(&event.metric.group),
            })
        };
        let mut all: Vec<_> = transitions.events.iter().filter_map(ending).collect();
        all.sort_by_key(|it| it.reason == EndReason::Recovered);
        all
    }

    pub fn has_subject_of(&self, entry: &Value) -> bool {
        is_about(entry, &self.metric, &self.group)
    }
}

fn selector(model: &Model, metric: &str, group: &Labels) -> Option<String> {
    let objective = model.objective(metric)?;
    if let Some(query) = &objective.query {
        return Some(query.text.clone());
    }
    let source = &objective.source;
    let name = source.selector.as_ref().and_then(|it| it.written_name.as_ref()).or(source.names.first());
    let tag = || vec![query::matcher("requirement", "=", model.key.as_str())];
    let mut matchers = source.selector.as_ref().map_or_else(tag, |it| it.written_matchers());
    matchers.extend(objective.by.iter().filter_map(|label| Some(query::matcher(label, "=", group.get(label)?))));
    Some(format!("{}{{{}}}", name.map_or("", String::as_str), matchers.join(", ")))
}

pub fn is_about(entry: &Value, metric: &str, group: &Labels) -> bool {
    entry["metric"] == metric && serde_json::from_value::<Labels>(entry["group"].clone()).unwrap_or_default() == *group
}

pub fn to_second(time: Time) -> Time {
    time.floor(std::time::Duration::from_secs(1))
}

pub fn level_in(value: &Value) -> Option<Level> {
    serde_json::from_value(value.as_str()?.to_lowercase().into()).ok()
}

/// People may write a bare date.
pub fn time_in(value: &Value) -> Option<Time> {
    let text = value.as_str()?;
    text.parse().or_else(|_| format!("{text}T00:00:00Z").parse()).ok()
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
