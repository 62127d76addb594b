//! Slack's incoming webhooks: one message for all the changes of one incident.

use std::time::Duration;

use serde_json::{Value, json};

use super::http::Http;
use super::reply::DeliveryError;
use crate::http_client::{http_url, reveal_url};
use crate::notify::message::{IncidentUpdate, clip};
use crate::notify::payload::{AlertPayload, CAUSE_LABEL, MOVED};
use crate::secret::Secret;
use crate::text::{metric_label, printable};

/// It takes no more messages than that.
pub const PACE: Duration = Duration::from_secs(1);
const MAX_HEADER: usize = 150;
const MAX_SECTION: usize = 3000;
const MAX_LISTED: usize = 5;

pub async fn send(url: &Secret, update: &IncidentUpdate, http: &Http) -> Result<(), DeliveryError> {
    // Those that have moved are told in their new incidents.
    let mut payloads: Vec<_> = update.news().map(|it| &**it).filter(|it| it.annotation("ended_as") != MOVED).collect();
    // An alert that another level has replaced needs no line of its own.
    let is_shown = |payload: &&AlertPayload| matches!(payload.annotation("ended_as"), "" | "resolved" | "retired");
    if payloads.iter().any(is_shown) {
        payloads.retain(is_shown);
    }
    payloads.sort_by_key(|payload| (payload.ends_at.is_some(), std::cmp::Reverse(payload.severity), word(payload)));
    let Some(worst) = payloads.first() else { return Ok(()) };
    http.post(reveal_url(url)?, &body(update, &payloads, worst)).await?.accepted().map(drop)
}

fn body(update: &IncidentUpdate, payloads: &[&AlertPayload], worst: &AlertPayload) -> Value {
    let headline = headline(update, payloads);
    let mut sections: Vec<_> = payloads.iter().take(MAX_LISTED).map(|payload| describe(payload)).collect();
    if payloads.len() > MAX_LISTED && !update.is_repeat {
        sections.push(format!("and {} more", payloads.len() - MAX_LISTED));
    }
    let response = worst.annotation("deviation_response").lines().filter(|_| worst.is_firing());
    sections.push(response.map(|line| format!("• {line}\n")).collect());
    // Plain text, so that nothing in a label or title is read as formatting or a mention.
    let block = |kind, text: &str, limit| json!({"type": kind, "text": {"type": "plain_text", "emoji": false, "text": clip(&escape(text), limit)}});
    let mut blocks = vec![block("header", &headline, MAX_HEADER)];
    blocks.extend(sections.iter().filter(|text| !text.is_empty()).map(|text| block("section", text, MAX_SECTION)));
    blocks.extend(links(worst));
    json!({"text": clip(&escape(&headline), MAX_SECTION), "blocks": blocks, "unfurl_links": false})
}

fn headline(update: &IncidentUpdate, payloads: &[&AlertPayload]) -> String {
    let subject = match update.incident.is_outage() {
        true if update.requirements() > 1 => format!("Telemetry of {} requirements", update.requirements()),
        true => "Telemetry".to_owned(),
        false => metric_label(update.incident.subject(), &update.incident.labels),
    };
    if update.is_repeat {
        return format!("{subject}: {} still open", update.open.len());
    }
    let counts: Vec<_> =
        payloads.chunk_by(|a, b| word(a) == word(b)).map(|same| format!("{} {}", same.len(), word(same[0]))).collect();
    let open =
        if update.open.len() > update.firing.len() { format!(" ({} open)", update.open.len()) } else { String::new() };
    format!("{subject}: {}{open}", counts.join(", "))
}

fn word(payload: &AlertPayload) -> &str {
    match payload.annotation("ended_as") {
        "" => payload.severity.name(),
        how @ ("resolved" | "retired") => how,
        _ => "ended",
    }
}

fn describe(payload: &AlertPayload) -> String {
    let note = match (payload.ends_at, payload.annotation("end_reason"), payload.label(CAUSE_LABEL)) {
        (None, _, "") => String::new(),
        (None, _, cause) => format!("[depends on {cause}] "),
        (_, "" | "recovered", _) => format!("[{}] ", word(payload)),
        (_, reason, _) => format!("[{}: {}] ", word(payload), reason.replace('_', " ")),
    };
    let suspects = if payload.is_firing() { payload.annotation("suspects") } else { "" };
    format!("{note}{}\n{}\n{suspects}", printable(payload.annotation("summary")), payload.annotation("description"))
        .trim_end()
        .to_owned()
}

/// The only markup in a message. Each part of it is a URL that parses, or a word.
fn links(payload: &AlertPayload) -> Option<Value> {
    let mut length = 0;
    let links = payload.links().filter_map(|(text, url)| {
        let text: String = text.chars().filter(|c| c.is_alphanumeric() || " -".contains(*c)).collect();
        let link = format!("<{}|{text}>", escape(&http_url(url)?.as_str().replace('|', "%7C")));
        (length + link.len() <= MAX_SECTION).then(|| length += link.len() + 2).map(|()| link)
    });
    let text = links.collect::<Vec<_>>().join("  ");
    (!text.is_empty()).then(|| json!({"type": "section", "text": {"type": "mrkdwn", "verbatim": true, "text": text}}))
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
