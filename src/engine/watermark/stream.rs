//! One sender's part in one group, and its watermark: the time up to which its reports are whole.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use smallvec::SmallVec;

use super::StreamKey;
use super::offset::{ONE_REPORT, StreamClock};
use super::progress::{Attendance, Cadence, Progress};
use crate::engine::senders::Senders;
use crate::engine::senders::interval::{DEADLINE, IntervalEstimator, overdue_after};
use crate::engine::snapshot::{saved_enum, saved_struct};
use crate::engine::window::{Slice, Window};
use crate::telemetry::{Protocol, Time};

/// Past this many, the oldest report is taken as it is.
const MAX_PENDING: usize = 1024;
/// The longest that a silent sender is doubt, unless it reports more seldom than that.
const LONGEST_ABSENCE: Duration = Duration::from_secs(900);

/// For so long, a new sender of events may turn out to replace another.
const LONGEST_HANDOVER: Duration = Duration::from_secs(120);

/// How a sender's reports are cut into requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    /// A scrape, a push and a file hold each report whole.
    Whole,
    /// A report may take several requests, which stall together.
    Split,
    /// Each series has its shard, and one shard can stall alone.
    Sharded,
    /// Each is whole, but may be lost without a trace.
    Datagrams,
}

impl Framing {
    /// How long the series of a new sender may take to show up.
    fn discovery_time(self) -> Duration {
        match self {
            Self::Whole | Self::Datagrams => Duration::ZERO,
            // A collector sends the pieces of an export one straight after the other.
            Self::Split => Duration::from_millis(750),
            Self::Sharded => DEADLINE,
        }
    }

    #[inline]
    pub fn is_whole(self) -> bool {
        matches!(self, Self::Whole | Self::Datagrams)
    }

    pub fn of(protocol: Protocol) -> Self {
        match protocol {
            Protocol::Scrape | Protocol::Push | Protocol::Recording => Self::Whole,
            Protocol::Otlp => Self::Split,
            Protocol::RemoteWrite | Protocol::K6RemoteWrite => Self::Sharded,
            Protocol::Statsd => Self::Datagrams,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Stream {
    pub sender: usize,
    pub framing: Framing,
    /// Whether it carries single events, such as spans.
    pub is_of_events: bool,
    /// Series that are steadily far behind the others of their sender go on in the next lane, which has its own clock.
    pub lane: u8,
    /// For a ratio: whether none of its series counts all events. `None` until it has a series.
    pub lacks_totals: Option<bool>,
    /// Bindings refer to these slots. Most streams have one series, which then lies inline.
    pub series: SmallVec<[Progress; 1]>,
    free_slots: Vec<usize>,
    /// How many of its series must be in every report.
    periodic: usize,
    pub clock: StreamClock,
    pub watermark: Time,
    /// The time of its newest report, whole or not.
    pub newest: Time,
    /// The reports that are not whole yet, oldest first.
    pending: Vec<PendingReport>,
    pub reports: IntervalEstimator,
    /// The time that its last delta covered.
    pub export_interval: Duration,
    /// When its newest report came.
    pub heard_at: Time,
    /// The same, or when a stall of the whole group ended.
    pub silent_since: Time,
    /// When its sender's last request came that has been looked at.
    pub followed_to: Time,
    /// The time of the last report that came after a newer one.
    pub last_straggler: Time,
    /// When it last may have gained series that are not known yet.
    pub changed_at: Time,
    /// Whether its last point was only a total to count from.
    pub is_at_baseline: bool,
    /// Where several writers send as one: the time between two reports of each. Otherwise zero.
    pub writer_interval_millis: u32,
    /// The time that all but the last of them have yet to report, added up.
    pub writer_lag_millis: u32,
    /// When that was last seen, in seconds.
    pub writer_lag_at: u32,
    /// For events, in seconds: its last pause, and since when it has been busy. Each pause uses up as much busy time.
    pause_seconds: u16,
    busy_since: u32,
    /// By how much its sender's other series were ahead of it, at its last two deliveries.
    pub leads: [Duration; 2],
}

#[derive(Clone, Debug)]
pub struct PendingReport {
    time: Time,
    arrived: Time,
    /// `None` while it holds nothing but the news that its sender has reported.
    slice: Option<Box<Slice>>,
}

impl Stream {
    pub fn new(StreamKey { sender, framing, is_of_events, lane }: StreamKey, clock: StreamClock, now: Time) -> Self {
        Self {
            sender,
            framing,
            is_of_events,
            lane,
            lacks_totals: None,
            series: SmallVec::new(),
            free_slots: Vec::new(),
            periodic: 0,
            clock,
            watermark: Time::MIN,
            newest: Time::MIN,
            pending: Vec::new(),
            reports: IntervalEstimator::default(),
            export_interval: Duration::ZERO,
            heard_at: Time::MIN,
            silent_since: now,
            followed_to: Time::MIN,
            last_straggler: Time::MIN,
            changed_at: now,
            is_at_baseline: false,
            writer_interval_millis: 0,
            writer_lag_millis: 0,
            writer_lag_at: 0,
            pause_seconds: 0,
            busy_since: 0,
            leads: [Duration::ZERO; 2],
        }
    }

    /// It lapses once the series that showed it have ended.
    pub fn writer_lag(&self, window: Duration) -> Duration {
        let age = self.heard_at.since(Time::from_secs(self.writer_lag_at.into()));
        Duration::from_millis(self.writer_lag_millis.into()) * u32::from(age <= window + self.interval() * 2)
    }

    /// How long it has been busy by `time`, and its last pause. Before its first, that is the present `silence`.
    pub fn rhythm(&self, time: Time, silence: Duration) -> [Duration; 2] {
        let pause = if self.pause_seconds == 0 { silence } else { Duration::from_secs(self.pause_seconds.into()) };
        [time.since(Time::from_secs(self.busy_since.into())), pause]
    }

    /// Whether it sends events, has only just begun, and has not paused yet.
    pub fn is_new_to_events(&self, now: Time) -> bool {
        self.is_of_events
            && self.pause_seconds == 0
            && now.since(Time::from_secs(self.busy_since.into())) < LONGEST_HANDOVER
    }

    /// Whether `other` has fallen silent, no later than this one, and not long before this one began.
    pub fn has_taken_over_from(&self, other: &Self, now: Time) -> bool {
        other.is_of_events
            && other.busy_since < self.busy_since
            && Time::from_secs(self.busy_since.into()).since(other.newest) < LONGEST_HANDOVER / 2
            && other.newest < self.newest
            && now.since(other.heard_at) > DEADLINE * 2
    }

    /// Since when it has been busy, and its last pause.
    pub fn habit(&self) -> (u32, u16) {
        (self.busy_since, self.pause_seconds)
    }

    pub fn take_habit(&mut self, habit: (u32, u16)) {
        (self.busy_since, self.pause_seconds) = habit;
    }

    /// Notes a time without events. Returns whether such pauses are its habit, and so no loss.
    pub fn note_pause(&mut self, pause: Range<Time>, window: Duration) -> bool {
        let length = pause.end.since(pause.start).min(window);
        let [busy, last] = self.rhythm(pause.start, Duration::ZERO);
        self.busy_since = whole_seconds(pause.end - busy.min(window * 2).saturating_sub(length));
        self.pause_seconds = u16::try_from(length.as_secs()).unwrap_or(u16::MAX);
        busy < last && length <= overdue_after(last)
    }

    pub fn add_series(&mut self, progress: Progress) -> usize {
        let slot = self.free_slots.pop().unwrap_or(self.series.len());
        // Doubling would leave a third of all slots empty.
        if slot == self.series.capacity() {
            self.series.reserve_exact(slot / 8 + 1);
        }
        match self.series.get_mut(slot) {
            Some(free) => *free = progress,
            None => self.series.push(progress),
        }
        slot
    }

    pub fn taken_slots(&self) -> impl Iterator<Item = usize> {
        let free: BTreeSet<_> = self.free_slots.iter().collect();
        (0..self.series.len()).filter(move |slot| !free.contains(slot))
    }

    pub fn remove_series(&mut self, slot: usize) {
        self.set_attendance(slot, Attendance::Absent);
        self.series[slot] = Progress::new(Cadence::Events, false);
        self.free_slots.push(slot);
    }

    #[inline]
    pub fn set_attendance(&mut self, slot: usize, attendance: Attendance) {
        let series = &mut self.series[slot];
        if series.cadence == Cadence::Periodic {
            self.periodic =
                self.periodic + usize::from(attendance != Attendance::Absent) - usize::from(series.is_live());
        }
        series.attendance = attendance;
    }

    /// If not, any report of its sender says that nothing has happened here.
    pub fn has_periodic_series(&self) -> bool {
        self.periodic > 0
    }

    /// StatsD's gauges have no interval to miss and no stale markers, so only a successor ends them before their window.
    pub fn is_superseded(&self, senders: &Senders) -> bool {
        self.framing == Framing::Datagrams && senders.at(self.sender).is_replaced()
    }

    pub fn has_pending_reports(&self) -> bool {
        !self.pending.is_empty()
    }

    /// The time between its reports. Events have none, and are taken to come in batches.
    #[inline]
    pub fn interval(&self) -> Duration {
        if self.is_of_events { DEADLINE } else { self.reports.usual().unwrap_or_default() }
    }

    /// The time between its deliveries, if that is longer.
    pub fn usual_silence(&self) -> Option<Duration> {
        self.clock
            .deliveries
            .usual()
            .max(self.reports.usual().filter(|_| !self.is_of_events))
            .map(|it| it.max(self.interval()))
    }

    /// After this long, its next report should have come.
    pub fn patience(&self) -> Duration {
        self.usual_silence().unwrap_or_default() + DEADLINE
    }

    /// For a sender that is silent while it is idle: after this long, it would have sent what it had.
    pub fn longest_hold_up(&self) -> Option<Duration> {
        (!self.has_periodic_series()).then(|| overdue_after(self.export_interval.max(DEADLINE)))
    }

    pub fn overdue_after(&self) -> Option<Duration> {
        self.usual_silence().map(overdue_after)
    }

    /// Whether series may still show up that it has had since `changed_at`.
    pub fn is_discovering(&self, now: Time) -> bool {
        now < self.changed_at + self.discovery_time()
    }

    pub fn discovery_time(&self) -> Duration {
        if self.writer_interval_millis > 0 { DEADLINE } else { self.framing.discovery_time() }
    }

    pub fn gone_after(&self, window: Duration) -> Duration {
        window.min(LONGEST_ABSENCE).max(self.overdue_after().unwrap_or_default())
    }

    /// Notes a report at `time`. Returns the time of the one before, if this one is new.
    #[inline]
    pub fn advance(&mut self, time: Time, now: Time) -> Option<Time> {
        if time + ONE_REPORT < self.newest {
            return None;
        }
        self.heard_at = now;
        self.silent_since = now;
        let before = self.newest;
        self.newest = before.max(time);
        if before == Time::MIN {
            self.busy_since = whole_seconds(time);
        }
        (time > before + ONE_REPORT && before > Time::MIN).then_some(before)
    }

    /// Whether a point at `time` belongs to a report of which other series may still come.
    #[inline]
    pub fn must_wait(&self, time: Time) -> bool {
        !self.framing.is_whole() && !self.is_of_events && self.series.len() > 1 && time > self.watermark + ONE_REPORT
    }

    /// Returns the slice of the pending report at `time`, which is `None` until something is put there.
    pub fn pending_at(&mut self, time: Time, now: Time) -> &mut Option<Box<Slice>> {
        let index = self.pending.partition_point(|report| report.time + ONE_REPORT < time);
        if self.pending.get(index).is_none_or(|report| report.time > time + ONE_REPORT) {
            self.pending.reserve_exact(usize::from(self.pending.is_empty()));
            self.pending.insert(index, PendingReport { time, arrived: now, slice: None });
        }
        &mut self.pending[index].slice
    }

    /// Moves the reports that are whole into the window, and those that have waited long enough. Returns whether there were any.
    pub fn release(&mut self, window: &mut Window, is_expired: impl Fn(Time) -> bool) -> bool {
        let Some(newest) = self.pending.last().map(|report| report.time) else { return false };
        let surplus = self.pending.len().saturating_sub(MAX_PENDING);
        let due = self.pending.iter().enumerate().rfind(|(index, it)| is_expired(it.arrived) || *index < surplus);
        let due_until = due.map_or(Time::MIN, |(_, report)| report.time);
        let mut whole_until = newest;
        for series in &mut self.series {
            if series.whole_until() < due_until {
                series.attendance = Attendance::Missing;
            }
            whole_until = whole_until.min(series.whole_until());
        }
        let whole = self.pending.partition_point(|report| report.time <= whole_until);
        for report in self.pending.drain(..whole) {
            self.watermark = self.watermark.max(report.time);
            if let Some(slice) = report.slice {
                window.slice(report.time).merge(&slice);
            }
        }
        whole > 0
    }
}

pub(super) fn whole_seconds(time: Time) -> u32 {
    u32::try_from(time.timestamp().as_second()).unwrap_or_default()
}

saved_struct!(Stream: sender, framing, is_of_events, lane, lacks_totals, series, free_slots, periodic, clock, watermark, newest, pending, reports, export_interval, heard_at,
    silent_since, changed_at, leads, writer_interval_millis, writer_lag_millis, writer_lag_at, pause_seconds, busy_since; followed_to, last_straggler, is_at_baseline);
saved_struct!(PendingReport: time, arrived, slice);
saved_enum!(Framing: Whole, Split, Sharded, Datagrams);
