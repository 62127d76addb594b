//! How the failed requests of a service are told from the others.

use promql_parser::label::{MatchOp, Matcher};

use super::conventions::Server;
use super::selection::Selection;
use crate::engine::Reading;
use crate::objective::Selector;
use crate::objective::parse::query;
use crate::telemetry::{Labels, Series};

/// A request has failed if any of these picks it. Never empty.
pub struct Failures<'a>(Vec<&'a Selector>);

impl<'a> Failures<'a> {
    /// Those of the convention's ways to fail that these series can show, or else why there are none.
    pub fn of(server: &'a Server, selection: &Selection<'_>) -> Result<Self, String> {
        let is_number = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
        // Under `status="success"`, a pattern for 5xx would never find a failure.
        let can_match =
            |it: Matcher| selection.values(&it.name).iter().any(|value| is_number(value) || !is_number(&it.value));
        let is_needed = |bad: &Selector, label: &str| bad.needed_labels().any(|it| it == label);
        let comes_with_failures = |bad: &Selector| bad.needed_labels().next().is_none();
        let is_seen = |bad: &Selector| {
            bad.matchers().filter(|it| comes_with_failures(bad) || is_needed(bad, &it.name)).all(can_match)
        };
        let known = &server.bad_selectors;
        // Without the convention's status label they are another library's, which may never set `error_type`.
        if known.iter().any(is_seen) || (!known.is_empty() && known.iter().all(comes_with_failures)) {
            return Ok(Self(known.iter().filter(|bad| is_seen(bad) || comes_with_failures(bad)).collect()));
        }
        let name = &selection.readings[0].name;
        let looked_for =
            if known.is_empty() { String::new() } else { format!(" (looked for {})", server.bad.join(", ")) };
        Err(format!(
            "no label of `{name}` says which requests failed{looked_for}; name one under `bad` with --conventions"
        ))
    }

    /// The labels that hold an HTTP status.
    pub fn status_labels(&self) -> impl Iterator<Item = String> {
        self.matchers().filter(|it| it.is_match("500") && !it.is_match("200")).map(|it| it.name)
    }

    fn matchers(&self) -> impl Iterator<Item = Matcher> {
        self.0.iter().flat_map(|bad| bad.matchers())
    }

    pub fn include(&self, labels: &Labels) -> bool {
        self.0.iter().any(|bad| bad.matches(labels))
    }

    /// The key of a `telemetry` block, and its value. A selector has no "or", but `good` can say "neither".
    pub fn setting(&self) -> (&'static str, String) {
        if let [only] = &self.0[..] {
            return ("bad", only.text.clone());
        }
        let opposites: Vec<_> = self.matchers().map(|it| opposite(&it)).collect();
        ("good", format!("{{{}}}", opposites.join(", ")))
    }

    /// The series that these requests would be in if they failed.
    pub fn example(&self, reading: &Reading) -> Series {
        let mut series = reading.series();
        for matcher in self.matchers() {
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
