//! Looking at new samples between evaluations, so that a breach need not wait for the second.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::clock;
use crate::server::shared::Monitor;

/// A check is followed by a pause this many times its length, which bounds their share of a core.
const CHECK_SPACING: u32 = 100;
/// Likewise for a round that it calls, which a storm of alerts must not keep doing.
const ROUND_SPACING: u32 = 4;
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub async fn run(monitor: Arc<Monitor>) {
    loop {
        monitor.has_bad_events.notified().await;
        let (has_worsened, took) = {
            let mut engine = monitor.engine();
            let began = Instant::now();
            (engine.has_worsened(clock::now()), began.elapsed())
        };
        let began = Instant::now();
        if has_worsened {
            monitor.round(false).await;
        }
        tokio::time::sleep((took * CHECK_SPACING).max(began.elapsed() * ROUND_SPACING).min(LONGEST_PAUSE)).await;
    }
}
