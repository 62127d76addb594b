//! Finding `Implements: REQ-…` and its like in source files.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fs, io};

use regex::Regex;
use serde::Serialize;

use super::{Artifact, Catalog, Names, series_of};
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
/// Their keys are as they are written, until `resolve` has looked them up.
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

/// Gives each tag the key of the requirement that it names. `FR-3.2` names a part of FR-3, unless it is
/// an alias itself. A word that names nothing stays only if it was surely meant as a key.
pub fn resolve(tags: Vec<Tag>, catalog: &Catalog) -> Vec<Tag> {
    let names = Names::of(catalog);
    let resolved = |tag: Tag| {
        let mut wholes = std::iter::successors(Some(tag.key.as_str()), |name| Some(name.rsplit_once('.')?.0));
        match wholes.find_map(|name| Some(names.get(name)).filter(|keys| !keys.is_empty())) {
            Some(keys) => keys.iter().map(|key| Tag { key: key.to_string(), ..tag.clone() }).collect(),
            None if tag.key.starts_with("REQ-") || names.has_series_of(&tag.key) => vec![tag],
            None => Vec::new(),
        }
    };
    tags.into_iter().flat_map(resolved).collect()
}

/// A name as the start of an alias. Kiro numbers the requirements of each specification from 1, so
/// the second of `.kiro/specs/photo-upload` goes by PHOTO-UPLOAD-2.
pub fn prefix_of(name: &str) -> String {
    let words: Vec<_> = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.join("-").to_uppercase()
}

fn tags_in(file: &str, text: &str) -> Vec<Tag> {
    const WORD: &str = r"(?i)(?:(?-u:\b)|_)(?<word>implements|validates|maps to|requirements?)[*_]*\s*:";
    static OPENING: LazyLock<Regex> = LazyLock::new(|| pattern(WORD));
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(
            r"{WORD}|\([^():]*\s[^():]*\)|(?<key>(?-u:\b)(?:[A-Z0-9][A-Z0-9_-]*)?[0-9][A-Z0-9]*(?:\.[0-9]+)*)"
        ))
    });
    static ONLY_MARKS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[^\w@]*(?:(?i:REQ-)|[A-Z][A-Z_.-]*[0-9])"));
    static FEATURE: LazyLock<Regex> = LazyLock::new(|| pattern(r"Feature[*_]*:[*_]* *([^,*\n]+)"));
    // What stands before each number of `Requirements 1.2, 3.1 and 4`, and before no other number on its line.
    static NUMBERS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)requirements?[\s:*_]*(?:[0-9.]+(?: \([^()]*\))?(?:[-–]|\s*(?:[,;&/]|,? and)\s*|\s+))*$")
    });
    if !OPENING.is_match(text) {
        return Vec::new();
    }
    let lower = file.to_lowercase();
    let is_prose = [".md", ".markdown", ".rst", ".adoc"].iter().any(|ending| lower.ends_with(ending));
    let kind_of = |word: &str| match word.to_lowercase().as_str() {
        "requirement" | "requirements" => (is_prose && lower.contains("task")).then_some(Artifact::Tasks),
        "validates" if lower.ends_with(".feature") => Some(Artifact::SystemTests),
        "validates" => Some(if is_prose { Artifact::UatTests } else { Artifact::Tests }),
        "implements" if !is_prose => Some(Artifact::Code),
        _ => Some(Artifact::Design),
    };
    let home = file.split('/').skip_while(|part| *part != ".kiro").nth(2).map(prefix_of);
    let mut feature = None;
    let mut tags = Vec::new();
    let mut kind = None;
    let mut is_fenced = false;
    for (line, text) in (1..).zip(text.lines()) {
        is_fenced ^= is_prose && ["```", "~~~"].iter().any(|fence| text.trim_start().starts_with(fence));
        feature = FEATURE.captures(text).map(|parts| prefix_of(&parts[1])).or(feature);
        // A tag goes on over the lines that start with a key.
        kind = kind.filter(|_| ONLY_MARKS.is_match(text));
        if is_fenced || (kind.is_none() && !OPENING.is_match(text)) {
            continue;
        }
        let specification = home.as_ref().or(feature.as_ref());
        for token in TOKEN.captures_iter(text) {
            kind = token.name("word").map_or(kind, |word| kind_of(word.as_str()));
            let key = token.name("key").and_then(|key| match series_of(key.as_str()) {
                "" => specification
                    .filter(|_| NUMBERS.is_match(&text[..key.start()]))
                    .map(|prefix| format!("{prefix}-{}", key.as_str())),
                _ => Some(key.as_str().to_uppercase()),
            });
            tags.extend(key.zip(kind).map(|(key, kind)| Tag { key, kind, file: file.to_owned(), line }));
        }
    }
    tags
}
