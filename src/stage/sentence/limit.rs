//! The comparison in a sentence: which way, with what number, in what unit.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::SHALL;
use super::qualifiers::Qualifiers;
use super::words::{self, NUMBER, first_among};
use crate::objective::parse::duration;
use crate::objective::{Condition, Operator, ParseError, ThresholdUnit};
use crate::pattern;
use crate::telemetry::unit::{Dimension, Unit};

/// The longest phrases of each kind come first.
const COMPARISONS: [(&str, Operator); 5] = [
    (
        r"(?:not?|never) (?:more|greater|higher|longer|later|slower|larger|older) than|(?:not|never|without) exceeding|(?:less than|below|under) or equal to|at or (?:below|under)|at most|up to|within|(?:a )?max(?:imum)?(?: of)?|<=|≤",
        Operator::AtMost,
    ),
    (
        r"(?:not?|never) (?:less|fewer|lower) than|(?:greater than|more than|above) or equal to|at or above|at least|(?:a )?min(?:imum)?(?: of)?|>=|≥",
        Operator::AtLeast,
    ),
    (r"(?:less|fewer|lower|faster|shorter|smaller|quicker) than|below|under|beneath|<", Operator::Less),
    (
        r"(?:more|greater|higher|longer|slower|larger|later|older) than|above|over|beyond|in excess of|exceed(?:s|ing)?|>",
        Operator::Greater,
    ),
    (r"exactly|equal(?: to)?", Operator::Equal),
];

/// Each of these before a limit turns it round, as in `no request takes more than 2 s`.
const NEGATIONS: &str = "no not never none prevent avoid";
/// With one of these, the sentence says what happens at a limit, and not that the limit is kept.
const REACTIONS: &str =
    "when whenever if once alert notify warn reject refuse throttle block abort cancel terminate kill flag out";
/// `within 10% of` one of these is no limit that a monitor knows.
const REFERENCES: &str = "baseline previous prior last yesterday old former normal usual expected";

static LIMIT: LazyLock<Regex> = LazyLock::new(|| {
    let comparisons: Vec<_> = COMPARISONS.iter().map(|(phrases, _)| format!("({phrases})")).collect();
    pattern(&format!(r" (?:{}) (?<number>{NUMBER}) ?", comparisons.join("|")))
});

#[derive(Debug)]
pub struct StatedLimit {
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

/// The parts of an action that each have a limit, and whether the sentence's `NOT` reaches them.
pub fn clauses(action: &str, mut is_negated: bool) -> Vec<(String, bool)> {
    static JOINT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r",? (?:and|but|nor|with|while (?:keeping|maintaining)) |[;,] "));
    let mut clauses: Vec<(String, bool)> = Vec::new();
    let joints = std::iter::once("").chain(JOINT.find_iter(action).map(|joint| joint.as_str()));
    for (joint, part) in joints.zip(JOINT.split(action)) {
        let anew = part.strip_prefix("shall ");
        let has_number = |text: &str| words::numbers(text).next().is_some();
        // `with 500 users` and `, over 5 minutes` only add to what came before.
        let names_its_limit = LIMIT
            .find(part)
            .is_some_and(|limit| !has_number(&part[..limit.start()]) && !limit.as_str().starts_with(" over"));
        let is_own = has_number(part) && (joint.ends_with("and ") || names_its_limit);
        is_negated &= anew.is_none() && !joint.contains("keeping") && !joint.contains("maintaining");
        match clauses.last_mut() {
            Some(last) if anew.is_some() && !has_number(&last.0) => {
                *last = (anew.unwrap_or(part).to_owned(), is_negated)
            }
            Some((last, _)) if !is_own || !has_number(last) || last.contains("between ") => {
                *last = format!("{last}{joint}{part}")
            }
            _ => clauses.push((anew.unwrap_or(part).to_owned(), is_negated)),
        }
    }
    clauses
}

fn missing(what: &str) -> ParseError {
    ParseError::new(what, "write it like \"below 300 ms\", \"at least 99.9%\" or \"no more than 5 errors per minute\"")
}

pub fn range() -> ParseError {
    ParseError::new("it has a range, and a metric has one limit", "limit its minimum, and its maximum")
}

fn no_limit() -> ParseError {
    missing("it has no measurable limit: a number with a unit is missing")
}

/// A text, cut around its limit's number.
struct Cut<'a> {
    comparison: Option<Operator>,
    /// The comparison and the number, as they were written.
    written: &'a str,
    number: &'a str,
    system: &'a str,
    before: &'a str,
    rest: String,
}

impl<'a> Cut<'a> {
    fn of(text: &'a str) -> Option<Self> {
        static BARE: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r" (?<number>{NUMBER}) ?")));
        let stated = LIMIT.captures(text).map(|parts| {
            let comparison =
                (1..).zip(COMPARISONS).find_map(|(group, (_, operator))| parts.get(group).map(|_| operator));
            (parts, comparison)
        });
        let bare = || BARE.captures_at(text, text.find(&format!(" {}", words::numbers(text).next()?))?).zip(Some(None));
        let (parts, comparison) = stated.or_else(bare)?;
        let whole = parts.get_match();
        let (rest, trailing) = trailing_comparison(&text[parts.get_match().end()..]);
        // The limit may stand before SHALL, as in `at least 99% of payments shall succeed`.
        let (system, before) = text[..whole.start()].split_once(SHALL).unwrap_or((&text[..whole.start()], ""));
        let number = parts.name("number")?.as_str();
        let rest = rest.replace(SHALL, " ");
        Some(Self { comparison: comparison.or(trailing), written: whole.as_str(), number, system, before, rest })
    }

    /// A word that is left over would go into the metric's name, and its meaning would be lost.
    fn refuse_leftovers(&self) -> Result<(), ParseError> {
        let all = format!("{} {} {}", self.system, self.before, self.rest);
        let is_exponent = |word: &&str| word.starts_with('e') && word[1..].starts_with(char::is_numeric);
        let stray = words::numbers(&all)
            .next()
            .or(all.split(' ').find(is_exponent))
            .or(first_among(&self.rest, NEGATIONS))
            .or(first_among(&self.rest, "m business working"));
        if let Some(stray) = stray.or(first_among(&all, "half per shall dozen budget")) {
            let remedy = "give one limit to a metric, and put what else holds after WHEN or WHILE";
            return Err(ParseError::new(format!("it is not clear what `{stray}` stands for"), remedy));
        }
        if let Some(word) =
            first_among(self.before, REACTIONS).filter(|word| *word != "out" || self.before.contains("time out"))
        {
            let remedy = "say what the system shall keep below or above the limit, or use --type F";
            return Err(ParseError::new(
                format!("with `{word}`, it says what happens at a limit, and not that one is kept"),
                remedy,
            ));
        }
        let is_relative = self.rest.split_once(" of ").is_some_and(|(_, what)| first_among(what, REFERENCES).is_some());
        if self.before.ends_with(" by") || is_relative {
            return Err(missing("its limit is a change from some value that it does not give"));
        }
        let follows_a_name = self.written.trim() == self.number && !self.before.ends_with(" of");
        if is_capacity(self.before) && follows_a_name && self.rest.trim().is_empty() {
            return Err(missing(&format!("{} counts nothing, and reads as a version", self.number)));
        }
        Ok(())
    }

    /// Phrases that can mean only one way: `respond in 2 s`, `99.9% availability`, `support 500 users`, `zero errors`.
    fn implied(&self, unit: &ThresholdUnit) -> Option<Operator> {
        let all = format!("{} {} {}", self.system, self.before, self.rest);
        match unit.unit.dimension {
            Dimension::Time if self.before.ends_with(" in") => Some(Operator::AtMost),
            Dimension::Fraction
                if first_among(&all, "available availability uptime up success succeed successfully").is_some() =>
            {
                Some(Operator::AtLeast)
            }
            _ if first_among(self.before, "limit limited cap capped").is_some() => Some(Operator::AtMost),
            _ if is_capacity(self.before) => Some(Operator::AtLeast),
            _ => (self.number == "0").then_some(Operator::AtMost),
        }
    }

    fn turns(&self) -> usize {
        let words = format!("{} {}", self.system, self.before);
        let keeps_from = first_among(self.before, "keep stop").is_some() && first_among(self.before, "from").is_some();
        words.split(' ').filter(|word| words::is_among(word, NEGATIONS)).count() + usize::from(keeps_from)
    }
}

impl StatedLimit {
    pub fn read(text: &str, is_negated: bool, qualifiers: &mut Qualifiers) -> Result<Self, ParseError> {
        if text.contains(" between ") && words::numbers(text).count() > 1 {
            return Err(range());
        }
        if text.contains(['$', '€', '£']) {
            return Err(missing("a currency sign is not read; put the currency after the number"));
        }
        let cut = Cut::of(text).ok_or_else(no_limit)?;
        let value = duration::leading_number(cut.number)?.0;
        cut.refuse_leftovers()?;
        let (unit, things, after) = unit(&cut.rest, qualifiers)?;
        let is_turned = (cut.turns() + usize::from(is_negated)) % 2 == 1;
        // In `stay low over 5 minutes`, the only number is the window's.
        if cut.written.starts_with(" over ")
            && unit.unit.dimension == Dimension::Time
            && !is_turned
            && qualifiers.share.is_none()
        {
            return Err(no_limit());
        }
        // To `support up to 500 users` is to manage that many.
        let reach = (cut.written.contains("up to") && is_capacity(cut.before)).then_some(Operator::AtLeast);
        let said = reach.or(cut.comparison).or_else(|| cut.implied(&unit));
        let said =
            said.ok_or_else(|| missing(&format!("it does not say whether {value} is an upper or a lower limit")))?;
        // However it is put, `1% take longer than 2 s` is about the few that may.
        let is_about_the_rest = qualifiers.share.is_some_and(|share| share < 50.0) && said.is_above();
        if let Some(share) = qualifiers.share {
            let percentile = format!("{:.5}", if is_about_the_rest { 100.0 - share } else { share });
            qualifiers.aggregate =
                Some(format!("p{}", percentile.trim_end_matches('0').trim_end_matches('.').replace('.', "_")));
        }
        let operator = if is_turned || is_about_the_rest {
            Condition { operator: said, limit: value }.negated().operator
        } else {
            said
        };
        Ok(Self {
            operator,
            value,
            unit,
            system: cut.system.trim().into(),
            before: cut.before.trim().into(),
            after,
            things,
        })
    }

    /// Without a decimal point, where it needs none.
    pub fn number(&self) -> Value {
        serde_json::from_str(&self.value.to_string()).unwrap_or_else(|_| self.value.into())
    }
}

fn trailing_comparison(rest: &str) -> (String, Option<Operator>) {
    static UPPER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"\b(?:or (?:less|fewer|lower|below|under|faster|quicker|shorter|smaller)|at most)\b")
    });
    static LOWER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\b(?:or (?:more|higher|greater|above|longer|larger)|at least)\b"));
    let found =
        [(&UPPER, Operator::AtMost), (&LOWER, Operator::AtLeast)].into_iter().find(|(regex, _)| regex.is_match(rest));
    found.map_or((rest.to_owned(), None), |(regex, operator)| (regex.replace(rest, "").into_owned(), Some(operator)))
}

/// Whether the words before a limit make it one on what the system can do, and not on what it does.
pub fn is_capacity(before: &str) -> bool {
    let verb = before.split_whitespace().next().unwrap_or_default();
    words::is_among(verb, "can support handle sustain accommodate withstand")
        && first_among(before, "use consume").is_none()
}

/// The unit that `rest` starts with, the things that it counts, and the words after it.
fn unit(rest: &str, qualifiers: &mut Qualifiers) -> Result<(ThresholdUnit, String, String), ParseError> {
    const ENDS: [&str; 12] = ["in", "of", "on", "to", "for", "at", "by", "across", "into", "that", "be", "are"];
    let words: Vec<_> = rest.split([' ', ',']).filter(|word| !word.is_empty()).collect();
    let first = words.first().copied().unwrap_or_default();
    if words::is_among(first.trim_end_matches('s'), "month quarter year") {
        return Err(missing("months and years differ in length; give the limit in days"));
    }
    let is_named = ThresholdUnit::parse(first)?.unit != Unit::PLAIN;
    let length = if is_named { 1 } else { words.iter().position(|word| ENDS.contains(word)).unwrap_or(words.len()) };
    let things = words[..length].join(" ");
    let after = words[length..].join(" ");
    let amount = match Unit::named(first) {
        Some(named) => named.name().unwrap_or(first),
        None => words[..length].last().copied().unwrap_or("count"),
    };
    let mut unit = ThresholdUnit::parse(amount)?;
    if let Some(period) = qualifiers.period.take() {
        if matches!(unit.unit.dimension, Dimension::Plain | Dimension::Bytes) && unit.unit.per.is_none() {
            unit = ThresholdUnit::parse(&format!("{amount} per {}", period.strip_prefix("1 ").unwrap_or(&period)))?;
        } else {
            qualifiers.window = Some(period);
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
