//! What has been: values, events, alerts and deliveries. It is a database of its own, so that neither
//! its size nor its loss touches what alerts depend on.

mod alerts;
mod reading;
mod totals;
mod writing;

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use alerts::{AlertPeriod, EventFilter};
pub use reading::HistorySeries;
pub use totals::{HistorySummary, HistoryTotals};

use crate::engine::{Alert, AlertChange, EndReason, Evidence, HistoryPoint, QUARTER_HOUR};
use crate::telemetry::{Labels, Time};

pub(super) const NAME: &str = "history.db";
const VERSION: usize = 3;
const FIVE_MINUTES: Duration = Duration::from_secs(300);
const HOUR: Duration = Duration::from_secs(3600);
/// While the disk hangs, no more than this waits. The rest is a gap.
const MAX_WAITING: usize = 4096;

#[derive(Clone, Copy, Debug)]
pub struct Retention {
    /// How often values are noted.
    pub step: Duration,
    pub keep: Duration,
}

impl Default for Retention {
    fn default() -> Self {
        Self { step: Duration::from_secs(10), keep: HOUR * 24 * 90 }
    }
}

impl Retention {
    /// Each resolution, and how long it is kept. The finest first.
    fn tiers(self) -> [(Duration, Duration); 3] {
        [(self.step, HOUR * 4), (FIVE_MINUTES, HOUR * 24 * 7), (HOUR, self.keep)]
            .map(|(step, kept)| (step, kept.min(self.keep)))
    }

    /// Each resolution that `time` is written in. Some zones' months begin within an hour of UTC, so
    /// around the turn of a month there are quarter hours too.
    fn tiers_at(self, time: Time) -> impl Iterator<Item = (Duration, Duration)> {
        let month = |time: Time| jiff::tz::Offset::UTC.to_datetime(time.timestamp()).month();
        let is_turn = month(time - HOUR * 12) != month(time + HOUR * 14);
        self.all_tiers().into_iter().filter(move |(step, _)| is_turn || *step != QUARTER_HOUR)
    }

    fn all_tiers(self) -> [(Duration, Duration); 4] {
        let [finest, minutes, hours] = self.tiers();
        [finest, minutes, (QUARTER_HOUR, self.keep), hours]
    }
}

/// A change of an alert, or an attempt to tell somebody of one.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct HistoryEvent {
    pub time: Time,
    pub requirement: String,
    pub metric: String,
    pub group: Labels,
    /// Null for a change of an alert.
    pub receiver: Option<String>,
    pub what: HistoryEventKind,
    /// Why an alert ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<EndReason>,
    pub message: String,
    /// The alert that this change has ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous: Option<PreviousAlert>,
    /// What was found, for an alert that rose.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Evidence>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PreviousAlert {
    pub alert: Alert,
    pub since: Time,
}

/// What an alert became, or what came of a delivery.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum HistoryEventKind {
    Warning,
    Critical,
    NoData,
    Resolved,
    Retired,
    Delivered,
    Retried,
    Refused,
}

impl HistoryEventKind {
    /// `None` where the alert itself is unchanged.
    pub fn of(change: AlertChange) -> Option<Self> {
        match change {
            AlertChange::Raised(Alert::Warning) => Some(Self::Warning),
            AlertChange::Raised(Alert::Critical) => Some(Self::Critical),
            AlertChange::Raised(Alert::NoData) => Some(Self::NoData),
            AlertChange::Resolved(_) => Some(Self::Resolved),
            AlertChange::Retired(_) => Some(Self::Retired),
            AlertChange::WarningLasted => None,
        }
    }
}

enum HistoryWrite {
    Points(Time, Vec<HistoryPoint>),
    Event(Box<HistoryEvent>),
    ForgetEventsAfter(Time),
    /// Is answered once all before it is written.
    Flush(mpsc::SyncSender<()>),
}

#[derive(Clone)]
pub struct History {
    path: PathBuf,
    pub retention: Retention,
    to_writer: mpsc::SyncSender<HistoryWrite>,
}

impl History {
    pub fn open(folder: &Path, retention: Retention) -> std::io::Result<Self> {
        let path = folder.join(NAME);
        let (to_writer, entries) = mpsc::sync_channel(MAX_WAITING);
        let writer = writing::HistoryWriter::new(path.clone(), retention);
        std::thread::Builder::new().name("history".into()).spawn(move || writer.run(&entries))?;
        Ok(Self { path, retention, to_writer })
    }

    pub fn note_points(&self, time: Time, points: Vec<HistoryPoint>) {
        let _is_a_gap = self.to_writer.try_send(HistoryWrite::Points(time, points));
    }

    pub fn note(&self, event: HistoryEvent) {
        let _is_a_gap = self.to_writer.try_send(HistoryWrite::Event(Box::new(event)));
    }

    /// After a crash, the engine counts again what has happened since its checkpoint.
    pub fn forget_events_after(&self, time: Time) {
        let _is_a_gap = self.to_writer.try_send(HistoryWrite::ForgetEventsAfter(time));
    }

    /// Waits, for at most `patience`, until all that was noted is written.
    pub fn flush(&self, patience: Duration) {
        let (done, answer) = mpsc::sync_channel(1);
        let _is_a_gap = self.to_writer.try_send(HistoryWrite::Flush(done)).map(|()| answer.recv_timeout(patience));
    }
}

fn seconds(time: Time) -> i64 {
    time.timestamp().as_second()
}

fn json_of(group: &Labels) -> String {
    serde_json::json!(group).to_string()
}

/// The first did not say its number.
fn version(database: &rusqlite::Connection) -> rusqlite::Result<usize> {
    database.pragma_query_value(None, "user_version", |row| row.get::<_, u16>(0)).map(|it| usize::from(it).max(1))
}
