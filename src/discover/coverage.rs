//! Whether the requirements that there are watch something already.

use std::collections::{BTreeMap, BTreeSet};

use crate::engine::Reading;
use crate::objective::{self, Binding, Model, Objective};
use crate::requirement::{Catalog, Key};
use crate::telemetry::Series;

pub struct Coverage {
    models: Vec<Model>,
    /// Also of files that are deprecated or archived, which is how a person turns a proposal down.
    titles: BTreeMap<String, Key>,
}

impl Coverage {
    pub fn of(catalog: &Catalog) -> Self {
        let titled = catalog.all().filter_map(|file| Some((file.root()?.get("title").text()?.to_owned(), file.key()?)));
        Self { models: objective::compile(catalog).models, titles: titled.collect() }
    }

    pub fn by_title(&self, title: &str) -> Option<String> {
        self.titles.get(title).map(|key| format!("{key} has this title"))
    }

    /// Says which requirements do it, if each group has a series that an objective judges in the right way.
    pub fn of_groups<'a>(
        &self,
        groups: impl IntoIterator<Item = Vec<&'a Reading>>,
        series_of: impl Fn(&Reading) -> Series,
        judges: impl Fn(&Objective, &Binding) -> bool,
    ) -> Option<String> {
        let objectives = self.models.iter().flat_map(|model| model.objectives.iter().map(move |it| (model, it)));
        let objectives: Vec<_> = objectives.filter(|(_, objective)| objective.alerts).collect();
        let mut watchers: Vec<&(&Model, &Objective)> = Vec::new();
        for group in groups {
            // What watches one route mostly watches the next, and there may be thousands of others to try.
            let watcher = group.iter().map(|reading| series_of(reading)).find_map(|series| {
                let mut candidates = watchers.last().copied().into_iter().chain(&objectives);
                candidates.find(|(model, it)| it.bind(model, &series).is_ok_and(|how| judges(it, &how)))
            });
            watchers.push(watcher?);
        }
        let keys: BTreeSet<_> = watchers.iter().map(|(model, _)| model.key.as_str()).collect();
        (!keys.is_empty()).then(|| format!("it is covered by {}", Vec::from_iter(keys).join(", ")))
    }
}
