//! From an approved intent to work.

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde_json::{Value, json};

use super::{ChangeSet, Feedback, NewRequirement, Revision};
use crate::intent::{Stored, items};
use crate::requirement::{Assignment, Key, RequirementFile, Type};

/// For an intent that names none.
const DEFAULT_DOMAIN: &str = "GENERAL";

pub enum Derivation {
    /// A draft of its own. It is functional by default: a second model of the same metric would page twice.
    Draft { kind: Option<Type>, domain: Option<String> },
    /// A new version of the requirement that was breached.
    Refinement(Vec<Assignment>),
}

#[derive(Debug, Serialize)]
pub struct Derived {
    pub key: Key,
    /// False if an earlier run has made it.
    pub changed: bool,
}

impl ChangeSet<'_> {
    pub fn derive(&mut self, id: &str, derivation: &Derivation) -> Result<Derived> {
        let intent = self.intents.find(id)?.clone();
        let id = intent.id();
        let earlier =
            self.catalog.all().filter(|file| is_result(file, &intent, derivation)).find_map(RequirementFile::key);
        if let Some(key) = earlier {
            let assignments = if let Derivation::Refinement(assignments) = derivation { &assignments[..] } else { &[] };
            let is_repeat = self.hold_already(&key, assignments);
            ensure!(
                is_repeat,
                "{key} has been refined for {id} already; change it further with `homeostat req refine`"
            );
            if !intent.has_status("rejected") {
                self.link_from(id, &key)?;
            }
            return Ok(Derived { key, changed: false });
        }
        let is_approved = intent.has_status("approved") || intent.has_status("in_progress");
        ensure!(
            is_approved,
            "{id} is {}, and only an approved intent becomes work; see `homeostat intent approve`",
            intent.status()
        );
        let key = match derivation {
            Derivation::Draft { kind, domain } => self.add(&NewRequirement {
                kind: kind.unwrap_or(Type::Functional),
                domain: domain.clone().unwrap_or_else(|| domain_of(&intent)),
                title: intent.title().to_owned(),
                intent: Some(id.to_owned()),
                known: known_from(&intent),
            })?,
            Derivation::Refinement(assignments) => {
                let key = intent.requirement.clone().with_context(|| {
                    format!("{id} names no breached requirement; use `homeostat req refine KEY --from {id}`")
                })?;
                let issue = intent.evidence().first().map_or(intent.title().to_owned(), String::clone);
                let revision = Revision {
                    comment: format!("Refined after {id}: {}", intent.title()),
                    assignments: assignments.clone(),
                    feedback: Some(Feedback { stage: "runtime".into(), agent: Some("homeostat".into()), issue }),
                    intent: Some(id.to_owned()),
                };
                self.refine(&key, &revision).map(|_| key)?
            }
        };
        Ok(Derived { key, changed: true })
    }

    /// Whether making these assignments again would be only a repeat.
    fn hold_already(&self, key: &Key, assignments: &[Assignment]) -> bool {
        assignments.is_empty()
            || self.open(key).is_ok_and(|file| assignments.iter().all(|it| it.holds_in(&file.editor)))
    }
}

fn is_result(file: &RequirementFile, intent: &Stored, derivation: &Derivation) -> bool {
    let history = file.root().map(|root| root.get("version_history").items()).unwrap_or_default();
    let changes: Vec<_> =
        history.iter().filter(|entry| entry.get("intent").is(intent.id())).map(|it| it.get("change_type")).collect();
    let Some(key) = file.key() else { return false };
    match derivation {
        Derivation::Refinement(_) => !changes.is_empty() && intent.requirement == Some(key),
        Derivation::Draft { kind, domain } => {
            let was_only_refined = !changes.is_empty() && !changes.iter().any(|change| change.is("created"));
            let is_as_asked = kind.is_none_or(|it| it == key.kind())
                && domain.as_ref().is_none_or(|it| it.eq_ignore_ascii_case(key.domain()));
            is_as_asked
                && !was_only_refined
                && intent.requirement != Some(key)
                && file.texts("derived_from").contains(&intent.id())
        }
    }
}

fn domain_of(intent: &Stored) -> String {
    let in_id = intent.id().split('-').nth(1).filter(|part| Key::is_domain(part));
    let named = intent.value()["domain"].as_str().or(intent.requirement.as_ref().map(Key::domain));
    named.or(in_id).unwrap_or(DEFAULT_DOMAIN).to_owned()
}

/// The template's values, as far as the intent has them.
fn known_from(intent: &Stored) -> Value {
    let value = intent.value();
    let id = intent.id();
    let mut known = json!({"relates_to": intent.affected()});
    let priority = value["classification"]["priority"].as_str().or(value["priority"].as_str()).map(str::to_lowercase);
    if let Some(priority) = priority.filter(|it| ["critical", "high", "medium", "low"].contains(&it.as_str())) {
        known["priority"] = priority.into();
    }
    if let Some(description) = value["description"].as_str().filter(|text| !text.trim().is_empty()) {
        known["description"] = description.into();
        known["natural_language"] = description.into();
    }
    let criterion = |it: &Value| match it {
        Value::Object(_) if it["criterion"].is_string() => it.clone(),
        other => json!({"criterion": crate::intent::in_a_line(other), "testable": true}),
    };
    let criteria: Vec<_> = match &value["acceptance_criteria"] {
        only @ (Value::String(_) | Value::Object(_)) => vec![criterion(only)],
        list => items(list).iter().map(criterion).collect(),
    };
    if !criteria.is_empty() {
        known["acceptance_criteria"] = criteria.into();
    }
    let Some(breached) = &intent.requirement else { return known };
    let incident = &value["incident"];
    known["evidence"] = json!({
        "intent": id,
        "requirement": breached,
        "severity": incident["severity"],
        "started_at": incident["started_at"],
        "deviations": incident["deviations"],
        "code": items(&incident["affected_code"]),
        "tests": items(&incident["affected_tests"]),
    });
    known["actors"] = json!([
        {"name": "Engineer", "role": "Finds the cause, and removes it"},
        {"name": "Homeostat", "role": format!("Judges {breached}, and records the recovery in {id}")},
    ]);
    let steps = [
        "Find the cause, starting from the evidence".to_owned(),
        "Remove it, with a test that fails without the change".to_owned(),
        format!("Release the change, and wait until {breached} is met"),
        format!("Complete {id}"),
    ];
    known["normal_flow"] = (1..).zip(steps).map(|(step, action)| json!({"step": step, "action": action})).collect();
    let input =
        |metric| json!({"name": metric, "type": "metric", "validation": format!("Within the limits of {breached}")});
    known["data_inputs"] = items(&incident["metrics"]).iter().map(input).collect();
    known["error_handling"] =
        json!([{"error": "The breach goes on, or comes back", "response": format!("{id} records it, and stays open")}]);
    known
}
