//! Finding groups among thousands, and looking at one.

use super::Engine;
use super::explain::present::PresentEvidence;
use super::group::Group;
use super::status::MetricStatus;
use super::status::history::{HistoryKey, HistoryValue};
use super::status::summary::GroupSummary;
use super::types::State;
use crate::requirement::Key;
use crate::telemetry::{Labels, Time};

/// One group of one metric.
#[derive(Clone, Copy)]
pub struct GroupAddress<'a> {
    pub requirement: &'a Key,
    pub metric: &'a str,
    pub group: &'a Labels,
}

impl Engine {
    /// Of the groups that the requirement's status has.
    pub fn summaries(&self, key: &Key) -> Vec<GroupSummary> {
        let pairs = self.plan.find(key).into_iter().flat_map(|(_, range)| self.pairs_in(range));
        let summarize =
            |compiled, group: &Group| group.summary(group.limits(compiled), &self.registry.senders, self.clock);
        pairs.flat_map(|(compiled, state)| state.shown(compiled).map(move |it| summarize(compiled, it))).collect()
    }

    /// The indexes of its objective and of the group.
    fn locate(&self, address: GroupAddress<'_>) -> Option<(usize, usize)> {
        let objective = self.plan.index_of(address.requirement, address.metric)?;
        Some((objective, self.objectives[objective].find_group(address.group)?))
    }

    /// Also of a group that is idle, and so has no row in the status.
    pub fn group_status(&self, address: GroupAddress<'_>) -> Option<(GroupSummary, MetricStatus)> {
        let (objective, group) = self.locate(address)?;
        let (compiled, state) = (&self.plan.objectives()[objective], &self.objectives[objective]);
        // A parent that is not shown only holds its groups together.
        let group = Some(state.group_at(group)).filter(|it| it.presence.is_shown || it.parent.is_some())?;
        Some((
            group.summary(group.limits(compiled), &self.registry.senders, self.clock),
            state.status_of(compiled, group, self.view()),
        ))
    }

    /// While its value is in breach, and samples feed it.
    pub fn present_evidence(&self, address: GroupAddress<'_>) -> Option<PresentEvidence> {
        let (objective, index) = self.locate(address)?;
        let group = Some(self.objectives[objective].group_at(index)).filter(|it| it.verdict.state >= State::Warning)?;
        let members = Vec::from_iter(self.registry.feeding(objective).filter(|(_, binding)| binding.group == index));
        let compiled = group.limits(&self.plan.objectives()[objective]);
        PresentEvidence::of(group, &members, compiled, &self.registry, self.clock)
    }

    /// The last few values of a group's own curve that the history has not been given.
    pub fn unwritten_values(&self, key: &HistoryKey) -> Vec<(Time, HistoryValue)> {
        let find = || {
            let (requirement, group) = (&Key::parse(&key.requirement)?, key.group.as_ref()?);
            let (objective, group) = self.locate(GroupAddress { requirement, metric: &key.metric, group })?;
            let has_unit = self.plan.objectives()[objective].objective().unit.text == key.unit;
            has_unit.then(|| Vec::from_iter(self.objectives[objective].group_at(group).trail.unwritten.iter().copied()))
        };
        find().unwrap_or_default()
    }
}
