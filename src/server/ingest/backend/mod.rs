//! Asking a metrics backend about the objectives that it feeds.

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
use crate::server::Monitor;
use crate::telemetry::Time;

/// How soon a metric that has just appeared, such as a counter of errors, is asked for.
const NAMES_LAST: Duration = Duration::from_secs(60);
/// How soon the objectives of a file that has just been loaded are noticed.
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// One objective's question, and when it was made. It is locked while it is being asked.
type Known = Option<(BackendQuery, Time)>;

struct Poller {
    client: Client,
    monitor: Arc<Monitor>,
    turns: Semaphore,
}

pub async fn keep_asking(client: Client, monitor: Arc<Monitor>) {
    let (interval, turns) = (client.settings.interval, Semaphore::new(client.settings.concurrency));
    let (poller, mut asking) = (Arc::new(Poller { client, monitor, turns }), JoinSet::new());
    // Each is held with its model, so that no other model can come to have the same address.
    let mut slots = HashMap::<(usize, usize), (Arc<Model>, Arc<Mutex<Known>>, Instant)>::new();
    loop {
        let (queried, now) = (poller.monitor.engine().queried(), Instant::now());
        let (count, mut old) = (queried.len() as f64, std::mem::take(&mut slots));
        for (place, (model, index)) in queried.into_iter().enumerate() {
            let id = (Arc::as_ptr(&model).addr(), index);
            let is_new = !old.contains_key(&id);
            let (model, known, mut due) = old.remove(&id).unwrap_or((model, Arc::default(), now));
            if due < now + LOOK_EVERY.min(interval) {
                if let Ok(known) = Arc::clone(&known).try_lock_owned() {
                    asking.spawn(Arc::clone(&poller).ask(Arc::clone(&model), index, known, due));
                }
                // All are asked at once the first time, and then each at its own moment of the interval.
                due = due.max(now) + if is_new { interval.mul_f64((place + 1) as f64 / count) } else { interval };
            }
            slots.insert(id, (model, known, due));
        }
        while asking.try_join_next().is_some() {}
        tokio::time::sleep(LOOK_EVERY.min(interval)).await;
    }
}

impl Poller {
    async fn ask(self: Arc<Self>, model: Arc<Model>, index: usize, mut known: OwnedMutexGuard<Known>, due: Instant) {
        tokio::time::sleep_until(due).await;
        let _turn = self.turns.acquire().await;
        let (settings, now) = (&self.client.settings, clock::now());
        let time = now - settings.delay;
        known.take_if(|(question, made)| question.text.is_empty() || now.since(*made) >= NAMES_LAST);
        let answer = async {
            if known.is_none() {
                *known = Some((self.client.question(&model, &model.objectives[index], time..=time).await?, now));
            }
            let Some((question, _)) = &*known else { return Ok(Vec::new()) };
            self.client.ask(question, time).await
        };
        let (rows, none) = (answer.await, BackendQuery::default());
        let question = known.as_ref().map_or(&none, |(question, _)| question);
        let valid = time..clock::now() + settings.interval * 2 + settings.timeout * 2;
        self.monitor.engine().take_query_result(
            (&model, index),
            question,
            rows.as_deref().map_err(Clone::clone),
            valid,
        );
    }
}
