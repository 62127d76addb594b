//! An objective's value and events in PromQL, for where no backend can be asked which names exist.

use super::{Input, Shape};
use crate::objective::parse::query::{label, number_pattern};
use crate::objective::{Aggregate, BAD_OUTCOMES, Combine, GOOD_OUTCOMES, GoodOrBad, Model, Objective, Operator};
use crate::telemetry::unit::Scale;
use crate::telemetry::{ENVIRONMENT_LABELS, REPLICA_LABELS};

pub struct Expressions<'a> {
    objective: &'a Objective,
    pub inputs: Vec<Input>,
}

fn scaled(expression: String, scale: Scale) -> String {
    match scale.roughly(1.0) {
        1.0 => expression,
        factor if factor < 1.0 => format!("({expression}) / {}", scale.inverse().roughly(1.0)),
        factor => format!("({expression}) * {factor}"),
    }
}

/// The first of them that has data.
fn either(all: impl Iterator<Item = String>) -> Option<String> {
    all.reduce(|first, next| format!("{first}\nor {next}"))
}

pub fn up_to(edge: f64) -> String {
    if edge.is_finite() { format!("le=~\"{}\"", number_pattern(edge)) } else { "le=\"+Inf\"".to_owned() }
}

impl<'a> Expressions<'a> {
    pub fn of(objective: &'a Objective, model: &Model) -> Self {
        let names = objective.usual_names();
        let (mut inputs, _) =
            if objective.query.is_some() { Default::default() } else { objective.inputs(model, &names) };
        inputs.sort_by_key(|input| {
            names.iter().position(|name| name.strip_suffix("_bucket").unwrap_or(name) == input.name)
        });
        Self { objective, inputs }
    }

    /// Each group under the labels that the monitor gives it.
    fn across(&self, operator: &str, more: &[&str], series: &str) -> String {
        let sources = ENVIRONMENT_LABELS.map(|label| format!("\"{label}\"")).join(", ");
        let joined = format!(
            "label_join(max without ({}) ({series}), \"environment\", \";\", {sources})",
            REPLICA_LABELS.join(", ")
        );
        let labels = std::iter::once("environment")
            .chain(self.objective.by.iter().map(String::as_str))
            .chain(more.iter().copied());
        let labels = Vec::from_iter(indexmap::IndexSet::<_>::from_iter(labels.map(label))).join(", ");
        format!(
            "{operator} by ({labels}) (label_replace({joined}, \"environment\", \"$1\", \"environment\", \";*([^;]*).*\"))"
        )
    }

    fn over(&self, function: &str, input: &Input, ending: &str, more: &[&str]) -> String {
        input.over(function, self.objective.window, ending, more)
    }

    fn increase(&self, input: &Input, ending: &str, more: &[&str]) -> String {
        self.across("sum", &[], &self.over("increase", input, ending, more))
    }

    fn worst(&self, series: &str) -> String {
        let target = self.objective.target;
        match (self.objective.combine, self.objective.aggregate, target.operator) {
            (Some(Combine::Sum), ..) => self.across("sum", &[], series),
            (Some(Combine::Mean), ..) => self.across("avg", &[], series),
            (Some(Combine::Min), ..) | (None, Aggregate::Min, _) => self.across("min", &[], series),
            (Some(Combine::Max), ..) | (None, Aggregate::Max, _) => self.across("max", &[], series),
            (None, _, Operator::Equal | Operator::NotEqual) => {
                let missing = format!("({series}) {} {}", target.negated().operator.symbol(), target.limit);
                format!("{} or {}", self.across("max", &[], &missing), self.across("max", &[], series))
            }
            (None, _, operator) => self.across(if operator.is_below() { "max" } else { "min" }, &[], series),
        }
    }

    fn latest(&self, input: &Input, more: &[&str]) -> String {
        let is_sparse = self.objective.window.as_secs() > 300;
        let series =
            if is_sparse { self.over("last_over_time", input, "", more) } else { input.each("", more, str::to_owned) };
        self.worst(&scaled(series, input.scale))
    }

    /// The value, unless it is a share of `events`.
    pub fn value(&self) -> Option<String> {
        let objective = self.objective;
        if let Some(query) = &objective.query {
            let text = query.over(objective.window) + "\n";
            return Some(self.worst(&scaled(
                if query.is_scalar { format!("vector({text})") } else { text },
                objective.query_scale(),
            )));
        }
        let quantile = match objective.aggregate {
            Aggregate::Percentile(quantile) => quantile.fraction(),
            aggregate => f64::from(u8::from(aggregate == Aggregate::Max)),
        };
        let of = |input: &Input| {
            let unscaled = match (input.shape, objective.aggregate) {
                (Shape::Latest(_), _) => return Some(self.latest(input, &[])),
                (Shape::Bare, Aggregate::Percentile(_)) => {
                    return Some(self.latest(input, &[&format!("quantile=~\"{}\"", number_pattern(quantile))]));
                }
                (Shape::Bare, Aggregate::Max) => self.across("max", &[], &self.over("max_over_time", input, "", &[])),
                (Shape::Bare, Aggregate::Min) => self.across("min", &[], &self.over("min_over_time", input, "", &[])),
                (Shape::Bare, _) => self.across("avg", &[], &self.over("avg_over_time", input, "", &["quantile=\"\""])),
                (Shape::Classic, Aggregate::Mean) => {
                    format!("{} / {}", self.increase(input, "_sum", &[]), self.increase(input, "_count", &[]))
                }
                (Shape::Classic, _) => format!(
                    "histogram_quantile({quantile}, {})",
                    self.across("sum", &["le"], &self.over("increase", input, "_bucket", &[]))
                ),
                _ if objective.is_ratio() => return None,
                (_, Aggregate::Rate) => {
                    let period = objective.unit.unit.per.map_or(1.0, |period| period.as_secs_f64());
                    format!("{} * {period} / {}", self.counted(input)?, objective.window.as_secs_f64())
                }
                _ => self.counted(input)?,
            };
            Some(scaled(unscaled, input.scale))
        };
        let (latest, others): (Vec<_>, Vec<_>) =
            self.inputs.iter().partition(|input| matches!(input.shape, Shape::Latest(_)));
        either(latest.into_iter().chain(others).filter_map(of))
    }

    fn counted(&self, input: &Input) -> Option<String> {
        match input.shape {
            Shape::Total(Some(edge)) | Shape::Marked(Some(edge)) => {
                Some(self.increase(input, "_bucket", &[&up_to(edge)]))
            }
            Shape::Total(None) | Shape::Marked(None) => Some(self.increase(input, "", &[])),
            Shape::Classic => Some(self.increase(input, "_bucket", &[&up_to(f64::INFINITY)])),
            Shape::Latest(_) | Shape::Bare => None,
        }
    }

    /// Whether the value may be a count, which is too low until it has had a whole window.
    pub fn may_count(&self) -> bool {
        !self.objective.is_ratio() && self.inputs.iter().any(|input| matches!(input.shape, Shape::Total(_)))
    }

    /// All events or observations in the window.
    pub fn events(&self) -> Option<String> {
        let needs_them = self.objective.aggregate.has_minimum_samples();
        either(
            self.inputs
                .iter()
                .filter(|input| needs_them && !matches!(input.shape, Shape::Marked(_)))
                .filter_map(|input| self.counted(input)),
        )
    }

    /// `events` names the record of all events.
    pub fn bad_events(&self, events: &str) -> Option<String> {
        let of_shape = |wanted: fn(Shape) -> bool| self.inputs.iter().filter(move |input| wanted(input.shape));
        let marked =
            either(of_shape(|shape| matches!(shape, Shape::Marked(_))).filter_map(|input| self.counted(input)));
        let (source, unlabelled) = (&self.objective.source, format!("sum without (requirement, metric) ({events})"));
        // Without a series, there were no such events. But a bucket or a metric that is missing is a mistake.
        let must_exist = source.marker().is_some_and(|it| it.up_to.is_some())
            || (source.marks_another_metric() && matches!(source.good_or_bad, Some(GoodOrBad::Good(_))));
        let or_none = |some: String| if must_exist { some } else { format!("{some}\nor 0 * {unlabelled}") };
        let good = match (&source.good_or_bad, self.objective.aggregate) {
            (Some(GoodOrBad::Bad(_)), _) => return marked.map(or_none),
            (Some(GoodOrBad::Good(_)), _) => or_none(marked?),
            (Some(GoodOrBad::Outcome), _) => {
                or_none(either(of_shape(|shape| shape == Shape::Total(None)).map(|input| self.good_outcomes(input)))?)
            }
            (None, Aggregate::Percentile(_)) => {
                let edge = |input: &Input| up_to(input.scale.inverse().exactly(self.objective.target.limit));
                let below = either(
                    of_shape(|shape| shape == Shape::Classic)
                        .map(|input| self.increase(input, "_bucket", &[&edge(input)])),
                )?;
                if !self.objective.target.is_upper_limit() {
                    return Some(below);
                }
                below
            }
            (None, _) => return None,
        };
        Some(format!("clamp_min({unlabelled} - ({good}), 0)"))
    }

    /// The first of the labels that has a known word decides.
    fn good_outcomes(&self, input: &Input) -> String {
        let labels = crate::objective::OUTCOME_LABELS;
        let by_label = (0..labels.len()).map(|index| {
            let earlier = labels[..index].iter().map(|label| format!("{label}!~\"{BAD_OUTCOMES}\""));
            let matchers: Vec<_> = earlier.chain([format!("{}=~\"{GOOD_OUTCOMES}\"", labels[index])]).collect();
            self.over("increase", input, "", &matchers.iter().map(String::as_str).collect::<Vec<_>>())
        });
        self.across("sum", &[], &by_label.collect::<Vec<_>>().join(" or "))
    }
}
