//! Polling a metrics backend for the objectives that it feeds.

mod client;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, OwnedMutexGuard, Semaphore};
use tokio::task::JoinSet;
use tokio::time::Instant;

pub use client::Client;

use crate::clock;
use crate::objective::Model;
use crate::promql::BackendQuery;
use crate::server::shared::Monitor;
use crate::telemetry::Time;

/// How soon a metric that has just appeared, such as a counter of errors, is asked for.
const NAMES_LAST: Duration = Duration::from_secs(60);
/// How soon the objectives of a file that has just been loaded are noticed.
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// One objective's query, and when it was built. It is locked while the query runs.
type CachedQuery = Option<(BackendQuery, Time)>;

/// When one objective is next polled.
struct PollSlot {
    /// Held so that no other model can come to have the same address.
    model: Arc<Model>,
    query: Arc<Mutex<CachedQuery>>,
    due: Instant,
}

struct Poller {
    client: Arc<Client>,
    monitor: Arc<Monitor>,
    concurrency: Semaphore,
}

pub async fn run(client: Arc<Client>, monitor: Arc<Monitor>) {
    let interval = client.settings.interval;
    let concurrency = Semaphore::new(client.settings.concurrency);
    let poller = Arc::new(Poller { client, monitor, concurrency });
    let mut polls = JoinSet::new();
    // By the model's address and the objective's index.
    let mut slots = HashMap::<(usize, usize), PollSlot>::new();
    loop {
        let queried = poller.monitor.engine().queried();
        let count = queried.len() as f64;
        let now = Instant::now();
        let mut old = std::mem::take(&mut slots);
        for (place, (model, index)) in queried.into_iter().enumerate() {
            let id = (Arc::as_ptr(&model).addr(), index);
            let is_new = !old.contains_key(&id);
            let mut slot = old.remove(&id).unwrap_or_else(|| PollSlot { model, query: Arc::default(), due: now });
            if slot.due < now + LOOK_EVERY.min(interval) {
                if let Ok(query) = Arc::clone(&slot.query).try_lock_owned() {
                    polls.spawn(Arc::clone(&poller).poll(Arc::clone(&slot.model), index, query, slot.due));
                }
                // All are polled at once the first time, and then each at its own moment of the interval.
                let pause = if is_new { interval.mul_f64((place + 1) as f64 / count) } else { interval };
                slot.due = slot.due.max(now) + pause;
            }
            slots.insert(id, slot);
        }
        while polls.try_join_next().is_some() {}
        tokio::time::sleep(LOOK_EVERY.min(interval)).await;
    }
}

impl Poller {
    async fn poll(
        self: Arc<Self>,
        model: Arc<Model>,
        index: usize,
        mut cached: OwnedMutexGuard<CachedQuery>,
        due: Instant,
    ) {
        tokio::time::sleep_until(due).await;
        let _permit = self.concurrency.acquire().await;
        let settings = &self.client.settings;
        let now = clock::now();
        let time = now - settings.delay;
        cached.take_if(|(query, built_at)| query.requests.is_empty() || now.since(*built_at) >= NAMES_LAST);
        let result = async {
            if cached.is_none() {
                *cached = Some((self.client.question(&model, &model.objectives[index], time..=time).await?, now));
            }
            let Some((query, _)) = &*cached else { return Ok(Vec::new()) };
            self.client.query_instant(query, time).await
        };
        let rows = result.await;
        let none = BackendQuery::default();
        let query = cached.as_ref().map_or(&none, |(query, _)| query);
        let valid = time..clock::now() + settings.interval * 2 + settings.timeout * 2;
        self.monitor.engine().take_query_result((&model, index), query, rows.as_deref().map_err(Clone::clone), valid);
    }
}
