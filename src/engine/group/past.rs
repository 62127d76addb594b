//! A group's earlier values, for `relative_to`.

use std::collections::VecDeque;
use std::time::Duration;

use crate::engine::aggregate::estimate::{Estimate, Unknown};
use crate::engine::aggregate::{Aggregated, InsufficientReason, Measurement};
use crate::engine::plan::CompiledObjective;
use crate::engine::snapshot::saved_struct;
use crate::engine::window::units::snap;
use crate::telemetry::Time;

/// A week has so many times five minutes.
const MAX_VALUES: u32 = 2016;

#[derive(Clone, Debug, Default)]
pub struct Past {
    /// Each between its bounds, the oldest first.
    values: VecDeque<(Time, [f64; 3])>,
}

fn spacing(compiled: &CompiledObjective, ago: Duration) -> Duration {
    (compiled.window / 5).max(ago / MAX_VALUES)
}

impl Past {
    pub fn note(&mut self, compiled: &CompiledObjective, ago: Duration, time: Time, own: &Aggregated) {
        let Aggregated::Measured(Measurement { estimate, insufficient: None, .. }) = own else { return };
        let spacing = spacing(compiled, ago);
        if self.values.back().is_none_or(|(last, _)| last.floor(spacing) < time.floor(spacing)) {
            // The last value before the time that is looked back to is still needed.
            let old = self.values.partition_point(|(then, _)| *then <= time - ago);
            self.values.drain(..old.saturating_sub(1));
            self.values.push_back((time, estimate.numbers()));
        }
    }

    /// What was known on either side of `time`. One side will do if it is near.
    fn at(&self, time: Time, spacing: Duration, window: Duration) -> Option<[f64; 3]> {
        let next = self.values.partition_point(|(then, _)| *then <= time);
        let [before, after] = [next.checked_sub(1), Some(next)].map(|index| self.values.get(index?));
        match (before, after) {
            (Some((from, a)), Some((to, b))) if from < &time && to.since(*from) <= (spacing * 3).max(window) => {
                let part = time.since(*from).div_duration_f64(to.since(*from));
                Some([a[0].min(b[0]), a[1] + (b[1] - a[1]) * part, a[2].max(b[2])])
            }
            _ => before.into_iter().chain(after).find(|(then, _)| then.distance_to(time) <= spacing).map(|it| it.1),
        }
    }

    /// `own` as a share of what it was `ago` before `time`.
    pub fn relate(&self, compiled: &CompiledObjective, ago: Duration, time: Time, own: Aggregated) -> Aggregated {
        let Aggregated::Measured(measured) = own else { return own };
        let whole = compiled.objective().whole_share().unwrap_or(1.0);
        let then = self.at(time - ago, spacing(compiled, ago), compiled.window).filter(|[_, value, _]| *value > 0.0);
        let Some([least, then, most]) = then else { return Aggregated::Idle };
        let share =
            |now: f64, then: f64| if now == 0.0 { 0.0 } else { snap(whole * now / then.max(0.0), &compiled.limits) };
        let [low, now, high] = measured.estimate.numbers();
        let value = share(now, then);
        let corners = [share(low, least), share(low, most), share(high, least), share(high, most)];
        let [low, high] = [f64::min, f64::max].map(|pick| corners.into_iter().fold(value, pick));
        let widened_by = measured.estimate.widened_by.or((low < high).then_some(Unknown::Past));
        // Samples that are taken for good make no share of the past.
        let insufficient = measured.insufficient.map(|it| match it {
            InsufficientReason::Samples(_) => InsufficientReason::Samples(None),
            other => other,
        });
        let estimate = Estimate { widened_by, ..Estimate::between(value, low, high) };
        Aggregated::Measured(Measurement { estimate, insufficient, ..measured })
    }
}

saved_struct!(Past: values);
