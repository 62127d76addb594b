//! Intents are written on a thread of their own, so a slow disk or remote delays no alert.

mod following;
mod thread;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::Instant;

use crate::config::Config;
use crate::engine::{Alert, AlertTransitions};
use crate::intent::{Checkout, Disputes, Outlasting, Pending, Recorder, Shareable};
use crate::lock;
use crate::notify::{Fault, FaultKind};
use crate::server::shared::Monitor;
use crate::store::{Changes, RecordKind};
use following::{Authorship, Reading};
use thread::WriterThread;

/// An update that waits this long is delayed, even if nothing has failed yet.
const DELAYED_AFTER: Duration = Duration::from_secs(5);
/// The subjects of faults.
const GIT: &str = "git";
const FOLDER: &str = "folder";

/// The evaluation loop's handle on the thread.
pub struct IntentWriter {
    monitor: Arc<Monitor>,
    shareable: Shareable,
    medium: &'static str,
    last_id: u64,
    staged: Vec<Pending>,
    authorship: Authorship,
    disputes: Disputes,
    outlasting: Outlasting,
    monitor_url: String,
    to_writer: Option<mpsc::Sender<Pending>>,
    /// Dropping it ends what git is doing.
    _is_wanted: watch::Sender<()>,
    exchange: Arc<Mutex<Exchange>>,
    writer: JoinHandle<()>,
}

/// What the thread and its handle tell each other.
#[derive(Default)]
struct Exchange {
    /// Since when each update has waited, by its id.
    waiting: BTreeMap<u64, Instant>,
    /// The ids of the updates that need keeping no longer.
    done: Vec<u64>,
    faults: Vec<Fault>,
    /// The intents whose tickets are open.
    with_tickets: BTreeSet<String>,
    reading: Option<Reading>,
}

impl IntentWriter {
    pub fn start(
        config: &Config,
        unfinished: Vec<Pending>,
        monitor: Arc<Monitor>,
        monitor_url: String,
    ) -> Result<Self> {
        let checkout = config.git.clone().map(|remote| Checkout::new(remote, &config.data.join("clone")));
        let checkout = checkout.transpose().context("intents.git")?;
        let folder = checkout.as_ref().map_or(config.intents.clone(), Checkout::intents);
        monitor.note_intents_folder(folder.clone());
        monitor.note_intent_backlog(unfinished.len());
        let (to_writer, received) = mpsc::channel();
        let (is_wanted, until_unwanted) = watch::channel(());
        let waiting = unfinished.iter().map(|pending| (pending.id, Instant::now())).collect();
        let exchange = Arc::new(Mutex::new(Exchange { waiting, ..Exchange::default() }));
        let last_id = unfinished.last().map_or(0, |pending| pending.id);
        let medium = if checkout.is_some() { GIT } else { FOLDER };
        let writer = WriterThread {
            recorder: Recorder::new(folder, config.shareable.clone()),
            may_have_pushed: checkout.is_some() && unfinished.iter().any(Pending::calls_for_intent),
            checkout,
            until_unwanted,
            exchange: Arc::clone(&exchange),
            monitor: Arc::clone(&monitor),
        };
        Ok(Self {
            monitor,
            shareable: config.shareable.clone(),
            medium,
            last_id,
            staged: Vec::new(),
            authorship: Authorship::default(),
            disputes: Disputes::default(),
            outlasting: Outlasting::default(),
            monitor_url,
            to_writer: Some(to_writer),
            _is_wanted: is_wanted,
            exchange,
            writer: tokio::task::spawn_blocking(move || writer.run(unfinished, &received)),
        })
    }

    pub fn stage(&mut self, transitions: &AlertTransitions, changes: &mut Changes) {
        let was_breach = |previous: Option<(Alert, _)>| previous.is_some_and(|(alert, _)| alert != Alert::NoData);
        if transitions.events.iter().any(|event| event.metric.level.is_some() || was_breach(event.previous)) {
            self.stage_pending(Pending::of(transitions, &self.shareable), changes);
        }
    }

    fn stage_pending(&mut self, mut pending: Pending, changes: &mut Changes) {
        self.last_id += 1;
        pending.id = self.last_id;
        pending.monitor_url = Some(self.monitor_url.clone());
        changes.put(RecordKind::IntentUpdate, pending.id, &pending);
        self.staged.push(pending);
    }

    /// The backlog is counted here, because the thread can't say so while it is stuck.
    pub fn release(&mut self) {
        if self.staged.is_empty() {
            return;
        }
        let mut exchange = lock(&self.exchange);
        for pending in self.staged.drain(..) {
            exchange.waiting.insert(pending.id, Instant::now());
            if self.to_writer.as_ref().is_none_or(|writer| writer.send(pending).is_err()) {
                tracing::error!("intents are not written again until the next start");
            }
        }
        self.monitor.note_intent_backlog(exchange.waiting.len());
    }

    pub fn faults(&self) -> Vec<Fault> {
        let exchange = lock(&self.exchange);
        let is_late = exchange.waiting.values().next().is_some_and(|since| since.elapsed() >= DELAYED_AFTER);
        if is_late && exchange.faults.is_empty() {
            let what = if self.medium == GIT { "their repository" } else { "their folder" };
            let message = format!("intents wait to be written, because {what} is slow to answer or locked");
            return vec![Fault::new(FaultKind::IntentsDelayed, self.medium, message)];
        }
        exchange.faults.clone()
    }

    pub async fn stop(&mut self) {
        self.to_writer = None;
        drop((&mut self.writer).await);
    }
}
