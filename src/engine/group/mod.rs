//! The series of one objective that share an environment and `by` labels, and so one verdict.

mod alerting;
pub mod backlog;
mod budgeting;
pub mod context;
pub mod data;
mod datagrams;
mod derived;
mod history;
mod judge;
mod past;
mod rest;
pub mod samples;
mod status;
pub mod untyped;

use std::time::Duration;

use crate::engine::aggregate::verdict::{Comparison, Verdict};
use crate::engine::aggregate::{Aggregated, ValueKind};
use crate::engine::alert::GroupAlert;
use crate::engine::alert::state::Timer;
use crate::engine::budget::Budget;
use crate::engine::evidence::EvidenceLog;
use crate::engine::evidence::loss::{self, Loss, LossCause};
use crate::engine::plan::CompiledObjective;
use crate::engine::plan::limits::LONGEST_DOUBT;
use crate::engine::snapshot::{AlertInGroup, Save, saved_struct};
use crate::engine::window::event_counts::EventCounts;
use crate::telemetry::{Labels, Time};
use backlog::BacklogBreaches;
use context::Step;
use data::GroupData;
use history::Trail;
use past::Past;

#[derive(Clone, Debug)]
pub struct Group {
    pub labels: Labels,
    /// For a `by` group, the group of its whole environment.
    pub parent: Option<usize>,
    pub is_quiet: bool,
    /// Which of the objective's overrides gives its limits.
    pub of_override: Option<u8>,
    pub presence: Presence,
    pub data: GroupData,
    pub verdict: Verdict,
    pub alert: GroupAlert,
    pub budget: Budget,
    pub evidence: EvidenceLog,
    pub trail: Trail,
    /// Until when its window lacks what its alert was raised on, after a reload.
    refilling_until: Option<Time>,
    loss: Option<Loss>,
    past: Option<Box<Past>>,
    /// The last at which it was judged.
    step: Step,
    /// With unreported time filled, where any is.
    second_reading: Option<Comparison>,
    /// The step and the time since which its verdict has been above its alert.
    rising_since: Option<Box<(Step, Time)>>,
    /// Whether it only warns because StatsD's lines may be missing.
    may_lack_datagrams: bool,
    pub backlog: BacklogBreaches,
    /// When it was last judged, and what has come since.
    pub judged_at: Option<Time>,
    fresh: EventCounts,
}

/// What decides whether a group is shown and kept.
#[derive(Clone, Debug, Default)]
pub struct Presence {
    pub is_shown: bool,
    /// Whether a series has fed it or one of its `by` groups.
    pub has_ever_been_fed: bool,
    /// Whether one has fed it directly.
    pub has_had_series: bool,
    /// Whether it is a `by` group whose senders have all gone. Its silence is news.
    pub is_dead: bool,
    /// How long it has had no data while its siblings had.
    orphaned: Timer,
}

impl Group {
    pub fn new(compiled: &CompiledObjective, labels: Labels, parent: Option<usize>, is_quiet: bool) -> Self {
        Self {
            presence: Presence { is_shown: labels.is_empty(), ..Presence::default() },
            of_override: compiled.override_for(&labels),
            labels,
            parent,
            is_quiet,
            data: GroupData::new(compiled),
            verdict: Verdict::of(compiled.objective(), Aggregated::Missing, false),
            alert: GroupAlert::default(),
            budget: Budget::default(),
            evidence: EvidenceLog::default(),
            trail: Trail::default(),
            refilling_until: None,
            loss: None,
            past: None,
            step: Step::default(),
            second_reading: None,
            rising_since: None,
            may_lack_datagrams: false,
            backlog: BacklogBreaches::default(),
            judged_at: None,
            fresh: EventCounts::default(),
        }
    }

    /// The objective, with the limits that hold here.
    #[inline]
    pub fn limits<'a>(&self, compiled: &'a CompiledObjective) -> &'a CompiledObjective {
        compiled.with_override(self.of_override)
    }

    /// For an objective that is now measured in another way. Its alert and its budget stay.
    pub fn forget_data(&mut self, compiled: &CompiledObjective, now: Time) {
        self.data = GroupData::new(compiled);
        self.verdict = Verdict::of(compiled.objective(), Aggregated::Missing, false);
        self.evidence = EvidenceLog::default();
        self.trail = Trail::default();
        self.presence.orphaned = Timer::default();
        self.presence.is_dead = false;
        self.second_reading = None;
        self.past = None;
        self.alert.is_remeasured = self.alert.alarm.level().is_some();
        self.refilling_until = self.alert.alarm.level().map(|_| now + compiled.window);
    }

    /// Where its window ended when it was last judged.
    pub fn judged_until(&self) -> Time {
        self.step.time
    }

    /// `known_for` is how long the loss may go on without being noted again. Returns whether it is news to the journal.
    pub fn note_loss(&mut self, cause: LossCause, window: Duration, known_for: Duration, now: Time) -> bool {
        let until = (now + window.min(LONGEST_DOUBT) + known_for).max(self.loss.map_or(now, |loss| loss.until));
        let cause = self.loss.map(|loss| loss.cause).filter(|_| cause == LossCause::Crash).unwrap_or(cause);
        let before = self.loss.replace(Loss { cause, until }).filter(|loss| loss.cause != LossCause::Crash);
        loss::is_news(before.map(|loss| loss.until), until, window)
    }

    /// When the monitor came back, if totals have yet to catch up to the present step.
    fn awaits_totals_since(&self) -> Option<Time> {
        self.data.sampled()?.timeline.awaits_totals_since(if self.step.is_last { Time::MAX } else { self.step.time })
    }

    /// Why it may lack data that nothing can fill in.
    fn loss_cause(&self) -> Option<LossCause> {
        let cause = self.loss.map(|loss| loss.cause);
        cause
            .filter(|it| *it != LossCause::Crash)
            .or(self.awaits_totals_since().map(|_| LossCause::MissedTotals))
            .or(cause)
    }

    pub fn save_alert(&self) -> AlertInGroup {
        AlertInGroup { alert: self.alert.save(), evidence: self.evidence.found.save(), presence: self.presence.save() }
    }

    /// For an alert that is newer than the checkpoint. `None` says that the group had gone.
    pub fn restore_alert(&mut self, saved: Option<AlertInGroup>) {
        self.alert = GroupAlert::default();
        let Some(saved) = saved else { return self.data.bury() };
        self.alert = Save::restore(saved.alert);
        self.evidence.found = Save::restore(saved.evidence);
        self.presence = Save::restore(saved.presence);
        if !self.presence.has_ever_been_fed {
            self.data.bury();
        }
    }

    pub fn is_newsworthy(&self) -> bool {
        self.has_events() || self.presence.is_dead || self.alert.open().is_some()
    }

    /// Whether running totals still report, even if only that nothing happens.
    pub fn has_reporting_totals(&self) -> bool {
        self.verdict.aggregated != Aggregated::Missing
            && self.data.sampled().is_some_and(|it| it.timeline.has_periodic_series())
    }

    /// Whether anything happened in the window, as opposed to series reporting that nothing did.
    pub fn has_events(&self) -> bool {
        match self.verdict.aggregated {
            Aggregated::Measured(measured) => {
                measured.samples > 0.0 || measured.kind == ValueKind::Latest || self.past.is_some()
            }
            aggregated => matches!(aggregated, Aggregated::NoValue(_)),
        }
    }
}

saved_struct!(Presence: is_shown, has_ever_been_fed, has_had_series, is_dead, orphaned);
saved_struct!(Group: labels, parent, presence, data, verdict, alert, budget, evidence, refilling_until, loss, past;
    is_quiet, of_override, step, second_reading, rising_since, may_lack_datagrams, backlog, judged_at, fresh, trail);
