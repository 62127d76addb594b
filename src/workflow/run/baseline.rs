//! The tests, files and settings that a workflow began with. Only a person may waive a change to them.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::{WorkflowRun, now};
use crate::workflow::files::{differences, digest};
use crate::workflow::junit::{TestCase, TestResult};
use crate::workflow::state::GateDecision;
use crate::workflow::{GateFinding, GateStatus, Mode, Phase, Project, WriteAttempt, objection, some_of, word};

/// What `waive` calls the settings that decide a gate.
const SETTINGS: &str = "settings";

fn settings_digest(project: &Project) -> String {
    let junit = project.junit.as_ref().map(|it| it.strip_prefix(&project.root).unwrap_or(it));
    let test_paths = Vec::from_iter(project.test_paths.iter().map(glob::Pattern::as_str));
    let Project { test_command, checks, ok_for, .. } = project;
    digest(
        &serde_json::json!([test_command, junit.map(Path::to_string_lossy), test_paths, checks, ok_for.as_secs()])
            .to_string(),
    )
}

impl WorkflowRun<'_> {
    /// Does nothing after the first time.
    pub(super) fn take_baseline(&mut self) -> Result<()> {
        if self.state.work.files.is_some() {
            return Ok(());
        }
        let has_tests = self.state.mode != Mode::Design && !self.project.test_command.is_empty();
        if let Some(Err(error)) = has_tests.then(|| self.run_tests()) {
            self.verifier.show_progress(&format!("warning: the project's tests are not known yet, because {error:#}"));
        }
        if let Some(names) = some_of(&self.state.work.failed_at_start) {
            self.verifier.show_progress(&format!(
                "warning: these tests fail already, and must pass in the end or be waived: {names}"
            ));
        }
        self.state.work.files = Some(self.project.digests(self.project.watched_files()));
        self.state.save(self.project)
    }

    /// The first run that gives a report says which tests the project has.
    pub(super) fn note_suite(&mut self, ran: &[TestCase]) {
        let work = &mut self.state.work;
        if work.settings.is_none() {
            work.suite.extend(ran.iter().filter(|it| it.result != TestResult::Skipped).map(TestCase::title));
            if work.files.is_none() {
                work.failed_at_start
                    .extend(ran.iter().filter(|it| it.result == TestResult::Failed).map(TestCase::title));
            }
            work.settings = Some(settings_digest(self.project));
        }
    }

    /// Since the last gate that took the files as they were.
    pub(super) fn changed_files(&self) -> BTreeSet<String> {
        let Some(old) = &self.state.work.files else { return BTreeSet::new() };
        differences(old, &self.project.digests(self.project.watched_files())).cloned().collect()
    }

    /// While this stays the same, an inspection holds.
    pub(super) fn inspected(&self) -> String {
        let names = self.changed_files();
        digest(
            &serde_json::json!([self.project.digests(names.clone()), names, settings_digest(self.project)]).to_string(),
        )
    }

    /// Takes these files as they are now.
    pub(super) fn accept_files(&mut self, names: BTreeSet<String>) {
        if let Some(files) = &mut self.state.work.files {
            files.retain(|name, _| !names.contains(name));
            files.extend(self.project.digests(names));
        }
    }

    /// A reopened phase before the code answers for no file: the later ones have been at work, and check them.
    fn answers_for_files(&self) -> bool {
        let phase = self.state.current_phase;
        phase >= Phase::Code || self.state.phase_statuses.keys().all(|begun| *begun <= phase)
    }

    /// For a phase that has just passed its gate.
    pub(super) fn accept_phase(&mut self) {
        let work = &self.state.work;
        let are_red =
            self.state.current_phase == Phase::TestFirst && work.results.values().all(|it| *it == TestResult::Failed);
        let mut changed = self.changed_files();
        if self.state.current_phase == Phase::TestFirst && !are_red {
            changed.clear();
        }
        changed.retain(|name| self.answers_for_files() || (are_red && self.project.is_test_path(name)));
        self.accept_files(changed);
    }

    pub(super) fn forbidden_changes(&self) -> Vec<GateFinding> {
        let (project, state) = (self.project, &self.state);
        let (id, phase) = (&state.workflow_id, state.current_phase);
        let mut changed = if self.answers_for_files() { self.changed_files() } else { BTreeSet::new() };
        let are_tests_fixed = phase >= Phase::Code && state.mode != Mode::Vibe;
        let tests = changed.extract_if(.., |name| are_tests_fixed && project.is_test_path(name)).collect::<Vec<_>>();
        // A recording or a report may be made for the last gate.
        let is_new = |name: &String| state.work.files.as_ref().is_some_and(|old| !old.contains_key(name));
        changed.retain(|name| {
            let write = WriteAttempt { path: &project.root.join(name), task: None, is_commit: true };
            !(phase == Phase::Validation && is_new(name)) && objection(project, state, &write).is_some()
        });
        let remedy =
            |name| format!("put that back, or have a person run `homeostat workflow waive {id} {name} --reason TEXT`");
        let or_fail = if state.mode == Mode::Fix && phase == Phase::Code {
            "set the fix aside and submit, to see them fail again; or "
        } else {
            ""
        };
        let findings = [
            (
                "tests-changed",
                some_of(tests).map(|files| {
                    format!("tests have changed since they were seen to fail: {files}; {or_fail}{}", remedy("PATH"))
                }),
            ),
            (
                "stray-write",
                some_of(changed).map(|files| format!("{} may not change {files}; {}", word(phase), remedy("PATH"))),
            ),
            (
                "settings-changed",
                state.work.settings.as_ref().filter(|it| **it != settings_digest(project)).map(|_| {
                    format!(
                        "the settings of the tests, the checks or `ok_for` have changed since this began; {}",
                        remedy(SETTINGS)
                    )
                }),
            ),
        ];
        findings.into_iter().filter_map(|(code, message)| Some(GateFinding::general(code, message?))).collect()
    }

    /// Each name is a test that need no longer pass, or a file or folder that is taken as it is now.
    pub fn waive(&mut self, names: &[String], reason: &str) -> Result<()> {
        self.must_be_active()?;
        ensure!(!reason.trim().is_empty(), "a waiver needs a --reason that is not empty");
        let changed = self.changed_files();
        for name in names {
            let path = name.trim_start_matches("./");
            let files = BTreeSet::from_iter(
                changed
                    .iter()
                    .filter(|it| name == "." || (!path.is_empty() && Path::new(it).starts_with(path)))
                    .cloned(),
            );
            let work = &mut self.state.work;
            let own_name = |title: &str| title.rsplit("::").next().map(str::to_owned);
            let namesakes = Vec::from_iter(work.suite.iter().filter(|it| own_name(it) == own_name(name)));
            let waived = match (work.suite.get(name), &namesakes[..]) {
                (Some(test), _) | (None, &[test]) if files.is_empty() => {
                    work.waived.insert(test.clone());
                    test.clone()
                }
                _ if name == SETTINGS
                    && work.settings.as_ref().is_some_and(|it| *it != settings_digest(self.project)) =>
                {
                    work.settings = Some(settings_digest(self.project));
                    name.clone()
                }
                _ if let Some(listed) = some_of(&files) => {
                    self.accept_files(files);
                    listed
                }
                (_, []) => {
                    bail!("`{name}` is neither a test that this workflow began with, nor a file that has changed")
                }
                (_, several) => bail!("`{name}` may be any of {}", some_of(several).unwrap_or_default()),
            };
            self.state.decide(GateDecision::Waived, self.person, Some(format!("{waived}: {}", reason.trim())), now());
        }
        if self.state.gate() == GateStatus::Blocked {
            self.state.work.findings.clear();
            self.state.set_gate(GateStatus::Drafting);
        }
        self.save()
    }
}
