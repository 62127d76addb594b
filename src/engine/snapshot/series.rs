//! What is saved of series and their senders. The live types of the same names say what each field means.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Buckets, StreamSlot};
use crate::telemetry::{SenderId, SeriesId, Time};

/// A numerator and a denominator.
pub type Scale = [u64; 2];

#[derive(Serialize, Deserialize)]
pub struct Registry {
    pub declarations: Vec<(String, Family)>,
    pub elected_by_target: Vec<(SeriesId, usize)>,
    pub swept_at: Time,
    pub reviewed_at: Time,
    pub longest_window: Duration,
}

/// The newer and the older half.
pub type ForgottenSeries = [Vec<SeriesId>; 2];
pub type EventIds = [Vec<u64>; 2];

#[derive(Serialize, Deserialize)]
pub struct Family {
    pub declared_type: FamilyType,
    pub unit: String,
}

#[derive(Serialize, Deserialize)]
pub enum FamilyType {
    Unknown,
    Counter,
    Gauge,
    Histogram,
    GaugeHistogram,
    Summary,
}

#[derive(Serialize, Deserialize)]
pub struct Sender {
    pub id: SenderId,
    pub intervals: IntervalEstimator,
    pub heartbeats: [Heartbeat; 2],
    pub standing: Standing,
    pub membership: Option<Membership>,
    pub series: Vec<u32>,
    pub seen_at: Time,
    pub newest: Option<(Time, SeriesId)>,
    pub previous: Option<Time>,
    pub second: Option<Time>,
    pub received: [Time; 3],
    pub declarations: Vec<(String, Family)>,
}

#[derive(Serialize, Deserialize)]
pub struct Heartbeat {
    pub stamped: Time,
    pub arrived: Time,
}

#[derive(Serialize, Deserialize)]
pub enum Standing {
    Reporting,
    Down,
    Removed,
}

#[derive(Serialize, Deserialize)]
pub struct Membership {
    pub name: Box<str>,
    pub service: SeriesId,
    pub joined_at: Time,
    pub successor: Option<(usize, Time)>,
    pub pipeline: Option<Box<str>>,
}

#[derive(Serialize, Deserialize)]
pub struct Sequence {
    pub newest: Option<Time>,
}

#[derive(Serialize, Deserialize)]
pub struct IntervalEstimator {
    pub gaps: [u32; 3],
}

#[derive(Serialize, Deserialize)]
pub struct ReplicaSet {
    pub id: SeriesId,
    pub process: Option<Box<str>>,
    pub replicas: Vec<Replica>,
    pub elected: usize,
    pub heard_at: Option<Time>,
    pub usual_interval: Option<Duration>,
}

#[derive(Serialize, Deserialize)]
pub struct Replica {
    pub name: Box<str>,
    pub series: Vec<u32>,
}

#[derive(Serialize, Deserialize)]
pub struct ReplicaSlot {
    pub set: usize,
    pub replica: usize,
}

#[derive(Serialize, Deserialize)]
pub struct SeriesState {
    pub id: SeriesId,
    pub kind: Kind,
    pub meta: SeriesMeta,
    pub sender: usize,
    pub replica_slots: [Option<ReplicaSlot>; 2],
    pub bindings: Vec<GroupBinding>,
    pub histogram: Option<ClassicHistogram>,
    pub seen_at: Time,
    pub window: Duration,
    pub is_returning: bool,
    pub is_standby: bool,
    pub has_increased: bool,
    pub is_left_out: bool,
    pub sequence: Sequence,
    pub intervals: IntervalEstimator,
    pub baselines: CumulativeState,
    pub taken: Vec<Time>,
    pub family: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Gauge,
    UpDown,
    DeltaUpDown,
    Counter,
    DeltaCounter,
    Histogram,
    DeltaHistogram,
    Quantile,
    Part,
    Untyped,
    GaugeHistogram,
    Measurements,
    Increments,
    Flags,
    UntypedEvents,
}

#[derive(Serialize, Deserialize)]
pub struct SeriesMeta {
    pub label: Box<str>,
    pub unit: Option<Box<str>>,
    pub protocol: Protocol,
    pub first_seen: Time,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Protocol {
    Otlp,
    Scrape,
    RemoteWrite,
    K6RemoteWrite,
    Push,
    Recording,
    Statsd,
}

#[derive(Serialize, Deserialize)]
pub struct GroupBinding {
    pub role: SeriesRole,
    pub objective: usize,
    pub group: usize,
    pub slot: StreamSlot,
    pub scale: Scale,
}

#[derive(Serialize, Deserialize)]
pub enum SeriesRole {
    Latest(CrossSeries),
    Observations,
    Events(Contribution),
}

#[derive(Serialize, Deserialize)]
pub enum CrossSeries {
    Worst,
    Sum,
    Between,
}

#[derive(Serialize, Deserialize)]
pub struct Contribution {
    pub total: Option<Measure>,
    pub marked: Option<Measure>,
    pub is_unclear: bool,
    pub has_labels: Option<bool>,
}

#[derive(Serialize, Deserialize)]
pub enum Measure {
    Amount,
    MinusAmount,
    Count,
    UpTo(f64),
    RangeUpTo(f64),
    Zeros,
    Ones,
    Apdex(f64),
    RangeApdex(f64),
}

#[derive(Serialize, Deserialize)]
pub struct CumulativeState {
    pub baselines: Vec<Baseline>,
    pub trend: Trend,
    pub let_go_until: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Trend {
    pub rises: u8,
    pub falls: u8,
}

#[derive(Serialize, Deserialize)]
pub struct Baseline {
    pub start: Option<Time>,
    pub time: Time,
    pub count: f64,
    pub sum: Option<f64>,
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub buckets: Buckets,
}

#[derive(Serialize, Deserialize)]
pub struct ClassicHistogram {
    pub parts: Vec<PartSlot>,
    pub edges: Vec<(f64, usize)>,
    pub pending: Vec<PendingPoint>,
    pub completed_to: Option<Time>,
    pub grown_at: Time,
}

#[derive(Serialize, Deserialize)]
pub struct PartSlot {
    pub part: HistogramPart,
    pub is_awaited: bool,
}

#[derive(Serialize, Deserialize)]
pub enum HistogramPart {
    Bucket(f64),
    Sum,
    Count,
}

#[derive(Serialize, Deserialize)]
pub struct PendingPoint {
    pub time: Time,
    pub start: Option<Time>,
    pub received_at: Time,
    pub values: Vec<PartValue>,
}

#[derive(Serialize, Deserialize)]
pub enum PartValue {
    Missing,
    Stale,
    Number(f64),
}
