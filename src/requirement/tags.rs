//! Finding `Implements: REQ-…` and its like in source files.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fs, io};

use regex::Regex;
use serde::Serialize;

use super::Artifact;
use crate::pattern;

/// Anything larger is data, or was generated.
const MAX_SOURCE_BYTES: u64 = 8 << 20;

#[derive(Clone, Debug, Serialize)]
pub struct Tag {
    /// In upper case. It may be no key at all.
    pub key: String,
    pub kind: Artifact,
    pub file: String,
    pub line: usize,
}

impl Tag {
    pub fn link(&self) -> String {
        format!("{}:{}", self.file, self.line)
    }
}

/// The tags below `folder`, outside `skipped` and what git ignores. Files are named from `root`.
pub fn scan(folder: &Path, root: &Path, skipped: Vec<PathBuf>) -> io::Result<Vec<Tag>> {
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.hidden(false).require_git(false).max_filesize(Some(MAX_SOURCE_BYTES)).sort_by_file_name(Ord::cmp);
    walk.filter_entry(move |entry| entry.file_name() != ".git" && !skipped.iter().any(|path| path == entry.path()));
    let mut tags = Vec::new();
    for entry in walk.build() {
        let entry = entry.map_err(io::Error::other)?;
        if entry.file_type().is_some_and(|kind| kind.is_file()) {
            let path = entry.path();
            let bytes = fs::read(path).map_err(|error| io::Error::other(format!("{}: {error}", path.display())))?;
            let parts: Vec<_> = path.strip_prefix(root).unwrap_or(path).iter().map(|it| it.to_string_lossy()).collect();
            let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
            if !text.contains('\0') {
                tags.extend(tags_in(&parts.join("/"), &text));
            }
        }
    }
    Ok(tags)
}

fn tags_in(file: &str, text: &str) -> Vec<Tag> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)\b(?<word>implements|validates|maps to|requirement)[*_]*\s*:|\([^():]*\s[^():]*\)|(?<key>\bREQ-[A-Z0-9_-]*[0-9][A-Z0-9]*)",
        )
    });
    static ONLY_MARKS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^[^\w@]*REQ-"));
    let lower = file.to_lowercase();
    let is_prose = [".md", ".markdown", ".rst", ".adoc"].iter().any(|ending| lower.ends_with(ending));
    let kind_of = |word: &str| match word.to_lowercase().as_str() {
        "requirement" => (is_prose && lower.contains("task")).then_some(Artifact::Tasks),
        "validates" if lower.ends_with(".feature") => Some(Artifact::SystemTests),
        "validates" => Some(if is_prose { Artifact::UatTests } else { Artifact::Tests }),
        "implements" if !is_prose => Some(Artifact::Code),
        _ => Some(Artifact::Design),
    };
    let mut tags = Vec::new();
    let mut kind = None;
    let mut is_fenced = false;
    for (line, text) in (1..).zip(text.lines()) {
        is_fenced ^= is_prose && ["```", "~~~"].iter().any(|fence| text.trim_start().starts_with(fence));
        // A tag goes on over the lines that start with a key.
        kind = kind.filter(|_| ONLY_MARKS.is_match(text));
        for token in TOKEN.captures_iter(if is_fenced { "" } else { text }) {
            kind = token.name("word").map_or(kind, |word| kind_of(word.as_str()));
            let key = token.name("key").map(|key| key.as_str().to_uppercase());
            tags.extend(key.zip(kind).map(|(key, kind)| Tag { key, kind, file: file.to_owned(), line }));
        }
    }
    tags
}
