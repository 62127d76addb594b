//! What `explain` says, in the form that the API and the command share.

use serde::{Deserialize, Serialize};

use crate::engine::Diagnosis;
use crate::objective::{Model, Objective};
use crate::requirement::Key;

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Explanation {
    pub id: Key,
    /// How the file was understood.
    pub understood: Vec<String>,
    pub metrics: Vec<MetricExplanation>,
    /// What is wrong in the monitor at large, and may be why data is missing.
    pub problems: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct MetricExplanation {
    pub name: String,
    pub understood: Vec<String>,
    /// What a running monitor has seen.
    pub live: Option<Diagnosis>,
}

impl Explanation {
    /// `diagnoses` has one for each metric, or none without a monitor.
    pub fn of(model: &Model, diagnoses: Vec<Diagnosis>, problems: Vec<String>) -> Self {
        let mut diagnoses = diagnoses.into_iter();
        let explain = |objective: &Objective| MetricExplanation {
            name: objective.name.clone(),
            understood: objective.describe(model),
            live: diagnoses.next(),
        };
        Self {
            id: model.key.clone(),
            understood: model.describe(),
            metrics: model.objectives.iter().map(explain).collect(),
            problems,
        }
    }
}
