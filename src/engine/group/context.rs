use std::time::Duration;

use crate::engine::alert::scope::AlertScope;
use crate::engine::alert::silence::Silences;
use crate::engine::clock::{EngineClock, LONGEST_TICK};
use crate::engine::senders::Senders;
use crate::telemetry::Time;

/// What one evaluation tells every group.
pub struct EvalContext<'a> {
    pub clock: EngineClock,
    /// The engine's time.
    pub now: Time,
    /// When this evaluation began, and the previous one.
    pub began: Time,
    pub previous: Option<Time>,
    /// The time since the previous evaluation that timers may count.
    pub elapsed: Duration,
    pub is_final: bool,
    /// Whether the run before a crash had made it already.
    pub is_redone: bool,
    pub senders: &'a Senders,
    pub silenced: Vec<&'a AlertScope>,
    pub maintained: Vec<&'a AlertScope>,
}

impl<'a> EvalContext<'a> {
    pub fn outside_an_evaluation(clock: EngineClock, senders: &'a Senders) -> Self {
        Self {
            clock,
            now: clock.now(),
            began: clock.now(),
            previous: None,
            elapsed: Duration::ZERO,
            is_final: false,
            is_redone: false,
            senders,
            silenced: Vec::new(),
            maintained: Vec::new(),
        }
    }

    pub fn after(previous: Option<Time>, clock: EngineClock, senders: &'a Senders, silences: &'a Silences) -> Self {
        let in_force = || silences.in_force(clock.wall());
        let since = |previous| clock.now().since(previous).min(LONGEST_TICK);
        Self {
            previous,
            elapsed: previous.filter(|it| *it >= clock.running_since).map_or(Duration::ZERO, since),
            silenced: in_force().map(|it| &it.scope).collect(),
            maintained: in_force().filter(|it| it.maintenance).map(|it| &it.scope).collect(),
            ..Self::outside_an_evaluation(clock, senders)
        }
    }

    pub fn is_due(&self, period: Duration) -> bool {
        let boundary = self.clock.to_engine(self.clock.to_wall(self.began).floor(period));
        self.is_final || self.previous.map_or(boundary == self.began, |previous| previous < boundary)
    }
}

/// One time at which a group is judged. An evaluation takes several only through a backlog.
#[derive(Clone, Copy, Debug, Default)]
pub struct Step {
    /// Where the window ends.
    pub time: Time,
    /// The time since the last step that holds and clearing may count.
    pub elapsed: Duration,
    pub is_last: bool,
}
