//! From the rows of an answer to each group's reading.

use std::collections::BTreeMap;

use super::extrapolation::{Counted, Slack};
use super::{Answered, ResultRow};
use crate::engine::aggregate::estimate::Estimate;
use crate::engine::aggregate::{self, Basis, Fault, Measured, Reading, Scratch, Shortfall};
use crate::engine::plan::Entry;
use crate::engine::window::units::{Converter, snap};
use crate::objective::{Aggregate, CrossSeries, outcome_is_bad};
use crate::promql::{BackendQuery, QueryPart, Shape};
use crate::telemetry::{Bucket, Labels, environment_in};

/// One group's rows, each with its input and part.
struct Rows<'a> {
    entry: &'a Entry,
    question: &'a BackendQuery,
    all: Vec<(usize, QueryPart, &'a ResultRow)>,
}

/// Also returns what its owner should hear.
pub fn read(
    entry: &Entry,
    question: &BackendQuery,
    rows: &[ResultRow],
    scratch: &mut Scratch,
) -> (BTreeMap<Labels, Answered>, Vec<String>) {
    let objective = entry.objective();
    let (mut groups, mut fewest) = (BTreeMap::<_, Vec<_>>::new(), f64::INFINITY);
    for row in rows.iter().filter(|row| !row.value.is_nan() || row.buckets.is_some()) {
        match if objective.query.is_some() {
            row.buckets.is_none().then_some((0, QueryPart::Latest))
        } else {
            question.part_of(&row.labels)
        } {
            None => {}
            Some((_, QueryPart::Samples)) => fewest = fewest.min(row.value),
            Some((input, part)) => {
                groups.entry(group_of(&objective.by, &row.labels)).or_default().push((input, part, row))
            }
        }
    }
    let slack = Slack::of_samples(fewest);
    let groups = groups.into_iter().map(|(group, all)| (group, Rows { entry, question, all }.answered(slack, scratch)));
    let groups: BTreeMap<_, _> = groups.filter(|(_, answered)| answered.reading != Reading::Missing).collect();
    let remark = (groups.is_empty() && fewest < 2.0)
        .then(|| "the backend needs two samples of a counter in the window; make it longer".to_owned());
    (groups, remark.into_iter().collect())
}

fn group_of(by: &[String], labels: &Labels) -> Labels {
    let environment = environment_in(labels).map(|value| ("environment", value));
    let own = by.iter().filter_map(|label| Some((label.as_str(), labels.get(label)?)));
    own.chain(environment).map(|(label, value)| (label.to_owned(), value.clone())).collect()
}

impl Rows<'_> {
    fn of(&self, part: QueryPart) -> impl Iterator<Item = (usize, &ResultRow)> {
        self.all.iter().filter(move |(_, own, _)| *own == part).map(|(input, _, row)| (*input, *row))
    }

    fn converter(&self, input: usize) -> Converter<'_> {
        Converter {
            scale: self
                .question
                .inputs
                .get(input)
                .map_or_else(|| self.entry.objective().query_scale(), |input| input.scale),
            limits: &self.entry.limits,
        }
    }

    fn values(&self, part: QueryPart) -> impl Iterator<Item = f64> {
        self.of(part)
            .filter(|(_, row)| row.buckets.is_none())
            .map(|(input, row)| self.converter(input).value(row.value.clamp(f64::MIN, f64::MAX)))
    }

    fn total(&self, part: QueryPart) -> f64 {
        self.of(part).fold(0.0, |sum, (_, row)| sum + row.value)
    }

    fn answered(&self, slack: Slack, scratch: &mut Scratch) -> Answered {
        let objective = self.entry.objective();
        let counted = self.counted(QueryPart::Increase);
        let by_events = counted.as_ref().map(|counted| {
            let (mut reading, is_blurred) = counted.read(self.entry, slack, objective.min_samples, scratch);
            if let (Reading::Measured(measured), None) = (&mut reading, self.of(QueryPart::Old).next()) {
                let is_partial = measured.basis == Basis::Events && !objective.is_ratio() && objective.can_be_too_low();
                measured.shortfall = measured.shortfall.or(is_partial.then_some(Shortfall::Time));
            }
            let newest = self.counted(QueryPart::Newest).map(|it| it.read(self.entry, slack, 0.0, scratch).0);
            Answered { reading, newest, events: counted.events(self.entry), is_blurred }
        });
        // A misspelled `good` metric must not look like a total outage.
        let has_marked = self
            .of(QueryPart::Increase)
            .any(|(input, _)| matches!(self.question.inputs[input].shape, Shape::Marked(_)));
        let lacks_good = self.entry.marks_good && objective.source.marks_another_metric() && !has_marked;
        match (self.of_gauges(), by_events) {
            (_, Some(answered)) if self.of(QueryPart::Increase).any(|(_, row)| row.buckets.is_some()) => answered,
            (Some(measured), _) if objective.query.is_some() && objective.budget.is_some() => self.over_time(measured),
            (Some(measured), _) => Reading::Measured(measured).into(),
            (None, Some(_)) if lacks_good => Reading::Faulty(Fault::GoodNeverSeen).into(),
            (None, answered) => answered.unwrap_or(Reading::Missing.into()),
        }
    }

    fn of_gauges(&self) -> Option<Measured> {
        let (objective, points) = (self.entry.objective(), self.total(QueryPart::Points));
        let cross_series = self
            .of(QueryPart::Latest)
            .next()
            .and_then(|(input, _)| self.question.inputs.get(input))
            .map(|input| input.shape);
        let cross_series = match cross_series {
            Some(Shape::Latest(cross_series)) => cross_series,
            Some(_) if matches!(objective.aggregate, Aggregate::Percentile(_)) => CrossSeries::Between,
            _ => CrossSeries::Worst,
        };
        if let Some(estimate) = aggregate::combine(self.entry, self.values(QueryPart::Latest), cross_series) {
            let samples = if points > 0.0 { points } else { self.values(QueryPart::Latest).count() as f64 };
            return Some(Measured { estimate, samples, basis: Basis::Latest, shortfall: None });
        }
        let estimate = match aggregate::combine(self.entry, self.values(QueryPart::OfPoints), CrossSeries::Between) {
            Some(inner) => {
                self.values(QueryPart::Bound).fold(inner, |all, bound| all.hull(Estimate::exact(bound), inner.value))
            }
            None if points > 0.0 && objective.aggregate == Aggregate::Mean => {
                Estimate::exact(snap(self.values(QueryPart::Sum).sum::<f64>() / points, &self.entry.limits))
            }
            None => return None,
        };
        let shortfall = (points < objective.min_samples).then_some(Shortfall::Samples(None));
        Some(Measured { estimate, samples: points, basis: Basis::Latest, shortfall })
    }

    /// A query's share has no events, so each second stands for one.
    fn over_time(&self, measured: Measured) -> Answered {
        let objective = self.entry.objective();
        let share = (measured.estimate.value / objective.whole_share().unwrap_or(1.0)).clamp(0.0, 1.0);
        let total = objective.window.as_secs_f64();
        let bad = total * if objective.source.shows_bad_share { share } else { 1.0 - share };
        let events = crate::engine::window::event_counts::Events { total, bad, least_bad: bad, most_bad: bad };
        Answered {
            reading: Reading::Measured(Measured { basis: Basis::Events, ..measured }),
            newest: None,
            events,
            is_blurred: false,
        }
    }

    /// `None` where no counter has that part.
    fn counted(&self, part: QueryPart) -> Option<Counted> {
        let (mut counted, mut is_known) = (Counted::default(), false);
        for (index, input) in self.question.inputs.iter().enumerate() {
            let rows: Vec<_> = self
                .of(part)
                .filter(|(own, row)| *own == index && !row.value.is_infinite())
                .map(|(_, row)| row)
                .collect();
            let (converter, sum) = (self.converter(index), rows.iter().map(|row| row.value).sum::<f64>());
            let native = rows.iter().filter_map(|row| row.buckets.as_ref());
            is_known |= if input.shape == Shape::Bare { native.clone().next().is_some() } else { !rows.is_empty() };
            let up_to = |edge: f64| {
                let part = |keep: &dyn Fn(f64, f64) -> bool| -> f64 {
                    self.buckets(index, &rows)
                        .iter()
                        .filter(|it| keep(snap(it.lower, &[edge]), snap(it.upper, &[edge])))
                        .map(|it| it.count)
                        .sum()
                };
                (part(&|_, upper| upper <= edge), part(&|lower, upper| lower < edge && edge < upper))
            };
            match input.shape {
                Shape::Classic if self.entry.aggregate == Aggregate::Mean => counted.total += sum,
                Shape::Classic => counted.add_buckets(&self.buckets(index, &rows), converter),
                Shape::Bare => {
                    counted.is_exponential |= native.clone().next().is_some();
                    native.for_each(|buckets| counted.add_buckets(buckets, converter));
                    counted.sum += rows
                        .iter()
                        .filter(|row| row.buckets.is_some())
                        .map(|row| converter.scale.roughly(row.value))
                        .sum::<f64>();
                }
                Shape::Total(edge) => {
                    counted.total += converter.scale.roughly(edge.map_or(sum, |edge| up_to(edge).0));
                    for row in rows.iter().filter(|_| self.entry.objective().goes_by_outcome()) {
                        match outcome_is_bad(&row.labels) {
                            Ok(is_bad) => counted.marked += row.value * f64::from(u8::from(is_bad)),
                            Err(_) => counted.unclear += row.value,
                        }
                    }
                }
                Shape::Marked(edge) => {
                    let (marked, unclear) = edge.map_or((sum, 0.0), up_to);
                    (counted.marked, counted.unclear) = (counted.marked + marked, counted.unclear + unclear);
                }
                Shape::Latest(_) => {}
            }
        }
        counted.sum += self.values(QueryPart::Sum).sum::<f64>();
        is_known.then_some(counted)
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
        let (mut lower, mut below) = (f64::NEG_INFINITY, 0.0_f64);
        let bucket = |(upper, up_to): (f64, f64)| {
            let bucket = Bucket { lower, upper, count: (up_to - below).max(0.0) };
            (lower, below) = (upper, below.max(up_to));
            bucket
        };
        by_edge(&mut rows.iter().copied()).into_iter().filter(|(edge, _)| is_shared(*edge)).map(bucket).collect()
    }
}
