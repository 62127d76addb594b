//! The one query that answers an objective. It is made of parts, which a label tells apart.

use std::collections::BTreeSet;

use super::selection::{LOOKBACK, PART_LABEL, as_part, deduplicated};
use super::{Expr, Input, Selection, Shape, input};
use crate::objective::parse::query::matcher;
use crate::objective::{Aggregate, Combine, Model, NoData, OUTCOME_LABELS, Objective, Operator};
use crate::telemetry::{ENVIRONMENT_LABELS, Labels, SERVICE_LABELS};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueryPart {
    /// The latest values of gauges: the least and the most, or what `combine` asks for.
    Latest,
    /// How many gauges there are, or how many points they have.
    Points,
    /// What the observations add up to.
    Sum,
    /// Over the points of gauges: their extreme, or each one's percentile.
    OfPoints,
    /// What the nearest rank among those points can be.
    Bound,
    /// Counters' increases over the window, and over its newest fifth.
    Increase,
    Newest,
    /// How many series have each bucket edge.
    Layout,
    /// How many counters were there when the window began.
    Old,
    /// How many samples a counter has in the window, where each counts by its events.
    Samples,
    /// For the groups whose services have all missed two reports: the most samples that a series has in the window.
    Stalled,
}

#[derive(Clone, Debug, Default)]
pub struct BackendQuery {
    /// Empty where nothing in the backend feeds the objective.
    pub text: String,
    pub inputs: Vec<Input>,
    /// Why names that are meant for it can't be used.
    pub refusals: Vec<String>,
    /// Each with the index of its input.
    parts: Vec<(usize, QueryPart)>,
    /// The part without a label. Prometheus 2.42 loses a native histogram in `label_replace`.
    unlabelled: Option<usize>,
}

impl BackendQuery {
    /// `names` are those that the backend has for the objective's `name_patterns`.
    pub fn of(objective: &Objective, model: &Model, names: &[String]) -> Self {
        if let Some(query) = &objective.query {
            return Self { text: query.over(objective.window), ..Self::default() };
        }
        let (inputs, refusals) = input::inputs(objective, model, names);
        let mut parts = Vec::new();
        let mut expressions = Vec::new();
        let mut unlabelled = None;
        for (index, input) in inputs.iter().enumerate() {
            for (part, expression) in (QueryBuilder { objective, input }).parts() {
                if input.shape == Shape::Bare && part == QueryPart::Increase && unlabelled.is_none() {
                    unlabelled = Some(parts.len());
                    expressions.push(expression);
                } else {
                    expressions.push(as_part(&expression, parts.len()));
                }
                parts.push((index, part));
            }
        }
        if let Some(stalled) = stalled(objective, &inputs) {
            expressions.push(as_part(&stalled, parts.len()));
            parts.push((0, QueryPart::Stalled));
        }
        let text = Expr::any(expressions).map(|all| all.to_string()).unwrap_or_default();
        Self { text, inputs, refusals, parts, unlabelled }
    }

    /// What a row of the answer is.
    pub fn part_of(&self, labels: &Labels) -> Option<(usize, QueryPart)> {
        self.parts.get(labels.get(PART_LABEL).map_or(self.unlabelled, |index| index.parse().ok())?).copied()
    }
}

/// A window that drains because the store has fallen behind says nothing of the service.
fn stalled(objective: &Objective, inputs: &[Input]) -> Option<Expr> {
    let one_of_each = |input: &Input| match input.shape {
        Shape::Classic if objective.aggregate == Aggregate::Mean => input.series.part("_count"),
        Shape::Classic | Shape::Total(Some(_)) | Shape::Marked(Some(_)) => input.series.up_to(f64::INFINITY),
        _ => input.series.clone(),
    };
    // Marked events are a part of the others.
    let inputs = inputs.iter().filter(|it| !matches!(it.shape, Shape::Marked(_)) && objective.no_data != NoData::Ok);
    let all: Vec<_> = inputs.map(one_of_each).collect();
    let samples = all.iter().map(|it| it.over("count_over_time", objective.window)).reduce(|a, b| a.or(&b))?;
    let stamps = all.iter().map(|it| it.each(|series| series.apply("timestamp"))).reduce(|a, b| a.or(&b))?;
    let services: Vec<_> = SERVICE_LABELS.into_iter().chain(ENVIRONMENT_LABELS).collect();
    let groups =
        Vec::from_iter(objective.by.iter().map(String::as_str).chain(ENVIRONMENT_LABELS).collect::<BTreeSet<_>>());
    // Its interval is the window less its age, over its samples.
    let age = Expr::call("time", []) - stamps.by("max", &services);
    let reporting = (age * (samples.by("max", &services) + 2.5)).compare("<=", objective.window.as_secs_f64() * 2.5);
    Some(samples.by("max", &groups).unless(&samples.matching("and on", &services, &reporting).by("count", &groups)))
}

struct QueryBuilder<'a> {
    objective: &'a Objective,
    input: &'a Input,
}

type Parts = Vec<(QueryPart, Expr)>;

impl QueryBuilder<'_> {
    fn parts(&self) -> Parts {
        let series = &self.input.series;
        match self.input.shape {
            Shape::Latest(_) => self.latest(series),
            Shape::Classic if self.objective.aggregate == Aggregate::Mean => {
                let sums = series.part("_sum");
                let mut parts = self.counter(&series.part("_count"), &[]);
                parts.push((QueryPart::Sum, self.across("sum", &[], &deduplicated(&self.increase(&sums, &sums)))));
                parts
            }
            Shape::Classic | Shape::Total(Some(_)) | Shape::Marked(Some(_)) => {
                let buckets = series.part("_bucket");
                let mut parts = self.counter(&buckets, &["le"]);
                parts.push((QueryPart::Layout, self.across("count", &["le"], &self.over("count_over_time", &buckets))));
                parts
            }
            Shape::Bare => self.bare(),
            Shape::Total(None) if self.objective.goes_by_outcome() => self.counter(series, &OUTCOME_LABELS),
            Shape::Total(None) | Shape::Marked(None) => self.counter(series, &[]),
        }
    }

    fn over(&self, function: &str, series: &Selection) -> Expr {
        series.over(function, self.objective.window)
    }

    /// Keeps the labels of the groups, and `more`.
    fn across(&self, aggregation: &str, more: &[&str], series: &Expr) -> Expr {
        let groups: BTreeSet<_> = self.objective.by.iter().map(String::as_str).chain(ENVIRONMENT_LABELS).collect();
        series.by(aggregation, &[&Vec::from_iter(groups), more].concat())
    }

    fn latest(&self, gauges: &Selection) -> Parts {
        let objective = self.objective;
        let live = deduplicated(&gauges.live(objective.window));
        let recent = deduplicated(&self.over("last_over_time", gauges));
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
        for condition in objective.breach_conditions() {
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
    fn increase(&self, counters: &Selection, one_of_each: &Selection) -> Expr {
        let [last, least, increase] = ["last_over_time", "min_over_time", "increase"].map(|it| self.over(it, counters));
        let targets = Expr::selector("", &[matcher("__name__", "=~", "up|target_info")]);
        let old_senders = self.before(one_of_each).or(&targets.offset(self.objective.window).compare("==", 1.0));
        let of_new_senders = last.clone() - least.matching("unless on", &["job", "instance"], &old_senders);
        of_new_senders.or(&last.unless(&self.before(counters))).or(&increase)
    }

    fn counter(&self, counters: &Selection, more: &[&str]) -> Parts {
        let objective = self.objective;
        let window = objective.window;
        // One series stands for each histogram.
        let one_of_each = if more.contains(&"le") { &self.input.series.up_to(f64::INFINITY) } else { counters };
        let summed = |series: &Expr| self.across("sum", more, &deduplicated(series));
        let mut increase = summed(&self.increase(counters, one_of_each));
        let events = self.over("increase", one_of_each);
        let samples = self.over("count_over_time", one_of_each);
        let is_count = !objective.is_ratio() && !objective.aggregate.is_distribution();
        if is_count && !objective.by.is_empty() && !objective.can_be_too_low() {
            // Of many accounts, few have events. One row for each environment says that the rest have none.
            let environments = samples.by("sum", &[&ENVIRONMENT_LABELS, more].concat());
            increase = increase.compare(">", 0.0).or(&(Expr::from(0.0) * environments));
        }
        let intervals = (samples.clone() - 1.0).clamp_min(1.0);
        let weighted = Expr::from(1.0) + events.apply("sum") / (events / intervals).apply("sum");
        let mut parts = vec![(QueryPart::Increase, increase), (QueryPart::Samples, weighted.or(&samples.apply("max")))];
        if objective.holds_on_newest_data() {
            let rate = counters.each(|it| it.range(window / 5).apply("rate").or(&it.range(window).apply("irate")));
            parts.push((QueryPart::Newest, summed(&rate) * window.as_secs_f64()));
        }
        if is_count && objective.can_be_too_low() {
            parts.push((QueryPart::Old, self.across("count", &[], &self.before(counters))));
        }
        parts
    }

    /// Each form gives nothing where the series are of another.
    fn bare(&self) -> Parts {
        let gauges = self.input.series.gauges();
        let of_points = |aggregation, function| self.across(aggregation, &[], &self.over(function, &gauges));
        let samples = self.over("count_over_time", &gauges).apply("avg");
        let mut parts = vec![
            (QueryPart::Increase, of_points("sum", "increase")),
            (QueryPart::Samples, samples.clone()),
            (QueryPart::Points, of_points("sum", "count_over_time")),
        ];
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
        if let Some(quantile) = self.objective.aggregate.quantile() {
            let of_summaries = self.latest(&self.input.series.quantile(quantile));
            parts.extend(of_summaries.into_iter().filter(|(part, _)| *part == QueryPart::Latest));
        }
        parts
    }
}
