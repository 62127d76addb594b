//! One spelling for what people write in several ways.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::pattern;

/// A number, however badly written. What is ambiguous is refused where it is read.
pub const NUMBER: &str = r"-?\.?\d+(?:[.,]\d+)*";
pub const TIME: &str = r"(?:milliseconds?|ms|seconds?|secs?|s|minutes?|mins?|m|hours?|hrs?|h|days?|d|weeks?|months?)\b";

const SPELLED: [&str; 21] = [
    "zero",
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
    "thirteen",
    "fourteen",
    "fifteen",
    "sixteen",
    "seventeen",
    "eighteen",
    "nineteen",
    "twenty",
];
const TENS: [&str; 7] = ["thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"];

const REWRITES: [(&str, &str); 13] = [
    (r"[`*\x22“”]|['’]s\b", ""),
    (r"\s*(?:%|\bpercent\b|\bper cent\b)", "%"),
    (r"\b(\d+(?:\.\d+)?)(?:st|nd|rd|th)?[ -]percentile\b|\bp\((\d+(?:\.\d+)?)\)", "p$1$2"),
    (r"[()]", " "),
    (r"\bhalf an? (second|minute|hour|day)\b", "0.5 $1"),
    (
        r"\b(within|under|below|than|in|exceed|over|of|to|most|for) (?:an?|a single) (second|minute|hour|day|week|month)\b",
        "$1 1 $2",
    ),
    (r"\ban? (second|minute|hour|day|week|month)\b", "per $1"),
    (r"\b(hour|dai|week|month)ly\b", "over 1 $1"),
    (r"\bover 1 dai\b", "over 1 day"),
    (r"\bwithout (?:an |any )?(?:errors?|failures?|failing)\b", "successfully"),
    (r"\b(?:be able to|be capable of|have the capacity to) \w+|\bscale (?:up )?to\b", "support"),
    (r"(<=|>=|[<>≤≥])", " $1 "),
    (r"\s+", " "),
];

/// In lower case, with digits for numbers.
pub fn normalise(text: &str) -> String {
    static COMPILED: LazyLock<Vec<(Regex, &str)>> =
        LazyLock::new(|| REWRITES.map(|(from, to)| (pattern(from), to)).into());
    static SCALED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\b(\d+)(?:\.(\d{1,2}))?(k| thousand| million| hundred)\b"));
    let number = |word: &str| {
        let (small, tens) = (SPELLED.iter().position(|it| *it == word), TENS.iter().position(|it| *it == word));
        small.or(tens.map(|index| 30 + 10 * index)).map_or(word.to_owned(), |number| number.to_string())
    };
    let digits: Vec<_> = text.to_lowercase().split_whitespace().map(number).collect();
    let scale = |parts: &Captures<'_>| {
        let zeros = match &parts[3] {
            " hundred" => 2,
            " million" => 6,
            _ => 3,
        };
        format!("{}{:0<zeros$}", &parts[1], parts.get(2).map_or("", |decimals| decimals.as_str()))
    };
    let text = SCALED.replace_all(&digits.join(" "), scale).into_owned();
    COMPILED.iter().fold(text, |text, (from, to)| from.replace_all(&text, *to).into_owned())
}

/// The numbers that stand by themselves, as opposed to those in `p95` or `5xx`.
pub fn numbers(text: &str) -> impl Iterator<Item = &str> {
    let starts_a_number =
        |word: &&str| word.trim_start_matches(['-', '.', '$', '€', '£']).starts_with(|c: char| c.is_ascii_digit());
    text.split(' ').filter(starts_a_number).filter(|word| !word.ends_with("xx"))
}

/// Takes the last match out of `text` that leaves a number behind, and returns what `read` makes of it.
pub fn take<T>(text: &mut String, regex: &Regex, read: impl Fn(&Captures<'_>) -> Option<T>) -> Option<T> {
    let taken = regex.captures_iter(text).filter_map(|parts| {
        let rest = format!("{} {}", &text[..parts.get(0)?.start()], text[parts.get(0)?.end()..].trim_start());
        let keeps_its_limit = numbers(&rest).next().is_some() && rest.contains(super::SHALL);
        Some((read(&parts).filter(|_| keeps_its_limit)?, rest))
    });
    let (found, rest) = taken.last()?;
    *text = rest;
    Some(found)
}

pub fn lower_first(text: &str) -> String {
    let (first, rest) = text.split_once(' ').unwrap_or((text, ""));
    format!("{} {rest}", first.to_lowercase())
}
