//! One of the monitor's intents, as far as tickets, links and replicas need it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::deviation::{Deviation, items, level_in, time_in};
use super::stored::keys_in;
use super::subject::Scope;
use super::{Stored, Subject};
use crate::engine::Level;
use crate::requirement::Key;
use crate::telemetry::{Labels, Time};

#[derive(Clone, Debug)]
pub struct Summary {
    pub id: String,
    pub requirement: Key,
    pub scope: Scope,
    pub severity: Level,
    pub created_at: Time,
    pub resolved_at: Option<Time>,
    pub title: String,
    pub lines: Vec<String>,
    pub progress: Progress,
    /// No earlier than the last change of `progress` that a monitor made.
    pub progressed_at: Time,
    /// Whether a person has reopened it, so that it may have missed a breach.
    pub(super) was_closed: bool,
    pub(super) version: Option<u64>,
    pub(super) depends_on: Vec<Key>,
    pub(super) related: Vec<String>,
    pub(super) spans: Vec<Span>,
}

/// What has become of an intent since it was opened. It is read from the file, so replicas agree on it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub has_escalated: bool,
    pub recurrences: u64,
    pub is_resolved: bool,
    pub outcome: Option<Outcome>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    Completed,
    Rejected,
}

/// Where and when a deviation was.
#[derive(Clone, Debug)]
pub(super) struct Span {
    pub metric: String,
    pub group: Labels,
    pub level: Level,
    pub started_at: Time,
    pub resolved_at: Option<Time>,
}

impl Summary {
    pub(super) fn of(stored: &Stored) -> Option<Self> {
        let intent = stored.contents.as_ref().ok()?;
        let incident = &intent["incident"];
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let criteria =
            items(&intent["acceptance_criteria"]).iter().map(|it| format!("Done when: {}", text(&it["criterion"])));
        let mut lines: Vec<_> = text(&intent["description"]).lines().map(str::to_owned).collect();
        lines.extend(criteria.chain(items(&intent["response"]).iter().map(text)));
        lines.push(format!("The intent {} holds the evidence, and is kept up to date.", stored.id()));
        let severity = level_in(&incident["severity"]).unwrap_or(Level::Critical);
        let created_at = time_in(&intent["created_at"]).unwrap_or_default();
        let resolved_at = time_in(&incident["resolved_at"]);
        let outcomes = [("completed", Outcome::Completed), ("rejected", Outcome::Rejected)];
        let progress = Progress {
            has_escalated: level_in(&incident["deviations"][0]["level"]).is_some_and(|first| first < severity),
            recurrences: incident["recurrences"].as_u64().unwrap_or_default(),
            is_resolved: resolved_at.is_some(),
            outcome: outcomes.into_iter().find(|(status, _)| stored.has_status(status)).map(|(_, outcome)| outcome),
        };
        let updated_at = time_in(&intent["updated_at"]).filter(|_| progress != Progress::default());
        Some(Self {
            id: stored.id().to_owned(),
            requirement: stored.requirement.clone()?,
            scope: Scope::in_incident(incident),
            severity,
            created_at,
            resolved_at,
            title: text(&intent["title"]),
            lines,
            progress,
            progressed_at: updated_at.unwrap_or(created_at),
            was_closed: items(&intent["status_history"])
                .iter()
                .any(|it| outcomes.iter().any(|(status, _)| it["status"] == *status)),
            version: intent["version"].as_u64(),
            depends_on: keys_in(&incident["depends_on"]),
            related: items(&intent["related_intents"]).iter().map(text).collect(),
            spans: items(&incident["deviations"]).iter().filter_map(Span::in_entry).collect(),
        })
    }

    pub fn subject(&self) -> Subject {
        self.scope.subject(&self.requirement)
    }
}

impl Span {
    pub fn in_entry(entry: &Value) -> Option<Self> {
        Some(Self {
            metric: entry["metric"].as_str()?.to_owned(),
            group: Labels::deserialize(&entry["group"]).unwrap_or_default(),
            level: level_in(&entry["level"])?,
            started_at: time_in(&entry["started_at"])?,
            resolved_at: time_in(&entry["resolved_at"]),
        })
    }

    pub fn of_open(deviation: &Deviation) -> Self {
        let Deviation { metric, group, level, started_at, .. } = deviation;
        Self { metric: metric.clone(), group: group.clone(), level: *level, started_at: *started_at, resolved_at: None }
    }

    pub fn is_about(&self, metric: &str, group: &Labels) -> bool {
        self.metric == metric && self.group == *group
    }

    /// Whether it is listed as over, although `open` is that breach and began before the end.
    pub fn has_cut_short(&self, open: &Deviation) -> bool {
        self.is_about(&open.metric, &open.group)
            && self.level == open.level
            && self.resolved_at >= Some(open.started_at)
    }
}
