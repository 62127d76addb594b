//! Sloth's `prometheus/v1` files, and its `PrometheusServiceLevel` for Kubernetes.

use serde_json::Value;

use super::indicator::{Indicator, enclosed, with_window};
use super::{Carried, Found, Measure, Slo, name_the_rest, percentage, text};
use crate::objective::BudgetPeriod;

pub fn read(documents: &[Value]) -> Found {
    let mut found = Found::default();
    for document in documents {
        let spec = if document["kind"] == "PrometheusServiceLevel" { &document["spec"] } else { document };
        let Some(slos) = spec["slos"].as_array() else {
            let kind =
                document["kind"].as_str().map_or("a document".to_owned(), |kind| format!("a document of kind {kind}"));
            found.skipped.push(format!("{kind} has no `slos`, so it is no SLO of Sloth"));
            continue;
        };
        for slo in slos {
            match one(spec, slo) {
                Ok(slo) => found.slos.push(slo),
                Err(why) => found.skipped.push(format!("{}: {why}", text(&slo["name"]))),
            }
        }
    }
    found
}

/// For Kubernetes, the same keys are in camel case.
fn field<'a>(value: &'a Value, name: &str) -> &'a Value {
    let is_it = |key: &str| key.replace('_', "").eq_ignore_ascii_case(&name.replace('_', ""));
    value.as_object().into_iter().flatten().find(|(key, _)| is_it(key)).map_or(&Value::Null, |(_, it)| it)
}

fn one(spec: &Value, slo: &Value) -> Result<Slo, &'static str> {
    let query = |kind: &str, name| field(&slo["sli"][kind], name).as_str().map(with_window);
    let indicator =
        match (query("events", "total_query"), query("events", "error_query"), query("raw", "error_ratio_query")) {
            (Some(total), Some(part), _) => Indicator::Events { total, part, part_is_good: false, are_totals: false },
            (.., Some(share)) => Indicator::Ratio(format!("1 - {}", enclosed(&share))),
            _ => return Err("its `sli` has neither `events` nor `raw` queries; only Sloth can run a plugin"),
        };
    let alerting = &slo["alerting"];
    let mut lost = Vec::new();
    name_the_rest(spec, "version service labels slos", "", &mut lost);
    name_the_rest(slo, "name objective description labels sli alerting", "", &mut lost);
    name_the_rest(alerting, "labels annotations page_alert pageAlert ticket_alert ticketAlert", "alerting.", &mut lost);
    let mut carried = Carried::default();
    for (holder, path) in [(spec, "labels"), (slo, "labels"), (alerting, "alerting.labels")] {
        carried.take_labels(&holder["labels"], path, "", &mut lost);
    }
    carried.take_annotations(&alerting["annotations"], "alerting.annotations", &mut lost);
    let disabled = ["page_alert", "ticket_alert"].map(|name| {
        name_the_rest(field(alerting, name), "disable", &format!("alerting.{name}."), &mut lost);
        field(alerting, name)["disable"] == true
    });
    if disabled[0] != disabled[1] {
        lost.push(
            "one of its two alerts is disabled, but burn raises both; narrow a receiver's `levels` or `match`".into(),
        );
    }
    Ok(Slo {
        service: Some(text(&spec["service"])).filter(|it| !it.is_empty()).ok_or("it has no `service`")?,
        name: Some(text(&slo["name"])).filter(|it| !it.is_empty()).ok_or("it has no `name`")?,
        description: text(&slo["description"]),
        target: percentage(&slo["objective"], 1.0).ok_or("its `objective` is not a percentage between 0 and 100")?,
        period: BudgetPeriod::default(),
        measure: Measure::Share(indicator),
        by: Vec::new(),
        alerts: disabled != [true; 2],
        carried,
        // Nobody has asked for its pages.
        is_draft: disabled == [true, false],
        lost,
    })
}
