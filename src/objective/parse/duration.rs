//! Numbers, durations and sample sizes as people write them.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;

use super::ParseError;
use crate::pattern;
use crate::telemetry::unit::Unit;

const MAX_DURATION: Duration = Duration::from_secs(366 * 86_400);

/// Splits a leading number from what follows it. Commas may only group thousands.
pub fn leading_number(text: &str) -> Result<(f64, &str), ParseError> {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^[-+]?(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]+)?|[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?",
        )
    });
    let text = text.trim();
    let written = NUMBER.find(text).map_or("", |found| found.as_str());
    let rest = text[written.len()..].trim_start();
    let goes_on = rest.trim_start_matches([',', '.', '_', '\'', '’']).starts_with(|c: char| c.is_ascii_digit());
    match written.replace(',', "").parse::<f64>() {
        Ok(_) if goes_on => Err(ambiguous(text)),
        Ok(number) if number.is_finite() => Ok((number, rest)),
        _ => Err(ParseError::new(format!("`{text}` is not a number"), "write a number such as 500 or 99.9")),
    }
}

pub fn ambiguous(text: &str) -> ParseError {
    ParseError::new(
        format!("the number in `{text}` is ambiguous"),
        "use a point for decimals and a comma, if anything, for thousands: 1.5 or 1,500",
    )
}

/// `5 minutes`, `5m`, `5 Min`, `1h30m`, `5-minute`, `an hour`. Zero is allowed.
pub fn duration(text: &str) -> Result<Duration, ParseError> {
    read_duration(&text.trim().to_lowercase()).filter(|length| *length <= MAX_DURATION).ok_or_else(|| {
        ParseError::new(
            format!("`{text}` is not a duration of up to a year"),
            "write it like `30 seconds`, `5m` or `1 hour`",
        )
    })
}

fn read_duration(text: &str) -> Option<Duration> {
    let one = ["a ", "an ", "one "].iter().find_map(|article| text.strip_prefix(article));
    if let Some(length) = time_word(one.unwrap_or_default()) {
        return Some(length);
    }
    let mut rest = text;
    let mut total = None;
    while !rest.is_empty() {
        let (count, after) = leading_number(rest).ok()?;
        let after = after.trim_start_matches('-');
        let (word, after) = after.split_at(after.find(|c: char| !c.is_alphabetic()).unwrap_or(after.len()));
        let part = Duration::try_from_secs_f64(count * time_word(word)?.as_secs_f64()).ok()?;
        total = Some(part.checked_add(total.unwrap_or_default())?);
        rest = after.trim_start();
    }
    total.or((text == "0").then_some(Duration::ZERO))
}

/// How long one `minute` or one `h` is.
pub(super) fn time_word(word: &str) -> Option<Duration> {
    match word {
        "m" => Some(Duration::from_secs(60)),
        "w" => Some(Duration::from_secs(7 * 86_400)),
        "month" | "months" => Some(Duration::from_secs(30 * 86_400)),
        _ => Unit::named(word)?.length(),
    }
}

/// `90s`, `5m`, `1h`: the largest unit that divides the duration.
pub fn short_duration(length: Duration) -> String {
    let units = [(86_400_000, "d"), (3_600_000, "h"), (60_000, "m"), (1000, "s")];
    let millis = length.as_millis();
    let (size, unit) = units
        .into_iter()
        .find(|(size, _)| millis.max(1000).is_multiple_of(*size) && millis.is_multiple_of(1000))
        .unwrap_or((1, "ms"));
    format!("{}{unit}", millis / size)
}

/// `minimum 1000 requests`, `at least 1,000`, `1000 requests per measurement window`.
pub fn sample_size(text: &str, window: Duration) -> Result<f64, ParseError> {
    static SIZE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^(?:(?:a )?min(?:imum|\.)?(?: of|:)?|at least|no (?:fewer|less) than|>=|≥)?\s*(?<number>[0-9][0-9,.]*)\+?(?<things>(?:\s+[\p{L}-]+)*?)(?:\s+(?:per|in|over) (?<period>.+))?$",
        )
    });
    let unreadable =
        || ParseError::new(format!("`{text}` is not a sample size"), "write it like `minimum 1000 requests`");
    let lower = text.to_lowercase();
    let parts = SIZE.captures(&lower).ok_or_else(unreadable)?;
    let changes_the_number = |word| {
        matches!(word, "k" | "hundred" | "thousand" | "million" | "percent" | "max" | "maximum")
            || time_word(word).is_some()
    };
    let (count, rest) = leading_number(&parts["number"])?;
    if !rest.is_empty() || count.fract() != 0.0 || parts["things"].split_whitespace().any(changes_the_number) {
        return Err(unreadable());
    }
    match parts.name("period").map(|period| period.as_str()) {
        Some(period) if !period.ends_with("window") && time_word(period).or(read_duration(period)) != Some(window) => {
            let message =
                format!("`{text}` does not say how many samples a window of {} needs", short_duration(window));
            Err(ParseError::new(message, "give the number for one window, as in `minimum 1000 requests`"))
        }
        _ => Ok(count),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIVE_MINUTES: Duration = Duration::from_secs(300);

    #[test]
    fn numbers_as_typed() {
        for (text, number, rest) in [
            ("1,500 ms", 1500.0, "ms"),
            ("99.5%", 99.5, "%"),
            ("-.5", -0.5, ""),
            ("1e3", 1000.0, ""),
            ("5errors", 5.0, "errors"),
        ] {
            assert_eq!(leading_number(text), Ok((number, rest)));
        }
    }

    #[test]
    fn a_number_that_could_mean_two_things_is_refused() {
        for text in ["99,5", "0,500", "1,5000", "1.500,5", "1 500", "1.000.000", "1'500"] {
            assert!(leading_number(text).unwrap_err().message.contains("ambiguous"), "{text}");
        }
    }

    #[test]
    fn durations_as_typed() {
        for text in ["5 minutes", "5m", "5 Min", "5 MINS", "300s", "4m 60s", "5-minute", "300,000 ms", "5\u{a0}min"] {
            assert_eq!(duration(text), Ok(FIVE_MINUTES), "{text}");
        }
        assert_eq!(duration("an hour"), duration("0.5h30m"));
        for text in ["5", "", "soon", "-5m", "5 minutes or so", "1e30 days"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn short_durations_read_back() {
        for text in ["0s", "250ms", "1500ms", "90s", "5m", "36h", "7d"] {
            assert_eq!(short_duration(duration(text).unwrap()), text);
        }
    }

    #[test]
    fn sample_sizes_as_typed() {
        for text in [
            "minimum 1000 requests",
            "At least 1,000",
            "1000",
            "min. 1000 login attempts",
            "1000 requests per 5 minutes",
            "minimum 1000 requests per 5-minute window",
        ] {
            assert_eq!(sample_size(text, FIVE_MINUTES), Ok(1000.0), "{text}");
        }
        for text in ["plenty", "10k requests", "5 thousand", "10% of traffic", "1000 per minute", "1.5", "10 minutes"] {
            assert!(sample_size(text, FIVE_MINUTES).is_err(), "{text}");
        }
    }
}
