//! An SLO's queries as a `telemetry` block.

use serde_json::{Value, json};

use super::counters::{self, Counter, parse};
use crate::objective::Selector;
use crate::objective::parse::query::label;

/// Each query has `$window` for its range.
pub enum Indicator {
    /// With `are_totals`, the queries give running totals, unless they take a rate themselves.
    Events { total: String, part: String, part_is_good: bool, are_totals: bool },
    /// The share of good events, in one query.
    Ratio(String),
    /// A share that is weighted by time, whatever its query counts.
    GoodShare(String),
}

impl Indicator {
    pub fn telemetry(&self, lost: &mut Vec<String>) -> Value {
        self.as_selectors().unwrap_or_else(|| {
            if matches!(self, Self::Events { .. }) {
                lost.push(
                    "its queries are not plain sums of counters, one a part of the other, so its budget is weighted by time and not by events"
                        .into(),
                );
            }
            json!({"query": self.good_share() + "\n", "unit": "ratio"})
        })
    }

    /// Whether running totals can only be read as one series, which falls when a part of it ends.
    pub fn sums_totals_first(&self) -> bool {
        self.good_share().contains("[$window:15s])") && matches!(self, Self::Events { .. })
    }

    pub fn good_share(&self) -> String {
        match self {
            Self::Ratio(query) | Self::GoodShare(query) => query.clone(),
            Self::Events { total, part, part_is_good, are_totals } => {
                let takes_rate = crate::pattern(r"\b(i?rate|increase)\s*\(");
                let [total, part] = [total, part].map(|query| match *are_totals && !takes_rate.is_match(query) {
                    // The rate of a sum would take a pod that leaves for a reset.
                    true => match parse(query).and_then(|parsed| Counter::of(&parsed, true)) {
                        Some(Counter { selector, by }) => summed("rate", &selector, &by),
                        None => format!("rate({}[$window:15s])", enclosed(query)),
                    },
                    false => enclosed(query),
                });
                format!("{}({part} or 0 * {total}) / {total}", if *part_is_good { "" } else { "1 - " })
            }
        }
    }

    fn as_selectors(&self) -> Option<Value> {
        match self {
            Self::Events { total, part, part_is_good, are_totals } => {
                counters::of_events(&parse(total)?, &parse(part)?, *part_is_good, *are_totals)
            }
            Self::Ratio(query) => counters::of_share(&parse(query)?, true),
            Self::GoodShare(_) => None,
        }
    }
}

/// The sum of a function of each series' samples in the window.
pub fn summed(function: &str, selector: &Selector, by: &[String]) -> String {
    let by: Vec<_> = by.iter().map(|name| label(name)).collect();
    format!("sum by ({}) ({function}({}[$window]))", by.join(", "), selector.to_promql())
}

/// From Sloth's spelling, which it also uses in OpenSLO files.
pub fn with_window(query: &str) -> String {
    crate::pattern(r"\{\{-?\s*\.window\s*-?\}\}").replace_all(query.trim(), "$$window").into_owned()
}

/// A comment must not swallow the bracket.
pub fn enclosed(query: &str) -> String {
    format!("({}{})", query.trim(), if query.contains('#') { "\n" } else { "" })
}
