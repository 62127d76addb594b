//! `homeostat req trace`.

use serde_json::{Value, json};

use crate::support::*;

const NFR: &str = include_str!("../../nfr/REQ-NFR-PERF-001.yml");
const PAY: &str = "id: REQ-F-PAY-001\ntitle: Pay | now\nderived_from: [INT-1]\nimplemented_by:\n  code:\n    - src/pay.py:9  # by hand\n  tests: []\n    # - an example\n";

fn project() -> Workspace {
    let workspace = Workspace::holding(NFR);
    for (name, text) in [
        ("nfr/REQ-F-PAY-001.yml", PAY),
        ("nfr/_archive/REQ-F-OLD-001.yml", "id: REQ-F-OLD-001"),
        (".ai-workspace/intents/INT-1.yml", "id: INT-1"),
        (".ai-workspace/intents/INT-2.yml", "id: INT-2"),
        (".gitignore", "build/\n"),
        ("build/pay.py", "# Implements: REQ-F-PAY-001"),
        (
            "src/pay.py",
            "import x\r\n# Implements: REQ-F-PAY-001 (not REQ-F-PAY-002), req-nfr-perf-001\r\n# See REQ-F-PAY-003\r\n",
        ),
        ("src/old.rs", "/* Implements:\n * - REQ-F-OLD-001\n * - REQ-F-GONE-001, REQ-F-PAY-0011\n */"),
        ("src/blob.bin", "\0Implements: REQ-F-PAY-001"),
        ("tests/pay.feature", "# Validates: REQ-F-PAY-001"),
        ("docs/design.md", "**Maps to**: REQ-F-PAY-001\n```\n# Implements: REQ-F-PAY-001\n```"),
    ] {
        workspace.write(name, text);
    }
    workspace
}

fn listed(list: &Value, fields: [&str; 2]) -> Vec<String> {
    list.as_array().unwrap().iter().map(|it| fields.map(|field| it[field].as_str().unwrap()).join(" ")).collect()
}

#[test]
fn the_matrix_joins_links_and_tags_and_names_what_is_missing() {
    let workspace = project();
    workspace.write("TASKS.md", workspace.ok("req tasks REQ-F-PAY-001"));
    let before = workspace.snapshot();
    let report = workspace.json("req trace --offline");
    let pay = &report["requirements"][0];
    assert_eq!(
        json!(["intents", "design", "code", "tests", "system_tests"].map(|it| &pay[it])),
        json!([
            ["INT-1"],
            ["docs/design.md:1"],
            ["src/pay.py:9", "src/pay.py:2"],
            ["tests/pay.feature:1"],
            ["tests/pay.feature:1"]
        ])
    );
    assert_eq!(pay["tasks"].as_array().unwrap().len(), 2);
    let gaps = [
        "REQ-F-PAY-001 not_testable",
        "REQ-NFR-PERF-001 no_intent",
        "REQ-NFR-PERF-001 no_tasks",
        "REQ-NFR-PERF-001 no_tests",
        "INT-2 no_requirement",
    ];
    assert_eq!(listed(&report["gaps"], ["id", "kind"]), gaps);
    let orphans = [
        "REQ-F-GONE-001 is no requirement's key",
        "REQ-F-OLD-001 is deprecated",
        "REQ-F-PAY-0011 is not a key such as REQ-F-AUTH-001",
    ];
    assert_eq!(listed(&report["orphans"], ["key", "message"]), orphans);
    let figures = ["testable_criteria", "nfrs_with_homeostasis", "linked_to_code", "validated_in_production"];
    assert_eq!(json!(figures.map(|it| &report["quality"][it]["percent"])), json!([50.0, 100.0, 100.0, 0.0]));
    assert!(
        workspace
            .ok("req trace --offline --format markdown")
            .contains("| Requirements linked to code | 2 of 2 | 100% | 90% |")
    );
    assert!(workspace.ok("req trace --offline").contains("src/old.rs:2"));
    assert!(workspace.snapshot() == before);
}

#[test]
fn writing_follows_the_tags_and_leaves_peoples_links_alone() {
    let workspace = project();
    let write = |more: &str| {
        workspace.ok(&format!("req trace --offline --write {more}"));
        workspace.yaml("nfr/REQ-F-PAY-001.yml")["implemented_by"].take()
    };
    assert_eq!(
        write(""),
        json!({"code": ["src/pay.py:9", "src/pay.py:2"], "tests": ["tests/pay.feature:1"], "design": ["docs/design.md:1"]})
    );
    assert_eq!(workspace.json("req trace --offline --write")["written"], json!([]));
    workspace.write("src/pay.py", "\n\n\n# Implements: REQ-F-PAY-001").write("tests/pay.feature", "");
    let links = write("--code src");
    assert_eq!(
        json!([&links["code"], &links["tests"]]),
        json!([["src/pay.py:9", "src/pay.py:4"], ["tests/pay.feature:1"]])
    );
    std::fs::remove_file(workspace.path("src/pay.py")).unwrap();
    let links = write("");
    assert_eq!(json!([&links["code"], &links["tests"]]), json!([["src/pay.py:9"], []]));
    let text = workspace.read("nfr/REQ-F-PAY-001.yml");
    assert!(text.contains("# by hand") && text.contains("# - an example") && !text.contains("version"), "{text}");
    assert!(workspace.ok("req trace --offline").contains("a broken link to src/pay.py:9"));
    workspace.ok("req index --check");
}

#[test]
fn only_proof_from_production_sets_or_clears_the_mark() {
    let text = file(&[metric("load < 100 jobs", "")], "");
    let monitor = Workspace::holding(&text).start("");
    let mark = |workspace: &Workspace| {
        workspace.ok(&format!("req trace --write --url {}", monitor.url));
        workspace.json(&format!("req show {KEY}"))["validated_by"]["production"].take()
    };
    let send = |environment, load: u32| {
        monitor.send([gauge("load", load).label("env", environment)]);
        let has_it = |row: &Value| row["group"]["environment"] == environment && row["value"] == f64::from(load);
        eventually(|| {
            monitor.status()["requirements"][0]["metrics"].as_array().unwrap().iter().any(has_it).then_some(())
        });
    };
    assert_eq!(mark(&monitor.workspace), Value::Null);
    send("staging", 5);
    assert_eq!(mark(&monitor.workspace), Value::Null);
    send("live", 50);
    assert_eq!(
        mark(&Workspace::holding(&text.replace("100", "10"))),
        Value::Null,
        "the monitor judges by another limit"
    );
    assert_eq!(mark(&monitor.workspace), true);
    send("live", 150);
    assert_eq!(mark(&monitor.workspace), false);
    Workspace::holding(&text).refuses(&format!("req trace --write --url {}/nowhere", monitor.url), "monitor");
}

#[test]
fn tags_are_found_in_brackets_and_an_entry_with_a_comment_stays() {
    let workspace = Workspace::holding(NFR);
    let path = format!("nfr/{KEY}.yml");
    workspace
        .write("a.ml", format!("(* Implements: {KEY} with the req-id header *)"))
        .write("b.js", format!("it('pays (Validates: {KEY})')"));
    workspace.ok("export gherkin --out features");
    let report = workspace.json("req trace --offline --write");
    let row = &report["requirements"][0];
    assert_eq!(
        json!([&row["code"], &row["tests"], &report["orphans"]]),
        json!([["a.ml:1"], ["b.js:1", format!("features/{KEY}.feature:1")], []])
    );
    workspace.write(&path, workspace.read(&path).replace("\"a.ml:1\"", "\"a.ml:1\"  # hot"));
    workspace.write("a.ml", "").write("z.py", format!("# Implements: {KEY}")).ok("req trace --offline --write");
    assert!(workspace.read(&path).contains("- \"a.ml:1\"  # hot\n    - \"z.py:1\"\n"), "{}", workspace.read(&path));
}
