//! Remote write splits one scrape over requests. If a ratio's failures came before its successes it
//! would look worse than it is, so increases wait here until the rest of their scrape has come.

use std::time::Duration;

use slab::Slab;

use crate::engine::snapshot::{saved_enum, saved_struct};
use crate::engine::window::Slice;
use crate::telemetry::Time;

/// How long the first series of a target that is new, or back, may be ahead of the others.
const DISCOVERY_GRACE: Duration = Duration::from_secs(10);
/// A series that has not caught up is waited for two and a half intervals, within these bounds.
const ALLOWED_LATENESS: [Duration; 2] = [Duration::from_secs(30), Duration::from_secs(90)];

/// The series of one `job` and `instance` that feed one ratio.
#[derive(Clone, Debug)]
pub struct TargetWatermark {
    members: Slab<Member>,
    waiting: Vec<PendingIncrease>,
    formed_at: Time,
    resumed_at: Time,
    interval: Duration,
    has_good_member: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Member {
    NotBegun,
    /// Its newest timestamp.
    At(Time),
    Ended,
}

#[derive(Clone, Debug)]
pub struct PendingIncrease {
    pub group: usize,
    pub time: Time,
    pub slice: Slice,
    since: Time,
}

impl TargetWatermark {
    pub fn new(now: Time) -> Self {
        Self {
            members: Slab::new(),
            waiting: Vec::new(),
            formed_at: now,
            resumed_at: Time::MIN,
            interval: Duration::ZERO,
            has_good_member: false,
        }
    }

    pub fn join(&mut self, counts_good_events: bool) -> usize {
        self.has_good_member |= counts_good_events;
        self.members.insert(Member::NotBegun)
    }

    pub fn leave(&mut self, member: usize) {
        self.members.remove(member);
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub fn end(&mut self, member: usize) {
        self.members[member] = Member::Ended;
    }

    /// Where a member's increase at `time` waits.
    pub fn slice(&mut self, member: usize, group: usize, time: Time, now: Time) -> &mut Slice {
        match std::mem::replace(&mut self.members[member], Member::At(time)) {
            Member::At(before) => self.interval = time.since(before),
            Member::Ended => self.resumed_at = now,
            Member::NotBegun => {}
        }
        let index =
            self.waiting.iter().rposition(|waiting| (waiting.group, waiting.time) == (group, time)).unwrap_or_else(
                || {
                    self.waiting.push(PendingIncrease { group, time, slice: Slice::default(), since: now });
                    self.waiting.len() - 1
                },
            );
        &mut self.waiting[index].slice
    }

    /// Takes the increases that every member has caught up with.
    pub fn release(&mut self, window: Duration, now: Time) -> impl Iterator<Item = PendingIncrease> {
        let reached = if self.waiting.is_empty() { Time::MIN } else { self.reached(window, now) };
        self.waiting.extract_if(.., move |waiting| waiting.time <= reached)
    }

    fn reached(&mut self, window: Duration, now: Time) -> Time {
        if !self.has_good_member && now.since(self.formed_at) < DISCOVERY_GRACE {
            return Time::MIN;
        }
        let allowed_lateness = (self.interval * 5 / 2)
            .clamp(ALLOWED_LATENESS[0], ALLOWED_LATENESS[1])
            .min((window / 2).max(DISCOVERY_GRACE));
        let overdue = self
            .waiting
            .iter()
            .filter(|waiting| now.since(waiting.since) >= allowed_lateness)
            .map(|waiting| waiting.time)
            .max();
        let mut reached = Time::MAX;
        for (_, member) in &mut self.members {
            match *member {
                Member::At(newest) if Some(newest) < overdue => *member = Member::Ended,
                Member::At(newest) => reached = reached.min(newest),
                Member::Ended if now.since(self.resumed_at) < DISCOVERY_GRACE => return Time::MIN,
                Member::Ended | Member::NotBegun => {}
            }
        }
        reached
    }
}

saved_struct!(TargetWatermark: members, waiting, formed_at, resumed_at, interval, has_good_member);
saved_enum!(Member: NotBegun, At(time), Ended);
saved_struct!(PendingIncrease: group, time, slice, since);
