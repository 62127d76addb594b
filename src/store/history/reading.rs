//! Questions to the history. Each has a connection of its own, and holds up no write.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use rusqlite::{Connection, OpenFlags, OptionalExtension, Result};
use schemars::JsonSchema;
use serde::Serialize;

use super::{HOUR, History, HistoryEvent, seconds};
use crate::telemetry::Time;

const MAX_STEPS: u32 = 3600;
const MAX_HAPPENINGS: i64 = 500;
const TREND_POINTS: u32 = 30;

/// One metric in one environment. Each list has an item for each step, which is null in a gap.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct HistorySeries {
    pub metric: String,
    /// Empty where the series name none.
    pub environment: String,
    pub unit: String,
    /// The mean of the values in the step. Of several groups, it is the worst one's.
    pub value: Vec<Option<f64>>,
    pub low: Vec<Option<f64>>,
    pub high: Vec<Option<f64>>,
    pub good_events: Vec<Option<f64>>,
    pub total_events: Vec<Option<f64>>,
    /// At the end of the step.
    pub budget_remaining: Vec<Option<f64>>,
}

/// By requirement and metric.
pub type ByMetric<T> = BTreeMap<(String, String), Vec<T>>;

impl History {
    /// Before the first write, there is nothing to read.
    pub(super) fn read<T: Default>(&self, ask: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        if !self.path.exists() {
            return Ok(T::default());
        }
        let database = Connection::open_with_flags(&self.path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        if database.column_exists(None, "points", "noted")? { ask(&database) } else { Ok(T::default()) }
    }

    /// The finest step that is still kept for the start of `range`, and has not too many in it.
    pub fn step_for(&self, range: &Range<Time>, now: Time) -> Duration {
        let fits = |(step, kept): &(Duration, Duration)| {
            now.since(range.start) <= *kept && range.end.since(range.start) <= *step * MAX_STEPS
        };
        self.retention.tiers().into_iter().find(fits).map_or(HOUR, |(step, _)| step)
    }

    pub fn curves(&self, requirement: &str, times: &[Time], step: Duration) -> Result<Vec<HistorySeries>> {
        self.read(|database| {
            let mut point = database.prepare(
                "SELECT sum / measured, low, high, total, total - bad, budget FROM points
                WHERE step = ? AND time = ? AND curve = ?",
            )?;
            let mut own = database.prepare(
                "SELECT id, metric, environment, unit FROM curves WHERE requirement = ? ORDER BY metric, environment",
            )?;
            let curves = own.query_map([requirement], |row| {
                let id = row.get::<_, i64>(0)?;
                let mut curve = HistorySeries {
                    metric: row.get(1)?,
                    environment: row.get(2)?,
                    unit: row.get(3)?,
                    ..HistorySeries::default()
                };
                for time in times {
                    let found = point.query_row((step.as_secs() as i64, seconds(*time), id), |row| {
                        (0..6_usize).map(|at| row.get(at)).collect()
                    });
                    let found: Vec<Option<f64>> = found.optional()?.unwrap_or(vec![None; 6]);
                    let lists = [
                        &mut curve.value,
                        &mut curve.low,
                        &mut curve.high,
                        &mut curve.total_events,
                        &mut curve.good_events,
                        &mut curve.budget_remaining,
                    ];
                    for (list, it) in lists.into_iter().zip(found) {
                        list.push(it.filter(|it| it.is_finite()));
                    }
                }
                Ok(curve)
            })?;
            curves.collect()
        })
    }

    /// The last hour of every curve, or as much as there is, in a few values. Each with its environment.
    pub fn trends(&self, now: Time) -> Result<ByMetric<(String, Vec<Option<f64>>)>> {
        let step = self.retention.step;
        self.read(|database| {
            let first: Option<i64> =
                database.query_row("SELECT min(time) FROM points WHERE step = ?", [step.as_secs() as i64], |row| {
                    row.get(0)
                })?;
            let length = first.map_or(Duration::ZERO, |first| now.since(Time::from_secs(first))).min(HOUR);
            let stride = (length / TREND_POINTS).div_duration_f64(step).ceil().max(1.0) as u32;
            let mut at = database.prepare("SELECT curve, sum / measured FROM points WHERE step = ? AND time = ?")?;
            let mut values = BTreeMap::<i64, Vec<_>>::new();
            for index in 0..TREND_POINTS {
                let time = (now - step).floor(step) - step * stride * (TREND_POINTS - 1 - index);
                for row in at.query_map((step.as_secs() as i64, seconds(time)), |row| Ok((row.get(0)?, row.get(1)?)))? {
                    let (curve, value) = row?;
                    values.entry(curve).or_insert_with(|| vec![None; TREND_POINTS as usize])[index as usize] = value;
                }
            }
            by_metric(database, values, |environment, values| (environment, values))
        })
    }

    /// The newest first. Those before `range` are included as far as there is room, since they say what was open at its start.
    pub fn happenings(&self, requirement: &str, range: &Range<Time>) -> Result<Vec<HistoryEvent>> {
        self.read(|database| {
            let select = "SELECT json FROM happenings WHERE requirement = ? AND time <= ? AND (is_alert OR time >= ?) ORDER BY time DESC, rowid DESC LIMIT ?";
            let mut select = database.prepare(select)?;
            let rows = select.query_map((requirement, seconds(range.end), seconds(range.start), MAX_HAPPENINGS), |row| row.get::<_, String>(0))?;
            Ok(rows.collect::<Result<Vec<_>>>()?.iter().filter_map(|json| serde_json::from_str(json).ok()).collect())
        })
    }
}

pub(super) fn by_metric<T, U>(
    database: &Connection,
    mut of_curves: BTreeMap<i64, T>,
    with: impl Fn(String, T) -> U,
) -> Result<ByMetric<U>> {
    let mut curves = database.prepare("SELECT id, requirement, metric, environment FROM curves")?;
    let mut all = ByMetric::new();
    for row in curves.query_map([], |row| Ok((row.get(0)?, (row.get(1)?, row.get(2)?), row.get(3)?)))? {
        let (id, subject, environment) = row?;
        if let Some(it) = of_curves.remove(&id) {
            all.entry(subject).or_default().push(with(environment, it));
        }
    }
    Ok(all)
}
