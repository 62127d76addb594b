//! A replay's gate, in the formats that CI systems show.

use super::report::{Replay, failure};
use crate::cli::junit::{self, Case, Fault};
use crate::engine::{Gate, GateOutcome};
use crate::markdown::table;
use crate::text;

/// One test case for each metric. One without a verdict is an error and not a skip, since skips pass.
pub fn junit(replay: &Replay) -> String {
    let case = |gate: &Gate| Case {
        suite: gate.requirement.to_string(),
        name: gate.metric.clone(),
        fault: failure(gate).map(|message| Fault {
            is_error: gate.outcome != GateOutcome::Missed,
            kind: gate.outcome.name(),
            message,
        }),
        output: format!("target {}, worst value {}", gate.threshold, worst(gate)),
    };
    junit::report(&Vec::from_iter(replay.gates.iter().map(case)))
}

pub fn markdown(replay: &Replay) -> String {
    let gates = replay.gates.iter().map(|gate| {
        let result = failure(gate).unwrap_or("met".into());
        [gate.requirement.to_string(), gate.metric.clone(), gate.threshold.to_string(), worst(gate), result]
    });
    let events = replay.events.iter().map(|event| {
        let metric = text::metric_label(&event.metric, &event.group);
        [event.time.to_string(), event.alert.to_owned(), event.requirement.to_string(), metric, event.message.clone()]
    });
    let mut parts = vec![
        format!("## {}", replay.conclusion()),
        table(["Requirement", "Metric", "Target", "Worst value", "Result"], gates.collect()),
    ];
    if !replay.events.is_empty() {
        parts.push(table(["Time", "Alert", "Requirement", "Metric", "What"], events.collect()));
    }
    parts.join("\n\n")
}

fn worst(gate: &Gate) -> String {
    gate.worst.map_or("none".to_owned(), |value| text::number(value, &[gate.threshold.value]))
}
