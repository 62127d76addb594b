//! For how long a requirement has been certainly well, which is what shows a fix.

use smallvec::SmallVec;

use super::objective::{Moment, Watch};
use crate::engine::State;
use crate::engine::plan::Entry;
use crate::engine::status::OkStreak;
use crate::telemetry::Time;

/// It is not saved, since nothing is known of the time that the monitor was down.
#[derive(Clone, Debug, Default)]
pub struct Wellness {
    ok_since: Option<Time>,
    /// From when it has had data without a break, to its newest sample.
    data: Option<(Time, Time)>,
    /// Those that it was judged by.
    limits: SmallVec<[f64; 3]>,
}

impl Watch {
    pub(in crate::engine) fn note_wellness(&mut self, entry: &Entry, moment: &Moment<'_>) {
        let loud = || self.groups.iter().map(|(_, group)| group).filter(|group| group.is_shown && !group.is_quiet);
        let is_ok = loud().next().is_some()
            && !entry.objective().is_estimate()
            && loud().all(|it| it.verdict.state == State::Ok && it.verdict.observed.is_certain);
        let newest = loud().filter(|it| it.verdict.measured().is_some()).filter_map(|it| it.last_data).max();
        let own = &mut self.wellness;
        if own.limits != entry.limits {
            *own = Wellness { limits: entry.limits.clone(), ..Wellness::default() };
        }
        let since = |old: Option<Time>| old.filter(|old| *old >= moment.running_since).unwrap_or(moment.now);
        own.ok_since = is_ok.then(|| since(own.ok_since));
        own.data = newest.map(|newest| (since(own.data.map(|(from, _)| from)), newest));
    }

    /// A metric that is absent when all is well may be so, as long as another has data.
    pub fn ok_stretch<'a>(
        watches: impl Iterator<Item = (&'a Entry, &'a Self)> + Clone,
        is_live: bool,
    ) -> Option<OkStreak> {
        let judged = watches
            .filter(|(entry, watch)| !watch.is_dormant(entry) && (entry.objective().alerts || !is_live))
            .map(|(_, watch)| &watch.wellness);
        let (from, until) = judged.clone().filter_map(|it| it.data).reduce(|a, b| (a.0.min(b.0), a.1.min(b.1)))?;
        let since = judged.map(|it| it.ok_since).try_fold(from, |since, own| Some(since.max(own?)))?;
        Some(OkStreak { since, until: until.max(since) })
    }
}
