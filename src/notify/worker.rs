//! Empties one outbox, in order.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Client;
use tokio::time::{sleep, timeout};

use super::batching::{Gathering, TOGETHER};
use super::channels::alertmanager::{self, Leases};
use super::channels::{slack, webhook};
use super::delivery::{BACKOFF, Failure};
use super::heartbeat::Liveness;
use super::message::{Alerts, Content, Message};
use super::notice::Notice;
use super::outbox::Outbox;
use super::{Channel, Receiver};
use crate::clock;
use crate::http_client::Backoff;
use crate::store::history::{HistoryEvent, HistoryEventKind};
use crate::store::{Changes, RecordKind, Store};

const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(100);

pub struct Courier {
    pub outbox: Arc<Outbox>,
    pub client: Client,
    pub store: Store,
    pub monitor_url: String,
}

impl Courier {
    /// `open` is what the receiver had been told before start-up.
    pub async fn run(self, open: Vec<Arc<Notice>>, pulse: Liveness) {
        match &self.outbox.receiver.channel {
            Channel::Alertmanager { watchdog, .. } => self.renew_leases(Leases::new(open), *watchdog, pulse).await,
            channel => self.send_each(channel).await,
        }
    }

    async fn send_each(&self, channel: &Channel) {
        let mut backoff = BACKOFF;
        let mut gathering = Gathering::default();
        while let Some(mut first) = self.outbox.first().await {
            let mut until = first.time + TOGETHER;
            if let Channel::Slack(_) = channel {
                let waiting = self.outbox.all();
                let Some(due) = gathering.due(&waiting, clock::now()) else {
                    sleep(LOOK_AGAIN_AFTER).await;
                    continue;
                };
                (first, until) = (Arc::clone(due.0), due.1);
            }
            let (mut content, mut ids) = (first.content.clone(), vec![first.id]);
            if let (Channel::Slack(_) | Channel::PagerDuty(_), Content::Alerts(alerts)) = (channel, &mut content) {
                ids.extend(self.outbox.join_later(first.id, alerts, until));
            }
            tracing::debug!(receiver = self.outbox.name, ?ids, "sending");
            let outcome = deliver(&self.outbox.receiver, 0, &content, &self.client, &self.monitor_url).await;
            if let (Ok(()), Content::Alerts(alerts)) = (&outcome, &content) {
                gathering.note_sent(alerts, clock::now());
            }
            self.settle(&ids, &outcome, &mut backoff).await;
            // These two allow one message a second.
            if let Channel::Slack(_) | Channel::GitHubIssues(_) = channel {
                sleep(Duration::from_secs(1)).await;
            }
        }
    }

    /// Alertmanager forgets an alert that is not repeated, so each request holds all that is open.
    async fn renew_leases(&self, mut leases: Leases, has_watchdog: bool, pulse: Liveness) {
        let mut backoff = BACKOFF;
        let started_at = clock::now();
        loop {
            // A monitor that has stopped evaluating must not look alive.
            pulse.recent().await;
            let (mut messages, now, mut seen) = (self.outbox.all(), clock::now(), HashSet::new());
            // One request can say only one thing about an alert, so its next change waits for the next.
            let repeats = |message: &Arc<Message>| matches!(&message.content, Content::Alerts(it) if !it.notices.iter().all(|notice| seen.insert(notice.labels.clone())));
            messages.truncate(messages.iter().position(repeats).map_or(usize::MAX, |index| index.max(1)));
            messages.iter().for_each(|message| leases.note(&message.content));
            let mut notices = leases.current(now);
            notices.extend(has_watchdog.then(|| alertmanager::watchdog(started_at, &self.monitor_url)));
            let outcome = alertmanager::send(&self.outbox.receiver, self.outbox.address, &notices, &self.client).await;
            self.settle(&messages.iter().map(|message| message.id).collect::<Vec<_>>(), &outcome, &mut backoff).await;
            if !backoff.is_failing() {
                drop(timeout(alertmanager::RESEND_EVERY, self.outbox.first()).await);
            }
        }
    }

    /// One entry for each message about a requirement, however many alerts it holds.
    fn note_in_history(&self, ids: &[u64], outcome: &Result<(), Failure>) {
        let (what, why) = match outcome {
            Ok(()) => (HistoryEventKind::Delivered, String::new()),
            Err(Failure::Retry { why, .. }) => (HistoryEventKind::Retried, format!(": {why}")),
            Err(Failure::Refused(why)) => (HistoryEventKind::Refused, format!(": {why}")),
        };
        for message in ids.iter().filter_map(|id| self.outbox.find(*id)) {
            let (requirement, metric, subject) = match &message.content {
                Content::Alerts(Alerts { notices, .. }) => {
                    let Some(first) = notices.first() else { continue };
                    let level =
                        if first.ends_at.is_none() { first.severity.name() } else { first.annotation("ended_as") };
                    (first.label("requirement"), first.label("metric"), format!("The {level} notice"))
                }
                Content::Ticket(ticket) => (
                    ticket.labels.get("requirement").map_or("", String::as_str),
                    "",
                    format!("The ticket for {}", ticket.intent),
                ),
                Content::Pushed => continue,
            };
            self.store.history.note(HistoryEvent {
                time: clock::now(),
                requirement: requirement.to_owned(),
                metric: metric.to_owned(),
                group: Default::default(),
                receiver: Some(self.outbox.name.clone()),
                what,
                message: subject + &why,
            });
        }
    }

    /// Records the outcome before anything more is sent, and pauses if it is to be tried again.
    async fn settle(&self, ids: &[u64], outcome: &Result<(), Failure>, backoff: &mut Backoff) {
        let receiver = &self.outbox.name;
        if !backoff.is_failing() || !matches!(outcome, Err(Failure::Retry { .. })) {
            self.note_in_history(ids, outcome);
        }
        match outcome {
            Err(Failure::Retry { why, after }) => {
                tracing::warn!(receiver, error = why, "delivery failed and will be tried again");
                self.outbox.note(ids, outcome, clock::now());
                return sleep(backoff.next_pause(*after)).await;
            }
            Err(Failure::Refused(why)) => tracing::error!(receiver, error = why, "the receiver refused a message"),
            Ok(()) => {}
        }
        let mut changes = Changes::default();
        ids.iter().for_each(|id| changes.delete(RecordKind::Message, id));
        self.store.commit(changes).await;
        tracing::debug!(receiver, ?ids, "recorded as sent");
        self.outbox.note(ids, outcome, clock::now());
        backoff.reset();
    }
}

/// One attempt. `address` counts for a receiver with several.
pub async fn deliver(
    receiver: &Receiver,
    address: usize,
    content: &Content,
    client: &Client,
    monitor_url: &str,
) -> Result<(), Failure> {
    match (&receiver.channel, content) {
        (Channel::Webhook(url), Content::Alerts(alerts)) => {
            webhook::send(url, &receiver.name, alerts, client, monitor_url).await
        }
        (Channel::Alertmanager { .. }, Content::Alerts(alerts)) => {
            alertmanager::send(receiver, address, &alerts.notices, client).await
        }
        (Channel::Slack(url), Content::Alerts(alerts)) => slack::send(url, alerts, client).await,
        (Channel::PagerDuty(pagerduty), Content::Alerts(alerts)) => pagerduty.send(alerts, client).await,
        (Channel::Jira(jira), Content::Ticket(ticket)) => jira.file(ticket, client).await,
        (Channel::GitHubIssues(github), Content::Ticket(ticket)) => github.file(ticket, client).await,
        (Channel::PullRequest { github, branch, base }, Content::Pushed) => {
            github.propose(branch, base.as_deref(), client).await
        }
        _ => Err(Failure::Refused("it was queued for a receiver of another kind that had this name".into())),
    }
}
