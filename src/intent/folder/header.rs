//! An intent as a row of a list.

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::intent::Stored;
use crate::requirement::Key;

#[derive(Clone, Serialize, JsonSchema)]
pub struct IntentHeader {
    pub id: String,
    title: String,
    status: String,
    pub is_open: bool,
    /// The requirement that was breached, for an intent of the monitor's.
    requirement: Option<Key>,
    is_unresolved: bool,
    pub created_at: Option<String>,
    /// The `id`, `status`, `phase` and `gate` of the workflow that has taken it up.
    workflow: Value,
    /// Which file can't be read, and why.
    pub problem: Option<String>,
    #[serde(skip)]
    pub is_intent: bool,
}

impl IntentHeader {
    pub fn read(path: &Path, before: Option<&Self>) -> Self {
        Self::of(&Stored::read(path, before.and_then(|it| it.requirement.clone())))
    }

    pub fn of(it: &Stored) -> Self {
        Self {
            id: it.id().to_owned(),
            title: it.title().to_owned(),
            status: if it.contents.is_ok() { it.status() } else { "unreadable".to_owned() },
            is_open: it.is_open(),
            workflow: it.value()["workflow"].clone(),
            requirement: it.requirement.clone(),
            is_unresolved: it.contents.is_ok() && it.is_unresolved(),
            problem: it.contents.as_ref().err().map(|why| format!("{} can't be read: {why}", it.path.display())),
            is_intent: it.is_intent(),
            created_at: it.value()["created_at"].as_str().map(str::to_owned),
        }
    }
}
