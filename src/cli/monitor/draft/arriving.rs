//! Which of the series that a monitor remembers would feed a draft, by the rule that it binds them with.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use serde::Serialize;

use crate::cli::client::{Address, with_match};
use crate::engine::{BackendUse, ELIDED, Reading, Readings, SeriesList};
use crate::objective::{Binding, Matchers, Mismatch, Model, Objective, Selector};
use crate::requirement::nearest;
use crate::telemetry::{Kind, Series, name};
use crate::text::{metric_label, plural, printable};

const MAX_EXAMPLES: usize = 5;
const UNREADABLE: &str = "the reply is not a monitor's list of series";

#[derive(Default, Serialize)]
pub struct Matches {
    metric: String,
    series_count: usize,
    group_count: usize,
    /// The first few.
    series: Vec<String>,
    /// The series that have the right name and would not count, by the reason.
    misses: Vec<Miss>,
    notes: BTreeSet<String>,
}

#[derive(Serialize)]
struct Miss {
    why: String,
    series_count: usize,
    example: String,
}

pub fn matches(model: &Model, backend: BackendUse, monitor: &Address) -> Result<Vec<Matches>> {
    let list: SeriesList = serde_json::from_value(monitor.get("/api/v1/series")?).context(UNREADABLE)?;
    let names: BTreeSet<_> = list.metrics.iter().map(|metric| metric.name.as_str()).collect();
    let mut readings = Vec::new();
    for name in names.iter().filter(|name| model.objectives.iter().any(|objective| may_name(objective, name))) {
        let path = with_match("/api/v1/series/readings", Some(&Matchers(Selector::parse(name)?)));
        let family = serde_json::from_value::<Readings>(monitor.get(&path)?).context(UNREADABLE)?.readings;
        readings.extend(family.into_iter().filter(|reading| reading.name == *name));
    }
    let of_objective = |objective: &Objective| {
        if backend.source_of(objective) == BackendUse::Always.source_of(objective) {
            let note = "a backend would feed it, and no series that arrives; `homeostat backtest` tries it there";
            return Matches { metric: objective.name.clone(), notes: [note.to_owned()].into(), ..Matches::default() };
        }
        let mut matches = Matches::of(model, objective, &readings);
        if let Some(wanted) =
            objective.source.names.first().filter(|_| matches.series_count + matches.misses.len() == 0)
        {
            let near = nearest(wanted, names.iter().copied()).map(|(name, _)| format!("; the nearest is `{name}`"));
            matches.notes.insert(format!("nothing named `{wanted}` has arrived lately{}", near.unwrap_or_default()));
        }
        if list.is_incomplete {
            matches.notes.insert("more metrics arrive than the monitor has room to list".to_owned());
        }
        matches
    };
    Ok(model.objectives.iter().map(of_objective).collect())
}

/// It only spares requests, so it errs on the side of yes. A unit may stand before `_max`.
fn may_name(objective: &Objective, name: &str) -> bool {
    let mut stems = objective.source.stems();
    stems.any(|stem| name.starts_with(stem.trim_end_matches("_max")) || stem.starts_with(name::stem(name).0))
}

/// A classic histogram comes as lines, and a selector may mean the whole or one of those.
fn bind(model: &Model, objective: &Objective, reading: &Reading) -> Result<Binding, Mismatch> {
    let line = |part| Series {
        name: format!("{}_{part}", reading.name),
        kind: Kind::Part,
        assembled: false,
        ..reading.series()
    };
    let lines = ["count", "sum"].into_iter().filter(|_| reading.is_assembled).map(line);
    let outcomes = std::iter::once(reading.series()).chain(lines).map(|series| objective.bind(model, &series));
    outcomes.min_by_key(|outcome| (outcome.is_err(), *outcome == Err(Mismatch::Name))).unwrap_or(Err(Mismatch::Name))
}

impl Matches {
    fn of(model: &Model, objective: &Objective, readings: &[Reading]) -> Self {
        let mut matches = Self { metric: objective.name.clone(), ..Self::default() };
        let mut groups = BTreeSet::new();
        let mut sides = [false; 2];
        let mut misses = BTreeMap::<String, Vec<&Reading>>::new();
        let label = |reading: &Reading| metric_label(&reading.name, &reading.labels);
        for reading in readings {
            let why = match bind(model, objective, reading) {
                Err(Mismatch::Name) | Ok(Binding { is_guessed: true, .. }) => continue,
                Err(Mismatch::Refused(why)) => Some(why),
                Err(Mismatch::Tag) => Some(format!("not tagged {}; tag it, or use `telemetry.select`", model.key)),
                Err(Mismatch::Matcher { label, matcher }) => Some(match reading.labels.get(&label) {
                    Some(value) if value == ELIDED => {
                        format!("may meet {matcher}, but the list keeps no value of `{label}`")
                    }
                    _ => format!("fails {matcher}"),
                }),
                Ok(binding) => {
                    matches.series_count += 1;
                    matches.series.extend((matches.series_count <= MAX_EXAMPLES).then(|| label(reading)));
                    matches.notes.extend(binding.note);
                    sides = [sides[0] || binding.sides[0], sides[1] || binding.sides[1]];
                    groups.insert(binding.group);
                    None
                }
            };
            if let Some(why) = why {
                misses.entry(why).or_default().push(reading);
            }
            if reading.is_sampled {
                matches
                    .notes
                    .insert("the monitor remembers only a sample of these series, so there may be more".into());
            }
        }
        if objective.source.divisor.is_some() && sides[0] != sides[1] {
            let lacking = if sides[0] { "divide_by" } else { "select" };
            matches.notes.insert(format!("nothing matches its `{lacking}`, so it would have no value"));
        }
        matches.group_count = groups.len();
        let miss = |(why, all): (String, Vec<&Reading>)| Miss { why, series_count: all.len(), example: label(all[0]) };
        matches.misses = misses.into_iter().map(miss).collect();
        matches
    }
}

pub fn text(all: &[Matches]) -> String {
    let mut lines = Vec::new();
    for Matches { metric, series_count, group_count, series, misses, notes } in all {
        lines.push(format!(
            "Of what arrives, {metric} would take {series_count} series in {}.",
            plural(*group_count, "group")
        ));
        lines.extend(series.iter().map(|series| format!("    {series}")));
        lines.extend(
            misses.iter().map(|it| format!("  - {} series such as {}: {}.", it.series_count, it.example, it.why)),
        );
        lines.extend(notes.iter().map(|note| format!("  - {note}.")));
    }
    lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n")
}
