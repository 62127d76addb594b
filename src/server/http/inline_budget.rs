//! How much work the threads that serve connections do themselves.
//!
//! Waking another thread and being woken by it adds much to a small request. But while a thread works, its
//! other connections wait, and under load the work should spread over the cores.

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;

use crate::lock;

/// Such work takes at most one part in so many of the time.
const SHARE: u32 = 5;
/// How much of it may come in a row. A sender's shards fill at about the same moment.
const BURST: Duration = Duration::from_millis(10);

/// The time by which the work so far is paid for.
pub struct InlineBudget(Mutex<Instant>);

impl InlineBudget {
    pub fn new() -> Self {
        Self(Mutex::new(Instant::now()))
    }

    pub fn has_room(&self) -> bool {
        *lock(&self.0) < Instant::now() + BURST * SHARE
    }

    pub fn spend<T>(&self, work: impl FnOnce() -> T) -> T {
        let began = Instant::now();
        let outcome = work();
        let mut paid_by = lock(&self.0);
        *paid_by = began.max(*paid_by) + began.elapsed() * SHARE;
        outcome
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_past_a_burst_leaves_no_room_until_it_is_paid_for() {
        let budget = InlineBudget::new();
        assert!(budget.has_room());
        budget.spend(|| std::thread::sleep(BURST * 20));
        assert!(!budget.has_room());
        let paid_by = *lock(&budget.0);
        std::thread::sleep(paid_by - Instant::now());
        assert!(budget.has_room());
    }
}
