//! From verdicts to what people are told.

pub mod debounce;
pub mod silence;
pub mod state;

use crate::engine::snapshot::saved_struct;
use crate::engine::types::{Alert, AlertChange, Level};
use crate::objective::{NoData, Objective};
use crate::telemetry::Time;
use debounce::Debounce;
use state::Alarm;

/// A group's alert, and how much of it people know.
#[derive(Clone, Debug, Default)]
pub struct GroupAlert {
    pub alarm: Alarm,
    pub debounce: Debounce,
    /// When the alert took its present level.
    pub since: Option<Time>,
    /// The alert that people have been told of, and since when it was open. A silence holds it back.
    pub notified: Option<(Alert, Time)>,
    pub is_silenced: bool,
    /// Whether a person has closed it since the last evaluation.
    pub is_closing: bool,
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
        self.debounce = Debounce::default();
    }

    /// Returns what people should be told now. `end` is what to call it if the alert is over.
    pub fn notify(&mut self, objective: &Objective, end: AlertChange) -> Option<AlertChange> {
        let open = self.open();
        let notified = self.notified.map(|(alert, _)| alert);
        // Even in a silence, a page that has gone out must be taken back.
        let has_paged = notified == Some(Alert::Critical)
            || (notified == Some(Alert::NoData) && objective.no_data == NoData::Critical);
        let falls = open.is_none() || (has_paged && open == Some(Alert::Warning));
        if open == notified || (self.is_silenced && !falls) {
            return None;
        }
        self.notified = open.zip(self.since);
        Some(open.map_or(end, AlertChange::Raised))
    }
}

saved_struct!(GroupAlert: alarm, since, notified; debounce, is_silenced, is_closing);
