//! `homeostat intent`, and the whole loop from a sentence to a completed intent.

use serde_json::json;

use crate::support::*;

const HUMAN: &str = "# From the workshop\nid: INT-20260302-001\ntitle: Gift cards\ndescription: Shoppers ask for them.\nvotes: 12\n\
    acceptance_criteria:\n  - A card pays for an order\n";
const HUMAN_FILE: &str = ".ai-workspace/intents/human/INT-20260302-001.yml";
const ID: &str = "INT-20260302-001";

/// A requirement that applies to one with code and tests, and the intent of a breach that goes on.
fn breached() -> (Workspace, String) {
    let workspace = Workspace::holding(
        &include_str!("../../nfr/REQ-NFR-PERF-001.yml")
            .replace(" for 2 minutes", "")
            .replace("  category:", "  applies_to: [REQ-F-PAY-001]\n  category:"),
    );
    workspace.ok("req new --type F --domain PAY --title Paying");
    workspace.write("src/pay.py", "# Implements: REQ-F-PAY-001").write("test_pay.py", format!("# Validates: {KEY}"));
    workspace.ok("req trace --write --offline");
    workspace.write("recording", format!("checkout_latency_p95{{req=\"{KEY}\"}} 650 {EPOCH}\n# EOF"));
    assert_eq!(workspace.typed("replay recording --intents .ai-workspace/intents").code, 1);
    (workspace, "INT-PERF-20260302-001".into())
}

#[test]
fn a_sentence_becomes_a_monitor_and_its_breach_becomes_finished_work() {
    let workspace = Workspace::new();
    workspace.ok("init");
    let sentence = "The checkout service shall keep p95 checkout latency below 300 ms over 2 seconds";
    assert_eq!(workspace.json(&format!("req new --type NFR --domain PERF --ears '{sentence}'"))["key"], KEY);
    workspace.ok(&format!(
        "req refine {KEY} --set status=approved --set 'implemented_by.design+=Component: Checkout' --comment Agreed"
    ));
    workspace.ok("req archive REQ-NFR-EXAMPLE-001 --comment 'Not needed'");

    let monitor = workspace.clone().start("");
    let until = |counts: [u64; 2], is_so: &dyn Fn() -> bool| {
        eventually(|| {
            monitor.send([histogram("checkout.latency", &[0.3], &counts).unit("s")]);
            is_so().then_some(())
        })
    };
    let intent = || workspace.json("intent list")["intents"][0].clone();
    until([0, 100], &|| intent()["incident"] == "open");
    let id = intent()["id"].as_str().unwrap().to_owned();

    workspace.ok(&format!("intent approve {id}"));
    assert_eq!(workspace.ok(&format!("intent derive {id}")), "REQ-F-PERF-001");
    until([0, 100], &|| monitor.status()["requirements"][0]["state"] == "critical");
    let complete = format!("intent complete {id} --url {}", monitor.url);
    assert!(workspace.typed(&complete).stderr.contains("not resolved"));

    until([100, 0], &|| intent()["incident"] == "resolved");
    until([100, 0], &|| workspace.json(&format!("req trace --write --url {}", monitor.url))["written"] == json!([KEY]));
    assert_eq!(workspace.json(&format!("req show {KEY}"))["validated_by"]["production"], true);
    until([100, 0], &|| workspace.typed(&complete).stdout.contains("as `verified`"));
    eventually(|| monitor.status()["requirements"][0]["intent"].is_null().then_some(()));

    let done = workspace.json(&format!("intent show {id}"));
    let history: Vec<_> = done["status_history"].as_array().unwrap().iter().map(|entry| &entry["status"]).collect();
    assert_eq!(
        json!([history, &done["derived_requirements"]]),
        json!([["draft", "approved", "completed"], ["REQ-F-PERF-001"]])
    );
    assert_eq!(workspace.ok("check"), "2 files: 0 errors, 0 warnings");
    workspace.ok("req index --check");
}

#[test]
fn a_remediation_holds_the_evidence_and_is_made_once() {
    let (workspace, id) = breached();
    workspace.refuses(&format!("intent derive {id}"), "only an approved intent");
    workspace.ok(&format!("intent approve {id}"));
    let key = workspace.ok(&format!("intent derive {id}"));
    let draft = workspace.json(&format!("req show {key}"));
    let intent = workspace.json(&format!("intent show {id}"));
    assert_eq!(
        json!([&intent["incident"]["affected_code"], &intent["incident"]["affected_tests"]]),
        json!([["src/pay.py:1"], ["test_pay.py:1"]])
    );
    assert_eq!(
        json!([&draft["status"], &draft["priority"], &draft["derived_from"]]),
        json!(["draft", "critical", [id]])
    );
    assert_eq!(draft["evidence"]["deviations"][0]["observed"], 650.0);
    assert_eq!(draft["acceptance_criteria"], intent["acceptance_criteria"]);
    assert!(!draft.to_string().contains("TODO"), "{draft}");
    assert_eq!(workspace.json(&format!("ears check {key}"))["decision"], "PASS");

    workspace.ok(&format!("req refine {key} --from {id} --comment More"));
    let before = workspace.snapshot();
    assert_eq!((workspace.ok(&format!("intent derive {id}")), workspace.snapshot() == before), (key.clone(), true));
    // As after a crash between the two files.
    let path = format!(".ai-workspace/intents/runtime/{id}.yml");
    workspace
        .write(&path, workspace.read(&path).replace(&format!("\n  - {key}"), " []"))
        .ok(&format!("intent derive {id}"));
    assert_eq!(workspace.yaml(&path)["derived_requirements"], json!([key]));
}

#[test]
fn deriving_can_refine_the_breached_requirement_instead() {
    let (workspace, id) = breached();
    workspace.ok(&format!("intent approve {id}"));
    let line = format!("intent derive {id} --refine --set priority=critical");
    assert_eq!([workspace.ok(&line), workspace.ok(&line)], [KEY; 2]);
    let refined = workspace.json(&format!("req show {KEY}"));
    let source = &refined["version_history"][0]["feedback_source"];
    assert_eq!(json!([&refined["version"], &refined["derived_from"], &source["stage"]]), json!([2, [id], "runtime"]));
    assert!(source["issue"].as_str().unwrap().starts_with("checkout_latency_p95 was critical at 650 "), "{source}");
    assert_eq!(workspace.json(&format!("intent show {id}"))["derived_requirements"], json!([KEY]));
    workspace.refuses(&format!("intent derive {id} --refine --set priority=low"), "already");
    assert_eq!(workspace.ok(&format!("intent derive {id}")), "REQ-F-PERF-001");
}

#[test]
fn an_unresolved_incident_is_completed_only_by_force_and_with_a_reason() {
    let (workspace, id) = breached();
    workspace.write("homeostat.yml", "listen: '127.0.0.1:1'");
    workspace.refuses(&format!("intent complete {id} --reason Done"), "not resolved");
    workspace.refuses(&format!("intent complete {id} --force"), "--reason");
    workspace.refuses(&format!("intent complete {id} --force --reason ' '"), "--reason");
    workspace.ok(&format!("intent complete {id} --force --reason 'The service is gone'"));
    let entry = workspace.json(&format!("intent show {id}"))["status_history"][1].take();
    assert_eq!(
        json!([&entry["status"], &entry["comment"], &entry["forced"]]),
        json!(["completed", "The service is gone", true])
    );
    workspace.refuses(&format!("intent approve {id}"), "is completed");
    workspace.ok(&format!("intent reopen {id}"));
    let reopened = workspace.json(&format!("intent show {id}"));
    assert_eq!(json!([reopened["status"], reopened["outcome"]]), json!(["draft", null]));
}

#[test]
fn a_persons_intent_keeps_all_that_they_wrote() {
    let workspace = Workspace::new();
    workspace.write(HUMAN_FILE, HUMAN).write(".ai-workspace/intents/INT-2.yml", "id: [broken");
    workspace.ok(&format!("intent approve {}", ID.to_lowercase()));
    assert_eq!(workspace.ok(&format!("intent approve {ID}")), format!("{ID} is approved already."));
    workspace.refuses(&format!("intent derive {ID} --refine"), "names no breached requirement");
    assert_eq!(workspace.ok(&format!("intent derive {ID} --domain GIFT")), "REQ-F-GIFT-001");
    assert_eq!(workspace.ok(&format!("req new --type BR --domain GIFT --title Expiry --from {ID}")), "REQ-BR-GIFT-001");
    assert_eq!(
        workspace.json("req show REQ-F-GIFT-001")["acceptance_criteria"][0]["criterion"],
        "A card pays for an order"
    );
    assert_eq!(
        workspace.json("intent list --status open")["intents"][0]["derived_requirements"],
        json!(["REQ-F-GIFT-001", "REQ-BR-GIFT-001"])
    );
    workspace.ok(&format!("intent complete {ID}"));
    assert!(workspace.read(HUMAN_FILE).starts_with(&format!("{HUMAN}status: completed\n")));
    assert_eq!(workspace.json("check")["errors"], 0);
    workspace.refuses("intent approve INT-2", "can't be read");
    assert!(workspace.typed("intent list").stderr.contains("INT-2.yml can't be read"));
}

#[test]
fn a_new_intent_gets_the_next_number_and_its_text_stays_text() {
    let workspace = Workspace::new();
    let first = workspace.ok("intent new --title 'Gift cards: {now} #1' --domain gift --criterion '- A card pays'");
    assert_eq!(workspace.ok("intent new --title Refunds"), first.replace("-001", "-002"));
    workspace.refuses("intent new --title ' '", "a title has");
    workspace.refuses(&format!("intent reopen {first}x"), "there is no intent");
    workspace.ok(&format!("intent approve {first}"));
    assert_eq!(workspace.ok(&format!("intent derive {first}")), "REQ-F-GIFT-001");
    let derived = workspace.json("req show REQ-F-GIFT-001");
    assert_eq!(
        json!([derived["title"], derived["acceptance_criteria"][0]["criterion"]]),
        json!(["Gift cards: {now} #1", "- A card pays"])
    );
}

#[test]
fn no_work_comes_of_a_rejected_intent() {
    let workspace = Workspace::new();
    workspace.write(HUMAN_FILE, HUMAN).ok(&format!("intent reject {ID} --reason 'Not this year'"));
    assert_eq!(workspace.yaml(HUMAN_FILE)["status_history"][0]["comment"], "Not this year");
    workspace.refuses(&format!("intent derive {ID}"), "is rejected");
    workspace.refuses(&format!("req new --type F --domain GIFT --title T --from {ID}"), "is rejected");
}
