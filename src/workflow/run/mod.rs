//! From phase to phase. Each step is saved before the next, so any can be taken up again.

mod author;
mod baseline;
mod inspect;
mod scaffold;
mod tasks;
mod testing;
mod validation;

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

pub use author::instruction;

use crate::intent::{self, Folder};
use crate::requirement::Key;
use crate::requirement::files::{self, Draft};
use crate::telemetry::Time;
use crate::workflow::documents::Documents;
use crate::workflow::files::differences;
use crate::workflow::state::GateDecision;
use crate::workflow::{
    GateFinding, GateStatus, HeldTo, Mode, Phase, Project, REPORT, Verifier, WorkflowState, WorkflowStatus, process,
    reports, word,
};

pub struct StartRequest {
    pub mode: Mode,
    pub description: String,
    pub intent: Option<String>,
    pub requirements: Vec<Key>,
    pub held_to: Vec<HeldTo>,
}

/// A workflow that this process alone may change.
pub struct WorkflowRun<'a> {
    pub state: WorkflowState,
    /// Whether it stops before the last gate, and calls no author.
    pub is_held_back: bool,
    project: &'a Project,
    verifier: &'a dyn Verifier,
    person: &'a str,
    _lock: File,
}

fn now() -> Time {
    crate::clock::now().floor(Duration::from_secs(1))
}

impl<'a> WorkflowRun<'a> {
    /// Returns the new workflow's id. `resume` sets it going.
    pub fn create(project: &Project, request: StartRequest) -> Result<String> {
        let StartRequest { mode, description, intent, requirements, held_to } = request;
        ensure!(!description.trim().is_empty(), "the request is empty");
        fs::create_dir_all(&project.workflows)
            .with_context(|| format!("can't write {}", project.workflows.display()))?;
        let _lock = files::take_turn(&project.workflows);
        let day = now().timestamp().strftime("%Y%m%d").to_string();
        let id = (1..=999)
            .map(|number| format!("WF-{day}-{number:03}"))
            .find(|id| !project.workflows.join(id).exists())
            .context("today's numbers are used up")?;
        let mut state = WorkflowState::new(id.clone(), mode, description.trim().to_owned(), now());
        state.intent = intent;
        state.requirements = requirements;
        state.work.held_to = held_to;
        state.must_be_alone(project)?;
        state.save(project).map(|()| id)
    }

    pub fn open(project: &'a Project, id: &str, person: &'a str, verifier: &'a dyn Verifier) -> Result<Self> {
        let lock = File::open(WorkflowState::load(project, id)?.folder(project))?;
        ensure!(!matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock)), "another command is at work on {id}");
        let mut run = Self {
            state: WorkflowState::load(project, id)?,
            is_held_back: false,
            project,
            verifier,
            person,
            _lock: lock,
        };
        // A command that has outlived a crash would write beside the next one.
        if let Some(process) = run.state.work.running.take() {
            process.end();
        }
        run.state.reopen_if_edited(project, now());
        Ok(run)
    }

    fn folder(&self) -> PathBuf {
        self.state.folder(self.project)
    }

    /// Output may hold secrets, so git is told to leave it out.
    fn log(&self, name: &str) -> Result<PathBuf> {
        self.state.write(self.project, "logs/.gitignore", "*\n")?;
        Ok(self.folder().join(format!("logs/{name}.log")))
    }

    /// Returns whether it succeeded.
    fn execute(&mut self, command: &mut Command) -> Result<bool> {
        let child = process::start(command)?;
        self.state.work.running = process::ProcessIdentity::of(&child);
        let saved = self.state.save(self.project);
        let has_succeeded = process::finish(child, self.project.timeout);
        self.state.work.running = None;
        saved.and(self.state.save(self.project)).and(has_succeeded)
    }

    /// The same for a test or a check. What that writes is nobody's change.
    fn execute_in_project(&mut self, command: &mut Command) -> Result<bool> {
        let before = self.project.modification_times();
        let has_succeeded = self.execute(command);
        self.accept_files(differences(&before, &self.project.modification_times()).cloned().collect());
        has_succeeded
    }

    fn must_be_active(&self) -> Result<()> {
        let WorkflowState { workflow_id: id, status, .. } = &self.state;
        ensure!(
            *status == WorkflowStatus::Active,
            "{id} is {}{}",
            word(status),
            if *status == WorkflowStatus::Aborted { "; resume it first" } else { "" }
        );
        Ok(())
    }

    /// Takes up a workflow that is new, was aborted, or was cut off.
    pub fn resume(&mut self) -> Result<()> {
        if self.state.status == WorkflowStatus::Aborted {
            self.state.must_be_alone(self.project)?;
            if let Some(intent) = self.stored_intent().filter(|it| !it.is_open()) {
                bail!("{} is {} by now", intent.id(), intent.status());
            }
            self.state.status = WorkflowStatus::Active;
            self.state.decide(GateDecision::Resumed, self.person, None, now());
        }
        self.advance()
    }

    pub fn submit(&mut self) -> Result<()> {
        self.must_be_active()?;
        self.scaffold()?;
        self.evaluate_gate()?;
        if self.pass_by_itself()? { self.advance() } else { Ok(()) }
    }

    /// For a gate that has just been evaluated. Returns whether it was passed.
    fn pass_by_itself(&mut self) -> Result<bool> {
        let phase = self.state.current_phase;
        let passes = self.state.gate() == GateStatus::Waiting
            && self.state.mode.passes_by_itself(phase)
            && !(self.is_held_back && phase == Phase::Validation);
        if passes { self.pass(GateDecision::Passed, None).map(|()| true) } else { Ok(false) }
    }

    /// Returns whether the gate was passed. Errors hold it, and so does a warning that nobody has seen yet.
    /// Production is asked again, since it may have changed.
    pub fn approve(&mut self, comment: Option<String>) -> Result<bool> {
        self.must_be_active()?;
        if self.state.gate() == GateStatus::Reopened {
            self.save()?;
            bail!(
                "{} has been reopened by an edit; submit it again, and look before you approve",
                word(self.state.current_phase)
            );
        }
        let seen = self.state.work.findings.clone();
        let is_current = self.state.gate() == GateStatus::Waiting && self.state.work.inspected == self.inspected();
        if !is_current || self.state.current_phase == Phase::Validation {
            self.scaffold()?;
            self.evaluate_gate()?;
        }
        let is_seen = |new: &GateFinding| seen.iter().any(|it| it.message == new.message);
        let may_pass = self.state.gate() == GateStatus::Waiting && self.state.work.findings.iter().all(is_seen);
        if may_pass {
            self.pass(GateDecision::Approved, comment)?;
            self.advance()?;
        } else if self.state.gate() == GateStatus::Waiting {
            self.verifier.show_progress("It is not approved yet: read the new warnings, and approve again.");
        }
        Ok(may_pass)
    }

    /// There is nothing to write in validation, so from there it goes back to the code.
    pub fn request_changes(&mut self, feedback: String) -> Result<()> {
        self.must_be_active()?;
        ensure!(!feedback.trim().is_empty(), "say what should change");
        self.state.decide(GateDecision::ChangesRequested, self.person, Some(feedback.clone()), now());
        if self.state.current_phase == Phase::Validation {
            self.state.phase_statuses.remove(&Phase::Validation);
            self.state.current_phase = Phase::Code;
        }
        self.state.work.feedback = Some(feedback);
        self.state.work.author_runs = 0;
        self.state.set_gate(GateStatus::Drafting);
        self.advance()
    }

    pub fn abort(&mut self, reason: Option<String>) -> Result<()> {
        self.must_be_active()?;
        self.state.status = WorkflowStatus::Aborted;
        self.state.decide(GateDecision::Aborted, self.person, reason, now());
        self.save()
    }

    /// Goes as far as it can without a person.
    fn advance(&mut self) -> Result<()> {
        while self.state.status == WorkflowStatus::Active {
            self.state.set_gate(self.state.gate());
            self.scaffold()?;
            self.save()?;
            self.take_baseline()?;
            let has_author = !self.project.author.is_empty() && !self.is_held_back;
            let may_write = has_author && self.state.work.author_runs <= self.project.max_revisions;
            let phase = self.state.current_phase;
            match self.state.gate() {
                GateStatus::Waiting if !self.state.mode.passes_by_itself(phase) => return Ok(()),
                GateStatus::Drafting | GateStatus::Blocked if phase != Phase::Validation => {
                    if !may_write {
                        return Ok(());
                    }
                    self.call_author()?;
                    // It may have changed what was approved, and that is for a person to see.
                    self.state.reopen_if_edited(self.project, now());
                }
                _ => {}
            }
            self.evaluate_gate()?;
            if self.state.current_phase != phase || (!self.pass_by_itself()? && phase == Phase::Validation) {
                return Ok(());
            }
        }
        self.save()
    }

    fn evaluate_gate(&mut self) -> Result<()> {
        self.take_baseline()?;
        let phase = self.state.current_phase;
        let mut digests = self.state.digests(self.project, phase);
        self.state.work.findings = self.inspect()?;
        if self.state.mode == Mode::Fix && phase == Phase::Code {
            // No document names its files, so they are known only once the tests' own writes are.
            let code = self.changed_files().into_iter().filter(|it| !self.project.is_test_path(it));
            self.state.work.code.extend(code);
            digests = self.state.digests(self.project, phase);
        }
        self.state.work.inspected = self.inspected();
        self.state.work.digests.insert(phase, digests);
        self.state.set_gate(if self.state.work.findings.iter().any(GateFinding::is_error) {
            GateStatus::Blocked
        } else {
            GateStatus::Waiting
        });
        self.save()
    }

    fn pass(&mut self, decision: GateDecision, comment: Option<String>) -> Result<()> {
        self.accept_phase();
        let state = &mut self.state;
        state.set_gate(GateStatus::Approved);
        state.decide(decision, self.person, comment, now());
        state.work.feedback = None;
        state.work.author_runs = 0;
        if state.current_phase == Phase::TestFirst {
            state.work.seen_red.extend(state.work.results.keys().cloned());
        }
        if let Some(&next) = state.mode.phases().iter().find(|phase| **phase > state.current_phase) {
            state.current_phase = next;
            state.work.findings.clear();
        } else {
            let all = Documents::read(&state.folder(self.project), state.mode, state.current_phase);
            state.write(self.project, REPORT, &reports::completion(state, &all))?;
            state.status = WorkflowStatus::Completed;
        }
        self.save()
    }

    fn save(&mut self) -> Result<()> {
        self.state.updated_at = now();
        self.state.save(self.project)?;
        let again = || {
            format!(
                "the workflow is saved, but not its intent; `homeostat workflow resume {}` tries again",
                self.state.workflow_id
            )
        };
        self.state.intent.as_ref().map_or(Ok(()), |id| self.record_in(id)).with_context(again)
    }

    fn record_in(&self, id: &str) -> Result<()> {
        let _lock = files::take_turn(&self.project.intents);
        let state = &self.state;
        let intents = Folder::read(self.project.intents.clone());
        let intent = intents.find(id)?;
        let mut file = intent.open()?;
        let comment = format!("By the workflow {}", state.workflow_id);
        let entry = json!({"id": state.workflow_id, "mode": state.mode, "status": state.status, "phase": state.current_phase, "gate": state.gate()});
        let has_successor = intent.value()["workflow"]["id"].as_str().is_some_and(|id| id != state.workflow_id);
        if has_successor && state.status != WorkflowStatus::Active {
            return Ok(());
        }
        for (key, value) in entry.as_object().into_iter().flatten() {
            file.editor.put(&format!("/workflow/{key}"), value.clone())?;
        }
        let decision = match state.status {
            _ if state.mode == Mode::Design || !intent.is_open() => None,
            // The state is a file, so its word is not taken for this.
            WorkflowStatus::Completed => Some(intent::IntentDecision::Complete(self.verifier.judge(intent)?)),
            WorkflowStatus::Active if !intent.has_status("blocked") => Some(intent::IntentDecision::Start),
            WorkflowStatus::Active | WorkflowStatus::Aborted => None,
        };
        if let Some(decision) = decision {
            decision.record((intent, &intents), &mut file, self.person, Some(&comment), now())?;
        }
        if file.has_changed() { Ok(file.draft().and_then(Draft::put_in_place)?) } else { Ok(()) }
    }
}
