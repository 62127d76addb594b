//! A canary's recent events, against those of its baseline.

pub mod parts;
pub mod scope;
pub mod statistics;

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::engine::plan::CompiledObjective;
use crate::engine::plan::settings::EngineSettings;
use crate::engine::status::Threshold;
use crate::objective::{Matchers, Objective, Selector};
use crate::telemetry::{Labels, name};
use crate::text::{self, metric_label};
use parts::Part;
use statistics::{Comparison, Finding, Stratum, Tally};

/// How many label values a message names.
const MAX_NAMED: usize = 8;
const WORKLOAD_WORDS: [&str; 8] = ["job", "service", "app", "deployment", "workload", "replicaset", "rollout", "track"];

#[derive(Clone, Debug)]
pub struct Sides {
    canary: Selector,
    baseline: Selector,
}

/// What a comparison rests on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CanaryFigures {
    pub canary: SideFigures,
    pub baseline: SideFigures,
    /// At most how likely chance alone is to make the canary look so bad.
    pub p_value: f64,
    /// The upper confidence bound of the canary's share of bad events minus the baseline's.
    pub most_excess: f64,
    /// The excess that matters: the share of bad events that the target allows.
    pub margin: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SideFigures {
    pub events: f64,
    /// The two differ where the data can't tell whether some events were bad.
    pub least_bad: f64,
    pub most_bad: f64,
}

pub struct CanaryResult {
    pub finding: Finding,
    pub message: String,
    pub figures: Option<CanaryFigures>,
}

impl Sides {
    pub fn new(Matchers(canary): Matchers, Matchers(baseline): Matchers) -> Result<Self, String> {
        for (name, side) in [("canary", &canary), ("baseline", &baseline)] {
            if side.labels().next().is_none() || side.up_to.is_some() {
                return Err(format!("the {name} `{}` names no label; write it like {{version=\"v2\"}}", side.text));
            }
        }
        if canary.canonical() == baseline.canonical() {
            return Err(format!(
                "the canary and the baseline are both {}; they must pick different series",
                canary.text
            ));
        }
        Ok(Self { canary, baseline })
    }

    fn labels(&self) -> BTreeSet<&str> {
        self.canary.labels().chain(self.baseline.labels()).collect()
    }

    /// A label that is not kept would seem absent from every series.
    pub fn check_labels(&self, compiled: &CompiledObjective, settings: &EngineSettings) -> Result<(), String> {
        let objective = compiled.objective();
        let by_series = parts::counts_by_series(compiled);
        let is_kept = |label: &str| {
            objective.groups_by(label) || (by_series && settings.suspect_labels.iter().any(|it| it == label))
        };
        let Some(label) = self.labels().into_iter().find(|label| !is_kept(label)) else { return Ok(()) };
        let other_way = if by_series { ", or to `shareable_labels` in the settings" } else { "" };
        Err(format!(
            "{} of {} does not count its events by `{label}`; add `{label}` to its `telemetry.by`{other_way}",
            objective.name, compiled.model.key
        ))
    }

    /// Fails if the sides overlap.
    pub fn compare(&self, compiled: &CompiledObjective, known: &[Part<'_>]) -> Result<CanaryResult, String> {
        let parts = &Vec::from_iter(known.iter().filter(|part| !part.events.is_empty()));
        let picks = |side: &Selector, part: &Part<'_>| side.matches_with(|label| part.label(label));
        let canary = Vec::from_iter(parts.iter().copied().filter(|part| picks(&self.canary, part)));
        let baseline = Vec::from_iter(parts.iter().copied().filter(|part| picks(&self.baseline, part)));
        if let Some(both) = canary.iter().find(|part| picks(&self.baseline, part)) {
            let (canary, baseline, name) = (&self.canary.text, &self.baseline.text, both.name());
            return Err(format!("the canary {canary} and the baseline {baseline} overlap: both pick {name}"));
        }
        if let Some(part) = self.without_totals(parts) {
            let labels = Vec::from_iter(self.labels()).join("` and `");
            let message = format!("no series of all events has the same group and `{labels}` as {}", part.name());
            return Ok(CanaryResult { finding: Finding::Undecided, message, figures: None });
        }
        for (name, side, own) in [("canary", &self.canary, &canary), ("baseline", &self.baseline, &baseline)] {
            let lack = if own.is_empty() {
                format!("has had no events in the window{}", self.values_seen(parts))
            } else if !own.iter().any(|part| part.is_reporting) {
                "has stopped reporting".to_owned()
            } else if own.iter().any(|part| part.group.verdict.is_partial) {
                "may have lost data".to_owned()
            } else {
                continue;
            };
            let message = format!("the {name} {} {lack}", side.text);
            return Ok(CanaryResult { finding: Finding::Undecided, message, figures: None });
        }

        // A lax target's margin must not cover for a strict one's.
        let mut by_target = BTreeMap::<_, (&Objective, [Vec<_>; 2])>::new();
        for (index, side) in [&canary, &baseline].into_iter().enumerate() {
            for part in side {
                let objective = part.group.limits(compiled).objective();
                let (_, sides) =
                    by_target.entry(objective.target.limit.to_bits()).or_insert((objective, <_>::default()));
                sides[index].push(*part);
            }
        }
        by_target.retain(|_, (_, [canary, _])| !canary.is_empty());
        let (tests, splitting) = (by_target.len(), self.splitting_labels(&canary, &baseline));
        let results = by_target.values().map(|(objective, sides)| test(objective, sides, &splitting, tests));
        let mut result = results.max_by_key(|it| it.finding).ok_or("the canary has no events")?;
        // What a pod did just before it died was never reported.
        let stopped = stopped_senders(known.iter().filter(|part| picks(&self.canary, part)));
        if canary.iter().filter_map(|part| part.sender).any(|sender| stopped.contains(sender)) {
            result.finding = result.finding.max(Finding::Undecided);
        }
        if !stopped.is_empty() {
            let names = some_of(stopped.iter().map(ToString::to_string));
            result.message += &format!("; {} of the canary's senders stopped reporting: {names}", stopped.len());
        }
        Ok(result)
    }

    /// Where another metric counts the bad events, only its labels say whose they are.
    fn without_totals<'a>(&self, parts: &[&'a Part<'a>]) -> Option<&'a Part<'a>> {
        let labels = self.labels();
        let place = |part: &'a Part<'a>| (&part.group.labels, Vec::from_iter(labels.iter().map(|it| part.label(it))));
        let counted = BTreeSet::from_iter(parts.iter().copied().filter(|part| part.events.total > 0.0).map(place));
        parts.iter().copied().find(|part| !counted.contains(&place(part)))
    }

    /// Like is compared with like, such as a route or an environment with itself. A label that picks the sides or names
    /// a process or its workload splits them only if some value is on both.
    fn splitting_labels<'a>(&self, canary: &[&Part<'a>], baseline: &[&Part<'a>]) -> BTreeSet<&'a String> {
        let [own, others] =
            [canary, baseline].map(|side| BTreeSet::from_iter(side.iter().flat_map(|it| &it.group.labels)));
        let picking = self.labels();
        // Where a side has several workloads, nothing says which of them is the other side's like.
        let names_workload = |label: &str| {
            let is_single = |side: &BTreeSet<(&String, _)>| side.iter().filter(|(own, _)| *own == label).count() <= 1;
            WORKLOAD_WORDS.contains(&label.trim_end_matches("_name").rsplit('_').next().unwrap_or(label))
                && is_single(&own)
                && is_single(&others)
        };
        let of_traffic = own.union(&others).filter(|(label, _)| {
            !picking.contains(label.as_str()) && !name::is_of_a_process(label) && !names_workload(label)
        });
        own.intersection(&others).chain(of_traffic).map(|(label, _)| *label).collect()
    }

    fn values_seen(&self, parts: &[&Part<'_>]) -> String {
        let of_label = |label: &str| {
            let values = BTreeSet::from_iter(parts.iter().filter_map(|part| part.label(label)));
            match values.is_empty() {
                true => format!("; no events have a label `{label}`"),
                false => format!("; `{label}` is {}", some_of(values.iter().map(|value| format!("{value:?}")))),
            }
        };
        self.labels().into_iter().filter(|_| !parts.is_empty()).map(of_label).collect()
    }
}

/// Of the groups that share one target. It is one of so many `tests`, which share the chance of a false failure.
fn test(
    objective: &Objective,
    sides: &[Vec<&Part<'_>>; 2],
    splitting: &BTreeSet<&String>,
    tests: usize,
) -> CanaryResult {
    let strata = strata(sides, splitting);
    let possible = |it: &Stratum| Stratum { canary: it.canary.clamped(), baseline: it.baseline.clamped() };
    let Comparison { p_value, most_excess } = Comparison::of(&Vec::from_iter(strata.values().map(possible)));
    let p_value = (p_value * tests as f64).min(1.0);
    let [canary, baseline] = sides.each_ref().map(|side| SideFigures::of(side));
    let margin = scope::allowed_share(objective);
    let figures = CanaryFigures { canary, baseline, p_value, most_excess, margin };

    let unmatched = strata.iter().filter(|(_, it)| it.baseline.total <= 0.0 && it.canary.most_bad > 0.0);
    let unmatched = some_of(unmatched.map(|(group, _)| metric_label("", group)));
    let is_no_share = strata.values().any(|it| it.canary.least_bad.round() > it.canary.total.round());
    let is_unclear = [canary, baseline].iter().any(|side| side.least_bad < side.most_bad);
    let source = &objective.source;
    let goes_by_buckets = objective.aggregate.quantile().is_some()
        || source.satisfied.is_some()
        || source.selector.iter().chain(source.second_selector()).any(|it| it.up_to.is_some());
    let (excess, matters) = (percent(most_excess.max(0.0)), percent(margin));
    let undecided = |why: &str| (Finding::Undecided, format!("it may be {excess} worse, and {matters} matters, {why}"));
    let (finding, conclusion) = match (Comparison { p_value, most_excess }).finding(margin) {
        Finding::Worse if p_value < 1e-9 => (Finding::Worse, "that is worse than chance allows (p < 1e-9)".to_owned()),
        Finding::Worse => (Finding::Worse, format!("that is worse than chance allows (p = {p_value:.1e})")),
        _ if is_no_share => (Finding::Undecided, "the canary has counted more bad events than events".to_owned()),
        // No number of events proves a share of nothing.
        _ if margin <= 0.0 && canary.most_bad <= 0.0 && canary.events >= objective.min_samples => {
            (Finding::NoWorse, "the target allows no bad event, and the canary has had none".to_owned())
        }
        Finding::NoWorse if margin > 0.0 => {
            (Finding::NoWorse, format!("it is at most {excess} worse, which is under the {matters} that matters"))
        }
        _ if margin <= 0.0 && canary.most_bad > 0.0 => undecided("since the target allows no bad event"),
        _ if !unmatched.is_empty() => {
            undecided(&format!("and the baseline has nothing to compare with its bad events in {unmatched}"))
        }
        _ if is_unclear && goes_by_buckets => undecided("so it needs more events, or a bucket edge at the limit"),
        _ if is_unclear => undecided("so it needs more events, or a known outcome for each"),
        _ => undecided("so it needs more events"),
    };
    let place = if tests > 1 { format!("where the target is {}, ", Threshold::of(objective)) } else { String::new() };
    let (canary, baseline) = (canary.in_words(), baseline.in_words());
    let message = format!("{place}{canary} were bad in the canary, and {baseline} in the baseline; {conclusion}");
    CanaryResult { finding, message, figures: Some(figures) }
}

fn strata(sides: &[Vec<&Part<'_>>; 2], splitting: &BTreeSet<&String>) -> BTreeMap<Labels, Stratum> {
    let mut strata = BTreeMap::<_, [Tally; 2]>::new();
    for (index, side) in sides.iter().enumerate() {
        // A sampled span is one observation, however many events it stands for.
        let weight = side.iter().map(|part| part.weight).fold(1.0, f64::max);
        // The first span of its weight has been counted as one event only.
        let mut uncounted = Tally { most_bad: f64::from(weight > 1.0), ..Tally::default() };
        for part in side {
            let mut key = part.group.labels.clone();
            key.retain(|label, _| splitting.contains(label));
            let sum = &mut strata.entry(key).or_default()[index];
            *sum = sum.plus(tally(part).divided_by(weight)).plus(std::mem::take(&mut uncounted));
        }
    }
    strata.into_iter().map(|(key, [canary, baseline])| (key, Stratum { canary, baseline })).collect()
}

fn stopped_senders<'a>(parts: impl Iterator<Item = &'a Part<'a>> + Clone) -> BTreeSet<&'a str> {
    let reporting = BTreeSet::from_iter(parts.clone().filter(|part| part.is_reporting).filter_map(|part| part.sender));
    parts.filter_map(|part| part.sender).filter(|sender| !reporting.contains(sender)).collect()
}

fn some_of(mut names: impl Iterator<Item = String>) -> String {
    let first = Vec::from_iter(names.by_ref().take(MAX_NAMED)).join(", ");
    if names.next().is_some() { first + " and others" } else { first }
}

fn tally(part: &Part<'_>) -> Tally {
    Tally { total: part.events.total, least_bad: part.events.least_bad, most_bad: part.events.most_bad }
}

impl SideFigures {
    fn of(side: &[&Part<'_>]) -> Self {
        let sum = side.iter().fold(Tally::default(), |sum, part| sum.plus(tally(part))).clamped();
        Self { events: sum.total.round(), least_bad: sum.least_bad.round(), most_bad: sum.most_bad.round() }
    }

    fn in_words(self) -> String {
        let [least, most] = [self.least_bad, self.most_bad].map(|bad| percent(bad / self.events.max(1.0)));
        let share = if least == most { least } else { format!("{least} to {most}") };
        format!("{share} of {}", crate::text::plural(self.events, "event"))
    }
}

pub fn percent(share: f64) -> String {
    format!("{}%", text::number(text::tidy(share * 100.0, &[]), &[]))
}
