//! What people decide about an intent, whoever wrote it.

use anyhow::{Result, bail, ensure};
use serde_json::json;

use super::Stored;
use crate::requirement::Key;
use crate::requirement::edit::{OpenFile, Refused};
use crate::telemetry::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntentDecision {
    Approve,
    Reject,
    /// Work on it has begun.
    Start,
    /// With `is_forced`, even while its incident goes on.
    Complete {
        is_forced: bool,
    },
}

impl IntentDecision {
    pub fn status(self) -> &'static str {
        match self {
            Self::Approve => "approved",
            Self::Reject => "rejected",
            Self::Start => "in_progress",
            Self::Complete { .. } => "completed",
        }
    }

    /// Records it in `file`, unless the intent has that status already.
    pub fn record(
        self,
        intent: &Stored,
        file: &mut OpenFile,
        author: &str,
        comment: Option<&str>,
        now: Time,
    ) -> Result<()> {
        let id = intent.id();
        let status = self.status();
        if intent.has_status(status) {
            return Ok(());
        }
        // Reopening one could give a subject two that are open.
        ensure!(intent.is_open(), "{id} is {}, and stays so", intent.status());
        ensure!(self != Self::Approve || !intent.has_status("in_progress"), "{id} is in progress already");
        let mut entry = json!({"status": status, "timestamp": now, "author": author});
        if let Some(comment) = comment {
            entry["comment"] = comment.into();
        }
        match self {
            Self::Complete { is_forced: true } if intent.is_unresolved() => entry["forced"] = true.into(),
            Self::Complete { .. } if intent.is_unresolved() => bail!(
                "the incident of {id} is not resolved: the monitor has not seen it recover. Wait for that, or give --force with a --reason"
            ),
            _ => {}
        }
        file.editor.put("/status", status.into())?;
        file.editor.add("/status_history", entry)?;
        Ok(touch(file, now)?)
    }
}

/// Lists `key` among the requirements that came of the intent in `file`.
pub fn link(file: &mut OpenFile, key: &Key, now: Time) -> Result<(), Refused> {
    if file.editor.include("/derived_requirements", key.as_str())? { touch(file, now) } else { Ok(()) }
}

/// People's intents need not have these fields.
fn touch(OpenFile { editor, .. }: &mut OpenFile, now: Time) -> Result<(), Refused> {
    if let Some(version) = editor.value()["version"].as_u64() {
        editor.put("/version", version.saturating_add(1).into())?;
    }
    if editor.value().get("updated_at").is_some() { editor.put("/updated_at", json!(now)) } else { Ok(()) }
}
