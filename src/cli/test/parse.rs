//! From a test file to its tests, with every mistake at its line.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use super::expectation::{Expectation, ExpectedValue};
use super::input::{SeriesName, flaw_in_buckets};
use super::values::Values;
use crate::engine::{Alert, State};
use crate::objective::keys::{check_closed, choice};
use crate::objective::parse::{duration, query};
use crate::objective::{Matchers, Model, Objective, ParseError, Selector};
use crate::requirement::Problems;
use crate::requirement::yaml::Field;
use crate::telemetry::Time;

/// The rule's name in a finding.
pub const CODE: &str = "test";
const MAX_VALUES: u64 = 2_000_000;
/// The engine is evaluated on each second of it.
const MAX_LENGTH: Duration = Duration::from_secs(35 * 86_400);
const USUAL_INTERVAL: Duration = Duration::from_secs(60);

pub struct Test {
    pub name: String,
    pub span: Range<usize>,
    pub start: Time,
    pub interval: Duration,
    pub series: Vec<(SeriesName, Values)>,
    /// In order of time.
    pub expectations: Vec<Expectation>,
}

pub struct Parser<'a> {
    pub model: &'a Model,
    pub source: &'a str,
    pub problems: &'a mut Problems,
}

impl<'a> Parser<'a> {
    /// Leaves out those that have a mistake.
    pub fn tests(&mut self, root: &Field<'a>) -> Vec<Test> {
        if !root.is_list() || !root.is_given() {
            self.problems.error(CODE, root.span(), "this file holds no list of tests", "begin each with `- name: …`");
            return Vec::new();
        }
        let mut names = BTreeSet::new();
        let mut tests = Vec::new();
        for mut field in root.items() {
            if !field.is_map() {
                self.problems.error(CODE, field.span(), "this is no test", "give it `name`, `series` and `expect`");
                continue;
            }
            field.name = "test";
            let before = self.problems.iter().count();
            let test = self.test(&field);
            if !test.name.is_empty() && !names.insert(test.name.clone()) {
                self.problems.error(CODE, test.span.clone(), "another test has this name", "give each its own");
            }
            tests.extend((self.problems.iter().count() == before).then_some(test));
        }
        tests
    }

    fn test(&mut self, test: &Field<'a>) -> Test {
        check_closed(test, &["name", "start", "interval", "series", "expect"], self.problems);
        self.require(test, "name", "say what it shows, as in `name: an outage pages`");
        self.require(test, "expect", "add a list of lines such as `- {at: 10m, alert: none}`");
        if !test.get("series").is_map() && !test.get("series").is_given() {
            self.require(test, "series", "add some, or write `series: {}` to test silence");
        }
        let mut expectations = Vec::from_iter(test.get("expect").items().iter().map(|it| self.expectation(it)));
        expectations.sort_by_key(|it| it.at);
        Test {
            name: self.read(&test.get("name"), |name| Ok(name.to_owned())).unwrap_or_default(),
            span: test.get("name").span(),
            start: self.read(&test.get("start"), start).unwrap_or_default(),
            interval: self.read(&test.get("interval"), interval).unwrap_or(USUAL_INTERVAL),
            series: self.series(&test.get("series")),
            expectations,
        }
    }

    fn series(&mut self, all: &Field<'a>) -> Vec<(SeriesName, Values)> {
        if all.is_given() && !all.is_map() {
            let remedy = "give it lines such as `'requests_total{code=\"200\"}': 0+10x20`";
            self.problems.error(CODE, all.span(), "`series` must be a mapping", remedy);
        }
        let mut names = BTreeSet::new();
        let mut series = Vec::new();
        let mut steps = 0;
        for entry in all.entries() {
            let name = SeriesName::parse(entry.name).and_then(|name| match names.insert(name.clone()) {
                true => Ok(name),
                false => Err(ParseError::new("this series is given twice", "keep the one that is meant")),
            });
            let name = name.map_err(|why| self.problems.error(CODE, entry.name_span(), why.message, why.remedy));
            let values = self.read(&entry, Values::parse);
            if values.as_ref().is_some_and(|it| !it.has_number()) {
                self.problems.error(CODE, entry.span(), "this series never has a value", "give it one, or remove it");
            }
            steps += values.as_ref().map_or(0, Values::steps);
            if steps > MAX_VALUES {
                let message = format!("a test may have {MAX_VALUES} values, and this series goes beyond that");
                self.problems.error(CODE, entry.span(), message, "use a longer `interval`, or fewer series");
                break;
            }
            series.extend(name.ok().zip(values));
        }
        if let Some(message) = flaw_in_buckets(&series) {
            self.problems.error(
                CODE,
                all.name_span(),
                message,
                "count in each bucket all that is up to its `le`, and end with +Inf",
            );
        }
        series
    }

    fn expectation(&mut self, field: &Field<'a>) -> Expectation {
        check_closed(field, &["at", "metric", "group", "alert", "state", "value"], self.problems);
        self.require(field, "at", "add the time since the start, as in `at: 10m`");
        let span = field.get("at").name_span();
        if !["alert", "state", "value"].iter().any(|key| field.get(key).exists()) {
            self.problems.error(
                CODE,
                span.clone(),
                "this expectation checks nothing",
                "add `alert`, `state` or `value`",
            );
        }
        let objectives = self.objectives(field);
        let alerts = [None, Some(Alert::NoData), Some(Alert::Warning), Some(Alert::Critical)];
        let states = [State::Ok, State::InsufficientData, State::NoData, State::Warning, State::Critical];
        Expectation {
            span,
            at: self.read(&field.get("at"), whole_seconds).unwrap_or_default(),
            metrics: objectives.iter().map(|it| it.name.clone()).collect(),
            group: self.group(&field.get("group"), &objectives),
            alert: self
                .read(&field.get("alert"), |text| choice(text, &alerts.map(|it| (it.map_or("none", Alert::name), it)))),
            state: self.read(&field.get("state"), |text| choice(text, &states.map(|it| (it.name(), it)))),
            value: self.read(&field.get("value"), ExpectedValue::parse),
        }
    }

    /// The one that an expectation names, or else all that series can feed.
    fn objectives(&mut self, expectation: &Field<'a>) -> Vec<&'a Objective> {
        let model = self.model;
        let field = expectation.get("metric");
        let names = || Vec::from_iter(model.objectives.iter().map(|it| it.name.as_str())).join(", ");
        let named = self.read(&field, |name| {
            let message = format!("{} has no metric `{name}`", model.key);
            model.objective(name).ok_or_else(|| ParseError::new(message, format!("use one of: {}", names())))
        });
        let mut objectives = named.map_or_else(|| model.objectives.iter().collect(), |it| vec![it]);
        objectives.retain(|it| it.query.is_none());
        if objectives.is_empty() {
            let message = "a metric with a `query` is fed by a backend, and not by a test's series";
            self.problems.error(CODE, field.span(), message, "try it with `homeostat backtest`");
        } else if objectives.len() > 1 && !field.exists() && expectation.get("value").exists() {
            let remedy = format!("add `metric`, with one of: {}", names());
            self.problems.error(CODE, expectation.get("value").span(), "whose value is this?", remedy);
        }
        objectives
    }

    /// A mapping of labels, or matchers.
    fn group(&mut self, field: &Field<'a>, objectives: &[&Objective]) -> Option<Selector> {
        let parse = |text: &str| {
            let Matchers(group) = text.parse().map_err(|_| {
                ParseError::new(format!("`{text}` is not a group"), "write it like `group: {http_route: /pay}`")
            })?;
            if let Some(label) = group.labels().find(|label| !objectives.iter().any(|it| it.groups_by(label))) {
                let by = objectives.iter().flat_map(|it| &it.by).map(String::as_str);
                let known = Vec::from_iter(BTreeSet::from_iter(by.chain(["environment"]))).join(", ");
                return Err(ParseError::new(format!("no group has a label `{label}`"), format!("use one of: {known}")));
            }
            Ok(group)
        };
        if !field.is_map() {
            return self.read(field, parse);
        }
        let mut matcher = |label: Field<'a>| self.read(&label, |value| Ok(query::matcher(label.name, "=", value)));
        let matchers = Vec::from_iter(field.entries().filter_map(&mut matcher)).join(", ");
        let group = parse(&format!("{{{matchers}}}"));
        group.map_err(|why| self.problems.error(CODE, field.span(), why.message, why.remedy)).ok()
    }

    fn require(&mut self, mapping: &Field<'a>, key: &'a str, remedy: &str) {
        let field = mapping.get(key);
        // `read` reports a key with nothing after it.
        if !field.exists() || (matches!(key, "expect" | "series") && !field.is_given()) {
            self.problems.error(CODE, field.span(), format!("`{key}` is missing"), remedy);
        }
    }

    /// A key with nothing after it is a mistake, since it would check nothing.
    fn read<T>(&mut self, field: &Field<'a>, parse: impl FnOnce(&'a str) -> Result<T, ParseError>) -> Option<T> {
        let name = field.name;
        let parsed = match field.spelling(self.source) {
            Some(text) => parse(text),
            None if field.is_given() => {
                Err(ParseError::new(format!("`{name}` must be text"), "put it in single quotes"))
            }
            None if field.exists() => Err(ParseError::new(format!("`{name}` is empty"), "fill it in, or remove it")),
            None => return None,
        };
        parsed.map_err(|why| self.problems.error(CODE, field.span(), why.message, why.remedy)).ok()
    }
}

fn whole_seconds(text: &str) -> Result<Duration, ParseError> {
    match duration::duration(text)? {
        length if length.subsec_nanos() == 0 && length <= MAX_LENGTH => Ok(length),
        _ => Err(ParseError::new(format!("`{text}` can't be used in a test"), "use whole seconds, up to 35 days")),
    }
}

fn interval(text: &str) -> Result<Duration, ParseError> {
    let length = Some(whole_seconds(text)?).filter(|length| !length.is_zero());
    length.ok_or_else(|| ParseError::new("an interval can't be zero", "use a second or more"))
}

fn start(text: &str) -> Result<Time, ParseError> {
    let is_usable = |time: &Time| {
        (Time::default()..Time::MAX - MAX_LENGTH * 3).contains(time) && time.floor(Duration::from_secs(1)) == *time
    };
    text.parse().ok().filter(is_usable).ok_or_else(|| {
        ParseError::new(format!("`{text}` is not a whole second since 1970"), "write it like 2026-03-02T10:00:00Z")
    })
}
