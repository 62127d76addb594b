//! The latest value of each gauge in a group.

use std::time::Duration;

use hashbrown::HashMap;
use slab::Slab;

use crate::engine::senders::Senders;
use crate::engine::snapshot::{self, Save, saved_struct};
use crate::engine::types::DropReason;
use crate::telemetry::Time;

/// A burst of points says nothing about how long a silence is normal.
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug)]
pub struct LastValue {
    /// `None` before the first point, and after a stale marker.
    pub value: Option<f64>,
    pub time: Time,
    /// `time`, or when it arrived if that was earlier.
    placed_at: Time,
    received_at: Time,
    /// How late the oldest point was in its last delivery, and in the one before.
    delays: [Duration; 2],
    sender: usize,
    /// Pushes come when a job ends, so there is no interval to miss.
    pub is_pushed: bool,
    usual_interval: Option<Duration>,
}

impl LastValue {
    pub fn new(value: f64, time: Time, sender: usize, now: Time) -> Self {
        Self {
            value: Some(value),
            time,
            placed_at: time.min(now),
            received_at: now,
            delays: [now.since(time), Duration::ZERO],
            sender,
            is_pushed: false,
            usual_interval: None,
        }
    }

    fn live_value(&self, staleness: &Staleness<'_>, is_combined: bool) -> Option<f64> {
        let sender = staleness.senders.at(self.sender);
        let usual =
            self.usual_interval.or(sender.intervals.usual()).or(staleness.usual_interval).filter(|_| !self.is_pushed);
        // When a whole fleet falls silent, its last round leaves the window together, and not as a shrinking sum.
        let is_of_last_round =
            is_combined && usual.is_some_and(|usual| staleness.newest.since(self.placed_at) <= usual);
        let is_in_window = (if is_of_last_round { staleness.newest } else { self.placed_at }) > staleness.window_start;
        // A series that always comes late, through a slow clock or a queue, has missed nothing.
        let overdue = staleness
            .newest
            .since(self.placed_at.max(staleness.running_since))
            .saturating_sub(self.delays[0].min(self.delays[1]));
        let has_lapsed = usual.is_some_and(|usual| overdue > usual.max(SHORTEST_INTERVAL) * 5 / 2);
        self.value.filter(|_| is_in_window && !has_lapsed)
    }
}

/// What decides whether a gauge still counts.
pub struct Staleness<'a> {
    pub window_start: Time,
    /// The newest sample of any series of the objective.
    pub newest: Time,
    /// A series has missed nothing while the monitor was down.
    pub running_since: Time,
    /// How often the objective's other series report.
    pub usual_interval: Option<Duration>,
    pub senders: &'a Senders,
}

#[derive(Clone, Debug, Default)]
pub struct Gauges(Slab<LastValue>);

impl Gauges {
    pub fn add(&mut self) -> usize {
        self.0.insert(LastValue { value: None, ..LastValue::new(0.0, Time::MIN, 0, Time::MIN) })
    }

    pub fn remove(&mut self, slot: usize) {
        self.0.remove(slot);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn set(&mut self, slot: usize, new: LastValue) -> Result<(), DropReason> {
        let latest = &mut self.0[slot];
        // A point from the future counted as of when it came, so one that is on time follows it.
        let follows_early_point = new.time == new.placed_at && new.time > latest.placed_at && latest.value.is_some();
        match new.time.cmp(&latest.time) {
            std::cmp::Ordering::Less if !follows_early_point => Err(DropReason::OutOfOrder),
            // A target that stamps its own samples repeats them, also after a scrape that failed.
            std::cmp::Ordering::Equal if latest.value.is_some() => Err(DropReason::Duplicate),
            _ => {
                let delays = if new.received_at == latest.received_at {
                    latest.delays
                } else {
                    [new.delays[0], latest.delays[0]]
                };
                *latest = LastValue { usual_interval: latest.usual_interval, delays, ..new };
                Ok(())
            }
        }
    }

    pub fn set_interval(&mut self, slot: usize, usual: Duration) {
        self.0[slot].usual_interval = Some(usual);
    }

    pub fn end(&mut self, slot: usize, time: Option<Time>) {
        let latest = &mut self.0[slot];
        latest.value = None;
        latest.time = time.map_or(latest.time, |time| latest.time.max(time + Duration::from_nanos(1)));
    }

    /// How long it takes until each gauge has had its turn, once some have reported twice. Pushes take no turns.
    pub fn round(&self) -> Option<Duration> {
        let interval = |latest: &LastValue| latest.is_pushed.then_some(Duration::ZERO).or(latest.usual_interval);
        self.0.iter().filter_map(|(_, latest)| interval(latest)).max()
    }

    /// Whether some of a sender's gauges are still those of an earlier report, or one has just ended
    /// and its successor may be on its way.
    pub fn is_half_reported(&self, staleness: &Staleness<'_>) -> bool {
        let mut times = HashMap::new();
        self.0.iter().any(|(_, latest)| match latest.live_value(staleness, true) {
            Some(_) => *times.entry(latest.sender).or_insert(latest.time) != latest.time,
            None => latest.value.is_none() && latest.time >= staleness.newest,
        })
    }

    pub fn live<'a>(&'a self, staleness: &'a Staleness<'_>, is_combined: bool) -> impl Iterator<Item = f64> + 'a {
        self.0.iter().filter_map(move |(_, latest)| latest.live_value(staleness, is_combined))
    }
}

impl Save for Gauges {
    type Saved = snapshot::Slots<snapshot::LastValue>;

    fn save(&self) -> Self::Saved {
        self.0.save()
    }

    fn restore(saved: Self::Saved) -> Self {
        Self(Save::restore(saved))
    }
}

saved_struct!(LastValue: value, time, placed_at, received_at, delays, sender, is_pushed, usual_interval);
