//! From the rows of a result to each group's aggregate.

use std::collections::BTreeMap;

use super::extrapolation::{ExtrapolationError, Increases};
use super::{GroupResult, ResultRow};
use crate::engine::aggregate::estimate::Estimate;
use crate::engine::aggregate::quotient::{Operands, is_within};
use crate::engine::aggregate::{
    self, Aggregated, AggregationBuffers, InsufficientReason, Measurement, NoValueReason, ValueKind, times, units,
};
use crate::engine::plan::CompiledObjective;
use crate::engine::watermark::gauges::members::digests;
use crate::engine::window::units::{Converter, snap};
use crate::objective::{Aggregate, CrossSeries, Measure, Objective, Side, outcome_is_bad};
use crate::promql::{BackendQuery, PART_LABEL, QueryPart, Shape};
use crate::telemetry::unit::Scale;
use crate::telemetry::{Bucket, Labels, OVERFLOW_LABELS, RANGE_LABEL, environment_in};

/// With its input and part.
type Row<'a> = (usize, QueryPart, &'a ResultRow);

/// One group's rows.
struct GroupRows<'a> {
    compiled: &'a CompiledObjective,
    query: &'a BackendQuery,
    all: Vec<Row<'a>>,
}

#[derive(Default)]
pub struct GroupResults {
    pub groups: BTreeMap<Labels, GroupResult>,
    /// The groups without a recent sample, each with how many samples a series has left in the window.
    pub stalled: BTreeMap<Labels, f64>,
    /// What the objective's owner should hear.
    pub remarks: Vec<String>,
}

pub fn read(
    compiled: &CompiledObjective,
    query: &BackendQuery,
    rows: &[ResultRow],
    buffers: &mut AggregationBuffers,
) -> GroupResults {
    let objective = compiled.objective();
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    let mut stalled = BTreeMap::new();
    let mut fewest = f64::INFINITY;
    let target_of = |row: &ResultRow| query.target_of(&row.labels);
    let targets = rows.iter().filter(|row| matches!(query.part_of(&row.labels), Some((_, QueryPart::Targets))));
    let targets: BTreeMap<_, _> = targets.map(|row| (target_of(row), group_of(&objective.by, &row.labels))).collect();
    let mut lack_of_label = query.lack_of_label.clone();
    for row in rows.iter().filter(|row| !row.value.is_nan() || row.buckets.is_some()) {
        match if objective.query.is_some() {
            row.buckets.is_none().then_some((0, QueryPart::Latest))
        } else {
            query.part_of(&row.labels)
        } {
            None | Some((_, QueryPart::Targets)) => {}
            Some((_, QueryPart::Samples)) => fewest = fewest.min(row.value),
            Some((_, QueryPart::Labelled)) => lack_of_label = None,
            Some((_, QueryPart::Stalled)) => drop(stalled.insert(group_of(&objective.by, &row.labels), row.value)),
            Some((input, part)) => {
                let mut group =
                    row.buckets.as_ref().and_then(|_| targets.get(&target_of(row))).cloned().unwrap_or_default();
                group.extend(group_of(&objective.by, &row.labels));
                groups.entry(group).or_default().push((input, part, row));
            }
        }
    }
    let error = ExtrapolationError::of_samples(fewest);
    if objective.source.divisor.is_some() {
        match_divisors(&mut groups, objective, query);
    }
    let groups = groups.into_iter().map(|(group, all)| {
        let compiled = compiled.with_override(compiled.override_for(&group));
        (group, GroupRows { compiled, query, all }.group_result(error, buffers))
    });
    let mut groups: BTreeMap<_, _> =
        groups.filter(|(_, group_result)| group_result.aggregated != Aggregated::Missing).collect();
    let remark = (groups.is_empty() && fewest < 2.0)
        .then(|| "the backend needs two samples of a counter in the window; make it longer".to_owned());
    let lack_of_label = lack_of_label.filter(|_| !groups.is_empty());
    for result in groups.values_mut().filter(|_| lack_of_label.is_some()) {
        *result = Aggregated::NoValue(NoValueReason::LabelNeverSeen).into();
    }
    GroupResults { groups, stalled, remarks: remark.into_iter().chain(lack_of_label).collect() }
}

/// A divisor that lacks a `by` label serves each group within its own. One in a group that `select` leaves out serves none.
fn match_divisors(groups: &mut BTreeMap<Labels, Vec<Row<'_>>>, objective: &Objective, query: &BackendQuery) {
    let is_divisor =
        |(input, ..): &Row<'_>| matches!(query.inputs[*input].shape, Shape::Total(_) | Shape::Operand(Side::Divisor));
    let wide = groups.iter().filter(|(group, _)| objective.is_wide(group));
    let lenders: Vec<(_, Vec<_>)> =
        wide.map(|(group, rows)| (group.clone(), rows.iter().copied().filter(is_divisor).collect())).collect();
    groups.retain(|group, rows| {
        let is_wanted =
            !rows.iter().all(is_divisor) || (!objective.is_wide(group) && objective.needs_divisor_in(group));
        rows.extend(
            lenders.iter().filter(|(wider, _)| wider != group && is_within(group, wider)).flat_map(|(_, lent)| lent),
        );
        is_wanted
    });
}

fn group_of(by: &[String], labels: &Labels) -> Labels {
    let environment = environment_in(labels).map(|value| ("environment", value));
    let own = by.iter().filter_map(|label| Some((label.as_str(), labels.get(label)?)));
    own.chain(environment).map(|(label, value)| (label.to_owned(), value.clone())).collect()
}

impl GroupRows<'_> {
    fn of(&self, part: QueryPart) -> impl Iterator<Item = (usize, &ResultRow)> {
        self.all.iter().filter(move |(_, own, _)| *own == part).map(|(input, _, row)| (*input, *row))
    }

    fn converter(&self, input: usize) -> Converter<'_> {
        let scale = match self.query.inputs.get(input) {
            // The query has converted them.
            _ if self.compiled.aggregate.gives_time() => Scale::ONE,
            Some(input) => input.scale,
            None => self.compiled.objective().query_scale(),
        };
        Converter { scale, limits: &self.compiled.limits }
    }

    fn values(&self, part: QueryPart) -> impl Iterator<Item = f64> {
        self.of(part)
            .filter(|(_, row)| row.buckets.is_none())
            .map(|(input, row)| self.converter(input).value(row.value.clamp(f64::MIN, f64::MAX)))
    }

    fn total(&self, part: QueryPart) -> f64 {
        self.of(part).fold(0.0, |sum, (_, row)| sum + row.value)
    }

    fn group_result(&self, error: ExtrapolationError, buffers: &mut AggregationBuffers) -> GroupResult {
        let objective = self.compiled.objective();
        if self.of(QueryPart::Operand).next().is_some() {
            return self.quotient().into();
        }
        let counted = match (self.counted(QueryPart::Increase), self.counted(QueryPart::Fallen)) {
            (steady, Some(fallen)) => Some(steady.unwrap_or_default().with_fallen(fallen)),
            (steady, None) => steady,
        };
        let by_events = counted.as_ref().map(|counted| {
            let (mut aggregated, is_too_rough) = counted.read(self.compiled, error, objective.min_samples, buffers);
            if let (Aggregated::Measured(measured), None) = (&mut aggregated, self.of(QueryPart::Old).next()) {
                let is_partial =
                    measured.kind == ValueKind::Events && objective.is_count_or_rate() && objective.can_be_too_low();
                measured.insufficient = measured.insufficient.or(is_partial.then_some(InsufficientReason::Time));
            }
            let newest = self.counted(QueryPart::Newest).map(|it| it.read(self.compiled, error, 0.0, buffers).0);
            GroupResult { aggregated, newest, events: counted.events(self.compiled), is_too_rough, lacks_unit: false }
        });
        // A misspelled `good` metric must not look like a total outage.
        let has_marked = self
            .of(QueryPart::Increase)
            .chain(self.of(QueryPart::Fallen))
            .any(|(input, _)| matches!(self.query.inputs[input].shape, Shape::Marked(_)));
        let lacks_good = self.compiled.marks_good && objective.source.marks_another_metric() && !has_marked;
        let unbucketed = counted.map_or(0.0, |it| it.unbucketed);
        let mut result = match (self.of_gauges(), by_events) {
            // A summary has as many samples as its count has risen by.
            (Some(measured), _) if unbucketed > 0.0 && unbucketed < objective.min_samples => {
                let insufficient = Some(InsufficientReason::Samples(None));
                Aggregated::Measured(Measurement { samples: unbucketed, insufficient, ..measured }).into()
            }
            // Summaries beside histograms.
            (Some(gauges), Some(pooled @ GroupResult { aggregated: Aggregated::Measured(measured), .. }))
                if matches!(objective.aggregate, Aggregate::Percentile(_)) && measured.insufficient.is_none() =>
            {
                let value = aggregate::worse(objective, gauges.estimate.value, measured.estimate.value);
                let estimate = gauges.estimate.hull(measured.estimate, value);
                GroupResult { aggregated: Aggregated::Measured(Measurement { estimate, ..gauges }), ..pooled }
            }
            (Some(measured), _) if objective.query.is_some() && objective.budget.is_some() => self.over_time(measured),
            (Some(measured), _) if objective.aggregate == Aggregate::TimeToZero => {
                Aggregated::Measured(times::as_forecast(objective, measured)).into()
            }
            (Some(measured), _) => Aggregated::Measured(measured).into(),
            (None, Some(_)) if self.lacks_dividend() => Aggregated::NoValue(NoValueReason::LabelNeverSeen).into(),
            (None, Some(_)) if lacks_good => Aggregated::NoValue(NoValueReason::GoodNeverSeen).into(),
            (None, group_result) => group_result.unwrap_or(Aggregated::Missing.into()),
        };
        let mut inputs = self.all.iter().filter_map(|(input, ..)| self.query.inputs.get(*input));
        if let Aggregated::Measured(measured) = &mut result.aggregated
            && measured.kind != ValueKind::Events
        {
            if inputs.clone().any(|it| it.has_lost_unit) {
                *measured = units::in_seconds_or_milliseconds(objective, *measured);
            }
            result.lacks_unit = inputs.any(|it| it.unit.is_none());
        }
        result
    }

    /// Whether the backend has no such name, which is then likely to be misspelled.
    fn lacks_dividend(&self) -> bool {
        self.compiled.aggregate == Aggregate::Quotient
            && !self.compiled.objective().source.divides_by_itself()
            && !self.query.inputs.iter().any(|input| matches!(input.shape, Shape::Marked(_)))
    }

    fn quotient(&self) -> Aggregated {
        if self.of(QueryPart::Increase).next().is_some() {
            return Aggregated::NoValue(NoValueReason::MixedOperands);
        }
        let objective = self.compiled.objective();
        let [dividends, divisors] = [Side::Dividend, Side::Divisor].map(|side| {
            let own = self
                .of(QueryPart::Operand)
                .filter(|(input, _)| self.query.inputs[*input].shape == Shape::Operand(side));
            let pairs_on = |label: &str| objective.pairs_on(label) && ![PART_LABEL, "__name__"].contains(&label);
            Vec::from_iter(
                own.map(|(input, row)| (digests(&row.labels, pairs_on), self.converter(input).value(row.value))),
            )
        });
        let [dividends, divisors] =
            [&dividends, &divisors].map(|all| all.iter().map(|(labels, value)| (&**labels, *value)).collect());
        Operands { dividends, divisors }.divide(self.compiled)
    }

    fn of_gauges(&self) -> Option<Measurement> {
        let objective = self.compiled.objective();
        let points = self.total(QueryPart::Points);
        let cross_series = self
            .of(QueryPart::Latest)
            .next()
            .and_then(|(input, _)| self.query.inputs.get(input))
            .map(|input| input.shape);
        let cross_series = match cross_series {
            Some(Shape::Latest(cross_series)) => cross_series,
            Some(_) if matches!(objective.aggregate, Aggregate::Percentile(_)) => CrossSeries::Between,
            _ => CrossSeries::Worst,
        };
        if let Some(estimate) = aggregate::combine(self.compiled, self.values(QueryPart::Latest), cross_series) {
            let samples = if points > 0.0 { points } else { self.values(QueryPart::Latest).count() as f64 };
            return Some(Measurement { estimate, samples, kind: ValueKind::Latest, insufficient: None });
        }
        let estimate = match aggregate::combine(self.compiled, self.values(QueryPart::OfPoints), CrossSeries::Between) {
            Some(inner) => {
                self.values(QueryPart::Bound).fold(inner, |all, bound| all.hull(Estimate::exact(bound), inner.value))
            }
            None if points > 0.0 && objective.aggregate == Aggregate::Mean => {
                Estimate::exact(snap(self.values(QueryPart::Sum).sum::<f64>() / points, &self.compiled.limits))
            }
            None => return None,
        };
        let insufficient = (points < objective.min_samples).then_some(InsufficientReason::Samples(None));
        Some(Measurement { estimate, samples: points, kind: ValueKind::Latest, insufficient })
    }

    /// A query's share has no events, so each second stands for one.
    fn over_time(&self, measured: Measurement) -> GroupResult {
        let objective = self.compiled.objective();
        let share = (measured.estimate.value / objective.whole_share().unwrap_or(1.0)).clamp(0.0, 1.0);
        let total = objective.window.as_secs_f64();
        let bad = total * if objective.source.shows_bad_share { share } else { 1.0 - share };
        let events = crate::engine::window::event_counts::EventCounts { total, bad, least_bad: bad, most_bad: bad };
        GroupResult {
            aggregated: Aggregated::Measured(Measurement { kind: ValueKind::Events, ..measured }),
            newest: None,
            events,
            is_too_rough: false,
            lacks_unit: false,
        }
    }

    /// `None` where no counter has that part.
    fn counted(&self, part: QueryPart) -> Option<Increases> {
        let mut counted = Increases::default();
        let mut is_known = false;
        for (index, input) in self.query.inputs.iter().enumerate() {
            let rows: Vec<_> = self
                .of(part)
                .filter(|(own, row)| *own == index && !row.value.is_infinite())
                .map(|(_, row)| row)
                .collect();
            let converter = self.converter(index);
            is_known |= !rows.is_empty();
            let amount = |row: &ResultRow| match &row.buckets {
                Some(buckets) if input.native != Some(Measure::Amount) => buckets.iter().map(|it| it.count).sum(),
                _ => row.value,
            };
            let sum = rows.iter().map(|row| amount(row)).sum::<f64>();
            let overflow = self.of(QueryPart::Overflow).filter(|(own, _)| *own == index && part == QueryPart::Increase);
            let overflow = overflow.fold(0.0, |sum, (_, row)| sum + amount(row));
            let overflow = if input.shape == Shape::Histogram { overflow } else { converter.scale.roughly(overflow) };
            counted.unclear += overflow;
            counted.total += if input.shape == Shape::Histogram { 0.0 } else { overflow };
            let buckets = self.buckets(index, &rows);
            let up_to = |edge: f64| {
                let part = |keep: &dyn Fn(f64, f64) -> bool| -> f64 {
                    let kept = buckets.iter().filter(|it| keep(snap(it.lower, &[edge]), snap(it.upper, &[edge])));
                    kept.map(|it| it.count).sum()
                };
                (part(&|_, upper| upper <= edge), part(&|lower, upper| lower < edge && edge < upper))
            };
            match input.shape {
                Shape::Histogram if self.compiled.aggregate == Aggregate::Mean => {
                    counted.total += sum;
                    counted.sum += rows
                        .iter()
                        .filter(|it| it.buckets.is_some())
                        .map(|it| converter.scale.roughly(it.value))
                        .sum::<f64>();
                }
                Shape::Histogram if buckets.is_empty() => counted.unbucketed += sum,
                Shape::Histogram => {
                    counted.is_exponential |= rows.iter().any(|it| !it.labels.contains_key("le"));
                    counted.add_buckets(&buckets, converter);
                }
                Shape::Total(edge) => {
                    counted.total += converter.scale.roughly(edge.map_or(sum, |edge| up_to(edge).0));
                    for row in &rows {
                        let outcome = self.compiled.objective().goes_by_outcome().then(|| outcome_is_bad(&row.labels));
                        match outcome {
                            Some(Ok(is_bad)) => counted.marked += amount(row) * f64::from(u8::from(is_bad)),
                            Some(Err(_)) => counted.unclear += amount(row),
                            None if self.lacks_attributes(row) => counted.unclear += amount(row),
                            None => {}
                        }
                    }
                }
                Shape::Marked(Some(edge)) => {
                    let (marked, unclear) = up_to(edge);
                    counted.marked += converter.scale.roughly(marked);
                    counted.unclear += converter.scale.roughly(unclear);
                }
                Shape::Marked(None) => {
                    let known = rows.iter().filter(|row| !self.lacks_attributes(row));
                    counted.marked += converter.scale.roughly(known.map(|row| amount(row)).sum());
                }
                Shape::Latest(_) | Shape::Bare | Shape::Operand(_) => {}
            }
        }
        counted.sum += self.values(QueryPart::Sum).sum::<f64>();
        is_known.then_some(counted)
    }

    /// Whether it is of an overflow series, so that `good` or `bad` can't tell what its events are.
    fn lacks_attributes(&self, row: &ResultRow) -> bool {
        let source = &self.compiled.objective().source;
        let marker = source.marker().filter(|it| it.up_to.is_none() && !source.marks_another_metric());
        row.labels.contains_key(OVERFLOW_LABELS[0]) && marker.is_some_and(|it| it.labels().next().is_some())
    }

    /// In the source's unit. An edge that only some series have, as during a rollout, would count too few below it.
    fn buckets(&self, input: usize, rows: &[&ResultRow]) -> Vec<Bucket> {
        let by_edge = |rows: &mut dyn Iterator<Item = &ResultRow>| {
            let mut edges: Vec<(f64, f64)> =
                rows.filter_map(|row| Some((row.labels.get("le")?.parse().ok()?, row.value))).collect();
            edges.sort_by(|a, b| a.0.total_cmp(&b.0));
            edges.dedup_by(|later, first| later.0 == first.0 && (first.1 += later.1, true).1);
            edges
        };
        let layout = by_edge(&mut self.of(QueryPart::Layout).filter(|(own, _)| *own == input).map(|(_, row)| row));
        let is_shared = |edge: f64| layout.last().is_some_and(|(_, series)| layout.contains(&(edge, *series)));
        let mut lower = f64::NEG_INFINITY;
        let mut below = 0.0_f64;
        let bucket = |(upper, up_to): (f64, f64)| {
            let bucket = Bucket { lower, upper, count: (up_to - below).max(0.0) };
            lower = upper;
            below = below.max(up_to);
            bucket
        };
        let classic = by_edge(&mut rows.iter().copied()).into_iter().filter(|(edge, _)| is_shared(*edge)).map(bucket);
        let range =
            |row: &&ResultRow| Some(Bucket { count: row.value, ..Bucket::of_range(row.labels.get(RANGE_LABEL)?)? });
        let native = rows.iter().filter_map(|row| row.buckets.as_ref()).flatten().copied();
        classic.chain(rows.iter().filter_map(range)).chain(native).collect()
    }
}
