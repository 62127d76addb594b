//! All that a workflow knows, in `state.json`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::documents::{Colour, Documents, PlannedTask};
use super::files::{Digests, differences, digest};
use super::junit::TestResult;
use super::{GateFinding, HeldTo, MATRIX, Mode, Phase, Project, REPORT, TASKS, UAT, documents, process, some_of, word};
use crate::intent::{Stored, items};
use crate::requirement::files::Draft;
use crate::requirement::{Key, yaml};
use crate::telemetry::Time;

pub(super) const FILE: &str = "state.json";
const FORMAT: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkflowStatus {
    Active,
    Aborted,
    Completed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GateStatus {
    /// The phase is being written.
    Drafting,
    /// It was submitted, and has errors.
    Blocked,
    /// For a decision.
    Waiting,
    Approved,
    /// It was approved, and then it or an earlier phase was edited.
    Reopened,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GateDecision {
    Approved,
    /// In a mode without gates.
    Passed,
    ChangesRequested,
    Aborted,
    Resumed,
    Reopened,
    Waived,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DecisionRecord {
    pub phase: Phase,
    pub decision: GateDecision,
    pub author: String,
    pub timestamp: Time,
    pub feedback: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkflowState {
    format: u32,
    pub workflow_id: String,
    pub mode: Mode,
    pub status: WorkflowStatus,
    pub current_phase: Phase,
    /// Of those that have begun.
    pub phase_statuses: BTreeMap<Phase, GateStatus>,
    pub feature_description: String,
    pub intent: Option<String>,
    /// Those that must be well in the end.
    pub requirements: Vec<Key>,
    pub started_at: Time,
    pub updated_at: Time,
    pub gate_decisions: Vec<DecisionRecord>,
    #[serde(flatten)]
    pub work: WorkflowProgress,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkflowProgress {
    /// Of the last inspection.
    pub findings: Vec<GateFinding>,
    /// What a person has asked of this phase.
    pub feedback: Option<String>,
    pub author_runs: u32,
    /// A digest of the changes to the project that the last inspection saw.
    pub(super) inspected: String,
    pub(super) running: Option<process::ProcessIdentity>,
    /// What each phase held when it was submitted.
    pub(super) digests: BTreeMap<Phase, Digests>,
    /// The tests that were approved while they failed.
    pub(super) seen_red: BTreeSet<String>,
    /// The cases in which each of them failed, so that no namesake can pass in its place.
    pub(super) red_cases: BTreeMap<String, BTreeSet<String>>,
    /// The tests that the project had when the workflow began.
    pub(super) suite: BTreeSet<String>,
    /// Those of them that failed then, and those that a person has waived.
    pub(super) failed_at_start: BTreeSet<String>,
    pub(super) waived: BTreeSet<String>,
    /// A digest of the settings under which they first ran.
    pub(super) settings: Option<String>,
    /// In `fix` mode, the files that the code phase has changed.
    pub(super) code: BTreeSet<String>,
    /// Of the UAT script as it was generated.
    pub(super) uat_digest: String,
    pub held_to: Vec<HeldTo>,
    pub(super) results: BTreeMap<String, TestResult>,
    /// What the last validation found to be so.
    pub evidence: Vec<String>,
    /// The load test that the last validation was given.
    pub recordings: Vec<PathBuf>,
    /// The project's files, as the last gate has accepted them.
    pub(super) files: Option<Digests>,
}

impl WorkflowState {
    pub(super) fn new(id: String, mode: Mode, description: String, now: Time) -> Self {
        Self {
            format: FORMAT,
            workflow_id: id,
            mode,
            status: WorkflowStatus::Active,
            current_phase: mode.phases()[0],
            phase_statuses: BTreeMap::new(),
            feature_description: description,
            intent: None,
            requirements: Vec::new(),
            started_at: now,
            updated_at: now,
            gate_decisions: Vec::new(),
            work: WorkflowProgress::default(),
        }
    }

    pub fn load(project: &Project, id: &str) -> Result<Self> {
        let id = id.trim().to_uppercase();
        let path = project.workflows.join(&id).join(FILE);
        ensure!(
            !id.contains(['/', '\\']) && path.is_file(),
            "there is no workflow {id}; `homeostat workflow list` shows those that there are"
        );
        let read = || {
            let value: serde_json::Value = serde_json::from_str(&yaml::read_text_within(&path, 64 << 20)?)?;
            ensure!(value["format"].as_u64() <= Some(FORMAT.into()), "a newer Homeostat wrote it");
            let mut state = Self { workflow_id: id.clone(), format: FORMAT, ..Self::deserialize(&value)? };
            state.work.held_to.extend(items(&value["limits"]).iter().filter_map(HeldTo::from_words));
            Ok(state)
        };
        read().with_context(|| format!("can't read {}", path.display()))
    }

    /// The oldest first.
    pub fn all(project: &Project) -> Result<Vec<Self>> {
        let folders = std::fs::read_dir(&project.workflows).into_iter().flatten().flatten();
        let is_id = crate::pattern(r"^WF-[0-9]{8}-[0-9]{3}$");
        let ids: BTreeSet<_> = folders
            .filter(|it| it.path().join(FILE).is_file())
            .map(|it| it.file_name().display().to_string())
            .filter(|name| is_id.is_match(name))
            .collect();
        ids.iter().map(|id| Self::load(project, id)).collect()
    }

    /// An intent has one active workflow at most.
    pub(super) fn must_be_alone(&self, project: &Project) -> Result<()> {
        let is_rival =
            |it: &Self| it.intent.is_some() && it.intent == self.intent && it.status == WorkflowStatus::Active;
        match Self::all(project)?.into_iter().find(is_rival) {
            Some(other) => bail!("{} is at work on this intent; go on with it, or abort it", other.workflow_id),
            None => Ok(()),
        }
    }

    pub fn folder(&self, project: &Project) -> PathBuf {
        project.workflows.join(&self.workflow_id)
    }

    pub(super) fn write(&self, project: &Project, name: &str, text: &str) -> Result<()> {
        let path = self.folder(project).join(name);
        Draft::over(&path, text)
            .and_then(Draft::put_in_place)
            .with_context(|| format!("can't write {}", path.display()))
    }

    pub(super) fn save(&self, project: &Project) -> Result<()> {
        self.write(project, FILE, &format!("{:#}\n", serde_json::json!(self)))
    }

    pub fn title(&self) -> String {
        self.feature_description.lines().next().unwrap_or_default().chars().take(120).collect()
    }

    /// The files that the present gate is about.
    pub fn to_read(&self) -> impl Iterator<Item = &'static str> {
        let is_submitted = self.gate() != GateStatus::Drafting && self.mode != Mode::Fix;
        let generated = [
            (UAT, is_submitted && self.current_phase == Phase::TestFirst),
            (MATRIX, is_submitted),
            (REPORT, self.status == WorkflowStatus::Completed),
        ];
        self.mode
            .artifacts(self.current_phase)
            .iter()
            .copied()
            .chain(generated.into_iter().filter(|(_, is_due)| *is_due).map(|(name, _)| name))
    }

    pub fn gate(&self) -> GateStatus {
        self.phase_statuses.get(&self.current_phase).copied().unwrap_or(GateStatus::Drafting)
    }

    pub(super) fn set_gate(&mut self, gate: GateStatus) {
        self.phase_statuses.insert(self.current_phase, gate);
    }

    pub(super) fn decide(&mut self, decision: GateDecision, author: &str, feedback: Option<String>, timestamp: Time) {
        self.gate_decisions.push(DecisionRecord {
            phase: self.current_phase,
            decision,
            author: author.to_owned(),
            timestamp,
            feedback,
        });
    }

    /// When a phase last went through its gate.
    pub(super) fn passed_at(&self, phase: Phase) -> Option<Time> {
        let is_pass = |it: &&DecisionRecord| {
            it.phase == phase && matches!(it.decision, GateDecision::Approved | GateDecision::Passed)
        };
        self.gate_decisions.iter().rfind(is_pass).map(|it| it.timestamp)
    }

    /// A phase's documents, and the tests or code that they name.
    pub(super) fn digests(&self, project: &Project, phase: Phase) -> Digests {
        let folder = self.folder(project);
        let documents = || Documents::read(&folder, self.mode, phase);
        let named: Vec<_> = match phase {
            Phase::Code if self.mode == Mode::Fix => self.work.code.iter().cloned().collect(),
            // A test that stands in a source file can't be told from the code around it.
            Phase::TestFirst => {
                documents().test_files().filter(|file| project.is_test_path(file)).map(str::to_owned).collect()
            }
            Phase::Code => documents().tasks.into_iter().flat_map(|task| task.files).collect(),
            _ => Vec::new(),
        };
        let artifacts = self.mode.artifacts(phase).iter().map(|name| {
            let text = yaml::read_text(&folder.join(name)).unwrap_or_default();
            ((*name).to_owned(), digest(&if *name == TASKS { documents::without_results(&text) } else { text }))
        });
        let files = named
            .into_iter()
            .flat_map(|name| if project.root.join(&name).is_dir() { project.files_in(&name) } else { vec![name] });
        artifacts.chain(project.digests(files)).collect()
    }

    /// By the last run of the tests. A missing or skipped test has not passed.
    pub(super) fn result_of(&self, all: &Documents, task: &PlannedTask) -> (Colour, String) {
        let passing = |task: &PlannedTask| {
            task.tests.iter().filter(|it| self.work.results.get(&it.id) == Some(&TestResult::Passed)).count()
        };
        let unfinished = all.upstream(task).into_iter().filter(|it| passing(it) < it.tests.len());
        if let Some(ids) = some_of(unfinished.map(|it| &it.id.id)) {
            return (Colour::Blocked, format!("waits for {ids}"));
        }
        let colour = match passing(task) {
            0 => Colour::Red,
            count if count < task.tests.len() => Colour::Yellow,
            _ => Colour::Green,
        };
        (colour, format!("{}/{} tests pass", passing(task), task.tests.len()))
    }

    /// The first phase that has been edited since it was submitted, and one of the edited files.
    fn first_edit(&self, project: &Project) -> Option<(Phase, String)> {
        let was_submitted =
            |phase: &&Phase| matches!(self.phase_statuses.get(phase), Some(GateStatus::Approved | GateStatus::Waiting));
        self.mode.phases().iter().filter(was_submitted).find_map(|&phase| {
            let old = self.work.digests.get(&phase)?;
            let new = self.digests(project, phase);
            differences(old, &new).next().map(|file| (phase, file.clone()))
        })
    }

    /// Goes back to the first phase that has been edited since it was submitted.
    pub fn reopen_if_edited(&mut self, project: &Project, now: Time) {
        if self.status != WorkflowStatus::Active {
            return;
        }
        let Some((phase, file)) = self.first_edit(project) else { return };
        for (_, gate) in self.phase_statuses.range_mut(phase..) {
            *gate = GateStatus::Reopened;
        }
        self.current_phase = phase;
        self.work.feedback = None;
        self.work.findings.clear();
        let why = format!("{file} was edited after {} was submitted", word(phase));
        self.decide(GateDecision::Reopened, "homeostat", Some(why), now);
    }
}

/// The workflow that alone may complete the intent. One that this checkout lacks can be overruled.
pub fn holder(project: &Project, intent: &Stored, overrules_absent: bool) -> Result<Option<String>> {
    let all = WorkflowState::all(project)?;
    let holds = |it: &&WorkflowState| {
        it.intent.as_deref() == Some(intent.id()) && it.status == WorkflowStatus::Active && it.mode != Mode::Design
    };
    let named = &intent.value()["workflow"];
    let is_absent =
        named["status"] == "active" && named["mode"] != "design" && all.iter().all(|it| named["id"] != it.workflow_id);
    let absent = named["id"].as_str().filter(|_| is_absent && !overrules_absent).map(str::to_owned);
    Ok(all.iter().find(holds).map(|it| it.workflow_id.clone()).or(absent).filter(|_| intent.is_open()))
}
