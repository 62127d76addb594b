//! Whether the breached requirements are ok again: by a running monitor, or by a recorded load test.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::limits;
use crate::cli::client::Address;
use crate::cli::{output, replay};
use crate::config::Config;
use crate::engine::{EngineSettings, GateOutcome, OkStreak, RequirementStatus};
use crate::objective::parse::duration::short_duration;
use crate::requirement::Key;
use crate::telemetry::Time;
use crate::text::printable;
use crate::workflow::{Verification, Verifier, WorkflowState};

const CLOCK_SKEW: Duration = Duration::from_mins(1);

pub struct ProductionVerifier {
    pub config: Config,
    pub root: PathBuf,
    pub requirements: PathBuf,
    pub monitor: Address,
    pub ok_for: Duration,
}

impl Verifier for ProductionVerifier {
    fn verify(&self, state: &WorkflowState, since: Time) -> Result<Vec<Verification>, String> {
        let verified =
            if state.work.recordings.is_empty() { self.by_monitor(state, since) } else { self.by_replay(state, since) };
        verified.map_err(|error| format!("{error:#}"))
    }

    fn show_progress(&self, progress: &str) {
        output::complain(&printable(progress));
    }
}

impl ProductionVerifier {
    fn by_monitor(&self, state: &WorkflowState, since: Time) -> Result<Vec<Verification>> {
        let status = self
            .monitor
            .status()
            .context("no monitor can be asked; name one with --url, or give a load test with --replay")?;
        let verify_one = |key: &Key| {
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
            self.check_ok_streak(state, found, since, "the monitor")
        };
        state.requirements.iter().map(verify_one).collect()
    }

    /// Every environment counts, since a load test seldom runs in production.
    fn by_replay(&self, state: &WorkflowState, since: Time) -> Result<Vec<Verification>> {
        let mut models = replay::models(&crate::cli::load(&self.requirements)?, &self.requirements)?;
        models.retain(|model| state.requirements.contains(&model.key));
        let settings = EngineSettings { quiet_environments: Vec::new(), ..self.config.engine.clone() };
        let recordings: Vec<_> = state.work.recordings.iter().map(|path| self.root.join(path)).collect();
        let (engine, ..) = replay::judge(&recordings, models, settings, None)?;
        let statuses = engine.status();
        let gates = engine.gates();
        let verify_one = |key: &Key| {
            let found = statuses.iter().find(|it| it.id == *key).with_context(|| format!("{key} is not monitored"))?;
            if let Some(gate) = gates.iter().find(|gate| gate.requirement == *key && gate.outcome != GateOutcome::Met) {
                bail!("in the load test, {} of {key} {}", gate.metric, replay::failure(gate).unwrap_or_default());
            }
            if let Some(OkStreak { until, .. }) = found.ok {
                ensure!(until > since, "the load test ended before the code passed its gate, at {since}; run it again");
                ensure!(until < crate::clock::now() + CLOCK_SKEW, "the load test ends in the future, at {until}");
            }
            self.check_ok_streak(state, found, since, "a load test")
        };
        state.requirements.iter().map(verify_one).collect()
    }

    /// Time before `since` says nothing of the fix.
    fn check_ok_streak(
        &self,
        state: &WorkflowState,
        status: &RequirementStatus,
        since: Time,
        source: &str,
    ) -> Result<Verification> {
        let key = &status.id;
        let wanted = short_duration(self.ok_for);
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
        let recorded = state.work.limits.iter().filter(|it| it.requirement == *key);
        let doubts = recorded.map(|limit| limits::compare(limit, status)).collect::<Result<Vec<_>>>()?.concat();
        let limits = limits::in_words(status);
        let evidence =
            format!("By {source}, {key} was certainly ok ({limits}) from {from} to {until}; {wanted} were asked for.");
        Ok(Verification { evidence, doubts })
    }
}
