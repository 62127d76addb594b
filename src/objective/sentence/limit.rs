//! The comparison in a sentence: which way, with what number, in what unit.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::qualifiers::Qualifiers;
use super::words::{self, NUMBER};
use super::{SHALL, duration, opposite};
use crate::objective::{Operator, ThresholdUnit, Unreadable, prose};
use crate::pattern;
use crate::telemetry::unit::{Dimension, Unit};

/// The longest phrases of each kind come first.
const COMPARISONS: [(&str, Operator); 5] = [
    (
        r"(?:not?|never) (?:more|greater|higher|longer|later|slower|larger) than|(?:not|never|without) exceeding|(?:less than|below|under) or equal to|at or (?:below|under)|at most|up to|within|(?:a )?max(?:imum)?(?: of)?|<=|≤",
        Operator::AtMost,
    ),
    (
        r"(?:not?|never) (?:less|fewer|lower) than|(?:greater than|more than|above) or equal to|at or above|at least|(?:a )?min(?:imum)?(?: of)?|>=|≥",
        Operator::AtLeast,
    ),
    (r"(?:less|fewer|lower|faster|shorter|smaller|quicker) than|below|under|beneath|<", Operator::Less),
    (
        r"(?:more|greater|higher|longer|slower|larger|later) than|above|over|beyond|in excess of|exceed(?:s|ing)?|>",
        Operator::Greater,
    ),
    (r"exactly|equal(?: to)?", Operator::Equal),
];

static LIMIT: LazyLock<Regex> = LazyLock::new(|| {
    let comparisons: Vec<_> = COMPARISONS.iter().map(|(phrases, _)| format!("({phrases})")).collect();
    pattern(&format!(r" (?:{}) (?<number>{NUMBER}) ?", comparisons.join("|")))
});

#[derive(Debug)]
pub struct Limit {
    pub operator: Operator,
    pub value: f64,
    pub unit: ThresholdUnit,
    /// The words before SHALL, those from there to the comparison, and those after the unit.
    pub system: String,
    pub before: String,
    pub after: String,
    /// What is counted, where the unit is that.
    pub things: String,
}

pub fn is_in(text: &str) -> bool {
    LIMIT.is_match(text) || text.contains('%')
}

/// Parts of an action that each have a limit.
pub fn clauses(action: &str) -> Vec<String> {
    static JOINT: LazyLock<Regex> = LazyLock::new(|| pattern(r",? and |; |, "));
    let mut clauses: Vec<String> = Vec::new();
    for part in JOINT.split(action) {
        let has_limit = |text: &str| LIMIT.is_match(&format!(" {text}"));
        let is_aside = ["over ", "within any ", "under ", "at ", "for ", "with ", "when ", "while ", "even "]
            .iter()
            .any(|it| part.starts_with(it));
        match clauses.last_mut() {
            Some(last) if !has_limit(last) || !has_limit(part) || is_aside => *last = format!("{last} {part}"),
            _ => clauses.push(part.to_owned()),
        }
    }
    clauses
}

impl Limit {
    pub fn read(text: &str, is_negated: bool, qualifiers: &mut Qualifiers) -> Result<Self, Unreadable> {
        static BARE: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r" (?<number>{NUMBER})(?:xx)? ?")));
        let missing = |what: &str| {
            Unreadable::new(
                what,
                "write it like \"below 300 ms\", \"at least 99.9%\" or \"no more than 5 errors per minute\"",
            )
        };
        let no_limit = || missing("it has no measurable limit: a number with a unit is missing");
        if text.contains(" between ") && words::numbers(text).count() > 1 {
            return Err(missing("it has a range, and a metric has one limit"));
        }
        let found = LIMIT.captures(text).or_else(|| BARE.captures_iter(text).find(|it| !it[0].contains("xx")));
        let (parts, whole) = found.as_ref().and_then(|it| Some((it, it.get(0)?))).ok_or_else(no_limit)?;
        let (before, rest) = (&text[..whole.start()], &text[whole.end()..]);
        let value = prose::leading_number(&parts["number"])?.0;
        let (rest, trailing) = trailing_comparison(rest);
        // The limit may stand before SHALL, as in `at least 99% of payments shall succeed`.
        let (system, before) = before.split_once(SHALL).unwrap_or((before, ""));
        let rest = rest.replace(SHALL, " ");
        if let Some(stray) = words::numbers(&format!("{system} {before} {rest}")).next() {
            let remedy = "give one limit to a metric, and put what else holds after WHEN or WHILE";
            return Err(Unreadable::new(format!("it is not clear what `{stray}` stands for"), remedy));
        }
        let (unit, things, after) = unit(&rest, qualifiers)?;
        // In `stay low over 5 minutes`, the only number is the window's.
        if parts[0].starts_with(" over ") && unit.unit.dimension == Dimension::Time && !is_negated {
            return Err(no_limit());
        }
        let stated = (1..).zip(COMPARISONS).find(|(group, _)| parts.len() > 2 && parts.get(*group).is_some());
        let operator =
            stated.map(|(_, (_, operator))| operator).or(trailing).or_else(|| implied(text, before, &unit, value));
        let operator = operator
            .ok_or_else(|| missing(&format!("it does not say whether {value} is an upper or a lower limit")))?;
        // To `support up to 500 users` is to manage that many.
        let is_reach = parts[0].contains("up to") && super::naming::is_capacity(before);
        let operator = if is_reach { Operator::AtLeast } else { operator };
        // `No more than 1% take longer` and `SHALL NOT let more than 1% take longer` both turn it once.
        let operator = if is_negated || qualifiers.is_about_the_rest { opposite(operator) } else { operator };
        Ok(Self { operator, value, unit, system: system.trim().into(), before: before.trim().into(), after, things })
    }

    /// Without a decimal point, where it needs none.
    pub fn number(&self) -> Value {
        serde_json::from_str(&self.value.to_string()).unwrap_or_else(|_| self.value.into())
    }
}

fn trailing_comparison(rest: &str) -> (String, Option<Operator>) {
    static UPPER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\b(?:or (?:less|fewer|lower|below|under|faster)|at most)\b"));
    static LOWER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\b(?:or (?:more|higher|greater|above|longer)|at least)\b"));
    let found =
        [(&UPPER, Operator::AtMost), (&LOWER, Operator::AtLeast)].into_iter().find(|(regex, _)| regex.is_match(rest));
    found.map_or((rest.to_owned(), None), |(regex, operator)| (regex.replace(rest, "").into_owned(), Some(operator)))
}

/// Phrases that can mean only one way: `respond in 2 s`, `99.9% availability`, `support 500 users`, `zero errors`.
fn implied(text: &str, before: &str, unit: &ThresholdUnit, value: f64) -> Option<Operator> {
    let has = |words: &[&str]| words.iter().any(|word| text.contains(word));
    match unit.unit.dimension {
        Dimension::Time if before.ends_with(" in") => Some(Operator::AtMost),
        Dimension::Fraction if has(&["availab", "uptime", "succe", " up "]) => Some(Operator::AtLeast),
        _ if has(&[" limit ", " cap "]) && (before.ends_with(" to") || before.ends_with(" at")) => {
            Some(Operator::AtMost)
        }
        _ if super::naming::is_capacity(before) => Some(Operator::AtLeast),
        _ => (value == 0.0).then_some(Operator::AtMost),
    }
}

/// The unit that `rest` starts with, the things that it counts, and the words after it.
fn unit(rest: &str, qualifiers: &mut Qualifiers) -> Result<(ThresholdUnit, String, String), Unreadable> {
    const ENDS: [&str; 12] = ["in", "of", "on", "to", "for", "at", "by", "across", "into", "that", "be", "are"];
    let words: Vec<_> = rest.split([' ', ',']).filter(|word| !word.is_empty()).collect();
    let first = words.first().copied().unwrap_or_default();
    let is_named = ThresholdUnit::parse(first)?.unit != Unit::PLAIN;
    let length = if is_named { 1 } else { words.iter().position(|word| ENDS.contains(word)).unwrap_or(words.len()) };
    let (things, after) = (words[..length].join(" "), words[length..].join(" "));
    let amount = match Unit::named(first) {
        Some(named) => named.name().unwrap_or(first),
        None => words[..length].last().copied().unwrap_or("count"),
    };
    let mut unit = ThresholdUnit::parse(amount)?;
    if let Some(period) = qualifiers.period.take() {
        if matches!(unit.unit.dimension, Dimension::Plain | Dimension::Bytes) && unit.unit.per.is_none() {
            unit = ThresholdUnit::parse(&format!("{amount} per {period}"))?;
        } else {
            qualifiers.window = Some(duration(&period)?);
        }
    }
    Ok((
        unit,
        if is_named {
            first.split_once('/').filter(|(it, _)| Unit::named(it).is_none()).map_or("", |(it, _)| it).to_owned()
        } else {
            things
        },
        after,
    ))
}
