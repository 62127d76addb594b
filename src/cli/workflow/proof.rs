//! Whether the breached requirements are well again: by a running monitor, or by a recorded load test.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::cli::client::Address;
use crate::cli::{output, replay};
use crate::engine::wording::printable;
use crate::engine::{Outcome, RequirementStatus, Settings};
use crate::objective::prose::short_duration;
use crate::requirement::Key;
use crate::server::{Config, Status};
use crate::telemetry::Time;
use crate::workflow::{State, Witness};

pub struct Production {
    pub config: Config,
    pub requirements: std::path::PathBuf,
    pub monitor: Address,
    pub ok_for: Duration,
}

impl Witness for Production {
    fn testify(&self, state: &State, since: Time) -> Result<Vec<String>, String> {
        let testimony = if state.work.recordings.is_empty() {
            self.by_monitor(&state.requirements, since)
        } else {
            self.by_replay(state)
        };
        testimony.map_err(|error| format!("{error:#}"))
    }

    fn tell(&self, progress: &str) {
        output::complain(&printable(progress));
    }
}

impl Production {
    fn by_monitor(&self, keys: &[Key], since: Time) -> Result<Vec<String>> {
        let reply = self
            .monitor
            .get("/api/v1/status")
            .context("no monitor can be asked; name one with --url, or give a load test with --replay")?;
        let status: Status = serde_json::from_value(reply).context("the reply is not a monitor's status")?;
        let well = |key: &Key| {
            let found = status
                .requirements
                .iter()
                .find(|it| it.id == *key)
                .with_context(|| format!("the monitor does not watch {key}"))?;
            ensure!(
                found.metrics.iter().all(|it| it.alert.is_none()),
                "{key} is {}, and its alert is still open",
                found.state.name()
            );
            self.is_well(found, since, "the monitor")
        };
        keys.iter().map(well).collect()
    }

    /// Every environment counts, since a load test seldom runs in production.
    fn by_replay(&self, state: &State) -> Result<Vec<String>> {
        let mut models = replay::models(&crate::cli::load(&self.requirements)?, &self.requirements)?;
        models.retain(|model| state.requirements.contains(&model.key));
        let settings = Settings { quiet_environments: Vec::new(), ..self.config.engine.clone() };
        let (engine, ..) = replay::judge(&state.work.recordings, models, settings, None)?;
        let (statuses, gates) = (engine.status(), engine.gates());
        let well = |key: &Key| {
            let found = statuses.iter().find(|it| it.id == *key).with_context(|| format!("{key} is not monitored"))?;
            let unmet = gates.iter().find(|gate| gate.requirement == *key && gate.outcome != Outcome::Met);
            unmet.map_or(Ok(()), |gate| {
                Err(anyhow::anyhow!(
                    "in the load test, {} of {key} {}",
                    gate.metric,
                    replay::failure(gate).unwrap_or_default()
                ))
            })?;
            ensure!(
                found.ok.is_none_or(|ok| ok.until > state.started_at),
                "the load test is older than this workflow, so it can't show the fix"
            );
            self.is_well(found, state.started_at, "a load test")
        };
        state.requirements.iter().map(well).collect()
    }

    /// Time before `since` says nothing of the fix.
    fn is_well(&self, status: &RequirementStatus, since: Time, witness: &str) -> Result<String> {
        let (key, wanted) = (&status.id, short_duration(self.ok_for));
        let ok = status.ok.with_context(|| {
            let worst = status.metrics.iter().max_by_key(|it| (!it.quiet, it.state, !it.certain));
            format!(
                "{key} is not certainly ok, with data: {}",
                worst.map_or("", |it| if it.quiet { "only quiet environments report" } else { &it.message })
            )
        })?;
        let [from, until] = [ok.since.max(since), ok.until].map(|time| time.floor(Duration::from_secs(1)));
        let so_far = short_duration(until.since(from));
        ensure!(
            until.since(from) >= self.ok_for,
            "{key} has been ok for {so_far} since the fix, and must be for {wanted}"
        );
        Ok(format!("By {witness}, {key} was certainly ok from {from} to {until}; {wanted} were asked for."))
    }
}
