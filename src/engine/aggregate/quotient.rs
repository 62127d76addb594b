//! One metric divided by another: gauges pair by pair, and counters by their increases.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use hashbrown::{HashMap, HashSet};

use super::estimate::{Estimate, Unknown};
use super::{Aggregated, Aggregator, InsufficientReason, Measurement, ValueKind, combine_estimates, total, worse};
use crate::engine::plan::CompiledObjective;
use crate::engine::watermark::gauges::members::digest;
use crate::engine::window::Slice;
use crate::engine::window::units::snap;
use crate::objective::{Combine, EXPORTER_LABELS};
use crate::telemetry::Labels;

type Digests<'a> = &'a [(u64, u64)];
/// A gauge's labels, and its value.
pub type Operand<'a> = (Digests<'a>, f64);

/// The gauges of one group.
pub struct Operands<'a> {
    pub dividends: Vec<Operand<'a>>,
    pub divisors: Vec<Operand<'a>>,
}

impl<'a> Operands<'a> {
    pub fn divide(&self, compiled: &CompiledObjective) -> Aggregated {
        let pairs = self.pairs();
        let each: Vec<_> = if compiled.objective().combine == Some(Combine::Sum) {
            // A pool whose limit is -1 draws on those of the others. One whose limit is 0 has none.
            let limited = || pairs.values().filter(|(_, divisors)| divisors.iter().any(|(_, it)| *it != 0.0));
            let divisors: BTreeMap<_, _> = limited().flat_map(|(_, divisors)| divisors).copied().collect();
            let divisor = divisors.values().map(|it| it.max(0.0)).sum();
            Vec::from_iter(divided(compiled, limited().map(|(dividend, _)| dividend).sum(), &[(&[], divisor)]))
        } else {
            pairs.values().filter_map(|(dividend, divisors)| divided(compiled, *dividend, divisors)).collect()
        };
        match combine_estimates(compiled, &each) {
            Some(measured) => Aggregated::Measured(measured),
            None if pairs.is_empty() => Aggregated::Missing,
            None => Aggregated::Idle,
        }
    }

    /// Each dividend that has divisors, by its labels. Those that share the most labels with it are taken.
    pub fn pairs(&self) -> BTreeMap<Digests<'a>, (f64, Vec<Operand<'a>>)> {
        let ignored = self.labels_of_exporters();
        let [dividends, divisors] = [&self.dividends, &self.divisors].map(|all| by_label_names(all, &ignored));
        let mut found = BTreeMap::<_, (f64, usize, Vec<_>)>::new();
        for (own_names, dividends) in &dividends {
            for (names, divisors) in &divisors {
                let shared: BTreeSet<_> = own_names.intersection(names).collect();
                let key = |labels: &[(u64, u64)]| {
                    Vec::from_iter(labels.iter().filter(|it| shared.contains(&it.0)).map(|it| it.1))
                };
                let mut by_key = HashMap::<_, Vec<_>>::new();
                // A pod has one limit, however many replicas of an exporter tell of it.
                let (is_of_a_pod, mut told) = (shared.contains(&digest("pod")), HashSet::new());
                for (labels, value) in divisors {
                    let own = labels.iter().filter(|it| names.contains(&it.0));
                    if !is_of_a_pod || told.insert((Vec::from_iter(own), value.to_bits())) {
                        by_key.entry(key(labels)).or_default().push((*labels, *value));
                    }
                }
                for (labels, value) in dividends {
                    let Some(matches) = by_key.get(&key(labels)) else { continue };
                    let (_, most, best) = found.entry(*labels).or_insert((*value, 0, Vec::new()));
                    if shared.len() > *most {
                        (*most, *best) = (shared.len(), Vec::new());
                    }
                    best.extend(matches.iter().filter(|_| shared.len() == *most));
                }
            }
        }
        found.into_iter().map(|(labels, (dividend, _, divisors))| (labels, (dividend, divisors))).collect()
    }

    /// Where two exporters send the two sides, the labels that name them never agree.
    fn labels_of_exporters(&self) -> Vec<u64> {
        static LABELS: LazyLock<Vec<u64>> = LazyLock::new(|| EXPORTER_LABELS.map(digest).into());
        let never_agrees = |label: &u64| {
            let values = |all: &[Operand<'_>]| -> HashSet<_> {
                all.iter().filter_map(|(labels, _)| labels.iter().find(|it| it.0 == *label)).map(|it| it.1).collect()
            };
            let [own, others] = [&self.dividends, &self.divisors].map(|all| values(all));
            !own.is_empty() && own.is_disjoint(&others)
        };
        if never_agrees(&LABELS[0]) { LABELS.iter().copied().filter(never_agrees).collect() } else { Vec::new() }
    }
}

/// Whether a group may borrow the divisors of a `wider` one.
pub fn is_within(group: &Labels, wider: &Labels) -> bool {
    group.get("environment") == wider.get("environment")
        && wider.iter().all(|(label, value)| group.get(label) == Some(value))
}

type ByLabels<'a> = HashMap<Digests<'a>, f64>;

/// Gauges with the same labels differ only in what their selector picks, as two states do, and are added up.
fn by_label_names<'a>(all: &[Operand<'a>], ignored: &[u64]) -> BTreeMap<BTreeSet<u64>, ByLabels<'a>> {
    let mut sorted = BTreeMap::<_, ByLabels<'a>>::new();
    for (labels, value) in all {
        let names = labels.iter().map(|it| it.0).filter(|it| !ignored.contains(it)).collect();
        *sorted.entry(names).or_default().entry(labels).or_default() += value;
    }
    sorted
}

/// A divisor of 0, or the -1 that stands for no limit, gives no value. Of several, any one may be meant, or their sum.
pub fn divided(compiled: &CompiledObjective, dividend: f64, divisors: &[Operand<'_>]) -> Option<Estimate> {
    let each = divisors.iter().map(|(_, it)| it.max(0.0));
    let each = each
        .clone()
        .chain([each.sum()])
        .filter(|it| *it > 0.0)
        .map(|it| Estimate::exact(quotient(compiled, dividend, it)));
    let all = each.reduce(|all, next| all.hull(next, worse(compiled.objective(), all.value, next.value)))?;
    Some(Estimate { widened_by: (all.low != all.high).then_some(Unknown::Divisor), ..all })
}

fn quotient(compiled: &CompiledObjective, dividend: f64, divisor: f64) -> f64 {
    snap((dividend * compiled.objective().quotient_factor() / divisor).clamp(f64::MIN, f64::MAX), &compiled.limits)
}

impl Aggregator<'_> {
    /// The dividend's increases are the marked ones.
    pub(super) fn quotient(&self, slices: &[Slice]) -> Aggregated {
        let objective = self.compiled.objective();
        let [dividend, unclear, divisor] =
            [total(slices, |it| it.marked), total(slices, |it| it.unclear), total(slices, |it| it.sum)];
        if divisor <= 0.0 {
            return Aggregated::Idle;
        }
        let with_good = |more: f64| {
            let least = dividend + if objective.target.is_upper_limit() { 0.0 } else { more };
            let [low, high] = [least, least + unclear.max(0.0)].map(|it| quotient(self.compiled, it, divisor + more));
            Estimate::between(worse(objective, low, high), low, high)
        };
        let lacking = Some(self.min_samples - divisor).filter(|it| *it > 0.0 && self.min_samples > 1.0);
        let insufficient =
            lacking.map(|it| InsufficientReason::Samples(objective.divides_events().then(|| with_good(it))));
        // A share of seconds has events, however few the seconds are.
        let samples = if self.min_samples > 1.0 { divisor } else { divisor.ceil() };
        Aggregated::Measured(Measurement { estimate: with_good(0.0), samples, kind: ValueKind::Events, insufficient })
    }
}
