//! The messages that wait for one address, oldest first.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use crate::notify::channels::reply::DeliveryError;
use crate::notify::fault::{Fault, FaultKind};
use crate::notify::message::{AlertBatch, Content, Message, sendable_together};
use crate::notify::receiver::{Channel, Receiver};
use crate::store::{Changes, RecordKind};
use crate::telemetry::Time;

/// How many changes of alerts may wait. Past that the oldest go, but an all-clear goes last.
const CAPACITY: usize = 30_000;
/// How long a lost message counts as a fault, unless a later one gets through.
const LOSS_MATTERS_FOR: Duration = Duration::from_secs(3600);

pub struct Outbox {
    /// The receiver's name, and for one with several addresses, a number.
    pub name: String,
    pub receiver: Arc<Receiver>,
    pub address: usize,
    queue: watch::Sender<Queue>,
}

#[derive(Default)]
struct Queue {
    messages: VecDeque<Arc<Message>>,
    weight: usize,
    stats: OutboxStats,
    /// What was refused since the notifier last asked.
    refused: Vec<Content>,
    /// Why the last attempt failed, and until when that matters.
    failure: Option<(String, Time)>,
}

/// Counts of messages, since start-up.
#[derive(Clone, Debug, Default)]
pub struct OutboxStats {
    pub outbox: String,
    pub waiting: usize,
    pub delivered: u64,
    pub retried: u64,
    pub refused: u64,
    pub overflowed: u64,
}

impl Outbox {
    pub fn all_for(receiver: &Arc<Receiver>) -> impl Iterator<Item = Self> {
        let addresses = if let Channel::Alertmanager { urls, .. } = &receiver.channel { urls.len() } else { 1 };
        (0..addresses).map(|address| Self {
            name: if address == 0 { receiver.name.clone() } else { format!("{} #{}", receiver.name, address + 1) },
            receiver: Arc::clone(receiver),
            address,
            queue: watch::Sender::default(),
        })
    }

    pub fn push(&self, message: Message, changes: &mut Changes) {
        self.queue.send_modify(|queue| {
            queue.weight += message.weight();
            queue.messages.push_back(Arc::new(message));
            while queue.weight > CAPACITY
                && let Some(oldest) =
                    queue.messages.remove(queue.messages.iter().position(|it| !it.is_all_clear()).unwrap_or(0))
            {
                tracing::error!(receiver = self.name, "the outbox is full, so its oldest message was dropped");
                queue.weight -= oldest.weight();
                queue.stats.overflowed += 1;
                changes.delete(RecordKind::Message, oldest.id);
            }
        });
    }

    /// Waits for a message, and leaves it in place.
    pub async fn first(&self) -> Option<Arc<Message>> {
        self.queue.subscribe().wait_for(|queue| !queue.messages.is_empty()).await.ok()?.messages.front().cloned()
    }

    pub fn all(&self) -> Vec<Arc<Message>> {
        self.queue.borrow().messages.iter().cloned().collect()
    }

    pub fn find(&self, id: u64) -> Option<Arc<Message>> {
        let messages = &self.queue.borrow().messages;
        messages.binary_search_by_key(&id, |message| message.id).ok().map(|index| Arc::clone(&messages[index]))
    }

    /// Adds to `alerts`, the content of `first`, the later changes of its topic up to `until` that can
    /// share its request. Returns the ids of their messages.
    pub fn join_later(&self, first: &Arc<Message>, alerts: &mut AlertBatch, until: Time) -> Vec<u64> {
        let queue = self.queue.borrow();
        let later = queue.messages.iter().filter(|it| it.id > first.id).take_while(|it| it.time <= until);
        let of_topic = later.filter(|it| it.alerts().is_some_and(|later| later.topic == alerts.topic));
        let mut ids = Vec::new();
        for message in sendable_together(std::iter::once(first).chain(of_topic)).iter().skip(1) {
            let Some(later) = message.alerts() else { continue };
            alerts.payloads.extend_from_slice(&later.payloads);
            alerts.open = later.open;
            ids.push(message.id);
        }
        ids
    }

    /// Records an attempt to deliver these messages. Unless it is to be tried again, they leave.
    pub fn note(&self, ids: &[u64], outcome: &Result<(), DeliveryError>, now: Time) {
        self.queue.send_modify(|queue| {
            let count = ids.len() as u64;
            match outcome {
                Ok(()) => {
                    queue.failure = None;
                    queue.stats.delivered += count;
                }
                Err(DeliveryError::Refused(why)) => {
                    queue.failure = Some((format!("refused a message: {why}"), now + LOSS_MATTERS_FOR));
                    queue.stats.refused += count;
                }
                Err(DeliveryError::Retry { why, .. }) => {
                    queue.failure = Some((format!("can't be reached, so its messages wait: {why}"), Time::MAX));
                    queue.stats.retried += count;
                    return;
                }
            }
            for id in ids {
                let index = queue.messages.binary_search_by_key(id, |message| message.id).ok();
                let Some(message) = index.and_then(|index| queue.messages.remove(index)) else { continue };
                queue.weight -= message.weight();
                if outcome.is_err() {
                    queue.refused.push(message.content.clone());
                }
            }
        });
    }

    pub fn take_refused(&self) -> Vec<Content> {
        let mut refused = Vec::new();
        self.queue.send_if_modified(|queue| {
            refused = std::mem::take(&mut queue.refused);
            false
        });
        refused
    }

    pub async fn until_idle(&self) {
        let is_stuck = |queue: &Queue| queue.failure.as_ref().is_some_and(|(_, until)| *until == Time::MAX);
        drop(self.queue.subscribe().wait_for(|queue| queue.messages.is_empty() || is_stuck(queue)).await);
    }

    pub fn stats(&self) -> OutboxStats {
        let queue = self.queue.borrow();
        OutboxStats { outbox: self.name.clone(), waiting: queue.messages.len(), ..queue.stats }
    }

    pub fn fault(&self, now: Time) -> Option<Fault> {
        let (why, _) = self.queue.borrow().failure.clone().filter(|(_, until)| now < *until)?;
        Some(Fault::new(FaultKind::ReceiverFailing, &self.name, format!("the receiver {:?} {why}", self.name)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::secret::Secret;

    #[test]
    fn a_full_outbox_drops_its_oldest_and_counts_them() {
        let channel = Channel::Webhook(Secret::Given(String::new()));
        let receiver = Arc::new(Receiver { name: "ops".into(), channel, levels: None, matcher: None });
        let outbox = Outbox::all_for(&receiver).next().unwrap();
        let mut changes = Changes::default();
        for id in 0..CAPACITY as u64 + 3 {
            outbox.push(Message { id, outbox: "ops".into(), time: Time::MIN, content: Content::Pushed }, &mut changes);
        }
        assert_eq!((outbox.all()[0].id, outbox.stats().waiting, outbox.stats().overflowed), (3, CAPACITY, 3));
        assert!(!changes.is_empty());
    }
}
