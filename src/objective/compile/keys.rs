//! Where each key that changes a verdict belongs. A misspelled or misplaced one would be skipped
//! in silence, so it is an error.

use crate::objective::ParseError;
use crate::requirement::yaml::Field;
use crate::requirement::{Problems, nearest};

pub const TELEMETRY_KEYS: [&str; 22] = [
    "select",
    "good",
    "bad",
    "aggregate",
    "combine",
    "by",
    "incident_per",
    "unit",
    "window",
    "for",
    "clear_after",
    "no_data",
    "alert",
    "trust_estimates",
    "query",
    "budget",
    "backend",
    "divide_by",
    "satisfied",
    "relative_to",
    "attribute",
    "overrides",
];
/// These are at home in too many places to be taken for strays.
const COMMON_WORDS: [&str; 7] = ["unit", "query", "budget", "backend", "attribute", "satisfied", "overrides"];

/// Each mapping of the model, and the keys that belong in it.
const HOMES: [(&str, &[&str]); 11] = [
    ("non_functional", &["homeostasis", "measurement_criteria", "applies_to"]),
    ("homeostasis", &["target_state", "deviation_response"]),
    ("deviation_response", &["on_warning"]),
    ("validation", &["production_validation"]),
    ("production_validation", &["alert_conditions"]),
    ("target_state", &["acceptable_range", "measurement_window", "evaluation_frequency"]),
    ("metrics", &["threshold", "telemetry"]),
    ("measurement", &["sample_size"]),
    ("measurement_criteria", &["sample_size", "aggregation"]),
    ("acceptable_range", &["warning", "critical"]),
    ("telemetry", &TELEMETRY_KEYS),
];

/// Checks a mapping that may also hold keys of its author's own.
pub fn check_open(mapping: &Field<'_>, problems: &mut Problems) {
    // Words such as `critical` and `window` are ordinary ones in a description of a response or a test.
    let is_prose =
        matches!(mapping.name, "deviation_response" | "validation" | "production_validation" | "non_functional");
    let homes = || HOMES.iter().filter(|(home, _)| !(is_prose && matches!(*home, "acceptable_range" | "telemetry")));
    let belongs = |key: &str| homes().any(|(home, keys)| *home == mapping.name && keys.contains(&key));
    for entry in mapping.entries().filter(|entry| !belongs(entry.name)) {
        let is_near_in_length = |key: &&str| key.len().abs_diff(entry.name.chars().count()) <= 2;
        let keys = homes().flat_map(|(_, keys)| keys.iter().copied()).filter(is_near_in_length);
        let resembled = nearest(entry.name, keys.filter(|key| !COMMON_WORDS.contains(key)));
        let Some((key, _)) = resembled.filter(|(key, distance)| *distance <= (key.len().saturating_sub(5) / 2).min(2))
        else {
            continue;
        };
        let remedy = match homes().find(|(_, keys)| keys.contains(&key)).map_or("", |(home, _)| home) {
            _ if belongs(key) => format!("did you mean `{key}`?"),
            "metrics" => format!("put `{key}` in an entry of `metrics`"),
            home => format!("put `{key}` under `{home}`"),
        };
        let message = format!("`{}` has no effect under `{}`", entry.name, mapping.name);
        problems.error("unknown-key", entry.name_span(), message, remedy);
    }
}

/// Checks that no part of the model has slipped out to the top of the file.
pub fn check_root(root: &Field<'_>, problems: &mut Problems) {
    for entry in root.entries() {
        let homes = HOMES
            .iter()
            .filter(|(home, _)| matches!(*home, "non_functional" | "target_state" | "production_validation"));
        for (home, _) in homes.filter(|(_, keys)| keys.contains(&entry.name)) {
            let message = format!("`{}` has no effect at the top of the file", entry.name);
            problems.error("unknown-key", entry.name_span(), message, format!("put it under `{home}`"));
        }
    }
}

/// Checks a mapping that may hold only `keys`.
pub fn check_closed(mapping: &Field<'_>, keys: &[&str], problems: &mut Problems) {
    if mapping.is_given() && !mapping.is_map() {
        let remedy = format!("give it keys from: {}", keys.join(", "));
        problems.error("unknown-key", mapping.span(), format!("`{}` must be a mapping", mapping.name), remedy);
    }
    for entry in mapping.entries().filter(|entry| !keys.contains(&entry.name)) {
        let remedy = match nearest(entry.name, keys.iter().copied()) {
            _ if entry.name.starts_with(|c: char| c.is_ascii_digit()) => {
                "between braces, a number with a comma needs quotes".to_owned()
            }
            Some((key, _)) => format!("did you mean `{key}`?"),
            None => "remove it".to_owned(),
        };
        problems.error(
            "unknown-key",
            entry.name_span(),
            format!("`{}` has no key `{}`", mapping.name, entry.name),
            remedy,
        );
    }
}

/// Reads a field that may be absent, and reports it if it is there but can't be read.
pub fn read<'a, T>(
    field: &Field<'a>,
    code: &'static str,
    problems: &mut Problems,
    parse: impl FnOnce(&'a str) -> Result<T, ParseError>,
) -> Option<T> {
    let parsed = match field.text() {
        Some(text) => parse(text),
        None if field.is_given() => {
            Err(ParseError::new(format!("`{}` must be text", field.name), "put it in single quotes"))
        }
        None => return None,
    };
    parsed.map_err(|why| problems.error(code, field.span(), why.message, why.remedy)).ok()
}

/// Looks `text` up among `choices`, in any letter case.
pub fn choice<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T, ParseError> {
    let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
    found.map(|&(_, value)| value).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
        ParseError::new(format!("`{text}` is not a choice here"), format!("use one of: {}", names.join(", ")))
    })
}
