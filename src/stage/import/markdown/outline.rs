//! Which blocks of a document make up each requirement, and what is left over.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::blocks::{Block, Field, Shape, has_modal};
use super::model::seems_a_limit;
use crate::pattern;
use crate::requirement::ears::prose::joined;
use crate::requirement::series_of;

/// One requirement's part of a document.
pub struct Section<'a> {
    pub key: Option<&'a str>,
    pub head: &'a Block,
    pub blocks: Vec<&'a Block>,
    /// Whether other requirements stand inside it.
    pub has_children: bool,
    /// Whether a chapter over it says that it holds requirements, and not goals or measures of success.
    pub is_among_requirements: bool,
}

#[derive(Default)]
pub struct Outline<'a> {
    pub sections: Vec<Section<'a>>,
    /// A line, and why what stands there is no requirement.
    pub skipped: Vec<(usize, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Main,
    /// It refers to requirements or explains them, as a table of contents does.
    Aside,
    OutOfScope,
}

/// A block, with the heading over it and the part of the document that it is in.
struct Placed<'a> {
    block: &'a Block,
    heading: &'a str,
    part: Part,
    is_among_requirements: bool,
}

impl<'a> Outline<'a> {
    pub fn of(blocks: &'a [Block]) -> Self {
        let placed = place(blocks);
        let definitions = definitions(&placed);
        let mut outline = Self::default();
        // The rank of each section that is open, and its index, unless it is skipped.
        let mut open: Vec<(usize, Option<usize>)> = Vec::new();
        let mut leftovers: Vec<&Placed<'_>> = Vec::new();
        for it @ Placed { block, part, heading, is_among_requirements } in &placed {
            open.truncate(open.iter().take_while(|(rank, _)| *rank < block.rank).count());
            let key = block.key.as_ref().map(|key| key.text.as_str());
            let defined_at = key.and_then(|key| definitions.get(key)).copied();
            let parent = open.last().and_then(|(_, index)| *index);
            let parent_key = parent.and_then(|index| outline.sections[index].key);
            let is_criterion = block.is_among_criteria
                && key.zip(parent_key).is_some_and(|(key, whole)| key.starts_with(&format!("{whole}.")));
            let is_inside = !open.is_empty() && (block.shape != Shape::Heading || defined_at.is_none());
            let is_definition = defined_at == Some(block.line) && !is_criterion;
            if is_definition || (!is_inside && defined_at.is_none() && *part == Part::Main && states_one(block)) {
                if let Some(parent) = parent {
                    outline.sections[parent].has_children = true;
                }
                if is_definition || block.shape != Shape::Text || block.text.ends_with(':') {
                    open.push((block.rank, Some(outline.sections.len())));
                }
                let key = key.filter(|_| is_definition);
                outline.sections.push(Section {
                    key,
                    head: block,
                    blocks: Vec::new(),
                    has_children: false,
                    is_among_requirements: *is_among_requirements,
                });
            } else if is_inside {
                if let Some(parent) = parent {
                    outline.sections[parent].blocks.push(block);
                }
            } else if let Some(key) = key.filter(|_| *part != Part::Main || defined_at.is_some()) {
                open.push((block.rank, None));
                let why = match (defined_at, part) {
                    (Some(line), Part::Main) => Some(format!("{key} is taken from line {line}, and not from here")),
                    (Some(_), _) => None,
                    (None, _) => Some(format!("{key} stands only under \"{heading}\"")),
                };
                outline.skipped.extend(why.map(|why| (block.line, why)));
            } else if (*part == Part::Main && matches!(block.shape, Shape::Item | Shape::Row))
                || (matches!(block.shape, Shape::Item | Shape::Row | Shape::Text) && has_modal(&block.text))
            {
                leftovers.push(it);
            }
        }
        for same in leftovers.chunk_by(|a, b| std::ptr::eq(a.heading, b.heading)) {
            let what = match same {
                [only] => format!("\"{}\" has", super::shortened(&only.block.text)),
                _ => format!("{} entries under \"{}\" have", same.len(), super::shortened(same[0].heading)),
            };
            outline.skipped.push((same[0].block.line, format!("{what} no key")));
        }
        outline
    }
}

/// Whether a block is a requirement although it has no key.
fn states_one(block: &Block) -> bool {
    match block.shape {
        Shape::Heading => block.field() == Some(Field::Statement) && !block.body().is_empty() && block.rank > 1,
        Shape::Item | Shape::Row => has_modal(&block.text) || seems_a_limit(&block.text),
        Shape::Text => block.words.iter().any(|word| word.is(&["shall"])),
        Shape::Cell | Shape::Code => false,
    }
}

fn place(blocks: &[Block]) -> Vec<Placed<'_>> {
    static ASIDE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i)^[\W\d]*(?:(?<out>out[ -]of[ -]scope\b.*|non[ -]?(?:goals|requirements)|not in scope|exclusions)",
            r"|(?:requirements? )?(?:traceability|coverage)(?: matrix| table)?|(?:table of )?contents|glossary|definitions",
            r"|(?:change ?log|(?:revision|version|change|document) history)|(?:open )?questions|assumptions|risks|references",
            r"|dependencies|depends on|related(?: requirements)?|see also|traces to)\W*$",
        ))
    });
    static CHAPTER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)requirements|non-?functional|\b(?:nfr|slo)s?\b"));
    let mut heading = "";
    let mut chapter_rank = None;
    let mut aside: Option<(usize, Part, &str)> = None;
    let mut placed = Vec::new();
    for block in blocks {
        aside = aside.filter(|(rank, ..)| *rank < block.rank);
        let is_heading = block.shape == Shape::Heading;
        heading = if is_heading { &block.text } else { heading };
        let opens_a_chapter = is_heading && block.rank > 1 && CHAPTER.is_match(heading);
        chapter_rank = chapter_rank.filter(|rank| *rank < block.rank).or(opens_a_chapter.then_some(block.rank));
        if aside.is_none()
            && (is_heading || block.text.ends_with(':'))
            && let Some(found) = ASIDE.captures(&block.text)
        {
            aside = Some((block.rank, found.name("out").map_or(Part::Aside, |_| Part::OutOfScope), &block.text));
        }
        // A heading with a key is a requirement, also in a chapter about dependencies or risks.
        if is_heading && block.key.is_some() {
            aside = aside.filter(|(_, part, _)| *part == Part::OutOfScope);
        }
        let (_, part, heading) = aside.unwrap_or((0, Part::Main, heading));
        placed.push(Placed { block, heading, part, is_among_requirements: chapter_rank.is_some() });
    }
    placed
}

/// For each key of a requirement, the line that states it. Other lines with that key refer to it.
fn definitions<'a>(placed: &[Placed<'a>]) -> BTreeMap<&'a str, usize> {
    let mut series = BTreeMap::<_, Vec<_>>::new();
    for it in placed.iter().filter(|it| it.part == Part::Main) {
        if let Some(key) = &it.block.key {
            series.entry(series_of(&key.text)).or_default().push((key, it));
        }
    }
    // AUTH-01 is a key if it is set off. G1 may as well be a goal, so its series must show what it is.
    series.retain(|name, members| {
        let asks = |it: &Placed<'_>| has_modal(&it.block.text) || it.heading.to_lowercase().contains("requirement");
        let is_set_off = members.iter().any(|(key, _)| key.is_set_off);
        let has_a_name = name.len() > 2 && name.ends_with(['-', '_']);
        members[0].0.is_sure
            || (has_a_name && is_set_off)
            || (members.len() > 1 && members.iter().any(|(_, it)| asks(it)))
    });
    let mut found: Vec<_> = series.into_values().flatten().map(|(key, it)| (key.text.as_str(), it.block)).collect();
    let has_text = |block: &Block| block.shape == Shape::Row || !joined(&block.words).is_empty();
    found.sort_by_key(|(_, it)| (it.shape == Shape::Heading, has_modal(&it.text), has_text(it), Reverse(it.line)));
    found.into_iter().map(|(key, block)| (key, block.line)).collect()
}
