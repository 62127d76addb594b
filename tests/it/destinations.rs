//! A receiver is known by where it delivers, so no change of the settings loses a page or its end.

use axum::http::StatusCode;

use crate::support::*;

const INCIDENT: &str = "key homeostat/REQ-NFR-PERF-001/critical";

fn workspace(receivers: &str) -> Workspace {
    let workspace = Workspace::holding(&file(&[metric("load < 100 jobs", "telemetry: {clear_after: 0s}")], ""));
    workspace.write("homeostat.yml", format!("receivers: [{receivers}]"));
    workspace
}

fn restart_with(monitor: Running, receivers: &str) -> Running {
    monitor.workspace.write("homeostat.yml", format!("receivers: [{receivers}]"));
    monitor.restart("")
}

fn through(link: &Link, name: &str) -> String {
    format!("{{name: {name}, pagerduty: {{routing_key: key, url: 'http://{}'}}}}", link.address)
}

fn until_waiting(monitor: &Running, messages: u32) {
    eventually(|| (monitor.own("homeostat_outbox_depth") == f64::from(messages)).then_some(()));
}

#[test]
fn a_page_that_waits_survives_a_new_name() {
    let (pager, link) = (Pager::start(), Link::start());
    let monitor = workspace(&through(&link, "pager")).start("");
    monitor.send([gauge("load", 150)]);
    until_waiting(&monitor, 1);
    let monitor = restart_with(monitor, &through(&link, "renamed"));
    assert_eq!(monitor.own("homeostat_outbox_depth{receiver=\"renamed\"}"), 1.0);
    link.lead_to(&pager.server.address);
    pager.comes_to_have(&[INCIDENT]);
}

#[test]
fn a_new_routing_key_hears_what_is_open_and_both_keys_hear_the_end() {
    for restarts in [false, true] {
        let pager = Pager::start();
        let workspace = workspace(&pager.as_receiver("pager", "").replace("routing_key: key", "routing_key_file: pd"));
        workspace.write("pd", "key\n");
        let mut monitor = workspace.start("");
        monitor.send([gauge("load", 150)]);
        pager.comes_to_have(&[INCIDENT]);
        monitor.workspace.write("pd", "new\n");
        if restarts {
            monitor = monitor.restart("");
        }
        pager.comes_to_have(&[INCIDENT, &INCIDENT.replace("key", "new")]);
        monitor.send([gauge("load", 1)]);
        pager.comes_to_have(&[]);
    }
}

#[test]
fn a_receiver_that_is_removed_hears_the_end_and_nothing_else_and_its_secret_goes_then() {
    let (pager, hook) = (Pager::start(), MockServer::accepting());
    let monitor = workspace(&format!("{}, {}", pager.as_receiver("pager", ""), hook.as_webhook("ops", ""))).start("");
    monitor.send([gauge("load", 150)]);
    eventually(|| {
        (monitor.own("homeostat_messages_total{outcome=\"delivered\",receiver=\"ops\"") == 1.0).then_some(())
    });
    pager.comes_to_have(&[INCIDENT]);
    let monitor = restart_with(monitor, "");
    #[cfg(unix)]
    {
        let kept = std::fs::metadata(monitor.workspace.path(".homeostat/destinations.json")).unwrap();
        assert_eq!(std::os::unix::fs::PermissionsExt::mode(&kept.permissions()) & 0o777, 0o600);
    }
    assert_eq!((monitor.workspace.run("backup all.tar").code, pager.open().len()), (0, 1));
    let backup = std::fs::read(monitor.workspace.path("all.tar")).unwrap();
    assert!(!String::from_utf8_lossy(&backup).contains("SECRET"));

    monitor.send([gauge("load", 1)]);
    pager.comes_to_have(&[]);
    hook.hears("resolved");
    eventually(|| (monitor.workspace.read(".homeostat/destinations.json") == "{}").then_some(()));
    monitor.send([gauge("load", 150)]);
    monitor.wait_for("alert", "critical");
    assert!(monitor.own("homeostat_outbox_depth").is_nan() && pager.opened() == 1);
}

#[test]
fn incidents_that_are_over_when_the_link_returns_page_nobody() {
    let (pager, link) = (Pager::start(), Link::start());
    let monitor = workspace(&through(&link, "pager")).start("");
    for (waiting, value) in (1..).zip([150, 1, 150, 1]) {
        monitor.send([gauge("load", value)]);
        until_waiting(&monitor, waiting);
    }
    link.lead_to(&pager.server.address);
    let monitor = monitor.restart("");
    until_waiting(&monitor, 0);
    assert_eq!((pager.opened(), pager.server.request(0).json["event_action"].as_str()), (0, Some("resolve")));
}

#[test]
fn a_mended_url_hears_of_the_breach_that_came_and_went_meanwhile() {
    let (dead, hook) = (MockServer::new(|_| StatusCode::BAD_GATEWAY), MockServer::accepting());
    let monitor = workspace(&dead.as_webhook("ops", "")).start("");
    for (waiting, value) in (1..).zip([150, 1]) {
        monitor.send([gauge("load", value)]);
        until_waiting(&monitor, waiting);
    }
    let _monitor = restart_with(monitor, &hook.as_webhook("ops", ""));
    hook.hears("resolved RequirementBreached critical");
}

#[test]
fn two_receivers_with_one_routing_key_do_not_end_each_other_s_incident() {
    let pager = Pager::start();
    let [a, b] = ["a", "b"].map(|pod| pager.as_receiver(pod, &format!("match: '{{pod=\"{pod}\"}}'")));
    let workspace = workspace(&format!("{a}, {b}"));
    let text = file(&[metric("load < 100 jobs", "telemetry: {by: [pod], clear_after: 0s}")], "");
    workspace.write(&format!("nfr/{KEY}.yml"), text);
    let monitor = workspace.start("");
    monitor.send(["a", "b"].map(|pod| gauge("load", 150).label("pod", pod)));
    pager.comes_to_have(&[INCIDENT]);
    monitor.send([gauge("load", 1).label("pod", "a"), gauge("load", 150).label("pod", "b")]);
    eventually(|| (monitor.own("homeostat_messages_total{outcome=\"delivered\"") == 2.0).then_some(()));
    assert_eq!(pager.open(), [INCIDENT]);
}

#[test]
fn every_kind_of_receiver_sends_credentials_and_a_tenant() {
    let server = MockServer::new(|_| r#"{"issues": []}"#);
    let url = format!("'http://{}'", server.address);
    let github = MockServer::new(|_| "[]");
    let kinds = [
        format!("webhook: {{url: {url}"),
        format!("slack: {{url: {url}"),
        format!("alertmanager: {{urls: [{url}]"),
        format!("pagerduty: {{routing_key: key, url: {url}"),
        format!("jira: {{project: OPS, url: {url}"),
        format!("github: {{repository: a/b, api_url: 'http://{}'", github.address),
    ];
    for (index, kind) in kinds.iter().enumerate() {
        let (keys, header) = [
            ("bearer_token_file: secret, tenant_file: tenant", "Bearer pass"),
            ("basic_auth: {username: u, password_file: secret}, tenant: shop", "Basic dTpwYXNz"),
        ][index % 2];
        let workspace = workspace(&format!("{{name: it, {kind}, {keys}}}}}"));
        workspace.write("secret", "pass\n").write("tenant", "shop\n").ok("notify test it");
        let last = if kind.starts_with("github") { &github } else { &server }.seen().pop().unwrap();
        assert_eq!([&last.headers["authorization"], &last.headers["x-scope-orgid"]], [header, "shop"], "{kind}");
    }
}

#[test]
fn a_refusal_s_short_text_is_logged_without_the_url_s_secret() {
    let chat = MockServer::judging(|seen, _| (StatusCode::NOT_FOUND, format!("channel_not_found at {}", seen.path)));
    let monitor =
        workspace(&format!("{{name: chat, slack: {{url: 'http://{}/services/SECRET'}}}}", chat.address)).start("");
    monitor.send([gauge("load", 150)]);
    eventually(|| monitor.log().contains("404 Not Found channel_not_found at /services/(secret)").then_some(()));
    assert!(!monitor.log().contains("SECRET"));
}

#[test]
fn an_address_that_comes_back_hears_the_page_that_it_missed() {
    let (pager, link) = (Pager::start(), Link::start());
    let monitor = workspace(&through(&link, "pager")).start("");
    monitor.send([gauge("load", 150)]);
    until_waiting(&monitor, 1);
    let monitor = restart_with(monitor, "");
    until_waiting(&monitor, 0);
    link.lead_to(&pager.server.address);
    let _monitor = restart_with(monitor, &through(&link, "pager"));
    pager.comes_to_have(&[INCIDENT]);
}

#[test]
fn an_all_clear_that_is_refused_is_offered_again_at_the_next_start_and_before_the_next_page() {
    let pager =
        MockServer::new(
            |earlier| if earlier == 1 || earlier == 4 { StatusCode::FORBIDDEN } else { StatusCode::ACCEPTED },
        );
    let receiver = format!("{{name: p, pagerduty: {{routing_key: key, url: 'http://{}'}}}}", pager.address);
    let monitor = workspace(&receiver).start("");
    for (index, value) in [150, 1].into_iter().enumerate() {
        monitor.send([gauge("load", value)]);
        pager.request(index);
    }
    eventually(|| (monitor.own("homeostat_messages_total{outcome=\"refused\"") == 1.0).then_some(()));
    let monitor = monitor.restart("");
    pager.request(2);
    for (index, value) in [(3, 150), (4, 1), (6, 150)] {
        monitor.send([gauge("load", value)]);
        pager.request(index);
    }
    let taken: Vec<_> = pager.taken().into_iter().map(|mut event| event["event_action"].take()).collect();
    assert_eq!(taken, ["trigger", "resolve", "trigger", "resolve", "trigger"]);
}
