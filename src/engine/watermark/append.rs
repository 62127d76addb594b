//! Putting a point at its time.

use std::time::Duration;

use super::doubt::FIRST_ROUND;
use super::last_seen::LastSeen;
use super::offset::ONE_REPORT;
use super::progress::{Attendance, Cadence, LastReport, Progress};
use super::stream::whole_seconds;
use super::{StreamKey, StreamSlot, Timeline};
use crate::engine::plan::CompiledObjective;
use crate::engine::senders::interval::{DEADLINE, overdue_after};
use crate::engine::window::Slice;
use crate::engine::window::event_counts::EventCounts;
use crate::objective::Aggregate;
use crate::telemetry::Time;

/// A silence is a gap in a stream of events if this many were to be expected in it.
const TELLING_EVENTS: f64 = 10.0;

/// One point of one series, as it comes.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub stamped: Time,
    /// The series' usual one.
    pub interval: Option<Duration>,
    /// Whether its timestamps have gone back for good.
    pub has_stepped_back: bool,
    pub now: Time,
}

/// Where a point has been put.
#[derive(Clone, Copy)]
pub struct Placement {
    slot: StreamSlot,
    pub time: Time,
    /// The time since the series' point before.
    pub since_last: Option<Duration>,
    /// Whether it lies before the window.
    pub is_late: bool,
    /// Whether it has come much later than its sender's points usually do.
    pub is_backlog: bool,
    is_newest: bool,
    pub is_held_back: bool,
    /// The time of its stream's report before, if it opens a new one.
    last_report: Option<Time>,
    now: Time,
}

impl Placement {
    /// For a sender that has reported under other labels since its last point, and so has left no gap.
    pub fn without_gap(self) -> Self {
        Self { since_last: None, last_report: None, ..self }
    }
}

impl Timeline {
    /// Notes that a series has reported, and gives the point its time.
    #[inline]
    pub fn place(
        &mut self,
        slot: &mut StreamSlot,
        Arrival { stamped, interval, has_stepped_back, now }: Arrival,
        window: Duration,
    ) -> Placement {
        let stream = &self.streams[slot.stream as usize];
        if stream.clock.shifted(stamped) < stream.newest && !stream.is_of_events {
            self.change_lane_if_behind(slot, stamped, now);
        }
        let slot = *slot;
        let stream = &mut self.streams[slot.stream as usize];
        if has_stepped_back {
            stream.clock.step_back(stamped, stream.newest, now);
        }
        let (time, is_held_back) = stream.clock.place(stamped, stream.newest, stream.interval(), now);
        // The senders that were seen first were on a slower clock, so the time between was never watched.
        if stream.newest == Time::MIN
            && self.last_data.is_some_and(|last| {
                time > last + now.since(self.heard_at) + DEADLINE && self.counting_since > Some(last - window)
            })
        {
            self.counting_since = Some(time);
        }
        let is_backlog = now.since(time) > stream.clock.usual_delay + DEADLINE * 2;
        let series = &mut stream.series[slot.series as usize];
        let since_last = (series.reached > Time::MIN).then(|| time.since(series.reached));
        let is_newest = time >= series.reached;
        series.reached = series.reached.max(time);
        series.heard_at = now;
        series.interval_millis = interval.map_or(0, |it| u32::try_from(it.as_millis()).unwrap_or(u32::MAX));
        if series.attendance != Attendance::Awaited {
            // The rest of a sender that is back is as unknown as that of a new one.
            if series.cadence == Cadence::Periodic && !stream.has_periodic_series() {
                stream.changed_at = now;
            }
            stream.set_attendance(slot.series as usize, Attendance::Awaited);
        }
        let last_report = self.note_report(slot.stream as usize, time, now);
        self.last_data = self.last_data.max(Some(time));
        let is_late = self.end.is_some_and(|end| time <= end - window);
        Placement { slot, time, since_last, is_late, is_backlog, is_newest, is_held_back, last_report, now }
    }

    /// A cloud exporter fetches each metric with a delay of its own. A backlog gains on the clock, and stays where it is.
    #[cold]
    fn change_lane_if_behind(&mut self, slot: &mut StreamSlot, stamped: Time, now: Time) {
        let stream = &self.streams[slot.stream as usize];
        let (series, time) = (stream.series[slot.series as usize], stream.clock.shifted(stamped));
        let waited = now.since(series.heard_at);
        let keeps_pace = waited > ONE_REPORT && time.since(series.reached).abs_diff(waited) <= waited / 5;
        let is_far_behind = stream.newest.since(time) > (self.window.length() / 2).max(waited + DEADLINE * 5);
        let Some(lane) = stream.lane.checked_add(1).filter(|_| series.is_live() && keeps_pace && is_far_behind) else {
            return;
        };
        let key = StreamKey { sender: stream.sender, framing: stream.framing, is_of_events: false, lane };
        let clock = stream.clock.forked(stamped, stream.newest, now);
        let quantile = self.summaries.as_ref().and_then(|it| it.quantiles.get(slot).copied());
        let member = self.members.as_mut().and_then(|members| members.remove(*slot));
        self.remove_series(*slot);
        *slot = self.add_series(key, Progress { attendance: Attendance::Absent, ..series }, now);
        if let Some((members, member)) = self.members.as_mut().zip(member) {
            members.insert(*slot, member);
        }
        if let Some((family, quantile)) = quantile {
            self.add_quantile(*slot, family, quantile);
        }
        let stream = &mut self.streams[slot.stream as usize];
        if stream.newest == Time::MIN {
            stream.clock = clock;
        }
        stream.series[slot.series as usize].reached = stream.clock.shifted(stamped) - time.since(series.reached);
    }

    /// Returns the time of the stream's report before, if this one is new.
    #[inline]
    pub(super) fn note_report(&mut self, stream: usize, time: Time, now: Time) -> Option<Time> {
        let before = self.streams[stream].advance(time, now);
        if self.streams[stream].heard_at > self.heard_at {
            let patience = self.usual_silence.unwrap_or_default() + DEADLINE;
            if now.since(self.heard_at) > patience {
                self.excuse_common_silence(patience, now);
                self.heard_since = now;
            }
            self.heard_at = now;
            self.first_heard_at.get_or_insert(now);
        }
        before
    }

    /// When all have stalled, none is gone just because another is back first.
    #[cold]
    fn excuse_common_silence(&mut self, patience: Duration, now: Time) {
        for stream in self.streams.iter_mut().filter(|it| it.heard_at + patience >= self.heard_at) {
            stream.silent_since = now;
            for series in stream.series.iter_mut().filter(|it| it.is_missing()) {
                series.attendance = Attendance::Awaited;
            }
            if stream.writer_interval_millis > 0
                || (self.usual_silence.is_some() && stream.is_discovering(self.heard_at))
            {
                stream.changed_at = now;
            }
        }
    }

    /// Lets `add` put the point into a slice, and say what that was. `covers` is the time that it accounts for, if known.
    #[inline]
    pub fn append(
        &mut self,
        placement: Placement,
        covers: Option<Duration>,
        may_wait: bool,
        compiled: &CompiledObjective,
        add: impl FnOnce(&mut Slice) -> Option<LastSeen>,
    ) {
        let Placement { slot, time, now, .. } = placement;
        if let Some(before) = placement.last_report {
            self.note_new_report(slot.stream as usize, before, time, covers);
        }
        self.counting_since.get_or_insert(time);
        let stream = &mut self.streams[slot.stream as usize];
        if !placement.is_newest && std::mem::replace(&mut stream.last_straggler, time).distance_to(time) > ONE_REPORT {
            self.corrections.withdraw(time, covers.unwrap_or_default());
        }
        let seen = if may_wait && stream.must_wait(time) {
            add(stream.pending_at(time, now).get_or_insert_default())
        } else {
            stream.watermark = stream.watermark.max(time);
            self.has_changed = true;
            self.is_booked = false;
            add(self.window.slice(time))
        };
        stream.is_at_baseline = seen.is_none();
        if compiled.may_have_sides_apart() && self.fill_holes(placement, seen) {
            return;
        }
        let Some(mut seen) = seen else { return };
        let stream = &mut self.streams[slot.stream as usize];
        let stream_interval = stream.interval();
        let series = &mut stream.series[slot.series as usize];
        let interval = series.interval().filter(|_| series.cadence == Cadence::Periodic).unwrap_or(stream_interval);
        let covers = covers.filter(|it| !it.is_zero()).unwrap_or(interval);
        // A sender of deltas that reports only when it is busy is usually idle in between.
        let with_idle_time = series.interval().filter(|it| *it > overdue_after(covers) * 2).unwrap_or(covers);
        if series.cadence == Cadence::Delta {
            stream.export_interval = covers;
        }
        match &mut series.last {
            LastReport::Counted(last) if series.cadence == Cadence::Events => {
                seen.seconds = placement.since_last.unwrap_or_default().as_secs_f32();
                last.extend(&seen, DEADLINE.as_secs_f32());
                return;
            }
            LastReport::Counted(last) if placement.is_newest => {
                seen.seconds = with_idle_time.as_secs_f32();
                *last = seen;
            }
            _ => {}
        }
        self.note_crowding(placement, seen, covers, interval, compiled);
    }

    /// Where each side of a share has its own senders, a hole in one moves the share. The hole ends with this point if
    /// its total is back with less than it would have counted, or if a new sender of that side begins.
    /// Returns whether the point falls short, and so says nothing of its rate.
    fn fill_holes(&mut self, Placement { slot, time, since_last, .. }: Placement, seen: Option<LastSeen>) -> bool {
        let stream = &self.streams[slot.stream as usize];
        let (series, side) = (stream.series[slot.series as usize], stream.lacks_totals);
        let gap = since_last.filter(|it| series.is_running_total() && *it > stream.interval().mul_f64(1.5));
        let is_new_sender = since_last.is_none() && slot.series == 0;
        if !((gap.is_some() || is_new_sender) && self.has_sender_without_totals()) {
            return false;
        }
        let (precision, seen) = (self.window.slice_length(), seen.unwrap_or_default());
        let expected = |series: &Progress, length| series.expected_in(length, series.reached, Default::default());
        if let Some(gap) = gap {
            let lost = expected(&series, gap).filter(|it| seen.falls_short_of(it)).map(|it| it + seen * -1.0);
            self.corrections.add(time - gap..time, lost.unwrap_or_default(), precision);
            return lost.is_some();
        }
        let all = self.streams.iter_mut().filter(|it| it.lacks_totals == side).flat_map(|it| &mut it.series);
        for ended in all.filter(|it| it.is_running_total() && !it.is_live() && it.reached > Time::MIN) {
            let lost = expected(ended, time.since(ended.reached)).unwrap_or_default();
            self.corrections.add(ended.reached..time, lost, precision);
            ended.last = LastReport::Counted(LastSeen::default());
        }
        false
    }

    /// A stream that resumes without its backlog leaves a gap, which is filled as it was last seen.
    pub(super) fn note_new_report(&mut self, stream: usize, before: Time, time: Time, covers: Option<Duration>) {
        let stream = &mut self.streams[stream];
        // Reports that come in no order spoil the estimate, and a delta says its own interval.
        let interval = covers.filter(|it| !it.is_zero() && !stream.has_periodic_series()).unwrap_or(stream.interval());
        stream.reports.record(time.since(before));
        let gap = before..time - covers.unwrap_or_default().max(interval);
        if interval.is_zero() || gap.end.since(gap.start) <= (interval / 2).max(ONE_REPORT) {
            return;
        }
        let gap = if stream.is_of_events { before..time } else { gap };
        let length = gap.end.since(gap.start);
        let rhythm = stream.rhythm(before, length.min(self.window.length()));
        let live = stream.series.iter().filter(|it| it.is_live());
        let mut missed: LastSeen = live.filter_map(|it| it.expected_in(length, before, rhythm)).sum();
        missed.seconds = length.as_secs_f32();
        if stream.is_of_events
            && (stream.note_pause(gap.clone(), self.window.length()) || missed.count() < TELLING_EVENTS)
        {
            return;
        }
        self.note_resumption(time);
        self.corrections.add(gap, missed, self.window.slice_length());
    }

    /// A point can put more into one slice than happened in its time.
    #[inline]
    fn note_crowding(
        &mut self,
        placement: Placement,
        seen: LastSeen,
        covers: Duration,
        interval: Duration,
        compiled: &CompiledObjective,
    ) {
        let time = placement.time;
        let precision = self.window.slice_length();
        match placement.since_last {
            // Its backlog was squeezed in, because its clock is not yet understood.
            Some(taken) if placement.is_held_back && taken < covers / 2 && compiled.is_count_or_rate => {
                self.corrections.add(time..time, seen * (taken.div_duration_f64(covers) - 1.0), precision);
            }
            _ if covers <= overdue_after(interval) || interval.is_zero() => {}
            // A total has caught up after a gap. Once the window has reached it, that matters only to a count.
            _ if compiled.aggregate == Aggregate::Rate || !compiled.is_count_or_rate => {
                self.corrections.add_until_reached(time - covers..time, seen)
            }
            _ => {
                self.corrections.add(time..time, seen * -1.0, precision);
                self.corrections.add(time - covers..time, seen, precision);
            }
        }
    }

    /// Follows a point of one of several writers that send as one. `interval` is its own, and `lag` that of the others.
    pub fn note_writers(&mut self, slot: StreamSlot, interval: Option<Duration>, lag: Option<Duration>) {
        let stream = &mut self.streams[slot.stream as usize];
        let millis = |length: Duration| u32::try_from(length.as_millis()).unwrap_or(u32::MAX);
        stream.writer_interval_millis =
            interval.map_or(stream.writer_interval_millis, |it| millis(it.min(FIRST_ROUND)));
        if let Some(lag) = lag {
            stream.writer_lag_millis = millis(lag);
            stream.writer_lag_at = whole_seconds(stream.heard_at);
        }
    }

    /// What came before `time` is not known. If no other data lies before it either, counting starts over there.
    pub fn note_resumption(&mut self, time: Time) {
        self.resumed_at.get_or_insert(time);
    }

    pub fn add_unplaced(&mut self, time: Time, events: EventCounts) {
        self.unplaced.push((time, events));
    }

    /// A copy counts in the series' place, from its second point on. What lies between is in neither.
    pub fn hand_over(&mut self, slot: StreamSlot, now: Time) {
        let stream = &self.streams[slot.stream as usize];
        let series = &stream.series[slot.series as usize];
        let gap = series.reached..now - stream.clock.usual_delay;
        let length = gap.end.since(gap.start);
        if series.is_live()
            && let Some(missed) = series.expected_in(length, series.reached, stream.rhythm(series.reached, length))
        {
            self.corrections.add(gap, missed, self.window.slice_length());
        }
        self.end_series(slot, now);
    }

    /// The series has stopped, by its own word or as far as can be told.
    pub fn end_series(&mut self, slot: StreamSlot, now: Time) {
        let stream = &mut self.streams[slot.stream as usize];
        let series = stream.series[slot.series as usize];
        if !series.is_live() {
            return;
        }
        stream.set_attendance(slot.series as usize, Attendance::Absent);
        if let LastReport::Gauge(..) = series.last {
            // Its successor may be in another request.
            stream.changed_at = now;
            self.queue_gauge(slot, series.reached + Duration::from_nanos(1), None);
        }
    }
}
