//! For how long a requirement has been certainly well, which is what shows a fix.

use std::collections::HashSet;

use smallvec::SmallVec;

use super::ObjectiveState;
use super::standing::Standing;
use crate::engine::aggregate::ValueKind;
use crate::engine::group::Group;
use crate::engine::group::context::EvalContext;
use crate::engine::plan::CompiledObjective;
use crate::engine::status::OkStreak;
use crate::engine::types::State;
use crate::objective::NoData;
use crate::telemetry::Time;

/// It is not saved, since nothing is known of the time that the monitor was down.
#[derive(Clone, Debug, Default)]
pub struct OkTracker {
    ok_since: Option<Time>,
    /// From when it has had data without a break, to its newest sample.
    pub(super) data: Option<(Time, Time)>,
    pub(super) standing: Standing,
    /// Those that it was judged by.
    limits: SmallVec<[f64; 3]>,
}

impl ObjectiveState {
    pub(super) fn track_ok(&mut self, compiled: &CompiledObjective, context: &EvalContext<'_>) {
        let loud = || self.loud_groups().map(|(_, group)| group);
        let is_ok = loud().next().is_some()
            && !compiled.objective().is_estimate()
            && self.warnings.overflow.is_none()
            && loud().all(|it| it.verdict.state == State::Ok && it.verdict.is_certain());
        // A count is known to be zero for as long as each of its services reports anything.
        let is_count = compiled.is_count_or_rate
            && compiled.objective().no_data != NoData::Ok
            && !self.has_lost_a_service(context);
        let known_until = |group: &Group| match group.verdict.measured()?.kind {
            ValueKind::Events if is_count => group.data.data_time(),
            _ => group.data.last_data(),
        };
        let newest = loud().filter_map(known_until).max();
        let own = &mut self.ok_tracker;
        if !compiled.all_limits().eq(own.limits.iter().copied()) {
            *own = OkTracker { limits: compiled.all_limits().collect(), ..OkTracker::default() };
        }
        let since = |old: Option<Time>| old.filter(|old| *old >= context.clock.running_since).unwrap_or(context.now);
        own.ok_since = is_ok.then(|| since(own.ok_since));
        own.data = newest.map(|newest| (since(own.data.map(|(from, _)| from)), newest));
    }

    fn has_lost_a_service(&self, context: &EvalContext<'_>) -> bool {
        let services = |has_ended: bool| {
            let sampled = self.groups.iter().filter(|(_, it)| !it.is_quiet).filter_map(|(_, it)| it.data.sampled());
            let senders = sampled.flat_map(|it| it.timeline.senders()).map(|slot| context.senders.at(slot));
            senders.filter(move |it| it.has_ended_by(context.now) == has_ended).map(|it| it.service())
        };
        let ended: HashSet<_> = services(true).collect();
        !ended.is_empty() && !ended.is_subset(&services(false).collect())
    }

    /// In a load test, metrics that raise no alert count too. A metric that is absent when all is well may be so, as long as another has data.
    pub fn ok_streak<'a>(
        objectives: impl Iterator<Item = (&'a CompiledObjective, &'a Self)> + Clone,
        is_load_test: bool,
    ) -> Option<OkStreak> {
        let judged = objectives
            .filter(|(compiled, state)| !state.is_dormant(compiled) && (compiled.objective().alerts || is_load_test))
            .map(|(_, state)| &state.ok_tracker);
        let (from, until) = judged.clone().filter_map(|it| it.data).reduce(|a, b| (a.0.min(b.0), a.1.min(b.1)))?;
        let since = judged.map(|it| it.ok_since).try_fold(from, |since, own| Some(since.max(own?)))?;
        Some(OkStreak { since, until: until.max(since) })
    }
}
