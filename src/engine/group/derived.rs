//! A group's value where its gauges are only the start: quotients, ages and forecasts.

use std::ops::Range;

use super::samples::SampleData;
use crate::engine::aggregate::estimate::Estimate;
use crate::engine::aggregate::quotient::{Operand, Operands};
use crate::engine::aggregate::times::{self, NotAUnixTime};
use crate::engine::aggregate::{Aggregated, NoValueReason, combine_estimates};
use crate::engine::clock::EngineClock;
use crate::engine::plan::CompiledObjective;
use crate::engine::senders::Senders;
use crate::engine::watermark::StreamSlot;
use crate::engine::watermark::Timeline;
use crate::engine::watermark::gauges::members::{Divisors, Member};
use crate::engine::window::Slice;
use crate::objective::{Aggregate, Side};
use crate::telemetry::Time;

/// A group's gauges, as of one window.
pub struct DerivedGauges<'a> {
    pub compiled: &'a CompiledObjective,
    pub timeline: &'a Timeline,
    pub span: Range<Time>,
    pub senders: &'a Senders,
    pub clock: EngineClock,
    /// For the second reading: whether the gauges that have missed reports count.
    pub with_lapsed: bool,
}

impl<'a> DerivedGauges<'a> {
    pub fn read(&self) -> Aggregated {
        if self.compiled.aggregate == Aggregate::Quotient {
            return self.operands().divide(self.compiled);
        }
        let Ok(each) = self.each() else { return Aggregated::NoValue(NoValueReason::NotAUnixTime) };
        let is_forecast = self.compiled.aggregate == Aggregate::TimeToZero;
        match combine_estimates(self.compiled, &Vec::from_iter(each.into_iter().map(|(_, it)| it))) {
            Some(measured) if is_forecast => {
                Aggregated::Measured(times::as_forecast(self.compiled.objective(), measured))
            }
            Some(measured) => Aggregated::Measured(measured),
            None if is_forecast && self.has_any() => Aggregated::Idle,
            None => Aggregated::Missing,
        }
    }

    /// What each series gives by itself, in the threshold's unit. One that holds no time is a fault if all are such.
    pub fn each(&self) -> Result<Vec<(StreamSlot, Estimate)>, NotAUnixTime> {
        let compiled = self.compiled;
        Ok(match compiled.aggregate {
            Aggregate::Quotient => {
                let pairs = self.operands().pairs(compiled);
                let dividends = self.members().filter(|(_, member, _)| member.sides[Side::Dividend as usize]);
                dividends.filter_map(|(slot, member, _)| Some((slot, (*pairs.get(&*member.labels)?)?))).collect()
            }
            Aggregate::TimeToZero => {
                let left = |member, value| times::to_zero(compiled.objective(), member, value, self.span.start);
                self.members()
                    .filter_map(|(slot, member, value)| Some((slot, Estimate::exact(left(member, value)?))))
                    .collect()
            }
            _ => {
                let now = [self.span.end, self.clock.to_wall(self.span.end)];
                let all = self
                    .timeline
                    .standing_times()
                    .filter_map(|(slot, it)| Some((slot, times::of_unix_time(compiled, it, now)?)));
                let all: Vec<_> = all.collect();
                if !all.is_empty() && all.iter().all(|(_, time)| time.is_err()) {
                    return Err(NotAUnixTime);
                }
                all.into_iter().filter_map(|(slot, time)| Some((slot, time.ok()?))).collect()
            }
        })
    }

    pub fn has_any(&self) -> bool {
        self.members().next().is_some() || self.timeline.members().is_some_and(|it| !it.borrowed.gauges.is_empty())
    }

    fn members(&self) -> impl Iterator<Item = (StreamSlot, &'a Member, f64)> {
        let timeline = self.timeline;
        let gauges =
            timeline.gauges(self.span.clone(), self.senders).filter(|(_, is_seen)| *is_seen || self.with_lapsed);
        gauges.filter_map(move |((slot, value), _)| Some((slot, timeline.members()?.get(slot)?, value)))
    }

    fn side(&self, side: Side) -> impl Iterator<Item = Operand<'a>> {
        self.members()
            .filter(move |(_, member, _)| member.sides[side as usize])
            .map(|(_, member, value)| (&*member.labels, value))
    }

    fn operands(&self) -> Operands<'a> {
        let borrowed = self.timeline.members().into_iter().flat_map(|it| &it.borrowed.gauges);
        Operands {
            dividends: self.side(Side::Dividend).collect(),
            divisors: self.side(Side::Divisor).chain(borrowed.map(|(labels, value)| (&**labels, *value))).collect(),
        }
    }
}

impl SampleData {
    pub fn derived<'a>(
        &'a self,
        compiled: &'a CompiledObjective,
        end: Time,
        (senders, clock): (&'a Senders, EngineClock),
    ) -> DerivedGauges<'a> {
        DerivedGauges {
            compiled,
            timeline: &self.timeline,
            span: end - compiled.window..end,
            senders,
            clock,
            with_lapsed: false,
        }
    }

    /// Its divisors as of `end`, for the groups that have more `by` labels.
    pub fn divisors(&mut self, compiled: &CompiledObjective, end: Time, view: (&Senders, EngineClock)) -> Divisors {
        let gauges = self
            .derived(compiled, end, view)
            .side(Side::Divisor)
            .map(|(labels, value)| (labels.to_vec(), value))
            .collect();
        let of = |slices: &[Slice]| {
            let mut all = Slice::default();
            all.sum = slices.iter().map(|it| it.sum).sum();
            all
        };
        let span = end - compiled.window..end;
        let counted = [of(self.timeline.window.over(span.clone())), of(self.timeline.window.newest(span))];
        Divisors { gauges, counted: Vec::from_iter(self.has_counted_series.then_some(counted)) }
    }

    /// The increases of the divisors that it has borrowed: over the window, or over its newest part.
    pub(super) fn borrowed(&self, is_newest: bool) -> Vec<Slice> {
        let counted = self.timeline.members().into_iter().flat_map(|it| &it.borrowed.counted);
        counted.map(|it| it[usize::from(is_newest)].clone()).collect()
    }
}
