//! The condition parser, and the other prose of a requirement: one line of input for each field.

#![no_main]

use homeostat::objective::Sentence;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _readable_or_not = Sentence::parse(text);
    let mut lines = text.lines().map(|line| format!("'{}'", line.replace('\'', "''")));
    let defaults = ["p95 > 1ms", "t_p95", "ms", "500", "5m", "20", "t"];
    let [condition, name, unit, value, window, size, select] =
        defaults.map(|default| lines.next().unwrap_or(default.to_owned()));
    let threshold = format!("threshold: {{operator: '<', value: {value}, unit: {unit}}}");
    let metric =
        format!("{{name: {name}, {threshold}, measurement: {{sample_size: {size}}}, telemetry: {{select: {select}}}}}");
    let state =
        format!("metrics: [{metric}], measurement_window: {window}, acceptable_range: {{warning: {condition}}}");
    let compiled = homeostat_fuzz::compile(format!(
        "id: REQ-NFR-FUZZ-001\nnon_functional: {{homeostasis: {{target_state: {{{state}}}}}}}"
    ));
    assert_eq!(compiled.models.is_empty(), compiled.errors().next().is_some());
    for model in &compiled.models {
        assert!(model.objectives.iter().all(|objective| !objective.describe(model).is_empty()));
    }
});
