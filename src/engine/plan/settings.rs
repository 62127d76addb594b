//! What the engine is told besides the models.

use std::time::Duration;

use super::limits::Limits;
use crate::objective::{Model, Objective};

#[derive(Clone, Debug, PartialEq)]
pub struct EngineSettings {
    /// Environments that are shown but raise no alert.
    pub quiet_environments: Vec<String>,
    /// How long a warning lasts before it calls for an intent. `None` is never.
    pub warning_after: Option<Duration>,
    pub limits: Limits,
    pub backend: BackendUse,
    /// The labels whose values may be named as suspects, in Prometheus spelling.
    pub suspect_labels: Vec<String>,
}

impl EngineSettings {
    pub(in crate::engine) fn warning_after_for(&self, model: &Model) -> Option<Duration> {
        if model.intent_on_warning { Some(Duration::ZERO) } else { self.warning_after }
    }
}

impl Default for EngineSettings {
    fn default() -> Self {
        let quiet = ["dev", "development", "local", "test", "qa", "stage", "staging", "preview"];
        Self {
            quiet_environments: quiet.map(str::to_owned).into(),
            warning_after: Some(Duration::from_secs(1800)),
            limits: Limits::default(),
            backend: BackendUse::default(),
            suspect_labels: Vec::new(),
        }
    }
}

/// Where an objective's data comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Samples,
    Backend,
}

/// Which objectives are fed by a backend, besides those that have a query.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BackendUse {
    /// A recording feeds all others.
    #[default]
    Ignored,
    /// Those that ask for one get no data.
    Missing,
    OnRequest,
    ByDefault,
    Always,
}

impl BackendUse {
    pub fn source_of(self, objective: &Objective) -> Source {
        if self.feeds(objective) { Source::Backend } else { Source::Samples }
    }

    pub fn exists(self) -> bool {
        !matches!(self, Self::Ignored | Self::Missing)
    }

    fn feeds(self, objective: &Objective) -> bool {
        objective.query.is_some()
            || match self {
                Self::Ignored => false,
                Self::Missing | Self::OnRequest => objective.asks_for_backend == Some(true),
                Self::ByDefault => objective.asks_for_backend.unwrap_or(!objective.is_about_the_monitor()),
                Self::Always => true,
            }
    }
}
