//! Which alerts a silence, an acknowledgement or a closing is for.

use serde::{Deserialize, Serialize};

use crate::engine::plan::CompiledObjective;
use crate::engine::snapshot::saved_struct;
use crate::objective::{Matchers, Model, Objective};
use crate::requirement::Key;
use crate::telemetry::Labels;
use crate::text;

/// The alerts that meet all that is given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct AlertScope {
    pub requirement: Option<Key>,
    /// On the labels of the requirement and the group, and on `metric`.
    #[serde(rename = "match")]
    pub matchers: Option<Matchers>,
    pub metric: Option<String>,
    /// An empty value stands for a label that the group lacks.
    pub group: Labels,
}

impl AlertScope {
    pub fn of(requirement: Key) -> Self {
        Self { requirement: Some(requirement), ..Self::default() }
    }

    /// It also names the labels that the group lacks, or else it would cover the groups that have more.
    pub fn only(model: &Model, objective: &Objective, group: &Labels) -> Self {
        let grouping = objective.by.iter().map(String::as_str).chain(["environment"]);
        let group = grouping.map(|label| (label.to_owned(), String::new())).chain(group.clone()).collect();
        Self { metric: Some(objective.name.clone()), group, ..Self::of(model.key.clone()) }
    }

    pub fn covers(&self, model: &Model, metric: &str, group: &Labels) -> bool {
        let value_of = |label: &str| {
            let value = model.labels.get(label).or_else(|| group.get(label));
            if label == "metric" { Some(metric) } else { value.map(String::as_str) }
        };
        self.names(model, metric)
            && self.group.iter().all(|(label, value)| group.get(label).map_or("", String::as_str) == value)
            && self.matchers.as_ref().is_none_or(|matchers| matchers.0.matches_with(value_of))
    }

    /// Whether it would cover some group of the requirement, if that had the right labels.
    pub fn may_cover(&self, model: &Model) -> bool {
        model.objectives.iter().any(|objective| {
            let mut labels = model.labels.clone();
            labels.insert("metric".to_owned(), objective.name.clone());
            let is_open = |label: &str| objective.groups_by(label) && !labels.contains_key(label);
            self.names(model, &objective.name)
                && self.matchers.as_ref().is_none_or(|it| it.0.may_match(&labels, is_open))
        })
    }

    pub(in crate::engine) fn names(&self, model: &Model, metric: &str) -> bool {
        self.requirement.as_ref().is_none_or(|key| *key == model.key)
            && self.metric.as_ref().is_none_or(|own| own.eq_ignore_ascii_case(metric))
    }

    /// A misspelled scope would cover nothing, or everything, and nobody would know until it mattered.
    pub(in crate::engine) fn check(&self, objectives: &[CompiledObjective]) -> Result<(), String> {
        let matched: Vec<_> = self.matchers.iter().flat_map(|matchers| matchers.0.labels()).collect();
        let subject = match &self.requirement {
            Some(key) => key.as_str(),
            None if matched.is_empty() => return Err("name a requirement, or give a `match` on its labels".to_owned()),
            None => "the monitor",
        };
        let is_own = |it: &&CompiledObjective| self.requirement.as_ref().is_none_or(|key| *key == it.model.key);
        let own: Vec<_> = objectives.iter().filter(is_own).collect();
        let named: Vec<_> = own.iter().filter(|it| self.names(&it.model, &it.objective().name)).collect();
        let is_grouping = |label: &str| named.iter().any(|it| it.objective().groups_by(label));
        let is_known = |label: &str| {
            label == "metric" || is_grouping(label) || objectives.iter().any(|it| it.model.labels.contains_key(label))
        };
        if own.is_empty() && self.requirement.is_some() {
            Err(format!("{subject} is not monitored"))
        } else if named.is_empty() {
            let names: indexmap::IndexSet<_> = own.iter().map(|it| it.objective().name.as_str()).take(20).collect();
            Err(format!("{subject} has no such metric; it has {}", Vec::from_iter(names).join(", ")))
        } else if let Some(label) = self.group.keys().find(|label| !is_grouping(label)) {
            Err(format!("{subject} is not grouped by `{label}`"))
        } else if let Some(label) = matched.iter().find(|label| !is_known(label)) {
            Err(format!("no requirement or group has the label `{label}`"))
        } else {
            Ok(())
        }
    }
}

impl std::fmt::Display for AlertScope {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let parts = [
            self.requirement.as_ref().map(Key::to_string),
            self.matchers.as_ref().map(|matchers| text::printable(&matchers.0.text)),
            Some(text::metric_label(self.metric.as_deref().unwrap_or_default(), &self.group)),
        ];
        f.write_str(parts.into_iter().flatten().collect::<Vec<_>>().join(" ").trim_end())
    }
}

saved_struct!(AlertScope: requirement, matchers, metric, group);
