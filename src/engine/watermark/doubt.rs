//! What a group knows that it has not seen.

use std::ops::Range;
use std::time::Duration;

use super::Timeline;
use super::offset::ONE_REPORT;
use super::progress::{Cadence, Progress};
use super::stream::{Framing, Stream};
use crate::engine::clock::EngineClock;
use crate::engine::plan::CompiledObjective;
use crate::engine::senders::interval::{DEADLINE, overdue_after};
use crate::engine::senders::{Senders, Standing};
use crate::engine::window::Slice;
use crate::telemetry::Time;

/// Reports come a little early or late, so one that is this near to being due counts as due.
const JITTER: f64 = 0.1;
/// The longest usual time until every sender has had its first turn.
pub(super) const FIRST_ROUND: Duration = Duration::from_secs(60);

/// What is amiss with a sender.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trouble {
    /// By so long.
    Late(Duration),
    /// In seconds, and positive if it is behind.
    Offset(f64),
    /// For so long.
    Gone(Duration),
}

/// Why a group without data has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absence {
    /// A sender still reports, or all have been replaced.
    Idle,
    /// Its senders have all gone.
    Dead,
    /// They have, and the target of one is still listed.
    Down,
}

impl Timeline {
    /// Only silence while others report counts. When all stall, none is gone.
    pub(super) fn is_gone(&self, stream: &Stream, senders: &Senders, window: Duration) -> bool {
        let sender = senders.at(stream.sender);
        let silence =
            self.heard_at.since(stream.silent_since).min(self.end.unwrap_or(Time::MIN).since(stream.watermark));
        sender.is_replaced()
            || (sender.standing != Standing::Reporting
                && !stream.has_periodic_series()
                && !self.has_sender_without_totals())
            || silence >= stream.gone_after(window)
    }

    /// Whether some report is missing for longer than requests usually take.
    pub fn has_overdue_reports(&self) -> bool {
        let end = self.end.unwrap_or(Time::MIN);
        let is_overdue = |stream: &Stream| {
            end.since(stream.watermark) > stream.patience() || stream.series.iter().any(Progress::is_missing)
        };
        !self.corrections.is_empty() || self.streams.iter().any(is_overdue)
    }

    /// What the window would hold more if each sender had gone on as it was last seen. `None` if nothing is missing.
    pub fn unreported(&self, span: &Range<Time>, compiled: &CompiledObjective, senders: &Senders) -> Option<Slice> {
        let end = self.end?;
        // A gap that all senders have had changes no share. They did not all begin it at once.
        let has_others = |gap: Range<Time>| {
            self.window.next_after(gap.start + gap.end.since(gap.start) / 2).is_some_and(|it| it < gap.end)
        };
        // What one side lacks is missed while other senders go on counting the other side.
        let has_sides_apart = compiled.may_have_sides_apart() && self.has_sender_without_totals();
        let mut fill =
            self.corrections.over(span, |gap| compiled.is_count_or_rate || has_sides_apart || has_others(gap));
        for stream in self.streams.iter().filter(|it| !self.is_gone(it, senders, compiled.window)) {
            for series in stream.series.iter().filter(|it| it.is_live() || (has_sides_apart && it.is_running_total())) {
                let (reported, interval) = match series.cadence {
                    Cadence::Periodic => {
                        (series.reached.min(stream.watermark), series.interval().unwrap_or(stream.interval()))
                    }
                    Cadence::Delta => (stream.watermark, stream.interval()),
                    Cadence::Events => (stream.watermark, Duration::ZERO),
                    Cadence::Pushed => continue,
                };
                let left_out_for = stream.watermark.since(reported).min(self.silence_of(series));
                if left_out_for >= stream.gone_after(compiled.window) {
                    continue;
                }
                let missed = missed_time(end.since(reported), interval).min(end.since(span.start));
                let missed = missed + stream.writer_lag(compiled.window) * u32::from(compiled.is_count_or_rate);
                let rhythm = stream.rhythm(stream.watermark, missed);
                fill = fill + series.expected_in(missed, stream.watermark, rhythm).unwrap_or_default();
            }
        }
        (!fill.is_empty()).then(|| fill.to_slice(compiled))
    }

    /// Whether a sender that is new or back may have series that have not been seen yet.
    /// `since` is when the wait began, which bounds it however many senders come.
    pub fn is_discovering(&self, since: Time, now: Time) -> bool {
        self.streams.iter().any(|it| it.is_discovering(now) && now < since + it.discovery_time())
    }

    /// Whether senders may be unknown because they have not had their turn, since the group began or resumed.
    pub fn is_in_first_round(&self, now: Time) -> bool {
        let Some((since, end)) = self.counting_since.zip(self.end) else { return false };
        let discovery_time = self.streams.iter().map(|it| it.discovery_time()).max().unwrap_or_default();
        let round = self.usual_silence.map_or(FIRST_ROUND, |interval| FIRST_ROUND.min(interval + discovery_time));
        !self.has_pushed_gauges() && now.since(self.heard_at) + end.since(since) < round.min(self.window.length() / 2)
    }

    /// Whether all that it has came at once, and its window lies before that. Only a later report can show an offset.
    pub fn has_only_old_news(&self) -> bool {
        let is_old = |time: Time| self.heard_at.since(time) > self.window.length() + DEADLINE;
        // Gauges that come together may each have a delay of their own. Events that lead up to the present are a backlog.
        let is_backlog = || self.streams.iter().any(|it| !it.has_periodic_series() && !is_old(it.newest));
        self.first_heard_at.is_some_and(|first| self.heard_at.since(first) < DEADLINE)
            && self.end.is_some_and(is_old)
            && !is_backlog()
    }

    pub fn has_sender_without_totals(&self) -> bool {
        self.streams.iter().any(|it| it.lacks_totals == Some(true))
    }

    pub fn has_periodic_series(&self) -> bool {
        self.streams.iter().any(Stream::has_periodic_series)
    }

    pub fn has_running_totals(&self) -> bool {
        self.streams.iter().flat_map(|it| &it.series).any(Progress::is_running_total)
    }

    pub fn has_datagrams(&self) -> bool {
        self.streams.iter().any(|it| it.framing == Framing::Datagrams)
    }

    pub fn senders(&self) -> impl Iterator<Item = usize> {
        self.streams.iter().map(|it| it.sender)
    }

    /// If a sender has not reported up to `time` and is not overdue yet, the time up to which all such have reported.
    /// `since` is when the wait began.
    pub fn awaits_reports_up_to(
        &self,
        (time, since): (Time, Time),
        senders: &Senders,
        window: Duration,
        clock: EngineClock,
    ) -> Option<Time> {
        let live = self.streams.iter().filter(|it| !it.series.is_empty() && !self.is_gone(it, senders, window));
        let live = live.filter(|it| it.longest_hold_up().is_none_or(|longest| clock.waited_since(since) < longest));
        // Events that were already older than the window when they came promise none within it.
        let is_stray = |it: &Stream| {
            it.is_of_events && it.watermark > Time::MIN && it.heard_at.min(time).since(it.watermark) > window + DEADLINE
        };
        let live = live.filter(|it| !is_stray(it));
        // Each part is how far it has reported, and whether its next report may still come.
        let parts = live.flat_map(|stream| {
            let missing = stream.series.iter().filter(|it| stream.framing == Framing::Sharded && it.is_missing());
            let patience = self
                .patience_with(stream)
                .max(stream.usual_silence().or(self.usual_silence).map_or(Duration::ZERO, overdue_after));
            let shards = missing.map(move |it| (it.reached, clock.waited_since(it.heard_at) < patience));
            // A baseline says nothing of what has happened up to its time.
            let reached = stream.watermark
                - ONE_REPORT * u32::from(stream.is_at_baseline)
                - Duration::from_millis(stream.writer_interval_millis.into());
            shards.chain([(reached, clock.waited_since(stream.silent_since) < patience)])
        });
        parts.filter(|(reached, may_come)| *may_come && *reached + ONE_REPORT < time).map(|(reached, _)| reached).min()
    }

    /// `None` once its senders are forgotten. A sender has gone after `silence`.
    pub fn absence(&self, senders: &Senders, silence: Duration, now: Time) -> Option<Absence> {
        let mut absence = (!self.streams.is_empty()).then_some(Absence::Idle);
        for stream in self.streams.iter() {
            let sender = senders.at(stream.sender);
            let still_reports = sender.standing == Standing::Reporting && now.since(sender.heard_at()) < silence;
            // Only remote write can lose some of a sender's series, and say nothing.
            if still_reports && !(stream.framing == Framing::Sharded && stream.has_periodic_series()) {
                return Some(Absence::Idle);
            } else if sender.standing == Standing::Down && now.since(sender.seen_at()) < silence {
                absence = Some(Absence::Down);
            } else if !sender.is_replaced() && absence == Some(Absence::Idle) {
                absence = Some(Absence::Dead);
            }
        }
        absence
    }

    /// Each sender's name, when it last reported, and what is amiss with it. Where the readings differ, even a
    /// little lateness matters.
    pub fn troubles<'a>(
        &'a self,
        senders: &'a Senders,
        window: Duration,
        clock: EngineClock,
        is_disputed: bool,
    ) -> impl Iterator<Item = (&'a str, Time, Option<Trouble>)> {
        let end = self.end.unwrap_or(Time::MIN);
        self.streams.iter().filter(|it| it.heard_at > Time::MIN && !senders.at(it.sender).is_replaced()).map(
            move |stream| {
                let silence = clock.now().since(stream.heard_at);
                let periodic = stream.series.iter().filter(|it| it.cadence == Cadence::Periodic && it.is_live());
                let reached = periodic
                    .map(|it| it.reached)
                    .filter(|it| stream.watermark.since(*it) < stream.gone_after(window))
                    .min();
                let behind = end.since(reached.unwrap_or(Time::MAX).min(stream.watermark));
                let is_regular = !stream.is_of_events && !stream.series.iter().all(|it| it.cadence == Cadence::Pushed);
                let is_overdue = is_regular
                    && stream.overdue_after().is_some_and(|it| silence.max(behind) > it.max(stream.patience()));
                let offset = stream.clock.offset();
                let trouble = if self.is_gone(stream, senders, window) || silence >= stream.gone_after(window) {
                    Some(Trouble::Gone(silence))
                } else if is_overdue || (is_disputed && !missed_time(behind, stream.interval()).is_zero()) {
                    Some(Trouble::Late(silence.max(behind)))
                } else {
                    (offset.abs() > DEADLINE.as_secs_f64() * 1.5).then_some(Trouble::Offset(offset))
                };
                (senders.at(stream.sender).name(), stream.heard_at, trouble)
            },
        )
    }
}

/// The time that the reports which are due by now would have covered.
fn missed_time(behind: Duration, interval: Duration) -> Duration {
    if interval.is_zero() {
        behind
    } else {
        interval.saturating_mul((behind.div_duration_f64(interval) + JITTER) as u32)
    }
}
