//! The thread that records updates, pushes them, and reads people's changes.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use tokio::runtime::Handle;
use tokio::sync::watch;

use super::{Exchange, GIT};
use crate::intent::{Checkout, Pending, Recorder, RecorderReport};
use crate::notify::{Fault, FaultKind};
use crate::server::shared::Monitor;
use crate::{clock, lock, text};

/// How soon a person's change to an intent's status is noticed.
const REREAD_EVERY: Duration = Duration::from_secs(3);
const RETRY_REMOTE_AFTER: Duration = Duration::from_secs(5);
const NAME_NEW_EVERY: Duration = Duration::from_millis(100);
const PUSH_ATTEMPTS: u32 = 4;

pub struct WriterThread {
    pub recorder: Recorder,
    pub checkout: Option<Checkout>,
    /// A push can reach the remote though its answer never comes back.
    pub may_have_pushed: bool,
    pub until_unwanted: watch::Receiver<()>,
    pub(super) exchange: Arc<Mutex<Exchange>>,
    pub monitor: Arc<Monitor>,
}

impl WriterThread {
    pub fn run(mut self, mut arrived: Vec<Pending>, received: &mpsc::Receiver<Pending>) {
        loop {
            arrived.extend(received.try_iter());
            let mut ids = self.recorder.backlog.ids();
            ids.extend(arrived.iter().map(|pending| pending.id));
            self.recorder.backlog.extend(arrived.drain(..));
            let recorded = self.record();
            if self.until_unwanted.has_changed().is_err() {
                return;
            }
            self.recorder.backlog.thin();
            let pause = match &self.checkout {
                None => REREAD_EVERY,
                Some(checkout) if recorded.is_ok() && self.recorder.backlog.is_empty() => checkout.remote.refresh,
                Some(checkout) => RETRY_REMOTE_AFTER.min(checkout.remote.refresh),
            };
            match recorded {
                Ok(reports) => self.publish(&reports),
                Err(error) => self.publish_failure(&error),
            }
            self.note_done(&ids - &self.recorder.backlog.ids());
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
        let Some(checkout) = &mut self.checkout else { return Ok(self.record_in_folder()) };
        let mut attempts = 0;
        loop {
            wait_for(checkout.pull(), &mut self.until_unwanted)?;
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
            let Err(error) = wait_for(checkout.push(&Vec::from_iter(files), &message), &mut self.until_unwanted) else {
                return Ok(reports);
            };
            self.recorder.backlog = unpushed;
            if attempts == PUSH_ATTEMPTS {
                return Err(error);
            }
        }
    }

    /// Pages wait only briefly to name their intents, so the first of many do not wait for the last.
    fn record_in_folder(&mut self) -> Vec<RecorderReport> {
        let mut named_at = Instant::now();
        self.recorder.catch_up(clock::now(), |recorder| {
            if named_at.elapsed() >= NAME_NEW_EVERY {
                self.monitor.note_intents(recorder.open_intents());
                named_at = Instant::now();
            }
        })
    }

    fn note_done(&self, ids: BTreeSet<u64>) {
        let mut exchange = lock(&self.exchange);
        exchange.waiting.retain(|id, _| !ids.contains(id));
        exchange.done.extend(ids);
        self.monitor.note_intent_backlog(exchange.waiting.len());
    }

    fn publish_failure(&self, error: &anyhow::Error) {
        let message = format!("intents can't be exchanged with their repository: {error:#}");
        let mut exchange = lock(&self.exchange);
        if !exchange.faults.iter().any(|fault| fault.subject == GIT) {
            tracing::error!("{message}");
        }
        exchange.faults = vec![Fault::new(FaultKind::IntentsDelayed, GIT, message)];
    }

    fn publish(&mut self, reports: &[RecorderReport]) {
        self.monitor.note_intents(self.recorder.open_intents());
        self.recorder.note_issued();
        for report in reports {
            let message = text::printable(&report.to_string());
            match report {
                RecorderReport::Opened { id, .. } | RecorderReport::Updated { id, .. } => {
                    tracing::info!(intent = %id, "{message}")
                }
                RecorderReport::Skipped { .. } => tracing::warn!("{message}"),
                RecorderReport::Unreadable { .. } | RecorderReport::Delayed { .. } => tracing::error!("{message}"),
            }
        }
        let fault = |report: RecorderReport| match &report {
            RecorderReport::Delayed { requirement, .. } => {
                let labels = self.monitor.engine().model(requirement).map(|model| model.labels.clone());
                Some(
                    Fault::new(FaultKind::IntentsDelayed, requirement, report.to_string())
                        .labelled(labels.unwrap_or_default()),
                )
            }
            _ => None,
        };
        let mut faults: Vec<_> = self.recorder.obstacles().filter_map(fault).collect();
        faults.dedup_by(|a, b| a.subject == b.subject);
        // No file is read under the lock, which the evaluator takes too.
        let with_tickets = lock(&self.exchange).with_tickets.clone();
        let (open, closed) = (self.recorder.summaries(), self.recorder.closed_among(&with_tickets));
        let completed = self.recorder.completed();
        let mut exchange = lock(&self.exchange);
        exchange.faults = faults;
        let reading = exchange.reading.get_or_insert_default();
        (reading.open, reading.closed, reading.completed) = (open, closed, completed);
        reading.reports.extend_from_slice(reports);
        reading.has_pushed |= std::mem::take(&mut self.may_have_pushed);
    }
}

fn wait_for(git: impl Future<Output = Result<()>>, until_unwanted: &mut watch::Receiver<()>) -> Result<()> {
    Handle::current().block_on(async {
        tokio::select! {
            biased;
            _ = until_unwanted.changed() => bail!("the monitor is stopping"),
            outcome = git => outcome,
        }
    })
}
