//! Rules for requirements of every type.

use super::{expect, quoted};
use crate::requirement::Severity::{Error, Warning};
use crate::requirement::template::PLACEHOLDER;
use crate::requirement::yaml::Field;
use crate::requirement::{Key, Problems, RequirementFile, Type, nearest};

const PRIORITIES: [&str; 4] = ["critical", "high", "medium", "low"];
const STATUSES: [&str; 5] = ["draft", "approved", "implemented", "validated", "deprecated"];
const CHOICES: [(&str, &[&str]); 2] = [("priority", &PRIORITIES), ("status", &STATUSES)];

pub fn check(file: &RequirementFile, root: &Field<'_>, problems: &mut Problems) {
    identity(file, root, problems);
    for (name, example) in [("title", "Checkout answers within 300 ms"), ("description", "What is needed, and why")] {
        if expect(problems, Error, "required", root, name, example) && root.get(name).text().is_none() {
            problems.error("required", root.get(name).span(), format!("`{name}` must be text"), "put it in quotes");
        }
    }
    for (name, choices) in CHOICES {
        if !is_misspelled(root, name, problems) {
            one_of(root, name, choices, problems);
        }
    }
    let version = root.get("version");
    if expect(problems, Error, "required", root, "version", "1")
        && version.text().and_then(|text| text.parse::<std::num::NonZeroU32>().ok()).is_none()
    {
        problems.error(
            "version",
            version.span(),
            format!("{} is not a version", quoted(&version)),
            "use 1, 2, 3 and so on",
        );
    }
    let history = root.get("version_history").items().into_iter().map(|entry| entry.get("timestamp"));
    for timestamp in [root.get("created_at"), root.get("updated_at")].into_iter().chain(history).filter(Field::exists) {
        if !timestamp.text().is_some_and(is_utc_timestamp) {
            let message = format!("{} is not an ISO 8601 time in UTC", quoted(&timestamp));
            problems.error("timestamp", timestamp.span(), message, "write it like 2026-03-02T10:00:00Z");
        }
    }
    criteria(root, problems);
    if !root.get("status").is("draft") {
        placeholders(root, problems);
    }
}

/// A missing status or priority has a default. A misspelled one may make a draft page, or send a page elsewhere.
pub fn check_for_monitoring(file: &RequirementFile, root: &Field<'_>, problems: &mut Problems) {
    if file.key().is_none() && expect(problems, Error, "required", root, "id", "REQ-NFR-PERF-001") {
        bad_key(&root.get("id"), problems);
    }
    for (name, choices) in CHOICES {
        if !is_misspelled(root, name, problems) && root.get(name).is_given() {
            one_of(root, name, choices, problems);
        }
    }
}

/// Reports a key that is one letter away from `name`, and stands in its place.
fn is_misspelled(root: &Field<'_>, name: &'static str, problems: &mut Problems) -> bool {
    let is_near = |entry: &Field<'_>| nearest(entry.name, [name]).is_some_and(|(_, distance)| distance <= 1);
    let Some(entry) = root.entries().find(is_near).filter(|_| !root.get(name).exists()) else { return false };
    problems.error(
        name,
        entry.name_span(),
        format!("`{}` has no effect", entry.name),
        format!("did you mean `{name}`?"),
    );
    true
}

fn placeholders(field: &Field<'_>, problems: &mut Problems) {
    if field.text().is_some_and(|text| text.split(':').next() == Some(PLACEHOLDER)) {
        let message = format!("`{}` has not been filled in, and this is no longer a draft", field.name);
        problems.warning("placeholder", field.span(), message, "write it, or remove it");
    }
    let items = if field.is_list() { field.items() } else { Vec::new() };
    for inner in field.entries().chain(items) {
        placeholders(&inner, problems);
    }
}

fn identity(file: &RequirementFile, root: &Field<'_>, problems: &mut Problems) {
    let id = root.get("id");
    let kind = root.get("type");
    let domain = root.get("domain");
    let sequence = root.get("sequence");
    let key = file.key();
    if expect(problems, Error, "required", root, "id", "REQ-NFR-PERF-001") {
        match &key {
            Some(key) if id.text() != Some(key.as_str()) => {
                problems.error("key-format", id.span(), "a key is written in upper case", format!("write {key}"));
            }
            Some(key) if key.sequence() == 0 || key.domain().len() < 2 => bad_key(&id, problems),
            Some(_) => {}
            None => bad_key(&id, problems),
        }
    }
    if let Some(key) = key.as_ref().filter(|key| file.stem() != key.as_str()) {
        let message = format!("the file's name does not match its id {key}");
        problems.error("file-name", id.span(), message, format!("rename the file to {key}.yml"));
    }
    if expect(problems, Error, "required", root, "type", "NFR") {
        if kind.text().and_then(Type::parse).is_none() {
            problems.error("type", kind.span(), format!("{} is not a type", quoted(&kind)), "use F, NFR, DATA or BR");
        } else {
            agrees(&kind, key.as_ref(), |key| key.kind().code().to_owned(), problems);
        }
    }
    if expect(problems, Error, "required", root, "domain", "PERF") {
        if domain.text().is_some_and(Key::is_domain) {
            agrees(&domain, key.as_ref(), |key| key.domain().to_owned(), problems);
        } else {
            let remedy = "use 3 to 15 capital letters, digits or hyphens, starting with a letter";
            problems.error("domain", domain.span(), format!("{} is not a domain", quoted(&domain)), remedy);
        }
    }
    if sequence.is_given() && sequence.text().and_then(|text| text.parse().ok()) != key.as_ref().map(Key::sequence) {
        agrees(&sequence, key.as_ref(), |key| key.sequence().to_string(), problems);
    }
}

fn bad_key(id: &Field<'_>, problems: &mut Problems) {
    let remedy = "use REQ-{F|NFR|DATA|BR}-{DOMAIN}-{001 to 999}, as in REQ-NFR-PERF-001";
    problems.error("key-format", id.span(), format!("{} is not a requirement key", quoted(id)), remedy);
}

fn agrees(field: &Field<'_>, key: Option<&Key>, part: impl Fn(&Key) -> String, problems: &mut Problems) {
    if let Some(key) = key.filter(|key| !field.is(&part(key))) {
        let message = format!("`{}` does not agree with the id {key}", field.name);
        problems.error("key-mismatch", field.span(), message, format!("write `{}: {}`", field.name, part(key)));
    }
}

fn is_utc_timestamp(text: &str) -> bool {
    text.parse::<jiff::Timestamp>().is_ok() && ["Z", "z", "+00:00", "+0000"].iter().any(|zone| text.ends_with(zone))
}

fn one_of(root: &Field<'_>, name: &'static str, choices: &[&str], problems: &mut Problems) {
    let field = root.get(name);
    if expect(problems, Error, "required", root, name, choices[1]) && !choices.iter().any(|choice| field.is(choice)) {
        let remedy = format!("use one of: {}", choices.join(", "));
        problems.error(name, field.span(), format!("{} is not a {name}", quoted(&field)), remedy);
    }
}

fn criteria(root: &Field<'_>, problems: &mut Problems) {
    let example = "[{criterion: …, testable: true, test_scenario: …}]";
    let criteria = root.get("acceptance_criteria");
    if expect(problems, Error, "criteria", root, "acceptance_criteria", example) && !criteria.is_list() {
        return problems.error(
            "criteria",
            criteria.span(),
            "`acceptance_criteria` must be a list",
            format!("write {example}"),
        );
    }
    for entry in criteria.items() {
        if !entry.is_map() {
            let remedy = "start it with `- criterion:`, and add `testable` and `test_scenario`";
            problems.error("criteria", entry.span(), "a criterion must be a mapping", remedy);
            continue;
        }
        expect(problems, Error, "criteria", &entry, "criterion", "p95 stays below 300 ms");
        if entry.get("testable").flag() != Some(true) {
            let remedy = "word it so that a test can decide it, and set `testable: true`";
            problems.warning("testable", entry.get("testable").span(), "this criterion is not marked testable", remedy);
        }
        expect(problems, Warning, "test-scenario", &entry, "test_scenario", "Given … When … Then …");
    }
}
