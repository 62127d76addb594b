//! An objective's value and events in PromQL, for where no backend can be asked which names exist.

use indexmap::IndexSet;

use super::selection::{LOOKBACK, as_part, deduplicated};
use super::{Expr, Input, Schema, Selection, Shape, input, times};
use crate::objective::parse::query::matcher;
use crate::objective::{
    Aggregate, BAD_OUTCOMES, Combine, GOOD_OUTCOMES, GoodOrBad, Model, OUTCOME_LABELS, Objective, Operator, Side,
};
use crate::telemetry::ENVIRONMENT_LABELS;
use crate::telemetry::unit::Scale;

/// Stands for the minimum. At 0, `histogram_quantile` reads the first bucket even where that is empty.
const LEAST_QUANTILE: f64 = 1e-18;
/// A computed value is rounded to one part in so many, which keeps it on a limit that it differs from only by rounding.
const PRECISION: f64 = 1e9;

pub struct RuleBuilder<'a> {
    objective: &'a Objective,
    /// The most usual first.
    pub inputs: Vec<Input>,
}

impl<'a> RuleBuilder<'a> {
    pub fn new(objective: &'a Objective, model: &Model) -> Self {
        let names = if objective.query.is_some() { Vec::new() } else { input::usual_names(objective) };
        let (mut inputs, _) = input::inputs(objective, model, &Schema { names: names.clone(), ..Schema::default() });
        inputs.sort_by_key(|input| {
            names.iter().position(|name| name.strip_suffix("_bucket").unwrap_or(name) == input.series.name)
        });
        Self { objective, inputs }
    }

    fn group_labels(&self) -> Vec<&str> {
        let labels = std::iter::once("environment").chain(self.objective.by.iter().map(String::as_str));
        Vec::from_iter(labels.collect::<IndexSet<_>>())
    }

    /// Each group under the labels that the monitor gives it, and `more`.
    fn across(&self, aggregation: &str, more: &[&str], series: &Expr) -> Expr {
        deduplicated(series)
            .relabel("label_join", &[&["environment", ";"][..], &ENVIRONMENT_LABELS].concat())
            .relabel("label_replace", &["environment", "$1", "environment", ";*([^;]*).*"])
            .by(aggregation, &[&self.group_labels(), more].concat())
    }

    /// The series of all inputs, side by side. Without a label, `or` would drop those that differ only in name.
    fn pooled(&self, of: impl Fn(&Input) -> Option<Expr>) -> Option<Expr> {
        let mut all: Vec<_> = self.inputs.iter().filter_map(of).collect();
        if all.len() == 1 {
            return all.pop();
        }
        Expr::any(all.iter().enumerate().map(|(index, series)| as_part(series, index)))
    }

    fn total(&self, of: impl Fn(&Input) -> Option<Expr>) -> Option<Expr> {
        Some(self.across("sum", &[], &self.pooled(of)?))
    }

    /// Buckets in different units can't be pooled, so the first histogram that has data is used.
    fn first_histogram(&self, of: impl Fn(&Input) -> Expr) -> Option<Expr> {
        Expr::any(self.inputs.iter().filter(|input| input.shape == Shape::Histogram).map(of))
    }

    fn increase(&self, counters: &Selection) -> Expr {
        counters.over("increase", self.objective.window)
    }

    fn up_to(&self, histogram: &Input, edge: f64) -> Expr {
        self.across("sum", &[], &self.increase(&histogram.series.up_to(edge)))
    }

    fn histogram_quantile(&self, histogram: &Input, quantile: f64) -> Expr {
        let buckets = self.across("sum", &["le"], &self.increase(&histogram.series.part("_bucket")));
        Expr::scaled(Expr::call("histogram_quantile", [quantile.into(), buckets]), histogram.scale)
    }

    /// A function of each gauge's points.
    fn of_points(&self, function: &str, input: &Input) -> Option<Expr> {
        let gauges = if self.objective.source.selects_quantile() { &input.series } else { &input.series.gauges() };
        (input.shape == Shape::Bare).then(|| gauges.over(function, self.objective.window))
    }

    /// The value, unless it is a share of `events`.
    pub fn value(&self) -> Option<Expr> {
        let objective = self.objective;
        let value = match &objective.query {
            Some(query) => {
                let result = Expr::verbatim(&query.over(objective.window));
                let series = if query.is_scalar { result.apply("vector") } else { result };
                self.combined(&Expr::scaled(series, objective.query_scale()))
            }
            None if objective.aggregate == Aggregate::Quotient => {
                Expr::any(self.quotient_of_gauges().into_iter().chain(self.quotient_of_counters()))?
                    * objective.quotient_factor()
            }
            None => Expr::any(self.latest().into_iter().chain(self.over_the_window()))?,
        };
        let is_computed = matches!(objective.aggregate, Aggregate::Mean | Aggregate::Quotient)
            || matches!(objective.combine, Some(Combine::Sum | Combine::Mean))
            || objective.query_scale() != Scale::ONE
            || self.inputs.iter().any(|input| input.scale != Scale::ONE);
        Some(if is_computed { self.rounded(value) } else { value })
    }

    /// So that exactly on a limit is not past it. A limit that is finer than the rounding goes without.
    pub fn rounded(&self, value: Expr) -> Expr {
        let keeps = |limit: f64| (limit * PRECISION).round() / PRECISION == limit;
        if self.objective.with_overrides().flat_map(Objective::limits).all(keeps) {
            (value * PRECISION).apply("round") / PRECISION
        } else {
            value
        }
    }

    /// From the latest values of gauges and summaries.
    fn latest(&self) -> Option<Expr> {
        let Objective { aggregate, window, .. } = *self.objective;
        let gauges = |input: &Input| match (input.shape, aggregate) {
            (Shape::Latest(_), _) => Some(input.series.clone()),
            (Shape::Bare, _) if !self.objective.source.selects_quantile() => {
                Some(input.series.quantile(aggregate.quantile()?))
            }
            _ => None,
        };
        let read = |of: &dyn Fn(Selection) -> Expr| {
            let value = |input: &Input| match aggregate.gives_time() {
                true => Some(times::of_gauges(self.objective, input, &of(gauges(input)?))),
                false => Some(of(gauges(input)?).scaled(input.scale)),
            };
            Some(self.combined(&self.pooled(value)?))
        };
        if window <= LOOKBACK {
            return read(&|gauges| gauges.each(|series| series));
        }
        Expr::any([read(&|gauges| gauges.live(window))?, read(&|gauges| gauges.over("last_over_time", window))?])
    }

    /// PromQL can't find the labels that both sides have, so all must agree but those that tell the sides apart.
    fn quotient_of_gauges(&self) -> Option<Expr> {
        let objective = self.objective;
        let selectors = objective.source.selector.iter().chain(objective.source.second_selector());
        let ignored: IndexSet<_> = selectors.flat_map(|it| it.labels()).filter(|it| !objective.pairs_on(it)).collect();
        let side = |side| {
            let input = self.inputs.iter().find(|input| input.shape == Shape::Operand(side))?;
            let gauges = input.series.each(|it| it).scaled(input.scale);
            Some(match objective.combine {
                Some(Combine::Sum) => self.across("sum", &[], &gauges),
                _ => deduplicated(&gauges).without("sum", &Vec::from_iter(ignored.iter().copied())),
            })
        };
        let quotient = side(Side::Dividend)? / side(Side::Divisor)?.compare(">", 0.0);
        Some(if objective.combine == Some(Combine::Sum) { quotient } else { self.combined(&quotient) })
    }

    fn quotient_of_counters(&self) -> Option<Expr> {
        let divisor = self.events()?.compare(">", 0.0);
        Some(self.marked()?.or(&(Expr::from(0.0) * divisor.clone())) / divisor)
    }

    /// The good or bad events, or the dividend.
    fn marked(&self) -> Option<Expr> {
        let is_marked = |it: &Input| matches!(it.shape, Shape::Marked(_));
        self.total(|it| Some(self.increase(&it.counters().filter(|_| is_marked(it))?).scaled(it.scale)))
    }

    fn combined(&self, series: &Expr) -> Expr {
        let aggregation = match (self.objective.combine, self.objective.aggregate) {
            (Some(Combine::Sum), _) => "sum",
            (Some(Combine::Mean), _) => "avg",
            (Some(Combine::Min), _) | (None, Aggregate::Min) => "min",
            (Some(Combine::Max), _) | (None, Aggregate::Max) => "max",
            (None, _) => return self.worst(series),
        };
        self.across(aggregation, &[], series)
    }

    /// The series at the highest level, and of several the furthest from the target.
    fn worst(&self, series: &Expr) -> Expr {
        let objective = self.objective;
        let target = objective.target;
        let furthest = |series: &Expr| {
            let [min, max] = ["min", "max"].map(|extreme| self.across(extreme, &[], series));
            match target.operator {
                Operator::Equal => max.compare(">=", Expr::from(2.0 * target.limit) - min.clone()).or(&min),
                operator if operator.is_above() => min,
                _ => max,
            }
        };
        let is_one_sided = objective.breach_conditions().all(|it| it.same_direction(target.negated()));
        if is_one_sided && target.operator != Operator::NotEqual {
            return furthest(series);
        }
        let levels: [IndexSet<_>; 2] = [
            objective.critical_conditions().map(|it| series.filter(it)).collect(),
            objective.breach_conditions().map(|it| series.filter(it)).collect(),
        ];
        let breaching: IndexSet<_> = levels.into_iter().filter_map(Expr::any).collect();
        breaching.iter().rfold(furthest(series), |rest, level| furthest(level).or(&rest))
    }

    /// From the observations or events of the window.
    fn over_the_window(&self) -> Option<Expr> {
        let objective = self.objective;
        let extreme = |which: &str, quantile| {
            let each = self.pooled(|input| match self.of_points(&format!("{which}_over_time"), input) {
                Some(points) => Some(self.across(which, &[], &Expr::scaled(points, input.scale))),
                None => (input.shape == Shape::Histogram).then(|| self.histogram_quantile(input, quantile)),
            });
            Some(each?.by(which, &self.group_labels()))
        };
        let count = || self.total(|input| Some(Expr::scaled(self.increase(&input.counters()?), input.scale)));
        match objective.aggregate {
            _ if objective.is_ratio() => None,
            Aggregate::Percentile(quantile) => {
                self.first_histogram(|it| self.histogram_quantile(it, quantile.fraction()))
            }
            Aggregate::Max => extreme("max", 1.0),
            Aggregate::Min => extreme("min", LEAST_QUANTILE),
            Aggregate::Mean => {
                let sum = |input: &Input| match input.shape {
                    Shape::Histogram => Some(self.increase(&input.series.part("_sum"))),
                    _ => self.of_points("sum_over_time", input),
                };
                Some(self.total(|input| Some(Expr::scaled(sum(input)?, input.scale)))? / self.events()?)
            }
            Aggregate::Rate => {
                let period = objective.unit.unit.per.map_or(1.0, |period| period.as_secs_f64());
                Some(count()? * period / objective.window.as_secs_f64())
            }
            _ => count(),
        }
    }

    /// Leaves a count out of `too_low` until it has had a whole window. `value` is the value's record.
    pub fn after_a_whole_window(&self, too_low: Expr, value: &Expr) -> Expr {
        let window = self.objective.window;
        if !self.objective.is_count_or_rate() || !self.inputs.iter().any(|input| matches!(input.shape, Shape::Total(_)))
        {
            return too_low;
        }
        let mut ready = value.offset(window);
        let is_gauge = |input: &Input| matches!(input.shape, Shape::Latest(_));
        if let Some(gauges) = self.pooled(|it| is_gauge(it).then(|| it.series.over("last_over_time", window))) {
            ready = ready.or(&self.across("count", &[], &gauges));
        }
        too_low.matching("and on", &self.group_labels(), &ready)
    }

    /// All events or observations in the window, where there is a minimum of them.
    pub fn events(&self) -> Option<Expr> {
        match self.objective.aggregate {
            Aggregate::Percentile(_) => self.first_histogram(|input| self.up_to(input, f64::INFINITY)),
            Aggregate::Mean | Aggregate::Ratio | Aggregate::Quotient => self.total(|input| match input.shape {
                Shape::Marked(_) => None,
                Shape::Total(_) => Some(self.increase(&input.counters()?).scaled(input.scale)),
                Shape::Bare => self.of_points("count_over_time", input),
                _ => Some(self.increase(&input.counters()?)),
            }),
            _ => None,
        }
    }

    /// `events` is the record of all events, under the labels of its group alone.
    pub fn bad_events(&self, events: &Expr) -> Option<Expr> {
        let Objective { source, target, .. } = self.objective;
        // Without a series, there were no such events. But a bucket or a metric that is missing is a mistake.
        let must_exist = source.marker().is_some_and(|it| it.up_to.is_some())
            || source.satisfied.is_some()
            || (source.marks_another_metric() && matches!(source.good_or_bad, Some(GoodOrBad::Good(_))));
        let or_none = |some: Expr| if must_exist { some } else { some.or(&(Expr::from(0.0) * events.clone())) };
        let good = match (&source.good_or_bad, self.objective.aggregate) {
            (Some(GoodOrBad::Bad(_)), _) => return self.marked().map(or_none),
            (Some(GoodOrBad::Good(_)), _) => or_none(self.marked()?),
            (Some(GoodOrBad::Outcome), _) => or_none(self.total(|input| self.good_outcomes(input))?),
            (None, Aggregate::Percentile(_)) => {
                let below = self.first_histogram(|it| self.up_to(it, it.scale.inverse().exactly(target.limit)))?;
                if !target.is_upper_limit() {
                    return Some(below);
                }
                below
            }
            (None, _) => return None,
        };
        Some((events.clone() - good).clamp_min(0.0))
    }

    /// The first of the labels that has a known word decides.
    fn good_outcomes(&self, input: &Input) -> Option<Expr> {
        let mut undecided = input.counters()?;
        Expr::any(OUTCOME_LABELS.map(|label| {
            let good = self.increase(&undecided.with(&matcher(label, "=~", GOOD_OUTCOMES)));
            undecided = undecided.with(&matcher(label, "!~", BAD_OUTCOMES));
            good
        }))
    }
}
