//! From states to what people are told: holds, clearing, and silence.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::engine::aggregate::verdict::Verdict;
use crate::engine::{Alert, Level, State};
use crate::objective::{NoData, Objective};

/// How long something has been so. It stands still while there is no verdict.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Timer(Option<Duration>);

impl Timer {
    /// Runs on while `is_so`, and starts over otherwise. Returns whether it has reached `length`.
    pub fn run(&mut self, is_so: bool, elapsed: Duration, length: Duration) -> bool {
        self.0 = is_so.then(|| self.0.map_or(Duration::ZERO, |so_far| so_far + elapsed));
        self.0.is_some_and(|so_far| so_far >= length)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Alarm {
    level: Option<Level>,
    is_silent: bool,
    warning_hold: Timer,
    critical_hold: Timer,
    clearing: Timer,
    silence: Timer,
    had_verdict: bool,
    /// Whether it has been critical since it was last clear.
    was_critical: bool,
    warned_for: Duration,
    announced: Announced,
}

/// What has been said about a warning that lasts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Announced {
    #[default]
    Nothing,
    Undecided,
    Proven,
}

impl Alarm {
    pub fn alert(&self) -> Option<Alert> {
        if self.is_silent { Some(Alert::NoData) } else { self.level.map(Alert::from) }
    }

    /// The breach that is open, even while silence is what people hear of.
    pub fn level(&self) -> Option<Level> {
        self.level
    }

    /// While a level is settling, nothing moves. `newest` gives the level of the newest data alone. It is asked only when a hold has run out.
    pub fn step(
        &mut self,
        objective: &Objective,
        verdict: &Verdict,
        is_debouncing: bool,
        elapsed: Duration,
        mut newest: impl FnMut() -> Option<Level>,
    ) {
        if is_debouncing {
            return;
        }
        let has_been_silent = self.silence.run(verdict.state == State::NoData, elapsed, objective.window);
        // Where silence means an outage, an open warning must not keep it from paging.
        let may_say_so =
            self.level.is_none() || (self.level == Some(Level::Warning) && objective.no_data == NoData::Critical);
        self.is_silent = has_been_silent && may_say_so;

        let state = match verdict.state {
            State::Critical | State::Warning | State::Ok => verdict.ruling.level,
            State::InsufficientData if verdict.is_thin_but_fine() => None,
            State::InsufficientData | State::NoData => return self.had_verdict = false,
        };
        let elapsed = if std::mem::replace(&mut self.had_verdict, true) { elapsed } else { Duration::ZERO };
        if self.level == Some(Level::Warning) && state.is_some() {
            self.warned_for += elapsed;
        }
        let holds = [
            (Level::Warning, objective.warning.hold, &mut self.warning_hold),
            (Level::Critical, objective.critical.hold, &mut self.critical_hold),
        ];
        for (level, hold, timer) in holds {
            let is_held = timer.run(state >= Some(level), elapsed, hold);
            if is_held && self.level < Some(level) && (hold.is_zero() || newest() >= Some(level)) {
                self.level = Some(level);
            }
        }
        self.was_critical |= self.level == Some(Level::Critical);
        let floor = state.max((self.was_critical && verdict.is_target_undecided()).then_some(Level::Warning));
        if self.clearing.run(floor < self.level, elapsed, objective.clear_after) {
            (self.level, self.clearing) = (floor, Timer::default());
        }
        if self.level.is_none() {
            (self.was_critical, self.warned_for, self.announced) = (false, Duration::ZERO, Announced::Nothing);
        }
    }

    /// Says so once when a warning has lasted `length`, and once more if it is only proven later.
    pub fn has_just_lasted(&mut self, length: Duration, verdict: &Verdict) -> bool {
        let to_say = if verdict.ruling.is_proven { Announced::Proven } else { Announced::Undecided };
        let has_lasted =
            self.level == Some(Level::Warning) && verdict.ruling.level.is_some() && self.warned_for >= length;
        let is_news = has_lasted && !self.was_critical && self.announced < to_say;
        if is_news {
            self.announced = to_say;
        }
        is_news
    }
}
