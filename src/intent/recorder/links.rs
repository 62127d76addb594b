//! Which open intents list each other: a dependent's and its dependency's, if their breaches overlap.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::intent::Summary;
use crate::intent::folder::Index;
use crate::intent::summary::Span;
use crate::requirement::Key;
use crate::telemetry::environment_in;

/// The ids of the open intents that a new one is to list.
pub fn related_to(index: &Index, requirement: &Key, depends_on: &[Key], spans: &[Span]) -> Vec<String> {
    neighbours(index, requirement, depends_on, spans).map(|(_, other)| other.id.clone()).collect()
}

/// The ids that each file lacks, now that those in `written` have changed.
pub fn missing(index: &Index, written: &BTreeSet<PathBuf>) -> BTreeMap<PathBuf, BTreeSet<String>> {
    let mut missing = BTreeMap::<_, BTreeSet<_>>::new();
    for (path, intent) in index.open().filter(|(path, _)| written.contains(*path)) {
        for (other_path, other) in neighbours(index, &intent.requirement, &intent.depends_on, &intent.spans) {
            for (path, from, to) in [(path, intent, other), (other_path, other, intent)] {
                if !from.related.contains(&to.id) {
                    missing.entry(path.to_owned()).or_default().insert(to.id.clone());
                }
            }
        }
    }
    missing
}

fn neighbours<'a>(
    index: &'a Index,
    requirement: &'a Key,
    depends_on: &'a [Key],
    spans: &'a [Span],
) -> impl Iterator<Item = (&'a Path, &'a std::sync::Arc<Summary>)> {
    index.open().filter(move |(_, other)| {
        (depends_on.contains(&other.requirement) || other.depends_on.contains(requirement))
            && other.requirement != *requirement
            && spans.iter().any(|span| other.spans.iter().any(|it| overlap(span, it)))
    })
}

/// A breach in one environment explains none in another.
fn overlap(a: &Span, b: &Span) -> bool {
    let lasts_until = |span: &Span, other: &Span| span.resolved_at.is_none_or(|end| end >= other.started_at);
    lasts_until(a, b)
        && lasts_until(b, a)
        && environment_in(&a.group).zip(environment_in(&b.group)).is_none_or(|(a, b)| a == b)
}
