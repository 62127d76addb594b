//! The engine on a virtual clock, which is evaluated on each whole second.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::merge::{Due, Merged};
use super::recording::Recording;
use crate::cli::output;
use crate::engine::{AlertTransitions, DropReason, Engine, EngineSettings};
use crate::objective::Model;
use crate::telemetry::Time;

const TICK: Duration = Duration::from_secs(1);

pub struct Driver {
    pub engine: Engine,
    /// All that the engine has said.
    pub transitions: Vec<AlertTransitions>,
    pub start: Time,
    samples: Merged,
    /// The next evaluation.
    tick: Time,
    last_sample: Time,
    idle_horizon: Duration,
    has_warned: bool,
}

impl Driver {
    /// The clock starts at the first sample, and no later than `latest_start`.
    pub fn new(
        recordings: Vec<Recording>,
        models: Vec<Model>,
        settings: EngineSettings,
        latest_start: Option<Time>,
    ) -> Result<Self> {
        let samples = Merged::new(recordings)?;
        let start = samples.next_time().into_iter().chain(latest_start).min().unwrap_or_default();
        let engine = Engine::new(models, settings, start);
        Ok(Self {
            idle_horizon: engine.idle_horizon(),
            engine,
            transitions: Vec::new(),
            start,
            samples,
            tick: start.ceil(TICK),
            last_sample: start,
            has_warned: false,
        })
    }

    /// Evaluates once more on the way to `time`, as a running monitor would. Returns false once it has been there.
    pub fn step_toward(&mut self, time: Time) -> Result<bool> {
        if self.tick > time {
            return Ok(false);
        }
        let due = self.take_due(Some(time))?;
        self.ingest(&due, self.tick)?;
        self.evaluate();
        Ok(true)
    }

    /// Runs to `until`, or else to the last sample, and has everything judged there.
    pub fn finish(&mut self, until: Option<Time>) -> Result<()> {
        loop {
            let due = self.take_due(until)?;
            let end = until.or(self.samples.next_time().is_none().then_some(self.last_sample));
            let end = end.filter(|end| *end <= self.tick);
            self.ingest(&due, end.unwrap_or(self.tick))?;
            if let Some(end) = end {
                self.transitions.extend(self.engine.conclude(end));
                return Ok(());
            }
            self.evaluate();
        }
    }

    /// Skips the time in which nothing can change any more, and takes the samples up to the next evaluation.
    fn take_due(&mut self, until: Option<Time>) -> Result<Due> {
        if self.tick.since(self.last_sample) > self.idle_horizon
            && let Some(next) = self.samples.next_time().into_iter().chain(until).min()
        {
            self.tick = self.tick.max(next.ceil(TICK));
        }
        let due = self.samples.take_until(self.tick.min(until.unwrap_or(Time::MAX)))?;
        let times = due.samples().map(|sample| sample.time()).filter(|time| *time <= self.tick);
        self.last_sample = times.fold(self.last_sample, Time::max);
        Ok(due)
    }

    fn ingest(&mut self, due: &Due, now: Time) -> Result<()> {
        let stats = self.engine.ingest_samples(due.samples(), now);
        ensure!(
            stats.counts.dropped(DropReason::Late) == 0,
            "near {}, a file goes back in time by more than a window; sort it, or give its parts as separate files",
            self.tick
        );
        if !self.has_warned
            && let Some((_, why)) = stats.refusal()
        {
            self.has_warned = true;
            output::complain(&format!("warning: {why}"));
        }
        Ok(())
    }

    fn evaluate(&mut self) {
        self.transitions.extend(self.engine.evaluate(self.tick));
        self.tick = self.tick + TICK;
    }
}
