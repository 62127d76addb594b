//! Wire formats, down to the samples that they hold.

use homeostat::telemetry::exposition::{self, ExpositionFormat, Timing};
use homeostat::telemetry::otlp::{Encoding, decode_metrics};
use homeostat::telemetry::{Batch, Kind, Malformed, Protocol, ResourceScope, Time, Value};

fn text(format: ExpositionFormat, body: &str) -> Result<Batch, Malformed> {
    let mut batch = Batch::new(Protocol::Recording);
    exposition::decode(body.as_bytes(), format, Timing::Scraped(Time::default()), &mut batch, ResourceScope::default())
        .map(|()| batch)
}

/// Each sample as `name labels value @nanoseconds`.
fn lines(batch: &Batch) -> Vec<String> {
    let line = |sample: homeostat::telemetry::Sample<'_>| {
        let series = sample.describe(&Default::default());
        format!("{} {:?} {:?} @{}", series.name, series.labels, sample.point().value, sample.time().nanos())
    };
    batch.samples().map(line).collect()
}

fn json(metric: &str) -> Result<Batch, Malformed> {
    decode_metrics(
        format!(r#"{{"resourceMetrics":[{{"scopeMetrics":[{{"metrics":[{metric}]}}]}}]}}"#).as_bytes(),
        Encoding::Json,
    )
}

#[test]
fn text_labels_may_hold_anything() {
    let body = "# a comment\n\nm {a=\"/u/{id}\" , b=\"A,B # \\\"q\\\"\\n\\\\\\z\",}\t-1.5e3 1700\r\n{\"my.name\",\"c.d\"=\"é\",e=\"\"} +Inf";
    let expected = [
        r#"m {"a": "/u/{id}", "b": "A,B # \"q\"\n\\\\z"} Number(-1500.0) @1700000000"#,
        r#"my_name {"c_d": "é"} Number(inf) @0"#,
    ];
    assert_eq!(lines(&text(ExpositionFormat::Text, body).unwrap()), expected);
}

#[test]
fn openmetrics_has_exact_seconds_exemplars_and_units() {
    let body = "# TYPE t_seconds counter\n# UNIT t_seconds seconds\nt_seconds_total 1 1772445600.123456789 # {id=\"a # b\"} 0.5 12\n# EOF\n";
    let batch = text(ExpositionFormat::OpenMetrics, body).unwrap();
    let series = batch.sample(0).unwrap().describe(&Default::default());
    assert_eq!(lines(&batch), ["t_seconds_total {} Number(1.0) @1772445600123456789"]);
    assert_eq!((series.kind, series.declared_unit.as_str()), (Kind::Counter, "seconds"));
}

#[test]
fn malformed_text_is_refused_with_its_line() {
    for line in [
        "m",
        "m{a=1} 1",
        "m{a=\"1\" b=\"2\"} 1",
        "m{a=\"1} 1",
        "m{a=\"1\",a=\"2\"} 1",
        "m one",
        "m 1 2 3",
        "m 1 1.5",
        "9m 1",
        "{a=\"1\"} 1",
        "<html>",
        "m{a=\"\\",
    ] {
        let error = text(ExpositionFormat::Text, &format!("ok 1\n{line}")).unwrap_err();
        assert!(error.0.starts_with("line 2: "), "{line}: {error}");
    }
    assert!(text(ExpositionFormat::OpenMetrics, "m 1\n").unwrap_err().0.contains("# EOF"));
}

#[test]
fn label_order_is_no_part_of_identity_but_which_label_has_which_value_is() {
    let batch = text(
        ExpositionFormat::Text,
        "m{a=\"1\",b=\"2\"} 1\nm{b=\"2\",a=\"1\",c=\"\"} 1\nm{a=\"2\",b=\"1\"} 1\nn{a=\"1\",b=\"2\"} 1",
    )
    .unwrap();
    let ids: Vec<_> = batch.samples().map(|sample| sample.id()).collect();
    assert_eq!(ids.iter().map(|id| *id == ids[0]).collect::<Vec<_>>(), [true, true, false, false]);
}

#[test]
fn unusual_but_legal_json_loses_nothing() {
    let attributes = r#"[{"key":"requirement","value":{"arrayValue":{"values":[{"stringValue":"A"},{"stringValue":"B"}]}}},
        {"key":"n","value":{"intValue":5}},{"key":"e","value":{"arrayValue":{}}},{"key":"a.b","value":{"boolValue":true}},{"key":"a_b","value":{"doubleValue":0.5}}]"#;
    let points = format!(
        r#"{{"timeUnixNano":7,"asInt":"3","attributes":{attributes},"novel":1}},{{"timeUnixNano":"8","asDouble":"-Infinity","attributes":null}}"#
    );
    let batch = json(&format!(r#"{{"name":"m","gauge":{{"dataPoints":[{points}]}}}}"#)).unwrap();
    assert_eq!(
        lines(&batch),
        [r#"m {"a_b": "true;0.5", "n": "5", "requirement": "A,B"} Number(3.0) @7"#, "m {} Number(-inf) @8"]
    );
    assert_eq!(batch.sample(0).unwrap().describe(&Default::default()).tags, ["A", "B"]);
}

#[test]
fn a_malformed_json_field_fails_the_request() {
    for metric in
        [r#"{"name":5}"#, r#"{"name":"m","gauge":{"dataPoints":[{"timeUnixNano":"soon"}]}}"#, r#"{"gauge":[]}"#]
    {
        assert!(json(metric).is_err(), "{metric}");
    }
}

#[test]
fn a_point_that_breaks_the_rules_is_marked_and_spares_its_neighbours() {
    let histogram = |fields: &str| {
        format!(
            r#"{{"name":"m","histogram":{{"aggregationTemporality":1,"dataPoints":[{{"timeUnixNano":1,{fields}}}]}}}}"#
        )
    };
    for metric in [
        r#"{"name":"m","gauge":{"dataPoints":[{"asInt":1}]}}"#.to_owned(),
        r#"{"name":"m","gauge":{"dataPoints":[{"timeUnixNano":1}]}}"#.to_owned(),
        r#"{"name":"m","sum":{"dataPoints":[{"timeUnixNano":1,"asInt":1}]}}"#.to_owned(),
        histogram(r#""explicitBounds":[1,2],"bucketCounts":[1]"#),
        histogram(r#""explicitBounds":[2,1],"bucketCounts":[1,1,1]"#),
    ] {
        let batch = json(&format!("{metric},{}", histogram(r#""count":2"#))).unwrap();
        let values: Vec<_> = batch.samples().map(|sample| sample.point().value).collect();
        assert!(matches!(values[..], [Value::Invalid(_), Value::Histogram(_)]), "{metric}: {values:?}");
    }
}
