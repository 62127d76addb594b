//! Sloth, OpenSLO and Pyrra, in and out.

use homeostat::objective::parse::promql::parse_promql;
use promql_parser::parser::Expr;
use serde_json::{Value, json};

use crate::support::*;

fn sloth(bad: &str, total: &str) -> String {
    let slo = json!({"name": "api-error-rate", "objective": 99.9, "sli": {"events": {"error_query": bad, "total_query": total}}, "labels": {"team": "a", "severity": "b"}});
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
    assert_eq!(report["imported"][0]["not_carried_over"], json!(["`labels.severity` is left out"]));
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

const ALL: &str = r#"sum(rate(r_total{job="a"}[{{.window}}]))"#;
const BAD: &str = r#"sum(rate(r_total{job="a", code="500"}[{{.window}}]))"#;

/// The `telemetry` of a Sloth SLO for each `sli`, in whose queries `ALL` and `BAD` are written out.
fn from_sloth(slis: impl Iterator<Item = Value>) -> Vec<Value> {
    let slo = |(index, sli): (usize, Value)| json!({"name": format!("slo-{index}"), "objective": 99.9, "sli": sli});
    let text = json!({"service": "shop", "slos": slis.enumerate().map(slo).collect::<Vec<_>>()}).to_string();
    let text = text.replace("ALL", &ALL.replace('"', "\\\"")).replace("BAD", &BAD.replace('"', "\\\""));
    import("sloth", &text).1.into_iter().map(|mut it| it["telemetry"].take()).collect()
}

fn events((bad, total): (&str, &str)) -> Value {
    json!({"events": {"error_query": bad, "total_query": total}})
}

fn raw(query: &str) -> Value {
    json!({"raw": {"error_ratio_query": query}})
}

#[test]
fn guards_against_empty_results_leave_a_budget_of_events() {
    let pairs = [
        ("BAD or on() vector(0)", "ALL"),
        ("((BAD) OR vector(0))", "(ALL > 0)"),
        ("BAD or 0 * ALL", "(ALL > 0) or on() vector(1)"),
        ("BAD >= 0 or (ALL * 0)", "0 < ALL"),
        ("BAD", "clamp_min(ALL, 1)"),
        ("BAD", "ALL + 1e-9"),
        (r#"sum(rate(r_total{job="a", code="500"}[{{.window}}]) or vector(0))"#, "ALL != 0"),
    ];
    let ratios = ["BAD / ALL", "((BAD or vector(0)) / (ALL > 0)) or on() vector(0)", "1 - (ALL - BAD) / ALL"];
    let expected = json!({"backend": true, "select": r#"r_total{job="a"}"#, "bad": r#"r_total{job="a", code="500"}"#, "budget": {"period": "30d"}});
    assert_eq!(from_sloth(pairs.into_iter().map(events).chain(ratios.map(raw))), vec![expected; 10]);
}

#[test]
fn what_changes_the_count_is_no_guard() {
    let pairs = [
        ("BAD or vector(1)", "ALL"),
        ("BAD > 5", "ALL"),
        ("BAD > bool 0", "ALL"),
        ("BAD or ALL", "ALL"),
        ("BAD", "ALL + 1"),
        ("BAD", "clamp_min(ALL, 100)"),
    ];
    let found = from_sloth(pairs.into_iter().map(events).chain([raw("2 - BAD / ALL")]));
    let queries = found.iter().filter(|it| it["query"].is_string() && it["unit"] == "ratio");
    assert_eq!(queries.count(), 7, "{found:?}");
}

#[test]
fn a_guarded_latency_slo_keeps_its_edge_in_any_spelling() {
    let slow = r#"clamp_min(sum(rate(t_count[5m])) - (sum(rate(t_bucket{le=~"1(\\.0)?"}[5m])) or vector(0)), 0)"#;
    let expected =
        json!({"backend": true, "select": "t_count", "good": r#"t_bucket{le="1"}"#, "budget": {"period": "30d"}});
    assert_eq!(from_sloth([events((slow, "sum(rate(t_count[5m]))"))].into_iter()), [expected]);
}

#[test]
fn openslo_is_read_under_its_kubernetes_name_and_with_guards() {
    let text = openslo("Occurrences", "Prometheus")
        .replace("openslo/v1", "openslo.com/v1")
        .replace("sum(ok_total)", "sum(ok_total) or vector(0)");
    assert_eq!(
        import("openslo", &text).1[0]["telemetry"],
        json!({"backend": true, "select": "all_total", "good": "ok_total", "budget": {"period": "30d"}})
    );
}

fn pyrra(name: &str, indicator: &str, more: &str) -> String {
    let spec = format!("{{target: '99.5', window: 2w, indicator: {{{indicator}}}, {more}}}");
    format!(
        "{{apiVersion: pyrra.dev/v1alpha1, kind: ServiceLevelObjective, metadata: {{name: {name}, namespace: shop}}, spec: {spec}}}"
    )
}

const RATIO: &str = r#"ratio: {errors: {metric: 'calls{code="500"}'}, total: {metric: calls}, grouping: [route]}"#;

#[test]
fn each_of_pyrras_indicators_keeps_its_target_window_and_groups() {
    let slos = [
        pyrra("errors", RATIO, ""),
        pyrra("fast", r#"latency: {success: {metric: 't_bucket{le="1.0"}'}, total: {metric: t_count}}"#, ""),
        pyrra("native", "latencyNative: {latency: 1s200ms, total: {metric: wait}, grouping: [route]}", ""),
        pyrra("probe", "bool_gauge: {metric: reachable, grouping: [site]}", ""),
    ];
    let (report, metrics) = import("pyrra", &slos.join("\n---\n"));
    let share = json!({"operator": ">=", "value": 99.5, "unit": "percent"});
    let time = json!({"operator": "<=", "value": 1200.0, "unit": "milliseconds"});
    let budget = json!({"period": "14d"});
    let probes =
        "sum by (site) (sum_over_time(reachable[$window])) / sum by (site) (count_over_time(reachable[$window]))\n";
    let expected = [
        json!([share, {"backend": true, "select": "calls", "bad": r#"calls{code="500"}"#, "by": ["route"], "budget": budget}]),
        json!([share, {"backend": true, "select": "t_count", "good": r#"t_bucket{le="1"}"#, "budget": budget}]),
        json!([time, {"backend": true, "select": "wait", "aggregate": "p99.5", "unit": "seconds", "by": ["route"], "budget": budget}]),
        json!([share, {"query": probes, "unit": "ratio", "by": ["site"], "budget": budget}]),
    ];
    assert_eq!(metrics.iter().map(|it| json!([it["threshold"], it["telemetry"]])).collect::<Vec<_>>(), expected);
    let lost = [0, 1, 2, 3].map(|index| report["imported"][index]["not_carried_over"].to_string());
    assert!(lost[..2] == ["[]", "[]"] && lost[2].contains("bucket") && lost[3].contains("by time"), "{lost:?}");
}

#[test]
fn what_pyrra_has_beyond_that_is_named() {
    let slos = [
        pyrra("quiet", RATIO, "alerting: {burnrates: false, name: Burn}").replace("2w", "5m"),
        pyrra("sparse", RATIO, "alerting: {absent: false}"),
        pyrra("summed", "ratio: {errors: {metric: 'sum(a)'}, total: {metric: b}}", ""),
        pyrra("both", &format!("{RATIO}, bool_gauge: {{metric: up}}"), ""),
        "{kind: ConfigMap}".to_owned(),
    ];
    let (report, metrics) = import("pyrra", &format!("{{kind: List, items: [{}]}}", slos.join(", ")));
    assert_eq!(json!([metrics[0]["telemetry"]["alert"], metrics[1]["telemetry"]["alert"]]), json!([false, null]));
    for (part, words) in [
        (&report["imported"][0], "becomes 30d"),
        (&report["imported"][0], "`alerting.name` is left out"),
        (&report["imported"][0], "missing data raises no alert"),
        (&report["imported"][1], "despite `absent: false`"),
        (&report["skipped"][0], "summed: a `metric` is missing, or is not a selector"),
        (&report["skipped"][1], "both: it must have exactly one"),
        (&report["skipped"][2], "no `ServiceLevelObjective`"),
    ] {
        assert!(part.to_string().contains(words), "{part}");
    }
}

/// Whether a matcher on `label` somewhere in a document's queries accepts `value`.
fn accepts(document: &Value, label: &str, value: &str) -> bool {
    match document {
        Value::Array(all) => all.iter().any(|it| accepts(it, label, value)),
        Value::Object(all) => all.values().any(|it| accepts(it, label, value)),
        Value::String(query) => {
            let matchers = regex::Regex::new(&format!(r#"\b{label}=~?"[^"]*""#)).unwrap();
            matchers.find_iter(query).any(|it| match parse_promql(&format!("x{{{}}}", it.as_str())) {
                Ok(Expr::VectorSelector(selector)) => selector.matchers.matchers[0].is_match(value),
                other => panic!("{other:?}"),
            })
        }
        _ => false,
    }
}

fn exported(format: &str, line: &str, telemetry: &str) -> Value {
    let workspace = Workspace::holding(&file(&[metric(line, &format!("telemetry: {{{telemetry}}}"))], ""));
    serde_saphyr::from_str(&workspace.ok(&format!("export {format}"))).unwrap()
}

#[test]
fn exports_match_edges_as_prometheus_2_and_3_spell_them() {
    for (line, telemetry, [old, new, other]) in [
        ("wait_p99 < 1000 ms", "select: wait_seconds", ["1", "1.0", "10.0"]),
        ("wait_p99 < 10 microseconds", "select: wait_seconds", ["0.00001", "1e-05", "1e-06"]),
        ("size_p99 < 1 MiB", "select: size_bytes", ["1048576", "1.048576e+06", "1.048576e+07"]),
        ("fast >= 99 percent", r#"select: t_count, good: 't_bucket{le="5"}'"#, ["5", "5.0", "0.5"]),
    ] {
        for format in ["prometheus-rules", "openslo"] {
            let document = exported(format, line, &format!("{telemetry}, budget: {{period: 30d}}"));
            assert_eq!([old, new, other].map(|it| accepts(&document, "le", it)), [true, true, false], "{document}");
        }
    }
}

#[test]
fn exported_rules_match_quantiles_as_prometheus_2_and_3_spell_them() {
    for (line, telemetry, [old, new, other]) in [
        ("wait_max < 1 s", "select: wait_seconds", ["1", "1.0", "0.1"]),
        ("wait < 1 s", "select: wait_seconds, aggregate: p0.001", ["0.00001", "1e-05", "1e-06"]),
        ("pause < 1 s", r#"select: 'pause_seconds{quantile="1"}'"#, ["1", "1.0", "0.1"]),
    ] {
        let rules = exported("prometheus-rules", line, telemetry);
        assert_eq!([old, new, other].map(|it| accepts(&rules, "quantile", it)), [true, true, false], "{rules}");
    }
}

#[test]
fn an_imported_query_matches_an_edge_in_any_spelling() {
    let text = openslo("Timeslices", "Prometheus").replace("ok_total", r#"t_bucket{le=\"1\"}"#);
    let metric = &import("openslo", &text).1[0];
    assert_eq!(["1", "1.0", "10"].map(|it| accepts(metric, "le", it)), [true, true, false], "{metric}");
}

#[test]
fn openslos_names_are_cut_to_63_characters() {
    let long = metric(&format!("{}_p99 < 1 s", "w".repeat(70)), "");
    let workspace = Workspace::holding(&format!("title: {}\n{}", "é".repeat(70), file(&[long], "")));
    let slo: Value = serde_saphyr::from_str(&workspace.ok("export openslo")).unwrap();
    assert_eq!(slo["metadata"]["displayName"], "é".repeat(63));
    assert_eq!(slo["spec"]["objectives"][0]["displayName"], "w".repeat(63));
    assert!(slo["metadata"]["name"].as_str().unwrap().len() <= 63);
}
