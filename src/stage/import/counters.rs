//! Recognising sums of counters in an SLO's queries. They become selectors, whose events can be counted.

use std::collections::BTreeSet;
use std::time::Duration;

use promql_parser::parser::token::{T_ADD, T_DIV, T_GTE, T_GTR, T_LOR, T_LSS, T_LTE, T_MUL, T_NEQ, T_SUB, T_SUM};
use promql_parser::parser::{Expr, LabelModifier};
use serde_json::{Value, json};

use crate::objective::parse::promql::parse_promql;
use crate::objective::parse::query::Query;
use crate::objective::{Selector, TelemetrySource};

/// A guard that adds no more than this invents no events.
const NEGLIGIBLE: f64 = 1e-6;
/// What a guard may give a divisor or a share while there are no events.
const WHEN_IDLE: f64 = 1.0;

/// One counter, summed.
pub struct Counter {
    pub selector: Selector,
    pub by: Vec<String>,
}

impl Counter {
    /// With `is_total`, a counter needs no `rate` around it.
    pub fn of(expression: &Expr, is_total: bool) -> Option<Self> {
        let selector = match unguarded(expression, [NEGLIGIBLE; 2]) {
            Expr::Aggregate(sum) if sum.op.id() == T_SUM => {
                let by = match &sum.modifier {
                    None => Vec::new(),
                    Some(LabelModifier::Include(labels)) => labels.labels.clone(),
                    Some(LabelModifier::Exclude(_)) => return None,
                };
                return Some(Self { by, ..Self::of(&sum.expr, is_total)? });
            }
            Expr::Call(call) if ["rate", "irate", "increase"].contains(&call.func.name) => {
                match unguarded(call.args.args.first()?, [NEGLIGIBLE; 2]) {
                    Expr::MatrixSelector(range) => &range.vs,
                    _ => return None,
                }
            }
            Expr::VectorSelector(selector) if is_total => selector,
            _ => return None,
        };
        Some(Self { selector: Selector::of(selector)?, by: Vec::new() })
    }

    fn has_groups_of(&self, other: &Self) -> bool {
        BTreeSet::from_iter(&self.by) == BTreeSet::from_iter(&other.by)
    }
}

pub fn parse(query: &str) -> Option<Expr> {
    parse_promql(&Query::parse(query).ok()?.0.over(Duration::from_secs(300))).ok()
}

/// The `telemetry` block for a share of good or bad events.
pub fn of_share(share: &Expr, is_good: bool) -> Option<Value> {
    match unguarded(share, [WHEN_IDLE, NEGLIGIBLE]) {
        Expr::Binary(it) if it.op.id() == T_SUB && constant(&it.lhs) == Some(1.0) => of_share(&it.rhs, !is_good),
        Expr::Binary(it) if it.op.id() == T_DIV => of_events(&it.rhs, &it.lhs, is_good, false),
        _ => None,
    }
}

/// The `telemetry` block for all events, and the good or bad ones among them.
pub fn of_events(total: &Expr, part: &Expr, part_is_good: bool, are_totals: bool) -> Option<Value> {
    let total = Counter::of(unguarded(total, [WHEN_IDLE; 2]), are_totals)?;
    let (part, is_good) = match unguarded(part, [NEGLIGIBLE; 2]) {
        Expr::Binary(it) if it.op.id() == T_SUB => {
            let whole = Counter::of(&it.lhs, are_totals)?;
            if whole.selector.canonical() != total.selector.canonical() || !whole.has_groups_of(&total) {
                return None;
            }
            (Counter::of(&it.rhs, are_totals)?, !part_is_good)
        }
        other => (Counter::of(other, are_totals)?, part_is_good),
    };
    // A part of the same metric narrows `select`, which is right only if it was narrower anyway.
    let is_narrower = total.selector.written_matchers().iter().all(|it| part.selector.written_matchers().contains(it));
    let is_apart = !TelemetrySource::is_one_family(total.selector.name.as_deref()?, part.selector.name.as_deref()?);
    if !(is_narrower || is_apart) || !part.has_groups_of(&total) {
        return None;
    }
    let side = if is_good { "good" } else { "bad" };
    let mut block = json!({"backend": true, "select": total.selector.text, side: part.selector.text});
    if !total.by.is_empty() {
        block["by"] = json!(total.by);
    }
    Some(block)
}

/// Leaves out brackets, and guards against an empty result or a division by zero. Counting events needs neither.
/// `most` is the largest value that a guard may put in place of none, and `floor` the largest that it may clamp to.
fn unguarded(expression: &Expr, [most, floor]: [f64; 2]) -> &Expr {
    let is_up_to = |most: f64, it: &Expr| constant(it).is_some_and(|value| (0.0..=most).contains(&value));
    let inner = match expression {
        Expr::Paren(inner) => &inner.expr,
        Expr::Binary(it) if !it.return_bool() => match it.op.id() {
            T_LOR if is_up_to(most, &it.rhs) => &it.lhs,
            T_GTR | T_GTE | T_NEQ | T_ADD if is_up_to(NEGLIGIBLE, &it.rhs) => &it.lhs,
            T_LSS | T_LTE | T_NEQ | T_ADD if is_up_to(NEGLIGIBLE, &it.lhs) => &it.rhs,
            _ => return expression,
        },
        Expr::Call(call) => match (call.func.name, &call.args.args[..]) {
            ("clamp_min", [inner, least]) if is_up_to(floor, least) => inner,
            _ => return expression,
        },
        _ => return expression,
    };
    unguarded(inner, [most, floor])
}

/// The value of `1`, `vector(1)` or `0 * anything`.
fn constant(expression: &Expr) -> Option<f64> {
    match expression {
        Expr::NumberLiteral(number) => Some(number.val),
        Expr::Paren(inner) => constant(&inner.expr),
        Expr::Call(call) if call.func.name == "vector" => constant(call.args.args.first()?),
        Expr::Binary(it) if it.op.id() == T_MUL => {
            [&it.lhs, &it.rhs].into_iter().find_map(|factor| constant(factor).filter(|value| *value == 0.0))
        }
        _ => None,
    }
}
