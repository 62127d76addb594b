//! A message that only shows whether a receiver works.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::{Delivery, Route};
use crate::engine::Alert;
use crate::notify::address::Channel;
use crate::notify::channels::slack;
use crate::notify::incident::Incident;
use crate::notify::message::{IncidentUpdate, Ticket};
use crate::notify::payload::AlertPayload;
use crate::notify::receiver::Receiver;
use crate::telemetry::{Labels, Time};

const TEXT: &str = "This is a test from Homeostat. Nothing is wrong.";

/// Tries it once: an alert and then its end, or a ticket. Returns what was sent.
pub async fn send_test_notification(
    receiver: &Receiver,
    monitor_url: &str,
    lasting: Duration,
    now: Time,
) -> Result<&'static str> {
    let route = Route::new(receiver.address.clone(), false, monitor_url);
    let channel = &receiver.address.channel;
    if !channel.takes_alerts() {
        let ticket = Ticket {
            intent: format!("TEST-{}", now.timestamp().strftime("%Y%m%d")),
            created_at: now,
            title: TEXT.to_owned(),
            lines: vec![format!("{TEXT} Close this ticket.")],
            severity: Alert::Critical,
            labels: Labels::new(),
            links: Vec::new(),
            follow_up: None,
        };
        route.deliver(&Delivery::Ticket(ticket)).await?;
        return Ok("a ticket, which you should close");
    }
    let severity = receiver.levels.iter().flatten().copied().max().unwrap_or(Alert::Critical);
    let payload = AlertPayload::about_monitor("HomeostatTest", severity, TEXT, now, monitor_url);
    let update = || IncidentUpdate { incident: Incident::of(&payload, channel), ..IncidentUpdate::default() };
    let open = vec![Arc::new(payload.clone())];
    route.deliver(&Delivery::Incident(IncidentUpdate { firing: open.clone(), open, ..update() })).await?;
    let pause = lasting.max(slack::PACE * u32::from(matches!(channel, Channel::Slack(_))));
    tokio::time::sleep(pause).await;
    let ended = vec![Arc::new(payload.clone().ended("resolved", None, now + pause))];
    route.deliver(&Delivery::Incident(IncidentUpdate { ended, ..update() })).await?;
    Ok("an alert, and then its end")
}
