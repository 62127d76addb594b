use std::fmt;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::{ParseError, duration};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub enum Operator {
    #[serde(rename = "<")]
    Less,
    #[serde(rename = "<=")]
    AtMost,
    #[serde(rename = ">")]
    Greater,
    #[serde(rename = ">=")]
    AtLeast,
    #[serde(rename = "==")]
    Equal,
    #[serde(rename = "!=")]
    NotEqual,
}

impl Operator {
    pub fn parse(symbol: &str) -> Option<Self> {
        match symbol {
            "<" => Some(Self::Less),
            "<=" | "≤" => Some(Self::AtMost),
            ">" => Some(Self::Greater),
            ">=" | "≥" => Some(Self::AtLeast),
            "==" | "=" => Some(Self::Equal),
            "!=" | "≠" => Some(Self::NotEqual),
            _ => None,
        }
    }

    pub fn symbol(self) -> &'static str {
        match self {
            Self::Less => "<",
            Self::AtMost => "<=",
            Self::Greater => ">",
            Self::AtLeast => ">=",
            Self::Equal => "==",
            Self::NotEqual => "!=",
        }
    }

    pub fn in_words(self) -> &'static str {
        match self {
            Self::Less => "below",
            Self::AtMost => "at or below",
            Self::Greater => "above",
            Self::AtLeast => "at or above",
            Self::Equal => "at exactly",
            Self::NotEqual => "at anything but",
        }
    }

    /// As a target, whether it is an upper limit.
    pub fn is_below(self) -> bool {
        matches!(self, Self::Less | Self::AtMost)
    }

    /// As a target, whether it is a lower limit.
    pub fn is_above(self) -> bool {
        matches!(self, Self::Greater | Self::AtLeast)
    }
}

/// A comparison with a number: a target when it must hold, a breach when it must not.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Condition {
    pub operator: Operator,
    pub limit: f64,
}

impl Condition {
    pub fn holds(self, value: f64) -> bool {
        match self.operator {
            Operator::Less => value < self.limit,
            Operator::AtMost => value <= self.limit,
            Operator::Greater => value > self.limit,
            Operator::AtLeast => value >= self.limit,
            Operator::Equal => value == self.limit,
            Operator::NotEqual => value != self.limit,
        }
    }

    #[must_use]
    pub fn negated(self) -> Self {
        let operator = match self.operator {
            Operator::Less => Operator::AtLeast,
            Operator::AtMost => Operator::Greater,
            Operator::Greater => Operator::AtMost,
            Operator::AtLeast => Operator::Less,
            Operator::Equal => Operator::NotEqual,
            Operator::NotEqual => Operator::Equal,
        };
        Self { operator, ..self }
    }

    /// As a target on something that is never negative, whether less is better. `== 0` is.
    pub fn is_upper_limit(self) -> bool {
        self.operator.is_below() || (self.operator == Operator::Equal && self.limit == 0.0)
    }

    /// As a target, how far a value lies on its wrong side.
    pub fn excess(self, value: f64) -> f64 {
        let above = value - self.limit;
        match self.operator {
            Operator::Less | Operator::AtMost => above,
            Operator::Greater | Operator::AtLeast => -above,
            Operator::Equal => above.abs(),
            Operator::NotEqual => -above.abs(),
        }
    }

    /// The same as a share of the limit, so that it compares with that of another target.
    pub fn relative_excess(self, value: f64) -> f64 {
        self.excess(value) / if self.limit == 0.0 { 1.0 } else { self.limit.abs() }
    }

    /// Whether `other` holds of every value that this holds of.
    pub fn implies(self, other: Self) -> bool {
        let is_one_sided = self.operator.is_below() || self.operator.is_above();
        let reaches_as_far = other.holds(self.limit) || (other.limit == self.limit && !self.holds(self.limit));
        self == other || (is_one_sided && self.same_direction(other) && reaches_as_far)
    }

    /// Whether both point the same way. `>` and `>=` do.
    pub fn same_direction(self, other: Self) -> bool {
        let a = self.operator;
        let b = other.operator;
        a == b || (a.is_below() && b.is_below()) || (a.is_above() && b.is_above())
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.operator.symbol(), self.limit)
    }
}

/// `NAME OP NUMBER[UNIT] [for N [consecutive] minutes]`, before the name and unit are looked up.
#[derive(Debug, PartialEq)]
pub struct Sentence<'a> {
    pub name: &'a str,
    pub operator: Operator,
    pub number: f64,
    pub unit: &'a str,
    pub hold: Option<Duration>,
}

impl<'a> Sentence<'a> {
    pub fn parse(text: &'a str) -> Result<Self, ParseError> {
        static FORM: LazyLock<Regex> = LazyLock::new(|| {
            crate::pattern(
                r"(?i)^(?<name>[^<>=!≤≥≠]+?)\s*(?<operator>[<>=!≤≥≠]+)\s*(?<amount>.+?)(?:\s+for\s+(?<hold>.+?))?\.?$",
            )
        });
        let unreadable = || {
            ParseError::new(
                format!("`{text}` is not a condition"),
                "write it like `p95 > 500ms` or `p95 > 500ms for 5 minutes`",
            )
        };
        let parts = FORM.captures(text.trim()).ok_or_else(unreadable)?;
        let part = |name| parts.name(name).map(|found| found.as_str());
        let operator = part("operator").and_then(Operator::parse).ok_or_else(unreadable)?;
        let (number, unit) = duration::leading_number(part("amount").unwrap_or_default())?;
        let hold =
            part("hold").map(|hold| duration::duration(&hold.to_lowercase().replace("consecutive", ""))).transpose()?;
        Ok(Self { name: part("name").unwrap_or_default(), operator, number, unit, hold })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_part_of_a_sentence_is_read() {
        let sentence = Sentence::parse("Success rate ≤ 1,099.5 % FOR 5 Consecutive Minutes.").unwrap();
        let hold = Some(Duration::from_secs(300));
        assert_eq!(
            sentence,
            Sentence { name: "Success rate", operator: Operator::AtMost, number: 1099.5, unit: "%", hold }
        );
    }

    #[test]
    fn what_is_not_a_sentence_is_refused() {
        for text in
            ["load is high", "> 5", "load >", "load => 5", "load > five", "load > 5 for a while", "load > 5 for 3"]
        {
            assert!(Sentence::parse(text).is_err(), "{text}");
        }
    }
}
