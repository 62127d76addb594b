//! Alertmanager's API. It forgets an alert that is not repeated, so what is open is sent each minute.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Client;
use serde_json::Value;

use super::reply::{DeliveryError, Reply};
use crate::engine::Alert;
use crate::http_client::reveal_url;
use crate::notify::message::Content;
use crate::notify::payload::AlertPayload;
use crate::secret::Secret;
use crate::telemetry::{Labels, Time};

pub const RESEND_EVERY: Duration = Duration::from_secs(60);
/// An open alert outlives three missed resends.
const LEASE: Duration = Duration::from_secs(240);
const REPEAT_ENDINGS_FOR: Duration = Duration::from_secs(300);

/// The latest state of each alert.
pub struct Leases(BTreeMap<Labels, Arc<AlertPayload>>);

impl Leases {
    pub fn new(open: Vec<Arc<AlertPayload>>) -> Self {
        Self(open.into_iter().map(|payload| (payload.labels.clone(), payload)).collect())
    }

    pub fn note(&mut self, content: &Content) {
        if let Content::Alerts(alerts) = content {
            self.0.extend(alerts.payloads.iter().map(|payload| (payload.labels.clone(), Arc::clone(payload))));
        }
    }

    /// What to send now. An ending is repeated for a while, and sent once however late it is.
    pub fn current(&mut self, now: Time) -> Vec<Arc<AlertPayload>> {
        let all = self.0.values().cloned().collect();
        self.0.retain(|_, payload| payload.ends_at.is_none_or(|ended| now.since(ended) < REPEAT_ENDINGS_FOR));
        all
    }
}

/// The alert that always fires, so that its absence shows a dead monitor.
pub fn watchdog(since: Time, monitor_url: &str) -> Arc<AlertPayload> {
    let mut payload =
        AlertPayload::about_monitor("Watchdog", Alert::NoData, "Homeostat is evaluating", since, monitor_url);
    payload.labels.extend([("severity".into(), "none".into()), ("monitor".into(), "homeostat".into())]);
    Arc::new(payload)
}

pub async fn send(url: &Secret, payloads: &[Arc<AlertPayload>], client: &Client) -> Result<(), DeliveryError> {
    if payloads.is_empty() {
        return Ok(());
    }
    let mut url = reveal_url(url)?;
    url.set_path(&format!("{}/api/v2/alerts", url.path().trim_end_matches('/').trim_end_matches("/api/v2/alerts")));
    let now = crate::clock::now();
    let body: Value = payloads
        .iter()
        .map(|payload| payload.to_json(payload.ends_at.unwrap_or(now.max(payload.starts_at) + LEASE)))
        .collect();
    Reply::to(client.post(url).json(&body)).await?.accepted(None).map(drop)
}
