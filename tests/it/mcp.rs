//! `mcp` as a client sees it, the commands `history` and `try`, and refusals as JSON. The interop suite has a real client.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use axum::Json;
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::*;

const MAX_BYTES: usize = 24_000;

struct Agent {
    server: Child,
    lines: Receiver<String>,
    last_id: u64,
}

impl Agent {
    fn of(workspace: &Workspace, url: &str) -> Self {
        Self::with(workspace, &["--url", url], &[])
    }

    /// The server starts in another folder, as many clients have it.
    fn with(workspace: &Workspace, arguments: &[&str], variables: &[(&str, &str)]) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_homeostat"));
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).envs(variables.iter().copied());
        command.current_dir(std::env::temp_dir()).arg("mcp").arg(workspace.path("")).args(arguments);
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (sender, lines) = mpsc::channel();
        let output = BufReader::new(server.stdout.take().unwrap());
        std::thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        let mut agent = Self { server, lines, last_id: 0 };
        let client = json!({"name": "test", "version": "1"});
        let hello =
            agent.ask("initialize", json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}));
        assert_eq!(hello["result"]["serverInfo"]["name"], "homeostat");
        agent.write(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        agent
    }

    fn write(&mut self, line: impl std::fmt::Display) {
        writeln!(self.server.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    fn send(&mut self, method: &str, params: Value) {
        self.last_id += 1;
        self.write(json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}));
    }

    /// Every line must be one of the protocol.
    fn next(&mut self) -> Value {
        let message: Value = serde_json::from_str(&self.lines.recv_timeout(Duration::from_secs(60)).unwrap()).unwrap();
        assert_eq!(message["jsonrpc"], "2.0");
        message
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(method, params);
        let id = self.last_id;
        std::iter::repeat_with(|| self.next()).find(|message| message["id"] == id).unwrap()
    }

    #[track_caller]
    fn outcome(&mut self, tool: &str, arguments: Value, is_error: bool) -> Value {
        let reply = self.ask("tools/call", json!({"name": tool, "arguments": arguments}));
        assert_eq!(reply["result"]["isError"], is_error, "{reply}");
        let text = reply["result"]["content"][0]["text"].as_str().unwrap();
        assert!(text.len() <= MAX_BYTES);
        serde_json::from_str(text).unwrap()
    }

    #[track_caller]
    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.outcome(tool, arguments, false)
    }

    #[track_caller]
    fn is_refused(&mut self, tool: &str, arguments: Value, cause: &str) -> Value {
        let refusal = self.outcome(tool, arguments, true);
        assert!(refusal["error"].as_str().unwrap().contains(cause), "{refusal}");
        refusal
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        let _already_ended = self.server.kill().and_then(|()| self.server.wait());
    }
}

/// A server of ours that is no monitor.
fn no_monitor() -> (MockServer, String) {
    let server = MockServer::new(|_| axum::http::StatusCode::BAD_GATEWAY);
    let url = format!("http://{}", server.address);
    (server, url)
}

fn project() -> Workspace {
    Workspace::holding(&file(&[metric("load < 9 x", "telemetry: {by: [pod]}")], ""))
}

fn pods(loads: impl IntoIterator<Item = u32>) -> impl Iterator<Item = Pt> {
    loads.into_iter().enumerate().map(|(pod, load)| gauge("load", load).label("pod", &format!("p{pod:03}")))
}

fn push(monitor: &Running, text: &str) {
    let reply = monitor.request(Method::PUT, "/metrics/job/shop").body(text.to_owned()).send().unwrap();
    assert!(reply.status().is_success());
}

fn draft(line: &str, telemetry: &str) -> String {
    file(&[metric(line, &format!("telemetry: {{{telemetry}}}"))], "")
        .replace(KEY, "REQ-NFR-NEW-001")
        .replace("approved", "draft")
}

#[test]
fn only_one_tool_writes_and_none_decides() {
    let (workspace, (_server, url)) = (project(), no_monitor());
    let mut agent = Agent::of(&workspace, &url);
    let tools = agent.ask("tools/list", json!({}))["result"]["tools"].take();
    let tools = tools.as_array().unwrap();
    let names = |is_read_only: bool| {
        let picked = tools.iter().filter(|tool| tool["annotations"]["readOnlyHint"] == is_read_only);
        Vec::from_iter(picked.map(|tool| tool["name"].as_str().unwrap())).join(" ")
    };
    assert_eq!(names(true), "list_intents read_intent explain history series try_requirement workflow_status");
    assert_eq!(names(false), "submit_phase");
    assert!(tools.iter().all(|tool| tool["inputSchema"]["additionalProperties"] == false));
    assert_eq!(agent.ask("tools/call", json!({"name": "approve", "arguments": {}}))["error"]["code"], -32602);
    agent.is_refused("submit_phase", json!({"id": "WF-1", "replay": "made-up.txt"}), "unknown field `replay`");
    agent.is_refused("explain", json!({}), "missing field `requirement`");
    agent.is_refused("history", json!({"requirement": KEY, "steps": "many"}), "history.steps");
    agent.write("no JSON at all");
    assert_eq!(agent.ask("tools/call", json!({"name": "list_intents"}))["result"]["isError"], false);

    // The example in a description works.
    let description = tools[5]["description"].as_str().unwrap();
    let example = &description[description.find("{id:").unwrap()..];
    let tests = tools[5]["inputSchema"]["properties"]["tests"]["description"].as_str().unwrap();
    assert_eq!(agent.call("try_requirement", json!({"yaml": example}))["can_be_monitored"], true);
    let arguments =
        json!({"yaml": draft("depth < 9 x", "select: queue_depth"), "tests": &tests[tests.find("[{").unwrap()..]});
    assert_eq!(agent.call("try_requirement", arguments)["tests"]["passed"], 1);
}

#[test]
fn an_intent_comes_with_the_present_verdict_of_its_groups_and_its_code() {
    let mut monitor = project().start("");
    let workspace = monitor.workspace.clone();
    workspace.write("src/load.py", format!("# Implements: {KEY}\n"));
    monitor.send(pods([20, 1]));
    let id = monitor.intent().replace(".yml", "");
    let mut agent = Agent::of(&workspace, &monitor.url);
    assert_eq!(agent.call("list_intents", json!({"requirement": KEY}))["intents"][0]["id"], id);
    for other in [json!({"status": "completed"}), json!({"requirement": "REQ-NFR-OTHER-001", "status": "all"})] {
        assert_eq!(agent.call("list_intents", other)["intents"], json!([]));
    }
    let read = agent.call("read_intent", json!({"id": id}));
    assert_eq!((&read["intent"]["id"], &read["links"][0]["code"]), (&json!(id), &json!(["src/load.py:1"])));
    let group = |read: &Value| {
        let [group] = &read["live"]["breached_groups"].as_array().unwrap()[..] else { panic!("{read}") };
        format!("{} {} {}", group["group"], group["state"], group["value"])
    };
    assert_eq!(group(&read), r#"{"pod":"p000"} "critical" 20.0"#);

    assert_eq!(workspace.json(&format!("alert ack {KEY} --url {}", monitor.url)), json!({"acknowledged": 1}));

    // The file says what was, and `live` what is.
    monitor.send(pods([3, 1]));
    monitor.wait_for("value", 3.0);
    assert_eq!(group(&agent.call("read_intent", json!({"id": id}))), r#"{"pod":"p000"} "ok" 3.0"#);
    assert_eq!(agent.call("explain", json!({"requirement": KEY}))["metrics"][0]["live"]["series_count"], 2);
    let past = eventually(|| {
        Some(agent.call("history", json!({"requirement": KEY}))).filter(|it| it["events"][0].is_object())
    });
    assert_eq!(past["events"][0]["what"], "critical");
    monitor.kill();

    let other = project().start("");
    other.send([gauge("load", 1).label("pod", "another")]);
    other.wait_for("value", 1.0);
    let read = Agent::of(&workspace, &other.url).call("read_intent", json!({"id": id}));
    assert_eq!(group(&read), r#"{"pod":"p000"} "no_data" null"#);

    let unwatched = Workspace::new().start("");
    let read = Agent::of(&workspace, &unwatched.url).call("read_intent", json!({"id": id}));
    assert!(read["live"]["summary"].as_str().unwrap().contains("does not watch"), "{read}");

    let (_server, url) = no_monitor();
    let mut agent = Agent::of(&workspace, &url);
    let read = agent.call("read_intent", json!({"id": id}));
    assert_eq!((&read["live"]["is_available"], &read["intent"]["id"]), (&json!(false), &json!(id)));
    assert!(read["live"]["summary"].as_str().unwrap().starts_with("No monitor answers"));
    assert_eq!(agent.is_refused("series", json!({}), "no monitor answers")["kind"], "no_monitor");
}

#[test]
fn an_agents_text_is_never_a_flag() {
    let monitor = project().start("");
    let mut agent = Agent::of(&monitor.workspace, &monitor.url);
    let before = monitor.workspace.snapshot();
    agent.is_refused("read_intent", json!({"id": "--help"}), "--help");
    agent.is_refused("explain", json!({"requirement": "--offline"}), "'--offline' for '<KEY>'");
    agent.is_refused("submit_phase", json!({"id": "--replay=x"}), "there is no workflow --REPLAY=X");
    agent.is_refused("workflow_status", json!({"id": "x; touch ran"}), "there is no workflow");
    agent.is_refused("list_intents", json!({"status": "open --intents=."}), "invalid value 'open --intents=.'");
    agent.is_refused("history", json!({"requirement": KEY, "since": "1h&month=x"}), "`1h&month=x` is neither");
    agent.is_refused("read_intent", json!({"id": "a\0b"}), "nul byte");
    assert!(monitor.workspace.snapshot() == before);
}

#[test]
fn a_large_answer_keeps_its_worst_and_says_what_is_left_out() {
    let monitor = project().start("");
    monitor.send(pods((0..300).map(|pod| if pod == 280 { 20 } else { 1 })));
    let id = monitor.intent().replace(".yml", "");
    let mut agent = Agent::of(&monitor.workspace, &monitor.url);
    let explained = agent.call("explain", json!({"requirement": KEY}));
    let verdicts = explained["metrics"][0]["live"]["verdicts"].as_array().unwrap();
    assert_eq!(verdicts[0]["group"]["pod"], "p280");
    assert_eq!(
        explained["truncated"]["kept"],
        json!([format!("/metrics/0/live/verdicts: {} of 300 items", verdicts.len())])
    );
    assert!(explained.to_string().len() > MAX_BYTES * 9 / 10);
    assert_eq!(agent.call("read_intent", json!({"id": id}))["live"]["breached_groups"][0]["state"], "critical");

    push(&monitor, &(0..600).map(|number| format!("metric_{number} 1\n")).collect::<String>());
    assert!(agent.call("series", json!({}))["truncated"].is_object());
    let narrow = agent.call("series", json!({"name_contains": "Metric.599"}));
    assert_eq!(
        (&narrow["metrics"][0]["labels"]["job"]["values"], &narrow["truncated"]),
        (&json!(["shop"]), &Value::Null)
    );

    let long = json!({"id": "INT-001", "status": "draft", "description": "é".repeat(100_000)});
    monitor.workspace.write(".ai-workspace/intents/INT-001.yml", long.to_string());
    let read = agent.call("read_intent", json!({"id": "INT-001"}));
    assert!(read["truncated"]["kept"][0].as_str().unwrap().ends_with("of 100000 characters"), "{}", read["truncated"]);
}

#[test]
fn a_draft_is_checked_and_matched_as_the_monitor_would_and_is_never_saved() {
    const ARRIVING: &str = "# TYPE wait_seconds histogram\nwait_seconds_bucket{le=\"1\"} 1\nwait_seconds_bucket{le=\"+Inf\"} 1\n\
        wait_seconds_sum 1\nwait_seconds_count 1\ndepth{queue=\"a\"} 1\ndepth{queue=\"b\"} 1\ndepth{queue=\"c\"} 1\nfree_bytes 1\n";
    let drafts = [
        ("depth < 9 x", "select: 'depth{queue!=\"c\"}', by: [queue]", (2, 2), "fails queue!="),
        ("depth < 9 x", "", (0, 0), "not tagged"),
        ("depth < 9 x", "select: depht", (0, 0), "the nearest is `depth`"),
        ("wait_p95 < 9 ms", "select: wait_seconds", (1, 1), ""),
        ("waits < 9 per minute", "select: wait_seconds_count", (1, 1), ""),
        ("free < 9 ms", "select: free_bytes", (0, 0), "can't be converted"),
        ("depth < 9 percent", "select: depth, divide_by: room", (3, 1), "nothing matches its `divide_by`"),
    ];
    let keyed =
        |index: usize| draft(drafts[index].0, drafts[index].1).replace("NEW-001", &format!("NEW-00{}", index + 1));
    let (monitor, holding_them) = (project().start(""), Workspace::new());
    for index in 0..drafts.len() {
        holding_them.write(&format!("nfr/REQ-NFR-NEW-00{}.yml", index + 1), keyed(index));
    }
    let holding_them = holding_them.start("");
    push(&monitor, ARRIVING);
    push(&holding_them, ARRIVING);
    let before = monitor.workspace.snapshot();
    let mut agent = Agent::of(&monitor.workspace, &monitor.url);
    for (index, (_, _, (series, groups), words)) in drafts.into_iter().enumerate() {
        let trial = agent.call("try_requirement", json!({"yaml": keyed(index)}));
        let found = &trial["arriving"][0];
        assert_eq!((&found["series_count"], &found["group_count"]), (&json!(series), &json!(groups)), "{trial}");
        assert!(found.to_string().contains(words), "{found}");
        let real: Value = holding_them.get(&format!("/api/v1/explain/REQ-NFR-NEW-00{}", index + 1)).json().unwrap();
        assert_eq!(real["metrics"][0]["live"]["series_count"], series, "{real}");
    }

    let codes = |trial: &Value| {
        Vec::from_iter(trial["problems"].as_array().unwrap().iter().map(|it| it["message"].to_string())).join(" ")
    };
    let depending = |key: &str| json!({"yaml": format!("{}related_requirements: {{depends_on: [{key}]}}\n", keyed(0))});
    assert!(!codes(&agent.call("try_requirement", depending(KEY))).contains(KEY));
    assert!(codes(&agent.call("try_requirement", depending("REQ-NFR-GONE-001"))).contains("REQ-NFR-GONE-001"));
    let broken = agent.call("try_requirement", json!({"yaml": "id: [\n"}));
    assert_eq!((&broken["can_be_monitored"], &broken["problems"][0]["file"]), (&json!(false), &json!("draft.yml")));
    let changed = agent.call(
        "try_requirement",
        json!({"yaml": format!("\u{feff}{}", keyed(0).replace("NEW", "PERF").replace('\n', "\r\n"))}),
    );
    assert_eq!(
        (&changed["replaces"], &changed["arriving"][0]["series_count"]),
        (&json!(format!("nfr/{KEY}.yml")), &json!(2))
    );
    assert!(!changed["problems"].to_string().contains("duplicate-id"));
    assert!(monitor.workspace.snapshot() == before);
}

#[test]
fn a_draft_is_judged_on_tests_and_recordings_without_a_monitor() {
    let (workspace, (_server, url)) = (project(), no_monitor());
    let recording = String::from_iter((0..9).map(|step| format!("depth {} {}000\n", step * 2, EPOCH + step * 10)));
    let yaml = draft("depth < 9 x", "select: depth");
    workspace.write("load test.txt", &recording).write("elsewhere/any.yaml", &yaml);
    let mut agent = Agent::of(&workspace, &url);
    let tests = "[{name: stays quiet, series: {depth: 20x9}, expect: [{at: 5m, alert: none}]}]";
    let trial = agent.call("try_requirement", json!({"yaml": yaml, "tests": tests, "recordings": ["load test.txt"]}));
    assert!(trial["arriving_error"].as_str().unwrap().contains("no monitor answers"));
    assert_eq!((&trial["tests"]["failed"], &trial["tests"]["files"][0]["file"]), (&json!(1), &json!("draft.test.yml")));
    assert_eq!(
        (&trial["replay"]["gates"][0]["outcome"], &trial["replay"]["events"][0]["alert"]),
        (&json!("missed"), &json!("critical"))
    );
    assert_eq!(trial["explanation"]["metrics"][0]["live"]["series_count"], 1);
    let outside = Workspace::new();
    outside.write("load.txt", &recording);
    agent.is_refused(
        "try_requirement",
        json!({"yaml": yaml, "recordings": [outside.path("load.txt")]}),
        "not a file in the project",
    );

    let typed = workspace.typed(&format!("try elsewhere/any.yaml --url {url} --replay 'load test.txt'"));
    assert_eq!(typed.code, 1);
    for words in ["elsewhere/any.yaml", "not tried on what arrives", "Failed: a target was missed."] {
        assert!(typed.stdout.contains(words), "{}", typed.stdout);
    }
    let complete = workspace.write("whole.yml", include_str!("../../nfr/REQ-NFR-AVAIL-001.yml"));
    assert_eq!(complete.json(&format!("try whole.yml --url {url}"))["can_be_monitored"], true);
    assert_eq!(complete.run(&format!("try whole.yml --url {url}")).code, 0);
    assert_eq!(complete.typed(&format!("try whole.yml --url {url} --replay 'load test.txt'")).code, 3);
}

#[test]
fn history_joins_steps_and_keeps_their_extremes_and_gaps() {
    let curve = json!({"metric": "load", "environment": "", "unit": "x", "value": [1, 9, null, null, 4], "low": [1, 8, null, null, 4],
        "high": [2, 30, null, null, 4], "good_events": [5, 1, null, null, 0], "total_events": [5, 4, null, null, 0],
        "budget_remaining": [1, 0.5, null, null, null]});
    let times = Vec::from_iter((0..5).map(|step| EPOCH + step * 10));
    let reply = json!({"from": at(0.0), "to": at(50.0), "step_seconds": 10, "times": times, "curves": [curve], "happenings": []});
    let server = MockServer::new(move |_| Json(reply.clone()));
    let (workspace, line) = (project(), format!("history {KEY} --steps 3 --url http://{}", server.address));
    let past = workspace.json(&line);
    let joined = json!([
        {"time": at(40.0), "value": 4.0, "low": 4.0, "high": 4.0},
        {"time": at(20.0), "value": null},
        {"time": at(0.0), "value": 5.0, "low": 1.0, "high": 30.0, "good_events": 6.0, "total_events": 9.0, "budget_remaining": 0.5},
    ]);
    assert_eq!((&past["step_seconds"], &past["curves"][0]["steps"]), (&json!(20), &joined));
    let text = workspace.ok(&line);
    assert_eq!(
        Vec::from_iter(text.lines().nth(2).unwrap().split_whitespace()).join(" "),
        "2026-03-02T10:00:00Z 5 1 30 9 3 50.0%"
    );

    let monitor = project().start("");
    let unknown = Agent::of(&workspace, &monitor.url).call("history", json!({"requirement": "REQ-NFR-TYPO-001"}));
    assert!(unknown["notes"][0].as_str().unwrap().contains("no value of REQ-NFR-TYPO-001"));
}

#[test]
fn no_result_holds_a_token() {
    const TOKEN: &str = "Reader-4f1c9a77d2e84b0c-95d1a3b6c8e07f42-0d9e8c7b6a5f4e3d-2c1b0a9f8e7d6c5b";
    let workspace = project();
    workspace.write("token", TOKEN).write("homeostat.yml", "auth: {read_token_file: token, allow_anonymous: true}");
    let monitor = workspace.start("");
    monitor.send([gauge("load", 1).label("pod", TOKEN)]);
    let address = monitor.url.replace("http://", "");
    let by_settings = Agent::with(&monitor.workspace, &["--listen", &address], &[]);
    let by_variable = Agent::with(&monitor.workspace, &["--url", &monitor.url], &[("HOMEOSTAT_TOKEN", TOKEN)]);
    for mut agent in [by_settings, by_variable] {
        let explained = agent.call("explain", json!({"requirement": KEY})).to_string();
        let misread =
            agent.outcome("try_requirement", json!({"yaml": draft("a < 1 x", ""), "recordings": ["token"]}), true);
        assert!(
            explained.contains("(secret)") && !format!("{explained}{misread}").contains("4f1c9a77"),
            "{explained}{misread}"
        );
    }
    Agent::of(&monitor.workspace, &monitor.url).is_refused("series", json!({}), "set HOMEOSTAT_TOKEN");
}

/// A workflow in `vibe` mode whose code is written. Returns its id.
fn ready_to_submit(workspace: &Workspace, test_command: &str, subject: &str) -> String {
    workspace.write("homeostat.yml", format!("workflow: {{test_command: {test_command}}}"));
    workspace
        .write("results.xml", "<testsuite><testcase classname='tests.a' name='one'/></testsuite>")
        .write("src/a.py", "code");
    let id = workspace.ok(&format!("workflow start {subject} --mode vibe"));
    let tasks = "- [R] TASK-001: Remember each price for the length of a request\n  - Files: src/a.py\n";
    workspace.write(&format!(".ai-workspace/workflows/{id}/05-tasks.md"), tasks);
    id
}

#[test]
fn submitting_stops_at_the_last_gate_even_in_vibe_mode() {
    let (workspace, (_server, url)) = (project(), no_monitor());
    let intent = ".ai-workspace/intents/INT-001.yml";
    workspace.write(intent, "id: INT-001\ntitle: Remember prices\nstatus: approved\n");
    let id = ready_to_submit(&workspace, "'cp results.xml {junit}'", "INT-001");
    let mut agent = Agent::of(&workspace, &url);
    let place = |it: Value| format!("{} {} {}", it["status"], it["phase"], it["gate"]).replace('"', "");
    let passing = workspace.read("results.xml");
    workspace.write("results.xml", passing.replace("/>", "><failure/></testcase>"));
    assert_eq!(place(agent.call("submit_phase", json!({"id": id}))), "active code blocked");
    workspace.write("results.xml", passing);
    for tool in ["submit_phase", "submit_phase", "workflow_status"] {
        assert_eq!(place(agent.call(tool, json!({"id": id}))), "active validation waiting");
    }
    assert_eq!(place(agent.call("workflow_status", json!({}))["workflows"][0].take()), "active validation waiting");
    assert_eq!(workspace.yaml(intent)["status"], "in_progress");

    // Only the server held it back.
    assert_eq!(workspace.json(&format!("workflow submit {id} --url {url}"))["status"], "completed");
}

#[cfg(target_os = "linux")]
#[test]
fn the_projects_tests_end_with_a_call_that_nobody_waits_for() {
    let (workspace, (_server, url)) = (project(), no_monitor());
    let id = ready_to_submit(
        &workspace,
        "[sh, -c, 'test ! -e slow || { sleep 60 & echo $! > pid; wait; }']",
        "'Remember prices'",
    );
    workspace.write("slow", "");
    for ending in ["cancel", "terminate", "close"] {
        workspace.write("pid", "");
        let mut agent = Agent::of(&workspace, &url);
        agent.send(
            "tools/call",
            json!({"name": "submit_phase", "arguments": {"id": id}, "_meta": {"progressToken": 7}}),
        );
        let call = agent.last_id;
        let pid = eventually(|| workspace.read("pid").trim().parse::<u32>().ok());
        let is_running = || std::fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|words| !words.is_empty());
        assert_eq!(agent.call("workflow_status", json!({"id": id}))["status"], "active", "other calls go on");
        assert!(is_running());
        match ending {
            "cancel" => {
                assert_eq!(agent.next()["params"]["progressToken"], 7);
                agent.write(
                    json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": call}}),
                );
            }
            "terminate" => drop(Command::new("sh").arg("-c").arg(format!("kill {}", agent.server.id())).status()),
            _ => drop(agent.server.stdin.take()),
        }
        eventually(|| (!is_running()).then_some(()));
        if ending != "cancel" {
            assert_eq!(eventually(|| agent.server.try_wait().unwrap()).code(), Some(0));
        }
    }
}

#[test]
fn a_command_that_takes_too_long_is_ended() {
    let (workspace, silent) = (project(), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("http://{}", silent.local_addr().unwrap());
    let mut agent = Agent::with(&workspace, &["--url", &url, "--timeout", "3s"], &[]);
    agent.is_refused("series", json!({}), "stopped after 3s");
    // Left alone, the command would hold its connection for 20 seconds.
    silent.set_nonblocking(true).unwrap();
    let (mut connection, _) = silent.accept().unwrap();
    connection.set_nonblocking(false).unwrap();
    connection.set_read_timeout(Some(Duration::from_secs(5))).unwrap();
    std::io::copy(&mut connection, &mut std::io::sink()).unwrap();
}

#[test]
fn the_server_does_not_start_outside_a_project() {
    Workspace::new().refuses("mcp", "name the project's folder");
    Workspace::new().refuses("mcp nowhere", "can't enter nowhere");
    let without_a_client = project().run("mcp");
    assert_eq!((without_a_client.code, without_a_client.stdout.as_str()), (0, ""));
}

#[test]
fn a_refusal_is_json_too_when_json_is_asked_for() {
    let (workspace, (_server, url)) = (project(), no_monitor());
    let refusals = [
        ("intent show INT-404 --format json", "refused", "INT-404"),
        ("intent --format=json show INT-404", "refused", "INT-404"),
        ("replay gone.txt --format json", "refused", "gone.txt"),
        (&format!("status --url {url} --format json"), "no_monitor", "no monitor answers"),
        (&format!("alert ack {KEY} --url {url} --format json"), "no_monitor", "no monitor answers"),
        ("status --mach x --format json", "usage", "a similar argument exists: '--match'"),
        ("explain --format=json", "usage", "<KEY>"),
        ("stauts --format json", "usage", "stauts"),
    ];
    for (line, kind, words) in refusals {
        let finished = workspace.run(line);
        let refusal = finished.json();
        assert_eq!((finished.code, &refusal["kind"]), (2, &json!(kind)), "{line}");
        let sentence = refusal["error"].as_str().unwrap();
        assert!(sentence.contains(words) && !sentence.contains("Usage"), "{sentence}");
        let plain = workspace.run(&line.replace("--format json", "").replace("--format=json", ""));
        assert_eq!((plain.code, plain.stdout.as_str()), (2, ""));
        for said in [finished.stderr, plain.stderr] {
            assert!(said.starts_with(&format!("error: {}", sentence.lines().next().unwrap())), "{said}");
        }
    }
    assert_eq!(workspace.run("intent show -- --format=json").stdout, "");
    let help = workspace.run("status --format json --help");
    assert!(help.code == 0 && help.stdout.contains("Usage:"));
}
