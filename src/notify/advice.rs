//! What the receivers leave uncovered.

use super::address::Channel;
use super::fault::{Fault, FaultKind};
use super::message::Ticket;
use super::payload::{CAUSE_LABEL, alert_labels, label_for_group};
use super::receiver::Receiver;
use crate::engine::Alert;
use crate::objective::{Model, Objective, Selector};
use crate::telemetry::{Labels, Time};

const LEVELS: [Alert; 2] = [Alert::Warning, Alert::Critical];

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
    receiver.address.channel.takes_alerts()
        && receiver.wants_level(Alert::Critical)
        && receiver.matcher.as_ref().is_none_or(|matcher| may_match_a_group(matcher, objective, &labels))
}

fn may_match_a_group(matcher: &Selector, objective: &Objective, labels: &Labels) -> bool {
    let of_groups = || objective.by.iter().map(String::as_str).chain(["environment"]);
    matcher
        .may_match(labels, |label| label == CAUSE_LABEL || of_groups().any(|by| label_for_group(by, labels) == label))
}

impl Receiver {
    /// A sentence, if neither a requirement nor an alert about the monitor can meet its `match`.
    pub fn advice_on_match(&self, models: &[&Model]) -> Option<String> {
        let matcher = self.matcher.as_ref()?;
        let is_met = match self.address.channel.takes_alerts() {
            true => models.iter().any(|model| meets_an_alert(matcher, model)) || meets_the_monitor(matcher, models),
            false => {
                models.iter().any(|model| LEVELS.iter().any(|it| matcher.matches(&Ticket::labels_for(model, *it))))
            }
        };
        let name = &self.address.name;
        // A receiver with several addresses is named once.
        (!is_met && name == self.address.receiver_name())
            .then(|| format!("no requirement can meet the `match` of the receiver {name:?}: {}", matcher.text))
    }
}

fn meets_an_alert(matcher: &Selector, model: &Model) -> bool {
    let kinds = LEVELS.map(|level| (false, level)).into_iter().chain([(true, Alert::NoData), (true, Alert::Critical)]);
    kinds.into_iter().any(|(is_no_data, severity)| {
        let labels = |objective: &Objective| alert_labels(model, &objective.name, is_no_data, severity);
        model.objectives.iter().any(|objective| may_match_a_group(matcher, objective, &labels(objective)))
    })
}

/// A fault about one requirement has its labels too.
fn meets_the_monitor(matcher: &Selector, models: &[&Model]) -> bool {
    let meets = |fault: Fault| matcher.may_match(&fault.payload(Time::MIN, "").labels, |label| label == "subject");
    let watchdog = [("alertname".to_owned(), "Watchdog".to_owned())].into();
    FaultKind::ALL.into_iter().any(|kind| {
        let fault = || Fault::new(kind, "", String::new());
        meets(fault()) || models.iter().any(|model| meets(fault().about(model)))
    }) || matcher.matches(&watchdog)
}

/// The monitor's own alerts are warnings, which a pager does not get.
pub fn advice_on_faults(receivers: &[Receiver]) -> Option<&'static str> {
    let fault = Fault::new(FaultKind::StateNotSaved, "", String::new()).payload(Time::MIN, "");
    let is_unheard = !receivers.is_empty() && !receivers.iter().any(|receiver| receiver.wants(&fault));
    is_unheard.then_some("no receiver takes warnings about the monitor itself, such as a full disk")
}
