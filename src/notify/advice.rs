//! What the receivers leave uncovered.

use super::address::Channel;
use super::fault::{Fault, FaultKind};
use super::payload::{alert_labels, label_for_group};
use super::receiver::Receiver;
use crate::engine::Alert;
use crate::objective::{Model, Objective};
use crate::telemetry::Time;

/// One sentence for each critical alert that would reach nobody, and for each service that a
/// response names in vain.
pub fn advice(receivers: &[Receiver], model: &Model) -> Vec<String> {
    let paging: Vec<_> = model.objectives.iter().filter(|objective| objective.alerts && !model.is_draft).collect();
    let unheard: Vec<_> = paging
        .iter()
        .filter(|it| !receivers.iter().any(|receiver| hears(receiver, model, it)))
        .map(|it| it.name.as_str())
        .collect();
    let mut advice = Vec::new();
    if !unheard.is_empty() {
        advice.push(format!("a critical alert of {} on {} would reach no receiver", model.key, unheard.join(", ")));
    }
    let has = |is_kind: fn(&Channel) -> bool| receivers.iter().any(|receiver| is_kind(&receiver.address.channel));
    let services = [
        ("Slack", has(|it| matches!(it, Channel::Slack(_)))),
        ("PagerDuty", has(|it| matches!(it, Channel::PagerDuty(_)))),
        ("Jira", has(|it| matches!(it, Channel::Jira(_)))),
    ];
    let responses = model
        .on_warning
        .iter()
        .chain(&model.on_critical)
        .map(|line| line.to_lowercase().replace("pager duty", "pagerduty"));
    let responses = responses.collect::<Vec<_>>().join(" ");
    for (service, exists) in services {
        let is_named = responses.split(|c: char| !c.is_alphanumeric()).any(|word| word.eq_ignore_ascii_case(service));
        if is_named && !exists && !paging.is_empty() {
            advice.push(format!(
                "the deviation_response of {} names {service}, but no receiver is of that kind",
                model.key
            ));
        }
    }
    advice
}

fn hears(receiver: &Receiver, model: &Model, objective: &Objective) -> bool {
    let labels = alert_labels(model, &objective.name, false, Alert::Critical);
    let is_of_group =
        |label: &str| label == "environment" || objective.by.iter().any(|by| label_for_group(by, &labels) == label);
    receiver.address.channel.takes_alerts()
        && receiver.wants_level(Alert::Critical)
        && receiver.matcher.as_ref().is_none_or(|matcher| matcher.may_match(&labels, is_of_group))
}

/// The monitor's own alerts are warnings, which a pager does not get.
pub fn advice_on_faults(receivers: &[Receiver]) -> Option<&'static str> {
    let fault = Fault::new(FaultKind::StateNotSaved, "", String::new()).payload(Time::MIN, "");
    let is_unheard = !receivers.is_empty() && !receivers.iter().any(|receiver| receiver.wants(&fault));
    is_unheard.then_some("no receiver takes warnings about the monitor itself, such as a full disk")
}
