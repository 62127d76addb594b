//! `telemetry.query`, and the words of PromQL.

use std::fmt::Write;
use std::time::Duration;

use promql_parser::parser::{self, value::ValueType};

use super::ParseError;

const WINDOW: &str = "$window";

/// `telemetry.query`.
#[derive(Clone, Debug)]
pub struct Query {
    pub text: String,
    /// Whether it extrapolates or interpolates, so that no verdict on it is certain.
    pub is_estimate: bool,
    pub is_scalar: bool,
}

impl Query {
    /// What only another dialect can parse is left for the backend to judge, and comes with the reason.
    pub fn parse(text: &str) -> Result<(Self, Option<String>), ParseError> {
        let estimator = crate::pattern(
            r"(?i)\b(i?rate|rate_\w+|rollup\w*|increase\w*|delta\w*|deriv\w*|predict_linear|\w*quantile\w*|histogram_(fraction|share)|holt_winters|\w+_smoothing)\s*\(",
        );
        let query = Self { text: text.to_owned(), is_estimate: estimator.is_match(text), is_scalar: false };
        // The parser recurses, and a stack has its end.
        if text.len() > 8192 || text.matches(['(', '-', '+', '*', '/', '^']).count() > 400 {
            return Err(ParseError::new("this query is too long", "move parts of it into recording rules"));
        }
        match parser::parse(&query.over(Duration::from_secs(60))).map(|parsed| parsed.value_type()) {
            Ok(ValueType::Matrix | ValueType::String) => {
                Err(ParseError::new("this query gives no single value", "wrap it in a function such as `rate`"))
            }
            parsed => Ok((Self { is_scalar: parsed == Ok(ValueType::Scalar), ..query }, parsed.err())),
        }
    }

    pub fn over(&self, window: Duration) -> String {
        self.text.replace(WINDOW, &duration(window))
    }
}

pub fn duration(length: Duration) -> String {
    super::duration::short_duration(length)
}

/// A string of PromQL.
pub fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        let _cannot_fail = match c {
            '"' | '\\' => write!(quoted, "\\{c}"),
            c if c.is_control() => write!(quoted, "\\u{:04x}", u32::from(c)),
            c => write!(quoted, "{c}"),
        };
    }
    quoted + "\""
}

pub fn is_plain(name: &str) -> bool {
    !name.is_empty()
        && !name.starts_with(|c: char| c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Only Prometheus 3 reads the quoted form, and only there can such a label exist.
pub fn label(name: &str) -> String {
    if is_plain(name) { name.to_owned() } else { quoted(name) }
}

/// Matches a number in a label, which some write as `1` and others as `1.0`.
pub fn number_pattern(number: f64) -> String {
    let decimals = if number.fract() == 0.0 { "([.]0*)?" } else { "0*" };
    number.to_string().replace('.', "[.]") + decimals
}
