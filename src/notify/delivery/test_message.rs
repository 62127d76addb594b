//! A message that only shows whether a receiver works.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::deliver;
use super::outbox::Outbox;
use crate::engine::Alert;
use crate::notify::channels::reply::client;
use crate::notify::message::{AlertBatch, Content, Ticket};
use crate::notify::payload::AlertPayload;
use crate::notify::receiver::{Channel, Receiver};
use crate::telemetry::{Labels, Time};

const TEXT: &str = "This is a test from Homeostat. Nothing is wrong.";

/// Tries each address once: an alert and then its end, or a ticket. Returns what was sent.
pub async fn send_test_notification(
    receiver: &Receiver,
    monitor_url: &str,
    lasting: Duration,
    now: Time,
) -> Result<&'static str> {
    let client = client()?;
    let receiver = Arc::new(receiver.clone());
    if !receiver.takes_alerts() {
        let ticket = Ticket {
            intent: format!("TEST-{}", now.timestamp().strftime("%Y%m%d")),
            created_at: now,
            title: TEXT.to_owned(),
            lines: vec![format!("{TEXT} Close this ticket.")],
            severity: Alert::Critical,
            labels: Labels::new(),
        };
        deliver(&receiver, 0, &Content::Ticket(ticket), &client, monitor_url).await?;
        return Ok("a ticket, which you should close");
    }
    let severity = receiver.levels.iter().flatten().copied().max().unwrap_or(Alert::Critical);
    let payload = AlertPayload::about_monitor("HomeostatTest", severity, TEXT, now, monitor_url);
    let content = |payload: AlertPayload| {
        let open = usize::from(payload.ends_at.is_none());
        Content::Alerts(AlertBatch { topic: receiver.topic_of(&payload), payloads: vec![Arc::new(payload)], open })
    };
    // Slack takes one message a second.
    let pause = lasting.max(Duration::from_secs(matches!(receiver.channel, Channel::Slack(_)).into()));
    for (pause, content) in
        [(Duration::ZERO, content(payload.clone())), (pause, content(payload.ended("resolved", None, now + pause)))]
    {
        tokio::time::sleep(pause).await;
        for outbox in Outbox::all_for(&receiver) {
            deliver(&receiver, outbox.address, &content, &client, monitor_url).await?;
        }
    }
    Ok("an alert, and then its end")
}
