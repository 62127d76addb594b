//! The connections from series to the groups that they feed.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::cumulative_to_delta::Increase;
use super::outcome::Fate;
use crate::engine::DropReason;
use crate::engine::evaluate::objective::Watch;
use crate::engine::evidence::Recent;
use crate::engine::plan::limits::{Limit, MAX_GROUP_VALUE_BYTES, MAX_LABELS, Overflow};
use crate::engine::plan::{Entry, Plan};
use crate::engine::watermark::cohort::Cohort;
use crate::engine::window::Slice;
use crate::engine::window::event_counts::Events;
use crate::engine::window::gauges::Latest;
use crate::engine::window::units::Converter;
use crate::objective::{Aggregate, Mismatch, SeriesRole};
use crate::telemetry::unit::Scale;
use crate::telemetry::{Protocol, REPLICA_LABELS, Sample, SenderId, Series, SeriesId, Time};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Feed {
    pub role: SeriesRole,
    pub watch: usize,
    pub group: usize,
    place: Place,
    scale: Scale,
    #[serde(skip)]
    pub recent: Recent,
    /// Whether its last point had bad events.
    #[serde(skip)]
    was_bad: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Place {
    /// It adds straight to the group's window.
    Window,
    /// Its slot among the group's latest values.
    Latest(usize),
    /// Its cohort, and its slot among the members.
    Cohort(SeriesId, usize),
}

pub type Feeds = SmallVec<[Feed; 1]>;

pub struct Connection {
    pub feeds: Feeds,
    /// Whether a limit has kept the series from some other objective.
    pub is_partial: bool,
}

/// The objectives' side of ingestion.
pub struct Feeding<'a> {
    pub plan: &'a Plan,
    pub watches: &'a mut [Watch],
    /// The watches that have had samples since they were last looked at.
    pub touched: &'a mut Vec<usize>,
    pub now: Time,
    pub running_since: Time,
}

impl<'a> Feeding<'a> {
    /// Connects a series to every objective that takes it and is not in `feeds` yet. `others` is how
    /// many more series are kept.
    pub fn connect(
        &mut self,
        series: &Series,
        sender: SenderId,
        mut feeds: Feeds,
        others: usize,
    ) -> Result<Connection, Fate> {
        let (mut is_partial, limits) = (false, &self.plan.settings().limits);
        let mut fate = Fate::Unmatched;
        for (index, bound) in self.plan.bind(series) {
            if feeds.iter().any(|feed| feed.watch == index) {
                continue;
            }
            let (objective, watch) = (self.plan.entries()[index].objective(), &mut self.watches[index]);
            let binding = match bound {
                Ok(binding) => binding,
                Err(Mismatch::Refused(why)) => {
                    watch.notes.refuse(why, self.now);
                    fate = Fate::Dropped(DropReason::Unusable);
                    continue;
                }
                Err(mismatch) => {
                    watch.note_mismatch(objective, series, mismatch);
                    continue;
                }
            };
            let naming =
                ["job", "instance"].iter().chain(&REPLICA_LABELS).filter_map(|label| series.labels.get(*label));
            let is_oversized = series.labels.len() > MAX_LABELS
                || binding.group.values().chain(naming).any(|value| value.len() > MAX_GROUP_VALUE_BYTES);
            let limit = is_oversized.then_some(Limit::Labels).or((others >= limits.series).then_some(Limit::Series));
            if let Some(limit) = limit.or_else(|| watch.limit_for(&binding.group, limits)) {
                (watch.notes.overflow, watch.loaded_at, is_partial) =
                    (Some(Overflow { limit, at: self.now }), self.now, true);
                continue;
            }
            let group = watch.connect(objective, &binding, self.plan.is_quiet(&binding.group), sender);
            let place = match binding.role {
                SeriesRole::Latest(_) => Place::Latest(watch.group(group).latest.add()),
                SeriesRole::Events(tally) if objective.is_ratio() && series.protocol == Protocol::RemoteWrite => {
                    let id = series.target_digest();
                    let marks_good = self.plan.entries()[index].marks_good;
                    let cohort = watch.cohorts.entry(id).or_insert_with(|| Cohort::new(self.now));
                    Place::Cohort(id, cohort.join(tally.marked.is_some() == marks_good))
                }
                _ => Place::Window,
            };
            feeds.push(Feed {
                role: binding.role,
                watch: index,
                group,
                place,
                scale: binding.scale,
                recent: Recent::default(),
                was_bad: false,
            });
        }
        match (feeds.is_empty(), is_partial) {
            (true, true) => Err(Fate::Dropped(DropReason::Limit)),
            (true, false) => Err(fate),
            (false, _) => Ok(Connection { feeds, is_partial }),
        }
    }

    /// Lets objectives that nothing feeds note how near a series comes to their selectors. That only
    /// serves `explain`, so it tries no more than `allowance` of them. Returns how many it tried.
    pub fn note_near_misses(&mut self, series: &Series, allowance: usize) -> usize {
        let selective = self.plan.selective(series);
        for &index in selective.iter().take(allowance) {
            let (entry, watch) = (&self.plan.entries()[index], &mut self.watches[index]);
            if let Some(Err(mismatch)) = (!watch.is_fed()).then(|| entry.bind(series)) {
                watch.note_mismatch(entry.objective(), series, mismatch);
            }
        }
        selective.len().min(allowance)
    }

    /// The same for all series that would be connected, and suspected, in the same way.
    pub fn digest_of_bindings(&self, series: &Series) -> SeriesId {
        let bindings = self.plan.bind(series).filter_map(|(index, bound)| Some((index, bound.ok()?)));
        let start = self.plan.shareable(series).fold(SeriesId::default(), |id, (label, value)| id.with(label, value));
        bindings.fold(start.with("__name__", &series.name), |id, (index, binding)| {
            id.with(&self.watches[index].purpose.subject, &format!("{binding:?}"))
        })
    }

    pub fn disconnect(&mut self, feed: &Feed) {
        let watch = &mut self.watches[feed.watch];
        match feed.place {
            Place::Window => {}
            Place::Latest(slot) => watch.group(feed.group).latest.remove(slot),
            Place::Cohort(id, member) => watch.cohorts.get_mut(&id).into_iter().for_each(|cohort| cohort.leave(member)),
        }
        watch.group(feed.group).disconnect();
        watch.series -= 1;
    }

    /// Since when the longest-standing of these objectives has taken every series meant for it.
    pub fn loaded_at(&self, feeds: &[Feed]) -> Time {
        feeds.iter().map(|feed| self.watches[feed.watch].loaded_at).min().unwrap_or(self.now)
    }

    pub fn window_of(&self, feed: &Feed) -> Duration {
        self.entry(feed).window
    }

    /// The limits, in the series' own unit, that its buckets must decide.
    pub fn source_limits(&self, feed: &Feed) -> impl Iterator<Item = f64> + use<'a> {
        let limits = if feed.role == SeriesRole::Observations && self.keeps_shape(feed) {
            self.converter(feed).limits
        } else {
            &[]
        };
        let scale = feed.scale.inverse();
        limits.iter().map(move |limit| scale.exactly(*limit))
    }

    pub fn set_latest(&mut self, feed: &Feed, mut latest: Latest) -> Result<(), DropReason> {
        let Place::Latest(slot) = feed.place else { return Err(DropReason::Unusable) };
        latest.value = latest.value.map(|value| self.converter(feed).value(value));
        self.watches[feed.watch].group(feed.group).latest.set(slot, latest)?;
        self.slice(feed, latest.time).ok_or(DropReason::Late)?.points += 1.0;
        Ok(())
    }

    pub fn set_pace(&mut self, feed: &Feed, usual: Option<Duration>) {
        if let (Place::Latest(slot), Some(usual)) = (feed.place, usual) {
            let watch = &mut self.watches[feed.watch];
            watch.usual_interval = Some(usual);
            watch.group(feed.group).latest.set_pace(slot, usual);
        }
    }

    /// The series has stopped: at `time` by its own word, or as far as can be told.
    pub fn end(&mut self, feed: &Feed, time: Option<Time>) {
        let watch = &mut self.watches[feed.watch];
        match feed.place {
            Place::Window => {}
            Place::Latest(slot) => watch.group(feed.group).latest.end(slot, time),
            Place::Cohort(id, member) => watch.cohorts.get_mut(&id).into_iter().for_each(|cohort| cohort.end(member)),
        }
    }

    /// Adds one raw value to a distribution.
    pub fn observe(&mut self, feed: &mut Feed, time: Time, value: f64, weight: f64) {
        let (converter, keeps_shape) = (self.converter(feed), self.keeps_shape(feed));
        let Some(slice) = self.slice(feed, time) else { return };
        let value = converter.value(value);
        slice.observe(value, weight, keeps_shape.then_some(converter.limits));
        self.count(feed, Events::of_value(value, weight, self.entry(feed).target));
    }

    /// Adds what a counter or histogram has counted. Without an increase, it only shows that the series reports.
    pub fn add(
        &mut self,
        feed: &mut Feed,
        time: Time,
        increase: Option<&Increase<'_>>,
        usual_interval: Option<Duration>,
        is_cumulative: bool,
    ) {
        let (converter, entry) = (self.converter(feed), self.entry(feed));
        let ahead = time.since(self.now);
        let increase = increase.filter(|increase| increase.reach <= entry.window);
        if increase.is_none() {
            self.watches[feed.watch].group(feed.group).note_baseline(time.min(self.now));
        }
        let (Some(slice), Some(increase)) = (self.slice(feed, time), increase) else { return };
        slice.cover(increase.from - ahead, time - ahead, usual_interval);
        let events = match feed.role {
            SeriesRole::Events(tally) => {
                let mut tallied = Slice::default();
                tallied.tally(tally, &increase.data, feed.scale);
                slice.add_tallied(&tallied);
                if entry.has_two_sides {
                    let interval = is_cumulative.then(|| usual_interval.unwrap_or(time.since(increase.from)));
                    self.watches[feed.watch].group(feed.group).budget.pairing.note(
                        tally.total.is_some(),
                        time,
                        interval,
                    );
                }
                if entry.is_ratio { Events::of_tallied(&tallied, entry.marks_good) } else { return }
            }
            SeriesRole::Observations if entry.aggregate != Aggregate::Mean && increase.data.buckets.is_empty() => {
                return slice.unbucketed += increase.data.count;
            }
            SeriesRole::Observations => slice.add_histogram(increase, converter, entry.target),
            SeriesRole::Latest(_) => return,
        };
        self.count(feed, events);
    }

    /// A cohort's events reach the budget when they reach the window.
    #[inline]
    fn count(&mut self, feed: &mut Feed, events: Events) {
        feed.recent.add(events, self.now, self.window_of(feed));
        feed.was_bad = events.least_bad > 0.0;
        if let Place::Window = feed.place {
            self.watches[feed.watch].group(feed.group).budget.pending += events;
        }
    }

    /// Follows a point, and keeps the traces of its bad events. Where `good` is another metric, no event is known to be bad.
    #[inline]
    pub fn note_exemplars(&mut self, feed: &mut Feed, sample: Sample<'_>) {
        if !std::mem::take(&mut feed.was_bad) || self.entry(feed).objective().source.marks_another_metric() {
            return;
        }
        let (converter, entry) = (self.converter(feed), self.entry(feed));
        for exemplar in sample.exemplars().filter(|it| entry.is_ratio || !entry.target.holds(converter.value(it.value)))
        {
            self.watches[feed.watch].group(feed.group).clues.note_trace(exemplar.trace_id, self.now);
        }
    }

    fn entry(&self, feed: &Feed) -> &'a Entry {
        &self.plan.entries()[feed.watch]
    }

    fn keeps_shape(&self, feed: &Feed) -> bool {
        matches!(self.entry(feed).aggregate, Aggregate::Percentile(_))
    }

    fn converter(&self, feed: &Feed) -> Converter<'a> {
        Converter { scale: feed.scale, limits: &self.entry(feed).limits }
    }

    /// The slice for a sample, unless it is older than the window. One from just ahead counts as now.
    fn slice(&mut self, feed: &Feed, time: Time) -> Option<&mut Slice> {
        if time.min(self.now) <= self.now - self.window_of(feed) {
            return None;
        }
        let watch = &mut self.watches[feed.watch];
        if !std::mem::replace(&mut watch.is_touched, true) {
            self.touched.push(feed.watch);
        }
        match feed.place {
            Place::Cohort(id, member) => Some(watch.cohorts.get_mut(&id)?.slice(member, feed.group, time, self.now)),
            _ => Some(watch.slice(feed.group, time.min(self.now))),
        }
    }
}
