//! The body that Alertmanager posts to webhooks, version 4. An incident is a group, which fires while any of its alerts does.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::{Value, json};

use super::http::Http;
use super::reply::DeliveryError;
use crate::http_client::reveal_url;
use crate::notify::message::IncidentUpdate;
use crate::notify::payload::AlertPayload;
use crate::requirement::Key;
use crate::secret::Secret;
use crate::telemetry::Labels;

pub const MAX_ALERTS: usize = 500;
const STILL_FIRING: &str = "0001-01-01T00:00:00Z";

pub async fn send(
    url: &Secret,
    receiver: &str,
    update: &IncidentUpdate,
    http: &Http,
    monitor_url: &str,
) -> Result<(), DeliveryError> {
    http.post(reveal_url(url)?, &body(receiver, update, monitor_url)).await?.accepted().map(drop)
}

fn body(receiver: &str, update: &IncidentUpdate, monitor_url: &str) -> Value {
    let status = |is_firing| if is_firing { "firing" } else { "resolved" };
    let alert = |payload: &&Arc<AlertPayload>| {
        let mut alert = payload.to_json(payload.ends_at.map_or(STILL_FIRING.to_owned(), |time| time.to_string()));
        alert["status"] = status(payload.is_firing()).into();
        alert["fingerprint"] = fingerprint(&payload.labels).into();
        alert
    };
    let (payloads, truncated) = listed(update);
    let mut group_labels = update.incident.labels.clone();
    let subject = update.incident.subject();
    let label = if Key::parse(subject).is_some() { "requirement" } else { "alertname" };
    group_labels.insert(label.to_owned(), subject.to_owned());
    let reason = match update.firing.len() {
        _ if update.open.is_empty() => "all alerts resolved",
        _ if update.is_repeat => "repeat interval elapsed",
        0 => "some alerts resolved",
        new if new == update.open.len() && update.ended.is_empty() => "first notification",
        _ => "new alerts added",
    };
    json!({
        "version": "4",
        "groupKey": format!("{{}}:{}", crate::text::metric_label("", &group_labels)),
        "truncatedAlerts": truncated,
        "status": status(!update.open.is_empty()),
        "notification_reason": reason,
        "receiver": receiver,
        "groupLabels": group_labels,
        "commonLabels": common(payloads.iter().map(|payload| &payload.labels)),
        "commonAnnotations": common(payloads.iter().map(|payload| &payload.annotations)),
        "externalURL": monitor_url,
        "alerts": payloads.iter().map(alert).collect::<Vec<_>>(),
    })
}

/// The news, then what else is open while there is room, and how many are left out.
fn listed(update: &IncidentUpdate) -> (Vec<&Arc<AlertPayload>>, usize) {
    let labels =
        |payloads: &'_ [Arc<AlertPayload>]| payloads.iter().map(|it| it.labels.clone()).collect::<BTreeSet<_>>();
    let (open, new) = (labels(&update.open), labels(&update.firing));
    let mut listed: Vec<_> = update.news().chain(update.open.iter().filter(|it| !new.contains(&it.labels))).collect();
    let truncated = listed.split_off(listed.len().min(MAX_ALERTS)).len();
    // Whoever keeps the last word on a fingerprint must not be left with an earlier breach's end.
    listed.sort_by_key(|it| it.is_firing() || !open.contains(&it.labels));
    (listed, truncated)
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
