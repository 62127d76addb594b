//! Acceptance criteria as Gherkin.

use std::sync::LazyLock;

use regex::Regex;

use crate::pattern;
use crate::requirement::{Key, RequirementFile};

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
        let outline = criterion.scenario.and_then(with_examples);
        let keyword = if outline.is_some() { "Scenario Outline" } else { "Scenario" };
        lines.extend([String::new(), format!("  {keyword}: {}", one_line(criterion.text))]);
        let (scenario, examples) = outline.unzip();
        let steps = steps(criterion.text, scenario.or(criterion.scenario));
        lines.extend(steps.into_iter().chain(examples.unwrap_or_default()).map(indented).map(indented));
    }
    lines
}

/// The steps of a scenario that ends in `Examples:` and a table, and the lines of those.
fn with_examples(scenario: &str) -> Option<(&str, Vec<String>)> {
    let (steps, table) = scenario.split_once("Examples:")?;
    let rows: Vec<_> = table.lines().map(one_line).filter(|row| !row.is_empty()).collect();
    let width = cells(rows.first()?)?;
    let is_table = rows.iter().all(|row| cells(row) == Some(width));
    is_table.then(|| (steps, std::iter::once("Examples:".to_owned()).chain(rows.into_iter().map(indented)).collect()))
}

fn cells(row: &str) -> Option<usize> {
    (row.trim_start().starts_with('|') && row.ends_with('|') && !row.contains('\\')).then(|| row.matches('|').count())
}

/// A scenario without steps would pass, so a criterion that has none is its own step.
fn steps(criterion: &str, scenario: Option<&str>) -> Vec<String> {
    static STEP: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^(?:[-*] )?(given|when|then|and|but)\b[:,]? (.+)"));
    static NEXT_STEP: LazyLock<Regex> = LazyLock::new(|| pattern(r#""[^"]*"|(?i)[,;.]? (when|then) "#));
    let scenario = scenario.unwrap_or_default();
    let break_before =
        |found: &regex::Captures<'_>| found.get(1).map_or(found[0].to_owned(), |word| format!("\n{} ", word.as_str()));
    let scenario =
        if scenario.contains('\n') { scenario.into() } else { NEXT_STEP.replace_all(scenario, break_before) };
    let mut steps: Vec<String> = Vec::new();
    let is_heading = |line: &str| line.starts_with("Scenario:") || line.starts_with("Scenario Outline:");
    for line in scenario.lines().map(one_line).filter(|line| !line.is_empty() && !is_heading(line)) {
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
    if steps.is_empty() { vec![format!("Then {}", one_line(criterion))] } else { steps }
}

fn indented(line: String) -> String {
    if line.is_empty() { line } else { format!("  {line}") }
}

fn one_line(text: &str) -> String {
    crate::text::visible(text)
        .split(|c: char| c.is_whitespace() || c.is_control())
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}
