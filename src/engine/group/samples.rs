//! What a group keeps of the samples that are sent to it, and the value that they give.

use std::ops::Range;
use std::time::Duration;

use hashbrown::{HashMap, HashSet};

use super::context::{EvalContext, Step};
use super::derived::DerivedGauges;
use super::untyped::Untyped;
use crate::engine::aggregate::estimate::{Estimate, Unknown};
use crate::engine::aggregate::{
    self, Aggregated, AggregationBuffers, Aggregator, InsufficientReason, Measurement, NoValueReason, ValueKind, units,
};
use crate::engine::clock::EngineClock;
use crate::engine::plan::CompiledObjective;
use crate::engine::senders::Senders;
use crate::engine::senders::interval::overdue_after;
use crate::engine::snapshot::saved_struct;
use crate::engine::watermark::doubt::Absence;
use crate::engine::watermark::summaries::Gauges;
use crate::engine::watermark::{StreamSlot, Timeline};
use crate::engine::window::event_counts::EventCounts;
use crate::engine::window::{Extremes, Slice};
use crate::objective::{Aggregate, Binding, Combine, CrossSeries, GoodOrBad, NoData, Objective, SeriesRole};
use crate::telemetry::Time;

#[derive(Clone, Debug)]
pub struct SampleData {
    pub timeline: Timeline,
    pub series: usize,
    /// How its gauges make one value, if it has any.
    pub cross_series: Option<CrossSeries>,
    has_observed_series: bool,
    pub has_counted_series: bool,
    pub has_marked_series: bool,
    /// Whether some marked events are not also counted, by the same points, among all events.
    pub has_separate_marked_series: bool,
    /// Once it has a series without a unit: whether all values so far have lain between 0 and 1.
    has_only_fractions: Option<bool>,
    /// While its gauges wait for a type, which may say that they are counters.
    pub untyped: Option<Box<Untyped>>,
    /// Where the present evaluation is taking the window's end.
    target: Option<Time>,
    /// What the slices gave when they last changed, and the time of the oldest.
    cached: Option<(Option<Time>, Aggregated)>,
}

impl SampleData {
    pub fn new(window: Duration) -> Self {
        Self {
            timeline: Timeline::new(window),
            series: 0,
            cross_series: None,
            has_observed_series: false,
            has_counted_series: false,
            has_marked_series: false,
            has_separate_marked_series: false,
            has_only_fractions: None,
            untyped: None,
            target: None,
            cached: None,
        }
    }

    pub fn take_limits(&mut self, limits: &[f64]) {
        self.cached = None;
        self.timeline.window.take_limits(limits);
    }

    pub fn connect(&mut self, binding: &Binding) {
        self.series += 1;
        if binding.unit.is_none() && !matches!(binding.role, SeriesRole::Events(_)) {
            self.has_only_fractions.get_or_insert(true);
        }
        match binding.role {
            SeriesRole::Latest(cross_series) => self.cross_series = Some(cross_series),
            SeriesRole::Events(contribution) => {
                self.has_counted_series = true;
                if contribution.marked.is_some() {
                    self.has_marked_series = true;
                    self.has_separate_marked_series |= contribution.total.is_none();
                }
            }
            SeriesRole::Observations => self.has_observed_series = true,
        }
    }

    /// The wall clock stands in for the data's where silence has a meaning.
    pub fn follows_clock(&self, objective: &Objective) -> bool {
        objective.no_data == NoData::Ok || self.timeline.has_pushed_gauges() || objective.aggregate.reads_unix_time()
    }

    /// Brings the watermarks up to date, and returns where the window is to end.
    pub fn prepare(&mut self, compiled: &CompiledObjective, context: &EvalContext<'_>) -> Option<Time> {
        let follows_clock = self.follows_clock(compiled.objective());
        self.timeline.prepare(compiled, context.senders, context.clock, follows_clock, context.is_final)
    }

    pub fn next_step(&mut self, compiled: &CompiledObjective, context: &EvalContext<'_>, is_first: bool) -> Step {
        let objective = compiled.objective();
        if is_first {
            self.target = self.prepare(compiled, context);
        }
        let is_scheduled = objective.period.is_some();
        if let Some(time) = self.target.filter(|_| !is_scheduled).and_then(|target| self.timeline.next_step(target)) {
            return Step { time, elapsed: self.timeline.step_to(time, false, context.clock), is_last: false };
        }
        let by_clock = Step { time: context.now, elapsed: context.elapsed, is_last: true };
        let Some(time) = self.target else { return by_clock };
        let elapsed = self.timeline.step_to(time, true, context.clock);
        match self.follows_clock(objective) {
            true => by_clock,
            false if is_scheduled => Step { time, ..by_clock },
            false => Step { time, elapsed, is_last: true },
        }
    }

    /// How long it may go without a report before it has no data.
    fn longest_silence(&self, compiled: &CompiledObjective) -> Duration {
        let usual = self.timeline.usual_silence().filter(|_| !self.timeline.has_pushed_gauges());
        compiled.window.max(usual.map_or(Duration::ZERO, overdue_after))
    }

    pub fn is_silent(&self, compiled: &CompiledObjective, context: &EvalContext<'_>) -> bool {
        if compiled.aggregate.reads_unix_time() && self.timeline.standing_times().next().is_some() {
            return false;
        }
        let heard_at = self.timeline.heard_at();
        context.now.since(heard_at) >= self.longest_silence(compiled)
            || self.timeline.awaits_old_backlog
            || self
                .pages_on_silence_after(compiled)
                .is_some_and(|length| context.clock.waited_since(heard_at) >= length)
    }

    /// Not before its interval is known, and has passed two and a half times.
    pub fn pages_on_silence_after(&self, compiled: &CompiledObjective) -> Option<Duration> {
        Some(compiled.objective().pages_on_silence_after()?.max(overdue_after(self.timeline.usual_silence()?)))
    }

    /// Whether it has missed two reports.
    pub fn is_overdue(&self, now: Time) -> bool {
        self.timeline.usual_silence().is_some_and(|usual| now.since(self.timeline.heard_at()) > overdue_after(usual))
    }

    pub fn is_reporting(&self, now: Time) -> bool {
        self.timeline.usual_silence().is_some() && !self.is_overdue(now)
    }

    /// A window that drained while its senders still reported was idle before they went.
    pub fn absence(&self, compiled: &CompiledObjective, context: &EvalContext<'_>) -> Option<Absence> {
        if self.timeline.window.is_empty() {
            return Some(Absence::Idle);
        }
        let silence =
            self.longest_silence(compiled).min(self.pages_on_silence_after(compiled).unwrap_or(Duration::MAX));
        self.timeline.absence(context.senders, silence, context.now)
    }

    fn aggregator<'a>(
        &self,
        compiled: &'a CompiledObjective,
        min_samples: f64,
        buffers: &'a mut AggregationBuffers,
    ) -> Aggregator<'a> {
        Aggregator { compiled, min_samples, series: self.series, buffers }
    }

    pub fn aggregate_newest(
        &mut self,
        compiled: &CompiledObjective,
        step: Step,
        buffers: &mut AggregationBuffers,
    ) -> Aggregated {
        let (mut aggregator, borrowed) = (self.aggregator(compiled, 0.0, buffers), self.borrowed(true));
        let newest = self.timeline.window.newest(step.time - compiled.window..step.time);
        if borrowed.is_empty() { aggregator.read(newest) } else { aggregator.read(&[newest, &borrowed].concat()) }
    }

    /// Of the slices alone, after `span.start` and up to its end.
    pub fn aggregate_over(
        &mut self,
        compiled: &CompiledObjective,
        span: Range<Time>,
        min_samples: f64,
        buffers: &mut AggregationBuffers,
    ) -> Aggregated {
        match self.has_observed_series || self.has_counted_series {
            true => self.aggregator(compiled, min_samples, buffers).read(self.timeline.window.over(span)),
            false => Aggregated::Missing,
        }
    }

    /// The first reading: the data as it has been seen.
    pub fn aggregate(
        &mut self,
        compiled: &CompiledObjective,
        step: Step,
        context: &EvalContext<'_>,
        buffers: &mut AggregationBuffers,
    ) -> Aggregated {
        if compiled.aggregate.reads_unix_time() {
            self.timeline.follow_successions(context.now);
        } else if self.is_silent(compiled, context) || self.timeline.has_only_old_news() {
            return Aggregated::Missing;
        }
        if compiled.aggregate.is_derived() {
            return self.aggregate_derived(compiled, step, context, None, buffers);
        }
        let span = step.time - compiled.window..step.time;
        let oldest = self.timeline.window.next_after(span.start);
        if std::mem::take(&mut self.timeline.has_changed) || self.cached.is_some_and(|(known, _)| known != oldest) {
            self.cached = None;
        }
        let from_slices = match self.cached {
            Some((_, aggregated)) => aggregated,
            None => self.aggregate_over(compiled, span.clone(), compiled.objective().min_samples, buffers),
        };
        self.cached = Some((oldest, from_slices));
        let gauges = self.gauges(compiled, &span, context, None);
        if self.may_be_fractions(compiled) {
            let slices = self.timeline.window.over(span.clone()).iter().map(|slice| slice.extremes);
            let extremes = slices.fold(Extremes::default(), Extremes::merge);
            let pooled = if let Aggregated::Measured(it) = from_slices { Some(it.estimate.value) } else { None };
            let mut values =
                self.timeline.gauges(span.clone(), context.senders).map(|((_, value), _)| value).chain(pooled);
            self.has_only_fractions =
                Some(extremes.least >= 0.0 && extremes.most <= 1.0 && values.all(|it| (0.0..=1.0).contains(&it)));
        }
        let from_slices = match &gauges.observations {
            Some(summarised) => self.aggregate_with(compiled, &span, [summarised.clone()], buffers),
            None if from_slices == Aggregated::NoValue(NoValueReason::MoreMarkedThanTotal) => {
                let missing = self.totals_missing_by_chance(compiled, &span);
                self.aggregate_with(compiled, &span, missing, buffers)
            }
            None => from_slices,
        };
        self.untyped.take_if(|it| it.is_over(self.timeline.usual_silence().unwrap_or_default(), context.now));
        if let Some(untyped) = &mut self.untyped {
            untyped
                .review(self.timeline.gauges(span.clone(), context.senders).map(|(gauge, _)| gauge), compiled.target);
        }
        self.complete(compiled, span, gauges, from_slices)
    }

    /// `fill` makes it the second reading, and has what senders have not reported.
    fn aggregate_derived(
        &mut self,
        compiled: &CompiledObjective,
        step: Step,
        context: &EvalContext<'_>,
        fill: Option<Vec<Slice>>,
        buffers: &mut AggregationBuffers,
    ) -> Aggregated {
        let gauges = self.derived(compiled, step.time, (context.senders, context.clock));
        let gauges = DerivedGauges { with_lapsed: fill.is_some(), ..gauges };
        let (of_gauges, has_gauges) = (gauges.read(), gauges.has_any());
        let more = fill.into_iter().flatten().chain(self.borrowed(false));
        match (of_gauges, self.aggregate_with(compiled, &(step.time - compiled.window..step.time), more, buffers)) {
            (Aggregated::Missing, Aggregated::Missing) => Aggregated::Missing,
            (Aggregated::Missing, _) if has_gauges => Aggregated::NoValue(NoValueReason::MixedOperands),
            (Aggregated::Missing, _) if self.timeline.has_lost_a_side() => Aggregated::Missing,
            (Aggregated::Missing, Aggregated::Measured(measured))
                if self.has_watched_too_little(compiled, step.time - compiled.window) =>
            {
                Aggregated::Measured(Measurement { insufficient: Some(InsufficientReason::Time), ..measured })
            }
            (Aggregated::Missing, of_counters) => of_counters,
            (of_gauges, _) => of_gauges,
        }
    }

    /// `ended` makes it the second reading, which leaves those out and takes the ones that have lapsed.
    fn gauges(
        &mut self,
        compiled: &CompiledObjective,
        span: &Range<Time>,
        context: &EvalContext<'_>,
        ended: Option<&HashSet<StreamSlot>>,
    ) -> Gauges {
        if self.cross_series.is_none() {
            return Gauges::default();
        }
        let gauges = self.timeline.gauges(span.clone(), context.senders);
        let gauges = gauges.filter(|((slot, _), is_seen)| ended.map_or(*is_seen, |it| !it.contains(slot)));
        let gauges = gauges.map(|(gauge, _)| gauge).collect();
        self.timeline.sort_gauges(gauges, span, compiled.objective(), ended.is_some())
    }

    fn aggregate_with(
        &mut self,
        compiled: &CompiledObjective,
        span: &Range<Time>,
        more: impl IntoIterator<Item = Slice>,
        buffers: &mut AggregationBuffers,
    ) -> Aggregated {
        if !(self.has_observed_series || self.has_counted_series) {
            return Aggregated::Missing;
        }
        let slices: Vec<_> = self.timeline.window.over(span.clone()).iter().cloned().chain(more).collect();
        self.aggregator(compiled, compiled.objective().min_samples, buffers).read(&slices)
    }

    fn may_be_fractions(&self, compiled: &CompiledObjective) -> bool {
        self.has_only_fractions == Some(true) && units::may_be_fraction(compiled.objective())
    }

    /// The second reading: with the time that senders have not reported filled as they were last seen.
    /// It comes with the events that were filled in, and is `None` where nothing is missing.
    pub fn aggregate_filled(
        &mut self,
        compiled: &CompiledObjective,
        step: Step,
        context: &EvalContext<'_>,
        buffers: &mut AggregationBuffers,
    ) -> Option<(Aggregated, EventCounts)> {
        let span = step.time - compiled.window..step.time;
        let fill = self.timeline.unreported(&span, compiled, context.senders);
        let are_all_seen = || self.timeline.gauges(span.clone(), context.senders).all(|(_, is_seen)| is_seen);
        let doubled = match compiled.aggregate.is_derived() {
            true => HashSet::new(),
            false => self.timeline.doubled_gauges(context.now),
        };
        if self.is_silent(compiled, context) || (fill.is_none() && are_all_seen() && doubled.is_empty()) {
            return None;
        }
        if compiled.aggregate.is_derived() {
            let filled = self.aggregate_derived(compiled, step, context, Some(Vec::from_iter(fill)), buffers);
            return Some((filled, EventCounts::default()));
        }
        let gauges = self.gauges(compiled, &span, context, Some(&doubled));
        let events = fill.as_ref().map(|fill| fill.unbooked).unwrap_or_default();
        let from_slices =
            self.aggregate_with(compiled, &span, fill.into_iter().chain(gauges.observations.clone()), buffers);
        Some((self.complete(compiled, span, gauges, from_slices), events))
    }

    fn complete(
        &mut self,
        compiled: &CompiledObjective,
        span: Range<Time>,
        Gauges { values, observations }: Gauges,
        from_slices: Aggregated,
    ) -> Aggregated {
        let objective = compiled.objective();
        let latest = self.cross_series.and_then(|it| aggregate::combine(compiled, values.into_iter(), it));
        let latest = latest.map(|estimate| match self.untyped.as_ref().filter(|it| it.is_in_doubt) {
            Some(_) => {
                Estimate { widened_by: Some(Unknown::Type), ..estimate.hull(Estimate::exact(0.0), estimate.value) }
            }
            None => estimate,
        });
        let aggregated = match (latest, from_slices) {
            (Some(latest), _) => Aggregated::Measured(self.with_latest(objective, span, latest, from_slices)),
            (None, Aggregated::Measured(measured)) if observations.is_some() => {
                Aggregated::Measured(Measurement { kind: ValueKind::Latest, ..measured })
            }
            (None, Aggregated::Measured(_)) if self.lacks_good_metric(objective) => {
                Aggregated::NoValue(NoValueReason::GoodNeverSeen)
            }
            (None, Aggregated::Measured(measured)) if self.has_watched_too_little(compiled, span.start) => {
                Aggregated::Measured(Measurement { insufficient: Some(InsufficientReason::Time), ..measured })
            }
            // Its senders have reported all through the window, and nothing has happened.
            (None, Aggregated::Missing)
                if compiled.is_count_or_rate
                    && self.has_counted_series
                    && !objective.can_be_too_low()
                    && (compiled.attribute == 0 || self.timeline.last_data.is_some()) =>
            {
                Aggregated::Measured(Measurement {
                    estimate: Estimate::exact(0.0),
                    samples: 0.0,
                    kind: ValueKind::Events,
                    insufficient: None,
                })
            }
            (None, aggregated) => aggregated,
        };
        match aggregated {
            Aggregated::Measured(measured) if self.may_be_fractions(compiled) => {
                Aggregated::Measured(units::as_percent_or_fraction(objective, measured))
            }
            aggregated => aggregated,
        }
    }

    /// Whether its value may be too low only because counting began after `start`.
    fn has_watched_too_little(&self, compiled: &CompiledObjective, start: Time) -> bool {
        let since = self.timeline.counting_since;
        if compiled.may_have_sides_apart() {
            // A sender of good events or dividends alone does not begin to count when that of the totals does.
            let start = start - self.timeline.usual_silence().unwrap_or_default();
            return since > Some(start) && self.timeline.has_sender_without_totals();
        }
        compiled.is_count_or_rate && compiled.objective().can_be_too_low() && since > Some(start)
    }

    /// Ready-made values stand in for events, and join observations as more of the same.
    fn with_latest(
        &mut self,
        objective: &Objective,
        span: Range<Time>,
        latest: Estimate,
        from_slices: Aggregated,
    ) -> Measurement {
        let points = self.timeline.window.over(span).iter().map(|slice| slice.points + slice.unbucketed).sum();
        let mut measured =
            Measurement { estimate: latest, samples: points, kind: ValueKind::Latest, insufficient: None };
        if let Aggregated::Measured(Measurement {
            estimate,
            samples,
            kind: ValueKind::Observations,
            insufficient: None,
        }) = from_slices
        {
            measured.samples += samples;
            measured.estimate = match objective.aggregate {
                Aggregate::Max if latest.value >= estimate.high.at => latest,
                Aggregate::Max if latest.value <= estimate.low.at => estimate,
                Aggregate::Min if latest.value <= estimate.low.at => latest,
                Aggregate::Min if latest.value >= estimate.high.at => estimate,
                _ => latest.hull(estimate, aggregate::worse(objective, latest.value, estimate.value)),
            };
        }
        measured
    }

    /// Whether its gauges make one value together, as opposed to one of them being chosen.
    pub fn is_combined(&self, objective: &Objective) -> bool {
        objective
            .combine
            .map_or(self.cross_series == Some(CrossSeries::Sum), |it| matches!(it, Combine::Sum | Combine::Mean))
    }

    pub fn is_summed(&self, objective: &Objective) -> bool {
        let is_chosen = matches!(objective.aggregate, Aggregate::Min | Aggregate::Max);
        objective.combine.map_or(!is_chosen && self.cross_series == Some(CrossSeries::Sum), |it| it == Combine::Sum)
    }

    /// The gauges whose values at `end` can be held against the limits. A summary's can't, nor can those of unclear unit.
    pub fn comparable_gauges(
        &self,
        compiled: &CompiledObjective,
        end: Time,
        (senders, clock): (&Senders, EngineClock),
    ) -> HashMap<StreamSlot, f64> {
        let objective = compiled.objective();
        let is_of_the_whole =
            objective.relative_to.is_some() || (objective.aggregate.is_derived() && self.is_summed(objective));
        if self.cross_series.is_none() || self.may_be_fractions(compiled) || is_of_the_whole {
            return HashMap::new();
        }
        if compiled.aggregate.is_derived() {
            let (each, _) = self.derived(compiled, end, (senders, clock)).each();
            return each.into_iter().map(|(slot, it)| (slot, it.value)).collect();
        }
        let gauges = self.timeline.gauges(end - compiled.window..end, senders);
        gauges
            .filter(|((slot, _), is_seen)| *is_seen && !self.timeline.is_quantile(*slot))
            .map(|(gauge, _)| gauge)
            .collect()
    }

    /// A misspelled `good` metric must not look like a total outage.
    fn lacks_good_metric(&self, objective: &Objective) -> bool {
        !self.has_marked_series
            && matches!(objective.source.good_or_bad, Some(GoodOrBad::Good(_)))
            && objective.source.marks_another_metric()
    }
}

saved_struct!(SampleData: timeline, series, cross_series, has_observed_series, has_counted_series, has_marked_series, has_separate_marked_series, has_only_fractions, untyped; target, cached);
