use std::fmt;
use std::ops::Range;

/// In seconds, these are the years 1973 and 11476. A larger Unix time is in a finer unit.
pub const UNIX_SECONDS: Range<f64> = 1e8..3e11;
/// A trend needs so many points, over half a window.
pub const FEWEST_TREND_POINTS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aggregate {
    Percentile(Quantile),
    Mean,
    Max,
    Min,
    Count,
    /// What the observations add up to.
    Sum,
    Rate,
    Last,
    /// The gauge holds a Unix time: how long ago that was, or how far ahead it is.
    Age,
    TimeLeft,
    /// When the gauge's trend reaches zero.
    TimeToZero,
    /// One metric divided by another: gauges pair by pair, or the increases of counters.
    Quotient,
    /// The share of good events, or of bad ones.
    Ratio,
    /// The series decide: `Last` for a gauge, `Count` for a counter.
    ByKind,
}

impl Aggregate {
    /// Reads the aggregates that can end a metric's name: `p95`, `p99_9`, `median`, `avg`, `max`…
    fn from_suffix(word: &str) -> Option<Self> {
        match word {
            "median" => Some(Self::Percentile(Quantile { parts: 50, of: 100 })),
            "mean" | "avg" => Some(Self::Mean),
            "max" | "p100" => Some(Self::Max),
            "min" | "p0" => Some(Self::Min),
            _ => Quantile::parse(word).map(Self::Percentile),
        }
    }

    pub fn parse(word: &str) -> Option<Self> {
        match word.to_ascii_lowercase().as_str() {
            "count" => Some(Self::Count),
            "sum" => Some(Self::Sum),
            "age" => Some(Self::Age),
            "time_left" => Some(Self::TimeLeft),
            "time_to_zero" => Some(Self::TimeToZero),
            "rate" => Some(Self::Rate),
            "last" => Some(Self::Last),
            "average" => Some(Self::Mean),
            "maximum" => Some(Self::Max),
            "minimum" => Some(Self::Min),
            suffix => Self::from_suffix(suffix),
        }
    }

    /// Splits a normalized name into its base name and the aggregate that ends it.
    pub fn split_name(name: &str) -> (&str, Option<Self>) {
        // `p99_9` has an underscore of its own.
        let splits = name.rmatch_indices('_').take(2).filter(|&(at, _)| at > 0);
        let mut found = splits.filter_map(|(at, _)| Some((&name[..at], Some(Self::from_suffix(&name[at + 1..])?))));
        found.next().unwrap_or((name, None))
    }

    /// Whether the value is worked out from single observations.
    pub fn is_distribution(self) -> bool {
        matches!(self, Self::Percentile(_) | Self::Mean | Self::Max | Self::Min)
    }

    /// Whether it adds up what has happened in the window.
    pub fn is_total(self) -> bool {
        matches!(self, Self::Count | Self::Sum | Self::Rate)
    }

    pub fn reads_unix_time(self) -> bool {
        matches!(self, Self::Age | Self::TimeLeft)
    }

    /// Whether it makes a length of time from each gauge.
    pub fn gives_time(self) -> bool {
        self.reads_unix_time() || self == Self::TimeToZero
    }

    /// Whether a gauge's value is only the start of what is judged.
    pub fn is_derived(self) -> bool {
        self.gives_time() || self == Self::Quotient
    }

    /// The quantile that it is, from 0 for the minimum to 1 for the maximum.
    pub fn quantile(self) -> Option<f64> {
        match self {
            Self::Percentile(quantile) => Some(quantile.fraction()),
            Self::Max => Some(1.0),
            Self::Min => Some(0.0),
            _ => None,
        }
    }

    pub fn is_quantile(self, fraction: f64) -> bool {
        self.quantile().is_some_and(|own| (own - fraction).abs() < 1e-9)
    }

    pub fn has_minimum_samples(self) -> bool {
        matches!(self, Self::Percentile(_) | Self::Mean | Self::Ratio | Self::Quotient)
    }
}

impl fmt::Display for Aggregate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Percentile(quantile) => return write!(f, "p{}", quantile.parts as f64 * 100.0 / quantile.of as f64),
            Self::Mean => "mean",
            Self::Max => "max",
            Self::Min => "min",
            Self::Count => "count",
            Self::Sum => "sum",
            Self::Age => "age",
            Self::TimeLeft => "time_left",
            Self::TimeToZero => "time_to_zero",
            Self::Quotient => "quotient",
            Self::Rate => "rate",
            Self::Last => "last",
            Self::Ratio => "ratio",
            Self::ByKind => "last or count",
        })
    }
}

/// A fraction in whole numbers, so that a rank is never off by one through rounding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quantile {
    parts: u32,
    of: u32,
}

impl Quantile {
    /// `p95`, and `p999`, `p99_9` or `p99.9`.
    fn parse(word: &str) -> Option<Self> {
        let digits = word.strip_prefix('p')?;
        let (whole, decimals) =
            digits.split_once(['_', '.']).or_else(|| digits.split_at_checked(digits.len().min(2)))?;
        let is_number = whole.bytes().chain(decimals.bytes()).all(|byte| byte.is_ascii_digit());
        if !is_number || !(1..=2).contains(&whole.len()) || decimals.len() > 5 {
            return None;
        }
        let decimals = decimals.trim_end_matches('0');
        let parts = format!("{whole}{decimals}").parse().ok().filter(|&parts| parts > 0)?;
        Some(Self { parts, of: 100 * 10_u32.pow(decimals.len() as u32) })
    }

    pub fn fraction(self) -> f64 {
        self.position(1.0)
    }

    /// How many of `count` samples lie at or below the quantile. Its ceiling is the nearest rank.
    pub fn position(self, count: f64) -> f64 {
        count * f64::from(self.parts) / f64::from(self.of)
    }

    /// The fewest samples among which one may be too high, or too low, without moving the quantile.
    pub fn samples_to_absorb_one(self, too_high: bool) -> f64 {
        f64::from(if too_high { self.of.div_ceil(self.of - self.parts) } else { self.of / self.parts + 1 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(name: &str) -> (&str, String) {
        let (base, aggregate) = Aggregate::split_name(name);
        (base, aggregate.map(|aggregate| aggregate.to_string()).unwrap_or_default())
    }

    #[test]
    fn a_suffix_is_the_aggregate() {
        for (suffix, meaning) in [
            ("p95", "p95"),
            ("p999", "p99.9"),
            ("p99_9", "p99.9"),
            ("p5", "p5"),
            ("median", "p50"),
            ("avg", "mean"),
            ("min", "min"),
        ] {
            assert_eq!(split(&format!("page_load_{suffix}")), ("page_load", meaning.to_owned()));
        }
    }

    #[test]
    fn other_endings_are_part_of_the_name() {
        for name in ["p95", "links_p2p", "queue_p", "shard_9", "é_pé"] {
            assert_eq!(split(name), (name, String::new()));
        }
    }

    #[test]
    fn ranks_are_exact() {
        let p7 = Quantile::parse("p7").unwrap();
        assert_eq!(p7.position(100.0).ceil(), 7.0, "0.07 × 100 is more than 7 in floating point");
        assert_eq!(Quantile::parse("p95").unwrap().samples_to_absorb_one(true), 20.0);
        assert_eq!(Quantile::parse("p5").unwrap().samples_to_absorb_one(false), 21.0);
    }
}
