//! What an intent is for. Each subject has at most one that is open.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::objective::Model;
use crate::requirement::Key;
use crate::telemetry::Labels;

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
        let labels = model.incident_labels(metric, group);
        let digest = || xxhash_rust::xxh3::xxh3_64(serde_json::json!(labels).to_string().as_bytes());
        Self { requirement: model.key.clone(), incident: (!labels.is_empty()).then(|| format!("{:016x}", digest())) }
    }
}
