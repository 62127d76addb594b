//! A PromQL expression. It quotes what it is given, and writes only the brackets that it needs.

use std::time::Duration;
use std::{fmt, ops};

use crate::objective::Condition;
use crate::objective::parse::duration::short_duration;
use crate::objective::parse::query::{is_plain, label, matcher, quoted};
use crate::telemetry::unit::Scale;

/// PromQL reads these as something else where a metric's name stands.
const RESERVED: [&str; 8] = ["atan2", "bool", "group_left", "group_right", "ignoring", "inf", "nan", "on"];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Expr {
    text: String,
    precedence: Precedence,
}

/// How tightly an expression's outermost operator binds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Hash)]
enum Precedence {
    Unknown,
    Or,
    And,
    Comparison,
    Sum,
    Product,
    Power,
    Atom,
}

impl Expr {
    fn atom(text: String) -> Self {
        Self { text, precedence: Precedence::Atom }
    }

    /// A query from a file. A comment in it must not swallow what follows.
    pub fn verbatim(query: &str) -> Self {
        let text = if query.contains('#') { format!("{query}\n") } else { query.to_owned() };
        Self { text, precedence: Precedence::Unknown }
    }

    pub fn string(text: &str) -> Self {
        Self::atom(quoted(text))
    }

    /// The name may be empty.
    pub fn selector(name: &str, matchers: &[String]) -> Self {
        let is_word = is_plain(&name.replace(':', "_")) && !RESERVED.contains(&name.to_lowercase().as_str());
        match matchers {
            _ if !is_word && !name.is_empty() => {
                Self::selector("", &[&[matcher("__name__", "=", name)], matchers].concat())
            }
            [] => Self::atom(name.to_owned()),
            _ => Self::atom(format!("{name}{{{}}}", matchers.join(", "))),
        }
    }

    /// Of a selector.
    pub fn range(&self, length: Duration) -> Self {
        Self::atom(format!("{self}[{}]", short_duration(length)))
    }

    /// Of a selector or a range.
    pub fn offset(&self, length: Duration) -> Self {
        Self::atom(format!("{self} offset {}", short_duration(length)))
    }

    pub fn call(function: &str, arguments: impl IntoIterator<Item = Self>) -> Self {
        let arguments: Vec<_> = arguments.into_iter().map(|argument| argument.text).collect();
        Self::atom(format!("{function}({})", arguments.join(", ")))
    }

    /// A function, or an aggregation, of this alone.
    pub fn apply(&self, function: &str) -> Self {
        Self::atom(format!("{function}({self})"))
    }

    pub fn clamp_min(&self, least: f64) -> Self {
        Self::call("clamp_min", [self.clone(), least.into()])
    }

    pub fn to_the(&self, exponent: &Self) -> Self {
        self.binary(" ^ ", Precedence::Power, exponent)
    }

    /// `label_replace` or `label_join`.
    pub fn relabel(&self, function: &str, strings: &[&str]) -> Self {
        Self::call(function, std::iter::once(self.clone()).chain(strings.iter().copied().map(Self::string)))
    }

    pub fn by(&self, aggregation: &str, labels: &[&str]) -> Self {
        self.apply(&format!("{aggregation} by {} ", label_list(labels)))
    }

    /// `labels` are quoted already, where they need it.
    pub fn by_written(&self, aggregation: &str, labels: &[String]) -> Self {
        self.apply(&format!("{aggregation} by ({}) ", labels.join(", ")))
    }

    pub fn without(&self, aggregation: &str, labels: &[&str]) -> Self {
        self.apply(&format!("{aggregation} without {} ", label_list(labels)))
    }

    pub fn or(&self, other: &Self) -> Self {
        self.binary(" or ", Precedence::Or, other)
    }

    /// Multiplies each series by the one of `other` that has the same labels `on`, and copies labels from that.
    pub fn times_matching(&self, on: &[&str], copied: &[String], other: &Self) -> Self {
        self.binary(
            &format!(" * on {} group_left ({}) ", label_list(on), copied.join(", ")),
            Precedence::Product,
            other,
        )
    }

    /// The same as `or`, with a line for each.
    pub fn any(all: impl IntoIterator<Item = Self>) -> Option<Self> {
        all.into_iter().reduce(|first, next| first.binary("\nor ", Precedence::Or, &next))
    }

    pub fn and(&self, other: &Self) -> Self {
        self.binary(" and ", Precedence::And, other)
    }

    pub fn unless(&self, other: &Self) -> Self {
        self.binary(" unless ", Precedence::And, other)
    }

    /// `operator` is `and` or `unless`, and then `on` or `ignoring`.
    pub fn matching(&self, operator: &str, labels: &[&str], other: &Self) -> Self {
        self.binary(&format!(" {operator} {} ", label_list(labels)), Precedence::And, other)
    }

    /// The same, where `labels` are quoted already.
    pub fn matching_written(&self, operator: &str, labels: &[String], other: &Self) -> Self {
        self.binary(&format!(" {operator} ({}) ", labels.join(", ")), Precedence::And, other)
    }

    pub fn compare(&self, operator: &str, other: impl Into<Self>) -> Self {
        self.binary(&format!(" {operator} "), Precedence::Comparison, &other.into())
    }

    pub fn scaled(self, scale: Scale) -> Self {
        match scale.roughly(1.0) {
            1.0 => self,
            factor if factor < 1.0 => self / scale.inverse().roughly(1.0),
            factor => self * factor,
        }
    }

    /// The series for which the condition holds.
    pub fn filter(&self, condition: Condition) -> Self {
        self.compare(condition.operator.symbol(), condition.limit)
    }

    fn binary(&self, operator: &str, precedence: Precedence, right: &Self) -> Self {
        let operand = |it: &Self, needs_brackets| if needs_brackets { format!("({it})") } else { it.text.clone() };
        // Operators group to the left, which matters for all but `or`.
        let regroups = right.precedence == precedence && precedence != Precedence::Or;
        let left = operand(self, self.precedence < precedence);
        let right = operand(right, right.precedence < precedence || regroups);
        Self { text: format!("{left}{operator}{right}"), precedence }
    }
}

fn label_list(labels: &[&str]) -> String {
    format!("({})", labels.iter().copied().map(label).collect::<Vec<_>>().join(", "))
}

macro_rules! arithmetic {
    ($trait:ident, $method:ident, $operator:literal, $precedence:ident) => {
        impl<Right: Into<Expr>> ops::$trait<Right> for Expr {
            type Output = Self;

            fn $method(self, right: Right) -> Self {
                self.binary($operator, Precedence::$precedence, &right.into())
            }
        }
    };
}

arithmetic!(Add, add, " + ", Sum);
arithmetic!(Sub, sub, " - ", Sum);
arithmetic!(Mul, mul, " * ", Product);
arithmetic!(Div, div, " / ", Product);

impl From<f64> for Expr {
    fn from(number: f64) -> Self {
        Self::atom(number.to_string())
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brackets_stand_only_where_they_change_the_meaning() {
        let [a, b, c] = ["a", "b", "c"].map(|name| Expr::selector(name, &[]));
        for (expression, text) in [
            (a.or(&b.or(&c)), "a or b or c"),
            (a.or(&b).and(&c), "(a or b) and c"),
            (a.unless(&b.unless(&c)), "a unless (b unless c)"),
            (a.clone() - b.clone() - c.clone(), "a - b - c"),
            ((a.clone() - (b - c)) * 2.0, "(a - (b - c)) * 2"),
            (Expr::verbatim("x or y # why") / a, "(x or y # why\n) / a"),
        ] {
            assert_eq!(expression.to_string(), text);
        }
    }

    #[test]
    fn any_name_is_a_metrics_name() {
        for name in ["job:errors", "sum", "offset", "on", "Inf", "9lives", "a\"} or b"] {
            let text = Expr::selector(name, &[]).to_string();
            let Ok(promql_parser::parser::Expr::VectorSelector(parsed)) = promql_parser::parser::parse(&text) else {
                panic!("{text} is no selector");
            };
            assert_eq!(parsed.name.unwrap_or_else(|| parsed.matchers.matchers[0].value.clone()), name);
        }
    }
}
