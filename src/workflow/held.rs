//! What the requirements asked when a workflow began. They may ask no less when it ends.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::objective::{Condition, Model, Objective, Operator, Terms};
use crate::requirement::Key;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HeldTo {
    pub requirement: Key,
    metric: String,
    terms: Terms,
    /// By the selector of their groups.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    overrides: Vec<(String, Terms)>,
}

impl HeldTo {
    pub fn all_of(model: &Model) -> impl Iterator<Item = Self> {
        model.objectives.iter().map(|objective| Self::of(model, objective))
    }

    fn of(model: &Model, objective: &Objective) -> Self {
        let overrides = objective.overrides.iter().map(|it| (it.groups.canonical(), Terms::of(model, &it.objective)));
        let (requirement, metric) = (model.key.clone(), objective.name.clone());
        Self { requirement, metric, terms: Terms::of(model, objective), overrides: overrides.collect() }
    }

    /// From a limit in a state of format 1, whose `words` are like `< 9 ms over 5m`.
    pub(super) fn from_words(limit: &Value) -> Option<Self> {
        let (threshold, window) = limit["words"].as_str()?.rsplit_once(" over ")?;
        let [operator, value, unit] = threshold.splitn(3, ' ').collect::<Vec<_>>()[..] else { return None };
        let target = Condition { operator: Operator::parse(operator)?, limit: value.parse().ok()? };
        let (requirement, metric) = (Key::parse(limit["requirement"].as_str()?)?, limit["metric"].as_str()?.to_owned());
        Some(Self { requirement, metric, terms: Terms::partial(target, unit, window), overrides: Vec::new() })
    }

    fn terms_for(&self, groups: Option<&String>) -> &Terms {
        self.overrides.iter().find(|(own, _)| Some(own) == groups).map_or(&self.terms, |(_, terms)| terms)
    }

    /// How the model asks less now, if it does.
    pub fn loosened_in(&self, model: &Model) -> Option<String> {
        let metric = &self.metric;
        let Some(now) = model.objective(metric).map(|it| Self::of(model, it)) else {
            return Some(format!("it no longer has the metric {metric}"));
        };
        let named = self.overrides.iter().chain(&now.overrides).map(|(groups, _)| Some(groups));
        [None].into_iter().chain(named).find_map(|groups| {
            let change = self.terms_for(groups).loosened_in(now.terms_for(groups))?;
            Some(format!("for {metric}{}, {change}", groups.map_or("", String::as_str)))
        })
    }
}
