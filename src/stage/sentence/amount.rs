//! The numbers of a sentence, each with its comparison and its unit.

use std::ops::Range;

use super::words::{first_word, is_among};
use crate::objective::parse::duration;
use crate::objective::{Operator, ParseError};
use crate::telemetry::unit::{Dimension, Unit};

/// A number, however badly written. What is ambiguous is refused where it is read.
pub const NUMBER: &str = r"-?\.?\d+(?:[.,]\d+)*";
pub const TIME: &str = r"(?:(?:nano|micro|milli)?seconds?|msecs?|[mnµμu]s|secs?|s|minutes?|mins?|m|hours?|hrs?|h|days?|d|weeks?|months?|quarters?|years?)\b";

/// The longest phrases of each kind come first.
const COMPARISONS: [(&str, Operator); 5] = [
    (
        r"(?:not?|never) (?:more|greater|higher|longer|later|slower|larger|bigger|older) than|(?:not|never|without) exceeding|no later|not to exceed|(?:less than|below|under) or equal to|equal to or less than|at or (?:below|under)|at most|up to(?: a maximum of)?|within|(?:an? |the )?max(?:imum)?(?: of)?|<=",
        Operator::AtMost,
    ),
    (
        r"(?:not?|never) (?:less|fewer|lower) than|(?:greater than|more than|above) or equal to|equal to or (?:greater|more) than|at or above|at least|(?:an? |the )?min(?:imum)?(?: of)?|>=",
        Operator::AtLeast,
    ),
    (r"(?:less|fewer|lower|faster|shorter|smaller|quicker) than|below|under|beneath|<", Operator::Less),
    (
        r"(?:more|greater|higher|longer|slower|larger|bigger|later|older) than|above|over|beyond|in excess of|exceed(?:s|ing)?|>",
        Operator::Greater,
    ),
    (r"exactly|equal(?: to)?", Operator::Equal),
];

#[derive(Clone, Debug)]
pub struct Amount {
    /// From the space before its comparison to the end of its unit.
    pub span: Range<usize>,
    /// The comparison as it was written. It may be empty.
    pub wording: String,
    pub comparison: Option<Operator>,
    pub number: String,
    /// Empty where things are counted.
    pub unit: String,
    pub dimension: Dimension,
}

impl Amount {
    pub fn all(text: &str) -> Vec<Self> {
        let groups = || COMPARISONS.map(|(phrases, _)| format!("({phrases})")).join("|");
        let regex = phrase!(r" (?<wording>(?:(?:in|within) )?(?:{}) |in )?(?<number>{NUMBER})\b", groups());
        let mut amounts = Vec::new();
        let mut from = 0;
        while let Some(parts) = regex.captures_at(text, from) {
            let mut span = parts.get_match().range();
            from = span.end;
            // Not `2-3`, nor `10:1`.
            let Some(next) = text[from..].strip_prefix(' ').map(first_word) else { continue };
            let dimension = match Unit::named(next).filter(|_| !is_among(next, "by b ratio fraction")) {
                Some(unit) => unit.dimension,
                None if is_among(next.trim_end_matches('s'), "month quarter year") => Dimension::Time,
                None => Dimension::Plain,
            };
            let unit = if dimension == Dimension::Plain { "" } else { next };
            from += text[from..].find(unit).unwrap_or_default() + unit.len();
            span.end = from;
            let wording = parts.name("wording").map_or("", |it| it.as_str().trim()).to_owned();
            let stated = (2..).zip(COMPARISONS).find_map(|(group, (_, operator))| parts.get(group).map(|_| operator));
            let comparison = stated.or((wording == "in" && dimension == Dimension::Time).then_some(Operator::AtMost));
            amounts.push(Self {
                span,
                wording,
                comparison,
                number: parts["number"].to_owned(),
                unit: unit.to_owned(),
                dimension,
            });
        }
        amounts
    }

    pub fn value(&self) -> Result<f64, ParseError> {
        // Much of the world swaps the point and the comma: `99,999%` and `250.000 users`.
        let may_group = phrase!(r"^[1-9]\d{{0,2}}\.\d{{3}}$").is_match(&self.number);
        let is_ambiguous = if self.is_share() { self.number.contains(',') } else { may_group };
        if is_ambiguous {
            return Err(duration::ambiguous(&self.number));
        }
        duration::leading_number(&self.number).map(|(value, _)| value)
    }

    pub fn is_time(&self) -> bool {
        self.dimension == Dimension::Time
    }

    pub fn is_share(&self) -> bool {
        self.dimension == Dimension::Fraction
    }

    pub fn is_deadline(&self) -> bool {
        self.is_time() && self.comparison.is_some()
    }

    /// `within 2 s` and `in under 2 s` can only be said of the verb. `under 2 s` may describe its object.
    pub fn is_time_to_act(&self) -> bool {
        self.is_deadline() && (is_among(first_word(&self.wording), "in within") || self.wording.contains("later"))
    }

    pub fn value_in(&self, unit: &str) -> Option<f64> {
        Some(Unit::named(&self.unit)?.scale_to(Unit::named(unit)?)?.roughly(self.value().ok()?))
    }

    pub fn is_in_months(&self) -> bool {
        self.is_time() && Unit::named(&self.unit).is_none()
    }

    pub fn is_up_to(&self) -> bool {
        self.wording.contains("up to")
    }

    pub fn written(&self) -> String {
        format!("{} {} {}", self.wording, self.number, self.unit)
    }
}

/// Also one that is no amount, such as `2-3`, `$5` or `10x`. `p95`, `5xx` and `2fa` are names.
pub fn is_number(word: &str) -> bool {
    phrase!(r"^[-+.~±$€£]*\d[^a-z]*(?:x|e\d+|{TIME}|[kmgt]b)?$").is_match(word)
        && !phrase!(r"^[45]\d\ds$").is_match(word)
}

pub fn first_number(text: &str) -> Option<&str> {
    text.split_whitespace().find(|word| is_number(word))
}

/// A length of time as a model gives it. Without `count`, it is one.
pub fn length(count: Option<&str>, unit: &str) -> Result<String, ParseError> {
    let count = count.map_or(Ok(1.0), |count| duration::leading_number(count).map(|(count, _)| count))?;
    let name = Unit::named(if unit == "m" { "min" } else { unit }).and_then(Unit::name).unwrap_or(unit);
    let text = match name.trim_end_matches('s') {
        "quarter" => format!("{} days", count * 90.0),
        "month" if count == 12.0 => "365 days".to_owned(),
        "year" => format!("{} days", count * 365.0),
        word => format!("{count} {word}{}", if count == 1.0 { "" } else { "s" }),
    };
    duration::duration(&text).map(|_| text)
}

/// What is left of 100%, without the noise of binary fractions.
pub fn complement(percent: f64) -> f64 {
    ((100.0 - percent) * 1e9).round() / 1e9
}
