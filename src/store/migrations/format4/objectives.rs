//! Objectives and their groups.

use anyhow::Result;

use super::timeline::Timelines;
use super::{each, identify, list, series, types as old};
use crate::engine::snapshot::*;

pub fn objective(old: old::Watch, index: usize, timelines: &mut Timelines) -> Result<ObjectiveState> {
    let (id, fingerprint) = identify(old.purpose)?;
    let old::Notes { overflow, refusals, doubles, unclear, closest } = old.notes;
    for (target, cohort) in old.cohorts {
        for waiting in cohort.waiting {
            timelines.add_pending((index, waiting.group), target, pending_report(waiting, &fingerprint.events));
        }
    }
    let groups = each(old.groups, |(slot, old)| (slot, group(old, (index, slot), &fingerprint.events, timelines)));
    Ok(ObjectiveState {
        id,
        loaded_at: old.loaded_at,
        series: old.series,
        groups,
        fingerprint,
        warnings: Warnings {
            // Format 4 took every series to have its labels.
            labelled: [0, old.series],
            overflow: overflow.map(|(limit, at)| Overflow { limit, at }),
            refusals: list(refusals),
            duplicate_sources: list(doubles),
            unclear,
            closest,
            fed_at: Default::default(),
        },
        bucket_unit: old.bucket_unit,
        idle_budgets: idle_budgets(old.resting),
    })
}

/// Increases that waited for the rest of their scrape were in no window and no budget yet.
fn pending_report(
    old::Waiting { time, slice: waiting, since, .. }: old::Waiting,
    source: &EventSource,
) -> PendingReport {
    let least_bad = if source.marks_good { waiting.sum - waiting.marked - waiting.unclear } else { waiting.marked };
    let most_bad = least_bad + waiting.unclear;
    let unbooked = EventCounts { total: waiting.sum, bad: most_bad, least_bad, most_bad };
    PendingReport { time, arrived: since, slice: Some(Slice { unbooked, ..slice(waiting) }) }
}

fn group(old: old::Group, index: (usize, usize), source: &EventSource, timelines: &mut Timelines) -> Group {
    let window = Window { slice_length: old.window.slice_length, slices: each(old.window.slices, slice) };
    let samples = SampleData {
        timeline: timelines.take(index, window, old.last_data, old.counting_since),
        series: old.series,
        cross_series: (!old.latest.is_empty()).then_some(old.pooling),
        has_observed_series: old.has_observed_series,
        has_counted_series: !old.senders.is_empty(),
        has_marked_series: old.has_marked_series,
        has_separate_marked_series: false,
        has_only_fractions: None,
        untyped: None,
    };
    Group {
        labels: list(old.labels),
        parent: old.parent,
        past: None,
        presence: Presence {
            is_shown: old.is_shown,
            has_ever_been_fed: old.has_ever_been_fed,
            has_had_series: old.has_had_series,
            is_dead: false,
            orphaned: old.orphaned,
        },
        data: if source.is_from_backend {
            GroupData::Backend(BackendData { last_data: old.last_data, is_stalled: false, is_no_fraction: false })
        } else {
            GroupData::Samples(samples)
        },
        verdict: if let old::Reading::Measured(measured) = old.verdict.reading {
            Some(measurement(measured))
        } else {
            None
        },
        alert: GroupAlert {
            alarm: alarm(old.alarm),
            since: old.alert_since,
            notified: old.told,
            breached: Vec::new(),
            is_remeasured: false,
            tally: None,
        },
        budget: budget(old.budget),
        evidence: EvidenceLog {
            baselines: old.clues.calm,
            traces: old.clues.traces,
            found: old.evidence.map(evidence),
        },
        refilling_until: Some(old.refilling_until),
        loss: None,
    }
}

fn slice(old: old::Slice) -> Slice {
    let old::Slice { until, newest, points, count, sum, marked, unclear, unbucketed, is_exponential, .. } = old;
    let (from, to, total, increases, interval) = old.coverage;
    let (floor, ceiling, least, most, goes_negative) = old.extremes;
    Slice {
        until,
        newest,
        points,
        count,
        sum,
        marked,
        unclear,
        unbucketed,
        is_exponential,
        coverage: Coverage { from, to, total, increases, interval },
        extremes: Extremes { floor, ceiling, least, most, goes_negative },
        buckets: series::buckets(old.buckets),
        cells: Sketch {
            cells: each(old.cells, |(key, weight, min, max)| Cell { key, weight, min, max }),
            packed: None,
        },
        unbooked: EventCounts { total: 0.0, bad: 0.0, least_bad: 0.0, most_bad: 0.0 },
        guesses: None,
    }
}

fn measurement(old: old::Measured) -> Measurement {
    let insufficient = old.shortfall.map(|shortfall| match shortfall {
        old::Shortfall::Samples(assumed) => InsufficientReason::Samples(assumed.map(estimate)),
        old::Shortfall::Time | old::Shortfall::Series => InsufficientReason::Time,
        old::Shortfall::Schedule => InsufficientReason::Schedule,
    });
    Measurement { estimate: estimate(old.estimate), samples: old.samples, kind: old.basis, insufficient }
}

fn estimate(old::Estimate { value, low, high, overflows, is_exponential }: old::Estimate) -> Estimate {
    let bound = |(at, is_edge)| Bound { at, is_edge };
    Estimate { value, low: bound(low), high: bound(high), overflows, is_exponential }
}

fn alarm(old: old::Alarm) -> Alarm {
    let holds = Holds { warning: old.warning_hold, critical: old.critical_hold };
    let escalation = match old.announced {
        _ if old.was_critical => Escalation::Critical,
        old::Announced::Nothing => Escalation::Nothing,
        old::Announced::Undecided => Escalation::LastedUnproven,
        old::Announced::Proven => Escalation::Lasted,
    };
    let breach = match old.level {
        Some(level) => {
            AlertState::Firing(Firing { level, holds, clearing: old.clearing, warned_for: old.warned_for, escalation })
        }
        None if old.warning_hold.is_some() => AlertState::Pending(holds),
        None => AlertState::Inactive,
    };
    Alarm { breach, had_verdict: old.had_verdict, without_data: old.silence, reports_no_data: old.is_silent }
}

pub fn idle_budgets(old: old::Resting) -> IdleBudgets {
    IdleBudgets { by_group: each(old, |(labels, old)| (list(labels), budget(old))) }
}

fn budget(old: old::Budget) -> Budget {
    let counts = |old::Events { total, bad, least_bad, most_bad }| EventCounts { total, bad, least_bad, most_bad };
    let ring = |old::Ring { length, bins }| Ring {
        length,
        bins: each(bins, |(until, events, seconds)| Bin { until, events: counts(events), seconds }),
    };
    let old::Pairing { sides, waiting_since, lag, has_lapsed } = old.pairing;
    let sides = sides.map(|side| match side {
        old::Side::NeverSeen => SideState::NeverSeen,
        old::Side::Delta => SideState::Delta,
        old::Side::Come(time, interval) => SideState::Come(time, interval),
        old::Side::Awaited => SideState::Awaited,
    });
    Budget {
        pending: counts(old.pending),
        unrecorded: list(old.reached.zip(Some(counts(old.unrecorded)))),
        limit: old.limit,
        rings: each(old.rings, ring),
        join: GoodTotalJoin { sides, waiting_since, lag, has_lapsed },
        reached: old.reached,
    }
}

fn evidence(old: old::Evidence) -> Evidence {
    Evidence {
        found_at: None,
        cluster: None,
        worst_series: Vec::new(),
        suspects: each(old.suspects, |(label, value, traffic_share, bad_share)| Suspect {
            label,
            value,
            traffic_share,
            bad_share,
        }),
        new_version: old.new_version.map(|(version, first_seen)| NewVersion { version, first_seen }),
        value_before: old.value_before,
        trace_ids: old.trace_ids,
    }
}
