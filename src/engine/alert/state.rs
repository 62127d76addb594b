//! From states to an alert: holds, clearing, and missing data.

use std::time::Duration;

use crate::engine::aggregate::verdict::Verdict;
use crate::engine::snapshot::{Save, saved_enum, saved_struct};
use crate::engine::types::{Alert, Level, State};
use crate::objective::{NoData, Objective};

/// How long something has been so.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timer(Option<Duration>);

impl Timer {
    /// Runs on while `is_so`, and starts over otherwise. Returns whether it has reached `length`.
    pub fn run(&mut self, is_so: bool, elapsed: Duration, length: Duration) -> bool {
        self.0 = is_so.then(|| self.0.map_or(Duration::ZERO, |so_far| so_far + elapsed));
        self.0.is_some_and(|so_far| so_far >= length)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub enum AlertState {
    #[default]
    Inactive,
    /// In breach, for less than the hold.
    Pending(Holds),
    Firing(Firing),
}

/// For how long the state has been at least a warning, and critical.
#[derive(Clone, Copy, Debug, Default)]
pub struct Holds {
    warning: Timer,
    critical: Timer,
}

#[derive(Clone, Copy, Debug)]
pub struct Firing {
    level: Level,
    holds: Holds,
    /// For how long the state has been below `level`.
    clearing: Timer,
    warned_for: Duration,
    escalation: Escalation,
}

/// The most that has been said since the alert opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Escalation {
    Nothing,
    /// That its warning has lasted, although the bounds don't prove it.
    LastedUnproven,
    Lasted,
    Critical,
}

/// What one step tells an alarm, besides the verdict.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tick {
    /// How far the data has moved on. Holds and clearing go by this.
    pub data_elapsed: Duration,
    /// How long the monitor has run meanwhile. A lack of data goes by this.
    pub clock_elapsed: Duration,
    /// How long the state must be `no_data` before that is an alert.
    pub no_data_after: Duration,
    /// Whether reports that are on their way could undo a rise.
    pub must_wait: bool,
    /// Whether the step was taken before a crash already. Then only the timers run.
    pub is_redone: bool,
}

impl Holds {
    /// Returns the highest level above `present` whose hold has run out, and that the newest data confirms.
    fn run(
        &mut self,
        objective: &Objective,
        verdict: &Verdict,
        present: Option<Level>,
        tick: Tick,
        mut newest: impl FnMut() -> Option<Level>,
    ) -> Option<Level> {
        let mut risen = None;
        for (level, hold, timer) in [
            (Level::Warning, objective.warning.hold, &mut self.warning),
            (Level::Critical, objective.critical.hold, &mut self.critical),
        ] {
            // While only one reading breaches, the hold stands still.
            let is_breached = verdict.effective.level >= Some(level);
            let is_held = timer.run(verdict.highest >= Some(level), tick.data_elapsed * u32::from(is_breached), hold);
            if is_held
                && is_breached
                && !tick.must_wait
                && !tick.is_redone
                && present < Some(level)
                && (hold.is_zero() || newest() >= Some(level))
            {
                risen = Some(level);
            }
        }
        risen
    }
}

impl AlertState {
    fn level(self) -> Option<Level> {
        if let Self::Firing(firing) = self { Some(firing.level) } else { None }
    }

    fn step(self, objective: &Objective, verdict: &Verdict, tick: Tick, newest: impl FnMut() -> Option<Level>) -> Self {
        let mut holds = match self {
            Self::Inactive => Holds::default(),
            Self::Pending(holds) | Self::Firing(Firing { holds, .. }) => holds,
        };
        let risen = holds.run(objective, verdict, self.level(), tick, newest);
        let mut firing = match (self, risen) {
            (Self::Firing(firing), _) => Firing { level: risen.unwrap_or(firing.level), holds, ..firing },
            (_, Some(level)) => Firing {
                level,
                holds,
                clearing: Timer::default(),
                warned_for: Duration::ZERO,
                escalation: Escalation::Nothing,
            },
            (_, None) if verdict.highest.is_some() => return Self::Pending(holds),
            (_, None) => return Self::Inactive,
        };
        if self.level() == Some(Level::Warning) && verdict.effective.level.is_some() {
            firing.warned_for += tick.data_elapsed;
        }
        if firing.level == Level::Critical {
            firing.escalation = Escalation::Critical;
        }
        let is_unproven_recovery = firing.escalation == Escalation::Critical && verdict.is_target_undecided();
        let floor = verdict.highest.max(is_unproven_recovery.then_some(Level::Warning));
        if !firing.clearing.run(
            floor < Some(firing.level) && !verdict.is_partial,
            tick.data_elapsed,
            objective.clear_after,
        ) || tick.is_redone
        {
            return Self::Firing(firing);
        }
        floor.map_or(Self::Inactive, |level| Self::Firing(Firing { level, clearing: Timer::default(), ..firing }))
    }
}

/// A group's breach, and its lack of data. The second can hide the first.
#[derive(Clone, Debug, Default)]
pub struct Alarm {
    breach: AlertState,
    /// Whether the last step had a verdict. Time without one neither advances nor resets a timer.
    had_verdict: bool,
    without_data: Timer,
    reports_no_data: bool,
}

impl Alarm {
    pub fn alert(&self) -> Option<Alert> {
        if self.reports_no_data { Some(Alert::NoData) } else { self.level().map(Alert::from) }
    }

    /// The breach that is open, even while missing data is what people hear of.
    pub fn level(&self) -> Option<Level> {
        self.breach.level()
    }

    /// `newest` gives the level of the newest data alone. It is asked only when a hold has run out.
    pub fn step(
        &mut self,
        objective: &Objective,
        verdict: &Verdict,
        mut tick: Tick,
        newest: impl FnMut() -> Option<Level>,
    ) {
        let has_lacked_data =
            self.without_data.run(verdict.state == State::NoData, tick.clock_elapsed, tick.no_data_after);
        // Where missing data means an outage, an open warning must not keep it from paging.
        let may_say_so =
            self.level().is_none_or(|level| level == Level::Warning && objective.no_data == NoData::Critical);
        // Data that comes back in breach is no all-clear, even while its rise waits.
        if !tick.is_redone {
            self.reports_no_data = (has_lacked_data && may_say_so) || (self.reports_no_data && tick.must_wait);
        }

        let had_verdict = std::mem::replace(&mut self.had_verdict, verdict.moves_alerts());
        if self.had_verdict {
            tick.data_elapsed *= u32::from(had_verdict);
            self.breach = self.breach.step(objective, verdict, tick, newest);
        }
    }

    /// For a breach that was over before anybody heard of it, and so needs no time to clear.
    pub fn fall_to(&mut self, level: Option<Level>) {
        self.breach = match (self.breach, level) {
            (AlertState::Firing(firing), Some(level)) => {
                AlertState::Firing(Firing { level, clearing: Timer::default(), ..firing })
            }
            _ => AlertState::Inactive,
        };
    }

    /// Says so once when a warning has lasted `length`, and once more if it is only proven later.
    pub fn has_just_lasted(&mut self, length: Duration, verdict: &Verdict) -> bool {
        let AlertState::Firing(firing) = &mut self.breach else { return false };
        let to_say = if verdict.effective.is_proven { Escalation::Lasted } else { Escalation::LastedUnproven };
        let is_news = verdict.effective.level.is_some() && firing.warned_for >= length && firing.escalation < to_say;
        if is_news {
            firing.escalation = to_say;
        }
        is_news
    }
}

impl Save for Timer {
    type Saved = Option<Duration>;

    fn save(&self) -> Self::Saved {
        self.0
    }

    fn restore(saved: Self::Saved) -> Self {
        Self(saved)
    }
}

saved_enum!(AlertState: Inactive, Pending(holds), Firing(firing));
saved_enum!(Escalation: Nothing, LastedUnproven, Lasted, Critical);
saved_struct!(Holds: warning, critical);
saved_struct!(Firing: level, holds, clearing, warned_for, escalation);
saved_struct!(Alarm: breach, had_verdict, without_data, reports_no_data);
