//! What the history adds up to over a stretch of time.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use rusqlite::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{HOUR, History, seconds};
use crate::engine::EventCounts;
use crate::telemetry::Time;

/// Takes the step, start and end of three pieces of time.
const SUMS: &str = "SELECT curve, total(noted), total(ok), total(warning), total(critical),
        total(total), total(bad), total(surplus), total(shortfall), min(time), max(time + step)
    FROM (SELECT * FROM points WHERE step = ? AND time >= ? AND time < ?
        UNION ALL SELECT * FROM points WHERE step = ? AND time >= ? AND time < ?
        UNION ALL SELECT * FROM points WHERE step = ? AND time >= ? AND time < ?)
    GROUP BY curve";

const POOLED_CURVES: &str = "SELECT id, requirement, metric, environment FROM curves WHERE labels = '' ORDER BY id";

const CRITICAL_ALERTS: &str =
    "SELECT requirement, json ->> 'metric', coalesce(json ->> '$.group.environment', ''), count(*)
    FROM happenings WHERE is_alert AND what = 'critical' AND time >= ? AND time < ? GROUP BY 1, 2, 3";

/// By requirement and metric.
pub type ByMetric<T> = BTreeMap<(String, String), Vec<T>>;

/// One metric in one environment, over a stretch of time.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct HistorySummary {
    pub environment: String,
    /// The time in which it had data, be that enough for a verdict or not.
    pub recorded_seconds: f64,
    pub ok_seconds: f64,
    pub warning_seconds: f64,
    pub critical_seconds: f64,
    pub good_events: f64,
    pub total_events: f64,
    #[serde(skip)]
    pub events: EventCounts,
    /// From the first step that holds anything to the last.
    #[serde(skip)]
    pub recorded: Option<Range<Time>>,
}

#[derive(Default)]
pub struct HistoryTotals {
    /// The range that was asked for, widened to the finest steps that are still kept at its ends.
    pub counted: Range<Time>,
    pub summaries: ByMetric<HistorySummary>,
    /// How many opened, by requirement, and then by metric and environment.
    pub critical_alerts: BTreeMap<String, BTreeMap<(String, String), u32>>,
}

impl History {
    /// The whole hours of `range`, and the part of an hour at each end. Each has its step, and may be empty.
    fn pieces(&self, range: &Range<Time>, now: Time) -> [(Duration, Range<Time>); 3] {
        let finest = |time: Time| {
            self.retention.tiers_at(time).find(|(_, kept)| now.since(time) <= *kept).map_or(HOUR, |(step, _)| step)
        };
        let first_hour = range.start.ceil(HOUR);
        let last_hour = range.end.floor(HOUR).max(first_hour);
        let [head, tail] = [range.start, last_hour].map(finest);
        let head_end = range.end.ceil(head).min(first_hour);
        let tail_end = if range.end < first_hour { head_end } else { range.end.ceil(tail) };
        [(head, range.start.floor(head)..head_end), (HOUR, first_hour..last_hour), (tail, last_hour..tail_end)]
    }

    /// What happened at the end of `range` belongs to the next one.
    pub fn totals(&self, range: &Range<Time>, now: Time) -> Result<HistoryTotals> {
        let each = self.retention.step.as_secs_f64();
        let pieces = self.pieces(range, now);
        let counted = pieces[0].1.start..pieces[2].1.end;
        let totals = self.read(|database| {
            let mut totals = HistoryTotals::default();
            let bounds = pieces.map(|(step, piece)| [step.as_secs() as i64, seconds(piece.start), seconds(piece.end)]);
            let mut sums = database.prepare(SUMS)?;
            let mut rows = sums.query(rusqlite::params_from_iter(bounds.concat()))?;
            let mut of_curves = BTreeMap::<i64, _>::new();
            while let Some(row) = rows.next()? {
                let sum = |column: usize| row.get::<_, f64>(column);
                let [total, bad] = [sum(5)?, sum(6)?];
                let summary = HistorySummary {
                    environment: String::new(),
                    recorded_seconds: sum(1)? * each,
                    ok_seconds: sum(2)? * each,
                    warning_seconds: sum(3)? * each,
                    critical_seconds: sum(4)? * each,
                    good_events: (total - bad).min(total).max(0.0),
                    total_events: total,
                    events: EventCounts { total, bad, least_bad: bad - sum(7)?, most_bad: bad + sum(8)? },
                    recorded: Some(Time::from_secs(row.get(9)?)..Time::from_secs(row.get(10)?)),
                };
                of_curves.insert(row.get(0)?, summary);
            }
            let mut curves = database.prepare(POOLED_CURVES)?;
            for curve in curves.query_map([], |row| row.try_into())? {
                let (id, requirement, metric, environment) = curve?;
                if let Some(summary) = of_curves.remove(&id) {
                    totals
                        .summaries
                        .entry((requirement, metric))
                        .or_default()
                        .push(HistorySummary { environment, ..summary });
                }
            }
            let mut alerts = database.prepare(CRITICAL_ALERTS)?;
            let mut rows = alerts.query([seconds(counted.start), seconds(counted.end)])?;
            while let Some(row) = rows.next()? {
                totals.critical_alerts.entry(row.get(0)?).or_default().insert((row.get(1)?, row.get(2)?), row.get(3)?);
            }
            Ok(totals)
        })?;
        Ok(HistoryTotals { counted, ..totals })
    }
}
