//! Problems are data, so that one run can report them all and in any format.

use std::fmt;
use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub severity: Severity,
    /// The rule's name in `docs/check.md`.
    pub code: &'static str,
    /// The bytes of the file's text to point at.
    pub span: Range<usize>,
    pub message: String,
    pub remedy: String,
}

#[derive(Clone, Debug, Default)]
pub struct Problems(Vec<Problem>);

impl Problems {
    pub fn add(
        &mut self,
        severity: Severity,
        code: &'static str,
        span: Range<usize>,
        message: impl Into<String>,
        remedy: impl Into<String>,
    ) {
        let problem = Problem { severity, code, span, message: message.into(), remedy: remedy.into() };
        // Text that several metrics share is read once for each of them.
        if !self.0.contains(&problem) {
            self.0.push(problem);
        }
    }

    pub fn error(
        &mut self,
        code: &'static str,
        span: Range<usize>,
        message: impl Into<String>,
        remedy: impl Into<String>,
    ) {
        self.add(Severity::Error, code, span, message, remedy);
    }

    pub fn warning(
        &mut self,
        code: &'static str,
        span: Range<usize>,
        message: impl Into<String>,
        remedy: impl Into<String>,
    ) {
        self.add(Severity::Warning, code, span, message, remedy);
    }

    pub fn iter(&self) -> impl Iterator<Item = &Problem> {
        self.0.iter()
    }
}

/// A problem and the place in a file where it is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub file: PathBuf,
    pub line: usize,
    pub column: usize,
    pub severity: Severity,
    pub code: String,
    pub message: String,
    pub remedy: String,
    #[serde(skip)]
    pub source_line: String,
    /// The bytes of `source_line` to point at.
    #[serde(skip)]
    pub marked: Range<usize>,
}

impl Finding {
    pub fn locate(problem: &Problem, file: PathBuf, text: &str) -> Self {
        let start = text.floor_char_boundary(problem.span.start);
        let line_start = text[..start].rfind('\n').map_or(0, |newline| newline + 1);
        let source_line = text[line_start..].lines().next().unwrap_or_default();
        let within = |offset: usize| source_line.floor_char_boundary(offset.max(start) - line_start);
        Self {
            file,
            line: text[..start].matches('\n').count() + 1,
            column: text[line_start..start].chars().count() + 1,
            severity: problem.severity,
            code: problem.code.to_owned(),
            message: problem.message.clone(),
            remedy: problem.remedy.clone(),
            source_line: source_line.to_owned(),
            marked: within(start)..within(problem.span.end),
        }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}: {} ({})", self.file.display(), self.line, self.column, self.message, self.remedy)
    }
}

/// The choice that `word` most resembles, and how many edits away it is.
pub fn nearest<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<(&'a str, usize)> {
    let word: String = word.chars().take(64).flat_map(char::to_lowercase).collect();
    let distances = choices.into_iter().map(|choice| (choice, strsim::osa_distance(&word, choice)));
    distances.min_by_key(|&(_, distance)| distance)
}
