//! An intent on disk, the monitor's or a person's.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::Value;

use super::deviation::{items, time_in};
use super::document::SOURCE_TYPE;
use crate::requirement::edit::{Editor, OpenFile};
use crate::requirement::{Key, yaml};
use crate::telemetry::Time;

/// One file, as it was when last read.
#[derive(Clone)]
pub struct Stored {
    pub path: PathBuf,
    /// The requirement that it is the monitor's intent for.
    pub requirement: Option<Key>,
    /// Which of that requirement's subjects it is for.
    pub(super) digest: Option<String>,
    /// Its contents, or why they can't be read.
    pub contents: Result<Value, String>,
}

impl Stored {
    /// `was_for` is the requirement that it had when it was last read.
    pub fn read(path: &Path, was_for: Option<Key>) -> Self {
        let text = yaml::read_text(path).map_err(|error| error.to_string());
        let parsed = text.clone().and_then(|text| Editor::new(text).map_err(|error| error.to_string()));
        let contents = parsed
            .map(|file| file.value().clone())
            .and_then(|value| if value.is_object() { Ok(value) } else { Err("it holds no intent".to_owned()) });
        let requirement = match &contents {
            Ok(intent) if intent["source"]["type"] == SOURCE_TYPE => {
                [&intent["incident"]["requirement"], &intent["incident"]["affected_requirements"][0]]
                    .into_iter()
                    .find_map(|key| Key::parse(key.as_str()?))
            }
            Ok(_) => None,
            // It may well be open, so whose it is must be known even now.
            Err(_) => was_for.or_else(|| {
                let (_, listed) =
                    text.as_ref().ok().filter(|text| text.contains(SOURCE_TYPE))?.split_once("incident:")?;
                listed.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').find_map(Key::parse)
            }),
        };
        let digest = match &contents {
            Ok(intent) => intent["incident"]["subject"].as_str(),
            Err(_) => text.as_deref().ok().and_then(digest_in),
        };
        Self { path: path.to_owned(), requirement, digest: digest.map(str::to_owned), contents }
    }

    pub fn id(&self) -> &str {
        self.contents.as_ref().ok().and_then(|intent| intent["id"].as_str()).unwrap_or(stem_of(&self.path))
    }

    /// Other YAML may lie in the folder too.
    pub fn is_intent(&self) -> bool {
        let is_named_so = [self.id(), stem_of(&self.path)].iter().any(|name| name.to_uppercase().starts_with("INT-"));
        is_named_so || self.requirement.is_some() || ["id", "title"].iter().all(|key| self.value()[key].is_string())
    }

    /// Null if it can't be read.
    pub fn value(&self) -> &Value {
        self.contents.as_ref().unwrap_or(&Value::Null)
    }

    pub fn open(&self) -> anyhow::Result<OpenFile> {
        OpenFile::read(&self.path).with_context(|| format!("can't edit {}", self.path.display()))
    }

    pub fn title(&self) -> &str {
        self.value()["title"].as_str().filter(|title| !title.trim().is_empty()).unwrap_or(self.id())
    }

    /// One that states none is a draft.
    pub fn status(&self) -> String {
        self.value()["status"].as_str().unwrap_or("draft").trim().to_lowercase()
    }

    /// Whether it is the monitor's, and that has not seen the requirement recover.
    pub fn is_unresolved(&self) -> bool {
        self.requirement.is_some() && time_in(&self.value()["incident"]["resolved_at"]).is_none()
    }

    /// Whether both are the monitor's, for one subject.
    pub fn has_subject_of(&self, other: &Self) -> bool {
        self.requirement.is_some() && (&self.requirement, &self.digest) == (&other.requirement, &other.digest)
    }

    pub fn affected(&self) -> Vec<Key> {
        keys_in(&self.value()["incident"]["affected_requirements"])
    }

    pub fn derived(&self) -> Vec<Key> {
        keys_in(&self.value()["derived_requirements"])
    }

    /// All that it names, once each.
    pub fn requirements(&self) -> impl Iterator<Item = Key> + use<> {
        BTreeSet::from_iter([self.affected(), self.derived()].concat()).into_iter()
    }

    /// Each deviation in a sentence.
    pub fn evidence(&self) -> Vec<String> {
        let sentence = |entry: &Value| {
            let [metric, level, observed, since] =
                ["metric", "level", "observed", "started_at"].map(|it| in_a_line(&entry[it]));
            let [operator, value, unit] = ["operator", "value", "unit"].map(|it| in_a_line(&entry["threshold"][it]));
            let is_known = |key: &str| !entry[key].is_null() && (key != "worst" || entry[key] != entry["observed"]);
            let more = [
                ("worst", "at worst"),
                ("duration", "it lasted"),
                ("bad_events", "bad events:"),
                ("end_reason", "it ended as"),
            ];
            let more = more
                .iter()
                .filter(|(key, _)| is_known(key))
                .map(|(key, words)| format!("; {words} {}", in_a_line(&entry[key])));
            format!("{metric} was {level} at {observed} from {since}, against a target of {operator} {value} {unit}")
                + &String::from_iter(more)
        };
        items(&self.value()["incident"]["deviations"]).iter().map(sentence).collect()
    }

    pub fn has_status(&self, status: &str) -> bool {
        self.contents.is_ok() && self.status().eq_ignore_ascii_case(status)
    }

    /// A status that nobody knows counts as open, because a second intent would be a double.
    pub fn is_open(&self) -> bool {
        self.contents.is_ok() && !self.has_status("completed") && !self.has_status("rejected")
    }

    /// When it was rejected: by its history, or when that was seen, or else by its last update.
    pub(super) fn rejected_at(&self, seen_at: Option<Time>) -> Option<Time> {
        let intent = self.contents.as_ref().ok().filter(|_| self.has_status("rejected"))?;
        let rejection = items(&intent["status_history"]).iter().rfind(|entry| is_status(&entry["status"], "rejected"));
        rejection.and_then(|entry| time_in(&entry["timestamp"])).or(seen_at).or_else(|| time_in(&intent["updated_at"]))
    }
}

pub(super) fn stem_of(path: &Path) -> &str {
    path.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
}

/// For a text that does not parse.
fn digest_in(text: &str) -> Option<&str> {
    let value = text.lines().find_map(|line| line.trim_start().strip_prefix("subject:"))?;
    value.split(|c: char| !c.is_ascii_hexdigit()).find(|word| word.len() == 16)
}

fn is_status(value: &Value, status: &str) -> bool {
    value.as_str().is_some_and(|text| text.trim().eq_ignore_ascii_case(status))
}

pub(super) fn keys_in(list: &Value) -> Vec<Key> {
    items(list).iter().chain([list]).filter_map(Value::as_str).filter_map(Key::parse).collect()
}

/// Without quotes, `Login: under a second` is a mapping, and is put together again.
pub fn in_a_line(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) => number.as_f64().unwrap_or_default().to_string(),
        Value::Object(entries) => {
            entries.iter().map(|(key, it)| format!("{key}: {}", in_a_line(it))).collect::<Vec<_>>().join(", ")
        }
        other => other.to_string(),
    }
}
