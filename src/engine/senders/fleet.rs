//! Senders seen together: which has taken another's place, and which pipeline has stalled.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use hashbrown::HashMap;

use super::interval::{DEADLINE, overdue_after};
use super::{Sender, Senders, Standing};
use crate::engine::clock::EngineClock;
use crate::engine::snapshot::saved_struct;
use crate::telemetry::{Protocol, SERVICE_LABELS, Series, SeriesId, Time};
use crate::text::printable;

/// In a rollout, how long a new sender may run beside the one that it replaces.
pub const LONGEST_OVERLAP: Duration = Duration::from_secs(120);
const USUAL_EXPORT_INTERVAL: Duration = Duration::from_secs(60);
const MAX_NAME_BYTES: usize = 120;

/// What is known of a sender that feeds an objective.
#[derive(Clone, Debug)]
pub struct Membership {
    pub name: Box<str>,
    service: SeriesId,
    joined_at: Time,
    /// The slot of the sender that has taken its place, and when that was found.
    pub successor: Option<(usize, Time)>,
    /// What carries its reports, if their absence matters to an alert.
    pipeline: Option<Box<str>>,
}

/// A pipeline that brings nothing from any of its senders.
#[derive(Clone, Debug)]
pub struct Stall {
    pub pipeline: String,
    pub senders: usize,
    pub behind_by: Duration,
    /// Whether the monitor has watched it for longer than its senders' interval. If not, it may be none, or over.
    pub is_proven: bool,
}

impl Sender {
    /// Notes that one of its series feeds an objective.
    pub fn join(&mut self, series: &Series, is_awaited: bool, now: Time) {
        let membership = self.membership.get_or_insert_with(|| {
            Box::new(Membership {
                name: Box::default(),
                service: SeriesId::default(),
                joined_at: now,
                successor: None,
                pipeline: None,
            })
        });
        // A migrated sender has no name yet either.
        if membership.name.is_empty() {
            let environment = SeriesId::default().with("environment", series.environment().unwrap_or_default());
            membership.service = SERVICE_LABELS
                .iter()
                .fold(environment, |id, label| id.with(label, series.label(label).unwrap_or_default()));
            membership.name = name_of(series);
        }
        if is_awaited && membership.pipeline.is_none() {
            membership.pipeline = pipeline_of(series);
        }
    }

    pub fn service(&self) -> Option<SeriesId> {
        self.membership.as_ref().map(|it| it.service)
    }

    fn is_removed(&self) -> bool {
        self.standing == Standing::Removed
    }

    pub fn has_ended_by(&self, time: Time) -> bool {
        self.is_removed() || time.since(self.heard_at()) > self.overdue_after()
    }

    pub(super) fn overdue_after(&self) -> Duration {
        self.intervals.usual().map_or(overdue_after(DEADLINE), overdue_after)
    }
}

fn clipped(text: &str) -> Box<str> {
    printable(&text[..text.floor_char_boundary(MAX_NAME_BYTES)]).into()
}

fn name_of(series: &Series) -> Box<str> {
    let names: [&[&str]; 2] = match series.protocol {
        Protocol::Statsd => [&["service", "job"], &["host", "instance", "container_id"]],
        _ => [&["job"], &["instance", "k8s_pod_name", "pod", "host_name"]],
    };
    let parts: Vec<_> = names.iter().filter_map(|labels| labels.iter().find_map(|label| series.label(label))).collect();
    if parts.is_empty() { "a sender without a name".into() } else { clipped(&parts.join("/")) }
}

fn pipeline_of(series: &Series) -> Option<Box<str>> {
    let origin = ["prometheus", "cluster"].iter().find_map(|label| series.label(label));
    match (series.protocol, origin) {
        _ if series.kind.is_events() => None,
        (Protocol::RemoteWrite, Some(origin)) => Some(clipped(&format!("remote write from {origin}"))),
        (Protocol::RemoteWrite | Protocol::Otlp, _) => Some(series.protocol.name().into()),
        _ => None,
    }
}

impl Senders {
    /// Pairs each sender that is overdue with a new one of its service, if there is one that still reports.
    pub fn note_replacements(&mut self, now: Time) {
        let members =
            || self.slots.iter().filter_map(|(slot, sender)| Some((slot, sender, sender.membership.as_deref()?)));
        let is_missed = |sender: &Sender| !sender.is_replaced() && sender.has_ended_by(now);
        let mut missed: Vec<_> = members().filter(|(_, sender, _)| is_missed(sender)).collect();
        if missed.is_empty() {
            return;
        }
        let mut candidates = HashMap::<_, Vec<_>>::new();
        for member in members().filter(|(_, sender, _)| !sender.is_replaced() && !is_missed(sender)) {
            candidates.entry(member.2.service).or_default().push(member);
        }
        for of_service in candidates.values_mut() {
            of_service.sort_by_key(|(.., it)| Reverse(it.joined_at));
        }
        // Those that are known to have gone choose first, and then the newest, which have the fewest to choose from.
        missed.sort_by_key(|(_, sender, _)| Reverse((sender.is_removed(), sender.heard_at())));
        let replaced = members().filter(|(_, sender, _)| sender.is_replaced());
        let mut predecessors: HashMap<_, _> =
            replaced.filter_map(|(slot, _, it)| Some((it.successor?.0, slot))).collect();
        let mut changes = Vec::new();
        for (slot, old, membership) in missed {
            let earliest = (membership.joined_at + old.overdue_after())
                .max(old.heard_at() - LONGEST_OVERLAP.max(old.overdue_after()));
            // After a stall of both, it proves nothing that the new one is back first.
            let has_outlasted =
                |new: &Sender| old.has_ended_by(new.heard_at()) && now.since(new.resumed_at) >= DEADLINE;
            // One that is only silent may be late, and gives way to one that is known to have gone.
            let is_free =
                |new| predecessors.get(new).is_none_or(|it| old.is_removed() && !self.slots[*it].is_removed());
            let mut new_enough =
                candidates.get(&membership.service).into_iter().flatten().take_while(|it| it.2.joined_at >= earliest);
            if let Some(&(new, ..)) = new_enough.find(|(slot, new, _)| has_outlasted(new) && is_free(slot)) {
                changes.extend(predecessors.insert(new, slot).map(|displaced| (displaced, None)));
                changes.push((slot, Some((new, now))));
            }
        }
        drop(candidates);
        for (slot, successor) in changes {
            if let Some(membership) = &mut self.slots[slot].membership {
                membership.successor = successor;
            }
        }
    }

    pub fn stalls(&self, clock: EngineClock) -> Vec<Stall> {
        let mut by_pipeline = BTreeMap::<&str, Vec<&Sender>>::new();
        for (_, sender) in self.slots.iter().filter(|(_, it)| !it.is_removed() && !it.is_replaced()) {
            if let Some(pipeline) = sender.membership.as_ref().and_then(|it| it.pipeline.as_deref()) {
                by_pipeline.entry(pipeline).or_default().push(sender);
            }
        }
        // A sender that has reported only once is taken to be like the slowest, and no quicker than `assumed`.
        let are_overdue = |senders: &[&Sender], assumed: Duration, silence: &dyn Fn(Time) -> Duration| {
            let slowest = senders.iter().filter_map(|it| it.intervals.usual()).fold(assumed, Duration::max);
            senders
                .iter()
                .all(|it| silence(it.seen_at) > overdue_after(it.intervals.usual().unwrap_or(slowest)) + DEADLINE)
        };
        // One silent OTLP sender is more likely to have stopped, which its own `no_data` says.
        by_pipeline.retain(|pipeline, senders| {
            are_overdue(senders, Duration::ZERO, &|time| clock.now().since(time))
                && (senders.len() > 1 || *pipeline != Protocol::Otlp.name())
        });
        let stall = |(pipeline, senders): (&str, Vec<&Sender>)| {
            let last_seen = senders.iter().map(|sender| sender.seen_at).max().unwrap_or(clock.now());
            let is_proven = senders.iter().any(|it| it.intervals.usual().is_some())
                && are_overdue(&senders, USUAL_EXPORT_INTERVAL, &|time| clock.waited_since(time));
            Stall {
                pipeline: pipeline.to_owned(),
                senders: senders.len(),
                behind_by: clock.now().since(last_seen),
                is_proven,
            }
        };
        by_pipeline.into_iter().map(stall).collect()
    }
}

saved_struct!(Membership: name, service, joined_at, successor, pipeline);
