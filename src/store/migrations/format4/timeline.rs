//! Format 4 followed the wall clock, and had no streams. They are worked out from its series.

use std::time::Duration;

use hashbrown::HashMap;

use super::types as old;
use crate::engine::snapshot::*;
use crate::telemetry::{SeriesId, Time};

/// The indexes of an objective and of its group.
type GroupIndex = (usize, usize);

#[derive(Default)]
pub struct Timelines {
    streams: HashMap<GroupIndex, Streams>,
    /// By the indexes of a series and of its objective.
    slots: HashMap<(usize, usize), (u32, u32)>,
}

#[derive(Default)]
struct Streams {
    all: Vec<Stream>,
    by_sender: HashMap<StreamId, usize>,
    by_target: HashMap<SeriesId, usize>,
}

impl Streams {
    fn of(&mut self, sender: usize, is_of_events: bool, framing: Framing, pace: &old::Pace) -> usize {
        *self.by_sender.entry((sender, (is_of_events, 0))).or_insert_with(|| {
            self.all.push(Stream {
                sender,
                framing,
                is_of_events,
                lane: 0,
                export_interval: Duration::ZERO,
                lacks_totals: None,
                series: Vec::new(),
                free_slots: Vec::new(),
                periodic: 0,
                clock: StreamClock {
                    shift: 0,
                    steady_lag: 0,
                    usual_delay: Duration::ZERO,
                    deliveries: IntervalEstimator { gaps: [0; 3] },
                },
                watermark: Time::MIN,
                newest: Time::MIN,
                pending: Vec::new(),
                reports: IntervalEstimator { gaps: pace.gaps },
                heard_at: Time::MIN,
                silent_since: Time::MIN,
                changed_at: Time::MIN,
                leads: [Duration::ZERO; 2],
                writer_interval_millis: 0,
                writer_lag_millis: 0,
                writer_lag_at: 0,
                pause_seconds: 0,
                busy_since: 0,
            });
            self.all.len() - 1
        })
    }
}

impl Timelines {
    pub fn of(registry: &old::Registry, watches: &[old::Watch]) -> Self {
        let mut timelines = Self::default();
        for (index, series) in &registry.series {
            for feed in &series.feeds {
                let group = watches.get(feed.watch).and_then(|watch| watch.groups.get(&feed.group));
                let latest = if let old::Place::Latest(slot) = feed.place {
                    group.and_then(|it| it.latest.get(&slot))
                } else {
                    None
                };
                let progress = progress(series, latest);
                let framing = match series.about.protocol {
                    Protocol::Otlp => Framing::Split,
                    Protocol::RemoteWrite | Protocol::K6RemoteWrite => Framing::Sharded,
                    Protocol::Scrape | Protocol::Push | Protocol::Recording => Framing::Whole,
                    Protocol::Statsd => Framing::Datagrams,
                };
                let streams = timelines.streams.entry((feed.watch, feed.group)).or_default();
                let slot =
                    streams.of(series.sender, matches!(progress.cadence, Cadence::Events), framing, &series.pace);
                if let (old::Place::Cohort(target, _), false) = (&feed.place, series.is_standing_by) {
                    streams.by_target.insert(*target, slot);
                }
                let stream = &mut streams.all[slot];
                if matches!(progress.attendance, Attendance::Awaited) {
                    stream.periodic += usize::from(matches!(progress.cadence, Cadence::Periodic));
                    stream.watermark = stream.watermark.max(progress.reached);
                    stream.newest = stream.watermark;
                    stream.heard_at = stream.heard_at.max(progress.heard_at);
                    stream.silent_since = stream.heard_at;
                }
                timelines.slots.insert((*index, feed.watch), (slot as u32, stream.series.len() as u32));
                stream.series.push(progress);
            }
        }
        // A count read 0 while a sender that had once reported it still reported anything.
        let by_id: HashMap<_, _> =
            registry.senders.slots.iter().map(|(slot, sender)| (sender.id, (*slot, &sender.pace))).collect();
        for (objective, watch) in watches.iter().enumerate() {
            for (index, group) in watch.groups.iter().filter(|(_, group)| group.series == 0) {
                for (sender, pace) in group.senders.iter().filter_map(|id| by_id.get(id)) {
                    timelines.streams.entry((objective, *index)).or_default().of(*sender, false, Framing::Split, pace);
                }
            }
        }
        timelines
    }

    pub fn add_pending(&mut self, group: GroupIndex, target: SeriesId, report: PendingReport) {
        if let Some(Streams { all, by_target, .. }) = self.streams.get_mut(&group)
            && let Some(stream) = by_target.get(&target)
        {
            all[*stream].pending.push(report);
        }
    }

    pub fn slot(&self, series: usize, objective: usize) -> StreamSlot {
        let (stream, series) = self.slots[&(series, objective)];
        StreamSlot { stream, series }
    }

    pub fn senders(&self) -> impl Iterator<Item = usize> {
        self.streams.values().flat_map(|streams| streams.all.iter().map(|stream| stream.sender))
    }

    pub fn take(
        &mut self,
        group: GroupIndex,
        window: Window,
        last_data: Option<Time>,
        counting_since: Option<Time>,
    ) -> Timeline {
        let Streams { mut all, by_sender, .. } = self.streams.remove(&group).unwrap_or_default();
        let end = window.slices.iter().map(|slice| slice.newest).max().or(last_data);
        for stream in &mut all {
            stream.pending.sort_by_key(|report| report.time);
            stream.watermark = stream.watermark.min(end.unwrap_or(Time::MIN));
        }
        Timeline {
            window,
            by_sender: by_sender.into_iter().collect(),
            end,
            heard_at: all.iter().map(|stream| stream.heard_at).max().unwrap_or(Time::MIN),
            usual_silence: None,
            last_data,
            counting_since,
            heard_since: Time::MIN,
            catching_up_since: None,
            updates: Vec::new(),
            corrections: Corrections { list: Vec::new() },
            unplaced: Vec::new(),
            first_heard_at: Some(Time::MIN),
            catch_up: None,
            sampling: None,
            summaries: None,
            members: None,
            pushed: all
                .iter()
                .flat_map(|stream| &stream.series)
                .filter(|it| matches!(it.cadence, Cadence::Pushed))
                .count(),
            streams: all.into_iter().enumerate().collect(),
        }
    }
}

fn progress(series: &old::Tracked, latest: Option<&old::Latest>) -> Progress {
    let cadence = match series.kind {
        Kind::Measurements | Kind::Increments | Kind::Flags | Kind::UntypedEvents => Cadence::Events,
        Kind::DeltaCounter | Kind::DeltaHistogram | Kind::DeltaUpDown => Cadence::Delta,
        _ if latest.is_some_and(|it| it.is_pushed) => Cadence::Pushed,
        _ => Cadence::Periodic,
    };
    let is_live = series.newest.is_some() && !series.is_standing_by && latest.is_none_or(|it| it.value.is_some());
    Progress {
        cadence,
        attendance: if is_live { Attendance::Awaited } else { Attendance::Absent },
        reached: series.newest.map_or(Time::MIN, |newest| newest.min(series.seen_at)),
        heard_at: series.seen_at,
        interval_millis: series.pace.gaps[0],
        last: match latest {
            Some(latest) => LastReport::Gauge(latest.value, latest.placed_at),
            None => LastReport::Counted(LastSeen { seconds: 0.0, count: 0.0, sum: 0.0, parts: [0.0; 6] }),
        },
    }
}
