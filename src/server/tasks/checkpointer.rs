//! Saving the engine now and then, a part at a time, so that a restart has little to redo.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::task::block_in_place;
use tokio::time::{Instant, timeout};

use crate::server::shared::Monitor;
use crate::store::{Changes, Checkpoints, Store};

const LOOK_EVERY: Duration = Duration::from_secs(3);
/// It bounds the time that a restart takes.
const MAX_JOURNAL_BYTES: usize = 256 << 20;
/// An alert's commit may have to wait for one of these.
const BYTES_PER_COMMIT: usize = 1 << 20;

pub struct Checkpointer {
    monitor: Arc<Monitor>,
    store: Store,
    checkpoints: Checkpoints,
    began_at: Instant,
}

impl Checkpointer {
    pub fn new(monitor: Arc<Monitor>, store: Store, checkpoints: Checkpoints) -> Self {
        Self { monitor, store, checkpoints, began_at: Instant::now() }
    }

    pub async fn run(mut self, mut stop: oneshot::Receiver<()>) {
        loop {
            if !self.store.is_written() {
                self.store.commit(Changes::default()).await;
            }
            self.note_loss();
            if self.store.is_written() && self.is_due() {
                self.save(false).await;
            }
            if timeout(LOOK_EVERY, &mut stop).await.is_ok() {
                break;
            }
        }
        // Only a write shows that the folder has been cleaned away.
        self.store.commit(Changes::default()).await;
        self.note_loss();
        self.save(true).await;
    }

    fn note_loss(&self) {
        if self.store.has_started_over() {
            self.monitor.engine().demand_full_checkpoint();
        }
    }

    fn is_due(&self) -> bool {
        let interval = self.monitor.engine().checkpoint_interval();
        interval.is_some_and(|interval| self.began_at.elapsed() >= interval)
            || self.store.journal.bytes() >= MAX_JOURNAL_BYTES
            || self.store.journal.trouble().is_some()
    }

    async fn save(&mut self, is_last: bool) {
        self.began_at = Instant::now();
        // The history then has all its points up to the checkpoint.
        self.monitor.round(false).await;
        let checkpoint = {
            let mut engine = self.monitor.engine();
            let checkpoint = engine.begin_checkpoint(is_last);
            self.checkpoints.begin(&checkpoint);
            checkpoint
        };
        loop {
            let mut bytes = 0;
            let parts = std::iter::from_fn(|| {
                let part = (bytes < BYTES_PER_COMMIT).then(|| self.monitor.engine_when_free().next_part())??;
                bytes += part.bytes.len();
                Some(part)
            });
            let parts: Vec<_> = block_in_place(|| parts.collect());
            if parts.is_empty() {
                break;
            }
            self.checkpoints.add(parts).await;
        }
        // An alert in the checkpoint must not get to the disk before its notifications do.
        self.monitor.round(false).await;
        self.checkpoints.finish(checkpoint).await;
    }
}
