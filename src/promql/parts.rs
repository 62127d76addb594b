//! The parts of a backend's query, for each shape of input.

use std::collections::BTreeSet;

use super::input::has_label;
use super::schema::{TARGET, TARGET_INFO};
use super::selection::{Alternative, LOOKBACK, deduplicated};
use super::{Expr, Input, QueryPart, Schema, Selection, Shape, times};
use crate::objective::parse::selector::is_of_failures;
use crate::objective::{Aggregate, Combine, GoodOrBad, NoData, OUTCOME_LABELS, Objective, Operator};
use crate::telemetry::{ENVIRONMENT_LABELS, OVERFLOW_LABELS, RANGE_LABEL, REPLICA_LABELS, SERVICE_LABELS, name};

fn group_labels(objective: &Objective) -> BTreeSet<&str> {
    objective.by.iter().map(String::as_str).chain(ENVIRONMENT_LABELS).collect()
}

/// A window that drains because the store has fallen behind says nothing of the service.
pub fn stalled(objective: &Objective, schema: &Schema, inputs: &[Input]) -> Option<Expr> {
    // Marked events are a part of the others.
    let inputs = inputs.iter().filter(|it| !matches!(it.shape, Shape::Marked(_)) && objective.no_data != NoData::Ok);
    let all: Vec<_> = inputs.map(|input| PartBuilder { objective, schema, input }).collect();
    let any = |of: &dyn Fn(&Selection) -> Expr| {
        all.iter().map(|it| it.joined(&of(&it.one_of_each()))).reduce(|a, b| a.or(&b))
    };
    let samples = any(&|it| it.over("count_over_time", objective.window))?;
    let stamps = any(&|it| it.each(|series| series.apply("timestamp")))?;
    let services = schema.grouping(SERVICE_LABELS.into_iter().chain(ENVIRONMENT_LABELS));
    let groups = schema.grouping(group_labels(objective));
    // Its interval is the window less its age, over its samples.
    let age = Expr::call("time", []) - stamps.by_written("max", &services);
    let reporting =
        (age * (samples.by_written("max", &services) + 2.5)).compare("<=", objective.window.as_secs_f64() * 2.5);
    let reporting = samples.matching_written("and on", &services, &reporting);
    Some(samples.by_written("max", &groups).unless(&reporting.by_written("count", &groups)))
}

pub struct PartBuilder<'a> {
    pub objective: &'a Objective,
    pub schema: &'a Schema,
    pub input: &'a Input,
}

type Parts = Vec<(QueryPart, Expr)>;

impl PartBuilder<'_> {
    pub fn parts(&self) -> Parts {
        let series = &self.input.series;
        let mut parts = match self.input.shape {
            _ if self.input.native.is_some() => self.counter(series, &[]),
            Shape::Latest(_) if self.objective.aggregate.gives_time() => {
                self.latest(series, &|live| times::of_gauges(self.objective, self.input, &live))
            }
            Shape::Latest(_) => self.latest(series, &|all| all),
            Shape::Operand(_) => {
                vec![(QueryPart::Operand, self.joined(&deduplicated(&series.live(self.objective.window))))]
            }
            Shape::Bare => self.bare(),
            Shape::Histogram if self.objective.aggregate == Aggregate::Mean => {
                let sums = self.steady(&self.increase(&series.part("_sum")));
                let mut parts = self.counter(&series.part("_count"), &[]);
                parts.retain(|(part, _)| *part != QueryPart::Fallen);
                parts.push((QueryPart::Sum, self.across("sum", &[], &deduplicated(&sums))));
                parts
            }
            Shape::Histogram if !self.has_buckets() => self.counter(&series.part("_count"), &[]),
            Shape::Histogram | Shape::Total(Some(_)) | Shape::Marked(Some(_)) => {
                let buckets = series.part("_bucket");
                let mut parts = self.counter(&buckets, &["le", RANGE_LABEL]);
                parts.push((QueryPart::Layout, self.across("count", &["le"], &self.over("count_over_time", &buckets))));
                parts
            }
            Shape::Total(None) | Shape::Marked(None) => self.counter(series, &[]),
        };
        let targets = self.targets().map(|it| (QueryPart::Targets, it));
        let overflow = self.overflow().map(|it| (QueryPart::Overflow, it));
        parts.extend([self.labelled().map(|it| (QueryPart::Labelled, it)), targets, overflow].into_iter().flatten());
        parts
    }

    fn has_buckets(&self) -> bool {
        self.schema.names.contains(&self.input.series.part("_bucket").name)
    }

    /// One series stands for each histogram.
    fn one_of_each(&self) -> Selection {
        let series = &self.input.series;
        let has_top_bucket = self.has_buckets() && !self.schema.has(RANGE_LABEL);
        match self.input.shape {
            _ if self.input.native.is_some() => series.clone(),
            Shape::Histogram if self.objective.aggregate == Aggregate::Mean => series.part("_count"),
            Shape::Histogram | Shape::Total(Some(_)) | Shape::Marked(Some(_)) if has_top_bucket => {
                series.up_to(f64::INFINITY)
            }
            Shape::Histogram | Shape::Total(Some(_)) | Shape::Marked(Some(_)) => series.part("_count"),
            _ => series.clone(),
        }
    }

    fn over(&self, function: &str, series: &Selection) -> Expr {
        series.over(function, self.objective.window)
    }

    fn joined(&self, series: &Expr) -> Expr {
        let all = || self.over("count_over_time", &self.one_of_each().unfiltered());
        self.schema.joined(series, group_labels(self.objective), all, self.objective.window)
    }

    /// Keeps the labels of the groups, and `more`.
    fn across(&self, aggregation: &str, more: &[&str], series: &Expr) -> Expr {
        let labels = group_labels(self.objective).into_iter().chain(more.iter().copied());
        self.joined(series).by_written(aggregation, &self.schema.grouping(labels))
    }

    /// Of increases.
    fn summed(&self, more: &[&str], series: &Expr) -> Expr {
        if self.input.native.is_none() {
            return self.across("sum", more, &deduplicated(series));
        }
        let targets = self.targets().map(|_| self.schema.target()).into_iter().flatten();
        let labels = group_labels(self.objective).into_iter().chain(more.iter().copied()).chain(targets);
        busiest_replica(series).by_written("sum", &self.schema.grouping(labels))
    }

    fn targets(&self) -> Option<Expr> {
        self.input.native?;
        Some(self.schema.of_targets(group_labels(self.objective), self.objective.window)?.1)
    }

    /// Those of the senders that have series which are selected.
    fn overflow(&self) -> Option<Expr> {
        if !(self.schema.has(OVERFLOW_LABELS[0]) && matches!(self.input.shape, Shape::Total(_) | Shape::Histogram)) {
            return None;
        }
        let all = self.one_of_each();
        let name = all.name.strip_suffix("_bucket").map_or(all.name.clone(), |whole| format!("{whole}_count"));
        let alternatives =
            self.schema.narrowed(vec![Alternative::default()], &has_label(OVERFLOW_LABELS[0]), self.objective.window);
        let selected = self.over("count_over_time", &all);
        let increase = self.increase(&Selection { name, alternatives }).matching("unless ignoring", &["le"], &selected);
        Some(self.summed(&[], &increase.matching_written("and on", &self.schema.grouping(TARGET), &selected)))
    }

    /// A call that could not connect has a label of failures in place of a status code.
    fn labelled(&self) -> Option<Expr> {
        let Objective { source, window, .. } = self.objective;
        let marker = source
            .marker()
            .filter(|_| matches!(self.input.shape, Shape::Total(_)) && !source.marks_another_metric())?;
        let selected = source.selector.as_ref().and_then(|it| it.name.as_ref());
        marker
            .needed_labels()
            .next()
            .filter(|_| marker.name.as_ref().is_none_or(|it| selected.is_none_or(|selected| it == selected)))?;
        let with_all = |labels: &mut dyn Iterator<Item = &str>| {
            let mut series = self.one_of_each();
            series.alternatives =
                labels.fold(series.alternatives, |it, label| self.schema.narrowed(it, &has_label(label), *window));
            self.over("count_over_time", &series)
        };
        let labels = self.schema.labels.iter().map(|it| name::normalize_label(it));
        let of_failures =
            labels.filter(|it| is_of_failures(it) && matches!(source.good_or_bad, Some(GoodOrBad::Good(_))));
        let any = of_failures
            .fold(with_all(&mut marker.needed_labels()), |any, it| any.or(&with_all(&mut [&*it].into_iter())));
        Some(any.apply("count"))
    }

    fn latest(&self, gauges: &Selection, pick: &dyn Fn(Expr) -> Expr) -> Parts {
        let objective = self.objective;
        let live = deduplicated(&pick(gauges.live(objective.window)));
        let recent = deduplicated(&pick(self.over("last_over_time", gauges)));
        let of = |aggregation| match self.across(aggregation, &[], &live) {
            live if objective.window > LOOKBACK => live.or(&self.across(aggregation, &[], &recent)),
            live => live,
        };
        let mut parts = match objective.combine {
            Some(Combine::Sum) => vec![(QueryPart::Latest, of("sum"))],
            Some(Combine::Mean) => vec![(QueryPart::Latest, of("avg"))],
            _ => vec![(QueryPart::Latest, of("min")), (QueryPart::Latest, of("max"))],
        };
        parts.push((QueryPart::Points, of("count")));
        for condition in objective.with_overrides().flat_map(Objective::breach_conditions) {
            if condition.operator == Operator::Equal && objective.combine.is_none() {
                let on_it = live.compare("==", self.input.scale.inverse().exactly(condition.limit));
                parts.push((QueryPart::Latest, self.across("max", &[], &on_it)));
            }
        }
        parts
    }

    /// Those that had samples in the window before.
    fn before(&self, series: &Selection) -> Expr {
        let window = self.objective.window;
        series.each(|it| it.range(window).offset(window).apply("count_over_time"))
    }

    /// Backends differ over a new counter's first value. As in direct ingest, it counts if its sender was there before.
    fn increase(&self, counters: &Selection) -> Expr {
        let [last, least, increase] = ["last_over_time", "min_over_time", "increase"].map(|it| self.over(it, counters));
        let window = self.objective.window;
        let was_up =
            |name| Expr::selector(name, &[]).range(window).offset(window).apply("max_over_time").compare("==", 1.0);
        let old_senders = self.before(&self.one_of_each().of_its_services()).or(&was_up("up")).or(&was_up(TARGET_INFO));
        let sender = self.schema.grouping(TARGET);
        let unless_before = |last: &Expr, series: &Selection| {
            last.matching("unless ignoring", &REPLICA_LABELS, &self.before(&series.unfiltered()))
        };
        if self.input.native.is_some() {
            // Prometheus 2.42 gives 0 for a histogram's `last_over_time`. One that was classic until now is not new.
            let is_new = unless_before(&unless_before(&counters.each(|it| it), counters), &counters.part("_count"));
            return is_new.matching_written("and on", &sender, &old_senders).or(&increase);
        }
        let is_new = unless_before(&last, counters);
        let of_new_senders = last - least.matching_written("unless on", &sender, &old_senders);
        of_new_senders.or(&is_new).or(&increase)
    }

    /// The totals that have fallen, but by less than half. A backend takes that for a restart, which it seldom is.
    fn fallen(&self) -> Expr {
        let totals = self.one_of_each().unfiltered();
        let [resets, least, most] = ["resets", "min_over_time", "max_over_time"].map(|it| self.over(it, &totals));
        resets.compare(">", 0.0).and(&(least * 2.0).compare(">", most))
    }

    fn steady(&self, counters: &Expr) -> Expr {
        counters.matching("unless ignoring", &["le", RANGE_LABEL], &self.fallen())
    }

    fn counter(&self, counters: &Selection, edges: &[&str]) -> Parts {
        let objective = self.objective;
        let window = objective.window;
        let is_native = self.input.native.is_some();
        let outcomes = OUTCOME_LABELS.into_iter().filter(|_| objective.goes_by_outcome());
        let overflow = Some(OVERFLOW_LABELS[0]).filter(|it| objective.is_ratio() && self.schema.has(it));
        let more: Vec<_> = edges.iter().copied().chain(outcomes).chain(overflow).collect();
        let summed = |series: &Expr| self.summed(&more, series);
        let mut parts = Vec::new();
        let mut increase = self.increase(counters);
        let mut events = self.over("increase", &self.one_of_each());
        if is_native {
            events = events.apply("histogram_count");
        } else {
            let fallen = self.over("increase", counters).matching("and ignoring", &["le", RANGE_LABEL], &self.fallen());
            parts.push((QueryPart::Fallen, summed(&fallen)));
            increase = self.steady(&increase);
        }
        let mut increase = summed(&increase);
        let samples = self.over("count_over_time", &self.one_of_each());
        let is_count = objective.is_count_or_rate();
        if is_count && !objective.by.is_empty() && !objective.can_be_too_low() && !is_native {
            // Of many accounts, few have events. One row for each environment says that the rest have none.
            let environments = self.schema.grouping(ENVIRONMENT_LABELS.into_iter().chain(more.iter().copied()));
            increase = increase
                .compare(">", 0.0)
                .or(&(Expr::from(0.0) * self.joined(&samples).by_written("sum", &environments)));
        }
        let intervals = (samples.clone() - 1.0).clamp_min(1.0);
        let weighted = Expr::from(1.0) + events.apply("sum") / (events / intervals).apply("sum");
        parts.extend([(QueryPart::Increase, increase), (QueryPart::Samples, weighted.or(&samples.apply("max")))]);
        if objective.holds_on_newest_data() && is_native {
            parts.push((QueryPart::Newest, summed(&counters.over("increase", window / 5))));
        } else if objective.holds_on_newest_data() {
            let rate = counters.each(|it| it.range(window / 5).apply("rate").or(&it.range(window).apply("irate")));
            parts.push((QueryPart::Newest, summed(&rate) * window.as_secs_f64()));
        }
        if is_count && objective.can_be_too_low() {
            parts.push((QueryPart::Old, self.across("count", &[], &self.before(counters))));
        }
        parts
    }

    /// Each form gives nothing where the series are of the other.
    fn bare(&self) -> Parts {
        let series = &self.input.series;
        let is_chosen = self.objective.source.selects_quantile();
        let gauges = if is_chosen { series.clone() } else { series.gauges() };
        let of_points =
            |aggregation, function| self.across(aggregation, &[], &deduplicated(&self.over(function, &gauges)));
        let samples = self.over("count_over_time", &gauges).apply("avg");
        let mut parts =
            vec![(QueryPart::Samples, samples.clone()), (QueryPart::Points, of_points("sum", "count_over_time"))];
        match self.objective.aggregate {
            Aggregate::Percentile(quantile) => {
                // Prometheus interpolates between two points, and one of those is the nearest rank.
                let rank = Expr::from(quantile.fraction());
                let step = Expr::from(1.0) / samples;
                for (extreme, beside) in [("min", rank.clone() - step.clone()), ("max", rank.clone() + step)] {
                    let at = |rank: &Expr| {
                        let of = |it: Expr| {
                            Expr::call("quantile_over_time", [rank.clone(), it.range(self.objective.window)])
                        };
                        self.across(extreme, &[], &gauges.each(of))
                    };
                    let beside =
                        Expr::call("clamp", [beside, 0.0.into(), 1.0.into()]).or(&Expr::from(0.0).apply("vector"));
                    parts.extend([(QueryPart::OfPoints, at(&rank)), (QueryPart::Bound, at(&beside.apply("scalar")))]);
                }
            }
            Aggregate::Max => parts.push((QueryPart::OfPoints, of_points("max", "max_over_time"))),
            Aggregate::Min => parts.push((QueryPart::OfPoints, of_points("min", "min_over_time"))),
            _ => parts.push((QueryPart::Sum, of_points("sum", "sum_over_time"))),
        }
        if let Some(quantile) =
            self.objective.aggregate.quantile().filter(|_| !is_chosen && self.schema.has("quantile"))
        {
            // A summary has no say if its count stands still, or if it has buckets.
            let [counts, buckets] = ["_count", "_bucket"].map(|part| series.unfiltered().part(part));
            let idle = self.over("increase", &counts).compare("==", 0.0).or(&self.over("count_over_time", &buckets));
            let has_say = |quantiles: Expr| quantiles.matching("unless ignoring", &["quantile", "le"], &idle);
            let of_summaries = self.latest(&series.quantile(quantile), &has_say);
            parts.extend(of_summaries.into_iter().filter(|(part, _)| *part == QueryPart::Latest));
        }
        parts
    }
}

/// Native histograms have no maximum.
fn busiest_replica(histograms: &Expr) -> Expr {
    let busiest = format!("topk without ({}) ", REPLICA_LABELS.join(", "));
    histograms.and(&Expr::call(&busiest, [1.0.into(), histograms.apply("histogram_count")]))
}
