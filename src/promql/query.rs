//! The one query that answers an objective. It is made of parts, which a label tells apart.

use std::time::Duration;

use super::{Input, Shape};
use crate::objective::parse::query::{duration, label};
use crate::objective::{Aggregate, Combine, Model, OUTCOME_LABELS, Objective, Operator};
use crate::telemetry::{ENVIRONMENT_LABELS, Labels, REPLICA_LABELS};

const PART_LABEL: &str = "homeostat_part";
/// How far back Prometheus looks for a gauge's value.
const LOOKBACK: Duration = Duration::from_secs(300);
/// A gauge has ended once it has missed so many reports while others go on.
const MISSED_REPORTS: f64 = 2.5;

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
        let (inputs, refusals) = objective.inputs(model, names);
        let (mut parts, mut texts, mut unlabelled) = (Vec::new(), Vec::new(), None);
        for (index, input) in inputs.iter().enumerate() {
            for (part, text) in (Asking { objective, input }).parts() {
                if (input.shape, part, unlabelled) == (Shape::Bare, QueryPart::Increase, None) {
                    unlabelled = Some(parts.len());
                    texts.push(text);
                } else {
                    texts.push(format!("label_replace({text}, \"{PART_LABEL}\", \"{}\", \"\", \"\")", parts.len()));
                }
                parts.push((index, part));
            }
        }
        Self { text: texts.join("\nor "), inputs, refusals, parts, unlabelled }
    }

    /// What a row of the answer is.
    pub fn part_of(&self, labels: &Labels) -> Option<(usize, QueryPart)> {
        self.parts.get(labels.get(PART_LABEL).map_or(self.unlabelled, |index| index.parse().ok())?).copied()
    }
}

struct Asking<'a> {
    objective: &'a Objective,
    input: &'a Input,
}

type Parts = Vec<(QueryPart, String)>;

impl Asking<'_> {
    fn parts(&self) -> Parts {
        let objective = self.objective;
        match (self.input.shape, objective.aggregate) {
            (Shape::Latest(_), _) => self.latest(&[]),
            (Shape::Classic, Aggregate::Mean) => {
                let sum = self.across("sum", &[], &self.once(&self.increase("_sum")));
                [self.counter("_count", &[]), vec![(QueryPart::Sum, sum)]].concat()
            }
            (Shape::Classic | Shape::Total(Some(_)) | Shape::Marked(Some(_)), _) => {
                let layout = self.across("count", &["le"], &self.over("count_over_time", "_bucket", &[]));
                [self.counter("_bucket", &["le"]), vec![(QueryPart::Layout, layout)]].concat()
            }
            (Shape::Bare, aggregate) => self.bare(aggregate),
            (Shape::Total(None), _) if objective.goes_by_outcome() => self.counter("", &OUTCOME_LABELS),
            (Shape::Total(None) | Shape::Marked(None), _) => self.counter("", &[]),
        }
    }

    fn over(&self, function: &str, ending: &str, more: &[&str]) -> String {
        self.input.over(function, self.objective.window, ending, more)
    }

    fn across(&self, operator: &str, more: &[&str], series: &str) -> String {
        let labels = self.objective.grouping().into_iter().chain(more.iter().map(|name| label(name)));
        format!("{operator} by ({}) ({series})", labels.collect::<Vec<_>>().join(", "))
    }

    /// Not every backend takes the copies of a Prometheus pair for one.
    fn once(&self, series: &str) -> String {
        format!("max without ({}) ({series})", REPLICA_LABELS.join(", "))
    }

    /// The gauges that have not ended. A plain selector honours stale markers, but looks back by its own length.
    fn live(&self, more: &[&str]) -> String {
        let (window, recent) = (self.objective.window, self.over("last_over_time", "", more));
        let twice = (window * 2).as_secs_f64();
        let reports = self.input.over("count_over_time", window * 2, "", more);
        let times = self.input.each("", more, |it| format!("timestamp({it})"));
        let fresh =
            format!("({recent}) and (scalar(max({times})) - ({times})) * ({reports}) <= {}", twice * MISSED_REPORTS);
        let most_of_a_slow_one = twice * MISSED_REPORTS / LOOKBACK.as_secs_f64();
        self.once(&if window > LOOKBACK {
            format!("{fresh} or ({recent}) and ({reports}) <= {most_of_a_slow_one}")
        } else {
            fresh
        })
    }

    fn latest(&self, more: &[&str]) -> Parts {
        let (objective, live) = (self.objective, self.live(more));
        let operators: &[&str] = match objective.combine {
            Some(Combine::Sum) => &["sum"],
            Some(Combine::Mean) => &["avg"],
            _ => &["min", "max"],
        };
        let of = |operator| match self.across(operator, &[], &live) {
            live if objective.window > LOOKBACK => {
                format!("{live} or {}", self.across(operator, &[], &self.once(&self.over("last_over_time", "", more))))
            }
            live => live,
        };
        let mut parts: Parts = operators
            .iter()
            .map(|operator| (QueryPart::Latest, of(operator)))
            .chain([(QueryPart::Points, of("count"))])
            .collect();
        for condition in
            objective.breach_conditions().filter(|it| it.operator == Operator::Equal && objective.combine.is_none())
        {
            let on_it = format!("{live} == {}", self.input.scale.inverse().exactly(condition.limit));
            parts.push((QueryPart::Latest, self.across("max", &[], &on_it)));
        }
        parts
    }

    fn before(&self, ending: &str, more: &[&str]) -> String {
        let window = duration(self.objective.window);
        self.input.each(ending, more, |it| format!("count_over_time({it}[{window}] offset {window})"))
    }

    /// Backends differ over a new counter's first value. As in direct ingest, it counts if its sender was there before.
    fn increase(&self, ending: &str) -> String {
        let [last, least, increase] =
            ["last_over_time", "min_over_time", "increase"].map(|function| self.over(function, ending, &[]));
        let senders = format!(
            "{} or {{__name__=~\"up|target_info\"}} offset {} == 1",
            self.before(ending, one_of_each(ending)),
            duration(self.objective.window)
        );
        let of_new_senders = format!("({last}) - (({least}) unless on (job, instance) ({senders}))");
        format!("{of_new_senders} or (({last}) unless ({})) or {increase}", self.before(ending, &[]))
    }

    fn counter(&self, ending: &str, more: &[&str]) -> Parts {
        let (objective, window) = (self.objective, duration(self.objective.window));
        let summed = |series: &str| self.across("sum", more, &self.once(series));
        let mut increase = summed(&self.increase(ending));
        let [events, samples] =
            ["increase", "count_over_time"].map(|function| self.over(function, ending, one_of_each(ending)));
        let is_count = !objective.is_ratio() && !objective.aggregate.is_distribution();
        if is_count && !objective.by.is_empty() && !objective.can_be_too_low() {
            // Of many accounts, few have events. One row for each environment says that the rest have none.
            let environments = ENVIRONMENT_LABELS.iter().chain(more).copied().collect::<Vec<_>>().join(", ");
            increase = format!("{increase} > 0 or 0 * sum by ({environments}) ({samples})");
        }
        let weighted = format!("1 + sum({events}) / sum(({events}) / clamp_min(({samples}) - 1, 1)) or max({samples})");
        let mut parts = vec![(QueryPart::Increase, increase), (QueryPart::Samples, weighted)];
        if objective.holds_on_newest_data() {
            let (fifth, seconds) = (duration(objective.window / 5), objective.window.as_secs_f64());
            let rate = self.input.each(ending, &[], |it| format!("rate({it}[{fifth}]) or irate({it}[{window}])"));
            parts.push((QueryPart::Newest, format!("{} * {seconds}", summed(&rate))));
        }
        if is_count && objective.can_be_too_low() {
            parts.push((QueryPart::Old, self.across("count", &[], &self.before(ending, &[]))));
        }
        parts
    }

    /// Each form gives nothing where the series are of another.
    fn bare(&self, aggregate: Aggregate) -> Parts {
        let (window, gauges) = (duration(self.objective.window), ["quantile=\"\""]);
        let counts = self.over("count_over_time", "", &gauges);
        let mut parts = vec![
            (QueryPart::Increase, self.across("sum", &[], &self.over("increase", "", &gauges))),
            (QueryPart::Samples, format!("avg({counts})")),
            (QueryPart::Points, self.across("sum", &[], &counts)),
        ];
        let extreme = |which: &str| {
            (QueryPart::OfPoints, self.across(which, &[], &self.over(&format!("{which}_over_time"), "", &gauges)))
        };
        let quantile = match aggregate {
            Aggregate::Percentile(quantile) => quantile.fraction(),
            Aggregate::Max => 1.0,
            Aggregate::Min => 0.0,
            _ => {
                return [
                    parts,
                    vec![(QueryPart::Sum, self.across("sum", &[], &self.over("sum_over_time", "", &gauges)))],
                ]
                .concat();
            }
        };
        if let Aggregate::Percentile(_) = aggregate {
            for (which, sign) in [("min", '-'), ("max", '+')] {
                let at = |rank: &str| {
                    self.across(
                        which,
                        &[],
                        &self.input.each("", &gauges, |it| format!("quantile_over_time({rank}, {it}[{window}])")),
                    )
                };
                // Prometheus interpolates between two points, and one of those is the nearest rank.
                let beside = format!("scalar(clamp({quantile} {sign} 1 / avg({counts}), 0, 1) or vector(0))");
                parts.extend([(QueryPart::OfPoints, at(&quantile.to_string())), (QueryPart::Bound, at(&beside))]);
            }
        } else {
            parts.push(extreme(if aggregate == Aggregate::Max { "max" } else { "min" }));
        }
        let of_summaries =
            self.latest(&[&format!("quantile=~\"{}\"", crate::objective::parse::query::number_pattern(quantile))]);
        parts.extend(of_summaries.into_iter().filter(|(part, _)| *part == QueryPart::Latest));
        parts
    }
}

/// The matcher that leaves one series of each histogram.
fn one_of_each(ending: &str) -> &'static [&'static str] {
    if ending == "_bucket" { &["le=\"+Inf\""] } else { &[] }
}
