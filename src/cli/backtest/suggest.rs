//! Limits that the past would seldom have broken.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::engine::{Engine, State, Threshold};
use crate::requirement::Key;
use crate::text::{number, printable};

pub const CAPTION: &str =
    "The suggested warning limit held 99% of the time, and the target 99.9%. They say what was, not what users need.";
pub const HEADER: [&str; 7] =
    ["Requirement", "Metric", "Target", "Median", "Worst", "Suggested warning", "Suggested target"];

#[derive(Serialize)]
pub struct Suggestion {
    requirement: Key,
    metric: String,
    threshold: Threshold,
    median: f64,
    worst: f64,
    warning: f64,
    target: f64,
}

impl Suggestion {
    pub fn row(&self) -> [String; 7] {
        let [median, worst] = [self.median, self.worst].map(|value| number(value, &[self.threshold.value]));
        let [warning, target] = [self.warning, self.target].map(|limit| limit.to_string());
        [
            self.requirement.to_string(),
            printable(&self.metric),
            printable(&self.threshold.to_string()),
            median,
            worst,
            warning,
            target,
        ]
    }
}

/// By metric: its worst group's value, each time that it had a verdict.
#[derive(Default)]
pub struct ObservedValues(BTreeMap<String, Vec<f64>>);

impl ObservedValues {
    pub fn note(&mut self, engine: &Engine) {
        for mut rows in engine.statuses().map(|status| status.metrics) {
            rows.retain(|row| !row.quiet && row.value.is_some() && row.state != State::InsufficientData);
            for worst in
                rows.chunk_by(|a, b| a.name == b.name).filter_map(|same| same.iter().max_by(|a, b| a.cmp_badness(b)))
            {
                self.0.entry(worst.name.clone()).or_default().extend(worst.value);
            }
        }
    }

    pub fn suggestions(mut self, engine: &Engine) -> Vec<Suggestion> {
        let objectives = engine.models().iter().flat_map(|model| model.objectives.iter().map(move |it| (model, it)));
        let suggestions = objectives.filter_map(|(model, objective)| {
            let mut values = self.0.remove(&objective.name)?;
            let operator = objective.target.operator;
            if !operator.is_below() && !operator.is_above() {
                return None;
            }
            values.sort_by(|a, b| if operator.is_below() { a.total_cmp(b) } else { b.total_cmp(a) });
            let held = |share: f64| values[((values.len() as f64 * share).ceil() as usize).clamp(1, values.len()) - 1];
            // What matters in 99.95% is the 0.05.
            let origin =
                objective.whole_share().filter(|whole| operator.is_above() && held(0.5) > whole * 0.9).unwrap_or(0.0);
            let limit = |share| ((origin + beyond(held(share) - origin, operator.is_below())) * 1e9).round() / 1e9;
            let requirement = model.key.clone();
            let metric = objective.name.clone();
            let threshold = Threshold::of(objective);
            Some(Suggestion {
                requirement,
                metric,
                threshold,
                median: held(0.5),
                worst: held(1.0),
                warning: limit(0.99),
                target: limit(0.999),
            })
        });
        suggestions.collect()
    }
}

/// The next number of two digits, upwards or downwards.
fn beyond(value: f64, is_upwards: bool) -> f64 {
    if value == 0.0 {
        return 0.0;
    }
    let step = 10_f64.powf(value.abs().log10().floor() - 1.0);
    step * if is_upwards { (value / step + 1e-9).floor() + 1.0 } else { (value / step - 1e-9).ceil() - 1.0 }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_limit_is_round_and_never_on_the_value() {
        assert_eq!(
            [(412.0, true), (420.0, true), (412.0, false), (-30.0, false)].map(|(value, up)| super::beyond(value, up)),
            [420.0, 430.0, 410.0, -31.0]
        );
    }
}
