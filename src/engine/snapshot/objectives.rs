//! What is saved of objectives and their groups. The live types of the same names say what each field means.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::{CrossSeries, Fingerprint, LabelPairs, ObjectiveId, Scale, Slots, Timeline};
use crate::telemetry::Time;

pub type Timer = Option<Duration>;

#[derive(Serialize, Deserialize)]
pub struct ObjectiveState {
    pub id: ObjectiveId,
    pub fingerprint: Fingerprint,
    pub loaded_at: Time,
    pub series: usize,
    pub groups: Slots<Group>,
    pub warnings: Warnings,
    pub bucket_unit: Option<(String, Scale)>,
    pub idle_budgets: IdleBudgets,
}

#[derive(Serialize, Deserialize)]
pub struct Warnings {
    pub overflow: Option<Overflow>,
    pub labelled: [usize; 2],
    pub refusals: Vec<(String, Time)>,
    pub duplicate_sources: Vec<(String, Time)>,
    pub unclear: Vec<String>,
    pub closest: Vec<((usize, usize), String)>,
    #[serde(default)]
    pub fed_at: Time,
}

#[derive(Serialize, Deserialize)]
pub struct Overflow {
    pub limit: Limit,
    pub at: Time,
}

#[derive(Serialize, Deserialize)]
pub enum Limit {
    Series,
    SeriesPerObjective,
    GroupsPerObjective,
    Labels,
    Memory,
}

/// Of its verdict only the measurement is saved, which stands between hourly or daily evaluations.
#[derive(Serialize, Deserialize)]
pub struct Group {
    pub labels: LabelPairs,
    pub parent: Option<usize>,
    pub presence: Presence,
    pub data: GroupData,
    pub verdict: Option<Measurement>,
    pub alert: GroupAlert,
    pub budget: Budget,
    pub evidence: EvidenceLog,
    pub refilling_until: Option<Time>,
    pub loss: Option<Loss>,
    pub past: Option<super::Past>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Presence {
    pub is_shown: bool,
    pub has_ever_been_fed: bool,
    pub has_had_series: bool,
    pub is_dead: bool,
    pub orphaned: Timer,
}

#[derive(Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "only one objective is held at a time while they are saved")]
pub enum GroupData {
    Samples(SampleData),
    Backend(BackendData),
}

#[derive(Serialize, Deserialize)]
pub struct Loss {
    pub cause: LossCause,
    pub until: Time,
}

#[derive(Serialize, Deserialize)]
pub enum LossCause {
    Limit(Limit),
    Refused,
    Crash,
    MissedTotals,
    Datagrams,
}

#[derive(Serialize, Deserialize)]
pub struct BackendData {
    pub last_data: Option<Time>,
    pub is_stalled: bool,
    pub is_no_fraction: bool,
}

#[derive(Serialize, Deserialize)]
pub struct SampleData {
    pub timeline: Timeline,
    pub series: usize,
    pub cross_series: Option<CrossSeries>,
    pub has_observed_series: bool,
    pub has_counted_series: bool,
    pub has_marked_series: bool,
    pub has_separate_marked_series: bool,
    pub has_only_fractions: Option<bool>,
    pub untyped: Option<Untyped>,
}

#[derive(Serialize, Deserialize)]
pub struct Untyped {
    pub since: Time,
    pub have_been_well: Vec<super::StreamSlot>,
}

#[derive(Serialize, Deserialize)]
pub struct Window {
    pub slice_length: Duration,
    pub slices: Vec<Slice>,
}

#[derive(Serialize, Deserialize)]
pub struct Slice {
    pub until: Time,
    pub newest: Time,
    pub coverage: Coverage,
    pub points: f64,
    pub count: f64,
    pub sum: f64,
    pub marked: f64,
    pub unclear: f64,
    pub unbucketed: f64,
    pub extremes: Extremes,
    pub buckets: Buckets,
    pub is_exponential: bool,
    pub cells: Sketch,
    pub unbooked: EventCounts,
    pub guesses: Option<Guesses>,
}

#[derive(Serialize, Deserialize)]
pub struct Guesses {
    pub all: Vec<(Guess, Slice)>,
}

#[derive(Serialize, Deserialize)]
pub enum Guess {
    Restart,
    UnlikelyRestart,
    HeavyBadSpan,
    HeavyGoodSpan,
}

#[derive(Serialize, Deserialize)]
pub struct Coverage {
    pub from: Time,
    pub to: Time,
    pub total: Duration,
    pub increases: u32,
    pub interval: Duration,
}

#[derive(Serialize, Deserialize)]
pub struct Extremes {
    pub floor: f64,
    pub ceiling: f64,
    pub least: f64,
    pub most: f64,
    pub goes_negative: bool,
}

/// The bytes of each bucket's upper and lower edge, and of the counts. They are much quicker to write than numbers.
#[derive(Serialize, Deserialize)]
pub struct Buckets {
    pub edges: ByteBuf,
    pub counts: ByteBuf,
}

#[derive(Serialize, Deserialize)]
pub struct Sketch {
    pub cells: Vec<Cell>,
    pub packed: Option<Packed>,
}

#[derive(Serialize, Deserialize)]
pub struct Packed {
    pub unit: u64,
    /// Four bytes each: the first 22 bits of its values, and a count of `unit`s.
    pub cells: ByteBuf,
}

#[derive(Serialize, Deserialize)]
pub struct Cell {
    pub key: i64,
    pub weight: u64,
    pub min: f64,
    pub max: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Measurement {
    pub estimate: Estimate,
    pub samples: f64,
    pub kind: ValueKind,
    pub insufficient: Option<InsufficientReason>,
}

#[derive(Serialize, Deserialize)]
pub struct Estimate {
    pub value: f64,
    pub low: Bound,
    pub high: Bound,
    pub overflows: bool,
    pub is_exponential: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Bound {
    pub at: f64,
    pub is_edge: bool,
}

#[derive(Serialize, Deserialize)]
pub enum ValueKind {
    Latest,
    Observations,
    Events,
}

#[derive(Serialize, Deserialize)]
pub enum InsufficientReason {
    Samples(Option<Estimate>),
    Time,
    Schedule,
    Stalled,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct GroupAlert {
    pub alarm: Alarm,
    pub since: Option<Time>,
    pub notified: Option<(Alert, Time)>,
    pub breached: Vec<Condition>,
    pub is_remeasured: bool,
    pub tally: Option<Tally>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Tally {
    pub since: Time,
    pub worst: Option<f64>,
    pub bad_events: f64,
    pub allowed: f64,
    pub has_alerted: bool,
    pub ended_at: Option<Time>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Condition {
    pub operator: Operator,
    pub limit: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Operator {
    Less,
    AtMost,
    Greater,
    AtLeast,
    Equal,
    NotEqual,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Alarm {
    pub breach: AlertState,
    pub had_verdict: bool,
    pub without_data: Timer,
    pub reports_no_data: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum AlertState {
    Inactive,
    Pending(Holds),
    Firing(Firing),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Holds {
    pub warning: Timer,
    pub critical: Timer,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Firing {
    pub level: Level,
    pub holds: Holds,
    pub clearing: Timer,
    pub warned_for: Duration,
    pub escalation: Escalation,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Escalation {
    Nothing,
    LastedUnproven,
    Lasted,
    Critical,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Warning,
    Critical,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Alert {
    NoData,
    Warning,
    Critical,
}

#[derive(Serialize, Deserialize)]
pub struct Budget {
    pub pending: EventCounts,
    pub unrecorded: Vec<(Time, EventCounts)>,
    pub limit: Option<f64>,
    pub rings: Vec<Ring>,
    pub join: GoodTotalJoin,
    pub reached: Option<Time>,
}

#[derive(Serialize, Deserialize)]
pub struct IdleBudgets {
    pub by_group: Vec<(LabelPairs, Budget)>,
}

#[derive(Serialize, Deserialize)]
pub struct Ring {
    pub length: Duration,
    pub bins: Vec<Bin>,
}

#[derive(Serialize, Deserialize)]
pub struct Bin {
    pub until: Time,
    pub events: EventCounts,
    pub seconds: f64,
}

#[derive(Serialize, Deserialize)]
pub struct EventCounts {
    pub total: f64,
    pub bad: f64,
    pub least_bad: f64,
    pub most_bad: f64,
}

#[derive(Serialize, Deserialize)]
pub struct GoodTotalJoin {
    pub sides: [SideState; 2],
    pub waiting_since: Option<Time>,
    pub lag: Option<f64>,
    pub has_lapsed: bool,
}

#[derive(Serialize, Deserialize)]
pub enum SideState {
    NeverSeen,
    Delta,
    Come(Time, Duration),
    Awaited,
}

#[derive(Serialize, Deserialize)]
pub struct EvidenceLog {
    pub baselines: [Option<(Time, f64)>; 2],
    pub traces: Vec<(Time, [u8; 16])>,
    pub found: Option<Evidence>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Evidence {
    pub suspects: Vec<Suspect>,
    pub new_version: Option<NewVersion>,
    pub value_before: Option<f64>,
    pub trace_ids: Vec<String>,
    pub cluster: Option<String>,
    pub worst_series: Vec<WorstSeries>,
    #[serde(default)]
    pub found_at: Option<Time>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct WorstSeries {
    pub labels: Vec<(String, String)>,
    pub value: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Suspect {
    pub label: String,
    pub value: String,
    pub traffic_share: f64,
    pub bad_share: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct NewVersion {
    pub version: String,
    pub first_seen: Time,
}
