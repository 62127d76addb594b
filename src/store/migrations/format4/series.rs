//! Series and their senders.

use hashbrown::{HashMap, HashSet};

use super::timeline::Timelines;
use super::{each, list, types as old};
use crate::engine::snapshot::*;
use crate::telemetry::{SeriesId, Time};

/// The part of the head, and the other parts.
pub fn registry(old: old::Registry, timelines: &Timelines) -> (Registry, Vec<Part>) {
    let feeding: HashSet<_> = timelines.senders().collect();
    let senders = each(old.senders.slots, |(slot, old)| (slot, sender(old, feeding.contains(&slot))));
    let set_ids: HashMap<_, _> = old.copies.by_id.into_iter().map(|(id, set)| (set, id)).collect();
    let sets = old.copies.sets.into_iter().filter_map(|(set, old)| Some((set, replica_set(*set_ids.get(&set)?, old))));
    // A series that may also be a part of a histogram has its sample's id, and one of its own.
    let routes = list(old.routes);
    let ids: HashSet<_> = routes.iter().map(|(id, _)| *id).collect();
    let own = routes.iter().filter(|(id, route)| route.part.is_none() && !ids.contains(&id.with_code(0)));
    let own: HashMap<_, _> = own.filter_map(|(id, route)| Some((route.series? as usize, *id))).collect();
    let id_of = |index| own.get(&index).copied().unwrap_or_default();
    let all = each(old.series, |(index, old)| (index, series(id_of(index), old, index, timelines)));
    let parts = vec![
        Part::new(SENDERS, 0, &senders),
        Part::new(REPLICA_SETS, 0, &list(sets)),
        Part::new(SERIES, 0, &all),
        Part::new(FORGOTTEN_SERIES, 0, &old.forgotten),
    ];
    let registry = Registry {
        declarations: each(old.declarations, |(name, (declared_type, unit))| (name, Family { declared_type, unit })),
        elected_by_target: list(old.copies.precedents),
        swept_at: old.swept_at,
        reviewed_at: old.reviewed_at,
        longest_window: old.longest_window,
    };
    (registry, parts)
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
        declarations: Vec::new(),
    }
}

fn replica_set(id: SeriesId, old: old::Set) -> ReplicaSet {
    let replicas = each(old.channels, |(name, series)| Replica { name, series });
    ReplicaSet {
        id,
        process: old.process,
        replicas,
        elected: old.followed,
        heard_at: old.heard_at,
        usual_interval: old.usual_interval,
    }
}

fn series(id: SeriesId, old: old::Tracked, index: usize, timelines: &Timelines) -> SeriesState {
    let old::About { label, unit, protocol, first_seen, .. } = old.about;
    SeriesState {
        id,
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
        baselines: CumulativeState {
            let_go_until: 0,
            baselines: each(old.baselines, baseline),
            trend: Trend { rises: 0, falls: 0 },
        },
        taken: old.taken,
        family: 0,
    }
}

fn binding(slot: StreamSlot, old: old::Feed) -> GroupBinding {
    let role = match old.role {
        old::Role::Latest(cross_series) => SeriesRole::Latest(cross_series),
        old::Role::Observations => SeriesRole::Observations,
        old::Role::Events((total, marked, is_unclear)) => {
            SeriesRole::Events(Contribution { total, marked, is_unclear, has_labels: Some(true) })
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
