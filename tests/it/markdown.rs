//! `homeostat import markdown`.

use serde_json::{Value, json};

use crate::support::*;

const IMPORT: &str = "import markdown REQUIREMENTS.md";
const METRICS: &str = "/non_functional/homeostasis/target_state/metrics";
const SHOP: &str = "\
# The shop

## Contents

- REQ-CART-004: Baskets

### REQ-CART-004: Baskets last

**Priority**: Critical
**Status**: In progress

The shop shall keep a basket for its owner.

**Acceptance Criteria**:
- [ ] AC-1: A basket outlives a logout
- Given a basket, when it is paid, then it is empty

## Speed

| ID | Requirement | Priority |
|---|---|---|
| NFR-3.2 | The checkout shall keep p95 latency below 300 ms over 10 minutes. | Must |
| NFR-3.3 | The checkout shall keep latency between 100 and 300 ms. | Could |

## Accounts

- [x] **FR-1**: A buyer can sign in with a link
- ~~FR-2: A buyer can sign in by fax~~
- Receipts shall be in colour.

## Out of scope

- FR-9: Gift cards

## Traceability

| Requirement | Phase |
|---|---|
| FR-1 | 2 |
";

fn holding(text: &str) -> Workspace {
    let workspace = Workspace::new();
    workspace.write("REQUIREMENTS.md", text);
    workspace
}

fn imported(text: &str) -> Workspace {
    let workspace = holding(text);
    workspace.ok(IMPORT);
    workspace
}

/// The named fields of each entry of a list, with spaces between them.
fn listed(list: &Value, fields: &[&str]) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
    list.as_array()
        .unwrap()
        .iter()
        .map(|it| Vec::from_iter(fields.iter().map(|name| text(&it[name]))).join(" "))
        .collect()
}

fn again(workspace: &Workspace, text: &str) -> Value {
    workspace.write("REQUIREMENTS.md", text).json(IMPORT)
}

fn shown(workspace: &Workspace, name: &str) -> Value {
    workspace.json(&format!("req show {name}"))
}

fn kiro(requirements: &[(&str, &str)]) -> String {
    let section = |(number, (title, sentence))| {
        format!("### Requirement {number}: {title}\n\n#### Acceptance Criteria\n\n1. {sentence}\n\n")
    };
    (1..).zip(requirements.iter().copied()).map(section).collect()
}

#[test]
fn headings_rows_and_items_become_requirements_that_pass_check() {
    let workspace = holding(SHOP);
    let report = workspace.json(IMPORT);
    assert_eq!(
        listed(&report["imported"], &["line", "old_key", "key", "metrics"]),
        [
            "7 REQ-CART-004 REQ-F-CART-004 []",
            "22 NFR-3.2 REQ-NFR-GEN-001 [\"checkout_latency_p95\"]",
            "23 NFR-3.3 REQ-F-GEN-002 []",
            "27 FR-1 REQ-F-GEN-001 []",
        ]
    );
    assert_eq!(listed(&report["skipped"], &["file", "line"]), ["REQUIREMENTS.md 29", "REQUIREMENTS.md 33"]);
    let unread = report["imported"][2]["not_carried_over"][0].as_str().unwrap();
    assert!(unread.starts_with("REQUIREMENTS.md:23: ") && unread.contains("is not monitored"), "{unread}");
    assert_eq!(workspace.json("check")["errors"], 0);

    let cart = shown(&workspace, "req-cart-004");
    assert_eq!(
        json!(["title", "priority", "status", "aliases", "description"].map(|it| &cart[it])),
        json!(["Baskets last", "critical", "draft", ["REQ-CART-004"], "The shop shall keep a basket for its owner.\n"])
    );
    assert_eq!(cart["acceptance_criteria"][0]["criterion"], "A basket outlives a logout");
    assert_eq!(cart["acceptance_criteria"][1]["test_scenario"], "Given a basket\nWhen it is paid\nThen it is empty\n");
    let speed = shown(&workspace, "NFR-3.2");
    assert_eq!(
        (&speed["priority"], &speed.pointer(METRICS).unwrap()[0]["threshold"]["value"]),
        (&json!("high"), &json!(300))
    );
}

#[test]
fn a_file_reads_the_same_however_it_is_saved() {
    let expected = holding(SHOP).json(IMPORT);
    let windows = format!("\u{feff}{}", SHOP.replace('\n', "\r\n"));
    let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in
        [windows.as_bytes(), &utf16, SHOP.replace("\n- ", "\n*\t").as_bytes(), SHOP.replace('\n', "\r").as_bytes()]
    {
        assert_eq!(Workspace::new().write("REQUIREMENTS.md", bytes).json(IMPORT), expected);
    }
}

#[test]
fn keys_are_found_in_each_layout_and_other_numbers_are_not() {
    for (text, expected) in [
        (
            "**FR-1** Buyers pay\n**FR-2**: Sellers ship\nas FR-1 says",
            &["FR-1 Buyers pay", "FR-2 Sellers ship as FR-1 says"][..],
        ),
        ("## 3.1 Refunds (REQ-PAY-2)\n\nMoney goes back.", &["REQ-PAY-2 Refunds"]),
        ("### EARS-001 [MUST] — Ubiquitous\n> The till shall open.", &["EARS-001 The till shall open"]),
        ("### NFR-1 Looks\n- NFR-1.1 Blue\n- NFR-1.2 Round", &["NFR-1.1 Blue", "NFR-1.2 Round"]),
        ("### FR-1 Pay\nAcceptance criteria:\n- FR-1.1 By card", &["FR-1 Pay"]),
        ("- AUTH-01: Sign in\n- SHA-256: hashes\n- M1: Beta\n- M2: Launch\n- FR-4 needs AUTH-01", &["AUTH-01 Sign in"]),
        (
            "| # | Id | Name | Text |\n|-|-|-|-|\n| 1 | G1 | Money | Sums must be whole |\n| 2 | G2 | Time | UTC |",
            &["G1 Money", "G2 Time"],
        ),
        ("- FR-1: Old\n  Status: Withdrawn\n- FR-2: New\n```\n- FR-3: Code\n```", &["FR-2 New"]),
        ("---\ntitle: FR-9\n---\n# Shop\n\n---\n### FR-1: Pay\n\n---\n### FR-2: Ship", &["FR-1 Pay", "FR-2 Ship"]),
        ("---\n### FR-1: Pay\n\n---\n### FR-2: Ship", &["FR-1 Pay", "FR-2 Ship"]),
        ("# Needs\n\n- The till shall open.\n- A remark", &["null The till shall open"]),
    ] {
        assert_eq!(listed(&holding(text).json(IMPORT)["imported"], &["old_key", "title"]), expected, "{text}");
    }
}

#[test]
fn a_key_of_our_own_form_stays_and_no_new_key_is_an_old_one() {
    let workspace = imported(
        "- REQ-F-PAY-007: Pay by card\n- REQ-NFR-SEC-001: Passwords are hashed\n- NFR-SEC-1: The gate shall keep p95 latency below 1 second.",
    );
    let keys = |workspace: &Workspace| listed(&workspace.json("req list")["requirements"], &["id", "aliases"]);
    assert_eq!(
        keys(&workspace),
        ["REQ-F-PAY-007 []", "REQ-F-SEC-001 [\"REQ-NFR-SEC-001\"]", "REQ-NFR-SEC-002 [\"NFR-SEC-1\"]"]
    );
    workspace.write(".ai-workspace/requirements/REQ-F-OWN-001.yml", "id: REQ-F-OWN-001\naliases: [FR-5]");
    let report = again(&workspace, "- FR-5: Mine already");
    assert_eq!(listed(&report["imported"], &["key", "outcome"]), ["REQ-F-OWN-001 left"]);
}

#[test]
fn importing_again_changes_only_what_the_source_has() {
    let workspace = imported(SHOP);
    let before = workspace.snapshot();
    assert_eq!(workspace.ok(IMPORT).lines().last(), Some("4 unchanged, 2 skipped."));
    workspace.write("docs/.keep", "");
    assert!(workspace.run_in("docs", "import markdown ../REQUIREMENTS.md").stdout.contains("4 unchanged"));
    std::fs::remove_dir_all(workspace.path("docs")).unwrap();
    assert!(workspace.snapshot() == before);

    let progressed = SHOP.replace("- [ ]", "- [x]").replace("In progress", "Done").replace("basket for", "basket\nfor");
    let changed = progressed
        .replace("below 300", "below 250")
        .replace("- [x] **FR-1**: A buyer can sign in with a link", "- FR-3: A buyer can leave");
    let report = again(&workspace, &changed);
    assert_eq!(
        listed(&report["imported"], &["key", "outcome"]),
        ["REQ-F-CART-004 unchanged", "REQ-NFR-GEN-001 updated", "REQ-F-GEN-002 unchanged", "REQ-F-GEN-003 created"]
    );
    assert_eq!(listed(&report["vanished"], &["key", "old_key"]), ["REQ-F-GEN-001 FR-1"]);
    let speed = shown(&workspace, "NFR-3.2");
    assert_eq!(
        (&speed["version"], &speed.pointer(METRICS).unwrap()[0]["threshold"]["value"]),
        (&json!(2), &json!(250))
    );
    assert_eq!(shown(&workspace, "FR-1")["status"], "draft");
}

#[test]
fn a_persons_edits_outlast_the_sources() {
    let workspace = imported(SHOP);
    let file = ".ai-workspace/requirements/non-functional/REQ-NFR-GEN-001.yml";
    let metric = "non_functional.homeostasis.target_state.metrics[0]";
    workspace.ok(&format!(
        "req refine NFR-3.2 --comment Mine --set status=approved --set title=Quick --set {metric}.telemetry.select=pay_seconds \
         --set 'acceptance_criteria+={{criterion: Also on Sundays}}' --set validated_by.production=true"
    ));
    workspace.write(file, workspace.read(file) + "# My remark\n");
    let report = again(&workspace, &SHOP.replace("below 300", "below 250"));
    let speed = workspace.yaml(file);
    let first = &speed.pointer(METRICS).unwrap()[0];
    assert_eq!(
        json!([
            speed["title"],
            speed["status"],
            speed["version"],
            first["threshold"]["value"],
            first["telemetry"]["select"]
        ]),
        json!(["Quick", "approved", 3, 250, "pay_seconds"])
    );
    assert_eq!(
        listed(&speed["acceptance_criteria"], &["criterion"]),
        ["Also on Sundays", "The checkout shall keep p95 latency below 250 ms over 10 minutes."]
    );
    assert!(workspace.read(file).contains("# My remark") && speed["validated_by"]["production"] == false);
    assert!(report["imported"][1]["not_carried_over"][0].as_str().unwrap().starts_with("`title` has changed both"));

    workspace.ok(&format!("req refine NFR-3.2 --comment Mine --set {metric}.threshold.value=200"));
    for _ in 0..2 {
        let report = again(&workspace, &SHOP.replace("below 300", "below 220"));
        assert!(
            report["imported"][1]["not_carried_over"].to_string().contains("threshold` has changed both"),
            "{report}"
        );
        let speed = workspace.yaml(file);
        assert_eq!(
            (&speed["version"], &speed.pointer(METRICS).unwrap()[0]["threshold"]["value"]),
            (&json!(5), &json!(200))
        );
    }
}

#[test]
fn a_limit_may_come_and_go_under_one_key() {
    let workspace = imported("- NFR-1: The checkout shall be quick.");
    again(&workspace, "- NFR-1: The checkout shall keep p95 latency below 300 ms.");
    assert!(workspace.ok("explain REQ-F-GEN-001 --offline").contains("tagged REQ-F-GEN-001 or NFR-1"));
    let report = again(&workspace, "- NFR-1: The checkout shall be very quick.");
    assert!(
        report["imported"][0]["not_carried_over"].to_string().contains("no longer has `metrics[checkout_latency_p95]`"),
        "{report}"
    );
    assert_eq!(workspace.json("check")["errors"], 0);
}

#[test]
fn a_target_in_a_column_or_a_lead_in_is_read_with_what_it_belongs_to() {
    let workspace = imported(
        "## Requirements\n\n| ID | Requirement | Target |\n|-|-|-|\n| NFR-1 | Search p95 latency | < 200 ms |\n\n\
         - FR-1: The till shall:\n  - open\n  - close\n\n## Goals\n\n- Churn < 5%",
    );
    let search = shown(&workspace, "NFR-1");
    assert_eq!(
        search.pointer(METRICS).unwrap()[0]["threshold"],
        json!({"operator": "<", "value": 200, "unit": "milliseconds"})
    );
    assert_eq!(shown(&workspace, "FR-1")["acceptance_criteria"][0]["criterion"], "The till shall: open; close");
    assert_eq!(listed(&workspace.json(IMPORT)["skipped"], &["line"]), ["13"]);
}

#[test]
fn two_limits_of_one_name_are_two_metrics() {
    let sentence = |event: &str, limit: u32| format!("WHEN {event}, the shop SHALL respond within {limit} seconds");
    let text = format!("### FR-1: Speed\n1. {}\n2. {}", sentence("a buyer searches", 1), sentence("a buyer pays", 3));
    let workspace = imported(&text);
    let file = shown(&workspace, "FR-1");
    let metrics = file.pointer(METRICS).unwrap();
    assert_eq!((&metrics[0]["threshold"]["value"], &metrics[1]["threshold"]["value"]), (&json!(1), &json!(3)));
    assert_eq!(metrics[1]["name"], format!("pays_{}", metrics[0]["name"].as_str().unwrap()));
}

#[test]
fn kiro_numbers_follow_their_requirements_when_they_shift() {
    let spec = ".kiro/specs/photo-upload/requirements.md";
    let [pick, crop, share] = [
        ("Pick", "WHEN a user picks a photo THEN the app SHALL show it"),
        ("Crop", "WHEN a user drags a corner THEN the app SHALL cut the edge off"),
        ("Share", "WHEN a user taps the arrow THEN the app SHALL send a link"),
    ];
    let workspace = Workspace::new();
    let import =
        |requirements: &[_]| workspace.write(spec, kiro(requirements)).json(&format!("import markdown {spec}"));
    let aliases = || listed(&workspace.json("req list")["requirements"], &["id", "title", "aliases"]);
    import(&[pick, share]);
    import(&[pick, crop, share]);
    assert_eq!(
        aliases(),
        [
            "REQ-F-PHOTO-UPLOAD-001 Pick [\"PHOTO-UPLOAD-1\"]",
            "REQ-F-PHOTO-UPLOAD-002 Share [\"PHOTO-UPLOAD-3\"]",
            "REQ-F-PHOTO-UPLOAD-003 Crop [\"PHOTO-UPLOAD-2\"]",
        ]
    );
    for _ in 0..2 {
        assert_eq!(listed(&import(&[crop, share])["vanished"], &["key"]), ["REQ-F-PHOTO-UPLOAD-001"]);
    }
    assert_eq!(aliases()[0], "REQ-F-PHOTO-UPLOAD-001 Pick []");

    workspace.write(".kiro/specs/photo-upload/tasks.md", "- [ ] 1. Draw handles\n  - _Requirements: 1.1_");
    workspace.write("crop.test.ts", "// Feature: photo-upload, Property 1: Edges\n// **Validates: Requirements 1.1**");
    let row = workspace.json("req trace --offline")["requirements"][2].take();
    assert_eq!(
        json!([row["tasks"], row["tests"]]),
        json!([[".kiro/specs/photo-upload/tasks.md:2"], ["crop.test.ts:2"]])
    );
}

#[test]
fn one_key_in_two_files_is_two_requirements_unless_it_is_a_copy_or_has_moved() {
    let workspace = Workspace::new();
    let pay = "- FR-1: A buyer can pay by card";
    workspace.write("pay.md", pay).write("copy.md", pay).write("ship.md", "- FR-1: A seller can print a label");
    for _ in 0..2 {
        let report = workspace.json("import markdown pay.md copy.md ship.md pay.md");
        assert_eq!(listed(&report["imported"], &["key"]), ["REQ-F-PAY-001", "REQ-F-SHIP-001"]);
        assert_eq!(listed(&report["skipped"], &["reason"]), ["FR-1 is a copy of the one in pay.md"]);
    }
    assert_eq!(shown(&workspace, "SHIP-FR-1")["id"], "REQ-F-SHIP-001");
    std::fs::remove_file(workspace.path("pay.md")).unwrap();
    workspace.write("other.md", "- FR-1: Staff can void an order");
    assert_eq!(workspace.json("import markdown other.md")["imported"][0]["outcome"], "created");
    assert_eq!(
        listed(&workspace.json("import markdown copy.md")["imported"], &["key", "outcome"]),
        ["REQ-F-PAY-001 unchanged"]
    );
}

#[test]
fn a_requirement_without_a_key_is_known_by_its_words_and_an_archived_one_stays_so() {
    let workspace = imported("- The till shall print a receipt for each sale.\n- The door shall lock at night.");
    workspace.ok("req archive REQ-F-GEN-002 --comment Gone");
    let report =
        again(&workspace, "- The door shall lock at night.\n- The till shall print a receipt for each cash sale.");
    assert_eq!(listed(&report["imported"], &["key", "outcome"]), ["REQ-F-GEN-002 left", "REQ-F-GEN-001 updated"]);
}

#[test]
fn a_source_may_take_over_a_new_key_or_happen_to_use_it() {
    let outcomes = |text| listed(&again(&imported("- REQ-PAY-001: By card"), text)["imported"], &["key", "outcome"]);
    assert_eq!(outcomes("- REQ-F-PAY-001: By any card"), ["REQ-F-PAY-001 updated"]);
    assert_eq!(
        outcomes("- REQ-PAY-001: By card\n- REQ-F-PAY-001: In cash"),
        ["REQ-F-PAY-001 unchanged", "REQ-F-PAY-002 created"]
    );
}

#[test]
fn a_full_domain_goes_on_in_the_next() {
    let workspace = Workspace::new();
    workspace.write("nfr/REQ-F-GEN-998.yml", "id: REQ-F-GEN-998").write("REQUIREMENTS.md", "- FR-1: Pay\n- FR-2: Ship");
    assert_eq!(listed(&workspace.json(IMPORT)["imported"], &["key"]), ["REQ-F-GEN-999", "REQ-F-GEN2-001"]);
}

#[test]
fn what_is_refused_or_tried_changes_nothing() {
    holding("# Notes\n\n- Buy milk").refuses(IMPORT, "REQUIREMENTS.md:3: \"Buy milk\" has no");
    holding(&format!("- FR-1: {}", "word ".repeat(50_000))).refuses(IMPORT, "FR-1 is too long");
    holding(SHOP).refuses("import markdown REQUIREMENTS.md none.md", "none.md");
    holding(SHOP).refuses(&format!("{IMPORT} --domain x"), "is not a domain");
    holding(SHOP).write("nfr/REQ-F-GEN-001.yml", "id: [").refuses(IMPORT, "REQ-F-GEN-001.yml can't be read");
    let workspace = holding(SHOP);
    assert!(workspace.ok(&format!("{IMPORT} --dry-run")).ends_with("4 created, 2 skipped."));
    assert_eq!(workspace.list(""), ["REQUIREMENTS.md"]);
}

#[test]
fn what_is_not_read_is_named() {
    for (rest, expected) in [
        ("```json\n{}\n\n### FR-2: Ship", "6 FR-2 is in code or HTML"),
        ("<details>\n- FR-2: Ship\n</details>", "4 FR-2 is in code or HTML"),
        ("### FR-2 shipping", "3 FR-2 is in code or HTML, or only mentioned"),
        (
            "### Requirement 2\n**User Story:** Ship\n###\n Requirement 3\n\n**User Story:** Bill",
            "8 this user story has no",
        ),
        ("## Dependencies\n- The till shall use a database.", "4 \"The till shall use a database\" has no key"),
    ] {
        let report = holding(&format!("- FR-1: Pay\n\n{rest}")).json(IMPORT);
        let skipped = listed(&report["skipped"], &["line", "reason"]);
        assert!(skipped.len() == 1 && skipped[0].starts_with(expected), "{skipped:?}");
    }
}

#[test]
fn words_count_for_more_than_a_number_or_a_title() {
    let pay = "WHEN a buyer pays THEN the till SHALL charge the card";
    let ship = "WHEN a seller ships THEN the app SHALL print a label for the parcel";
    let edited = ship.replace("a label", "one label");
    let outcome = |before: &[_], after: &[_]| {
        listed(&again(&imported(&kiro(before)), &kiro(after))["imported"], &["key"])
            .join(" ")
            .replace("REQ-F-GEN-00", "")
    };
    assert_eq!(outcome(&[("Paying", pay), ("Labels", ship)], &[("Label", &edited)]), "2");
    assert_eq!(outcome(&[("Speed", pay), ("Speed", ship)], &[("Speed", &edited), ("Speed", pay)]), "2 1");
    assert_eq!(outcome(&[("Speed", pay)], &[("Till speed", pay), ("Speed", ship)]), "1 2");

    let limit = |key: &str, what: &str| format!("- {key}: The {what} of the shop shall keep p95 latency below 300 ms.");
    let report = again(&imported(&limit("NFR-1", "search")), &limit("NFR-2", "basket"));
    assert_eq!(listed(&report["vanished"], &["old_key"]), ["NFR-1"]);
}

#[test]
fn a_number_that_is_used_again_is_pointed_out_or_starts_anew() {
    let [old, new] = ["- FR-1: Pay\n- FR-2: Send a fax", "- FR-1: Pay\n- FR-2: Print labels"];
    let report = again(&imported(old), new);
    assert!(report["imported"][1]["not_carried_over"][0].as_str().unwrap().starts_with("it was \"Send a fax\""));
    let workspace = imported(old);
    workspace.ok("req archive FR-2 --comment Gone");
    for outcome in ["created", "unchanged"] {
        let report = again(&workspace, new);
        assert_eq!(listed(&report["imported"], &["key", "outcome"])[1], format!("REQ-F-GEN-003 {outcome}"));
    }
    assert_eq!(shown(&workspace, "FR-2")["title"], "Print labels");
}

#[test]
fn a_metric_that_an_import_takes_away_is_named() {
    let errors = "### NFR-1: Speed\n- The search shall keep error rate below 1%.\n";
    let workspace = imported(&format!("{errors}- The search shall keep p95 latency below 300 ms."));
    let report = again(&workspace, errors);
    assert_eq!(report["imported"][0]["not_carried_over"], json!(["`search_latency_p95` is no longer measured"]));
}
