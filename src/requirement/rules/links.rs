//! Rules about links: to intents, to other requirements, and to the work that followed.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;

use super::{expect, quoted};
use crate::requirement::Severity::Warning;
use crate::requirement::yaml::{self, Field, Node};
use crate::requirement::{Catalog, Key, Problems, RequirementFile, yaml_files};

/// The ids of the intents on disk, or nothing where there is no intents folder.
#[derive(Debug, Default)]
pub struct KnownIntents(Option<BTreeSet<String>>);

impl KnownIntents {
    pub fn load(folder: &Path) -> Self {
        let ids_of = |path: std::path::PathBuf| {
            let root = yaml::read_text(&path).ok().and_then(|text| Node::parse(&text, &mut Problems::default()));
            let id = root.and_then(|root| root.field().get("id").text().map(str::to_owned));
            id.into_iter().chain(path.file_stem().map(|stem| stem.to_string_lossy().into_owned()))
        };
        Self(folder.is_dir().then(|| yaml_files(folder).flatten().flat_map(ids_of).collect()))
    }
}

/// Which requirement depends on which.
pub struct Graph(BTreeMap<Key, Vec<Key>>);

impl Graph {
    pub fn of(catalog: &Catalog) -> Self {
        let mut edges: BTreeMap<_, Vec<_>> =
            catalog.archived.iter().filter_map(|file| Some((file.key()?, Vec::new()))).collect();
        for file in &catalog.files {
            // A file that is broken has its own error; those that depend on it need none.
            let Some(key) = file.key().or_else(|| Key::parse(file.stem())) else { continue };
            let needs = file.root().map(|root| root.get("related_requirements.depends_on").items()).unwrap_or_default();
            edges.entry(key).or_default().extend(needs.iter().filter_map(key_in));
        }
        Self(edges)
    }

    /// The shortest chain of dependencies from `from` to `to`, both included.
    fn chain<'a>(&'a self, from: &'a Key, to: &Key) -> Option<Vec<&'a str>> {
        let mut reached_by = BTreeMap::from([(from, None)]);
        let mut queue = VecDeque::from([from]);
        while let Some(key) = queue.pop_front() {
            if key == to {
                let back = std::iter::successors(Some(key), |key| reached_by.get(key).copied().flatten());
                let mut chain: Vec<_> = back.map(Key::as_str).collect();
                chain.reverse();
                return Some(chain);
            }
            for next in self.0.get(key).into_iter().flatten() {
                reached_by.entry(next).or_insert_with(|| {
                    queue.push_back(next);
                    Some(key)
                });
            }
        }
        None
    }
}

fn key_in(field: &Field<'_>) -> Option<Key> {
    Key::parse(field.text()?)
}

pub fn check(file: &RequirementFile, root: &Field<'_>, graph: &Graph, intents: &KnownIntents, problems: &mut Problems) {
    origins(root, intents, problems);
    if let Some(key) = file.key() {
        let relations = root.get("related_requirements").entries().chain([root.get("non_functional.applies_to")]);
        follow(&key, relations.flat_map(|relation| relation.items()), graph, problems);
    }
    let status = root.get("status");
    let has_tests =
        ["validated_by.system_tests", "validated_by.uat_tests"].iter().any(|path| root.get(path).is_given());
    if status.is("approved") {
        expect(problems, Warning, "design-coverage", root, "implemented_by.design", "[\"Component: Checkout\"]");
    } else if status.is("implemented") {
        expect(problems, Warning, "code-coverage", root, "implemented_by.code", "[src/checkout.rs]");
    } else if status.is("validated") && !has_tests {
        expect(problems, Warning, "test-coverage", root, "implemented_by.tests", "[tests/checkout.rs]");
    }
}

fn origins(root: &Field<'_>, intents: &KnownIntents, problems: &mut Problems) {
    for origin in root.get("derived_from").items() {
        let Some(id) = origin.text().filter(|id| id.starts_with("INT-")) else {
            let message = format!("{} is not an intent id", quoted(&origin));
            problems.error("intent-link", origin.span(), message, "write it like INT-20260302-001");
            continue;
        };
        match &intents.0 {
            Some(ids) if ids.contains(id) => {}
            Some(_) => {
                let remedy = "correct the id, or add the intent's file";
                problems.error("intent-link", origin.span(), format!("there is no intent {id}"), remedy);
            }
            None => {
                let message = format!("{id} can't be looked up, because there is no intents folder");
                problems.warning("intent-link", origin.span(), message, "name the folder with --intents");
            }
        }
    }
}

/// Checks links from the requirement `key` to others.
pub fn follow<'a>(key: &Key, links: impl IntoIterator<Item = Field<'a>>, graph: &Graph, problems: &mut Problems) {
    for link in links {
        let target = key_in(&link);
        if target.as_ref() == Some(key) {
            problems.error("self-reference", link.span(), format!("{key} refers to itself"), "remove this entry");
        } else if link.name == "depends_on" {
            let Some(target) = target.filter(|target| graph.0.contains_key(target)) else {
                let message = format!("no requirement has the id {}", quoted(&link));
                problems.error("dependency", link.span(), message, "correct the key, or add that requirement");
                continue;
            };
            if let Some(chain) = graph.chain(&target, key) {
                let message = format!("these dependencies form a circle: {key} → {}", chain.join(" → "));
                problems.error("circular-dependency", link.span(), message, "move one of them to `relates_to`");
            }
        }
    }
}
