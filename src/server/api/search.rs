//! `?q=`, which finds groups by what people know of them. It takes what they may copy from the page, an alert or a selector.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Deserialize;

use crate::engine::GroupSummary;
use crate::objective::parse::query;
use crate::objective::{Matchers, Model};
use crate::telemetry::{ENVIRONMENT_LABELS, name};

/// A label with an operator and a value, or else a word. Values and words may be quoted.
const TERM: &str = r#"([\w.]+)\s*(=~|!~|!=|=)\s*("(?:[^"\\]|\\.)*"|[^\s,]*)|"([^"]*)"|([^\s{},·"]+)"#;

/// The labels that an alert has and its group has not. They are passed over, so that all of an alert's can be pasted.
const OF_ALERTS: [&str; 2] = ["alertname", "caused_by"];

/// A group must meet all its terms.
#[derive(Clone, Default, Deserialize)]
#[serde(from = "String")]
pub struct Search {
    terms: Vec<Term>,
    /// Why it can't be read. Then it finds nothing.
    pub problem: Option<String>,
}

#[derive(Clone)]
struct Term {
    /// Without one, any will do.
    label: Option<String>,
    value: Wanted,
    is_negated: bool,
}

/// Texts are in lower case.
#[derive(Clone)]
enum Wanted {
    Part(String),
    Whole(String),
    Pattern(Matchers),
}

impl From<String> for Search {
    fn from(text: String) -> Self {
        static TERMS: LazyLock<Regex> = LazyLock::new(|| Regex::new(TERM).expect("it is valid"));
        let terms =
            TERMS.captures_iter(&text).filter(|it| !it.get(1).is_some_and(|it| OF_ALERTS.contains(&it.as_str())));
        match terms.map(|it| Term::of(&it)).collect() {
            Ok(terms) => Self { terms, problem: None },
            Err(why) => Self { terms: Vec::new(), problem: Some(why) },
        }
    }
}

/// Without the brace that ends a selector.
fn unquoted(value: &str) -> String {
    let is_unbalanced = value.matches('}').count() > value.matches('{').count();
    let bare = value.strip_suffix('}').filter(|_| is_unbalanced).unwrap_or(value);
    let quoted = || bare.strip_prefix('"').map(|it| it.trim_end_matches('"').to_owned());
    quoted().map_or(bare.to_owned(), |plain| serde_json::from_str(bare).unwrap_or(plain))
}

impl Term {
    fn of(found: &Captures<'_>) -> Result<Self, String> {
        let [label, operator, value, phrase, word] =
            [1, 2, 3, 4, 5].map(|it| found.get(it).map_or("", |it| it.as_str()));
        if operator.is_empty() {
            return Ok(Self {
                label: None,
                value: Wanted::Part([phrase, word].concat().to_lowercase()),
                is_negated: false,
            });
        }
        let label = match name::normalize_label(label).to_lowercase() {
            label if ENVIRONMENT_LABELS.contains(&label.as_str()) => "environment".to_owned(),
            label => label,
        };
        let value = match unquoted(value) {
            pattern if operator.ends_with('~') => {
                let matchers = format!("{{{}}}", query::matcher("value", "=~", &pattern)).parse();
                Wanted::Pattern(matchers.map_err(|_| format!("`{pattern}` is not a regular expression"))?)
            }
            value => Wanted::Whole(value.to_lowercase()),
        };
        Ok(Self { label: Some(label), value, is_negated: operator.starts_with('!') })
    }

    /// `None` if none of them has its label.
    fn is_met_by<'a>(&self, labels: impl Iterator<Item = (&'a str, &'a str)>) -> Option<bool> {
        let own = labels.filter(|(label, _)| self.label.as_ref().is_none_or(|it| it.eq_ignore_ascii_case(label)));
        own.map(|(_, value)| self.value.is(value)).max()
    }
}

impl Wanted {
    fn is(&self, value: &str) -> bool {
        match self {
            Self::Part(part) => value.to_lowercase().contains(part),
            Self::Whole(whole) => value.to_lowercase() == *whole,
            Self::Pattern(matchers) => matchers.0.matches_with(|_| Some(value)),
        }
    }
}

impl Search {
    /// Keeps the groups of one requirement that are found. `intents` are its open ones.
    pub fn narrow(&self, model: &Model, intents: &[&str], groups: &mut Vec<GroupSummary>) {
        groups.retain(|_| self.problem.is_none());
        for term in &self.terms {
            let tags = model.tags().chain(model.keywords.iter().map(String::as_str)).map(|tag| ("tag", tag));
            let own = model.labels.iter().map(|(label, value)| (label.as_str(), value.as_str()));
            let intents = intents.iter().map(|id| ("intent", *id));
            let by_all = term.is_met_by(own.chain(tags).chain(intents).chain([("title", model.title.as_str())]));
            groups.retain(|it| {
                let labels = it.group.iter().map(|(label, value)| (label.as_str(), value.as_str()));
                let (metric, severity) = (model.objectives[it.objective].name.as_str(), it.severity.name());
                let by_own =
                    term.is_met_by(labels.chain([("metric", metric), ("state", severity), ("severity", severity)]));
                // As in PromQL, a label that is absent is empty.
                by_all.max(by_own).unwrap_or_else(|| term.value.is("")) != term.is_negated
            });
        }
    }
}
