//! What a group is held to, in a form that can be kept in a file and compared with a later version.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Aggregate, Combine, GoodOrBad, Model, NoData, Objective};
use crate::objective::parse::condition::Condition;
use crate::objective::parse::duration::short_duration;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Terms {
    /// Each setting that decides what is measured, in canonical form. Intents keep these, so no spelling may change.
    pub measurement: BTreeMap<String, String>,
    pub target: Condition,
    /// The conditions of a warning and of a critical alert.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub levels: Vec<Condition>,
    #[serde(default)]
    pub min_samples: f64,
    /// Whether no breach raises an alert, as in a draft.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_muted: bool,
    /// Whether only a part of the measurement is known.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_partial: bool,
}

impl Terms {
    pub fn of(model: &Model, objective: &Objective) -> Self {
        let source = &objective.source;
        let sorted = |mut words: Vec<&str>| {
            words.sort_unstable();
            Some(words.join(", ")).filter(|it| !it.is_empty())
        };
        let is_tagged = source.selector.is_none() && objective.query.is_none();
        let marks_good = matches!(source.good_or_bad, Some(GoodOrBad::Good(_)));
        let combine = |it| match it {
            Combine::Sum => "sum",
            Combine::Mean => "mean",
            Combine::Min => "min",
            Combine::Max => "max",
        };
        let settings = [
            ("select", source.selector.as_ref().map(|it| it.canonical())),
            ("names", sorted(source.names.iter().map(String::as_str).collect()).filter(|_| is_tagged)),
            ("tags", sorted(model.own_tags().collect()).filter(|_| is_tagged)),
            ("query", objective.query.as_ref().map(|it| it.canonical())),
            (if marks_good { "good" } else { "bad" }, source.marker().map(|it| it.canonical())),
            ("divide_by", source.divisor.as_ref().map(|it| it.selector.canonical())),
            ("of_totals", source.divisor.as_ref().and_then(|it| it.of_totals).map(|it| it.to_string())),
            ("attribute", source.attribute.clone()),
            (
                "source_unit",
                source.assumed_unit.map(|it| it.name().map_or_else(|| it.size().to_string(), str::to_owned)),
            ),
            ("aggregate", (objective.aggregate != Aggregate::ByKind).then(|| objective.aggregate.to_string())),
            ("satisfied", source.satisfied.map(short_duration)),
            ("combine", objective.combine.map(|it| combine(it).to_owned())),
            ("relative_to", objective.relative_to.map(short_duration)),
            ("by", sorted(objective.by.iter().map(String::as_str).collect())),
            ("no_data", (objective.no_data == NoData::Ok).then(|| "ok".to_owned())),
            ("window", Some(short_duration(objective.window))),
            ("unit", Some(objective.unit.text.clone())),
        ];
        Self {
            measurement: settings.into_iter().filter_map(|(key, it)| Some((key.to_owned(), it?))).collect(),
            target: objective.target,
            levels: objective.own_conditions().collect(),
            min_samples: objective.min_samples,
            is_muted: model.is_draft || !objective.alerts,
            is_partial: false,
        }
    }

    /// For a record that holds no more than this.
    pub fn partial(target: Condition, unit: &str, window: &str) -> Self {
        let measurement = [("unit", unit), ("window", window)].map(|(key, it)| (key.to_owned(), it.to_owned())).into();
        Self { measurement, target, levels: Vec::new(), min_samples: 0.0, is_muted: false, is_partial: true }
    }

    /// How `newer` asks less, if it does. A value that is ok by newer terms which ask no less is ok by these.
    pub fn loosened_in(&self, newer: &Self) -> Option<String> {
        let (old, new) = (&self.measurement, &newer.measurement);
        let shown = |it: Option<&String>| it.map_or("not set".to_owned(), |it| format!("`{it}`"));
        let mut keys = old.keys().chain(new.keys().filter(|_| !self.is_partial));
        if let Some(key) = keys.find(|key| old.get(*key) != new.get(*key)) {
            return Some(format!("its `{key}` was {}, and is {}", shown(old.get(key)), shown(new.get(key))));
        }
        let dropped = self.breaches().find(|old| !newer.breaches().any(|new| old.implies(new)));
        let unit = old.get("unit").map_or("", String::as_str);
        match dropped {
            Some(it) => {
                Some(format!("a value {} {} {unit} was a breach, and no longer is", it.operator.in_words(), it.limit))
            }
            None if newer.is_muted && !self.is_muted => Some("it is a draft, or raises no alert".to_owned()),
            None => (newer.min_samples < self.min_samples)
                .then(|| format!("its minimum sample size was {}, and is {}", self.min_samples, newer.min_samples)),
        }
    }

    fn breaches(&self) -> impl Iterator<Item = Condition> {
        self.levels.iter().copied().chain([self.target.negated()])
    }
}
