//! One Markdown file, read.

use std::path::{Path, PathBuf};

use super::blocks;
use super::entry::Entry;
use super::outline::Outline;
use crate::requirement::tags;

/// Names of files and folders that say nothing of their subject.
const PLAIN_NAMES: [&str; 12] = [
    "REQUIREMENTS",
    "REQUIREMENT",
    "SPEC",
    "SPECS",
    "SPECIFICATION",
    "SRS",
    "PRD",
    "README",
    "DOC",
    "DOCS",
    "PLANNING",
    "INDEX",
];

pub struct Source {
    /// As the person gave it.
    pub(super) path: PathBuf,
    /// What it is about, as far as its name or its folder's says.
    pub(super) prefix: Option<String>,
    pub(super) entries: Vec<Entry>,
    pub(super) skipped: Vec<(usize, String)>,
}

impl Source {
    pub fn read(path: &Path, text: &str) -> Self {
        let prefix = prefix_of(path);
        let blocks = blocks::read(text, prefix.as_deref().unwrap_or("REQ"));
        let Outline { sections, mut skipped } = Outline::of(&blocks);
        let has_keys = sections.iter().any(|section| section.key.is_some());
        let mut entries = Vec::new();
        for section in &sections {
            match Entry::of(section, has_keys) {
                Ok(entry) => entries.push(entry),
                Err(why) => skipped.push((section.head.line, why)),
            }
        }
        Self { path: path.to_owned(), prefix, entries, skipped }
    }

    /// The same wherever the command is run, and on any system.
    pub(super) fn name_in(&self, project: &Path) -> String {
        let whole = self.path.canonicalize().unwrap_or(self.path.clone());
        whole.strip_prefix(project).unwrap_or(&whole).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
    }
}

/// The name of a specification's folder under `specs`, or else the file's own.
fn prefix_of(path: &Path) -> Option<String> {
    let whole = path.canonicalize().unwrap_or(path.to_owned());
    let folder = whole.parent().filter(|folder| folder.ancestors().skip(1).take(2).any(|it| it.ends_with("specs")));
    let names = [whole.file_stem(), folder.and_then(Path::file_name)];
    let mut prefixes = names.into_iter().flatten().map(|name| tags::prefix_of(&name.to_string_lossy()));
    prefixes.find(|prefix| !prefix.is_empty() && !PLAIN_NAMES.contains(&prefix.as_str()))
}
