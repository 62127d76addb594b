//! Series, windows, verdicts and alerts. No I/O, no async and no clock: time is an argument.
//!
//! Each folder is a stage of the data flow. `docs/architecture.md` gives their order.

mod aggregate;
mod alert;
mod backend;
mod browsing;
mod budget;
mod canary;
mod checkpoint;
mod clock;
mod evaluate;
mod evaluation;
mod evidence;
mod explain;
mod gating;
mod group;
mod ingest;
mod journal;
mod pages;
mod plan;
mod prefetch;
mod recovery;
mod reload;
mod senders;
mod silencing;
pub mod snapshot;
mod status;
mod types;
mod watermark;
mod window;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

pub use aggregate::worse;
pub use alert::impact::Impact;
pub use alert::scope::AlertScope;
pub use alert::silence::{Silence, Silences};
pub use backend::{QueryError, ResultRow};
pub use browsing::GroupAddress;
pub use budget::burn_rate::burns;
pub use budget::compliance::{PeriodVerdict, WholePeriod};
pub use budget::{BudgetStatus, QUARTER_HOUR};
pub use canary::{CanaryFigures, Sides};
pub use checkpoint::Checkpoint;
pub use clock::LONGEST_TICK;
pub use evaluate::gate::{Gate, GateOutcome};
pub use evaluation::Round;
pub use evidence::{Evidence, Suspect, WorstSeries};
pub use explain::inventory::{ArrivingMetric, FedMetric, Inventory, LabelValues, Readings, SeriesList};
pub use explain::present::PresentEvidence;
pub use explain::{Diagnosis, MatchedSeries, NearMiss, NearMissReason};
pub use gating::{CheckKind, Conclusion, GateCheck, GateQuestion};
pub use ingest::outcome::{IngestStats, SampleCounts};
pub use ingest::seen_metrics::reading::{ELIDED, Edges, Reading};
pub use plan::limits::Limits;
pub use plan::room::MemoryReading;
pub use plan::settings::{BackendUse, EngineSettings};
pub use recovery::Recovery;
pub use senders::fleet::Stall;
pub use status::history::{HistoryKey, HistoryPoint, HistoryValue};
pub use status::senders::{SenderCondition, SenderReport, TroubledSender};
pub use status::summary::{GroupSummary, Severity};
pub use status::{Acknowledgement, AlertEvent, AlertTransitions, MetricStatus, OkStreak, RequirementStatus, Threshold};
pub use types::{Alert, AlertChange, DropReason, EndReason, Level, State};
pub use window::event_counts::EventCounts;

use crate::objective::{Model, Selector};
use crate::promql::BackendQuery;
use crate::requirement::Key;
use crate::telemetry::{Batch, Handover, Labels, Sample, Time};
use aggregate::AggregationBuffers;
use budget::IdleBudgets;
use clock::EngineClock;
use evaluate::{ObjectiveState, View};
use ingest::appender::Appender;
use ingest::event_ids::EventIds;
use ingest::registry::Registry;
use journal::Journal;
use pages::Pages;
use plan::room::Room;
use plan::settings::Source;
use plan::{CompiledObjective, Plan};
use snapshot::{Fingerprint, ObjectiveId, Save};

/// With more groups than this in breach, each gets fewer points, so that an outage can't fill the disk.
const OWN_POINTS_PER_STEP: usize = 1000;

pub struct Engine {
    plan: Plan,
    registry: Registry,
    /// In the plan's order.
    objectives: Pages<ObjectiveState>,
    event_ids: EventIds,
    journal: Journal,
    room: Room,
    /// Whether the next checkpoint must hold everything.
    needs_full_checkpoint: bool,
    is_checkpoint_urgent: bool,
    /// At the last evaluation.
    silences_in_force: Vec<u64>,
    /// The budgets of objectives that are gone. A file may be away for only a moment.
    orphaned_budgets: BTreeMap<ObjectiveId, (Fingerprint, IdleBudgets)>,
    counts: SampleCounts,
    silences: Silences,
    clock: EngineClock,
    evaluated_at: Option<Time>,
    /// The objectives that have had bad events since they were last looked at.
    touched: Vec<usize>,
    buffers: AggregationBuffers,
    /// Whether a recording has been judged to its end.
    is_concluded: bool,
}

impl Engine {
    pub fn new(models: Vec<Model>, settings: EngineSettings, now: Time) -> Self {
        let plan = Plan::new(models, settings);
        let mut objectives = Pages::default();
        for compiled in plan.objectives() {
            objectives.insert(ObjectiveState::new(compiled, IdleBudgets::default(), now));
        }
        Self {
            objectives,
            event_ids: EventIds::default(),
            journal: Journal::default(),
            room: Room::default(),
            needs_full_checkpoint: true,
            is_checkpoint_urgent: false,
            silences_in_force: Vec::new(),
            plan,
            registry: Registry::new(now),
            orphaned_budgets: BTreeMap::new(),
            counts: SampleCounts::default(),
            silences: Silences::default(),
            clock: EngineClock::starting_at(now),
            evaluated_at: None,
            touched: Vec::new(),
            buffers: AggregationBuffers::default(),
            is_concluded: false,
        }
    }

    /// The objectives in a range of the plan, each with its state.
    fn pairs_in(&self, range: Range<usize>) -> impl Iterator<Item = (&CompiledObjective, &ObjectiveState)> + Clone {
        range.map(|index| (&self.plan.objectives()[index], &self.objectives[index]))
    }

    fn pairs(&self) -> impl Iterator<Item = (&CompiledObjective, &ObjectiveState)> {
        self.pairs_in(0..self.objectives.len())
    }

    fn pairs_mut(&mut self) -> impl Iterator<Item = (&CompiledObjective, &mut ObjectiveState)> {
        self.plan.objectives().iter().zip(self.objectives.iter_mut().map(|(_, state)| state))
    }

    fn appender(&mut self, wall: Time) -> (&mut Registry, Appender<'_>) {
        self.clock.advance_to(wall);
        let Self { plan, registry, objectives, journal, event_ids, room, touched, clock, .. } = self;
        let had_bad_events = Default::default();
        (
            registry,
            Appender {
                plan,
                objectives,
                journal,
                event_ids,
                room,
                touched,
                had_bad_events,
                was_backlog: false,
                placed: (clock.now(), 0.0),
                handover: None,
                clock: *clock,
                now: clock.now(),
            },
        )
    }

    fn view(&self) -> View<'_> {
        View { senders: &self.registry.senders, clock: self.clock }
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
        self.plan.find(key).map(|(_, range)| self.breaches_in(range)).unwrap_or_default()
    }

    /// Whether `has_worsened` has anything to look at.
    pub fn may_have_worsened(&self) -> bool {
        !self.touched.is_empty()
    }

    pub fn series(&self) -> usize {
        self.registry.series.len()
    }

    /// Sets how many new series and groups there is room for until the next reading.
    pub fn note_memory(&mut self, reading: MemoryReading) {
        let states = || self.objectives.iter().map(|(_, state)| state);
        let held = states().map(ObjectiveState::weight).sum();
        self.room.note(reading, held, states().map(ObjectiveState::unfilled_windows).sum());
    }

    /// Whether so much has come since the last reading that series may be turned away for want of a new one.
    pub fn needs_memory_reading(&self) -> bool {
        self.room.is_running_out()
    }

    /// The objectives that turn series away, each with the reason.
    pub fn incomplete(&self) -> impl Iterator<Item = (&Model, &str, String)> {
        self.pairs().filter_map(|(compiled, state)| {
            Some((&*compiled.model, compiled.objective().name.as_str(), state.warnings.overflow?.limit.sentence()))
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
        if !batch.declarations.is_empty() {
            let (registry, mut appender) = self.appender(now);
            registry.take_declarations(batch, &mut appender);
        }
        let stats = self.take(batch.samples(), batch.handover, now);
        self.counts.unmatched += batch.unread;
        let (registry, mut appender) = self.appender(now);
        registry.end_replaced(batch, &mut appender);
        if batch.follows_loss {
            registry.note_dropped(batch.protocol(), &mut appender);
        }
        stats
    }

    /// Takes in samples that came together, such as one second of a recording.
    pub fn ingest_samples<'a>(&mut self, samples: impl IntoIterator<Item = Sample<'a>>, now: Time) -> IngestStats {
        self.take(samples.into_iter(), None, now)
    }

    fn take<'a>(
        &mut self,
        samples: impl Iterator<Item = Sample<'a>>,
        handover: Option<Handover>,
        now: Time,
    ) -> IngestStats {
        let (registry, mut appender) = self.appender(now);
        appender.handover = handover;
        let mut stats = IngestStats::default();
        registry.take_all(samples, &mut appender, &mut stats);
        registry.complete_histograms(&mut appender);
        self.counts.add(&stats.counts);
        stats
    }

    /// The objectives that a backend feeds: each as its model, and its index there.
    pub fn queried(&self) -> Vec<(Arc<Model>, usize)> {
        let queried = self.plan.objectives().iter().filter(|it| it.source == Source::Backend);
        queried.map(|it| (Arc::clone(&it.model), it.index)).collect()
    }

    /// `valid` starts at the time that was asked about. A result for a model that has been reloaded since is dropped.
    pub fn take_query_result(
        &mut self,
        (model, index): (&Arc<Model>, usize),
        query: &BackendQuery,
        rows: Result<&[ResultRow], QueryError>,
        valid: Range<Time>,
    ) {
        let index = self.plan.find(&model.key).map_or(usize::MAX, |(_, range)| range.start + index);
        if let Some(compiled) = self.plan.objectives().get(index).filter(|it| Arc::ptr_eq(&it.model, model)) {
            let valid = self.clock.to_engine(valid.start)..self.clock.to_engine(valid.end);
            self.journal.leave_out(compiled.window);
            let state = &mut self.objectives[index];
            for (group, cause) in state.take_query_result(compiled, &self.plan, query, rows, valid, &mut self.buffers) {
                self.journal.note_loss(&compiled.id, &group, cause.save(), Duration::ZERO, self.clock);
            }
        }
    }

    /// How many objectives the backend has failed, and why it failed the first.
    pub fn outage(&self, now: Time) -> Option<(usize, String)> {
        let mut reasons = self.objectives.iter().filter_map(|(_, state)| state.outage(self.clock.to_engine(now)));
        reasons.next().map(|first| (reasons.count() + 1, first))
    }

    /// The pipelines that bring nothing from any of their senders.
    pub fn stalls(&self) -> Vec<Stall> {
        self.registry.senders.stalls(self.clock)
    }

    /// The verdicts of the last evaluation.
    pub fn status(&self) -> Vec<RequirementStatus> {
        self.statuses().collect()
    }

    /// The same, one requirement at a time.
    pub fn statuses(&self) -> impl Iterator<Item = RequirementStatus> {
        self.models().iter().filter_map(|model| self.status_of(&model.key))
    }

    pub fn status_of(&self, key: &Key) -> Option<RequirementStatus> {
        let (model, range) = self.plan.find(key)?;
        let pairs = self.pairs_in(range);
        let ok = ObjectiveState::ok_streak(pairs.clone(), self.is_concluded);
        let ok = ok.map(|it| OkStreak { since: self.clock.to_wall(it.since), until: self.clock.to_wall(it.until) });
        RequirementStatus::of(
            model,
            pairs.flat_map(|(compiled, state)| state.statuses(compiled, self.view())).collect(),
            ok,
        )
    }

    /// The groups that a status leaves out because their counters stand still.
    pub fn at_zero(&self, key: &Key) -> Vec<MetricStatus> {
        let pairs = self.plan.find(key).into_iter().flat_map(|(_, range)| self.pairs_in(range));
        pairs.flat_map(|(compiled, state)| state.at_zero(compiled, self.view())).collect()
    }

    /// A requirement's model, and for each of its metrics the verdicts, what feeds it and what nearly does.
    /// `is_defined` says whether some file defines a key.
    pub fn diagnose(&self, key: &Key, is_defined: &dyn Fn(&str) -> bool) -> Option<(Arc<Model>, Vec<Diagnosis>)> {
        let (model, mut diagnoses) = self.diagnose_briefly(key, is_defined)?;
        for (diagnosis, (compiled, state)) in diagnoses.iter_mut().zip(self.pairs_in(self.plan.find(key)?.1)) {
            diagnosis.verdicts = state.statuses(compiled, self.view()).collect();
        }
        Some((model, diagnoses))
    }

    /// The same without the verdicts, of which there may be thousands.
    pub fn diagnose_briefly(
        &self,
        key: &Key,
        is_defined: &dyn Fn(&str) -> bool,
    ) -> Option<(Arc<Model>, Vec<Diagnosis>)> {
        let (model, range) = self.plan.find(key)?;
        let diagnose =
            |index| explain::diagnose::diagnose(&self.plan, index, &self.objectives[index], &self.registry, is_defined);
        Some((Arc::clone(model), range.map(diagnose).collect()))
    }

    /// What has arrived lately, or as much of it as `selector` picks.
    pub fn inventory(&self, selector: Option<Selector>) -> Inventory {
        Inventory::of(&self.registry.seen_metrics, &self.plan, selector)
    }

    /// For the history: each objective in each environment where it has something to say, and each group
    /// that is or was lately in breach.
    pub fn take_history_points(&mut self) -> Vec<HistoryPoint> {
        let own_curves: usize =
            self.pairs().map(|(compiled, state)| state.own_curves(compiled, self.clock.now())).sum();
        let stride = own_curves.div_ceil(OWN_POINTS_PER_STEP);
        let view = View { senders: &self.registry.senders, clock: self.clock };
        let mut points = Vec::new();
        for (index, compiled) in self.plan.objectives().iter().enumerate() {
            if self.objectives[index].has_unrecorded_events() {
                self.objectives.touch(index);
            }
            self.objectives.untracked(index).take_history_points(compiled, view, stride, &mut points);
        }
        points
    }

    /// How each objective fared over all evaluations so far.
    pub fn gates(&self) -> Vec<Gate> {
        self.pairs().filter_map(|(compiled, state)| state.gate(compiled)).collect()
    }

    pub fn counts(&self) -> &SampleCounts {
        &self.counts
    }

    /// After this long without a sample, further evaluations change nothing.
    pub fn idle_horizon(&self) -> Duration {
        let objectives = self.plan.objectives().iter().map(CompiledObjective::objective);
        let longest = objectives.map(|it| {
            it.window * 2 + it.period.unwrap_or_default() + it.clear_after + it.warning.hold + it.critical.hold
        });
        longest.max().unwrap_or_default() + Duration::from_secs(3600)
    }
}
