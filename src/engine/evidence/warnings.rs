//! What an objective has to say about series that it can't simply use.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::engine::plan::limits::{Overflow, REVIEW_EVERY};
use crate::engine::snapshot::saved_struct;
use crate::objective::SeriesRole;
use crate::telemetry::Time;

const MAX_OF_A_KIND: usize = 8;
const MAX_CLOSEST: usize = 3;

#[derive(Clone, Debug, Default)]
pub struct Warnings {
    pub overflow: Option<Overflow>,
    /// How many of its series lack a label that `good` or `bad` asks about, and how many have them all.
    labelled: [usize; 2],
    /// Why series that are meant for it can't be used, and when that was last seen.
    refusals: BTreeMap<String, Time>,
    /// When it last gained a series.
    pub fed_at: Time,
    /// Whether it has refused a series that another objective takes. Such a one is not offered again.
    pub has_unretried: bool,
    /// Processes that arrive by two protocols.
    duplicate_sources: BTreeMap<String, Time>,
    /// Series whose events are neither good nor bad.
    unclear: BTreeSet<String>,
    /// The series that come closest to its selector, and how close.
    closest: BTreeSet<((usize, usize), String)>,
}

impl Warnings {
    pub fn refuse(&mut self, why: String, now: Time) {
        renew(&mut self.refusals, why, now);
    }

    pub fn note_duplicate_source(&mut self, which: String, now: Time) {
        renew(&mut self.duplicate_sources, which, now);
    }

    pub fn unclear(&mut self, which: String) {
        if self.unclear.len() < MAX_OF_A_KIND {
            self.unclear.insert(which);
        }
    }

    pub fn count_labelled(&mut self, role: SeriesRole, change: isize) {
        if let Some(count) = role.has_labels().map(|has| &mut self.labelled[usize::from(has)]) {
            *count = count.saturating_add_signed(change);
        }
    }

    pub fn forget_labelled(&mut self) {
        self.labelled = [0; 2];
    }

    pub fn lacks_label(&self) -> bool {
        matches!(self.labelled, [without, 0] if without > 0)
    }

    pub fn missed_by(&mut self, distance: (usize, usize), how: String) {
        self.closest.insert((distance, how));
        if self.closest.len() > MAX_CLOSEST {
            self.closest.pop_last();
        }
    }

    pub fn closest(&self) -> Vec<String> {
        self.closest.iter().map(|(_, how)| how.clone()).collect()
    }

    /// A cause that lasts is noted again at each review.
    pub fn expire(&mut self, window: Duration, now: Time) {
        self.overflow.take_if(|overflow| overflow.is_over(window, now));
        for notes in [&mut self.refusals, &mut self.duplicate_sources] {
            notes.retain(|_, seen_at| now.since(*seen_at) < REVIEW_EVERY * 2);
        }
        self.has_unretried &= self.has_unusable_series();
    }

    pub fn is_refusing(&self) -> bool {
        self.has_unusable_series() || self.overflow.is_some()
    }

    pub fn has_unusable_series(&self) -> bool {
        !self.refusals.is_empty()
    }

    /// Whether a new series has taken the place of a refused one that was last seen then.
    pub fn is_cured(&self, seen_at: Time) -> bool {
        seen_at < self.fed_at && !self.has_unretried
    }

    pub fn list(&self, with_unclear: bool, with_cured: bool) -> Vec<String> {
        let lasting = self.refusals.iter().filter(|(_, seen_at)| with_cured || !self.is_cured(**seen_at));
        lasting
            .map(|(why, _)| why)
            .chain(self.duplicate_sources.keys())
            .chain(self.unclear.iter().filter(|_| with_unclear || self.lacks_label()))
            .cloned()
            .collect()
    }
}

fn renew(notes: &mut BTreeMap<String, Time>, note: String, now: Time) {
    if notes.len() < MAX_OF_A_KIND || notes.contains_key(&note) {
        notes.insert(note, now);
    }
}

saved_struct!(Warnings: overflow, labelled, refusals, duplicate_sources, unclear, closest, fed_at; has_unretried);
