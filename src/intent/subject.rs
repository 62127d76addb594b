//! What an intent is for. Each subject has at most one that is open.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Shareable;
use crate::objective::Model;
use crate::requirement::Key;
use crate::telemetry::Labels;
use crate::text::printable;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Subject {
    pub requirement: Key,
    /// A digest of the values of the `incident_per` labels, which may not be shareable.
    pub incident: Option<String>,
}

/// The id of each open intent.
#[derive(Clone, Debug, Default)]
pub struct OpenIntents(pub BTreeMap<Subject, String>);

impl OpenIntents {
    pub fn of<'a>(&'a self, requirement: &'a Key) -> impl Iterator<Item = &'a str> {
        let own = self.0.range(Subject { requirement: requirement.clone(), incident: None }..);
        own.take_while(move |(subject, _)| subject.requirement == *requirement).map(|(_, id)| id.as_str())
    }
}

impl Subject {
    pub fn of(model: &Model, metric: &str, group: &Labels) -> Self {
        Self { requirement: model.key.clone(), incident: digest(&model.incident_labels(metric, group)) }
    }
}

fn digest(labels: &Labels) -> Option<String> {
    let digest = || xxhash_rust::xxh3::xxh3_64(serde_json::json!(labels).to_string().as_bytes());
    (!labels.is_empty()).then(|| format!("{:016x}", digest()))
}

/// The part of its requirement that a subject is, in a form that may be shared. The default is the whole.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Scope {
    pub(super) digest: Option<String>,
    /// The `incident_per` labels, each with its value if that is shareable.
    pub(super) per: BTreeMap<String, Option<String>>,
}

impl Scope {
    pub(super) fn of(model: &Model, metric: &str, group: &Labels, shareable: &Shareable) -> Self {
        let mut shown = shareable.keep(group);
        let labels = model.objective(metric).into_iter().flat_map(|objective| &objective.incident_per);
        Self {
            digest: Subject::of(model, metric, group).incident,
            per: labels.map(|label| (label.clone(), shown.remove(label))).collect(),
        }
    }

    pub(super) fn in_incident(incident: &Value) -> Self {
        let per = incident["per"].as_object().into_iter().flatten();
        Self {
            digest: incident["subject"].as_str().map(str::to_owned),
            per: per.map(|(label, value)| (label.clone(), value.as_str().map(str::to_owned))).collect(),
        }
    }

    pub(super) fn subject(&self, requirement: &Key) -> Subject {
        Subject { requirement: requirement.clone(), incident: self.digest.clone() }
    }

    pub(super) fn covers(&self, group: &Labels) -> bool {
        let named = group.iter().filter(|(label, _)| self.per.contains_key(*label));
        digest(&named.map(|(label, value)| (label.clone(), value.clone())).collect()) == self.digest
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        self.digest == other.digest
    }

    /// Whether the two divide a requirement by other labels, as before and after an edit of `incident_per`.
    /// Then one breach can be in both.
    pub(super) fn cuts_across(&self, other: &Self) -> bool {
        !self.is_same(other) && !self.per.keys().eq(other.per.keys())
    }

    pub fn shareable_labels(&self) -> impl Iterator<Item = (String, String)> {
        self.per.iter().filter_map(|(label, value)| Some((label.clone(), value.clone()?)))
    }

    /// Such as ` for service=checkout`, or nothing.
    pub(super) fn in_words(&self) -> String {
        let words = |(label, value): (&String, &Option<String>)| match value {
            Some(value) => format!("{label}={value}"),
            None => format!("one {label}"),
        };
        let all = Vec::from_iter(self.per.iter().map(words));
        if self.digest.is_none() { String::new() } else { printable(&format!(" for {}", all.join(", "))) }
    }
}
