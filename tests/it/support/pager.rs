//! PagerDuty's incidents, as its events open and resolve them.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use axum::http::StatusCode;

use super::{MockServer, eventually};

#[derive(Default)]
struct Incidents {
    /// Each as its routing key, a space and its dedup key.
    open: BTreeSet<String>,
    opened: usize,
}

pub struct Pager {
    pub server: MockServer,
    incidents: Arc<Mutex<Incidents>>,
}

impl Pager {
    pub fn start() -> Self {
        let incidents = Arc::<Mutex<Incidents>>::default();
        let shared = Arc::clone(&incidents);
        let server = MockServer::judging(move |seen, _| {
            let [routing_key, dedup_key] = ["routing_key", "dedup_key"].map(|it| seen.json[it].as_str().unwrap());
            let (mut incidents, key) = (shared.lock().unwrap(), format!("{routing_key} {dedup_key}"));
            if seen.json["event_action"] == "resolve" {
                incidents.open.remove(&key);
            } else if incidents.open.insert(key) {
                incidents.opened += 1;
            }
            StatusCode::ACCEPTED
        });
        Self { server, incidents }
    }

    /// An entry of `receivers`, with the routing key `key`.
    pub fn as_receiver(&self, name: &str, more: &str) -> String {
        format!("{{name: {name}, pagerduty: {{routing_key: key, url: 'http://{}'}}, {more}}}", self.server.address)
    }

    pub fn open(&self) -> Vec<String> {
        self.incidents.lock().unwrap().open.iter().cloned().collect()
    }

    /// How often somebody has been woken.
    pub fn opened(&self) -> usize {
        self.incidents.lock().unwrap().opened
    }

    pub fn resolve_by_hand(&self) {
        self.incidents.lock().unwrap().open.clear();
    }

    #[track_caller]
    pub fn comes_to_have(&self, open: &[&str]) {
        eventually(|| (self.open() == open).then_some(()));
    }
}
