//! The alerts that the history holds: as a log, and as stretches of time.

use std::collections::BTreeMap;
use std::ops::Range;

use rusqlite::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::{History, HistoryEvent, json_of, seconds};
use crate::engine::Alert;
use crate::telemetry::{Labels, Time};

const ALERTS: [Alert; 3] = [Alert::NoData, Alert::Warning, Alert::Critical];

/// Which of a requirement's alerts are meant.
#[derive(Clone, Copy, Default)]
pub struct EventFilter<'a> {
    pub requirement: &'a str,
    /// Only one metric's one group.
    pub group: Option<(&'a str, &'a Labels)>,
}

/// A stretch of time in which the worst open alert of a metric and environment was the same.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct AlertPeriod {
    pub metric: String,
    pub environment: String,
    pub alert: Alert,
    pub from: Time,
    pub to: Time,
}

impl History {
    /// The newest first, and of them only `wanted`. A requirement's changes of alerts go on before `range`, since they say
    /// what was open at its start. A group has no deliveries, since one may be of several groups.
    pub fn happenings(
        &self,
        filter: EventFilter<'_>,
        range: &Range<Time>,
        wanted: Range<u32>,
    ) -> Result<Vec<HistoryEvent>> {
        let (metric, labels) = filter.group.map(|(metric, group)| (metric, json_of(group))).unzip();
        let select = "SELECT json FROM happenings WHERE requirement = ?1 AND time <= ?3
            AND time >= iif(?4 IS NULL, 0, ?2) AND (is_alert OR time >= ?2)
            AND (?4 IS NULL OR (is_alert AND instr(json, ?5) AND json ->> 'metric' = ?4 AND json -> 'group' = ?5))
            ORDER BY time DESC, rowid DESC LIMIT ?6 OFFSET ?7";
        let (from, to, count) = (seconds(range.start), seconds(range.end), wanted.end - wanted.start);
        self.read(|database| {
            let mut select = database.prepare(select)?;
            let parameters = (filter.requirement, from, to, metric, labels, count, wanted.start);
            let rows = select.query_map(parameters, |row| row.get::<_, String>(0))?;
            Ok(rows.collect::<Result<Vec<_>>>()?.iter().filter_map(|json| serde_json::from_str(json).ok()).collect())
        })
    }

    /// Of the alerts that touch `range`. The history learns of one when it ends, so `open` gives the others.
    pub fn periods(
        &self,
        filter: EventFilter<'_>,
        range: &Range<Time>,
        open: Vec<AlertPeriod>,
    ) -> Result<Vec<AlertPeriod>> {
        let (metric, labels) = filter.group.map(|(metric, group)| (metric, json_of(group))).unzip();
        let select = "SELECT metric, environment, alert, since, until FROM periods
            WHERE requirement = ?1 AND until >= ?2 AND since <= ?3 AND (?4 IS NULL OR (metric = ?4 AND labels = ?5))";
        let over: Vec<_> = self.read(|database| {
            let mut select = database.prepare(select)?;
            let parameters = (filter.requirement, range.start.nanos(), range.end.nanos(), metric, labels);
            let rows = select.query_map(parameters, |row| {
                let name = row.get_ref(2)?.as_str()?;
                let alert = ALERTS.into_iter().find(|it| it.name() == name).unwrap_or(Alert::NoData);
                let [from, to] = [row.get(3)?, row.get(4)?].map(Time::from_nanos);
                Ok(AlertPeriod { metric: row.get(0)?, environment: row.get(1)?, alert, from, to })
            })?;
            rows.collect()
        })?;
        Ok(without_overlaps(over.into_iter().chain(open.into_iter().filter(|it| it.from <= range.end))))
    }
}

/// Where several are open at once, the worst counts.
fn without_overlaps(periods: impl Iterator<Item = AlertPeriod>) -> Vec<AlertPeriod> {
    let mut changes = BTreeMap::<_, Vec<_>>::new();
    for AlertPeriod { metric, environment, alert, from, to } in periods {
        changes.entry((metric, environment)).or_default().extend([(from, alert, 1), (to.max(from), alert, -1)]);
    }
    let mut merged = Vec::new();
    for ((metric, environment), mut changes) in changes {
        changes.sort_unstable();
        let (mut counts, mut worst) = ([0; ALERTS.len()], None);
        for together in changes.chunk_by(|a, b| a.0 == b.0) {
            together.iter().for_each(|(_, alert, change)| counts[*alert as usize] += change);
            let (time, present) = (together[0].0, ALERTS.into_iter().rfind(|it| counts[*it as usize] > 0));
            if present != worst.map(|(alert, _)| alert)
                && let Some((alert, from)) = std::mem::replace(&mut worst, present.map(|alert| (alert, time)))
            {
                merged.push(AlertPeriod {
                    metric: metric.clone(),
                    environment: environment.clone(),
                    alert,
                    from,
                    to: time,
                });
            }
        }
    }
    merged
}
