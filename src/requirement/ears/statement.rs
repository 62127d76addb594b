//! One sentence, taken apart.

use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use crate::pattern;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Pattern {
    Ubiquitous,
    EventDriven,
    StateDriven,
    Optional,
    Unwanted,
    Complex,
}

impl Pattern {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ubiquitous => "ubiquitous",
            Self::EventDriven => "event_driven",
            Self::StateDriven => "state_driven",
            Self::Optional => "optional",
            Self::Unwanted => "unwanted",
            Self::Complex => "complex",
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Statement {
    #[serde(rename = "type")]
    pub pattern: Pattern,
    /// Without its article.
    pub system: String,
    /// What follows `SHALL`, or `SHALL NOT`.
    pub action: String,
    pub negated: bool,
    pub trigger: Option<String>,
    pub precondition: Option<String>,
    pub feature: Option<String>,
    pub unwanted_condition: Option<String>,
    /// All that comes before the system, as it was written.
    #[serde(skip)]
    pub preamble: String,
    /// A first word that opens a clause, but is none of EARS's own.
    #[serde(skip)]
    pub loose_opening: Option<String>,
}

static MODAL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)(?:^|\s)shall\b(?<not>\s+(?:not|never)\b)?[:,]?"));
/// In Japanese the verb ends the sentence, and SHALL follows it.
static VERB_LAST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?<conditions>.* THEN|) ?(?:(?<system>[^は]+)は、?)?(?<action>.*[\p{Hiragana}\p{Han}）]) ?(?<modal>SHALL(?: NOT)?)[.。]?$",
    )
});
static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:[^,:]{1,60}(?::| [—–-]) |\[[A-Z0-9 .-]+\] |\(?[A-Z][A-Z_-]*[-._][0-9][0-9.]*\)? |\([A-Z]+[0-9]+\) |[RF][0-9]+ |[0-9]+(?:\.[0-9]+)+ )",
    )
});
static KEYWORD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i:(?:^|,\s*(?:and\s+|or\s+)?|\s(?:and|or)\s+)(when|whenever|while|where|if|after|once|upon|before|during|under)\b)|\s(WHEN|WHILE|WHERE|IF)\b",
    )
});

impl Statement {
    /// `None` for a sentence without `SHALL`, and what is lacking for one that is incomplete.
    pub fn parse(sentence: &str) -> Option<Result<Self, &'static str>> {
        let sentence = &*VERB_LAST.replace(sentence, |parts: &regex::Captures<'_>| {
            let system = parts.name("system").map_or("system", |system| system.as_str());
            format!("{} {system} {} {}", &parts["conditions"], &parts["modal"], &parts["action"]).trim().to_owned()
        });
        let is_outside_code =
            |modal: &regex::Captures<'_>| sentence[..modal.get_match().start()].matches('`').count().is_multiple_of(2);
        let modal = MODAL.captures_iter(sentence).find(is_outside_code)?;
        let before = &sentence[..modal.get_match().start()];
        let after = sentence[modal.get_match().end()..].trim_start();
        let (preamble, system) = split_off_system(without_labels(before));
        let is_emphasis = modal.name("not").is_some() && starts_with_word(after, "only").is_some();
        let nobody = starts_with_word(system, "no")
            .filter(|rest| ["more", "less", "fewer"].iter().all(|it| starts_with_word(rest, it).is_none()));
        let action =
            format!("{}{}", if is_emphasis { "not " } else { "" }, after.trim_end_matches(['.', '!', ';', ' ']));
        let action = if sentence.starts_with(['"', '“']) {
            action.trim_end_matches(['"', '”', '.']).to_owned()
        } else {
            action
        };
        let mut statement = Self {
            pattern: Pattern::Ubiquitous,
            system: nobody.unwrap_or(without_article(system)).to_owned(),
            negated: (modal.name("not").is_some() && !is_emphasis) != nobody.is_some(),
            action,
            trigger: None,
            precondition: None,
            feature: None,
            unwanted_condition: None,
            preamble,
            loose_opening: None,
        };
        Some(match (statement.system.is_empty(), statement.action.contains(char::is_alphanumeric)) {
            (true, _) => {
                Err("it does not say which system SHALL do it; put a comma and the system after the condition")
            }
            (_, false) => Err("nothing follows SHALL; say what the system does, in the same sentence"),
            _ => statement.read_clauses().map(|()| statement),
        })
    }

    fn read_clauses(&mut self) -> Result<(), &'static str> {
        let preamble = self.preamble.clone();
        let keywords: Vec<_> = KEYWORD
            .captures_iter(&preamble)
            .filter_map(|it| Some((it.get(0)?.start(), it.get(1).or(it.get(2))?)))
            .collect();
        let ends = keywords.iter().skip(1).map(|(start, _)| *start).chain([preamble.len()]);
        if keywords.first().is_none_or(|(start, _)| *start > 0) {
            self.loose_opening = preamble.split(' ').next().filter(|word| !word.is_empty()).map(str::to_owned);
        }
        for ((_, keyword), end) in keywords.iter().zip(ends) {
            let word = keyword.as_str().to_lowercase();
            let clause = preamble[keyword.end()..end].trim_matches([' ', ',']);
            if clause.is_empty() {
                return Err("a condition is empty; say what follows WHEN, WHILE, WHERE or IF");
            }
            if !["when", "whenever", "while", "where", "if"].contains(&word.as_str()) {
                self.loose_opening = Some(keyword.as_str().to_owned());
            }
            let slot = match word.as_str() {
                "while" | "during" | "under" => &mut self.precondition,
                "where" => &mut self.feature,
                "if" => &mut self.unwanted_condition,
                _ => &mut self.trigger,
            };
            *slot = Some(slot.take().map_or(clause.to_owned(), |earlier| format!("{earlier}; {clause}")));
        }
        let found = [
            (self.trigger.is_some(), Pattern::EventDriven),
            (self.precondition.is_some(), Pattern::StateDriven),
            (self.feature.is_some(), Pattern::Optional),
            (self.unwanted_condition.is_some() || self.negated, Pattern::Unwanted),
        ];
        let found = found.into_iter().filter_map(|(is_found, pattern)| is_found.then_some(pattern));
        self.pattern = found.reduce(|_, _| Pattern::Complex).unwrap_or(Pattern::Ubiquitous);
        Ok(())
    }
}

fn opens_a_clause(text: &str) -> bool {
    KEYWORD.find(text).is_some_and(|keyword| keyword.start() == 0)
}

/// Drops a leading `REQ-7:` or `[MUST]`.
fn without_labels(mut text: &str) -> &str {
    while let Some(label) = LABEL.find(text).filter(|_| !opens_a_clause(text)) {
        text = &text[label.end()..];
    }
    text.trim_start_matches(['"', '“', ' '])
}

/// What follows `word`, if `text` starts with it.
fn starts_with_word<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    let (first, rest) = text.split_once(' ').unwrap_or((text, ""));
    first.eq_ignore_ascii_case(word).then_some(rest)
}

fn without_article(text: &str) -> &str {
    ["the", "a", "an"].iter().find_map(|article| starts_with_word(text, article)).unwrap_or(text)
}

/// The conditions, and the system. Some may follow it, as in `The pump, while it is dry, shall …`.
fn split_off_system(text: &str) -> (String, &str) {
    let aside = text.trim().strip_suffix(',').and_then(|text| text.rsplit_once(", "));
    let (text, aside) = aside
        .filter(|(before, _)| !split_at_system(before).1.is_empty())
        .unwrap_or((text.trim().trim_end_matches(','), ""));
    let (preamble, system) = split_at_system(text);
    let clauses = [preamble, if opens_a_clause(aside) { aside } else { "" }];
    (clauses.into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join(", "), system)
}

/// A `THEN` sets the system apart, or a comma or, failing those, the last `the`.
fn split_at_system(text: &str) -> (&str, &str) {
    static THEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^(.*\S)\s*,?\s+then,?\s+([^,]*)$"));
    static COMMA: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(.*),(?:\s+|$)(.*)$|^(.*\D),(\D.*)$"));
    static ARTICLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^(\S+\s+.*\S)\s+(the\s.*)$"));
    let halves = |regex: &Regex| {
        let parts = regex.captures(text)?;
        let mut found = parts.iter().skip(1).flatten().map(|part| part.as_str().trim_matches([' ', ',']));
        found.next().zip(found.next())
    };
    let text = text.trim();
    if opens_a_clause(text) {
        let comma = halves(&COMMA).filter(|(_, system)| !opens_a_clause(system));
        return halves(&THEN).or(comma).or_else(|| halves(&ARTICLE)).unwrap_or((text, ""));
    }
    halves(&COMMA).filter(|_| without_article(text) == text).unwrap_or(("", text))
}
