//! A group as the status and the history show it.

use super::Group;
use crate::engine::aggregate;
use crate::engine::plan::CompiledObjective;
use crate::engine::status::history::{HistoryKey, HistoryPoint};
use crate::engine::status::{MetricStatus, Threshold, message};
use crate::engine::types::State;
use crate::objective::parse::duration;
use crate::telemetry::unit::Scale;
use crate::text::tidy;

impl Group {
    pub fn status(
        &self,
        compiled: &CompiledObjective,
        bucket_unit: Option<(&str, Scale)>,
        notes: Vec<String>,
    ) -> MetricStatus {
        let objective = compiled.objective();
        let verdict = &self.verdict;
        let estimate = verdict.measured().map(|measured| measured.estimate);
        let shown = |number: f64| number.is_finite().then(|| tidy(number, &compiled.limits));
        let is_too_rough = self.data.is_too_rough();
        let missing_edges =
            if is_too_rough { Vec::new() } else { message::missing_edges(objective, verdict, bucket_unit) };
        let is_estimate = estimate.is_some() && objective.is_estimate();
        MetricStatus {
            name: objective.name.clone(),
            group: self.labels.clone(),
            state: verdict.state,
            alert: self.alert.open(),
            value: estimate.and_then(|estimate| shown(estimate.value)),
            low: estimate.and_then(|estimate| shown(estimate.low.at)),
            high: estimate.and_then(|estimate| shown(estimate.high.at)),
            certain: verdict.observed.is_certain && !is_estimate,
            unit: objective.unit.text.clone(),
            samples: verdict.measured().map_or(0, |measured| measured.samples.round() as u64),
            threshold: Threshold::of(objective),
            window: duration::short_duration(objective.window),
            alert_since: self.alert.since,
            silenced: self.alert.is_silenced,
            quiet: self.is_quiet,
            message: message::verdict(compiled, verdict, &missing_edges, is_too_rough)
                + &self.budget.burn.map(|burn| format!("; {}", burn.in_words())).unwrap_or_default(),
            last_data: self.data.last_data(),
            budget: self.budget_status(objective),
            evidence: self.evidence.found.as_deref().cloned().unwrap_or_default(),
            missing_edges,
            notes,
            level: self.alert.notified_level(),
            is_proven: verdict.effective.is_proven,
        }
    }

    /// Merges it into its environment's point among those of its objective.
    pub fn add_to_history(&mut self, compiled: &CompiledObjective, points: &mut Vec<HistoryPoint>) {
        let objective = compiled.objective();
        let state = self.verdict.state;
        let events = std::mem::take(&mut self.budget.unrecorded);
        if events.is_empty() && (!self.presence.is_shown || state == State::NoData) {
            return;
        }
        let environment = self.labels.get("environment").map_or("", String::as_str);
        let value = self.verdict.measured().map(|it| [it.estimate.value, it.estimate.low.at, it.estimate.high.at]);
        let budget = self.budget_status(objective).filter(|it| it.total_events > 0.0).and_then(|it| it.remaining);
        let Some(point) = points.iter_mut().find(|point| point.key.environment == environment) else {
            let key = HistoryKey {
                requirement: compiled.model.key.to_string(),
                metric: objective.name.clone(),
                environment: environment.to_owned(),
                unit: objective.unit.text.clone(),
            };
            points.push(HistoryPoint { key, state, value, total: events.total, bad: events.bad, budget });
            return;
        };
        let is_worse =
            |[new, ..]: [f64; 3]| point.value.is_none_or(|[old, ..]| aggregate::worse(objective, old, new) != old);
        point.value = value.filter(|value| is_worse(*value)).or(point.value);
        point.budget = budget.into_iter().chain(point.budget).reduce(f64::min);
        point.state = point.state.max(state);
        point.total += events.total;
        point.bad += events.bad;
    }
}
