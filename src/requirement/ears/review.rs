//! Whether a specification is ready: what it states, what is wrong with it, and the decision.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::prose::{Paragraph, ParagraphKind, SourceText, Word, joined};
use super::{CriteriaRole, Statement, sentences, wording};
use crate::requirement::yaml::Field;
use crate::requirement::{RequirementFile, Severity};

/// A whole specification answers at least so many events.
const FEWEST_EVENTS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum ReviewDecision {
    Pass,
    Revise,
}

#[derive(Clone, Debug, Serialize)]
pub struct Located {
    #[serde(flatten)]
    pub statement: Statement,
    pub file: PathBuf,
    pub line: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct Issue {
    pub file: PathBuf,
    pub line: usize,
    pub severity: Severity,
    pub code: &'static str,
    pub message: String,
}

#[derive(Debug, Default)]
pub struct Review {
    pub file: PathBuf,
    pub requirements: Vec<Located>,
    pub issues: Vec<Issue>,
    pub has_acceptance_criteria: bool,
    /// Whether some of them are in the form of Given, When and Then.
    has_scenario: bool,
}

impl Review {
    pub fn of_markdown(path: &Path, text: &str) -> Self {
        Self::of(path, SourceText::new(text).as_markdown())
    }

    /// Reads the description, a business rule's words, and the acceptance criteria.
    pub fn of_requirement(file: &RequirementFile) -> Self {
        let source = SourceText::new(&file.text);
        let read = |it: Field<'_>| -> Vec<Paragraph> {
            let fields = if it.is_map() { vec![it.get("criterion"), it.get("test_scenario")] } else { vec![it] };
            fields.iter().filter_map(|it| Some(source.value(it.text()?, it.name_span().start))).flatten().collect()
        };
        let paragraphs = file.root().into_iter().flat_map(|root| {
            let prose =
                [root.get("description"), root.get("business_rule.natural_language")].into_iter().flat_map(read);
            let criteria = root.get("acceptance_criteria").items().into_iter().flat_map(read);
            prose.chain(criteria.map(|it| Paragraph { criteria: CriteriaRole::Within, ..it }))
        });
        Self::of(&file.path, paragraphs.collect())
    }

    /// Also reports what a whole specification should cover: events, something forbidden, and a scenario.
    #[must_use]
    pub fn with_coverage(mut self) -> Self {
        let events = self.requirements.iter().filter(|it| it.statement.trigger.is_some()).count();
        if events < FEWEST_EVENTS {
            let message =
                format!("fewer than {FEWEST_EVENTS} requirements answer an event; add \"WHEN …, the system SHALL …\"");
            self.report(1, Severity::Warning, "few-events", message);
        }
        if !self.has(|statement| statement.negated) {
            let message = "nothing is forbidden; add a sentence such as \"The system SHALL NOT …\"";
            self.report(1, Severity::Warning, "no-constraint", message.to_owned());
        }
        if self.has_acceptance_criteria && !self.has_scenario {
            let message = "no acceptance criterion is a scenario; add one with GIVEN, WHEN and THEN";
            self.report(1, Severity::Warning, "no-scenario", message.to_owned());
        }
        self.issues.sort_by_key(|issue| issue.line);
        self
    }

    fn of(path: &Path, mut paragraphs: Vec<Paragraph>) -> Self {
        paragraphs.retain(|paragraph| paragraph.kind != ParagraphKind::Code);
        let mut review = Self { file: path.to_owned(), ..Self::default() };
        let mut steps_due: &[&str] = &[];
        // A sentence that ends with `SHALL:`, and how deep it lies. Each item below it completes it.
        let mut lead: Option<(&[Word], usize)> = None;
        for (index, paragraph) in paragraphs.iter().enumerate() {
            steps_due = if paragraph.is_heading() { &[] } else { steps_due };
            lead = lead.filter(|(_, depth)| paragraph.depth > *depth);
            if let Some((words, _)) = lead {
                let on_its_line = words.iter().map(|word| Word { line: paragraph.words[0].line, ..word.clone() });
                review.read(&on_its_line.chain(paragraph.words.iter().cloned()).collect::<Vec<_>>(), paragraph);
                continue;
            }
            review.has_acceptance_criteria |= paragraph.is_checklist_criterion();
            let has_items = paragraphs.get(index + 1).is_some_and(|next| next.depth > paragraph.depth);
            for sentence in sentences::split(&paragraph.words) {
                if has_items
                    && sentence.last().is_some_and(|last| last.is(&["shall", "not"]) && !last.text.ends_with('.'))
                {
                    lead = Some((sentence, paragraph.depth));
                } else if review.follow_scenario(sentence, &mut steps_due) {
                    review.note_wording(sentence);
                } else if paragraph.kind != ParagraphKind::Gherkin {
                    review.read(sentence, paragraph);
                }
            }
        }
        if !review.has_ubiquitous() {
            let message = "nothing says what the system does; add a sentence such as \"The system SHALL …\"";
            review.report(1, Severity::Error, "no-requirement", message.to_owned());
        }
        review.has_acceptance_criteria |= review.has_scenario;
        if !review.has_acceptance_criteria {
            let message = "there are no acceptance criteria; add a scenario with GIVEN, WHEN and THEN, or list EARS \
                           sentences or checkboxes under \"Acceptance Criteria\"";
            review.report(1, Severity::Error, "no-acceptance-criteria", message.to_owned());
        }
        review.issues.sort_by_key(|issue| issue.line);
        review
    }

    /// Returns whether the sentence is part of a scenario, whose steps may be items of a list.
    fn follow_scenario(&mut self, sentence: &[Word], due: &mut &[&str]) -> bool {
        let goes_on = sentence.first().is_some_and(|first| first.is(&["when", "then", "and", "but"]));
        let is_requirement = sentence.iter().any(|word| word.is(&["shall"])) && due.first() == Some(&"when");
        let is_first = sentences::is_scenario(sentence);
        if is_first {
            *due = &["when", "then"];
        } else if due.is_empty() || !goes_on || is_requirement {
            *due = &[];
            return false;
        }
        for (index, word) in sentence[..sentence.len() - 1].iter().enumerate() {
            // In prose, `when` and `then` come anywhere.
            let is_set_off = is_first
                || index == 0
                || word.starts_line
                || sentence[index - 1].text.ends_with(',')
                || word.text == "THEN";
            if let Some((step, later)) = due.split_first()
                && word.is(&[step])
                && is_set_off
            {
                *due = later;
                self.has_scenario |= later.is_empty();
            }
        }
        // "Given a full disk, the system shall…" is a requirement after all.
        due.is_empty() || !sentence.iter().any(|word| word.is(&["shall"]))
    }

    fn read(&mut self, sentence: &[Word], paragraph: &Paragraph) {
        let Some(line) = sentence.first().map(|word| word.line) else { return };
        let is_about_the_word = sentence
            .windows(2)
            .any(|pair| pair[0].is(&["word", "keyword", "use", "uses", "with"]) && pair[1].is(&["shall"]));
        let statement = match Statement::parse(&joined(sentence)) {
            Some(Ok(statement)) => statement,
            Some(Err(_)) if paragraph.is_heading() || is_about_the_word => return,
            Some(Err(lack)) => return self.report(line, Severity::Error, "incomplete", lack.to_owned()),
            None => {
                let weak = sentence
                    .iter()
                    .find(|word| word.is(&["should", "must", "ought"]) && word.text.starts_with(char::is_alphabetic));
                if let Some(word) = weak.filter(|_| paragraph.kind == ParagraphKind::Prose) {
                    let message = format!("`{}` states no requirement; write \"the system SHALL …\"", word.bare());
                    self.report(word.line, Severity::Warning, "not-ears", message);
                    self.note_wording(sentence);
                } else if paragraph.is_checklist_criterion() {
                    self.note_wording(sentence);
                }
                return;
            }
        };
        if let Some(word) = &statement.loose_opening {
            let message = format!("`{word}` opens no EARS pattern; start with WHEN, WHILE, WHERE or IF");
            self.report(line, Severity::Warning, "pattern", message);
        }
        if let Some(second) = sentence.iter().filter(|word| word.is(&["shall"])).nth(1) {
            let message = "this sentence has a second SHALL; give each requirement its own".to_owned();
            self.report(second.line, Severity::Warning, "compound", message);
        }
        self.note_wording(sentence);
        self.has_acceptance_criteria |= paragraph.criteria != CriteriaRole::Outside;
        self.requirements.push(Located { statement, file: self.file.clone(), line });
    }

    fn note_wording(&mut self, sentence: &[Word]) {
        for (phrase, line) in wording::vague(sentence) {
            let message = format!("`{phrase}` is vague; give a number, or name what a test can observe");
            self.report(line, Severity::Warning, "vague", message);
        }
        for (phrase, line) in wording::placeholders(sentence) {
            self.report(line, Severity::Error, "placeholder", format!("`{phrase}` has not been filled in"));
        }
    }

    fn report(&mut self, line: usize, severity: Severity, code: &'static str, message: String) {
        self.issues.push(Issue { file: self.file.clone(), line, severity, code, message });
    }

    fn has(&self, is_it: impl Fn(&Statement) -> bool) -> bool {
        self.requirements.iter().any(|located| is_it(&located.statement))
    }

    /// Whether some sentence says what the system does, with a condition or without.
    pub fn has_ubiquitous(&self) -> bool {
        self.has(|statement| !statement.negated)
    }

    pub fn has_event_driven(&self) -> bool {
        self.has(|statement| statement.trigger.is_some())
    }

    pub fn has_constraints(&self) -> bool {
        self.has(|statement| statement.negated || statement.unwanted_condition.is_some())
    }

    /// Issues up to this severity call for a revision.
    pub fn decision(&self, failing: Severity) -> ReviewDecision {
        if self.issues.iter().any(|issue| issue.severity <= failing) {
            ReviewDecision::Revise
        } else {
            ReviewDecision::Pass
        }
    }
}
