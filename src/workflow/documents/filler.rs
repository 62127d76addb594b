//! What stands where a scaffold had a `TODO:`, and says nothing.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::markdown::{MarkdownLine, MarkdownPage, rows};
use crate::pattern;
use crate::workflow::GateFinding;

/// The columns and labels at which scaffolds have a `TODO:`. Elsewhere an `x` may be a tick, or `C` a language.
const COLUMNS: [&str; 5] = ["action", "touchpoint", "expected", "property", "test"];
const LABELS: [&str; 6] = ["rationale", "persona", "goal", "context", "decision", "responsibility"];
/// Those that may have nothing to say, as in `N/A` or `Files: .`.
const LOOSE_LABELS: [&str; 4] = ["alternatives", "consequences", "interfaces", "files"];
/// They may begin a sentence too, but not a short one, and not before a dash.
const PROMISES: [&str; 7] = ["todo", "to do", "tbd", "tbc", "wip", "fixme", "lorem ipsum dolor sit amet"];
const NONSENSE: [&str; 10] = ["foo", "bar", "baz", "abc", "xyz", "asdf", "blah", "test", "ok", "placeholder"];

/// What the scaffolds say after each `TODO:`.
static HINTS: LazyLock<BTreeSet<String>> = LazyLock::new(|| {
    let hint = pattern(r"TODO: ([^|→(\n]+)");
    let all = super::SCAFFOLDS.iter().map(|(_, text)| *text).chain(super::SCAFFOLD_LINES);
    all.flat_map(|text| hint.captures_iter(text).map(|it| words(&it[1]).join(" ")).collect::<Vec<_>>()).collect()
});

fn words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty()).map(str::to_lowercase).collect()
}

fn is_filler(text: &str) -> bool {
    static ID: LazyLock<Regex> = LazyLock::new(|| pattern(r"\(?\b[A-Z]+-[0-9.]+\)?"));
    let text = ID.replace_all(text, "");
    let says_nothing = |word: &&String| {
        let is_one_sign = word.is_ascii() && word.bytes().all(|it| Some(it) == word.bytes().next());
        is_one_sign || NONSENSE.contains(&word.as_str())
    };
    let all = words(&text);
    let empty = all.iter().take_while(says_nothing).count();
    let is_promise = |promise: &&str| {
        let rest = text.trim().to_lowercase().strip_prefix(promise).map(str::to_owned);
        let is_whole_word = |rest: &String| !rest.starts_with(char::is_alphanumeric);
        rest.filter(is_whole_word)
            .is_some_and(|rest| words(&rest).len() <= 1 || rest.trim().starts_with(['-', ':', ',', '.']))
    };
    let is_hint = |skipped: usize| HINTS.contains(&all[skipped..].join(" "));
    !text.trim_matches([' ', ',', '*']).is_empty()
        && (empty == all.len() || PROMISES.iter().any(is_promise) || (0..=empty).any(is_hint))
}

/// The parts of a line in which its author's words belong.
fn slots<'a>(line: &MarkdownLine<'a>, next: Option<&MarkdownLine<'a>>) -> Vec<&'a str> {
    static NUMBERED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)^(\[.\]\s*)?\**((AC|TASK|ADR)-|(journey|step) )[0-9.]+\**\s*(:|→|->)\**"));
    static BORDER: LazyLock<Regex> = LazyLock::new(|| pattern(r"→|(?i)\bshall\b"));
    let text = line.heading().map(|(_, title)| title).or(line.item()).unwrap_or(line.text);
    if let Some(start) = NUMBERED.find(text) {
        BORDER.split(&text[start.end()..]).collect()
    } else if let Some(sentence) = text.strip_prefix('>') {
        BORDER.split(sentence).collect()
    } else if line.heading().is_some() && next.is_some_and(|it| it.labelled("responsibility").is_some()) {
        vec![text]
    } else {
        let loose = LOOSE_LABELS
            .iter()
            .filter_map(|it| line.labelled(it))
            .filter(|it| !["n/a", ".", "`.`"].contains(&&*it.to_lowercase()));
        LABELS.iter().filter_map(|it| line.labelled(it)).chain(loose).collect()
    }
}

pub fn find(page: &MarkdownPage<'_>) -> Vec<GateFinding> {
    let tables = rows(&page.lines);
    let finding = |(index, line): (usize, &MarkdownLine<'_>)| {
        if line.text.split('`').step_by(2).any(|prose| prose.contains("TODO:")) {
            return Some(GateFinding::error(line.place, "scaffold", "this is still to be written"));
        }
        let row = tables.iter().find(|row| row.line.place == line.place);
        let cells = row.into_iter().flat_map(|row| COLUMNS.map(|it| row.cell(it)));
        let next = page.lines[index + 1..].iter().find(|it| !it.text.is_empty());
        let filler = cells.chain(slots(line, next)).find(|it| is_filler(it))?;
        Some(GateFinding::error(
            line.place,
            "scaffold",
            format!("`{}` says nothing, so this is still to be written", filler.trim()),
        ))
    };
    page.lines.iter().enumerate().filter_map(finding).collect()
}
