//! Notifying receivers of alerts and intents. Each address has its own outbox, so a dead one delays no other.

mod address;
mod advice;
mod channels;
mod delivery;
mod destinations;
mod fault;
mod incident;
mod keys;
mod log;
mod message;
mod payload;
mod receiver;
mod snapshot;
mod tickets;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinSet;

pub use address::{Address, Channel};
pub use advice::{advice, advice_on_faults};
pub use channels::github::GitHub;
pub use channels::http::{Connection, Http};
pub use channels::jira::Jira;
pub use channels::pagerduty::PagerDuty;
pub use delivery::heartbeat::Heartbeat;
pub use delivery::outbox::OutboxStats;
pub use delivery::progress::DeliveryStatus;
pub use delivery::test_message::send_test_notification;
pub use fault::{Fault, FaultKind};
pub use log::{PagerState, Statuses};
pub use message::Ticket;
pub use payload::{Sites, alert_labels, label_for_group};
pub use receiver::Receiver;
pub use snapshot::NotifierSnapshot;

use crate::engine::{Acknowledgement, AlertTransitions, MetricStatus, RequirementStatus};
use crate::intent::{OpenIntents, Subject};
use crate::objective::Model;
use crate::requirement::Key;
use crate::store::{Changes, RecordKind, Store};
use crate::telemetry::{Labels, Time};
use address::DestinationId;
use delivery::heartbeat::EvaluatorLiveness;
use delivery::outbox::{OpenElsewhere, Outbox};
use delivery::worker::WorkerContext;
use destinations::{Destinations, Rearrangement};
use keys::AlertKey;
use log::NotificationLog;
use message::{Content, Message};
use tickets::Tickets;

/// How long messages are kept whose address is not known any more.
const ORPHANS_KEPT_FOR: Duration = Duration::from_secs(7 * 86_400);
/// A little under the time between two evaluations, so that each has one.
const REVIEW_EVERY: Duration = Duration::from_millis(900);
const FOLLOW_FILES_EVERY: Duration = Duration::from_millis(2900);

#[derive(Clone, Debug, Default)]
pub struct NotifierSettings {
    pub receivers: Vec<Receiver>,
    pub heartbeat: Option<Heartbeat>,
    pub sites: Sites,
    pub has_peers: bool,
}

/// A view of the outboxes, for readers on other threads.
#[derive(Clone, Default)]
pub struct Deliveries(Vec<Arc<Outbox>>);

impl Deliveries {
    pub fn of(&self, requirement: &Key, metric: &MetricStatus) -> Vec<DeliveryStatus> {
        let alert = AlertKey::of_metric(requirement, metric);
        let mut all = Vec::from_iter(self.0.iter().filter_map(|outbox| outbox.progress_of(&alert)));
        all.sort_by(|a, b| a.receiver.cmp(&b.receiver));
        all
    }
}

/// Transitions are taken in, then staged as changes to commit, and only then released to the outboxes.
pub struct Notifier {
    log: NotificationLog,
    destinations: Destinations,
    tickets: Tickets,
    staged: BTreeMap<DestinationId, Vec<Message>>,
    last_id: u64,
    pager_state: Arc<PagerState>,
    reviewed_at: Time,
    followed_files_at: Time,
    heartbeat: JoinSet<()>,
    liveness: EvaluatorLiveness,
    store: Store,
}

impl Notifier {
    pub fn start(
        settings: NotifierSettings,
        mut saved: NotifierSnapshot,
        (store, data): (Store, &Path),
        intents: watch::Receiver<Arc<OpenIntents>>,
        now: Time,
    ) -> Self {
        let liveness = EvaluatorLiveness::default();
        let context = WorkerContext { store: store.clone(), liveness: liveness.clone(), intents };
        let (mut destinations, mut changes) = (Destinations::open(data, context), Changes::default());
        let rearrangement = destinations.configure(settings.receivers, &settings.sites.monitor_url);
        saved.migrate_format4(&destinations, now, &mut changes);
        let mut log = NotificationLog::new(saved.active, now);
        log.sites = settings.sites;
        log.forget_other_destinations(&destinations);
        for alert in log.active() {
            for (to, notified) in alert.notified.iter().filter_map(|(id, it)| Some((destinations.get(id)?, it))) {
                to.outbox.note_open(&notified.incident, &notified.view(&alert.payload), notified.is_refused);
            }
        }
        let last_id = saved.messages.iter().chain(&saved.refused).map(|message| message.id).max().unwrap_or_default();
        let mut notifier = Self {
            pager_state: Arc::new(log.pager_state()),
            log,
            destinations,
            tickets: Tickets::new(saved.tickets, now, &mut changes),
            staged: BTreeMap::new(),
            last_id,
            reviewed_at: Time::MIN,
            followed_files_at: now,
            heartbeat: JoinSet::new(),
            liveness,
            store,
        };
        for message in saved.messages {
            if notifier.destinations.get(&message.destination).is_some() {
                notifier.staged.entry(message.destination.clone()).or_default().push(message);
            } else if now.since(message.time) > ORPHANS_KEPT_FOR {
                changes.delete(RecordKind::Message, message.id);
            }
        }
        for message in &saved.refused {
            notifier.note_refusal(message, now, &mut changes);
        }
        notifier.log.drain(&mut changes);
        notifier.hold_all_clears(if settings.has_peers { OpenElsewhere::Unknown } else { OpenElsewhere::Nothing });
        notifier.push_staged(changes);
        notifier.take_rearrangement(rearrangement);
        notifier.start_heartbeat(settings.heartbeat);
        notifier
    }

    /// Carries on with other settings. What is open is told to those that have not heard it.
    pub fn configure(&mut self, settings: NotifierSettings) {
        let rearrangement = self.destinations.configure(settings.receivers, &settings.sites.monitor_url);
        self.log.sites = settings.sites;
        if !settings.has_peers {
            self.hold_all_clears(OpenElsewhere::Nothing);
        }
        self.take_rearrangement(rearrangement);
        self.start_heartbeat(settings.heartbeat);
    }

    fn start_heartbeat(&mut self, heartbeat: Option<Heartbeat>) {
        self.heartbeat = heartbeat.map(|heartbeat| heartbeat.run(self.liveness.clone())).into_iter().collect();
    }

    /// A receiver's new address also hears of the alerts that came and went while the old one was down.
    fn take_rearrangement(&mut self, Rearrangement { successions, returned }: Rearrangement) {
        for (old, new) in
            successions.iter().filter_map(|(old, new)| self.destinations.get(old).zip(self.destinations.get(new)))
        {
            for message in old.outbox.messages() {
                for ended in message.payloads().iter().filter(|payload| !payload.is_firing()) {
                    self.log.tell_of_past(ended, new);
                }
            }
        }
        for destination in &returned {
            self.log.tell_again(destination);
        }
        self.log.route_again();
        self.tickets.forget_refusals();
    }

    /// By the receiver's name, which an old address may share with the new one.
    pub fn outboxes(&self) -> Vec<OutboxStats> {
        let mut by_name = BTreeMap::<_, OutboxStats>::new();
        for stats in self.destinations.all().map(|it| it.outbox.stats()) {
            by_name.entry(stats.outbox.clone()).and_modify(|sum| sum.add(&stats)).or_insert(stats);
        }
        by_name.into_values().collect()
    }

    pub fn deliveries(&self) -> Deliveries {
        Deliveries(self.destinations.all().map(|it| Arc::clone(&it.outbox)).collect())
    }

    pub fn failing(&self, now: Time) -> impl Iterator<Item = Fault> {
        self.destinations.faults(now)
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

    /// An open alert whose requirement has another owner or other labels goes to those that want it now, too.
    pub fn follow_labels(&mut self, models: &[Model]) {
        self.log.follow_labels(models);
    }

    /// After a restart: ends the alerts that the engine no longer has.
    pub fn reconcile(&mut self, status: &[RequirementStatus], now: Time) {
        self.log.reconcile(status, now);
    }

    /// Returns how many open alerts `is_meant` takes, by their requirement, metric and group.
    pub fn acknowledge(&mut self, is_meant: impl Fn(&Key, &str, &Labels) -> bool, by: &Acknowledgement) -> usize {
        self.log.acknowledge(is_meant, by)
    }

    pub fn pager_state(&self) -> Arc<PagerState> {
        Arc::clone(&self.pager_state)
    }

    /// Each peer's state, unless it can't be reached.
    pub fn take_replicas(&mut self, peers: Vec<Option<PagerState>>, now: Time) {
        let open = self.log.take_replicas(peers, &self.destinations, now);
        self.hold_all_clears(OpenElsewhere::Known(Arc::new(open)));
    }

    fn hold_all_clears(&self, open: OpenElsewhere) {
        for destination in self.destinations.all() {
            destination.outbox.note_open_elsewhere(&open);
        }
    }

    /// Another monitor has taken this subject for recovered, so its open alerts are repeated soon.
    pub fn doubt(&mut self, subject: &Subject, now: Time) {
        self.log.doubt(|alert, _, _| alert.payload.subject.as_ref() == Some(subject), now);
    }

    /// Asks each tracker that wants it for a ticket, once. A follow-up also goes wherever the ticket went.
    pub fn take_ticket(&mut self, ticket: &Ticket, now: Time, changes: &mut Changes) {
        let trackers = self.destinations.all().filter(|to| !to.address.channel.takes_alerts()).filter(|to| {
            to.receivers.iter().any(|it| it.wants_ticket(ticket))
                || (ticket.follow_up.is_some() && self.tickets.has_asked(ticket, &to.id))
        });
        for id in Vec::from_iter(trackers.map(|to| to.id.clone())) {
            if self.tickets.ask(ticket, &id, now, changes) {
                self.stage(id, Content::Ticket(ticket.clone()), now, changes);
            }
        }
    }

    /// The ids of the intents whose tickets are still to be closed.
    pub fn intents_with_tickets(&self) -> std::collections::BTreeSet<String> {
        let reachable = self.tickets.unclosed().filter(|(_, to)| self.destinations.get(to).is_some());
        reachable.map(|(intent, _)| intent.to_owned()).collect()
    }

    /// Says that intents have been pushed.
    pub fn take_push(&mut self, now: Time, changes: &mut Changes) {
        let proposers = self.destinations.all().filter(|to| matches!(to.address.channel, Channel::PullRequest { .. }));
        for id in Vec::from_iter(proposers.map(|to| to.id.clone())) {
            self.stage(id, Content::Pushed, now, changes);
        }
    }

    /// Adds to `changes` all that must be on disk before anything is sent.
    pub fn stage_alerts(&mut self, statuses: &mut Statuses<'_>, now: Time, changes: &mut Changes) {
        // News goes to the address that a file holds now.
        if self.log.has_changed() || now.distance_to(self.followed_files_at) >= FOLLOW_FILES_EVERY {
            self.followed_files_at = now;
            if let Some(rearrangement) = self.destinations.follow_files() {
                self.take_rearrangement(rearrangement);
            }
        }
        for message in Vec::from_iter(self.destinations.all().flat_map(|to| to.outbox.take_refused())) {
            self.note_refusal(&message, now, changes);
        }
        let is_reviewing = now.distance_to(self.reviewed_at) >= REVIEW_EVERY;
        if is_reviewing {
            self.reviewed_at = now;
            self.review(statuses, now, changes);
        }
        self.log.route(&self.destinations, statuses, now);
        if self.log.has_changed() {
            self.pager_state = Arc::new(self.log.pager_state());
        }
        for (destination, content) in self.log.drain(changes) {
            self.stage(destination, content, now, changes);
        }
        if is_reviewing || !self.staged.is_empty() {
            self.destinations.save(&self.staged.keys().collect());
        }
    }

    /// Has what it said offered again.
    fn note_refusal(&mut self, message: &Message, now: Time, changes: &mut Changes) {
        changes.delete(RecordKind::Refusal, message.id);
        let Some(to) = self.destinations.get(&message.destination) else { return };
        match &message.content {
            // Alertmanager gets all that is open each minute anyway.
            Content::Alerts(_) if matches!(to.address.channel, Channel::Alertmanager { .. }) => {}
            Content::Alerts(alerts) => self.log.note_refused(&to.id, alerts, now),
            Content::Ticket(ticket) => self.tickets.note_refused(ticket, &to.id, now, changes),
            Content::Pushed => {}
        }
    }

    /// What the passing of time calls for.
    fn review(&mut self, statuses: &mut Statuses<'_>, now: Time, changes: &mut Changes) {
        if self.destinations.prune(now, changes) {
            self.log.forget_other_destinations(&self.destinations);
        }
        self.log.offer_refused(&self.destinations, now);
        self.log.release_orphans(&self.destinations, statuses, now);
        self.log.repeat(&self.destinations, statuses, now);
    }

    fn stage(&mut self, destination: DestinationId, content: Content, time: Time, changes: &mut Changes) {
        if self.destinations.get(&destination).is_some() {
            self.last_id += 1;
            let message = Message { id: self.last_id, destination: destination.clone(), time, content };
            changes.put(RecordKind::Message, message.id, &message);
            self.staged.entry(destination).or_default().push(message);
        }
    }

    /// Lets what was staged go out. It also shows that evaluation is alive.
    pub fn release(&mut self) {
        self.push_staged(Changes::default());
        self.liveness.beat();
    }

    fn push_staged(&mut self, mut changes: Changes) {
        for (id, messages) in std::mem::take(&mut self.staged) {
            match self.destinations.get(&id) {
                Some(destination) => destination.outbox.push(messages, &mut changes),
                None => messages.iter().for_each(|message| changes.delete(RecordKind::Message, message.id)),
            }
        }
        if !changes.is_empty() {
            self.store.submit(changes);
        }
    }

    /// Returns once every outbox is empty or failing.
    pub async fn drain(&self) {
        for destination in self.destinations.all() {
            destination.outbox.until_idle().await;
        }
    }
}
