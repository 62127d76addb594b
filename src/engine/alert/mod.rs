//! From verdicts to what people are told.

pub mod impact;
pub mod scope;
pub mod silence;
pub mod state;

use crate::engine::aggregate::verdict::Verdict;
use crate::engine::snapshot::{saved_enum, saved_struct};
use crate::engine::types::{Alert, AlertChange, EndReason, Level};
use crate::objective::{Condition, Objective, Operator};
use crate::telemetry::Time;
use impact::Tally;
use state::Alarm;

/// A group's alert, and how much of it people know.
#[derive(Clone, Debug, Default)]
pub struct GroupAlert {
    pub alarm: Alarm,
    /// When the alert took its present level.
    pub since: Option<Time>,
    /// The alert that people have been told of, and since when it was open. A silence holds it back.
    pub notified: Option<(Alert, Time)>,
    pub is_silenced: bool,
    /// Whether a person has closed it since the last evaluation.
    pub is_closing: bool,
    /// The conditions that held when it was last in breach.
    breached: Box<[Condition]>,
    /// Whether what is measured has changed since then.
    pub is_remeasured: bool,
    pub tally: Option<Box<Tally>>,
}

impl GroupAlert {
    pub fn open(&self) -> Option<Alert> {
        self.alarm.alert()
    }

    /// The breach that is open, as far as people know.
    pub fn notified_level(&self) -> Option<Level> {
        match self.notified? {
            (Alert::Warning, _) => Some(Level::Warning),
            (Alert::Critical, _) => Some(Level::Critical),
            (Alert::NoData, _) => self.alarm.level().filter(|_| self.open() == Some(Alert::NoData)),
        }
    }

    pub fn reset(&mut self) {
        self.alarm = Alarm::default();
    }

    pub fn note_verdict(&mut self, objective: &Objective, verdict: &Verdict) {
        if self.alarm.level().is_some() && verdict.effective.level.is_some() {
            self.is_remeasured = false;
            if !self.breached.iter().copied().eq(objective.breach_conditions()) {
                self.breached = objective.breach_conditions().collect();
            }
        }
    }

    /// Why a breach that data has cleared is over. Only what would have cleared it before is a recovery.
    pub fn why_cleared(&self, objective: &Objective, verdict: &Verdict) -> EndReason {
        let still_holds = |old: &Condition| {
            !objective.breach_conditions().any(|it| it == *old)
                && verdict.measured().is_some_and(|it| it.estimate.decide(*old) != Some(false))
        };
        match self.notified {
            Some((Alert::NoData, _)) => EndReason::Recovered,
            _ if self.is_remeasured => EndReason::MeasurementChanged,
            _ if self.breached.iter().any(still_holds) => EndReason::LimitChanged,
            _ => EndReason::Recovered,
        }
    }

    /// Returns what people should be told now. `end` is what to call it if the alert is over.
    pub fn notify(&mut self, objective: &Objective, end: AlertChange) -> Option<AlertChange> {
        let open = self.open();
        let notified = self.notified.map(|(alert, _)| alert);
        // Even in a silence, a page that has gone out must be taken back.
        let has_paged = notified.is_some_and(|it| it.severity(objective) == Alert::Critical);
        let falls = open.is_none() || (has_paged && open == Some(Alert::Warning));
        if open == notified || (self.is_silenced && !falls) {
            return None;
        }
        self.notified = open.zip(self.since);
        Some(open.map_or(end, AlertChange::Raised))
    }
}

saved_struct!(GroupAlert: alarm, since, notified, breached, is_remeasured, tally; is_silenced, is_closing);
saved_struct!(Condition: operator, limit);
saved_enum!(Operator: Less, AtMost, Greater, AtLeast, Equal, NotEqual);
