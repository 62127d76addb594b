//! A group's verdict, from what has been seen and what has not.

use std::time::Duration;

use super::Group;
use super::context::{EvalContext, Step};
use super::past::Past;
use crate::engine::aggregate::verdict::{Comparison, Verdict};
use crate::engine::aggregate::{
    self, Aggregated, AggregationBuffers, InsufficientReason, Measurement, NoValueReason, ValueKind, units,
};
use crate::engine::evidence::loss::LossCause;
use crate::engine::evidence::warnings::Warnings;
use crate::engine::plan::CompiledObjective;
use crate::engine::plan::limits::LONGEST_DOUBT;
use crate::engine::senders::interval::DEADLINE;
use crate::engine::types::State;
use crate::engine::watermark::doubt::Absence;
use crate::engine::window::event_counts::EventCounts;
use crate::objective::{Aggregate, Combine, Condition, CrossSeries, NoData, Objective};
use crate::telemetry::Time;

impl Group {
    /// Gives it its present verdict. On the way, a backlog is judged in order, as if it had come on time.
    pub fn update(
        &mut self,
        compiled: &CompiledObjective,
        warnings: &Warnings,
        context: &EvalContext<'_>,
        buffers: &mut AggregationBuffers,
    ) {
        if self.may_rest(compiled, context) {
            return self.step.elapsed = Duration::ZERO;
        }
        (self.fresh, self.judged_at) = (EventCounts::default(), Some(context.now));
        self.loss.take_if(|loss| loss.until <= context.now);
        if let Some(samples) = self.data.samples() {
            samples.timeline.prefetch_all();
            samples.timeline.review_catch_up(self.step.time - compiled.window.min(LONGEST_DOUBT));
        }
        self.step = self.data.next_step(compiled, context, true);
        loop {
            self.judge_step(compiled, warnings, context, buffers);
            if self.step.is_last {
                break;
            }
            if self.may_alert(compiled) {
                self.step_alert(compiled, context, buffers);
            }
            self.step = self.data.next_step(compiled, context, false);
        }
        self.presence.is_dead = self.is_dead(compiled, context);
    }

    fn judge_step(
        &mut self,
        compiled: &CompiledObjective,
        warnings: &Warnings,
        context: &EvalContext<'_>,
        buffers: &mut AggregationBuffers,
    ) {
        let objective = compiled.objective();
        let is_due = objective.period.is_none_or(|period| context.is_due(period));
        let stands =
            !is_due && self.verdict.measured().is_some_and(|it| it.insufficient != Some(InsufficientReason::Schedule));
        if stands {
            let standing = self.verdict;
            if objective.relative_to.is_some() {
                self.measure(compiled, warnings, context, buffers);
            }
            self.judge(objective, standing.aggregated, warnings, context.now);
        } else {
            let aggregated = match self.measure(compiled, warnings, context, buffers) {
                Aggregated::Measured(measured) if !is_due => {
                    Aggregated::Measured(Measurement { insufficient: Some(InsufficientReason::Schedule), ..measured })
                }
                aggregated => aggregated,
            };
            self.judge(objective, aggregated, warnings, context.now);
            self.second_reading = None;
        }
        self.book(compiled, context);
        (self.verdict, self.budget.burn) = self.with_burn_rate(objective, self.verdict, EventCounts::default());
        if is_due {
            self.second_reading = self.read_again(compiled, context, buffers);
        }
        if let Some(second) = self.second_reading {
            self.verdict = self.verdict.doubted_by(second);
        }
        self.allow_for_lost_datagrams(compiled);
        if let Some(loss) = self.loss_cause() {
            // What was lost can only have added to a total, so a total that is too low proves nothing.
            // A power cut takes too little for that.
            let is_too_low = self.verdict.effective.cause.is_some_and(|cause| cause.operator.is_below());
            if is_too_low && self.is_total(compiled) && loss != LossCause::Crash {
                self.verdict = self.verdict.doubted_by(Comparison::default());
            }
            self.verdict.is_partial = true;
        }
        if let Some(measured) = self.verdict.measured().filter(|_| self.verdict.state == State::Ok) {
            self.evidence.note_baseline(measured.estimate.value, self.step.time, objective.window);
        }
        self.follow_impact(compiled, context);
        self.follow_value(objective, context.clock);
    }

    /// The first reading, as it is held against the limits.
    fn measure(
        &mut self,
        compiled: &CompiledObjective,
        warnings: &Warnings,
        context: &EvalContext<'_>,
        buffers: &mut AggregationBuffers,
    ) -> Aggregated {
        let own = self.data.aggregate(compiled, self.step, context, buffers);
        let own = self.unless_misread(compiled.objective(), own, warnings, context.clock.wall());
        let has_only_divisors = || self.data.sampled().is_some_and(|it| it.has_counted_series && !it.has_marked_series);
        if compiled.aggregate == Aggregate::Quotient
            && matches!(own, Aggregated::Measured(_))
            && compiled.objective().is_wide(&self.labels)
            && has_only_divisors()
        {
            return Aggregated::Idle;
        }
        if let Some(ago) = compiled.objective().relative_to {
            let is_whole =
                self.loss_cause().is_none() && self.data.sampled().is_none_or(|it| !it.timeline.has_overdue_reports());
            if is_whole {
                self.past.get_or_insert_default().note(compiled, ago, self.step.time, &own);
            }
        }
        self.against_the_past(compiled, own)
    }

    fn against_the_past(&self, compiled: &CompiledObjective, own: Aggregated) -> Aggregated {
        let Some(ago) = compiled.objective().relative_to else { return own };
        self.past.as_deref().unwrap_or(&Past::default()).relate(compiled, ago, self.step.time, own)
    }

    /// A fault, where the source is plainly not what the file takes it for.
    fn unless_misread(
        &self,
        objective: &Objective,
        aggregated: Aggregated,
        warnings: &Warnings,
        wall: Time,
    ) -> Aggregated {
        let Aggregated::Measured(measured) = &aggregated else { return aggregated };
        // An age that has been well may really be counted from 1970, as when a job's last success is forgotten.
        let has_been_well = self.evidence.value_before().is_some() && objective.target.is_upper_limit();
        // A dividend that counts failures is forgotten while there are none.
        let lacks_series = warnings.lacks_label() && !(has_been_well && objective.aggregate == Aggregate::Quotient);
        let fault = None
            .or(lacks_series.then_some(NoValueReason::LabelNeverSeen))
            .or((!has_been_well && units::is_unix_time(objective, measured, wall)).then_some(NoValueReason::UnixTime))
            .or(units::is_too_much_for_a_flag(objective, measured).then_some(NoValueReason::NotAFlag));
        fault.map_or(aggregated, Aggregated::NoValue)
    }

    /// For a parent that has no data of its own.
    pub fn stand_in(&mut self, objective: &Objective, aggregated: Aggregated, warnings: &Warnings, now: Time) {
        self.judge(objective, aggregated, warnings, now);
        self.verdict.is_partial = self.loss_cause().is_some();
    }

    /// Gives it the verdict that follows from an aggregate.
    fn judge(&mut self, objective: &Objective, aggregated: Aggregated, warnings: &Warnings, now: Time) {
        let is_refusing = warnings.has_unusable_series()
            || self.loss.is_some_and(|loss| {
                matches!(loss.cause, LossCause::Limit(_) | LossCause::Refused | LossCause::Datagrams)
            });
        self.verdict = Verdict::of(objective, aggregated, is_refusing);
        let is_sum_so_far = self.verdict.measured().is_none_or(|measured| {
            measured.kind != ValueKind::Latest
                && (objective.is_count_or_rate() || matches!(objective.aggregate, Aggregate::Max | Aggregate::Min))
        });
        if Some(now) < self.refilling_until && is_sum_so_far && self.verdict.effective.level < self.alert.alarm.level()
        {
            self.verdict = self.verdict.withheld(objective, InsufficientReason::Time);
        }
    }

    /// The second reading, where something is missing.
    fn read_again(
        &mut self,
        compiled: &CompiledObjective,
        context: &EvalContext<'_>,
        buffers: &mut AggregationBuffers,
    ) -> Option<Comparison> {
        let samples = self.data.samples().filter(|_| self.verdict.aggregated != Aggregated::Missing)?;
        // At any moment some report is on its way. While all is well, that is not worth a second reading.
        if self.verdict.effective.level.or(self.alert.alarm.level()).is_none()
            && !samples.timeline.has_overdue_reports()
        {
            return None;
        }
        let (filled, events) = samples.aggregate_filled(compiled, self.step, context, buffers)?;
        let (objective, filled) = (compiled.objective(), self.against_the_past(compiled, filled));
        Some(self.with_burn_rate(objective, Verdict::of(objective, filled, false), events).0.effective)
    }

    fn is_dead(&self, compiled: &CompiledObjective, context: &EvalContext<'_>) -> bool {
        let objective = compiled.objective();
        if self.verdict.aggregated != Aggregated::Missing
            || self.parent.is_none()
            || self.is_quiet
            || objective.no_data == NoData::Ok
        {
            return false;
        }
        match self.data.absence(compiled, context) {
            None => self.presence.is_dead,
            Some(Absence::Idle) => false,
            Some(Absence::Dead) => !objective.is_by_process(),
            Some(Absence::Down) => true,
        }
    }

    /// Whether its samples may now give a higher level than its verdict has. No verdict changes.
    pub fn has_worsened(
        &mut self,
        compiled: &CompiledObjective,
        context: &EvalContext<'_>,
        buffers: &mut AggregationBuffers,
    ) -> bool {
        let objective = compiled.objective();
        let is_worth_a_look =
            self.has_fresh_breach(compiled) && !objective.alerts_on_burn() && objective.judges_as_sent();
        let Some(samples) = self.data.samples().filter(|_| is_worth_a_look) else { return false };
        let present = self.verdict.observed.level.max(self.verdict.highest);
        let is_worse = |aggregated| Verdict::of(objective, aggregated, false).effective.level > present;
        if let Some(cross_series) = samples.cross_series {
            // A part of a sum or a mean says nothing of the whole.
            let queued = aggregate::combine(compiled, samples.timeline.queued_gauges(), cross_series)
                .filter(|_| !samples.is_combined(objective));
            return queued.is_some_and(|estimate| {
                is_worse(Aggregated::Measured(Measurement {
                    estimate,
                    samples: 1.0,
                    kind: ValueKind::Latest,
                    insufficient: None,
                }))
            });
        }
        let Some(end) = samples.prepare(compiled, context).filter(|_| samples.timeline.has_changed) else {
            return false;
        };
        is_worse(samples.aggregate_over(compiled, end - compiled.window..end, objective.min_samples, buffers))
    }

    /// Whether reports that are on their way could undo its breach. `since` is the step and the time at which that was first seen.
    pub(super) fn must_wait(
        &mut self,
        compiled: &CompiledObjective,
        (first, since): (Step, Time),
        context: &EvalContext<'_>,
    ) -> bool {
        let objective = compiled.objective();
        let cause = self.verdict.effective.cause;
        if context.is_final
            || objective.period.is_some()
            || cause.is_some_and(|cause| self.only_worsens(objective, &self.verdict, cause))
        {
            return false;
        }
        let Some(samples) = self.data.sampled() else { return false };
        let may_catch_up = self.awaits_totals_since().is_some_and(|to| {
            context.now.since(to) < samples.timeline.all_overdue_after() || samples.timeline.heard_at() < to
        });
        if may_catch_up || samples.timeline.is_discovering(since, context.now) {
            return true;
        }
        let timeline = &samples.timeline;
        let (start, interval) = (self.step.time - compiled.window, timeline.usual_silence().unwrap_or_default());
        // In a backlog, the reports that would have been waited for are in the next steps.
        let in_backlog =
            (!self.step.is_last && self.step.time < first.time + timeline.longest_interval()).then_some(first.time);
        if self.verdict.measured().is_some_and(|it| it.kind == ValueKind::Latest) && !timeline.has_counted_summaries() {
            let may_lack_senders = cause.is_some_and(|it| it.operator.is_below())
                || objective.combine == Some(Combine::Mean)
                || objective.aggregate == Aggregate::Quotient;
            return samples.is_combined(objective)
                && may_lack_senders
                && (in_backlog.is_some() || timeline.is_in_first_round(context.now));
        }
        if !(objective.aggregate.has_minimum_samples() || compiled.is_ratio) {
            return false;
        }
        // After an idle spell, how a sender was last seen says nothing of what it has now. Nor does the report in which the spell ended.
        let awaited = timeline
            .awaits_reports_up_to((first.time, since), context.senders, compiled.window, context.clock)
            .or(in_backlog);
        let is_thin = |until| {
            timeline.window.events_in(start..until - interval, compiled.is_ratio) < objective.min_samples.max(1.0)
        };
        // When such a spell has begun, the last reports leave the window one by one.
        let is_draining = || {
            timeline.window.events_in(
                start + (interval + DEADLINE).min(compiled.window / 2)..self.step.time + timeline.window.slice_length(),
                compiled.is_ratio,
            ) == 0.0
        };
        if is_draining() {
            // The events that end it will be another breach, which others may undo.
            self.rising_since = None;
            return true;
        }
        awaited.is_some_and(is_thin)
    }

    /// Whether it is a count, a rate or a sum of gauges.
    pub(super) fn is_total(&self, compiled: &CompiledObjective) -> bool {
        let objective = compiled.objective();
        match self.verdict.measured().is_some_and(|it| it.kind == ValueKind::Latest) {
            true => {
                objective.combine != Some(Combine::Mean)
                    && objective.aggregate != Aggregate::Quotient
                    && self.data.sampled().is_some_and(|it| it.is_combined(objective))
            }
            false => compiled.is_count_or_rate,
        }
    }

    /// Whether a breach would stand whatever other series might add. A share or a percentile would not.
    fn only_worsens(&self, objective: &Objective, verdict: &Verdict, cause: Condition) -> bool {
        let is_latest = verdict.measured().is_some_and(|measured| measured.kind == ValueKind::Latest);
        let cross_series = self.data.sampled().and_then(|it| it.cross_series).unwrap_or_default();
        match (objective.combine.filter(|_| is_latest), objective.aggregate) {
            (Some(Combine::Sum), Aggregate::Quotient) => false,
            (Some(Combine::Max | Combine::Sum), _) | (None, Aggregate::Max) => cause.operator.is_above(),
            (Some(Combine::Min), _) | (None, Aggregate::Min) => cause.operator.is_below(),
            (None, _) if is_latest && cross_series == CrossSeries::Worst => !cause.same_direction(objective.target),
            (None, _) if is_latest => cross_series == CrossSeries::Sum && cause.operator.is_above(),
            (None, _) => objective.is_count_or_rate() && cause.operator.is_above(),
            (Some(Combine::Mean), _) => false,
        }
    }
}
