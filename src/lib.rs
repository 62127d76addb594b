//! Homeostat makes a requirement file the monitor. `docs/architecture.md` is the map of these modules.

mod child;
pub mod cli;
pub mod clock;
pub mod config;
pub mod discover;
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

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

/// No lock of a running monitor is ever poisoned, because a panic ends its process first.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(source).expect("the pattern is a literal that the tests compile")
}

/// Controls, and characters that show as nothing or reorder their neighbours. An emoji's variation selector is neither.
fn is_unprintable(c: char) -> bool {
    static INVISIBLE: LazyLock<regex::Regex> =
        LazyLock::new(|| pattern(r"[\p{Cf}\p{Zl}\p{Zp}[\p{Default_Ignorable_Code_Point}--\p{Variation_Selector}]]"));
    c.is_control() || (!c.is_ascii() && INVISIBLE.is_match(c.encode_utf8(&mut [0; 4])))
}

/// `text`, with `escape` in place of each unprintable character that is no ASCII control.
fn with_invisible_as(text: &str, escape: impl Fn(char) -> String) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if !c.is_ascii() && is_unprintable(c) { shown.push_str(&escape(c)) } else { shown.push(c) }
    }
    shown
}
