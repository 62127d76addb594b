//! An SLO's queries as a `telemetry` block. Plain counters become selectors, whose events can be counted.

use promql_parser::parser::{Expr, LabelModifier};
use serde_json::{Value, json};

use crate::objective::parse::promql::parse_promql;
use crate::objective::parse::query::Query;
use crate::objective::{Selector, TelemetrySource};

/// Each query has `$window` for its range.
pub enum Indicator {
    /// With `are_totals`, the queries give running totals, unless they take a rate themselves.
    Events {
        total: String,
        part: String,
        part_is_good: bool,
        are_totals: bool,
    },
    GoodShare(String),
}

/// One counter, summed.
struct Counter {
    selector: Selector,
    by: Vec<String>,
}

impl Indicator {
    pub fn telemetry(&self, lost: &mut Vec<String>) -> Value {
        self.as_selectors().unwrap_or_else(|| {
            if matches!(self, Self::Events { .. }) {
                lost.push(
                    "its queries are not plain sums of counters, so its budget is weighted by time and not by events"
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
            Self::GoodShare(query) => query.clone(),
            Self::Events { total, part, part_is_good, are_totals } => {
                let takes_rate = crate::pattern(r"\b(i?rate|increase)\s*\(");
                let [total, part] = [total, part].map(|query| match *are_totals && !takes_rate.is_match(query) {
                    // The rate of a sum would take a pod that leaves for a reset.
                    true => match parse(query).and_then(|parsed| counter(&parsed, true)) {
                        Some(Counter { selector, by }) => {
                            format!("sum by ({}) (rate({}[$window]))", by.join(", "), selector.text)
                        }
                        None => format!("rate({}[$window:15s])", enclosed(query)),
                    },
                    false => enclosed(query),
                });
                format!("{}({part} or 0 * {total}) / {total}", if *part_is_good { "" } else { "1 - " })
            }
        }
    }

    fn as_selectors(&self) -> Option<Value> {
        let Self::Events { total, part, part_is_good, are_totals } = self else { return None };
        let total = counter(&parse(total)?, *are_totals)?;
        let part = parse(part)?;
        let (part, is_good) = match bare(&part) {
            Expr::Binary(it) if it.op.to_string() == "-" && it.modifier.is_none() => {
                let whole = counter(&it.lhs, *are_totals)?;
                if whole.selector.text != total.selector.text || whole.by != total.by {
                    return None;
                }
                (counter(&it.rhs, *are_totals)?, !part_is_good)
            }
            other => (counter(other, *are_totals)?, *part_is_good),
        };
        // A part of the same metric narrows `select`, which is right only if it was narrower anyway.
        let is_narrower =
            total.selector.written_matchers().iter().all(|it| part.selector.written_matchers().contains(it));
        let is_apart = !TelemetrySource::is_one_family(total.selector.name.as_deref()?, part.selector.name.as_deref()?);
        if !(is_narrower || is_apart) || part.by != total.by {
            return None;
        }
        let mut block = json!({"backend": true, "select": total.selector.text, if is_good { "good" } else { "bad" }: part.selector.text});
        if !total.by.is_empty() {
            block["by"] = json!(total.by);
        }
        Some(block)
    }
}

/// From Sloth's spelling, which it also uses in OpenSLO files.
pub fn with_window(query: &str) -> String {
    crate::pattern(r"\{\{-?\s*\.window\s*-?\}\}").replace_all(query.trim(), "$$window").into_owned()
}

/// A comment must not swallow the bracket.
pub fn enclosed(query: &str) -> String {
    format!("({}{})", query.trim(), if query.contains('#') { "\n" } else { "" })
}

fn parse(query: &str) -> Option<Expr> {
    parse_promql(&Query::parse(query).ok()?.0.over(std::time::Duration::from_secs(300))).ok()
}

fn bare(expression: &Expr) -> &Expr {
    if let Expr::Paren(inner) = expression { bare(&inner.expr) } else { expression }
}

fn counter(expression: &Expr, is_total: bool) -> Option<Counter> {
    let selector = match bare(expression) {
        Expr::Aggregate(sum) if sum.op.to_string() == "sum" => {
            let by = match &sum.modifier {
                None => Vec::new(),
                Some(LabelModifier::Include(labels)) => labels.labels.clone(),
                Some(LabelModifier::Exclude(_)) => return None,
            };
            return Some(Counter { by, ..counter(&sum.expr, is_total)? });
        }
        Expr::Call(call) if ["rate", "increase"].contains(&call.func.name) => {
            match call.args.args.first().map(|it| &**it) {
                Some(Expr::MatrixSelector(range)) => &range.vs,
                _ => return None,
            }
        }
        Expr::VectorSelector(selector) if is_total => selector,
        _ => return None,
    };
    Some(Counter { selector: Selector::of(selector)?, by: Vec::new() })
}
