//! The engine's record as data format 4 wrote it, field by field. It was released, so nothing here may change.
//!
//! Fields go by order. Enums go by the names of their variants, so those that have only gained variants
//! since are shared with the present format.

#![expect(dead_code, reason = "every field is read, but the present format has no place for some")]

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_bytes::ByteBuf;

use crate::engine::snapshot::{
    Alert, CrossSeries, DropReason, FamilyType, HistogramPart, Kind, Level, Limit, Measure, PartValue, Protocol,
    ValueKind,
};
use crate::requirement::Key;
use crate::telemetry::{SenderId, SeriesId, Time};

type Labels = BTreeMap<String, String>;
pub type Slab<T> = BTreeMap<usize, T>;
type Map<K, V> = hashbrown::HashMap<K, V>;
type Timer = Option<Duration>;

#[derive(Deserialize)]
pub struct Memory {
    pub registry: Registry,
    pub watches: Vec<Watch>,
    pub counts: Counts,
    pub silences: Silences,
    _running_since: IgnoredAny,
    pub evaluated_at: Option<Time>,
    #[serde(default)]
    pub departed: BTreeMap<String, (Purpose, Resting)>,
}

#[derive(Deserialize)]
pub struct Counts {
    pub used: u64,
    pub unmatched: u64,
    pub dropped: Map<DropReason, u64>,
}

#[derive(Deserialize)]
pub struct Silences {
    pub list: Vec<Silence>,
    pub last_id: u64,
}

/// The only one that goes by name.
#[derive(Deserialize)]
pub struct Silence {
    pub id: u64,
    pub requirement: Key,
    pub metric: Option<String>,
    pub group: Labels,
    pub reason: String,
    pub starts_at: Time,
    pub ends_at: Time,
    #[serde(default)]
    pub maintenance: bool,
}

#[derive(Deserialize)]
pub struct Registry {
    pub series: Slab<Tracked>,
    pub senders: Senders,
    pub copies: Copies,
    _added_to: IgnoredAny,
    pub waiting: Vec<u32>,
    pub routes: Map<SeriesId, Route>,
    pub declarations: BTreeMap<String, (FamilyType, String)>,
    _declarations_version: IgnoredAny,
    pub forgotten: [Vec<SeriesId>; 2],
    pub swept_at: Time,
    pub reviewed_at: Time,
    pub longest_window: Duration,
}

#[derive(Deserialize)]
pub struct Route {
    pub series: Option<u32>,
    pub part: Option<(u32, u16)>,
    _basis: IgnoredAny,
}

#[derive(Deserialize)]
pub struct Senders {
    pub slots: Slab<Sender>,
    _by_id: IgnoredAny,
    _last_slot: IgnoredAny,
}

#[derive(Deserialize)]
pub struct Sender {
    pub id: SenderId,
    pub pace: Pace,
    pub heard_at: Time,
    pub gauges: Vec<u32>,
    pub seen_at: Time,
    pub newest: Option<(Time, SeriesId)>,
    pub previous: Option<Time>,
    pub second: Option<Time>,
    pub received: [Time; 3],
}

#[derive(Deserialize)]
pub struct Pace {
    pub gaps: [u32; 3],
}

#[derive(Deserialize)]
pub struct Copies {
    pub sets: Slab<Set>,
    pub by_id: Map<SeriesId, usize>,
    pub precedents: Map<SeriesId, usize>,
}

#[derive(Deserialize)]
pub struct Set {
    pub process: Option<Box<str>>,
    pub channels: Vec<(Box<str>, Vec<u32>)>,
    pub followed: usize,
    pub heard_at: Option<Time>,
    pub usual_interval: Option<Duration>,
}

#[derive(Deserialize)]
pub struct Tracked {
    pub kind: Kind,
    pub about: About,
    pub sender: usize,
    pub seats: [Option<(usize, usize)>; 2],
    pub feeds: Vec<Feed>,
    pub assembly: Option<Assembly>,
    pub seen_at: Time,
    pub delay: Duration,
    pub window: Duration,
    _is_outdated: IgnoredAny,
    _is_partial: IgnoredAny,
    pub is_returning: bool,
    pub is_standing_by: bool,
    pub has_increased: bool,
    pub newest: Option<Time>,
    pub pace: Pace,
    pub baselines: Vec<Baseline>,
    pub taken: Vec<Time>,
    pub events: Vec<(Time, u64)>,
}

#[derive(Deserialize)]
pub struct About {
    pub label: Box<str>,
    pub unit: Option<Box<str>>,
    _usual_time_unit: IgnoredAny,
    pub protocol: Protocol,
    #[serde(default)]
    pub first_seen: Time,
}

#[derive(Deserialize)]
pub struct Feed {
    pub role: Role,
    pub watch: usize,
    pub group: usize,
    pub place: Place,
    pub scale: [u64; 2],
}

#[derive(Deserialize)]
pub enum Role {
    Latest(CrossSeries),
    Observations,
    Events((Option<Measure>, Option<Measure>, bool)),
}

#[derive(Deserialize)]
pub enum Place {
    Window,
    Latest(usize),
    Cohort(SeriesId, usize),
}

#[derive(Deserialize)]
pub struct Assembly {
    pub parts: Vec<(HistogramPart, bool)>,
    pub edges: Vec<(f64, usize)>,
    pub frames: Vec<Frame>,
    pub completed_to: Option<Time>,
    pub grown_at: Time,
    _is_listed: IgnoredAny,
}

#[derive(Deserialize)]
pub struct Frame {
    pub time: Time,
    pub start: Option<Time>,
    pub received_at: Time,
    pub values: Vec<PartValue>,
}

#[derive(Deserialize)]
pub struct Baseline {
    pub start: Option<Time>,
    pub time: Time,
    pub count: f64,
    pub sum: Option<f64>,
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub buckets: KeptBuckets,
}

#[derive(Deserialize)]
pub struct KeptBuckets {
    pub edges: ByteBuf,
    pub counts: ByteBuf,
}

#[derive(Deserialize)]
pub struct Watch {
    pub purpose: Purpose,
    pub loaded_at: Time,
    pub series: usize,
    pub groups: Slab<Group>,
    _by_labels: IgnoredAny,
    pub newest: Time,
    pub usual_interval: Option<Duration>,
    _record: IgnoredAny,
    pub notes: Notes,
    pub cohorts: Map<SeriesId, Cohort>,
    pub bucket_unit: Option<(String, [u64; 2])>,
    #[serde(default)]
    pub resting: Resting,
}

/// Both texts hold Rust's `Debug` output.
#[derive(Deserialize)]
pub struct Purpose {
    pub subject: String,
    pub measurement: String,
    pub tags: Vec<Key>,
}

#[derive(Deserialize)]
pub struct Notes {
    pub overflow: Option<(Limit, Time)>,
    pub refusals: BTreeMap<String, Time>,
    pub doubles: BTreeMap<String, Time>,
    pub unclear: Vec<String>,
    pub closest: Vec<((usize, usize), String)>,
}

#[derive(Deserialize)]
pub struct Cohort {
    pub members: Slab<Member>,
    pub waiting: Vec<Waiting>,
    pub formed_at: Time,
    pub resumed_at: Time,
    pub interval: Duration,
    pub has_good_member: bool,
}

#[derive(Deserialize)]
pub enum Member {
    NotBegun,
    At(Time),
    Ended,
}

#[derive(Deserialize)]
pub struct Waiting {
    pub group: usize,
    pub time: Time,
    pub slice: Slice,
    pub since: Time,
}

#[derive(Deserialize)]
pub struct Group {
    pub labels: Labels,
    pub parent: Option<usize>,
    _is_quiet: IgnoredAny,
    pub is_shown: bool,
    pub latest: Slab<Latest>,
    pub verdict: Verdict,
    pub alarm: Alarm,
    pub alert_since: Option<Time>,
    pub told: Option<(Alert, Time)>,
    _is_silenced: IgnoredAny,
    _is_closing: IgnoredAny,
    pub orphaned: Timer,
    pub has_ever_been_fed: bool,
    pub has_had_series: bool,
    pub window: Window,
    _cached: IgnoredAny,
    pub series: usize,
    pub pooling: CrossSeries,
    pub has_observed_series: bool,
    pub has_marked_series: bool,
    pub senders: Vec<SenderId>,
    pub refilling_until: Time,
    pub counting_since: Option<Time>,
    #[serde(default)]
    pub last_data: Option<Time>,
    #[serde(default)]
    pub budget: Budget,
    #[serde(default)]
    pub clues: Clues,
    #[serde(default)]
    pub evidence: Option<Evidence>,
}

#[derive(Deserialize)]
pub struct Latest {
    pub value: Option<f64>,
    pub time: Time,
    pub placed_at: Time,
    pub received_at: Time,
    pub delays: [Duration; 2],
    pub sender: usize,
    pub is_pushed: bool,
    pub usual_interval: Option<Duration>,
}

#[derive(Deserialize)]
pub struct Verdict {
    _state: IgnoredAny,
    pub reading: Reading,
    _observed: IgnoredAny,
    _ruling: IgnoredAny,
}

#[derive(Deserialize)]
pub enum Reading {
    Missing,
    Faulty(IgnoredAny),
    Idle,
    Measured(Measured),
}

#[derive(Deserialize)]
pub struct Measured {
    pub estimate: Estimate,
    pub samples: f64,
    pub basis: ValueKind,
    pub shortfall: Option<Shortfall>,
}

#[derive(Deserialize)]
pub enum Shortfall {
    Samples(Option<Estimate>),
    Time,
    Schedule,
    Series,
}

#[derive(Deserialize)]
pub struct Estimate {
    pub value: f64,
    pub low: (f64, bool),
    pub high: (f64, bool),
    pub overflows: bool,
    pub is_exponential: bool,
}

#[derive(Deserialize)]
pub struct Alarm {
    pub level: Option<Level>,
    pub is_silent: bool,
    pub warning_hold: Timer,
    pub critical_hold: Timer,
    pub clearing: Timer,
    pub silence: Timer,
    pub had_verdict: bool,
    pub was_critical: bool,
    pub warned_for: Duration,
    pub announced: Announced,
}

#[derive(Deserialize)]
pub enum Announced {
    Nothing,
    Undecided,
    Proven,
}

#[derive(Deserialize)]
pub struct Window {
    pub slice_length: Duration,
    pub slices: Vec<Slice>,
}

#[derive(Deserialize)]
pub struct Slice {
    pub until: Time,
    pub newest: Time,
    pub coverage: (Time, Time, Duration, u32, Duration),
    pub points: f64,
    pub count: f64,
    pub sum: f64,
    pub marked: f64,
    pub unclear: f64,
    pub unbucketed: f64,
    pub extremes: (f64, f64, f64, f64, bool),
    pub buckets: KeptBuckets,
    pub is_exponential: bool,
    pub cells: Vec<(i64, u64, f64, f64)>,
}

#[derive(Default, Deserialize)]
pub struct Budget {
    pub pending: Events,
    pub unrecorded: Events,
    pub limit: Option<f64>,
    pub rings: Vec<Ring>,
    #[serde(default)]
    pub pairing: Pairing,
    #[serde(default)]
    pub reached: Option<Time>,
}

#[derive(Deserialize)]
pub struct Ring {
    pub length: Duration,
    pub bins: Vec<(Time, Events, f64)>,
}

#[derive(Default, Deserialize)]
pub struct Events {
    pub total: f64,
    pub bad: f64,
    pub least_bad: f64,
    pub most_bad: f64,
}

#[derive(Default, Deserialize)]
pub struct Pairing {
    pub sides: [Side; 2],
    pub waiting_since: Option<Time>,
    pub lag: Option<f64>,
    pub has_lapsed: bool,
}

#[derive(Default, Deserialize)]
pub struct Clues {
    pub calm: [Option<(Time, f64)>; 2],
    pub traces: Vec<(Time, [u8; 16])>,
}

#[derive(Deserialize)]
pub struct Evidence {
    pub suspects: Vec<(String, String, f64, f64)>,
    pub new_version: Option<(String, Time)>,
    pub value_before: Option<f64>,
    pub trace_ids: Vec<String>,
}

pub type Resting = BTreeMap<Labels, Budget>;

#[derive(Default, Deserialize)]
pub enum Side {
    #[default]
    NeverSeen,
    Delta,
    Come(Time, Duration),
    Awaited,
}
