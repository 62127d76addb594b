//! How every command refuses: with a sentence on standard error, and under `--format json` also with JSON.

use std::process::ExitCode;

use serde::{Deserialize, Serialize};

use super::client::NoMonitor;
use super::output;

/// Every command exits with this on bad usage or unreadable input.
pub const UNUSABLE_INPUT: u8 = 2;

#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{error}")]
pub struct Refusal {
    pub error: String,
    pub kind: RefusalKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RefusalKind {
    Usage,
    NoMonitor,
    Refused,
}

impl Refusal {
    pub fn of(error: &anyhow::Error) -> Self {
        let own = if error.is::<NoMonitor>() { RefusalKind::NoMonitor } else { RefusalKind::Refused };
        Self { error: format!("{error:#}"), kind: error.downcast_ref::<Self>().map_or(own, |inner| inner.kind) }
    }

    fn conclude(&self) -> ExitCode {
        if asks_for_json() {
            let _standard_error_has_it = output::say_json(self);
        }
        ExitCode::from(UNUSABLE_INPUT)
    }
}

pub fn of_command(error: &anyhow::Error) -> ExitCode {
    let refusal = Refusal::of(error);
    output::complain(&format!("error: {refusal}"));
    refusal.conclude()
}

/// To clap, `--help` and `--version` are errors too.
pub fn of_usage(error: &clap::Error) -> ExitCode {
    if !error.use_stderr() {
        error.exit();
    }
    let _nowhere_left_to_say_so = error.print();
    let text = error.to_string();
    let is_about_it = |part: &&str| !part.starts_with("Usage:") && !part.starts_with("For more information");
    let parts: Vec<_> = text.trim_start_matches("error: ").split("\n\n").filter(is_about_it).map(str::trim).collect();
    Refusal { error: parts.join("\n"), kind: RefusalKind::Usage }.conclude()
}

/// It goes by the words themselves, since clap gives nothing of a command line that it refuses.
fn asks_for_json() -> bool {
    let words: Vec<_> = std::env::args_os().take_while(|word| word != "--").collect();
    words.windows(2).any(|pair| pair[1] == "--format=json" || pair == ["--format", "json"])
}
