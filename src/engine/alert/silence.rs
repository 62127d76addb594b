//! What people have asked not to be told.

use serde::{Deserialize, Serialize};

use crate::engine::plan::CompiledObjective;
use crate::engine::snapshot::saved_struct;
use crate::requirement::Key;
use crate::telemetry::{Labels, Time};
use crate::text;

/// Some alerts of one requirement: all, one metric's, or those whose group has certain labels.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct AlertScope {
    pub requirement: Key,
    #[serde(default)]
    pub metric: Option<String>,
    #[serde(default)]
    pub group: Labels,
}

impl AlertScope {
    fn is_about(&self, requirement: &Key, metric: &str) -> bool {
        self.requirement == *requirement && self.metric.as_ref().is_none_or(|own| own.eq_ignore_ascii_case(metric))
    }

    fn includes(&self, group: &Labels) -> bool {
        self.group.iter().all(|(label, value)| group.get(label) == Some(value))
    }

    pub(in crate::engine) fn covers_objective(&self, compiled: &CompiledObjective) -> bool {
        self.is_about(&compiled.model.key, &compiled.objective().name)
    }

    pub(in crate::engine) fn covers(&self, compiled: &CompiledObjective, group: &Labels) -> bool {
        self.covers_objective(compiled) && self.includes(group)
    }

    /// A misspelled scope would cover nothing, and nobody would know until the pager rang.
    pub(in crate::engine) fn check(&self, objectives: &[CompiledObjective]) -> Result<(), String> {
        let key = &self.requirement;
        let own: Vec<_> = objectives.iter().filter(|compiled| compiled.model.key == *key).collect();
        let covered: Vec<_> = own.iter().filter(|compiled| self.covers_objective(compiled)).collect();
        let is_known =
            |label: &String| label == "environment" || covered.iter().any(|it| it.objective().by.contains(label));
        if own.is_empty() {
            Err(format!("{key} is not monitored"))
        } else if covered.is_empty() {
            let names: Vec<_> = own.iter().map(|compiled| compiled.objective().name.as_str()).collect();
            Err(format!("{key} has no such metric; it has {}", names.join(", ")))
        } else if let Some(label) = self.group.keys().find(|label| !is_known(label)) {
            Err(format!("{key} is not grouped by `{label}`"))
        } else {
            Ok(())
        }
    }
}

impl std::fmt::Display for AlertScope {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let narrowed = text::metric_label(self.metric.as_deref().unwrap_or_default(), &self.group);
        write!(f, "{}{}{narrowed}", self.requirement, if narrowed.is_empty() { "" } else { " " })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Silence {
    pub id: u64,
    #[serde(flatten)]
    pub scope: AlertScope,
    pub reason: String,
    pub starts_at: Time,
    pub ends_at: Time,
    /// Whether its events are left out of error budgets.
    #[serde(default)]
    pub maintenance: bool,
}

/// The silences that are in force or still to come.
#[derive(Clone, Debug, Default)]
pub struct Silences {
    list: Vec<Silence>,
    last_id: u64,
}

impl Silences {
    pub fn add(
        &mut self,
        scope: AlertScope,
        reason: String,
        starts_at: Time,
        ends_at: Time,
        maintenance: bool,
    ) -> Silence {
        self.last_id += 1;
        let silence = Silence { id: self.last_id, scope, reason, starts_at, ends_at, maintenance };
        self.list.push(silence.clone());
        silence
    }

    pub fn expire(&mut self, id: u64) -> Option<Silence> {
        self.list.extract_if(.., |silence| silence.id == id).next()
    }

    pub fn all(&self) -> &[Silence] {
        &self.list
    }

    pub(in crate::engine) fn forget_ended(&mut self, now: Time) {
        self.list.retain(|silence| silence.ends_at > now);
    }

    /// For an alert that is not the engine's.
    pub fn cover(&self, requirement: &Key, metric: &str, group: &Labels, now: Time) -> bool {
        self.in_force(now).any(|Silence { scope, .. }| scope.is_about(requirement, metric) && scope.includes(group))
    }

    pub(in crate::engine) fn in_force(&self, now: Time) -> impl Iterator<Item = &Silence> {
        self.list.iter().filter(move |silence| silence.starts_at <= now)
    }
}

saved_struct!(AlertScope: requirement, metric, group);
saved_struct!(Silence: id, scope, reason, starts_at, ends_at, maintenance);
saved_struct!(Silences: list, last_id);
