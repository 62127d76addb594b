//! What the tests have found, as text, JSON and JUnit XML.

use annotate_snippets::Renderer;
use serde::Serialize;

use super::expectation::Difference;
use super::runner::{Failure, FileResult, TestResult};
use crate::cli::junit::{self, Case, Fault};
use crate::cli::output;
use crate::text::{plural, printable};

/// How many changes of alerts are shown with a failure.
const MAX_ALERTS: usize = 20;

#[derive(Serialize)]
pub struct Report {
    passed: usize,
    failed: usize,
    errors: usize,
    files: Vec<FileResult>,
}

impl Report {
    pub fn new(files: Vec<FileResult>) -> Self {
        let count = |passed| files.iter().flat_map(|file| &file.tests).filter(|test| test.passed == passed).count();
        let errors = files.iter().map(|file| file.problems.len()).sum();
        Self { passed: count(true), failed: count(false), errors, files }
    }

    pub fn is_success(&self) -> bool {
        self.failed + self.errors == 0
    }

    pub fn text(&self) -> String {
        let mut lines = Vec::new();
        for file in &self.files {
            lines.push(printable(&file.file.to_string_lossy()));
            for test in &file.tests {
                lines.push(format!("  {:6} {}", if test.passed { "ok" } else { "FAILED" }, printable(&test.name)));
                lines.extend(details(file, test).iter().map(|line| format!("    {}", printable(line))));
            }
            lines.extend(file.problems.iter().map(|finding| output::finding(finding, &Renderer::styled())));
        }
        lines.push(format!("\n{} passed, {} failed, {}", self.passed, self.failed, plural(self.errors, "error")));
        lines.join("\n")
    }

    pub fn junit(&self) -> String {
        let mut cases = Vec::new();
        for file in &self.files {
            let suite = || file.file.display().to_string();
            cases.extend(file.tests.iter().map(|test| Case {
                suite: suite(),
                name: test.name.clone(),
                fault: test.failures.first().map(|first| Fault {
                    is_error: false,
                    kind: "expectation",
                    message: headline(file, first),
                }),
                output: details(file, test).join("\n"),
            }));
            cases.extend(file.problems.iter().map(|finding| Case {
                suite: suite(),
                name: format!("line {}", finding.line),
                fault: Some(Fault { is_error: true, kind: "invalid", message: finding.to_string() }),
                output: String::new(),
            }));
        }
        junit::report(&cases)
    }
}

fn headline(file: &FileResult, failure: &Failure) -> String {
    let differences = failure
        .differences
        .iter()
        .map(|Difference { field, expected, actual }| format!("expected {field} {expected}, got {actual}"));
    format!("{}:{}: at {}, {}", file.file.display(), failure.line, failure.at, Vec::from_iter(differences).join("; "))
}

fn details(file: &FileResult, test: &TestResult) -> Vec<String> {
    let mut lines = Vec::from_iter(test.ignored.iter().map(|series| format!("note: {series} feeds no metric")));
    for failure in &test.failures {
        lines.push(headline(file, failure));
        lines.extend(failure.verdicts.iter().map(|verdict| format!("  {verdict}")));
    }
    if !test.passed {
        lines.push(if test.alerts.is_empty() { "No alerts." } else { "Alerts:" }.to_owned());
        lines.extend(test.alerts.iter().take(MAX_ALERTS).map(|alert| format!("  {alert}")));
        lines
            .extend((test.alerts.len() > MAX_ALERTS).then(|| format!("  and {} more", test.alerts.len() - MAX_ALERTS)));
    }
    lines
}
