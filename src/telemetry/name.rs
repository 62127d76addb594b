//! Prometheus spelling of metric and label names.

use super::unit::Unit;

/// Short words count as units only where they can hardly be anything else: `_min` is an aggregate.
const UNIT_SUFFIXES: &[&str] = &[
    "nanoseconds",
    "microseconds",
    "milliseconds",
    "seconds",
    "minutes",
    "hours",
    "days",
    "ns",
    "ms",
    "millis",
    "bits",
    "bytes",
    "kilobytes",
    "megabytes",
    "gigabytes",
    "terabytes",
    "kibibytes",
    "mebibytes",
    "gibibytes",
    "tebibytes",
    "percent",
    "ratio",
    "celsius",
    "hertz",
    "meters",
    "volts",
    "amperes",
    "joules",
    "watts",
    "grams",
];

/// A metric name in Prometheus spelling, and in lower case so that letter case never matters.
/// The `k6_` that only some of k6's outputs add is left off.
pub fn normalize(name: &str) -> String {
    let mut normalized = underscored(name, |c| c.is_ascii_alphanumeric() || c == ':');
    normalized.make_ascii_lowercase();
    if normalized.starts_with(super::k6::PREFIX) { normalized.split_off(super::k6::PREFIX.len()) } else { normalized }
}

pub fn normalize_label(name: &str) -> String {
    if name.starts_with("__") {
        return name.to_owned();
    }
    underscored(name, |c| c.is_ascii_alphanumeric())
}

/// Whether a label, as sent, is `normalized`. Most names are told apart without allocating.
#[inline]
pub fn is_label(sent: &str, normalized: &str) -> bool {
    let is_alike = |(a, b): (u8, u8)| a == b || (b == b'_' && a.is_ascii_punctuation());
    match sent.len().cmp(&normalized.len()) {
        std::cmp::Ordering::Equal => sent.bytes().zip(normalized.bytes()).all(is_alike),
        std::cmp::Ordering::Less => false,
        std::cmp::Ordering::Greater => {
            sent.bytes().last() == normalized.bytes().last() && normalize_label(sent) == normalized
        }
    }
}

/// Letters outside ASCII are kept: as underscores, all names in another script would be one name.
fn underscored(name: &str, allowed: impl Fn(char) -> bool) -> String {
    if name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') && !name.contains("__") {
        return name.to_owned();
    }
    let mut normalized = String::with_capacity(name.len());
    for c in name.chars() {
        if allowed(c) || (!c.is_ascii() && c.is_alphanumeric()) {
            normalized.push(c);
        } else if !normalized.ends_with('_') {
            normalized.push('_');
        }
    }
    normalized
}

/// Whether a gauge of this normalized name is 1 for good and 0 for bad.
pub fn is_flag(name: &str) -> bool {
    ["up", "probe_success"].contains(&name) || name.ends_with("_up")
}

/// Whether a normalized name ends with a word that is for what goes up and down.
pub fn is_of_a_level(name: &str) -> bool {
    const WORDS: &str = "active age backlog current depth flight inflight lag length level load pending queue size temperature usage used waiting";
    WORDS.split(' ').any(|word| name.rsplit('_').next() == Some(word))
}

/// Sets aside a normalized name's `_total` and unit.
pub fn stem(name: &str) -> (&str, Option<Unit>) {
    split_unit(name.strip_suffix("_total").unwrap_or(name))
}

/// Sets aside a normalized name's unit, such as `_seconds`, `_per_minute` or `_bytes_per_second`.
pub fn split_unit(name: &str) -> (&str, Option<Unit>) {
    let (name, per) = match split_last_word(name) {
        Some((head, period @ ("s" | "sec" | "second" | "min" | "minute" | "hr" | "hour" | "day"))) => {
            head.strip_suffix("_per").map_or((name, None), |head| (head, Unit::named(period).and_then(Unit::length)))
        }
        _ => (name, None),
    };
    match split_last_word(name) {
        Some((head, word)) if UNIT_SUFFIXES.contains(&word) => {
            (head, Some(Unit::named(word).unwrap_or(Unit::OTHER).each(per)))
        }
        _ => (name, per.map(|_| Unit::PLAIN.each(per))),
    }
}

fn split_last_word(name: &str) -> Option<(&str, &str)> {
    name.bytes().rposition(|byte| byte == b'_').map(|at| (&name[..at], &name[at + 1..]))
}

/// Whether a label names a process or its machine, which come and go.
pub fn is_of_a_process(label: &str) -> bool {
    let stem = ["_name", "_id", "_uid", "_ip"].iter().find_map(|it| label.strip_suffix(it)).unwrap_or(label);
    ["pod", "instance", "host", "hostname", "node", "container", "process", "pid", "replica", "version", "revision"]
        .contains(&stem.rsplit('_').next().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_metric_share_a_stem() {
        for name in [
            "login.response_time",
            "Login..Response-Time",
            "login_response_time_seconds",
            "login_response_time_ms_total",
        ] {
            assert_eq!(stem(&normalize(name)).0, "login_response_time");
        }
    }

    #[test]
    fn a_suffix_gives_the_unit() {
        assert_eq!(stem("sent_bytes_total"), ("sent", Unit::named("bytes")));
        assert_eq!(stem("sent_bytes_per_second"), ("sent", Unit::declared("By/s")));
        assert_eq!(stem("logins_per_account"), ("logins_per_account", None));
        assert_eq!(stem("memory_total_bytes").0, "memory_total");
    }

    #[test]
    fn names_in_other_scripts_stay_distinct() {
        assert_ne!(normalize("задержка"), normalize("очередь"));
    }
}
