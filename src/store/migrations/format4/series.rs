//! Series and their senders.

use hashbrown::HashSet;

use super::timeline::Timelines;
use super::{each, list, slots, types as old};
use crate::engine::snapshot::*;
use crate::telemetry::{SeriesId, Time};

pub fn registry(
    old: old::Registry,
    timelines: &Timelines,
) -> (Registry, Slots<SeriesState>, Vec<(SeriesId, SeriesRef)>) {
    let by_id = each(&old.senders.slots, |(slot, sender)| (sender.id, *slot));
    let feeding: HashSet<_> = timelines.senders().collect();
    let registry = Registry {
        senders: Senders {
            slots: each(old.senders.slots, |(slot, old)| (slot, sender(old, feeding.contains(&slot)))),
            by_id,
        },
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
    (registry, each(old.series, |(index, old)| (index, series(old, index, timelines))), series_refs)
}

fn sender(old: old::Sender, is_feeding: bool) -> Sender {
    let old::Sender { id, pace, heard_at, gauges, seen_at, newest, previous, second, received } = old;
    let membership = is_feeding.then(|| Membership {
        name: Box::default(),
        service: id.digest(),
        joined_at: Time::MIN,
        successor: None,
        pipeline: None,
    });
    let heartbeats = [heard_at, Time::MIN].map(|time| Heartbeat { stamped: time, arrived: time });
    Sender {
        id,
        intervals: IntervalEstimator { gaps: pace.gaps },
        heartbeats,
        standing: Standing::Reporting,
        membership,
        series: gauges,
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

fn series(old: old::Tracked, index: usize, timelines: &Timelines) -> SeriesState {
    let old::About { label, unit, protocol, first_seen, .. } = old.about;
    SeriesState {
        kind: old.kind,
        meta: SeriesMeta { label, unit, protocol, first_seen },
        sender: old.sender,
        replica_slots: old.seats.map(|seat| seat.map(|(set, replica)| ReplicaSlot { set, replica })),
        bindings: each(old.feeds, |feed| binding(timelines.slot(index, feed.watch), feed)),
        histogram: old.assembly.map(histogram),
        seen_at: old.seen_at,
        window: old.window,
        is_returning: old.is_returning,
        is_standby: old.is_standing_by,
        has_increased: old.has_increased,
        is_left_out: false,
        sequence: Sequence { newest: old.newest },
        intervals: IntervalEstimator { gaps: old.pace.gaps },
        baselines: each(old.baselines, baseline),
        taken: old.taken,
        events: old.events,
    }
}

fn binding(slot: StreamSlot, old: old::Feed) -> GroupBinding {
    let role = match old.role {
        old::Role::Latest(cross_series) => SeriesRole::Latest(cross_series),
        old::Role::Observations => SeriesRole::Observations,
        old::Role::Events((total, marked, is_unclear)) => {
            SeriesRole::Events(Contribution { total, marked, is_unclear })
        }
    };
    GroupBinding { role, objective: old.watch, group: old.group, slot, scale: old.scale }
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
