//! One Markdown file, read.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::blocks;
use super::entry::Entry;
use super::old_key::OldKey;
use super::outline::Outline;
use crate::requirement::ears::prose::SourceText;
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
        let text = SourceText::new(text);
        let blocks = blocks::read(&text, prefix.as_deref().unwrap_or("REQ"));
        let Outline { sections, mut skipped } = Outline::of(&blocks);
        let has_keys = sections.iter().any(|section| section.key.is_some());
        let read = blocks.iter().filter_map(|block| Some(block.key.as_ref()?.text.clone()));
        skipped.extend(overlooked(&text.lines(), read.collect()));
        let mut entries = Vec::new();
        for section in &sections {
            // Kiro sometimes breaks a heading in two, which joins its requirement to the one before.
            let stories = section.blocks.iter().filter(|it| it.text.to_lowercase().starts_with("user story:"));
            let why =
                format!("this user story has no heading, so it joins the requirement at line {}", section.head.line);
            skipped.extend(stories.skip(1).map(|it| (it.line, why.clone())));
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

/// The lines that start with a key which no block has, be it for a fence left open, raw HTML or an odd layout.
fn overlooked(lines: &[&str], mut seen: BTreeSet<String>) -> Vec<(usize, String)> {
    let unseen = |(line, text): (usize, &&str)| {
        let word = text.split([' ', '\t', '|', ':']).find(|word| word.contains(char::is_alphabetic))?;
        let key = OldKey::of(word).filter(|key| key.is_sure && !text.contains("~~"))?.text;
        let is_a_part = key.rsplit_once('.').is_some_and(|(whole, _)| seen.contains(whole));
        let why = format!("{key} is in code or HTML, or only mentioned; a requirement starts as `- {key}: …`");
        (!is_a_part && seen.insert(key)).then_some((line, why))
    };
    (1..).zip(lines).filter_map(unseen).collect()
}

/// The name of a specification's folder under `specs`, or else the file's own.
fn prefix_of(path: &Path) -> Option<String> {
    let whole = path.canonicalize().unwrap_or(path.to_owned());
    let folder = whole.parent().filter(|folder| folder.ancestors().skip(1).take(2).any(|it| it.ends_with("specs")));
    let names = [whole.file_stem(), folder.and_then(Path::file_name)];
    let mut prefixes = names.into_iter().flatten().map(|name| tags::prefix_of(&name.to_string_lossy()));
    prefixes.find(|prefix| !prefix.is_empty() && !PLAIN_NAMES.contains(&prefix.as_str()))
}
