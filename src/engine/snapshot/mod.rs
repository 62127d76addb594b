//! The engine's state as it is saved: data format 5. No live type is part of it.
//!
//! Fields are written by their order and variants by their names. Once a format is released, any
//! change to these types needs a new format, and a migration in `store/migrations/`.

mod convert;
mod identity;
mod journal;
mod objectives;
mod parts;
mod series;
mod timeline;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub(super) use convert::{Save, saved_enum, saved_struct};
pub use identity::*;
pub use journal::*;
pub use objectives::*;
pub use parts::*;
pub use series::*;
pub use timeline::*;

use crate::requirement::Key;
use crate::telemetry::Time;

/// All that an engine carries on from.
#[derive(Clone, Default)]
pub struct Snapshot {
    /// Of the last checkpoint.
    pub parts: Vec<Part>,
    /// What requests have done since it began, in compressed pieces.
    pub journal: Vec<Vec<u8>>,
    pub alerts: Vec<AlertRecord>,
    pub silences: Silences,
    /// Whether it is known to lack something.
    pub is_damaged: bool,
}

/// The part that is in every checkpoint.
#[derive(Serialize, Deserialize)]
pub struct Head {
    /// If not, samples may have been taken in after it.
    pub is_last: bool,
    pub clock: EngineClock,
    pub evaluated_at: Option<Time>,
    pub counts: SampleCounts,
    pub registry: Registry,
}

pub type OrphanedBudgets = Vec<(ObjectiveId, (Fingerprint, IdleBudgets))>;

/// A group's alert when people were last told of it.
#[derive(Clone, Serialize, Deserialize)]
pub struct AlertRecord {
    pub requirement: Key,
    pub metric: String,
    pub group: LabelPairs,
    pub at: Time,
    /// `None` if the group is gone.
    pub state: Option<AlertInGroup>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct AlertInGroup {
    pub alert: GroupAlert,
    pub evidence: Option<Evidence>,
    pub presence: Presence,
}

impl AlertRecord {
    pub fn key(&self) -> String {
        serde_json::json!([self.requirement, self.metric, self.group]).to_string()
    }

    pub fn is_open(&self) -> bool {
        self.state.as_ref().is_some_and(|it| it.alert.notified.is_some())
    }
}

#[derive(Serialize, Deserialize)]
pub struct EngineClock {
    pub now: Time,
    pub stepped_back: Duration,
}

/// Items, each with the index by which others refer to it.
pub type Slots<T> = Vec<(usize, T)>;
pub type LabelPairs = Vec<(String, String)>;

#[derive(Serialize, Deserialize)]
pub struct SampleCounts {
    pub used: u64,
    pub unmatched: u64,
    pub dropped: Vec<(DropReason, u64)>,
}

#[derive(PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DropReason {
    Invalid,
    Future,
    Late,
    OutOfOrder,
    Duplicate,
    NotANumber,
    Unusable,
    Copy,
    Limit,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Silences {
    pub list: Vec<Silence>,
    pub last_id: u64,
    pub expired: Vec<Silence>,
    pub closings: Vec<Closing>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Closing {
    pub scope: AlertScope,
    pub at: Time,
    pub followed: Option<Vec<String>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Silence {
    pub id: u64,
    pub scope: AlertScope,
    pub reason: String,
    pub author: String,
    pub created_at: Time,
    pub starts_at: Time,
    pub ends_at: Time,
    pub maintenance: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct AlertScope {
    pub requirement: Option<Key>,
    pub matchers: Option<crate::objective::Matchers>,
    pub metric: Option<String>,
    pub group: LabelPairs,
}
