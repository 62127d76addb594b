//! Whose a requirement is: its `owner`, `labels` and `links`.

use std::collections::BTreeMap;

use crate::requirement::Key;
use crate::requirement::yaml::Field;
use crate::telemetry::{Labels, name};

/// The labels that every requirement has.
pub fn built_in_labels(key: &Key, priority: &str) -> Labels {
    let pairs = [("requirement", key.as_str()), ("domain", key.domain()), ("priority", priority)];
    pairs.map(|(label, value)| (label.to_owned(), value.to_owned())).into()
}

pub fn labels(key: &Key, root: &Field<'_>) -> Labels {
    let own = root.get("labels").entries().chain([root.get("owner")]);
    let mut labels: Labels =
        own.filter_map(|it| Some((name::normalize_label(it.name), it.text()?.to_owned()))).collect();
    labels.extend(built_in_labels(key, &root.get("priority").text().unwrap_or("medium").to_lowercase()));
    labels
}

pub fn urls(root: &Field<'_>) -> BTreeMap<String, String> {
    let links = root.get("links").entries();
    links.filter_map(|it| Some((name::normalize_label(it.name), it.text()?.to_owned()))).collect()
}
