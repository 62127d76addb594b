//! From a value and its bounds to a state.

use serde::{Deserialize, Serialize};

use super::estimate::Estimate;
use super::{Measured, Reading, Shortfall};
use crate::engine::{Level, State};
use crate::objective::{Condition, NoData, Objective};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Judgement {
    pub level: Option<Level>,
    /// The condition that gives the level.
    pub cause: Option<Condition>,
    /// Whether the bounds prove the cause, or only the estimate shows it.
    pub is_proven: bool,
    /// Whether the bounds decide every limit.
    pub is_certain: bool,
    /// Whether the target is missed, if the bounds can tell.
    pub misses_target: Option<bool>,
}

pub fn judge(objective: &Objective, estimate: &Estimate) -> Judgement {
    judge_only(objective, estimate, |_| true)
}

/// By the file's own conditions alone.
pub fn without_target(objective: &Objective, measured: &Measured) -> Judgement {
    let is_own = |it: &Condition| objective.own_conditions().any(|own| own == *it);
    let judged = match measured.shortfall {
        None => judge_only(objective, &measured.estimate, is_own),
        Some(Shortfall::Samples(Some(assumed))) => {
            judge_only(objective, &assumed, |it| is_own(it) && !it.same_direction(objective.target))
        }
        Some(_) => Judgement::default(),
    };
    // A warning at the target's own limit is no critical condition.
    let highest = Some(if objective.critical.conditions.is_empty() { Level::Warning } else { Level::Critical });
    Judgement { level: judged.level.min(highest), ..judged }
}

fn judge_only(objective: &Objective, estimate: &Estimate, counts: impl Fn(&Condition) -> bool) -> Judgement {
    let proven = |condition: &Condition| counts(condition) && estimate.decide(*condition) == Some(true);
    let open = |condition: &Condition| counts(condition) && estimate.decide(*condition).is_none();
    let shown = |condition: &Condition| open(condition) && condition.holds(estimate.value);
    let critical = || objective.critical_conditions();
    let any = || objective.breach_conditions();
    let found = None
        .or_else(|| critical().find(proven).map(|cause| (Level::Critical, cause, true)))
        .or_else(|| {
            critical().find(|it| objective.trust_estimates && shown(it)).map(|cause| (Level::Critical, cause, false))
        })
        .or_else(|| any().find(proven).map(|cause| (Level::Warning, cause, true)))
        .or_else(|| {
            any().find(|it| shown(it) || (estimate.overflows && open(it))).map(|cause| (Level::Warning, cause, false))
        });
    Judgement {
        level: found.map(|(level, ..)| level),
        cause: found.map(|(_, cause, _)| cause),
        is_proven: found.is_some_and(|(.., is_proven)| is_proven),
        is_certain: !any().any(|condition| open(&condition)),
        misses_target: estimate.decide(objective.target.negated()),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub state: State,
    pub reading: Reading,
    /// What the samples say as they are.
    pub observed: Judgement,
    /// What gives the state: the same, unless missing samples were assumed good.
    pub ruling: Judgement,
}

impl Verdict {
    /// `is_refusing` is whether some series that is meant for the objective can't be used.
    pub fn of(objective: &Objective, reading: Reading, is_refusing: bool) -> Self {
        let unjudged = |state| {
            let nothing = Judgement { is_certain: true, ..Judgement::default() };
            Self { state, reading, observed: nothing, ruling: nothing }
        };
        let measured = match reading {
            Reading::Missing | Reading::Idle if objective.no_data == NoData::Ok && !is_refusing => {
                return unjudged(State::Ok);
            }
            Reading::Missing | Reading::Faulty(_) => return unjudged(State::NoData),
            Reading::Idle => return unjudged(State::InsufficientData),
            Reading::Measured(measured) => measured,
        };
        let observed = judge(objective, &measured.estimate);
        let ruling = match measured.shortfall {
            None => observed,
            // Good samples were added on the target's side, so they say nothing about a limit on the other.
            Some(Shortfall::Samples(Some(assumed))) => {
                judge_only(objective, &assumed, |it| !it.same_direction(objective.target))
            }
            Some(_) => Judgement::default(),
        };
        let state = match (ruling.level, measured.shortfall) {
            (Some(level), _) => level.into(),
            (None, Some(_)) => State::InsufficientData,
            (None, None) => State::Ok,
        };
        Self { state, reading, observed, ruling }
    }

    /// The same, where the data is known to be only a part. What looked well or ill has no verdict.
    pub fn withheld(self, objective: &Objective, shortfall: Shortfall) -> Self {
        match self.reading {
            Reading::Measured(measured) => {
                Self::of(objective, Reading::Measured(Measured { shortfall: Some(shortfall), ..measured }), true)
            }
            reading => Self::of(objective, reading, true),
        }
    }

    pub fn measured(&self) -> Option<&Measured> {
        match &self.reading {
            Reading::Measured(measured) => Some(measured),
            _ => None,
        }
    }

    /// Whether there are too few samples for a verdict, and those are within the limits.
    pub fn is_thin_but_fine(&self) -> bool {
        self.observed.level.is_none()
            && self.measured().is_some_and(|measured| matches!(measured.shortfall, Some(Shortfall::Samples(_))))
    }

    pub fn is_target_undecided(&self) -> bool {
        self.measured().is_some() && self.observed.misses_target.is_none()
    }
}
