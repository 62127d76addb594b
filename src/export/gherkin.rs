//! Acceptance criteria as Gherkin.

use std::sync::LazyLock;

use regex::Regex;

use crate::pattern;
use crate::requirement::{Criterion, Key, RequirementFile};

/// A file holds one feature, so several requirements become its rules.
pub fn feature(requirements: &[(Key, &RequirementFile)]) -> String {
    let lines = match requirements {
        [(key, file)] => section("Feature", key, file),
        _ => {
            let rules = requirements
                .iter()
                .flat_map(|(key, file)| std::iter::once(String::new()).chain(section("Rule", key, file)));
            std::iter::once("Feature: Requirements".to_owned()).chain(rules.map(indented)).collect()
        }
    };
    lines.join("\n") + "\n"
}

fn section(keyword: &str, key: &Key, file: &RequirementFile) -> Vec<String> {
    let mut lines =
        vec![format!("# Validates: {key}"), format!("@{key}"), format!("{keyword}: {}", one_line(file.title()))];
    // The mark keeps a line that starts with a keyword from being read as one.
    let description = file.text_at("description").into_iter().flat_map(str::lines);
    lines.extend(description.map(|line| format!("  > {}", one_line(line)).trim_end().to_owned()));
    for criterion in file.criteria() {
        lines.extend([String::new(), format!("  Scenario: {}", one_line(criterion.text))]);
        lines.extend(steps(&criterion).into_iter().map(indented).map(indented));
    }
    lines
}

/// A scenario without steps would pass, so a criterion that has none is its own step.
fn steps(criterion: &Criterion<'_>) -> Vec<String> {
    static STEP: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^(?:[-*] )?(given|when|then|and|but)\b[:,]? (.+)"));
    static NEXT_STEP: LazyLock<Regex> = LazyLock::new(|| pattern(r#""[^"]*"|(?i)[,;.]? (when|then) "#));
    let Some(scenario) = criterion.scenario else { return vec![format!("Then {}", one_line(criterion.text))] };
    let break_before =
        |found: &regex::Captures<'_>| found.get(1).map_or(found[0].to_owned(), |word| format!("\n{} ", word.as_str()));
    let scenario =
        if scenario.contains('\n') { scenario.into() } else { NEXT_STEP.replace_all(scenario, break_before) };
    let mut steps: Vec<String> = Vec::new();
    for line in scenario.lines().map(one_line).filter(|line| !line.is_empty()) {
        let cells = |row: &str| {
            (row.trim_start().starts_with('|') && row.ends_with('|') && !row.contains('\\'))
                .then(|| row.matches('|').count())
        };
        let row_before = steps.last().and_then(|last| cells(last));
        match (STEP.captures(&line), steps.last_mut()) {
            (Some(step), _) => {
                steps.push(format!("{}{} {}", step[1][..1].to_uppercase(), step[1][1..].to_lowercase(), &step[2]))
            }
            (None, Some(_)) if cells(&line).is_some_and(|count| row_before.is_none_or(|it| it == count)) => {
                steps.push(indented(line))
            }
            (None, Some(last)) if row_before.is_none() => *last = format!("{last} {line}"),
            (None, _) => steps.push(format!("* {line}")),
        }
    }
    steps
}

fn indented(line: String) -> String {
    if line.is_empty() { line } else { format!("  {line}") }
}

fn one_line(text: &str) -> String {
    text.split(|c: char| c.is_whitespace() || c.is_control())
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}
