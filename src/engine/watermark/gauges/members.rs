//! What is known of each gauge besides its value, where that value is only the start of what is judged.

use std::collections::VecDeque;
use std::time::Duration;

use hashbrown::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::engine::senders::interval::overdue_after;
use crate::engine::snapshot::{saved_enum, saved_struct};
use crate::engine::watermark::progress::{Cadence, LastReport};
use crate::engine::watermark::{StreamSlot, Timeline};
use crate::engine::window::Slice;
use crate::objective::{Aggregate, Objective};
use crate::telemetry::{Labels, Time, name};

/// Digests of labels and their values, in the order of the former.
pub type LabelDigests = Vec<(u64, u64)>;

#[derive(Clone, Debug, Default)]
pub struct Members {
    recall: Recall,
    all: HashMap<StreamSlot, Member>,
    pub borrowed: Divisors,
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
    pub first_seen: Time,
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

pub fn digests(labels: &Labels, keeps: impl Fn(&str, &str) -> bool) -> LabelDigests {
    let kept = labels.iter().filter(|(label, value)| !value.is_empty() && keeps(label, value));
    let mut digests: Vec<_> = kept.map(|(label, value)| (digest(label), digest(value))).collect();
    digests.sort_unstable();
    digests
}

/// The next run of a job is another process, but two hosts are two jobs. A pod's or container's host is itself.
fn outlasts_process(label: &str, value: &str, labels: &Labels) -> bool {
    match label {
        "host" | "host_name" | "hostname" => !["k8s_pod_name", "pod", "container_id"]
            .iter()
            .filter_map(|it| labels.get(*it))
            .any(|it| it.starts_with(value)),
        "uid" | "pod_template_hash" => false,
        _ => {
            !name::is_of_a_process(label)
                && !["process_", "k8s_job_", "k8s_pod_", "k8s_replicaset_"].iter().any(|it| label.starts_with(it))
        }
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
        self.members.get_or_insert_default().borrowed = divisors;
    }

    pub fn enrol(&mut self, slot: StreamSlot, objective: &Objective, (labels, sides): (&Labels, [bool; 2]), now: Time) {
        let (recall, labels) = match objective.aggregate {
            Aggregate::Quotient => (Recall::Nothing, digests(labels, |label, _| objective.pairs_on(label))),
            Aggregate::TimeToZero => (Recall::Trend, Vec::new()),
            _ => (Recall::LastTime, digests(labels, |label, value| outlasts_process(label, value, labels))),
        };
        let members = self.members.get_or_insert_default();
        members.recall = recall;
        members.insert(slot, Member { sides, labels, first_seen: now, points: VecDeque::new() });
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

    /// Ends the times of silent processes that others have followed. One that has no time yet takes over theirs.
    pub fn follow_successions(&mut self, now: Time) {
        let mut newest = HashMap::<_, Time>::new();
        for (_, member) in self.standing_times() {
            let since = newest.entry(member.labels.clone()).or_insert(member.first_seen);
            *since = member.first_seen.max(*since);
        }
        let Some(members) = self.members.as_deref_mut().filter(|it| it.all.len() > newest.len()) else { return };
        let mut left = HashMap::<_, (Time, f64)>::new();
        for (slot, member) in &members.all {
            let series = &mut self.streams[slot.stream as usize].series[slot.series as usize];
            let is_silent = series.interval().is_none_or(|it| now.since(series.heard_at) > overdue_after(it));
            let is_followed = newest.get(&member.labels).is_some_and(|since| *since > series.heard_at);
            let is_pushed = series.cadence == Cadence::Pushed;
            let LastReport::Gauge(value, _) = &mut series.last else { continue };
            value.take_if(|_| is_silent && is_followed && !is_pushed);
            if let (None, Some(point)) = (value, member.points.back()) {
                let latest = left.entry(member.labels.clone()).or_insert(*point);
                *latest = if point.1 > latest.1 { *point } else { *latest };
            }
        }
        for member in members.all.values_mut().filter(|it| it.points.is_empty()) {
            member.points.extend(left.get(&member.labels));
        }
    }
}

saved_struct!(Members: recall, all; borrowed);
saved_struct!(Member: sides, labels, first_seen, points);
saved_enum!(Recall: Nothing, LastTime, Trend);
