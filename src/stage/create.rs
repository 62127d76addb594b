//! New requirements.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::change_set::{ChangeSet, message};
use super::sentence::{self, Understanding};
use crate::requirement::ears::Statement;
use crate::requirement::{Key, Type, single_spaced, template};

const MAX_TITLE_CHARS: usize = 200;

pub struct NewRequirement {
    pub kind: Type,
    pub domain: String,
    pub title: String,
    pub intent: Option<String>,
    /// Values for the template.
    pub known: Value,
}

impl NewRequirement {
    /// A domain that is named after a service, if its name can be made one.
    pub fn domain_of(service: &str) -> Option<String> {
        let own: String =
            service.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-").chars().take(15).collect();
        Some(own.trim_matches('-').to_owned()).filter(|own| Key::is_domain(own))
    }

    /// Takes its words from a sentence. An NFR takes its model too, and a data requirement its targets, if it has any.
    pub fn state(&mut self, sentence: &str) -> Result<Option<Understanding>> {
        let sentence = single_spaced(sentence);
        let statement =
            sentence::statement(&sentence).map_err(anyhow::Error::msg).context("this is not an EARS sentence")?;
        let understanding = match self.kind {
            Type::NonFunctional => Some(Understanding::of(&statement).context("this sentence can't be monitored")?),
            Type::Data => Understanding::of_data(&statement).ok(),
            Type::Functional | Type::BusinessRule => None,
        };
        let scenario = understanding.as_ref().map_or_else(|| scenario_of(&statement), Understanding::scenario);
        self.known["acceptance_criteria"] =
            json!([{"criterion": sentence, "testable": true, "test_scenario": scenario}]);
        self.known["description"] = json!(sentence);
        self.known["natural_language"] = json!(sentence);
        match &understanding {
            Some(it) if self.kind == Type::Data => self.known["quality_targets"] = it.quality_targets(),
            Some(it) => it.fields().into_iter().for_each(|(name, value)| self.known[name] = value),
            None => {}
        }
        if self.title.is_empty() {
            self.title = sentence.trim_end_matches('.').chars().take(MAX_TITLE_CHARS).collect();
        }
        Ok(understanding)
    }
}

fn scenario_of(statement: &Statement) -> String {
    let Statement { system, action, precondition, feature, trigger, unwanted_condition, .. } = statement;
    let given = precondition.clone().or(feature.clone()).unwrap_or(format!("the {system} is running"));
    let when = trigger.clone().or(unwanted_condition.clone()).unwrap_or(format!("the {system} is used"));
    format!(
        "Given {given}\nWhen {when}\nThen the {system} shall {}{action}\n",
        if statement.negated { "not " } else { "" }
    )
}

impl ChangeSet<'_> {
    pub fn add(&mut self, new: &NewRequirement) -> Result<Key> {
        let title = new.title.trim();
        ensure!(!title.is_empty(), "a requirement needs a title");
        let key = self.next_key(new.kind, &new.domain)?;
        let intent = new.intent.as_ref().map(|intent| self.link_from(intent, &key)).transpose()?;
        let comment = intent.as_ref().map_or("Created".to_owned(), |intent| format!("Created from {intent}"));
        let mut entry = self.history_entry(1, "created", &comment);
        if let Some(intent) = &intent {
            entry["intent"] = json!(intent);
        }
        let mut known = new.known.clone();
        known["title"] = title.into();
        known["now"] = json!(self.by.time);
        known["derived_from"] = json!(intent.as_slice());
        known["version_history"] = json!([entry]);
        let path = self.workspace.requirements.join(new.kind.folder()).join(format!("{key}.yml"));
        self.create(path, template::render(&key, &known)?);
        let origin = intent.iter().map(|intent| ("Intent", intent.as_str()));
        let trailers: Vec<_> = origin.chain([("Change-Type", "created"), ("Requirement", key.as_str())]).collect();
        self.message = message(&format!("create: Add {key}"), title, &trailers);
        Ok(key)
    }

    /// One past every key that a file, the index or an intent has ever named.
    fn next_key(&self, kind: Type, domain: &str) -> Result<Key> {
        let domain = domain.trim().to_uppercase();
        ensure!(
            Key::is_domain(&domain),
            "`{domain}` is not a domain; use 3 to 15 letters, digits or hyphens, starting with a letter"
        );
        let named = self.intents.all().flat_map(|intent| intent.requirements());
        let used = self.index.last_keys(&self.catalog).into_iter().chain(named);
        let last = used.filter(|key| key.kind() == kind && key.domain() == domain).map(|key| key.sequence()).max();
        let prefix = format!("REQ-{}-{domain}", kind.code());
        Key::parse(&format!("{prefix}-{:03}", last.unwrap_or_default() + 1))
            .with_context(|| format!("{prefix}-999 has been used, and keys are never reused; choose another domain"))
    }

    pub(super) fn history_entry(&self, version: u32, change_type: &str, comment: &str) -> Value {
        json!({"version": version, "timestamp": self.by.time, "author": self.by.author, "change_type": change_type, "comment": comment})
    }
}
