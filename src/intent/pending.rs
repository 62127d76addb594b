//! Alert transitions that wait to be recorded. They need no requirement file, so they can outlast a restart.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::deviation::{Deviation, Ending, to_second};
use super::proof::pin::Pin;
use super::toll::Toll;
use super::{Scope, Shareable, Subject};
use crate::engine::{AlertTransitions, MetricStatus};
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
    #[serde(default)]
    pub(super) purpose: Purpose,
    /// Of the breaches that were open, one for each subject and set of terms.
    #[serde(default)]
    pub(super) pins: Vec<(Scope, Pin)>,
    #[serde(default)]
    pub(super) tolls: Vec<Toll>,
    /// Where people find the monitor.
    #[serde(default)]
    pub monitor_url: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    /// Alerts have changed.
    #[default]
    Change,
    /// `open` is only those breaches that an intent wrongly takes for over.
    Reopening,
    /// Only what the breaches have cost is news.
    Renewal,
    /// The breaches have outlasted the intent with this id, which is completed.
    FollowUp(String),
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

    /// Without any event, it is a renewal.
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
        let is_renewal = transitions.events.is_empty();
        let lasting = transitions.breaches.iter().filter(|_| is_renewal);
        let changed = transitions.events.iter().map(|event| &event.metric).chain(lasting);
        let scope = |it: &MetricStatus| Scope::of(model, &it.name, &it.group, shareable);
        let mut pins = BTreeMap::<_, Vec<_>>::new();
        for breach in transitions.breaches.iter().filter(|it| it.level.is_some()) {
            Pin::of(model, breach, shareable).join(pins.entry(scope(breach)).or_default());
        }
        Self {
            id: 0,
            time: to_second(transitions.time),
            brief,
            open: Deviation::all_in(transitions, shareable),
            ended: Ending::all_in(transitions, shareable),
            scopes: changed.map(scope).collect(),
            purpose: if is_renewal { Purpose::Renewal } else { Purpose::Change },
            pins: pins
                .into_iter()
                .flat_map(|(scope, all)| all.into_iter().map(move |it| (scope.clone(), it)))
                .collect(),
            tolls: Toll::all_in(transitions, shareable),
            monitor_url: None,
        }
    }

    /// What it says of one subject's open breaches, if there are any.
    pub(super) fn narrowed_to(&self, subject: &Subject, purpose: Purpose) -> Option<Self> {
        let scope = self.scopes.iter().find(|it| it.digest == subject.incident)?;
        Some(Self {
            id: 0,
            time: self.time,
            brief: self.brief.clone(),
            open: self.open.iter().filter(|it| it.scope.is_same(scope)).cloned().collect(),
            ended: Vec::new(),
            scopes: [scope.clone()].into(),
            purpose,
            pins: self.pins.iter().filter(|(it, _)| it.is_same(scope)).cloned().collect(),
            tolls: self.tolls.iter().filter(|it| it.scope.is_same(scope)).cloned().collect(),
            monitor_url: None,
        })
    }

    pub(super) fn pins_of<'a>(&'a self, scope: &'a Scope) -> impl Iterator<Item = &'a Pin> {
        self.pins.iter().filter(|(it, _)| it.is_same(scope)).map(|(_, pin)| pin)
    }
}
