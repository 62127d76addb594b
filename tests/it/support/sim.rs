//! The engine on a virtual clock, fed through the real decoders.

use homeostat::engine::{
    AlertTransitions, Diagnosis, Engine, EngineSettings, GateOutcome, MetricStatus, SampleCounts, State,
};
use homeostat::telemetry::exposition::{self, ExpositionFormat, Timing};
use homeostat::telemetry::{Batch, Protocol, Replaced, Time};

use super::wire::{Msg, write_request};
use super::{Disk, EPOCH, KEY, Pt, at, batch, compile, file, metric};
use homeostat::telemetry::remote_write::{self, Version};

pub struct Sim {
    pub engine: Engine,
    pub transitions: Vec<AlertTransitions>,
    /// The seconds between evaluations.
    pub stride: u32,
    pub disk: Disk,
    second: u32,
}

/// A scrape of a target that is tagged with the usual key.
pub fn scraped(instance: &str, text: &str, time: Time) -> Batch {
    let mut batch = Batch::new(Protocol::Scrape);
    batch.label("requirement", KEY);
    batch.label("instance", instance);
    let origin = batch.sender("");
    batch.replace(origin, Replaced::All);
    exposition::decode(text.as_bytes(), ExpositionFormat::Text, Timing::Scraped(time), &mut batch, origin).unwrap();
    batch
}

impl Sim {
    /// One metric, from a line such as `load < 100 jobs`.
    pub fn of(line: &str) -> Self {
        Self::with(line, "", "")
    }

    pub fn with(line: &str, in_metric: &str, in_target_state: &str) -> Self {
        Self::load(&file(&[metric(line, in_metric)], in_target_state), EngineSettings::default())
    }

    /// `telemetry` is what stands between the braces of that block.
    #[track_caller]
    pub fn fed(line: &str, telemetry: &str) -> Self {
        Self::with(line, &format!("telemetry: {{{telemetry}}}"), "")
    }

    #[track_caller]
    pub fn load(text: &str, settings: EngineSettings) -> Self {
        let compiled = compile(text);
        assert_eq!(compiled.errors().map(ToString::to_string).collect::<Vec<_>>(), [""; 0]);
        let mut sim = Self {
            engine: Engine::new(compiled.models, settings, at(0.0)),
            transitions: Vec::new(),
            stride: 1,
            disk: Disk::default(),
            second: 0,
        };
        sim.evaluate();
        sim
    }

    /// Carries on with another version of the file.
    #[track_caller]
    pub fn reload(&mut self, metrics: &[String], in_target_state: &str) -> &mut Self {
        let compiled = compile(&file(metrics, in_target_state));
        assert_eq!(compiled.errors().count(), 0);
        self.transitions.extend(self.engine.reload(compiled.models, self.now()));
        self
    }

    pub fn now(&self) -> Time {
        at(self.second.into())
    }

    /// Evaluates up to and including `second`.
    pub fn run_to(&mut self, second: u32) -> &mut Self {
        while self.second < second {
            self.second = second.min(self.second + self.stride);
            self.evaluate();
        }
        self
    }

    /// Moves the clock as if the monitor had been suspended.
    pub fn jump_to(&mut self, second: u32) -> &mut Self {
        self.second = second;
        self
    }

    /// From now on, it is saved as a server saves it, but for checkpoints.
    pub fn saved(mut self) -> Self {
        self.engine.start_journal();
        self.disk.checkpoint(&mut self.engine, false);
        self
    }

    pub fn checkpoint(&mut self) -> Vec<String> {
        self.disk.checkpoint(&mut self.engine, false)
    }

    /// Stops it in good order, and starts it again at `second`.
    pub fn restart_at(&mut self, second: u32) -> &mut Self {
        self.disk.checkpoint(&mut self.engine, true);
        self.crash_until(second)
    }

    pub fn crash_until(&mut self, second: u32) -> &mut Self {
        assert_eq!(self.disk.restart(&mut self.engine, at(second.into())).unreadable, [""; 0]);
        self.jump_to(second)
    }

    /// Runs to `second`, where the points arrive just before the evaluation.
    pub fn send(&mut self, second: u32, points: impl IntoIterator<Item = Pt>) -> &mut Self {
        self.deliver(second, &batch(points, at(second.into())))
    }

    /// Sends at each of `seconds`.
    pub fn every<P: IntoIterator<Item = Pt>>(
        &mut self,
        seconds: impl IntoIterator<Item = u32>,
        mut points: impl FnMut(u32) -> P,
    ) -> &mut Self {
        for second in seconds {
            self.send(second, points(second));
        }
        self
    }

    pub fn scrape(&mut self, second: u32, instance: &str, text: &str) -> &mut Self {
        self.deliver(second, &scraped(instance, text, at(second.into())))
    }

    pub fn push(&mut self, second: u32, job: &str, text: &str) -> &mut Self {
        let mut batch = Batch::new(Protocol::Push);
        batch.label("requirement", KEY);
        batch.label("job", job);
        let scope = batch.sender("push");
        batch.replace(scope, Replaced::All);
        let timing = Timing::Pushed(at(second.into()));
        exposition::decode(text.as_bytes(), ExpositionFormat::Text, timing, &mut batch, scope).unwrap();
        self.deliver(second, &batch)
    }

    /// A remote write 1.0 request.
    pub fn write(&mut self, second: u32, series: impl IntoIterator<Item = Msg>) -> &mut Self {
        self.deliver(
            second,
            &remote_write::decode(&write_request(series).0, Version::One, Protocol::RemoteWrite).unwrap(),
        )
    }

    /// Of the first metric. The usual key and the next one are defined.
    pub fn diagnosis(&self) -> Diagnosis {
        let is_defined = |tag: &str| [KEY, "REQ-NFR-PERF-002"].contains(&tag);
        self.engine.diagnose(&self.engine.models()[0].key, &is_defined).unwrap().1.remove(0)
    }

    pub fn deliver(&mut self, second: u32, batch: &Batch) -> &mut Self {
        assert!(second >= self.second, "the clock is already past {second}");
        self.run_to(second.saturating_sub(self.stride)).jump_to(second);
        self.engine.ingest(batch, self.now());
        self.evaluate();
        self
    }

    fn evaluate(&mut self) {
        let transitions = self.engine.evaluate(self.now());
        self.disk.note(&mut self.engine, &transitions);
        self.transitions.extend(transitions);
    }

    pub fn rows(&self) -> Vec<MetricStatus> {
        self.engine.status().into_iter().flat_map(|requirement| requirement.metrics).collect()
    }

    /// The one row that there must be.
    #[track_caller]
    pub fn row(&self) -> MetricStatus {
        let mut rows = self.rows();
        assert_eq!(rows.len(), 1, "{rows:#?}");
        rows.remove(0)
    }

    #[track_caller]
    pub fn value(&self) -> Option<f64> {
        self.row().value
    }

    #[track_caller]
    pub fn state(&self) -> State {
        self.row().state
    }

    /// Each row's label values and state.
    pub fn groups(&self) -> Vec<(String, State)> {
        self.rows().into_iter().map(|row| (row.group.into_values().collect::<Vec<_>>().join(","), row.state)).collect()
    }

    /// Each row's label values and value.
    pub fn values(&self) -> Vec<(String, Option<f64>)> {
        self.groups().into_iter().zip(self.rows()).map(|((group, _), row)| (group, row.value)).collect()
    }

    /// Each change of alert, and its second.
    pub fn alerts(&self) -> Vec<(i64, &'static str)> {
        let second = |transitions: &AlertTransitions| transitions.time.timestamp().as_second() - EPOCH;
        let changes = self.transitions.iter().flat_map(|transitions| {
            transitions.events.iter().map(move |event| (second(transitions), event.change.name()))
        });
        changes.filter_map(|(second, name)| Some((second, name?))).collect()
    }

    pub fn outcome(&self) -> GateOutcome {
        self.engine.gates()[0].outcome
    }

    pub fn counts(&self) -> &SampleCounts {
        self.engine.counts()
    }
}
