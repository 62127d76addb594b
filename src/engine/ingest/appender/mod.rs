//! Adding a series' points to the groups that it feeds.

pub mod events;

use std::time::Duration;

use smallvec::SmallVec;

use super::binding::GroupBinding;
use super::event_ids::EventIds;
use crate::engine::clock::EngineClock;
use crate::engine::evaluate::ObjectiveState;
use crate::engine::evidence::loss::LossCause;
use crate::engine::group::samples::SampleData;
use crate::engine::journal::Journal;
use crate::engine::pages::Pages;
use crate::engine::plan::room::Room;
use crate::engine::plan::{CompiledObjective, Plan};
use crate::engine::types::DropReason;
use crate::engine::watermark::append::{Arrival, Placement};
use crate::engine::watermark::last_seen::LastSeen;
use crate::engine::window::Slice;
use crate::engine::window::event_counts::EventCounts;
use crate::engine::window::guess::Guessed;
use crate::engine::window::increase::Increase;
use crate::engine::window::units::Converter;
use crate::objective::{Aggregate, SeriesRole};
use crate::telemetry::{Handover, Sample, Time};

/// The objectives' side of ingestion.
pub struct Appender<'a> {
    pub plan: &'a Plan,
    pub objectives: &'a mut Pages<ObjectiveState>,
    pub journal: &'a mut Journal,
    pub event_ids: &'a mut EventIds,
    pub room: &'a mut Room,
    /// The objectives that have had bad events since they were last looked at.
    pub touched: &'a mut Vec<usize>,
    /// The objectives in which the last point had bad events.
    pub had_bad_events: SmallVec<[usize; 8]>,
    /// Whether the last point was part of a backlog.
    pub was_backlog: bool,
    /// Its time in the last group that it was put in, and by how much it raised a count there.
    pub placed: (Time, f64),
    pub handover: Option<Handover>,
    pub clock: EngineClock,
    /// The engine's time.
    pub now: Time,
}

impl<'a> Appender<'a> {
    /// Since when the longest-standing of these objectives has taken every series meant for it.
    pub fn loaded_at(&self, bindings: &[GroupBinding]) -> Time {
        bindings.iter().map(|binding| self.objectives[binding.objective].loaded_at).min().unwrap_or(self.now)
    }

    #[inline]
    pub fn is_in_breach(&self, binding: &GroupBinding) -> bool {
        self.objectives[binding.objective].is_in_breach(binding.group)
    }

    pub fn window_of(&self, binding: &GroupBinding) -> Duration {
        self.plan.objectives()[binding.objective].window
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

    /// Gives a point its time in its group.
    #[inline]
    fn place(
        &mut self,
        binding: &mut GroupBinding,
        arrival: Arrival,
    ) -> Result<(&mut SampleData, Placement), DropReason> {
        let window = self.window_of(binding);
        let group = self.objectives[binding.objective].group(binding.group);
        group.presence.has_ever_been_fed = true;
        let samples = group.data.samples().ok_or(DropReason::Unusable)?;
        let placement = samples.timeline.place(&mut binding.slot, arrival, window);
        let placement = if self.handover == Some(Handover::First) { placement.without_gap() } else { placement };
        self.was_backlog |= placement.is_backlog;
        self.placed = (placement.time, 0.0);
        Ok((samples, placement))
    }

    pub fn set_latest(&mut self, binding: &mut GroupBinding, arrival: Arrival, value: f64) -> Result<(), DropReason> {
        let compiled = self.compiled(binding);
        let value = self.converter(binding).value(value);
        let (samples, placement) = self.place(binding, arrival)?;
        samples.timeline.queue_gauge(binding.slot, placement.time, Some(value));
        let may_wait = samples.is_combined(compiled.objective())
            || compiled.aggregate == Aggregate::Quotient
            || samples.timeline.has_counted_summaries();
        samples.timeline.append(placement, None, may_wait, compiled, |slice| {
            slice.points += 1.0;
            None
        });
        self.note_fresh(binding, EventCounts::of_value(value, 1.0, compiled.target));
        outcome(placement)
    }

    /// The series has stopped, by its own word or as far as can be told.
    pub fn end(&mut self, binding: &GroupBinding) {
        if let Some(samples) = self.objectives[binding.objective].samples(binding.group) {
            samples.timeline.end_series(binding.slot, self.now);
        }
    }

    /// A copy of the series takes over.
    pub fn hand_over(&mut self, binding: &GroupBinding) {
        if let Some(samples) = self.objectives[binding.objective].samples(binding.group) {
            samples.timeline.hand_over(binding.slot, self.now);
        }
    }

    /// Adds one raw value to a distribution.
    pub fn observe(
        &mut self,
        binding: &mut GroupBinding,
        arrival: Arrival,
        value: f64,
        weight: f64,
    ) -> Result<(), DropReason> {
        let compiled = self.compiled(binding);
        let limits = self.keeps_shape(binding).then_some(&*compiled.limits);
        let value = self.converter(binding).value(value);
        let events = EventCounts::of_value(value, weight, compiled.target);
        let (samples, placement) = self.place(binding, arrival)?;
        samples.timeline.append(placement, None, compiled.needs_whole_reports, compiled, |slice| {
            slice.observe(value, weight, limits);
            slice.unbooked += events;
            Some(LastSeen::of_value(value, weight, compiled))
        });
        self.note_events(binding, events, placement.is_late);
        outcome(placement)
    }

    /// Adds what a counter or histogram has counted up to `stamped`. Without an increase, it only shows that the series reports.
    #[inline]
    pub fn add(
        &mut self,
        binding: &mut GroupBinding,
        stamped: Time,
        arrival: Arrival,
        increase: Option<&Increase<'_>>,
        is_cumulative: bool,
    ) -> Result<(), DropReason> {
        let compiled = self.compiled(binding);
        let converter = self.converter(binding);
        let (samples, placement) = self.place(binding, arrival)?;
        // A delta's interval is its own, so that the order in which deltas come changes no rate.
        let interval = arrival.interval.filter(|_| is_cumulative);
        let mut covers = increase.map(|it| stamped.since(it.from));
        let mut min_window = increase.map_or(Duration::MAX, |it| it.min_window);
        // A clock that leaps makes a gap that never was.
        if let Some(since_last) =
            placement.since_last.filter(|_| placement.is_held_back || increase.is_some_and(|it| it.is_continuation))
        {
            covers = covers.min(Some(since_last.max(arrival.interval.unwrap_or_default())));
            min_window = min_window.min(since_last.saturating_sub(interval.unwrap_or_default()));
        }
        let mut events = EventCounts::default();
        let mut add = |slice: &mut Slice, increase: &Increase<'_>| {
            slice.cover(placement.time - covers.unwrap_or_default(), placement.time, interval);
            let mut seen;
            (events, seen) = add_increase(slice, increase, binding.role, converter, compiled);
            if let Some(guessed @ Guessed { guess, .. }) = increase.guessed {
                let rest = guessed.rest(*increase);
                let (more, more_seen) = add_increase(slice.guessing(*guess), &rest, binding.role, converter, compiled);
                events += guess.booked(more);
                seen = seen + more_seen * f64::from(guess.is_likely());
            }
            slice.unbooked += events;
            seen
        };
        let Some(increase) = increase.filter(|_| min_window <= compiled.window) else {
            // Nothing says how many of a long gap's events lie in the window, but all lie in the budget.
            if let Some(increase) = increase.filter(|it| it.is_continuation && !compiled.has_two_sides) {
                add(&mut Slice::default(), increase);
                samples.timeline.add_unplaced(placement.time - covers.unwrap_or_default(), events);
            }
            samples.timeline.note_resumption(placement.time);
            samples.timeline.append(placement, None, compiled.needs_whole_reports, compiled, |_| None);
            if placement.since_last.is_some() && samples.timeline.is_catching_up() {
                self.note_loss(binding, LossCause::MissedTotals);
            }
            return outcome(placement);
        };
        samples
            .timeline
            .append(placement, covers, compiled.needs_whole_reports, compiled, |slice| Some(add(slice, increase)));
        self.placed.1 = increase.highest_count();
        if let (SeriesRole::Events(contribution), true) = (binding.role, compiled.has_two_sides) {
            let join = &mut self.objectives[binding.objective].group(binding.group).budget.join;
            join.note(contribution.total.is_some(), placement.time, interval.or(covers).filter(|_| is_cumulative));
        }
        if compiled.is_count_or_rate && compiled.target.is_upper_limit() {
            self.note_fresh(binding, EventCounts::of_value(f64::INFINITY, increase.data.count, compiled.target));
        }
        self.note_events(binding, events, placement.is_late);
        outcome(placement)
    }

    /// Follows a point of a histogram or summary, whose quantiles have as much say as its count rises.
    #[inline]
    pub fn note_count(&mut self, binding: &GroupBinding, family: u64, has_buckets: bool) {
        let has_quantiles = self.compiled(binding).aggregate != Aggregate::Mean;
        if binding.role == SeriesRole::Observations
            && let Some(samples) = self.objectives[binding.objective].samples(binding.group).filter(|_| has_quantiles)
        {
            samples.timeline.note_count(family, self.placed, has_buckets);
        }
    }

    pub fn note_writers(&mut self, binding: &GroupBinding, interval: Option<Duration>, lag: Option<Duration>) {
        if let Some(samples) = self.objectives[binding.objective].samples(binding.group) {
            samples.timeline.note_writers(binding.slot, interval, lag);
        }
    }

    pub fn note_quantile(&mut self, binding: &GroupBinding, family: u64, quantile: f64) {
        let is_chosen = self.compiled(binding).objective().source.selects_quantile();
        if let Some(samples) = self.objectives[binding.objective].samples(binding.group).filter(|_| !is_chosen) {
            samples.timeline.add_quantile(binding.slot, family, quantile);
        }
    }

    /// Lists the objective for a look before the next evaluation, if what has come since the last misses its target.
    #[inline]
    fn note_fresh(&mut self, binding: &GroupBinding, events: EventCounts) {
        let compiled = self.compiled(binding);
        let state = &mut self.objectives[binding.objective];
        if state.group(binding.group).may_newly_breach(events, compiled)
            && !std::mem::replace(&mut state.is_touched, true)
        {
            self.touched.push(binding.objective);
        }
    }

    /// Follows `place`, whose time the events have.
    #[inline]
    fn note_events(&mut self, binding: &mut GroupBinding, events: EventCounts, is_late: bool) {
        let compiled = &self.plan.objectives()[binding.objective];
        if !is_late {
            binding.recent.add(events, self.placed.0, compiled.window);
        }
        // A quotient's events are only for canaries: it may be of bytes or seconds.
        if compiled.aggregate != Aggregate::Quotient {
            self.note_fresh(binding, events);
            if events.least_bad > 0.0 {
                self.had_bad_events.push(binding.objective);
            }
        }
    }

    /// Follows a point, and keeps the traces of its bad events. Where `good` is another metric, no event is known to be bad.
    #[inline]
    pub fn note_exemplars(&mut self, binding: &mut GroupBinding, sample: Sample<'_>) {
        if !self.had_bad_events.contains(&binding.objective)
            || self.compiled(binding).objective().source.marks_another_metric()
        {
            return;
        }
        let converter = self.converter(binding);
        let compiled = self.compiled(binding);
        let is_known_bad = compiled.is_ratio || compiled.attribute != 0;
        for exemplar in
            sample.exemplars().filter(|it| is_known_bad || !compiled.target.holds(converter.value(it.value)))
        {
            self.objectives[binding.objective].group(binding.group).evidence.note_trace(exemplar.trace_id, self.now);
        }
    }

    pub fn compiled(&self, binding: &GroupBinding) -> &'a CompiledObjective {
        let compiled = &self.plan.objectives()[binding.objective];
        match compiled.has_overrides() {
            true => self.objectives[binding.objective].group_at(binding.group).limits(compiled),
            false => compiled,
        }
    }

    #[inline]
    pub fn attribute_of(&self, binding: &GroupBinding) -> u32 {
        self.plan.objectives()[binding.objective].attribute
    }

    /// Whether one of its groups takes a series for a Unix time that still stands.
    pub fn holds_time(&self, bindings: &[GroupBinding]) -> bool {
        bindings.iter().filter(|it| self.plan.objectives()[it.objective].aggregate.reads_unix_time()).any(|it| {
            let samples = self.objectives[it.objective].group_at(it.group).data.sampled();
            samples.is_some_and(|samples| samples.timeline.holds_time(it.slot))
        })
    }

    fn keeps_shape(&self, binding: &GroupBinding) -> bool {
        matches!(self.compiled(binding).aggregate, Aggregate::Percentile(_))
    }

    fn converter(&self, binding: &GroupBinding) -> Converter<'a> {
        Converter { scale: binding.scale, limits: &self.compiled(binding).limits }
    }
}

fn outcome(placement: Placement) -> Result<(), DropReason> {
    if placement.is_late { Err(DropReason::Late) } else { Ok(()) }
}

/// Returns its events, as the budget counts them and as a later gap would be filled.
#[inline]
fn add_increase(
    slice: &mut Slice,
    increase: &Increase<'_>,
    role: SeriesRole,
    converter: Converter<'_>,
    compiled: &CompiledObjective,
) -> (EventCounts, LastSeen) {
    let data = &increase.data;
    match role {
        SeriesRole::Events(contribution) => {
            let mut counted = Slice::default();
            counted.add_events(contribution, data, converter.scale);
            slice.add_counted(&counted);
            let events = if compiled.is_ratio {
                EventCounts::of_counted(&counted, compiled.marks_good)
            } else if compiled.aggregate == Aggregate::Quotient {
                EventCounts::of_counted(&counted, compiled.target.operator.is_above())
            } else {
                EventCounts::default()
            };
            (events, LastSeen::of_counted(&counted))
        }
        SeriesRole::Observations if compiled.aggregate != Aggregate::Mean && data.buckets.is_empty() => {
            slice.unbucketed += data.count;
            Default::default()
        }
        SeriesRole::Observations => {
            let mut events = EventCounts::default();
            let mut seen =
                LastSeen::of_totals(data.count, data.sum.map_or(f64::NAN, |sum| converter.scale.roughly(sum)));
            slice.add_histogram(increase, converter, |bucket| {
                events += EventCounts::of_bucket(bucket, compiled.target);
                seen.add_bucket(bucket, compiled);
            });
            (events, seen)
        }
        SeriesRole::Latest(_) => Default::default(),
    }
}
