//! Sloth and OpenSLO, in and out.

use serde_json::{Value, json};

use crate::support::*;

fn sloth(bad: &str, total: &str) -> String {
    let slo = json!({"name": "api-error-rate", "objective": 99.9, "sli": {"events": {"error_query": bad, "total_query": total}}, "labels": {"team": "a"}});
    json!({"version": "prometheus/v1", "service": "shop", "slos": [slo, {"name": "other", "objective": 99, "sli": {"plugin": {}}}]}).to_string()
}

/// The report, and the metric of each file.
fn import(kind: &str, text: &str) -> (Value, Vec<Value>) {
    let workspace = Workspace::new();
    let report = workspace.write("slo.yml", text).json(&format!("import {kind} slo.yml --requirements nfr"));
    workspace.ok("check nfr");
    let again = workspace.json(&format!("import {kind} slo.yml --requirements nfr"));
    assert_eq!(json!([again["imported"][0]["is_new"], again["imported"][0]["not_carried_over"]]), json!([false, []]));
    let of = |name| {
        workspace.yaml(&format!("nfr/non-functional/{name}"))["non_functional"]["homeostasis"]["target_state"]["metrics"][0].take()
    };
    (report, workspace.list("nfr/non-functional").into_iter().map(of).collect())
}

#[test]
fn plain_counters_become_selectors_and_the_rest_is_named() {
    let (report, metrics) = import(
        "sloth",
        &sloth(
            r#"sum by (route) (rate(r_total{job="a", code=~"5\\d+"}[{{ .window }}]))"#,
            r#"sum by (route) (rate(r_total{job="a"}[{{.window}}]))"#,
        ),
    );
    let expected = json!({"backend": true, "select": r#"r_total{job="a"}"#, "bad": r#"r_total{job="a", code=~"5\\d+"}"#, "by": ["route"], "budget": {"period": "30d"}});
    assert_eq!(
        [&metrics[0]["telemetry"], &metrics[0]["threshold"]],
        [&expected, &json!({"operator": ">=", "value": 99.9, "unit": "percent"})]
    );
    assert_eq!(report["imported"][0]["not_carried_over"], json!(["`labels` is left out: team"]));
    assert!(report["skipped"][0].as_str().unwrap().contains("plugin"));
}

#[test]
fn errors_that_are_no_part_of_the_total_stay_a_query() {
    let (report, metrics) = import(
        "sloth",
        &sloth(r#"sum(rate(r_total{code="500"}[{{.window}}]))"#, r#"sum(rate(r_total{code="200"}[{{.window}}]))"#),
    );
    assert!(
        metrics[0]["telemetry"]["query"]
            .as_str()
            .unwrap()
            .starts_with(r#"1 - ((sum(rate(r_total{code="500"}[$window]))) or 0 *"#)
    );
    assert!(report.to_string().contains("weighted by time"));
}

#[test]
fn an_export_to_openslo_comes_back_with_its_events_and_target() {
    let metrics = [
        metric(
            "ok >= 99.95 percent",
            r#"telemetry: {select: 'r_total{job="a"}', bad: '{code="500"}', budget: {period: 28d}}"#,
        ),
        metric("wait_p99 < 250 ms", "telemetry: {select: wait_seconds}"),
        metric("load < 9 x", ""),
    ];
    let exported = Workspace::holding(&file(&metrics, "")).run("export openslo");
    assert!(exported.stderr.contains("load: it is left out"), "{}", exported.stderr);
    let found: Vec<_> = import("openslo", &exported.stdout)
        .1
        .iter()
        .map(|it| json!([it["threshold"]["value"], it["telemetry"]]))
        .collect();
    let ok = json!({"backend": true, "select": r#"r_total{job="a"}"#, "bad": r#"r_total{job="a", code="500"}"#, "budget": {"period": "28d"}});
    let wait = json!({"backend": true, "select": "wait_seconds_count", "good": r#"wait_seconds_bucket{le="0.25"}"#, "budget": {"period": "30d"}});
    assert_eq!(found, [json!([99.95, ok]), json!([99.0, wait])]);
}

#[test]
fn an_indicator_and_its_source_may_be_documents_of_their_own() {
    let text = "\
{apiVersion: openslo/v1, kind: DataSource, metadata: {name: main}, spec: {type: Prometheus}}
---
{apiVersion: openslo/v1, kind: SLI, metadata: {name: errors}, spec: {ratioMetric: {rawType: failure, raw: {metricSource: {metricSourceRef: main, spec: {query: share}}}}}}
---
{apiVersion: openslo/v1, kind: SLO, metadata: {name: up}, spec: {service: shop, indicatorRef: errors, timeWindow: [{duration: 1M}], objectives: [{targetPercent: 99}], alertPolicies: [{alertPolicyRef: night}]}}
";
    let (report, metrics) = import("openslo", text);
    assert_eq!(
        metrics[0]["telemetry"],
        json!({"query": "1 - (share)\n", "unit": "ratio", "budget": {"period": "30d"}})
    );
    assert!(report["imported"][0]["not_carried_over"][0].as_str().unwrap().contains("alertPolicies"));
}

#[test]
fn a_file_without_slos_or_with_a_broken_one_writes_nothing() {
    let workspace = Workspace::new();
    workspace
        .write("rules.yml", "groups: []")
        .write("broken.yml", "slos: [")
        .write("range.yml", sloth("x[5m]", "sum(").replace("99.9", "100"));
    for (file, cause) in [("rules.yml", "no `slos`"), ("broken.yml", "broken.yml"), ("range.yml", "between 0 and 100")]
    {
        workspace.refuses(&format!("import sloth {file} --requirements nfr"), cause);
    }
}

fn openslo(method: &str, kind: &str) -> String {
    let source = |query| json!({"metricSource": {"type": kind, "spec": {"query": query, "secretAccessKey": "SECRET"}}});
    let indicator = json!({"spec": {"ratioMetric": {"counter": true, "good": source("sum(ok_total)"), "total": source("sum(all_total)")}}});
    let objectives = json!([{"target": 0.99, "timeSliceTarget": 0.9, "timeSliceWindow": "1m"}]);
    let spec = json!({"service": "shop", "indicator": indicator, "budgetingMethod": method, "objectives": objectives});
    json!({"apiVersion": "openslo/v1", "kind": "SLO", "metadata": {"name": "up"}, "spec": spec}).to_string()
}

#[test]
fn time_slices_take_rates_before_sums_and_leave_out_idle_ones() {
    let query = import("openslo", &openslo("Timeslices", "Prometheus")).1[0]["telemetry"]["query"].to_string();
    assert!(query.contains("/ sum by () (rate(all_total[1m]))) >= 0) >= bool 0.9)[$window:1m]"), "{query}");
}

#[test]
fn a_sources_other_fields_are_named_but_never_copied() {
    let workspace = Workspace::new();
    let said =
        workspace.write("slo.yml", openslo("Occurrences", "Redshift")).ok("import openslo slo.yml --requirements nfr");
    let written = workspace.read("nfr/non-functional/REQ-NFR-SHOP-001.yml");
    assert!(
        said.contains("secretAccessKey") && written.contains("status: draft") && !(said + &written).contains("SECRET")
    );
    let other = workspace
        .write("slo.yml", openslo("Occurrences", "Prometheus"))
        .ok("import openslo slo.yml --requirements nfr");
    assert!(other.contains("NOT imported"), "{other}");
}
