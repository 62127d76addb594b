//! A canary's recent events, against those of its baseline.

pub mod parts;
pub mod statistics;

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::engine::group::Group;
use crate::engine::plan::CompiledObjective;
use crate::engine::plan::settings::EngineSettings;
use crate::objective::{Matchers, Selector};
use crate::text;
use parts::Part;
use statistics::{Comparison, Finding, Stratum, Tally};

/// How many label values a message names.
const MAX_NAMED: usize = 8;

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

    /// `allowed_in` gives the share of bad events that a group's target allows. Fails if the sides overlap.
    pub fn compare(
        &self,
        parts: &[Part<'_>],
        mut allowed_in: impl FnMut(&Group) -> f64,
    ) -> Result<CanaryResult, String> {
        let picks = |side: &Selector, part: &Part<'_>| side.matches_with(|label| part.label(label));
        let canary = Vec::from_iter(parts.iter().filter(|part| picks(&self.canary, part)));
        let baseline = Vec::from_iter(parts.iter().filter(|part| picks(&self.baseline, part)));
        if let Some(both) = canary.iter().find(|part| picks(&self.baseline, part)) {
            let (canary, baseline, name) = (&self.canary.text, &self.baseline.text, both.name());
            return Err(format!("the canary {canary} and the baseline {baseline} overlap: both pick {name}"));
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

        let Comparison { p_value, most_excess } = Comparison::of(&strata(&canary, &baseline));
        let mut groups = BTreeMap::new();
        for part in &canary {
            groups.entry(&part.group.labels).or_insert((part.group, 0.0)).1 += part.events.total;
        }
        let allowed: f64 = groups.into_values().map(|(group, events)| allowed_in(group) * events).sum();
        let [canary, baseline] = [&canary, &baseline].map(|side| SideFigures::of(side));
        let margin = text::tidy(allowed / canary.events.max(1.0), &[]);
        let finding = Comparison { p_value, most_excess }.finding(margin);
        let figures = CanaryFigures { canary, baseline, p_value, most_excess, margin };
        Ok(CanaryResult { finding, message: figures.in_words(finding), figures: Some(figures) })
    }

    fn values_seen(&self, parts: &[Part<'_>]) -> String {
        let of_label = |label: &str| {
            let values = BTreeSet::from_iter(parts.iter().filter_map(|part| part.label(label)));
            let named = Vec::from_iter(values.iter().take(MAX_NAMED).map(|value| format!("{value:?}"))).join(", ");
            match values.len() {
                0 => format!("; no events have a label `{label}`"),
                count => format!("; `{label}` is {named}{}", if count > MAX_NAMED { " and others" } else { "" }),
            }
        };
        self.labels().into_iter().filter(|_| !parts.is_empty()).map(of_label).collect()
    }
}

/// Like is compared with like: the sides are split by each group label that has some value on both. That takes in a
/// route and an environment, but not a version or a pod.
fn strata(canary: &[&Part<'_>], baseline: &[&Part<'_>]) -> Vec<Stratum> {
    let [own, others] = [canary, baseline].map(|side| BTreeSet::from_iter(side.iter().flat_map(|it| &it.group.labels)));
    let shared = BTreeSet::from_iter(own.intersection(&others).map(|(label, _)| *label));
    let mut strata = BTreeMap::<_, [Tally; 2]>::new();
    for (index, side) in [canary, baseline].into_iter().enumerate() {
        // A sampled span is one observation, however many events it stands for.
        let weight = side.iter().map(|part| part.weight).fold(1.0, f64::max);
        // The first span of its weight has been counted as one event only.
        let mut uncounted = Tally { most_bad: f64::from(weight > 1.0), ..Tally::default() };
        for part in side {
            let key = Vec::from_iter(shared.iter().map(|label| part.group.labels.get(*label)));
            let sum = &mut strata.entry(key).or_default()[index];
            *sum = sum.plus(tally(part).divided_by(weight)).plus(std::mem::take(&mut uncounted));
        }
    }
    strata.into_values().map(|[canary, baseline]| Stratum { canary, baseline }).collect()
}

fn tally(part: &Part<'_>) -> Tally {
    let within = |bad: f64| bad.min(part.events.total).max(0.0);
    Tally { total: part.events.total, least_bad: within(part.events.least_bad), most_bad: within(part.events.most_bad) }
}

impl SideFigures {
    fn of(side: &[&Part<'_>]) -> Self {
        let sum = side.iter().fold(Tally::default(), |sum, part| sum.plus(tally(part)));
        Self { events: sum.total.round(), least_bad: sum.least_bad.round(), most_bad: sum.most_bad.round() }
    }

    fn in_words(self) -> String {
        let [least, most] = [self.least_bad, self.most_bad].map(|bad| percent(bad / self.events.max(1.0)));
        let share = if least == most { least } else { format!("{least} to {most}") };
        format!("{share} of {} events", self.events)
    }
}

impl CanaryFigures {
    fn in_words(&self, finding: Finding) -> String {
        let (excess, margin) = (percent(self.most_excess.max(0.0)), percent(self.margin));
        let is_unclear = [self.canary, self.baseline].iter().any(|side| side.least_bad < side.most_bad);
        let conclusion = match finding {
            Finding::Worse if self.p_value < 1e-9 => "that is worse than chance allows (p < 1e-9)".to_owned(),
            Finding::Worse => format!("that is worse than chance allows (p = {:.1e})", self.p_value),
            Finding::NoWorse => format!("it is at most {excess} worse, which is under the {margin} that matters"),
            Finding::Undecided => format!(
                "it may be {excess} worse, and {margin} matters, so it needs more events{}",
                if is_unclear { ", or a bucket edge at the limit" } else { "" }
            ),
        };
        format!(
            "{} were bad in the canary, and {} in the baseline; {conclusion}",
            self.canary.in_words(),
            self.baseline.in_words()
        )
    }
}

pub fn percent(share: f64) -> String {
    format!("{}%", text::number(text::tidy(share * 100.0, &[]), &[]))
}
