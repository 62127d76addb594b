//! From a group's window to its value.

pub mod estimate;
pub mod quantile;
pub mod quotient;
pub mod rank;
mod readings;
pub mod times;
pub mod units;
pub mod verdict;

use std::time::Duration;

use crate::engine::plan::CompiledObjective;
use crate::engine::snapshot::{saved_enum, saved_struct};
use crate::engine::types::Level;
use crate::engine::window::units::snap;
use crate::engine::window::{Coverage, Extremes, Slice};
use crate::objective::{Aggregate, Combine, CrossSeries, GoodOrBad, Objective, Quantile};
use estimate::{Bound, Estimate, Unknown};
use quantile::Distribution;
use rank::RankFinder;

#[derive(Default)]
pub struct AggregationBuffers {
    distribution: Distribution,
    rank_finder: RankFinder,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Aggregated {
    Missing,
    /// There is data, but it gives no value.
    NoValue(NoValueReason),
    /// Series report, but nothing has happened, or there is nothing yet to divide by or compare with.
    Idle,
    Measured(Measurement),
}

impl Aggregated {
    pub fn is_zero(&self) -> bool {
        matches!(self, Self::Measured(measured) if measured.estimate.value == 0.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoValueReason {
    MoreMarkedThanTotal,
    GoodNeverSeen,
    /// No series has a label that `good` or `bad` asks about.
    LabelNeverSeen,
    UnixTime,
    NotAUnixTime,
    /// One side of a quotient is a counter, and the other a gauge.
    MixedOperands,
    NotAFlag,
    NoBuckets,
    NoSum,
    UnknownType,
    NoBackend,
    NotAnsweredYet,
    BackendFailing,
    QueryRefused,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Measurement {
    pub estimate: Estimate,
    pub samples: f64,
    pub kind: ValueKind,
    pub insufficient: Option<InsufficientReason>,
}

impl Measurement {
    /// Whether nothing is lacking, unless it is traffic.
    pub fn is_whole_or_thin(&self) -> bool {
        matches!(self.insufficient, None | Some(InsufficientReason::Samples(_)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    Latest,
    Observations,
    Events,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum InsufficientReason {
    /// Too few samples. Holds what the value would be if all the missing ones were good, unless
    /// that is one of them.
    Samples(Option<Estimate>),
    /// A whole window has not been watched yet.
    Time,
    /// The first hourly or daily evaluation is still to come.
    Schedule,
    /// The backend has no recent sample of it.
    Stalled,
}

/// Works out one objective's value from slices.
pub struct Aggregator<'a> {
    pub compiled: &'a CompiledObjective,
    pub min_samples: f64,
    /// How many series feed the slices.
    pub series: usize,
    pub buffers: &'a mut AggregationBuffers,
}

impl Aggregator<'_> {
    pub fn read(&mut self, slices: &[Slice]) -> Aggregated {
        if slices.iter().all(|slice| slice.guessed().is_empty()) {
            self.read_as_given(slices)
        } else {
            self.read_each_way(slices)
        }
    }

    fn read_as_given(&mut self, slices: &[Slice]) -> Aggregated {
        if slices.is_empty() {
            return Aggregated::Missing;
        }
        match self.compiled.objective().aggregate {
            aggregate if !aggregate.is_distribution() && slices.iter().any(|it| (it.sum + it.marked).is_nan()) => {
                let names = &self.compiled.objective().source.names;
                let is_of_sums = aggregate == Aggregate::Sum || names.iter().any(|name| name.ends_with("_sum"));
                Aggregated::NoValue(if is_of_sums { NoValueReason::NoSum } else { NoValueReason::UnknownType })
            }
            Aggregate::Ratio | Aggregate::ByKind if self.compiled.objective().is_ratio() => self.ratio(slices),
            Aggregate::Ratio | Aggregate::Count | Aggregate::Sum | Aggregate::Rate | Aggregate::ByKind => {
                self.count(slices)
            }
            Aggregate::Quotient => self.quotient(slices),
            Aggregate::Last | Aggregate::Age | Aggregate::TimeLeft | Aggregate::TimeToZero => Aggregated::Missing,
            aggregate => self.distribution(aggregate, slices),
        }
    }

    fn distribution(&mut self, aggregate: Aggregate, slices: &[Slice]) -> Aggregated {
        let count = total(slices, |slice| slice.count);
        let sum = total(slices, |slice| slice.sum);
        if count <= 0.0 {
            return if total(slices, |slice| slice.unbucketed) > 0.0 {
                Aggregated::NoValue(NoValueReason::NoBuckets)
            } else {
                Aggregated::Idle
            };
        }
        let extremes = slices.iter().fold(Extremes::default(), |all, slice| all.merge(slice.extremes));
        let estimate = match aggregate {
            Aggregate::Percentile(quantile) => self.at_position(slices, &extremes, quantile.position(count)),
            Aggregate::Mean if sum.is_nan() => self.buffers.distribution.gather(slices, &extremes).mean(),
            Aggregate::Mean => Some(Estimate::exact(snap(sum / count, &self.compiled.limits))),
            _ => self.extreme(slices, &extremes, aggregate == Aggregate::Max),
        };
        let Some(mut estimate) = estimate else { return Aggregated::NoValue(NoValueReason::NoSum) };
        let unknown = total(slices, |slice| slice.unclear);
        if unknown > 0.0 {
            estimate = self.with_unknown(estimate, slices, &extremes, [count, unknown]);
        }
        let insufficient = (count + unknown < self.min_samples).then(|| match aggregate {
            Aggregate::Percentile(quantile) => {
                InsufficientReason::Samples(self.padded_percentile(slices, &extremes, quantile, count))
            }
            _ => InsufficientReason::Samples(None),
        });
        Aggregated::Measured(Measurement { estimate, samples: count, kind: ValueKind::Observations, insufficient })
    }

    /// The `unknown` observations may all lie below the `count` others, or all above.
    fn with_unknown(
        &mut self,
        estimate: Estimate,
        slices: &[Slice],
        extremes: &Extremes,
        [count, unknown]: [f64; 2],
    ) -> Estimate {
        let (low, high) = match self.compiled.aggregate {
            Aggregate::Percentile(quantile) => {
                let position = quantile.position(count + unknown);
                let at = |position: f64| {
                    (position > 0.0 && position <= count).then(|| self.at_position(slices, extremes, position))?
                };
                [position - unknown, position].map(at).into()
            }
            Aggregate::Max => (Some(estimate), None),
            Aggregate::Min => (None, Some(estimate)),
            _ if extremes.goes_negative || extremes.least < 0.0 => (None, None),
            _ => (Some(Estimate::exact(estimate.low.at * count / (count + unknown))), None),
        };
        Estimate {
            low: low.map_or(Bound::closed(f64::NEG_INFINITY), |it| it.low),
            high: high.map_or(Bound::closed(f64::INFINITY), |it| it.high),
            widened_by: Some(Unknown::Attributes),
            ..estimate
        }
    }

    fn at_position(&mut self, slices: &[Slice], extremes: &Extremes, position: f64) -> Option<Estimate> {
        if slices.iter().all(|slice| slice.buckets.occupied().next().is_none()) {
            return self.buffers.rank_finder.at_rank(
                slices.iter().flat_map(|slice| slice.cells.iter()),
                position.ceil().max(1.0),
                extremes.floor,
            );
        }
        let sum = total(slices, |slice| slice.sum);
        let mut estimate = self.buffers.distribution.gather(slices, extremes).at_position(position, sum)?;
        estimate.at_least(extremes.floor);
        estimate.at_most(extremes.ceiling);
        Some(estimate)
    }

    fn padded_percentile(
        &mut self,
        slices: &[Slice],
        extremes: &Extremes,
        quantile: Quantile,
        count: f64,
    ) -> Option<Estimate> {
        let target = self.compiled.objective().target;
        let position = match quantile.position(self.min_samples) {
            position if target.is_upper_limit() => position - (self.min_samples - count),
            position if target.operator.is_above() => position,
            _ => return None,
        };
        (position > 0.0 && position.ceil() <= count).then(|| self.at_position(slices, extremes, position)).flatten()
    }

    fn extreme(&mut self, slices: &[Slice], extremes: &Extremes, is_max: bool) -> Option<Estimate> {
        let (observed, bound) =
            if is_max { (extremes.most, extremes.ceiling) } else { (extremes.least, extremes.floor) };
        if observed == bound {
            return Some(Estimate::exact(observed));
        }
        let position = if is_max { f64::MAX } else { 0.0 };
        let mut estimate = self.buffers.distribution.gather(slices, extremes).at_position(position, f64::NAN)?;
        estimate.at_least(extremes.floor);
        estimate.at_most(extremes.ceiling);
        // A raw value or a known extreme can lie beyond all the buckets.
        match is_max {
            true if observed >= estimate.high.at => estimate = Estimate::exact(observed),
            false if observed <= estimate.low.at => estimate = Estimate::exact(observed),
            true => estimate.at_least(observed),
            false => estimate.at_most(observed),
        }
        Some(estimate)
    }

    fn ratio(&self, slices: &[Slice]) -> Aggregated {
        let objective = self.compiled.objective();
        let count = total(slices, |s| s.sum);
        let marked = total(slices, |s| s.marked);
        let unclear = total(slices, |s| s.unclear).max(0.0);
        if snap(marked, &[count]) > count || marked < -count {
            return Aggregated::NoValue(NoValueReason::MoreMarkedThanTotal);
        }
        // k6 reads a rate's two counters one after the other, so their difference can dip below zero.
        let marked = marked.max(0.0).min(count);
        if count <= 0.0 {
            return Aggregated::Idle;
        }
        let most_marked = count.min(marked + unclear);
        let marks_good = matches!(objective.source.good_or_bad, Some(GoodOrBad::Good(_)));
        let (least_bad, most_bad) =
            if marks_good { (count - most_marked, count - marked) } else { (marked, most_marked) };
        let whole = objective.whole_share().unwrap_or(1.0);
        let among = |events: f64| {
            let share = |bad: f64| {
                snap(
                    whole * if objective.source.shows_bad_share { bad } else { events - bad } / events,
                    &self.compiled.limits,
                )
            };
            let worst = share(most_bad);
            let best = share(least_bad);
            // Times that lie astride a bucket edge are as likely to be on either side.
            let value = if objective.source.satisfied.is_some() { worst.midpoint(best) } else { worst };
            Estimate::between(value, worst.min(best), worst.max(best))
        };
        let insufficient =
            (count < self.min_samples).then(|| InsufficientReason::Samples(Some(among(self.min_samples))));
        Aggregated::Measured(Measurement {
            estimate: among(count),
            samples: count,
            kind: ValueKind::Events,
            insufficient,
        })
    }

    fn count(&self, slices: &[Slice]) -> Aggregated {
        let objective = self.compiled.objective();
        let per = |events: f64| match objective.aggregate {
            Aggregate::Rate => {
                let period = objective.unit.unit.per.unwrap_or(Duration::from_secs(1));
                events * period.as_secs_f64() / self.time_counted(slices).as_secs_f64()
            }
            _ => events,
        };
        let most = total(slices, |slice| slice.sum);
        let [low, high] =
            [most - total(slices, |slice| slice.unclear), most].map(|it| snap(per(it), &self.compiled.limits));
        let estimate = Estimate::between(if objective.target.is_upper_limit() { high } else { low }, low, high);
        Aggregated::Measured(Measurement {
            estimate,
            samples: total(slices, |slice| slice.count),
            kind: ValueKind::Events,
            insufficient: None,
        })
    }

    fn time_counted(&self, slices: &[Slice]) -> Duration {
        let window = self.compiled.objective().window;
        let coverage = Coverage::of(slices);
        let span = coverage.to.since(coverage.from);
        // Senders that report out of step stretch the span, although none of them covers all of it.
        let each_series = coverage.total / u32::try_from(self.series.max(1)).unwrap_or(u32::MAX);
        let counted = span.min(each_series.max(window)).max(window.saturating_sub(coverage.interval));
        if counted.is_zero() { window } else { counted }
    }
}

fn total(slices: &[Slice], part: impl Fn(&Slice) -> f64) -> f64 {
    slices.iter().fold(0.0, |sum, slice| sum + part(slice))
}

/// One value from the latest values of several gauges.
pub fn combine(
    compiled: &CompiledObjective,
    values: impl Iterator<Item = f64>,
    cross_series: CrossSeries,
) -> Option<Estimate> {
    let objective = compiled.objective();
    let mut count = 0.0;
    let mut sum = 0.0;
    let mut min = f64::MAX;
    let mut max = f64::MIN;
    let mut worst = None;
    for value in values {
        count += 1.0;
        sum += value;
        min = min.min(value);
        max = max.max(value);
        worst = Some(worst.map_or(value, |worst| worse(objective, worst, value)));
    }
    let worst = worst?;
    Some(match (objective.combine, objective.aggregate) {
        (Some(Combine::Min), _) | (None, Aggregate::Min) => Estimate::exact(min),
        (Some(Combine::Max), _) | (None, Aggregate::Max) => Estimate::exact(max),
        (Some(Combine::Mean), _) => Estimate::exact(snap(sum / count, &compiled.limits)),
        (None, _) if cross_series == CrossSeries::Between => Estimate::between(worst, min, max),
        (None, _) if cross_series == CrossSeries::Worst => Estimate::exact(worst),
        (Some(Combine::Sum) | None, _) => Estimate::exact(snap(sum, &compiled.limits)),
    })
}

/// The same for values that have bounds of their own.
pub fn combine_estimates(compiled: &CompiledObjective, all: &[Estimate]) -> Option<Measurement> {
    let of = |index: usize| combine(compiled, all.iter().map(|it| it.numbers()[index]), CrossSeries::Worst);
    let [low, value, high] = [of(0)?.value, of(1)?.value, of(2)?.value];
    let widened_by = all.iter().find_map(|it| it.widened_by).filter(|_| low != high);
    let estimate =
        Estimate { widened_by, ..Estimate::between(value, low.min(high).min(value), low.max(high).max(value)) };
    Some(Measurement { estimate, samples: all.len() as f64, kind: ValueKind::Latest, insufficient: None })
}

pub fn worse(objective: &Objective, a: f64, b: f64) -> f64 {
    if badness(objective, b) > badness(objective, a) { b } else { a }
}

/// The level of one value, and how far it lies on the wrong side of the target.
pub fn badness(objective: &Objective, value: f64) -> (Option<Level>, f64) {
    let distance = objective.target.excess(value);
    (verdict::judge(objective, &Estimate::exact(value)).level, distance)
}

saved_struct!(Measurement: estimate, samples, kind, insufficient);
saved_enum!(ValueKind: Latest, Observations, Events);
saved_enum!(InsufficientReason: Samples(assumed), Time, Schedule, Stalled);
