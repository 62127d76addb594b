//! `homeostat check`: each rule, and files as people save them.

use crate::support::*;

const NFR: &str = include_str!("../../nfr/REQ-NFR-PERF-001.yml");
const FUNCTIONAL: &str = "functional: {actors: [Shopper], normal_flow: [Pay], data_inputs: [{name: n, type: int, validation: positive}], error_handling: [Retry]}";
const DATA: &str = "data: {entity: Order, attributes: [{name: total, type: decimal}], quality_targets: {accuracy: {target: 99, unit: percent}}, governance: {retention_policy: A year}}";
const RULE: &str = "business_rule: {natural_language: Free over 50, formal_logic: IF, validation: {test_cases: [{expected_output: 0}]}, authority: {defined_by: Sales, approved_by: Finance}}";

/// A clean requirement of another type.
fn other(key: &str, section: &str) -> String {
    let base = NFR.split("non_functional:").next().unwrap().replace(KEY, key);
    base.replace("type: NFR", &format!("type: {}", key.split('-').nth(1).unwrap())) + section + "\n"
}

fn codes(workspace: &Workspace) -> Vec<String> {
    let finished = workspace.run("check --format json");
    let report = finished.json();
    assert_eq!(finished.code, i32::from(report["errors"] != 0));
    report["problems"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("{} {}", it["severity"].as_str().unwrap(), it["code"].as_str().unwrap()))
        .collect()
}

/// Each row is a text to replace, its replacement, and the one finding that this causes.
#[track_caller]
fn assert_trips(key: &str, clean: &str, rows: &[(&str, &str, &str)]) {
    let workspace = Workspace::new();
    let name = format!("nfr/{key}.yml");
    assert_eq!(codes(workspace.write(&name, clean)), [""; 0]);
    for (from, to, expected) in rows {
        assert!(clean.contains(from), "no {from:?}");
        assert_eq!(codes(workspace.write(&name, clean.replacen(from, to, 1))), [*expected], "{from} → {to}");
    }
}

#[test]
fn the_examples_are_clean() {
    let finished = Workspace::new().run(concat!("check ", env!("CARGO_MANIFEST_DIR"), "/nfr"));
    assert_eq!((finished.code, finished.stdout.as_str()), (0, "7 files: 0 errors, 0 warnings\n"));
}

#[test]
fn rules_for_every_type() {
    assert_trips(
        KEY,
        NFR,
        &[
            ("id: REQ-NFR-PERF-001", "id: REQ-NFR-PERF-1", "error key-format"),
            ("id: REQ-NFR-PERF-001", "id: req-nfr-perf-001", "error key-format"),
            ("id: REQ-NFR-PERF-001", "id: REQ-NFR-PERF-002", "error file-name"),
            ("id: REQ-NFR-PERF-001\n", "", "error required"),
            ("type: NFR", "type: PERF", "error type"),
            ("type: NFR", "type: F", "error key-mismatch"),
            ("domain: PERF", "domain: P", "error domain"),
            ("domain: PERF", "domain: PERF\nsequence: 2", "error key-mismatch"),
            ("title:", "heading:", "error required"),
            ("\ndescription:", "\nabout:", "error required"),
            ("priority: high", "priority: urgent", "error priority"),
            ("status: approved", "status: done", "error status"),
            ("version: 1", "version: 0", "error version"),
            ("version: 1\n", "", "error required"),
            ("version: 1", "version: 1\ncreated_at: 2026-03-02T10:00:00+01:00", "error timestamp"),
            ("version: 1", "version: 1\nversion_history: [{timestamp: today}]", "error timestamp"),
            ("acceptance_criteria:", "wishes:", "error criteria"),
            ("acceptance_criteria:", "acceptance_criteria:\n  - Quick", "error criteria"),
            ("testable: true", "testable: false", "warning testable"),
            ("test_scenario:", "story:", "warning test-scenario"),
            ("priority: high", "priority: high\npriority: low", "error duplicate-key"),
            ("priority: high", "priority: [high", "error yaml"),
            ("method: Timed", "method: 'TODO: how'\n            note: Timed", "warning placeholder"),
            ("design:", "plans:", "warning design-coverage"),
            ("status: approved", "status: implemented", "warning code-coverage"),
            ("status: approved", "status: validated", "warning test-coverage"),
            ("version: 1", "version: 1\nderived_from: [a chat]", "error intent-link"),
            (
                "version: 1",
                "version: 1\nrelated_requirements: {relates_to: [REQ-NFR-PERF-001]}",
                "error self-reference",
            ),
            ("version: 1", "version: 1\nrelated_requirements: {depends_on: [REQ-F-PAY-001]}", "error dependency"),
        ],
    );
}

#[test]
fn rules_for_non_functional_requirements() {
    let twin = "      metrics:\n        - {name: Checkout.Latency.P95, description: x, threshold: {operator: '<', value: 1, unit: s}, measurement: {method: x, conditions: x}}\n";
    assert_trips(
        KEY,
        NFR,
        &[
            ("non_functional:", "qualities:", "error model"),
            ("homeostasis:", "balance:", "error model"),
            ("target_state:", "goal:", "error model"),
            ("metrics:", "numbers:", "error model"),
            ("name: checkout_latency_p95", "called: x", "error metric-name"),
            ("      metrics:\n", twin, "error metric-name"),
            ("threshold:", "limit:", "error threshold"),
            ("operator: \"<\"", "operator: under", "error operator"),
            ("value: 500", "value: fast", "error threshold-value"),
            ("value: 500, ", "", "error threshold-value"),
            ("unit: milliseconds", "unit: ''", "error unit"),
            ("description: The time", "about: The time", "error metric-description"),
            ("measurement:", "taken:", "error measurement"),
            ("method: Timed", "how: Timed", "error measurement"),
            ("conditions:", "when:", "warning conditions"),
            ("p95 > 400ms", "p95 < 400ms", "warning condition"),
            ("deviation_response:", "reaction:", "warning deviation-response"),
            ("on_warning:", "early:", "warning deviation-response"),
            (
                "    validation:\n      production_validation:",
                "    proof:\n      production_validation:",
                "warning validation",
            ),
            ("5 minutes\n    dev", "5 minutes\n      evaluation_frequency: hourly\n    dev", "warning short-window"),
        ],
    );
    let capacity = NFR.replace("\"<\"", "\">\"").replace("p95 >", "p95 <");
    assert_trips(KEY, &capacity, &[("category: performance", "category: scalability", "warning capacity")]);
}

#[test]
fn rules_for_the_other_types() {
    assert_trips(
        "REQ-F-PERF-001",
        &other("REQ-F-PERF-001", FUNCTIONAL),
        &[
            ("functional:", "behaviour:", "error section"),
            ("[Shopper]", "[]", "warning actors"),
            ("[Pay]", "[]", "warning normal-flow"),
            ("type: int, ", "", "warning data-inputs"),
            (", validation: positive", "", "warning data-inputs"),
            ("[Retry]", "[]", "warning error-handling"),
        ],
    );
    assert_trips(
        "REQ-DATA-PERF-001",
        &other("REQ-DATA-PERF-001", DATA),
        &[
            ("data:", "facts:", "error section"),
            ("entity: Order, ", "", "error entity"),
            ("attributes:", "fields:", "error attributes"),
            (", type: decimal", "", "error attribute-type"),
            ("quality_targets:", "hopes:", "warning quality-targets"),
            ("unit: percent", "unit: rows", "warning quality-target"),
            ("name: total", "name: home_address", "warning privacy"),
            ("retention_policy:", "owner:", "warning retention"),
        ],
    );
    assert_trips(
        "REQ-BR-PERF-001",
        &other("REQ-BR-PERF-001", RULE),
        &[
            ("business_rule:", "rule:", "error section"),
            ("natural_language:", "words:", "error natural-language"),
            ("formal_logic:", "logic:", "warning formal-logic"),
            ("expected_output:", "input:", "warning test-cases"),
            (", approved_by: Finance", "", "warning authority"),
        ],
    );
}

#[test]
fn an_unknown_intent_is_an_error_only_where_there_is_an_intents_folder() {
    let workspace = Workspace::holding(&format!("{NFR}derived_from: [INT-20260302-001]\n"));
    assert_eq!(codes(&workspace), ["warning intent-link"]);
    assert_eq!(
        codes(workspace.write(".ai-workspace/intents/human/INT-20260302-002.yml", "title: x")),
        ["error intent-link"]
    );
    assert_eq!(codes(workspace.write(".ai-workspace/intents/human/INT-20260302-001.yml", "title: x")), [""; 0]);
}

#[test]
fn a_circle_of_dependencies_is_spelled_out() {
    let workspace = Workspace::new();
    for (number, next) in [(1, 2), (2, 3), (3, 1), (4, 1)] {
        let key = format!("REQ-F-PERF-00{number}");
        workspace.write(
            &format!("nfr/{key}.yml"),
            other(&key, FUNCTIONAL) + &format!("related_requirements: {{depends_on: [REQ-F-PERF-00{next}]}}"),
        );
    }
    assert_eq!(codes(&workspace), ["error circular-dependency"; 3]);
    assert!(
        workspace.run("check").stdout.contains("REQ-F-PERF-001 → REQ-F-PERF-002 → REQ-F-PERF-003 → REQ-F-PERF-001")
    );
}

#[test]
fn a_duplicate_id_is_blamed_on_the_copy() {
    let workspace = Workspace::holding(NFR);
    let report = workspace.write("nfr/A copy.yml", NFR).run("check --format json").json();
    let found: Vec<_> =
        report["problems"].as_array().unwrap().iter().map(|it| format!("{} {}", it["file"], it["code"])).collect();
    assert_eq!(found, [r#""nfr/A copy.yml" "file-name""#, r#""nfr/A copy.yml" "duplicate-id""#]);
}

#[test]
fn the_index_hidden_folders_and_the_archive_hold_no_requirements() {
    let workspace = Workspace::new();
    let root = ".ai-workspace/requirements";
    workspace.write(
        &format!("{root}/deep/down/{KEY}.yaml"),
        format!("{NFR}related_requirements: {{depends_on: [REQ-F-OLD-001]}}"),
    );
    for name in ["requirements_index.yml", ".drafts/x.yml", "_archive/x.yml", "notes.txt"] {
        workspace.write(&format!("{root}/{name}"), "id: REQ-F-OLD-001");
    }
    assert_eq!(workspace.run("check").stdout, "1 file: 0 errors, 0 warnings\n");
}

#[test]
fn every_problem_is_shown_with_its_place_a_caret_and_a_remedy() {
    let broken = NFR
        .replace("priority: high", "priority: ürgent")
        .replace("warning: p95 > 400ms", "warning: |\n          p95 > 400ms\n          p95 is high");
    let finished = Workspace::holding(&broken.replace('\n', "\r\n")).run("check");
    let expected = "\
error[priority]: `ürgent` is not a priority
 --> nfr/REQ-NFR-PERF-001.yml:8:11
  |
8 | priority: ürgent
  |           ^^^^^^
  |
  = help: use one of: critical, high, medium, low

error[condition]: `p95 is high` is not a condition
  --> nfr/REQ-NFR-PERF-001.yml:40:11
   |
40 |           p95 is high
   |           ^^^^^^^^^^^
   |
   = help: write it like `p95 > 500ms` or `p95 > 500ms for 5 minutes`

1 file: 2 errors, 0 warnings
";
    assert_eq!((finished.code, finished.stdout.as_str()), (1, expected));
}

#[test]
fn a_file_as_people_save_it_gives_the_clean_files_result() {
    let typed = NFR
        .replace("approved", "Approved")
        .replace("value: 500", "value: \"500\"")
        .replace("window: 5 minutes", "window: 5 Min");
    let typed = typed
        .replace("p95 > 400ms", "P95 > 0.4 S")
        .replace("minimum 100", "At least 100")
        .replace("milliseconds", "MS");
    let utf16 = |order: fn(u16) -> [u8; 2]| format!("\u{feff}{NFR}").encode_utf16().flat_map(order).collect::<Vec<_>>();
    let outcome = |bytes: &[u8]| {
        let workspace = Workspace::new();
        let recording = format!("checkout_latency_p95{{req=\"{KEY}\"}} 450 {EPOCH}\n# EOF");
        workspace.write(&format!("nfr/{KEY}.yaml"), bytes).write("recording", recording);
        let metric = workspace.run("replay recording --format json").json()["requirements"][0]["metrics"][0].take();
        (codes(&workspace), metric["state"].clone(), metric["window"].clone())
    };
    for bytes in [
        NFR.into(),
        typed.into(),
        format!("\u{feff}{NFR}").into(),
        NFR.replace('\n', "\r\n").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ] {
        assert_eq!(outcome(&bytes), (vec![], "warning".into(), "5m".into()));
    }
}

#[test]
fn a_file_that_cannot_be_read_names_the_cause() {
    let bomb = (1..12).fold("a0: &a0 [x, x, x, x, x, x, x, x, x]\n".to_owned(), |text, n| {
        text + &format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9))
    });
    for (bytes, cause) in [
        (b"title: caf\xe9".to_vec(), "encoding"),
        (vec![b' '; 2 << 20], "1 MiB"),
        (bomb.into(), "not valid YAML"),
        (Vec::new(), "holds no requirement"),
        ("id:\u{a0}a\ntype: F".into(), "no-break spaces"),
    ] {
        let finished = Workspace::new().write("nfr/x.yml", bytes).run("check");
        assert!(finished.code == 1 && finished.stdout.contains(cause), "{}", finished.stdout);
    }
}

#[test]
fn a_missing_or_empty_folder_is_unusable_input() {
    let workspace = Workspace::new();
    workspace.write("empty/readme.txt", "");
    for (line, named) in [("check", "--requirements"), ("check nowhere", "nowhere"), ("check empty", "empty holds no")]
    {
        let finished = workspace.run(line);
        assert!(finished.code == 2 && finished.stderr.contains(named), "{}", finished.stderr);
    }
}

#[test]
fn only_model_reports_all_that_stops_or_changes_monitoring_and_no_more() {
    let short = file(&[metric("load < 9 x", "")], "");
    let changed = |from: &str, to: &str| short.replacen(from, to, 1);
    let monthly = file(&[metric("login_success_rate >= 99 percent", "telemetry: {budget: {period: 1 month}}")], "");
    let broken = changed("value: 9", "value: many");
    for (text, expected) in [
        (short.clone(), &[][..]),
        (changed("status: approved\npriority: high\n", ""), &[]),
        (changed(KEY, "req-nfr-perf-001") + "version: first\nderived_from: [INT-9]", &[]),
        (broken.replace("approved", "deprecated"), &[]),
        (broken, &["error threshold-value"]),
        (changed("homeostasis", "homeostasys"), &["error model", "error unknown-key"]),
        (changed("approved", "darft"), &["error status"]),
        (changed("status:", "stauts:"), &["error status"]),
        (changed("priority:", "Priority:"), &["error priority"]),
        (changed("high", "hihg"), &["error priority"]),
        (changed(KEY, "PERF-1"), &["error key-format"]),
        (changed("id:", "key:"), &["error required"]),
        ("- id: REQ-NFR-PERF-001".to_owned(), &["error required"]),
        (short.clone() + "title: [", &["error yaml"]),
        (short.clone() + "related_requirements: {depends_on: [REQ-NFR-DB-001]}", &["error dependency"]),
        (short.clone() + "ownr: payments", &["warning owner"]),
        (monthly, &["warning budget-period"]),
    ] {
        let workspace = Workspace::new();
        let all = workspace.write("nfr/short.yml", &text).json("check");
        let [json, plain] =
            ["json", "text"].map(|format| workspace.run(&format!("check --only model --format {format}")));
        let problems = json.json()["problems"].as_array().unwrap().clone();
        let word = |it: &serde_json::Value, key: &str| it[key].as_str().unwrap().to_owned();
        let found: Vec<_> = problems.iter().map(|it| word(it, "severity") + " " + &word(it, "code")).collect();
        assert_eq!(found, expected, "{text}");
        assert!(problems.iter().all(|it| all["problems"].as_array().unwrap().contains(it)));
        let errors = expected.iter().filter(|it| it.starts_with("error")).count();
        assert_eq!([json.code, plain.code], [i32::from(errors > 0); 2]);
        assert!(json.json()["errors"] == errors && plain.stdout.contains(&format!("1 file: {errors} error")));
    }
    let twice = Workspace::holding(&short);
    assert_eq!(twice.write("nfr/copy.yml", &short).json("check --only model")["problems"][0]["code"], "duplicate-id");
}
