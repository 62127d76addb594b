//! An open intent in a few lines, for a ticket.

use serde_json::Value;

use super::Stored;
use super::deviation::{items, level_in, time_in};
use crate::engine::Level;
use crate::requirement::Key;
use crate::telemetry::Time;

#[derive(Clone, Debug)]
pub struct Summary {
    pub id: String,
    pub requirement: Key,
    pub severity: Level,
    pub created_at: Time,
    pub title: String,
    pub lines: Vec<String>,
}

impl Summary {
    pub(super) fn of(stored: &Stored) -> Option<Self> {
        let intent = stored.contents.as_ref().ok()?;
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let criteria =
            items(&intent["acceptance_criteria"]).iter().map(|it| format!("Done when: {}", text(&it["criterion"])));
        let mut lines: Vec<_> = text(&intent["description"]).lines().map(str::to_owned).collect();
        lines.extend(criteria.chain(items(&intent["response"]).iter().map(text)));
        lines.push(format!("The intent {} holds the evidence, and is kept up to date.", stored.id()));
        Some(Self {
            id: stored.id().to_owned(),
            requirement: stored.requirement.clone()?,
            severity: level_in(&intent["incident"]["severity"]).unwrap_or(Level::Critical),
            created_at: time_in(&intent["created_at"]).unwrap_or_default(),
            title: text(&intent["title"]),
            lines,
        })
    }
}
