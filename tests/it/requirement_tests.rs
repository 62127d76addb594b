//! `homeostat test`.

use serde_json::json;

use crate::support::*;

const FILE: &str = "nfr/REQ-NFR-PERF-001.test.yml";
const LOAD: &str = r#"'load{requirement="REQ-NFR-PERF-001", zone="1.10"}'"#;

fn with_tests(tests: &str) -> Workspace {
    let metrics =
        [metric("load < 100 jobs", "telemetry: {by: [zone]}"), metric("lag < 9 s", "telemetry: {no_data: ok}")];
    let workspace = Workspace::holding(&file(&metrics, ""));
    workspace.write(FILE, tests);
    workspace
}

/// Its values are on line 3, and its expectation on line 5.
fn one_test(values: &str, expectation: &str) -> String {
    format!("- name: a <test>\n  series:\n    {LOAD}: {values}\n  expect:\n    - {{{expectation}}}\n")
}

#[test]
fn every_example_has_tests_and_they_pass() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/nfr");
    let report = Workspace::new().json(&format!("test '{folder}'"));
    assert_eq!(json!([report["failed"], report["errors"]]), json!([0, 0]), "{report:#}");
    let tests = report["files"].as_array().unwrap().iter().flat_map(|file| file["tests"].as_array().unwrap());
    let ignored = Vec::from_iter(tests.flat_map(|test| test["ignored"].as_array().unwrap()));
    assert!(ignored.iter().all(|series| series.as_str().unwrap().starts_with("homeostat_")), "{ignored:?}");
    assert_eq!(report["files"].as_array().unwrap().len(), homeostat::requirement::yaml_files(folder.as_ref()).count());
}

#[test]
fn a_failure_shows_the_line_the_difference_and_the_alerts() {
    let workspace = with_tests(&one_test("5x2 150x5", "at: 4m, metric: load, alert: none, value: 5"));
    let finished = workspace.run("test");
    let headline = format!("{FILE}:5: at 4m, expected alert none, got critical; expected value 5, got 150");
    assert_eq!(finished.code, 1);
    for words in [&headline, "misses the target < 100", "3m critical load{zone=\"1.10\"}", "0 passed, 1 failed"] {
        assert!(finished.stdout.contains(words), "{words}: {}", finished.stdout);
    }
    let difference = &workspace.json("test")["files"][0]["tests"][0]["failures"][0]["differences"][1];
    assert_eq!(*difference, json!({"field": "value", "expected": "5", "actual": "150"}));
    let xml = workspace.run("test --format junit").stdout;
    assert!(xml.contains(r#"tests="1" failures="1" errors="0""#) && xml.contains("a &lt;test&gt;"), "{xml}");
    assert!(xml.contains(&format!(r#"<failure type="expectation" message="{headline}"/>"#)), "{xml}");
}

#[test]
fn a_series_that_feeds_nothing_is_named() {
    let tests = one_test("1", "at: 0s, alert: none").replace("  expect", "    lode: 500\n  expect");
    assert_eq!(with_tests(&tests).json("test")["files"][0]["tests"][0]["ignored"], json!(["lode"]));
}

#[test]
fn values_and_groups_are_read_as_they_are_written() {
    for (values, expectation) in [
        // YAML would take these for 64 and 1.1.
        ("0x40", "at: 40m, metric: load, group: {zone: 1.10}, value: 0, state: ok"),
        ("90-10x3", r#"at: 3m, metric: load, group: '{zone=~"1.*"}', value: 60"#),
        ("1 _x2 7", "at: 2m59s, metric: load, value: 1"),
        ("1 _x2 7", "at: 3m, metric: load, value: '>= 7'"),
        ("12.34567", "at: 0s, metric: load, value: 12.35"),
        ("1 1 stale", "at: 2m30s, metric: load, value: none"),
        ("1", "at: 30d, alert: no_data"),
    ] {
        with_tests(&one_test(values, expectation)).ok("test");
    }
}

#[test]
fn a_test_pages_when_a_replay_of_its_series_does() {
    let requirement = file(&[metric("errors < 25 per 5 minutes", "telemetry: {for: 90s}")], "");
    let workspace = Workspace::holding(&requirement);
    let line = |step: i64| format!("errors_total{{req=\"{KEY}\"}} {} {}\n", step * 2, (EPOCH + step * 15) * 1000);
    let replay = workspace.write("recording", (0..=40).map(line).collect::<String>()).json("replay recording");
    let paged = replay["events"].as_array().unwrap().iter().find(|it| it["alert"] == "critical").unwrap();
    let second = paged["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_second() - EPOCH;
    let expect = format!("[{{at: {}s, alert: warning}}, {{at: {second}s, alert: critical}}]", second - 1);
    let test = |name: &str| {
        format!("- {{{name}, interval: 15s, series: {{'errors_total{{req=\"{KEY}\"}}': 0+2x40}}, expect: {expect}}}\n")
    };
    workspace.write(FILE, test("name: a") + &test("name: b, start: 2026-03-02T10:00:00Z"));
    assert!(workspace.ok("test").ends_with("2 passed, 0 failed, 0 errors"));
    workspace.write(&format!("nfr/{KEY}.yml"), requirement.replace("approved", "draft")).ok("test");
}

#[test]
fn a_mistake_names_its_line_and_the_other_tests_still_run() {
    let sound = one_test("1", "at: 0s, alert: none");
    for (tests, line, cause) in [
        (one_test("1 2+x3", "at: 1m, alert: none"), 3, "`2+x3` is not a value"),
        (one_test("1x99999999999", "at: 1m, alert: none"), 3, "2000000 values"),
        (one_test("1", "at: 1m"), 5, "checks nothing"),
        (one_test("1", "at: 1m, alert: "), 5, "`alert` is empty"),
        (one_test("1", "alert: none"), 5, "`at` is missing"),
        (one_test("1", "at: 90d, alert: none"), 5, "`90d` can't be used"),
        (one_test("1", "at: 1m, alert: none, stat: ok"), 5, "no key `stat`"),
        (one_test("1", "at: 1m, alert: firing"), 5, "not a choice"),
        (one_test("1", "at: 1m, metric: lode, alert: none"), 5, "no metric `lode`"),
        (one_test("1", "at: 1m, group: {zoan: a}, alert: none"), 5, "no group has a label `zoan`"),
        (one_test("1", "at: 1m, group: {zone: b}, alert: none"), 5, "never has such a group"),
        (one_test("1", "at: 1m, value: 1"), 5, "whose value"),
        (sound.replace("load{", "lode{"), 1, "no series of this test feeds"),
        (sound.replace("zone=", "zone=~"), 3, "is not a series"),
        (sound.replace("    - {at: 0s, alert: none}\n", ""), 4, "`expect` is missing"),
    ] {
        let finished = with_tests(&(tests + &sound.replace("a <test>", "sound"))).run("test --format json");
        let report = finished.json();
        let problem = &report["files"][0]["problems"][0];
        assert_eq!(
            json!([finished.code, report["passed"], problem["line"]]),
            json!([1, 1, line]),
            "{cause}: {report:#}"
        );
        assert!(problem["message"].as_str().unwrap().contains(cause), "{cause}: {problem}");
    }
}

#[test]
fn a_test_that_shows_nothing_is_a_mistake() {
    let metrics = [
        metric("ok >= 99 percent", r#"telemetry: {select: r_total, bad: '{code="500"}', by: [route]}"#),
        metric("lat_p95 < 500 ms", "telemetry: {select: lat_seconds}"),
        metric("full < 90 percent", "telemetry: {select: used_bytes, divide_by: limit_bytes}"),
        metric("backup < 2 hours", "telemetry: {select: last_seconds, aggregate: age}"),
    ];
    let workspace = Workspace::holding(&file(&metrics, ""));
    let (good, quiet) = (r#"'r_total{code="200"}': 0+999x9"#, r#"{'r_total{code="500",env="staging"}': 0+999x9}"#);
    let buckets = r#"{'lat_seconds_bucket{le="0.5"}': 0+99x9, 'lat_seconds_bucket{le="+Inf"}': 0+50x9}"#;
    let late = r#"{'r_total{code="500",route="/p"}': _x9 0+99x9, other_total: 0+1x9}"#;
    for (series, expectation, mistake) in [
        (&*format!("{{{good}}}"), "metric: lat_p95, alert: none", Some("never feed lat_p95")),
        (&format!("{{{good}}}"), "metric: lat_p95, state: no_data", None),
        (quiet, "metric: ok, alert: none", Some("a quiet environment")),
        (quiet, "metric: ok, alert: none, state: critical", None),
        (&format!(r#"{{{good}, 'r_total{{code="500"}}': 0-99x9}}"#), "alert: none", Some("refuses")),
        (&buckets.replace("+Inf", "9"), "alert: none", Some("has no `le=")),
        (buckets, "alert: none", Some("less than the bucket below")),
        ("{usde_bytes: 99x9, limit_bytes: 100x9}", "alert: none", Some("only one side")),
        ("{nope: _x9}", "alert: none", Some("never has a value")),
        ("", "alert: none", Some("`series` is missing")),
        ("{}", "alert: none", None),
        ("{last_seconds: 1772445600x9}", "alert: none", Some("starts in 1970")),
        (late, "group: {route: /p}, alert: none", None),
    ] {
        workspace.write(FILE, format!("- name: a\n  series: {series}\n  expect: [{{at: 4m, {expectation}}}]\n"));
        let report = workspace.run("test --format json").json();
        let found = report["files"][0]["problems"][0]["message"].as_str().unwrap_or_default();
        assert!(mistake.map_or(report["passed"] == 1, |words| found.contains(words)), "{series}: {report:#}");
    }
}

#[test]
fn nothing_to_run_is_no_pass() {
    for tests in ["", "[]", "# soon\n", "name: a", "- ["] {
        let finished = with_tests(tests).run("test --format junit");
        assert!(finished.code == 1 && finished.stdout.contains("<error "), "{tests}: {}", finished.stdout);
    }
    let workspace = with_tests(&one_test("1", "at: 0s, alert: none"));
    workspace.ok(&format!("test nfr/{KEY}.yml"));
    workspace.write(&format!("nfr/{KEY}.yml"), file(&[metric("load ~ 1 jobs", "")], ""));
    assert_eq!(workspace.json("test")["files"][0]["problems"][0]["file"], format!("nfr/{KEY}.yml"));
    std::fs::rename(workspace.path(FILE), workspace.path("nfr/other.test.yml")).unwrap();
    assert!(workspace.run("test").stdout.contains("there is no nfr/other.yml to test"));
    std::fs::remove_file(workspace.path("nfr/other.test.yml")).unwrap();
    workspace.refuses("test", "nfr has no tests");
    workspace.refuses("test nowhere", "can't read nowhere");
}

#[test]
fn a_test_file_is_never_taken_for_a_requirement() {
    let workspace = Workspace::holding(include_str!("../../nfr/REQ-NFR-PERF-001.yml"));
    workspace.write(FILE, "id: [").write("nfr/REQ-NFR-PERF-007.TEST.yaml", "id: REQ-NFR-PERF-007");
    assert_eq!(workspace.ok("check"), "1 file: 0 errors, 0 warnings");
    workspace.ok(&format!("ears check nfr/{KEY}.yml {FILE}"));
    assert_eq!(workspace.start("").status()["problems"], json!([]));
}
