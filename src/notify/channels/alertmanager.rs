//! Alertmanager's API. It forgets an alert that is not repeated, so each request holds all that is open.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::http::Http;
use super::reply::DeliveryError;
use crate::engine::Alert;
use crate::http_client::reveal_url;
use crate::notify::payload::AlertPayload;
use crate::secret::Secret;
use crate::telemetry::Time;

/// This also reopens, within a minute, what a replica's all-clear has ended.
pub const RESEND_EVERY: Duration = Duration::from_secs(50);
/// An open alert outlives three missed resends.
const LEASE: Duration = Duration::from_secs(240);

/// The alert that always fires, so that its absence shows a dead monitor.
pub fn watchdog(since: Time, monitor_url: &str) -> Arc<AlertPayload> {
    let mut payload =
        AlertPayload::about_monitor("Watchdog", Alert::NoData, "Homeostat is evaluating", since, monitor_url);
    payload.labels.extend([("severity".into(), "none".into()), ("monitor".into(), "homeostat".into())]);
    Arc::new(payload)
}

pub async fn send(url: &Secret, payloads: &[Arc<AlertPayload>], http: &Http) -> Result<(), DeliveryError> {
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
    http.post(url, &body).await?.accepted().map(drop)
}
