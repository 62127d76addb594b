//! Looking at new samples between evaluations, so that a breach need not wait for the second.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::clock;
use crate::server::Monitor;

const GLANCE_AFTER: Duration = Duration::from_millis(100);
/// A glance is followed by a pause this many times its length.
const GLANCE_SPACING: u32 = 100;
/// Likewise for a round that it calls. Each saves everything, which a storm of alerts must not keep doing.
const ROUND_SPACING: u32 = 4;

pub async fn keep_glancing(monitor: Arc<Monitor>) {
    let mut pause = GLANCE_AFTER;
    loop {
        monitor.fed.notified().await;
        tokio::time::sleep(pause).await;
        let shared = Arc::clone(&monitor);
        let glance = tokio::task::spawn_blocking(move || {
            let (mut engine, began) = (shared.engine(), Instant::now());
            (engine.has_worsened(clock::now()), began.elapsed())
        });
        let (has_worsened, took) = glance.await.unwrap_or_default();
        let began = Instant::now();
        if has_worsened {
            monitor.round(false).await;
        }
        pause = GLANCE_AFTER.max(took * GLANCE_SPACING).max(began.elapsed() * ROUND_SPACING);
    }
}
