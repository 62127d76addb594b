//! promtool's notation for a series' values, such as `0+10x5 _ stale 7x3`.

use std::sync::LazyLock;

use regex::Regex;

use crate::objective::ParseError;
use crate::telemetry::Value;

/// Kept as written, so that a short file can't ask for much memory.
#[derive(Clone, Debug)]
pub struct Values(Vec<Run>);

#[derive(Clone, Copy, Debug)]
struct Run {
    /// `None` for a gap.
    first: Option<Value<'static>>,
    step: f64,
    length: u32,
}

impl Values {
    pub fn parse(text: &str) -> Result<Self, ParseError> {
        let run = |word: &str| {
            Run::parse(word).ok_or_else(|| {
                let remedy = "write `5`, `5x3`, `0+10x3`, `30-10x3`, `_`, `_x3` or `stale`, with spaces between them";
                ParseError::new(format!("`{word}` is not a value in promtool's notation"), remedy)
            })
        };
        text.split_whitespace().map(run).collect::<Result<_, _>>().map(Self)
    }

    /// Gaps count too.
    pub fn steps(&self) -> u64 {
        self.0.iter().map(|run| u64::from(run.length)).sum()
    }

    pub fn has_number(&self) -> bool {
        self.0.iter().any(|run| matches!(run.first, Some(Value::Number(number)) if !number.is_nan()))
    }

    /// One for each step.
    pub fn expand(self) -> impl Iterator<Item = Option<Value<'static>>> {
        self.0.into_iter().flat_map(|run| {
            (0..run.length).map(move |index| match run.first {
                Some(Value::Number(first)) if index > 0 => Some(Value::Number(first + run.step * f64::from(index))),
                other => other,
            })
        })
    }
}

impl Run {
    fn parse(word: &str) -> Option<Self> {
        static NUMBERS: LazyLock<Regex> = LazyLock::new(|| {
            let number = r"(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|(?i:inf|nan))";
            crate::pattern(&format!(r"^(?<first>[-+]?{number})(?:(?<step>[-+]{number})?x(?<more>[0-9]+))?$"))
        });
        // Any count that is too large here is too large for a test.
        let count = |digits: &str| digits.parse().unwrap_or(u32::MAX);
        match (word, word.strip_prefix("_x")) {
            ("stale", _) => Some(Self { first: Some(Value::Stale), step: 0.0, length: 1 }),
            ("_", _) => Some(Self { first: None, step: 0.0, length: 1 }),
            (_, Some(digits)) if !digits.is_empty() && digits.bytes().all(|it| it.is_ascii_digit()) => {
                Some(Self { first: None, step: 0.0, length: count(digits) })
            }
            _ => {
                let parts = NUMBERS.captures(word)?;
                Some(Self {
                    first: Some(Value::Number(parts["first"].parse().ok()?)),
                    step: parts.name("step").map_or(Ok(0.0), |it| it.as_str().parse()).ok()?,
                    length: parts.name("more").map_or(0, |it| count(it.as_str())).saturating_add(1),
                })
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expanded(text: &str) -> String {
        let shown = Values::parse(text).unwrap().expand().map(|value| match value {
            Some(Value::Number(number)) => number.to_string(),
            Some(_) => "stale".to_owned(),
            None => "_".to_owned(),
        });
        Vec::from_iter(shown).join(" ")
    }

    #[test]
    fn values_expand_as_in_promtool() {
        for (text, values) in [
            ("-2+4x3", "-2 2 6 10"),
            ("1-1x2", "1 0 -1"),
            ("1x2  0x0", "1 1 1 0"),
            ("1 _x3 stale _ _x0 2", "1 _ _ _ stale _ 2"),
            ("1e+3x1 1e3+1e-1x1 .5+.5x1", "1000 1000 1000 1000.1 0.5 1"),
            ("+Inf -Inf NaN", "inf -inf NaN"),
        ] {
            assert_eq!(expanded(text), values);
        }
    }

    #[test]
    fn what_promtool_refuses_is_refused() {
        for text in ["1+1", "1+-1x2", "1 + 1x2", "stalex2", "_x", "_x-1", "1x", "1x1.5", "1,000", "x3"] {
            assert!(Values::parse(text).is_err(), "{text}");
        }
    }
}
