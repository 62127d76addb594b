//! Expectations that would hold whatever the series' values are.

use std::collections::BTreeSet;

use super::expectation::Expectation;
use crate::engine::{Alert, Engine, State};
use crate::objective::{Aggregate, Binding, Model, NoData, Objective, ParseError, SeriesRole};
use crate::telemetry::Time;
use crate::text::metric_label;

/// How many groups a message names.
pub const MAX_LISTED: usize = 10;

/// What a test's series feed, be it before an expectation or after.
pub struct Feeds<'a> {
    pub model: &'a Model,
    /// Each with its metric's name.
    pub bindings: Vec<(&'a str, Binding)>,
    pub start: Time,
}

impl Feeds<'_> {
    pub fn check(&self, expectation: &Expectation, engine: &Engine) -> Result<(), ParseError> {
        let picked = Vec::from_iter(self.bindings.iter().filter(|(name, it)| expectation.picks(name, &it.group)));
        if expectation.group.is_some() && picked.is_empty() {
            let groups = BTreeSet::from_iter(self.bindings.iter().map(|(name, it)| metric_label(name, &it.group)));
            let groups = Vec::from_iter(groups.into_iter().take(MAX_LISTED)).join(", ");
            return Err(ParseError::new("this test never has such a group", format!("its groups are: {groups}")));
        }
        let objectives = || expectation.metrics.iter().filter_map(|name| self.model.objective(name));
        let fed = Vec::from_iter(objectives().filter(|it| self.has_all_sides(it)));
        let is_silence_ok = fed.is_empty() && objectives().all(|it| it.no_data == NoData::Ok);
        let is_of_silence = expectation.state == Some(if is_silence_ok { State::Ok } else { State::NoData })
            || expectation.alert == Some(Some(Alert::NoData));
        if self.bindings.is_empty() || is_of_silence {
            return Ok(());
        }
        let checks_only_calm =
            expectation.alert == Some(None) && expectation.state.is_none() && expectation.value.is_none();
        if fed.is_empty() {
            let how = if picked.is_empty() { "never feed" } else { "feed only one side of" };
            let message = format!("the series of this test {how} {}", expectation.metrics.join(" or "));
            Err(ParseError::new(message, "add what it lacks, or expect the `state` that silence gives"))
        } else if self.start == Time::default() && fed.iter().any(|it| it.aggregate.reads_unix_time()) {
            let remedy = "give the test a `start` near the times in its series, such as 2026-03-02T10:00:00Z";
            Err(ParseError::new("this is about a Unix time, but the test's clock starts in 1970", remedy))
        } else if checks_only_calm && picked.iter().all(|(_, it)| engine.is_quiet(&it.group)) {
            let remedy = "use another environment, or expect a `state` too";
            Err(ParseError::new("a quiet environment never has an alert", remedy))
        } else {
            Ok(())
        }
    }

    /// A quotient needs its dividend and its divisor, and a ratio its total.
    fn has_all_sides(&self, objective: &Objective) -> bool {
        let own = || self.bindings.iter().filter(|(name, _)| *name == objective.name).map(|(_, binding)| binding);
        match objective.aggregate {
            Aggregate::Quotient => own().any(|it| it.sides[0]) && own().any(|it| it.sides[1]),
            _ => own().any(|it| !matches!(it.role, SeriesRole::Events(counted) if counted.total.is_none())),
        }
    }
}
