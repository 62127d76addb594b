//! Moving the window's end, one step at a time through a backlog.

use std::collections::BTreeSet;
use std::time::Duration;

use super::last_seen::LastSeen;
use super::offset::ONE_REPORT;
use super::progress::{Cadence, LastReport, Progress};
use super::stream::{Framing, Stream};
use super::{StreamSlot, Timeline};
use crate::engine::clock::EngineClock;
use crate::engine::plan::CompiledObjective;
use crate::engine::senders::Senders;
use crate::engine::senders::interval::{DEADLINE, overdue_after};
use crate::telemetry::Time;

/// The longest that a backlog is waited for, whether to judge it whole or to learn how it ends.
pub const LONGEST_CATCH_UP: Duration = Duration::from_secs(30);
/// Gauges in a backlog are judged no more often than they would have been on time.
const SHORTEST_STEP: Duration = Duration::from_secs(1);
/// A large fleet that starts at once must not cost its size squared.
const MAX_PREDECESSORS: usize = 256;

impl Timeline {
    /// Brings each stream's watermark up to date, and returns where the window is to end.
    /// `follows_clock` is whether it will be read at the wall clock.
    pub fn prepare(
        &mut self,
        compiled: &CompiledObjective,
        senders: &Senders,
        clock: EngineClock,
        follows_clock: bool,
        is_final: bool,
    ) -> Option<Time> {
        let now = clock.now();
        let mut newest = self.end.unwrap_or(Time::MIN);
        for index in 0..self.streams.capacity() {
            if !self.streams.contains(index) {
                continue;
            }
            self.follow_sender(index, compiled, senders, clock);
            self.inherit_habit(index, senders, now);
            let stream = &self.streams[index];
            if compiled.may_have_sides_apart()
                && !stream.has_periodic_series()
                && self.is_gone(stream, senders, compiled.window)
            {
                // Others have taken its work, so it leaves no hole.
                let ended = self.streams[index].series.iter_mut().filter(|it| it.is_running_total());
                ended.for_each(|it| it.last = LastReport::Counted(LastSeen::default()));
            }
            if self.streams[index]
                .release(&mut self.window, |arrived| is_final || clock.waited_since(arrived) >= DEADLINE)
            {
                self.note_change();
            }
            newest = newest.max(self.streams[index].watermark);
        }
        let (mut usual_silence, mut usual_delay, mut set_back_by) = (None, Duration::MAX, Duration::MAX);
        for stream in self.streams.iter_mut() {
            stream.clock.review(stream.newest, stream.interval(), if follows_clock { now } else { newest });
            if self.heard_at.since(stream.heard_at) < stream.gone_after(compiled.window) {
                usual_silence = usual_silence.max(stream.usual_silence());
                usual_delay = usual_delay.min(stream.clock.usual_delay);
                set_back_by = set_back_by.min(stream.clock.set_back_by());
            }
        }
        self.usual_silence = usual_silence;
        self.usual_delay = if usual_delay == Duration::MAX { Duration::ZERO } else { usual_delay };
        self.set_back_by = set_back_by;
        self.updates.sort_by_key(|update| update.time);
        self.awaits_old_backlog = false;
        let target = if is_final { newest } else { self.wait_for_backlogs(newest, now) };
        (target > Time::MIN).then_some(target)
    }

    /// After a deploy, a stall of the new process is no more a habit than it would have been of the old one.
    fn inherit_habit(&mut self, index: usize, senders: &Senders, now: Time) {
        let stream = &self.streams[index];
        let others = self.streams.iter().take(if stream.is_new_to_events(now) { MAX_PREDECESSORS } else { 0 });
        let service = |stream: &Stream| senders.at(stream.sender).service();
        let predecessors = others.filter(|it| stream.has_taken_over_from(it, now) && service(it) == service(stream));
        if let Some(habit) = predecessors.map(Stream::habit).min() {
            self.streams[index].take_habit(habit);
        }
    }

    /// Where a stream has no series that must be in every report, any report of its sender moves it on.
    fn follow_sender(&mut self, index: usize, compiled: &CompiledObjective, senders: &Senders, clock: EngineClock) {
        let stream = &mut self.streams[index];
        let heartbeat = senders.at(stream.sender).heartbeat(stream.is_of_events);
        let stamped = clock.to_engine(heartbeat.stamped);
        if let Some(own) = stream.clock.delivered() {
            stream.leads = [stamped.since(own.stamped), stream.leads[0]];
        }
        if heartbeat.arrived <= std::mem::replace(&mut stream.followed_to, heartbeat.arrived).max(stream.heard_at) {
            return;
        }
        // OTLP has no stale markers. A series that its sender has long left out was lost in a restart.
        let left_out_for =
            heartbeat.arrived.since(stream.silent_since).min(stream.clock.shifted(stamped).since(stream.newest));
        if stream.framing == Framing::Split && left_out_for >= stream.gone_after(compiled.window) {
            for series in 0..stream.series.len() {
                self.end_series(StreamSlot { stream: index as u32, series: series as u32 }, clock.now());
            }
        }
        let stream = &mut self.streams[index];
        if stream.has_periodic_series() || stream.series.iter().any(|it| it.cadence == Cadence::Pushed && it.is_live())
        {
            return;
        }
        // A cloud exporter's own metrics are punctual, and those that it fetches are not.
        let stamped = stamped - stream.leads[0].min(stream.leads[1]);
        let (time, _) = stream.clock.place(stamped, stream.newest, stream.interval(), clock.now());
        // A retry is no sign of life.
        if time <= stream.newest || stream.clock.has_delivered(stamped) {
            return;
        }
        if let Some(before) = self.note_report(index, time, heartbeat.arrived) {
            self.note_new_report(index, before, time, None);
        }
        let stream = &mut self.streams[index];
        if stream.framing.is_whole() || stream.is_of_events {
            stream.watermark = stream.watermark.max(time);
        } else if time > stream.watermark + ONE_REPORT {
            stream.pending_at(time, heartbeat.arrived);
        }
    }

    /// After a stall, the backlogs of several senders come one after the other. The end does not pass one that is on its way.
    fn wait_for_backlogs(&mut self, newest: Time, now: Time) -> Time {
        // What is older than the window can't be judged later, so the rest of such a backlog gets time to come.
        let oldest = self.window.next_after(self.end.unwrap_or(Time::MIN));
        let is_old = oldest.is_some_and(|it| (now - self.usual_delay).since(it) > self.window.length());
        self.awaits_old_backlog = is_old && now.since(self.heard_since) < DEADLINE;
        if self.awaits_old_backlog {
            return self.end.unwrap_or(Time::MIN);
        }
        let Some(end) = self.end else {
            self.pass_over_slow_clocks(newest, now);
            return newest;
        };
        let on_its_way = self.streams.iter().filter(|it| {
            let is_active = now.since(it.silent_since) < DEADLINE && it.series.iter().any(Progress::is_live);
            let patience = self.patience_with(it);
            is_active && newest.since(it.watermark) > patience && end.since(it.watermark) <= patience
        });
        // So may that of a sender that is not known yet.
        let is_backlog =
            newest.since(end) > self.usual_silence.unwrap_or_default() + DEADLINE && self.next_step(newest).is_some();
        let unknown = (is_backlog && self.is_discovering(now, now)).then_some(end);
        match on_its_way.map(|stream| stream.watermark).chain(unknown).min() {
            Some(slowest) if now.since(*self.catching_up_since.get_or_insert(now)) < LONGEST_CATCH_UP => {
                slowest.max(end)
            }
            Some(_) => newest,
            None => {
                self.catching_up_since = None;
                newest
            }
        }
    }

    /// A sender's first reports may be old because its clock is slow. Unlike a backlog, they span no more time than
    /// they took to come, and they must not be judged alone before the others' data.
    fn pass_over_slow_clocks(&mut self, newest: Time, now: Time) {
        let behind = self.streams.iter().filter(|it| newest.since(it.watermark) > self.patience_with(it));
        for watermark in behind.map(|stream| stream.watermark).collect::<BTreeSet<_>>() {
            let oldest = self.window.next_after(self.end.unwrap_or(Time::MIN)).filter(|it| *it <= watermark);
            if oldest.is_some_and(|it| watermark.since(it) <= now.since(self.first_heard_at.unwrap_or(now))) {
                self.end = Some(watermark);
            }
        }
    }

    /// The next time on the way to `target` at which a backlog would have been judged.
    pub fn next_step(&self, target: Time) -> Option<Time> {
        let end = self.end.unwrap_or(Time::MIN);
        let of_gauges =
            self.updates.get(self.updates.partition_point(|it| it.time < end + SHORTEST_STEP)).map(|it| it.time);
        self.window.next_after(end).into_iter().chain(of_gauges).min().filter(|next| *next + DEADLINE < target)
    }

    /// Returns the time that holds may count, which leaves out a gap from when the monitor was not running.
    /// `is_caught_up` is whether no step follows.
    pub fn step_to(&mut self, time: Time, is_caught_up: bool, clock: EngineClock) -> Duration {
        self.apply_updates(time, is_caught_up);
        if let Some(resumed_at) = self.resumed_at.take_if(|it| *it <= time)
            && self.window.next_after(resumed_at - self.window.length()).is_none_or(|next| next >= resumed_at)
        {
            self.counting_since = self.counting_since.max(Some(resumed_at));
        }
        let Some(before) = self.end.replace(time).filter(|before| *before < time) else { return Duration::ZERO };
        self.note_change();
        let longest_step = self.window.slice_length() * 2 * u32::from(!is_caught_up);
        let is_gap = |usual: &Duration| time.since(before) > overdue_after(*usual).max(longest_step);
        let longest = self.usual_silence.filter(is_gap).map(|usual| usual.max(clock.waited_since(Time::MIN)));
        time.since(before).min(longest.unwrap_or(Duration::MAX))
    }

    /// Forgets what lies before the window. Its events must have been booked.
    pub fn expire(&mut self, window: Duration) {
        if let Some(end) = self.end {
            self.window.expire(end - window);
            self.corrections.expire(end - window..end);
            self.summaries.iter_mut().for_each(|it| it.expire(end - window));
        }
    }

    /// Whether the window ends well before where its senders' reports usually lie.
    pub fn is_behind(&self, now: Time) -> bool {
        let Some(end) = self.end else { return false };
        let mut active = self.streams.iter().filter(|it| now.since(it.heard_at) < DEADLINE).peekable();
        active.peek().is_some() && active.all(|it| now.since(end) > it.clock.usual_delay + it.patience())
    }
}
