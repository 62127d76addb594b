//! Empties one outbox, in order.

use std::sync::Arc;
use std::time::Duration;

use reqwest::Client;
use tokio::time::{sleep, timeout};

use super::batching::{GROUP_WAIT, GroupWait};
use super::deliver;
use super::heartbeat::EvaluatorLiveness;
use super::outbox::Outbox;
use crate::clock;
use crate::http_client::Backoff;
use crate::notify::channels::alertmanager::{self, Leases};
use crate::notify::channels::reply::{BACKOFF, DeliveryError};
use crate::notify::message::{AlertBatch, Content, sendable_together};
use crate::notify::payload::AlertPayload;
use crate::notify::receiver::Channel;
use crate::secret::Secret;
use crate::store::history::{HistoryEvent, HistoryEventKind};
use crate::store::{Changes, RecordKind, Store};

const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(100);

pub struct DeliveryWorker {
    pub outbox: Arc<Outbox>,
    pub client: Client,
    pub store: Store,
    pub monitor_url: String,
}

impl DeliveryWorker {
    /// `open` is what the receiver had been notified of before start-up.
    pub async fn run(self, open: Vec<Arc<AlertPayload>>, liveness: EvaluatorLiveness) {
        match &self.outbox.receiver.channel {
            Channel::Alertmanager { urls, watchdog } => {
                self.renew_leases(&urls[self.outbox.address], Leases::new(open), *watchdog, liveness).await;
            }
            channel => self.send_each(channel).await,
        }
    }

    async fn send_each(&self, channel: &Channel) {
        let mut backoff = BACKOFF;
        let mut group_wait = GroupWait::default();
        while let Some(mut first) = self.outbox.first().await {
            let mut until = first.time + GROUP_WAIT;
            if let Channel::Slack(_) = channel {
                let waiting = self.outbox.all();
                let Some((due, join_until)) = group_wait.due(&waiting, clock::now()) else {
                    sleep(LOOK_AGAIN_AFTER).await;
                    continue;
                };
                first = Arc::clone(due);
                until = join_until;
            }
            let mut content = first.content.clone();
            let mut ids = vec![first.id];
            if let (Channel::Slack(_) | Channel::PagerDuty(_), Content::Alerts(alerts)) = (channel, &mut content) {
                ids.extend(self.outbox.join_later(&first, alerts, until));
            }
            tracing::debug!(receiver = self.outbox.name, ?ids, "sending");
            let outcome = deliver(&self.outbox.receiver, 0, &content, &self.client, &self.monitor_url).await;
            if let (Ok(()), Content::Alerts(alerts)) = (&outcome, &content) {
                group_wait.note_sent(alerts, clock::now());
            }
            self.record_outcome(&ids, &outcome, &mut backoff).await;
            // These two allow one message a second.
            if let Channel::Slack(_) | Channel::GitHubIssues(_) = channel {
                sleep(Duration::from_secs(1)).await;
            }
        }
    }

    /// Alertmanager forgets an alert that is not repeated, so each request holds all that is open.
    async fn renew_leases(&self, url: &Secret, mut leases: Leases, has_watchdog: bool, liveness: EvaluatorLiveness) {
        let mut backoff = BACKOFF;
        let started_at = clock::now();
        loop {
            // A monitor that has stopped evaluating must not look alive.
            liveness.recent().await;
            let messages = sendable_together(&self.outbox.all());
            for message in &messages {
                leases.note(&message.content);
            }
            let mut payloads = leases.current(clock::now());
            if has_watchdog {
                payloads.push(alertmanager::watchdog(started_at, &self.monitor_url));
            }
            let outcome = alertmanager::send(url, &payloads, &self.client).await;
            self.record_outcome(&messages.iter().map(|message| message.id).collect::<Vec<_>>(), &outcome, &mut backoff)
                .await;
            if !backoff.is_failing() {
                drop(timeout(alertmanager::RESEND_EVERY, self.outbox.first()).await);
            }
        }
    }

    /// One entry for each message about a requirement, however many alerts it holds.
    fn note_in_history(&self, ids: &[u64], outcome: &Result<(), DeliveryError>) {
        let (what, why) = match outcome {
            Ok(()) => (HistoryEventKind::Delivered, String::new()),
            Err(DeliveryError::Retry { why, .. }) => (HistoryEventKind::Retried, format!(": {why}")),
            Err(DeliveryError::Refused(why)) => (HistoryEventKind::Refused, format!(": {why}")),
        };
        for message in ids.iter().filter_map(|id| self.outbox.find(*id)) {
            let (requirement, metric, subject) = match &message.content {
                Content::Alerts(AlertBatch { payloads, .. }) => {
                    let Some(first) = payloads.first() else { continue };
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
                reason: None,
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
    async fn record_outcome(&self, ids: &[u64], outcome: &Result<(), DeliveryError>, backoff: &mut Backoff) {
        let receiver = &self.outbox.name;
        if !backoff.is_failing() || !matches!(outcome, Err(DeliveryError::Retry { .. })) {
            self.note_in_history(ids, outcome);
        }
        match outcome {
            Err(DeliveryError::Retry { why, after }) => {
                tracing::warn!(receiver, error = why, "delivery failed and will be tried again");
                self.outbox.note(ids, outcome, clock::now());
                return sleep(backoff.next_pause(*after)).await;
            }
            Err(DeliveryError::Refused(why)) => {
                tracing::error!(receiver, error = why, "the receiver refused a message")
            }
            Ok(()) => {}
        }
        let mut changes = Changes::default();
        for id in ids {
            changes.delete(RecordKind::Message, id);
        }
        self.store.commit(changes).await;
        tracing::debug!(receiver, ?ids, "recorded as sent");
        self.outbox.note(ids, outcome, clock::now());
        backoff.reset();
    }
}
