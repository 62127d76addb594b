//! The series of one objective that share an environment and `by` labels, and so one verdict.

mod alert;
mod burn;
mod judge;

use hashbrown::HashSet;
use serde::{Deserialize, Serialize};

use crate::engine::Alert;
use crate::engine::aggregate::estimate::Estimate;
use crate::engine::aggregate::verdict::Verdict;
use crate::engine::aggregate::{self, Basis, Fault, Measured, Reader, Reading, Scratch, Shortfall};
use crate::engine::alert::debounce::Settling;
use crate::engine::alert::state::{Alarm, Timer};
use crate::engine::backend::Answered;
use crate::engine::budget::{Budget, Burn};
use crate::engine::evidence::{Clues, Evidence};
use crate::engine::plan::Entry;
use crate::engine::senders::Senders;
use crate::engine::window::gauges::{LatestValues, Liveness};
use crate::engine::window::{Slice, Window};
use crate::objective::{Aggregate, Combine, CrossSeries, GoodOrBad, Objective, SeriesRole};
use crate::telemetry::{Labels, SenderId, Time};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Group {
    pub labels: Labels,
    /// For a `by` group, the group of its whole environment.
    pub parent: Option<usize>,
    pub is_quiet: bool,
    pub is_shown: bool,
    pub latest: LatestValues,
    pub verdict: Verdict,
    pub alarm: Alarm,
    /// When the alert took its present level.
    pub alert_since: Option<Time>,
    /// The alert that people have been told of, and since when it was open. A silence holds it back.
    pub told: Option<(Alert, Time)>,
    pub is_silenced: bool,
    /// Whether a person has closed its alert since the last evaluation.
    pub is_closing: bool,
    /// How long it has had no data while its siblings had.
    pub orphaned: Timer,
    /// Whether a series has fed it or one of its `by` groups, and whether one has fed it directly.
    pub has_ever_been_fed: bool,
    pub has_had_series: bool,
    window: Window,
    /// What the window gave when it last changed.
    cached: Option<Reading>,
    series: usize,
    cross_series: CrossSeries,
    has_observed_series: bool,
    has_marked_series: bool,
    /// Those that have sent it events. While one of them reports, no events means none happened.
    senders: HashSet<SenderId>,
    /// Until when its window lacks what its alert was raised on, after a reload.
    refilling_until: Time,
    /// Since when nothing can have gone uncounted.
    counting_since: Option<Time>,
    #[serde(skip)]
    pub settling: Settling,
    #[serde(default)]
    pub last_data: Option<Time>,
    #[serde(default)]
    pub budget: Budget,
    #[serde(skip)]
    pub burn: Option<Burn>,
    #[serde(default)]
    pub clues: Clues,
    /// What was found when its alert last rose.
    #[serde(default)]
    pub evidence: Option<Box<Evidence>>,
    /// Its part of the last answer, where a backend feeds it.
    #[serde(skip)]
    pub answered: Option<Box<Answered>>,
}

impl Group {
    pub fn new(objective: &Objective, labels: Labels, parent: Option<usize>, is_quiet: bool) -> Self {
        Self {
            is_shown: labels.is_empty(),
            labels,
            parent,
            is_quiet,
            latest: LatestValues::default(),
            verdict: Verdict::of(objective, Reading::Missing, false),
            alarm: Alarm::default(),
            alert_since: None,
            told: None,
            is_silenced: false,
            is_closing: false,
            orphaned: Timer::default(),
            has_ever_been_fed: false,
            has_had_series: false,
            window: Window::new(objective.window),
            cached: None,
            series: 0,
            cross_series: CrossSeries::default(),
            has_observed_series: false,
            has_marked_series: false,
            senders: HashSet::new(),
            counting_since: None,
            settling: Settling::default(),
            last_data: None,
            budget: Budget::default(),
            burn: None,
            clues: Clues::default(),
            evidence: None,
            answered: None,
            refilling_until: Time::MIN,
        }
    }

    pub fn forget_data(&mut self, objective: &Objective, now: Time) {
        let blank = Self::new(objective, self.labels.clone(), self.parent, self.is_quiet);
        let Self { alarm, alert_since, told, is_shown, has_ever_been_fed, has_had_series, .. } =
            std::mem::replace(self, blank);
        self.refilling_until = alarm.level().map_or(Time::MIN, |_| now + objective.window);
        (self.alarm, self.alert_since, self.told) = (alarm, alert_since, told);
        (self.is_shown, self.has_ever_been_fed, self.has_had_series) = (is_shown, has_ever_been_fed, has_had_series);
    }

    pub fn take_limits(&mut self, limits: &[f64]) {
        self.cached = None;
        self.window.take_limits(limits);
    }

    pub fn connect(&mut self, role: SeriesRole, sender: SenderId) {
        self.series += 1;
        self.has_had_series = true;
        self.note_sender(role, sender);
        match role {
            SeriesRole::Latest(cross_series) => self.cross_series = cross_series,
            SeriesRole::Events(tally) => self.has_marked_series |= tally.marked.is_some(),
            SeriesRole::Observations => self.has_observed_series = true,
        }
    }

    pub fn note_sender(&mut self, role: SeriesRole, sender: SenderId) {
        self.has_ever_been_fed = true;
        if matches!(role, SeriesRole::Events(_)) {
            self.senders.insert(sender);
        }
    }

    pub fn disconnect(&mut self) {
        self.series -= 1;
    }

    pub fn forget_senders(&mut self, known: &Senders) {
        self.senders.retain(|sender| known.get(*sender).is_some());
    }

    pub fn has_series(&self) -> bool {
        self.series > 0 || self.answered.is_some()
    }

    pub fn slice(&mut self, time: Time) -> &mut Slice {
        self.cached = None;
        self.counting_since.get_or_insert(time);
        self.last_data = self.last_data.max(Some(time));
        self.has_ever_been_fed = true;
        self.window.slice(time)
    }

    /// A series has come back with a total that says nothing of when its events happened.
    pub fn note_baseline(&mut self, time: Time) {
        if self.window.is_empty() {
            self.counting_since = Some(time);
        }
    }

    pub fn is_newsworthy(&self) -> bool {
        self.has_events() || self.alarm.alert().is_some()
    }

    /// Whether anything happened in the window, as opposed to series reporting that nothing did.
    pub fn has_events(&self) -> bool {
        match self.verdict.reading {
            Reading::Measured(measured) => measured.samples > 0.0 || measured.basis == Basis::Latest,
            reading => matches!(reading, Reading::Faulty(_)),
        }
    }

    pub fn read(&mut self, entry: &Entry, liveness: &Liveness<'_>, scratch: &mut Scratch) -> Reading {
        if self.window.expire(liveness.window_start) {
            self.cached = None;
        }
        let latest = (!self.latest.is_empty())
            .then(|| {
                aggregate::combine(
                    entry,
                    self.latest.live(liveness, self.is_combined(entry.objective())),
                    self.cross_series,
                )
            })
            .flatten();
        let (objective, series) = (entry.objective(), self.series);
        let from_slices = match self.has_observed_series || !self.senders.is_empty() {
            true => *self.cached.get_or_insert_with(|| {
                Reader { entry, min_samples: objective.min_samples, series, scratch }.read(self.window.all())
            }),
            false => Reading::Missing,
        };
        match (latest, from_slices) {
            (Some(latest), _) => Reading::Measured(self.with_latest(objective, latest, from_slices)),
            (None, Reading::Measured(_)) if self.lacks_good_metric(objective) => Reading::Faulty(Fault::GoodNeverSeen),
            (None, Reading::Measured(measured)) if counts(objective) && objective.can_be_too_low() => {
                let is_partial = self.counting_since.max(Some(liveness.running_since)) > Some(liveness.window_start);
                Reading::Measured(Measured { shortfall: is_partial.then_some(Shortfall::Time), ..measured })
            }
            (None, Reading::Missing)
                if counts(objective) && !objective.can_be_too_low() && self.has_live_sender(liveness) =>
            {
                Reading::Measured(Measured {
                    estimate: Estimate::exact(0.0),
                    samples: 0.0,
                    basis: Basis::Events,
                    shortfall: None,
                })
            }
            (None, reading) => reading,
        }
    }

    /// Ready-made values stand in for events, and join observations as more of the same.
    fn with_latest(&mut self, objective: &Objective, latest: Estimate, from_slices: Reading) -> Measured {
        let points = self.window.all().iter().map(|slice| slice.points + slice.unbucketed).sum();
        let mut measured = Measured { estimate: latest, samples: points, basis: Basis::Latest, shortfall: None };
        if let Reading::Measured(Measured { estimate, samples, basis: Basis::Observations, shortfall: None }) =
            from_slices
        {
            measured.samples += samples;
            measured.estimate = match objective.aggregate {
                Aggregate::Max if latest.value >= estimate.high.at => latest,
                Aggregate::Max if latest.value <= estimate.low.at => estimate,
                Aggregate::Min if latest.value <= estimate.low.at => latest,
                Aggregate::Min if latest.value >= estimate.high.at => estimate,
                _ => latest.hull(estimate, aggregate::worse(objective, latest.value, estimate.value)),
            };
        }
        measured
    }

    /// Whether its gauges make one value together, as opposed to one of them being chosen.
    fn is_combined(&self, objective: &Objective) -> bool {
        objective.combine.map_or(self.cross_series == CrossSeries::Sum, |it| matches!(it, Combine::Sum | Combine::Mean))
    }

    /// A misspelled `good` metric must not look like a total outage.
    fn lacks_good_metric(&self, objective: &Objective) -> bool {
        !self.has_marked_series
            && matches!(objective.source.good_or_bad, Some(GoodOrBad::Good(_)))
            && objective.source.marks_another_metric()
    }

    fn has_live_sender(&self, liveness: &Liveness<'_>) -> bool {
        self.senders
            .iter()
            .filter_map(|sender| liveness.senders.get(*sender))
            .any(|sender| sender.heard_at > liveness.window_start)
    }
}

pub fn counts(objective: &Objective) -> bool {
    matches!(objective.aggregate, Aggregate::Count | Aggregate::Rate | Aggregate::ByKind) && !objective.is_ratio()
}
