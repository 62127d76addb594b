//! PagerDuty's Events API v2. An event for an incident that is open pages nobody, so one can be repeated.

use std::sync::Arc;

use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::http::Http;
use super::reply::DeliveryError;
use crate::engine::Alert;
use crate::notify::incident::Incident;
use crate::notify::message::{IncidentUpdate, clip};
use crate::notify::payload::AlertPayload;
use crate::secret::Secret;
use crate::text::printable;

const MAX_SUMMARY: usize = 1024;
const MAX_DEDUP_KEY: usize = 255;
const MAX_DETAIL: usize = 4000;
const MAX_LISTED: usize = 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PagerDuty {
    pub url: Url,
    pub routing_key: Secret,
    /// Without one, any other monitor with this key may share its incidents.
    pub source: Option<String>,
}

impl PagerDuty {
    pub(crate) fn source(&self) -> &str {
        self.source.as_deref().unwrap_or("homeostat")
    }

    pub(crate) async fn send(&self, update: &IncidentUpdate, http: &Http) -> Result<(), DeliveryError> {
        let resolve = || self.post(json!({"event_action": "resolve"}), &update.incident, http);
        let Some(lead) = update.open.first() else { return resolve().await };
        // Some groups have recovered, and the incident goes on.
        if update.firing.is_empty() {
            return Ok(());
        }
        if update.owes_all_clear {
            let _the_page_matters_more = resolve().await;
        }
        self.post(trigger(lead, update, self.source()), &update.incident, http).await
    }

    async fn post(&self, mut event: Value, incident: &Incident, http: &Http) -> Result<(), DeliveryError> {
        let routing_key = self.routing_key.reveal()?;
        event["routing_key"] = routing_key.as_str().into();
        event["dedup_key"] = self.dedup_key(incident).into();
        http.post(self.url.clone(), &event).await?.hiding(routing_key).accepted().map(drop)
    }

    fn dedup_key(&self, incident: &Incident) -> String {
        let key = format!("{}/{incident}", self.source());
        if key.len() <= MAX_DEDUP_KEY {
            return key;
        }
        format!("{}{:016x}", clip(&key, MAX_DEDUP_KEY - 16), xxhash_rust::xxh3::xxh3_64(key.as_bytes()))
    }
}

fn trigger(lead: &AlertPayload, update: &IncidentUpdate, source: &str) -> Value {
    let open = update.open.len();
    let count = if open > 1 { format!("[{open} alerts] ") } else { String::new() };
    let summary = match update.requirements() {
        many @ 2.. if update.incident.is_outage() => format!("{many} requirements have no data"),
        _ => format!("{}: {}", lead.annotation("summary"), lead.annotation("description")),
    };
    let line = |payload: &Arc<AlertPayload>| {
        clip(
            &printable(&format!("{}: {}", payload.annotation("summary"), payload.annotation("description"))),
            MAX_DETAIL,
        )
    };
    let mut details = json!({
        "open_alerts": open,
        "alerts": update.open.iter().take(MAX_LISTED).map(line).collect::<Vec<_>>(),
        "labels": lead.labels.iter().map(|(label, value)| (label, clip(&printable(value), MAX_SUMMARY))).collect::<indexmap::IndexMap<_, _>>(),
    });
    for name in ["value", "target", "suspects", "notes", "intent", "deviation_response"] {
        if let Some(text) = lead.annotations.get(name) {
            details[name] = clip(text, MAX_DETAIL).into();
        }
    }
    let links = lead.links().filter(|(_, url)| url.len() <= MAX_DETAIL).take(MAX_LISTED);
    json!({
        "event_action": "trigger",
        "client": "Homeostat",
        "client_url": lead.link,
        "links": links.map(|(text, href)| json!({"href": href, "text": text})).collect::<Vec<_>>(),
        "payload": {
            "summary": clip(&printable(&format!("{count}{}", summary.trim_end_matches(": "))), MAX_SUMMARY),
            "source": source, "component": update.incident.subject(),
            "severity": if lead.severity == Alert::Critical { "critical" } else { "warning" },
            "timestamp": lead.starts_at,
            "class": lead.label("alertname"),
            "custom_details": details,
        },
    })
}
