//! `homeostat replay`: formats, time and the gate.

use serde_json::{Value, json};

use crate::support::*;

fn watching_load() -> Workspace {
    Workspace::holding(&file(&[metric("load < 100 jobs", "")], ""))
}

fn otlp(second: i64, value: i32) -> Value {
    let tag = json!({"key": "requirement", "value": {"stringValue": KEY}});
    let point = json!({"timeUnixNano": format!("{}000000000", EPOCH + second), "asInt": value, "attributes": [tag]});
    json!({"resourceMetrics": [{"scopeMetrics": [{"metrics": [{"name": "load", "gauge": {"dataPoints": [point]}}]}]}]})
}

fn openmetrics(points: &[(i64, i32)]) -> String {
    points
        .iter()
        .map(|(second, value)| format!("load{{req=\"{KEY}\"}} {value} {}\n", EPOCH + second))
        .collect::<String>()
        + "# EOF\n"
}

fn events(report: &Value) -> Vec<String> {
    report["events"]
        .as_array()
        .unwrap()
        .iter()
        .map(|event| format!("{} {}", &event["time"].as_str().unwrap()[11..], event["alert"].as_str().unwrap()))
        .collect()
}

#[test]
fn files_are_known_by_content() {
    let lines = format!("{}\r\n\r\n{{\"resourceLogs\": []}}\n{}\n", otlp(0, 1), otlp(60, 150));
    let contents = [
        gzip(openmetrics(&[(0, 1), (60, 150)]).as_bytes()),
        format!("\u{feff}{lines}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        format!("\u{feff}{:#}", otlp(60, 150)).into(),
        lines.into(),
        format!("{{\"load\", req=\"{KEY}\"}} 150 {}000\n", EPOCH + 60).into(),
    ];
    for bytes in contents {
        let finished = watching_load().write("recording.txt", bytes).run("replay recording.txt --format json");
        assert_eq!((finished.code, events(&finished.json())), (1, vec!["10:01:00Z critical".to_owned()]));
    }
}

#[test]
fn files_are_merged_by_time_whatever_their_own_order() {
    let workspace = watching_load();
    workspace
        .write("a", openmetrics(&[(1000, 150), (0, 150)]))
        .write("b", openmetrics(&[(60, 1), (120, 1), (180, 1), (240, 1)]));
    assert_eq!(
        events(&workspace.run("replay a b --format json").json()),
        ["10:00:00Z critical", "10:03:00Z resolved", "10:14:00Z no_data", "10:16:40Z critical"]
    );
}

#[test]
fn until_stops_the_clock_early_or_runs_it_on() {
    let workspace = watching_load();
    workspace.write("a", openmetrics(&[(0, 1), (100, 150)]));
    assert_eq!(workspace.run("replay a --until 2026-03-02T10:01:39.5Z").code, 0);
    let report = workspace.run("replay a --until 2126-01-01T00:00:00Z --format json").json();
    assert_eq!((&report["requirements"][0]["state"], events(&report).len()), (&json!("no_data"), 1));
}

#[test]
fn the_exit_code_is_the_gate() {
    let workspace = watching_load();
    for (recording, code) in
        [(openmetrics(&[(0, 1)]), 0), (openmetrics(&[(0, 150), (1, 1)]), 1), (openmetrics(&[]), 3), (String::new(), 3)]
    {
        assert_eq!(workspace.write("a", recording).run("replay a").code, code);
    }
}

#[test]
fn a_daily_objective_is_judged_at_the_end() {
    let workspace = Workspace::holding(&file(&[metric("load < 100 jobs", "")], "evaluation_frequency: daily"));
    assert_eq!(workspace.write("a", openmetrics(&[(0, 1), (9, 150)])).run("replay a").code, 1);
}

#[test]
fn intents_are_written_only_on_request_and_only_once() {
    let workspace = watching_load();
    workspace
        .write("a", openmetrics(&[(0, 150), (60, 1), (120, 1), (180, 1), (240, 150)]))
        .run("HOMEOSTAT_INTENTS=out replay a");
    assert_eq!(workspace.list(""), ["a", "nfr"]);
    let report = workspace.run("replay a --intents out --format json").json();
    assert_eq!(report["requirements"][0]["intent"], "INT-PERF-20260302-001");
    let intent = || workspace.read("out/runtime/INT-PERF-20260302-001.yml");
    let first = intent();
    assert_eq!((first.matches("level: critical").count(), workspace.run("replay a --intents out").code), (2, 1));
    assert_eq!((intent(), workspace.list("out/runtime").len()), (first, 1));
}

#[test]
fn an_export_that_straddles_a_second_is_judged_whole() {
    let counted = |name: &str, nanos: i64| {
        let point = json!({"timeUnixNano": EPOCH * 1_000_000_000 + nanos, "asInt": 500});
        json!({"name": name, "sum": {"aggregationTemporality": 1, "isMonotonic": true, "dataPoints": [point]}})
    };
    let export =
        json!({"resourceMetrics": [{"scopeMetrics": [{"metrics": [counted("all", 0), counted("paid", 2_000_000)]}]}]});
    let workspace =
        Workspace::holding(&file(&[metric("ok >= 99 percent", "telemetry: {select: all, good: paid}")], ""));
    assert_eq!(workspace.write("a", export.to_string()).run("replay a --until 2026-03-02T10:00:00Z").code, 0);
}

#[test]
fn the_timeline_reads_plainly() {
    let expected = "\
TIME                  ALERT     REQUIREMENT       WHAT
2026-03-02T10:00:00Z  critical  REQ-NFR-PERF-001  load is 150 jobs, which misses the target < 100
2026-03-02T10:03:00Z  resolved  REQ-NFR-PERF-001  load is 7 jobs, which meets the target < 100

At the end:
REQUIREMENT       METRIC  STATE  ALERT  VALUE  TARGET      SAMPLES  INTENT
REQ-NFR-PERF-001  load    ok     -      8      < 100 jobs  5

Samples: 5 used, 0 unmatched.

REQ-NFR-PERF-001 load: missed its target, first at 2026-03-02T10:00:00Z, with 150
Failed: a target was missed.
";
    assert_eq!(
        watching_load()
            .write("a", openmetrics(&[(0, 150), (60, 7), (120, 7), (180, 7), (240, 8)]))
            .run("replay a")
            .stdout,
        expected
    );
}

#[test]
fn unreadable_input_names_the_file_and_the_cause_and_writes_nothing() {
    let good = otlp(0, 150);
    for (contents, cause) in [
        (format!("{good}\n{{\"resourceMetrics\": [{{"), "line 2"),
        (format!("{good}\n{{\"resourceMetrics\": 5}}"), "JSON document 2"),
        ("{\"results\": []}".to_owned(), "not OTLP"),
        ("load 1\n".to_owned(), "needs a timestamp"),
        (openmetrics(&[(0, 1)]).replace("# EOF", ""), "cut short"),
        (format!("load 1 {EPOCH}000\n# EOF"), "wrong unit"),
        ("name,value\n".to_owned(), "line 1"),
    ] {
        let workspace = watching_load();
        let finished = workspace.write("bad.txt", contents).run("replay bad.txt --intents out");
        assert!(
            finished.code == 2 && finished.stderr.contains("bad.txt") && finished.stderr.contains(cause),
            "{}",
            finished.stderr
        );
        assert_eq!(workspace.list("out"), [""; 0]);
    }
}

#[test]
fn one_unreadable_model_fails_the_whole_replay() {
    let workspace = watching_load();
    workspace.write("nfr/REQ-NFR-PERF-002.yml", "id: REQ-NFR-PERF-002").write("a", openmetrics(&[(0, 1)]));
    let finished = workspace.run("replay a");
    assert!(finished.code == 2 && finished.stderr.contains("nfr/REQ-NFR-PERF-002.yml:1:1"), "{}", finished.stderr);
}

#[test]
fn the_github_workflow_fills_its_cache_on_the_default_branch_and_gates_only_pull_requests() {
    let text = include_str!("../../deploy/github/requirements.yml");
    let workflow: Value = serde_saphyr::from_str(text).unwrap();
    assert_eq!(workflow["on"]["push"]["branches"], json!(["main", "master"]));
    let steps = workflow["jobs"]["requirements"]["steps"].as_array().unwrap();
    let for_pull_requests = steps.iter().filter(|step| step["if"] == "github.event_name == 'pull_request'");
    assert_eq!(for_pull_requests.map(|step| &step["name"]).collect::<Vec<_>>(), ["Check", "Record", "Gate"]);
}
