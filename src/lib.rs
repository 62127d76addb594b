//! Homeostat makes a requirement file the monitor. `docs/architecture.md` is the map of these modules.

pub mod cli;
pub mod clock;
pub mod config;
pub mod engine;
pub mod export;
pub mod http_client;
pub mod intent;
mod markdown;
pub mod notify;
pub mod objective;
pub mod promql;
pub mod requirement;
pub mod secret;
pub mod server;
pub mod stage;
pub mod store;
pub mod telemetry;
pub mod text;
pub mod workflow;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No lock of a running monitor is ever poisoned, because a panic ends its process first.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(source).expect("the pattern is a literal that the tests compile")
}
