//! What a test expects at one time, and how the verdicts differ from it.

use std::fmt;
use std::ops::Range;
use std::time::Duration;

use crate::engine::{Alert, MetricStatus, State};
use crate::objective::parse::duration;
use crate::objective::{Condition, Operator, ParseError, Selector};
use crate::telemetry::Labels;
use crate::text;

pub struct Expectation {
    /// Where it stands in its file.
    pub span: Range<usize>,
    pub at: Duration,
    /// The metric that it names, or else all.
    pub metrics: Vec<String>,
    pub group: Option<Selector>,
    pub alert: Option<Option<Alert>>,
    pub state: Option<State>,
    pub value: Option<ExpectedValue>,
}

#[derive(Clone, Copy)]
pub enum ExpectedValue {
    None,
    Number(f64),
    Within(Condition),
}

#[derive(serde::Serialize)]
pub struct Difference {
    pub field: &'static str,
    pub expected: String,
    pub actual: String,
}

impl Expectation {
    pub fn picks(&self, metric: &str, group: &Labels) -> bool {
        self.metrics.iter().any(|it| it == metric) && self.group.as_ref().is_none_or(|it| it.matches(group))
    }

    /// Of several rows, the worst alert and the worst state count.
    pub fn differences(&self, rows: &[&MetricStatus]) -> Vec<Difference> {
        let alert_name = |alert: Option<Alert>| alert.map_or("none", Alert::name).to_owned();
        let mut differences = Vec::new();
        let alert = rows.iter().filter_map(|row| row.alert).max();
        if let Some(expected) = self.alert.filter(|expected| *expected != alert) {
            differences.push(Difference { field: "alert", expected: alert_name(expected), actual: alert_name(alert) });
        }
        let state = rows.iter().map(|row| row.state).max();
        if let Some(expected) = self.state.filter(|expected| Some(*expected) != state) {
            let actual = state.map_or("no such group now", State::name).to_owned();
            differences.push(Difference { field: "state", expected: expected.name().to_owned(), actual });
        }
        if let Some((expected, actual)) = self.value.and_then(|it| Some((it, it.mismatch(rows)?))) {
            differences.push(Difference { field: "value", expected: expected.to_string(), actual });
        }
        differences
    }
}

impl ExpectedValue {
    pub fn parse(text: &str) -> Result<Self, ParseError> {
        if text.eq_ignore_ascii_case("none") {
            return Ok(Self::None);
        }
        let number = text.trim_start_matches(['<', '>', '=', '!', '≤', '≥', '≠']);
        let symbol = &text[..text.len() - number.len()];
        match (duration::leading_number(number), Operator::parse(symbol)) {
            (Ok((number, "")), _) if symbol.is_empty() => Ok(Self::Number(number)),
            (Ok((limit, "")), Some(operator)) => Ok(Self::Within(Condition { operator, limit })),
            _ => Err(ParseError::new(
                format!("`{text}` is not a value"),
                "write a plain number in the threshold's unit, a comparison such as \"< 500\", or `none`",
            )),
        }
    }

    /// What there is instead. A number may be exact, or rounded as `status` shows it.
    fn mismatch(self, rows: &[&MetricStatus]) -> Option<String> {
        let (value, target) = match rows {
            [] => (None, 0.0),
            [row] => (row.value, row.threshold.value),
            _ => return Some(format!("{} groups; pick one with `group`", rows.len())),
        };
        let Some(value) = value else { return (!matches!(self, Self::None)).then(|| "none".to_owned()) };
        let shown = text::number(value, &[target]);
        match self {
            Self::Number(number) if (value - number).abs() <= number.abs() * 1e-9 || shown.parse() == Ok(number) => {
                None
            }
            Self::Within(condition) => (!condition.holds(value)).then(|| text::number(value, &[condition.limit])),
            Self::Number(_) | Self::None => Some(shown),
        }
    }
}

impl fmt::Display for ExpectedValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => f.write_str("none"),
            Self::Number(number) => write!(f, "{number}"),
            Self::Within(Condition { operator, limit }) => write!(f, "{} {limit}", operator.symbol()),
        }
    }
}
