//! Whether the requirements have been ok since the fix: by a running monitor, or by a recorded load test.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::cli::client::Address;
use crate::cli::testimony::Testimony;
use crate::cli::{output, replay};
use crate::engine::{Alert, EngineSettings, GateOutcome, OkStreak, RequirementStatus};
use crate::intent::{Completion, Stored, is_judged_as_written};
use crate::objective::Model;
use crate::objective::parse::duration::short_duration;
use crate::requirement::Key;
use crate::stage::Workspace;
use crate::telemetry::Time;
use crate::text::printable;
use crate::workflow::{Project, Verifier, WorkflowState, word};

const CLOCK_SKEW: Duration = Duration::from_mins(1);

pub struct ProductionVerifier<'a> {
    pub project: &'a Project,
    pub workspace: Workspace,
    pub engine: EngineSettings,
    pub monitor: Address,
}

impl Verifier for ProductionVerifier<'_> {
    fn verify(&self, state: &WorkflowState, intent: Option<&Stored>, since: Time) -> Result<Vec<String>> {
        let testimony = Testimony::gather(&self.workspace, &self.monitor)?;
        let witnesses = testimony.witnesses();
        let outcome = intent.map(|it| testimony.judge(it)).transpose()?.flatten();
        let breached = intent.and_then(|it| it.requirement.as_ref()).filter(|key| witnesses.model(key).is_some());
        let mut models = Vec::new();
        for key in BTreeSet::from_iter(state.requirements.iter().chain(breached)) {
            let model = witnesses.model(key).with_context(|| witnesses.compiled.why_not_monitored(key))?;
            let is_refined = intent.is_some_and(|it| witnesses.is_refined(key, it));
            let mut held = state.work.held_to.iter().filter(|it| it.requirement == *key && !is_refined);
            if let Some(change) = held.find_map(|it| it.loosened_in(model)) {
                bail!("{key} asks less than when this workflow began: {change}. That shows no fix, so put it back");
            }
            let live = testimony.verdicts.iter().flatten().filter(|it| it.id == *key).flat_map(|it| &it.metrics);
            if let Some(row) = live.into_iter().find(|it| it.alert > Some(Alert::NoData)) {
                bail!("the monitor has an alert open on {key}: {}", row.message);
            }
            models.push(model);
        }
        let mut evidence = match &testimony.verdicts {
            _ if models.is_empty() => Vec::new(),
            _ if !state.work.recordings.is_empty() => self.by_replay(state, &models, since)?,
            Some(verdicts) => models.iter().map(|it| self.by_monitor(it, verdicts, since)).collect::<Result<_>>()?,
            None => bail!("no monitor answers; name one with --url, or give a load test with --replay"),
        };
        evidence.extend(
            intent.zip(outcome).map(|(intent, it)| format!("The outcome of {} is `{}`.", intent.id(), word(it))),
        );
        Ok(evidence)
    }

    fn judge(&self, intent: &Stored) -> Result<Option<Completion>> {
        intent
            .requirement
            .as_ref()
            .map_or(Ok(None), |_| Testimony::gather(&self.workspace, &self.monitor)?.judge(intent))
    }

    fn show_progress(&self, progress: &str) {
        output::complain(&printable(progress));
    }
}

impl ProductionVerifier<'_> {
    fn by_monitor(&self, model: &Model, verdicts: &[RequirementStatus], since: Time) -> Result<String> {
        let key = &model.key;
        let found =
            verdicts.iter().find(|it| it.id == *key).with_context(|| format!("the monitor does not watch {key}"))?;
        ensure!(
            found.metrics.iter().all(|it| it.alert.is_none()),
            "{key} is {}, and its alert is still open",
            found.state.name()
        );
        let has_row = |name: &str| found.metrics.iter().any(|it| it.name == name);
        ensure!(
            found.metrics.iter().all(|it| model.objective(&it.name).is_none() || is_judged_as_written(model, it))
                && model.objectives.iter().all(|it| it.is_optional || has_row(&it.name)),
            "the monitor holds {key} to less than the file here does"
        );
        self.check_ok_streak(found, since, "the monitor")
    }

    /// Every environment counts, since a load test seldom runs in production.
    fn by_replay(&self, state: &WorkflowState, models: &[&Model], since: Time) -> Result<Vec<String>> {
        let settings = EngineSettings { quiet_environments: Vec::new(), ..self.engine.clone() };
        let recordings: Vec<_> = state.work.recordings.iter().map(|path| self.project.root.join(path)).collect();
        let (engine, ..) = replay::judge(&recordings, models.iter().copied().cloned().collect(), settings, None)?;
        let gates = engine.gates();
        let verify_one = |key: &Key| {
            let found = engine.status_of(key).with_context(|| format!("the load test has no data for {key}"))?;
            if let Some(gate) = gates.iter().find(|gate| gate.requirement == *key && gate.outcome != GateOutcome::Met) {
                bail!("in the load test, {} of {key} {}", gate.metric, replay::failure(gate).unwrap_or_default());
            }
            if let Some(OkStreak { until, .. }) = found.ok {
                ensure!(until > since, "the load test ended before the code passed its gate, at {since}; run it again");
                ensure!(until < crate::clock::now() + CLOCK_SKEW, "the load test ends in the future, at {until}");
            }
            self.check_ok_streak(&found, since, "a load test")
        };
        models.iter().map(|it| verify_one(&it.key)).collect()
    }

    /// Time before `since` says nothing of the fix.
    fn check_ok_streak(&self, status: &RequirementStatus, since: Time, source: &str) -> Result<String> {
        let key = &status.id;
        let wanted = short_duration(self.project.ok_for);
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
            until.since(from) >= self.project.ok_for,
            "{key} has been ok for {so_far} since the fix, and must be for {wanted}"
        );
        let limits = status.metrics.iter().map(|it| format!("{} {} over {}", it.name, it.threshold, it.window));
        let limits = Vec::from_iter(BTreeSet::from_iter(limits)).join("; ");
        Ok(format!("By {source}, {key} was certainly ok ({limits}) from {from} to {until}; {wanted} were asked for."))
    }
}
