//! Whether an objective lets a release go on now, and since when.

use std::collections::BTreeMap;
use std::time::Duration;

use super::ObjectiveState;
use super::round::RoundOutcome;
use crate::engine::group::Group;
use crate::engine::group::context::EvalContext;
use crate::engine::plan::CompiledObjective;
use crate::engine::types::{Level, State};
use crate::engine::watermark::doubt::Trouble;
use crate::objective::{NoData, Objective};
use crate::telemetry::Time;

#[derive(Clone, Copy, Debug, Default)]
pub struct Standing {
    /// Since when nothing has been in the way.
    pub clear_since: Option<Time>,
    /// When a group last missed its target.
    pub missed_at: Option<Time>,
}

pub enum Obstacle<'a> {
    Missed(&'a Group),
    /// It warns, is in doubt, or lacks data.
    Unproven(&'a Group),
    /// For how long a whole environment has not reported. Its window stands still meanwhile, and stays `ok`.
    Silent(Duration),
    TurnsSeriesAway,
    OnlyQuiet,
}

impl ObjectiveState {
    /// The groups that are shown, outside quiet environments, each with its index.
    pub fn loud_groups(&self) -> impl Iterator<Item = (usize, &Group)> {
        self.groups.iter().filter(|(_, group)| group.presence.is_shown && !group.is_quiet)
    }

    /// A silence that is no longer than `patience` is none.
    pub fn obstacle(&self, objective: &Objective, now: Time, patience: Duration) -> Option<Obstacle<'_>> {
        #[derive(Default)]
        struct Environment<'a> {
            thin: Option<&'a Group>,
            /// Of the group with a verdict that was heard last. Zero if that is not overdue.
            silence: Option<Duration>,
        }
        let mut environments = BTreeMap::<usize, Environment<'_>>::new();
        let mut unproven = None;
        let is_exact = !objective.is_estimate() || objective.trust_estimates;
        let are_groups_releases = objective.is_by_process();
        for (index, group) in self.loud_groups() {
            let verdict = &group.verdict;
            let environment = environments.entry(group.parent.unwrap_or(index)).or_default();
            // Where burn alerts take the target's place, one window may miss it by chance.
            let has_missed = verdict.effective.misses_target == Some(true) && !objective.alerts_on_burn();
            if has_missed || verdict.state == State::Critical {
                return Some(Obstacle::Missed(group));
            } else if verdict.state == State::Ok && verdict.is_certain() && is_exact {
                let silence = overdue_silence(objective, group, now).filter(|it| *it > patience).unwrap_or_default();
                environment.silence = Some(silence.min(environment.silence.unwrap_or(Duration::MAX)));
            } else if verdict.is_thin_but_fine() && !verdict.is_partial && !are_groups_releases {
                // A route that is seldom used must not hold up every release.
                environment.thin = Some(group);
            } else {
                unproven = unproven.or(Some(group));
            }
        }
        let thin = environments.values().filter(|it| it.silence.is_none()).find_map(|it| it.thin);
        let silence = environments.values().filter_map(|it| it.silence).max().filter(|it| !it.is_zero());
        None.or(self.warnings.overflow.map(|_| Obstacle::TurnsSeriesAway))
            .or(unproven.or(thin).map(Obstacle::Unproven))
            .or(silence.map(Obstacle::Silent))
            .or(environments.is_empty().then_some(Obstacle::OnlyQuiet))
    }

    pub(super) fn track_standing(
        &mut self,
        compiled: &CompiledObjective,
        round: &RoundOutcome,
        context: &EvalContext<'_>,
    ) {
        let (clock, now) = (context.clock, context.clock.now());
        // Spans come at no fixed interval, and what a short gap hides is still in the window after it.
        let patience = compiled.window / 3;
        let obstacle = self.obstacle(compiled.objective(), now, patience);
        let past = round.past.iter().filter(|(group, _)| !self.groups[*group].is_quiet).map(|(_, it)| it.level).max();
        let is_clear = obstacle.is_none() && past.is_none() && !self.has_stalled_group(compiled, context, patience);
        let has_missed = matches!(obstacle, Some(Obstacle::Missed(_))) || past == Some(Level::Critical);
        let Standing { clear_since, missed_at } = &mut self.ok_tracker.standing;
        *clear_since = is_clear.then(|| clear_since.filter(|since| *since >= clock.running_since).unwrap_or(now));
        *missed_at = has_missed.then_some(now).or(*missed_at);
    }

    /// A route may be idle while its senders report, and a pod may have been replaced.
    fn has_stalled_group(&self, compiled: &CompiledObjective, context: &EvalContext<'_>, patience: Duration) -> bool {
        let objective = compiled.objective();
        let is_silent = |group: &&Group| overdue_silence(objective, group, context.now) > Some(patience);
        let silent = self.loud_groups().map(|(_, group)| group).filter(is_silent).filter_map(|it| it.data.sampled());
        let mut troubles =
            silent.flat_map(|it| it.timeline.troubles(context.senders, compiled.window, context.clock, false));
        troubles.any(|(_, _, trouble)| matches!(trouble, Some(Trouble::Late(_)))) && !objective.is_by_process()
    }

    pub fn standing(&self) -> Standing {
        self.ok_tracker.standing
    }

    /// From when it has had data without a break, to its newest sample.
    pub fn data_span(&self) -> Option<(Time, Time)> {
        self.ok_tracker.data
    }
}

/// For how long a group has been silent, if it should have reported by now.
fn overdue_silence(objective: &Objective, group: &Group, now: Time) -> Option<Duration> {
    if objective.no_data == NoData::Ok || objective.aggregate.reads_unix_time() {
        return None;
    }
    match group.data.sampled().map(|samples| &samples.timeline) {
        Some(timeline) => Some(now.since(timeline.heard_at()))
            .filter(|silence| *silence > timeline.all_overdue_after() && !timeline.has_pushed_gauges()),
        None => group.data.last_data().map(|last| now.since(last)).filter(|_| group.data.is_stalled()),
    }
}
