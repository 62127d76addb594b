use promql_parser::label::{MatchOp, Matcher};
use promql_parser::parser::{Expr, VectorSelector};

use super::promql::parse_promql;
use super::{ParseError, query};
use crate::requirement::nearest;
use crate::telemetry::{Labels, name};

const MAX_BYTES: usize = 4096;

/// A PromQL selector such as `http_requests_total{route="/pay", code=~"5.."}`.
#[derive(Clone, Debug)]
pub struct Selector {
    /// As written.
    pub text: String,
    /// In Prometheus spelling. Without one, the selector narrows another.
    pub name: Option<String>,
    /// The same in its own letter case, as a backend has it.
    pub written_name: Option<String>,
    matchers: Vec<Matcher>,
    /// From `le="0.5"`: only the observations up to this edge.
    pub up_to: Option<f64>,
}

impl Selector {
    pub fn parse(text: &str) -> Result<Self, ParseError> {
        let unreadable = |why: &str| {
            let remedy = "write it in single quotes, like 'http_requests_total{route=\"/pay\", code=~\"5..\"}'";
            ParseError::new(format!("`{text}` is not a selector: {why}"), remedy)
        };
        let computed = || {
            let remedy = "select one metric, and put another under `divide_by` or a function under `aggregate`; \
                with a backend, `query` takes any PromQL";
            ParseError::new(format!("`{text}` is not a selector: it has a function or an operator"), remedy)
        };
        let is_computed = |it| !matches!(it, Expr::VectorSelector(_) | Expr::NumberLiteral(_) | Expr::StringLiteral(_));
        // A name with hyphens reads as a subtraction.
        if text.len() <= MAX_BYTES
            && text.contains([' ', '(', '/', '*', '+'])
            && parse_promql(text).is_ok_and(is_computed)
        {
            return Err(computed());
        }
        let (written_name, braces) = text.split_at(text.find('{').unwrap_or(text.len()));
        let written_name = written_name.trim();
        if text.len() > MAX_BYTES || !written_name.chars().all(|c| c.is_alphanumeric() || "_:.".contains(c)) {
            return Err(unreadable("expected a metric name and matchers, with no function or operator"));
        }
        // With a stand-in name PromQL accepts dotted names, and matchers that all match the empty string.
        let mut selector = match parse_promql(&format!("selected{braces}")).or_else(|_| parse_promql(text)) {
            Ok(Expr::VectorSelector(selector))
                if selector.offset.is_none() && selector.at.is_none() && selector.matchers.or_matchers.is_empty() =>
            {
                selector
            }
            Ok(_) => return Err(unreadable("expected nothing after the matchers")),
            Err(why) => return Err(unreadable(&why)),
        };
        let mut parsed = Self {
            text: text.to_owned(),
            name: (!written_name.is_empty()).then(|| name::normalize(written_name)),
            written_name: (!written_name.is_empty()).then(|| written_name.replace('.', "_")),
            matchers: Vec::new(),
            up_to: None,
        };
        for mut matcher in selector.matchers.matchers.drain(..) {
            matcher.name = name::normalize_label(&matcher.name);
            match (matcher.name.as_str(), &matcher.op) {
                ("__name__", MatchOp::Equal) => {
                    parsed.name = Some(name::normalize(&matcher.value));
                    parsed.written_name = Some(matcher.value);
                }
                ("le", MatchOp::Equal) => {
                    let edge = matcher.value.parse().ok().filter(|edge: &f64| !edge.is_nan());
                    parsed.up_to = Some(edge.ok_or_else(|| unreadable("`le` must be a number"))?);
                }
                ("__name__" | "le", _) => {
                    return Err(unreadable(&format!("`{}` can only be compared with `=`", matcher.name)));
                }
                _ => parsed.matchers.push(matcher),
            }
        }
        Ok(parsed)
    }

    /// From a part of a parsed query.
    pub fn of(selector: &VectorSelector) -> Option<Self> {
        let is_plain = selector.offset.is_none() && selector.at.is_none() && selector.matchers.or_matchers.is_empty();
        let with_exact_edge = |matcher: &Matcher| match (&*matcher.name, &matcher.op, query::edge_in(&matcher.value)) {
            ("le", MatchOp::Re(_), Some(edge)) => query::matcher("le", "=", &edge.to_string()),
            _ => written(matcher),
        };
        let matchers: Vec<_> = selector.matchers.matchers.iter().map(with_exact_edge).collect();
        let braces = if matchers.is_empty() { String::new() } else { format!("{{{}}}", matchers.join(", ")) };
        Self::parse(&(selector.name.clone().unwrap_or_default() + &braces)).ok().filter(|_| is_plain)
    }

    /// For a backend, which may spell a quantile in another way. `le` is not among them.
    pub fn matchers(&self) -> impl Iterator<Item = Matcher> {
        self.matchers.iter().map(|matcher| {
            let Some(pattern) = quantile_in(matcher).map(query::number_pattern) else { return matcher.clone() };
            let operator = if matcher.op == MatchOp::Equal { MatchOp::Re } else { MatchOp::NotRe };
            Matcher::new(operator(crate::pattern(&format!("^({pattern})$"))), &matcher.name, &pattern)
        })
    }

    /// The same in PromQL.
    pub fn written_matchers(&self) -> Vec<String> {
        self.matchers().map(|matcher| written(&matcher)).collect()
    }

    /// In PromQL, for a backend that may spell its edge in another way.
    pub fn to_promql(&self) -> String {
        let name = self.written_name.as_deref().unwrap_or_default();
        let mut matchers = self.written_matchers();
        matchers.extend(self.up_to.map(query::edge_matcher));
        if !query::is_plain(&name.replace(':', "_")) && !name.is_empty() {
            return format!("{{{}}}", [vec![query::matcher("__name__", "=", name)], matchers].concat().join(", "));
        }
        if matchers.is_empty() { name.to_owned() } else { format!("{name}{{{}}}", matchers.join(", ")) }
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.first_mismatch(labels).is_none()
    }

    /// The same for labels that are in several places.
    pub fn matches_with<'a>(&self, value_of: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.matchers.iter().all(|matcher| matcher.is_match(value_of(&matcher.name).unwrap_or_default()))
    }

    /// Whether some values of the labels that are still `open` might make it match.
    pub fn may_match(&self, labels: &Labels, open: impl Fn(&str) -> bool) -> bool {
        self.matchers.iter().all(|matcher| open(&matcher.name) || accepts(matcher, labels))
    }

    /// The first matcher that `labels` fail.
    pub fn first_mismatch(&self, labels: &Labels) -> Option<&Matcher> {
        self.matchers.iter().find(|matcher| !accepts(matcher, labels))
    }

    /// How far `labels` are from matching: by the matchers that they fail, and then by spelling.
    pub fn distance(&self, labels: &Labels) -> (usize, usize) {
        let failed = self.matchers.iter().filter(|matcher| !accepts(matcher, labels));
        let edits = failed.map(|matcher| {
            nearest(value_for(matcher, labels), [matcher.value.to_lowercase().as_str()]).map_or(0, |(_, edits)| edits)
        });
        edits.fold((0, 0), |(matchers, all), edits| (matchers + 1, all + edits))
    }

    /// The labels that it asks about, but for those whose absence is an answer.
    pub fn needed_labels(&self) -> impl Iterator<Item = &str> {
        let asks_for_presence = |matcher: &Matcher| {
            matcher.value.is_empty()
                || (matches!(matcher.op, MatchOp::Re(_) | MatchOp::NotRe(_)) && [".+", ".*"].contains(&&*matcher.value))
        };
        let needed = self.matchers.iter().filter(move |it| !asks_for_presence(it) && !is_of_failures(&it.name));
        needed.map(|matcher| matcher.name.as_str())
    }

    pub fn mentions(&self, label: &str) -> bool {
        self.labels().any(|mentioned| mentioned == label)
    }

    /// Whether both ask the same of a label.
    pub fn agrees_on(&self, label: &str, other: &Self) -> bool {
        self.matchers.iter().filter(|it| it.name == label).eq(other.matchers.iter().filter(|it| it.name == label))
    }

    pub fn labels(&self) -> impl Iterator<Item = &str> {
        self.matchers.iter().map(|matcher| matcher.name.as_str())
    }

    /// The labels that every match has, with their values.
    pub fn required_labels(&self) -> impl Iterator<Item = (&str, &str)> {
        let is_exact = |it: &&Matcher| it.op == MatchOp::Equal && !it.value.is_empty() && quantile_in(it).is_none();
        self.matchers.iter().filter(is_exact).map(|matcher| (matcher.name.as_str(), matcher.value.as_str()))
    }

    /// The same text for all spellings of a selector: whatever their spacing, quotes and order of matchers.
    pub fn canonical(&self) -> String {
        let mut matchers: std::collections::BTreeSet<_> = self.matchers.iter().map(written).collect();
        matchers.extend(self.up_to.map(|edge| format!("le=\"{edge}\"")));
        format!("{}{{{}}}", self.name.as_deref().unwrap_or_default(), Vec::from_iter(matchers).join(","))
    }
}

/// Whether conventions set this label only on failures.
pub fn is_of_failures(label: &str) -> bool {
    ["error", "exception", "failure", "otel_status", "db_response_status"].iter().any(|part| label.contains(part))
}

/// Says that a metric lacks a label, and which of the `others` is most like it.
pub fn lack_of_label<'a>(metric: &str, label: &str, others: impl Iterator<Item = &'a String>) -> String {
    let likeness = |other: &&String| (strsim::sorensen_dice(label, other) * 1000.0) as u32;
    let nearest = others.filter(|it| *it != label).max_by_key(likeness).filter(|it| likeness(it) > 0);
    let hint = nearest.map(|it| format!("; the nearest is `{it}`")).unwrap_or_default();
    format!("`{metric}` has series with no label `{label}`{hint}")
}

fn written(matcher: &Matcher) -> String {
    query::matcher(&matcher.name, &matcher.op.to_string(), &matcher.value)
}

/// A quantile is compared as a number, because Prometheus 3 respells `1` as `1.0`.
fn quantile_in(matcher: &Matcher) -> Option<f64> {
    if matcher.name != "quantile" || !matches!(matcher.op, MatchOp::Equal | MatchOp::NotEqual) {
        return None;
    }
    matcher.value.parse().ok().filter(|quantile: &f64| quantile.is_finite())
}

fn accepts(matcher: &Matcher, labels: &Labels) -> bool {
    let value = value_for(matcher, labels);
    match quantile_in(matcher) {
        Some(quantile) => (value.parse() == Ok(quantile)) == (matcher.op == MatchOp::Equal),
        None => matcher.is_match(value),
    }
}

/// As in PromQL, a missing label is an empty one.
fn value_for<'a>(matcher: &Matcher, labels: &'a Labels) -> &'a str {
    labels.get(&matcher.name).map_or("", String::as_str)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(pairs: &[(&str, &str)]) -> Labels {
        pairs.iter().map(|&(label, value)| (label.to_owned(), value.to_owned())).collect()
    }

    #[test]
    fn patterns_are_anchored_and_a_missing_label_is_empty() {
        let selector = Selector::parse(r#"{code=~"5..", zone!="a"}"#).unwrap();
        assert!(selector.matches(&labels(&[("code", "503")])));
        assert!(!selector.matches(&labels(&[("code", "1503")])));
        assert!(!selector.matches(&labels(&[("code", "503"), ("zone", "a")])));
        assert!(Selector::parse(r#"{error_type=""}"#).unwrap().matches(&labels(&[])));
    }

    #[test]
    fn names_are_put_in_prometheus_spelling() {
        for text in [
            r#"http.duration{"http.route"="/a"}"#,
            r#"{"http.duration", http_route="/a"}"#,
            r#"{__name__="http_duration"}"#,
        ] {
            let selector = Selector::parse(text).unwrap();
            assert_eq!(selector.name.as_deref(), Some("http_duration"), "{text}");
            assert!(selector.matches(&labels(&[("http_route", "/a")])));
        }
    }

    #[test]
    fn queries_are_not_selectors() {
        for text in
            ["rate(x[5m])", "x{a=\"1\"}[5m]", "x{} offset 5m", "x{a=1}", "x{} / y", "x{a=~\"(\"}", "x{le=~\"1.*\"}"]
        {
            assert!(Selector::parse(text).is_err(), "{text}");
        }
    }
}
