//! Owners, labels and links, mistakes in the settings, and invisible characters.

use serde_json::{Value, json};

use crate::support::*;

const OTHER: &str = "REQ-NFR-PERF-002";
const RUNBOOK: &str = "https://wiki.example/pay";
const PAYMENTS: &str = "owner: payments\nlabels: {tier: gold}\nlinks: {runbook: 'https://wiki.example/pay'}\n";

fn load(telemetry: &str, top: &str) -> String {
    file(&[metric("load < 100 jobs", &format!("telemetry: {{{telemetry}}}"))], "") + top
}

fn two_teams() -> Workspace {
    let workspace = Workspace::holding(&load("by: [service]", PAYMENTS));
    workspace.write(&format!("nfr/{OTHER}.yml"), load("", "owner: search\n").replace(KEY, OTHER));
    workspace
}

fn alerts(receiver: &MockServer) -> Vec<Value> {
    receiver.taken().iter().flat_map(|body| body["alerts"].as_array().unwrap().clone()).collect()
}

fn ids(reply: &Value) -> Vec<&str> {
    reply["requirements"].as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap()).collect()
}

/// The messages of the problems with those codes.
fn found(workspace: &Workspace, line: &str, codes: &[&str]) -> Vec<String> {
    let report = workspace.json(line);
    let problems =
        report["problems"].as_array().unwrap().iter().filter(|it| codes.iter().any(|code| it["code"] == *code));
    problems
        .inspect(|it| assert_eq!(it["severity"], "warning"))
        .map(|it| it["message"].as_str().unwrap().into())
        .collect()
}

#[test]
fn odd_ones_are_warned_of_and_read_where_they_are_clear() {
    for (top, warning, labels, links) in [
        ("owner: {team: a, email: b@example.com}", "read as `a`", json!({"owner": "a"}), json!({})),
        ("owner: [a]", "read as `a`", json!({"owner": "a"}), json!({})),
        ("owner: [a, b]", "left out", json!({}), json!({})),
        ("owner: a\nlabels: {owner: b}", "another owner", json!({"owner": "a"}), json!({})),
        ("labels: [urgent, a=b, {c.d: 1}]", "not a mapping", json!({"a": "b", "c_d": "1"}), json!({})),
        ("labels: {severity: low, caused_by: x, domain: y, a: b}", "`severity` is left", json!({"a": "b"}), json!({})),
        ("labels: {größe: x, 1st: y, __name__: z, '': w}", "such a name", json!({}), json!({})),
        ("labels: {a: [b, c], d: \"x\\u202Ey\", e: }", "one short line", json!({}), json!({})),
        ("labels: {a.b: 1, a-b: 2}", "same name", json!({"a_b": "1"}), json!({})),
        ("labels: {service: shop}", "`group_service`", json!({"service": "shop"}), json!({})),
        (
            "links: ['http://a/', {name: b, url: 'http://b/'}]",
            "mapping",
            json!({}),
            json!({"link_1": "http://a/", "b": "http://b/"}),
        ),
        (
            "links: {a: 'javascript:alert(1)', b: wiki, c_url: 'http://c'}",
            "not an http",
            json!({}),
            json!({"c": "http://c/"}),
        ),
        ("links: {a: 'https://u:p@a/', intent: 'http://a/'}", "login", json!({}), json!({})),
        ("ownr: a", "`ownr` has no effect", json!({}), json!({})),
        ("label: {a: b}\nlink: x", "`link` has no effect", json!({}), json!({})),
        ("  owner: a", "`owner` has no effect", json!({}), json!({})),
    ] {
        let workspace = Workspace::holding(&load("by: [service]", top));
        let warnings = found(&workspace, "check", &["owner", "labels", "links"]);
        assert!(warnings.iter().any(|it| it.contains(warning)), "{top}: {warnings:?}");
        workspace.ok(&format!("explain {KEY} --offline"));
        let mut listed = workspace.json("req list")["requirements"][0].take();
        let own = listed["labels"].as_object_mut().unwrap();
        assert_eq!(["requirement", "domain", "priority"].map(|it| own.remove(it).unwrap()), [KEY, "PERF", "high"]);
        assert_eq!([&listed["labels"], &listed["links"]], [&labels, &links], "{top}");
    }
    assert_eq!(found(&two_teams(), "check", &["owner", "labels", "links"]), [""; 0]);
}

#[test]
fn a_label_that_clashes_neither_corrupts_nor_loses_an_alert() {
    let receiver = MockServer::accepting();
    let top =
        "labels: {severity: low, alertname: x, metric: y, größe: z, service: shop, state: s}\nlinks: {a: 'file:///x'}";
    let workspace = Workspace::holding(&load("by: [service, caused_by]", top));
    workspace.write("homeostat.yml", format!("receivers: [{}]", receiver.as_webhook("all", "")));
    let monitor = workspace.start("");
    monitor.send(["a", "b"].map(|service| gauge("load", 150).label("service", service).label("caused_by", "c")));
    for service in ["a", "b"] {
        let alert = eventually(|| alerts(&receiver).into_iter().find(|it| it["labels"]["group_service"] == service));
        let expected = json!({"alertname": "RequirementBreached", "severity": "critical", "metric": "load", "requirement": KEY,
            "domain": "PERF", "priority": "high", "service": "shop", "state": "s", "group_service": service, "group_caused_by": "c"});
        assert_eq!((&alert["labels"], alert["annotations"].get("a_url")), (&expected, None));
    }
    assert!(monitor.get("/metrics").text().unwrap().contains(r#"label_state="s""#));
}

#[test]
fn a_team_gets_its_own_alerts_and_broken_files() {
    let [payments, search] = [(); 2].map(|()| MockServer::accepting());
    let workspace = two_teams();
    let receivers = [("payments", &payments), ("search", &search)]
        .map(|(team, it)| it.as_webhook(team, &format!("match: '{{owner=\"{team}\"}}'")));
    workspace
        .write("homeostat.yml", format!("receivers: [{}]", receivers.join(", ")))
        .write("nfr/no-model.yml", "id: REQ-NFR-PERF-003\nowner: search\n")
        .write("nfr/no-yaml.yml", "title: [\nlabels:\n  owner: search\nx: {");
    let monitor = workspace.start("");
    monitor.send([gauge("load", 150).label("service", "a")]);
    payments.hears("firing RequirementBreached critical");
    let page = &alerts(&payments)[0];
    assert_eq!([&page["labels"]["tier"], &page["annotations"]["runbook_url"]], ["gold", RUNBOOK]);
    monitor.workspace.write(&format!("nfr/{KEY}.yml"), "id: [");
    payments.hears("firing HomeostatFileInvalid");
    let subjects = |receiver| {
        let subjects =
            alerts(receiver).into_iter().map(|it| it["labels"]["subject"].as_str().unwrap_or("-").to_owned());
        Vec::from_iter(subjects.collect::<std::collections::BTreeSet<_>>())
    };
    eventually(|| (subjects(&search) == ["nfr/no-model.yml", "nfr/no-yaml.yml"]).then_some(()));
    assert_eq!(subjects(&payments), ["-".to_owned(), format!("nfr/{KEY}.yml")]);
}

#[test]
fn match_narrows_status_report_and_the_list() {
    let monitor = two_teams().start("");
    monitor.send([("a", 150), ("b", 1)].map(|(service, value)| gauge("load", value).label("service", service)));
    eventually(|| (monitor.status()["requirements"][0]["state"] == "critical").then_some(()));
    let ask = |command: &str, matchers: &str| {
        let url = if command == "req list" { String::new() } else { format!("--url {}", monitor.url) };
        monitor.workspace.typed(&format!("{command} {url} --format json --match '{matchers}'"))
    };
    for command in ["status", "report", "req list"] {
        assert_eq!(ids(&ask(command, r#"{owner="search"}"#).json()), [OTHER], "{command}");
        assert_eq!(ids(&ask(command, r#"{tier=~"g.*", priority="high"}"#).json()), [KEY], "{command}");
        let none = ask(command, r#"{ownr="search"}"#);
        assert!(ids(&none.json()).is_empty() && none.stderr.contains("nothing matches"), "{command}");
        assert_eq!(ask(command, "owner").code, 2);
    }
    assert_eq!(ids(&ask("report", r#"{service="b", metric="load"}"#).json()), [KEY]);
    let group = ask("status", r#"{service="b"}"#).json()["requirements"][0].take();
    assert_eq!((group["state"].as_str(), group["metrics"].as_array().unwrap().len()), (Some("ok"), 1));
    let overview: Value = monitor.get("/api/v1/overview?match=%7Btier%3D%22gold%22%7D").json().unwrap();
    assert_eq!(ids(&overview), [KEY]);
    for it in [&group, &overview["requirements"][0]] {
        assert_eq!([&it["labels"]["owner"], &it["links"]["runbook"]], ["payments", RUNBOOK]);
    }
    assert_eq!(monitor.get("/api/v1/status?match=%7B").status(), 400);
    let document: Value = monitor.get("/api/v1/openapi.json").json().unwrap();
    for path in ["status", "overview", "report", "silences"] {
        let parameters = document["paths"][format!("/api/v1/{path}")]["get"]["parameters"].as_array().unwrap();
        assert!(parameters.iter().any(|it| it["name"] == "match"), "{path}");
    }
    let metrics = monitor.get("/metrics").text().unwrap();
    let own: Vec<_> = metrics.lines().filter(|line| line.contains(KEY)).collect();
    assert!(own.len() > 10 && own.iter().all(|it| it.contains(r#"owner="payments""#) && it.contains(r#"tier="gold""#)));
}

#[test]
fn a_match_that_nothing_can_meet_is_warned_of() {
    for (matchers, warnings) in [
        (r#"{owner="paymnets"}"#, 1),
        (r#"{owner="search", tier="gold"}"#, 1),
        (r#"{owner="search", service="a"}"#, 1),
        (r#"{severity="page"}"#, 1),
        (r#"{owner="payments", service="a", severity="warning"}"#, 0),
        (r#"{alertname=~"Homeostat.*"}"#, 0),
        (r#"{alertname="HomeostatFileInvalid", owner="search", subject=~"nfr/.+"}"#, 0),
        (r#"{alertname="RequirementNoData", environment="prod"}"#, 0),
        (r#"{requirement=""}"#, 0),
    ] {
        let workspace = two_teams();
        let receiver = format!(
            "{{name: a, alertmanager: {{urls: ['http://127.0.0.1:1/SECRET', 'http://127.0.0.1:2']}}, match: '{matchers}'}}"
        );
        workspace.write("homeostat.yml", format!("receivers: [{receiver}]"));
        let messages = found(&workspace, "check --config homeostat.yml", &["receiver"]);
        assert_eq!(messages.iter().filter(|it| it.contains("can meet")).count(), warnings, "{matchers}");
        assert!(!workspace.run("check --config homeostat.yml").stdout.contains("SECRET"));
    }
}

#[test]
fn imports_and_exports_carry_them() {
    let events = json!({"error_query": r#"sum(rate(r_total{code="500"}[{{.window}}]))"#, "total_query": "sum(rate(r_total[{{.window}}]))"});
    let sloth = json!({"version": "prometheus/v1", "service": "shop", "labels": {"owner": "payments", "tier": "tin"},
        "slos": [{"name": "ok", "objective": 99, "labels": {"tier": "gold"}, "sli": {"events": events},
            "alerting": {"labels": {"pod": "{{ $labels.pod }}"}, "annotations": {"runbook": RUNBOOK}}}]});
    let pyrra = json!({"apiVersion": "pyrra.dev/v1alpha1", "kind": "ServiceLevelObjective",
        "metadata": {"name": "shop", "labels": {"pyrra.dev/team": "payments", "pyrra.dev/tier": "gold", "role": "alert-rules"},
            "annotations": {"pyrra.dev/runbook_url": RUNBOOK}},
        "spec": {"target": "99", "window": "4w", "indicator": {"ratio": {"errors": {"metric": r#"r_total{code="500"}"#}, "total": {"metric": "r_total"}}}}});
    let import = |tool: &str, text: String| {
        let workspace = Workspace::new();
        workspace
            .write("slo.yml", text)
            .write("nfr/.keep", "")
            .ok(&format!("import {tool} slo.yml --requirements nfr"));
        let it = workspace.json("req list")["requirements"][0].take();
        assert_eq!(
            [&it["labels"]["owner"], &it["labels"]["tier"], &it["links"]["runbook"]],
            ["payments", "gold", RUNBOOK]
        );
        assert!(it["labels"].get("pod").or(it["labels"].get("role")).is_none(), "{it}");
        workspace
    };
    import("pyrra", pyrra.to_string());
    import("openslo", import("sloth", sloth.to_string()).ok("export openslo"));

    let top = "owner: '{{ .x }}'\nlabels: {service: shop}\nlinks: {runbook: 'http://a/?{{b}}'}";
    let metrics = [metric("load < 100 jobs", "telemetry: {by: [service]}")];
    let workspace = Workspace::holding(&(file(&metrics, "acceptable_range: {warning: load > 80}") + top));
    let rules = workspace.json("export prometheus-rules")["groups"][0]["rules"].take();
    let warning = rules.as_array().unwrap().iter().find(|it| it["labels"]["severity"] == "warning").unwrap();
    assert_eq!(warning["labels"]["owner"], r#"{{ "{{" }} .x }}"#);
    assert_eq!(warning["annotations"]["runbook_url"], r#"http://a/?{{ "{{" }}b}}"#);
    assert!(
        warning["labels"].get("service").is_none() && warning["expr"].as_str().unwrap().contains("priority, owner)"),
        "{warning}"
    );
}

#[test]
fn explain_and_the_schema_know_them() {
    let workspace = Workspace::holding(&load("by: [service], incident_per: [service]", PAYMENTS));
    let said = workspace.ok(&format!("explain {KEY} --offline"));
    assert!(["owner=\"payments\"", RUNBOOK, "Each service has its own incident"].iter().all(|it| said.contains(it)));
    let schema = workspace.run("export schema requirement").json();
    assert!(["owner", "labels", "links"].iter().all(|key| schema["properties"][key].is_object()));
    assert!(schema["definitions"]["telemetry"]["properties"]["incident_per"].is_object());
}

#[test]
fn a_secret_in_a_file_setting_is_not_printed() {
    let workspace = two_teams();
    workspace.write("cert.pem", rcgen::generate_simple_self_signed(["a".to_owned()]).unwrap().cert.pem());
    let url = "url: 'https://127.0.0.1:1'";
    let scrape = |more: &str| format!("scrape: [{{targets: ['127.0.0.1:1'], {more}}}]");
    let receiver = |more: &str| format!("receivers: [{{name: a, {more}}}]");
    for settings in [
        "auth: {admin_token_file: @}".to_owned(),
        "tls: {cert_file: @, key_file: key.pem}".to_owned(),
        "tls: {cert_file: cert.pem, key_file: @}".to_owned(),
        "heartbeat: {url_file: @}".to_owned(),
        "intents: {git: {url_file: @}}".to_owned(),
        format!("intents: {{git: {{{url}, token_file: @}}}}"),
        format!("backend: {{{url}, bearer_token_file: @}}"),
        format!("scrape: [{{http_sd: [{{{url}, bearer_token_file: @}}]}}]"),
        scrape("basic_auth: {username: u, password_file: @}"),
        scrape("tls: {ca_file: @}"),
        scrape("tls: {cert_file: cert.pem, key_file: @}"),
        receiver("slack: {url_file: @}"),
        receiver(&format!("pagerduty: {{{url}, routing_key_file: @}}")),
        receiver(&format!("webhook: {{{url}, tenant_file: @}}")),
    ] {
        let setting = settings.split(": @").next().unwrap().rsplit([' ', '{']).next().unwrap();
        for secret in ["hunter", "'https://127.0.0.1:1/hunter'", "\"-----BEGIN KEY-----\\nhunter\\n\""] {
            workspace.write("homeostat.yml", settings.replace('@', secret));
            let said =
                workspace.first_words("run --listen 127.0.0.1:0 --grpc-listen 127.0.0.1:0", &format!("`{setting}`"));
            assert!(!said.contains("hunter"), "{settings}: {said}");
        }
    }
}

#[test]
fn an_unknown_setting_is_named_and_a_value_never() {
    let workspace = two_teams();
    for (settings, named) in [
        ("receivers: [{name: a, repeat_interval: hunter}]", "unknown field `repeat_interval`"),
        ("receivers:\n- name: a\n  slack:\n    sendResolved: hunter", "receivers[0].slack"),
        ("\"global\": {a: hunter}", "unknown field `global`"),
        ("receivers: [{name: a, pagerduty: {hunter}}]", "receivers[0].pagerduty: unknown field,"),
        ("receivers: [{name: a, pagerduty: {routing_key:hunter}}]", "unknown field,"),
        ("receivers: [{name: a, pagerduty: {x9hunter2k7: }}]", "unknown field,"),
        ("receivers: [{name: a, levels: [hunter]}]", "receivers[0].levels[0]: unknown variant,"),
        ("history: {keep: long}", "history.keep: "),
    ] {
        let refused = workspace.write("homeostat.yml", settings).run("check");
        assert!(refused.stderr.contains(named) && !refused.stderr.contains("hunter"), "{}", refused.stderr);
    }
}

#[test]
fn invisible_characters_are_shown_as_escapes() {
    const ODD: &str = "a\u{202e}\u{2066}\u{200f}\u{61c}\u{200b}\u{e0041}b";
    let [slack, hook] = [(); 2].map(|()| MockServer::accepting());
    let metrics = [metric(
        "pay_success_rate >= 90 percent",
        &format!("telemetry: {{by: [region], select: 'pay{{a!=\"{ODD}\"}}'}}"),
    )];
    let response = format!(" | deviation_response: {{on_critical: ['{ODD}']}}");
    let top = format!("title: '{ODD}'\nacceptance_criteria: [{{criterion: '{ODD}'}}]");
    let workspace = Workspace::holding(&(file(&metrics, &response) + &top));
    let receivers = format!("[{{name: s, slack: {{url: 'http://{}'}}}}, {}]", slack.address, hook.as_webhook("h", ""));
    workspace.write("homeostat.yml", format!("shareable_labels: [region, version]\nreceivers: {receivers}"));
    let monitor = workspace.start("--intents out");
    let events =
        |outcome, count| delta("pay", count).label("region", ODD).label("version", ODD).label("outcome", outcome);
    monitor.send([events("failure", 500), events(ODD, 1)].map(|point| point.from(ODD)));
    hook.hears("firing RequirementBreached critical");
    let intent = format!("out/runtime/{}", monitor.intent());
    let prose = monitor.workspace.yaml(&intent);
    let mut shown = vec![
        ("log", monitor.log()),
        ("slack", slack.request(0).json.to_string()),
        ("annotations", alerts(&hook)[0]["annotations"].to_string()),
        (
            "intent",
            json!(["title", "description", "response", "acceptance_criteria"].map(|key| &prose[key])).to_string(),
        ),
    ];
    for line in ["status", "status --format json", "report", "report --format json", "explain REQ-NFR-PERF-001"] {
        shown.push((line, monitor.workspace.ok(&format!("{line} --url {}", monitor.url))));
    }
    for line in ["export prometheus-rules", "export openslo", "export gherkin", "req list", "req show REQ-NFR-PERF-001"]
    {
        shown.push((line, monitor.workspace.ok(line)));
    }
    shown.retain(|(_, text)| text.contains(|c: char| !c.is_ascii() && ODD.contains(c)) || !text.contains("202e"));
    assert!(shown.is_empty(), "{shown:#?}");
    // What identifies a group stays exact.
    assert_eq!(alerts(&hook)[0]["labels"]["region"], ODD);
    let status = monitor.workspace.json(&format!("status --url {}", monitor.url));
    assert_eq!(status["requirements"][0]["metrics"][0]["group"]["region"], ODD);
}

#[test]
fn a_corrected_owner_hears_of_the_open_breach_and_a_number_keeps_its_spelling() {
    let (old, new) = (MockServer::accepting(), MockServer::accepting());
    let workspace = Workspace::holding(&load("clear_after: 0s", "owner: typo\n"));
    let receivers = [
        old.as_webhook("old", "match: '{owner=\"typo\"}'"),
        new.as_webhook("new", "match: '{owner=\"007\", release=\"1.10\"}'"),
    ];
    workspace.write("homeostat.yml", format!("receivers: [{}]", receivers.join(", ")));
    let monitor = workspace.start("");
    monitor.send([gauge("load", 150)]);
    old.hears("firing");
    monitor.workspace.ok(&format!("silence add {KEY} --for 1h --reason work --url {}", monitor.url));
    monitor
        .workspace
        .write(&format!("nfr/{KEY}.yml"), load("clear_after: 0s", "owner: 007\nlabels: {release: 1.10}\n"));
    eventually(|| (monitor.status()["requirements"][0]["labels"]["owner"] == "007").then_some(()));
    std::thread::sleep(std::time::Duration::from_millis(300));
    assert_eq!(new.seen().len(), 0, "it is silenced");
    monitor.workspace.ok(&format!("silence expire 1 --url {}", monitor.url));
    new.hears("firing");
    monitor.send([gauge("load", 1)]);
    for (receiver, owner) in [(&old, "typo"), (&new, "007")] {
        assert_eq!(receiver.request(1).json["commonLabels"]["owner"], owner);
    }
}

#[test]
fn an_intent_holds_an_invisible_character_as_an_escape() {
    let monitor = Workspace::holding(&load("by: [pod]", "")).start("--intents out");
    monitor.send([gauge("load", 150).label("pod", "a\u{202e}b")]);
    let path = format!("out/runtime/{}", monitor.intent());
    assert!(!monitor.workspace.read(&path).contains('\u{202e}'));
    assert_eq!(monitor.workspace.yaml(&path)["incident"]["deviations"][0]["group"]["pod"], "a\u{202e}b");
}
