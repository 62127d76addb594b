//! The body that Alertmanager posts to webhooks, version 4: one for the changes of one requirement.

use std::collections::BTreeMap;
use std::sync::Arc;

use reqwest::Client;
use serde_json::{Value, json};

use crate::http_client::reveal_url;
use crate::notify::delivery::{Failure, Reply};
use crate::notify::message::Alerts;
use crate::notify::notice::Notice;
use crate::secret::Secret;
use crate::telemetry::Labels;

const STILL_FIRING: &str = "0001-01-01T00:00:00Z";

pub async fn send(
    url: &Secret,
    receiver: &str,
    alerts: &Alerts,
    client: &Client,
    monitor_url: &str,
) -> Result<(), Failure> {
    let body = body(receiver, &alerts.notices, monitor_url);
    Reply::to(client.post(reveal_url(url)?).json(&body)).await?.accepted(None).map(drop)
}

fn body(receiver: &str, notices: &[Arc<Notice>], monitor_url: &str) -> Value {
    let status = |is_firing| if is_firing { "firing" } else { "resolved" };
    let alert = |notice: &Arc<Notice>| {
        let mut alert = notice.to_json(notice.ends_at.map_or(STILL_FIRING.to_owned(), |time| time.to_string()));
        alert["status"] = status(notice.ends_at.is_none()).into();
        alert["fingerprint"] = fingerprint(&notice.labels).into();
        alert
    };
    let common_labels = common(notices.iter().map(|notice| &notice.labels));
    let mut group_labels = common_labels.clone();
    group_labels.retain(|label, _| !matches!(label.as_str(), "severity" | "alertname"));
    let is_firing = notices.iter().any(|notice| notice.ends_at.is_none());
    let reason = match notices {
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
        "commonAnnotations": common(notices.iter().map(|notice| &notice.annotations)),
        "externalURL": monitor_url,
        "alerts": notices.iter().map(alert).collect::<Vec<_>>(),
    })
}

fn common<'a, K: Ord + Clone + 'a>(mut maps: impl Iterator<Item = &'a BTreeMap<K, String>>) -> BTreeMap<K, String> {
    let mut shared = maps.next().cloned().unwrap_or_default();
    maps.for_each(|map| shared.retain(|key, value| map.get(key) == Some(value)));
    shared
}

fn fingerprint(labels: &Labels) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(json!(labels).to_string().as_bytes()))
}
