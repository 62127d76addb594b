//! What other stages and tools are given.

use serde_json::json;

use crate::support::*;

fn shop() -> Workspace {
    let nfr = include_str!("../../nfr/REQ-NFR-PERF-001.yml")
        .replace("  category:", "  applies_to: [REQ-F-PAY-001]\n  category:");
    let workspace = Workspace::holding(&nfr);
    let pay = "id: REQ-F-PAY-001\ntitle: Pay\ndescription: |\n  Scenario: none\n  ```\nrelated_requirements: {depends_on: [REQ-DATA-CARD-001]}\nacceptance_criteria:\n\
        - {criterion: A card pays, test_scenario: 'given a card, when it says \"so, then no\" then it pays'}\n- criterion: Cash does not\n";
    workspace
        .write("nfr/REQ-F-PAY-001.yml", pay)
        .write("nfr/REQ-DATA-CARD-001.yml", "id: REQ-DATA-CARD-001")
        .write("nfr/REQ-F-ELSE-001.yml", "id: REQ-F-ELSE-001");
    workspace
}

#[test]
fn a_context_holds_what_is_needed_and_what_applies() {
    let workspace = shop();
    let context = workspace.json("req context REQ-F-PAY-001");
    let ids = [("F", "PAY"), ("NFR", "PERF"), ("DATA", "CARD"), ("F", "ELSE")]
        .map(|(kind, domain)| &context["requirements"][kind][domain][0]["id"]);
    assert_eq!(json!(ids), json!(["REQ-F-PAY-001", KEY, "REQ-DATA-CARD-001", null]));
    let text = workspace.ok("req context REQ-F-PAY-001");
    assert!(
        text.contains("````yaml\nid: REQ-F-PAY-001") && text.contains("bucket edge at 400 milliseconds and at 500"),
        "{text}"
    );
    workspace.refuses("req context REQ-F-PAY-002", "no requirement");
}

#[test]
fn tasks_put_tests_and_telemetry_before_each_component() {
    let tasks = shop().json(&format!("req tasks {KEY} --component Basket --component Till"))["tasks"].take();
    let openings: Vec<_> =
        tasks.as_array().unwrap().iter().map(|it| it["title"].as_str().unwrap().split(':').next().unwrap()).collect();
    assert_eq!(openings, ["Test", "Measure", "Implement in Basket", "Implement in Till"]);
    assert_eq!(
        json!([&tasks[3]["requirement"], &tasks[3]["depends_on"]]),
        json!([KEY, [&tasks[0]["id"], &tasks[1]["id"]]])
    );
    assert!(tasks[3]["acceptance_criteria"][0].as_str().unwrap().starts_with("WHILE the shop is open"));
}

#[test]
fn criteria_become_scenarios_and_edited_features_are_kept() {
    let workspace = shop();
    let expected = "\
# Validates: REQ-F-PAY-001
@REQ-F-PAY-001
Feature: Pay
  > Scenario: none
  > ```

  Scenario: A card pays
    Given a card
    When it says \"so, then no\"
    Then it pays

  Scenario: Cash does not
    Then Cash does not";
    assert_eq!(workspace.ok("export gherkin REQ-F-PAY-001"), expected);
    workspace.ok("export gherkin --out features");
    assert_eq!(workspace.list("features").len(), 4);
    workspace.write("features/REQ-F-PAY-001.feature", "Mine").refuses("export gherkin --out features", "--force");
}
