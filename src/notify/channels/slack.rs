//! Slack's incoming webhooks: one message for all the changes of one requirement.

use reqwest::Client;
use serde_json::{Value, json};

use super::reply::{DeliveryError, Reply};
use crate::http_client::reveal_url;
use crate::notify::message::{AlertBatch, clip};
use crate::notify::payload::AlertPayload;
use crate::secret::Secret;
use crate::text::printable;

const MAX_HEADER: usize = 150;
const MAX_SECTION: usize = 3000;
const MAX_LISTED: usize = 5;

pub async fn send(url: &Secret, alerts: &AlertBatch, client: &Client) -> Result<(), DeliveryError> {
    Reply::to(client.post(reveal_url(url)?).json(&body(alerts))).await?.accepted(None).map(drop)
}

fn body(alerts: &AlertBatch) -> Value {
    // An alert that another level has replaced needs no line of its own.
    let is_shown = |payload: &&AlertPayload| matches!(payload.annotation("ended_as"), "" | "resolved" | "retired");
    let mut payloads: Vec<_> = alerts.payloads.iter().map(|payload| &**payload).collect();
    if payloads.iter().any(is_shown) {
        payloads.retain(is_shown);
    }
    payloads.sort_by_key(|payload| (payload.ends_at.is_some(), std::cmp::Reverse(payload.severity), word(payload)));
    let counts: Vec<_> =
        payloads.chunk_by(|a, b| word(a) == word(b)).map(|same| format!("{} {}", same.len(), word(same[0]))).collect();
    let mut headline = format!("{}: {}", alerts.topic, counts.join(", "));
    if alerts.open > alerts.firing().len() {
        headline += &format!(" ({} open)", alerts.open);
    }
    let mut sections: Vec<_> = payloads.iter().take(MAX_LISTED).map(|payload| describe(payload)).collect();
    if payloads.len() > MAX_LISTED {
        sections.push(format!("and {} more", payloads.len() - MAX_LISTED));
    }
    if let Some(worst) = payloads.first() {
        let response = worst.annotation("deviation_response").lines().filter(|_| worst.ends_at.is_none());
        sections.push(response.map(|line| format!("• {line}\n")).collect::<String>() + &worst.link);
    }
    // Plain text, so that nothing in a label or title is read as formatting or a mention.
    let block = |kind, text: &str, limit| json!({"type": kind, "text": {"type": "plain_text", "emoji": false, "text": escape(text, limit)}});
    let blocks = std::iter::once(block("header", &headline, MAX_HEADER))
        .chain(sections.iter().map(|text| block("section", text, MAX_SECTION)));
    json!({"text": escape(&headline, MAX_SECTION), "blocks": blocks.collect::<Vec<_>>()})
}

fn word(payload: &AlertPayload) -> &str {
    match payload.annotation("ended_as") {
        "" => payload.severity.name(),
        how @ ("resolved" | "retired") => how,
        _ => "ended",
    }
}

fn describe(payload: &AlertPayload) -> String {
    let ended = match (payload.ends_at, payload.annotation("end_reason")) {
        (None, _) => String::new(),
        (_, "" | "recovered") => format!("[{}] ", word(payload)),
        (_, reason) => format!("[{}: {}] ", word(payload), reason.replace('_', " ")),
    };
    let suspects = if payload.ends_at.is_none() { payload.annotation("suspects") } else { "" };
    format!("{ended}{}\n{}\n{suspects}", printable(payload.annotation("summary")), payload.annotation("description"))
        .trim_end()
        .to_owned()
}

fn escape(text: &str, max_bytes: usize) -> String {
    clip(&text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"), max_bytes)
}
