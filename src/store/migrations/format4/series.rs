//! Series and their senders.

use super::{each, list, slots, types as old};
use crate::engine::snapshot::*;
use crate::telemetry::SeriesId;

pub fn registry(old: old::Registry) -> (Registry, Slots<SeriesState>, Vec<(SeriesId, SeriesRef)>) {
    let by_id = each(&old.senders.slots, |(slot, sender)| (sender.id, *slot));
    let registry = Registry {
        senders: Senders { slots: slots(old.senders.slots, sender), by_id },
        dedup: Dedup {
            sets: slots(old.copies.sets, replica_set),
            by_id: list(old.copies.by_id),
            elected_by_target: list(old.copies.precedents),
        },
        waiting: old.waiting,
        declarations: each(old.declarations, |(name, (declared_type, unit))| (name, Family { declared_type, unit })),
        forgotten: old.forgotten,
        swept_at: old.swept_at,
        reviewed_at: old.reviewed_at,
        longest_window: old.longest_window,
    };
    let series_refs = each(old.routes, |(id, route)| (id, SeriesRef { series: route.series, part: route.part }));
    (registry, slots(old.series, series), series_refs)
}

fn sender(old: old::Sender) -> Sender {
    let old::Sender { id, pace, heard_at, gauges, seen_at, newest, previous, second, received } = old;
    Sender {
        id,
        intervals: IntervalEstimator { gaps: pace.gaps },
        heard_at,
        gauges,
        seen_at,
        newest,
        previous,
        second,
        received,
    }
}

fn replica_set(old: old::Set) -> ReplicaSet {
    let replicas = each(old.channels, |(name, series)| Replica { name, series });
    ReplicaSet {
        process: old.process,
        replicas,
        elected: old.followed,
        heard_at: old.heard_at,
        usual_interval: old.usual_interval,
    }
}

fn series(old: old::Tracked) -> SeriesState {
    let old::About { label, unit, protocol, first_seen, .. } = old.about;
    SeriesState {
        kind: old.kind,
        meta: SeriesMeta { label, unit, protocol, first_seen },
        sender: old.sender,
        replica_slots: old.seats.map(|seat| seat.map(|(set, replica)| ReplicaSlot { set, replica })),
        bindings: each(old.feeds, binding),
        histogram: old.assembly.map(histogram),
        seen_at: old.seen_at,
        delay: old.delay,
        window: old.window,
        is_returning: old.is_returning,
        is_standby: old.is_standing_by,
        has_increased: old.has_increased,
        newest: old.newest,
        intervals: IntervalEstimator { gaps: old.pace.gaps },
        baselines: each(old.baselines, baseline),
        taken: old.taken,
        events: old.events,
    }
}

fn binding(old: old::Feed) -> GroupBinding {
    let role = match old.role {
        old::Role::Latest(cross_series) => SeriesRole::Latest(cross_series),
        old::Role::Observations => SeriesRole::Observations,
        old::Role::Events((total, marked, is_unclear)) => {
            SeriesRole::Events(Contribution { total, marked, is_unclear })
        }
    };
    let destination = match old.place {
        old::Place::Window => Destination::Window,
        old::Place::Latest(slot) => Destination::Latest(slot),
        old::Place::Cohort(target, member) => Destination::TargetWatermark(target, member),
    };
    GroupBinding { role, objective: old.watch, group: old.group, destination, scale: old.scale }
}

fn histogram(old: old::Assembly) -> ClassicHistogram {
    ClassicHistogram {
        parts: each(old.parts, |(part, is_awaited)| PartSlot { part, is_awaited }),
        edges: old.edges,
        pending: each(old.frames, |old::Frame { time, start, received_at, values }| PendingPoint {
            time,
            start,
            received_at,
            values,
        }),
        completed_to: old.completed_to,
        grown_at: old.grown_at,
    }
}

fn baseline(old::Baseline { start, time, count, sum, min, max, buckets: kept }: old::Baseline) -> Baseline {
    Baseline { start, time, count, sum, min, max, buckets: buckets(kept) }
}

pub fn buckets(old::KeptBuckets { edges, counts }: old::KeptBuckets) -> Buckets {
    Buckets { edges, counts }
}
