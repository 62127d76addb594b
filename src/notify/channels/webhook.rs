//! The body that Alertmanager posts to webhooks, version 4: one for the changes of one requirement.

use std::collections::BTreeMap;
use std::sync::Arc;

use reqwest::Client;
use serde_json::{Value, json};

use super::reply::{DeliveryError, Reply};
use crate::http_client::reveal_url;
use crate::notify::message::AlertBatch;
use crate::notify::payload::AlertPayload;
use crate::secret::Secret;
use crate::telemetry::Labels;

const STILL_FIRING: &str = "0001-01-01T00:00:00Z";

pub async fn send(
    url: &Secret,
    receiver: &str,
    alerts: &AlertBatch,
    client: &Client,
    monitor_url: &str,
) -> Result<(), DeliveryError> {
    let body = body(receiver, &alerts.payloads, monitor_url);
    Reply::to(client.post(reveal_url(url)?).json(&body)).await?.accepted(None).map(drop)
}

fn body(receiver: &str, payloads: &[Arc<AlertPayload>], monitor_url: &str) -> Value {
    let status = |is_firing| if is_firing { "firing" } else { "resolved" };
    let alert = |payload: &Arc<AlertPayload>| {
        let mut alert = payload.to_json(payload.ends_at.map_or(STILL_FIRING.to_owned(), |time| time.to_string()));
        alert["status"] = status(payload.ends_at.is_none()).into();
        alert["fingerprint"] = fingerprint(&payload.labels).into();
        alert
    };
    let common_labels = common(payloads.iter().map(|payload| &payload.labels));
    let mut group_labels = common_labels.clone();
    group_labels.retain(|label, _| !matches!(label.as_str(), "severity" | "alertname"));
    let is_firing = payloads.iter().any(|payload| payload.ends_at.is_none());
    let reason = match payloads {
        [_] if is_firing => "first notification",
        _ if is_firing => "new alerts added",
        _ => "all alerts resolved",
    };
    json!({
        "version": "4",
        "groupKey": format!("{{}}:{}", crate::text::metric_label("", &group_labels)),
        "truncatedAlerts": 0,
        "status": status(is_firing),
        "notification_reason": reason,
        "receiver": receiver,
        "groupLabels": group_labels,
        "commonLabels": common_labels,
        "commonAnnotations": common(payloads.iter().map(|payload| &payload.annotations)),
        "externalURL": monitor_url,
        "alerts": payloads.iter().map(alert).collect::<Vec<_>>(),
    })
}

fn common<'a, K: Ord + Clone + 'a>(mut maps: impl Iterator<Item = &'a BTreeMap<K, String>>) -> BTreeMap<K, String> {
    let mut shared = maps.next().cloned().unwrap_or_default();
    for map in maps {
        shared.retain(|key, value| map.get(key) == Some(value));
    }
    shared
}

fn fingerprint(labels: &Labels) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(json!(labels).to_string().as_bytes()))
}
