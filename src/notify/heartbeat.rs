//! Signs of life, for something else to miss.

use std::time::Duration;

use reqwest::Client;
use tokio::sync::watch;
use tokio::time::Instant;

use super::delivery::{BACKOFF, Failure, Reply};
use crate::http_client::reveal_url;
use crate::secret::Secret;

const STALLED_AFTER: Duration = Duration::from_secs(30);

/// When the monitor last finished an evaluation.
#[derive(Clone, Default)]
pub struct Liveness(watch::Sender<Option<Instant>>);

impl Liveness {
    pub fn beat(&self) {
        self.0.send_replace(Some(Instant::now()));
    }

    /// Waits for as long as evaluation has stalled.
    pub async fn recent(&self) {
        drop(self.0.subscribe().wait_for(|last| last.is_some_and(|last| last.elapsed() < STALLED_AFTER)).await);
    }
}

#[derive(Clone, Debug)]
pub struct Heartbeat {
    pub url: Secret,
    pub interval: Duration,
}

impl Heartbeat {
    pub(super) async fn run(self, client: Client, pulse: Liveness) {
        let mut backoff = BACKOFF;
        loop {
            pulse.recent().await;
            let outcome = self.ping(&client).await;
            match &outcome {
                Ok(()) => backoff.reset(),
                Err(error) => tracing::warn!(%error, "the heartbeat failed"),
            }
            let pause = match outcome {
                Err(Failure::Retry { after, .. }) => backoff.next_pause(after),
                Ok(()) | Err(Failure::Refused(_)) => self.interval,
            };
            tokio::time::sleep(pause).await;
        }
    }

    async fn ping(&self, client: &Client) -> Result<(), Failure> {
        Reply::to(client.get(reveal_url(&self.url)?)).await?.accepted(None).map(drop)
    }
}
