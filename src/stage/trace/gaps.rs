//! What the matrix lacks, and how complete it is.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Serialize;

use super::{MatrixRow, Scan};
use crate::intent;
use crate::requirement::tags::Tag;
use crate::requirement::template::PLACEHOLDER;
use crate::requirement::{Artifact, Catalog, Criterion, Key, RequirementFile, Type};

/// A row, its file, and whether that has a model that can be monitored.
type TracedRequirement<'a> = (&'a MatrixRow, &'a RequirementFile, bool);

#[derive(Debug, Serialize)]
pub struct Gap {
    /// A requirement, an intent, or a file that can't be read.
    pub id: String,
    pub kind: &'static str,
    pub message: String,
}

#[derive(Debug, Serialize)]
pub struct Orphan {
    #[serde(flatten)]
    pub tag: Tag,
    pub message: &'static str,
}

#[derive(Debug, Serialize)]
pub struct Figure {
    pub count: usize,
    pub total: usize,
    /// Null where there is nothing to count.
    pub percent: Option<f64>,
    pub target: f64,
}

pub fn find(entries: &[TracedRequirement<'_>], catalog: &Catalog, intents: &intent::Folder, scan: &Scan) -> Vec<Gap> {
    let mut gaps = Vec::new();
    let mut add =
        |id: &str, kind, message: &str| gaps.push(Gap { id: id.to_owned(), kind, message: message.to_owned() });
    for (row, file, has_model) in entries {
        let id = row.id.as_str();
        let lacks = |kinds: &[Artifact]| row.links_to(kinds).is_empty();
        let checks = [
            (row.intents.is_empty(), "no_intent", "no intent"),
            (lacks(&[Artifact::Design]), "no_design", "no design"),
            (lacks(&[Artifact::Tasks]), "no_tasks", "no tasks"),
            (lacks(&[Artifact::Code]), "no_code", "no code"),
            (lacks(&Artifact::TESTS), "no_tests", "no tests"),
            (!is_testable(file), "not_testable", "criteria that are missing or not testable"),
            (row.id.kind() == Type::NonFunctional && !has_model, "no_model", "no readable model"),
        ];
        for (_, kind, message) in checks.into_iter().filter(|(is_gap, ..)| *is_gap) {
            add(id, kind, message);
        }
        for link in row.links_to(&[Artifact::Code, Artifact::Tests, Artifact::SystemTests]) {
            if file_in(link).is_some_and(|file| scan.locate(file).is_none()) {
                add(id, "broken_link", &format!("a broken link to {link}"));
            }
        }
    }
    let origins: BTreeSet<_> = catalog.all().flat_map(|file| file.texts("derived_from")).collect();
    for intent in intents.all() {
        if intent.contents.is_err() {
            add(&intent.path.to_string_lossy(), "unreadable", "can't be read");
        } else if intent.is_open() && !origins.contains(intent.id()) {
            add(intent.id(), "no_requirement", "no requirement derived from it");
        }
    }
    for file in catalog.files.iter().filter(|file| file.key().is_none()) {
        add(&file.path.to_string_lossy(), "unreadable", "no readable id, so it is left out");
    }
    gaps
}

/// The file of `src/login.py:45` or `src/login.py:login()`. Other entries are prose.
fn file_in(link: &str) -> Option<&Path> {
    let file = Path::new(link.split([':', '#']).next().filter(|file| !file.contains(' ') && !link.contains("://"))?);
    file.extension().map(|_| file)
}

fn is_testable(file: &RequirementFile) -> bool {
    let criteria = file.criteria();
    !criteria.is_empty()
        && criteria.iter().all(|Criterion { text, is_testable, .. }| *is_testable && !text.starts_with(PLACEHOLDER))
}

pub fn orphans(catalog: &Catalog, tags: &[Tag]) -> Vec<Orphan> {
    let mut is_current: BTreeMap<_, _> =
        catalog.archived.iter().filter_map(|file| Some((file.key()?, false))).collect();
    is_current.extend(catalog.requirements().map(|(key, file)| (key, !file.has_status("deprecated"))));
    let orphan = |tag: &Tag| {
        let message = match Key::parse(&tag.key).map(|key| is_current.get(&key)) {
            Some(Some(true)) => return None,
            Some(Some(false)) => "is deprecated",
            Some(None) => "is no requirement's key",
            None => "is not a key such as REQ-F-AUTH-001",
        };
        Some(Orphan { tag: tag.clone(), message })
    };
    tags.iter().filter_map(orphan).collect()
}

pub fn quality(entries: &[TracedRequirement<'_>]) -> BTreeMap<&'static str, Figure> {
    let figure = |target, holds: fn(&TracedRequirement<'_>) -> Option<bool>| {
        let (count, total) =
            entries.iter().filter_map(holds).fold((0, 0), |(count, total), it| (count + usize::from(it), total + 1));
        // Rounded down, so that a target is never reached by rounding.
        Figure {
            count,
            total,
            percent: (count * 1000).checked_div(total).map(|permille| permille as f64 / 10.0),
            target,
        }
    };
    BTreeMap::from([
        ("testable_criteria", figure(100.0, |(_, file, _)| Some(is_testable(file)))),
        (
            "nfrs_with_homeostasis",
            figure(100.0, |(row, _, has_model)| (row.id.kind() == Type::NonFunctional).then_some(*has_model)),
        ),
        ("linked_to_code", figure(90.0, |(row, ..)| Some(!row.links_to(&[Artifact::Code]).is_empty()))),
        ("validated_in_production", figure(80.0, |(row, ..)| Some(row.production))),
    ])
}
