//! Intents are written on a thread of their own, so a slow disk or remote delays no alert.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use crate::config::Config;
use crate::engine::{Alert, AlertTransitions};
use crate::intent::{Checkout, Pending, Recorder, RecorderReport, Shareable, Summary};
use crate::notify::{Fault, FaultKind};
use crate::server::shared::Monitor;
use crate::store::{Changes, RecordKind};
use crate::{clock, lock, text};

/// How soon a person's change to an intent's status is noticed.
const REREAD_EVERY: Duration = Duration::from_secs(3);
const RETRY_REMOTE_AFTER: Duration = Duration::from_secs(5);
const PUSH_ATTEMPTS: u32 = 4;
/// How long the replica that wrote an intent has to make its ticket, before the others look.
const AUTHOR_FIRST: Duration = Duration::from_secs(60);

/// The evaluation loop's handle on the thread.
pub struct IntentWriter {
    shareable: Shareable,
    last_id: u64,
    staged: Vec<Pending>,
    to_writer: Option<mpsc::Sender<Pending>>,
    output: Arc<Mutex<WriterOutput>>,
    writer: JoinHandle<()>,
}

#[derive(Default)]
pub struct WriterProgress {
    pub has_pushed: bool,
    pub due_for_tickets: Vec<Summary>,
}

#[derive(Default)]
struct WriterOutput {
    progress: WriterProgress,
    /// The ids of the updates that need keeping no longer.
    done: Vec<u64>,
    faults: Vec<Fault>,
}

impl IntentWriter {
    pub fn start(config: &Config, unfinished: Vec<Pending>, monitor: Arc<Monitor>) -> Result<Self> {
        let checkout = config.git.clone().map(|remote| Checkout::new(remote, &config.data.join("clone")));
        let checkout = checkout.transpose().context("intents.git")?;
        let folder = checkout.as_ref().map_or(config.intents.clone(), Checkout::intents);
        monitor.note_intents_folder(folder.clone());
        let (to_writer, received) = mpsc::channel();
        let output = Arc::default();
        let last_id = unfinished.last().map_or(0, |pending| pending.id);
        let writer = WriterThread {
            recorder: Recorder::new(folder, config.shareable.clone()),
            may_have_pushed: checkout.is_some() && unfinished.iter().any(Pending::calls_for_intent),
            checkout,
            opened: BTreeSet::new(),
            output: Arc::clone(&output),
            monitor,
        };
        let writer = tokio::task::spawn_blocking(move || writer.run(unfinished, &received));
        Ok(Self {
            shareable: config.shareable.clone(),
            last_id,
            staged: Vec::new(),
            to_writer: Some(to_writer),
            output,
            writer,
        })
    }

    pub fn stage(&mut self, transitions: &AlertTransitions, changes: &mut Changes) {
        let was_breach = |previous: Option<(Alert, _)>| previous.is_some_and(|(alert, _)| alert != Alert::NoData);
        if transitions.events.iter().any(|event| event.metric.level.is_some() || was_breach(event.previous)) {
            self.last_id += 1;
            let mut pending = Pending::of(transitions, &self.shareable);
            pending.id = self.last_id;
            changes.put(RecordKind::IntentUpdate, pending.id, &pending);
            self.staged.push(pending);
        }
    }

    pub fn release(&mut self) {
        for pending in self.staged.drain(..) {
            if self.to_writer.as_ref().is_none_or(|writer| writer.send(pending).is_err()) {
                tracing::error!("intents are not written again until the next start");
            }
        }
    }

    /// What has happened since the last call.
    pub fn progress(&self, changes: &mut Changes) -> WriterProgress {
        let mut output = lock(&self.output);
        for id in output.done.drain(..) {
            changes.delete(RecordKind::IntentUpdate, id);
        }
        std::mem::take(&mut output.progress)
    }

    pub fn faults(&self) -> Vec<Fault> {
        lock(&self.output).faults.clone()
    }

    pub async fn stop(&mut self) {
        self.to_writer = None;
        drop((&mut self.writer).await);
    }
}

struct WriterThread {
    recorder: Recorder,
    checkout: Option<Checkout>,
    /// A push can reach the remote though its answer never comes back.
    may_have_pushed: bool,
    /// The open intents that this process wrote.
    opened: BTreeSet<String>,
    output: Arc<Mutex<WriterOutput>>,
    monitor: Arc<Monitor>,
}

impl WriterThread {
    fn run(mut self, mut arrived: Vec<Pending>, received: &mpsc::Receiver<Pending>) {
        loop {
            self.recorder.backlog.extend(arrived.drain(..).chain(received.try_iter()));
            let mut ids: BTreeSet<_> = self.recorder.backlog.iter().map(|pending| pending.id).collect();
            let recorded = self.record();
            self.recorder.thin_backlog();
            for waiting in &self.recorder.backlog {
                ids.remove(&waiting.id);
            }
            let pause = match &self.checkout {
                None => REREAD_EVERY,
                Some(checkout) if recorded.is_ok() && self.recorder.backlog.is_empty() => checkout.remote.refresh,
                Some(checkout) => RETRY_REMOTE_AFTER.min(checkout.remote.refresh),
            };
            self.publish(recorded, ids);
            match received.recv_timeout(pause) {
                Ok(pending) => arrived.push(pending),
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                Err(mpsc::RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    /// After a rejected push, the updates are recorded again on top of what the remote has now. Unlike
    /// replaying the commit, that finds a replica's intent for the same breach, and a free number.
    fn record(&mut self) -> Result<Vec<RecorderReport>> {
        let Some(checkout) = &mut self.checkout else { return Ok(self.recorder.record([], clock::now())) };
        let mut attempts = 0;
        loop {
            Handle::current().block_on(checkout.pull())?;
            let unpushed = self.recorder.backlog.clone();
            let reports = self.recorder.record([], clock::now());
            let files: BTreeSet<_> = reports.iter().filter_map(RecorderReport::written).collect();
            if files.is_empty() {
                return Ok(reports);
            }
            // People's titles and label values stay out of the history.
            let names: Vec<_> = files
                .iter()
                .map(|path| text::printable(&path.file_stem().unwrap_or_default().to_string_lossy()))
                .collect();
            let is_new = reports.iter().any(|report| matches!(report, RecorderReport::Opened { .. }));
            let message = format!("{} {}", if is_new { "Open" } else { "Update" }, names.join(", "));
            self.may_have_pushed = true;
            attempts += 1;
            let Err(error) = Handle::current().block_on(checkout.push(&Vec::from_iter(files), &message)) else {
                return Ok(reports);
            };
            self.recorder.backlog = unpushed;
            if attempts == PUSH_ATTEMPTS {
                return Err(error);
            }
        }
    }

    fn publish(&mut self, recorded: Result<Vec<RecorderReport>>, done: BTreeSet<u64>) {
        let mut output = lock(&self.output);
        output.done.extend(done);
        self.monitor.note_intent_backlog(self.recorder.backlog.len());
        let reports = match recorded {
            Ok(reports) => reports,
            Err(error) => {
                let message = format!("intents can't be exchanged with their repository: {error:#}");
                if !output.faults.iter().any(|fault| fault.subject == "git") {
                    tracing::error!("{message}");
                }
                output.faults = vec![Fault::new(FaultKind::IntentsDelayed, "git", message)];
                return;
            }
        };
        for report in reports {
            let message = text::printable(&report.to_string());
            match report {
                RecorderReport::Opened { id, .. } => {
                    tracing::info!(intent = %id, "{message}");
                    self.opened.insert(id);
                }
                RecorderReport::Updated { id, .. } => tracing::info!(intent = %id, "{message}"),
                RecorderReport::Skipped { .. } => tracing::warn!("{message}"),
                RecorderReport::Unreadable { .. } | RecorderReport::Delayed { .. } => tracing::error!("{message}"),
            }
        }
        self.recorder.note_issued();
        let mut summaries = self.recorder.summaries();
        let now = clock::now();
        self.opened.retain(|id| summaries.iter().any(|summary| summary.id == *id));
        summaries.retain(|summary| self.opened.contains(&summary.id) || now.since(summary.created_at) >= AUTHOR_FIRST);
        output.progress.due_for_tickets = summaries;
        output.progress.has_pushed |= std::mem::take(&mut self.may_have_pushed);
        let fault = |report: RecorderReport| match &report {
            RecorderReport::Delayed { requirement, .. } => {
                Some(Fault::new(FaultKind::IntentsDelayed, requirement, report.to_string()))
            }
            _ => None,
        };
        output.faults = self.recorder.obstacles().filter_map(fault).collect();
        self.monitor.note_intents(self.recorder.open_intents());
    }
}
