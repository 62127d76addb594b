//! Alert transitions that wait to be recorded. They need no requirement file, so they can outlast a restart.

use serde::{Deserialize, Serialize};

use super::Shareable;
use super::deviation::{Deviation, Ending, to_second};
use crate::engine::AlertTransitions;
use crate::requirement::Key;
use crate::telemetry::Time;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pending {
    /// For whoever saves it.
    pub id: u64,
    pub(super) time: Time,
    pub(super) brief: RequirementBrief,
    /// The breaches that were open then.
    pub(super) open: Vec<Deviation>,
    #[serde(default)]
    pub(super) ended: Vec<Ending>,
    /// Whether it was found to belong in an intent that exists.
    #[serde(skip)]
    pub(super) is_for_existing: bool,
}

/// What an intent says of its requirement.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RequirementBrief {
    pub key: Key,
    pub heading: String,
    pub applies_to: Vec<Key>,
    pub on_warning: Vec<String>,
    pub on_critical: Vec<String>,
    #[serde(default)]
    pub code: Vec<String>,
    #[serde(default)]
    pub tests: Vec<String>,
}

impl Pending {
    pub fn calls_for_intent(&self) -> bool {
        self.open.iter().any(|deviation| deviation.calls_for_intent)
    }

    pub fn of(transitions: &AlertTransitions, shareable: &Shareable) -> Self {
        let model = &transitions.model;
        let brief = RequirementBrief {
            key: model.key.clone(),
            heading: model.heading(),
            applies_to: model.applies_to.clone(),
            on_warning: model.on_warning.clone(),
            on_critical: model.on_critical.clone(),
            code: model.links.code.clone(),
            tests: model.links.tests.clone(),
        };
        Self {
            id: 0,
            time: to_second(transitions.time),
            brief,
            open: Deviation::all_in(transitions, shareable),
            ended: Ending::all_in(transitions, shareable),
            is_for_existing: false,
        }
    }
}
