//! A requirement that is proposed, and the draft that it becomes.

use serde_json::{Map, Value, json};

use super::Survey;
use super::conventions::Limits;
use crate::requirement::Type;
use crate::stage::NewRequirement;

const MAX_TITLE_CHARS: usize = 200;

pub struct Proposal {
    pub title: String,
    pub(super) domain: String,
    pub(super) category: &'static str,
    pub(super) description: String,
    pub metrics: Vec<ProposedMetric>,
    /// What was observed, and what follows from it.
    pub evidence: Vec<String>,
    /// Whether what was observed is past a limit already.
    pub is_missed: bool,
}

pub struct ProposedMetric {
    pub(super) name: String,
    pub(super) description: String,
    pub(super) source: String,
    pub(super) operator: String,
    pub(super) unit: String,
    pub(super) limits: Limits,
    pub(super) sample_size: Option<u32>,
    pub(super) telemetry: Map<String, Value>,
}

impl ProposedMetric {
    /// Such as `latency_p99 <= 0.25 seconds`.
    pub fn target(&self) -> String {
        format!("{} {} {} {}", self.name, self.operator, self.limits.target, self.unit)
    }

    fn condition(&self, limit: f64) -> String {
        format!("{} {} {limit}", self.name, if self.operator.starts_with('<') { ">" } else { "<" })
    }

    fn entry(&self, survey: &Survey) -> Value {
        let target = self.limits.target;
        let value = if target.fract() == 0.0 { json!(target as i64) } else { json!(target) };
        let mut entry = json!({
            "name": self.name,
            "description": self.description,
            "threshold": {"operator": self.operator, "value": value, "unit": self.unit},
            "measurement": {"method": self.source, "conditions": "Production"},
            "telemetry": self.telemetry,
        });
        if let Some(least) = self.sample_size {
            entry["measurement"]["sample_size"] = json!(least);
        }
        if survey.is_of_backend {
            entry["telemetry"]["backend"] = true.into();
        }
        entry
    }

    fn criterion(&self) -> Value {
        let Self { name, unit, limits: Limits { target, .. }, .. } = self;
        let side = match self.operator.as_str() {
            "<" => "below",
            "<=" => "at or below",
            ">" => "above",
            _ => "at or above",
        };
        json!({
            "criterion": format!("The system SHALL keep {name} {side} {target} {unit}."),
            "testable": true,
            "test_scenario": format!("Given the system is in production\nWhen {name} is measured\nThen it is {side} {target} {unit}\n"),
        })
    }
}

/// As the file will have it, since a proposal is known again by its title.
pub fn tidy_title(title: &str) -> String {
    title.chars().take(MAX_TITLE_CHARS).collect::<String>().trim().to_owned()
}

impl Proposal {
    pub(super) fn new(title: String, domain: String) -> Self {
        let (description, metrics, evidence) = Default::default();
        Self { title, domain, category: "reliability", description, metrics, evidence, is_missed: false }
    }

    pub fn draft(&self, survey: &Survey) -> NewRequirement {
        let mut known = json!({
            "category": self.category,
            "description": format!(
                "{}\nThis is a proposal of `homeostat discover`. Its limits follow from the evidence below, and not from\nwhat users need. Review them, and then set the status to approved.\n",
                self.description
            ),
            "acceptance_criteria": self.metrics.iter().map(ProposedMetric::criterion).collect::<Vec<_>>(),
            "evidence": {"proposed_by": "homeostat discover", "observed_until": survey.now, "observed": self.evidence},
            "metrics": self.metrics.iter().map(|metric| metric.entry(survey)).collect::<Vec<_>>(),
        });
        for level in ["warning", "critical"] {
            let limit_in = |limits: &Limits| if level == "warning" { limits.warning } else { limits.critical };
            let conditions = self.metrics.iter().filter_map(|metric| Some(metric.condition(limit_in(&metric.limits)?)));
            let conditions: Vec<_> = conditions.collect();
            if !conditions.is_empty() {
                known["acceptable_range"][level] = json!(conditions);
            }
        }
        let (domain, title) = (self.domain.clone(), self.title.clone());
        NewRequirement { kind: Type::NonFunctional, domain, title, intent: None, known }
    }
}
