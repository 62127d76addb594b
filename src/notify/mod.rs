//! Notifying receivers of alerts and intents. Each has its own outbox, so a dead one delays no other.

mod advice;
mod channels;
mod delivery;
mod fault;
mod keys;
mod message;
mod notification_log;
mod payload;
mod receiver;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::task::JoinSet;

pub use advice::{advice, advice_on_faults};
pub use channels::github::GitHub;
pub use channels::jira::Jira;
pub use channels::pagerduty::PagerDuty;
pub use delivery::heartbeat::Heartbeat;
pub use delivery::outbox::OutboxStats;
pub use delivery::test_message::send_test_notification;
pub use fault::{Fault, FaultKind};
pub use message::Ticket;
pub use payload::{alert_labels, label_for_group};
pub use receiver::{Channel, Receiver};

use crate::engine::{AlertTransitions, RequirementStatus};
use crate::store::{Changes, RecordKind, Store};
use crate::telemetry::Time;
use channels::reply::client;
use delivery::heartbeat::EvaluatorLiveness;
use delivery::outbox::Outbox;
use delivery::worker::DeliveryWorker;
use keys::{AlertKey, TicketKey};
use message::{Content, Message};
use notification_log::{ActiveAlert, NotificationLog};

/// How long messages are kept for a receiver that is no longer in the settings.
const ORPHANS_KEPT_FOR: Duration = Duration::from_secs(7 * 86_400);
/// A refusal may be for a permission or a key that somebody then mends.
const OFFER_AGAIN_AFTER: Duration = Duration::from_secs(600);
const TICKETS_REMEMBERED_FOR: Duration = Duration::from_secs(400 * 86_400);

/// What the last run left to do.
pub struct NotifierSnapshot {
    active: BTreeMap<AlertKey, ActiveAlert>,
    messages: Vec<Message>,
    tickets: BTreeMap<TicketKey, Time>,
}

impl NotifierSnapshot {
    pub fn read(store: &Store) -> Self {
        let active = store.all(RecordKind::Alert).into_iter();
        let messages = store.all(RecordKind::Message).into_values();
        let tickets = store.all(RecordKind::Ticket).into_iter();
        Self {
            active: active.map(|(key, alert)| (AlertKey::from_record(key), alert)).collect(),
            messages: messages.collect(),
            tickets: tickets.map(|(key, asked_at)| (TicketKey::from_record(key), asked_at)).collect(),
        }
    }
}

/// Transitions are taken in, then staged as changes to commit, and only then released to the outboxes.
pub struct Notifier {
    log: NotificationLog,
    outboxes: Vec<Arc<Outbox>>,
    staged: Vec<Message>,
    last_id: u64,
    /// When each ticket was asked for.
    tickets: BTreeMap<TicketKey, Time>,
    /// When what was refused is offered again, and the tickets among it.
    refused: Option<(Time, Vec<TicketKey>)>,
    liveness: EvaluatorLiveness,
    store: Store,
    _workers: JoinSet<()>,
}

impl Notifier {
    /// `monitor_url` is where alerts link back to.
    pub fn start(
        receivers: Vec<Receiver>,
        heartbeat: Option<Heartbeat>,
        monitor_url: String,
        saved: NotifierSnapshot,
        store: Store,
        now: Time,
    ) -> Result<Self> {
        // A client holds all the trusted certificates, so there is none while nobody is to be notified.
        let client = (!receivers.is_empty() || heartbeat.is_some()).then(client).transpose()?;
        let receivers: Vec<_> = receivers.into_iter().map(Arc::new).collect();
        let outboxes: Vec<_> = receivers.iter().flat_map(Outbox::all_for).map(Arc::new).collect();
        let NotifierSnapshot { active, mut messages, mut tickets } = saved;
        let mut changes = Changes::default();
        messages.sort_by_key(|message| message.id);
        let last_id = messages.last().map_or(0, |message| message.id);
        for message in messages {
            match outboxes.iter().find(|outbox| outbox.name == message.outbox) {
                Some(outbox) => outbox.push(message, &mut changes),
                None if now.since(message.time) > ORPHANS_KEPT_FOR => changes.delete(RecordKind::Message, message.id),
                None => {}
            }
        }
        for (key, _) in tickets.extract_if(.., |_, asked_at| now.since(*asked_at) > TICKETS_REMEMBERED_FOR) {
            changes.delete(RecordKind::Ticket, key);
        }
        store.submit(changes);

        let log = NotificationLog::new(&receivers, active, monitor_url.clone(), now);
        let liveness = EvaluatorLiveness::default();
        let mut workers = JoinSet::new();
        for (outbox, client) in outboxes.iter().zip(client.iter().cycle()) {
            let worker = DeliveryWorker {
                outbox: Arc::clone(outbox),
                client: client.clone(),
                store: store.clone(),
                monitor_url: monitor_url.clone(),
            };
            workers.spawn(worker.run(log.notified_to(&outbox.receiver.id()), liveness.clone()));
        }
        if let Some((heartbeat, client)) = heartbeat.zip(client) {
            workers.spawn(heartbeat.run(client, liveness.clone()));
        }
        Ok(Self {
            log,
            outboxes,
            staged: Vec::new(),
            last_id,
            tickets,
            refused: None,
            liveness,
            store,
            _workers: workers,
        })
    }

    pub fn outboxes(&self) -> Vec<OutboxStats> {
        self.outboxes.iter().map(|outbox| outbox.stats()).collect()
    }

    pub fn failing(&self, now: Time) -> impl Iterator<Item = Fault> {
        self.outboxes.iter().filter_map(move |outbox| outbox.fault(now))
    }

    pub fn take_transitions(&mut self, transitions: &AlertTransitions) {
        self.log.take_transitions(transitions);
    }

    /// `faults` is all that is wrong now, so the others end.
    pub fn take_faults(&mut self, faults: &[Fault], now: Time) {
        self.log.take_faults(faults, now);
    }

    pub fn has_raised(&self, fault: &Fault) -> bool {
        self.log.has_raised(fault)
    }

    /// After a restart: ends the alerts that the engine no longer has, and sends the rest to new receivers.
    pub fn reconcile(&mut self, status: &[RequirementStatus], now: Time) {
        self.log.reconcile(status, now);
    }

    /// Asks each tracker that wants it for a ticket, once.
    pub fn take_ticket(&mut self, ticket: &Ticket, now: Time, changes: &mut Changes) {
        for outbox in self.outboxes.clone().iter().filter(|outbox| outbox.receiver.wants_ticket(ticket)) {
            if let Entry::Vacant(unasked) = self.tickets.entry(TicketKey::new(ticket, &outbox.name)) {
                changes.put(RecordKind::Ticket, unasked.key(), &now);
                unasked.insert(now);
                self.stage(outbox, Content::Ticket(ticket.clone()), now, changes);
            }
        }
    }

    /// Says that intents have been pushed.
    pub fn take_push(&mut self, now: Time, changes: &mut Changes) {
        for outbox in
            self.outboxes.clone().iter().filter(|it| matches!(it.receiver.channel, Channel::PullRequest { .. }))
        {
            self.stage(outbox, Content::Pushed, now, changes);
        }
    }

    /// Adds to `changes` all that must be on disk before anything is sent.
    pub fn stage_alerts(&mut self, now: Time, changes: &mut Changes) {
        self.take_refusals(now, changes);
        for (receiver, content) in self.log.drain(changes) {
            for outbox in self.outboxes.clone().iter().filter(|outbox| outbox.receiver.name == receiver) {
                self.stage(outbox, content.clone(), now, changes);
            }
        }
    }

    /// An alert or intent that is still open is offered again later, and at the next start.
    fn take_refusals(&mut self, now: Time, changes: &mut Changes) {
        for outbox in &self.outboxes {
            for content in outbox.take_refused() {
                let (_, tickets) = self.refused.get_or_insert((now + OFFER_AGAIN_AFTER, Vec::new()));
                match content {
                    // Alertmanager gets all that is open each minute anyway.
                    Content::Alerts(_) if matches!(outbox.receiver.channel, Channel::Alertmanager { .. }) => {}
                    Content::Alerts(alerts) => self.log.forget_refused(&outbox.receiver.name, &alerts),
                    Content::Ticket(ticket) => {
                        let key = TicketKey::new(&ticket, &outbox.name);
                        changes.delete(RecordKind::Ticket, &key);
                        tickets.push(key);
                    }
                    Content::Pushed => {}
                }
            }
        }
        if let Some((_, tickets)) = self.refused.take_if(|(due, _)| *due <= now) {
            self.tickets.retain(|key, _| !tickets.contains(key));
            self.log.notify_remaining();
        }
    }

    fn stage(&mut self, outbox: &Outbox, content: Content, time: Time, changes: &mut Changes) {
        self.last_id += 1;
        let message = Message { id: self.last_id, outbox: outbox.name.clone(), time, content };
        changes.put(RecordKind::Message, message.id, &message);
        self.staged.push(message);
    }

    /// Lets what was staged go out. It also shows that evaluation is alive.
    pub fn release(&mut self) {
        let mut overflow = Changes::default();
        for message in self.staged.drain(..) {
            if let Some(outbox) = self.outboxes.iter().find(|outbox| outbox.name == message.outbox) {
                outbox.push(message, &mut overflow);
            }
        }
        if !overflow.is_empty() {
            self.store.submit(overflow);
        }
        self.liveness.beat();
    }

    /// Returns once every outbox is empty or failing.
    pub async fn drain(&self) {
        for outbox in &self.outboxes {
            outbox.until_idle().await;
        }
    }
}
