//! Event time. A group's window ends at the newest watermark among its senders, and not at the wall clock.
//!
//! `append.rs` takes points in, `advance.rs` moves the window's end, and `doubt.rs` says what is still missing.

mod advance;
pub mod append;
mod catch_up;
mod corrections;
pub mod doubt;
pub mod gauges;
pub mod last_seen;
mod offset;
pub mod progress;
pub mod sampling;
pub mod stream;
mod streams;
pub mod summaries;

use std::time::Duration;

use hashbrown::HashMap;

use crate::engine::prefetch::prefetch;
use crate::engine::senders::Senders;
use crate::engine::senders::interval::{DEADLINE, overdue_after};
use crate::engine::snapshot::{StreamId, saved_struct};
use crate::engine::window::Window;
use crate::engine::window::event_counts::EventCounts;
use crate::telemetry::Time;
pub use advance::LONGEST_CATCH_UP;
use corrections::Corrections;
use doubt::FIRST_ROUND;
use gauges::GaugeUpdate;
use gauges::members::Members;
pub use offset::ONE_REPORT;
use offset::StreamClock;
use progress::{Cadence, Progress};
use sampling::Sampling;
use stream::{Framing, Stream};
use streams::Streams;
use summaries::Summaries;

/// As many as fit the processor's cache with room to spare.
const PREFETCHED_STREAMS: usize = 512;

/// A group's window, and the streams that fill it. All times are the engine's.
#[derive(Clone, Debug)]
pub struct Timeline {
    pub window: Window,
    streams: Streams,
    by_sender: HashMap<StreamId, usize>,
    /// Where the window ends.
    end: Option<Time>,
    /// When a report last came, and how long the silence after it may usually be.
    heard_at: Time,
    usual_silence: Option<Duration>,
    first_heard_at: Option<Time>,
    /// When its last silence ended.
    heard_since: Time,
    /// How far behind the monitor its most punctual sender usually is, and the least that any is set back.
    usual_delay: Duration,
    set_back_by: Duration,
    /// The time of its newest sample, however old.
    pub last_data: Option<Time>,
    /// Since when nothing can have gone uncounted.
    pub counting_since: Option<Time>,
    /// A time at which it may have to start over, until the end has reached that.
    resumed_at: Option<Time>,
    /// Values of gauges that the window's end has not reached yet.
    updates: Vec<GaugeUpdate>,
    corrections: Corrections,
    /// Events that belong in the budget, but in no window.
    unplaced: Vec<(Time, EventCounts)>,
    /// After a crash: running totals that were last heard between these times may have counted more.
    catch_up: Option<[Time; 2]>,
    /// Most groups have neither sampled spans, nor summaries, nor values that are derived.
    sampling: Option<Box<Sampling>>,
    summaries: Option<Box<Summaries>>,
    members: Option<Box<Members>>,
    /// How many pushed gauges it has.
    pushed: usize,
    /// Since when the end has waited for the backlogs of other senders.
    catching_up_since: Option<Time>,
    pub awaits_old_backlog: bool,
    /// Whether the window has changed since it was last read, and since its events were last booked.
    pub has_changed: bool,
    is_booked: bool,
}

/// A series' place in a timeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StreamSlot {
    stream: u32,
    series: u32,
}

/// A sender, as a timeline needs to know it.
#[derive(Clone, Copy)]
pub struct StreamKey {
    pub sender: usize,
    pub framing: Framing,
    pub is_of_events: bool,
    pub lane: u8,
}

impl Timeline {
    pub fn new(window: Duration) -> Self {
        Self {
            window: Window::new(window),
            streams: Streams::default(),
            by_sender: HashMap::new(),
            end: None,
            heard_at: Time::MIN,
            usual_silence: None,
            first_heard_at: None,
            heard_since: Time::MIN,
            usual_delay: Duration::ZERO,
            set_back_by: Duration::ZERO,
            last_data: None,
            counting_since: None,
            resumed_at: None,
            updates: Vec::new(),
            corrections: Corrections::default(),
            unplaced: Vec::new(),
            catch_up: None,
            sampling: None,
            summaries: None,
            members: None,
            pushed: 0,
            catching_up_since: None,
            awaits_old_backlog: false,
            has_changed: true,
            is_booked: false,
        }
    }

    pub fn end(&self) -> Option<Time> {
        self.end
    }

    /// The window's end as its senders have stamped it, unless their clocks are ahead.
    pub fn data_time(&self) -> Option<Time> {
        Some(self.end? + self.set_back_by.min(self.usual_delay))
    }

    pub fn heard_at(&self) -> Time {
        self.heard_at
    }

    pub fn usual_silence(&self) -> Option<Duration> {
        self.usual_silence
    }

    /// After this long, a stream's next report should have come. One that is new is taken to be like the others.
    fn patience_with(&self, stream: &Stream) -> Duration {
        stream.usual_silence().or(self.usual_silence).unwrap_or_default() + DEADLINE
    }

    /// After this long, any sender that still reports should have.
    pub fn all_overdue_after(&self) -> Duration {
        self.usual_silence.map_or(FIRST_ROUND, overdue_after) + DEADLINE
    }

    /// The longest time between the reports of one sender, however they are delivered.
    pub fn longest_interval(&self) -> Duration {
        self.streams.iter().map(|stream| stream.interval()).max().unwrap_or_default()
    }

    /// Fetches what a series' next point will touch. `is_deep` follows the pointers that were fetched without it.
    #[inline]
    pub fn prefetch_for(&self, slot: StreamSlot, is_deep: bool) {
        let stream = &self.streams[slot.stream as usize];
        if is_deep {
            prefetch(&stream.series[slot.series as usize])
        } else {
            prefetch(stream)
        }
        self.window.prefetch_newest(is_deep);
    }

    /// Fetches what an evaluation will read.
    pub fn prefetch_all(&self) {
        self.streams.iter().take(PREFETCHED_STREAMS).for_each(prefetch);
        self.window.prefetch_all();
    }

    pub fn stream_count(&self) -> usize {
        self.streams.len()
    }

    pub fn has_pushed_gauges(&self) -> bool {
        self.pushed > 0
    }

    pub fn series(&self) -> impl Iterator<Item = &Progress> {
        self.streams.iter().flat_map(|stream| &stream.series).filter(|series| series.is_live())
    }

    /// A stream without series only says that its sender still reports.
    pub fn add_stream(&mut self, key: StreamKey, now: Time) -> usize {
        let new = || self.streams.insert(Stream::new(key, StreamClock::new(self.usual_delay), now));
        *self.by_sender.entry((key.sender, (key.is_of_events, key.lane))).or_insert_with(new)
    }

    pub fn add_series(&mut self, key: StreamKey, progress: Progress, now: Time) -> StreamSlot {
        self.pushed += usize::from(progress.cadence == Cadence::Pushed);
        let stream = self.add_stream(key, now);
        StreamSlot { stream: stream as u32, series: self.streams[stream].add_series(progress) as u32 }
    }

    pub fn note_side(&mut self, slot: StreamSlot, is_total: bool) {
        *self.streams[slot.stream as usize].lacks_totals.get_or_insert(true) &= !is_total;
    }

    pub fn remove_series(&mut self, slot: StreamSlot) {
        let stream = &mut self.streams[slot.stream as usize];
        self.pushed -= usize::from(stream.series[slot.series as usize].cadence == Cadence::Pushed);
        stream.remove_series(slot.series as usize);
        if let Some(summaries) = &mut self.summaries {
            summaries.quantiles.remove(&slot);
        }
        self.members.as_mut().and_then(|members| members.remove(slot));
    }

    pub fn slots(&self) -> impl Iterator<Item = StreamSlot> {
        self.streams.with_slots().flat_map(|(index, stream)| {
            stream.taken_slots().map(move |series| StreamSlot { stream: index as u32, series: series as u32 })
        })
    }

    pub fn forget_senders(&mut self, known: &Senders) {
        self.streams.retain(|stream| known.contains(stream.sender));
        self.by_sender.retain(|_, stream| self.streams.contains(*stream));
    }

    /// Takes the events up to the window's end that the budget has not been given yet, each with their time.
    pub fn take_unbooked(&mut self) -> Vec<(Time, EventCounts)> {
        let mut unbooked = std::mem::take(&mut self.unplaced);
        if let Some(end) = self.end
            && !std::mem::replace(&mut self.is_booked, true)
        {
            unbooked.extend(self.window.take_unbooked(end));
        }
        unbooked
    }

    #[inline]
    fn note_change(&mut self) {
        self.has_changed = true;
        self.is_booked = false;
    }
}

saved_struct!(Timeline: window, streams, by_sender, end, heard_at, usual_silence, last_data, counting_since, updates, corrections,
    unplaced, pushed, first_heard_at, catch_up, sampling, summaries, members, heard_since, catching_up_since; awaits_old_backlog, resumed_at, usual_delay, set_back_by, has_changed, is_booked);
saved_struct!(StreamSlot: stream, series);
