//! What the listeners, the scrapers and the evaluation loop share.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, TryLockError};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, mpsc, oneshot};

use super::Explanation;
use super::ingest::admission::Intake;
use super::tasks::evaluator::Command;
use crate::engine::{Engine, IngestStats, RequirementStatus, SampleCounts};
use crate::intent::{Folder, Shareable};
use crate::notify::{Fault, OutboxStats};
use crate::objective::Compiled;
use crate::requirement::Key;
use crate::store::history::History;
use crate::telemetry::{Batch, Time};
use crate::{clock, lock};

/// The body of `GET /api/v1/status`.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Status {
    pub requirements: Vec<RequirementStatus>,
    /// The monitor's own faults, and the targets that fail.
    pub problems: Vec<String>,
    pub samples: SampleCounts,
}

impl Status {
    pub fn of(engine: &Engine, open_intents: &BTreeMap<Key, String>, problems: Vec<String>) -> Self {
        let mut requirements = engine.status();
        for requirement in &mut requirements {
            requirement.intent = open_intents.get(&requirement.id).cloned();
        }
        Self { requirements, problems, samples: engine.counts().clone() }
    }
}

pub struct Monitor {
    engine: Mutex<Engine>,
    surroundings: Mutex<Surroundings>,
    commands: mpsc::UnboundedSender<Command>,
    /// Is notified of each request that feeds something.
    pub(super) fed: Notify,
    pub(super) intake: Intake,
    pub(super) shareable: Shareable,
    pub(super) history: History,
    /// For readers. The writer has a view of its own.
    intents: Mutex<Folder>,
}

#[derive(Clone, Default)]
pub(super) struct Surroundings {
    compiled: Arc<Compiled>,
    pub open_intents: BTreeMap<Key, String>,
    pub intent_backlog: usize,
    pub faults: Vec<Fault>,
    /// By the name of the target or discovery.
    pub scrape_problems: BTreeMap<String, String>,
    pub outboxes: Vec<OutboxStats>,
    /// When the last evaluation ended, and how long it took.
    pub last_round: (Time, Duration),
}

impl Monitor {
    pub(super) fn new(
        engine: Engine,
        shareable: Shareable,
        history: History,
        commands: mpsc::UnboundedSender<Command>,
    ) -> Self {
        Self {
            engine: Mutex::new(engine),
            surroundings: Mutex::default(),
            commands,
            fed: Notify::new(),
            intake: Intake::new(),
            shareable,
            history,
            intents: Mutex::new(Folder::new(Default::default())),
        }
    }

    /// A save can hold it for long, and meanwhile the thread's other tasks must go on.
    pub(super) fn engine(&self) -> MutexGuard<'_, Engine> {
        match self.engine.try_lock() {
            Ok(engine) => engine,
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            Err(TryLockError::WouldBlock) => tokio::task::block_in_place(|| lock(&self.engine)),
        }
    }

    pub(super) fn note_intents_folder(&self, root: std::path::PathBuf) {
        *lock(&self.intents) = Folder::new(root);
    }

    /// As they are on disk now.
    pub(super) fn intents(&self) -> MutexGuard<'_, Folder> {
        let mut folder = lock(&self.intents);
        folder.refresh(clock::now());
        folder
    }

    pub(super) fn compiled(&self) -> Arc<Compiled> {
        Arc::clone(&lock(&self.surroundings).compiled)
    }

    pub(super) fn surroundings(&self) -> Surroundings {
        lock(&self.surroundings).clone()
    }

    // The clock is read under the lock, so that the engine sees time in order.
    pub fn ingest(&self, batch: &Batch) -> IngestStats {
        let stats = self.engine().ingest(batch, clock::now());
        if stats.counts.used > 0 {
            self.fed.notify_one();
        }
        stats
    }

    pub fn requirements(&self) -> usize {
        self.engine().models().len()
    }

    pub fn status(&self) -> Status {
        let around = self.surroundings();
        let problems = around.faults.into_iter().map(|fault| fault.message).chain(around.scrape_problems.into_values());
        Status::of(&self.engine(), &around.open_intents, problems.collect())
    }

    /// The error says why the requirement is not monitored.
    pub fn explain(&self, key: &Key) -> Result<Explanation, String> {
        let Surroundings { compiled, scrape_problems, .. } = self.surroundings();
        let diagnosed = self.engine().diagnose(key, &|tag| compiled.defines(tag));
        let (model, diagnoses) = diagnosed.ok_or_else(|| compiled.why_not_monitored(key))?;
        Ok(Explanation::of(&model, diagnoses, scrape_problems.into_values().collect()))
    }

    pub(super) fn command(&self, command: Command) {
        let _already_stopped = self.commands.send(command);
    }

    /// Returns once a change to the engine has taken effect and is saved.
    pub(super) async fn save(&self) {
        self.round(true).await;
    }

    /// Evaluates now, and returns when that is done.
    pub(super) async fn round(&self, must_save: bool) {
        let (done, answer) = oneshot::channel();
        self.command(Command::Round { must_save, done });
        let _already_stopped = answer.await;
    }

    pub(super) fn evaluated_at(&self) -> Time {
        lock(&self.surroundings).last_round.0
    }

    pub(super) fn note_compiled(&self, compiled: Compiled) {
        lock(&self.surroundings).compiled = Arc::new(compiled);
    }

    pub(super) fn note_faults(&self, faults: Vec<Fault>) {
        lock(&self.surroundings).faults = faults;
    }

    pub(super) fn note_round(&self, outboxes: Vec<OutboxStats>, took: Duration) {
        let mut around = lock(&self.surroundings);
        (around.outboxes, around.last_round) = (outboxes, (clock::now(), took));
    }

    pub(super) fn note_intents(&self, open: BTreeMap<Key, String>) {
        lock(&self.surroundings).open_intents = open;
    }

    pub(super) fn note_intent_backlog(&self, length: usize) {
        lock(&self.surroundings).intent_backlog = length;
    }

    /// Returns whether the target or discovery has just failed or come back.
    pub(super) fn note_source(&self, source: &str, failure: Option<&str>) -> bool {
        let problems = &mut lock(&self.surroundings).scrape_problems;
        match failure {
            Some(why) => problems.insert(source.to_owned(), format!("can't read {source}: {why}")).is_none(),
            None => problems.remove(source).is_some(),
        }
    }
}
