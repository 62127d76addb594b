//! The unit of a threshold, as people write it.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;

use super::{ParseError, duration};
use crate::requirement::nearest;
use crate::telemetry::unit::{Dimension, Unit};

static PER: LazyLock<Regex> = LazyLock::new(|| crate::pattern(r"/|\b(?:per|every|each|in|within|over)\b"));

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ThresholdUnit {
    /// As written.
    pub text: String,
    pub unit: Unit,
    /// Whether the period has a number, as in `attempts per 15 minutes`.
    pub has_own_window: bool,
    /// Whether it is per something other than time, as in `errors per 1000 requests`.
    pub is_per_thing: bool,
}

impl ThresholdUnit {
    /// The 1000 of `errors per 1000 requests`, and otherwise 1.
    pub fn things_per(&self) -> f64 {
        let text = self.text.to_lowercase();
        let after = text.split_once(" per ").or(text.split_once('/')).filter(|_| self.is_per_thing);
        let number = |word: &str| match word {
            "hundred" => Some(1e2),
            "thousand" | "mille" => Some(1e3),
            "million" => Some(1e6),
            _ => match word.strip_suffix('k') {
                Some(thousands) => thousands.parse().ok().map(|it: f64| it * 1e3),
                None => word.replace(',', "").parse().ok(),
            },
        };
        after.into_iter().flat_map(|(_, things)| things.split_whitespace()).map_while(number).product()
    }

    pub fn parse(text: &str) -> Result<Self, ParseError> {
        let expanded = expand(text);
        let mut pieces = PER.split(&expanded).map(str::trim);
        let amount = amount_unit(pieces.next().unwrap_or_default())?;
        let mut parsed = Self { text: text.to_owned(), unit: amount, has_own_window: false, is_per_thing: false };
        for piece in pieces {
            // `lag in seconds` names a unit, where `errors in an hour` names a period.
            if let Some(unit) = Unit::named(piece).filter(|_| expanded.ends_with(&format!(" in {piece}"))) {
                parsed.unit = unit;
                continue;
            }
            match period(piece)? {
                Some((length, is_numbered)) => {
                    parsed.unit = amount.each(Some(length));
                    parsed.has_own_window = is_numbered;
                }
                None => parsed.is_per_thing = true,
            }
        }
        Ok(parsed)
    }

    /// Converts a number that is followed by `written`, which may be empty, to this unit.
    pub fn convert(&self, number: f64, written: &str) -> Result<f64, ParseError> {
        let mismatch = || {
            let message = format!("`{written}` does not fit the threshold's unit, `{}`", self.text);
            ParseError::new(message, "use that unit, one that converts to it, or none")
        };
        let own = expand(&self.text);
        let other = expand(written);
        let is_own_word = |word: &str| words(&own).any(|own| own.trim_end_matches('s') == word.trim_end_matches('s'));
        let given = Self::parse(written)?;
        let is_rate = given.unit.per.is_some();
        // Any other word, as in `80 during office hours`, would be a rule that nothing enforces.
        let amount = PER.split(&other).next().unwrap_or_default();
        let is_lone_word = words(amount).count() <= 1;
        if !(is_lone_word || words(amount).all(is_own_word)) || (given.is_per_thing && !words(&other).all(is_own_word))
        {
            return Err(mismatch());
        }
        let mut from = given.unit;
        if self.unit.dimension == Dimension::Time && other == "m" {
            from = Unit::named("min").unwrap_or(from);
        } else if from == Unit::PLAIN {
            return if words(&other).all(is_own_word) { Ok(number) } else { Err(mismatch()) };
        }
        // Three in five minutes is not the same rule as nine in fifteen.
        let other_window = is_rate && from.per != self.unit.per && (self.has_own_window || self.unit.per.is_none());
        if from.dimension != self.unit.dimension || other_window {
            return Err(mismatch());
        }
        from.scale_to(self.unit).map(|scale| scale.exactly(number)).ok_or_else(mismatch)
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || "/()".contains(c)).filter(|word| !word.is_empty())
}

/// Lower case, with the common abbreviations of rates written out.
fn expand(text: &str) -> String {
    static SPLIT_PREFIX: LazyLock<Regex> =
        LazyLock::new(|| crate::pattern(r"\b(nano|micro|milli|kilo|mega|giga|tera)[\s-]+"));
    let lower = SPLIT_PREFIX.replace_all(&text.to_lowercase(), "$1").replace("_per_", " per ");
    let expanded = lower.split_whitespace().map(|word| match word {
        "rps" | "qps" | "tps" => "requests per second",
        "rpm" => "requests per minute",
        "bps" => "bits per second",
        "kbps" => "kilobits per second",
        "mbps" => "megabits per second",
        "gbps" => "gigabits per second",
        _ => word,
    });
    expanded.collect::<Vec<_>>().join(" ").replace("per cent", "percent")
}

/// The unit among words such as `ms`, `percent of requests` or `latency (ms)`.
fn amount_unit(text: &str) -> Result<Unit, ParseError> {
    let mut candidates = words(text).map(|word| word.trim_end_matches(['.', ','])).enumerate();
    // A single letter after other words is more likely a word, as in `grade b`.
    let named = candidates.find_map(|(index, word)| {
        Unit::named(word).filter(|_| index == 0 || (word.len() > 1 && word != "by") || word == "%")
    });
    if named.is_none() {
        words(text).try_for_each(refuse_misspelling)?;
    }
    Ok(named.unwrap_or(Unit::PLAIN))
}

/// A misspelled unit would be a plain number, and then be compared with seconds unconverted.
fn refuse_misspelling(word: &str) -> Result<(), ParseError> {
    let singulars = Unit::names().filter_map(|name| name.strip_suffix('s'));
    match nearest(word, Unit::names().chain(singulars).filter(|name| name.len() >= 6)) {
        Some((name, distance)) if distance <= name.len() / 6 => {
            Err(ParseError::new(format!("`{word}` is not a unit"), format!("did you mean `{name}`?")))
        }
        _ => Ok(()),
    }
}

/// The period after `per`, and whether it has a number.
fn period(text: &str) -> Result<Option<(Duration, bool)>, ParseError> {
    let filler =
        |word: &&str| matches!(*word, "the" | "last" | "past" | "any" | "a" | "an" | "rolling" | "sliding" | "window");
    let bare = words(text).filter(|word| !filler(word)).collect::<Vec<_>>().join(" ");
    let found = duration::time_word(&bare)
        .map(|length| (length, false))
        .or(duration::duration(&bare).ok().map(|length| (length, true)));
    if found.is_none() {
        words(&bare).try_for_each(refuse_misspelling)?;
    }
    let mentions_time = words(&bare).any(|word| word.len() > 1 && duration::time_word(word).is_some());
    match found {
        Some((length, _)) if !length.is_zero() => Ok(found),
        None if !mentions_time => Ok(None),
        _ => {
            Err(ParseError::new(format!("`{text}` is not a period"), "write it like `per second` or `per 15 minutes`"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unit(text: &str) -> ThresholdUnit {
        ThresholdUnit::parse(text).unwrap()
    }

    #[test]
    fn units_as_typed() {
        for (text, declared) in [
            ("Milliseconds", "ms"),
            ("milli seconds", "ms"),
            ("ms (p95)", "ms"),
            ("ms per request", "ms"),
            ("latency in ms", "ms"),
            ("% of requests", "%"),
            ("per cent", "%"),
            ("MiB", "MiBy"),
            ("size in bytes", "By"),
            ("requests per second", "1/s"),
            ("RPS", "1/s"),
            ("req/s", "1/s"),
            ("per minute", "1/min"),
            ("MB/s", "MBy/s"),
            ("Mbps", "Mbit/s"),
        ] {
            assert_eq!(Some(unit(text).unit), Unit::declared(declared), "{text}");
        }
        for text in
            ["jobs", "records", "concurrent users", "score (0-4)", "requests in flight", "errors per 1000 requests"]
        {
            assert_eq!(unit(text).unit, Unit::PLAIN, "{text}");
        }
    }

    #[test]
    fn a_numbered_period_is_a_window() {
        for text in
            ["attempts per 15 minutes", "attempts/15m", "attempts in the last 15 min", "attempts per 15-minute window"]
        {
            assert_eq!(
                (unit(text).unit.per, unit(text).has_own_window),
                (Some(Duration::from_secs(900)), true),
                "{text}"
            );
        }
    }

    #[test]
    fn a_misspelled_unit_is_no_plain_number() {
        for text in ["miliseconds", "secnods", "precent", "requests per secnd", "errors per few minutes"] {
            assert!(ThresholdUnit::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_condition_may_use_another_unit_of_the_same_kind() {
        for (own, number, written, expected) in [
            ("ms", 2.007, "s", 2007.0),
            ("ms", 400.0, "", 400.0),
            ("ratio", 7.0, "%", 0.07),
            ("jobs", 1.0, "job", 1.0),
            ("seconds", 2.0, "m", 120.0),
            ("requests per minute", 2.0, "req/s", 120.0),
            ("attempts per 15 minutes", 3.0, "attempts", 3.0),
            ("attempts per 15 minutes", 3.0, "per 15 min", 3.0),
        ] {
            assert_eq!(unit(own).convert(number, written), Ok(expected), "{written} as {own}");
        }
        for (own, written) in [
            ("ms", "MB"),
            ("jobs", "ms"),
            ("jobs", "k"),
            ("jobs", "m"),
            ("jobs", "per second"),
            ("ms", "ms during office hours"),
            ("attempts per 15 minutes", "per 5 minutes"),
            ("ms", "ms and errors > 5"),
            ("ms", "ms 5 minutes"),
        ] {
            assert!(unit(own).convert(1.0, written).is_err(), "{written} as {own}");
        }
    }
}
