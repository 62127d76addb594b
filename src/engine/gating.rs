//! Whether a release may go on. It passes only on evidence, and fails only on proof.

use std::ops::Range;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::budget::BudgetStatus;
use super::canary::scope::Scope;
use super::canary::statistics::Finding;
use super::canary::{CanaryFigures, Sides, parts, percent};
use super::evaluate::gate::GateOutcome;
use super::evaluate::standing::{Obstacle, Standing};
use super::evaluate::{ObjectiveState, View};
use super::group::Group;
use super::plan::CompiledObjective;
use super::status::MetricStatus;
use super::{Engine, LONGEST_TICK, State};
use crate::objective::NoData;
use crate::objective::parse::duration::short_duration;
use crate::requirement::Key;
use crate::telemetry::{Labels, Time};
use crate::text::metric_label;

#[derive(Clone, Debug, Default)]
pub struct GateQuestion {
    /// For how long every metric must have been ok.
    pub ok_for: Duration,
    /// The share of each error budget that must be left, from 0 to 1.
    pub budget_above: Option<f64>,
    pub sides: Option<Sides>,
}

/// Ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Conclusion {
    Passed,
    Inconclusive,
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CheckKind {
    Target,
    Budget,
    Canary,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GateCheck {
    pub requirement: Key,
    pub metric: String,
    pub check: CheckKind,
    pub outcome: Conclusion,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comparison: Option<CanaryFigures>,
}

impl GateCheck {
    /// Whether it only says that a metric has nothing to compare.
    pub fn is_left_out(&self) -> bool {
        self.check == CheckKind::Canary && self.outcome == Conclusion::Passed && self.comparison.is_none()
    }
}

impl Conclusion {
    pub fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Inconclusive => "inconclusive",
            Self::Failed => "failed",
        }
    }

    /// With nothing judged at all, nothing has passed.
    pub fn worst(all: impl IntoIterator<Item = Self>) -> Self {
        all.into_iter().max().unwrap_or(Self::Inconclusive)
    }

    pub fn exit_code(self) -> u8 {
        match self {
            Self::Passed => 0,
            Self::Failed => 1,
            Self::Inconclusive => 3,
        }
    }
}

impl From<GateOutcome> for Conclusion {
    fn from(outcome: GateOutcome) -> Self {
        match outcome {
            GateOutcome::Met => Self::Passed,
            GateOutcome::Missed => Self::Failed,
            GateOutcome::Undecided | GateOutcome::NoVerdict => Self::Inconclusive,
        }
    }
}

impl CheckKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Target => "target",
            Self::Budget => "budget",
            Self::Canary => "canary",
        }
    }
}

impl Engine {
    /// One requirement's checks, if it is monitored. The error says what is wrong with the question.
    pub fn gate(&self, key: &Key, question: &GateQuestion, wall: Time) -> Option<Result<Vec<GateCheck>, String>> {
        self.plan.find(key).map(|(_, range)| self.gate_checks(range, question, wall))
    }

    /// The budget of each group of a metric, those that are idle too.
    pub fn budgets(&self, key: &Key, metric: &str) -> Vec<(Labels, BudgetStatus)> {
        let budgets = |index: usize| self.objectives[index].budgets(&self.plan.objectives()[index], self.clock);
        self.plan.index_of(key, metric).map(budgets).unwrap_or_default()
    }

    fn gate_checks(&self, range: Range<usize>, question: &GateQuestion, wall: Time) -> Result<Vec<GateCheck>, String> {
        let now = self.clock.to_engine(wall).max(self.clock.now());
        let data_since = self.pairs_in(range.clone()).filter_map(|(_, state)| Some(state.data_span()?.0)).min();
        let is_current = self.evaluated_at.is_some_and(|at| now.since(at) <= LONGEST_TICK);
        let mut checks = Vec::new();
        for (index, (compiled, state)) in range.clone().zip(self.pairs_in(range)) {
            // An optional metric that nothing feeds is left out, as long as another has data.
            if state.is_dormant(compiled) && data_since.is_some() {
                continue;
            }
            let objective = compiled.objective();
            let metric = Metric { compiled, state, view: self.view(), now };
            let mut add = |check, (outcome, message), comparison| {
                let stalled = || (Conclusion::Inconclusive, "the monitor has not evaluated it lately".to_owned());
                let (outcome, message) = if is_current { (outcome, message) } else { stalled() };
                let (requirement, metric) = (compiled.model.key.clone(), objective.name.clone());
                checks.push(GateCheck { requirement, metric, check, outcome, message, comparison });
            };
            let canary = question.sides.as_ref().map(|sides| (sides, Scope::of(compiled, state)));
            // An outage that the baseline shares holds a canary up, but is not its fault.
            let is_compared = canary.is_some_and(|(_, scope)| scope == Scope::Compared);
            let worst = if is_compared { Conclusion::Inconclusive } else { Conclusion::Failed };
            let capped = |(outcome, message): (Conclusion, String)| (outcome.min(worst), message);
            add(CheckKind::Target, capped(metric.target(question.ok_for, data_since)), None);
            if let Some(share) = question.budget_above.filter(|_| objective.budget.is_some()) {
                let mut budgets = state.budgets(compiled, self.clock);
                budgets.retain(|(group, _)| !self.is_quiet(group));
                add(CheckKind::Budget, capped(metric.budget(budgets, share)), None);
            }
            let not_compared = |outcome, why: &str| (outcome, format!("not compared: {why}"));
            match canary {
                None => {}
                Some((_, Scope::LeftOut)) => {
                    add(CheckKind::Canary, not_compared(Conclusion::Passed, "it has no share of bad events"), None);
                }
                Some((_, Scope::Unknown(why))) => {
                    add(CheckKind::Canary, not_compared(Conclusion::Inconclusive, why), None);
                }
                Some((sides, Scope::Compared)) => {
                    sides.check_labels(compiled, self.plan.settings())?;
                    let result = sides.compare(compiled, &parts::of((index, compiled, state), &self.registry, now))?;
                    let outcome = match result.finding {
                        Finding::Worse => Conclusion::Failed,
                        Finding::NoWorse => Conclusion::Passed,
                        Finding::Undecided => Conclusion::Inconclusive,
                    };
                    add(CheckKind::Canary, (outcome, result.message), result.figures);
                }
            }
        }
        Ok(checks)
    }
}

struct Metric<'a> {
    compiled: &'a CompiledObjective,
    state: &'a ObjectiveState,
    view: View<'a>,
    now: Time,
}

impl Metric<'_> {
    fn status(&self, group: &Group) -> MetricStatus {
        self.state.status_of(self.compiled, group, self.view)
    }

    fn statuses(&self) -> impl Iterator<Item = MetricStatus> {
        self.state.loud_groups().map(|(_, group)| self.status(group))
    }

    /// `data_since` is since when some metric of the requirement has had data.
    fn target(&self, ok_for: Duration, data_since: Option<Time>) -> (Conclusion, String) {
        let objective = self.compiled.objective();
        // A Unix time stands until another comes, however long its sender is silent.
        let stands = objective.aggregate.reads_unix_time();
        let obstacle = self.state.obstacle(objective, self.now, Duration::ZERO);
        let Standing { clear_since, missed_at } = self.state.standing();
        let since_miss = missed_at.map(|at| self.now.since(at)).filter(|since| *since < ok_for);
        let doubt = match (obstacle, since_miss) {
            (Some(Obstacle::Missed(group)), _) => return (Conclusion::Failed, verdict(&self.status(group))),
            (_, Some(since)) => return (Conclusion::Failed, format!("it missed its target {} ago", in_seconds(since))),
            (Some(Obstacle::Unproven(group)), _) => Some(verdict(&self.status(group))),
            (Some(Obstacle::Silent(length)), _) => Some(format!("no data has come for {}", in_seconds(length))),
            (Some(Obstacle::TurnsSeriesAway), _) => Some("a limit turns some of its series away".to_owned()),
            (Some(Obstacle::OnlyQuiet), _) => Some("only `quiet_environments` report".to_owned()),
            (None, None) => self.statuses().find_map(|status| {
                let late =
                    status.senders.late_names().filter(|_| !stands).map(|names| format!("senders are late: {names}"));
                let open = status.alert.map(|alert| format!("its {} alert has yet to clear", alert.name()));
                Some(place(&status.group) + &late.or(open)?)
            }),
        };
        let (None, Some(since)) = (&doubt, clear_since.zip(data_since).map(|(clear, data)| clear.max(data))) else {
            return (Conclusion::Inconclusive, doubt.unwrap_or("no metric of this requirement has data".to_owned()));
        };
        // Time counts as far as the data has come, and has been judged.
        let goes_by_clock = stands || objective.no_data == NoData::Ok;
        let newest = self.state.data_span().filter(|_| !goes_by_clock).map(|(_, newest)| newest);
        let judged = objective.period.map_or(self.now, |period| self.now.floor(period));
        let lasted = newest.unwrap_or(judged).min(judged).since(since);
        if lasted < ok_for {
            let message = format!("ok for {}, of the {} asked for", in_seconds(lasted), short_duration(ok_for));
            return (Conclusion::Inconclusive, message);
        }
        let thin = self.state.loud_groups().filter(|(_, group)| group.verdict.state != State::Ok).count();
        let left_out = if thin > 0 { format!("; groups with too few events to count: {thin}") } else { String::new() };
        (Conclusion::Passed, format!("ok for {}{left_out}", in_seconds(lasted)))
    }

    fn budget(&self, budgets: Vec<(Labels, BudgetStatus)>, above: f64) -> (Conclusion, String) {
        let of_group = |(group, budget): &(Labels, BudgetStatus)| {
            let allowed = self.compiled.objective().for_group(group).budget.as_ref()?.allowed;
            let BudgetStatus { period, coverage, total_events, .. } = budget;
            let (low, high) = budget.remaining_low.zip(budget.remaining_high).filter(|_| *total_events > 0.0)?;
            // Until then, one bad event is more than the whole budget.
            let is_thin = (total_events * allowed * 1e6).round() < 1e6;
            let outcome = match (low > above, high > above) {
                (true, _) if is_thin => return None,
                (true, _) => Conclusion::Passed,
                (false, false) if !is_thin => Conclusion::Failed,
                _ => Conclusion::Inconclusive,
            };
            let left = if low == high { percent(low) } else { format!("{} to {}", percent(low), percent(high)) };
            let message = format!(
                "{}{left} of the {period} budget is left, and over {} is asked for; that rests on {}, in {} of the period",
                place(group),
                percent(above),
                crate::text::plural(total_events.round(), "event"),
                percent(*coverage)
            );
            Some((outcome, low, message))
        };
        let worst = budgets.iter().filter_map(of_group).max_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
        let too_few = || (Conclusion::Inconclusive, "its budget has counted too few events".to_owned());
        worst.map_or_else(too_few, |(outcome, _, message)| (outcome, message))
    }
}

fn place(group: &Labels) -> String {
    if group.is_empty() { String::new() } else { format!("{} ", metric_label("", group)) }
}

fn verdict(status: &MetricStatus) -> String {
    format!("{}{}: {}", place(&status.group), status.state.name(), status.message)
}

fn in_seconds(length: Duration) -> String {
    short_duration(Duration::from_secs(length.as_secs()))
}
