//! Signs of life, for something else to miss.

use std::time::Duration;

use reqwest::Client;
use tokio::sync::watch;
use tokio::time::Instant;

use super::delivery::{Failure, Reply};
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
        let mut failures = 0_u32;
        loop {
            pulse.recent().await;
            let Err(failure) = self.ping(&client).await else {
                failures = 0;
                tokio::time::sleep(self.interval).await;
                continue;
            };
            tracing::warn!(error = %failure, "the heartbeat failed");
            failures = failures.saturating_add(1);
            tokio::time::sleep(if let Failure::Retry { .. } = failure {
                failure.pause(failures)
            } else {
                self.interval
            })
            .await;
        }
    }

    async fn ping(&self, client: &Client) -> Result<(), Failure> {
        Reply::to(client.get(self.url.reveal_url()?)).await?.accepted(None).map(drop)
    }
}
