//! One group's verdict, with whose it is and what has been done about its alert.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use crate::clock;
use crate::engine::{AlertScope, GroupAddress, MetricStatus, Severity, Silence};
use crate::intent::Subject;
use crate::notify::DeliveryStatus;
use crate::requirement::Key;
use crate::server::shared::{Monitor, RuntimeStatus};
use crate::telemetry::Labels;

#[derive(Serialize, JsonSchema)]
pub struct GroupRow {
    requirement: Key,
    title: String,
    /// The requirement's, with its `owner`.
    labels: Labels,
    links: BTreeMap<String, String>,
    severity: Severity,
    /// Whether it can raise an alert at all.
    may_alert: bool,
    #[serde(flatten)]
    verdict: MetricStatus,
    /// The open intent that its breaches go to.
    intent: Option<String>,
    /// What a silence, an acknowledgement or a closing takes to cover this group and no other.
    scope: AlertScope,
    /// Those that cover it now.
    silences: Vec<Silence>,
    /// Of its open alert, at each receiver that is to hear of it.
    deliveries: Vec<DeliveryStatus>,
    /// What is wrong with its requirement, such as a file that can't be read.
    faults: Vec<String>,
}

impl GroupRow {
    pub fn of(monitor: &Monitor, runtime: &RuntimeStatus, address: GroupAddress<'_>) -> Option<Self> {
        let GroupAddress { requirement, metric, group } = address;
        let mut engine = monitor.engine_when_free();
        let model = engine.model(requirement)?;
        let (summary, mut verdict) = engine.group_status(address)?;
        let covers = |it: &&Silence| it.scope.covers(&model, metric, group);
        let silences = engine.silences().in_force(clock::now()).filter(covers).cloned().collect();
        drop(engine);
        verdict.acknowledged = runtime.pages.acknowledgement(requirement, &verdict);
        Some(Self {
            requirement: requirement.clone(),
            title: model.title.clone(),
            labels: model.labels.clone(),
            links: model.urls.clone(),
            severity: summary.severity,
            may_alert: summary.may_alert,
            intent: monitor.open_intents().0.get(&Subject::of(&model, metric, group)).cloned(),
            scope: AlertScope::only(&model, &model.objectives[summary.objective], group),
            silences,
            deliveries: runtime.deliveries.of(requirement, &verdict),
            faults: runtime.faults_of(requirement),
            verdict,
        })
    }
}
