//! Which of a group's gauges are to blame for its breach.

use std::collections::BTreeMap;

use crate::engine::aggregate::badness;
use crate::engine::evidence::WorstSeries;
use crate::engine::group::Group;
use crate::engine::ingest::series::SeriesState;
use crate::engine::plan::CompiledObjective;
use crate::objective::{Objective, Operator};
use crate::text::tidy;

const MAX_SERIES: usize = 3;

/// `gauges` are all those of the group, each with its value.
pub fn find(mut gauges: Vec<(&SeriesState, f64)>, group: &Group, compiled: &CompiledObjective) -> Vec<WorstSeries> {
    let mut counts = BTreeMap::<_, usize>::new();
    for label in gauges.iter().flat_map(|(series, _)| series.meta.shareable()) {
        *counts.entry(label).or_default() += 1;
    }
    let all = gauges.len();
    rank(&mut gauges, group, compiled.objective());
    let mut worst = Vec::<WorstSeries>::new();
    for (series, value) in gauges {
        let telling = series.meta.shareable().filter(|label| counts[label] < all);
        let labels: BTreeMap<_, _> = telling.map(|(label, value)| (label.to_owned(), value.to_owned())).collect();
        if !labels.is_empty() && worst.iter().all(|other| other.labels != labels) {
            worst.push(WorstSeries { labels, value: tidy(value, &compiled.limits) });
        }
        if worst.len() == MAX_SERIES {
            break;
        }
    }
    worst
}

/// Keeps those that are to blame, the worst first.
pub fn rank<T>(gauges: &mut Vec<(T, f64)>, group: &Group, objective: &Objective) {
    match group.verdict.measured().filter(|_| group.data.sampled().is_some_and(|it| it.is_summed(objective))) {
        Some(sum) => rank_parts(gauges, sum.estimate.value, objective),
        None => rank_breaches(gauges, objective),
    }
}

/// Keeps those that are past a limit themselves.
fn rank_breaches<T>(gauges: &mut Vec<(T, f64)>, objective: &Objective) {
    gauges.retain(|(_, value)| objective.breach_conditions().any(|condition| condition.holds(*value)));
    gauges.sort_by(|(_, a), (_, b)| {
        let [a, b] = [a, b].map(|value| badness(objective, *value));
        b.0.cmp(&a.0).then(b.1.total_cmp(&a.1))
    });
}

/// The limits of a sum say nothing of its parts. Those are kept that pull it past one more than the mildest does.
fn rank_parts<T>(gauges: &mut Vec<(T, f64)>, sum: f64, objective: &Objective) {
    let breached = objective.breach_conditions().find(|it| it.holds(sum) && it.operator != Operator::Equal);
    let Some(breached) = breached else { return gauges.clear() };
    let is_too_high = breached.operator.is_above() || sum > breached.limit;
    gauges.sort_by(|(_, a), (_, b)| if is_too_high { b.total_cmp(a) } else { a.total_cmp(b) });
    let mildest = gauges.last().map(|(_, value)| *value);
    gauges.retain(|(_, value)| Some(*value) != mildest);
}
