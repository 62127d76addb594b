//! A gated path from an intent to a fix that production has verified. The monitor uses none of it.

mod alignment;
mod documents;
mod files;
mod guard;
mod held;
mod junit;
mod matrix;
mod process;
mod reports;
mod run;
mod state;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use guard::{WriteAttempt, objection};
pub use held::HeldTo;
pub use run::{StartRequest, WorkflowRun, instruction};
pub use state::{GateStatus, WorkflowState, WorkflowStatus, holder};

use crate::intent::{Completion, Stored};
use crate::requirement::Severity;
use crate::telemetry::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// Specification, journeys, design, tests, code and validation, each with a gate
    Sdlc,
    /// A design and decision records
    Design,
    /// Code and tests, with no gates
    Vibe,
    /// A failing test, the fix, and the verdict of production, with one approval and no documents
    Fix,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    EarsSpec,
    CustomerJourney,
    DesignDoc,
    TestFirst,
    Code,
    Validation,
}

const SPEC: &str = "01-ears-spec.md";
const JOURNEYS: &str = "02-customer-journey.md";
const DESIGN: &str = "03-design-doc.md";
const DECISIONS: &str = "03-decision-records.md";
const TESTS: &str = "04-tests.md";
const UAT: &str = "04-uat-script.md";
const TASKS: &str = "05-tasks.md";
const MATRIX: &str = "traceability-matrix.md";
const REPORT: &str = "completion-report.md";

impl Mode {
    pub fn phases(self) -> &'static [Phase] {
        use Phase::{Code, CustomerJourney, DesignDoc, EarsSpec, TestFirst, Validation};
        match self {
            Self::Sdlc => &[EarsSpec, CustomerJourney, DesignDoc, TestFirst, Code, Validation],
            Self::Design => &[DesignDoc],
            Self::Vibe => &[Code, Validation],
            Self::Fix => &[TestFirst, Code, Validation],
        }
    }

    /// Whether a phase without errors needs no approval.
    pub fn passes_by_itself(self, phase: Phase) -> bool {
        self == Self::Vibe || (self == Self::Fix && phase != Phase::Validation)
    }

    fn artifacts_up_to(self, last: Phase) -> impl Iterator<Item = &'static str> {
        self.phases().iter().filter(move |phase| **phase <= last).flat_map(move |phase| self.artifacts(*phase)).copied()
    }

    /// The files in the workflow's folder that a phase's author writes.
    pub fn artifacts(self, phase: Phase) -> &'static [&'static str] {
        match phase {
            _ if self == Self::Fix => &[],
            Phase::EarsSpec => &[SPEC],
            Phase::CustomerJourney => &[JOURNEYS],
            Phase::DesignDoc if self == Self::Design => &[DESIGN, DECISIONS],
            Phase::DesignDoc => &[DESIGN],
            Phase::TestFirst => &[TESTS],
            Phase::Code => &[TASKS],
            Phase::Validation => &[],
        }
    }
}

/// How a mode, phase, gate or status is spelled in files.
pub fn word(it: impl Serialize) -> String {
    serde_json::json!(it).as_str().unwrap_or_default().to_owned()
}

/// Each command is a program and its arguments. No shell reads them.
#[derive(Clone, Debug)]
pub struct Project {
    /// Commands run here, and paths in artifacts start here.
    pub root: PathBuf,
    pub workflows: PathBuf,
    pub requirements: PathBuf,
    pub intents: PathBuf,
    pub author: Vec<String>,
    pub max_revisions: u32,
    pub test_command: Vec<String>,
    /// Where the test command writes its report, if it can't be told.
    pub junit: Option<PathBuf>,
    pub test_paths: Vec<glob::Pattern>,
    pub checks: Vec<Vec<String>>,
    pub timeout: Duration,
    pub ok_for: Duration,
    /// The settings file and the data folder.
    pub own_paths: Vec<PathBuf>,
}

impl Project {
    fn is_test_path(&self, inner: &str) -> bool {
        let options = glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
        self.test_paths.iter().any(|pattern| pattern.matches_with(inner, options))
    }
}

/// Gives production's verdict on the requirements.
pub trait Verifier {
    /// Shows that the intent may be completed, and that each requirement has been ok for long enough after `since`.
    fn verify(&self, state: &WorkflowState, intent: Option<&Stored>, since: Time) -> Result<Vec<String>>;

    /// The grounds on which the intent may be completed now.
    fn judge(&self, intent: &Stored) -> Result<Option<Completion>>;

    /// For whoever is waiting.
    fn show_progress(&self, progress: &str);
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct GateFinding {
    /// In the workflow's folder, unless it is about the project or production.
    pub file: Option<String>,
    pub line: Option<usize>,
    pub severity: Severity,
    pub code: String,
    pub message: String,
}

/// A file in the workflow's folder, and a line of it.
type ArtifactLine = (&'static str, usize);

impl GateFinding {
    fn general(code: &str, message: impl Into<String>) -> Self {
        Self { file: None, line: None, severity: Severity::Error, code: code.to_owned(), message: message.into() }
    }

    fn error((file, line): ArtifactLine, code: &str, message: impl Into<String>) -> Self {
        Self { file: Some(file.to_owned()), line: Some(line), ..Self::general(code, message) }
    }

    fn into_warning(self) -> Self {
        Self { severity: Severity::Warning, ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl std::fmt::Display for GateFinding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let place = self.file.as_ref().zip(self.line).map(|(file, line)| format!("{file}:{line}: "));
        write!(f, "{}{}[{}]: {}", place.unwrap_or_default(), word(self.severity), self.code, self.message)
    }
}

/// The first few, and how many more there are.
fn some_of(names: impl IntoIterator<Item = impl AsRef<str>>) -> Option<String> {
    let mut names = names.into_iter();
    let first: Vec<_> = names.by_ref().take(10).map(|it| it.as_ref().to_owned()).collect();
    let more = Some(names.count()).filter(|more| *more > 0).map(|more| format!(" and {more} more"));
    (!first.is_empty()).then(|| first.join(", ") + &more.unwrap_or_default())
}
