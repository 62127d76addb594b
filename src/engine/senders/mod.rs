//! Who sends series, and when they reported.

pub mod interval;

use std::time::Duration;

use hashbrown::HashMap;
use slab::Slab;

use crate::engine::snapshot::saved_struct;
use crate::telemetry::{Sample, SenderId, SeriesId, Time};
use interval::IntervalEstimator;

/// No one export or scrape spreads its timestamps wider than this.
const WIDEST_REPORT: Duration = Duration::from_secs(30);

const MAX_IDLE_SENDERS: usize = 50_000;

#[derive(Clone, Debug)]
pub struct Sender {
    pub id: SenderId,
    pub intervals: IntervalEstimator,
    /// The timestamp of its newest sample that was a report.
    pub heard_at: Time,
    /// For a scrape target or a push group: the series that end when it leaves them out.
    pub gauges: Vec<u32>,
    seen_at: Time,
    /// Its newest report, and the series that opened it.
    newest: Option<(Time, SeriesId)>,
    previous: Option<Time>,
    second: Option<Time>,
    /// When its last three reports came, the newest first.
    received: [Time; 3],
}

impl Sender {
    /// SDKs stamp each instrument of one export a little differently, so a new timestamp alone is
    /// no new report. It takes a series that comes round again.
    #[inline]
    fn note_report(&mut self, time: Time, series: SeriesId, now: Time) {
        if let Some((newest, opener)) = self.newest {
            if time <= newest || (series != opener && time.since(newest) < WIDEST_REPORT) {
                return;
            }
            self.intervals.record(time.since(newest));
            self.previous = Some(newest);
            self.second.get_or_insert(time);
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
    slots: Slab<Sender>,
    by_id: HashMap<SenderId, usize>,
    /// A sender's samples come together, so this saves nearly every lookup.
    last_slot: usize,
}

impl Senders {
    /// For a sender that may feed nothing. That only helps to date its later series, and can be done without.
    #[inline]
    pub fn slot_if_room(&mut self, id: SenderId, now: Time) -> Option<usize> {
        (self.slots.len() < MAX_IDLE_SENDERS || self.by_id.contains_key(&id)).then(|| self.slot(id, now))
    }

    pub fn slot(&mut self, id: SenderId, now: Time) -> usize {
        if self.slots.get(self.last_slot).is_none_or(|sender| sender.id != id) {
            let never = Time::MIN;
            let intervals = IntervalEstimator::default();
            let sender = Sender {
                id,
                intervals,
                heard_at: never,
                gauges: Vec::new(),
                seen_at: now,
                newest: None,
                previous: None,
                second: None,
                received: [never; 3],
            };
            self.last_slot = *self.by_id.entry(id).or_insert_with(|| self.slots.insert(sender));
        }
        self.last_slot
    }

    #[inline]
    pub fn note(&mut self, slot: usize, series: SeriesId, sample: Sample<'_>, now: Time) {
        let sender = &mut self.slots[slot];
        sender.seen_at = now;
        if sample.is_report() {
            sender.heard_at = sender.heard_at.max(sample.time().min(now));
            sender.note_report(sample.time(), series, now);
        }
    }

    pub fn add_gauge(&mut self, slot: usize, series: u32) {
        self.slots[slot].gauges.push(series);
    }

    pub fn at(&self, slot: usize) -> &Sender {
        &self.slots[slot]
    }

    pub fn get(&self, id: SenderId) -> Option<&Sender> {
        self.by_id.get(&id).map(|&slot| self.at(slot))
    }

    pub fn forget_idle(
        &mut self,
        since: Time,
        has_series: impl Fn(usize) -> bool,
        is_live_series: impl Fn(u32) -> bool,
    ) {
        self.slots.retain(|slot, sender| {
            sender.gauges.retain(|series| is_live_series(*series));
            sender.seen_at >= since || has_series(slot)
        });
        self.by_id.retain(|_, slot| self.slots.contains(*slot));
    }
}

saved_struct!(Sender: id, intervals, heard_at, gauges, seen_at, newest, previous, second, received);
saved_struct!(Senders: slots, by_id; last_slot);
