//! The evidence in an intent: one entry for each metric, group and level that was breached.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Scope, Shareable};
use crate::engine::{AlertChange, AlertEvent, AlertTransitions, EndReason, Evidence, Level, MetricStatus, Threshold};
use crate::telemetry::{Labels, Time};

/// An intent lists the first deviation and the latest ones, this many in all, and counts the rest.
pub const MAX_LISTED: usize = 10;
/// Replicas evaluate each second, but not in step.
const REPLICA_SKEW: std::time::Duration = std::time::Duration::from_secs(1);
/// The fields that are written to the file.
pub const DEVIATION_KEYS: [&str; 14] = [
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
        });
        all.dedup_by(|later, first| {
            let is_same = later.identity() == first.identity();
            if is_same {
                first.groups = Some(first.groups.unwrap_or(1) + 1);
            }
            is_same
        });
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
        let mut evidence = breach.evidence.clone();
        evidence.cluster.take_if(|_| !shareable.labels().iter().any(|label| label.contains("cluster")));
        Some(Self {
            scope: Scope::of(&transitions.model, &breach.name, &breach.group, shareable),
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

    pub fn entry(&self) -> Value {
        let mut entry = json!(self);
        if let Some(fields) = entry.as_object_mut() {
            fields.retain(|key, _| DEVIATION_KEYS.contains(&key.as_str()));
        }
        entry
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
}

impl Ending {
    /// Where groups share an entry, a recovery is the last reason to be given.
    pub fn all_in(transitions: &AlertTransitions, shareable: &Shareable) -> Vec<Self> {
        let ending = |event: &AlertEvent| {
            Some(Self {
                reason: event.change.reason()?,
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

fn is_about(entry: &Value, metric: &str, group: &Labels) -> bool {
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
