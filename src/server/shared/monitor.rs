//! What the listeners, the scrapers and the evaluation loop share.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock, TryLockError};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, mpsc, oneshot, watch};

use super::command::EvaluatorCommand;
use super::explanation::Explanation;
use super::memory::MemoryGauge;
use crate::engine::{Engine, IngestStats, MetricStatus, RequirementStatus, SampleCounts};
use crate::intent::{IntentHeader, Listing, OpenIntents, Shareable};
use crate::notify::{Deliveries, Fault, Notifier, OutboxStats, PagerState};
use crate::objective::Compiled;
use crate::requirement::Key;
use crate::server::http::admission::Admission;
use crate::server::http::rejections::Rejections;
use crate::store::history::History;
use crate::store::{Journal, Receipt, Store};
use crate::telemetry::statsd::LineCounts;
use crate::telemetry::{Batch, Protocol, Time};
use crate::{clock, lock};

/// The body of `GET /api/v1/status`.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Status {
    pub requirements: Vec<RequirementStatus>,
    /// The monitor's own faults, the settings that wait for a restart, and the targets that fail.
    pub problems: Vec<String>,
    pub samples: SampleCounts,
}

impl Status {
    pub fn of(
        mut requirements: Vec<RequirementStatus>,
        samples: SampleCounts,
        open_intents: &OpenIntents,
        problems: Vec<String>,
    ) -> Self {
        for requirement in &mut requirements {
            requirement.intent = open_intents.of(&requirement.id).next().map(str::to_owned);
        }
        Self { requirements, problems, samples }
    }
}

pub struct Monitor {
    engine: Mutex<Engine>,
    /// How many threads wait for it.
    waiting: AtomicUsize,
    journal: Journal,
    is_stopping: RwLock<bool>,
    memory: Option<Mutex<MemoryGauge>>,
    runtime_status: Mutex<RuntimeStatus>,
    commands: mpsc::UnboundedSender<EvaluatorCommand>,
    /// Is notified of each request that may have brought a breach.
    pub(in crate::server) has_bad_events: Notify,
    pub(in crate::server) admission: Arc<Admission>,
    pub(in crate::server) rejections: Arc<Rejections>,
    pub(in crate::server) shareable: Shareable,
    pub(in crate::server) history: History,
    /// For readers. The writer has a view of its own.
    intents: Mutex<Listing<IntentHeader>>,
    open_intents: watch::Sender<Arc<OpenIntents>>,
    /// Tells this run from any other.
    pub(in crate::server) process: String,
}

/// What the monitor knows outside the engine.
#[derive(Clone, Default)]
pub struct RuntimeStatus {
    compiled: Arc<Compiled>,
    pub pages: Arc<PagerState>,
    pub deliveries: Deliveries,
    pub intent_backlog: usize,
    pub faults: Vec<Fault>,
    /// By the name of the target or discovery.
    pub scrape_problems: BTreeMap<String, String>,
    /// Names the settings that have changed, and that only a start takes.
    restart_needed: Option<String>,
    pub outboxes: Vec<OutboxStats>,
    pub statsd_lines: LineCounts,
    pub dropped_datagrams: u64,
    /// When the last evaluation ended.
    pub evaluated_at: Time,
    pub evaluation_took: Duration,
}

impl RuntimeStatus {
    pub fn problems(&self) -> Vec<String> {
        let faults = self.faults.iter().map(|fault| &fault.message);
        faults.chain(&self.restart_needed).chain(self.scrape_problems.values()).cloned().collect()
    }

    pub fn faults_of(&self, requirement: &Key) -> Vec<String> {
        self.faults.iter().filter(|fault| fault.concerns(requirement)).map(|fault| fault.message.clone()).collect()
    }
}

impl Monitor {
    pub(in crate::server) fn new(
        engine: Engine,
        shareable: Shareable,
        memory_limit: Option<u64>,
        store: &Store,
        commands: mpsc::UnboundedSender<EvaluatorCommand>,
    ) -> Self {
        let memory = MemoryGauge::new(memory_limit).map(Mutex::new);
        if memory.is_none() {
            tracing::warn!("can't read how much memory is in use, so it has no limit; set `limits.series`");
        }
        Self {
            engine: Mutex::new(engine),
            waiting: AtomicUsize::new(0),
            journal: store.journal.clone(),
            is_stopping: RwLock::default(),
            memory,
            runtime_status: Mutex::default(),
            commands,
            has_bad_events: Notify::new(),
            admission: Arc::new(Admission::new()),
            rejections: Arc::default(),
            shareable,
            history: store.history.clone(),
            intents: Mutex::new(Listing::new(Default::default())),
            open_intents: watch::Sender::default(),
            process: format!("{:016x}", fastrand::u64(..)),
        }
    }

    /// An evaluation can hold it for long, and meanwhile the thread's other tasks must go on.
    pub(in crate::server) fn engine(&self) -> MutexGuard<'_, Engine> {
        match self.engine.try_lock() {
            Ok(engine) => engine,
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            Err(TryLockError::WouldBlock) => {
                self.waiting.fetch_add(1, Ordering::Relaxed);
                let engine = tokio::task::block_in_place(|| lock(&self.engine));
                self.waiting.fetch_sub(1, Ordering::Relaxed);
                engine
            }
        }
    }

    /// For work in many small steps. The lock is not fair, and would go straight back to whoever had it last.
    pub(in crate::server) fn engine_when_free(&self) -> MutexGuard<'_, Engine> {
        if self.waiting.load(Ordering::Relaxed) > 0 {
            std::thread::sleep(Duration::from_micros(100));
        }
        self.engine()
    }

    /// To be called before the engine is unlocked, so that the journal is in order.
    pub(in crate::server) fn journal(&self, engine: &mut Engine) -> Option<Receipt<'_>> {
        self.journal.append(engine.take_journal())
    }

    pub(in crate::server) fn read_memory(&self, engine: &mut Engine) {
        if let Some(reading) = self.memory.as_ref().and_then(|gauge| lock(gauge).read()) {
            engine.note_memory(reading);
        }
    }

    pub(in crate::server) fn limit_memory(&self, setting: Option<u64>) {
        if let Some((old, new)) = self.memory.as_ref().zip(MemoryGauge::new(setting)) {
            *lock(old) = new;
        }
    }

    pub(in crate::server) fn note_restart_needed(&self, notice: Option<String>) {
        lock(&self.runtime_status).restart_needed = notice;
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

    /// Returns once the batch would survive a kill, unless it is a scrape, which nobody has to be told of.
    pub fn ingest(&self, batch: &Batch) -> IngestStats {
        self.ingest_after(&[], batch)
    }

    /// No evaluation comes between the batches. The statistics are those of the last.
    pub(in crate::server) fn ingest_after(&self, first: &[Batch], batch: &Batch) -> IngestStats {
        let mut engine = self.engine();
        if engine.needs_memory_reading() {
            self.read_memory(&mut engine);
        }
        // The clock is read under the lock, so that the engine sees time in order.
        for batch in first {
            engine.ingest(batch, clock::now());
        }
        let stats = engine.ingest(batch, clock::now());
        let receipt = self.journal(&mut engine);
        let may_have_worsened = engine.may_have_worsened();
        drop(engine);
        if may_have_worsened {
            self.has_bad_events.notify_one();
        }
        if let Some(receipt) = receipt.filter(|_| batch.protocol() != Protocol::Scrape) {
            // The thread's other tasks must go on while a disk is slow.
            if !receipt.is_written_within(Duration::from_millis(5)) {
                tokio::task::block_in_place(|| receipt.wait());
            }
        }
        stats
    }

    /// For a change to both the engine and the store, of which a stop must save all or nothing.
    pub(in crate::server) fn unless_stopping<T>(&self, change: impl FnOnce() -> T) -> Option<T> {
        let is_stopping = self.is_stopping.read().unwrap_or_else(PoisonError::into_inner);
        (!*is_stopping).then(change)
    }

    /// Waits for such changes that are under way.
    pub(in crate::server) fn begin_to_stop(&self) {
        *self.is_stopping.write().unwrap_or_else(PoisonError::into_inner) = true;
    }

    pub fn requirements(&self) -> usize {
        self.engine().models().len()
    }

    pub fn status(&self) -> Status {
        let samples = self.engine().counts().clone();
        Status::of(self.verdicts(), samples, &self.open_intents(), self.runtime_status().problems())
    }

    /// The engine is locked for one requirement at a time, so that readers hold up no request.
    pub(in crate::server) fn verdicts(&self) -> Vec<RequirementStatus> {
        let models = self.engine().models().to_vec();
        let mut verdicts: Vec<_> =
            models.iter().filter_map(|model| self.engine_when_free().status_of(&model.key)).collect();
        for RequirementStatus { id, metrics, .. } in &mut verdicts {
            self.add_acknowledgements(id, metrics);
        }
        verdicts
    }

    fn add_acknowledgements(&self, requirement: &Key, metrics: &mut [MetricStatus]) {
        let pages = Arc::clone(&lock(&self.runtime_status).pages);
        for metric in metrics {
            metric.acknowledged = pages.acknowledgement(requirement, metric);
        }
    }

    /// The error says why the requirement is not monitored.
    pub fn explain(&self, key: &Key, is_brief: bool) -> Result<Explanation, String> {
        let RuntimeStatus { compiled, scrape_problems, .. } = self.runtime_status();
        let diagnose = if is_brief { Engine::diagnose_briefly } else { Engine::diagnose };
        let diagnosed = diagnose(&self.engine(), key, &|tag| compiled.defines(tag));
        let (model, mut diagnoses) = diagnosed.ok_or_else(|| compiled.why_not_monitored(key))?;
        for diagnosis in &mut diagnoses {
            self.add_acknowledgements(key, &mut diagnosis.verdicts);
        }
        Ok(Explanation::of(&model, diagnoses, scrape_problems.into_values().collect()))
    }

    pub(in crate::server) fn command(&self, command: EvaluatorCommand) {
        let _already_stopped = self.commands.send(command);
    }

    /// Returns once a change to silences or alerts has taken effect and is saved.
    pub(in crate::server) async fn save(&self) {
        self.round(true).await;
    }

    /// Evaluates now, and returns when that is done.
    pub(in crate::server) async fn round(&self, saves_silences: bool) {
        let (done, answer) = oneshot::channel();
        self.command(EvaluatorCommand::Round { saves_silences, done });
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

    pub(in crate::server) fn note_round(&self, notifier: &Notifier, took: Duration) {
        let outboxes = notifier.outboxes();
        let mut runtime = lock(&self.runtime_status);
        runtime.pages = notifier.pager_state();
        runtime.deliveries = notifier.deliveries();
        runtime.outboxes = outboxes;
        runtime.evaluated_at = clock::now();
        runtime.evaluation_took = took;
    }

    pub(in crate::server) fn note_intents(&self, open: OpenIntents) {
        self.open_intents.send_replace(Arc::new(open));
    }

    pub(in crate::server) fn open_intents(&self) -> Arc<OpenIntents> {
        Arc::clone(&self.open_intents.borrow())
    }

    pub(in crate::server) fn watch_intents(&self) -> watch::Receiver<Arc<OpenIntents>> {
        self.open_intents.subscribe()
    }

    pub(in crate::server) fn note_intent_backlog(&self, length: usize) {
        lock(&self.runtime_status).intent_backlog = length;
    }

    pub(in crate::server) fn note_statsd(&self, lines: LineCounts, dropped_datagrams: u64) {
        let mut runtime = lock(&self.runtime_status);
        runtime.statsd_lines = lines;
        runtime.dropped_datagrams = dropped_datagrams;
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
