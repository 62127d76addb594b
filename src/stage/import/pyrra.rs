//! Pyrra's `ServiceLevelObjective`.

use promql_parser::parser::Expr;
use serde_json::Value;

use super::counters::parse;
use super::indicator::{Indicator, summed};
use super::{Carried, Found, Measure, PERIODS, Slo, name_the_rest, percentage, text};
use crate::objective::parse::duration::duration;
use crate::objective::{Aggregate, BudgetPeriod, Selector};

/// Pyrra hands on the labels that start so.
const PREFIX: &str = "pyrra.dev/";

pub fn read(documents: &[Value]) -> Found {
    let mut found = Found::default();
    for document in documents {
        match one(document) {
            Ok(slo) => found.slos.push(slo),
            Err(why) => {
                let name = document["metadata"]["name"].as_str().unwrap_or("a document");
                found.skipped.push(format!("{name}: {why}"));
            }
        }
    }
    found
}

fn one(document: &Value) -> Result<Slo, &'static str> {
    if document["kind"] != "ServiceLevelObjective" || document["apiVersion"] != "pyrra.dev/v1alpha1" {
        return Err("it is no `ServiceLevelObjective` of pyrra.dev/v1alpha1");
    }
    let metadata = &document["metadata"];
    let spec = &document["spec"];
    let name = Some(text(&metadata["name"])).filter(|it| !it.is_empty()).ok_or("it has no `name`")?;
    let target = percentage(&spec["target"], 1.0).ok_or("its `target` is not a percentage between 0 and 100")?;
    let mut indicators = spec["indicator"].as_object().into_iter().flatten().filter(|(_, it)| !it.is_null());
    let (Some((kind, indicator)), None) = (indicators.next(), indicators.next()) else {
        return Err("it must have exactly one `indicator`");
    };
    let by: Option<Vec<String>> =
        serde_json::from_value(indicator["grouping"].clone()).map_err(|_| "its `grouping` is not a list of labels")?;
    let by = by.unwrap_or_default();

    let mut lost = Vec::new();
    // The rest of `metadata` is Kubernetes' own.
    let of_kubernetes = "uid resourceVersion generation creationTimestamp managedFields";
    name_the_rest(metadata, &format!("name namespace labels annotations {of_kubernetes}"), "metadata.", &mut lost);
    let mut carried = Carried::default();
    carried.take_labels(&metadata["labels"], "metadata.labels", PREFIX, &mut lost);
    carried.take_annotations(&metadata["annotations"], "metadata.annotations", &mut lost);
    name_the_rest(spec, "description target window indicator alerting", "", &mut lost);
    let measure = measure(kind, indicator, target, &by, &mut lost)?;
    let period = duration(&text(&spec["window"])).ok().filter(|period| PERIODS.contains(period));
    if period.is_none() {
        lost.push(format!("its `window` of {} is not between 1h and 365d, and becomes 30d", spec["window"]));
    }
    Ok(Slo {
        service: Some(text(&metadata["namespace"])).filter(|it| !it.is_empty()).unwrap_or_else(|| name.clone()),
        name,
        description: text(&spec["description"]),
        target,
        period: period.map(BudgetPeriod::Rolling).unwrap_or_default(),
        measure,
        by,
        alerts: alerts(&spec["alerting"], &mut lost),
        carried,
        is_draft: false,
        lost,
    })
}

fn measure(
    kind: &str,
    indicator: &Value,
    target: f64,
    by: &[String],
    lost: &mut Vec<String>,
) -> Result<Measure, &'static str> {
    let events = |part: &str, part_is_good| {
        let total = summed("rate", &selector(&indicator["total"])?, by);
        let part = summed("rate", &selector(&indicator[part])?, by);
        Ok(Measure::Share(Indicator::Events { total, part, part_is_good, are_totals: false }))
    };
    let (known, measure) = match kind {
        "ratio" => ("errors total", events("errors", false)),
        "latency" => ("success total", events("success", true)),
        "latencyNative" => {
            let limit = duration(&text(&indicator["latency"])).map_err(|_| "its `latency` is not a duration")?;
            Aggregate::parse(&format!("p{target}")).ok_or("its `target` has more than five decimals")?;
            lost.push(format!(
                "it becomes a limit on p{target}; events in the bucket around that limit can only warn, where Pyrra interpolates"
            ));
            ("latency total", Ok(Measure::Latency { histogram: selector(&indicator["total"])?.text, limit }))
        }
        "bool_gauge" => {
            let gauge = selector(indicator)?;
            let [good, all] = ["sum_over_time", "count_over_time"].map(|function| summed(function, &gauge, by));
            lost.push("its budget is weighted by time, and not by the number of its gauges' samples".into());
            ("metric", Ok(Measure::Share(Indicator::GoodShare(format!("{good} / {all}")))))
        }
        _ => return Err("its `indicator` is not `ratio`, `latency`, `latencyNative` or `bool_gauge`"),
    };
    name_the_rest(indicator, &format!("grouping {known}"), &format!("indicator.{kind}."), lost);
    measure
}

fn selector(query: &Value) -> Result<Selector, &'static str> {
    let selector = match parse(&text(&query["metric"])) {
        Some(Expr::VectorSelector(selector)) => Selector::of(&selector),
        _ => None,
    };
    selector.filter(|it| it.name.is_some()).ok_or("a `metric` is missing, or is not a selector with a metric's name")
}

/// Pyrra has a switch for each of its two kinds of alert, and a requirement has one for both.
fn alerts(alerting: &Value, lost: &mut Vec<String>) -> bool {
    name_the_rest(alerting, "disabled burnrates absent", "alerting.", lost);
    let on_burn = alerting["disabled"] != true && alerting["burnrates"] != false;
    match (on_burn, alerting["absent"] != false) {
        (true, false) => lost.push("missing data alerts despite `absent: false`; `no_data: ok` ends that".into()),
        (false, true) => lost.push("its burn alerts are off, so missing data raises no alert either".into()),
        _ => {}
    }
    on_burn
}
