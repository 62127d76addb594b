//! Empties one outbox.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::heartbeat::EvaluatorLiveness;
use super::outbox::{Outbox, Queue};
use super::pacing::Pacing;
use super::{Delivery, Route};
use crate::clock;
use crate::intent::OpenIntents;
use crate::notify::address::Channel;
use crate::notify::channels::reply::{BACKOFF, DeliveryError};
use crate::notify::channels::{alertmanager, slack, webhook};
use crate::notify::message::{IncidentUpdate, Message};
use crate::notify::payload::AlertPayload;
use crate::store::history::{HistoryEvent, HistoryEventKind};
use crate::store::{Changes, RecordKind, Store};

/// How long a page waits to name its intent. Writing one to a folder takes milliseconds.
const INTENT_WAIT: Duration = Duration::from_secs(1);
/// For what has been put off.
const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(30);
const ALL_CLEAR_OFFERED_FOR: Duration = Duration::from_secs(86_400);

/// What all workers share.
#[derive(Clone)]
pub struct WorkerContext {
    pub store: Store,
    pub liveness: EvaluatorLiveness,
    pub intents: watch::Receiver<Arc<OpenIntents>>,
}

pub async fn run(outbox: Arc<Outbox>, context: WorkerContext) {
    let worker = Worker { queue: outbox.subscribe(), outbox, context, backoff: BACKOFF };
    match worker.outbox.route().address.channel {
        Channel::Alertmanager { .. } => worker.renew_leases().await,
        _ => worker.send_each().await,
    }
}

struct Worker {
    outbox: Arc<Outbox>,
    queue: watch::Receiver<Queue>,
    context: WorkerContext,
    backoff: crate::http_client::Backoff,
}

impl Worker {
    async fn send_each(mut self) {
        // What waited before a restart may be out of date until the first evaluation.
        self.context.liveness.recent().await;
        let mut pacing = Pacing::default();
        loop {
            let (thread, since, is_outage) = self.next_due(&pacing).await;
            let route = self.outbox.route();
            let lists_all = matches!(route.address.channel, Channel::Webhook(_)) && !is_outage;
            let limit = if lists_all { webhook::MAX_ALERTS } else { usize::MAX };
            let Some((messages, mut delivery)) = self.queue.borrow().compose(&thread, limit) else { continue };
            if let Delivery::Incident(update) = &mut delivery {
                self.name_intents(update, since, &route).await;
            }
            let outcome = self.deliver(&route, &messages, &delivery).await;
            if let (Ok(()), Delivery::Incident(update)) = (&outcome, &delivery) {
                pacing.note_sent(update, Instant::now());
            }
            if let Channel::Slack(_) | Channel::GitHubIssues(_) = route.address.channel {
                sleep(slack::PACE).await;
            }
        }
    }

    /// The thread, since when it has waited, and whether it is about an outage.
    async fn next_due(&mut self, pacing: &Pacing) -> (String, Instant, bool) {
        loop {
            let next = {
                let queue = self.queue.borrow_and_update();
                let ranked = queue.waiting().map(|it| (pacing.rank(&queue.route.address.channel, &it), it));
                let next = ranked.min_by_key(|(rank, _)| *rank);
                next.map(|((_, due), it)| (due, (it.thread.to_owned(), it.since, it.is_outage)))
            };
            match next {
                Some((due, next)) if due <= Instant::now() => return next,
                Some((due, _)) => drop(timeout_at(due, self.queue.changed()).await),
                None => drop(timeout(LOOK_AGAIN_AFTER, self.queue.changed()).await),
            }
        }
    }

    async fn renew_leases(mut self) {
        let started_at = clock::now();
        loop {
            // A monitor that has stopped evaluating must not look alive.
            self.context.liveness.recent().await;
            let route = self.outbox.route();
            let (messages, mut update, since) = everything(&self.queue.borrow());
            self.name_intents(&mut update, since, &route).await;
            if matches!(route.address.channel, Channel::Alertmanager { watchdog: true, .. }) && !route.is_retired {
                update.open.push(alertmanager::watchdog(started_at, &route.monitor_url));
            }
            let outcome = self.deliver(&route, &messages, &Delivery::Incident(update)).await;
            if !matches!(outcome, Err(DeliveryError::Retry { .. })) {
                let has_news = self.queue.wait_for(|queue| queue.waiting().next().is_some());
                drop(timeout(alertmanager::RESEND_EVERY, has_news).await);
            }
        }
    }

    async fn name_intents(&mut self, update: &mut IncidentUpdate, since: Instant, route: &Route) {
        let awaited = update.firing.iter().find(|it| it.is_page()).and_then(|it| it.subject.as_ref());
        if let Some(subject) = awaited.filter(|_| !update.is_repeat) {
            let is_written = self.context.intents.wait_for(|open| open.0.contains_key(subject));
            drop(timeout_at(since + INTENT_WAIT, is_written).await);
        }
        let intents = Arc::clone(&self.context.intents.borrow());
        for payload in update.open.iter_mut().chain(&mut update.firing).chain(&mut update.ended) {
            if let Some(id) = payload.subject.as_ref().and_then(|subject| intents.0.get(subject)) {
                Arc::make_mut(payload).name_intent(id, &route.monitor_url);
            }
        }
    }

    /// Records the outcome before anything more is sent, and pauses if it is to be tried again.
    async fn deliver(
        &mut self,
        route: &Route,
        messages: &[Arc<Message>],
        delivery: &Delivery,
    ) -> Result<(), DeliveryError> {
        let (receiver, ids) = (&route.address.name, Vec::from_iter(messages.iter().map(|message| message.id)));
        tracing::debug!(receiver, ?ids, "sending");
        let outcome = route.deliver(delivery).await;
        if !self.backoff.is_failing() || !matches!(outcome, Err(DeliveryError::Retry { .. })) {
            self.note_in_history(receiver, delivery, &outcome);
        }
        match &outcome {
            Err(DeliveryError::Retry { why, after }) => {
                tracing::warn!(receiver, error = why, "delivery failed and will be tried again");
                self.outbox.note(messages, &outcome, clock::now());
                sleep(self.backoff.next_pause(*after)).await;
                return outcome;
            }
            Err(DeliveryError::Refused(why)) => {
                tracing::error!(receiver, error = why, "the receiver refused a message");
                // An incident that stayed open would swallow the next page.
                let keeps_incidents = matches!(route.address.channel, Channel::PagerDuty(_) | Channel::Webhook(_));
                let is_all_clear = matches!(delivery, Delivery::Incident(update) if update.open.is_empty());
                let recent = messages.last().filter(|it| clock::now().since(it.time) < ALL_CLEAR_OFFERED_FOR);
                if let Some(message) = recent.filter(|_| keeps_incidents && is_all_clear) {
                    self.outbox.put_off(&message.thread(), why, clock::now());
                    return outcome;
                }
            }
            Ok(()) => {}
        }
        let mut changes = Changes::default();
        for message in messages {
            changes.delete(RecordKind::Message, message.id);
            if outcome.is_err() {
                changes.put(RecordKind::Refusal, message.id, &**message);
            }
        }
        self.context.store.commit(changes).await;
        tracing::debug!(receiver, ?ids, "recorded as sent");
        self.outbox.note(messages, &outcome, clock::now());
        self.backoff.reset();
        outcome
    }

    /// One entry for each requirement, however many of its alerts the message holds.
    fn note_in_history(&self, receiver: &str, delivery: &Delivery, outcome: &Result<(), DeliveryError>) {
        let (what, why) = match outcome {
            Ok(()) => (HistoryEventKind::Delivered, String::new()),
            Err(DeliveryError::Retry { why, .. }) => (HistoryEventKind::Retried, format!(": {why}")),
            Err(DeliveryError::Refused(why)) => (HistoryEventKind::Refused, format!(": {why}")),
        };
        let mut entries = BTreeMap::new();
        match delivery {
            Delivery::Incident(update) if !update.is_repeat => {
                for alert in update.news() {
                    let level = if alert.is_firing() { alert.severity.name() } else { alert.annotation("ended_as") };
                    let entry = (alert.label("metric"), format!("The {level} notice"));
                    entries.entry(alert.label("requirement")).or_insert(entry);
                }
            }
            Delivery::Ticket(ticket) => {
                let requirement = ticket.labels.get("requirement").map_or("", String::as_str);
                entries.insert(requirement, ("", format!("The ticket for {}", ticket.intent)));
            }
            Delivery::Incident(_) | Delivery::Pushed => {}
        }
        for (requirement, (metric, subject)) in entries {
            self.context.store.history.note(HistoryEvent {
                reason: None,
                previous: None,
                evidence: None,
                time: clock::now(),
                requirement: requirement.to_owned(),
                metric: metric.to_owned(),
                group: Default::default(),
                receiver: Some(receiver.to_owned()),
                what,
                message: subject + &why,
            });
        }
    }
}

/// All incidents as one, and since when the first has waited. A request can say only one thing about an alert.
fn everything(queue: &Queue) -> (Vec<Arc<Message>>, IncidentUpdate, Instant) {
    let mut all = IncidentUpdate { open: queue.all_open().cloned().collect(), ..IncidentUpdate::default() };
    let (mut messages, mut ended, mut since) = (Vec::new(), Vec::<Arc<AlertPayload>>::new(), Instant::now());
    for waiting in queue.waiting() {
        if let Some((own, Delivery::Incident(update))) = queue.compose(waiting.thread, usize::MAX) {
            messages.extend(own);
            all.firing.extend(update.firing);
            ended.extend(update.ended);
            since = since.min(waiting.since);
        }
    }
    let mut said: BTreeSet<_> = queue.all_open().map(|payload| &payload.labels).collect();
    all.ended = ended.iter().rev().filter(|payload| said.insert(&payload.labels)).cloned().collect();
    (messages, all, since)
}
