//! The heartbeat: calls to a service that alerts when they stop.

use std::time::Duration;

use reqwest::Method;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::http_client::reveal_url;
use crate::notify::channels::http::{Connection, Http};
use crate::notify::channels::reply::{BACKOFF, DeliveryError};
use crate::secret::Secret;

const STALLED_AFTER: Duration = Duration::from_secs(30);

/// When the monitor last finished an evaluation.
#[derive(Clone, Default)]
pub struct EvaluatorLiveness(watch::Sender<Option<Instant>>);

impl EvaluatorLiveness {
    pub fn beat(&self) {
        self.0.send_replace(Some(Instant::now()));
    }

    /// Waits for as long as evaluation has stalled.
    pub async fn recent(&self) {
        drop(self.0.subscribe().wait_for(|last| last.is_some_and(|last| last.elapsed() < STALLED_AFTER)).await);
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Heartbeat {
    pub url: Secret,
    pub interval: Duration,
}

impl Heartbeat {
    pub(in crate::notify) async fn run(self, liveness: EvaluatorLiveness) {
        let http = Http::new(Connection::default());
        let mut backoff = BACKOFF;
        loop {
            liveness.recent().await;
            let outcome = self.ping(&http).await;
            match &outcome {
                Ok(()) => backoff.reset(),
                Err(error) => tracing::warn!(%error, "the heartbeat failed"),
            }
            let pause = match outcome {
                Err(DeliveryError::Retry { after, .. }) => backoff.next_pause(after),
                Ok(()) | Err(DeliveryError::Refused(_)) => self.interval,
            };
            tokio::time::sleep(pause).await;
        }
    }

    async fn ping(&self, http: &Http) -> Result<(), DeliveryError> {
        http.send(Method::GET, reveal_url(&self.url)?, &[], None).await?.accepted().map(drop)
    }
}
