//! Work follows change. In a large group that is well, one second's reports change next to nothing.

use std::time::Duration;

use super::Group;
use super::context::EvalContext;
use crate::engine::plan::CompiledObjective;
use crate::engine::types::{Level, State};
use crate::engine::window::event_counts::EventCounts;

/// A smaller group costs little to judge each second.
const FEWEST_SENDERS: usize = 16;
/// Any longer, and the time between two steps would look like a backlog.
const LONGEST_REST: Duration = Duration::from_millis(4500);

impl Group {
    /// Takes note of events, and returns whether they call for a look before the next evaluation.
    #[inline]
    pub fn may_newly_breach(&mut self, events: EventCounts, compiled: &CompiledObjective) -> bool {
        self.fresh += events;
        self.has_fresh_breach(compiled)
    }

    /// Events that meet the target by themselves make no breach.
    #[inline]
    pub(super) fn has_fresh_breach(&self, compiled: &CompiledObjective) -> bool {
        self.fresh.bad > self.fresh.total * compiled.allowed_share && self.verdict.highest < Some(Level::Critical)
    }

    /// Whether its verdict may stand for one more evaluation. That takes a percentile or ratio whose good events keep coming.
    pub(super) fn may_rest(&self, compiled: &CompiledObjective, context: &EvalContext<'_>) -> bool {
        let Some(timeline) = self.data.sampled().map(|it| &it.timeline) else { return false };
        let longest = LONGEST_REST.min(timeline.window.slice_length());
        compiled.allowed_share > 0.0
            && !context.is_final
            && timeline.stream_count() >= FEWEST_SENDERS
            && self.judged_at.is_some_and(|time| context.now.since(time) < longest)
            && Some(timeline.heard_at()) > context.previous
            && self.fresh.total > 0.0
            && !self.has_fresh_breach(compiled)
            && self.verdict.state == State::Ok
            && self.verdict.highest.is_none()
            && self.alert.open().is_none()
            && self.loss_cause().is_none()
            && compiled.objective().period.is_none()
    }
}
