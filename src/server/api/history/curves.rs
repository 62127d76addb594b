//! The curves of single groups: what the history holds, and what the engine has not yet given it.

use std::ops::Range;
use std::time::Duration;

use crate::engine::{GroupSummary, HistoryKey, worse};
use crate::objective::{Model, Objective};
use crate::requirement::Key;
use crate::server::api::groups::one::NamedGroup;
use crate::server::shared::Monitor;
use crate::store::history::HistorySeries;
use crate::telemetry::{Time, environment_of};

const TREND_STEPS: u32 = 90;

pub fn steps_in(range: &Range<Time>, step: Duration) -> Vec<Time> {
    let steps =
        std::iter::successors(Some(range.start.floor(step)), |time| Some(*time + step).filter(|next| next > time));
    steps.take_while(|time| *time < range.end).collect()
}

/// Until a group has been in breach, its curve is only what the engine remembers.
pub fn own_curves(
    monitor: &Monitor,
    keys: &[HistoryKey],
    times: &[Time],
    step: Duration,
) -> rusqlite::Result<Vec<HistorySeries>> {
    let mut curves = monitor.history.curves_of(keys, times, step)?;
    for (curve, key) in curves.iter_mut().zip(keys) {
        let unwritten = monitor.engine_when_free().unwritten_values(key);
        curve.fill(times, step, &unwritten);
    }
    Ok(curves)
}

/// Its file may have changed since, so these are those that are stored, and the present one.
pub fn keys_of(monitor: &Monitor, key: &Key, named: &NamedGroup) -> rusqlite::Result<Vec<HistoryKey>> {
    let NamedGroup { metric, labels } = named;
    let model = monitor.engine().model(key);
    let present = model.as_ref().and_then(|it| Some(HistoryKey::own(it, it.objective(metric)?, labels)));
    let is_whole_environment =
        labels.keys().all(|it| it == "environment") && present.iter().all(|it| it.group.is_none());
    let mut keys = monitor.history.keys(key.as_str(), Some(labels).filter(|_| !is_whole_environment))?;
    keys.retain(|it| it.metric == *metric && it.environment == environment_of(labels));
    keys.extend(present.filter(|it| it.group.is_none() == is_whole_environment && !keys.contains(it)));
    Ok(keys)
}

/// For each group, its worst value in each of the last steps.
pub fn trends<'a>(
    monitor: &Monitor,
    groups: impl Iterator<Item = (&'a Model, &'a GroupSummary)>,
    now: Time,
) -> Vec<Vec<Option<f64>>> {
    let step = monitor.history.retention.step;
    let groups = Vec::from_iter(groups.map(|(model, it)| (model, &model.objectives[it.objective], &it.group)));
    let keys = Vec::from_iter(groups.iter().map(|(model, objective, group)| HistoryKey::own(model, objective, group)));
    let times = steps_in(&(now - step * (TREND_STEPS - 1)..now), step);
    // Without its history, the overview still says how things stand.
    let mut curves = own_curves(monitor, &keys, &times, step).unwrap_or_default();
    curves.resize_with(groups.len(), HistorySeries::default);
    let trend = |(curve, (_, objective, group)): (HistorySeries, (_, &Objective, _))| {
        let objective = objective.for_group(group);
        curve.least.into_iter().zip(curve.most).map(|(least, most)| Some(worse(objective, least?, most?))).collect()
    };
    curves.into_iter().zip(groups).map(trend).collect()
}
