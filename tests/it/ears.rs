//! `homeostat ears`.

use std::path::Path;

use homeostat::requirement::ears::Review;
use serde_json::{Value, json};

use crate::support::*;

const SCENARIO: &str = "\n\nGiven a basket\nWhen it is paid\nThen an order exists\n";

/// Each requirement as `line type|system|action`.
fn read(text: &str) -> Vec<String> {
    let found = Review::of_markdown(Path::new("a.md"), text).requirements;
    found
        .iter()
        .map(|it| {
            format!("{} {}|{}|{}", it.line, it.statement.pattern.name(), it.statement.system, it.statement.action)
        })
        .collect()
}

fn issues(text: &str) -> Vec<String> {
    Review::of_markdown(Path::new("a.md"), text).issues.iter().map(|it| format!("{} {}", it.line, it.code)).collect()
}

#[test]
fn each_pattern_in_any_letter_case_and_wrapped_anywhere() {
    for (sentence, expected) in [
        ("The Billing API shall sign each invoice.", "ubiquitous|Billing API|sign each invoice"),
        (
            "Operators shall see v1.2 of the page, e.g. on a phone.",
            "ubiquitous|Operators|see v1.2 of the page, e.g. on a phone",
        ),
        ("When a card, a voucher or cash is given, the till shall open.", "event_driven|till|open"),
        ("When the user pays the bill the till shall open", "event_driven|till|open"),
        ("When the user pays then the till shall open.", "event_driven|till|open"),
        ("While 1,000 users wait, the queue shall hold its order.", "state_driven|queue|hold its order"),
        ("Where gift cards are on, checkout shall take a code.", "optional|checkout|take a code"),
        ("The logger shall not write a card number.", "unwanted|logger|write a card number"),
        ("The mailer shall notify the buyer.", "ubiquitous|mailer|notify the buyer"),
        ("If the disk is full, then the store shall refuse writes.", "unwanted|store|refuse writes"),
        ("If the disk is full, the store shall not lose data.", "unwanted|store|lose data"),
        ("While a sale is on, when a basket opens, the shop shall cut prices.", "complex|shop|cut prices"),
        ("Where MFA is on, if a code is wrong, then the gate shall lock.", "complex|gate|lock"),
        ("When a test runs, the mailer shall not send.", "complex|mailer|send"),
        ("When it rains, the roof, which is new, shall shut.", "event_driven|roof|shut"),
        ("No user shall see the data of another.", "unwanted|user|see the data of another"),
        ("The pump, while it is dry, shall stay off.", "state_driven|pump|stay off"),
    ] {
        for change in [str::to_owned, str::to_uppercase, str::to_lowercase] {
            let sentence = change(sentence);
            let (kind, parts) = expected.split_once('|').unwrap();
            let expected = [format!("1 {kind}|{}", change(parts))];
            assert_eq!(read(&sentence), expected);
            for (space, _) in sentence.match_indices(' ') {
                let wrapped = format!("- {}\n  {}", &sentence[..space], &sentence[space + 1..]);
                assert_eq!(read(&wrapped), expected, "{wrapped}");
            }
        }
    }
}

#[test]
fn sentences_are_found_wherever_markdown_puts_them() {
    let text = "\
# The shop

An overview. The shop **shall** open
at nine. The till shall
print `a SHALL b`.

1. REQ-7: The door SHALL lock
2. [ ] **EARS-2** WHEN it rains, the roof shall close

> The fan shall run
> WHILE it is hot, the vent shall open
> the lamp shall glow

| Id | Text |
|---|---|
| 9 | The bell shall ring |

```
The fence shall be skipped.
```
~~~text
The tilde shall be skipped.
~~~
<!-- The comment shall be skipped. -->

~~The old one shall be skipped.~~

- GIVEN a shop
  WHEN it opens
  THEN the light shall be on
";
    let expected = [
        "3 ubiquitous|shop|open at nine",
        "4 ubiquitous|till|print `a SHALL b`",
        "7 ubiquitous|door|lock",
        "8 event_driven|roof|close",
        "10 ubiquitous|fan|run",
        "11 state_driven|vent|open",
        "12 ubiquitous|lamp|glow",
        "16 ubiquitous|bell|ring",
    ];
    assert_eq!(read(text), expected);
    assert_eq!(read(&text.replace('\n', "\r\n")), expected);
    assert_eq!(issues(text), [""; 0]);
}

#[test]
fn lists_labels_and_quotations_do_not_mislead() {
    for (text, expected) in [
        (
            "When it rains, the roof shall:\n\n- shut\n- lock\n\nDone.",
            &["3 event_driven|roof|shut", "4 event_driven|roof|lock"][..],
        ),
        ("NFR_01 When it rains, the roof shall shut", &["1 event_driven|roof|shut"]),
        ("(R3) <b>The roof</b> shall not only shut but lock", &["1 ubiquitous|roof|not only shut but lock"]),
        ("The page shall ask \"Sure? It is final.\" first.", &["1 ubiquitous|page|ask \"Sure? It is final.\" first"]),
        (
            "The job shall wait 5 min. Users shall be told.",
            &["1 ubiquitous|job|wait 5 min", "1 ubiquitous|Users|be told"],
        ),
        ("WHEN 雨が降る THEN 屋根は窓を閉じる SHALL", &["1 event_driven|屋根|窓を閉じる"]),
        ("WHEN it loads THEN /find?... SHALL list all", &["1 event_driven|/find?...|list all"]),
        ("---\nnote: The header shall not count\n---\nRequirements use the word SHALL.", &[]),
    ] {
        assert_eq!(read(text), expected);
        assert!(issues(text).iter().all(|issue| issue.starts_with("1 no-")), "{text}");
    }
}

#[test]
fn each_issue_has_its_line() {
    for (text, expected) in [
        ("The shop shall respond\nquickly, and be user-friendly.", &["2 vague", "2 vague"][..]),
        ("The shop shall show \"Try again soon\" and run `fast`.", &[]),
        ("The shop shall open.\n\nIt should close too.", &["3 not-ears"]),
        ("The shop shall open and\nshall close.", &["2 compound"]),
        ("After nine, the shop shall open.", &["1 pattern"]),
        ("The shop shall open.\n\nWHEN it rains SHALL close.", &["3 incomplete"]),
        ("The shop shall open.\n\nThe roof SHALL.", &["3 incomplete"]),
        ("The shop shall [response].", &["1 placeholder"]),
        ("The shop shall not close.", &["1 no-requirement"]),
    ] {
        assert_eq!(issues(&format!("{text}{SCENARIO}")), expected, "{text}");
    }
}

#[test]
fn acceptance_criteria_need_all_three_steps() {
    for (text, is_whole) in [
        ("Given a shop, when it opens, then the light is on.", true),
        ("- **Given** a shop\n- **When** it opens\n- **And** it is dark\n- **Then** the light is on", true),
        ("Scenario: Morning\nGiven a shop.\nWhen it opens.\nThen the light is on.", true),
        ("```gherkin\nScenario: Morning\n  Given a shop\n  When it opens\n  Then the light is on\n```", true),
        ("```\nGiven a shop\nWhen it opens\nThen the light is on\n```", false),
        ("Given a shop\nWhen it opens", false),
        ("Given the budget, we cut scope. When we have time we will then revisit it.", false),
        ("Staff are given a key when they start, and then a badge.", false),
    ] {
        assert_eq!(issues(&format!("The shop shall open.\n\n{text}")).is_empty(), is_whole, "{text}");
    }
}

#[test]
fn sentences_and_checkboxes_are_criteria_under_that_name() {
    for (text, has_criteria) in [
        ("### Requirement 1\n\n#### Acceptance Criteria\n\n1. WHEN it rains THEN the roof SHALL close", true),
        ("**Trigger:** Rain\n**Acceptance Criteria:**\n- [ ] The floor stays dry", true),
        ("- [ ] AC-001.1: The floor stays dry", true),
        ("Acceptance criteria: the roof shall close.", true),
        ("## Acceptance Criteria\n\n## Tasks\n\n- [ ] Buy a roof\n- The roof shall close", false),
        ("**Acceptance Criteria:**\n\n**Tasks:**\n- [ ] Buy a roof", false),
        ("## Acceptance Criteria\n\n- It works\n- [ ]", false),
        ("Acceptance criteria come later.\n\n- [ ] Buy a roof", false),
    ] {
        let expected = if has_criteria { &[][..] } else { &["1 no-acceptance-criteria"] };
        assert_eq!(issues(&format!("The shop shall open.\n\n{text}")), expected, "{text}");
    }
    assert_eq!(issues("The shop shall open.\n\n- [ ] AC-1: TBD"), ["3 placeholder"]);
}

#[test]
fn a_requirement_about_todos_is_no_placeholder() {
    for (text, is_placeholder) in [
        ("WHEN a user adds a TODO, the app SHALL save the TODO.", false),
        ("The linter SHALL report TODO, FIXME and TBD comments.", false),
        ("TODO items SHALL be listed by date.", false),
        ("The board SHALL show cards that are marked TBD.", false),
        ("The linter SHALL find TODO comments.", false),
        ("The app SHALL TODO.", true),
        ("The app SHALL answer within TODO ms.", true),
        ("The app SHALL keep a TBD number of files.", true),
        ("The app SHALL log TODO: what?", true),
        ("WHEN TODO, the app SHALL stop.", true),
    ] {
        assert_eq!(issues(&format!("{text}{SCENARIO}")).contains(&"1 placeholder".into()), is_placeholder, "{text}");
    }
}

#[test]
fn strict_asks_for_three_events_a_prohibition_and_a_scenario() {
    let workspace = Workspace::new();
    let events =
        "## Acceptance Criteria\n\n- WHEN it rains, the roof SHALL close.\n- WHEN it is dark, the lamp SHALL glow.\n";
    let codes = |text: &str, flag: &str| {
        let finished = workspace.write("a.md", text).typed(&format!("ears check a.md {flag} --format json"));
        json!([
            finished.code,
            Vec::from_iter(finished.json()["issues"].as_array().unwrap().iter().map(|it| &it["code"]))
        ])
    };
    assert_eq!(codes(events, ""), json!([0, []]));
    assert_eq!(codes(events, "--strict"), json!([1, ["few-events", "no-constraint", "no-scenario"]]));
    let whole = format!("{events}- WHEN it is hot, the fan SHALL run.\n- The door SHALL NOT lock.{SCENARIO}");
    assert_eq!(codes(&whole, "--strict"), json!([0, []]));
}

#[test]
fn the_decision_is_the_exit_code() {
    let workspace = Workspace::new();
    workspace
        .write("good.md", format!("\u{feff}WHEN it rains, the roof SHALL close soon.{SCENARIO}"))
        .write("bad.md", "The roof is red.");
    let good = workspace.typed("ears check good.md --format json");
    let report = good.json();
    let fields = [
        "decision",
        "has_ubiquitous",
        "has_event_driven",
        "has_constraints",
        "has_acceptance_criteria",
        "requirement_count",
    ];
    assert_eq!((good.code, json!(fields.map(|it| &report[it]))), (0, json!(["PASS", true, true, false, true, 1])));
    let first = &report["requirements"][0];
    assert_eq!(
        json!(["type", "system", "action", "line", "trigger"].map(|it| &first[it])),
        json!(["event_driven", "roof", "close soon", 1, "it rains"])
    );
    assert_eq!(workspace.typed("ears check good.md --strict").code, 1);
    let both = workspace.typed("ears check good.md bad.md");
    assert!(
        both.code == 1 && both.stdout.contains("PASS: good.md") && both.stdout.ends_with("REVISE: bad.md\n"),
        "{}",
        both.stdout
    );
    assert_eq!(workspace.json("ears check bad.md")["feedback"].as_array().unwrap().len(), 2);
    workspace.refuses("ears check none.md", "none.md");
}

#[test]
fn a_requirement_file_is_read_with_its_own_lines() {
    let file = "id: REQ-F-A-001\n# The comment shall be skipped.\ndescription: >\n  An overview.\n  The shop shall open\n  promptly.\n\
        acceptance_criteria:\n  - criterion: \"WHEN it rains, the roof\n      SHALL close\"\n    test_scenario: |\n      Given a roof\n      When it rains\n      Then it shuts\n";
    let report = Workspace::new().write("a.yml", file).json("ears check a.yml");
    let lines =
        |list: &Value| list.as_array().unwrap().iter().map(|it| it["line"].as_u64().unwrap()).collect::<Vec<_>>();
    assert_eq!(
        (&report["decision"], lines(&report["requirements"]), lines(&report["issues"])),
        (&json!("PASS"), vec![5, 8], vec![6])
    );
}

#[test]
fn the_template_shows_every_pattern_and_does_not_pass_untouched() {
    let workspace = Workspace::new();
    let template = workspace.ok("ears template");
    let report = workspace.write("spec.md", &template).json("ears check spec.md");
    assert_eq!((&report["decision"], &report["requirement_count"]), (&json!("REVISE"), &json!(8)));
    let filled = template.replace(['[', ']'], "");
    assert_eq!(workspace.write("spec.md", filled).json("ears check spec.md --strict")["issues"], json!([]));
}
