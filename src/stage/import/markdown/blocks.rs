//! Headings, paragraphs, items and table rows in one shape, so that one reader serves every layout.

use std::sync::LazyLock;

use regex::Regex;

use super::old_key::OldKey;
use crate::pattern;
use crate::requirement::ears::CriteriaRole;
use crate::requirement::ears::prose::{Opening, Paragraph, ParagraphKind, SourceText, Word, joined, label_length};

/// Headings rank above this.
const TEXT_RANK: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Heading,
    Text,
    Item,
    /// It has no words of its own. Its cells follow it, each with its column's head as a label.
    Row,
    Cell,
    Code,
}

/// What a label or a column's head says of the words after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Title,
    Statement,
    Criteria,
    Target,
    Priority,
    Status,
    /// How far the work has come, which changes while the requirement does not.
    Progress,
    /// It explains, and asks for nothing.
    Remark,
    Other,
}

impl Field {
    fn of(label: &[Word]) -> Self {
        let label = joined(label).to_lowercase();
        match label.trim_matches(|c: char| !c.is_alphanumeric()) {
            "title" | "name" | "feature" | "summary" => Self::Title,
            "requirement" | "requirements" | "description" | "statement" | "text" | "ears" => Self::Statement,
            "target" | "threshold" | "limit" | "slo" | "metric" | "target value" => Self::Target,
            "priority" | "pri" | "prio" | "moscow" => Self::Priority,
            "status" | "state" => Self::Status,
            "phase" | "milestone" | "sprint" | "release" | "done" | "progress" | "assignee" => Self::Progress,
            "rationale" | "reason" | "why" | "note" | "notes" | "source" | "example" | "examples" | "baseline"
            | "current" | "user story" | "traces to" => Self::Remark,
            other if other.starts_with("acceptance") => Self::Criteria,
            _ => Self::Other,
        }
    }
}

#[derive(Debug)]
pub struct Block {
    pub line: usize,
    /// It holds the blocks after it whose rank is higher.
    pub rank: usize,
    pub shape: Shape,
    pub key: Option<OldKey>,
    /// Without the key.
    pub words: Vec<Word>,
    /// How many of the words are a label, and what that says.
    pub label: Option<(usize, Field)>,
    pub is_among_criteria: bool,
    /// As it is written, with its key. Code keeps its lines.
    pub text: String,
}

impl Block {
    /// The words after the label.
    pub fn body(&self) -> &[Word] {
        &self.words[self.label.map_or(0, |(length, _)| length)..]
    }

    pub fn field(&self) -> Option<Field> {
        self.label.map(|(_, field)| field)
    }
}

/// Whether it says that something shall, must or should be so.
pub fn has_modal(text: &str) -> bool {
    static MODAL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)(?:^|\s)(?:shall|must|should)[:,]?(?:\s|$)"));
    MODAL.is_match(text)
}

/// A heading such as `Requirement 3` gets a key that starts with `prefix`.
pub fn read(text: &SourceText<'_>, prefix: &str) -> Vec<Block> {
    let lines = text.lines();
    let mut blocks = Vec::new();
    let mut heads: Vec<(usize, Vec<Word>)> = Vec::new();
    let paragraphs = text.as_markdown();
    let is_cell = |it: &Paragraph| matches!(it.opens, Opening::Cell { .. });
    for run in paragraphs.chunk_by(|a, b| is_cell(a) && is_cell(b) && a.words[0].line == b.words[0].line) {
        let cells = run.iter().filter_map(|it| match it.opens {
            Opening::Cell { column, .. } => Some((column, it.words.clone())),
            _ => None,
        });
        match run[0].opens {
            Opening::Cell { is_head: true, .. } => heads = cells.collect(),
            Opening::Cell { .. } => blocks.extend(row(&run[0], cells.collect(), &heads)),
            _ => blocks.extend(lines_apart(run[0].clone()).into_iter().map(|it| block(it, prefix, &lines))),
        }
    }
    blocks
}

/// People write one key or one field a line, with no blank line between them.
fn lines_apart(paragraph: Paragraph) -> Vec<Paragraph> {
    let has_key = OldKey::opening(&paragraph.words).is_some();
    paragraph.split_before(|words| {
        let is_key =
            |(key, _): (OldKey, _)| (has_key && key.is_set_off) || words[0].is_bold || words[0].text.ends_with(':');
        OldKey::opening(words).is_some_and(is_key) || label_length(words).is_some()
    })
}

fn block(paragraph: Paragraph, prefix: &str, lines: &[&str]) -> Block {
    let Paragraph { kind, words, depth, opens, criteria } = paragraph;
    let line = words[0].line;
    let (shape, found) = match kind {
        ParagraphKind::Heading(_) => (Shape::Heading, OldKey::of_heading(&words, prefix)),
        ParagraphKind::Code | ParagraphKind::Gherkin => (Shape::Code, None),
        ParagraphKind::Prose if opens == Opening::Nothing => (Shape::Text, OldKey::opening(&words)),
        ParagraphKind::Prose => (Shape::Item, OldKey::opening(&words)),
    };
    let rank = match kind {
        ParagraphKind::Heading(level) => level,
        _ => TEXT_RANK + 2 * depth + usize::from(shape != Shape::Item && found.is_none()),
    };
    let text = match shape {
        Shape::Code => lines.get(line - 1..words[words.len() - 1].line).unwrap_or_default().join("\n"),
        _ => joined(&words),
    };
    let label = match criteria {
        CriteriaRole::Label(length) => Some((length.min(words.len()), Field::Criteria)),
        _ if found.is_some() || shape == Shape::Code => None,
        _ => label_length(&words).map(|length| (length, Field::of(&words[..length]))),
    };
    let (key, words) = found.map_or((None, words.clone()), |(key, rest)| (Some(key), rest.to_vec()));
    let label = label.filter(|_| key.is_none());
    Block { line, rank, shape, key, words, label, is_among_criteria: criteria != CriteriaRole::Outside, text }
}

fn row(first: &Paragraph, mut cells: Vec<(usize, Vec<Word>)>, heads: &[(usize, Vec<Word>)]) -> Vec<Block> {
    let line = first.words[0].line;
    let rank = TEXT_RANK + 2 * first.depth + 2;
    let is_among_criteria = first.criteria != CriteriaRole::Outside;
    let text = cells.iter().map(|(_, words)| joined(words)).collect::<Vec<_>>().join(" | ");
    // The key is in the first cell, or follows a row's number.
    let place = usize::from(!joined(&cells[0].1).contains(char::is_alphabetic)).min(cells.len() - 1);
    let found = OldKey::opening(&cells[place].1).map(|(key, rest)| (key, rest.to_vec()));
    let key = found.map(|(key, rest)| {
        cells[place].1 = rest;
        cells.drain(..place);
        key
    });
    cells.retain(|(_, words)| !words.is_empty());
    // Under a head such as "Field | Value", a row is one labelled field.
    if let ([(_, label), (_, value)], None) = (&cells[..], &key)
        && Field::of(label) != Field::Other
    {
        let words = labelled(label, value);
        let label = Some((label.len(), Field::of(label)));
        return vec![Block { line, rank, shape: Shape::Cell, key, words, label, is_among_criteria, text }];
    }
    let head_of = |column: usize| heads.iter().find(|(own, _)| *own == column).map_or(&[][..], |(_, head)| head);
    let mut fields: Vec<_> = cells.iter().map(|(column, _)| Field::of(head_of(*column))).collect();
    if !fields.contains(&Field::Statement) {
        let unnamed = (0..cells.len()).rev().filter(|index| fields[*index] == Field::Other);
        let weight = |index: &usize| {
            let text = joined(&cells[*index].1);
            (has_modal(&text), if key.is_some() { cells[*index].1.len().min(3) } else { 0 })
        };
        if let Some(index) = unnamed.max_by_key(weight) {
            fields[index] = Field::Statement;
        }
    }
    let cells = cells.iter().zip(fields).map(|((column, words), field)| Block {
        line,
        rank: rank + 1,
        shape: Shape::Cell,
        key: None,
        text: joined(words),
        words: labelled(head_of(*column), words),
        label: Some((head_of(*column).len(), field)),
        is_among_criteria: false,
    });
    let row = Block { line, rank, shape: Shape::Row, key, words: Vec::new(), label: None, is_among_criteria, text };
    std::iter::once(row).chain(cells).collect()
}

fn labelled(label: &[Word], words: &[Word]) -> Vec<Word> {
    let mut label = label.to_vec();
    if let Some(last) = label.last_mut().filter(|last| !last.text.ends_with(':')) {
        last.text.push(':');
    }
    [&label, words].concat()
}
