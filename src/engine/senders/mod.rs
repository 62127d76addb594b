//! Who sends series, and when they reported.

pub mod fleet;
pub mod interval;

use std::time::Duration;

use hashbrown::HashMap;

use crate::engine::pages::{Paged, Pages};
use crate::engine::snapshot::{self, PartReader, saved_enum, saved_struct};
use crate::telemetry::{MetadataCache, Sample, SenderId, SeriesId, Time};
use fleet::Membership;
use interval::IntervalEstimator;

/// No one export or scrape spreads its timestamps wider than this.
const WIDEST_REPORT: Duration = Duration::from_secs(30);
/// Of senders that feed nothing. They are kept to date their later series.
const MAX_IDLE_SENDERS: usize = 100_000;

#[derive(Clone, Debug)]
pub struct Sender {
    pub id: SenderId,
    pub intervals: IntervalEstimator,
    /// Of its metrics, and of its events. One can stall without the other.
    heartbeats: [Heartbeat; 2],
    pub standing: Standing,
    /// `None` while it has fed nothing.
    pub membership: Option<Box<Membership>>,
    /// For a scrape target or a push group: the series that end when it leaves them out.
    pub series: Vec<u32>,
    /// For a push group: when a total last showed that its pushes come from one process.
    pub steady_at: Option<Time>,
    /// The time of its last failed scrape.
    pub failed_at: Option<Time>,
    /// The types that it has declared along with its samples.
    pub declarations: MetadataCache,
    seen_at: Time,
    /// When it last came back from a silence.
    resumed_at: Time,
    /// Its newest report, and the series that opened it.
    newest: Option<(Time, SeriesId)>,
    previous: Option<Time>,
    second: Option<Time>,
    /// When its last three reports came, the newest first.
    received: [Time; 3],
}

/// The newest timestamp in a sender's last request, and when that came.
#[derive(Clone, Copy, Debug)]
pub struct Heartbeat {
    pub stamped: Time,
    pub arrived: Time,
}

/// What a sample says of its sender.
#[derive(Clone, Copy)]
pub struct Sign {
    pub time: Time,
    pub is_report: bool,
    pub is_of_events: bool,
    /// Whether it says how the sender stands, as a target's `up` does.
    pub is_up: bool,
    pub is_stale: bool,
}

impl Sign {
    #[inline(always)]
    pub fn of(sample: Sample<'_>) -> Self {
        Self {
            time: sample.time(),
            is_report: sample.is_report(),
            is_of_events: sample.kind().is_events(),
            is_up: sample.is_up(),
            is_stale: sample.is_stale(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Reporting,
    /// Its target is still listed, and its scrapes fail.
    Down,
    /// Its target is no longer listed, or its push group was deleted.
    Removed,
}

impl Sender {
    fn new(id: SenderId, now: Time) -> Self {
        Self {
            id,
            intervals: IntervalEstimator::default(),
            heartbeats: [Heartbeat { stamped: Time::MIN, arrived: Time::MIN }; 2],
            standing: Standing::Reporting,
            membership: None,
            series: Vec::new(),
            steady_at: None,
            failed_at: None,
            declarations: MetadataCache::default(),
            seen_at: now,
            resumed_at: Time::MIN,
            newest: None,
            previous: None,
            second: None,
            received: [Time::MIN; 3],
        }
    }

    pub fn heartbeat(&self, of_events: bool) -> Heartbeat {
        self.heartbeats[usize::from(of_events)]
    }

    /// When its last report came.
    pub fn heard_at(&self) -> Time {
        self.heartbeats[0].arrived.max(self.heartbeats[1].arrived)
    }

    /// When anything last came from it or about it, such as a failed scrape.
    pub fn seen_at(&self) -> Time {
        self.seen_at
    }

    pub fn name(&self) -> &str {
        self.membership.as_ref().map_or("", |it| &it.name)
    }

    /// Whether a new sender of its service has taken its place since it last reported.
    pub fn is_replaced(&self) -> bool {
        self.membership.as_ref().and_then(|it| it.successor).is_some_and(|(_, found_at)| found_at > self.heard_at())
    }

    /// SDKs stamp each instrument of one export a little differently, so a new timestamp alone is
    /// no new report. It takes a series that comes round again.
    #[inline]
    fn note_report(&mut self, time: Time, series: SeriesId, now: Time) {
        match self.newest {
            // Its clock has stepped back, or its newest timestamp was a stray one.
            Some((newest, opener)) if series == opener && time + WIDEST_REPORT < newest => {
                self.previous = None;
                self.second = self.second.map(|_| Time::MIN);
            }
            Some((newest, opener)) if time <= newest || (series != opener && time.since(newest) < WIDEST_REPORT) => {
                return;
            }
            Some((newest, _)) => {
                self.intervals.record(time.since(newest));
                self.previous = Some(newest);
                self.second.get_or_insert(time);
            }
            None => {}
        }
        self.newest = Some((time, series));
        self.received = [now, self.received[0], self.received[1]];
    }

    /// If two reports came before a new series' first point at `time`, the time of the last one.
    /// The series was then born after it. In a report from before `loaded_at`, it may have been passed over.
    pub fn report_that_lacked(&self, time: Time, loaded_at: Time) -> Option<Time> {
        let usual = self.intervals.usual()?;
        let is_before = |report: &Time| *report + usual / 2 <= time;
        self.second.filter(is_before)?;
        let newest = self.newest.map(|(newest, _)| newest);
        if self.received[if newest.as_ref().is_some_and(is_before) { 1 } else { 2 }] < loaded_at {
            return None;
        }
        Some(newest.filter(is_before).or(self.previous.filter(is_before)).unwrap_or(time - usual))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Senders {
    pub(in crate::engine) slots: Pages<Sender>,
    by_id: HashMap<SenderId, usize>,
    /// A sender's samples come together, so this saves nearly every lookup.
    last_slot: usize,
    /// How many have been added since those that feed nothing were last counted.
    added: usize,
}

impl Senders {
    pub fn restore(parts: &mut PartReader) -> Self {
        let slots = Pages::<Sender>::restore(parts);
        Self { by_id: slots.iter().map(|(slot, sender)| (sender.id, slot)).collect(), slots, ..Self::default() }
    }

    #[inline]
    pub fn slot(&mut self, id: SenderId, now: Time) -> usize {
        if self.slots.get(self.last_slot).is_none_or(|sender| sender.id != id) {
            self.last_slot = self.by_id.get(&id).copied().unwrap_or_else(|| self.add(id, now));
        }
        self.last_slot
    }

    fn add(&mut self, id: SenderId, now: Time) -> usize {
        self.added += 1;
        if self.added > MAX_IDLE_SENDERS / 10 {
            self.added = 0;
            self.forget_the_longest_idle();
        }
        let slot = self.slots.insert(Sender::new(id, now));
        self.by_id.insert(id, slot);
        slot
    }

    /// A new sender always finds room, because its first series may be an outage's errors.
    fn forget_the_longest_idle(&mut self) {
        let idle = self.slots.iter().filter(|(_, sender)| sender.membership.is_none());
        let mut idle: Vec<_> = idle.map(|(slot, sender)| (sender.seen_at, slot)).collect();
        idle.sort_unstable();
        for (_, slot) in &idle[..idle.len().saturating_sub(MAX_IDLE_SENDERS)] {
            self.by_id.remove(&self.slots.remove(*slot).id);
        }
    }

    #[inline]
    pub fn note(&mut self, slot: usize, series: SeriesId, sign: Sign, now: Time) {
        let sender = &mut self.slots[slot];
        let seen_at = std::mem::replace(&mut sender.seen_at, now);
        if seen_at != now && now.since(seen_at) > sender.overdue_after() {
            sender.resumed_at = now;
        }
        if sign.is_report {
            let heartbeat = &mut sender.heartbeats[usize::from(sign.is_of_events)];
            if heartbeat.arrived != now || heartbeat.stamped < sign.time {
                *heartbeat = Heartbeat { stamped: sign.time, arrived: now };
            }
            if sign.is_up {
                sender.standing = Standing::Reporting;
            }
            sender.note_report(sign.time, series, now);
        } else if sign.is_up {
            sender.standing = if sign.is_stale { Standing::Removed } else { Standing::Down };
            sender.failed_at = Some(sign.time);
        }
    }

    pub fn at(&self, slot: usize) -> &Sender {
        &self.slots[slot]
    }

    pub fn at_mut(&mut self, slot: usize) -> &mut Sender {
        &mut self.slots[slot]
    }

    pub fn contains(&self, slot: usize) -> bool {
        self.slots.contains(slot)
    }

    pub fn get(&self, id: SenderId) -> Option<&Sender> {
        self.by_id.get(&id).map(|&slot| &self.slots[slot])
    }

    pub fn find(&mut self, id: SenderId) -> Option<&mut Sender> {
        self.by_id.get(&id).map(|&slot| &mut self.slots[slot])
    }

    /// Returns whether any was forgotten.
    pub fn forget_idle(&mut self, since: Time, has_series: impl Fn(usize) -> bool) -> bool {
        let idle = self.slots.indexes_of(|slot, sender| sender.seen_at < since && !has_series(slot));
        for slot in &idle {
            self.by_id.remove(&self.slots.remove(*slot).id);
        }
        !idle.is_empty()
    }

    pub fn retain_series(&mut self, is_live: impl Fn(u32) -> bool) {
        for slot in self.slots.indexes_of(|_, sender| !sender.series.iter().all(|index| is_live(*index))) {
            self.slots[slot].series.retain(|index| is_live(*index));
        }
    }
}

impl Paged for Sender {
    const NAME: &str = snapshot::SENDERS;
    const PER_PAGE: usize = 256;
}

saved_struct!(Sender: id, intervals, heartbeats, standing, membership, series, seen_at, newest, previous, second, received, declarations; resumed_at, steady_at, failed_at);
saved_struct!(Heartbeat: stamped, arrived);
saved_enum!(Standing: Reporting, Down, Removed);
