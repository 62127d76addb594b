//! A replay's gate, in the formats that CI systems show.

use quick_xml::escape::escape;

use super::report::{Replay, failure};
use crate::engine::{Gate, GateOutcome};
use crate::markdown::table;
use crate::text::{self, printable};

/// One test case for each metric. One without a verdict is an error and not a skip, since skips pass.
pub fn junit(replay: &Replay) -> String {
    let xml = |text: &str| escape(printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")).into_owned();
    let counts = |gates: &[Gate]| {
        let with = |wanted: &[GateOutcome]| gates.iter().filter(|gate| wanted.contains(&gate.outcome)).count();
        format!(
            r#"tests="{}" failures="{}" errors="{}""#,
            gates.len(),
            with(&[GateOutcome::Missed]),
            with(&[GateOutcome::Undecided, GateOutcome::NoVerdict])
        )
    };
    let mut lines = vec![
        r#"<?xml version="1.0" encoding="UTF-8"?>"#.to_owned(),
        format!(r#"<testsuites name="homeostat" {}>"#, counts(&replay.gates)),
    ];
    for suite in replay.gates.chunk_by(|a, b| a.requirement == b.requirement) {
        lines.push(format!(r#"  <testsuite name="{}" {}>"#, suite[0].requirement, counts(suite)));
        for gate in suite {
            lines.push(format!(r#"    <testcase classname="{}" name="{}">"#, gate.requirement, xml(&gate.metric)));
            let element = if gate.outcome == GateOutcome::Missed { "failure" } else { "error" };
            lines
                .extend(failure(gate).map(|why| {
                    format!(r#"      <{element} type="{}" message="{}"/>"#, gate.outcome.name(), xml(&why))
                }));
            lines.push(format!(
                "      <system-out>{}</system-out>",
                xml(&format!("target {}, worst value {}", gate.threshold, worst(gate)))
            ));
            lines.push("    </testcase>".to_owned());
        }
        lines.push("  </testsuite>".to_owned());
    }
    lines.push("</testsuites>".to_owned());
    lines.join("\n")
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
