//! A group's alert, and how much of it people are told.

use super::Group;
use crate::engine::aggregate::{Basis, Fault, Reader, Reading, Scratch, verdict};
use crate::engine::evaluate::objective::Moment;
use crate::engine::plan::Entry;
use crate::engine::{Alert, AlertChange, Level};
use crate::objective::NoData;

impl Group {
    /// The breach that is open, as far as people know.
    pub fn told_level(&self) -> Option<Level> {
        match self.told? {
            (Alert::Warning, _) => Some(Level::Warning),
            (Alert::Critical, _) => Some(Level::Critical),
            (Alert::NoData, _) => self.alarm.level().filter(|_| self.alarm.alert() == Some(Alert::NoData)),
        }
    }

    /// Moves the alert on by one evaluation, and returns what people should be told.
    pub fn advance(
        &mut self,
        entry: &Entry,
        moment: &Moment<'_>,
        others_report: bool,
        scratch: &mut Scratch,
    ) -> Option<AlertChange> {
        let (objective, before) = (entry.objective(), self.alarm.alert());
        let is_missing = self.verdict.reading == Reading::Missing;
        let is_gone = self.orphaned.run(is_missing && others_report, moment.elapsed, objective.window * 3);
        let is_closed = std::mem::take(&mut self.is_closing);
        let retires = is_gone || is_closed || self.is_quiet || entry.model.is_draft || !objective.alerts;
        if retires || !self.is_shown {
            (self.alarm, self.settling) = Default::default();
            self.is_shown &= !is_gone;
            self.has_ever_been_fed &= !(is_gone || (is_closed && is_missing));
        } else {
            self.sound(entry, moment.elapsed, scratch);
        }
        let (after, told) = (self.alarm.alert(), self.told.map(|(alert, _)| alert));
        if before.is_none() {
            self.evidence = None;
        }
        if after != before {
            self.alert_since = after.map(|_| moment.now);
        }
        // Even in a silence, a page that has gone out must be taken back.
        let has_paged =
            told == Some(Alert::Critical) || (told == Some(Alert::NoData) && objective.no_data == NoData::Critical);
        let falls = after.is_none() || (has_paged && after == Some(Alert::Warning));
        if after == told || (self.is_silenced && !falls) {
            return None;
        }
        self.told = after.zip(self.alert_since);
        Some(after.map_or(if retires { AlertChange::Retired } else { AlertChange::Resolved }, AlertChange::Raised))
    }

    fn sound(&mut self, entry: &Entry, elapsed: std::time::Duration, scratch: &mut Scratch) {
        let Self { alarm, verdict, window, series, settling, burn, answered, .. } = self;
        let objective = entry.objective();
        let lags = objective.lags() && verdict.measured().is_some_and(|measured| measured.basis != Basis::Latest);
        // An outage is one alert of its own, and nothing moves meanwhile.
        let is_cut_off = matches!(verdict.reading, Reading::Faulty(Fault::BackendFailing | Fault::NotAnsweredYet));
        alarm.step(objective, verdict, settling.is_waiting() || is_cut_off, elapsed, || {
            if !lags {
                return Some(Level::Critical);
            }
            let of_window = || Reader { entry, min_samples: 0.0, series: *series, scratch }.read(window.newest());
            let level = match answered.as_ref().map_or_else(of_window, |it| it.newest.unwrap_or(it.reading)) {
                Reading::Measured(newest) => verdict::judge(objective, &newest.estimate).level,
                _ => None,
            };
            // A burn's short window has shown that it goes on.
            level.max(burn.map(|burn| burn.level))
        });
    }
}
