//! `05-tasks.md`. Its marks, its status lines and its summary are results; the rest is its author's.

use std::sync::LazyLock;

use regex::Regex;

use super::Mention;
use super::markdown::{MarkdownLine, MarkdownPage};
use crate::pattern;
use crate::workflow::{ArtifactLine, TASKS};

const SUMMARY: &str = "Progress Summary";
static TASK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^(?<before>\s*[-*+]\s+\[)[^\]]*(?<after>\]\s*\**TASK-[0-9].*)"));
/// What Homeostat writes on a status line. A person's note may follow it.
static STATUS: LazyLock<Regex> = LazyLock::new(|| {
    let words = r"\d+/\d+ tests pass|the project's tests pass|(waits for|depends on) TASK-[^)]*";
    let result = format!(r"(DONE|GREEN|YELLOW|RED|BLOCKED)\b( → VERIFIED)?( \(({words})?\))?");
    pattern(&format!(r"^(?<label>.*?(?i:status)\**:\**)\s*(?<result>{result})?\s*(?<note>.*)"))
});

pub struct PlannedTask {
    pub id: Mention,
    pub tests: Vec<Mention>,
    pub files: Vec<String>,
    /// Its requirements and properties, and the tasks that it depends on.
    pub refs: Vec<Mention>,
    status_line: Option<usize>,
    last_line: usize,
    indent: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Colour {
    Done,
    Green,
    Yellow,
    Red,
    Blocked,
}

impl Colour {
    const ALL: [(Self, &str, &str); 5] = [
        (Self::Done, "✓", "DONE"),
        (Self::Green, "G", "GREEN"),
        (Self::Yellow, "Y", "YELLOW"),
        (Self::Red, "R", "RED"),
        (Self::Blocked, "B", "BLOCKED"),
    ];

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].2
    }
}

impl PlannedTask {
    /// Whether one of its files is `inner`, or a folder above it.
    pub fn covers(&self, inner: &str) -> bool {
        self.files.iter().any(|file| file == "." || std::path::Path::new(inner).starts_with(file))
    }
}

/// What stands between backticks, or else between commas.
fn listed(text: &str) -> Vec<&str> {
    let items: Vec<_> =
        if text.contains('`') { text.split('`').skip(1).step_by(2).collect() } else { text.split(',').collect() };
    items
        .into_iter()
        .map(|item| item.trim().trim_start_matches("./"))
        .filter(|item| !item.is_empty() && !item.starts_with("TODO:"))
        .collect()
}

/// `::name` is in the same file as the one before it.
pub fn test_ids(text: &str, place: ArtifactLine) -> Vec<Mention> {
    let mut file = "";
    let whole = |item| {
        let item: &str = item;
        let id = if item.starts_with("::") { format!("{file}{item}") } else { item.to_owned() };
        file = item.split_once("::").map(|(named, _)| named).filter(|named| !named.is_empty()).unwrap_or(file);
        Mention { id, place }
    };
    listed(text).into_iter().map(whole).collect()
}

/// What follows a label, on its line and in a list below it.
fn entries<'a>(items: &[&'a MarkdownLine<'a>], label: &str) -> Vec<(&'a str, &'a MarkdownLine<'a>)> {
    let mut all = Vec::new();
    for (index, &line) in items.iter().enumerate() {
        if let Some(text) = line.labelled(label) {
            let nested = items[index + 1..].iter().take_while(|it| it.indent > line.indent);
            all.push((text, line));
            all.extend(nested.map(|it| (it.item().unwrap_or(it.text), *it)));
        }
    }
    all
}

/// A dependency that only the old status named gets a line of its own.
fn with_status(line: &str, status: &str, end: &str) -> String {
    let Some(old) = STATUS.captures(line) else { return line.to_owned() };
    let blockers = old.name("result").and_then(|it| it.as_str().strip_suffix(')')?.split_once("depends on"));
    let indent = &line[..line.len() - line.trim_start().len()];
    let dependency = blockers.map(|(_, ids)| format!("{indent}- Depends on:{ids}{end}")).unwrap_or_default();
    format!("{dependency}{} {status} {}", &old["label"], &old["note"]).trim_end().to_owned()
}

pub fn read(page: &MarkdownPage<'_>) -> Vec<PlannedTask> {
    static REMARK: LazyLock<Regex> = LazyLock::new(|| pattern(r"\s\(.*?\)"));
    let is_start = |line: &MarkdownLine<'_>| TASK.is_match(line.text);
    let task = |lines: &[MarkdownLine<'_>]| {
        let (first, details) = lines.split_first().filter(|(first, _)| is_start(first))?;
        // An item may be wrapped.
        let items: Vec<_> =
            details.iter().filter(|line| line.item().is_some() || (line.indent > 0 && !line.text.is_empty())).collect();
        let status = items.iter().find(|line| line.labelled("status").is_some());
        let referring = ["reqs", "properties", "depends on", "steps"].into_iter().flat_map(|it| entries(&items, it));
        let blockers = status.filter(|line| line.text.contains("depends on")).map(|line| line.mentions_of("TASK-"));
        let files =
            |(text, _)| listed(&REMARK.replace_all(text, "")).into_iter().map(str::to_owned).collect::<Vec<_>>();
        Some(PlannedTask {
            id: first.mentions_of("TASK-").into_iter().next()?,
            tests: entries(&items, "tests").into_iter().flat_map(|(text, line)| test_ids(text, line.place)).collect(),
            files: entries(&items, "files").into_iter().flat_map(files).collect(),
            refs: referring.flat_map(|(_, line)| line.mentions()).chain(blockers.unwrap_or_default()).collect(),
            status_line: status.map(|line| line.place.1),
            last_line: items.last().map_or(first.place.1, |line| line.place.1),
            indent: items.iter().find(|line| line.item().is_some()).map_or(first.indent + 2, |line| line.indent),
        })
    };
    page.lines.chunk_by(|_, next| !is_start(next) && next.heading().is_none()).filter_map(task).collect()
}

/// `result` gives a task's colour, and the words beside it.
pub fn with_results(text: &str, result: impl Fn(&PlannedTask) -> (Colour, String)) -> String {
    let page = MarkdownPage::of(TASKS, text);
    let end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let mut lines: Vec<_> = text.lines().map(|line| Some(line.to_owned())).collect();
    let mut colours = Vec::new();
    for task in read(&page) {
        let (colour, words) = result(&task);
        let first_line = task.id.place.1 - 1;
        lines[first_line] = lines[first_line].as_ref().map(|line| {
            TASK.replace(line, format!("${{before}}{}${{after}}", Colour::ALL[colour as usize].1)).into_owned()
        });
        let status = format!("{} ({words})", colour.name());
        let indent = " ".repeat(task.indent);
        if let Some(line) = &mut lines[task.status_line.unwrap_or(task.last_line) - 1] {
            *line = match task.status_line {
                Some(_) => with_status(line, &status, end),
                None => format!("{line}{end}{indent}- Status: {status}"),
            };
        }
        colours.push(colour);
    }
    let row = |(colour, _, name)| {
        let count = colours.iter().filter(|it| **it == colour).count();
        format!("| {name} | {count} | {:.0}% |", 100.0 * count as f64 / colours.len().max(1) as f64)
    };
    let table = ["| Status | Count | Percentage |".to_owned(), "|---|---|---|".to_owned()]
        .into_iter()
        .chain(Colour::ALL.map(row))
        .collect::<Vec<_>>()
        .join(end);
    let summary = page.sections(|_, title| title == SUMMARY);
    let old: Vec<_> = summary
        .iter()
        .flat_map(|(_, lines)| *lines)
        .skip_while(|line| !(line.text.starts_with('|') && line.text.contains("Percentage")))
        .take_while(|line| line.text.starts_with('|'))
        .map(|line| line.place.1 - 1)
        .collect();
    for index in &old {
        lines[*index] = None;
    }
    match (old.first(), summary.first()) {
        (Some(first), _) => lines[*first] = Some(table),
        (None, Some((_, section))) => lines.insert(section[0].place.1, Some(format!("{end}{table}{end}"))),
        (None, None) => lines.push(Some(format!("{end}### {SUMMARY}{end}{end}{table}"))),
    }
    lines.into_iter().flatten().map(|line| line + end).collect()
}

pub fn without_results(text: &str) -> String {
    with_results(text, |_| (Colour::Red, String::new()))
}
