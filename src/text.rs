//! Numbers and users' text, as they are shown.

use std::fmt::Write;
use std::sync::LazyLock;

use regex::Regex;

use crate::telemetry::Labels;

/// Four significant digits or so, and as many more as keep the number on its side of every limit.
pub fn number(value: f64, limits: &[f64]) -> String {
    if value.fract() == 0.0 && value.abs() < 1e15 {
        return (value as i64).to_string();
    }
    let same_sides = |rounded: &f64| limits.iter().all(|limit| rounded.partial_cmp(limit) == value.partial_cmp(limit));
    let whole_digits = (value.abs().max(1.0).log10() as usize).min(15);
    let mut roundings = (whole_digits.max(3)..17).filter_map(|digits| format!("{value:.digits$e}").parse::<f64>().ok());
    let rounded = roundings.find(same_sides).unwrap_or(value) + 0.0;
    if rounded != 0.0 && !(1e-6..1e16).contains(&rounded.abs()) { format!("{rounded:e}") } else { rounded.to_string() }
}

/// `name{label="value"}`, with control characters escaped so that it is safe to print.
pub fn metric_label(name: &str, group: &Labels) -> String {
    let mut text = printable(name);
    for (index, (label, value)) in group.iter().enumerate() {
        let _cannot_fail = write!(text, "{}{}={value:?}", if index == 0 { '{' } else { ',' }, printable(label));
    }
    visible(&text) + if group.is_empty() { "" } else { "}" }
}

/// The labels in what `metric_label` has made, with their values as they are spelled there.
pub fn labels_in(metric_label: &str) -> impl Iterator<Item = (&str, &str)> {
    static PAIR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"[^{,="]+="(?:[^"\\]|\\.)*""#).expect("it is valid"));
    PAIR.find_iter(metric_label).filter_map(|pair| pair.as_str().split_once('='))
}

/// `1 sample`, `2 samples`.
pub fn plural<N: std::fmt::Display>(count: N, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// Text that can't move a terminal's cursor, start a line of its own, reorder what follows, or hide anything.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if crate::is_unprintable(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

/// The same for prose, which keeps its lines and tabs.
pub fn visible(text: &str) -> String {
    crate::with_invisible_as(text, |c| if c.is_whitespace() { c.to_string() } else { c.escape_default().to_string() })
}

/// JSON that means the same, and is safe to print.
pub fn printable_json(json: &str) -> String {
    crate::with_invisible_as(json, |c| {
        c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect()
    })
}

/// Drops the last digits, which are only rounding noise, unless they keep a number off a limit.
pub fn tidy(number: f64, limits: &[f64]) -> f64 {
    if number.fract() == 0.0 && number.abs() < 1e13 {
        return number;
    }
    format!("{number:.13e}").parse().ok().filter(|tidied| !limits.contains(tidied)).unwrap_or(number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_never_reaches_a_limit() {
        assert_eq!(number(612.3456, &[500.0]), "612.3");
        assert_eq!(number(123_456.7, &[]), "123457");
        assert_eq!(number(499.9996, &[500.0]), "499.9996");
        assert_eq!(number(99.98996, &[99.99]), "99.98996");
    }

    #[test]
    fn label_values_cannot_steer_a_terminal() {
        let group = Labels::from([("pod".to_owned(), "a\u{1b}[2J\n".to_owned())]);
        assert_eq!(metric_label("load", &group), r#"load{pod="a\u{1b}[2J\n"}"#);
    }
}
