//! From a file's prose to objectives.

use std::time::Duration;

use homeostat::objective::{Aggregate, Objective};

use crate::support::*;

const LOAD: &str = "load < 100 jobs";

#[track_caller]
fn objectives(text: &str) -> Vec<Objective> {
    let mut compiled = compile(text);
    assert_eq!(compiled.errors().map(ToString::to_string).collect::<Vec<_>>(), [""; 0]);
    compiled.models.remove(0).objectives
}

#[track_caller]
fn one(line: &str, in_metric: &str, in_target_state: &str) -> Objective {
    objectives(&file(&[metric(line, in_metric)], in_target_state)).remove(0)
}

#[track_caller]
fn assert_refused(text: &str, expected: &str) {
    let compiled = compile(text);
    let errors: Vec<_> = compiled.errors().map(ToString::to_string).collect();
    assert!(
        compiled.models.is_empty() && errors.iter().any(|error| error.contains(expected)),
        "no {expected:?} in {errors:#?}"
    );
}

fn login(more: &str) -> String {
    let lines = [
        "login_time_p95 < 500 ms",
        "login_time_p99 < 1000 ms",
        "login_time_p99_9 < 2000 ms",
        "login_success_rate >= 99.5 percent",
    ];
    file(&lines.map(|line| metric(line, "")), more)
}

fn alert_conditions(range: &str, lines: &str) -> String {
    login(&format!(
        "acceptable_range: {{{range}}} | validation: {{production_validation: {{alert_conditions: {lines}}}}}"
    ))
}

/// Each objective's warning and critical, as `conditions/hold in seconds`.
fn levels(text: &str) -> Vec<String> {
    let level = |trigger: &homeostat::objective::Trigger| {
        let conditions: Vec<_> = trigger.conditions.iter().map(ToString::to_string).collect();
        format!("{}/{}", conditions.join(" or "), trigger.hold.as_secs())
    };
    objectives(text)
        .iter()
        .map(|objective| format!("{}, {}", level(&objective.warning), level(&objective.critical)))
        .collect()
}

#[test]
fn a_condition_names_its_metric_by_any_run_of_its_words() {
    let text = login(
        "acceptable_range: {warning: [time_p95 > 0.4s, 'P99 > 1,000 MS', p99.9 > 1900], critical: Success rate < 99% for 2 Min}",
    );
    assert_eq!(levels(&text), ["> 400/0, /0", "> 1000/0, /0", "> 1900/0, /0", "/0, < 99/120"]);
    assert_refused(&login("acceptable_range: {warning: login time > 1}"), "fits several metrics");
    assert_refused(&login("acceptable_range: {warning: p90 > 1}"), "not a metric of this requirement");
}

#[test]
fn an_alert_condition_gives_its_hold_to_the_level_with_its_limit_or_becomes_critical() {
    let lines = "\"- p95 > 0.4s for 1 minute\\n- p95 > 500ms for 5 consecutive minutes\\np99 > 1200ms for 2m\"";
    let text = alert_conditions("warning: p95 > 400ms, critical: p95 > 500ms", lines);
    assert_eq!(levels(&text)[..2], ["> 400/60, > 500/300", "/0, > 1200/120"]);
    assert_refused(&alert_conditions("critical: p95 > 500ms", "p95 > 600ms"), "second critical condition");
    assert_refused(&alert_conditions("critical: p95 > 500ms for 1m", "[p95 > 500ms for 2m]"), "another hold");
}

#[test]
fn the_telemetry_block_overrides_the_hold() {
    for seconds in [0, 7] {
        let objective =
            one(LOAD, &format!("telemetry: {{for: {seconds}s}}"), "acceptable_range: {critical: load > 100 for 5m}");
        assert_eq!(objective.critical.hold, Duration::from_secs(seconds));
    }
}

#[test]
fn a_range_that_says_what_is_acceptable_is_refused() {
    assert_refused(&login("acceptable_range: {critical: p95 < 600ms}"), "holds whenever the target");
}

#[test]
fn the_criteria_give_an_aggregate_and_a_sample_size_to_metrics_without_them() {
    let metrics = [
        metric("page_load_time < 1 s", ""),
        metric("load_time_max < 9 s", ""),
        metric("download_time < 9 s", ""),
        metric("x_p99 < 1 s", "measurement: {sample_size: 7}"),
    ];
    let criteria = "  measurement_criteria: {metric: Load time, aggregation: P90, sample_size: 'at least 1,500'}\n";
    let found: Vec<_> = objectives(&(file(&metrics, "") + criteria))
        .iter()
        .map(|it| format!("{} {}", it.aggregate, it.min_samples))
        .collect();
    assert_eq!(found, ["p90 1500", "max 0", "last or count 0", "p99 7"]);
}

#[test]
fn the_default_sample_size_lets_one_bad_event_pass() {
    for (line, expected) in [
        ("t_p95 < 1 s", 20),
        ("t_p999 < 1 s", 1000),
        ("t_median < 1 s", 2),
        ("t_mean < 1 s", 1),
        ("a_success_rate >= 99.5 percent", 200),
        ("a_success_rate > 99.5 percent", 201),
        ("a_success_rate >= 0.999 ratio", 1000),
        ("a_success_rate >= 99.7 percent", 334),
        ("a_error_rate < 1 percent", 101),
        ("a_error_rate <= 1 percent", 100),
        ("a_success_rate >= 100 percent", 1),
    ] {
        assert_eq!(one(line, "", "").min_samples, f64::from(expected), "{line}");
    }
}

#[test]
fn the_window_comes_from_the_block_the_unit_the_file_or_the_frequency() {
    let window = |line, block, state| one(line, block, state).window.as_secs();
    assert_eq!(window(LOAD, "", ""), 300);
    assert_eq!(window("a_success_rate >= 99 percent over 30 days", "", ""), 30 * 86_400);
    assert_eq!(window("uptime >= 99 percent per month", "", ""), 30 * 86_400);
    assert_eq!(window("t_p95 < 9 ms over 15 minutes", "", ""), 900);
    assert_eq!(window(LOAD, "", "evaluation_frequency: Daily"), 86_400);
    assert_eq!(window(LOAD, "", "measurement_window: 1 Hour, evaluation_frequency: daily"), 3600);
    assert_eq!(window("x < 5 tries per 15 minutes", "", "measurement_window: 1m"), 900);
    assert_eq!(window("x < 5 tries per 15 minutes", "telemetry: {window: 9s}", "measurement_window: 1m"), 9);
}

#[test]
fn a_period_in_a_name_is_no_label() {
    for name in ["requests_per_second", "requests_per_sec", "requests_per_min"] {
        let objective = one(&format!("{name} < 5 requests per second"), "", "");
        assert_eq!((objective.aggregate, objective.by), (Aggregate::Rate, vec![]));
    }
}

#[test]
fn criteria_that_only_repeat_what_the_name_says_are_no_error() {
    let text = file(&[metric("pay_success_rate > 99 percent", "")], "")
        + "  measurement_criteria: {metric: success_rate, aggregation: share}\n";
    assert_eq!(objectives(&text)[0].aggregate, Aggregate::Ratio);
}

#[test]
fn prose_that_would_change_a_verdict_is_never_skipped() {
    for (in_metric, in_target_state, expected) in [
        ("", "measurement_window: soon", "not a duration"),
        ("", "measurement_window: 300", "not a duration"),
        ("", "measurment_window: 1m", "did you mean `measurement_window`"),
        ("", "evaluation_frequency: weekly", "continuous, hourly, daily"),
        ("", "acceptable_range: {critcal: t > 1}", "did you mean `critical`"),
        ("", "acceptable_range: t > 1", "must be a mapping"),
        ("", "acceptable_range: {warning: 't > 1,5'}", "ambiguous"),
        ("", "acceptable_range: {warning: t > 1 MB}", "does not fit"),
        ("", " | acceptable_range: {warning: t > 1}", "put `acceptable_range` under `target_state`"),
        ("for: 10m", "", "put `for` under `telemetry`"),
        ("measurement: {window: 1h}", "", "put `window` under `telemetry`"),
        ("", "critical: t > 1", "put `critical` under `acceptable_range`"),
        ("sample_size: 5", "", "put `sample_size` under `measurement`"),
        ("measurement: {sample_size: lots}", "", "not a sample size"),
        ("telemetry: {selct: x}", "", "did you mean `select`"),
        ("telemetry: {select: {a: b}}", "", "must be text"),
        ("telemetry: {select: 'rate(x[5m])'}", "", "not a selector"),
        ("telemetry: {select: }", "", "`select` is empty"),
        ("telemetry: {aggregate: p}", "", "not an aggregate"),
        ("telemetry: {no_data: page}", "", "alert, critical, ok"),
        ("telemetry: {alert: maybe}", "", "true, false"),
        ("telemetry: {combine: sum, aggregate: count}", "", "`combine` is for latest values"),
        ("telemetry: {bad: '{a=\"b\"}'}", "", "the threshold is not one"),
    ] {
        assert_refused(&file(&[metric("t_p95 < 9 ms", in_metric)], in_target_state), expected);
    }
    assert_refused(&(file(&[metric(LOAD, "")], "") + "measurement_window: 1h"), "put it under `target_state`");
    assert_refused(&file(&[metric("t < 1,500 ms", "")], ""), "a number with a comma needs quotes");
    assert_refused(&file(&[metric("a_success_rate >= 99.9 ratio", "")], ""), "between 0 and 1");
}

#[test]
fn monitoring_needs_only_an_id_and_a_model() {
    let text = file(&[metric(LOAD, "")], "");
    assert_eq!(objectives(&text.replace("status: approved\npriority: high", "status: whatever")).len(), 1);
    assert_refused(&text.replace(KEY, "perf-1"), "without a valid id");
    let deprecated = compile(&text.replace("approved", "DEPRECATED").replace("100", "many"));
    assert!(deprecated.models.is_empty() && deprecated.findings.is_empty());
}

#[test]
fn anchors_and_merge_keys_work() {
    let text = format!(
        "base: &base {{operator: '<', value: 1, unit: ms}}\n{}",
        file(&["{name: t, threshold: {<<: *base, value: 2}}".into()], "")
    );
    assert_eq!(objectives(&text)[0].target.to_string(), "< 2");
}

#[test]
fn a_warning_asks_for_an_intent_only_in_so_many_words() {
    for (line, asks) in [
        ("Generate intent: INT-PERF", true),
        ("Create a remediation intent", true),
        ("Do not generate an intent", false),
        ("Generate an alert", false),
    ] {
        let text = file(&[metric(LOAD, "")], &format!(" | deviation_response: {{on_warning: [{line}]}}"));
        assert_eq!(compile(&text).models[0].intent_on_warning, asks, "{line}");
    }
}

#[test]
fn a_query_under_a_time_size_or_share_limit_needs_its_unit() {
    let errors = |text: &str| -> Vec<_> {
        compile(text).errors().map(|error| format!("{}; {}", error.message, error.remedy)).collect()
    };
    for (line, unit, scale) in [
        ("lag < 500 ms", "seconds", 1000.0),
        ("heap < 5 kB", "bytes", 0.001),
        ("flow < 5 kB/s", "bytes per second", 0.001),
        ("full < 90 percent", "ratio", 100.0),
    ] {
        let found = errors(&file(&[metric(line, "telemetry: {query: x}")], ""));
        assert!(found.len() == 1 && found[0].contains("a query's result has no unit"), "{found:?}");
        assert!(found[0].contains(&format!("`unit: {unit}`")), "{found:?}");
        let mended = one(line, &format!("telemetry: {{query: x, unit: {unit}}}"), "");
        assert_near(Some(mended.query_scale().roughly(1.0)), scale, 1e-12);
    }
    assert!(one("load < 9 requests per second", "telemetry: {query: x}", "").query.is_some());
    let quality =
        "id: REQ-DATA-ORDER-001\ndata: {quality_targets: {age: {target: 1, unit: hours, telemetry: {query: x}}}}";
    assert!(errors(quality)[0].contains("a limit in hours"));
}
