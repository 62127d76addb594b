//! `aliases`: the other keys that a requirement answers to.

use homeostat::engine::{EngineSettings, State};
use serde_json::{Value, json};

use crate::support::*;

const LOAD: &str = "load < 100 jobs";

fn with_aliases(line: &str, aliases: &str) -> String {
    format!("{}aliases: [{aliases}]\n", file(&[metric(line, "")], ""))
}

#[test]
fn telemetry_may_be_tagged_with_an_alias() {
    for (tag, state) in [("nfr-3.2", State::Ok), ("G1, other", State::Ok), ("NFR-3", State::NoData)] {
        let mut sim = Sim::load(&with_aliases(LOAD, "NFR-3.2, G1"), EngineSettings::default());
        assert_eq!(sim.send(0, [gauge("load", 1).label("requirement", tag)]).state(), state, "{tag}");
    }
}

#[test]
fn adding_an_alias_keeps_windows_and_budget() {
    let line = "pay_success_rate >= 99 percent";
    let events = |tag: &str| [delta("pay", 500).label("outcome", "success").label("requirement", tag)];
    let mut sim = Sim::of(line);
    sim.every((0..=120).step_by(10), |_| events(KEY))
        .send(125, [delta("pay", 5).label("outcome", "failure")])
        .run_to(140);
    let seen = |sim: &Sim| json!([sim.value(), json!(sim.row())["budget"]]);
    let before = seen(&sim);
    assert!(!before[0].is_null() && !before[1].is_null(), "{before}");
    let now = sim.now();
    sim.engine.reload(compile(&with_aliases(line, "NFR-1")).models, now);
    assert_eq!(seen(sim.run_to(141)), before);
    assert_eq!(seen(sim.restart_at(142))[0], before[0]);
    assert!(sim.every((150..=170).step_by(10), |_| events("NFR-1")).value() > before[0].as_f64());
}

#[test]
fn the_monitor_and_the_rules_take_the_aliases_of_what_a_model_applies_to() {
    let model = file(&[metric(LOAD, "")], "") + "  applies_to: [REQ-F-PAY-001]\naliases: [NFR-3.2, G1]\n";
    let workspace = Workspace::holding(&model);
    workspace.write("nfr/REQ-F-PAY-001.yml", "id: REQ-F-PAY-001\naliases: [FR-1]");
    let rules = workspace.json("export prometheus-rules").to_string();
    let start = rules.find("(?i)(.*[").unwrap();
    let written = &rules[start..start + rules[start..].find(".*)?\\\"").unwrap() + 4];
    let pattern = regex::Regex::new(&format!("^{}$", written.replace("\\\\\\\"", "\""))).unwrap();
    for (tag, matches) in [
        (KEY, true),
        ("nfr-3.2", true),
        ("x,G1", true),
        ("x;G1;y", true),
        ("FR-1", true),
        ("NFR-312", false),
        ("FR-10", false),
    ] {
        assert_eq!(pattern.is_match(tag), matches, "{tag} {pattern}");
    }

    let monitor = workspace.start("--intents out");
    monitor.send([gauge("load", 7).label("requirement", "FR-1")]);
    monitor.wait_for("value", 7.0);
    let asked =
        |command: &str| monitor.workspace.run(&format!("{command} g1 --url {} --format json", monitor.url)).json();
    assert_eq!(
        [&asked("explain")["id"], &asked("history")["id"], &asked("gate")["checks"][0]["requirement"]],
        [KEY; 3]
    );
    let alert = json!({"status": "firing", "labels": {"requirement": "fr-1"}, "startsAt": "2026-03-02T10:00:00Z"});
    monitor
        .post("/api/v1/alertmanager", "application/json")
        .body(json!({"alerts": [alert]}).to_string())
        .send()
        .unwrap();
    eventually(|| monitor.workspace.list("out/runtime").into_iter().find(|name| name.starts_with("INT-PAY-")));
}

#[test]
fn code_tags_and_commands_take_an_alias() {
    let workspace = Workspace::new();
    workspace
        .write(
            "nfr/REQ-F-PAY-001.yml",
            "id: REQ-F-PAY-001\naliases: [FR-1, REQ-EVAL-001]\nacceptance_criteria: [{criterion: The till shall open}]",
        )
        .write(
            "pay.py",
            "# Implements: FR-1, FR-77, for UTF-8 and S3\n# Implements:\n#  - REQ-EVAL-001.2.0\n# Implements: FR-10\n",
        )
        .write("test_pay.py", "# Validates: fr-1.3");
    let report = workspace.json("req trace --offline");
    let row = &report["requirements"][0];
    assert_eq!(json!([row["code"], row["tests"]]), json!([["pay.py:1", "pay.py:3"], ["test_pay.py:1"]]));
    assert_eq!(Vec::from_iter(report["orphans"].as_array().unwrap().iter().map(|it| &it["key"])), ["FR-10", "FR-77"]);
    for command in ["req show", "req context", "req tasks", "export gherkin", "ears check"] {
        assert_eq!(workspace.ok(&format!("{command} fr-1")), workspace.ok(&format!("{command} REQ-F-PAY-001")));
    }
    workspace.refuses("req archive FR-2 --comment Gone", "no requirement has it as an alias");
}

#[test]
fn an_alias_names_one_requirement() {
    let workspace = Workspace::new();
    workspace
        .write("nfr/REQ-F-PAY-001.yml", "id: REQ-F-PAY-001\naliases: [FR-1, FR-2, REQ-F-PAY-009, two words]")
        .write(
            "nfr/REQ-F-PAY-002.yml",
            "id: REQ-F-PAY-002\naliases: [fr-1, REQ-F-PAY-001]\nrelated_requirements: {applies_to: FR-2}",
        )
        .write("nfr/_archive/REQ-F-OLD-001.yml", "id: REQ-F-OLD-001\naliases: [FR-2]");
    let report = workspace.json("check --only model");
    let line = |it: &Value| format!("{} {}", it["code"].as_str().unwrap(), it["message"].as_str().unwrap());
    assert_eq!(
        Vec::from_iter(report["problems"].as_array().unwrap().iter().map(line)),
        [
            "duplicate-alias FR-1 is also an alias of REQ-F-PAY-002",
            "alias no tag can match `two words`",
            "duplicate-alias FR-1 is also an alias of REQ-F-PAY-001",
            "duplicate-alias REQ-F-PAY-001 is the id of another requirement, and names only that",
            "alias FR-2 is an alias, and links between requirements go by their keys",
        ]
    );
    assert_eq!(report["errors"], 0);
    workspace.refuses("req show FR-1", "is an alias of both");
    assert_eq!(workspace.ok("req new --type F --domain PAY --title Next"), "REQ-F-PAY-010");
}

#[test]
fn a_field_of_the_authors_own_by_these_names_is_at_most_a_warning() {
    let model = file(&[metric(LOAD, "")], "");
    for shape in ["true", "2024-01-02", "{de: Last, file: 7}", "[{name: a}, [b], null]", "[p95, REQ-F-PAY-001]", "a|b("]
    {
        let fields = format!("aliases: {shape}\nimported: {shape}\n");
        let workspace = Workspace::holding(&format!("{model}{fields}"));
        workspace.write("nfr/REQ-F-PAY-001.yml", format!("id: REQ-F-PAY-001\n{fields}"));
        assert_eq!(workspace.json("check --only model")["errors"], 0, "{shape}");
        let explained = workspace.ok(&format!("explain {KEY} --offline"));
        assert!(explained.contains(&format!("tagged {KEY}")) && !explained.contains("PAY"), "{explained}");
    }
}

#[test]
fn retiring_what_a_model_applies_to_leaves_it_the_aliases_that_are_not_taken_over() {
    let workspace =
        Workspace::holding(&(file(&[metric(LOAD, "")], "") + "  applies_to: [REQ-F-PAY-001, REQ-F-PAY-002]\n"));
    workspace
        .write("nfr/REQ-F-PAY-001.yml", "id: REQ-F-PAY-001\nstatus: deprecated\naliases: [FR-1]")
        .write("nfr/_archive/REQ-F-PAY-002.yml", "id: REQ-F-PAY-002\naliases: [FR-2, FR-3]")
        .write("nfr/REQ-F-PAY-003.yml", "id: REQ-F-PAY-003\naliases: [FR-3]");
    let explained = workspace.ok(&format!("explain {KEY} --offline"));
    assert_eq!(["FR-1", "FR-2", "FR-3"].map(|alias| explained.contains(alias)), [true, true, false], "{explained}");
}

#[test]
fn a_series_follows_its_alias_to_and_from_what_a_model_applies_to() {
    let mut sim = Sim::of(LOAD);
    let mut seen = Vec::new();
    for (step, aliases) in [(0, vec![]), (1, vec!["FR-1".to_owned()]), (2, vec![])] {
        let mut models = compile(&file(&[metric(LOAD, "")], "")).models;
        models[0].applied_aliases = aliases;
        let now = sim.now();
        sim.engine.reload(models, now);
        let both = |_| [gauge("load", 1).label("pod", "a"), gauge("load", 500).label("requirement", "FR-1")];
        seen.push(sim.every((step * 1000 + 10..step * 1000 + 900).step_by(10), both).state());
    }
    assert_eq!(seen, [State::Ok, State::Critical, State::Ok]);
}

#[test]
fn only_the_listed_numbers_of_a_kiro_tag_are_requirements() {
    let workspace = Workspace::new();
    for number in 1..=4 {
        let key = format!("REQ-F-PAY-00{number}");
        workspace.write(&format!("nfr/{key}.yml"), format!("id: {key}\naliases: [PAY-{number}]"));
    }
    workspace
        .write("pay.test.ts", "// Feature: pay\n// Validates: Requirements 1.1, 2.1-2.4 and 4.2 - 3 tries in 60 s");
    let report = workspace.json("req trace --offline");
    let is_tested = |index: usize| report["requirements"][index]["tests"] != json!([]);
    assert_eq!(([0, 1, 2, 3].map(is_tested), &report["orphans"]), ([true, true, false, true], &json!([])));
}
