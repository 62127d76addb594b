//! What is known of each gauge besides its value, where that value is only the start of what is judged.

use std::collections::VecDeque;
use std::time::Duration;

use hashbrown::{HashMap, HashSet};
use xxhash_rust::xxh3::xxh3_64;

use crate::engine::senders::fleet::LONGEST_OVERLAP;
use crate::engine::senders::interval::{DEADLINE, overdue_after};
use crate::engine::snapshot::{saved_enum, saved_struct};
use crate::engine::watermark::progress::{Cadence, LastReport, Progress};
use crate::engine::watermark::stream::{Framing, Stream};
use crate::engine::watermark::{StreamSlot, Timeline};
use crate::engine::window::Slice;
use crate::objective::{Aggregate, Binding, Objective, SeriesRole, Side};
use crate::telemetry::{Labels, Series, Time, name};

/// Digests of labels and their values, in the order of the former.
pub type LabelDigests = Vec<(u64, u64)>;

#[derive(Clone, Debug, Default)]
pub struct Members {
    recall: Recall,
    all: HashMap<StreamSlot, Member>,
    pub borrowed: Divisors,
    has_lost_dividend: bool,
}

/// Which of a gauge's earlier values are kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Recall {
    #[default]
    Nothing,
    LastTime,
    /// One for each slice of the window.
    Trend,
}

#[derive(Clone, Debug)]
pub struct Member {
    /// Whether it is a dividend, and whether a divisor.
    pub sides: [bool; 2],
    /// Those that it is paired on, or that the series which replaces it would have too.
    pub labels: LabelDigests,
    first_seen: Time,
    /// The same, or when the first of those that it follows was seen.
    pub awaited_since: Time,
    pub points: VecDeque<(Time, f64)>,
}

/// The divisors of a wider group, which lack some `by` label.
#[derive(Clone, Debug, Default)]
pub struct Divisors {
    pub gauges: Vec<(LabelDigests, f64)>,
    /// The increases of the window, and of its newest part.
    pub counted: Vec<[Slice; 2]>,
}

pub fn digest(label: &str) -> u64 {
    xxh3_64(label.as_bytes())
}

pub fn digests(labels: &Labels, keeps: impl Fn(&str) -> bool) -> LabelDigests {
    let kept = labels.iter().filter(|(label, value)| !value.is_empty() && keeps(label));
    let mut digests: Vec<_> = kept.map(|(label, value)| (digest(label), digest(value))).collect();
    digests.sort_unstable();
    digests
}

fn is_overdue(series: &Progress, now: Time) -> bool {
    now.since(series.heard_at) > overdue_after(series.interval().unwrap_or(DEADLINE))
}

impl Member {
    /// Whether its `series` has been silent since its like came at `since`, or since the end of that rollout.
    fn is_followed(&self, series: &Progress, since: Time, now: Time) -> bool {
        since > self.first_seen && since + LONGEST_OVERLAP * u32::from(is_overdue(series, now)) >= series.heard_at
    }
}

impl Members {
    pub fn get(&self, slot: StreamSlot) -> Option<&Member> {
        self.all.get(&slot)
    }

    pub(in crate::engine::watermark) fn remove(&mut self, slot: StreamSlot) -> Option<Member> {
        self.all.remove(&slot)
    }

    pub(in crate::engine::watermark) fn insert(&mut self, slot: StreamSlot, member: Member) {
        self.all.insert(slot, member);
    }

    pub(super) fn note(&mut self, slot: StreamSlot, (time, value): (Time, f64), [slice, window]: [Duration; 2]) {
        let Some(Member { points, .. }) = self.all.get_mut(&slot) else { return };
        match self.recall {
            Recall::Nothing => {}
            // A process that has restarted says 0 until it first succeeds.
            Recall::LastTime if value <= 0.0 => {}
            Recall::LastTime => *points = [(time, value)].into(),
            Recall::Trend => {
                points.retain(|(then, _)| time.since(*then) <= window);
                if points.back().is_none_or(|(last, _)| last.floor(slice) < time.floor(slice)) {
                    points.push_back((time, value));
                }
            }
        }
    }
}

impl Timeline {
    pub fn members(&self) -> Option<&Members> {
        self.members.as_deref()
    }

    pub fn borrow_divisors(&mut self, divisors: Divisors) {
        if self.members.is_some() || !divisors.gauges.is_empty() || !divisors.counted.is_empty() {
            self.members.get_or_insert_default().borrowed = divisors;
        }
    }

    /// Makes a series a member, if more than its value is needed. Of a quotient of counters, only the dividends are.
    pub fn enrol(&mut self, slot: StreamSlot, objective: &Objective, (series, bound): (&Series, &Binding), now: Time) {
        let labels = &series.labels;
        let (recall, labels) = match (objective.aggregate, bound.role) {
            (Aggregate::Quotient, SeriesRole::Events(_)) if bound.sides[Side::Dividend as usize] => Default::default(),
            (_, SeriesRole::Events(_) | SeriesRole::Observations) => return,
            (Aggregate::Quotient, _) => (Recall::Nothing, digests(labels, |label| objective.pairs_on(label))),
            (Aggregate::TimeToZero, _) => (Recall::Trend, Vec::new()),
            (it, _) if it.reads_unix_time() => (Recall::LastTime, digests(labels, |it| series.outlasts_process(it))),
            // A wrong guess is only doubt here, so another host may follow too.
            _ => (Recall::Nothing, digests(labels, |it| series.outlasts_process(it) && !name::is_of_a_process(it))),
        };
        let members = self.members.get_or_insert_default();
        members.recall = recall;
        let sides = bound.sides;
        members.insert(slot, Member { sides, labels, first_seen: now, awaited_since: now, points: VecDeque::new() });
    }

    /// Whether it is a Unix time that stands, however long its sender is silent.
    pub fn holds_time(&self, slot: StreamSlot) -> bool {
        let series = || &self.streams[slot.stream as usize].series[slot.series as usize];
        self.members().is_some_and(|it| it.recall == Recall::LastTime)
            && matches!(series().last, LastReport::Gauge(Some(_), _))
    }

    pub fn standing_times(&self) -> impl Iterator<Item = (StreamSlot, &Member)> {
        let all = self.members().into_iter().flat_map(|it| &it.all);
        all.filter(|(slot, _)| self.holds_time(**slot)).map(|(slot, member)| (*slot, member))
    }

    /// Whether the counters on one side of a quotient had senders of their own, which have all stopped.
    pub fn has_lost_a_side(&mut self) -> bool {
        let has_stopped = |stream: &Stream| {
            let is_overdue = stream.overdue_after().is_some_and(|it| self.heard_at.since(stream.heard_at) > it);
            stream.series.iter().any(Progress::is_running_total) && (is_overdue || !stream.has_periodic_series())
        };
        let has_borrowed = self.members().is_some_and(|it| !it.borrowed.counted.is_empty());
        let lacks_divisor =
            !has_borrowed && self.streams.iter().filter(|it| it.lacks_totals == Some(false)).all(has_stopped);
        // Once their series are forgotten, nothing else says that the dividend is not simply zero.
        let slots = self.members().into_iter().flat_map(|it| it.all.keys());
        let senders: Vec<_> = slots.map(|slot| &self.streams[slot.stream as usize]).collect();
        if !senders.is_empty() {
            let has_lost_dividend = senders.iter().all(|it| it.lacks_totals == Some(true) && has_stopped(it));
            self.members.get_or_insert_default().has_lost_dividend = has_lost_dividend;
        }
        let is_recent = |it: &Stream| self.heard_at.since(it.heard_at) < it.gone_after(self.window.length());
        if lacks_divisor && !self.streams.iter().any(|it| it.lacks_totals == Some(false) && is_recent(it)) {
            // A shorter hole is filled in. After this one, no window is whole that reaches back to now.
            self.counting_since = self.counting_since.max(self.end);
        }
        lacks_divisor || self.members().is_some_and(|it| it.has_lost_dividend)
    }

    /// The gauges that may be counted beside their own successors, since StatsD does not say when a process ends.
    ///
    /// Of gauges that are alike, two sets are known to have been there together: those heard since the newest came,
    /// and those that had come when the longest silent was last heard. The set with the larger sum is kept.
    pub fn doubled_gauges(&self, now: Time) -> HashSet<StreamSlot> {
        let mut alike = HashMap::<_, Vec<_>>::new();
        for (slot, member) in self.members().into_iter().flat_map(|it| &it.all) {
            let series = &self.streams[slot.stream as usize].series[slot.series as usize];
            alike.entry(&member.labels).or_default().push((*slot, member, series));
        }
        let mut doubled = HashSet::new();
        for all in alike.values() {
            let newest = all.iter().map(|(_, member, _)| member.first_seen).max().unwrap_or(now);
            let in_time = all.iter().filter(|(.., series)| !is_overdue(series, now));
            let all_heard_at = in_time.map(|(.., series)| series.heard_at).min().unwrap_or(now);
            let older = all.iter().filter(|(_, member, series)| member.is_followed(series, newest, now));
            let newer = all.iter().filter(|(_, it, series)| it.first_seen > all_heard_at || is_overdue(series, now));
            let size = |left_out: &Vec<&(_, _, &Progress)>| -> f64 {
                let value = |series: &Progress| if let LastReport::Gauge(it, _) = series.last { it } else { None };
                left_out.iter().filter_map(|(.., series)| value(series)).map(f64::abs).sum()
            };
            let [older, newer] = [older.collect(), newer.collect()];
            doubled.extend(if size(&newer) < size(&older) { newer } else { older }.iter().map(|(slot, ..)| *slot));
        }
        doubled
    }

    /// Ends the times of silent processes that others have followed. One that says 0 carries on where they were.
    pub fn follow_successions(&mut self, now: Time) {
        let mut newest = HashMap::<_, Time>::new();
        for (_, member) in self.standing_times() {
            let since = newest.entry(member.labels.clone()).or_insert(member.first_seen);
            *since = member.first_seen.max(*since);
        }
        let Some(members) = self.members.as_deref_mut().filter(|it| it.all.len() > newest.len()) else { return };
        let later = |a: Option<(Time, f64)>, b| a.into_iter().chain(b).max_by(|a: &(Time, f64), b| a.1.total_cmp(&b.1));
        let mut left = HashMap::new();
        for (slot, member) in &members.all {
            let stream = &mut self.streams[slot.stream as usize];
            let series = &mut stream.series[slot.series as usize];
            if newest.get(&member.labels).is_none_or(|since| !member.is_followed(series, *since, now)) {
                continue;
            }
            let (since, point) = left.entry(member.labels.clone()).or_insert((member.awaited_since, None));
            (*since, *point) = (member.awaited_since.min(*since), later(*point, member.points.back().copied()));
            let is_silent = series.interval().is_none() || is_overdue(series, now);
            // A push stands until its group is deleted. StatsD has nothing to delete, and no interval to miss.
            let has_ended = stream.framing == Framing::Datagrams || (is_silent && series.cadence != Cadence::Pushed);
            if let (LastReport::Gauge(value, _), true) = (&mut series.last, has_ended) {
                *value = None;
            }
        }
        for (slot, member) in &mut members.all {
            let says = self.streams[slot.stream as usize].series[slot.series as usize].last;
            if let (LastReport::Gauge(Some(..=0.0), _), Some((since, point))) = (says, left.get(&member.labels)) {
                member.awaited_since = member.awaited_since.min(*since);
                member.points = later(*point, member.points.back().copied()).into_iter().collect();
            }
        }
    }
}

saved_struct!(Members: recall, all, has_lost_dividend; borrowed);
saved_struct!(Member: sides, labels, first_seen, awaited_since, points);
saved_enum!(Recall: Nothing, LastTime, Trend);
