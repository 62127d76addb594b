//! The engine's state as it is saved: data format 5. No live type is part of it.
//!
//! Fields are written by their order and variants by their names. Once a format is released, any
//! change to these types needs a new format, and a migration in `store/migrations/`.

mod convert;
mod identity;
mod objectives;
mod series;
mod timeline;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub(super) use convert::{Lazily, Save, saved_enum, saved_struct};
pub use identity::*;
pub use objectives::*;
pub use series::*;
pub use timeline::*;

use crate::requirement::Key;
use crate::telemetry::{SeriesId, Time};

/// The three long lists are generic so that they can be written without being held.
#[derive(Serialize, Deserialize)]
pub struct Snapshot<O = Vec<ObjectiveState>, S = Slots<SeriesState>, R = Vec<(SeriesId, SeriesRef)>> {
    /// If not, samples may have been taken in after it.
    pub is_last: bool,
    pub clock: EngineClock,
    pub evaluated_at: Option<Time>,
    pub counts: SampleCounts,
    pub silences: Silences,
    pub orphaned_budgets: Vec<(ObjectiveId, (Fingerprint, IdleBudgets))>,
    pub registry: Registry,
    pub objectives: O,
    pub series: S,
    pub series_refs: R,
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

#[derive(Serialize, Deserialize)]
pub struct Silences {
    pub list: Vec<Silence>,
    pub last_id: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Silence {
    pub id: u64,
    pub scope: AlertScope,
    pub reason: String,
    pub starts_at: Time,
    pub ends_at: Time,
    pub maintenance: bool,
}

#[derive(Serialize, Deserialize)]
pub struct AlertScope {
    pub requirement: Key,
    pub metric: Option<String>,
    pub group: LabelPairs,
}
