//! An SLO's labels and annotations as a requirement's `owner`, `labels` and `links`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::text;
use crate::objective::parse::ownership;
use crate::telemetry::Labels;

const OWNER_LABELS: [&str; 2] = ["owner", "team"];

#[derive(Default)]
pub struct Carried {
    labels: Labels,
    links: BTreeMap<String, String>,
    /// One that can't be a link.
    pub runbook: Option<String>,
}

impl Carried {
    /// Takes the labels that start with `prefix`, and those that name an owner. A later one replaces an earlier.
    pub fn take_labels(&mut self, labels: &Value, path: &str, prefix: &str, lost: &mut Vec<String>) {
        take(labels, path, lost, |name, value| {
            let name = name.strip_prefix(prefix).or(OWNER_LABELS.contains(&name).then_some(name))?;
            let (name, value) = ownership::label(name, value).ok().filter(|_| !is_template(value))?;
            self.labels.insert(name, value);
            Some(())
        });
    }

    /// Takes the annotations that are links, or name an owner.
    pub fn take_annotations(&mut self, annotations: &Value, path: &str, lost: &mut Vec<String>) {
        take(annotations, path, lost, |name, value| {
            let name = name.rsplit('/').next()?;
            let is_link = ["runbook", "dashboard"].contains(&name) || name.ends_with("_url") || name.ends_with("-url");
            match (ownership::link(name, value), ownership::label(name, value)) {
                (Ok((name, url)), _) if is_link && !is_template(value) => drop(self.links.insert(name, url)),
                _ if ["runbook", "runbook_url"].contains(&name) => self.runbook = Some(value.to_owned()),
                (_, Ok((name, owner))) if OWNER_LABELS.contains(&name.as_str()) && !is_template(value) => {
                    self.labels.entry(name).or_insert(owner);
                }
                _ => return None,
            }
            Some(())
        });
    }

    /// Values for the template. `team` stays a label too, since routes may ask for it.
    pub fn fields(&self) -> impl Iterator<Item = (&'static str, Value)> {
        let mut labels = self.labels.clone();
        let owner = labels.remove("owner").or_else(|| labels.get("team").cloned());
        let mappings = [("labels", labels), ("links", self.links.clone())].into_iter().filter(|(_, it)| !it.is_empty());
        owner.map(|owner| ("owner", json!(owner))).into_iter().chain(mappings.map(|(key, it)| (key, json!(it))))
    }
}

/// Only Prometheus can fill it in.
fn is_template(value: &str) -> bool {
    value.contains("{{")
}

/// Names the entries that `keep` has no use for. OpenSLO gives a label's value as a list.
fn take(mapping: &Value, path: &str, lost: &mut Vec<String>, mut keep: impl FnMut(&str, &str) -> Option<()>) {
    let one = |value: &Value| match value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
        [one] if !one.is_object() && !one.is_array() => Some(text(one)),
        _ => None,
    };
    let entries = mapping.as_object().into_iter().flatten();
    let rest = entries.filter(|(name, value)| one(value).and_then(|value| keep(name, &value)).is_none());
    lost.extend(rest.map(|(name, _)| format!("`{path}.{name}` is left out")));
    if !mapping.is_object() && !mapping.is_null() {
        lost.push(format!("`{path}` is left out"));
    }
}
