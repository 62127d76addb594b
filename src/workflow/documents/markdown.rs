//! As much of Markdown as the artifacts use: headings, labelled lines and tables.

use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag};
use regex::Regex;

use super::Mention;
use crate::pattern;
use crate::workflow::ArtifactLine;

pub struct MarkdownLine<'a> {
    pub text: &'a str,
    pub indent: usize,
    pub place: ArtifactLine,
}

/// A file's lines, without fenced code, comments, and the headings that repeat the request.
pub struct MarkdownPage<'a> {
    pub lines: Vec<MarkdownLine<'a>>,
}

pub struct TableRow<'a> {
    pub line: &'a MarkdownLine<'a>,
    cells: Vec<(String, String)>,
}

impl<'a> MarkdownPage<'a> {
    pub fn of(name: &'static str, text: &'a str) -> Self {
        static REPEATS: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^(## (Feature|Source|Date|Workflow):|# Task List)"));
        let hidden = Parser::new(text).into_offset_iter().filter_map(|(event, range)| match event {
            Event::Start(Tag::CodeBlock(kind)) if kind.is_fenced() => Some(range),
            Event::Start(Tag::HtmlBlock) if text[range.clone()].trim_start().starts_with("<!--") => Some(range),
            _ => None,
        });
        let hidden: Vec<_> = hidden.collect();
        let mut lines = Vec::new();
        let mut start = 0;
        for (number, line) in (1..).zip(text.split_inclusive('\n')) {
            let last = start + line.trim_end().len().saturating_sub(1);
            start += line.len();
            if !hidden.iter().any(|range| range.contains(&last)) && !REPEATS.is_match(line) {
                let indent = line.len() - line.trim_start().len();
                lines.push(MarkdownLine { text: line.trim(), indent, place: (name, number) });
            }
        }
        Self { lines }
    }

    /// Each starts with a heading that `is_wanted`, and ends before the next of its level or above.
    pub fn sections(&self, is_wanted: impl Fn(usize, &str) -> bool) -> Vec<(&'a str, &[MarkdownLine<'a>])> {
        let section = |(start, line): (usize, &MarkdownLine<'a>)| {
            let (level, title) = line.heading().filter(|(level, title)| is_wanted(*level, title))?;
            let length =
                self.lines[start + 1..].iter().position(|line| line.heading().is_some_and(|(other, _)| other <= level));
            Some((title, &self.lines[start..length.map_or(self.lines.len(), |length| start + 1 + length)]))
        };
        self.lines.iter().enumerate().filter_map(section).collect()
    }
}

impl<'a> MarkdownLine<'a> {
    pub fn heading(&self) -> Option<(usize, &'a str)> {
        let title = self.text.trim_start_matches('#');
        (title.len() < self.text.len() && title.starts_with(' '))
            .then(|| (self.text.len() - title.len(), title.trim().trim_start_matches(['*', '`'])))
    }

    /// The text of an item of a list.
    pub fn item(&self) -> Option<&'a str> {
        static ITEM: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([-*+]|[0-9]+[.)])\s+"));
        ITEM.find(self.text).map(|mark| &self.text[mark.end()..])
    }

    /// What follows `**Label:**` or `- Label:`, in any letter case.
    pub fn labelled(&self, label: &str) -> Option<&'a str> {
        let (found, rest) = self.item().unwrap_or(self.text).split_once(':')?;
        found.trim_matches(['*', '_', ' ']).eq_ignore_ascii_case(label).then(|| rest.trim_start_matches("**").trim())
    }

    /// A longer number is something else, such as a ticket.
    pub fn mentions(&self) -> impl Iterator<Item = Mention> + use<'a> {
        static ID: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?i)\b(AC-[0-9]{1,3}\.[0-9]+|(EARS|STEP|JOURNEY|CP|TASK|ADR)-[0-9]{1,3})\b"));
        let place = self.place;
        ID.find_iter(self.text).map(move |id| Mention { id: id.as_str().to_uppercase(), place })
    }

    pub fn mentions_of(&self, prefix: &str) -> Vec<Mention> {
        self.mentions().filter(|it| it.id.starts_with(prefix)).collect()
    }
}

pub fn unescaped(text: &str) -> String {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\([[:punct:]])"));
    ESCAPE.replace_all(text, "$1").into_owned()
}

pub fn labelled<'a>(lines: &[MarkdownLine<'a>], label: &str) -> Option<&'a str> {
    lines.iter().find_map(|line| line.labelled(label))
}

/// The rows of all tables, with each cell under its column's name in lower case.
pub fn rows<'a>(lines: &'a [MarkdownLine<'a>]) -> Vec<TableRow<'a>> {
    let cells = |line: &MarkdownLine<'_>| -> Vec<String> {
        let text = line.text.replace("\\|", "\0");
        text.strip_prefix('|')
            .unwrap_or(&text)
            .split('|')
            .map(|cell| unescaped(cell.trim()).replace('\0', "|"))
            .collect()
    };
    let is_rule = |line: &MarkdownLine<'_>| line.text.contains('-') && line.text.chars().all(|c| "|-: ".contains(c));
    let tables = lines
        .chunk_by(|a, b| a.text.contains('|') && b.text.contains('|'))
        .filter(|table| table.get(1).is_some_and(is_rule));
    let of_table = |table: &'a [MarkdownLine<'a>]| {
        let names: Vec<_> = cells(&table[0]).iter().map(|name| name.trim_matches('*').to_lowercase()).collect();
        table[2..].iter().map(move |line| TableRow { line, cells: names.iter().cloned().zip(cells(line)).collect() })
    };
    tables.flat_map(of_table).collect()
}

impl TableRow<'_> {
    /// That of the first column whose name starts so.
    pub fn column(&self, name: &str) -> Option<&str> {
        self.cells.iter().find(|(found, _)| found.starts_with(name)).map(|(_, text)| text.as_str())
    }

    pub fn cell(&self, name: &str) -> &str {
        self.column(name).unwrap_or_default()
    }

    /// A cell that holds a keyword or an id, in capitals and without emphasis.
    pub fn keyword(&self, name: &str) -> String {
        self.cell(name).trim_matches(['*', '_', '`', '.']).to_uppercase()
    }
}
