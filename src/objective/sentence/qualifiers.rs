//! The phrases of a sentence that stand around its limit: over what time, of how many, for each what.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::words::{self, NUMBER, TIME, take};
use super::{Unreadable, duration};
use crate::objective::prose;
use crate::pattern;

#[derive(Debug, Default)]
pub struct Qualifiers {
    /// The ending of the metric's name, such as `p95`.
    pub aggregate: Option<String>,
    /// Whether the sentence is about the few that may pass the limit, as in `at most 1% take longer than`.
    pub is_about_the_rest: bool,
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
    /// Takes them out of `text`.
    pub fn take(text: &mut String) -> Result<Self, Unreadable> {
        let group = |name: &'static str| move |parts: &Captures<'_>| Some(parts.name(name)?.as_str().to_owned());
        let length = |parts: &Captures<'_>| {
            Some(format!("{} {}", parts.name("count").map_or("1", |it| it.as_str()), &parts["time"]))
        };
        let hold = phrase!(
            r" for (?:more than |longer than |over )?(?<count>{NUMBER}) ?(?:consecutive )?(?<time>{TIME})(?: in a row| at a time)?"
        );
        let window = phrase!(
            r"(?:,? (?:as )?(?:measured|evaluated|calculated|averaged))? (?:over|during|across|in|within|on) (?<words>(?:(?:any|an?|the|each|every|last|past|rolling|sliding|trailing|given|calendar|single) )*)(?:(?:window|period) of )?(?:(?<count>{NUMBER})[ -]?)?(?:(?:rolling|sliding|consecutive) )?(?<time>{TIME})(?: rolling| sliding)?(?<noun> windows?| periods?| intervals?)?"
        );
        let period = phrase!(
            r"(?:,? measured)? (?:per|each|every) (?:calendar |rolling )?(?:(?<count>{NUMBER})[ -]?)?(?<time>{TIME})(?: window| period)?"
        );
        let statistic = phrase!(
            r"(?:,? (?:at|for|on) (?:the )?| )(?<name>p\d[\d.]*|median|average|mean|avg|(?:peak|maximum|max|minimum)(?<number>(?: of)? \d)?)(?:\b|$)"
        );
        let label = phrase!(
            r" (?:per|for each|for any|for every|on each|on any|on every|from any|from a single) (?:single |1 )?(?<label>[a-z_]+)(?: id| address)?\b"
        );

        let mut found = Self { hold: take(text, hold, length), ..Self::default() };
        let share = take_share(text)?;
        // `in 2 seconds` is the limit itself, unless another is left.
        let rest_has_a_limit = |parts: &Captures<'_>| super::limit::is_in(&text.replacen(&parts[0], " ", 1));
        let windows: Vec<_> = window
            .captures_iter(text)
            .filter(|it| !it["words"].is_empty() || it.name("noun").is_some() || rest_has_a_limit(it))
            .map(|it| it[0].to_owned())
            .collect();
        found.window = take(text, window, |parts| length(parts).filter(|_| windows.iter().any(|it| *it == parts[0])));
        found.period = take(text, period, |parts| {
            Some(parts.name("count").map_or(parts["time"].to_owned(), |_| length(parts).unwrap_or_default()))
        });
        found.condition = take_condition(text);
        // `a maximum of 5` is a limit, but `an average of 5` is not.
        let named = take(text, statistic, |parts| group("name")(parts).filter(|_| parts.name("number").is_none()));
        found.label = take(text, label, group("label"));
        (found.aggregate, found.is_about_the_rest) = match (share, named) {
            (Some((name, is_rest)), None) => (Some(name), is_rest),
            (None, named) => (named.map(|name| suffix(&name)), false),
            (Some(_), Some(_)) => {
                return Err(Unreadable::new("it has both a share and a percentile or mean", "keep one of them"));
            }
        };
        for length in [&mut found.hold, &mut found.window].into_iter().flatten() {
            *length = duration(length)?;
        }
        Ok(found)
    }
}

fn suffix(statistic: &str) -> String {
    match statistic {
        "average" | "avg" => "mean".to_owned(),
        "peak" | "maximum" => "max".to_owned(),
        "minimum" => "min".to_owned(),
        other => other.trim_end_matches('.').replace('.', "_"),
    }
}

/// `95% of requests … within 1 s` is a percentile. The things stay in the text, to name the metric.
fn take_share(text: &mut String) -> Result<Option<(String, bool)>, Unreadable> {
    let share = phrase!(
        r"(?:,? (?:for|in|on))? (?:(?:at least|no (?:less|fewer) than|a minimum of)|(?<rest>at most|(?:no )?more than|(?:less|fewer) than|under))? ?(?<share>{NUMBER})% of (?:the time|(?:all |the )?)"
    );
    // In `99% of payments succeed over 5 minutes`, the share is the limit.
    let measured = phrase!(
        r"(?:within|under|below|than|exceed\w*|most|in|[<≤]=?) {NUMBER} ?(?:{TIME}|[kmgt]i?b\b|\w*bytes?\b)(?<window> window| period)?"
    );
    let is_measured = |_: &Captures<'_>| measured.captures_iter(text).any(|it| it.name("window").is_none());
    let Some(parts) = share.captures(text).filter(is_measured) else { return Ok(None) };
    let (share, is_rest) = (prose::leading_number(&parts["share"])?.0, parts.name("rest").is_some());
    let percentile = format!("{:.5}", if is_rest { 100.0 - share } else { share });
    if !(0.0..=100.0).contains(&share) {
        return Err(Unreadable::new(format!("{share}% is no share"), "give one from 0 to 100"));
    }
    *text = text.replacen(&parts[0], " ", 1);
    Ok(Some((format!("p{}", percentile.trim_end_matches('0').trim_end_matches('.').replace('.', "_")), is_rest)))
}

/// What follows the limit from `under normal load` or `when …` on.
fn take_condition(text: &mut String) -> Option<String> {
    let opening = phrase!(
        r",? (?:when|whenever|while|during|if|unless|even|excluding|except|with|without|given|after|of (?:receipt|arrival|\w+ing)|from|between|under|at (?:peak|an?|all|any|normal|full|\d)|in production|for (?:up to|\d))"
    );
    let limit = words::numbers(text).next().and_then(|first| text.find(&format!(" {first}")))? + 1;
    let start = opening
        .find_iter(text)
        .map(|it| it.range())
        .find(|it| it.start > limit && !text[it.end..].starts_with(char::is_alphabetic))?
        .start;
    let is_in_action = text.find(super::SHALL).is_some_and(|shall| shall < start);
    is_in_action.then(|| text.split_off(start).trim_matches([' ', ',']).to_owned())
}
