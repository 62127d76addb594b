//! What the design and task stages are given.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;

use crate::objective::{self, Model};
use crate::requirement::{Artifact, Catalog, Key, RequirementFile};

/// `keys`, all that they depend on, and the requirements that apply to any of those.
pub fn with_context<'a>(catalog: &'a Catalog, keys: &[Key]) -> Result<Vec<(Key, &'a RequirementFile)>> {
    for key in keys {
        super::find(catalog, key)?;
    }
    let mut found = BTreeSet::new();
    let mut due = keys.to_vec();
    while let Some(key) = due.pop() {
        if let Some(file) = catalog.find(&key).filter(|_| found.insert(key.clone())) {
            due.extend(file.keys("related_requirements.depends_on"));
            due.extend(
                catalog.requirements().filter(|(_, other)| other.applies_to().contains(&key)).map(|(key, _)| key),
            );
        }
    }
    Ok(found.into_iter().filter_map(|key| Some((key.clone(), catalog.find(&key)?))).collect())
}

/// The requirements whose files name `key`, and so may be affected by a change to it.
pub fn dependents(catalog: &Catalog, key: &Key) -> Vec<Key> {
    let names_it = |file: &RequirementFile| {
        [file.keys("related_requirements.depends_on"), file.applies_to()].concat().contains(key)
    };
    catalog.requirements().filter(|(_, file)| names_it(file)).map(|(key, _)| key).collect()
}

#[derive(Debug, Serialize)]
pub struct HandoffTask {
    pub id: String,
    pub requirement: Key,
    pub title: String,
    pub description: String,
    pub acceptance_criteria: Vec<String>,
    /// Tasks that come first.
    pub depends_on: Vec<String>,
    /// A first guess, from the number of criteria.
    pub estimated_effort: &'static str,
}

/// For each requirement: its tests, its telemetry, and then one task for each component of its design.
pub fn tasks(catalog: &Catalog, keys: &[Key], components: &[String]) -> Result<Vec<HandoffTask>> {
    let compiled = objective::compile(catalog);
    let mut all = Vec::new();
    for (_, key) in keys.iter().enumerate().filter(|(index, key)| !keys[..*index].contains(key)) {
        let model = compiled.models.iter().find(|model| model.key == *key);
        all.extend(tasks_of(key, super::find(catalog, key)?, model, components));
    }
    Ok(all)
}

fn tasks_of(key: &Key, file: &RequirementFile, model: Option<&Model>, components: &[String]) -> Vec<HandoffTask> {
    let title = file.title();
    let criteria = file.criteria().iter().map(|it| it.text.to_owned()).collect::<Vec<_>>();
    let mut tasks: Vec<HandoffTask> = Vec::new();
    let mut add = |title: String, description: String, acceptance_criteria: Vec<String>, depends_on: Vec<String>| {
        let id = format!("{key}-T{}", tasks.len() + 1);
        let estimated_effort = match acceptance_criteria.len() {
            0..=1 => "small",
            2..=4 => "medium",
            _ => "large",
        };
        tasks.push(HandoffTask {
            id: id.clone(),
            requirement: key.clone(),
            title,
            description,
            acceptance_criteria,
            depends_on,
            estimated_effort,
        });
        id
    };
    let advice = format!("Write a test for each criterion, and give it a Validates tag for {key}.");
    let mut first = vec![add(format!("Test: {title}"), advice, criteria.clone(), Vec::new())];
    if let Some(model) = model {
        let wanted = model.what_to_send();
        first.push(add(
            format!("Measure: {title}"),
            format!("Send the telemetry that {key} is judged by."),
            wanted,
            Vec::new(),
        ));
    }
    let description =
        format!("{} Give the code an Implements tag for {key}.", file.text_at("description").unwrap_or(title));
    let components = if components.is_empty() { file.artifacts(&[Artifact::Design]) } else { components.to_vec() };
    let places =
        components.iter().map(|component| format!(" in {component}")).chain(components.is_empty().then(String::new));
    for place in places {
        add(format!("Implement{place}: {title}"), description.clone(), criteria.clone(), first.clone());
    }
    tasks
}
