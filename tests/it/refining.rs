//! `homeostat req new`, `refine`, `archive` and `index`.

use serde_json::json;

use crate::support::*;

const NFR: &str = include_str!("../../nfr/REQ-NFR-PERF-001.yml");
const FILE: &str = "nfr/REQ-NFR-PERF-001.yml";
const INDEX: &str = "nfr/requirements_index.yml";
const METRICS: &str = "non_functional.homeostasis.target_state.metrics";

#[test]
fn a_draft_of_each_type_lies_in_its_folder_and_has_no_errors() {
    let workspace = Workspace::new();
    for (kind, folder) in [("F", "functional"), ("NFR", "non-functional"), ("DATA", "data"), ("BR", "business-rules")] {
        let key = workspace.ok(&format!("req new --type {kind} --domain order-feed --title 'A title'"));
        assert_eq!(key, format!("REQ-{kind}-ORDER-FEED-001"));
        let draft = workspace.yaml(&format!(".ai-workspace/requirements/{folder}/{key}.yml"));
        assert_eq!(json!([&draft["status"], &draft["version_history"][0]["author"]]), json!(["draft", "tester"]));
    }
    assert_eq!(workspace.json("check")["errors"], 0);
    workspace.ok("req index --check");
    let approved = workspace.typed("req refine REQ-F-ORDER-FEED-001 --set status=approved --comment Soon");
    assert!(approved.stderr.contains("`description` has not been filled in"), "{}", approved.stderr);
}

#[test]
fn text_stays_text_in_a_new_file_and_in_an_edit() {
    let workspace = Workspace::holding(NFR);
    for text in [
        "no",
        "1e3",
        "- a",
        "a: b #c",
        "{{id}}",
        "\"a\" b",
        "a\nid: REQ-F-X-001",
        "a\n\n  b\n",
        "*a",
        "a\u{2028}b\u{1b}",
        "é 🔥",
    ] {
        let made = workspace.json(&format!("req new --type F --domain TEXT --title '{text}'"));
        assert_eq!(workspace.yaml(made["file"].as_str().unwrap())["title"], text.trim());
        workspace.ok(&format!("req refine {KEY} --set 'description={text}' --comment '{text}'"));
        let file = workspace.yaml(FILE);
        assert_eq!(
            [&file["description"], &file["version_history"].as_array().unwrap().last().unwrap()["comment"]],
            [text, text.trim()]
        );
    }
    workspace.ok("req index --check");
}

#[test]
fn a_key_is_never_used_twice() {
    let workspace = Workspace::holding(NFR);
    let new = "req new --type NFR --domain PERF --title Next";
    assert_eq!(workspace.ok(new), "REQ-NFR-PERF-002");
    workspace.ok("req archive REQ-NFR-PERF-002 --comment Gone");
    std::fs::remove_file(workspace.path(INDEX)).unwrap();
    assert_eq!(workspace.ok(new), "REQ-NFR-PERF-003");
    std::fs::remove_file(workspace.path("nfr/non-functional/REQ-NFR-PERF-003.yml")).unwrap();
    workspace.ok("req index");
    assert_eq!(workspace.ok(new), "REQ-NFR-PERF-004");
    assert_eq!(workspace.write("nfr/REQ-NFR-PERF-998.yaml", "id: [broken").ok(new), "REQ-NFR-PERF-999");
    workspace.refuses(new, "999");
    Workspace::new().refuses("req new --type F --domain ../X --title T", "not a domain");
    Workspace::new().refuses("req new --type F --domain AUTH --title T --from INT-1", "no intent INT-1");
}

#[test]
fn commands_that_race_get_keys_and_versions_of_their_own() {
    let workspace = Workspace::new();
    let race = |line: &str| {
        std::thread::scope(|scope| [(); 8].map(|()| scope.spawn(|| workspace.ok(line))).map(|it| it.join().unwrap()))
    };
    let mut keys = race("req new --type F --domain RACE --title T");
    keys.sort();
    assert_eq!(keys, std::array::from_fn(|index| format!("REQ-F-RACE-00{}", index + 1)));
    race("req refine REQ-F-RACE-001 --comment Again");
    assert_eq!(workspace.json("req show REQ-F-RACE-001")["version_history"].as_array().unwrap().len(), 9);
    workspace.ok("req index --check");
}

#[test]
fn refining_changes_only_what_it_must_however_the_file_was_saved() {
    let text = NFR.replace("priority: high", "priority: high  # agreed\nsponsor: {team: shop}");
    let line = format!(
        "req refine {KEY} --comment Tighter --set priority=critical --set {METRICS}[checkout_latency_p95].threshold.value=450 --stage design --issue 'Too slow'"
    );
    for (bom, ending) in [("", "\n"), ("\u{feff}", "\r\n")] {
        let workspace = Workspace::holding(&format!("{bom}{}", text.trim_end().replace('\n', ending)));
        let said = workspace.ok(&line);
        assert!(said.contains("version 2") && said.contains("design: Component: Checkout"), "{said}");
        let now = workspace.yaml(FILE)["updated_at"].clone();
        let history = format!(
            "updated_at: {now}\nversion_history:\n  - version: 2\n    timestamp: {now}\n    author: tester\n    change_type: refined\n    \
             comment: Tighter\n    feedback_source:\n      stage: design\n      issue: \"Too slow\"\n"
        );
        let expected = text
            .replace("version: 1", "version: 2")
            .replace("priority: high", "priority: critical")
            .replace("value: 500", "value: 450");
        assert_eq!(workspace.read(FILE), format!("{bom}{}", (expected + &history).replace('\n', ending)));
    }
    let utf16: Vec<_> = format!("\u{feff}{NFR}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(Workspace::new().write(FILE, utf16).json(&line)["version"], 2);
}

#[test]
fn values_are_typed_as_they_are_meant() {
    let workspace = Workspace::holding(NFR);
    for (assignment, pointer, expected) in [
        ("title=404", "/title", json!("404")),
        ("metadata.cost=404", "/metadata/cost", json!(404)),
        ("metadata.tags=[a, b]", "/metadata/tags", json!(["a", "b"])),
        ("metadata.tags+=c: d", "/metadata/tags/2", json!("c: d")),
        ("metadata.tags.0=z", "/metadata/tags/0", json!("z")),
        ("metadata.match={code=\"500\"}", "/metadata/match", json!("{code=\"500\"}")),
        ("implemented_by.design+=API", "/implemented_by/design", json!(["Component: Checkout", "API"])),
        (
            "acceptance_criteria[0].test_scenario=Given less",
            "/acceptance_criteria/0/test_scenario",
            json!("Given less"),
        ),
        ("acceptance_criteria+={criterion: More, testable: true}", "/acceptance_criteria/1/testable", json!(true)),
    ] {
        workspace.ok(&format!("req refine {KEY} --comment C --set '{assignment}'"));
        assert_eq!(workspace.yaml(FILE).pointer(pointer), Some(&expected), "{assignment}");
    }
}

#[test]
fn a_refused_refinement_changes_nothing_and_old_errors_do_not_count() {
    let workspace = Workspace::holding(&NFR.replace("title:", "heading:"));
    workspace
        .write("nfr/REQ-F-PAY-001.yml", format!("id: REQ-F-PAY-001\nrelated_requirements: {{depends_on: [{KEY}]}}"));
    for (assignment, cause) in [
        ("id=REQ-NFR-PERF-002", "never changes"),
        ("domain=OTHER", "does not agree"),
        ("version=7", "record of changes"),
        ("priority=urgent", "not a priority"),
        ("prioirty=low", "did you mean `priority`"),
        ("priority.level=low", "single value"),
        (&format!("{METRICS}[3].name=x"), "no item `3`"),
        (&format!("{METRICS}[0].threshold.unit=secnods"), "not a unit"),
        ("related_requirements.depends_on+=REQ-F-PAY-001", "circle"),
        ("acceptance_criteria=fast", "is a list"),
        ("non_functional=fast", "is a mapping"),
    ] {
        workspace.refuses(&format!("req refine {KEY} --comment C --set status=validated --set '{assignment}'"), cause);
    }
    workspace.refuses(&format!("req refine {KEY} --comment ' '"), "needs a comment");
    workspace.refuses("req refine REQ-F-NONE-001 --comment C", "no requirement");
    workspace.refuses(&format!("req refine {KEY} --comment C --commit"), "--commit");
    assert_eq!(
        workspace.json(&format!("req refine {KEY} --comment C"))["review"]["requirements"],
        json!(["REQ-F-PAY-001"])
    );
}

#[test]
fn an_archived_requirement_is_kept_but_no_longer_counts() {
    let workspace = Workspace::holding(NFR);
    workspace.write(&FILE.replace(".yml", ".test.yml"), "- name: a test");
    workspace.ok(&format!("req archive {KEY} --comment Replaced"));
    assert_eq!(workspace.list("nfr/_archive"), [format!("{KEY}.test.yml"), format!("{KEY}.yml")]);
    let archived = workspace.json(&format!("req show {KEY}"));
    assert_eq!(
        json!([&archived["status"], &archived["version"], &archived["version_history"][0]["change_type"]]),
        json!(["deprecated", 2, "deprecated"])
    );
    assert!(
        workspace.read(&format!("nfr/_archive/{KEY}.yml")).starts_with("# Latency.") && !workspace.path(FILE).exists()
    );
    assert_eq!(workspace.json("req list")["requirements"], json!([]));
    assert_eq!(workspace.json("req list --all")["requirements"][0]["id"], KEY);
    assert_eq!(workspace.yaml(INDEX)["statistics"]["total_requirements"], 0);
    workspace.refuses(&format!("req archive {KEY} --comment Again"), "is archived");
}

#[test]
fn the_index_sums_up_the_folder_and_is_rewritten_only_when_that_changes() {
    let workspace = Workspace::holding(&format!(
        "{NFR}derived_from: [INT-1]\nrelated_requirements: {{depends_on: [REQ-F-PAY-001]}}"
    ));
    workspace.write("nfr/f/REQ-F-PAY-001.yml", "id: REQ-F-PAY-001\nstatus: Draft\npriority: high");
    assert_eq!(workspace.typed("req index --check").code, 1);
    workspace.ok("req index");
    let index = workspace.yaml(INDEX);
    let statistics = json!({"total_requirements": 2, "by_type": {"F": 1, "NFR": 1}, "by_status": {"approved": 1, "draft": 1}, "by_priority": {"high": 2}});
    assert_eq!(index["statistics"], statistics);
    assert_eq!(index["requirements"]["REQ-F-PAY-001"]["file_path"], "nfr/f/REQ-F-PAY-001.yml");
    assert_eq!(index["relationships"]["by_intent"]["INT-1"]["requirements"], json!([KEY]));
    assert_eq!(index["relationships"]["dependencies"]["REQ-F-PAY-001"]["required_by"], json!([KEY]));
    let edited = workspace
        .read(INDEX)
        .replacen("description: \"\"", "description: Paying", 1)
        .replace("last_updated: \"2", "last_updated: \"1");
    workspace.write(INDEX, &edited).ok("req index");
    assert_eq!(workspace.read(INDEX), edited);
    assert_eq!(workspace.write(FILE, NFR).typed("req index --check").code, 1);
    workspace.ok("req index");
    assert_eq!(
        workspace.yaml(INDEX)["domains"]["PAY"],
        json!({"description": "Paying", "requirements": ["REQ-F-PAY-001"], "count": 1})
    );
}

#[test]
fn init_makes_a_workspace_that_runs_and_overwrites_nothing() {
    let workspace = Workspace::new();
    workspace.ok("init");
    let folders = ["_archive", "business-rules", "data", "functional", "non-functional", "requirements_index.yml"];
    assert_eq!(workspace.list(".ai-workspace/requirements"), folders);
    assert_eq!(workspace.ok("check"), "1 file: 0 errors, 0 warnings");
    // What is commented out must work once it is not.
    let settings = workspace
        .read("homeostat.yml")
        .replace("\n#l", "\nl")
        .replace("\n#g", "\ng")
        .replace("\n#s", "\ns")
        .replace("\n#r", "\nr");
    let before = workspace.write("homeostat.yml", settings.replace("\n#  ", "\n  ")).snapshot();
    assert_eq!((workspace.ok("init"), workspace.snapshot() == before), ("All is in place already.".into(), true));

    let flat = Workspace::holding(NFR);
    flat.ok("init");
    assert_eq!(flat.start("").status()["requirements"][0]["id"], KEY);
    assert!(Workspace::new().ok("completions bash").contains("--ears"));
}

#[test]
fn an_index_with_a_merge_conflict_still_remembers_both_sides() {
    let workspace = Workspace::holding(NFR);
    let side = |key, link| format!("last_keys: [{key}]\ntraced: {{{KEY}: [\"{link}\"]}}\n");
    let conflict = format!(
        "index_version: 1\n<<<<<<< HEAD\n{}=======\n{}>>>>>>> other\n",
        side("REQ-F-PAY-001", "a:1"),
        side("REQ-F-PAY-007", "b:1")
    );
    assert_eq!(workspace.write(INDEX, conflict).ok("req new --type F --domain PAY --title T"), "REQ-F-PAY-008");
    assert_eq!(workspace.yaml(INDEX)["traced"][KEY], json!(["a:1", "b:1"]));
}

#[test]
fn a_command_in_a_subfolder_finds_the_workspace_above() {
    let workspace = Workspace::holding(NFR);
    workspace.write("src/a.py", "").write(".ai-workspace/intents/INT-1.yml", "id: INT-1");
    assert_eq!(
        workspace.run_in("src", "req new --type NFR --domain PERF --title T --from INT-1").stdout,
        "REQ-NFR-PERF-002\n"
    );
    assert_eq!(workspace.list("src"), ["a.py"]);
}

#[test]
fn a_target_that_is_loosened_past_its_critical_level_is_a_warning() {
    let workspace = Workspace::holding(NFR);
    workspace.ok(&format!("req refine {KEY} --comment C --set {METRICS}.0.threshold.value=800"));
    assert!(workspace.ok("check").contains("is critical at `> 500`, where it still meets its target `< 800`"));
}

#[test]
fn a_new_limit_is_unproven_and_what_still_gives_the_old_one_is_named() {
    let workspace = Workspace::holding(&format!("{NFR}validated_by: {{production: true}}\n"));
    let review =
        workspace.json(&format!("req refine {KEY} --comment C --set {METRICS}.0.threshold.value=450"))["review"].take();
    assert_eq!(
        review["wording"],
        json!(["`acceptance_criteria` still says 500", "it still alerts at 500, as `acceptable_range` says"])
    );
    assert_eq!(workspace.yaml(FILE)["validated_by"]["production"], false);
}

#[test]
fn an_edit_by_hand_may_not_change_the_id_and_its_errors_are_named() {
    let workspace = Workspace::holding(&NFR.replace("id: REQ-NFR-PERF-001", "id: REQ-NFR-PERF-007"));
    workspace.refuses("req refine REQ-NFR-PERF-007 --comment C", "never changes");
    let finished = workspace
        .write(FILE, NFR.replace("priority: high", "priority: urgent"))
        .typed(&format!("req refine {KEY} --comment C"));
    assert!(finished.stderr.contains("an error remains") && finished.stderr.contains("urgent"), "{}", finished.stderr);
}
