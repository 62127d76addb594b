//! OTLP logs, as the events of `log_records`.

use homeostat::engine::{DropReason, EngineSettings, Limits, State};
use homeostat::telemetry::otlp::{Encoding, LogOptions, decode_logs};
use homeostat::telemetry::{Batch, MetadataCache};
use serde_json::{Value, json};

use crate::support::wire::Msg;
use crate::support::*;

const ERRORS: &str = "telemetry: {select: log_records, bad: '{severity=~\"error|fatal\"}'}";
const COUNT: &str = "telemetry: {select: log_records}";

fn attribute(key: &str, value: impl ToString) -> Value {
    json!({"key": key, "value": {"stringValue": value.to_string()}})
}

fn record(second: u32, severity: u32) -> Value {
    json!({"timeUnixNano": at(second.into()).nanos().to_string(), "severityNumber": severity, "body": {"stringValue": "a secret"}})
}

fn export(records: impl IntoIterator<Item = Value>) -> String {
    export_from(("service.name", "app"), records)
}

fn export_from((key, value): (&str, &str), records: impl IntoIterator<Item = Value>) -> String {
    let scope = json!({"logRecords": Vec::from_iter(records)});
    json!({"resourceLogs": [{"resource": {"attributes": [attribute(key, value)]}, "scopeLogs": [scope]}]}).to_string()
}

fn decoded(second: u32, records: impl IntoIterator<Item = Value>) -> Batch {
    read(second, export(records))
}

fn read(second: u32, json: impl AsRef<[u8]>) -> Batch {
    let options = LogOptions { arrival: Some(at(second.into())), is_unwanted: false };
    decode_logs(json.as_ref(), Encoding::Json, options).unwrap()
}

fn label_of(record: Value, label: &str) -> Option<String> {
    decoded(0, [record]).sample(0).unwrap().describe(&MetadataCache::default()).labels.remove(label)
}

/// A protobuf request whose records each have a severity number and one attribute.
fn protobuf(records: &[(i64, &[u8])]) -> Msg {
    let record = |&(severity, text): &(i64, &[u8])| {
        Msg::new().int(2, severity).bytes(6, Msg::new().bytes(1, "path").bytes(2, Msg::new().bytes(1, text)))
    };
    Msg::new().bytes(1, Msg::new().bytes(2, Msg::new().each(2, records.iter().map(record))))
}

#[test]
fn severity_comes_from_the_number_or_else_from_a_word() {
    let by_number = (1..=24).map(|number| label_of(record(0, number), "severity").unwrap());
    let expected = ["trace", "debug", "info", "warn", "error", "fatal"].into_iter().flat_map(|word| [word; 4]);
    assert_eq!(Vec::from_iter(by_number), Vec::from_iter(expected));
    for (sent, expected) in [
        (json!({"severityNumber": "SEVERITY_NUMBER_ERROR2", "severityText": "info"}), Some("error")),
        (json!({"severityText": "WARNING"}), Some("warn")),
        (json!({"severityText": "Fatal3", "severityNumber": 99}), Some("fatal")),
        (json!({"attributes": [attribute("severity", "CRITICAL")]}), Some("fatal")),
        (json!({"attributes": [attribute("severity", "high")], "severityNumber": 9}), Some("info")),
        (json!({"severityText": "loud"}), None),
    ] {
        assert_eq!(label_of(sent.clone(), "severity").as_deref(), expected, "{sent}");
    }
}

#[test]
fn attributes_are_labels_with_plain_numbers_and_the_body_is_none() {
    for (value, text) in [
        (json!({"intValue": "-120"}), "-120"),
        (json!({"doubleValue": 1e21}), "1000000000000000000000"),
        (json!({"doubleValue": 2.5e-7}), "0.00000025"),
    ] {
        let sent = json!({"attributes": [{"key": "latency.ms", "value": value}]});
        assert_eq!(label_of(sent, "latency_ms").unwrap(), text);
    }
    assert_eq!(label_of(json!({"eventName": "login"}), "event_name").unwrap(), "login");
    let twice = json!({"eventName": "login", "attributes": [attribute("event.name", "login")]});
    assert_eq!(label_of(twice, "event_name").unwrap(), "login");
    assert!(!format!("{:?}", decoded(0, [record(0, 9)])).contains("secret"));
}

#[test]
fn a_record_has_the_earlier_of_its_two_times_or_else_that_of_its_arrival() {
    let [own, observed] = [1.0, 2.0].map(|second| at(second).nanos());
    let records = [
        json!({"timeUnixNano": own, "observedTimeUnixNano": observed}),
        json!({"observedTimeUnixNano": observed}),
        json!({"timeUnixNano": at(9e8).nanos(), "observedTimeUnixNano": observed}),
        json!({}),
    ];
    assert_eq!(Vec::from_iter(decoded(3, records).samples().map(|it| it.time())), [1.0, 2.0, 2.0, 3.0].map(at));
    let recorded = decode_logs(export([json!({})]).as_bytes(), Encoding::Json, LogOptions::default()).unwrap();
    assert!(recorded.sample(0).unwrap().fault().unwrap().contains("needs a time"));
}

#[test]
fn identical_records_all_count_and_a_retry_does_not_even_after_a_crash() {
    let mut sim = Sim::with("lines < 999 per 5 minutes", COUNT, "").saved();
    let request = || vec![record(9, 17); 50];
    assert_eq!(sim.deliver(10, &decoded(10, request())).value(), Some(50.0));
    assert_eq!(sim.deliver(15, &decoded(15, request())).value(), Some(50.0));
    assert_eq!(sim.deliver(16, &decoded(16, vec![record(9, 17); 7])).value(), Some(57.0));
    assert_eq!(sim.counts().dropped(DropReason::Duplicate), 50);
    assert_eq!(sim.crash_until(20).deliver(25, &decoded(25, request())).value(), Some(57.0));
}

#[test]
fn errors_page_and_records_give_no_percentile() {
    let mut sim = Sim::with("ok >= 99 percent", ERRORS, "");
    for second in (5..=400).step_by(5) {
        let severity = |index| if second > 200 && index < 10 { 17 } else { 9 };
        sim.deliver(second, &decoded(second, (0..20).map(|index| record(second, severity(index)))));
        assert!(second > 200 || sim.alerts().is_empty());
    }
    assert_eq!(sim.alerts().last().unwrap().1, "critical");

    let mut sim = Sim::with("lines_p95 < 9 ms", COUNT, "");
    assert_eq!(sim.deliver(1, &decoded(1, vec![record(1, 9); 50])).state(), State::NoData);
}

#[test]
fn attributes_without_end_reach_no_limit() {
    let limits = Limits { series_per_objective: 100, ..Limits::default() };
    let settings = EngineSettings { limits, suspect_labels: vec!["route".into()], ..EngineSettings::default() };
    for (label, most_series) in [("user_id", 2), ("route", 12)] {
        let mut sim = Sim::load(&file(&[metric("ok >= 50 percent", ERRORS)], ""), settings.clone());
        let with_label = |index: u32| {
            let mut record = record(9, if index.is_multiple_of(4) { 17 } else { 9 });
            record["attributes"] = json!([attribute(label, index)]);
            record
        };
        for second in [10, 11] {
            let row = sim.deliver(second, &decoded(second, (0..1000).map(with_label))).row();
            assert_eq!((row.value, row.samples, row.certain), (Some(75.0), 1000, true));
        }
        assert_eq!(sim.engine.series(), most_series);
    }
}

#[test]
fn logs_come_over_http_and_grpc_and_bad_input_loses_nothing_else() {
    let monitor = Workspace::holding(&file(&[metric("lines < 999 per 5 minutes", COUNT)], "")).start("");
    let post = |content_type, body: Vec<u8>| monitor.post("/v1/logs", content_type).body(body).send().unwrap();
    let too_late = json!({"timeUnixNano": i64::MAX.to_string()});
    let reply: Value = post("application/json", export([json!({}), too_late]).into()).json().unwrap();
    assert_eq!(reply["partialSuccess"]["rejectedLogRecords"], "1");
    monitor.wait_for("value", 1.0);

    assert_eq!(post("application/x-protobuf", b"\x0a\x7fcut short".into()).status(), 400);
    assert_eq!(post("application/json", b"{\"resourceLogs\": 7}".into()).status(), 400);
    assert_eq!(monitor.own("homeostat_refused_requests_total{reason=\"malformed\"}"), 2.0);
    let reply = post("application/x-protobuf", protobuf(&[(9, b"/a"), (9, b"/\xff"), (17, b"/b")]).0);
    assert!(String::from_utf8_lossy(&reply.bytes().unwrap()).contains("not UTF-8"));
    assert_eq!(monitor.wait_for("value", 3.0)["certain"], false);

    let Msg(message) = protobuf(&[(9, b"/a")]);
    let client = reqwest::blocking::Client::builder().no_proxy().http2_prior_knowledge().build().unwrap();
    let call = client.post(format!("{}/opentelemetry.proto.collector.logs.v1.LogsService/Export", monitor.grpc_url));
    let frame = [&[0, 0, 0, 0, message.len() as u8][..], &message].concat();
    assert_eq!(call.header("content-type", "application/grpc").body(frame).send().unwrap().status(), 200);
    monitor.wait_for("value", 4.0);
}

#[test]
fn logs_that_feed_nothing_are_counted_and_hardly_read() {
    let unwanted = LogOptions { arrival: Some(at(0.0)), is_unwanted: true };
    let Msg(bytes) = protobuf(&[(9, &b"/a"[..]); 1000]);
    for (body, encoding) in [(bytes, Encoding::Protobuf), (export(vec![record(0, 9); 1000]).into(), Encoding::Json)] {
        let batch = decode_logs(&body, encoding, unwanted).unwrap();
        assert_eq!((batch.len(), batch.unread), (4, 996));
    }
    let monitor = Workspace::holding(&file(&[metric("load < 9 jobs", "")], "")).start("");
    monitor.post("/v1/logs", "application/json").body(export(vec![json!({}); 1000])).send().unwrap();
    assert_eq!(monitor.status()["samples"], json!({"used": 0, "unmatched": 1000, "dropped": {}}));
}

#[test]
fn a_recording_of_logs_is_replayed() {
    let workspace = Workspace::holding(&file(&[metric("ok >= 90 percent", ERRORS)], ""));
    workspace.write("logs.jsonl", export((0..100).map(|index| record(index, if index % 25 == 0 { 21 } else { 9 }))));
    assert!(workspace.ok("replay logs.jsonl").contains("96"));
}

fn timed(second: u32, key: &str, value: impl ToString) -> Value {
    let mut record = record(second, 9);
    record["attributes"] = json!([attribute(key, value), attribute("size", 1000)]);
    record
}

#[test]
fn each_objective_reads_its_own_attribute_once_even_after_a_retry_and_a_crash() {
    let metrics = [
        metric("login_max < 1 seconds", "telemetry: {select: log_records, attribute: login.latency_ms}"),
        metric("sent < 9 kilobytes", "telemetry: {select: log_records, attribute: size, unit: bytes, aggregate: sum}"),
        metric("lines < 9 records", COUNT),
    ];
    let mut sim = Sim::load(&file(&metrics, ""), EngineSettings::default()).saved();
    let records = || {
        [
            timed(10, "login.latency_ms", 250),
            timed(10, "login_latency_ms", 700.5),
            timed(10, "login.latency_ms", "-"),
            record(10, 9),
        ]
    };
    sim.deliver(10, &decoded(10, records())).deliver(11, &decoded(11, records())).crash_until(13).run_to(20);
    assert_eq!(Vec::from_iter(sim.rows().iter().map(|row| row.value)), [Some(0.7005), Some(3.0), Some(4.0)]);
}

#[test]
fn an_attribute_that_is_no_number_is_lost_data_and_one_that_is_absent_is_named() {
    let mut sim = Sim::fed("login_max < 500 ms", "select: log_records, attribute: took");
    assert!(sim.deliver(10, &decoded(10, [record(10, 9)])).row().message.contains("with a number in `took`"));
    let row = sim.deliver(11, &decoded(11, [timed(11, "took", 20), timed(11, "took", "9s")])).row();
    assert_eq!((row.value, row.certain), (Some(20.0), false));
    let mut sim = Sim::fed("spent < 500 ms", "select: log_records, attribute: tookSeconds, aggregate: sum");
    assert_eq!(sim.deliver(10, &decoded(10, [record(10, 9)])).state(), State::NoData);
    assert_eq!(sim.deliver(11, &decoded(11, [timed(11, "tookSeconds", 2)])).value(), Some(2000.0));
    let mut sim = Sim::fed("login_p95 < 500 ms", "select: log_records");
    assert!(sim.deliver(10, &decoded(10, [record(10, 9)])).row().notes.concat().contains("under `attribute`"));
    assert_refused("logins < 5 logins", "select: log_records, attribute: took, aggregate: count", "counts events");
}

#[test]
fn a_sender_that_logs_in_bursts_holds_back_no_page_and_makes_none() {
    // Each burst is 200 records. With them, 10 and 2.5 percent of the other's errors leave 94 and 98.5 percent.
    for (burst_seconds, errors_every, paged_by) in [(1, 5, 1050), (1, 20, 1290), (20, 5, 1050)] {
        let mut sim = Sim::with("ok >= 99 percent", ERRORS, "");
        for second in 0..1300_u32 {
            if second % 5 == 0 {
                let is_bad = |index| index == 0 && second >= 900 && second % errors_every == 0;
                let records = (0..10).map(|index| record(second, if is_bad(index) { 17 } else { 9 }));
                sim.deliver(second, &decoded(second, records));
            }
            if second % 120 < burst_seconds {
                let burst =
                    export_from(("service.name", "cron"), vec![record(second, 9); 200 / burst_seconds as usize]);
                sim.deliver(second, &read(second, burst));
            }
        }
        let alerts = sim.alerts();
        let paged_at = alerts.iter().find(|(_, alert)| *alert == "critical").map(|(second, _)| *second);
        assert!(paged_at.is_some_and(|it| (900..paged_by).contains(&it)), "{burst_seconds} {errors_every}: {alerts:?}");
    }
}

#[test]
fn each_run_of_a_job_replaces_the_time_that_the_last_one_logged() {
    let mut sim = Sim::fed("backup_age < 90 minutes", "select: log_records, attribute: ts, aggregate: age");
    for second in (0..4).map(|run| run * 3600) {
        let records = [timed(second, "ts", EPOCH + i64::from(second))];
        sim.deliver(second, &read(second, export_from(("service.instance.id", &second.to_string()), records)));
    }
    assert_eq!(sim.run_to(16_300).alerts(), [(16_200, "critical")]);
}

#[test]
fn in_json_a_body_costs_nothing_and_a_damaged_record_only_itself() {
    let with = |secret: &[u8], record: Value| {
        let request = export([record, self::record(1, 17)]);
        let (before, after) = request.split_once("\"a secret\"").unwrap();
        read(1, [before.as_bytes(), secret, after.as_bytes()].concat())
    };
    for body in [&br#""cut \ud83d""#[..], b"\"\xff\"", b"5", b"{}"] {
        let row = Sim::fed("lines < 9 records", "select: log_records").deliver(1, &with(body, record(1, 9))).row();
        assert_eq!((row.value, row.certain), (Some(2.0), true));
    }
    let damaged = json!({"severityNumber": 17, "attributes": [attribute("path", "a secret"), attribute("kind", "a")]});
    let batch = with(br#""cut \ud83d""#, damaged);
    assert_eq!(Vec::from_iter(batch.sample(0).unwrap().labels()), [("kind", "a"), ("severity", "error")]);
    let row = Sim::fed("lines < 9 records", "select: log_records").deliver(1, &batch).row();
    assert_eq!((row.value, row.certain), (Some(1.0), false));

    let wrong = br#"{"resourceLogs": [{"scopeLogs": [{"logRecords": "a secret"}]}]}"#;
    let error = decode_logs(wrong, Encoding::Json, LogOptions::default()).unwrap_err().0;
    assert!(error.contains("line 1") && !error.contains("secret"), "{error}");
    let in_snake_case = r#"{"resource_logs": [{"resource": null, "scope_logs": [{}, {"log_records": [{}]}]}]}"#;
    assert_eq!([in_snake_case, "{}"].map(|it| read(1, it).len()), [1, 0]);
}

#[test]
fn a_series_keeps_only_the_attributes_that_decide_something_or_may_be_shared() {
    let settings = EngineSettings { suspect_labels: vec!["route".into()], ..EngineSettings::default() };
    let mut sim = Sim::load(&file(&[metric("ok >= 99 percent", ERRORS)], ""), settings).saved();
    let mut sent = record(1, 17);
    let secrets = ["exception.stacktrace", "log.record.original", "user_id"].map(|it| attribute(it, "a secret"));
    sent["attributes"] = json!([&secrets[..], &[attribute("route", "/a")]].concat());
    let batch = decoded(1, [sent]);
    let expected = r#"log_records{job="app",route="/a",service_name="app",severity="error"}"#;
    assert_eq!(sim.deliver(1, &batch).diagnosis().series[0].series, expected);
    let listed = json!(sim.engine.inventory(None).readings()).to_string();
    assert!(listed.contains("user_id") && !listed.contains("a secret"), "{listed}");
    assert_eq!(sim.crash_until(2).diagnosis().series[0].series, expected);
}

#[test]
fn a_record_does_not_rename_its_sender_and_loses_no_attribute() {
    for (resource, own) in [("env", "env"), ("env", "environment"), ("service.name", "service.name")] {
        let batch = read(1, export_from((resource, "production"), [timed(1, own, "test")]));
        let series = batch.sample(0).unwrap().describe(&MetadataCache::default());
        assert_eq!(series.environment().or(series.label("job")), Some("production"));
        assert_eq!(series.label(&format!("exported_{}", own.replace('.', "_"))), Some("test"));
    }
    assert_eq!(label_of(timed(1, "env", "test"), "env").unwrap(), "test");
    let mut sim = Sim::fed("lines < 9 records", "select: 'log_records{exported_severity=\"high\"}'");
    assert_eq!(sim.deliver(1, &decoded(1, [timed(1, "severity", "high"), record(1, 9)])).value(), Some(1.0));
}

#[test]
fn a_stall_just_after_a_deploy_is_no_habit_and_pages_nobody() {
    for (new_begins, old_ends) in [(970, 970), (990, 990), (900, 970)] {
        let mut sim = Sim::with("ok >= 99 percent", ERRORS, "");
        for second in (0..1800).step_by(5) {
            let from = |instance, records| read(second, export_from(("service.instance.id", instance), records));
            let mut few = vec![record(second, 9); 10];
            few[0] = record(second, if second % 10 == 0 { 17 } else { 9 });
            sim.deliver(second, &from("small", few));
            let large = [("old", second < old_ends), ("new", second >= new_begins && !(1000..1200).contains(&second))];
            for (instance, _) in large.into_iter().filter(|(_, logs)| *logs) {
                sim.deliver(second, &from(instance, vec![record(second, 9); 60]));
            }
        }
        assert!(sim.alerts().iter().all(|it| it.1 != "critical"), "{new_begins}: {:?}", sim.alerts());
    }
}

#[test]
fn a_job_that_starts_as_another_service_ends_holds_back_no_page() {
    let mut sim = Sim::with("ok >= 99 percent", ERRORS, "");
    for second in (0..1300).step_by(5) {
        let from = |service, records| read(second, export_from(("service.name", service), records));
        sim.deliver(second, &from("shop", vec![record(second, if second < 1100 { 9 } else { 17 }); 5]));
        if second < 1010 {
            sim.deliver(
                second,
                &from(
                    if second < 970 { "old" } else { "job" },
                    vec![record(second, 9); if second < 970 { 5 } else { 200 }],
                ),
            );
        }
    }
    assert!(matches!(sim.alerts()[..], [.., (..1200, "critical")]), "{:?}", sim.alerts());
}
