//! What the journal holds: what requests have done to series since the last checkpoint.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::{EngineClock, Kind, LabelPairs, LossCause, ObjectiveId, Protocol};
use crate::telemetry::{SenderId, SeriesId, Time};

/// Variants are written by their names, which are short because each point has some.
#[derive(Serialize, Deserialize)]
pub enum JournalEntry {
    /// When the entries that follow were made.
    #[serde(rename = "t")]
    Clock(EngineClock),
    /// A series has begun to feed objectives, or feeds others now. It comes with its first timestamp.
    #[serde(rename = "b")]
    Bound(SeriesId, SenderId, Time, Box<Series>),
    /// The series that the entries that follow are about.
    #[serde(rename = "s")]
    Series(SeriesId),
    /// A point's time, as nanoseconds after that of the point before or the clock, and its start as those after its time.
    #[serde(rename = "p")]
    Point(i64, Option<i64>, Value),
    /// The start of the next point is that of its process.
    #[serde(rename = "o")]
    StartOfProcess,
    /// The next point is of a target's first scrape under new labels.
    #[serde(rename = "f")]
    Takeover,
    /// A scrape or push has left the series out.
    #[serde(rename = "l")]
    LeftOut,
    /// A group has begun to lose data, or goes on losing it.
    #[serde(rename = "x")]
    Lost(Box<Lost>),
}

#[derive(Serialize, Deserialize)]
pub struct Lost {
    pub objective: ObjectiveId,
    pub group: LabelPairs,
    pub cause: LossCause,
    /// How long it may go on without being noticed again.
    pub known_for: Duration,
}

#[derive(Serialize, Deserialize)]
pub enum Value {
    #[serde(rename = "n")]
    Number(f64),
    #[serde(rename = "h")]
    Histogram(Histogram),
    /// Its id, value, weight and trace.
    #[serde(rename = "e")]
    Event(Option<u32>, f64, f64, u32),
    /// The same in fewer bytes, for a span that is not sampled: its id, and its length in nanoseconds.
    #[serde(rename = "d")]
    Span(u32, u64),
    /// An event's attribute: the digest of its name, and then as `Event`.
    #[serde(rename = "a")]
    Attribute(u32, Option<u32>, f64, f64, u32),
    #[serde(rename = "s")]
    Stale,
}

#[derive(Serialize, Deserialize)]
pub struct Histogram {
    pub count: f64,
    pub sum: Option<f64>,
    pub min: Option<f64>,
    pub max: Option<f64>,
    /// The bytes of each bucket's lower edge, upper edge and count.
    pub buckets: ByteBuf,
    pub exponential: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Series {
    pub name: String,
    pub declared_unit: String,
    pub kind: Kind,
    pub protocol: Protocol,
    pub labels: LabelPairs,
    pub tags: Vec<String>,
    pub assembled: bool,
    pub usual_time_unit: Option<String>,
    pub rate_part: Option<RatePart>,
}

#[derive(Serialize, Deserialize)]
pub enum RatePart {
    Points,
    Zero,
    Nonzero,
    All,
    Occurred,
    Share,
}
