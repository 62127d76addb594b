//! Slack's incoming webhooks: one message for all the changes of one requirement.

use reqwest::Client;
use serde_json::{Value, json};

use crate::http_client::reveal_url;
use crate::notify::delivery::{Failure, Reply};
use crate::notify::message::{Alerts, clip};
use crate::notify::notice::Notice;
use crate::secret::Secret;
use crate::text::printable;

const MAX_HEADER: usize = 150;
const MAX_SECTION: usize = 3000;
const MAX_LISTED: usize = 5;

pub async fn send(url: &Secret, alerts: &Alerts, client: &Client) -> Result<(), Failure> {
    Reply::to(client.post(reveal_url(url)?).json(&body(alerts))).await?.accepted(None).map(drop)
}

fn body(alerts: &Alerts) -> Value {
    // An alert that another level has replaced is no news of its own.
    let is_news = |notice: &&Notice| matches!(notice.annotation("ended_as"), "" | "resolved" | "retired");
    let mut notices: Vec<_> = alerts.notices.iter().map(|notice| &**notice).collect();
    if notices.iter().any(is_news) {
        notices.retain(is_news);
    }
    notices.sort_by_key(|notice| (notice.ends_at.is_some(), std::cmp::Reverse(notice.severity), word(notice)));
    let counts: Vec<_> =
        notices.chunk_by(|a, b| word(a) == word(b)).map(|same| format!("{} {}", same.len(), word(same[0]))).collect();
    let mut headline = format!("{}: {}", alerts.topic, counts.join(", "));
    if alerts.open > alerts.firing().len() {
        headline += &format!(" ({} open)", alerts.open);
    }
    let mut sections: Vec<_> = notices.iter().take(MAX_LISTED).map(|notice| describe(notice)).collect();
    if notices.len() > MAX_LISTED {
        sections.push(format!("and {} more", notices.len() - MAX_LISTED));
    }
    if let Some(worst) = notices.first() {
        let response = worst.annotation("deviation_response").lines().filter(|_| worst.ends_at.is_none());
        sections.push(response.map(|line| format!("• {line}\n")).collect::<String>() + &worst.link);
    }
    // Plain text, so that nothing in a label or title is read as formatting or a mention.
    let block = |kind, text: &str, limit| json!({"type": kind, "text": {"type": "plain_text", "emoji": false, "text": escape(text, limit)}});
    let blocks = std::iter::once(block("header", &headline, MAX_HEADER))
        .chain(sections.iter().map(|text| block("section", text, MAX_SECTION)));
    json!({"text": escape(&headline, MAX_SECTION), "blocks": blocks.collect::<Vec<_>>()})
}

fn word(notice: &Notice) -> &str {
    match notice.annotation("ended_as") {
        "" => notice.severity.name(),
        how @ ("resolved" | "retired") => how,
        _ => "ended",
    }
}

fn describe(notice: &Notice) -> String {
    let ended = notice.ends_at.map(|_| format!("[{}] ", word(notice))).unwrap_or_default();
    let suspects = if notice.ends_at.is_none() { notice.annotation("suspects") } else { "" };
    format!("{ended}{}\n{}\n{suspects}", printable(notice.annotation("summary")), notice.annotation("description"))
        .trim_end()
        .to_owned()
}

fn escape(text: &str, max_bytes: usize) -> String {
    clip(&text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"), max_bytes)
}
