//! The fields of a requirement that commands read, whatever else is wrong with its file.

use serde_json::Value;

use super::RequirementFile;
use crate::requirement::Key;
use crate::requirement::yaml::{self, Field};

/// An acceptance criterion.
#[derive(Clone, Debug)]
pub struct Criterion<'a> {
    pub text: &'a str,
    pub scenario: Option<&'a str>,
    pub is_testable: bool,
}

impl RequirementFile {
    /// The whole file, with numbers and flags typed.
    pub fn value(&self) -> std::io::Result<Value> {
        yaml::from_text(&self.text)
    }

    pub fn text_at(&self, path: &'static str) -> Option<&str> {
        self.root()?.get(path).text()
    }

    fn items(&self, path: &'static str) -> Vec<Field<'_>> {
        self.root().map(|root| root.get(path).items()).unwrap_or_default()
    }

    pub fn texts(&self, path: &'static str) -> Vec<&str> {
        self.items(path).iter().filter_map(Field::text).collect()
    }

    pub fn lines_at(&self, path: &'static str) -> Vec<String> {
        self.root().map(|root| root.get(path).lines()).unwrap_or_default()
    }

    /// The keys in a list that may also hold other text.
    pub fn keys(&self, path: &'static str) -> Vec<Key> {
        self.texts(path).into_iter().flat_map(|text| text.split([',', ' ', ':'])).filter_map(Key::parse).collect()
    }

    pub fn applies_to(&self) -> Vec<Key> {
        let mut keys = Vec::new();
        for key in [self.keys("non_functional.applies_to"), self.keys("related_requirements.applies_to")].concat() {
            if !keys.contains(&key) && self.key().as_ref() != Some(&key) {
                keys.push(key);
            }
        }
        keys
    }

    pub fn title(&self) -> &str {
        self.text_at("title").unwrap_or(self.stem())
    }

    /// A file that has none is at its first.
    pub fn version(&self) -> u32 {
        self.text_at("version").and_then(|version| version.parse().ok()).unwrap_or(1)
    }

    pub fn has_status(&self, status: &str) -> bool {
        self.text_at("status").is_some_and(|own| own.eq_ignore_ascii_case(status))
    }

    pub fn is_validated_in_production(&self) -> bool {
        self.root().and_then(|root| root.get("validated_by.production").flag()) == Some(true)
    }

    pub fn criteria(&self) -> Vec<Criterion<'_>> {
        let entries = self.items("acceptance_criteria").into_iter();
        let read = entries.filter_map(|entry| {
            Some(Criterion {
                text: entry.get("criterion").text().or(entry.text())?,
                scenario: entry.get("test_scenario").text(),
                is_testable: entry.get("testable").flag() == Some(true),
            })
        });
        read.collect()
    }
}
