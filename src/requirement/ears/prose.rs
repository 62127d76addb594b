//! Markdown as paragraphs of words, each of which knows its line.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

/// How far past the last word the next is looked for, in a YAML file.
const SEARCHED_BYTES: usize = 512;

#[derive(Clone, Debug)]
pub struct Word {
    pub text: String,
    pub line: usize,
    pub starts_line: bool,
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
    Heading,
    /// A fence that is marked as Gherkin. It may hold scenarios, but no requirements.
    Gherkin,
}

#[derive(Debug, Default)]
pub struct Paragraph {
    pub kind: ParagraphKind,
    pub words: Vec<Word>,
    /// How many lists it lies in.
    pub depth: usize,
}

/// A file's text, which can tell the line of an offset.
pub struct SourceText<'a> {
    text: &'a str,
    line_ends: Vec<usize>,
}

impl<'a> SourceText<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, line_ends: memchr::memchr_iter(b'\n', text.as_bytes()).collect() }
    }

    fn line_at(&self, offset: usize) -> usize {
        self.line_ends.partition_point(|end| *end < offset) + 1
    }

    pub fn as_markdown(&self) -> Vec<Paragraph> {
        paragraphs(self.text, |_, offset| self.line_at(offset))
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
    let options = Options::ENABLE_TABLES
        | Options::ENABLE_TASKLISTS
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
    for (event, place) in Parser::new_ext(markdown, options).into_offset_iter() {
        let text = match event {
            Event::Start(Tag::Strikethrough) | Event::End(TagEnd::Strikethrough) => {
                is_hidden = matches!(event, Event::Start(_));
                continue;
            }
            Event::Start(Tag::Emphasis | Tag::Strong | Tag::Link { .. })
            | Event::End(TagEnd::Emphasis | TagEnd::Strong | TagEnd::Link) => continue,
            Event::Start(_) | Event::End(_) => {
                let next = Paragraph { depth: open.depth, ..Paragraph::default() };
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
                    Event::Start(Tag::MetadataBlock(_)) => is_hidden = true,
                    Event::Start(Tag::Heading { .. }) => open.kind = ParagraphKind::Heading,
                    Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                        open.kind = ParagraphKind::Gherkin;
                        is_hidden = !["gherkin", "feature"].contains(&&*language);
                    }
                    Event::Start(Tag::HtmlBlock) => is_hidden = markdown[place].trim_start().starts_with("<!--"),
                    _ => {}
                }
                continue;
            }
            _ if is_hidden => continue,
            Event::SoftBreak | Event::HardBreak => "\n".to_owned(),
            Event::Code(code) => {
                let line = line_of("`", place.start);
                open.words.push(Word {
                    text: format!("`{code}`"),
                    line,
                    starts_line: std::mem::take(&mut starts_line),
                });
                is_in_a_word = true;
                continue;
            }
            Event::InlineHtml(html) if html.starts_with("<!--") || html.starts_with("<br") => " ".to_owned(),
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
