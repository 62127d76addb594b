//! The history's curves. Each question has a connection of its own, and holds up no write.

use std::ops::Range;
use std::time::Duration;

use rusqlite::{Connection, OpenFlags, OptionalExtension, Result};
use schemars::JsonSchema;
use serde::Serialize;

use super::{HOUR, History, VERSION, json_of, seconds, version};
use crate::engine::{HistoryKey, HistoryValue};
use crate::telemetry::{Labels, Time};

const MAX_STEPS: u32 = 3600;
/// A reader waits for it, and then fails rather than find the history empty.
const LONGEST_MIGRATION: Duration = Duration::from_secs(10);

/// One metric in one environment, or one group. Each list has an item for each step, which is null in a gap.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct HistorySeries {
    pub metric: String,
    /// Empty where the series name none.
    pub environment: String,
    pub unit: String,
    /// The mean of the values in the step. Of several groups, it is the worst one's.
    pub value: Vec<Option<f64>>,
    /// The extremes of all the evaluations in the step.
    pub least: Vec<Option<f64>>,
    pub most: Vec<Option<f64>>,
    /// The extremes of their bounds.
    pub low: Vec<Option<f64>>,
    pub high: Vec<Option<f64>>,
    pub good_events: Vec<Option<f64>>,
    pub total_events: Vec<Option<f64>>,
    /// At the end of the step.
    pub budget_remaining: Vec<Option<f64>>,
}

/// In the order of `HistorySeries::lists`.
const POINT: &str = "SELECT sum / measured, coalesce(least, sum / measured), coalesce(most, sum / measured), low, high,
    total - bad, total, budget FROM points WHERE step = ? AND time = ? AND curve = ?";

impl HistorySeries {
    fn lists(&mut self) -> [&mut Vec<Option<f64>>; 8] {
        let Self { value, least, most, low, high, good_events, total_events, budget_remaining, .. } = self;
        [value, least, most, low, high, good_events, total_events, budget_remaining]
    }

    fn empty(key: &HistoryKey, steps: usize) -> Self {
        let HistoryKey { metric, environment, unit, .. } = key.clone();
        let mut curve = Self { metric, environment, unit, ..Self::default() };
        curve.lists().into_iter().for_each(|list| list.resize(steps, None));
        curve
    }

    fn set(&mut self, index: usize, figures: impl IntoIterator<Item = Option<f64>>) {
        for (list, figure) in self.lists().into_iter().zip(figures) {
            list[index] = figure.filter(|it| it.is_finite());
        }
    }

    /// Fills its gaps with values that have not been written.
    pub fn fill(&mut self, times: &[Time], step: Duration, values: &[(Time, HistoryValue)]) {
        for in_step in values.chunk_by(|a, b| a.0.floor(step) == b.0.floor(step)) {
            let gap = times.binary_search(&in_step[0].0.floor(step)).ok().filter(|index| self.value[*index].is_none());
            if let Some((index, it)) = gap.zip(in_step.iter().map(|(_, it)| *it).reduce(HistoryValue::followed_by)) {
                self.set(index, [it.last, it.least, it.most, it.low, it.high].map(Some));
            }
        }
    }
}

impl History {
    /// Before the first write, there is nothing to read.
    pub(super) fn read<T: Default>(&self, ask: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        if !self.path.exists() {
            return Ok(T::default());
        }
        let database = Connection::open_with_flags(&self.path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        if version(&database)? < VERSION {
            self.flush(LONGEST_MIGRATION);
        }
        // Each lookup would otherwise take the lock and check the file anew.
        database.execute_batch("BEGIN")?;
        ask(&database)
    }

    /// The finest step that is still kept for the start of `range`, and has not too many in it.
    pub fn step_for(&self, range: &Range<Time>, now: Time) -> Duration {
        let fits = |(step, kept): &(Duration, Duration)| {
            now.since(range.start) <= *kept && range.end.since(range.start) <= *step * MAX_STEPS
        };
        self.retention.tiers().into_iter().find(fits).map_or(HOUR, |(step, _)| step)
    }

    /// Of the curves that it holds for one group, or else for whole environments.
    pub fn keys(&self, requirement: &str, group: Option<&Labels>) -> Result<Vec<HistoryKey>> {
        let select = "SELECT metric, environment, unit FROM curves WHERE requirement = ? AND labels = ? ORDER BY 1, 2";
        self.read(|database| {
            let mut select = database.prepare(select)?;
            let keys = select.query_map((requirement, group.map(json_of).unwrap_or_default()), |row| {
                let (metric, environment, unit) = row.try_into()?;
                Ok(HistoryKey { requirement: requirement.to_owned(), metric, environment, unit, group: group.cloned() })
            })?;
            keys.collect()
        })
    }

    /// Those of whole environments.
    pub fn curves(&self, requirement: &str, times: &[Time], step: Duration) -> Result<Vec<HistorySeries>> {
        self.curves_of(&self.keys(requirement, None)?, times, step)
    }

    /// One for each key, though it be all a gap.
    pub fn curves_of(&self, keys: &[HistoryKey], times: &[Time], step: Duration) -> Result<Vec<HistorySeries>> {
        let mut curves = Vec::from_iter(keys.iter().map(|key| HistorySeries::empty(key, times.len())));
        let find = "SELECT id FROM curves WHERE requirement = ? AND metric = ? AND environment = ? AND unit = ? AND labels = ?";
        self.read(|database| {
            let (mut find, mut point) = (database.prepare(find)?, database.prepare(POINT)?);
            for (HistoryKey { requirement, metric, environment, unit, group }, curve) in keys.iter().zip(&mut curves) {
                let key = (requirement, metric, environment, unit, group.as_ref().map(json_of).unwrap_or_default());
                let Some(id) = find.query_row(key, |row| row.get::<_, i64>(0)).optional()? else { continue };
                for (index, time) in times.iter().enumerate() {
                    if let Some(row) = point.query((step.as_secs() as i64, seconds(*time), id))?.next()? {
                        curve.set(index, (0..).map_while(|column: usize| row.get(column).ok()));
                    }
                }
            }
            Ok(())
        })?;
        Ok(curves)
    }
}
