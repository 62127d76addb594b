//! Which series feed a metric, and which nearly do.

pub mod diagnose;
pub mod inventory;
pub mod present;
mod relatives;
pub mod suspects;
mod worst_series;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::engine::ingest::seen_metrics::{SeenMetric, SeenMetrics};
use crate::engine::ingest::series::SeriesState;
use crate::engine::plan::CompiledObjective;
use crate::engine::status::MetricStatus;
use crate::objective::parse::duration::short_duration;
use crate::objective::{Aggregate, Mismatch, Model, Objective};
use crate::requirement::{Key, nearest};
use crate::telemetry::{Series, Time, name};
use crate::text;
use relatives::Relatives;

const MAX_SERIES: usize = 20;
const MAX_NEAR_MISSES: usize = 12;

#[derive(Clone, Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Diagnosis {
    pub series_count: usize,
    /// The first few.
    pub series: Vec<MatchedSeries>,
    pub near_misses: Vec<NearMiss>,
    pub verdicts: Vec<MetricStatus>,
    /// What the backend is asked, where it feeds the metric. It is empty while no name there fits.
    #[serde(default)]
    pub query: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct MatchedSeries {
    pub series: String,
    pub kind: String,
    pub protocol: String,
    pub unit: Option<String>,
    /// The unit that it is taken to be in, where it has none.
    pub assumed_unit: Option<String>,
    pub report_interval: Option<String>,
    pub newest: Option<Time>,
    /// Whether a copy of it is used instead.
    pub standing_by: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
pub struct NearMiss {
    pub reason: NearMissReason,
    pub message: String,
}

/// The most telling first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NearMissReason {
    /// The wrong unit or type.
    Refused,
    BadPoints,
    SlowReports,
    Baseline,
    UnknownKey,
    NoTag,
    OtherTag,
    OtherLabel,
    SimilarName,
    OtherName,
}

struct Findings<'a> {
    pub lacks_data: bool,
    pub series_count: usize,
    /// Some of the series that feed the metric, each with its usual interval.
    pub matched: Vec<(&'a SeriesState, Option<Duration>)>,
    pub seen_metrics: &'a SeenMetrics,
    /// How the series that come closest to its selector fail it.
    pub closest: Vec<String>,
    /// Whether a metric that it would refuse has been mended or replaced since.
    pub is_cured: &'a dyn Fn(&SeenMetric) -> bool,
    pub models: &'a [Arc<Model>],
    /// Whether some requirement file defines a key.
    pub is_defined: &'a dyn Fn(&str) -> bool,
}

impl Diagnosis {
    fn of(compiled: &CompiledObjective, mut findings: Findings<'_>) -> Self {
        let objective = compiled.objective();
        findings.matched.sort_by_cached_key(|(series, _)| series.meta.label());
        let unhelpful =
            findings.matched.iter().filter_map(|&(series, interval)| why_unhelpful(objective, series, interval));
        let seen = findings.seen_metrics;
        let stems = compiled.model.objectives.iter().flat_map(|objective| objective.source.stems());
        let words: BTreeSet<_> = stems.flat_map(|stem| stem.split('_')).collect();
        let is_near = |name: &str| name.split('_').any(|word| words.contains(word));
        let examples = seen.all().filter_map(|metric| Some((seen.example(metric, is_near)?, metric)));
        let mut relatives = Relatives::of(objective);
        let mut known = BTreeMap::new();
        let mut is_misspelled = |tag: &str| {
            *known.entry(tag.to_owned()).or_insert_with(|| is_misspelling(tag, &compiled.model.key, findings.models))
        };
        let missed = examples.filter_map(|(series, metric)| {
            let miss =
                near_miss(&compiled.model, objective, &series, metric.fault, findings.is_defined, &mut is_misspelled);
            if miss.is_none() && findings.matched.is_empty() {
                relatives.consider(&series);
            }
            miss.filter(|it| {
                it.reason != NearMissReason::Refused || findings.matched.is_empty() || !(findings.is_cured)(metric)
            })
        });
        let closest = findings
            .closest
            .iter()
            .filter(|_| findings.matched.is_empty())
            .map(|how| NearMiss { reason: NearMissReason::OtherLabel, message: text::printable(how) });
        let missed = missed.collect::<BTreeSet<_>>();
        let mut near_misses: Vec<_> = unhelpful.chain(missed).chain(closest).collect();
        if near_misses.iter().all(|miss| miss.reason > NearMissReason::OtherLabel) {
            near_misses.extend(relatives.nearest());
        }
        near_misses.retain(|miss| {
            findings.lacks_data || matches!(miss.reason, NearMissReason::Refused | NearMissReason::SlowReports)
        });
        near_misses.sort_by_key(|miss| miss.reason);
        near_misses.dedup();
        near_misses.truncate(MAX_NEAR_MISSES);
        let matched_series = |&(series, interval): &(&SeriesState, Option<Duration>)| MatchedSeries {
            series: series.meta.label(),
            kind: series.kind.name().to_owned(),
            protocol: series.protocol.name().to_owned(),
            unit: series.meta.unit.as_deref().map(str::to_owned),
            assumed_unit: objective
                .assumed_unit(series.meta.usual_time_unit.as_deref().copied())
                .filter(|_| series.meta.unit.is_none())
                .map(str::to_owned),
            report_interval: interval.map(roughly),
            newest: series.newest(),
            standing_by: series.is_standby(),
        };
        Self {
            series_count: findings.series_count,
            series: findings.matched.iter().take(MAX_SERIES).map(matched_series).collect(),
            near_misses,
            ..Self::default()
        }
    }
}

/// Reports never come exactly on time.
fn roughly(length: Duration) -> String {
    let step = if length < Duration::from_millis(2500) { 100 } else { 1000 };
    short_duration(
        Duration::from_millis((u64::try_from(length.as_millis()).unwrap_or(0) + step / 2) / step * step)
            .max(Duration::from_millis(100)),
    )
}

fn why_unhelpful(objective: &Objective, series: &SeriesState, interval: Option<Duration>) -> Option<NearMiss> {
    let name = series.meta.name();
    let window = short_duration(objective.window);
    match interval {
        Some(interval) if interval > objective.window => Some(NearMiss {
            reason: NearMissReason::SlowReports,
            message: format!(
                "`{name}` is reported every {}, which is longer than the window of {window}; lengthen the window, or report more often",
                roughly(interval)
            ),
        }),
        _ if series.newest().is_none() && series.histogram.is_none() && !series.is_standby() => Some(NearMiss {
            reason: NearMissReason::BadPoints,
            message: format!("`{name}` has sent no usable number, such as only NaN"),
        }),
        _ if series.is_only_a_baseline() => Some(NearMiss {
            reason: NearMissReason::Baseline,
            message: format!(
                "`{name}` has not risen since its first total, which is only a baseline because no start time puts it in the window"
            ),
        }),
        _ => None,
    }
}

fn near_miss(
    model: &Model,
    objective: &Objective,
    series: &Series,
    fault: Option<&str>,
    is_defined: &dyn Fn(&str) -> bool,
    is_misspelled: &mut dyn FnMut(&str) -> bool,
) -> Option<NearMiss> {
    let name = &series.name;
    let key = &model.key;
    let wanted = objective.source.names.first()?;
    let undefined = series.tags.iter().find(|tag| !is_defined(tag));
    let Err(mismatch) = objective.bind(model, series) else {
        return fault.map(|why| NearMiss {
            reason: NearMissReason::BadPoints,
            message: text::printable(&format!("a point of `{name}` was refused: {why}")),
        });
    };
    let (reason, message) = match (mismatch, undefined) {
        (Mismatch::Refused(why), _) => (NearMissReason::Refused, why),
        (Mismatch::Tag, Some(tag)) => (
            NearMissReason::UnknownKey,
            format!("`{name}` has the right name, but is tagged {tag}, which no file defines; tag it {key}"),
        ),
        (Mismatch::Tag, None) if series.tags.is_empty() => (
            NearMissReason::NoTag,
            format!(
                "`{name}` has the right name, but no tag; add the label requirement=\"{key}\", or use `telemetry.select`"
            ),
        ),
        (Mismatch::Tag, None) => (
            NearMissReason::OtherTag,
            format!(
                "`{name}` has the right name, but is tagged {}; add that to `applies_to`, or tag it {key} too",
                series.tags.join(", ")
            ),
        ),
        (Mismatch::Matcher { .. }, _) => return None,
        (Mismatch::Name, _) if matches!(name.as_str(), "up" | "push_time_seconds") => return None,
        (Mismatch::Name, _) if model.objectives.iter().any(|other| other.bind(model, series).is_ok()) => return None,
        (Mismatch::Name, _)
            if model.is_tag_of(series)
                && matches!(Aggregate::split_name(series.stem()), (base, Some(_)) if base == wanted) =>
        {
            (
                NearMissReason::SimilarName,
                format!(
                    "`{name}` is another aggregate than the {} that is asked for; send that one, or a histogram",
                    objective.aggregate
                ),
            )
        }
        (Mismatch::Name, _) if model.is_tag_of(series) => {
            let reason =
                if is_similar(series, wanted) { NearMissReason::SimilarName } else { NearMissReason::OtherName };
            (
                reason,
                format!(
                    "`{name}` has the right tag, but not the name `{wanted}`; rename one, or use `telemetry.select`"
                ),
            )
        }
        (Mismatch::Name, Some(tag)) if is_misspelled(tag) => {
            (NearMissReason::UnknownKey, format!("`{name}` is tagged {tag}, which no file defines"))
        }
        (Mismatch::Name, _) if is_similar(series, wanted) => {
            (NearMissReason::SimilarName, format!("`{name}` has nearly the name `{wanted}`"))
        }
        (Mismatch::Name, _) => return None,
    };
    Some(NearMiss { reason, message: text::printable(&message) })
}

fn is_similar(series: &Series, wanted: &str) -> bool {
    let stem = series.stem();
    let wanted = name::stem(wanted).0;
    stem.ends_with(&format!("_{wanted}"))
        || nearest(stem, [wanted]).is_some_and(|(_, distance)| distance <= (wanted.len() / 4).min(2))
}

/// Keys differ by a digit or two, so a tag is near many. It is taken for this one only if no other is as near.
fn is_misspelling(tag: &str, key: &Key, models: &[Arc<Model>]) -> bool {
    let distance = |key: &Key| nearest(tag, [key.as_str().to_lowercase().as_str()]).map(|(_, distance)| distance);
    let own = distance(key);
    own <= Some(3) && models.iter().all(|other| other.key == *key || distance(&other.key) > own)
}
