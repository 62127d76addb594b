//! How the failed requests of a service are told from the others.

use promql_parser::label::{MatchOp, Matcher};

use super::servers::View;
use crate::engine::Reading;
use crate::objective::Selector;
use crate::objective::parse::query;
use crate::telemetry::{Labels, Series};

/// A request has failed if any of these picks it. Never empty.
pub struct Failures(Vec<Selector>);

fn known<'a>(view: &View<'a>) -> impl Iterator<Item = Selector> + use<'a> {
    view.server.bad.iter().filter_map(|text| Selector::parse(text).ok())
}

impl Failures {
    /// Those of the convention whose labels are there.
    pub fn of(view: &View<'_>) -> Option<Self> {
        let is_present = |label: &str| view.selection.first_present([label]).is_some();
        let present: Vec<_> = known(view).filter(|bad| bad.needed_labels().all(is_present)).collect();
        (!present.is_empty()).then_some(Self(present))
    }

    pub fn why_none(view: &View<'_>) -> String {
        let selectors: Vec<_> = known(view).collect();
        let labels: Vec<_> = selectors.iter().flat_map(Selector::needed_labels).map(|it| format!("`{it}`")).collect();
        let looked_for = if labels.is_empty() { String::new() } else { format!(" (looked for {})", labels.join(", ")) };
        let name = &view.selection.readings[0].name;
        format!("no label of `{name}` says which requests failed{looked_for}; name one under `bad` with --conventions")
    }

    pub fn include(&self, labels: &Labels) -> bool {
        self.0.iter().any(|bad| bad.matches(labels))
    }

    /// The key of a `telemetry` block, and its value. A selector has no "or", but `good` can say "neither".
    pub fn setting(&self) -> (&'static str, String) {
        if let [only] = &self.0[..] {
            return ("bad", only.text.clone());
        }
        let opposites: Vec<_> = self.0.iter().flat_map(Selector::matchers).map(|it| opposite(&it)).collect();
        ("good", format!("{{{}}}", opposites.join(", ")))
    }

    /// The series that these requests would be in if they failed.
    pub fn example(&self, reading: &Reading) -> Series {
        let mut series = reading.series();
        for matcher in self.0.iter().flat_map(Selector::matchers) {
            let first_choice = matcher.value.trim_start_matches("(?i)").split('|').next().unwrap_or_default();
            let values = [first_choice.replace('.', "0"), "error".into()];
            series.labels.extend(values.into_iter().find(|it| matcher.is_match(it)).map(|it| (matcher.name, it)));
        }
        series
    }
}

fn opposite(matcher: &Matcher) -> String {
    let operator = match matcher.op {
        MatchOp::Equal => "!=",
        MatchOp::NotEqual => "=",
        MatchOp::Re(_) => "!~",
        MatchOp::NotRe(_) => "=~",
    };
    query::matcher(&matcher.name, operator, &matcher.value)
}
