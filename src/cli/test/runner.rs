//! Running one test file against the requirement beside it.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

use super::expectation::{Difference, Expectation};
use super::input;
use super::parse::{CODE, Parser, Test};
use super::vacuity::{Feeds, MAX_LISTED};
use crate::cli::replay::{self, Driver, Recording};
use crate::engine::{DropReason, EngineSettings, MetricStatus};
use crate::objective::{self, Model};
use crate::requirement::{Catalog, Finding, Problems, RequirementFile};
use crate::telemetry::Time;
use crate::text::metric_label;

#[derive(Serialize)]
pub struct FileResult {
    pub file: PathBuf,
    /// The mistakes in it, or in its requirement. A test that has one is not among `tests`.
    pub problems: Vec<Finding>,
    pub tests: Vec<TestResult>,
}

#[derive(Serialize)]
pub struct TestResult {
    pub name: String,
    pub line: usize,
    pub passed: bool,
    pub failures: Vec<Failure>,
    /// Each change of alert, up to the last expectation.
    pub alerts: Vec<String>,
    /// The series that feed no metric, on purpose or by a misspelling.
    pub ignored: Vec<String>,
}

#[derive(Serialize)]
pub struct Failure {
    pub line: usize,
    pub at: String,
    pub differences: Vec<Difference>,
    /// What the monitor said of the groups that were looked at, the worst first.
    pub verdicts: Vec<String>,
}

pub fn run_file(path: &Path, settings: &EngineSettings) -> Result<FileResult> {
    let file = RequirementFile::read(path.to_owned());
    let mut problems = file.problems.clone();
    let mut result = FileResult { file: path.to_owned(), problems: Vec::new(), tests: Vec::new() };
    let model = model_beside(path, &mut problems, &mut result.problems);
    if let Some((model, root)) = model.zip(file.root()) {
        for test in (Parser { model: &model, source: &file.text, problems: &mut problems }).tests(&root) {
            result.tests.extend(run_test(test, &file, &model, settings, &mut problems)?);
        }
    }
    let mut findings = file.findings(&problems);
    findings.sort_by_key(|finding| (finding.line, finding.column));
    result.problems.extend(findings);
    Ok(result)
}

/// `findings` gets the errors in the requirement's own file.
fn model_beside(test_file: &Path, problems: &mut Problems, findings: &mut Vec<Finding>) -> Option<Model> {
    let stem = test_file.with_extension("");
    let candidates = ["yml", "yaml"].map(|ending| stem.with_extension(ending));
    let Some(path) = candidates.iter().find(|path| path.is_file()) else {
        let remedy = "name the test file after its requirement's, or remove it if that is gone";
        problems.error(CODE, 0..0, format!("there is no {} to test", candidates[0].display()), remedy);
        return None;
    };
    let mut compiled =
        objective::compile(&Catalog { files: vec![RequirementFile::read(path.clone())], archived: Vec::new() });
    findings.extend(compiled.errors().cloned());
    if findings.is_empty() && compiled.models.is_empty() {
        let message = format!("{} is deprecated or has no model, so nothing can be tested", path.display());
        problems.error(CODE, 0..0, message, "give it metrics, or remove this file");
    }
    // A draft raises no alert, but its tests are to show what it will do once it is approved.
    compiled.models.pop().map(|model| Model { is_draft: false, ..model })
}

/// `None` if running it shows a mistake in it.
fn run_test(
    test: Test,
    file: &RequirementFile,
    model: &Model,
    settings: &EngineSettings,
    problems: &mut Problems,
) -> Result<Option<TestResult>> {
    let Test { name, span, start, interval, series, expectations } = test;
    let line_of = |span: &Range<usize>| file.text.bytes().take(span.start).filter(|it| *it == b'\n').count() + 1;
    let (mut feeds, mut ignored) = (Feeds { model, bindings: Vec::new(), start }, Vec::new());
    for (name, _) in &series {
        let bindings = name.bindings(model);
        ignored.extend(bindings.is_empty().then(|| name.in_words()));
        feeds.bindings.extend(bindings);
    }
    let steps = expectations.last().map_or(0, |last| last.at.as_secs() / interval.as_secs()) as usize + 1;
    let recording = Recording::of(&file.path, input::batches(series, start, interval).take(steps));
    let mut driver = Driver::new(vec![recording], vec![model.clone()], settings.clone(), Some(start))?;
    let rows = |driver: &Driver| driver.engine.status_of(&model.key).map(|it| it.metrics).unwrap_or_default();
    let mut failures = Vec::new();
    for expectation in &expectations {
        let time = start + expectation.at;
        while driver.step_toward(time)? {}
        failures.extend(failure(expectation, line_of(&expectation.span), &rows(&driver), (model, time)));
    }

    let remedy = |usual: String| rows(&driver).into_iter().flat_map(|row| row.notes).next().unwrap_or(usual);
    if feeds.bindings.is_empty() && !ignored.is_empty() {
        let usual = format!("`homeostat explain {} --offline` gives the names and labels that would", model.key);
        problems.error(CODE, span, format!("no series of this test feeds {}", model.key), remedy(usual));
        return Ok(None);
    }
    let refusals = [DropReason::Invalid, DropReason::Unusable, DropReason::Limit];
    let refused: u64 = refusals.into_iter().map(|reason| driver.engine.counts().dropped(reason)).sum();
    if refused > 0 {
        let remedy = match driver.engine.counts().dropped(DropReason::Invalid) {
            0 => remedy("use fewer series, in the metric's unit".into()),
            _ => "a count can be neither negative nor infinite".into(),
        };
        problems.error(CODE, span, format!("the monitor refuses {refused} of this test's values"), remedy);
        return Ok(None);
    }
    let mut is_sound = true;
    for expectation in &expectations {
        if let Err(why) = feeds.check(expectation, &driver.engine) {
            problems.error(CODE, expectation.span.clone(), why.message, why.remedy);
            is_sound = false;
        }
    }
    let alerts = replay::events(&driver.transitions).into_iter().map(|event| {
        format!("{} {} {}", offset(event.time.since(start)), event.alert, metric_label(&event.metric, &event.group))
    });
    let passed = failures.is_empty();
    Ok(is_sound.then(|| TestResult { name, line: line_of(&span), passed, failures, alerts: alerts.collect(), ignored }))
}

fn failure(
    expectation: &Expectation,
    line: usize,
    rows: &[MetricStatus],
    (model, time): (&Model, Time),
) -> Option<Failure> {
    let mut picked = Vec::from_iter(rows.iter().filter(|row| expectation.picks(&row.name, &row.group)));
    let differences = Some(expectation.differences(&picked)).filter(|it| !it.is_empty())?;
    picked.sort_by_key(|row| std::cmp::Reverse((row.alert, row.state)));
    let verdicts = picked.iter().take(MAX_LISTED).map(|row| {
        let words = Vec::from_iter([&row.message].into_iter().chain(&row.notes).map(String::as_str)).join("; ");
        let reads_clock = model.objective(&row.name).is_some_and(|it| it.aggregate.reads_unix_time());
        let clock = if reads_clock { format!("; by the test's `start`, it is {time}") } else { String::new() };
        format!("{} is {}: {words}{clock}", metric_label(&row.name, &row.group), row.state.name())
    });
    Some(Failure { line, at: offset(expectation.at), differences, verdicts: verdicts.collect() })
}

/// As `at` takes it: `12m15s`.
fn offset(length: Duration) -> String {
    let seconds = length.as_secs();
    let parts = [(seconds / 86_400, 'd'), (seconds / 3600 % 24, 'h'), (seconds / 60 % 60, 'm'), (seconds % 60, 's')];
    let shown = parts.into_iter().filter(|(count, unit)| *count > 0 || (seconds == 0 && *unit == 's'));
    shown.map(|(count, unit)| format!("{count}{unit}")).collect()
}
