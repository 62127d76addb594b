//! One spelling for what people write in several ways.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::objective::parse::duration;
use crate::objective::{ParseError, ThresholdUnit};
use crate::pattern;
use crate::telemetry::unit::Unit;

/// A number, however badly written. What is ambiguous is refused where it is read.
pub const NUMBER: &str = r"-?\.?\d+(?:[.,]\d+)*";
pub const TIME: &str =
    r"(?:milliseconds?|ms|seconds?|secs?|s|minutes?|mins?|m|hours?|hrs?|h|days?|d|weeks?|months?|quarters?|years?)\b";

const SPELLED: &str = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen \
    sixteen seventeen eighteen nineteen twenty";
const TENS: &str = "thirty forty fifty sixty seventy eighty ninety";

/// What letter case alone tells apart.
const BY_CASE: [(&str, &str); 2] = [(r"(\d)M\b", "$1 million"), (r"([\d ][KMG])b\b", "${1}bit")];

const REWRITES: [(&str, &str); 26] = [
    (r"[`*\x22“”]|['’]s\b", ""),
    (r"\s*(?:%|\bpercent\b|\bper cent\b)", "%"),
    (r"\b3 nines\b", "99.9%"),
    (r"\b4 nines\b", "99.99%"),
    (r"\b5 nines\b", "99.999%"),
    (r"\btwice\b", "2 times"),
    (r"\b(\d+(?:\.\d+)?)(?:st|nd|rd|th)?[ -]percentile\b|\bp\((\d+(?:\.\d+)?)\)", "p$1$2"),
    (r"\btp(\d)", "p$1"),
    (r"\b(\d+(?:\.\d+)?)(?:st|nd|rd|th)?(?:%ile| pctl?)\b", "p$1"),
    (r"\b(http|status) ([1-5]\d\d)\b", "${1}_$2"),
    (r"% or better\b", "%"),
    (r"[()]", " "),
    (r"\b(\d+) and a half\b", "$1.5"),
    (r"\bhalf an? (second|minute|hour|day)\b", "0.5 $1"),
    (
        r"\b(within|under|below|than|in|exceed|over|of|to|most|for) (?:an?|a single) (second|minute|hour|day|week|month|quarter|year)\b",
        "$1 1 $2",
    ),
    (r"\ban? (second|minute|hour|day|week|month|quarter|year)\b", "per $1"),
    (r"\bannual(?:ly)?\b", "yearly"),
    // In `the daily report`, it is no window.
    (
        r"\b(?:(hour|week|month|quarter|year)ly|(da)il(y))(\W*$| (?:uptime|availability|error|success|average|p\d))",
        "over each $1$2$3$4",
    ),
    (r"\baveraged\b", "on average"),
    (r"\bwithout (?:an |any )?(?:errors?|failures?|failing)\b|\berror[- ]free\b", "successfully"),
    (r"\b(?:be able to|be capable of|have the capacity to)\b", "can"),
    (r"\bscale (?:up )?to\b", "support"),
    (r"\bmax(?:imum)? ((?:[a-z]\w* ){1,4})of (\d)", "${1}at most $2"),
    (r"\bmin(?:imum)? ((?:[a-z]\w* ){1,4})of (\d)", "${1}at least $2"),
    (r"(<=|>=|[<>≤≥])", " $1 "),
    (r"\s+", " "),
];

/// In lower case, with digits for numbers.
pub fn normalise(text: &str) -> String {
    static BEFORE: LazyLock<[(Regex, &str); 2]> = LazyLock::new(|| BY_CASE.map(|(from, to)| (pattern(from), to)));
    static AFTER: LazyLock<Vec<(Regex, &str)>> =
        LazyLock::new(|| REWRITES.map(|(from, to)| (pattern(from), to)).into());
    static SCALED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\b(\d+)(?:\.(\d{1,2}))?(k| hundred| thousand| million| billion)\b"));
    let rewrite = |text: String, (from, to): &(Regex, &str)| from.replace_all(&text, *to).into_owned();
    let number = |word: &str| {
        let place = |list: &str| list.split(' ').position(|it| it == word);
        place(SPELLED).or(place(TENS).map(|index| 30 + 10 * index)).map_or(word.to_owned(), |number| number.to_string())
    };
    let scale = |parts: &Captures<'_>| {
        let zeros = match &parts[3] {
            " hundred" => 2,
            " million" => 6,
            " billion" => 9,
            _ => 3,
        };
        let digits = format!("{}{:0<zeros$}", &parts[1], parts.get(2).map_or("", |decimals| decimals.as_str()));
        digits.parse::<u64>().map_or(digits, |number| number.to_string())
    };
    let lower = BEFORE.iter().fold(text.to_owned(), rewrite).to_lowercase();
    let digits: Vec<_> = lower.split_whitespace().map(number).collect();
    AFTER.iter().fold(as_percentages(&SCALED.replace_all(&digits.join(" "), scale)), rewrite)
}

/// `9 out of 10`, `1 in 10,000` and `5 basis points`.
fn as_percentages(text: &str) -> String {
    static SHARE: LazyLock<Regex> = LazyLock::new(|| {
        let of = r"(?:out of|in)(?: every)? (?<whole>[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d*)";
        pattern(&format!(r"(?<start>^| )(?<part>\d+(?:\.\d+)?) (?:basis points?\b|{of} (?<time>{TIME})?)"))
    });
    let percentage = |parts: &Captures<'_>| {
        let number = |name| parts.name(name).and_then(|it| it.as_str().replace(',', "").parse::<f64>().ok());
        let (whole, joint) = number("whole").map_or((10_000.0, ""), |whole| (whole, " of "));
        match number("part").filter(|part| *part <= whole && parts.name("time").is_none()) {
            Some(part) => format!("{}{}%{joint}", &parts["start"], (1e11 * part / whole).round() / 1e9),
            None => parts[0].to_owned(),
        }
    };
    SHARE.replace_all(text, percentage).into_owned()
}

/// The words that are numbers, with a unit or without. `p95`, `5xx` and `2fa` are names.
pub fn numbers(text: &str) -> impl Iterator<Item = &str> {
    text.split(' ').filter(|word| {
        let unsigned = word.trim_start_matches(['-', '.', '$', '€', '£']);
        let letters = unsigned.trim_start_matches(|c: char| !c.is_alphabetic()).trim_end_matches(',');
        let is_unit = letters.len() < 2
            || letters.contains(char::is_numeric)
            || ThresholdUnit::parse(letters).is_ok_and(|it| it.unit != Unit::PLAIN);
        unsigned.starts_with(|c: char| c.is_ascii_digit()) && is_unit
    })
}

pub fn is_among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|it| it == word)
}

/// The first word of `text` that is in `list`.
pub fn first_among<'a>(text: &'a str, list: &str) -> Option<&'a str> {
    text.split([' ', ',']).find(|word| is_among(word, list))
}

/// A length of time as a model gives it. Without `count`, it is one.
pub fn duration(count: Option<&str>, unit: &str) -> Result<String, ParseError> {
    let count = count.map_or(Ok(1.0), |count| duration::leading_number(count).map(|(count, _)| count))?;
    let text = match unit.trim_end_matches('s') {
        "quarter" => format!("{} days", count * 90.0),
        "year" => format!("{} days", count * 365.0),
        word if word.len() > 2 => format!("{count} {word}{}", if count == 1.0 { "" } else { "s" }),
        _ => format!("{count} {unit}"),
    };
    duration::duration(&text).map(|_| text)
}
