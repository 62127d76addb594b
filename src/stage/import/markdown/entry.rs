//! One section of a document as the values of a requirement file.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::blocks::{Block, Field, Shape, has_modal};
use super::model::{StatedModel, read_as};
use super::old_key::without_marks;
use super::outline::Section;
use super::shortened;
use crate::pattern;
use crate::requirement::Type;
use crate::requirement::ears::prose::{Word, joined};
use crate::requirement::ears::{is_criterion_id, sentences};

/// With its layout, and room for what people add, it then fits in a requirement file.
const MAX_BYTES: usize = 400_000;
const RETIRED: [&str; 8] =
    ["deprecated", "removed", "rejected", "dropped", "obsolete", "withdrawn", "cancelled", "superseded"];

pub struct Entry {
    pub key: Option<String>,
    pub line: usize,
    /// Whether it is too weak a sign to make a new requirement of. It may still be one that was imported.
    pub is_doubtful: bool,
    /// For the template.
    pub values: Value,
    /// Each limit that is not in the model: its line, and why.
    pub unread: Vec<(usize, String)>,
}

/// A section's words, sorted by what they are for.
#[derive(Default)]
struct Parts {
    title: String,
    priority: Option<&'static str>,
    description: String,
    /// The sentences of the description that may ask for something.
    sentences: Vec<String>,
    criteria: Vec<String>,
    /// The rank of the last criterion, while deeper items may still add to it.
    criterion_rank: Option<usize>,
    model: StatedModel,
}

impl Entry {
    /// The error says why the section is no requirement.
    pub fn of(section: &Section<'_>, file_has_keys: bool) -> Result<Self, String> {
        let Section { key, head, blocks, has_children, is_among_requirements } = section;
        let name = key.map_or_else(|| format!("\"{}\"", shortened(&head.text)), str::to_owned);
        let mut parts = Parts::default();
        let (marks, words) = marks_and_rest(if head.shape == Shape::Heading { head.body() } else { &head.words });
        let mut ratings: Vec<_> = marks.iter().collect();
        if head.shape == Shape::Heading {
            let is_pattern_name = ["ubiquitous", "event-driven", "state-driven", "optional", "unwanted", "complex"]
                .iter()
                .any(|name| words.len() <= 2 && words.first().is_some_and(|first| first.is(&[name])));
            parts.title = if is_pattern_name { String::new() } else { joined(&words) };
            parts.model.read(head.line, &parts.title, "");
        } else {
            parts.describe(head, &words, &words);
        }
        for block in blocks {
            match (block.field(), block.body()) {
                (Some(Field::Status), status) if status.iter().take(2).any(|word| word.is(&RETIRED)) => {
                    return Err(format!("{name} has the status \"{}\"", shortened(&joined(status))));
                }
                (Some(Field::Status | Field::Progress), _) => {}
                (Some(Field::Priority), rating) => ratings.extend(without_marks(rating).first()),
                (Some(Field::Title), title) if parts.title.is_empty() => parts.title = joined(title),
                _ => parts.take(block),
            }
        }
        if ratings.iter().any(|word| word.is(&["wont", "won't", "won’t"])) {
            return Err(format!("{name} is a WON'T"));
        }
        parts.priority = ratings.into_iter().find_map(priority);
        let has_text = !parts.description.is_empty() || !parts.criteria.is_empty();
        match (has_text, has_children) {
            (false, true) => Err(format!("{name} only heads other requirements")),
            (false, false) if parts.title.is_empty() => Err(format!("{name} has no text")),
            _ => {
                let values = parts.values();
                if values.to_string().len() > MAX_BYTES {
                    return Err(format!("{name} is too long for one requirement"));
                }
                let has_model = values.get("metrics").is_some();
                let is_stated = match file_has_keys {
                    true => has_model && *is_among_requirements,
                    false => has_model || has_modal(&head.text),
                };
                let is_doubtful = key.is_none() && head.shape != Shape::Heading && !is_stated;
                Ok(Self {
                    key: key.map(str::to_owned),
                    line: head.line,
                    is_doubtful,
                    values,
                    unread: parts.model.unread,
                })
            }
        }
    }

    pub fn title(&self) -> &str {
        self.values["title"].as_str().unwrap_or_default()
    }

    pub fn has_model(&self) -> bool {
        self.values.get("metrics").is_some()
    }
}

impl Parts {
    fn take(&mut self, block: &Block) {
        let (field, body) = (block.field(), block.body());
        let is_listed = matches!(block.shape, Shape::Item | Shape::Row);
        let is_numbered = block.words.first().is_some_and(|first| is_criterion_id(first.bare()));
        let opens_with = |words: &[&str]| body.first().is_some_and(|first| first.is(words));
        let is_stated = has_modal(&block.text) && matches!(field, None | Some(Field::Other));
        let is_criterion = is_numbered
            || (field == Some(Field::Criteria) && !body.is_empty())
            || (block.is_among_criteria
                && block.shape != Shape::Heading
                && field != Some(Field::Remark)
                && field != Some(Field::Criteria))
            || (block.shape == Shape::Item && is_stated);
        let is_in_criterion = self.criterion_rank.is_some_and(|rank| rank < block.rank && block.shape != Shape::Code);
        let is_next_step = block.is_among_criteria
            && self.criteria.last().is_some_and(|last| last.to_lowercase().starts_with("given ") && !has_modal(last))
            && (opens_with(&["then", "and", "but"]) || (opens_with(&["when"]) && !has_modal(&block.text)));
        let text = match field {
            _ if block.shape == Shape::Row => block.text.clone(),
            _ if is_numbered => joined(without_marks(&block.words[1..])),
            Some(Field::Criteria) => joined(body),
            _ => joined(&block.words),
        };
        match self.criteria.last_mut() {
            _ if is_in_criterion && block.shape == Shape::Cell => return,
            Some(last) if is_in_criterion || is_next_step => {
                *last += if is_next_step || last.ends_with([':', '.']) { " " } else { "; " };
                *last += &text;
            }
            _ if is_criterion && block.shape != Shape::Code && !text.is_empty() => {
                self.criteria.push(text.clone());
                self.criterion_rank = is_listed.then_some(block.rank);
            }
            _ => {
                self.criterion_rank = None;
                let is_bare = matches!(field, Some(Field::Statement | Field::Criteria));
                return self.describe(block, if is_bare { body } else { &block.words }, body);
            }
        }
        for sentence in sentences::split(&block.words) {
            self.model.read(block.line, &joined(sentence), "");
        }
    }

    /// `body` is `words` without a label.
    fn describe(&mut self, block: &Block, words: &[Word], body: &[Word]) {
        if words.is_empty() {
            return;
        }
        let is_first = self.description.is_empty();
        self.description += &match block.shape {
            Shape::Code => format!("\n```\n{}\n```\n", block.text),
            Shape::Item if block.key.is_some() && !is_first => format!("- {}\n", block.text),
            Shape::Item if !is_first => format!("- {}\n", joined(words)),
            Shape::Cell => format!("{}\n", joined(words)),
            _ => format!("\n{}\n", joined(words)),
        };
        // The items after "The shop shall:" complete it.
        if has_modal(&block.text) && block.text.ends_with(':') && block.shape != Shape::Heading {
            self.criteria.push(joined(words));
            self.criterion_rank = Some(block.rank);
        }
        match block.field() {
            Some(Field::Target) => {
                let in_its_row = self.sentences.last().filter(|_| block.shape == Shape::Cell || self.title.is_empty());
                let subject = in_its_row.unwrap_or(&self.title);
                self.model.read(block.line, &joined(body), subject);
            }
            Some(Field::Remark) => {}
            _ if matches!(block.shape, Shape::Code | Shape::Heading) => {}
            _ => {
                for sentence in sentences::split(words).into_iter().map(joined) {
                    self.model.read(block.line, &sentence, "");
                    self.sentences.push(sentence);
                }
            }
        }
    }

    fn values(&self) -> Value {
        static WISH: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?i)\bI (?:want|need)(?: to)? (.+?)(?:,? so that\b|\.?\n|$)"));
        let wish = WISH.captures(&self.description).map(|parts| capitalised(&parts[1]));
        let first = self.sentences.iter().find(|it| has_modal(it) || !it.contains(": ") || name_in(it) != *it);
        let texts =
            first.into_iter().chain(&self.sentences).chain(&self.criteria).map(|sentence| name_in(sentence).to_owned());
        let titles = std::iter::once(self.title.clone()).chain(wish).chain(texts).chain([self.description.clone()]);
        let title = titles.map(|title| shortened(&title)).find(|title| !title.is_empty()).unwrap_or_default();
        let description = Some(self.description.trim()).filter(|it| !it.is_empty()).unwrap_or(&title);

        let stated: Vec<_> = self.sentences.iter().filter(|it| has_modal(it) && !it.ends_with(':')).collect();
        let mut criteria = if self.criteria.is_empty() { stated } else { self.criteria.iter().collect() };
        let is_testable = !criteria.is_empty();
        if criteria.is_empty() {
            criteria.push(self.sentences.first().unwrap_or(&title));
        }
        let criteria = indexmap::IndexSet::<_>::from_iter(criteria).into_iter().map(|text| {
            let mut criterion = json!({"criterion": text, "testable": is_testable});
            if let Some(scenario) = scenario_of(text) {
                criterion["test_scenario"] = scenario;
            }
            criterion
        });
        let mut values = json!({
            "title": title,
            "priority": self.priority.unwrap_or("medium"),
            "description": format!("{description}\n"),
            "natural_language": format!("{description}\n"),
            "acceptance_criteria": criteria.collect::<Vec<_>>(),
        });
        self.model.write_to(&mut values);
        values
    }
}

/// A criterion's own steps, one a line, or else those that its EARS sentence gives.
fn scenario_of(criterion: &str) -> Option<Value> {
    static STEPS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^given (.+?),? when (.+?),? then (.+)$"));
    match STEPS.captures(criterion) {
        Some(steps) => Some(format!("Given {}\nWhen {}\nThen {}\n", &steps[1], &steps[2], &steps[3]).into()),
        None => Some(read_as(Type::Functional, criterion).ok()?["acceptance_criteria"][0]["test_scenario"].take()),
    }
}

/// Takes ratings such as `[MUST]` and `(P1)` off both ends.
fn marks_and_rest(words: &[Word]) -> (Vec<Word>, Vec<Word>) {
    let is_rating = |word: &Word| {
        word.text.starts_with(['[', '('])
            && word.text.trim_end_matches(':').ends_with([']', ')'])
            && (priority(word).is_some() || word.is(&["wont", "won't", "won’t"]))
    };
    let ends = [0, words.len().saturating_sub(1)];
    let (marks, rest): (Vec<_>, Vec<_>) =
        words.iter().cloned().enumerate().partition(|(index, word)| ends.contains(index) && is_rating(word));
    let [marks, rest] = [marks, rest].map(|words| words.into_iter().map(|(_, word)| word).collect::<Vec<_>>());
    (marks, without_marks(&rest).to_vec())
}

fn priority(word: &Word) -> Option<&'static str> {
    match word.bare().to_lowercase().trim_end_matches("-have") {
        "critical" | "p0" | "blocker" => Some("critical"),
        "high" | "must" | "p1" => Some("high"),
        "medium" | "should" | "p2" => Some("medium"),
        "low" | "could" | "nice-to" | "nice" | "p3" | "p4" => Some("low"),
        _ => None,
    }
}

/// The name that a sentence opens with, as in `Saved searches: a user can …`, or else all of it.
fn name_in(sentence: &str) -> &str {
    let name = [": ", " — ", " – "].iter().filter_map(|mark| sentence.split_once(mark)).map(|(name, _)| name);
    name.min_by_key(|name| name.len()).filter(|name| name.contains(' ') && !has_modal(name)).unwrap_or(sentence)
}

fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
