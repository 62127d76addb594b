//! From an EARS sentence to the metrics of a model. Every number in the model is one that the sentence gives.

mod limit;
mod naming;
mod qualifiers;
mod words;

use serde_json::{Value, json};

use crate::objective::ParseError;
use crate::requirement::ears::Statement;
use crate::telemetry::unit::Dimension;
use limit::StatedLimit;
use naming::Subject;
use qualifiers::Qualifiers;

/// Stands between the system and the action, which are read as one text.
const SHALL: &str = "¦";
const USUAL_WINDOW: &str = "5 minutes";

#[derive(Debug)]
pub struct Understanding {
    metrics: Vec<StatedMetric>,
    /// When the requirement applies. No monitor can tell.
    conditions: Vec<String>,
}

#[derive(Debug)]
struct StatedMetric {
    subject: Subject,
    limit: StatedLimit,
    qualifiers: Qualifiers,
}

impl Understanding {
    pub fn of(statement: &Statement) -> Result<Self, ParseError> {
        let system = words::normalise(&statement.system);
        let action = words::normalise(&statement.action);
        let mut metrics: Vec<StatedMetric> = Vec::new();
        for (clause, is_negated) in limit::clauses(&action, statement.negated) {
            let mut text = format!(" {system} {SHALL} {clause} ");
            let mut qualifiers = Qualifiers::take(&mut text, is_negated)?;
            let limit = StatedLimit::read(&text, is_negated, &mut qualifiers)?;
            let is_bare = limit.before.is_empty() && limit.after.is_empty() && qualifiers.aggregate.is_none();
            if is_bare && metrics.last().is_some_and(|earlier| earlier.limit.unit.text == limit.unit.text) {
                return Err(limit::range());
            }
            let subject =
                Subject::of(&limit, &qualifiers, metrics.last().map(|earlier| (&earlier.subject, &earlier.limit)))?;
            metrics.push(StatedMetric { subject, limit, qualifiers });
        }
        let trailing = metrics.iter().filter_map(|metric| metric.qualifiers.condition.clone());
        let conditions =
            Some(statement.preamble.clone()).filter(|it| !it.is_empty()).into_iter().chain(trailing).collect();
        Ok(Self { metrics, conditions })
    }

    /// A window at the end of the sentence is that of all its limits.
    fn window(&self) -> Option<&str> {
        self.metrics.iter().rev().find_map(|metric| metric.qualifiers.window.as_deref())
    }

    /// The values for the template of an NFR.
    pub fn fields(&self) -> [(&'static str, Value); 3] {
        let category = match self.metrics.first() {
            Some(metric) if metric.subject.is_capacity => "scalability",
            Some(metric) if metric.subject.is_outcome => "reliability",
            _ => "performance",
        };
        let metrics = self.metrics.iter().map(|metric| self.entry(metric)).collect();
        [
            ("category", category.into()),
            ("metrics", metrics),
            ("measurement_window", self.window().unwrap_or(USUAL_WINDOW).into()),
        ]
    }

    fn entry(&self, StatedMetric { subject, limit, qualifiers }: &StatedMetric) -> Value {
        let conditions = if self.conditions.is_empty() { "Always".to_owned() } else { self.conditions.join("; ") };
        let method = if limit.unit.unit.dimension == Dimension::Time { "Timed" } else { "Measured" };
        let mut entry = json!({
            "name": subject.name(),
            "description": subject.name().replace('_', " "),
            "threshold": {"operator": limit.operator, "value": limit.number(), "unit": limit.unit.text},
            "measurement": {"method": format!("{method} by the service, and sent as telemetry"), "conditions": conditions},
        });
        let settings = [
            ("aggregate", subject.is_uptime.then(|| json!("mean"))),
            ("unit", subject.is_uptime.then(|| json!("ratio"))),
            ("by", subject.by.as_ref().map(|label| json!([label]))),
            ("window", qualifiers.window.as_deref().filter(|own| Some(*own) != self.window()).map(Value::from)),
            ("for", qualifiers.hold.as_deref().map(Value::from)),
            ("alert", subject.is_capacity.then_some(Value::Bool(false))),
        ];
        for (name, value) in settings.into_iter().filter_map(|(name, value)| Some((name, value?))) {
            entry["telemetry"][name] = value;
        }
        entry
    }

    pub fn scenario(&self) -> String {
        let outcome = |StatedMetric { subject, limit, .. }: &StatedMetric| {
            format!("{} is {} {} {}", subject.name(), limit.operator.in_words(), limit.value, limit.unit.text)
        };
        let outcomes: Vec<_> = self.metrics.iter().map(outcome).collect();
        let given = std::iter::once("the service is running".to_owned())
            .chain(self.conditions.iter().map(|it| it.to_lowercase()));
        format!(
            "Given {}\nWhen it is measured over a whole window\nThen {}\n",
            given.collect::<Vec<_>>().join(", "),
            outcomes.join("\nAnd ")
        )
    }

    /// What was assumed, and what of the sentence the monitor does not enforce.
    pub fn remarks(&self) -> Vec<String> {
        let has = |is_so: fn(&StatedMetric) -> bool| self.metrics.iter().any(is_so);
        let remarks = [
            (self.window().is_none() && has(|it| it.limit.unit.unit.per.is_none()))
                .then(|| format!("The sentence names no window, so the default of {USUAL_WINDOW} applies.")),
            has(|it| it.subject.is_for_every_one).then(|| {
                "It names no percentile, so one slow case breaches it. Say \"p95\" or \"95% of …\" to allow a few."
                    .to_owned()
            }),
            has(|it| it.subject.is_capacity)
                .then(|| "It is a capacity, which quiet hours would breach, so it is left to load tests.".to_owned()),
            (!self.conditions.is_empty()).then(|| {
                format!(
                    "\"{}\" is noted as a condition, but the limit is judged at all times.",
                    self.conditions.join("; ")
                )
            }),
        ];
        remarks.into_iter().flatten().collect()
    }
}
