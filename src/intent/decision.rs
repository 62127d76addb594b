//! What people decide about an intent, whoever wrote it.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{Completion, Folder, Stored, items};
use crate::requirement::Key;
use crate::requirement::edit::{OpenFile, Refused};
use crate::telemetry::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntentDecision {
    Approve,
    Reject,
    /// Work on it has begun.
    Start,
    /// On the grounds that `Witnesses::judge` gives, or by force.
    Complete(Option<Completion>),
    Reopen,
}

impl IntentDecision {
    pub fn status(self) -> &'static str {
        match self {
            Self::Approve => "approved",
            Self::Reject => "rejected",
            Self::Start => "in_progress",
            Self::Complete(_) => "completed",
            Self::Reopen => "draft",
        }
    }

    /// Records it in `file`, unless the intent has that status already.
    pub fn record(
        self,
        (intent, all): (&Stored, &Folder),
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
        let mut entry = json!({"status": status, "timestamp": now, "author": author});
        if let Some(comment) = comment {
            entry["comment"] = comment.into();
        }
        if self == Self::Reopen {
            ensure!(!intent.is_open(), "{id} is {}, and so open already", intent.status());
            if let Some(other) = all.all().find(|it| it.is_open() && it.has_subject_of(intent)) {
                anyhow::bail!("{} is open for the same breach; go on with that one", other.id());
            }
            forget_grounds(intent, file)?;
        } else {
            ensure!(intent.is_open(), "{id} is {}; `homeostat intent reopen` takes it up again", intent.status());
        }
        ensure!(self != Self::Approve || !intent.has_status("in_progress"), "{id} is in progress already");
        file.editor.put("/status", status.into())?;
        if let Self::Complete(Some(outcome)) = self {
            entry["outcome"] = json!(outcome);
            if outcome == Completion::Unverified {
                entry["forced"] = true.into();
            }
            file.editor.put("/outcome", json!(outcome))?;
        }
        file.editor.add("/status_history", entry)?;
        Ok(touch(file, now)?)
    }
}

/// While it was closed it recorded no new breach, so the recoveries that it holds may be out of date.
fn forget_grounds(intent: &Stored, file: &mut OpenFile) -> Result<(), Refused> {
    for (place, pin) in items(&intent.value()["incident"]["pinned"]).iter().enumerate() {
        let mut groups = items(&pin["groups"]).to_vec();
        groups.iter_mut().filter_map(|it| it.get_mut("end_reason")).for_each(|reason| *reason = Value::Null);
        file.editor.set(&format!("/incident/pinned/{place}"), "groups", groups)?;
    }
    if intent.value()["outcome"].is_null() { Ok(()) } else { file.editor.put("/outcome", Value::Null) }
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
