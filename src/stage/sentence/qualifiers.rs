//! The phrases of a sentence that stand around its limit: over what time, of how many, for each what.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::words::{self, NUMBER, TIME};
use super::{SHALL, limit};
use crate::objective::ParseError;
use crate::objective::parse::duration;
use crate::pattern;

#[derive(Debug, Default)]
pub struct Qualifiers {
    /// The ending of the metric's name, such as `p95`.
    pub aggregate: Option<String>,
    /// The percentage in `95% of requests … within 1 s`.
    pub share: Option<f64>,
    pub window: Option<String>,
    /// What follows `per`. For a count it belongs to the unit, and otherwise it is the window.
    pub period: Option<String>,
    pub hold: Option<String>,
    pub label: Option<String>,
    pub condition: Option<String>,
}

macro_rules! phrase {
    ($($source:tt)*) => {{
        static REGEX: LazyLock<Regex> = LazyLock::new(|| pattern(&format!($($source)*)));
        &REGEX
    }};
}

impl Qualifiers {
    /// Takes them out of `text`. What may also follow a condition goes first, and what may be part
    /// of one, as `peak` and `per second` are in `at a peak of 500 requests per second`, goes after it.
    pub fn take(text: &mut String, is_negated: bool) -> Result<Self, ParseError> {
        let (hold, lasting) = take_lasting(text, is_negated)?;
        let share = take_share(text)?;
        let window = take_window(text)?;
        let statistic = take_statistic(text);
        let condition = take_condition(text);
        let aggregate = statistic.or_else(|| take_extreme(text));
        if share.is_some() && aggregate.is_some() {
            return Err(ParseError::new("it has both a share and a percentile or mean", "keep one of them"));
        }
        let period = take_period(text)?;
        let label = take_label(text);
        Ok(Self { aggregate, share, window: window.or(lasting), period, hold, label, condition })
    }
}

/// Takes out the last match that `read` accepts and that is not the limit itself.
fn take<T>(text: &mut String, regex: &Regex, read: impl Fn(&Captures<'_>, &str) -> Option<T>) -> Option<T> {
    let taken = regex.captures_iter(text).filter_map(|parts| {
        let before = &text[..parts.get_match().start()];
        let after = &text[parts.get_match().end()..];
        let rest = format!("{before} {}", after.trim_start());
        let found = read(&parts, before).filter(|_| words::numbers(&rest).next().is_some());
        Some((found?, rest))
    });
    let (found, rest) = taken.last()?;
    *text = rest;
    Some(found)
}

fn length(parts: &Captures<'_>) -> Result<String, ParseError> {
    words::duration(parts.name("count").map(|count| count.as_str()), &parts["time"])
}

/// `not exceed 80% for 5 minutes` gives a hold, and `have 99.9% uptime for 30 days` a window.
fn take_lasting(text: &mut String, is_negated: bool) -> Result<(Option<String>, Option<String>), ParseError> {
    let phrase = phrase!(
        r" for (?<more>more than |longer than |over )?(?<count>{NUMBER}) ?(?<row>consecutive )?(?<time>{TIME})(?: in a row| at a time)?"
    );
    let found = take(text, phrase, |parts, _| {
        Some((length(parts), is_negated || parts.name("more").or(parts.name("row")).is_some()))
    });
    Ok(match found {
        Some((length, true)) => (Some(length?), None),
        Some((length, false)) => (None, Some(length?)),
        None => (None, None),
    })
}

/// The things stay in the text, to name the metric.
fn take_share(text: &mut String) -> Result<Option<f64>, ParseError> {
    let phrase = phrase!(
        r"(?:,? (?:for|in|on))?(?: (?:at least|at most|a minimum of|(?:no )?(?:more|less|fewer) than|under|over|only|up to))? (?<share>{NUMBER})% of (?:the time|(?:all |the )?)"
    );
    // In `99% of payments succeed over 5 minutes`, the share is the limit.
    let measured = phrase!(
        r"(?:within|under|below|than|exceed\w*|most|in|[<≤]=?) {NUMBER} ?(?:{TIME}|[kmgt]i?b\b|\w*bytes?\b)(?<window> window| period)?"
    );
    let has_other_limit = measured.captures_iter(text).any(|it| it.name("window").is_none());
    let share = take(text, phrase, |parts, _| {
        has_other_limit.then(|| duration::leading_number(&parts["share"]).map(|(share, _)| share))
    });
    match share.transpose()? {
        Some(share) if !(0.0..=100.0).contains(&share) => {
            Err(ParseError::new(format!("{share}% is no share"), "give one from 0 to 100"))
        }
        share => Ok(share),
    }
}

fn take_window(text: &mut String) -> Result<Option<String>, ParseError> {
    let phrase = phrase!(
        r"(?:,? (?:as )?(?:measured|evaluated|calculated))? (?<opening>over|during|across|in|within|on) (?<words>(?:(?:any|an?|the|each|every|last|past|rolling|sliding|trailing|given|calendar|single) )*)(?:(?:window|period) of )?(?:(?<count>{NUMBER})[ -]?)?(?:(?:rolling|sliding|consecutive) )?(?<time>{TIME})(?: rolling| sliding)?(?<noun> windows?| periods?| intervals?)?"
    );
    let found = take(text, phrase, |parts, before| {
        let is_time_of_day = parts.name("count").is_none() && &parts["words"] == "the ";
        // `within 2 seconds` is the limit, unless one has come before it.
        let may_be_limit =
            parts["words"].is_empty() && parts.name("noun").is_none() && matches!(&parts["opening"], "in" | "within");
        (!is_time_of_day && (!may_be_limit || limit::is_in(before))).then(|| length(parts))
    });
    found.transpose()
}

fn take_statistic(text: &mut String) -> Option<String> {
    let phrase = phrase!(
        r"(?:,? (?:at|for|on) (?:the )?| )(?<name>p\d+(?:\.\d+)?|median|average|mean|avg)\b(?<condition> load| traffic| conditions)?"
    );
    take(text, phrase, |parts, _| {
        let name = if matches!(&parts["name"], "average" | "avg") { "mean" } else { &parts["name"] };
        parts.name("condition").is_none().then(|| name.replace('.', "_"))
    })
}

/// `a maximum of 5` is a limit, and no statistic.
fn take_extreme(text: &mut String) -> Option<String> {
    take(text, phrase!(r" (?<name>peak|maximum|max|minimum)\b(?<limit>(?: of)? \d)?"), |parts, _| {
        parts.name("limit").is_none().then(|| if &parts["name"] == "minimum" { "min" } else { "max" }.to_owned())
    })
}

/// What follows the limit from `under normal load` or `when …` on.
fn take_condition(text: &mut String) -> Option<String> {
    let opening = phrase!(
        r",? (?:when|whenever|while|during|if|unless|until|even|excluding|except|with|without|given|after|before|of (?:receipt|arrival|\w+ing)|from|between|under|at (?:peak|an?|all|any|normal|full|up to|\d+)|in production|for (?:up to|\d+))\b"
    );
    let limit = words::numbers(text).next().and_then(|first| text.find(&format!(" {first}")))?.max(text.find(SHALL)?);
    let start = opening.find_iter(text).map(|found| found.start()).find(|start| *start > limit)?;
    Some(text.split_off(start).trim_matches([' ', ',']).to_owned())
}

fn take_period(text: &mut String) -> Result<Option<String>, ParseError> {
    let phrase = phrase!(
        r"(?:,? measured)? (?:per|each|every) (?:calendar |rolling )?(?:(?<count>{NUMBER})[ -]?)?(?<time>{TIME})(?: window| period)?"
    );
    take(text, phrase, |parts, _| Some(length(parts))).transpose()
}

fn take_label(text: &mut String) -> Option<String> {
    let trailing = phrase!(
        r" (?:per|for each|for any|for every|on each|on any|on every) (?:single |1 )?(?<label>[a-z_]+)(?: id| address)?\b"
    );
    let limited = phrase!(r" (?:each|every|any) (?<label>user|client|account|tenant|customer|ip)(?: address)?\b");
    [&**trailing, &**limited]
        .into_iter()
        .find_map(|phrase| take(text, phrase, |parts, _| Some(parts["label"].to_owned())))
}
