//! From a value and its bounds to a state.

use std::cmp::Ordering;

use super::estimate::{Estimate, Unknown};
use super::{Aggregated, InsufficientReason, Measurement, NoValueReason};
use crate::engine::snapshot::{self, Save};
use crate::engine::types::{Level, State};
use crate::objective::{Condition, NoData, Objective};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Comparison {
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

pub fn judge(objective: &Objective, estimate: &Estimate) -> Comparison {
    judge_only(objective, estimate, |_| true)
}

/// By the file's own conditions alone.
pub fn without_target(objective: &Objective, measured: &Measurement) -> Comparison {
    let is_own = |it: &Condition| objective.own_conditions().any(|own| own == *it);
    let judged = match measured.insufficient {
        None => judge_only(objective, &measured.estimate, is_own),
        Some(InsufficientReason::Samples(Some(assumed))) => {
            judge_only(objective, &assumed, |it| is_own(it) && !it.same_direction(objective.target))
        }
        Some(_) => Comparison::default(),
    };
    // A warning at the target's own limit is no critical condition.
    let highest = Some(if objective.critical.conditions.is_empty() { Level::Warning } else { Level::Critical });
    Comparison { level: judged.level.min(highest), ..judged }
}

fn judge_only(objective: &Objective, estimate: &Estimate, counts: impl Fn(&Condition) -> bool) -> Comparison {
    let proven = |condition: &Condition| counts(condition) && estimate.decide(*condition) == Some(true);
    let open = |condition: &Condition| counts(condition) && estimate.decide(*condition).is_none();
    let shown = |condition: &Condition| open(condition) && condition.holds(estimate.value);
    let lacks_unit = estimate.widened_by == Some(Unknown::Unit);
    let is_guess = estimate.widened_by.is_some_and(Unknown::is_guess);
    let critical = || objective.critical_conditions();
    let any = || objective.breach_conditions();
    let found = None
        .or_else(|| critical().find(proven).map(|cause| (Level::Critical, cause, true)))
        .or_else(|| {
            critical()
                .find(|it| objective.trust_estimates && !is_guess && shown(it))
                .map(|cause| (Level::Critical, cause, false))
        })
        .or_else(|| any().find(proven).map(|cause| (Level::Warning, cause, true)))
        .or_else(|| {
            any()
                .find(|it| shown(it) || ((estimate.overflows || lacks_unit) && open(it)))
                .map(|cause| (Level::Warning, cause, false))
        });
    Comparison {
        level: found.map(|(level, ..)| level),
        cause: found.map(|(_, cause, _)| cause),
        is_proven: found.is_some_and(|(.., is_proven)| is_proven),
        is_certain: !any().any(|condition| open(&condition)),
        misses_target: estimate.decide(objective.target.negated()),
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Verdict {
    pub state: State,
    pub aggregated: Aggregated,
    /// What the samples say as they are.
    pub observed: Comparison,
    /// What gives the state: the same, unless missing samples were assumed good. Of two readings, it is the better.
    pub effective: Comparison,
    /// The level of the worse reading. An alert falls no lower.
    pub highest: Option<Level>,
    /// Whether data that has not come could change the level.
    pub is_disputed: bool,
    /// Whether data has been lost.
    pub is_partial: bool,
}

impl Verdict {
    /// `is_refusing` is whether some series that is meant for the objective can't be used.
    pub fn of(objective: &Objective, aggregated: Aggregated, is_refusing: bool) -> Self {
        let unjudged = |state| {
            let nothing = Comparison { is_certain: true, ..Comparison::default() };
            Self::new(state, aggregated, nothing, nothing)
        };
        let measured = match aggregated {
            Aggregated::Missing | Aggregated::Idle if objective.no_data == NoData::Ok && !is_refusing => {
                return unjudged(State::Ok);
            }
            Aggregated::Missing | Aggregated::NoValue(_) => return unjudged(State::NoData),
            Aggregated::Idle => return unjudged(State::InsufficientData),
            Aggregated::Measured(measured) => measured,
        };
        let observed = judge(objective, &measured.estimate);
        let effective = match measured.insufficient {
            None => observed,
            // Good samples were added on the target's side, so they say nothing about a limit on the other.
            Some(InsufficientReason::Samples(Some(assumed))) => {
                judge_only(objective, &assumed, |it| !it.same_direction(objective.target))
            }
            Some(_) => Comparison::default(),
        };
        let state = match (effective.level, measured.insufficient) {
            (Some(level), _) => level.into(),
            (None, Some(_)) => State::InsufficientData,
            (None, None) => State::Ok,
        };
        Self::new(state, aggregated, observed, effective)
    }

    fn new(state: State, aggregated: Aggregated, observed: Comparison, effective: Comparison) -> Self {
        Self { state, aggregated, observed, effective, highest: effective.level, is_disputed: false, is_partial: false }
    }

    /// Weighs it against a second reading. An alert then rises only as far as both do.
    #[must_use]
    pub fn doubted_by(self, second: Comparison) -> Self {
        match second.level.cmp(&self.effective.level) {
            Ordering::Equal => self,
            Ordering::Greater => Self { highest: second.level, is_disputed: true, ..self },
            Ordering::Less => Self { state: State::Warning, effective: second, is_disputed: true, ..self },
        }
    }

    pub fn is_certain(&self) -> bool {
        self.observed.is_certain && !self.is_disputed && !self.is_partial
    }

    /// The same, where the data is known to be only a part. What looked well or ill has no verdict.
    pub fn withheld(self, objective: &Objective, insufficient: InsufficientReason) -> Self {
        match self.aggregated {
            Aggregated::Measured(measured) => Self::of(
                objective,
                Aggregated::Measured(Measurement { insufficient: Some(insufficient), ..measured }),
                true,
            ),
            aggregated => Self::of(objective, aggregated, true),
        }
    }

    pub fn samples(&self) -> u64 {
        self.measured().map_or(0, |measured| measured.samples.round() as u64)
    }

    pub fn measured(&self) -> Option<&Measurement> {
        match &self.aggregated {
            Aggregated::Measured(measured) => Some(measured),
            _ => None,
        }
    }

    /// Thin data that is within the limits does, so that a quiet service recovers.
    pub fn moves_alerts(&self) -> bool {
        matches!(self.state, State::Ok | State::Warning | State::Critical) || self.is_thin_but_fine()
    }

    /// Whether its source is out as a whole. That is one alert of its own, and no other moves meanwhile.
    pub fn is_cut_off(&self) -> bool {
        matches!(self.aggregated, Aggregated::NoValue(NoValueReason::BackendFailing | NoValueReason::NotAnsweredYet))
    }

    /// Whether there are too few samples for a verdict, and those are within the limits.
    pub fn is_thin_but_fine(&self) -> bool {
        self.observed.level.is_none()
            && self
                .measured()
                .is_some_and(|measured| matches!(measured.insufficient, Some(InsufficientReason::Samples(_))))
    }

    pub fn is_target_undecided(&self) -> bool {
        self.measured().is_some() && self.observed.misses_target.is_none()
    }
}

/// Only its measurement is saved. It is judged again once its objective is at hand.
impl Save for Verdict {
    type Saved = Option<snapshot::Measurement>;

    fn save(&self) -> Self::Saved {
        self.measured().map(Save::save)
    }

    fn restore(saved: Self::Saved) -> Self {
        let aggregated = saved.map(Measurement::restore).map_or(Aggregated::Missing, Aggregated::Measured);
        Self::new(State::NoData, aggregated, Comparison::default(), Comparison::default())
    }
}
