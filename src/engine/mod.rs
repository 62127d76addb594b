//! Series, windows, verdicts and alerts. No I/O, no async and no clock: time is an argument.

mod aggregate;
mod alert;
mod backend;
mod budget;
mod evaluate;
mod evidence;
mod explain;
mod ingest;
mod plan;
mod reload;
mod senders;
mod status;
mod types;
mod watermark;
mod window;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use alert::silence::{AlertScope, Silence, Silences};
pub use backend::{BackendUse, QueryError, ResultRow};
pub use budget::{BudgetStatus, burns};
pub use evaluate::gate::{Gate, GateOutcome};
pub use evidence::{Evidence, Suspect};
pub use explain::{Diagnosis, MatchedSeries, NearMiss, NearMissReason};
pub use ingest::outcome::{IngestStats, SampleCounts};
pub use plan::limits::Limits;
pub use status::{
    AlertEvent, AlertTransitions, HistoryKey, HistoryPoint, MetricStatus, OkStreak, RequirementStatus, Threshold,
};
pub use types::{Alert, AlertChange, DropReason, Level, State};

use crate::objective::Model;
use crate::requirement::Key;
use crate::telemetry::{Batch, Labels, Sample, Time};
use evaluate::objective::{Moment, Watch};
use ingest::registry::Registry;
use plan::Plan;

/// Evaluations come each second. A longer pause means that the monitor itself was not running.
pub const LONGEST_TICK: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub struct EngineSettings {
    /// Environments that are shown but raise no alert.
    pub quiet_environments: Vec<String>,
    /// How long a warning lasts before it calls for an intent. `None` is never.
    pub warning_after: Option<Duration>,
    pub limits: Limits,
    /// Whether samples come over the network, where one report can be split over several requests.
    pub is_live: bool,
    pub backend: BackendUse,
    /// The labels whose values may be named as suspects, in Prometheus spelling.
    pub suspect_labels: Vec<String>,
}

impl EngineSettings {
    fn warning_after_for(&self, model: &Model) -> Option<Duration> {
        if model.intent_on_warning { Some(Duration::ZERO) } else { self.warning_after }
    }
}

impl Default for EngineSettings {
    fn default() -> Self {
        let quiet = ["dev", "development", "local", "test", "qa", "stage", "staging", "preview"];
        Self {
            quiet_environments: quiet.map(str::to_owned).into(),
            warning_after: Some(Duration::from_secs(1800)),
            limits: Limits::default(),
            is_live: false,
            backend: BackendUse::default(),
            suspect_labels: Vec::new(),
        }
    }
}

/// All that the engine has learned. It is plain data, so it can be saved in any serde format that
/// holds infinite floats. Fields are saved by their order, here and in all that it holds: a new one
/// goes last, with a default.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Memory {
    registry: Registry,
    /// One for each objective, in the plan's order.
    watches: Vec<Watch>,
    counts: SampleCounts,
    silences: Silences,
    /// Since when the monitor has run without a break.
    running_since: Time,
    evaluated_at: Option<Time>,
    /// The budgets of objectives that are gone, by subject. A file may be away for only a moment.
    #[serde(default)]
    departed: BTreeMap<String, (reload::Purpose, budget::Resting)>,
}

pub struct Engine {
    plan: Plan,
    memory: Memory,
    touched: Vec<usize>,
    is_debouncing: bool,
    scratch: aggregate::Scratch,
}

impl Engine {
    pub fn new(models: Vec<Model>, settings: EngineSettings, now: Time) -> Self {
        let plan = Plan::new(models, settings);
        let watches = plan.entries().iter().map(|entry| Watch::new(entry, now)).collect();
        let memory = Memory {
            registry: Registry::new(now),
            watches,
            counts: SampleCounts::default(),
            silences: Silences::default(),
            running_since: now,
            evaluated_at: None,
            departed: BTreeMap::new(),
        };
        Self { plan, memory, touched: Vec::new(), is_debouncing: false, scratch: aggregate::Scratch::default() }
    }

    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    pub fn silences(&mut self) -> &mut Silences {
        &mut self.memory.silences
    }

    /// Says why `scope` can cover no alert, if so.
    pub fn check_scope(&self, scope: &AlertScope) -> Result<(), String> {
        scope.check(self.plan.entries())
    }

    /// Has the next evaluation retire the open alerts in `scope`, and returns how many there are.
    pub fn close(&mut self, scope: &AlertScope) -> usize {
        self.plan.entries().iter().zip(&mut self.memory.watches).map(|(entry, watch)| watch.close(entry, scope)).sum()
    }

    /// Whether a series with this name might feed anything.
    pub fn may_want(&self, name: &str) -> bool {
        self.plan.may_want(name)
    }

    pub fn is_quiet(&self, group: &Labels) -> bool {
        self.plan.is_quiet(group)
    }

    /// How long a warning of this requirement lasts before it calls for an intent.
    pub fn warning_after(&self, model: &Model) -> Option<Duration> {
        self.plan.settings().warning_after_for(model)
    }

    /// A requirement's warning and critical alerts that people have been told of.
    pub fn breaches(&self, key: &Key) -> Vec<MetricStatus> {
        let pairs = self.plan.entries().iter().zip(&self.memory.watches).filter(|(entry, _)| entry.model.key == *key);
        pairs.flat_map(|(entry, watch)| watch.breaches(entry)).collect()
    }

    pub fn series(&self) -> usize {
        self.memory.registry.series.len()
    }

    /// The objectives that turn series away, each with the reason.
    pub fn incomplete(&self) -> impl Iterator<Item = (&Model, &str, String)> {
        self.plan.entries().iter().zip(&self.memory.watches).filter_map(|(entry, watch)| {
            Some((&*entry.model, entry.objective().name.as_str(), watch.notes.overflow?.sentence()))
        })
    }

    pub fn models(&self) -> &[Arc<Model>] {
        self.plan.models()
    }

    pub fn model(&self, key: &Key) -> Option<Arc<Model>> {
        self.plan.model(key).cloned()
    }

    /// Takes in one request or scrape.
    pub fn ingest(&mut self, batch: &Batch, now: Time) -> IngestStats {
        for (name, family) in &batch.declarations {
            self.memory.registry.declare(name, family, &self.plan);
        }
        let stats = self.ingest_samples(batch.samples(), now);
        self.memory.registry.end_replaced(
            batch,
            &mut ingest::appender::Feeding {
                plan: &self.plan,
                watches: &mut self.memory.watches,
                touched: &mut self.touched,
                now,
                running_since: self.memory.running_since,
            },
        );
        stats
    }

    /// Takes in samples that came together, such as one second of a recording.
    pub fn ingest_samples<'a>(&mut self, samples: impl IntoIterator<Item = Sample<'a>>, now: Time) -> IngestStats {
        let Memory { registry, watches, counts, running_since, .. } = &mut self.memory;
        let mut feeding = ingest::appender::Feeding {
            plan: &self.plan,
            watches,
            touched: &mut self.touched,
            now,
            running_since: *running_since,
        };
        let mut stats = IngestStats::default();
        for sample in samples {
            registry.take(sample, &mut feeding, &mut stats);
        }
        registry.complete_histograms(&mut feeding);
        counts.add(&stats.counts);
        stats
    }

    /// Judges every objective that is due, and returns what people should be told. Call it each
    /// second. If the clock steps back, timers wait for it.
    pub fn evaluate(&mut self, now: Time) -> Vec<AlertTransitions> {
        self.judge(now, false)
    }

    /// Whether some level has only a moment left to stand, so that the next evaluation should come early.
    pub fn is_debouncing(&self) -> bool {
        self.is_debouncing
    }

    /// Whether samples have raised some state, so that the next evaluation need not wait for its
    /// second. It reads only the objectives that have had samples since the last call.
    pub fn has_worsened(&mut self, now: Time) -> bool {
        let Memory { registry, watches, running_since, .. } = &mut self.memory;
        std::iter::from_fn(|| self.touched.pop()).any(|index| {
            watches[index].is_touched = false;
            watches[index].has_worsened(
                &self.plan.entries()[index],
                now,
                *running_since,
                &registry.senders,
                &mut self.scratch,
            )
        })
    }

    /// Like `evaluate`, but hourly and daily objectives are judged too.
    pub fn conclude(&mut self, now: Time) -> Vec<AlertTransitions> {
        self.judge(now, true)
    }

    fn judge(&mut self, now: Time, is_final: bool) -> Vec<AlertTransitions> {
        let Memory { registry, watches, silences, running_since, evaluated_at, .. } = &mut self.memory;
        let previous = evaluated_at.replace(now);
        let mut elapsed = previous
            .filter(|previous| previous >= running_since)
            .map_or(Duration::ZERO, |previous| now.since(previous));
        if elapsed > LONGEST_TICK {
            (elapsed, *running_since) = (Duration::ZERO, now);
        }
        let mut feeding = ingest::appender::Feeding {
            plan: &self.plan,
            watches,
            touched: &mut self.touched,
            now,
            running_since: *running_since,
        };
        registry.complete_waiting_histograms(&mut feeding);
        registry.maintain(&mut feeding);
        self.touched.drain(..).for_each(|index| watches[index].is_touched = false);
        silences.forget_ended(now);
        let moment = Moment {
            now,
            previous,
            elapsed,
            running_since: *running_since,
            is_final,
            is_live: self.plan.settings().is_live,
            senders: &registry.senders,
            silenced: silences.in_force(now).map(|it| &it.scope).collect(),
            maintained: silences.in_force(now).filter(|it| it.maintenance).map(|it| &it.scope).collect(),
        };
        let (mut transitions, mut raised) = (Vec::new(), Vec::new());
        self.is_debouncing = false;
        for (model, range) in self.plan.by_model() {
            let (entries, watches) = (&self.plan.entries()[range.clone()], &mut watches[range.clone()]);
            let mut events = Vec::new();
            for ((entry, watch), index) in entries.iter().zip(watches.iter_mut()).zip(range) {
                let groups = watch.evaluate(entry, self.plan.settings(), &moment, &mut self.scratch, &mut events);
                raised.extend(groups.into_iter().map(|group| (index, group, transitions.len())));
                self.is_debouncing |= watch.is_debouncing();
            }
            if !events.is_empty() {
                let breaches =
                    entries.iter().zip(watches.iter()).flat_map(|(entry, watch)| watch.breaches(entry)).collect();
                transitions.push(AlertTransitions { time: now, model: Arc::clone(model), events, breaches });
            }
        }
        self.investigate(&raised, &mut transitions, now);
        transitions
    }

    /// The verdicts of the last evaluation.
    pub fn status(&self) -> Vec<RequirementStatus> {
        self.statuses().collect()
    }

    /// The same, one requirement at a time.
    pub fn statuses(&self) -> impl Iterator<Item = RequirementStatus> {
        self.plan.by_model().filter_map(|(model, range)| {
            let pairs = self.plan.entries()[range.clone()].iter().zip(&self.memory.watches[range]);
            let ok = Watch::ok_stretch(pairs.clone(), self.plan.settings().is_live);
            RequirementStatus::of(model, pairs.flat_map(|(entry, watch)| watch.statuses(entry)).collect(), ok)
        })
    }

    /// A requirement's model, and for each of its metrics what feeds it and what nearly does.
    /// `is_defined` says whether some file defines a key.
    pub fn diagnose(&self, key: &Key, is_defined: &dyn Fn(&str) -> bool) -> Option<(Arc<Model>, Vec<Diagnosis>)> {
        let (model, range) = self.plan.by_model().find(|(model, _)| model.key == *key)?;
        let registry = &self.memory.registry;
        let sightings = registry.sightings.all();
        let diagnose = |index: usize| {
            let feeding = registry
                .series
                .iter()
                .map(|(_, series)| series)
                .filter(|series| series.feeds.iter().any(|feed| feed.watch == index));
            let feeders =
                feeding.map(|series| (series, series.usual_interval(registry.senders.at(series.sender)))).collect();
            let entry = &self.plan.entries()[index];
            let verdicts = self.memory.watches[index].statuses(entry).collect();
            if entry.is_queried {
                return Diagnosis::of_answer(verdicts, self.memory.watches[index].answer.as_deref());
            }
            Diagnosis::of(
                entry,
                verdicts,
                explain::Evidence {
                    feeders,
                    sightings: &sightings,
                    closest: self.memory.watches[index].notes.closest(),
                    is_defined,
                },
            )
        };
        Some((Arc::clone(model), range.map(diagnose).collect()))
    }

    /// For the history: each objective in each environment where it has something to say.
    pub fn take_history_points(&mut self) -> Vec<HistoryPoint> {
        self.plan
            .entries()
            .iter()
            .zip(&mut self.memory.watches)
            .flat_map(|(entry, watch)| watch.take_history_points(entry))
            .collect()
    }

    /// How each objective fared over all evaluations so far.
    pub fn gates(&self) -> Vec<Gate> {
        self.plan.entries().iter().zip(&self.memory.watches).filter_map(|(entry, watch)| watch.gate(entry)).collect()
    }

    pub fn counts(&self) -> &SampleCounts {
        &self.memory.counts
    }

    /// After this long without a sample, further evaluations change nothing.
    pub fn idle_horizon(&self) -> Duration {
        let objectives = self.plan.entries().iter().map(plan::Entry::objective);
        let longest = objectives.map(|it| {
            it.window * 2 + it.period.unwrap_or_default() + it.clear_after + it.warning.hold + it.critical.hold
        });
        longest.max().unwrap_or_default() + Duration::from_secs(3600)
    }
}
