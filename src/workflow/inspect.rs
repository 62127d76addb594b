//! Everything that a phase must satisfy before its gate.

use std::fs;

use anyhow::{Context, Result, ensure};

use super::documents::{self, Colour, Documents, Task};
use super::junit::{self, Case, Ran};
use super::{Finding, MATRIX, Mode, Phase, Run, TASKS, TESTS, UAT, alignment, matrix, process, reports, word};
use crate::requirement::files::Draft;
use crate::requirement::{Artifact, tags, yaml};

const REPORT_PLACE: &str = "{junit}";
const MAX_NAMED: usize = 10;

impl Run<'_> {
    /// Also brings the matrix, the UAT script and the tasks up to date.
    pub(super) fn inspect(&mut self) -> Result<Vec<Finding>> {
        let (mode, phase) = (self.state.mode, self.state.current_phase);
        let all = Documents::read(&self.folder(), mode, phase);
        let mut findings = [all.findings.clone(), alignment::check(&all, mode, phase)].concat();
        self.state.work.evidence.clear();
        if phase >= Phase::TestFirst {
            self.state.work.results.clear();
            match self.run_tests(&all) {
                Ok(_) if phase == Phase::TestFirst => findings.extend(self.not_red(&all)),
                Ok((ran, has_succeeded)) => findings.extend(self.not_green(&all, &ran, has_succeeded)),
                Err(error) => findings.push(Finding::error(
                    (if mode == Mode::Sdlc { TESTS } else { TASKS }, 1),
                    "test-command",
                    format!("{error:#}"),
                )),
            }
        }
        if phase >= Phase::Code {
            findings.extend(self.lacking_files(&all));
            self.mark_tasks(&all, !findings.iter().any(Finding::is_error))?;
        }
        if phase == Phase::Validation {
            findings.extend(self.untagged().into_iter().chain(self.wiring()).chain(self.production()));
        }
        findings.sort();
        findings.dedup();
        if phase == Phase::TestFirst {
            self.write_uat(&all)?;
        }
        self.state.write(self.project, MATRIX, &matrix::render(&self.state, &all, &findings))?;
        Ok(findings)
    }

    /// A tester's marks stay for as long as the script would be the same.
    fn write_uat(&self, all: &Documents) -> Result<()> {
        let (new, old) =
            (reports::uat(&self.state, all), yaml::read_text(&self.folder().join(UAT)).unwrap_or_default());
        if old.lines().last() == new.lines().last() { Ok(()) } else { self.state.write(self.project, UAT, &new) }
    }

    fn run_tests(&mut self, all: &Documents) -> Result<(Vec<Ran>, bool)> {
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
        let child = process::start(process::prepare(&words, &project.root, &log)?.env("HOMEOSTAT_JUNIT", &report))?;
        let has_succeeded = process::finish(child, project.timeout).context("the tests did not end")?;
        let lacking = || {
            format!(
                "the tests wrote no JUnit XML; pass them {REPORT_PLACE} or set `workflow.junit`, and see {}",
                log.display()
            )
        };
        let ran = junit::read(&yaml::read_text_within(&report, 256 << 20).with_context(lacking)?)
            .context("the tests' JUnit XML can't be read")?;
        let ids = all.tests.iter().map(|test| &test.id).chain(all.tasks.iter().flat_map(|task| &task.tests));
        let is_there = |id: &str| id.split_once("::").is_some_and(|(file, _)| project.root.join(file).is_file());
        self.state.work.results = ids
            .map(|it| (it.id.clone(), if is_there(&it.id) { junit::outcome(&ran, &it.id) } else { Case::Missing }))
            .collect();
        Ok((ran, has_succeeded))
    }

    fn not_red(&mut self, all: &Documents) -> Vec<Finding> {
        let work = &mut self.state.work;
        let finding = |test: &documents::Test| {
            let (id, place) = (&test.id.id, test.id.place);
            match work.results.get(id)? {
                Case::Failed => work.seen_red.replace(id.clone()).and(None),
                Case::Passed if work.seen_red.contains(id) => Some(Finding::warning(
                    place,
                    "test-passes",
                    format!("{id} failed at first, and passes now; see that it was not weakened"),
                )),
                Case::Passed => Some(Finding::error(
                    place,
                    "test-passes",
                    format!("{id} passes already, so it does not show the fault"),
                )),
                Case::Skipped => {
                    Some(Finding::error(place, "test-skipped", format!("{id} is skipped; it must run, and fail")))
                }
                Case::Missing => Some(Finding::error(
                    place,
                    "test-missing",
                    format!(
                        "{id} did not run; name it as `file::name` from the project's folder, and see that its file loads"
                    ),
                )),
            }
        };
        all.tests.iter().filter_map(finding).collect()
    }

    fn not_green(&mut self, all: &Documents, ran: &[Ran], has_succeeded: bool) -> Vec<Finding> {
        let unwell = all
            .tasks
            .iter()
            .flat_map(|task| &task.tests)
            .filter_map(|it| Some((it, *self.state.work.results.get(&it.id)?)));
        let mut findings: Vec<_> = unwell
            .filter(|(_, case)| *case != Case::Passed)
            .map(|(it, case)| Finding::error(it.place, "not-green", format!("{}: {}", it.id, word(case))))
            .collect();
        let failed: Vec<_> =
            ran.iter().filter(|it| it.case == Case::Failed).take(MAX_NAMED).map(|it| it.name.as_str()).collect();
        let passed = ran.iter().filter(|it| it.case == Case::Passed).count();
        let trouble = match (&failed[..], has_succeeded, passed) {
            ([_, ..], ..) => Some(format!("tests fail: {}", failed.join(", "))),
            (_, false, _) => Some("the test command fails, though no test does; see logs/tests.log".to_owned()),
            (.., 0) => Some("no test has passed".to_owned()),
            _ => None,
        };
        findings.extend(trouble.map(|why| Finding::error((TASKS, 1), "suite", why)));
        let stuck =
            all.tasks.iter().filter(|task| task.dependencies().next().is_some() && depends_on(all, task, &task.id.id));
        findings.extend(stuck.map(|task| {
            Finding::error(task.id.place, "broken-reference", format!("{} depends on itself", task.id.id))
        }));
        self.state.work.evidence.push(format!("{passed} of the project's {} tests pass, and none fails.", ran.len()));
        findings
    }

    fn lacking_files(&self, all: &Documents) -> Vec<Finding> {
        let finding = |task: &Task| match task.files.iter().find(|file| {
            file.split('/').any(|part| part == "..") || file.starts_with('/') || !self.project.root.join(file).exists()
        }) {
            Some(file) => Some(Finding::error(task.id.place, "task-files", format!("{file} is not in the project"))),
            None => task.files.is_empty().then(|| {
                Finding::warning(
                    task.id.place,
                    "task-files",
                    format!("{} lists no `Files:`, so it is not traced to code", task.id.id),
                )
            }),
        };
        all.tasks.iter().filter_map(finding).collect()
    }

    fn mark_tasks(&self, all: &Documents, is_verified: bool) -> Result<()> {
        let path = self.folder().join(TASKS);
        let (Ok(bytes), Ok(old)) = (fs::read(&path), yaml::read_text(&path)) else { return Ok(()) };
        let new = documents::with_results(&old, |task| match self.state.result_of(all, task) {
            (Colour::Green, words) if is_verified => (Colour::Done, words),
            (Colour::Red, _) if is_verified => (Colour::Done, "the project's tests pass".to_owned()),
            result => result,
        });
        if new == old {
            Ok(())
        } else {
            Draft::replacing(&path, &bytes, &new)
                .and_then(Draft::put_in_place)
                .with_context(|| format!("can't write {}", path.display()))
        }
    }

    fn untagged(&self) -> Vec<Finding> {
        let found = self.tags();
        let wanted = self
            .state
            .requirements
            .iter()
            .flat_map(|key| [(key, Artifact::Code, "Implements"), (key, Artifact::Tests, "Validates")]);
        let lacking =
            wanted.filter(|(key, kind, _)| !found.iter().any(|tag| tag.key == key.as_str() && tag.kind == *kind));
        lacking
            .map(|(key, _, tag)| {
                Finding::warning(
                    (TASKS, 1),
                    "untagged",
                    format!("no source file has the tag {tag} for {key}, so `req trace` won't find this work"),
                )
            })
            .collect()
    }

    pub(super) fn tags(&self) -> Vec<tags::Tag> {
        let super::Project { root, workflows, requirements, intents, .. } = self.project;
        let found = if self.state.requirements.is_empty() {
            Ok(Vec::new())
        } else {
            tags::scan(root, root, [workflows, requirements, intents].map(Clone::clone).into())
        };
        found
            .unwrap_or_default()
            .into_iter()
            .filter(|tag| self.state.requirements.iter().any(|key| key.as_str() == tag.key))
            .collect()
    }

    fn wiring(&mut self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (number, words) in (1..).zip(&self.project.checks) {
            // Its arguments may hold a token.
            let name = format!("check {number} ({})", words.first().map_or("", String::as_str));
            self.witness.tell(&format!("Running {name}."));
            let run = || {
                let child = process::start(&mut process::prepare(
                    words,
                    &self.project.root,
                    &self.log(&format!("check-{number}"))?,
                )?)?;
                ensure!(process::finish(child, self.project.timeout)?, "see logs/check-{number}.log");
                Ok(())
            };
            match run() {
                Ok(()) => self.state.work.evidence.push(format!("The wiring {name} passes.")),
                Err(error) => findings.push(Finding::error((TASKS, 1), "wiring", format!("{name} fails: {error:#}"))),
            }
        }
        findings
    }

    fn production(&mut self) -> Option<Finding> {
        if self.state.requirements.is_empty() {
            self.state
                .work
                .evidence
                .push("It names no monitored requirement, so production was not consulted.".to_owned());
            return None;
        }
        let since = self.state.passed_at(Phase::Code).unwrap_or(self.state.started_at);
        let testimony =
            self.witness.testify(&self.state, since).map(|evidence| self.state.work.evidence.extend(evidence));
        testimony.err().map(|why| Finding::error((TASKS, 1), "production", why))
    }
}

fn depends_on(all: &Documents, task: &Task, id: &str) -> bool {
    upstream(all, task).iter().any(|it| it.id.id == id)
}

/// The tasks that it waits for, directly or not.
fn upstream<'a>(all: &'a Documents, task: &'a Task) -> Vec<&'a Task> {
    let (mut found, mut next) = (Vec::<&Task>::new(), vec![task]);
    while let Some(task) = next.pop() {
        let new = all.tasks.iter().filter(|it| {
            task.dependencies().any(|id| id == it.id.id) && !found.iter().any(|known| known.id.id == it.id.id)
        });
        let new: Vec<_> = new.collect();
        found.extend(&new);
        next.extend(new);
    }
    found
}

impl super::State {
    /// By the last run of the tests. A missing or skipped test has not passed.
    pub(super) fn result_of(&self, all: &Documents, task: &Task) -> (Colour, String) {
        let passing =
            |task: &Task| task.tests.iter().filter(|it| self.work.results.get(&it.id) == Some(&Case::Passed)).count();
        let waits_for: Vec<_> = upstream(all, task)
            .into_iter()
            .filter(|it| passing(it) < it.tests.len())
            .map(|it| it.id.id.as_str())
            .collect();
        let colour = match passing(task) {
            _ if !waits_for.is_empty() => return (Colour::Blocked, format!("depends on {}", waits_for.join(", "))),
            0 => Colour::Red,
            count if count < task.tests.len() => Colour::Yellow,
            _ => Colour::Green,
        };
        (colour, format!("{}/{} tests pass", passing(task), task.tests.len()))
    }
}
