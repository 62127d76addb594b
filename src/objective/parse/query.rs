//! `telemetry.query`, and how a string, a label and a matcher are written in PromQL.

use std::fmt::Write;
use std::sync::LazyLock;
use std::time::Duration;

use promql_parser::parser::value::ValueType;
use regex::Regex;

use super::ParseError;
use super::duration::short_duration;
use super::promql::parse_promql;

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
        static ESTIMATOR: LazyLock<Regex> = LazyLock::new(|| {
            crate::pattern(
                r"(?i)\b(i?rate|rate_\w+|rollup\w*|increase\w*|delta\w*|deriv\w*|predict_linear|\w*quantile\w*|histogram_(fraction|share)|holt_winters|\w+_smoothing)\s*\(",
            )
        });
        let query = Self { text: text.to_owned(), is_estimate: ESTIMATOR.is_match(text), is_scalar: false };
        // The parser recurses, and a stack has its end.
        if text.len() > 8192 || text.matches(['(', '-', '+', '*', '/', '^']).count() > 400 {
            return Err(ParseError::new("this query is too long", "move parts of it into recording rules"));
        }
        match parse_promql(&query.over(Duration::from_secs(60))).map(|parsed| parsed.value_type()) {
            Ok(ValueType::Matrix | ValueType::String) => {
                Err(ParseError::new("this query gives no single value", "wrap it in a function such as `rate`"))
            }
            parsed => Ok((Self { is_scalar: parsed == Ok(ValueType::Scalar), ..query }, parsed.err())),
        }
    }

    pub fn over(&self, window: Duration) -> String {
        self.text.replace(WINDOW, &short_duration(window))
    }

    /// The same text for all spellings of a query. One in another dialect has only its own.
    pub fn canonical(&self) -> String {
        // It stands in for `$window`, and is a length that nobody writes.
        let stand_in = "1d23h59m59s997ms";
        let parsed = parse_promql(&self.text.replace(WINDOW, stand_in));
        parsed.map_or_else(|_| self.text.trim().to_owned(), |query| query.to_string().replace(stand_in, WINDOW))
    }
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

pub fn matcher(name: &str, operator: &str, value: &str) -> String {
    format!("{}{operator}{}", label(name), quoted(value))
}

/// Matches a number in a label, whether it is written as `1000000`, `1000000.0`, `1e+06` or `1.0E6`.
pub fn number_pattern(number: f64) -> String {
    // No label has the sign of a negative zero.
    let number = number + 0.0;
    let mut pattern = decimal_pattern(number);
    if let Some((mantissa, exponent)) = format!("{number:e}").split_once('e')
        && let (Ok(mantissa), Ok(exponent)) = (mantissa.parse(), exponent.parse::<i32>())
        && !(-3..6).contains(&exponent)
    {
        let sign = if exponent < 0 { "-" } else { "[+]?" };
        pattern += &format!("|{}[eE]{sign}0*{}", decimal_pattern(mantissa), exponent.abs());
    }
    pattern
}

fn decimal_pattern(number: f64) -> String {
    let decimals = if number.fract() == 0.0 { "([.]0*)?" } else { "0*" };
    number.to_string().replace('.', "[.]") + decimals
}

/// Matches a bucket edge, however it is written.
pub fn edge_matcher(edge: f64) -> String {
    if edge.is_infinite() {
        return matcher("le", "=", if edge > 0.0 { "+Inf" } else { "-Inf" });
    }
    matcher("le", "=~", &number_pattern(edge))
}

/// The edge of a pattern that only allows for its spellings: ours, `1(\.0)?` or `1|1.0`.
pub fn edge_in(pattern: &str) -> Option<f64> {
    let plain = pattern.replace("[.]", ".").replace('\\', "");
    let edge: f64 = plain.split(['(', '|']).next()?.trim_end_matches('*').parse().ok()?;
    let lists_spellings = plain.replace("(.0)?", "").split('|').all(|spelling| spelling.parse() == Ok(edge));
    (lists_spellings || number_pattern(edge) == pattern).then_some(edge)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edge_is_matched_however_it_is_written() {
        for (edge, labels, other) in [
            (1.0, ["1", "1.0", "1.00"], "10"),
            (0.25, ["0.25", "0.250", "0.2500"], "0.255"),
            (1048576.0, ["1048576", "1.048576e+06", "1.048576E6"], "1.048576e+07"),
            (0.00001, ["0.00001", "1e-05", "1.0E-5"], "1e+05"),
        ] {
            let written = edge_matcher(edge);
            let pattern = crate::pattern(&format!("^({})$", written.split('"').nth(1).unwrap()));
            assert!(labels.iter().all(|label| pattern.is_match(label)) && !pattern.is_match(other), "{written}");
            assert_eq!(edge_in(&number_pattern(edge)), Some(edge));
        }
        assert_eq!([r"1(\.0)?", "1|1.0", "1|2", "1.*"].map(edge_in), [Some(1.0), Some(1.0), None, None]);
    }
}
