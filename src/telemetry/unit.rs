//! Units of measure, and exact conversion between them.

use std::sync::LazyLock;
use std::time::Duration;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Dimension {
    Time,
    Bytes,
    Fraction,
    /// A number of things.
    Plain,
    /// A unit that converts to no other, such as degrees.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unit {
    pub dimension: Dimension,
    /// In the dimension's smallest unit: nanoseconds, bits or percent.
    size: u64,
    /// The period of a rate.
    pub per: Option<Duration>,
}

const SECOND: u64 = 1_000_000_000;
const DAY: u64 = 86_400 * SECOND;

/// Each unit's spellings in lower case, the usual one first.
const NAMES: &[(&str, Dimension, u64)] = &[
    ("nanoseconds nanosecond nanos nsec ns", Dimension::Time, 1),
    ("microseconds microsecond micros usec us µs μs", Dimension::Time, 1000),
    ("milliseconds millisecond millis millisec millisecs msec msecs ms", Dimension::Time, 1_000_000),
    ("seconds second secs sec s", Dimension::Time, SECOND),
    ("minutes minute mins min", Dimension::Time, 60 * SECOND),
    ("hours hour hrs hr h", Dimension::Time, 3600 * SECOND),
    ("days day d", Dimension::Time, DAY),
    ("weeks week wk", Dimension::Time, 7 * DAY),
    ("bits bit", Dimension::Bytes, 1),
    ("kilobits kilobit kbit", Dimension::Bytes, 1000),
    ("megabits megabit mbit", Dimension::Bytes, 1_000_000),
    ("gigabits gigabit gbit", Dimension::Bytes, 1_000_000_000),
    ("bytes byte by b", Dimension::Bytes, 8),
    ("kilobytes kilobyte kb kby", Dimension::Bytes, 8_000),
    ("megabytes megabyte mb mby", Dimension::Bytes, 8_000_000),
    ("gigabytes gigabyte gb gby", Dimension::Bytes, 8_000_000_000),
    ("terabytes terabyte tb tby", Dimension::Bytes, 8_000_000_000_000),
    ("kibibytes kibibyte kib kiby ki", Dimension::Bytes, 8 << 10),
    ("mebibytes mebibyte mib miby mi", Dimension::Bytes, 8 << 20),
    ("gibibytes gibibyte gib giby gi", Dimension::Bytes, 8 << 30),
    ("tebibytes tebibyte tib tiby ti", Dimension::Bytes, 8 << 40),
    ("percent percents percentage pct %", Dimension::Fraction, 1),
    ("ratio ratios fraction", Dimension::Fraction, 100),
];

impl Unit {
    pub const PLAIN: Self = Self { dimension: Dimension::Plain, size: 1, per: None };
    pub const OTHER: Self = Self { dimension: Dimension::Other, size: 1, per: None };
    pub const SECONDS: Self = Self { dimension: Dimension::Time, size: SECOND, per: None };
    pub const RATIO: Self = Self { dimension: Dimension::Fraction, size: 100, per: None };

    /// The unit that one word names, in any letter case.
    pub fn named(word: &str) -> Option<Self> {
        static BY_NAME: LazyLock<HashMap<&str, Unit>> = LazyLock::new(|| {
            let units = NAMES.iter().map(|&(names, dimension, size)| (names, Unit { dimension, size, per: None }));
            units.flat_map(|(names, unit)| names.split(' ').map(move |name| (name, unit))).collect()
        });
        BY_NAME.get(word).or_else(|| BY_NAME.get(word.to_ascii_lowercase().as_str())).copied()
    }

    /// This unit as a rate over `period`, or as no rate.
    #[must_use]
    pub fn each(self, period: Option<Duration>) -> Self {
        Self { per: period, ..self }
    }

    /// Seconds, bytes or a ratio, and for a rate those of each second.
    #[must_use]
    pub fn base(self) -> Self {
        let size = match self.dimension {
            Dimension::Time => SECOND,
            Dimension::Bytes => 8,
            Dimension::Fraction => Self::RATIO.size,
            Dimension::Plain | Dimension::Other => 1,
        };
        Self { size, per: self.per.map(|_| Duration::from_secs(1)), ..self }
    }

    /// Every unit's usual name.
    pub fn names() -> impl Iterator<Item = &'static str> {
        NAMES.iter().filter_map(|(names, ..)| names.split(' ').next())
    }

    /// The unit that a sender declares, such as `ms`, `By/s` or `{request}/min`.
    /// `None` for one that says nothing: empty, `1`, or only an annotation.
    pub fn declared(text: &str) -> Option<Self> {
        if text.is_empty() {
            return None;
        }
        let (amount, period) = text.split_once('/').or_else(|| text.split_once("_per_")).unwrap_or((text, ""));
        let amount = amount.split('{').next().unwrap_or_default().trim();
        // Prometheus' translator reads these letters as periods.
        let period = match period.trim() {
            "m" => "min",
            "w" => "week",
            period => period,
        };
        let per = Self::named(period).and_then(Self::length);
        match amount {
            "" | "1" => per.map(|_| Self { per, ..Self::PLAIN }),
            _ => Some(Self { per, ..Self::named(amount).unwrap_or(Self::OTHER) }),
        }
    }

    /// The usual name of the unit, without its period. Plain numbers have none.
    pub fn name(self) -> Option<&'static str> {
        let found = NAMES.iter().find(|&&(_, dimension, size)| (dimension, size) == (self.dimension, self.size));
        found.and_then(|(names, ..)| names.split(' ').next())
    }

    /// In the dimension's smallest unit.
    pub fn size(self) -> u64 {
        self.size
    }

    /// How long one of a time unit is.
    pub fn length(self) -> Option<Duration> {
        (self.dimension == Dimension::Time).then(|| Duration::from_nanos(self.size))
    }

    /// From amounts in this unit to amounts in `target`. A plain number accepts any unit as it is.
    pub fn scale_to(self, target: Self) -> Option<Scale> {
        let amounts = match target.dimension {
            Dimension::Plain | Dimension::Other => Scale::ONE,
            dimension if dimension == self.dimension => Scale::new(self.size, target.size),
            _ => return None,
        };
        match (self.per, target.per) {
            (Some(from), Some(to)) => {
                let millis = |period: Duration| u64::try_from(period.as_millis()).ok();
                amounts.times(Scale::new(millis(to)?, millis(from)?))
            }
            (Some(_), None) if target.dimension != Dimension::Plain => None,
            _ => Some(amounts),
        }
    }
}

/// A conversion factor, kept as a fraction so that it can be applied exactly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scale {
    times: u64,
    over: u64,
}

impl Scale {
    pub const ONE: Self = Self { times: 1, over: 1 };

    pub fn as_fraction(self) -> [u64; 2] {
        [self.times, self.over]
    }

    pub fn new(times: u64, over: u64) -> Self {
        let times = times.max(1);
        let over = over.max(1);
        let mut divisor = times;
        let mut rest = over;
        while rest != 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        Self { times: times / divisor, over: over / divisor }
    }

    pub fn times(self, other: Self) -> Option<Self> {
        Some(Self::new(self.times.checked_mul(other.times)?, self.over.checked_mul(other.over)?))
    }

    #[must_use]
    pub fn inverse(self) -> Self {
        Self { times: self.over, over: self.times }
    }

    /// Quick, and right to within a rounding error or two.
    #[inline]
    pub fn roughly(self, value: f64) -> f64 {
        let product = value * self.times as f64;
        if self.over == 1 { product } else { product / self.over as f64 }
    }

    /// Converts the decimal that `value` is written as, rounding once: 2.007 s is exactly 2007 ms.
    pub fn exactly(self, value: f64) -> f64 {
        self.by_long_division(value).unwrap_or_else(|| self.roughly(value))
    }

    fn by_long_division(self, value: f64) -> Option<f64> {
        let written = format!("{:e}", value.abs());
        let (mantissa, exponent) = written.split_once('e')?;
        let (whole, decimals) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let exponent = exponent.parse::<i32>().ok()? - i32::try_from(decimals.len()).ok()?;
        let product = format!("{whole}{decimals}").parse::<u128>().ok()? * u128::from(self.times);
        let over = u128::from(self.over);
        let mut quotient = format!("{}.", product / over);
        let mut rest = product % over;
        for _ in 0..48 {
            quotient.push(char::from_digit(u32::try_from(rest * 10 / over).ok()?, 10)?);
            rest = rest * 10 % over;
        }
        Some(format!("{quotient}e{exponent}").parse::<f64>().ok()?.copysign(value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scale(from: &str, to: &str) -> Option<Scale> {
        Unit::declared(from)?.scale_to(Unit::declared(to)?)
    }

    #[test]
    fn every_millisecond_converts_exactly_both_ways() {
        let to_millis = scale("s", "ms").unwrap();
        for millis in 0..20_000 {
            let seconds: f64 = format!("{}.{:03}", millis / 1000, millis % 1000).parse().unwrap();
            assert_eq!(to_millis.exactly(seconds), f64::from(millis));
            assert_eq!(to_millis.inverse().exactly(f64::from(millis)), seconds);
        }
    }

    #[test]
    fn factors_other_than_ten_convert_exactly() {
        assert_eq!(scale("min", "s").unwrap().exactly(4.1), 246.0);
        assert_eq!(scale("KiBy", "By").unwrap().exactly(-1.5), -1536.0);
        assert_eq!(scale("ratio", "%").unwrap().exactly(0.07), 7.0);
        assert_eq!(scale("MBy/s", "kBy/min").unwrap().exactly(0.5), 30_000.0);
    }

    #[test]
    fn units_of_another_kind_do_not_convert() {
        assert_eq!(scale("By", "ms"), None);
        assert_eq!(scale("Cel", "%"), None);
        assert_eq!(scale("By/s", "By"), None);
    }

    #[test]
    fn annotations_declare_nothing() {
        for text in ["", "1", "{request}"] {
            assert_eq!(Unit::declared(text), None);
        }
    }
}
