//! Where a window is known to hold too few events, or too many.

use std::ops::Range;
use std::time::Duration;

use super::last_seen::LastSeen;
use super::offset::ONE_REPORT;
use crate::engine::snapshot::saved_struct;
use crate::telemetry::Time;

const MAX_KEPT: usize = 256;
const MAX_PROVISIONAL: usize = 100_000;

/// Events that the second reading adds, each spread evenly over its time.
#[derive(Clone, Debug, Default)]
pub struct Corrections {
    list: Vec<Correction>,
    /// Those that hold only while a backlog is judged, and the window ends inside them.
    provisional: Vec<Correction>,
}

#[derive(Clone, Copy, Debug)]
pub struct Correction {
    from: Time,
    to: Time,
    events: LastSeen,
}

impl Corrections {
    /// Those within `precision` of each other become one, as when a whole fleet has had the same gap.
    pub fn add(&mut self, time: Range<Time>, events: LastSeen, precision: Duration) {
        if events.is_empty() {
            return;
        }
        let distance = |it: &Correction| it.from.distance_to(time.start).max(it.to.distance_to(time.end));
        let is_full = self.list.len() >= MAX_KEPT;
        match self.list.iter_mut().min_by_key(|it| distance(it)) {
            Some(nearest) if is_full || distance(nearest) <= precision => nearest.events = nearest.events + events,
            _ => self.list.push(Correction { from: time.start, to: time.end, events }),
        }
    }

    /// A report that was filled in has come after all. It covers `length`, up to `time`.
    pub fn withdraw(&mut self, time: Time, length: Duration) {
        let is_around = |it: &&mut Correction| it.from < time && time <= it.to + ONE_REPORT && it.events.seconds > 0.0;
        if let Some(filled) = self.list.iter_mut().find(is_around) {
            filled.events = filled.events * (1.0 - length.as_secs_f64() / f64::from(filled.events.seconds)).max(0.0);
        }
    }

    pub fn add_until_reached(&mut self, time: Range<Time>, events: LastSeen) {
        if self.provisional.len() < MAX_PROVISIONAL {
            self.provisional.push(Correction { from: time.start, to: time.end, events });
        }
    }

    pub fn expire(&mut self, span: Range<Time>) {
        self.list.retain(|it| it.to > span.start && !it.events.is_empty());
        self.provisional.retain(|it| it.to > span.end);
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    /// Of the gaps that `matters` picks.
    pub fn over(&self, span: &Range<Time>, matters: impl Fn(Range<Time>) -> bool) -> LastSeen {
        let share = |it: &Correction| match it.to.since(it.from) {
            Duration::ZERO => f64::from(span.start < it.to && it.to <= span.end),
            length => it.to.min(span.end).since(it.from.max(span.start)).div_duration_f64(length),
        };
        let provisional = self.provisional.iter().filter(|it| it.to > span.end);
        self.list.iter().filter(|it| matters(it.from..it.to)).chain(provisional).map(|it| it.events * share(it)).sum()
    }
}

saved_struct!(Corrections: list; provisional);
saved_struct!(Correction: from, to, events);
