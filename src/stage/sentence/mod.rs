//! From a sentence to the metrics of a model. Every number in the model is one that the sentence gives, and every
//! number that the sentence gives is in the model.

/// A pattern that is compiled once. It is a format string.
macro_rules! phrase {
    ($($source:tt)*) => {{
        static REGEX: std::sync::OnceLock<regex::Regex> = std::sync::OnceLock::new();
        REGEX.get_or_init(|| crate::pattern(&std::fmt::format(format_args!($($source)*))))
    }};
}

mod amount;
mod clauses;
mod evidence;
mod leftovers;
mod limit;
mod naming;
mod nouns;
mod opening;
mod parts;
mod qualifiers;
mod refusal;
mod spelling;
mod words;

use serde_json::{Value, json};

use crate::objective::{Operator, ParseError};
use crate::requirement::ears::Statement;
use clauses::{Reading, StatedMetric};
use opening::Opening;
pub use opening::statement;
use parts::Clause;
use spelling::normalise;

/// Stands between the system and the action, which are read as one text.
const SHALL: &str = "¦";
const USUAL_WINDOW: &str = "5 minutes";
/// The work grows with the square of the length.
const MAX_CHARS: usize = 1000;

#[derive(Debug)]
pub struct Understanding {
    metrics: Vec<StatedMetric>,
    /// When the requirement applies. No monitor can tell.
    condition: Option<String>,
    unmeasured: Vec<String>,
    is_of_data: bool,
}

impl Understanding {
    pub fn of(statement: &Statement) -> Result<Self, ParseError> {
        Self::read(statement, false)
    }

    fn read(statement: &Statement, is_of_data: bool) -> Result<Self, ParseError> {
        let Statement { preamble, system, action, negated, .. } = statement;
        if [preamble, system, action].iter().map(|it| it.chars().count()).sum::<usize>() > MAX_CHARS {
            return Err(ParseError::new(
                format!("it is longer than {MAX_CHARS} characters"),
                "give each limit a sentence",
            ));
        }
        let Opening { qualifiers, condition } = Opening::of(preamble)?;
        let subject = normalise(system);
        let is_pronoun = words::is_among(subject.trim(), "it they");
        let topic = opening::topic(preamble).unwrap_or_default();
        let subject = if is_pronoun { topic.clone() } else { subject };
        let first =
            Clause { subject, topic, action: normalise(action), is_negated: *negated, shared_verb: None, qualifiers };
        let Reading { metrics, unmeasured } = Reading::of(first)?;
        metrics.iter().try_for_each(|metric| evidence::require(metric, preamble, is_of_data))?;
        Ok(Self { metrics, condition, unmeasured, is_of_data })
    }

    /// For `quality_targets`, where a percentage is a lower limit and a time an upper one.
    pub fn of_data(statement: &Statement) -> Result<Self, ParseError> {
        let understanding = Self::read(statement, true)?;
        let fits = |StatedMetric { parts, limit, .. }: &&StatedMetric| {
            (parts.limit.is_share() && limit.operator.is_above())
                || (parts.limit.is_time() && limit.operator.is_below())
        };
        if let Some(metric) = understanding.metrics.iter().find(|it| !fits(it)) {
            let message = format!(
                "`{}` is no lower limit in percent and no upper limit in time",
                words::readable(&metric.parts.limit.written())
            );
            return Err(ParseError::new(message, "write it like \"at least 99% complete\", or use --type NFR"));
        }
        Ok(understanding)
    }

    /// The window of the file, if all its metrics have the same.
    fn window(&self) -> Option<&str> {
        let first = self.metrics.first()?.limit.window.as_deref().filter(|_| !self.is_of_data);
        first.filter(|_| self.metrics.iter().all(|it| it.limit.window.as_deref() == first))
    }

    /// The values for the template of an NFR.
    pub fn fields(&self) -> [(&'static str, Value); 3] {
        let category = match self.metrics.first() {
            Some(metric) if metric.limit.is_capacity => "scalability",
            Some(metric) if metric.subject.is_outcome || metric.limit.is_sum => "reliability",
            _ => "performance",
        };
        let metrics = self.metrics.iter().map(|metric| self.entry(metric)).collect();
        [
            ("category", category.into()),
            ("metrics", metrics),
            ("measurement_window", self.window().unwrap_or(USUAL_WINDOW).into()),
        ]
    }

    /// The value for the template of a data requirement.
    pub fn quality_targets(&self) -> Value {
        let target = |metric: &StatedMetric| {
            let description =
                self.conditions(metric).into_iter().fold(description(metric), |text, it| format!("{text}; {it}"));
            let entry =
                json!({"target": metric.limit.number(), "unit": metric.limit.unit.text, "description": description});
            (metric.subject.name(), self.with_telemetry(entry, metric))
        };
        Value::Object(self.metrics.iter().map(target).collect())
    }

    fn conditions<'a>(&'a self, metric: &'a StatedMetric) -> Vec<&'a str> {
        self.condition.iter().chain(&metric.parts.conditions).map(String::as_str).collect()
    }

    fn all_conditions(&self) -> Vec<&str> {
        self.condition
            .iter()
            .chain(self.metrics.iter().flat_map(|it| &it.parts.conditions))
            .map(String::as_str)
            .collect()
    }

    fn entry(&self, metric: &StatedMetric) -> Value {
        let StatedMetric { parts, limit, subject } = metric;
        let conditions = Some(self.conditions(metric).join("; ")).filter(|it| !it.is_empty());
        let method = if parts.limit.is_time() { "Timed" } else { "Measured" };
        let entry = json!({
            "name": subject.name(),
            "description": description(metric),
            "threshold": {"operator": limit.operator, "value": limit.number(), "unit": limit.unit.text},
            "measurement": {
                "method": format!("{method} by the service, and sent as telemetry"),
                "conditions": conditions.as_deref().unwrap_or("Always"),
            },
        });
        self.with_telemetry(entry, metric)
    }

    fn with_telemetry(&self, mut entry: Value, StatedMetric { parts, limit, subject }: &StatedMetric) -> Value {
        let settings = [
            ("aggregate", subject.is_uptime.then(|| json!("mean")).or(limit.is_sum.then(|| json!("sum")))),
            ("unit", subject.is_uptime.then(|| json!("ratio"))),
            ("by", limit.by.as_ref().map(|label| json!([label]))),
            ("window", limit.window.as_deref().filter(|_| self.window().is_none()).map(Value::from)),
            ("for", parts.qualifiers.hold.as_deref().map(Value::from)),
            ("alert", limit.is_capacity.then_some(Value::Bool(false))),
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
        let given = std::iter::once("the service is running").chain(self.all_conditions()).map(str::to_lowercase);
        format!(
            "Given {}\nWhen it is measured over a whole window\nThen {}\n",
            given.collect::<Vec<_>>().join(", "),
            outcomes.join("\nAnd ")
        )
    }

    /// What was assumed, and what of the sentence the monitor does not enforce.
    pub fn remarks(&self) -> Vec<String> {
        let has = |is_so: fn(&StatedMetric) -> bool| self.metrics.iter().any(is_so);
        let conditions = self.all_conditions().join("; ");
        let remarks = [
            has(|it| it.limit.window.is_none() && it.limit.unit.unit.per.is_none())
                .then(|| format!("The sentence names no window, so the default of {USUAL_WINDOW} applies.")),
            has(|it| it.subject.is_for_every_one).then(|| {
                "It names no percentile, so one slow case breaches it. Say \"p95\" or \"95% of …\" to allow a few."
                    .to_owned()
            }),
            has(|it| it.limit.is_capacity)
                .then(|| "It is a capacity, which quiet hours would breach, so it is left to load tests.".to_owned()),
            (self.is_of_data && has(|it| matches!(it.limit.operator, Operator::Less | Operator::Greater)))
                .then(|| "A quality target includes its limit, so a value exactly on it passes.".to_owned()),
            (!conditions.is_empty())
                .then(|| format!("\"{conditions}\" is noted as a condition, but the limit is judged at all times.")),
        ];
        let unmeasured = self.unmeasured.iter().map(|it| format!("\"{it}\" has no limit, so it is not monitored."));
        remarks.into_iter().flatten().chain(unmeasured).collect()
    }
}

fn description(StatedMetric { parts, subject, .. }: &StatedMetric) -> String {
    let name = subject.name().replace('_', " ");
    let is_share_of = parts.limit.is_share() && !parts.whole.is_empty();
    if is_share_of { format!("{name}, as a share of {}", parts.whole) } else { name }
}
