//! Looking at new samples between evaluations, so that a breach need not wait for the second.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::clock;
use crate::server::shared::Monitor;

const CHECK_AFTER: Duration = Duration::from_millis(100);
/// A check is followed by a pause this many times its length.
const CHECK_SPACING: u32 = 100;
/// Likewise for a round that it calls. Each saves everything, which a storm of alerts must not keep doing.
const ROUND_SPACING: u32 = 4;

pub async fn run(monitor: Arc<Monitor>) {
    let mut pause = CHECK_AFTER;
    loop {
        monitor.has_new_samples.notified().await;
        tokio::time::sleep(pause).await;
        let shared = Arc::clone(&monitor);
        let check = tokio::task::spawn_blocking(move || {
            let mut engine = shared.engine();
            let began = Instant::now();
            (engine.has_worsened(clock::now()), began.elapsed())
        });
        let (has_worsened, took) = check.await.unwrap_or_default();
        let began = Instant::now();
        if has_worsened {
            monitor.round(false).await;
        }
        pause = CHECK_AFTER.max(took * CHECK_SPACING).max(began.elapsed() * ROUND_SPACING);
    }
}
