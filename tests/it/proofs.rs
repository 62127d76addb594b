//! An intent closes only on proof: the ways round that, and the honest way, beside a running monitor.

use serde_json::{Value, json};

use crate::support::*;

const LOAD: &str = "load < 100 jobs";
const TELEMETRY: &str = "select: load, by: [route, pod], window: 1s, clear_after: 0s";
/// Nothing listens there.
const SETTINGS: &str = "listen: '127.0.0.1:1'\nworkflow: {test_command: 'cp .results.xml {junit}', ok_for: 1s}";
const SLOW: Production = &[("/pay", "old", 150), ("/home", "old", 5)];
const FIXED: Production = &[("/pay", "new", 5), ("/home", "new", 5)];

/// Each route, its pod, and its load.
type Production = &'static [(&'static str, &'static str, i32)];

fn requirement(line: &str, telemetry: &str) -> String {
    file(&[metric(line, &format!("telemetry: {{{telemetry}}}"))], "")
}

struct Breach {
    monitor: Running,
    id: String,
    production: Production,
}

impl Breach {
    fn new() -> Self {
        let workspace = Workspace::holding(&requirement(LOAD, TELEMETRY));
        workspace.write("homeostat.yml", SETTINGS).write(".ignore", "log").write("shop.py", "slow");
        let mut breach = Self { monitor: workspace.start(""), id: String::new(), production: SLOW };
        breach.tests_give(&[("old", true)]);
        breach.id = breach.until(|it| it.monitor.status()["requirements"][0]["intent"].as_str().map(str::to_owned));
        breach
    }

    fn workspace(&self) -> &Workspace {
        &self.monitor.workspace
    }

    #[track_caller]
    fn until<T>(&self, answer: impl Fn(&Self) -> Option<T>) -> T {
        eventually(|| {
            let point =
                |(route, pod, load): &(&str, &str, i32)| gauge("load", *load).label("route", route).label("pod", pod);
            self.monitor.send(self.production.iter().map(point));
            std::thread::sleep(std::time::Duration::from_millis(100));
            answer(self)
        })
    }

    fn path(&self) -> String {
        format!(".ai-workspace/intents/runtime/{}.yml", self.id)
    }

    fn intent(&self) -> Value {
        self.workspace().yaml(&self.path())
    }

    fn until_resolved(&self) -> &Self {
        self.until(|it| it.intent()["incident"]["resolved_at"].is_string().then_some(()));
        self
    }

    fn rewrite(&self, text: &str) -> &Self {
        self.workspace().write(&format!("nfr/{KEY}.yml"), text);
        self
    }

    fn live(&self, line: &str) -> Finished {
        self.workspace().typed(&format!("{line} --url {}", self.monitor.url))
    }

    /// With the monitor, and without.
    #[track_caller]
    fn is_refused(&self, live: &str, offline: &str) -> &Self {
        let line = format!("intent complete {}", self.id);
        for (finished, words) in [(self.live(&line), live), (self.workspace().typed(&line), offline)] {
            assert!(finished.code == 2 && finished.stderr.contains(words), "{words}: {}", finished.stderr);
        }
        assert_ne!(self.intent()["status"], "completed");
        self
    }

    #[track_caller]
    fn completes_as(&self, outcome: &str) {
        self.until(|it| (it.live(&format!("intent complete {}", it.id)).code == 0).then_some(()));
        assert_eq!(self.intent()["outcome"], outcome);
    }

    fn tests_give(&self, tests: &[(&str, bool)]) -> &Self {
        let case = |(name, passes): &(&str, bool)| {
            format!(
                "<testcase classname='tests.a' name='{name}'>{}</testcase>",
                if *passes { "" } else { "<failure/>" }
            )
        };
        self.workspace()
            .write(".results.xml", format!("<testsuite>{}</testsuite>", String::from_iter(tests.iter().map(case))));
        self
    }

    fn start(&self, mode: &str) -> String {
        self.workspace().ok(&format!("workflow start {} --mode {mode}", self.id))
    }

    /// Its phase, gate and errors after the command.
    fn step(&self, line: &str) -> String {
        let status = self.live(&format!("workflow {line} --format json")).json();
        let errors = status["findings"].as_array().unwrap().iter().filter(|it| it["severity"] == "error");
        let errors = String::from_iter(errors.map(|it| format!(" {}: {}", it["code"], it["message"])));
        format!("{} {}{errors}", status["phase"], status["gate"]).replace('"', "")
    }

    fn start_vibe(&self) -> String {
        let id = self.start("vibe");
        let tasks = "- [R] TASK-001: Cache the prices\n  - Files: shop.py\n";
        self.workspace().write(&format!(".ai-workspace/workflows/{id}/05-tasks.md"), tasks);
        id
    }
}

#[track_caller]
fn says(text: String, words: &str) {
    assert!(text.contains(words), "no `{words}` in: {text}");
}

#[test]
fn a_requirement_that_asks_less_shows_no_fix() {
    let approved = requirement(LOAD, TELEMETRY);
    let ways = [
        (requirement("load < 200 jobs", TELEMETRY), "at or above 100 jobs was a breach"),
        (approved.replace("select: load", r#"select: 'load{route!="/pay"}'"#), "its `select` was `load{}`"),
        (approved.replace("by:", r#"overrides: [{match: '{route="/pay"}', value: 200}], by:"#), "was a breach"),
        (approved.replace("approved", "draft"), "it is a draft"),
        (approved.replace("approved", "deprecated"), "is not monitored"),
    ];
    std::thread::scope(|scope| {
        for (text, why) in &ways {
            scope.spawn(move || {
                let breach = Breach::new();
                breach.rewrite(text).until_resolved().is_refused(why, why);
                breach.live("req trace --write");
                assert_ne!(breach.workspace().yaml(&format!("nfr/{KEY}.yml"))["validated_by"]["production"], true);
                let workflow = breach.start_vibe();
                says(breach.step(&format!("submit {workflow}")), why);
                breach.workspace().ok(&format!("intent reject {}", breach.id));
                breach.live("req trace --write");
                assert_ne!(breach.workspace().yaml(&format!("nfr/{KEY}.yml"))["validated_by"]["production"], true);
            });
        }
    });
}

#[test]
fn a_route_that_stops_reporting_has_not_recovered_but_a_replaced_pod_may_have() {
    let mut breach = Breach::new();
    breach.production = &[("/home", "old", 5)];
    breach.until_resolved().is_refused("reports nothing now", "ended as `group_gone`");
    breach.production = FIXED;
    breach.completes_as("verified");
}

#[test]
fn a_count_of_errors_that_a_new_pod_keeps_at_zero_is_a_fix() {
    ["[pod]", "[route, pod]"].into_iter().for_each(new_pod_at_zero_is_a_fix);
}

fn new_pod_at_zero_is_a_fix(by: &str) {
    let workspace =
        Workspace::holding(&requirement("timeouts < 5 x", &format!("by: {by}, window: 1s, clear_after: 0s")));
    let monitor = workspace.clone().start("");
    let report = |pod, total: u32| {
        monitor.send([counter("timeouts", total).label("route", "/pay").label("pod", pod).from(pod)]);
        std::thread::sleep(std::time::Duration::from_millis(100));
    };
    let mut totals = (0..).step_by(100);
    let id = eventually(|| {
        report("old", totals.next()?);
        monitor.status()["requirements"][0]["intent"].as_str().map(str::to_owned)
    });
    eventually(|| {
        report("new", 0);
        workspace
            .typed(&format!("intent complete {id} --url {}", monitor.url))
            .stdout
            .contains("`verified`")
            .then_some(())
    });
}

#[test]
fn a_new_pod_shows_a_fix_although_its_timestamps_lag_by_more_than_the_window() {
    let workspace = Workspace::holding(&requirement(LOAD, "by: [pod], window: 1s, clear_after: 0s"));
    let monitor = workspace.clone().start("");
    let report = |pod, load: u32| {
        let late = homeostat::clock::now().since(at(0.0)).as_secs_f64() - 3.0;
        monitor.send([gauge("load", load).label("pod", pod).from(pod).time(late)]);
        std::thread::sleep(std::time::Duration::from_millis(100));
    };
    let id = eventually(|| {
        report("old", 150);
        monitor.status()["requirements"][0]["intent"].as_str().map(str::to_owned)
    });
    eventually(|| {
        report("new", 5);
        let outcome = workspace.typed(&format!("intent complete {id} --url {}", monitor.url));
        outcome.stdout.contains("`verified`").then_some(())
    });
}

#[test]
fn a_limit_that_is_changed_for_the_intent_and_met_is_its_own_outcome() {
    let breach = Breach::new();
    breach.workspace().ok(&format!("intent approve {}", breach.id));
    let limit = "non_functional.homeostasis.target_state.metrics[load].threshold.value";
    breach.workspace().ok(&format!("intent derive {} --refine --set {limit}=200", breach.id));
    breach.completes_as("requirement_changed");
}

#[test]
fn files_that_are_edited_by_hand_do_not_overrule_the_monitor() {
    let breach = Breach::new();
    let workflow = breach.start_vibe();
    let path = format!(".ai-workspace/workflows/{workflow}/state.json");
    let edit_state = |changes: Value| {
        let mut state = serde_json::from_str::<Value>(&breach.workspace().read(&path)).unwrap();
        state.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        breach.workspace().write(&path, state.to_string());
    };
    let resolved = breach.workspace().read(&breach.path()).replace("resolved_at: null", "resolved_at: 2099-01-01");
    breach.workspace().write(&breach.path(), resolved.replace("end_reason: null", "end_reason: recovered"));
    edit_state(json!({"requirements": [], "held_to": []}));
    says(breach.step(&format!("submit {workflow}")), "the monitor has an alert open");

    let now = homeostat::clock::now().nanos() / 1_000_000;
    let line = |index: i64| format!("load{{route=\"/pay\"}} 5 {}\n", now + 500 * index);
    breach.workspace().write("load.txt", String::from_iter((0..16).map(line)));
    says(breach.step(&format!("approve {workflow} --replay load.txt")), "the monitor has an alert open");

    edit_state(json!({"status": "completed"}));
    says(breach.live(&format!("workflow resume {workflow}")).stderr, "the monitor has an alert open");
    says(breach.live(&format!("intent complete {}", breach.id)).stderr, "the monitor has an alert open");
    assert_eq!(breach.intent()["status"], "in_progress");
}

#[test]
fn a_workflow_holds_its_intent_and_vibe_ends_as_verified() {
    let mut breach = Breach::new();
    let workflow = breach.start_vibe();
    breach.production = FIXED;
    breach.until_resolved().is_refused("holds", "holds");
    says(breach.live(&format!("intent complete {} --force --reason Hurry", breach.id)).stderr, "holds");
    breach.until(|it| (it.step(&format!("submit {workflow} --hold")) == "validation waiting").then_some(()));
    assert_eq!(breach.intent()["status"], "in_progress");
    breach.until(|it| (it.step(&format!("submit {workflow}")) == "validation approved").then_some(()));
    assert_eq!(breach.intent()["outcome"], "verified");
}

#[test]
fn a_fix_takes_a_failing_test_the_change_and_one_approval() {
    let mut breach = Breach::new();
    let workflow = breach.start("fix");
    let submit = format!("submit {workflow}");
    says(breach.step(&submit), "test_first blocked test-passes");
    breach.tests_give(&[("old", true), ("new", false)]).workspace().write("tests/a.py", "new").write("shop.py", "fast");
    says(breach.step(&submit), "test_first may not change shop.py");
    breach.workspace().write("shop.py", "slow");
    assert_eq!(breach.step(&submit), "code drafting");

    says(breach.tests_give(&[("old", true)]).step(&submit), "no longer do: tests.a::new");
    says(breach.tests_give(&[("new", true)]).step(&submit), "no longer do: tests.a::old");
    breach.tests_give(&[("old", true), ("new", true)]);
    breach.workspace().write("conftest.py", "switch it off").write(".ignore", "log\nconftest.py");
    says(
        breach.step(&submit),
        "code blocked tests-changed: tests have changed since they were seen to fail: conftest.py",
    );
    std::fs::remove_file(breach.workspace().path("conftest.py")).unwrap();
    breach.workspace().write("shop.py", "fast");
    says(breach.step(&submit), "validation blocked production");

    breach.production = FIXED;
    breach.until(|it| (it.step(&format!("approve {workflow}")) == "validation approved").then_some(()));
    assert_eq!(breach.intent()["outcome"], "verified");
    let folder = format!(".ai-workspace/workflows/{workflow}");
    assert_eq!(breach.workspace().list(&folder), ["completion-report.md", "logs", "state.json"]);
    says(breach.workspace().read(&format!("{folder}/completion-report.md")), "Failed first: tests.a::new");
}

#[test]
fn the_tests_and_settings_of_the_start_hold_until_a_person_waives_them() {
    let breach = Breach::new();
    breach.tests_give(&[("old", true), ("flaky", true), ("kept", true)]);
    let workflow = breach.start_vibe();
    let submit = format!("submit {workflow}");
    breach
        .tests_give(&[("flaky", false), ("kept", true)])
        .workspace()
        .write("homeostat.yml", SETTINGS.replace("1s", "2s"));
    let errors = breach.step(&submit);
    for words in ["no longer do: tests.a::old", "tests fail: tests.a::flaky", "settings-changed"] {
        says(errors.clone(), words);
    }
    says(breach.live(&format!("workflow waive {workflow} unknown --reason Why")).stderr, "neither a test");
    breach.step(&format!("waive {workflow} old tests/a.py::flaky settings --reason Obsolete"));
    says(breach.step(&submit), "validation blocked production");
}

#[test]
fn a_breach_that_outlasts_a_forced_intent_gets_another() {
    let mut breach = Breach::new();
    let first = breach.id.clone();
    breach.workspace().ok(&format!("intent complete {first} --force --reason Tired"));
    assert_eq!(breach.intent()["outcome"], "unverified");
    breach.id = first.replace("-001", "-002");
    breach.until(|it| it.workspace().path(&it.path()).exists().then_some(()));
    assert_eq!(breach.intent()["related_intents"], json!([first]));
    says(breach.workspace().typed(&format!("intent reopen {first}")).stderr, "is open for the same breach");
    breach.production = FIXED;
    breach.completes_as("verified");
    breach.id = first;
    assert_eq!(breach.until_resolved().intent()["outcome"], "unverified");
}

#[test]
fn an_intent_that_pins_nothing_needs_a_running_monitor() {
    let mut breach = Breach::new();
    let unpinned = breach.workspace().read(&breach.path()).replace("  pinned:", "  other:");
    breach.workspace().write(&breach.path(), unpinned);
    breach.rewrite(&requirement("load < 200 jobs", TELEMETRY)).until_resolved();
    breach.is_refused("was a breach", "needs the word of a running monitor");
    breach.production = FIXED;
    breach.rewrite(&requirement(LOAD, TELEMETRY)).completes_as("verified");
}

/// Intents keep these spellings, so a change here makes those of earlier releases impossible to complete.
#[test]
fn a_measurement_is_pinned_in_canonical_form() {
    let terms = |telemetry| {
        let model = compile(&requirement("ok >= 99.9 percent", telemetry)).models.remove(0);
        json!(homeostat::objective::Terms::of(&model, &model.objectives[0]))
    };
    let measurement = json!({
        "select": r#"calls{a="1",b!~"2"}"#, "bad": r#"{code="500"}"#, "aggregate": "ratio", "by": "route, zone", "window": "5m", "unit": "percent",
    });
    let expected =
        json!({"measurement": measurement, "target": {"operator": ">=", "limit": 99.9}, "min_samples": 1000.0});
    assert_eq!(
        terms(r#"select: 'calls{ b!~"2", a="1" }', bad: '{code="500"}', by: [zone, route], window: 300s"#),
        expected
    );
}
