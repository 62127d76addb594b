//! From phase to phase. Each step is saved before the next, so any can be taken up again.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use super::documents::Documents;
use super::state::Decision;
use super::{
    Finding, Gate, Limit, Mode, Phase, Project, REPORT, State, Status, Witness, process, reports, validation, word,
};
use crate::intent::{self, Folder};
use crate::requirement::Key;
use crate::requirement::files::{self, Draft};
use crate::telemetry::Time;

pub struct Request {
    pub mode: Mode,
    pub description: String,
    pub intent: Option<String>,
    pub requirements: Vec<Key>,
    pub limits: Vec<Limit>,
}

/// A workflow that this process alone may change.
pub struct Run<'a> {
    pub state: State,
    pub(super) project: &'a Project,
    pub(super) witness: &'a dyn Witness,
    person: &'a str,
    _turn: File,
}

fn now() -> Time {
    crate::clock::now().floor(Duration::from_secs(1))
}

impl<'a> Run<'a> {
    /// Returns the new workflow's id. `resume` sets it going.
    pub fn create(project: &Project, request: Request) -> Result<String> {
        let Request { mode, description, intent, requirements, limits } = request;
        ensure!(!description.trim().is_empty(), "the request is empty");
        fs::create_dir_all(&project.workflows)
            .with_context(|| format!("can't write {}", project.workflows.display()))?;
        let _turn = files::take_turn(&project.workflows);
        let day = now().timestamp().strftime("%Y%m%d").to_string();
        let id = (1..=999)
            .map(|number| format!("WF-{day}-{number:03}"))
            .find(|id| !project.workflows.join(id).exists())
            .context("today's numbers are used up")?;
        let mut state = State::new(id.clone(), mode, description.trim().to_owned(), now());
        (state.intent, state.requirements) = (intent, requirements);
        (state.work.limits, state.work.models) = (limits, validation::model_digests(project, &state.requirements));
        state.must_be_alone(project)?;
        state.save(project).map(|()| id)
    }

    pub fn open(project: &'a Project, id: &str, person: &'a str, witness: &'a dyn Witness) -> Result<Self> {
        let turn = File::open(State::load(project, id)?.folder(project))?;
        ensure!(!matches!(turn.try_lock(), Err(fs::TryLockError::WouldBlock)), "another command is at work on {id}");
        let mut run = Self { state: State::load(project, id)?, project, witness, person, _turn: turn };
        // A command that has outlived a crash would write beside the next one.
        run.state.work.running.take().into_iter().for_each(process::Identity::end);
        run.state.notice_edits(project, now());
        Ok(run)
    }

    pub(super) fn folder(&self) -> PathBuf {
        self.state.folder(self.project)
    }

    /// Output may hold secrets, so git is told to leave it out.
    pub(super) fn log(&self, name: &str) -> Result<PathBuf> {
        self.state.write(self.project, "logs/.gitignore", "*\n")?;
        Ok(self.folder().join(format!("logs/{name}.log")))
    }

    /// Returns whether it succeeded.
    pub(super) fn execute(&mut self, command: &mut Command) -> Result<bool> {
        let child = process::start(command)?;
        self.state.work.running = process::Identity::of(&child);
        let saved = self.state.save(self.project);
        let has_succeeded = process::finish(child, self.project.timeout);
        self.state.work.running = None;
        saved.and(self.state.save(self.project)).and(has_succeeded)
    }

    fn must_be_active(&self) -> Result<()> {
        let State { workflow_id: id, status, .. } = &self.state;
        ensure!(
            *status == Status::Active,
            "{id} is {}{}",
            word(status),
            if *status == Status::Aborted { "; resume it first" } else { "" }
        );
        Ok(())
    }

    /// Takes up a workflow that is new, was aborted, or was cut off.
    pub fn resume(&mut self) -> Result<()> {
        if self.state.status == Status::Aborted {
            self.state.must_be_alone(self.project)?;
            if let Some(intent) = self.stored_intent().filter(|it| !it.is_open()) {
                bail!("{} is {} by now", intent.id(), intent.status());
            }
            self.state.status = Status::Active;
            self.state.decide(Decision::Resumed, self.person, None, now());
        }
        self.go_on()
    }

    pub fn submit(&mut self) -> Result<()> {
        self.must_be_active()?;
        self.scaffold()?;
        self.hand_in()?;
        if self.state.mode == Mode::Vibe && self.state.gate() == Gate::Waiting { self.go_on() } else { Ok(()) }
    }

    /// Returns whether the gate was passed. Errors hold it, and so does a warning that nobody has seen yet.
    /// Production is asked again, since it may have changed.
    pub fn approve(&mut self, comment: Option<String>) -> Result<bool> {
        self.must_be_active()?;
        if self.state.gate() == Gate::Reopened {
            self.save()?;
            bail!(
                "{} has been reopened by an edit; submit it again, and look before you approve",
                word(self.state.current_phase)
            );
        }
        let seen = self.state.work.findings.clone();
        if self.state.gate() != Gate::Waiting || self.state.current_phase == Phase::Validation {
            self.scaffold()?;
            self.hand_in()?;
        }
        let is_seen = |new: &Finding| seen.iter().any(|it| it.message == new.message);
        let may_pass = self.state.gate() == Gate::Waiting && self.state.work.findings.iter().all(is_seen);
        if may_pass {
            self.pass(Decision::Approved, comment)?;
            self.go_on()?;
        } else if self.state.gate() == Gate::Waiting {
            self.witness.tell("It is not approved yet: read the new warnings, and approve again.");
        }
        Ok(may_pass)
    }

    /// There is nothing to write in validation, so from there it goes back to the code.
    pub fn request_changes(&mut self, feedback: String) -> Result<()> {
        self.must_be_active()?;
        ensure!(!feedback.trim().is_empty(), "say what should change");
        self.state.decide(Decision::ChangesRequested, self.person, Some(feedback.clone()), now());
        if self.state.current_phase == Phase::Validation {
            self.state.phase_statuses.remove(&Phase::Validation);
            self.state.current_phase = Phase::Code;
        }
        (self.state.work.feedback, self.state.work.author_runs) = (Some(feedback), 0);
        self.state.set_gate(Gate::Drafting);
        self.go_on()
    }

    pub fn abort(&mut self, reason: Option<String>) -> Result<()> {
        self.must_be_active()?;
        self.state.status = Status::Aborted;
        self.state.decide(Decision::Aborted, self.person, reason, now());
        self.save()
    }

    /// Goes as far as it can without a person.
    fn go_on(&mut self) -> Result<()> {
        while self.state.status == Status::Active {
            self.state.set_gate(self.state.gate());
            self.scaffold()?;
            self.save()?;
            let may_write =
                !self.project.author.is_empty() && self.state.work.author_runs <= self.project.max_revisions;
            match (self.state.gate(), self.state.current_phase) {
                (Gate::Waiting, _) if self.state.mode == Mode::Vibe => self.pass(Decision::Passed, None)?,
                (Gate::Waiting, _) => return Ok(()),
                (_, Phase::Validation) => {
                    self.hand_in()?;
                    if self.state.gate() == Gate::Blocked {
                        return Ok(());
                    }
                }
                (Gate::Reopened, _) => self.hand_in()?,
                (Gate::Drafting | Gate::Blocked, phase) if may_write => {
                    self.call_author()?;
                    // It may have changed what was approved, and that is for a person to see.
                    self.state.notice_edits(self.project, now());
                    self.hand_in()?;
                    if self.state.current_phase != phase {
                        return Ok(());
                    }
                }
                _ => return Ok(()),
            }
        }
        self.save()
    }

    fn hand_in(&mut self) -> Result<()> {
        let phase = self.state.current_phase;
        let digests = self.state.digests(self.project, phase);
        self.state.work.findings = self.inspect()?;
        self.state.work.digests.insert(phase, digests);
        self.state.set_gate(if self.state.work.findings.iter().any(Finding::is_error) {
            Gate::Blocked
        } else {
            Gate::Waiting
        });
        self.save()
    }

    fn pass(&mut self, decision: Decision, comment: Option<String>) -> Result<()> {
        let state = &mut self.state;
        state.set_gate(Gate::Approved);
        state.decide(decision, self.person, comment, now());
        (state.work.feedback, state.work.author_runs, state.work.strays) = Default::default();
        if state.current_phase == Phase::TestFirst {
            state.work.seen_red.extend(state.work.results.keys().cloned());
        }
        if let Some(&next) = state.mode.phases().iter().find(|phase| **phase > state.current_phase) {
            state.current_phase = next;
            state.work.findings.clear();
        } else {
            let all = Documents::read(&state.folder(self.project), state.mode, state.current_phase);
            state.write(self.project, REPORT, &reports::completion(state, &all))?;
            state.status = Status::Completed;
        }
        self.save()
    }

    pub(super) fn save(&mut self) -> Result<()> {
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
        let (state, _turn) = (&self.state, files::take_turn(&self.project.intents));
        let intents = Folder::read(self.project.intents.clone());
        let intent = intents.find(id)?;
        let (mut file, comment) = (intent.open()?, format!("By the workflow {}", state.workflow_id));
        let entry = json!({"id": state.workflow_id, "mode": state.mode, "status": state.status, "phase": state.current_phase, "gate": state.gate()});
        let has_successor = intent.value()["workflow"]["id"].as_str().is_some_and(|id| id != state.workflow_id);
        if has_successor && state.status != Status::Active {
            return Ok(());
        }
        for (key, value) in entry.as_object().into_iter().flatten() {
            file.editor.put(&format!("/workflow/{key}"), value.clone())?;
        }
        let decision = match state.status {
            _ if state.mode == Mode::Design || !intent.is_open() => None,
            // A load test can show a fix before the monitor has seen it.
            Status::Completed => Some(intent::Decision::Complete { is_forced: true }),
            Status::Active if !intent.has_status("blocked") => Some(intent::Decision::Start),
            Status::Active | Status::Aborted => None,
        };
        decision.map_or(Ok(()), |it| it.record(intent, &mut file, self.person, Some(&comment), now()))?;
        if file.has_changed() { Ok(file.draft().and_then(Draft::put_in_place)?) } else { Ok(()) }
    }
}
