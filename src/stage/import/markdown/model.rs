//! One model from all the sentences of a requirement that state a limit.

use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use serde_json::{Value, json};

use super::blocks::has_modal;
use super::shortened;
use crate::objective::ParseError;
use crate::requirement::{Catalog, Key, RequirementFile, Type, template};
use crate::stage::NewRequirement;
use crate::{objective, pattern};

/// Whether a person would take it for a limit, so that its absence from the model needs a reason.
pub fn seems_a_limit(text: &str) -> bool {
    static LIMIT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i)(?:[<>≤≥]=?|\b(?:within|under|below|above|than|least|most|exceeds?|exceeding|up to|max\w*|min\w*)",
            r"(?: of)?) ?~?[0-9]|[0-9] ?%|[0-9] ?(?:ms|milliseconds)\b|[0-9]\+? (?:concurrent|simultaneous)",
        ))
    });
    LIMIT.is_match(text)
}

/// The template's values for one sentence.
pub fn read_as(kind: Type, sentence: &str) -> Result<Value> {
    let mut new = NewRequirement { kind, domain: String::new(), title: String::new(), intent: None, known: json!({}) };
    new.state(sentence)?;
    Ok(new.known)
}

#[derive(Default)]
pub struct StatedModel {
    /// The values of the first sentence with a limit, whose category and window are the model's.
    first: Value,
    metrics: Vec<Value>,
    pub unread: Vec<(usize, String)>,
}

impl StatedModel {
    /// `subject` is what a bare target such as `< 200 ms` is about.
    pub fn read(&mut self, line: usize, text: &str, subject: &str) {
        static QUANTITY: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"(?i)[0-9][km]?\+? ?(?:s\b|sec|min|hour|percent|[rqt]ps|\w+(?: \w+)?(?: per |/))")
        });
        let is_sentence = has_modal(text);
        let may_limit = seems_a_limit(text) || (is_sentence && QUANTITY.is_match(text));
        if !may_limit {
            return;
        }
        let whole = format!("{} {text}", if is_sentence { "" } else { subject });
        let text = whole.trim();
        let outcome = as_sentence(text).and_then(|sentence| self.add(text, &sentence));
        if let Some(why) = outcome.err().filter(|_| seems_a_limit(text)) {
            // The remedy is for a command line.
            let why = why.downcast_ref::<ParseError>().map_or(why.root_cause().to_string(), |it| it.message.clone());
            self.unread.push((line, format!("\"{}\" is not monitored: {why}", shortened(text))));
        }
    }

    fn add(&mut self, text: &str, sentence: &str) -> Result<()> {
        let values = read_as(Type::NonFunctional, sentence)?;
        let mut metrics = self.metrics.clone();
        let first = if self.first.is_null() { &values } else { &self.first };
        for mut metric in values["metrics"].as_array().cloned().context("it gives no metric")? {
            metric["description"] = text.into();
            if values["measurement_window"] != first["measurement_window"] && metric["telemetry"]["window"].is_null() {
                metric["telemetry"]["window"] = values["measurement_window"].clone();
            }
            let namesake = metrics.iter().find(|other| other["name"] == metric["name"]);
            match namesake.map(|other| (other, ["threshold", "measurement"].iter().all(|it| other[it] == metric[it]))) {
                Some((_, true)) => continue,
                Some((other, false)) => metric["name"] = name_apart(&metric, other, &metrics)?.into(),
                None => {}
            }
            metrics.push(metric);
        }
        let model = Self { first: first.clone(), metrics, unread: Vec::new() };
        model.check()?;
        (self.first, self.metrics) = (model.first, model.metrics);
        Ok(())
    }

    /// A model that can't be compiled would have the whole import refused.
    fn check(&self) -> Result<()> {
        let mut values = json!({});
        self.write_to(&mut values);
        let key = Key::try_from("REQ-NFR-ANY-001".to_owned()).map_err(anyhow::Error::msg)?;
        let file = RequirementFile::parse(format!("{key}.yml").into(), template::render(&key, &values)?);
        match objective::compile(&Catalog { files: vec![file], archived: Vec::new() }).errors().next() {
            Some(error) => bail!("{}", error.message),
            None => Ok(()),
        }
    }

    pub fn write_to(&self, values: &mut Value) {
        if !self.metrics.is_empty() {
            values["metrics"] = json!(self.metrics);
            for name in ["category", "measurement_window"] {
                values[name] = self.first[name].clone();
            }
        }
    }
}

/// `Search latency: < 200 ms` says what a sentence would, and is read as one.
fn as_sentence(text: &str) -> Result<String> {
    static COMPARISON: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)^[a-z][^<>≤≥]{0,60}[<>≤≥]=? ?[0-9][0-9.,]* ?(?:%|(?:ms|s|[kmg]i?b|[rqt]ps)\b|sec|min|hour|milli|\w+/)",
        )
    });
    if has_modal(text) {
        return Ok(text.to_owned());
    }
    ensure!(COMPARISON.is_match(text), "it has no SHALL, and is no comparison such as \"p95 latency < 200 ms\"");
    Ok(format!("The system shall keep {}", text.replace(": ", " ")))
}

/// Two sentences may limit two things of one name. A word that only the later one has tells them apart.
fn name_apart(metric: &Value, namesake: &Value, all: &[Value]) -> Result<String> {
    let words = |metric: &Value| -> Vec<String> {
        let text = metric["description"].as_str().unwrap_or_default().to_lowercase();
        let words = text.split(|c: char| !c.is_alphanumeric());
        words
            .filter(|it| it.len() > 3 && it.bytes().all(|byte| byte.is_ascii_alphabetic()))
            .map(str::to_owned)
            .collect()
    };
    let name = metric["name"].as_str().unwrap_or_default();
    let shared = words(namesake);
    let own = words(metric).into_iter().filter(|word| !shared.contains(word) && !name.contains(word.as_str()));
    let mut names = own
        .filter(|word| !["when", "while", "where", "then", "shall"].contains(&word.as_str()))
        .map(|word| format!("{word}_{name}"));
    names
        .find(|name| all.iter().all(|other| other["name"] != *name))
        .with_context(|| format!("an earlier sentence gives `{name}` another limit"))
}
