use std::time::Duration;

use crate::engine::alert::silence::AlertScope;
use crate::engine::senders::Senders;
use crate::telemetry::Time;

/// What one evaluation tells every group.
pub struct EvalContext<'a> {
    pub now: Time,
    pub previous: Option<Time>,
    /// The time since the previous evaluation that timers may count.
    pub elapsed: Duration,
    pub running_since: Time,
    pub is_final: bool,
    pub is_live: bool,
    pub senders: &'a Senders,
    pub silenced: Vec<&'a AlertScope>,
    pub maintained: Vec<&'a AlertScope>,
}

impl EvalContext<'_> {
    pub fn is_due(&self, period: Duration) -> bool {
        let boundary = self.now.floor(period);
        self.is_final || self.previous.map_or(boundary == self.now, |previous| previous < boundary)
    }
}
