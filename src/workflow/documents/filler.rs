//! What stands where a scaffold had a `TODO:`, and says nothing.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::markdown::{MarkdownLine, MarkdownPage, rows};
use crate::pattern;
use crate::workflow::GateFinding;

/// The columns in which scaffolds have a `TODO:`. In a person's own, an `x` may be a tick.
const COLUMNS: [&str; 5] = ["action", "touchpoint", "expected", "property", "test"];

/// What the scaffolds say after each `TODO:`.
static HINTS: LazyLock<BTreeSet<String>> = LazyLock::new(|| {
    let hint = pattern(r"TODO: ([^|→\n]+)");
    let all = super::SCAFFOLDS.iter().map(|(_, text)| *text).chain(super::SCAFFOLD_LINES);
    all.flat_map(|text| hint.captures_iter(text).map(|it| words(&it[1]).join(" ")).collect::<Vec<_>>()).collect()
});

fn words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty()).map(str::to_lowercase).collect()
}

fn is_filler(text: &str) -> bool {
    static ID: LazyLock<Regex> = LazyLock::new(|| pattern(r"\(?\b[A-Z]+-[0-9.]+\)?"));
    let text = ID.replace_all(text, "");
    let is_empty_word = |word: &&String| {
        let is_one_letter =
            word.chars().next().is_some_and(|first| first.is_ascii_alphabetic() && word.chars().all(|c| c == first));
        is_one_letter || ["todo", "tbd", "fixme", "foo", "asdf", "blah", "lorem", "ipsum"].contains(&word.as_str())
    };
    let all = words(&text);
    let is_hint = |skipped: usize| HINTS.contains(&all[skipped..].join(" "));
    let empty = all.iter().take_while(is_empty_word).count();
    if all.is_empty() {
        text.contains(['?', '…']) || text.contains("...")
    } else {
        empty == all.len() || (0..=empty).any(is_hint)
    }
}

/// The parts of a line in which its author's words belong.
fn slots<'a>(line: &MarkdownLine<'a>) -> Vec<&'a str> {
    static BORDER: LazyLock<Regex> = LazyLock::new(|| pattern(r":\**\s|→|->|=>|(?i)\bshall\b"));
    let text = line.heading().map(|(_, title)| title).or(line.item()).unwrap_or(line.text);
    let parts: Vec<_> = BORDER.split(text).collect();
    let is_whole = parts.len() == 1 && (line.heading().is_some() || line.text.starts_with('>'));
    parts.into_iter().skip(usize::from(!is_whole)).collect()
}

pub fn find(page: &MarkdownPage<'_>) -> Vec<GateFinding> {
    let tables = rows(&page.lines);
    let in_tables = tables.iter().filter(|row| COLUMNS.iter().any(|it| is_filler(row.cell(it)))).map(|row| row.line);
    let is_unwritten = |line: &&MarkdownLine<'_>| {
        line.text.contains("TODO:") || (!line.text.starts_with('|') && slots(line).into_iter().any(is_filler))
    };
    let all = page.lines.iter().filter(is_unwritten).chain(in_tables);
    all.map(|line| GateFinding::error(line.place, "scaffold", "this is still to be written")).collect()
}
