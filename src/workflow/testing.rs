//! Running the project's tests: the new ones fail first, and all pass in the end.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Context, Result, ensure};

use super::documents::{Documents, Mention};
use super::junit::{self, Case, Ran};
use super::{Finding, Phase, Run, process, some_of, word};
use crate::requirement::yaml;

const REPORT_PLACE: &str = "{junit}";

impl Run<'_> {
    pub(super) fn test(&mut self, all: &Documents) -> Vec<Finding> {
        let outcome = self.run_tests();
        self.state.work.results.clear();
        let (ran, has_succeeded) = match outcome {
            Ok(outcome) => outcome,
            Err(error) => return vec![Finding::general("test-command", format!("{error:#}"))],
        };
        for test in all.tests.iter().map(|test| &test.id).chain(all.tasks.iter().flat_map(|task| &task.tests)) {
            self.note_result(&test.id, &ran);
        }
        let suite: BTreeSet<_> = ran.iter().filter(|it| it.case != Case::Skipped).map(Ran::title).collect();
        if !self.state.phase_statuses.contains_key(&Phase::Code) {
            self.state.work.suite.clear();
        }
        self.state.work.suite.extend(suite.clone());
        let gone = some_of(self.state.work.suite.difference(&suite)).map(|names| {
            Finding::general("tests-gone", format!("these tests ran before, and no longer do: {names}")).into_warning()
        });
        let mut findings = if self.state.current_phase == Phase::TestFirst {
            all.tests.iter().filter_map(|test| self.not_red(&test.id)).collect()
        } else {
            self.not_green(all, &ran, has_succeeded)
        };
        findings.extend(gone);
        findings
    }

    fn note_result(&mut self, id: &str, ran: &[Ran]) {
        let (work, source) = (&mut self.state.work, |file: &str| yaml::read_text(&self.project.root.join(file)).ok());
        let cases = junit::cases(ran, id, source);
        let failed: BTreeSet<_> = cases.iter().filter(|it| it.case == Case::Failed).map(|it| it.title()).collect();
        if self.state.current_phase == Phase::TestFirst && !failed.is_empty() {
            work.red_cases.insert(id.to_owned(), failed);
        }
        let is_whole =
            work.red_cases.get(id).into_iter().flatten().all(|title| cases.iter().any(|it| it.title() == *title));
        work.results.insert(id.to_owned(), if is_whole { junit::worst(&cases) } else { Case::Missing });
    }

    fn run_tests(&mut self) -> Result<(Vec<Ran>, bool)> {
        let (project, scratch) = (self.project, tempfile::tempdir()?);
        ensure!(
            !project.test_command.is_empty(),
            "set `workflow.test_command`, such as [pytest, \"--junitxml={REPORT_PLACE}\"]"
        );
        let (report, log) = (project.junit.clone().unwrap_or(scratch.path().join("junit.xml")), self.log("tests")?);
        // An old report must not pass for a new one.
        if report.exists() {
            fs::remove_file(&report).with_context(|| format!("can't remove {}", report.display()))?;
        }
        let words: Vec<_> =
            project.test_command.iter().map(|it| it.replace(REPORT_PLACE, &report.to_string_lossy())).collect();
        self.witness.tell("Running the tests.");
        let has_succeeded =
            self.execute(process::prepare(&words, &project.root, &log)?.env("HOMEOSTAT_JUNIT", &report))?;
        let xml = yaml::read_text_within(&report, 256 << 20).with_context(|| {
            format!(
                "the tests wrote no JUnit XML; pass them {REPORT_PLACE} or set `workflow.junit`, and see logs/tests.log"
            )
        })?;
        Ok((junit::read(&xml).context("the tests' JUnit XML can't be read")?, has_succeeded))
    }

    fn not_red(&self, Mention { id, place }: &Mention) -> Option<Finding> {
        let finding = |code, words| Finding::error(*place, code, format!("{id} {words}"));
        Some(match self.state.work.results.get(id)? {
            Case::Failed if self.project.is_test_path(id.split_once("::")?.0) => return None,
            Case::Failed => {
                finding("test-path", "is outside `workflow.test_paths`, so an edit to it will reopen no gate")
                    .into_warning()
            }
            Case::Passed if self.state.work.seen_red.contains(id) => {
                finding("test-passes", "failed at first, and passes now; see that it was not weakened").into_warning()
            }
            Case::Passed => finding("test-passes", "passes already, so it does not show the fault"),
            Case::Skipped => finding("test-skipped", "is skipped; it must run, and fail"),
            Case::Missing => finding(
                "test-missing",
                "did not run; name it as `file::name` from the project's folder, and see that its file loads",
            ),
        })
    }

    fn not_green(&mut self, all: &Documents, ran: &[Ran], has_succeeded: bool) -> Vec<Finding> {
        let unwell = |it: &Mention| {
            let case = self.state.work.results.get(&it.id).filter(|case| **case != Case::Passed)?;
            Some(Finding::error(it.place, "not-green", format!("{}: {}", it.id, word(case))))
        };
        let mut findings: Vec<_> = all.tasks.iter().flat_map(|task| &task.tests).filter_map(unwell).collect();
        let failed = some_of(BTreeSet::from_iter(ran.iter().filter(|it| it.case == Case::Failed).map(Ran::title)));
        let passed = ran.iter().filter(|it| it.case == Case::Passed).count();
        let trouble = match (failed, has_succeeded, passed) {
            (Some(names), ..) => Some(format!("tests fail: {names}")),
            (_, false, _) => Some("the test command fails, though no test does; see logs/tests.log".to_owned()),
            (.., 0) => Some("no test has passed".to_owned()),
            _ => None,
        };
        findings.extend(trouble.map(|why| Finding::general("suite", why)));
        self.state.work.evidence.push(format!("{passed} of the project's {} tests pass, and none fails.", ran.len()));
        findings
    }
}
