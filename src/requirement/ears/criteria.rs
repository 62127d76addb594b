//! Which paragraphs of a specification stand under "Acceptance Criteria".

use std::sync::LazyLock;

use regex::Regex;

use super::prose::{Opening, Paragraph, ParagraphKind, Word, joined, label_length};
use crate::pattern;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CriteriaRole {
    #[default]
    Outside,
    /// It opens them, with a heading or label of so many words.
    Label(usize),
    Within,
}

impl Paragraph {
    /// Whether it is a criterion by its form, whatever its wording: a checkbox among criteria, or `AC-1: …`.
    pub(super) fn is_checklist_criterion(&self) -> bool {
        let is_numbered = self.words.first().is_some_and(|first| is_criterion_id(first.bare()));
        let is_listed = self.opens == Opening::Item { has_checkbox: true } && self.criteria == CriteriaRole::Within;
        if is_numbered { self.words.len() > 1 && matches!(self.opens, Opening::Item { .. }) } else { is_listed }
    }
}

pub fn is_criterion_id(word: &str) -> bool {
    word.strip_prefix("AC").is_some_and(|rest| {
        rest.starts_with(|c: char| c == '-' || c.is_ascii_digit()) && rest.contains(|c: char| c.is_ascii_digit())
    })
}

/// How many words the label has, if `words` start with it.
fn label(words: &[Word], is_heading: bool) -> Option<usize> {
    static LABEL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i)^[\W\d]*(?:acceptance(?: (?:criteri(?:a|on)|tests?|scenarios?))?|akzeptanzkriterien",
            r"|crit[eéè]r\w+ d[e'’] ?ace\w+|critères d['’]acceptation|受け?入れ?(?:基準|条件)|验收标准)(?: \([^)]*\))?(?<end> ?[:：]|$| )",
        ))
    });
    let start = joined(&words[..words.len().min(8)]);
    let found = LABEL.captures(&start)?;
    let is_set_off = &found["end"] != " " || (is_heading && found[0].to_lowercase().contains("criteria"));
    is_set_off.then(|| if is_heading { words.len() } else { found[0].split_whitespace().count().min(words.len()) })
}

/// Where the criteria that are being read began.
enum Start {
    Heading(usize),
    Label { depth: usize, has_list: bool },
}

pub fn mark(paragraphs: Vec<Paragraph>) -> Vec<Paragraph> {
    let mut paragraphs: Vec<_> =
        paragraphs.into_iter().flat_map(|it| it.split_before(|words| label(words, false).is_some())).collect();
    let mut start = None;
    for paragraph in &mut paragraphs {
        let goes_on = match (&mut start, paragraph.kind) {
            (None, _) => false,
            (Some(Start::Heading(level)), kind) => !matches!(kind, ParagraphKind::Heading(own) if own <= *level),
            (Some(Start::Label { depth, has_list }), _) if paragraph.depth > *depth => {
                *has_list = true;
                true
            }
            (Some(Start::Label { depth, has_list }), _) => {
                let is_apart = paragraph.is_heading() || label_length(&paragraph.words).is_some();
                *depth == 0 && !*has_list && !is_apart
            }
        };
        start = start.filter(|_| goes_on);
        let is_text = paragraph.is_heading() || paragraph.kind == ParagraphKind::Prose;
        let may_open = is_text && !matches!(paragraph.opens, Opening::Cell { .. });
        paragraph.criteria = match label(&paragraph.words, paragraph.is_heading()).filter(|_| may_open) {
            Some(length) => {
                start.get_or_insert(match paragraph.kind {
                    ParagraphKind::Heading(level) => Start::Heading(level),
                    _ => Start::Label { depth: paragraph.depth, has_list: false },
                });
                CriteriaRole::Label(length)
            }
            None if goes_on => CriteriaRole::Within,
            None => CriteriaRole::Outside,
        };
    }
    paragraphs
}
