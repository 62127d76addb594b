//! Alert transitions that wait to be recorded. They need no requirement file, so they can outlast a restart.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::deviation::{Deviation, Ending, to_second};
use super::{Scope, Shareable};
use crate::engine::AlertTransitions;
use crate::requirement::Key;
use crate::telemetry::{Labels, Time};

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
    /// The subjects whose alerts have changed.
    #[serde(default = "whole_requirement")]
    pub(super) scopes: BTreeSet<Scope>,
    /// Whether `open` is only those breaches that an intent wrongly takes for over.
    #[serde(default)]
    pub(super) is_reopening: bool,
}

fn whole_requirement() -> BTreeSet<Scope> {
    [Scope::default()].into()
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
    /// All that its alerts have, `owner` among them.
    #[serde(default)]
    pub labels: Labels,
    #[serde(default)]
    pub urls: BTreeMap<String, String>,
    #[serde(default)]
    pub depends_on: Vec<Key>,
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
            labels: model.labels.clone(),
            urls: model.urls.clone(),
            depends_on: model.depends_on.clone(),
        };
        let changed = transitions.events.iter().map(|event| &event.metric);
        Self {
            id: 0,
            time: to_second(transitions.time),
            brief,
            open: Deviation::all_in(transitions, shareable),
            ended: Ending::all_in(transitions, shareable),
            scopes: changed.map(|it| Scope::of(model, &it.name, &it.group, shareable)).collect(),
            is_reopening: false,
        }
    }

    pub(super) fn reopening(&self, scope: Scope, open: Vec<Deviation>) -> Self {
        let (time, brief) = (self.time, self.brief.clone());
        Self { id: 0, time, brief, open, ended: Vec::new(), scopes: [scope].into(), is_reopening: true }
    }
}
