//! Which of an objective's groups are shown, and which are kept.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashSet;

use super::{ObjectiveState, ROOT};
use crate::engine::aggregate::Aggregated;
use crate::engine::group::Group;
use crate::engine::group::context::EvalContext;
use crate::engine::plan::CompiledObjective;
use crate::telemetry::Time;

/// As many idle budgets are kept as groups were ever live at once, or this many. Pods that come and go must not fill the memory.
const MIN_IDLE_BUDGETS: usize = 100;

/// Which groups have something to say, at one evaluation.
#[derive(Default)]
pub struct Visibility {
    /// The parents of `by` groups that are shown.
    represented: BTreeSet<usize>,
    /// The parents of `by` groups that have data, each with one such aggregate.
    reporting: BTreeMap<usize, Aggregated>,
    has_environments: bool,
    /// Quiet ones do not count.
    an_environment_reports: bool,
}

impl Visibility {
    /// Whether the group's silence may only mean that its series are gone, or have gained a label.
    pub fn others_report(&self, index: usize, group: &Group) -> bool {
        self.reporting.contains_key(&group.parent.unwrap_or(index)) || (index == ROOT && self.an_environment_reports)
    }
}

impl ObjectiveState {
    /// A route that only a scaled-in pod had served is idle, not dead: its service goes on in that pod's other groups.
    pub(super) fn bury_leftovers(&mut self, context: &EvalContext<'_>) {
        let has_just_died = |group: &Group| group.presence.is_dead && group.alert.open().is_none();
        if !self.groups.iter().any(|(_, group)| has_just_died(group)) {
            return;
        }
        let senders = |group: &Group| group.data.sampled().map(|it| it.timeline.senders().collect::<BTreeSet<_>>());
        let is_alive = |group: &Group| group.data.sampled().is_some_and(|it| it.is_reporting(context.now));
        let living = self.groups.iter().filter(|(_, group)| group.parent.is_some() && is_alive(group));
        let mut outlived = BTreeSet::new();
        for slots in living.filter_map(|(_, group)| senders(group)) {
            let (left, staying): (Vec<_>, Vec<_>) =
                slots.into_iter().partition(|slot| context.senders.at(*slot).has_ended_by(context.now));
            let services: HashSet<_> = staying.iter().map(|slot| context.senders.at(*slot).service()).collect();
            outlived.extend(left.into_iter().filter(|slot| services.contains(&context.senders.at(*slot).service())));
        }
        for (_, group) in self.groups.iter_mut().filter(|(_, group)| has_just_died(group)) {
            if senders(group).is_some_and(|own| !own.is_empty() && own.is_subset(&outlived)) {
                group.presence.is_dead = false;
                group.data.bury();
            }
        }
    }

    pub(super) fn visibility(&self) -> Visibility {
        let mut visibility = Visibility::default();
        for (index, group) in &self.groups {
            let has_data = group.verdict.aggregated != Aggregated::Missing;
            visibility.has_environments |= index != ROOT && group.parent.is_none() && group.presence.has_ever_been_fed;
            visibility.an_environment_reports |=
                has_data && !group.is_quiet && group.labels.contains_key("environment");
            if let Some(parent) = group.parent {
                if group.is_newsworthy() {
                    visibility.represented.insert(parent);
                }
                if has_data {
                    visibility.reporting.insert(parent, group.verdict.aggregated);
                }
            }
        }
        visibility
    }

    /// A `by` group is shown while it has events or an alert. Its parent is shown when no such group
    /// is, or for series of its own.
    pub(super) fn choose_shown(&mut self, visibility: &Visibility) {
        for (index, group) in &mut self.groups {
            let is_spoken_for = visibility.represented.contains(&index)
                || ((visibility.has_environments || index != ROOT) && !group.presence.has_ever_been_fed);
            group.presence.is_shown = match group.parent {
                Some(_) => group.is_newsworthy(),
                None => {
                    !is_spoken_for
                        || group.verdict.is_partial
                        || group.has_events()
                        || (group.presence.has_had_series && group.alert.alarm.level().is_some())
                }
            };
        }
    }

    /// Where all `by` groups report that nothing has happened, that is their parent's aggregate.
    pub(super) fn let_parents_stand_in(&mut self, compiled: &CompiledObjective, visibility: &Visibility, now: Time) {
        for (index, idle) in visibility.reporting.iter().filter(|(index, _)| !visibility.represented.contains(index)) {
            let parent = &mut self.groups[*index];
            if parent.verdict.aggregated == Aggregated::Missing {
                parent.stand_in(parent.limits(compiled).objective(), *idle, &self.warnings, now);
            }
        }
        // It also speaks for groups that were turned away, so that their requirement is not simply ok.
        for index in &visibility.represented {
            let parent = &mut self.groups[*index];
            if parent.verdict.is_partial && parent.verdict.aggregated == Aggregated::Missing {
                parent.stand_in(compiled.objective(), Aggregated::Idle, &self.warnings, now);
            }
        }
    }

    /// An environment that pages is dropped only once its alert is closed: its silence is news.
    pub(super) fn drop_unused_groups(&mut self, now: Time) {
        let is_unused = |group: &Group| {
            let is_closed = !group.presence.has_ever_been_fed && !group.labels.is_empty();
            !group.data.has_series()
                && !group.presence.is_dead
                && group.alert.open().is_none()
                && (group.parent.is_some() || group.is_quiet || is_closed)
        };
        if !self.groups.iter().any(|(_, group)| is_unused(group)) {
            return;
        }
        let parents: BTreeSet<_> = self.groups.iter().filter_map(|(_, group)| group.parent).collect();
        self.groups.retain(|index, group| {
            let stays = parents.contains(&index) || !is_unused(group);
            if !stays {
                self.idle_budgets.put(&group.labels, std::mem::take(&mut group.budget));
            }
            stays
        });
        self.idle_budgets.trim(self.groups.capacity().max(MIN_IDLE_BUDGETS), now);
        self.by_labels.retain(|_, index| self.groups.contains(*index));
    }
}
