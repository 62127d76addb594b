//! The messages that wait for one destination, and the alerts that are open there.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

use super::progress::{DeliveryState, DeliveryStatus, Progress};
use super::{Delivery, Route};
use crate::engine::Alert;
use crate::notify::address::Channel;
use crate::notify::channels::reply::{DeliveryError, OFFER_AGAIN_AFTER};
use crate::notify::fault::{Fault, FaultKind};
use crate::notify::incident::Incident;
use crate::notify::keys::AlertKey;
use crate::notify::message::{Content, IncidentUpdate, Message};
use crate::notify::payload::{AlertPayload, CAUSE_LABEL};
use crate::store::{Changes, RecordKind};
use crate::telemetry::{Labels, Time};

/// How many changes of alerts may wait. Past that the oldest go, but an incident's last message goes last.
const CAPACITY: usize = 30_000;
/// How long a lost message counts as a fault, unless a later one gets through.
const LOSS_MATTERS_FOR: Duration = Duration::from_secs(3600);

pub struct Outbox(watch::Sender<Queue>);

pub struct Queue {
    pub route: Arc<Route>,
    threads: BTreeMap<String, Thread>,
    open: BTreeMap<String, BTreeMap<Labels, Arc<AlertPayload>>>,
    open_elsewhere: OpenElsewhere,
    progress: Progress,
    weight: usize,
    stats: OutboxStats,
    /// What was refused since the notifier last asked.
    refused: Vec<Arc<Message>>,
    /// Why the last attempt failed, and until when that matters.
    failure: Option<(String, Time)>,
}

/// The incidents that a replica has open. Their all-clear waits for it.
#[derive(Clone, PartialEq)]
pub enum OpenElsewhere {
    Nothing,
    /// Until the peers have been asked, after start-up.
    Unknown,
    Known(Arc<BTreeSet<String>>),
}

impl OpenElsewhere {
    fn may_have(&self, incident: &str) -> bool {
        match self {
            Self::Nothing => false,
            Self::Unknown => true,
            Self::Known(open) => open.contains(incident),
        }
    }
}

/// The messages about one incident or ticket, oldest first.
struct Thread {
    messages: Vec<Arc<Message>>,
    since: Instant,
    highest: Option<Alert>,
    /// After a refusal.
    put_off_until: Option<Instant>,
    was_refused: bool,
}

/// What decides a thread's turn.
pub struct Waiting<'a> {
    pub thread: &'a str,
    pub since: Instant,
    /// Among the alerts that its messages raise.
    pub highest: Option<Alert>,
    pub is_open: bool,
    pub is_outage: bool,
    /// Whether it holds more than repeats.
    pub has_changes: bool,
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

impl OutboxStats {
    pub fn add(&mut self, other: &Self) {
        self.waiting += other.waiting;
        self.delivered += other.delivered;
        self.retried += other.retried;
        self.refused += other.refused;
        self.overflowed += other.overflowed;
    }
}

impl Queue {
    pub fn waiting(&self) -> impl Iterator<Item = Waiting<'_>> {
        self.threads.iter().filter_map(|(thread, Thread { messages, since, highest, put_off_until, .. })| {
            let is_open = self.open.contains_key(thread);
            let is_held = self.open_elsewhere.may_have(thread) || put_off_until.is_some_and(|it| Instant::now() < it);
            (is_open || !is_held).then(|| Waiting {
                thread,
                since: *since,
                highest: *highest,
                is_open,
                is_outage: messages.first().and_then(|it| it.alerts()).is_some_and(|it| it.incident.is_outage()),
                has_changes: messages.iter().any(|it| it.alerts().is_none_or(|alerts| !alerts.is_repeat)),
            })
        })
    }

    pub fn all_open(&self) -> impl Iterator<Item = &Arc<AlertPayload>> {
        self.open.values().flat_map(BTreeMap::values)
    }

    /// A thread's first message, those after it up to `limit` alerts, and what they come to.
    pub fn compose(&self, thread: &str, limit: usize) -> Option<(Vec<Arc<Message>>, Delivery)> {
        let Thread { messages: all, was_refused, .. } = self.threads.get(thread)?;
        let owes_all_clear = *was_refused && !self.open_elsewhere.may_have(thread);
        let first = all.first()?;
        let incident = match &first.content {
            Content::Alerts(alerts) => alerts.incident.clone(),
            Content::Ticket(ticket) => return Some((vec![Arc::clone(first)], Delivery::Ticket(ticket.clone()))),
            Content::Pushed => return Some((all.clone(), Delivery::Pushed)),
        };
        let mut weight = 0;
        let fits = |message: &&Arc<Message>| {
            weight += message.weight();
            weight <= limit || message.id == first.id
        };
        let messages: Vec<_> = all.iter().take_while(fits).cloned().collect();
        let payloads = || messages.iter().flat_map(|message| message.payloads());
        let mut open: Vec<_> = self.open.get(thread).into_iter().flat_map(BTreeMap::values).cloned().collect();
        open.sort_by_key(|it| (it.labels.contains_key(CAUSE_LABEL), Reverse(it.severity), it.starts_at));
        let raised: BTreeSet<_> = payloads().filter(|it| it.is_firing()).map(|it| &it.labels).collect();
        let firing = open.iter().filter(|it| raised.contains(&it.labels) && !self.route.is_retired).cloned().collect();
        let ended = payloads().filter(|it| !it.is_firing()).cloned().collect();
        let is_repeat = messages.iter().all(|it| it.alerts().is_some_and(|alerts| alerts.is_repeat));
        Some((
            messages.clone(),
            Delivery::Incident(IncidentUpdate { incident, open, firing, ended, owes_all_clear, is_repeat }),
        ))
    }

    fn sends_all_open(&self) -> bool {
        matches!(self.route.address.channel, Channel::Alertmanager { .. })
    }

    fn note_change(&mut self, thread: &str, payload: &Arc<AlertPayload>) {
        let open = self.open.entry(thread.to_owned()).or_default();
        if payload.is_firing() {
            open.insert(payload.labels.clone(), Arc::clone(payload));
        } else if open.get(&payload.labels).is_some_and(|it| it.starts_at == payload.starts_at) {
            open.remove(&payload.labels);
        }
        if open.is_empty() {
            self.open.remove(thread);
        }
    }

    fn note_refusal(&mut self, why: &str, count: u64, now: Time) {
        self.failure = Some((format!("refused a message: {why}"), now + LOSS_MATTERS_FOR));
        self.stats.refused += count;
    }

    fn remove(&mut self, messages: &[Arc<Message>]) {
        let ids: BTreeSet<_> = messages.iter().map(|message| message.id).collect();
        for name in messages.iter().map(|message| message.thread()).collect::<BTreeSet<_>>() {
            let Some(thread) = self.threads.get_mut(&name) else { continue };
            for message in thread.messages.extract_if(.., |message| ids.contains(&message.id)) {
                self.weight -= message.weight();
                self.stats.waiting -= 1;
            }
            thread.highest = thread.messages.iter().filter_map(|message| highest(message)).max();
            if thread.messages.is_empty() {
                self.threads.remove(&name);
            }
        }
    }

    fn drop_oldest(&mut self, changes: &mut Changes) {
        let firsts = self.threads.values().filter_map(|it| Some((it.messages.len() == 1, it.messages.first()?)));
        let Some((_, oldest)) = firsts.min_by_key(|(is_last, message)| (*is_last, message.id)) else { return };
        tracing::error!(receiver = self.route.address.name, "the outbox is full, so its oldest message was dropped");
        changes.delete(RecordKind::Message, oldest.id);
        self.progress.note_settled(oldest, Some("its outbox was full"), oldest.time);
        self.remove(&[Arc::clone(oldest)]);
        self.stats.overflowed += 1;
    }
}

fn highest(message: &Message) -> Option<Alert> {
    message.payloads().iter().filter(|it| it.is_firing()).map(|it| it.severity).max()
}

impl Outbox {
    pub fn new(route: Route) -> Self {
        Self(watch::Sender::new(Queue {
            route: Arc::new(route),
            threads: BTreeMap::new(),
            open: BTreeMap::new(),
            open_elsewhere: OpenElsewhere::Nothing,
            progress: Progress::default(),
            weight: 0,
            stats: OutboxStats::default(),
            refused: Vec::new(),
            failure: None,
        }))
    }

    pub fn subscribe(&self) -> watch::Receiver<Queue> {
        self.0.subscribe()
    }

    pub fn route(&self) -> Arc<Route> {
        Arc::clone(&self.0.borrow().route)
    }

    pub fn reroute(&self, route: Route) {
        self.0.send_modify(|queue| {
            queue.route = Arc::new(route);
            queue.threads.values_mut().for_each(|thread| thread.put_off_until = None);
        });
    }

    /// For an alert that was open before start-up.
    pub fn note_open(&self, incident: &Incident, payload: &Arc<AlertPayload>, was_refused: bool) {
        self.0.send_modify(|queue| {
            queue.note_change(&incident.to_string(), payload);
            let state = match was_refused {
                _ if queue.sends_all_open() => DeliveryState::Waiting,
                true => DeliveryState::Refused,
                false => DeliveryState::Delivered,
            };
            queue.progress.begin(payload, state, None);
        });
    }

    pub fn progress_of(&self, alert: &AlertKey) -> Option<DeliveryStatus> {
        let queue = self.0.borrow();
        let mut status =
            DeliveryStatus { receiver: queue.route.address.name.clone(), ..queue.progress.of(alert)?.clone() };
        if let (DeliveryState::Waiting, Some((why, Time::MAX))) = (status.state, &queue.failure) {
            status.error = Some(format!("it {why}"));
        }
        Some(status)
    }

    pub fn note_open_elsewhere(&self, incidents: &OpenElsewhere) {
        self.0.send_if_modified(|queue| {
            std::mem::replace(&mut queue.open_elsewhere, incidents.clone()) != *incidents && queue.weight > 0
        });
    }

    /// All at once, so that the worker sees all that one evaluation has decided.
    pub fn push(&self, messages: Vec<Message>, changes: &mut Changes) {
        self.0.send_modify(|queue| {
            for message in messages {
                let name = message.thread();
                for payload in message.payloads() {
                    queue.note_change(&name, payload);
                }
                queue.progress.note_queued(&message);
                queue.weight += message.weight();
                queue.stats.waiting += 1;
                let new = || Thread {
                    messages: Vec::new(),
                    since: Instant::now(),
                    highest: None,
                    put_off_until: None,
                    was_refused: false,
                };
                let thread = queue.threads.entry(name).or_insert_with(new);
                thread.highest = thread.highest.max(highest(&message));
                thread.put_off_until = None;
                thread.messages.push(Arc::new(message));
            }
            while queue.weight > CAPACITY {
                queue.drop_oldest(changes);
            }
        });
    }

    pub fn messages(&self) -> Vec<Arc<Message>> {
        self.0.borrow().threads.values().flat_map(|thread| thread.messages.clone()).collect()
    }

    /// Whether nothing waits that could be sent.
    pub fn is_idle(&self) -> bool {
        self.0.borrow().waiting().next().is_none()
    }

    /// Whether nothing waits, and nothing is open.
    pub fn is_done(&self) -> bool {
        let queue = self.0.borrow();
        queue.threads.is_empty() && queue.open.is_empty()
    }

    /// Records an attempt to deliver these messages. Unless it is to be tried again, they leave.
    pub fn note(&self, messages: &[Arc<Message>], outcome: &Result<(), DeliveryError>, now: Time) {
        self.0.send_modify(|queue| {
            let count = messages.len() as u64;
            // A second all-clear could end the incident that this attempt has opened.
            if let Some(thread) = messages.first().and_then(|message| queue.threads.get_mut(&message.thread())) {
                thread.was_refused = false;
            }
            match outcome {
                Ok(()) => {
                    queue.failure = None;
                    queue.stats.delivered += count;
                }
                Err(DeliveryError::Refused(why)) => {
                    queue.note_refusal(why, count, now);
                    queue.refused.extend_from_slice(messages);
                }
                Err(DeliveryError::Retry { why, .. }) => {
                    queue.failure = Some((format!("can't be reached, so its messages wait: {why}"), Time::MAX));
                    queue.stats.retried += count;
                    return;
                }
            }
            let refusal = if let Err(DeliveryError::Refused(why)) = outcome { Some(why.as_str()) } else { None };
            for message in messages {
                queue.progress.note_settled(message, refusal, now);
            }
            if queue.sends_all_open() {
                queue.progress.note_all_sent(refusal, now);
            }
            queue.remove(messages);
        });
    }

    /// Records a refusal, but keeps the thread's messages for another attempt.
    pub fn put_off(&self, thread: &str, why: &str, now: Time) {
        self.0.send_modify(|queue| {
            queue.note_refusal(why, 1, now);
            if let Some(thread) = queue.threads.get_mut(thread) {
                thread.put_off_until = Some(Instant::now() + OFFER_AGAIN_AFTER);
                thread.was_refused = true;
            }
        });
    }

    pub fn take_refused(&self) -> Vec<Arc<Message>> {
        let mut refused = Vec::new();
        self.0.send_if_modified(|queue| {
            refused = std::mem::take(&mut queue.refused);
            false
        });
        refused
    }

    pub async fn until_idle(&self) {
        let is_stuck = |queue: &Queue| queue.failure.as_ref().is_some_and(|(_, until)| *until == Time::MAX);
        drop(self.0.subscribe().wait_for(|queue| queue.waiting().next().is_none() || is_stuck(queue)).await);
    }

    pub fn stats(&self) -> OutboxStats {
        let queue = self.0.borrow();
        OutboxStats { outbox: queue.route.address.name.clone(), ..queue.stats }
    }

    pub fn fault(&self, now: Time) -> Option<Fault> {
        let queue = self.0.borrow();
        let (why, _) = queue.failure.as_ref().filter(|(_, until)| now < *until)?;
        let name = &queue.route.address.name;
        Some(Fault::new(FaultKind::ReceiverFailing, name, format!("the receiver {name:?} {why}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::notify::address::Address;
    use crate::notify::message::AlertBatch;
    use crate::secret::Secret;

    #[test]
    fn a_full_outbox_drops_its_oldest_but_no_incident_s_last_word() {
        let channel = Channel::Webhook(Secret::Given(String::new()));
        let address = Address { name: "ops".into(), channel, connection: Default::default() };
        let (destination, outbox) = (address.id(), Outbox::new(Route::new(address, false, "")));
        let message = |id| {
            let incident = Incident { topic: u64::min(id, 1).to_string(), ..Incident::default() };
            let content = Content::Alerts(AlertBatch { incident, payloads: Vec::new(), is_repeat: false });
            Message { id, destination: destination.clone(), time: Time::MIN, content }
        };
        let mut changes = Changes::default();
        outbox.push((0..CAPACITY as u64 + 3).map(message).collect(), &mut changes);
        let first: Vec<_> = outbox.messages().iter().take(2).map(|message| message.id).collect();
        assert_eq!((first, outbox.stats().waiting, outbox.stats().overflowed), (vec![0, 4], CAPACITY, 3));
        assert!(!changes.is_empty());
    }
}
