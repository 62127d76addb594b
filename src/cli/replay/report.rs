//! What a replay found.

use std::path::PathBuf;

use serde::Serialize;

use super::{ReplayFormat, ci};
use crate::cli::output;
use crate::engine::{AlertTransitions, Conclusion, EndReason, Gate, GateOutcome};
use crate::requirement::Key;
use crate::server::Status;
use crate::telemetry::{Labels, Time};
use crate::text::{self, printable};

#[derive(Serialize)]
pub struct Replay {
    #[serde(flatten)]
    status: Status,
    pub events: Vec<TimelineEvent>,
    pub gates: Vec<Gate>,
    intents: Vec<PathBuf>,
}

#[derive(Serialize)]
pub struct TimelineEvent {
    pub time: Time,
    pub requirement: Key,
    pub metric: String,
    pub group: Labels,
    pub alert: &'static str,
    /// Why it ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<EndReason>,
    value: Option<f64>,
    pub message: String,
}

pub fn events(transitions: &[AlertTransitions]) -> Vec<TimelineEvent> {
    let all =
        transitions.iter().flat_map(|transitions| transitions.events.iter().map(move |event| (transitions, event)));
    let events = all.filter_map(|(transitions, event)| {
        Some(TimelineEvent {
            time: transitions.time,
            requirement: transitions.model.key.clone(),
            metric: event.metric.name.clone(),
            group: event.metric.group.clone(),
            alert: event.change.name()?,
            reason: event.change.reason(),
            value: event.metric.value,
            message: event.metric.message.clone(),
        })
    });
    events.collect()
}

impl Replay {
    pub fn new(status: Status, transitions: &[AlertTransitions], gates: Vec<Gate>, intents: Vec<PathBuf>) -> Self {
        Self { status, events: events(transitions), gates, intents }
    }

    pub fn in_format(&self, format: ReplayFormat) -> String {
        match format {
            ReplayFormat::Json => format!("{:#}", serde_json::json!(self)),
            ReplayFormat::Junit => ci::junit(self),
            ReplayFormat::Markdown => ci::markdown(self),
            ReplayFormat::Text => self.text(),
        }
    }

    fn outcome(&self) -> Conclusion {
        Conclusion::worst(self.gates.iter().map(|gate| gate.outcome.into()))
    }

    pub fn exit_code(&self) -> u8 {
        self.outcome().exit_code()
    }

    fn text(&self) -> String {
        let row = |event: &TimelineEvent| {
            let place = if event.group.is_empty() {
                String::new()
            } else {
                format!("{} ", text::metric_label("", &event.group))
            };
            [
                event.time.to_string(),
                event.alert.to_owned(),
                event.requirement.to_string(),
                place + &printable(&event.message),
            ]
        };
        let timeline = match self.events.is_empty() {
            true => "No alerts.".to_owned(),
            false => output::table(["TIME", "ALERT", "REQUIREMENT", "WHAT"], self.events.iter().map(row).collect()),
        };
        let intents = self.intents.iter().map(|path| format!("Intent: {}", path.display()));
        let failures = self
            .gates
            .iter()
            .filter_map(|gate| Some(format!("{} {}: {}", gate.requirement, gate.metric, failure(gate)?)));
        let closing: Vec<_> =
            intents.chain(failures).chain([self.conclusion().to_owned()]).map(|line| printable(&line)).collect();
        format!("{timeline}\n\nAt the end:\n{}\n\n{}", output::status(&self.status), closing.join("\n"))
    }

    pub fn conclusion(&self) -> &'static str {
        match self.outcome() {
            Conclusion::Passed => "Passed: every target was met.",
            Conclusion::Failed => "Failed: a target was missed.",
            Conclusion::Inconclusive => "Inconclusive: the data does not show that every target was met.",
        }
    }
}

pub fn failure(gate: &Gate) -> Option<String> {
    let when = gate
        .time
        .zip(gate.value)
        .map(|(time, value)| format!(" at {time}, with {}", text::number(value, &[gate.threshold.value])))
        .unwrap_or_default();
    match gate.outcome {
        GateOutcome::Met => None,
        GateOutcome::Missed => Some(format!("missed its target, first{when}")),
        GateOutcome::Undecided => Some(format!("could not be decided, first{when}")),
        GateOutcome::NoVerdict if gate.incomplete => Some("has no verdict, because data was lost".to_owned()),
        GateOutcome::NoVerdict => Some("never had enough data for a verdict".to_owned()),
    }
}
