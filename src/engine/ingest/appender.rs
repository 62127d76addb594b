//! The connections from series to the groups that they feed.

use std::time::Duration;

use serde_json::json;
use smallvec::SmallVec;

use super::outcome::SampleOutcome;
use crate::engine::evaluate::ObjectiveState;
use crate::engine::evidence::attribution::Recent;
use crate::engine::plan::limits::{Limit, MAX_GROUP_VALUE_BYTES, MAX_LABELS, Overflow};
use crate::engine::plan::{CompiledObjective, Plan};
use crate::engine::snapshot::{Save, saved_enum, saved_struct};
use crate::engine::types::DropReason;
use crate::engine::watermark::cohort::TargetWatermark;
use crate::engine::window::Slice;
use crate::engine::window::event_counts::EventCounts;
use crate::engine::window::gauges::LastValue;
use crate::engine::window::increase::Increase;
use crate::engine::window::units::Converter;
use crate::objective::{Aggregate, Contribution, CrossSeries, Measure, Mismatch, SeriesRole};
use crate::telemetry::unit::Scale;
use crate::telemetry::{Protocol, REPLICA_LABELS, Sample, SenderId, Series, SeriesId, Time};

#[derive(Clone, Copy, Debug)]
pub struct GroupBinding {
    pub role: SeriesRole,
    pub objective: usize,
    pub group: usize,
    destination: Destination,
    scale: Scale,
    pub recent: Recent,
    /// Whether its last point had bad events.
    was_bad: bool,
}

#[derive(Clone, Copy, Debug)]
enum Destination {
    /// It adds straight to the group's window.
    Window,
    /// Its slot among the group's latest values.
    Latest(usize),
    /// Its target's watermark, and its slot among the members.
    TargetWatermark(SeriesId, usize),
}

pub type GroupBindings = SmallVec<[GroupBinding; 1]>;

pub struct Connection {
    pub bindings: GroupBindings,
    /// Whether a limit has kept the series from some other objective.
    pub is_partial: bool,
}

/// The objectives' side of ingestion.
pub struct Appender<'a> {
    pub plan: &'a Plan,
    pub objectives: &'a mut [ObjectiveState],
    /// The objectives that have had samples since they were last looked at.
    pub touched: &'a mut Vec<usize>,
    pub now: Time,
    pub running_since: Time,
}

impl<'a> Appender<'a> {
    /// Connects a series to every objective that takes it and is not in `bindings` yet. `others` is how
    /// many more series are kept.
    pub fn connect(
        &mut self,
        series: &Series,
        sender: SenderId,
        mut bindings: GroupBindings,
        others: usize,
    ) -> Result<Connection, SampleOutcome> {
        let mut is_partial = false;
        let limits = &self.plan.settings().limits;
        let mut outcome = SampleOutcome::Unmatched;
        for (index, bound) in self.plan.bind(series) {
            if bindings.iter().any(|binding| binding.objective == index) {
                continue;
            }
            let objective = self.plan.objectives()[index].objective();
            let state = &mut self.objectives[index];
            let matched = match bound {
                Ok(matched) => matched,
                Err(Mismatch::Refused(why)) => {
                    state.warnings.refuse(why, self.now);
                    outcome = SampleOutcome::Dropped(DropReason::Unusable);
                    continue;
                }
                Err(mismatch) => {
                    state.note_mismatch(objective, series, mismatch);
                    continue;
                }
            };
            let naming =
                ["job", "instance"].iter().chain(&REPLICA_LABELS).filter_map(|label| series.labels.get(*label));
            let is_oversized = series.labels.len() > MAX_LABELS
                || matched.group.values().chain(naming).any(|value| value.len() > MAX_GROUP_VALUE_BYTES);
            let limit = is_oversized.then_some(Limit::Labels).or((others >= limits.series).then_some(Limit::Series));
            if let Some(limit) = limit.or_else(|| state.limit_for(&matched.group, limits)) {
                state.warnings.overflow = Some(Overflow { limit, at: self.now });
                state.loaded_at = self.now;
                is_partial = true;
                continue;
            }
            let group =
                state.connect(&self.plan.objectives()[index], &matched, self.plan.is_quiet(&matched.group), sender);
            let destination = match matched.role {
                SeriesRole::Latest(_) => {
                    state.samples(group).map_or(Destination::Window, |it| Destination::Latest(it.gauges.add()))
                }
                SeriesRole::Events(contribution)
                    if objective.is_ratio() && series.protocol == Protocol::RemoteWrite =>
                {
                    let id = series.target_digest();
                    let marks_good = self.plan.objectives()[index].marks_good;
                    let watermark = state.watermarks.entry(id).or_insert_with(|| TargetWatermark::new(self.now));
                    Destination::TargetWatermark(id, watermark.join(contribution.marked.is_some() == marks_good))
                }
                _ => Destination::Window,
            };
            bindings.push(GroupBinding {
                role: matched.role,
                objective: index,
                group,
                destination,
                scale: matched.scale,
                recent: Recent::default(),
                was_bad: false,
            });
        }
        match (bindings.is_empty(), is_partial) {
            (true, true) => Err(SampleOutcome::Dropped(DropReason::Limit)),
            (true, false) => Err(outcome),
            (false, _) => Ok(Connection { bindings, is_partial }),
        }
    }

    /// Lets objectives that nothing feeds note how near a series comes to their selectors. That only
    /// serves `explain`, so it tries no more than `allowance` of them. Returns how many it tried.
    pub fn note_near_misses(&mut self, series: &Series, allowance: usize) -> usize {
        let selective = self.plan.selective(series);
        for &index in selective.iter().take(allowance) {
            let compiled = &self.plan.objectives()[index];
            let state = &mut self.objectives[index];
            if let Some(Err(mismatch)) = (!state.is_fed()).then(|| compiled.bind(series)) {
                state.note_mismatch(compiled.objective(), series, mismatch);
            }
        }
        selective.len().min(allowance)
    }

    /// The same for all series that would be connected, and suspected, in the same way.
    pub fn digest_of_bindings(&self, series: &Series) -> SeriesId {
        let bindings = self.plan.bind(series).filter_map(|(index, bound)| Some((index, bound.ok()?)));
        let start = self.plan.shareable(series).fold(SeriesId::default(), |id, (label, value)| id.with(label, value));
        bindings.fold(start.with("__name__", &series.name), |id, (index, matched)| {
            // In their saved forms, because the digest is saved too.
            let how = json!([matched.role.save(), matched.scale.save(), matched.group, matched.note]);
            id.with(&json!(self.objectives[index].id).to_string(), &how.to_string())
        })
    }

    pub fn disconnect(&mut self, binding: &GroupBinding) {
        let state = &mut self.objectives[binding.objective];
        match binding.destination {
            Destination::Window => {}
            Destination::Latest(slot) => {
                if let Some(samples) = state.samples(binding.group) {
                    samples.gauges.remove(slot);
                }
            }
            Destination::TargetWatermark(id, member) => {
                if let Some(watermark) = state.watermarks.get_mut(&id) {
                    watermark.leave(member);
                }
            }
        }
        state.disconnect(binding.group);
    }

    /// Since when the longest-standing of these objectives has taken every series meant for it.
    pub fn loaded_at(&self, bindings: &[GroupBinding]) -> Time {
        bindings.iter().map(|binding| self.objectives[binding.objective].loaded_at).min().unwrap_or(self.now)
    }

    pub fn window_of(&self, binding: &GroupBinding) -> Duration {
        self.compiled(binding).window
    }

    /// The limits, in the series' own unit, that its buckets must decide.
    pub fn source_limits(&self, binding: &GroupBinding) -> impl Iterator<Item = f64> + use<'a> {
        let limits = if binding.role == SeriesRole::Observations && self.keeps_shape(binding) {
            self.converter(binding).limits
        } else {
            &[]
        };
        let scale = binding.scale.inverse();
        limits.iter().map(move |limit| scale.exactly(*limit))
    }

    pub fn set_latest(&mut self, binding: &GroupBinding, mut latest: LastValue) -> Result<(), DropReason> {
        let Destination::Latest(slot) = binding.destination else { return Err(DropReason::Unusable) };
        latest.value = latest.value.map(|value| self.converter(binding).value(value));
        self.objectives[binding.objective]
            .samples(binding.group)
            .ok_or(DropReason::Unusable)?
            .gauges
            .set(slot, latest)?;
        self.slice(binding, latest.time).ok_or(DropReason::Late)?.points += 1.0;
        Ok(())
    }

    pub fn set_interval(&mut self, binding: &GroupBinding, usual: Option<Duration>) {
        if let (Destination::Latest(slot), Some(usual)) = (binding.destination, usual) {
            let state = &mut self.objectives[binding.objective];
            state.usual_interval = Some(usual);
            if let Some(samples) = state.samples(binding.group) {
                samples.gauges.set_interval(slot, usual);
            }
        }
    }

    /// The series has stopped: at `time` by its own word, or as far as can be told.
    pub fn end(&mut self, binding: &GroupBinding, time: Option<Time>) {
        let state = &mut self.objectives[binding.objective];
        match binding.destination {
            Destination::Window => {}
            Destination::Latest(slot) => {
                if let Some(samples) = state.samples(binding.group) {
                    samples.gauges.end(slot, time);
                }
            }
            Destination::TargetWatermark(id, member) => {
                if let Some(watermark) = state.watermarks.get_mut(&id) {
                    watermark.end(member);
                }
            }
        }
    }

    /// Adds one raw value to a distribution.
    pub fn observe(&mut self, binding: &mut GroupBinding, time: Time, value: f64, weight: f64) {
        let converter = self.converter(binding);
        let keeps_shape = self.keeps_shape(binding);
        let Some(slice) = self.slice(binding, time) else { return };
        let value = converter.value(value);
        slice.observe(value, weight, keeps_shape.then_some(converter.limits));
        self.count(binding, EventCounts::of_value(value, weight, self.compiled(binding).target));
    }

    /// Adds what a counter or histogram has counted. Without an increase, it only shows that the series reports.
    pub fn add(
        &mut self,
        binding: &mut GroupBinding,
        time: Time,
        increase: Option<&Increase<'_>>,
        usual_interval: Option<Duration>,
        is_cumulative: bool,
    ) {
        let converter = self.converter(binding);
        let compiled = self.compiled(binding);
        let ahead = time.since(self.now);
        let increase = increase.filter(|increase| increase.min_window <= compiled.window);
        if increase.is_none()
            && let Some(samples) = self.objectives[binding.objective].samples(binding.group)
        {
            samples.note_baseline(time.min(self.now));
        }
        let (Some(slice), Some(increase)) = (self.slice(binding, time), increase) else { return };
        slice.cover(increase.from - ahead, time - ahead, usual_interval);
        let events = match binding.role {
            SeriesRole::Events(contribution) => {
                let mut counted = Slice::default();
                counted.add_events(contribution, &increase.data, binding.scale);
                slice.add_counted(&counted);
                if compiled.has_two_sides {
                    let interval = is_cumulative.then(|| usual_interval.unwrap_or(time.since(increase.from)));
                    self.objectives[binding.objective].group(binding.group).budget.join.note(
                        contribution.total.is_some(),
                        time,
                        interval,
                    );
                }
                if compiled.is_ratio { EventCounts::of_counted(&counted, compiled.marks_good) } else { return }
            }
            SeriesRole::Observations if compiled.aggregate != Aggregate::Mean && increase.data.buckets.is_empty() => {
                return slice.unbucketed += increase.data.count;
            }
            SeriesRole::Observations => slice.add_histogram(increase, converter, compiled.target),
            SeriesRole::Latest(_) => return,
        };
        self.count(binding, events);
    }

    /// Events that wait for the rest of their scrape reach the budget when they reach the window.
    #[inline]
    fn count(&mut self, binding: &mut GroupBinding, events: EventCounts) {
        binding.recent.add(events, self.now, self.window_of(binding));
        binding.was_bad = events.least_bad > 0.0;
        if let Destination::Window = binding.destination {
            self.objectives[binding.objective].group(binding.group).budget.pending += events;
        }
    }

    /// Follows a point, and keeps the traces of its bad events. Where `good` is another metric, no event is known to be bad.
    #[inline]
    pub fn note_exemplars(&mut self, binding: &mut GroupBinding, sample: Sample<'_>) {
        if !std::mem::take(&mut binding.was_bad) || self.compiled(binding).objective().source.marks_another_metric() {
            return;
        }
        let converter = self.converter(binding);
        let compiled = self.compiled(binding);
        for exemplar in
            sample.exemplars().filter(|it| compiled.is_ratio || !compiled.target.holds(converter.value(it.value)))
        {
            self.objectives[binding.objective].group(binding.group).evidence.note_trace(exemplar.trace_id, self.now);
        }
    }

    fn compiled(&self, binding: &GroupBinding) -> &'a CompiledObjective {
        &self.plan.objectives()[binding.objective]
    }

    fn keeps_shape(&self, binding: &GroupBinding) -> bool {
        matches!(self.compiled(binding).aggregate, Aggregate::Percentile(_))
    }

    fn converter(&self, binding: &GroupBinding) -> Converter<'a> {
        Converter { scale: binding.scale, limits: &self.compiled(binding).limits }
    }

    /// The slice for a sample, unless it is older than the window. One from just ahead counts as now.
    fn slice(&mut self, binding: &GroupBinding, time: Time) -> Option<&mut Slice> {
        if time.min(self.now) <= self.now - self.window_of(binding) {
            return None;
        }
        let state = &mut self.objectives[binding.objective];
        if !std::mem::replace(&mut state.is_touched, true) {
            self.touched.push(binding.objective);
        }
        match binding.destination {
            Destination::TargetWatermark(id, member) => {
                Some(state.watermarks.get_mut(&id)?.slice(member, binding.group, time, self.now))
            }
            _ => state.slice(binding.group, time.min(self.now)),
        }
    }
}

saved_struct!(GroupBinding: role, objective, group, destination, scale; recent, was_bad);
saved_enum!(Destination: Window, Latest(slot), TargetWatermark(target, member));
saved_enum!(SeriesRole: Latest(cross_series), Observations, Events(contribution));
saved_enum!(CrossSeries: Worst, Sum, Between);
saved_struct!(Contribution: total, marked, is_unclear);
saved_enum!(Measure: Amount, MinusAmount, Count, UpTo(edge), Zeros, Ones);
