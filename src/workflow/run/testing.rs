//! Running the project's tests: the new ones fail first, and all pass in the end.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Context, Result, ensure};

use super::WorkflowRun;
use crate::requirement::yaml;
use crate::workflow::documents::{Documents, Mention};
use crate::workflow::junit::{self, TestCase, TestResult};
use crate::workflow::{GateFinding, Mode, Phase, process, some_of, word};

const REPORT_PLACE: &str = "{junit}";

impl WorkflowRun<'_> {
    pub(super) fn test(&mut self, all: &Documents) -> Vec<GateFinding> {
        let outcome = self.run_tests();
        self.state.work.results.clear();
        let (ran, has_succeeded) = match outcome {
            Ok(outcome) => outcome,
            Err(error) => return vec![GateFinding::general("test-command", format!("{error:#}"))],
        };
        for test in all.tests.iter().map(|test| &test.id).chain(all.tasks.iter().flat_map(|task| &task.tests)) {
            self.note_result(&test.id, &ran);
        }
        let is_fix = self.state.mode == Mode::Fix;
        let are_red = is_fix && self.state.current_phase <= Phase::Code && self.note_failures(&ran);
        let mut findings = match self.state.current_phase {
            Phase::TestFirst if are_red => Vec::new(),
            Phase::TestFirst if is_fix => {
                vec![GateFinding::general("test-passes", "no new or changed test fails, so none shows the fault")]
            }
            Phase::TestFirst => all.tests.iter().filter_map(|test| self.not_red(&test.id)).collect(),
            _ => self.not_green(all, &ran, has_succeeded),
        };
        let work = &self.state.work;
        let running =
            BTreeSet::from_iter(ran.iter().filter(|it| it.result != TestResult::Skipped).map(TestCase::title));
        let red = work.seen_red.difference(&work.waived).filter(|_| is_fix && self.state.current_phase >= Phase::Code);
        let wanted = BTreeSet::from_iter(work.suite.difference(&work.waived).chain(red));
        if let Some(names) = some_of(wanted.into_iter().filter(|it| !running.contains(*it))) {
            let message = format!("these tests ran before, and no longer do: {names}; {}", self.how_to_waive());
            findings.push(GateFinding::general("tests-gone", message));
        }
        findings
    }

    fn how_to_waive(&self) -> String {
        format!(
            "a person can waive one that this began with: `homeostat workflow waive {} TEST --reason TEXT`",
            self.state.workflow_id
        )
    }

    /// With no list of tests, those that fail show the fault. Changed tests are accepted for as long as the fault is
    /// there, and none that has failed before passes. Returns whether they were.
    fn note_failures(&mut self, ran: &[TestCase]) -> bool {
        let mut changed = self.changed_files();
        changed.retain(|name| self.project.is_test_path(name));
        let work = &mut self.state.work;
        let failed = ran.iter().filter(|it| it.result == TestResult::Failed && !it.is_load_error);
        let (old, new): (Vec<_>, Vec<_>) = failed
            .filter(|it| !work.waived.contains(&it.title()))
            .partition(|it| work.failed_at_start.contains(&it.title()));
        let is_edited = |test: &&TestCase| new.is_empty() && changed.iter().any(|file| test.is_from(file));
        let red =
            BTreeSet::from_iter(old.into_iter().filter(is_edited).chain(new.iter().copied()).map(TestCase::title));
        let is_mended = ran.iter().any(|it| {
            it.result == TestResult::Passed && work.seen_red.contains(&it.title()) && !red.contains(&it.title())
        });
        let is_first = self.state.current_phase == Phase::TestFirst;
        // A test that stands outside `test_paths` changes no file there.
        if is_mended || red.is_empty() || (changed.is_empty() && !is_first) {
            return false;
        }
        work.seen_red = red;
        if !is_first {
            self.accept_files(changed);
        }
        true
    }

    fn note_result(&mut self, id: &str, ran: &[TestCase]) {
        let work = &mut self.state.work;
        let source = |file: &str| yaml::read_text(&self.project.root.join(file)).ok();
        let cases = junit::cases(ran, id, source);
        let failed: BTreeSet<_> =
            cases.iter().filter(|it| it.result == TestResult::Failed).map(|it| it.title()).collect();
        if self.state.current_phase == Phase::TestFirst && !failed.is_empty() {
            work.red_cases.insert(id.to_owned(), failed);
        }
        let is_whole =
            work.red_cases.get(id).into_iter().flatten().all(|title| cases.iter().any(|it| it.title() == *title));
        work.results.insert(id.to_owned(), if is_whole { junit::worst(&cases) } else { TestResult::Missing });
    }

    pub(super) fn run_tests(&mut self) -> Result<(Vec<TestCase>, bool)> {
        let project = self.project;
        let scratch = tempfile::tempdir()?;
        ensure!(
            !project.test_command.is_empty(),
            "set `workflow.test_command`, such as [pytest, \"--junitxml={REPORT_PLACE}\"]"
        );
        let report = project.junit.clone().unwrap_or(scratch.path().join("junit.xml"));
        let log = self.log("tests")?;
        // An old report must not pass for a new one.
        if report.exists() {
            fs::remove_file(&report).with_context(|| format!("can't remove {}", report.display()))?;
        }
        let words: Vec<_> =
            project.test_command.iter().map(|it| it.replace(REPORT_PLACE, &report.to_string_lossy())).collect();
        self.verifier.show_progress("Running the tests.");
        let has_succeeded =
            self.execute_in_project(process::prepare(&words, &project.root, &log)?.env("HOMEOSTAT_JUNIT", &report))?;
        let xml = yaml::read_text_within(&report, 256 << 20).with_context(|| {
            format!(
                "the tests wrote no JUnit XML; pass them {REPORT_PLACE} or set `workflow.junit`, and see logs/tests.log"
            )
        })?;
        let ran = junit::read(&xml).context("the tests' report can't be used; see logs/tests.log")?;
        self.note_suite(&ran);
        Ok((ran, has_succeeded))
    }

    fn not_red(&self, Mention { id, place }: &Mention) -> Option<GateFinding> {
        let finding = |code, words| GateFinding::error(*place, code, format!("{id} {words}"));
        Some(match self.state.work.results.get(id)? {
            TestResult::Failed if self.project.is_test_path(id.split_once("::")?.0) => return None,
            TestResult::Failed => {
                finding("test-path", "is outside `workflow.test_paths`, so an edit to it will reopen no gate")
                    .into_warning()
            }
            TestResult::Passed if self.state.work.seen_red.contains(id) => {
                finding("test-passes", "failed at first, and passes now; see that it was not weakened").into_warning()
            }
            TestResult::Passed => finding("test-passes", "passes already, so it does not show the fault"),
            TestResult::Skipped => finding("test-skipped", "is skipped; it must run, and fail"),
            TestResult::Missing => finding(
                "test-missing",
                "did not run; name it as `file::name` from the project's folder, and see that its file loads",
            ),
        })
    }

    fn not_green(&mut self, all: &Documents, ran: &[TestCase], has_succeeded: bool) -> Vec<GateFinding> {
        let not_passed = |it: &Mention| {
            let result = self.state.work.results.get(&it.id).filter(|result| **result != TestResult::Passed)?;
            Some(GateFinding::error(it.place, "not-green", format!("{}: {}", it.id, word(result))))
        };
        let mut findings: Vec<_> = all.tasks.iter().flat_map(|task| &task.tests).filter_map(not_passed).collect();
        let work = &self.state.work;
        let failing = BTreeSet::from_iter(ran.iter().filter(|it| it.result == TestResult::Failed).map(TestCase::title));
        // A waiver can't take away the last test that shows the fault.
        let is_last = |test: &String| work.seen_red.contains(test) && work.seen_red.is_subset(&work.waived);
        let failed = some_of(failing.iter().filter(|it| !work.waived.contains(*it) || is_last(it)));
        let passed = ran.iter().filter(|it| it.result == TestResult::Passed).count();
        let trouble = match (failed, has_succeeded || !failing.is_empty(), passed) {
            (Some(names), ..) => Some(format!("tests fail: {names}")),
            (_, false, _) => Some("the test command fails, though no test does; see logs/tests.log".to_owned()),
            (.., 0) => Some("no test has passed".to_owned()),
            _ => None,
        };
        if let Some(why) = trouble {
            findings.push(GateFinding::general("suite", why));
        }
        self.state.work.evidence.push(format!(
            "{passed} of the project's {} tests pass, and {} fail.",
            ran.len(),
            failing.len()
        ));
        findings
    }
}
