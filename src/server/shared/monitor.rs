//! What the listeners, the scrapers and the evaluation loop share.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, TryLockError};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, mpsc, oneshot};

use super::command::EvaluatorCommand;
use super::explanation::Explanation;
use crate::engine::{Engine, IngestStats, RequirementStatus, SampleCounts};
use crate::intent::{IntentHeader, Listing, Shareable};
use crate::notify::{Fault, OutboxStats};
use crate::objective::Compiled;
use crate::requirement::Key;
use crate::server::http::admission::Admission;
use crate::server::http::rejections::Rejections;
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
    runtime_status: Mutex<RuntimeStatus>,
    commands: mpsc::UnboundedSender<EvaluatorCommand>,
    /// Is notified of each request that feeds an objective.
    pub(in crate::server) has_new_samples: Notify,
    pub(in crate::server) admission: Arc<Admission>,
    pub(in crate::server) rejections: Arc<Rejections>,
    pub(in crate::server) shareable: Shareable,
    pub(in crate::server) history: History,
    /// For readers. The writer has a view of its own.
    intents: Mutex<Listing<IntentHeader>>,
}

/// What the monitor knows outside the engine.
#[derive(Clone, Default)]
pub struct RuntimeStatus {
    compiled: Arc<Compiled>,
    pub open_intents: BTreeMap<Key, String>,
    pub intent_backlog: usize,
    pub faults: Vec<Fault>,
    /// By the name of the target or discovery.
    pub scrape_problems: BTreeMap<String, String>,
    pub outboxes: Vec<OutboxStats>,
    /// When the last evaluation ended.
    pub evaluated_at: Time,
    pub evaluation_took: Duration,
}

impl Monitor {
    pub(in crate::server) fn new(
        engine: Engine,
        shareable: Shareable,
        history: History,
        commands: mpsc::UnboundedSender<EvaluatorCommand>,
    ) -> Self {
        Self {
            engine: Mutex::new(engine),
            runtime_status: Mutex::default(),
            commands,
            has_new_samples: Notify::new(),
            admission: Arc::new(Admission::new()),
            rejections: Arc::default(),
            shareable,
            history,
            intents: Mutex::new(Listing::new(Default::default())),
        }
    }

    /// A save can hold it for long, and meanwhile the thread's other tasks must go on.
    pub(in crate::server) fn engine(&self) -> MutexGuard<'_, Engine> {
        match self.engine.try_lock() {
            Ok(engine) => engine,
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            Err(TryLockError::WouldBlock) => tokio::task::block_in_place(|| lock(&self.engine)),
        }
    }

    pub(in crate::server) fn note_intents_folder(&self, root: std::path::PathBuf) {
        *lock(&self.intents) = Listing::new(root);
    }

    /// As they are on disk now.
    pub(in crate::server) fn intents(&self) -> MutexGuard<'_, Listing<IntentHeader>> {
        let mut folder = lock(&self.intents);
        folder.refresh(IntentHeader::read);
        folder
    }

    pub(in crate::server) fn compiled(&self) -> Arc<Compiled> {
        Arc::clone(&lock(&self.runtime_status).compiled)
    }

    pub(in crate::server) fn runtime_status(&self) -> RuntimeStatus {
        lock(&self.runtime_status).clone()
    }

    // The clock is read under the lock, so that the engine sees time in order.
    pub fn ingest(&self, batch: &Batch) -> IngestStats {
        let stats = self.engine().ingest(batch, clock::now());
        if stats.counts.used > 0 {
            self.has_new_samples.notify_one();
        }
        stats
    }

    pub fn requirements(&self) -> usize {
        self.engine().models().len()
    }

    pub fn status(&self) -> Status {
        let runtime = self.runtime_status();
        let problems =
            runtime.faults.into_iter().map(|fault| fault.message).chain(runtime.scrape_problems.into_values());
        Status::of(&self.engine(), &runtime.open_intents, problems.collect())
    }

    /// The error says why the requirement is not monitored.
    pub fn explain(&self, key: &Key) -> Result<Explanation, String> {
        let RuntimeStatus { compiled, scrape_problems, .. } = self.runtime_status();
        let diagnosed = self.engine().diagnose(key, &|tag| compiled.defines(tag));
        let (model, diagnoses) = diagnosed.ok_or_else(|| compiled.why_not_monitored(key))?;
        Ok(Explanation::of(&model, diagnoses, scrape_problems.into_values().collect()))
    }

    pub(in crate::server) fn command(&self, command: EvaluatorCommand) {
        let _already_stopped = self.commands.send(command);
    }

    /// Returns once a change to the engine has taken effect and is saved.
    pub(in crate::server) async fn save(&self) {
        self.round(true).await;
    }

    /// Evaluates now, and returns when that is done.
    pub(in crate::server) async fn round(&self, must_save: bool) {
        let (done, answer) = oneshot::channel();
        self.command(EvaluatorCommand::Round { must_save, done });
        let _already_stopped = answer.await;
    }

    pub(in crate::server) fn evaluated_at(&self) -> Time {
        lock(&self.runtime_status).evaluated_at
    }

    pub(in crate::server) fn note_compiled(&self, compiled: Compiled) {
        lock(&self.runtime_status).compiled = Arc::new(compiled);
    }

    pub(in crate::server) fn note_faults(&self, faults: Vec<Fault>) {
        lock(&self.runtime_status).faults = faults;
    }

    pub(in crate::server) fn note_round(&self, outboxes: Vec<OutboxStats>, took: Duration) {
        let mut runtime = lock(&self.runtime_status);
        runtime.outboxes = outboxes;
        runtime.evaluated_at = clock::now();
        runtime.evaluation_took = took;
    }

    pub(in crate::server) fn note_intents(&self, open: BTreeMap<Key, String>) {
        lock(&self.runtime_status).open_intents = open;
    }

    pub(in crate::server) fn note_intent_backlog(&self, length: usize) {
        lock(&self.runtime_status).intent_backlog = length;
    }

    /// Returns whether the target or discovery has just failed or come back.
    pub(in crate::server) fn note_source(&self, source: &str, failure: Option<&str>) -> bool {
        let problems = &mut lock(&self.runtime_status).scrape_problems;
        match failure {
            Some(why) => problems.insert(source.to_owned(), format!("can't read {source}: {why}")).is_none(),
            None => problems.remove(source).is_some(),
        }
    }
}
