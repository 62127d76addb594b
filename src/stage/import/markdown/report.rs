//! What an import has done, and what it has left.

use std::path::PathBuf;

use serde::Serialize;

use super::entry::Entry;
use super::source::Source;
use crate::intent::items;
use crate::requirement::Key;
use crate::stage::change_set::message;

#[derive(Default, Serialize)]
pub struct Report {
    pub imported: Vec<ImportedEntry>,
    /// Requirements from these files that the files no longer have.
    pub vanished: Vec<Vanished>,
    pub skipped: Vec<Skipped>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Created,
    Updated,
    Unchanged,
    /// It is archived, or a person wrote it, so it does not follow the source.
    Left,
}

impl Outcome {
    pub const ALL: [Self; 4] = [Self::Created, Self::Updated, Self::Unchanged, Self::Left];

    pub fn name(self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Updated => "updated",
            Self::Unchanged => "unchanged",
            Self::Left => "left",
        }
    }
}

#[derive(Serialize)]
pub struct ImportedEntry {
    pub key: Key,
    pub old_key: Option<String>,
    pub title: String,
    pub outcome: Outcome,
    pub is_new: bool,
    pub file: PathBuf,
    pub line: usize,
    /// The names of the metrics that the source's limits give.
    pub metrics: Vec<String>,
    pub not_carried_over: Vec<String>,
}

#[derive(Serialize)]
pub struct Vanished {
    pub key: Key,
    pub old_key: Option<String>,
    pub file: String,
}

#[derive(Serialize)]
pub struct Skipped {
    pub file: PathBuf,
    pub line: usize,
    pub reason: String,
}

impl Report {
    pub(super) fn note(&mut self, source: &Source, entry: &Entry, key: &Key, outcome: Outcome, remarks: Vec<String>) {
        let unread = entry.unread.iter().map(|(line, why)| format!("{}:{line}: {why}", source.path.display()));
        self.imported.push(ImportedEntry {
            key: key.clone(),
            old_key: entry.key.clone(),
            title: entry.title().to_owned(),
            outcome,
            is_new: outcome == Outcome::Created,
            file: source.path.clone(),
            line: entry.line,
            metrics: items(&entry.values["metrics"])
                .iter()
                .filter_map(|it| Some(it["name"].as_str()?.into()))
                .collect(),
            not_carried_over: remarks.into_iter().chain(unread.filter(|_| outcome != Outcome::Left)).collect(),
        });
    }

    pub(super) fn skip(&mut self, source: &Source, line: usize, reason: String) {
        self.skipped.push(Skipped { file: source.path.clone(), line, reason });
    }

    pub(super) fn commit_message(&self) -> String {
        let changed = self.imported.iter().filter(|it| matches!(it.outcome, Outcome::Created | Outcome::Updated));
        let trailers: Vec<_> = changed.map(|it| ("Requirement", it.key.as_str())).collect();
        message("import: Follow Markdown", &format!("{} new or changed", trailers.len()), &trailers)
    }
}
