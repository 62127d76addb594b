//! PagerDuty's Events API v2: one incident for each requirement and severity, however many groups.

use reqwest::{Client, Url};
use serde_json::{Value, json};

use super::reply::{DeliveryError, Reply};
use crate::engine::Alert;
use crate::notify::message::{AlertBatch, clip};
use crate::notify::payload::AlertPayload;
use crate::secret::Secret;
use crate::text::printable;

const MAX_SUMMARY: usize = 1024;
const MAX_DEDUP_KEY: usize = 255;
const MAX_DETAIL: usize = 4000;
const MAX_LISTED: usize = 20;

#[derive(Clone, Debug)]
pub struct PagerDuty {
    pub url: Url,
    pub routing_key: Secret,
    /// Keeps apart the incidents of monitors that share a key but watch different systems.
    pub source: String,
}

impl PagerDuty {
    pub(crate) async fn send(&self, alerts: &AlertBatch, client: &Client) -> Result<(), DeliveryError> {
        let mut event = match (alerts.open, alerts.firing().as_slice()) {
            (0, _) => json!({"event_action": "resolve"}),
            // Some groups have recovered, and the incident goes on.
            (_, []) => return Ok(()),
            (open, firing @ [first, ..]) => trigger(first, firing, open, &self.source),
        };
        let routing_key = self.routing_key.reveal()?;
        event["routing_key"] = routing_key.as_str().into();
        // The same on every replica and after every restart, so a repeat pages nobody.
        event["dedup_key"] = clip(&format!("{}/{}", self.source, alerts.topic), MAX_DEDUP_KEY).into();
        Reply::to(client.post(self.url.clone()).json(&event)).await?.accepted(Some(&routing_key)).map(drop)
    }
}

fn trigger(first: &AlertPayload, firing: &[&AlertPayload], open: usize, source: &str) -> Value {
    let count = if open > 1 { format!("[{open} alerts] ") } else { String::new() };
    let detail = |payload: &&AlertPayload| {
        clip(&format!("{}: {}", payload.annotation("summary"), payload.annotation("description")), MAX_DETAIL)
    };
    json!({
        "event_action": "trigger",
        "client": "Homeostat",
        "client_url": first.link,
        "payload": {
            "summary": clip(&printable(&format!("{count}{}", first.annotation("summary"))), MAX_SUMMARY),
            "source": source, "component": first.topic,
            "severity": if first.severity == Alert::Critical { "critical" } else { "warning" },
            "timestamp": first.starts_at,
            "class": first.label("alertname"),
            "custom_details": {
                "open_alerts": open,
                "alerts": firing.iter().take(MAX_LISTED).map(detail).collect::<Vec<_>>(),
                "deviation_response": clip(first.annotation("deviation_response"), MAX_DETAIL),
            },
        },
    })
}
