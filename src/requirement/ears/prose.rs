//! Markdown as paragraphs of words, each of which knows its line.

use std::borrow::Cow;
use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use regex::Regex;

use super::criteria::{self, CriteriaRole};
use crate::pattern;

/// How far past the last word the next is looked for, in a YAML file.
const SEARCHED_BYTES: usize = 512;

#[derive(Clone, Debug)]
pub struct Word {
    pub text: String,
    pub line: usize,
    pub starts_line: bool,
    pub is_bold: bool,
}

impl Word {
    /// Without the punctuation around it. A word in backticks is code, and keeps them.
    pub fn bare(&self) -> &str {
        self.text.trim_matches(|c: char| !c.is_alphanumeric() && c != '`')
    }

    pub fn is(&self, choices: &[&str]) -> bool {
        let bare = self.bare();
        choices.iter().any(|choice| choice.eq_ignore_ascii_case(bare))
    }
}

pub fn joined(words: &[Word]) -> String {
    words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ")
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ParagraphKind {
    #[default]
    Prose,
    /// With its level, from 1.
    Heading(usize),
    /// A fence that is marked as Gherkin. It may hold scenarios, but no requirements.
    Gherkin,
    /// Any other fence.
    Code,
}

/// What a paragraph is the start of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Opening {
    #[default]
    Nothing,
    Item {
        has_checkbox: bool,
    },
    Cell {
        column: usize,
        is_head: bool,
    },
}

#[derive(Clone, Debug, Default)]
pub struct Paragraph {
    pub kind: ParagraphKind,
    pub words: Vec<Word>,
    /// How many lists it lies in.
    pub depth: usize,
    pub opens: Opening,
    pub criteria: CriteriaRole,
}

impl Paragraph {
    pub fn is_heading(&self) -> bool {
        matches!(self.kind, ParagraphKind::Heading(_))
    }

    /// Cuts it before each line that `starts_anew`, which is given the words from there on.
    pub fn split_before(mut self, starts_anew: impl Fn(&[Word]) -> bool) -> Vec<Self> {
        let mut parts = Vec::new();
        for start in (1..self.words.len()).rev() {
            if self.kind == ParagraphKind::Prose && self.words[start].starts_line && starts_anew(&self.words[start..]) {
                parts.push(Self { words: self.words.split_off(start), opens: Opening::Nothing, ..self });
            }
        }
        parts.push(self);
        parts.reverse();
        parts
    }
}

/// How many words a label such as `Rationale:` has, if `words` start with one.
pub fn label_length(words: &[Word]) -> Option<usize> {
    let length = words.iter().take(4).position(|word| word.text.ends_with(':'))? + 1;
    let is_label = words[0].text.starts_with(char::is_uppercase)
        && !words[..length]
            .iter()
            .any(|word| word.is(&["shall", "should", "must", "when", "if", "while", "given", "then"]));
    is_label.then_some(length)
}

/// A file's text, which can tell the line of an offset.
pub struct SourceText<'a> {
    text: Cow<'a, str>,
    line_ends: Vec<usize>,
}

impl<'a> SourceText<'a> {
    pub fn new(text: &'a str) -> Self {
        let text = if text.contains('\n') { text.into() } else { Cow::Owned(text.replace('\r', "\n")) };
        Self { line_ends: memchr::memchr_iter(b'\n', text.as_bytes()).collect(), text }
    }

    pub fn lines(&self) -> Vec<&str> {
        self.text.lines().collect()
    }

    fn line_at(&self, offset: usize) -> usize {
        self.line_ends.partition_point(|end| *end < offset) + 1
    }

    pub fn as_markdown(&self) -> Vec<Paragraph> {
        // The parser's own option would also hide a section that stands between two rules.
        static FRONT_MATTER: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"\A\s*---\s*\n(?:#.*\n)*[A-Za-z_-]+:(?s:.*?)\n(?:---|\.\.\.)\s"));
        let start = FRONT_MATTER.find(&self.text).map_or(0, |found| found.end());
        criteria::mark(paragraphs(&self.text[start..], |_, offset| self.line_at(start + offset)))
    }

    /// For a YAML value that stands after `cursor`. Reading has unfolded it, so its words are looked up again.
    pub fn value(&self, value: &str, mut cursor: usize) -> Vec<Paragraph> {
        paragraphs(value, |word, _| {
            let ahead = self.text.get(cursor..self.text.floor_char_boundary(cursor + SEARCHED_BYTES));
            cursor += ahead.and_then(|ahead| ahead.find(word)).map_or(0, |start| start + word.len());
            self.line_at(cursor)
        })
    }
}

/// `line_of` is given each word, in order, and its offset in `markdown`.
fn paragraphs(markdown: &str, mut line_of: impl FnMut(&str, usize) -> usize) -> Vec<Paragraph> {
    let mut all = Vec::new();
    let mut open = Paragraph::default();
    let mut is_hidden = false;
    let mut starts_line = true;
    let mut is_in_a_word = false;
    let mut is_bold = false;
    let (mut column, mut is_head) = (0, false);
    let options = Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS | Options::ENABLE_STRIKETHROUGH;
    for (event, place) in Parser::new_ext(markdown, options).into_offset_iter() {
        let text = match event {
            Event::Start(Tag::Strikethrough) | Event::End(TagEnd::Strikethrough) => {
                is_hidden = matches!(event, Event::Start(_));
                continue;
            }
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) => {
                is_bold = matches!(event, Event::Start(_));
                continue;
            }
            Event::Start(Tag::Emphasis | Tag::Link { .. }) | Event::End(TagEnd::Emphasis | TagEnd::Link) => continue,
            Event::Start(_) | Event::End(_) => {
                let mut next = Paragraph { depth: open.depth, ..Paragraph::default() };
                if open.words.is_empty() && matches!(event, Event::Start(_)) {
                    next.opens = open.opens;
                }
                let ended = std::mem::replace(&mut open, next);
                if !ended.words.is_empty() {
                    all.push(ended);
                }
                is_hidden = false;
                starts_line = true;
                is_in_a_word = false;
                match event {
                    Event::Start(Tag::List(_)) => open.depth += 1,
                    Event::End(TagEnd::List(_)) => open.depth -= 1,
                    Event::Start(Tag::Heading { level, .. }) => open.kind = ParagraphKind::Heading(level as usize),
                    Event::Start(Tag::Item) => open.opens = Opening::Item { has_checkbox: false },
                    Event::Start(Tag::TableHead | Tag::TableRow) => {
                        (column, is_head) = (0, event == Event::Start(Tag::TableHead));
                    }
                    Event::Start(Tag::TableCell) => open.opens = Opening::Cell { column, is_head },
                    Event::End(TagEnd::TableCell) => column += 1,
                    Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                        let is_gherkin = ["gherkin", "feature"].contains(&&*language);
                        open.kind = if is_gherkin { ParagraphKind::Gherkin } else { ParagraphKind::Code };
                    }
                    Event::Start(Tag::HtmlBlock) => is_hidden = markdown[place].trim_start().starts_with("<!--"),
                    _ => {}
                }
                continue;
            }
            _ if is_hidden => continue,
            Event::TaskListMarker(_) => {
                open.opens = Opening::Item { has_checkbox: true };
                continue;
            }
            Event::SoftBreak | Event::HardBreak => "\n".to_owned(),
            Event::Code(code) => {
                let line = line_of("`", place.start);
                let text = format!("`{code}`");
                match open.words.last_mut().filter(|_| is_in_a_word) {
                    Some(last) => last.text.push_str(&text),
                    None => {
                        open.words.push(Word { text, line, is_bold, starts_line: std::mem::take(&mut starts_line) })
                    }
                }
                is_in_a_word = true;
                continue;
            }
            Event::InlineHtml(html) if html.starts_with("<!--") || html.starts_with("<br") => " ".to_owned(),
            Event::InlineHtml(html) if html.starts_with("<a ") || &*html == "</a>" => continue,
            Event::InlineHtml(html)
                if ["b", "i", "u", "em", "strong"].contains(&html.trim_matches(['<', '/', '>'])) =>
            {
                continue;
            }
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => text.to_string(),
            _ => continue,
        };
        let mut offset = place.start;
        for piece in text.split_inclusive(char::is_whitespace) {
            let word = piece.trim_end();
            match open.words.last_mut() {
                _ if word.is_empty() => {}
                Some(last) if is_in_a_word => last.text.push_str(word),
                _ => {
                    let line = line_of(word, offset.min(place.end - 1));
                    open.words.push(Word {
                        text: word.to_owned(),
                        line,
                        is_bold,
                        starts_line: std::mem::take(&mut starts_line),
                    });
                }
            }
            offset += piece.len();
            is_in_a_word = word.len() == piece.len();
            starts_line |= piece.ends_with('\n');
        }
    }
    all
}
