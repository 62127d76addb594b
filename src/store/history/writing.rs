//! Each value goes into all resolutions at once, so nothing has to be rolled up later.

use std::path::PathBuf;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use hashbrown::HashMap;
use rusqlite::{Connection, ErrorCode, Result, Transaction, params};

use super::{
    FIVE_MINUTES, HOUR, HistoryEvent, HistoryWrite, PreviousAlert, Retention, VERSION, json_of, seconds, version,
};
use crate::engine::{EventCounts, HistoryKey, HistoryPoint, State};
use crate::telemetry::{Time, environment_of};

/// Points lie in the order of time, so that a step of all curves is written to a few pages.
const SCHEMA: &str = "
    PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -256;
    CREATE TABLE IF NOT EXISTS curves (id INTEGER PRIMARY KEY, requirement TEXT, metric TEXT, environment TEXT, unit TEXT,
        UNIQUE (requirement, metric, environment, unit));
    CREATE TABLE IF NOT EXISTS points (step INTEGER, time INTEGER, curve INTEGER, measured INTEGER, sum REAL, low REAL, high REAL,
        total REAL, bad REAL, ok INTEGER, warning INTEGER, critical INTEGER, budget REAL,
        PRIMARY KEY (step, time, curve)) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS happenings (requirement TEXT, time INTEGER, is_alert INTEGER, what TEXT, json TEXT);
    CREATE INDEX IF NOT EXISTS happenings_of ON happenings (requirement, time);
    CREATE INDEX IF NOT EXISTS happenings_at ON happenings (time);
    CREATE TABLE IF NOT EXISTS late (noted INTEGER, time INTEGER, curve INTEGER, total REAL, bad REAL)";

/// From the tables above, which are version 1.
const MIGRATIONS: [&str; VERSION - 1] = [TO_VERSION_2, TO_VERSION_3];

/// `surplus` and `shortfall` are by how much `bad` may be too high and too low. `noted` counts the finest steps that had data.
const TO_VERSION_2: &str = "BEGIN;
    ALTER TABLE points ADD surplus REAL DEFAULT 0; ALTER TABLE points ADD shortfall REAL DEFAULT 0;
    ALTER TABLE points ADD noted INTEGER;
    ALTER TABLE late ADD surplus REAL DEFAULT 0; ALTER TABLE late ADD shortfall REAL DEFAULT 0;
    UPDATE points SET noted = max(measured, ok + warning + critical);
    PRAGMA user_version = 2; COMMIT";

/// An older point has no extremes, and its mean stands in. A curve's `labels` are its group's in JSON, or empty
/// if it is of a whole environment. `periods` holds the alerts that are over, with times in nanoseconds.
const TO_VERSION_3: &str = "BEGIN;
    ALTER TABLE points ADD least REAL; ALTER TABLE points ADD most REAL;
    ALTER TABLE curves RENAME TO old_curves;
    CREATE TABLE curves (id INTEGER PRIMARY KEY, requirement TEXT, metric TEXT, environment TEXT, unit TEXT, labels TEXT,
        used INTEGER, UNIQUE (requirement, labels, metric, environment, unit));
    INSERT INTO curves SELECT *, '', NULL FROM old_curves; DROP TABLE old_curves;
    CREATE TABLE periods (requirement TEXT, metric TEXT, environment TEXT, labels TEXT, alert TEXT, since INTEGER, until INTEGER);
    CREATE INDEX periods_of ON periods (requirement, until);
    INSERT INTO periods SELECT * FROM (
        SELECT requirement, json ->> 'metric', coalesce(json ->> '$.group.environment', ''), json -> 'group', what, time * 1000000000,
            lead(time * 1000000000) OVER (PARTITION BY requirement, json ->> 'metric', json -> 'group' ORDER BY time, rowid) AS until
        FROM happenings WHERE is_alert AND json_valid(json))
        WHERE what IN ('warning', 'critical', 'no_data') AND until NOT NULL;
    PRAGMA user_version = 3; COMMIT";

/// A bound that is absent is infinite, and a point without a value has them the wrong way round.
const ADD_POINT: &str = "INSERT INTO points (step, time, curve, measured, sum, low, high, total, bad, ok, warning, critical,
    budget, surplus, shortfall, noted, least, most) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
    least = coalesce(min(coalesce(least, sum / measured), excluded.least), least, excluded.least),
    most = coalesce(max(coalesce(most, sum / measured), excluded.most), most, excluded.most),
    surplus = surplus + excluded.surplus, shortfall = shortfall + excluded.shortfall, noted = noted + excluded.noted,
    measured = measured + excluded.measured, sum = sum + excluded.sum, low = min(low, excluded.low), high = max(high, excluded.high),
    total = total + excluded.total, bad = bad + excluded.bad, budget = coalesce(excluded.budget, budget),
    ok = ok + excluded.ok, warning = warning + excluded.warning, critical = critical + excluded.critical";

/// The events that were noted after a time: those that came late for an earlier point, and those of later points.
/// `?2` is the finest resolution.
const NOTED_AFTER: &str =
    "SELECT time, curve, total, bad, surplus, shortfall FROM late WHERE noted > ?4 AND time / ?2 * ?2 <= ?3
    UNION ALL SELECT time, curve, total, bad, surplus, shortfall FROM points WHERE step = ?2 AND time > ?3";
/// Late events are listed for longer than a checkpoint can be old.
const LATE_LISTED_FOR: Duration = Duration::from_secs(3600);

pub struct HistoryWriter {
    path: PathBuf,
    retention: Retention,
    curves: HashMap<HistoryKey, i64>,
    pruned_at: Time,
}

impl HistoryWriter {
    pub fn new(path: PathBuf, retention: Retention) -> Self {
        Self { path, retention, curves: HashMap::new(), pruned_at: Time::MIN }
    }

    pub fn run(mut self, entries: &Receiver<HistoryWrite>) {
        let mut database = None;
        let mut has_failed = false;
        while let Ok(first) = entries.recv() {
            let batch: Vec<_> = std::iter::once(first).chain(entries.try_iter().take(super::MAX_WAITING)).collect();
            // Somebody may have cleaned the folder away.
            let written = database
                .take()
                .filter(|_| self.path.exists())
                .map_or_else(|| self.connect(), Ok)
                .and_then(|mut open: Connection| self.write(&mut open, &batch).map(|()| database = Some(open)));
            if let (Err(error), false) = (&written, std::mem::replace(&mut has_failed, written.is_err())) {
                tracing::warn!(%error, "the history can't be written, and will have a gap");
            }
            if written.is_err_and(|error| {
                matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
            }) {
                let _is_tried_again = std::fs::rename(&self.path, self.path.with_extension("damaged"));
            }
            for entry in &batch {
                let HistoryWrite::Flush(done) = entry else { continue };
                let _asker_has_left = done.send(());
            }
        }
    }

    fn connect(&mut self) -> Result<Connection> {
        self.curves.clear();
        let database = Connection::open(&self.path)?;
        database.execute_batch(SCHEMA)?;
        // Version 1 was released with and without it.
        if !database.column_exists(None, "points", "budget")? {
            database.execute_batch("ALTER TABLE points ADD budget REAL")?;
        }
        for migration in MIGRATIONS.iter().skip(version(&database)? - 1) {
            database.execute_batch(migration)?;
        }
        Ok(database)
    }

    fn write(&mut self, database: &mut Connection, batch: &[HistoryWrite]) -> Result<()> {
        let transaction = database.transaction()?;
        for entry in batch {
            match entry {
                HistoryWrite::Points(time, points) => {
                    points.iter().try_for_each(|point| self.add(&transaction, *time, point))?;
                    self.prune(&transaction, *time)?;
                }
                HistoryWrite::Event(event) => add_event(&transaction, event)?,
                HistoryWrite::ForgetEventsAfter(time) => self.forget_events_after(&transaction, *time)?,
                HistoryWrite::Flush(_) => {}
            }
        }
        transaction.commit()
    }

    fn forget_events_after(&self, transaction: &Transaction<'_>, time: Time) -> Result<()> {
        let forget = format!(
            "UPDATE points SET total = max(points.total - later.total, 0), bad = max(points.bad - later.bad, 0),
                surplus = max(points.surplus - later.surplus, 0), shortfall = max(points.shortfall - later.shortfall, 0)
            FROM (SELECT time / ?1 * ?1 AS time, curve, sum(total) AS total, sum(bad) AS bad,
                sum(surplus) AS surplus, sum(shortfall) AS shortfall FROM ({NOTED_AFTER}) GROUP BY 1, 2) AS later
            WHERE points.step = ?1 AND points.time = later.time AND points.curve = later.curve"
        );
        let steps = self.retention.all_tiers().map(|(step, _)| step.as_secs() as i64);
        for step in steps.into_iter().rev() {
            transaction.execute(&forget, [step, steps[0], seconds(time), time.nanos()])?;
        }
        transaction.execute("DELETE FROM late WHERE noted > ?", [time.nanos()]).map(drop)
    }

    fn add(&mut self, transaction: &Transaction<'_>, now: Time, point: &HistoryPoint) -> Result<()> {
        let curve = match self.curves.get(&point.key) {
            Some(id) => *id,
            None => {
                let HistoryKey { requirement, metric, environment, unit, group } = &point.key;
                let find = "INSERT INTO curves VALUES (NULL, ?, ?, ?, ?, ?, ?)
                    ON CONFLICT DO UPDATE SET used = excluded.used RETURNING id";
                let labels = group.as_ref().map(json_of).unwrap_or_default();
                let curve = (requirement, metric, environment, unit, labels, seconds(now));
                let id = transaction.prepare_cached(find)?.query_row(curve, |row| row.get(0))?;
                *self.curves.entry(point.key.clone()).or_insert(id)
            }
        };
        let EventCounts { total, bad, least_bad, most_bad } = point.events;
        let [surplus, shortfall] = [bad - least_bad, most_bad - bad];
        if let Some(time) = point.time.filter(|_| !point.events.is_empty()) {
            let row = (now.nanos(), seconds(time), curve, total, bad, surplus, shortfall);
            transaction.prepare_cached("INSERT INTO late VALUES (?, ?, ?, ?, ?, ?, ?)")?.execute(row)?;
        }
        let [value, low, high] =
            point.value.map_or([0.0, f64::INFINITY, f64::NEG_INFINITY], |it| [it.last, it.low, it.high]);
        let [ok, warning, critical] = [State::Ok, State::Warning, State::Critical].map(|state| point.state == state);
        let mut add = transaction.prepare_cached(ADD_POINT)?;
        let time = point.time.unwrap_or(now);
        self.retention.tiers_at(time).try_for_each(|(step, _)| {
            let time = seconds(time.floor(step));
            add.execute(params![
                step.as_secs() as i64,
                time,
                curve,
                point.value.is_some(),
                value,
                low,
                high,
                total,
                bad,
                ok,
                warning,
                critical,
                point.budget,
                surplus,
                shortfall,
                point.time.is_none(),
                point.value.map(|it| it.least),
                point.value.map(|it| it.most)
            ])
            .map(drop)
        })
    }

    fn prune(&mut self, transaction: &Transaction<'_>, now: Time) -> Result<()> {
        if now.since(self.pruned_at) < FIVE_MINUTES {
            return Ok(());
        }
        self.pruned_at = now;
        for (step, kept) in self.retention.all_tiers() {
            transaction.execute(
                "DELETE FROM points WHERE step = ? AND time < ?",
                (step.as_secs() as i64, seconds(now - kept - step)),
            )?;
        }
        transaction.execute("DELETE FROM late WHERE noted < ?", [(now - LATE_LISTED_FOR).nanos()])?;
        let oldest = now - self.retention.keep;
        transaction.execute("DELETE FROM periods WHERE until < ?", [oldest.nanos()])?;
        // Groups come and go. A curve that is still in use says so again at its next point.
        self.curves.clear();
        transaction.execute("DELETE FROM curves WHERE labels != '' AND used < ?", [seconds(oldest - HOUR * 2)])?;
        transaction.execute("DELETE FROM happenings WHERE time < ?", [seconds(oldest)]).map(drop)
    }
}

fn add_event(transaction: &Transaction<'_>, event: &HistoryEvent) -> Result<()> {
    let HistoryEvent { requirement, metric, group, time, .. } = event;
    if let Some(PreviousAlert { alert, since }) = event.previous {
        let environment = environment_of(group);
        let period = (requirement, metric, environment, json_of(group), alert.name(), since.nanos(), time.nanos());
        transaction.prepare_cached("INSERT INTO periods VALUES (?, ?, ?, ?, ?, ?, ?)")?.execute(period)?;
    }
    let json = serde_json::json!(event);
    let row = (requirement, seconds(*time), event.receiver.is_none(), json["what"].as_str(), json.to_string());
    transaction.prepare_cached("INSERT INTO happenings VALUES (?, ?, ?, ?, ?)")?.execute(row).map(drop)
}
