//! What is saved of a group's time. The live types of the same names say what each field means.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{EventCounts, IntervalEstimator, Slice, Slots, Window};
use crate::telemetry::Time;

/// A sender, whether the stream is of its events, and its lane.
pub type StreamId = (usize, (bool, u8));

#[derive(Serialize, Deserialize)]
pub struct Timeline {
    pub window: Window,
    pub streams: Slots<Stream>,
    pub by_sender: Vec<(StreamId, usize)>,
    pub end: Option<Time>,
    pub heard_at: Time,
    pub usual_silence: Option<Duration>,
    pub last_data: Option<Time>,
    pub counting_since: Option<Time>,
    pub updates: Vec<GaugeUpdate>,
    pub corrections: Corrections,
    pub unplaced: Vec<(Time, EventCounts)>,
    pub pushed: usize,
    pub first_heard_at: Option<Time>,
    pub catch_up: Option<[Time; 2]>,
    pub sampling: Option<Sampling>,
    pub summaries: Option<Summaries>,
    pub members: Option<Members>,
    pub heard_since: Time,
    pub catching_up_since: Option<Time>,
}

#[derive(Serialize, Deserialize)]
pub struct Members {
    pub recall: Recall,
    pub all: Vec<(StreamSlot, Member)>,
    pub has_lost_dividend: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Recall {
    Nothing,
    LastTime,
    Trend,
}

#[derive(Serialize, Deserialize)]
pub struct Member {
    pub sides: [bool; 2],
    pub labels: Vec<(u64, u64)>,
    pub first_seen: Time,
    pub awaited_since: Time,
    pub points: Vec<(Time, f64)>,
}

#[derive(Serialize, Deserialize)]
pub struct Past {
    pub values: Vec<(Time, [f64; 3])>,
}

#[derive(Serialize, Deserialize)]
pub struct Sampling {
    pub heaviest: Option<HeavySpan>,
    pub held: [Option<HeavySpan>; 2],
    pub variances: Vec<(Time, [f64; 2])>,
    pub heaviest_lines: [(Time, f64); 2],
}

#[derive(Serialize, Deserialize)]
pub struct HeavySpan {
    pub weight: f64,
    pub trace: u32,
    pub time: Time,
}

#[derive(Serialize, Deserialize)]
pub struct Summaries {
    pub quantiles: Vec<(StreamSlot, (u64, f64))>,
    pub counts: Vec<(u64, SummaryCount)>,
}

#[derive(Serialize, Deserialize)]
pub struct SummaryCount {
    pub rises: Vec<(Time, f64)>,
    pub quantiles: Vec<(f64, f64)>,
    pub quantiles_at: Time,
    pub has_buckets: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Stream {
    pub sender: usize,
    pub framing: Framing,
    pub is_of_events: bool,
    pub lane: u8,
    pub lacks_totals: Option<bool>,
    pub series: Vec<Progress>,
    pub free_slots: Vec<usize>,
    pub periodic: usize,
    pub clock: StreamClock,
    pub watermark: Time,
    pub newest: Time,
    pub pending: Vec<PendingReport>,
    pub reports: IntervalEstimator,
    pub export_interval: Duration,
    pub heard_at: Time,
    pub silent_since: Time,
    pub changed_at: Time,
    pub leads: [Duration; 2],
    pub writer_interval_millis: u32,
    pub writer_lag_millis: u32,
    pub writer_lag_at: u32,
    pub pause_seconds: u16,
    pub busy_since: u32,
}

#[derive(Serialize, Deserialize)]
pub enum Framing {
    Whole,
    Split,
    Sharded,
    Datagrams,
}

#[derive(Serialize, Deserialize)]
pub struct StreamClock {
    pub shift: i64,
    pub steady_lag: i64,
    pub usual_delay: Duration,
    pub deliveries: IntervalEstimator,
}

#[derive(Serialize, Deserialize)]
pub struct PendingReport {
    pub time: Time,
    pub arrived: Time,
    pub slice: Option<Slice>,
}

#[derive(Serialize, Deserialize)]
pub struct StreamSlot {
    pub stream: u32,
    pub series: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Progress {
    pub cadence: Cadence,
    pub attendance: Attendance,
    pub reached: Time,
    pub heard_at: Time,
    pub interval_millis: u32,
    pub last: LastReport,
}

#[derive(Serialize, Deserialize)]
pub enum Cadence {
    Periodic,
    Delta,
    Events,
    Pushed,
}

#[derive(Serialize, Deserialize)]
pub enum Attendance {
    Absent,
    Awaited,
    Missing,
}

#[derive(Serialize, Deserialize)]
pub enum LastReport {
    Counted(LastSeen),
    Gauge(Option<f64>, Time),
}

#[derive(Serialize, Deserialize)]
pub struct LastSeen {
    pub seconds: f32,
    pub count: f32,
    pub sum: f32,
    pub parts: [f32; 6],
}

#[derive(Serialize, Deserialize)]
pub struct GaugeUpdate {
    pub time: Time,
    pub slot: StreamSlot,
    pub value: Option<f64>,
}

#[derive(Serialize, Deserialize)]
pub struct Corrections {
    pub list: Vec<Correction>,
}

#[derive(Serialize, Deserialize)]
pub struct Correction {
    pub from: Time,
    pub to: Time,
    pub events: LastSeen,
}
