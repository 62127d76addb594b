//! Requirements from the SLOs of other tools, and in `markdown`, from documents.

mod counters;
mod indicator;
pub mod markdown;
pub mod openslo;
mod ownership;
pub mod pyrra;
pub mod sloth;

use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::{ChangeSet, NewRequirement};
use crate::objective::BudgetPeriod;
use crate::requirement::{Key, Type, single_spaced};
use crate::telemetry::name;
use indicator::Indicator;
use ownership::Carried;

/// The periods that a budget can have.
const PERIODS: RangeInclusive<Duration> = Duration::from_hours(1)..=Duration::from_hours(365 * 24);

/// What a file holds, and what it holds that has no place here.
#[derive(Default)]
pub struct Found {
    pub slos: Vec<Slo>,
    pub skipped: Vec<String>,
}

pub struct Slo {
    service: String,
    name: String,
    description: String,
    /// The share of good events, in percent.
    target: f64,
    period: BudgetPeriod,
    measure: Measure,
    /// Labels that the file groups by, outside its queries.
    by: Vec<String>,
    alerts: bool,
    carried: Carried,
    /// Whether a person must mend it before it can alert.
    is_draft: bool,
    lost: Vec<String>,
}

/// How good events are told from bad.
enum Measure {
    Share(Indicator),
    /// Good events take at most so long. A native histogram has no series of them, so the target is a percentile.
    Latency {
        histogram: String,
        limit: Duration,
    },
}

/// An SLO as a requirement's metric.
struct Metric {
    name: String,
    description: String,
    is_upper_limit: bool,
    limit: f64,
    unit: &'static str,
    telemetry: Value,
}

impl Slo {
    fn metric(&self, lost: &mut Vec<String>) -> Metric {
        let name = name::normalize(&self.name);
        let name = name.trim_matches('_');
        let mut metric = match &self.measure {
            Measure::Share(indicator) => Metric {
                name: format!("{name}_good_share"),
                description: "The share of events that are good".into(),
                is_upper_limit: false,
                limit: self.target,
                unit: "percent",
                telemetry: indicator.telemetry(lost),
            },
            Measure::Latency { histogram, limit } => {
                let percentile = format!("p{}", self.target);
                Metric {
                    name: format!("{name}_{}", percentile.replace('.', "_")),
                    description: format!("The time within which {} percent of events end", self.target),
                    is_upper_limit: true,
                    limit: limit.as_nanos() as f64 / 1e6,
                    unit: "milliseconds",
                    telemetry: json!({"backend": true, "select": histogram, "aggregate": percentile, "unit": "seconds"}),
                }
            }
        };
        if !self.by.is_empty() {
            metric.telemetry["by"] = json!(self.by);
        }
        metric.telemetry["budget"] = json!({"period": self.period.name()});
        if let Some(calendar) = self.period.calendar() {
            metric.telemetry["budget"]["timezone"] = calendar.zone.name().into();
        }
        if !self.alerts {
            metric.telemetry["alert"] = false.into();
        }
        metric
    }
}

#[derive(Serialize)]
pub struct Imported {
    pub key: Key,
    pub title: String,
    pub is_new: bool,
    pub not_carried_over: Vec<String>,
}

/// Names each field of `value` that is not among `known` and holds something. A value may be a secret, so none is repeated.
fn name_the_rest(value: &Value, known: &str, prefix: &str, lost: &mut Vec<String>) {
    let rest = value.as_object().into_iter().flatten().filter(|(key, _)| !known.split(' ').any(|it| it == *key));
    lost.extend(rest.filter(|(_, it)| !it.is_null()).map(|(key, it)| {
        let inner: Vec<_> = it.as_object().into_iter().flat_map(|it| it.keys()).map(String::as_str).collect();
        format!(
            "`{prefix}{key}` is left out{}",
            if inner.is_empty() { String::new() } else { format!(": {}", inner.join(", ")) }
        )
    }));
}

fn text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| if value.is_null() { String::new() } else { value.to_string() }, |text| text.trim().to_owned())
}

/// `factor` takes it to percent.
fn percentage(value: &Value, factor: f64) -> Option<f64> {
    let percent = text(value).parse::<f64>().ok()? * factor;
    Some((percent * 1e10).round() / 1e10).filter(|percent| *percent > 0.0 && *percent < 100.0)
}

impl ChangeSet<'_> {
    /// An SLO that has been imported before is known by its title, and left as it is.
    pub fn import(&mut self, slo: &Slo, domain: Option<&str>) -> Result<Imported> {
        let title: String = format!("Keep the SLO {} of {}", slo.name, slo.service).chars().take(200).collect();
        let has_title = |file: &&crate::requirement::RequirementFile| {
            file.root().is_some_and(|root| root.get("title").text() == Some(&title))
        };
        let mut lost = slo.lost.clone();
        let Metric { name: metric, description, is_upper_limit, limit, unit, telemetry } = slo.metric(&mut lost);
        if let Some((key, file)) = self.catalog.all().find(has_title).and_then(|file| Some((file.key()?, file))) {
            let old: Value = crate::requirement::yaml::from_text(&file.text).unwrap_or_default();
            let old = &old["non_functional"]["homeostasis"]["target_state"]["metrics"][0];
            let differs = old["telemetry"] != telemetry || old["threshold"]["value"].as_f64() != Some(limit);
            let conflict = "this SLO's queries or target differ from that file's, and are NOT imported; rename the SLO, or refine the file";
            return Ok(Imported {
                key,
                title,
                is_new: false,
                not_carried_over: differs.then(|| conflict.to_owned()).into_iter().collect(),
            });
        }
        let (operator, side, bound) = if is_upper_limit { ("<=", "below", "most") } else { (">=", "above", "least") };
        let period = &slo.period;
        let counted = period.calendar().map_or(format!("its last {period}"), |it| format!("the events of {it}"));
        let service = single_spaced(&slo.service);
        let sentence = format!("The {service} service SHALL keep {metric} at or {side} {limit} {unit} over {period}.");
        let left_out = lost.iter().map(|what| format!("- {what}\n")).collect::<String>();
        let left_out =
            if lost.is_empty() { String::new() } else { format!("\nNot carried over as it was:\n{left_out}") };
        let mut known = json!({
            "status": if slo.is_draft { "draft" } else { "approved" },
            "category": "reliability",
            "description": format!("{}\n{left_out}", if slo.description.is_empty() { &sentence } else { &slo.description }),
            "acceptance_criteria": [{
                "criterion": sentence,
                "testable": true,
                "test_scenario": format!("Given the service is in production\nWhen {counted} are counted\nThen {metric} is at {bound} {limit} {unit}\n"),
            }],
            "metrics": [{
                "name": metric,
                "description": description,
                "threshold": {"operator": operator, "value": limit, "unit": unit},
                "measurement": {"method": "Queried from the metrics backend", "conditions": "Production traffic"},
                "telemetry": telemetry,
            }],
            "on_critical": std::iter::once("Page the on-call engineer".to_owned()).chain(slo.carried.runbook.iter().map(|url| format!("Follow {url}"))).collect::<Vec<_>>(),
        });
        for (name, value) in slo.carried.fields() {
            known[name] = value;
        }
        let domain = domain.map(str::to_owned).or(NewRequirement::domain_of(&slo.service)).unwrap_or("SLO".into());
        let key =
            self.add(&NewRequirement { kind: Type::NonFunctional, domain, title: title.clone(), intent: None, known })?;
        Ok(Imported { key, title, is_new: true, not_carried_over: lost })
    }
}
