//! Alertmanager's API. It forgets an alert that is not repeated, so what is open is sent each minute.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Client;
use serde_json::Value;

use crate::engine::Alert;
use crate::http_client::reveal_url;
use crate::notify::delivery::{Failure, Reply};
use crate::notify::message::Content;
use crate::notify::notice::Notice;
use crate::notify::{Channel, Receiver};
use crate::telemetry::{Labels, Time};

pub const RESEND_EVERY: Duration = Duration::from_secs(60);
/// An open alert outlives three missed resends.
const LEASE: Duration = Duration::from_secs(240);
const REPEAT_ENDINGS_FOR: Duration = Duration::from_secs(300);

/// The latest word on each alert.
pub struct Leases(BTreeMap<Labels, Arc<Notice>>);

impl Leases {
    pub fn new(open: Vec<Arc<Notice>>) -> Self {
        Self(open.into_iter().map(|notice| (notice.labels.clone(), notice)).collect())
    }

    pub fn note(&mut self, content: &Content) {
        if let Content::Alerts(alerts) = content {
            self.0.extend(alerts.notices.iter().map(|notice| (notice.labels.clone(), Arc::clone(notice))));
        }
    }

    /// What to send now. An ending is repeated for a while, and sent once however late it is.
    pub fn current(&mut self, now: Time) -> Vec<Arc<Notice>> {
        let all = self.0.values().cloned().collect();
        self.0.retain(|_, notice| notice.ends_at.is_none_or(|ended| now.since(ended) < REPEAT_ENDINGS_FOR));
        all
    }
}

/// The alert that always fires, so that its absence shows a dead monitor.
pub fn watchdog(since: Time, monitor_url: &str) -> Arc<Notice> {
    let mut notice = Notice::own("Watchdog", Alert::NoData, "Homeostat is evaluating", since, monitor_url);
    notice.labels.extend([("severity".into(), "none".into()), ("monitor".into(), "homeostat".into())]);
    Arc::new(notice)
}

pub async fn send(
    receiver: &Receiver,
    address: usize,
    notices: &[Arc<Notice>],
    client: &Client,
) -> Result<(), Failure> {
    let (Channel::Alertmanager { urls, .. }, false) = (&receiver.channel, notices.is_empty()) else { return Ok(()) };
    let mut url = reveal_url(&urls[address])?;
    url.set_path(&format!("{}/api/v2/alerts", url.path().trim_end_matches('/').trim_end_matches("/api/v2/alerts")));
    let now = crate::clock::now();
    let body: Value = notices
        .iter()
        .map(|notice| notice.to_json(notice.ends_at.unwrap_or(now.max(notice.starts_at) + LEASE)))
        .collect();
    Reply::to(client.post(url).json(&body)).await?.accepted(None).map(drop)
}
