//! The workflow's gates and checks. A script stands in for the test runner; the interop suite has a real one.

use homeostat::telemetry::Time;
use serde_json::{Value, json};

use crate::support::*;

const SPEC: &str = "### EARS-001 [MUST] — Event-Driven\n> When a cart is priced, the shop shall reuse\n> known prices.\n\n- [ ] AC-001.1: One lookup\n";
const JOURNEY: &str = "### Journey 1: Paying\n**Persona:** Shopper\n\n| Step | Action | Touchpoint | Expected Outcome | Req Refs |\n|--|--|--|--|--|\n| 1 | Pay | Web | A total | EARS-001 |\n\n- Step 1 → No price → An error (EARS-001)\n";
const DESIGN: &str = "### Prices\n**Responsibility:** Prices\n\n| ID | Type | Property | Test Strategy | Reqs |\n|--|--|--|--|--|\n| CP-001 | INVARIANT | One lookup | Count | EARS-001 |\n";
const TESTS: &str = "| Test | Properties |\n|--|--|\n| `tests/a.py::one` | CP-001 |\n| `tests/a.py::two` | CP-001 |\n";
const TASKS: &str = "- [R] TASK-001: Cache\n  - Tests: `tests/a.py::one`\n  - Reqs: EARS-001\n  - Files: `src/a.py`\n- [R] TASK-002: Use it\n  - Tests: `tests/a.py::two`\n  - Reqs: EARS-001\n  - Depends on: TASK-001\n  - Files: `src/b`\n";
const ARTIFACTS: [(&str, &str); 5] = [
    ("01-ears-spec.md", SPEC),
    ("02-customer-journey.md", JOURNEY),
    ("03-design-doc.md", DESIGN),
    ("04-tests.md", TESTS),
    ("05-tasks.md", TASKS),
];
const RED: [&str; 2] = ["<failure/>"; 2];

struct Flow {
    workspace: Workspace,
    id: String,
}

impl Flow {
    fn start(arguments: &str, settings: &str) -> Self {
        let workspace = Workspace::holding(&file(&[metric("load < 9 x", "telemetry: {window: 10s}")], ""));
        workspace.write(
            "homeostat.yml",
            format!(
                "listen: '127.0.0.1:1'\nworkflow: {{test_command: 'cp .results.xml {{junit}}', ok_for: 1m, {settings}}}"
            ),
        );
        for name in ["tests/a.py", "src/a.py", "src/b/c.py"] {
            workspace.write(name, "code");
        }
        workspace.write(".results.xml", "<testsuite/>");
        let flow = Self { id: workspace.ok(&format!("workflow start {arguments}")), workspace };
        flow.tests_give(RED);
        flow
    }

    /// With so many phases approved.
    fn after(count: usize, arguments: &str) -> Self {
        let flow = Self::start(&format!("'Speed up EARS-009, TODO: soon' {arguments}"), "");
        for (index, (name, text)) in ARTIFACTS.into_iter().enumerate().take(count) {
            flow.tests_give(if index < 4 { RED } else { [""; 2] }).write(name, text).run("approve");
        }
        flow
    }

    fn path(&self, name: &str) -> String {
        format!(".ai-workspace/workflows/{}/{name}", self.id)
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) -> &Self {
        self.workspace.write(&self.path(name), text);
        self
    }

    fn read(&self, name: &str) -> String {
        self.workspace.read(&self.path(name))
    }

    fn tests_give(&self, [one, two]: [&str; 2]) -> &Self {
        let case = |name, inside| {
            if inside == "absent" {
                String::new()
            } else {
                format!("<testcase classname='tests.a' name='{name}'>{inside}</testcase>")
            }
        };
        self.workspace
            .write(".results.xml", format!("<testsuite>{}{}</testsuite>", case("one", one), case("two", two)));
        self
    }

    fn run(&self, command: &str) -> Value {
        let (verb, more) = command.split_once(' ').unwrap_or((command, ""));
        self.workspace.json(&format!("workflow {verb} {} {more}", self.id))
    }

    fn place(&self, command: &str) -> String {
        let status = self.run(command);
        format!("{} {}", status["phase"].as_str().unwrap(), status["gate"].as_str().unwrap())
    }

    /// Each as `line code`, or as its code alone.
    fn findings(&self, severity: &str, command: &str) -> Vec<String> {
        let all = self.run(command)["findings"].take();
        let words = |it: &Value| format!("{} {}", it["line"], it["code"].as_str().unwrap()).replace("null ", "");
        all.as_array().unwrap().iter().filter(|it| it["severity"] == severity).map(words).collect()
    }

    fn errors(&self, command: &str) -> Vec<String> {
        self.findings("error", command)
    }

    /// Moves every decision into the past, and returns that time, so that a load test can follow it.
    fn backdate(&self) -> i64 {
        let mut state = serde_json::from_str::<Value>(&self.read("state.json")).unwrap();
        let then = 1_700_000_000;
        for decision in state["gate_decisions"].as_array_mut().unwrap() {
            decision["timestamp"] = json!(Time::from_secs(then));
        }
        self.write("state.json", state.to_string());
        then
    }

    fn allows(&self, arguments: &str) -> bool {
        let finished = self.workspace.run(&format!("workflow guard {arguments}"));
        assert!(
            finished.code == 0 || (finished.code == 2 && finished.stderr.contains("may not be written")),
            "{}",
            finished.stderr
        );
        finished.code == 0
    }
}

#[test]
fn no_untouched_scaffold_passes_and_each_holds_what_came_before() {
    let flow = Flow::after(0, "");
    let known = [
        "Speed up",
        "reuse known prices",
        "CP-001 | POSTCONDITION",
        "One lookup",
        "`tests/a.py::one`, `tests/a.py::two`",
    ];
    for (index, ((name, text), known)) in ARTIFACTS.into_iter().zip(known).enumerate() {
        assert!(flow.read(name).contains(known), "{}", flow.read(name));
        let errors = flow.tests_give(if index < 4 { RED } else { [""; 2] }).errors("approve");
        assert!(
            errors.iter().any(|it| it.ends_with("scaffold")) && !errors.iter().any(|it| it.ends_with("reference")),
            "{name}: {errors:?}"
        );
        assert_eq!(flow.workspace.run(&format!("workflow submit {}", flow.id)).code, 1);
        assert_eq!(flow.write(name, text).errors("submit"), [""; 0]);
        flow.run("approve");
    }
    assert_eq!(flow.run("approve")["status"], "completed");
    assert!(
        flow.read("04-uat-script.md")
            .contains("| 1 | At step 1: No price | An error (EARS-001); AC-001.1: One lookup | EARS-001 | ☐ |")
    );
    let matrix = flow.read("traceability-matrix.md");
    assert!(matrix.contains("| EARS-001 | STEP-001, STEP-002 | Prices | CP-001 | tests/a.py::one, tests/a.py::two | TASK-001, TASK-002 | Full |"), "{matrix}");
    assert!(
        matrix.contains("| TASK-002 | src/b | tests/a.py::two | CP-001 | Prices |")
            && flow.read("completion-report.md").contains("2 of 2")
    );
}

#[test]
fn each_alignment_check_trips_with_its_line() {
    let second = "\n### EARS-002 [MUST]\n> The shop shall log prices.\n- [ ] AC-002.1: A line\n";
    let flow = Flow::start("'a request'", "");
    let tries = |phase: usize, text: String| flow.write(ARTIFACTS[phase].0, text).errors("submit");
    assert_eq!(tries(0, SPEC.repeat(2).replacen("AC-001", "AC-007", 1)), ["5 numbering", "6 numbering"]);
    assert_eq!(["WONT", "BANANA"].map(|it| tries(0, SPEC.replace("MUST", it))), [["1 priority"]; 2]);
    assert_eq!(tries(0, SPEC.replace("shall", "might")), ["1 ears"]);
    flow.write(ARTIFACTS[0].0, SPEC.to_owned() + second).run("approve");
    assert_eq!(tries(1, JOURNEY.into()), ["7 requirement-without-step"]);
    assert_eq!(
        tries(1, format!("{JOURNEY}- Step 4 → Late → A line (EARS-002, EARS-003)\n")),
        ["9 broken-reference"; 2]
    );
    assert_eq!(
        tries(1, format!("{JOURNEY}- Step 1 → Late → A line (EARS-002)\n- Step 1 → Odd → Nothing\n")),
        ["10 orphan"]
    );
    flow.write(ARTIFACTS[1].0, format!("{JOURNEY}- Step 1 → Late → A line (EARS-002)\n")).run("approve");
    assert_eq!(tries(2, DESIGN.into()), ["7 requirement-without-property", "9 step-without-component"]);
    flow.write(ARTIFACTS[2].0, format!("{DESIGN}| CP-002 | SAFETY | A line | Read | EARS-002 |\n")).run("approve");
    assert_eq!(tries(3, TESTS.into()), ["7 property-without-test"]);
    flow.write(ARTIFACTS[3].0, TESTS.replacen("CP-001", "CP-002", 1)).run("approve");
    flow.tests_give([""; 2]);
    assert_eq!(tries(4, TASKS.replace("::two", "::one")), ["4 test-without-task"]);
    assert_eq!(
        tries(4, TASKS.replace("Cache\n", "Cache\n  - Depends on: TASK-002\n")),
        ["1 broken-reference", "6 broken-reference"]
    );
}

#[test]
fn new_tests_must_run_and_fail_and_an_old_report_counts_for_nothing() {
    let flow = Flow::after(3, "");
    flow.write("04-tests.md", TESTS);
    assert_eq!(flow.tests_give(["", "<skipped/>"]).errors("approve"), ["3 test-passes", "4 test-skipped"]);
    assert_eq!(flow.tests_give(["<error/>", "absent"]).errors("approve"), ["4 test-missing"]);
    assert_eq!(
        flow.tests_give(["", "<failure/>"]).errors("approve"),
        ["3 test-passes"],
        "only an approved failure counts"
    );
    flow.tests_give(RED).workspace.write("homeostat.yml", "workflow: {test_command: ['true'], junit: .results.xml}");
    assert_eq!(flow.errors("approve"), ["settings-changed", "test-command"]);
}

#[test]
fn tasks_take_their_marks_from_the_results_and_keep_the_rest() {
    let flow = Flow::after(4, "");
    let marks = |text: &str, results| {
        flow.write("05-tasks.md", format!("My note\n\n{text}").replace('\n', "\r\n")).tests_give(results).run("submit");
        let written = flow.read("05-tasks.md");
        assert!(written.starts_with("My note\r\n") && !written.replace("\r\n", "").contains('\n'));
        written.lines().filter_map(|line| line.strip_prefix("- [")?.chars().next()).collect::<String>()
    };
    assert_eq!(
        [RED, ["", "<skipped/>"], ["", "absent"], [""; 2]].map(|results| marks(TASKS, results)),
        ["RB", "GR", "GR", "✓✓"]
    );
    assert_eq!(marks(&TASKS.replace("one`", "one`, `::two`"), ["", "<failure/>"]), "YB");
    assert!(
        flow.read("05-tasks.md").contains("Status: YELLOW (1/2 tests pass)")
            && flow.read("05-tasks.md").contains("| BLOCKED | 1 | 50% |")
    );
}

#[test]
fn what_people_write_beside_the_results_is_kept() {
    let flow = Flow::after(3, "");
    flow.write("04-tests.md", TESTS).run("submit");
    let marked = flow.read("04-uat-script.md").replace('☐', "PASS") + "\nSigned off\n";
    flow.write("04-uat-script.md", &marked).run("submit");
    assert_eq!(flow.read("04-uat-script.md"), marked);
    flow.write(ARTIFACTS[1].0, JOURNEY.replace("Pay ", "Buy ")).run("submit");
    for _ in 0..3 {
        flow.run("approve");
    }
    let files = std::fs::read_dir(flow.workspace.path(&flow.path(""))).unwrap();
    assert!(files.flatten().any(|it| std::fs::read_to_string(it.path()).is_ok_and(|text| text == marked)));
    assert!(flow.read("04-uat-script.md").contains("| Buy |"));

    let blocked = TASKS.replace("Depends on: TASK-001", "Status: BLOCKED (depends on TASK-001) (ask ops)");
    flow.write("05-tasks.md", blocked).run("submit");
    let written = flow.read("05-tasks.md");
    let mine = "\nMeasured:\n\n| Run | ms |\n|--|--|\n| 1 | 3 |\n";
    assert!(
        written.contains("  - Depends on: TASK-001\n  - Status: BLOCKED (waits for TASK-001) (ask ops)\n"),
        "{written}"
    );
    flow.write("05-tasks.md", written.replace("  - Depends on: TASK-001\n", "") + mine).run("submit");
    let written = flow.read("05-tasks.md");
    assert!(written.contains("Status: RED (0/1 tests pass) (ask ops)") && written.ends_with(mine), "{written}");

    let tasks =
        TASKS.replace("Files: `src/a.py`", "Status: Done (by ops)\n  - Files: `src/a.py`,\n    `src/deleted.py`");
    flow.tests_give([""; 2]).write("05-tasks.md", tasks + "### Progress Summary\nSoon\n### Notes\n");
    assert_eq!(flow.findings("warning", "submit"), ["1 task-files"]);
    assert!(flow.read("05-tasks.md").contains("(1/1 tests pass) Done (by ops)\n") && flow.allows("src/deleted.py"));
    assert_eq!(flow.place("approve"), "validation waiting");
}

#[test]
fn markdown_as_people_write_it_reads_the_same() {
    let spec = "### **EARS-001** [Must]\n> When a cart is priced, the shop shall reuse\nknown prices.\n>\n> **Note:** See TASK-4821\n\n1. **AC-001.1** — One lookup\n";
    let journey = JOURNEY.replace("| Step |", "| # |").replace("- Step 1 →", "1. **Step 1** ->")
        + "\n| Pain | Mood |\n|--|--|\n| Slow | Sad |\n";
    let tests = format!("{TESTS}| `tests/a.py::one` | CP-001 |\n");
    let tasks = TASKS.replace("Files: `src/a.py`", "**Files:**\n    - `src/a.py` (the `price` function)");
    let plain = Flow::after(5, "");
    let flow = Flow::after(0, "");
    let texts = [spec.into(), journey, DESIGN.replace("INVARIANT", "**Invariant**"), tests, tasks];
    for (index, ((name, _), text)) in ARTIFACTS.into_iter().zip(texts).enumerate() {
        assert_eq!(
            flow.tests_give(if index < 4 { RED } else { [""; 2] }).write(name, text).run("submit")["findings"],
            json!([]),
            "{name}"
        );
        flow.run("approve");
        assert!(index > 0 || flow.read(ARTIFACTS[1].0).contains("shall reuse known prices. |"));
    }
    for name in ["04-uat-script.md", "traceability-matrix.md"] {
        assert_eq!(flow.read(name).replace(&flow.id, ""), plain.read(name).replace(&plain.id, ""));
    }
}

#[test]
fn a_write_that_is_forbidden_or_changes_the_tests_holds_the_gate_until_it_is_waived() {
    let flow = Flow::after(4, "");
    flow.tests_give([""; 2]).write(ARTIFACTS[4].0, TASKS.replace("src/b", "tests/conftest.py"));
    assert_eq!(["tests/other.py", "src/a.py"].map(|it| flow.allows(it)), [false, true]);
    assert_eq!(flow.place("submit"), "code waiting");
    flow.workspace.write("src/other.py", "more").write("run.log", "a line");
    assert_eq!(flow.errors("approve"), ["stray-write"]);
    flow.workspace.write("tests/conftest.py", "switch it off");
    assert_eq!(flow.errors("approve"), ["stray-write", "tests-changed"]);
    flow.run("waive tests/ --reason 'A fixture'");
    assert_eq!(flow.errors("approve"), ["stray-write"]);
    std::fs::remove_file(flow.workspace.path("src/other.py")).unwrap();
    assert_eq!([flow.place("approve"), flow.place("approve")], ["validation waiting", "validation approved"]);
    assert!(flow.read("completion-report.md").contains("tester has waived tests/conftest.py: A fixture"));
}

#[test]
fn filler_in_the_place_of_a_todo_finishes_no_phase() {
    let flow = Flow::after(0, "");
    let slot = regex::Regex::new(r"TODO: [^|→\n(]+").unwrap();
    for (index, (name, text)) in ARTIFACTS.into_iter().enumerate() {
        let scaffold = flow.tests_give(if index < 4 { RED } else { [""; 2] }).read(name);
        let lines = |text: &str| {
            Vec::from_iter(flow.write(name, text).errors("submit").into_iter().filter(|it| it.ends_with("scaffold")))
        };
        let unwritten = lines(&scaffold);
        for filler in ["x ", "TBD ", "... ", "- ", "foo bar ", "TODO later "] {
            assert_eq!(lines(&slot.replace_all(&scaffold, filler)), unwritten, "{name}: {filler}");
        }
        assert!(!lines(&scaffold.replace("TODO:", "x")).is_empty(), "{name}");
        flow.write(name, text).run("approve");
    }
}

#[test]
fn short_real_text_is_no_filler() {
    let more = "**Interfaces:** N/A\n**Complexity:** O(n)\n**Language:** C++\n\nFlow: A → B → C. Remove `# TODO: cache`.\n\n### Q&A\n";
    assert_eq!(Flow::after(2, "").write(ARTIFACTS[2].0, format!("{DESIGN}\n{more}")).errors("submit"), [""; 0]);
}

#[test]
fn a_fix_is_shown_by_a_new_failure_and_its_test_may_change_while_the_fault_is_there() {
    let mut flow = Flow::start("first --mode design", "");
    flow.tests_give(["<failure/>", "absent"]);
    flow.id = flow.workspace.ok("workflow start 'a fault' --mode fix");
    assert_eq!(flow.errors("submit"), ["test-passes"]);
    flow.workspace.write("tests/a.py", "two");
    assert_eq!(flow.tests_give(["absent", "<error message='collection failure'/>"]).errors("submit"), ["test-command"]);
    assert_eq!(flow.tests_give(RED).place("submit"), "code drafting");
    flow.run("waive one --reason 'It needs a database'");
    flow.workspace.write("tests/a.py", "two, corrected");
    assert_eq!(flow.tests_give(["<failure/>", ""]).errors("submit"), ["tests-changed"]);
    assert_eq!(flow.tests_give(RED).errors("submit"), ["suite"]);
    assert_eq!(flow.tests_give(["<failure/>", ""]).place("submit"), "validation waiting");
}

#[test]
fn an_edit_reopens_its_gate_and_those_after_it() {
    let flow = Flow::after(5, "");
    assert_eq!(
        flow.write(ARTIFACTS[1].0, format!("\u{feff}{}", JOURNEY.replace('\n', " \r\n"))).place("status"),
        "validation waiting"
    );
    flow.write(ARTIFACTS[2].0, DESIGN.replace("Count", "Spy"));
    assert_eq!(
        flow.run("status")["phases"],
        json!({"ears_spec": "approved", "customer_journey": "approved", "design_doc": "reopened", "test_first": "reopened", "code": "reopened", "validation": "reopened"})
    );
    assert_eq!(flow.workspace.run(&format!("workflow approve {}", flow.id)).code, 2);
    let places = ["submit", "approve", "approve", "approve"].map(|command| flow.place(command));
    assert_eq!(places, ["design_doc waiting", "test_first waiting", "code waiting", "validation waiting"]);
    for (file, place) in [("src/b/c.py", "code reopened"), ("tests/a.py", "test_first reopened")] {
        flow.workspace.write(file, "other");
        assert_eq!(flow.place("status"), place);
    }
}

#[test]
fn the_guard_follows_the_phase_and_the_tasks() {
    let flow = Flow::after(2, "");
    let own = [
        flow.path("03-design-doc.md"),
        flow.path("01-ears-spec.md"),
        flow.path("state.json"),
        "src/a.py".into(),
        "/elsewhere".into(),
    ];
    assert_eq!(own.map(|path| flow.allows(&path)), [true, false, false, false, true]);
    flow.write(ARTIFACTS[2].0, DESIGN).run("approve");
    assert_eq!(
        ["tests/new.py", "src/a.py", "tests/../src/a.py", "tests/new.py src/a.py"].map(|it| flow.allows(it)),
        [true, false, false, false]
    );
    flow.write(ARTIFACTS[3].0, TESTS).run("approve");
    flow.write(ARTIFACTS[4].0, TASKS);
    assert_eq!(
        ["src/a.py", "src/b/new.py", "src/bad.py", "tests/a.py", "tests/a.py --staged"].map(|it| flow.allows(it)),
        [true, false, false, false, true]
    );
    flow.tests_give(["", "<failure/>"]).run("submit");
    assert_eq!(["src/b/new.py", "src/b/new.py --task TASK-001"].map(|it| flow.allows(it)), [true, false]);
    assert_eq!((flow.run("abort")["status"].as_str(), flow.allows("src/bad.py")), (Some("aborted"), true));
    flow.workspace.write(".ai-workspace/workflows/old-copy/state.json", flow.read("state.json"));
    assert!(flow.allows("src/bad.py"));
    flow.workspace.refuses(&format!("workflow submit {}", flow.id), "resume it first");
    assert_eq!(flow.place("resume"), "code blocked");
}

#[test]
fn a_load_test_must_follow_the_code_and_be_well_by_the_old_limits_for_long_enough() {
    let flow = Flow::after(5, &format!("--requirement {KEY}"));
    let code_approved = flow.backdate();
    let outcome = |start: i64, values: &[u32]| {
        let line = |(index, value): (usize, &u32)| {
            (*value > 0).then(|| format!("load{{requirement=\"{KEY}\"}} {value} {}000\n", start + 8 * index as i64))
        };
        flow.workspace.write("load.txt", values.iter().enumerate().filter_map(line).collect::<String>());
        let status = flow.run("approve --replay load.txt");
        format!("{} {}", status["status"], status["findings"])
    };
    assert!(outcome(code_approved, &[50, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]).contains("missed its target"));
    assert!(outcome(code_approved, &[1; 3]).contains("must be for 1m"));
    assert!(outcome(code_approved, &[1, 1, 1, 1, 1, 0, 0, 1, 1, 1, 1]).contains("must be for 1m"), "a gap is not ok");
    assert!(outcome(code_approved - 500, &[1; 11]).contains("before the code passed its gate"));
    assert!(outcome(code_approved - 40, &[1; 11]).contains("must be for 1m"));
    assert!(outcome(code_approved * 2, &[1; 11]).contains("in the future"));
    let with_limit = |limit| {
        flow.workspace.write(&format!("nfr/{KEY}.yml"), file(&[metric(limit, "telemetry: {window: 10s}")], ""));
    };
    with_limit("load < 99 x");
    assert!(outcome(code_approved, &[50; 11]).contains("at or above 9 x was a breach, and no longer is"));
    with_limit("load < 9 x");
    assert!(!flow.workspace.path(&flow.path("completion-report.md")).exists());
    assert!(
        outcome(code_approved, &[1; 11]).starts_with("\"completed\"")
            && flow.read("completion-report.md").contains("By a load test")
    );
}

#[test]
fn a_load_test_does_not_stand_in_for_a_recovery() {
    let mut flow = Flow::start("first --mode design", "");
    let line = |value, second: i64| format!("load{{requirement=\"{KEY}\"}} {value} {}000\n", 1_700_000_000 + second);
    flow.workspace.write(".breach", line(50, -600)).typed("replay .breach --intents .ai-workspace/intents");
    let intent = "INT-PERF-20231114-001";
    let aborted = flow.workspace.ok(&format!("workflow start {intent}"));
    flow.workspace.ok(&format!("workflow abort {aborted}"));
    flow.id = flow.workspace.ok(&format!("workflow start {intent} --mode vibe"));
    flow.tests_give([""; 2]).write("05-tasks.md", "- [R] TASK-001: Mend\n  - Files: src/a.py\n").run("submit");
    flow.backdate();
    flow.workspace.write("load.txt", String::from_iter((0..11).map(|index| line(1, 8 * index))));
    assert!(flow.run("submit --replay load.txt")["findings"].to_string().contains("has not seen it recover"));

    let recovery = String::from_iter((0..60).map(|index| line(if index == 0 { 50 } else { 1 }, 8 * index - 600)));
    flow.workspace.write(".breach", recovery).typed("replay .breach --intents .ai-workspace/intents");
    assert_eq!(flow.run("submit --replay load.txt")["status"], "completed");
    assert_eq!(flow.workspace.json(&format!("intent show {intent}"))["outcome"], "verified");
    flow.workspace.refuses(&format!("workflow resume {aborted}"), "is completed");
}

#[test]
fn a_namesake_does_not_pass_for_a_test_that_is_switched_off() {
    let flow = Flow::after(3, "");
    let report = |own: &str| {
        let xml = format!("<testsuite>{own}<testcase classname='shop' name='tax::tests::rounds'/></testsuite>");
        flow.workspace.write("tests/lib.rs", "fn rounds()").write(".results.xml", xml);
    };
    report("<testcase classname='shop' name='tests::rounds'><failure/></testcase>");
    flow.write("04-tests.md", "| Test | Properties |\n|--|--|\n| `tests/lib.rs::rounds` | CP-001 |\n").run("approve");
    report("");
    flow.write("05-tasks.md", "- [R] TASK-001: Round\n  - Tests: `tests/lib.rs::rounds`\n  - Reqs: EARS-001\n");
    assert_eq!(flow.errors("submit"), ["2 not-green"]);
}

#[test]
fn a_kill_during_the_tests_keeps_their_last_results() {
    let flow = Flow::after(3, "");
    flow.write("04-tests.md", TESTS).run("submit");
    let settings = flow.workspace.read("homeostat.yml");
    flow.workspace.write("homeostat.yml", "workflow: {timeout: 20s, test_command: [sh, -c, 'until grep -q running.:.[[] .ai-*/*/*/state.json; do :; done; cp .ai-*/*/*/state.json .cut']}");
    flow.run("submit");
    flow.write("state.json", flow.workspace.read(".cut")).workspace.write("homeostat.yml", settings);
    flow.run("approve");
    flow.tests_give([""; 2]).write(ARTIFACTS[3].0, format!("{TESTS}\nA note\n"));
    assert_eq!(flow.place("submit"), "test_first waiting");
}

#[test]
fn design_ends_with_its_records_and_vibe_has_no_gates() {
    let flow = Flow::start("'a request' --mode design", "");
    assert!(!flow.write("03-design-doc.md", DESIGN.replace("EARS-001", "")).errors("approve").is_empty());
    let record = flow.read("03-decision-records.md").replace("TODO:", "We wrote");
    assert_eq!(
        flow.write("03-decision-records.md", record.replace("We wrote what is chosen", "")).errors("approve"),
        ["5 decision"]
    );
    assert_eq!(flow.write("03-decision-records.md", record).run("approve")["status"], "completed");

    let flow = Flow::start("'a request' --mode vibe", "checks: ['test -e .wired']");
    assert_eq!(flow.write("05-tasks.md", "- [R] TASK-001: Cache\n  - Files: src/a.py\n").errors("submit"), ["suite"]);
    assert_eq!(flow.tests_give([""; 2]).errors("submit"), ["wiring"]);
    flow.workspace.write(".wired", "");
    assert_eq!(
        (flow.run("submit")["status"].as_str(), flow.read("05-tasks.md").starts_with("- [✓]")),
        (Some("completed"), true)
    );
}

#[test]
fn an_author_gets_the_errors_a_bounded_number_of_times_and_no_shell() {
    let flow = Flow::start("'$(touch ran); `touch ran`'", "author: [tee, -a, heard], max_revisions: 1");
    let count = |text: &str| flow.workspace.read("heard").matches(text).count();
    assert_eq!(
        (flow.place("resume").as_str(), count(": ears_spec\n"), count("Mend what the checks found")),
        ("ears_spec blocked", 2, 1)
    );
    assert_eq!(flow.errors("changes --feedback 'Be brief'")[0], "stray-write");
    assert!(count("Be brief") == 2 && count("$(touch ran)") > 0 && !flow.workspace.path("ran").exists());

    flow.workspace
        .write("homeostat.yml", "workflow: {author: [sh, -c, 'sleep 30 & echo $! >child; wait'], timeout: 300ms}");
    let finished = flow.workspace.run(&format!("workflow changes {} --feedback again", flow.id));
    assert!(finished.code == 2 && finished.stderr.contains("workflow.timeout"), "{}", finished.stderr);
    let child = format!("/proc/{}/cmdline", flow.workspace.read("child").trim());
    eventually(|| std::fs::read(&child).unwrap_or_default().is_empty().then_some(()));
}

#[test]
fn what_can_not_start_changes_nothing() {
    let workspace = Workspace::holding(&file(&[metric("load < 9 x", "")], ""));
    workspace.write(".ai-workspace/intents/INT-001.yml", "id: INT-001\nstatus: rejected\n");
    for (line, cause) in [
        ("start INT-001", "rejected"),
        ("start INT-002", "INT-002"),
        ("start ' '", "empty"),
        ("start x --requirement REQ-NFR-PERF-002", "no file defines"),
        ("status ../x", "no workflow"),
    ] {
        workspace.refuses(&format!("workflow {line}"), cause);
    }
    workspace
        .write(".ai-workspace/intents/INT-002.yml", "id: INT-002 # mine\ntitle: Faster\nstatus: draft\n")
        .ok("workflow start int-002");
    workspace.refuses("workflow start INT-002", "is at work on this intent");
    let intent = workspace.yaml(".ai-workspace/intents/INT-002.yml");
    assert_eq!(json!([intent["status"], intent["workflow"]["phase"]]), json!(["in_progress", "ears_spec"]));
    assert!(workspace.read(".ai-workspace/intents/INT-002.yml").starts_with("id: INT-002 # mine\n"));
    workspace.write(".ai-workspace/intents/INT-002.yml", "id: INT-002\nstatus: rejected\n");
    let flow = Flow { id: intent["workflow"]["id"].as_str().unwrap().into(), workspace };
    assert_eq!(flow.write(ARTIFACTS[0].0, SPEC).errors("approve"), ["intent"]);
}

#[test]
fn the_help_does_not_show_a_login_in_the_monitors_url() {
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_homeostat"));
    let output = command.args(["workflow", "--help"]).env("HOMEOSTAT_URL", "http://me:secret@127.0.0.1:1").output();
    let help = String::from_utf8(output.unwrap().stdout).unwrap();
    assert!(help.contains("HOMEOSTAT_URL") && !help.contains("secret"), "{help}");
}

/// `formats/README.md` says what it holds.
#[test]
fn a_workflow_of_the_released_format_goes_on() {
    let flow = Flow { workspace: Workspace::new(), id: "WF-20270101-001".into() };
    flow.write("state.json", include_str!("formats/workflow-1.json"))
        .write(ARTIFACTS[0].0, SPEC)
        .write(ARTIFACTS[1].0, JOURNEY);
    assert_eq!([flow.place("status"), flow.place("approve")], ["customer_journey waiting", "design_doc drafting"]);
}

#[test]
fn a_limit_that_the_released_format_has_recorded_still_holds() {
    let flow = Flow::after(5, &format!("--requirement {KEY}"));
    let mut state = serde_json::from_str::<Value>(&flow.read("state.json")).unwrap();
    let limit = json!({"requirement": KEY, "metric": "load", "words": "< 5 x over 10s", "is_optional": false, "breached_as": null, "breached_groups": []});
    state.as_object_mut().unwrap().retain(|key, _| !["held_to", "files", "settings"].contains(&key.as_str()));
    (state["format"], state["limits"]) = (json!(1), json!([limit]));
    assert!(
        flow.write("state.json", state.to_string()).run("submit")["findings"].to_string().contains("at or above 5 x")
    );
}
