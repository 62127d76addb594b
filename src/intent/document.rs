//! The text of a new intent.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};
use serde_saphyr::FlowSeq;

use super::Scope;
use super::deviation::{Deviation, DeviationKind, MAX_LISTED};
use super::pending::{Pending, Purpose, RequirementBrief};
use super::toll::worst_values;
use crate::engine::Level;
use crate::requirement::Key;
use crate::requirement::edit::layout::in_blocks;
use crate::requirement::layout::OneLine;
use crate::telemetry::Time;
use crate::text;

pub const SOURCE_TYPE: &str = "runtime_feedback";
const AUTHOR: &str = "homeostat";
/// Labels that other fields of an intent give.
const GIVEN_ELSEWHERE: [&str; 4] = ["requirement", "domain", "priority", "owner"];
/// The findings that are written even if there are none.
const USUAL_FINDINGS: [&str; 4] = ["suspects", "new_version", "value_before", "trace_ids"];
const MAX_TITLE_CHARS: usize = 200;

#[derive(Serialize)]
struct IntentDocument<'a> {
    id: &'a str,
    title: String,
    description: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    owner: Option<&'a String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    labels: BTreeMap<&'a String, &'a String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    links: &'a BTreeMap<String, String>,
    classification: Value,
    source: Value,
    status: &'static str,
    status_history: [OneLine; 1],
    incident: Incident<'a>,
    acceptance_criteria: [Value; 1],
    response: Vec<String>,
    related_intents: FlowSeq<&'a [String]>,
    derived_requirements: [Key; 0],
    version: u32,
    created_at: Time,
    updated_at: Time,
}

#[derive(Serialize)]
struct Incident<'a> {
    id: String,
    requirement: &'a Key,
    #[serde(skip_serializing_if = "Option::is_none")]
    subject: Option<&'a str>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    per: &'a BTreeMap<String, Option<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    depends_on: Option<FlowSeq<&'a [Key]>>,
    kind: DeviationKind,
    severity: Level,
    started_at: Time,
    resolved_at: Option<Time>,
    duration: Option<String>,
    worst: OneLine,
    selector: Option<&'a String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<String>,
    command: String,
    affected_requirements: FlowSeq<Vec<&'a Key>>,
    affected_code: &'a [String],
    affected_tests: &'a [String],
    suspects: Vec<OneLine>,
    new_version: OneLine,
    value_before: Option<f64>,
    trace_ids: &'a [String],
    #[serde(flatten)]
    other_findings: BTreeMap<String, OneLine>,
    metrics: Vec<&'a str>,
    deviations: Vec<OneLine>,
    deviations_omitted: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pinned: Vec<OneLine>,
}

/// `deviations` starts with `lead`, the one that the intent is named for.
pub fn render(
    id: &str,
    pending: &Pending,
    lead: &Deviation,
    deviations: &[Deviation],
    related: &[String],
) -> Result<String, serde_saphyr::SerializeError> {
    let Pending { brief, tolls, monitor_url, .. } = pending;
    let now = pending.time;
    let at_monitor = monitor_url.as_ref().and_then(|url| shlex::try_quote(url).ok()).map(|url| format!(" --url {url}"));
    let entry = |(index, it): (usize, &Deviation)| OneLine(it.entry(tolls, index == 0));
    let severity = deviations.iter().map(|deviation| deviation.level).max().unwrap_or(lead.level);
    let mut metrics: Vec<_> = deviations.iter().map(|deviation| deviation.metric.as_str()).collect();
    metrics.sort_unstable();
    metrics.dedup();
    let intent = IntentDocument {
        id,
        title: title(&brief.key, &lead.scope, &lead.metric, lead.kind),
        description: description(id, pending, lead),
        owner: brief.labels.get("owner"),
        labels: brief.labels.iter().filter(|(label, _)| !GIVEN_ELSEWHERE.contains(&label.as_str())).collect(),
        links: &brief.urls,
        classification: json!({"work_type": "remediate", "category": "bug", "priority": priority(severity), "impact": "high"}),
        source: json!({"type": SOURCE_TYPE, "author": AUTHOR, "timestamp": now}),
        status: "draft",
        status_history: [OneLine(json!({"status": "draft", "timestamp": now, "author": AUTHOR}))],
        incident: Incident {
            id: id.replacen("INT", "INC", 1),
            requirement: &brief.key,
            subject: lead.scope.digest.as_deref(),
            per: &lead.scope.per,
            depends_on: (!brief.depends_on.is_empty()).then_some(FlowSeq(&brief.depends_on)),
            kind: lead.kind,
            severity,
            started_at: deviations.iter().map(|deviation| deviation.started_at).min().unwrap_or(now),
            resolved_at: None,
            duration: None,
            worst: OneLine(worst_values(tolls.iter().filter(|it| it.scope.is_same(&lead.scope)), &Value::Null).into()),
            selector: lead.selector.as_ref(),
            url: monitor_url.as_ref().map(|url| format!("{url}/#/requirements/{}", brief.key)),
            command: format!("homeostat explain {}{}", brief.key, at_monitor.unwrap_or_default()),
            affected_requirements: FlowSeq(std::iter::once(&brief.key).chain(&brief.applies_to).collect()),
            affected_code: &brief.code,
            affected_tests: &brief.tests,
            suspects: lead.evidence.suspects.iter().map(|suspect| OneLine(json!(suspect))).collect(),
            new_version: OneLine(json!(lead.evidence.new_version)),
            value_before: lead.evidence.value_before,
            trace_ids: &lead.evidence.trace_ids,
            other_findings: lead
                .findings()
                .filter(|(name, _)| !USUAL_FINDINGS.contains(&name.as_str()))
                .map(|(name, finding)| (name, OneLine(finding)))
                .collect(),
            metrics,
            deviations: deviations.iter().take(MAX_LISTED).enumerate().map(entry).collect(),
            deviations_omitted: deviations.len().saturating_sub(MAX_LISTED),
            pinned: pending.pins_of(&lead.scope).map(|it| OneLine(json!(it))).collect(),
        },
        acceptance_criteria: [criterion(brief, lead)],
        response: checklist(brief, severity).collect(),
        related_intents: FlowSeq(related),
        derived_requirements: [],
        version: 1,
        created_at: now,
        updated_at: now,
    };
    // Folding would spread a line of a checklist over several.
    let options = serde_saphyr::ser_options! { compact_list_indent: false, folded_wrap_chars: 4096 };
    let text = serde_saphyr::to_string_with_options(&intent, options)?;
    // Only a text in quotes can hold an escape.
    if crate::text::visible(&text) == text { Ok(text) } else { in_blocks(&json!(intent)) }
}

pub fn priority(level: Level) -> &'static str {
    if level == Level::Critical { "critical" } else { "high" }
}

pub fn title(key: &Key, scope: &Scope, metric: &str, kind: DeviationKind) -> String {
    let metric = text::printable(metric);
    let title = match kind {
        DeviationKind::Undecided => format!("Measure {metric} finely enough to judge {key}"),
        DeviationKind::Breach => format!("Bring {metric} back within {key}"),
    };
    (title + &scope.in_words()).chars().take(MAX_TITLE_CHARS).collect()
}

pub fn checklist(brief: &RequirementBrief, level: Level) -> impl Iterator<Item = String> {
    let lines = if level == Level::Critical { &brief.on_critical } else { &brief.on_warning };
    lines.iter().map(|line| format!("[ ] {line}"))
}

fn description(id: &str, Pending { brief, purpose, .. }: &Pending, lead: &Deviation) -> String {
    let mut lines = vec![
        format!("{} has had a {} alert since {}.", brief.heading, lead.level.name(), lead.started_at),
        format!("{}.", lead.message),
    ];
    if let Purpose::FollowUp(completed) = purpose {
        lines.push(format!("{completed} is completed, but the breach goes on."));
    }
    if !lead.group.is_empty() {
        lines.push(format!("Where: {}.", text::metric_label("", &lead.group)));
    }
    if let Some(count) = lead.groups {
        lines
            .push(format!("Groups affected: {count}. The alerts name them; this file does not, because it is shared."));
    }
    let findings = lead.evidence.sentences(&lead.threshold.unit).join(" ");
    if !findings.is_empty() {
        lines.push(format!("Found at that time: {findings}"));
    }
    lines.push(if lead.kind == DeviationKind::Undecided {
        format!("This may be no breach at all. Before anything is tuned, {}.", finer_measurement(lead))
    } else {
        let subjects: Vec<_> = brief.applies_to.iter().map(Key::as_str).collect();
        let subject = if subjects.is_empty() { "the service".to_owned() } else { subjects.join(", ") };
        format!("Look at what changed in {subject} shortly before: a release, its traffic, or a dependency.")
    });
    if lead.kind == DeviationKind::Breach {
        lines.push(format!("To take it up: homeostat workflow start {id} --mode fix"));
    }
    lines.join("\n") + "\n"
}

fn finer_measurement(lead: &Deviation) -> String {
    match lead.missing_edges.as_slice() {
        [] => format!("report {} so that it can be compared with its limits", lead.metric),
        edges => format!("give the histogram behind {} a bucket edge at {}", lead.metric, edges.join(" and at ")),
    }
}

pub fn criterion(brief: &RequirementBrief, lead: &Deviation) -> Value {
    let Deviation { metric, threshold, window, .. } = lead;
    let limit = format!("{} {} {}", threshold.operator.in_words(), threshold.value, threshold.unit);
    let (sentence, outcome) = match lead.kind {
        DeviationKind::Undecided => {
            (format!("The system SHALL {}.", finer_measurement(lead)), format!("the verdict on {metric} is certain"))
        }
        DeviationKind::Breach => (
            format!("WHILE serving its usual load, the system SHALL keep {metric} {limit} over every {window} window."),
            format!("{metric} is {limit}"),
        ),
    };
    let scenario = [
        "Given the change is running where the alert was raised".to_owned(),
        format!("When {} is evaluated over a whole window of {window}", brief.key),
        format!("Then {outcome}"),
    ];
    let scenario: String = scenario.iter().map(|line| text::printable(line) + "\n").collect();
    json!({"criterion": sentence, "testable": true, "test_scenario": scenario})
}
