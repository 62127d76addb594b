//! `?q=`, which finds groups by what people know of them.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use crate::engine::{AlertScope, GroupSummary};
use crate::objective::Model;
use crate::telemetry::name;

/// A group must meet all of it.
#[derive(Clone, Default, Deserialize)]
#[serde(from = "String")]
pub struct Search {
    terms: Vec<Term>,
    scope: AlertScope,
}

#[derive(Clone)]
enum Term {
    /// In lower case. It may stand anywhere.
    Word(String),
    /// An empty value stands for any.
    Label { label: String, value: String, is_negated: bool },
}

impl From<String> for Search {
    fn from(text: String) -> Self {
        static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"(?:"[^"]*"|\S)+"#).expect("it is valid"));
        if let Some(matchers) = text.trim_start().starts_with('{').then(|| text.trim().parse().ok()).flatten() {
            return Self { terms: Vec::new(), scope: AlertScope { matchers: Some(matchers), ..AlertScope::default() } };
        }
        let words = WORD.find_iter(&text).map(|it| it.as_str().trim_end_matches(',').replace('"', ""));
        Self { terms: words.map(|word| Term::of(&word)).collect(), scope: AlertScope::default() }
    }
}

impl Term {
    fn of(word: &str) -> Self {
        let Some((label, value)) = word.split_once('=') else { return Self::Word(word.to_lowercase()) };
        let (label, is_negated) = label.strip_suffix('!').map_or((label, false), |label| (label, true));
        Self::Label { label: name::normalize_label(label), value: value.to_lowercase(), is_negated }
    }

    fn is_met_by<'a>(&self, mut labels: impl Iterator<Item = (&'a str, &'a str)>) -> bool {
        match self {
            Self::Word(word) => labels.any(|(_, value)| value.to_lowercase().contains(word)),
            Self::Label { label, value, .. } => labels.any(|(own, own_value)| {
                own.eq_ignore_ascii_case(label) && (value.is_empty() || own_value.to_lowercase() == *value)
            }),
        }
    }
}

impl Search {
    /// Keeps the groups of one requirement that are found. `intents` are its open ones.
    pub fn narrow(&self, model: &Model, intents: &[&str], groups: &mut Vec<GroupSummary>) {
        let metric = |it: &GroupSummary| model.objectives[it.objective].name.as_str();
        for term in &self.terms {
            let tags = model.tags().chain(model.keywords.iter().map(String::as_str)).map(|tag| ("tag", tag));
            let own = model.labels.iter().map(|(label, value)| (label.as_str(), value.as_str()));
            let intents = intents.iter().map(|id| ("intent", *id));
            let is_met_by_all = term.is_met_by(own.chain(tags).chain(intents).chain([("title", model.title.as_str())]));
            groups.retain(|it| {
                let labels = it.group.iter().map(|(label, value)| (label.as_str(), value.as_str()));
                let others = [("metric", metric(it)), ("state", it.severity.name())];
                (is_met_by_all || term.is_met_by(labels.chain(others)))
                    != matches!(term, Term::Label { is_negated: true, .. })
            });
        }
        groups.retain(|it| self.scope.covers(model, metric(it), &it.group));
    }
}
