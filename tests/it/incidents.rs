//! One incident for one cause, and one for each place.

use serde_json::json;

use crate::support::*;

fn key(number: u32) -> String {
    format!("REQ-NFR-PERF-{number:03}")
}

/// Each requirement is its number, the numbers that it depends on, and its `telemetry`.
fn start(requirements: &[(u32, &[u32], &str)], receivers: &[String]) -> Running {
    let workspace = Workspace::new();
    for (number, needed, telemetry) in requirements {
        let text = file(&[metric("load < 100 jobs", &format!("telemetry: {{clear_after: 0s, {telemetry}}}"))], "");
        let needed = json!(needed.iter().copied().map(key).collect::<Vec<_>>());
        let text = format!("related_requirements: {{depends_on: {needed}}}\n{}", text.replace(KEY, &key(*number)));
        workspace.write(&format!("nfr/{}.yml", key(*number)), text);
    }
    workspace.write("homeostat.yml", format!("receivers: [{}]", receivers.join(", ")));
    workspace.start("")
}

fn load(number: u32, value: u32) -> Pt {
    gauge("load", value).label("requirement", &key(number))
}

fn incident(number: u32, labels: &str) -> String {
    format!("key homeostat/{}/critical{labels}", key(number))
}

#[test]
fn dependents_join_their_cause_s_incident_until_they_outlast_it() {
    let (pager, other, hook) = (Pager::start(), Pager::start(), MockServer::accepting());
    let not_of_the_cause = other.as_receiver("other", &format!("match: '{{requirement!=\"{}\"}}'", key(4)));
    let monitor = start(
        &[(1, &[2], ""), (2, &[4], ""), (3, &[4], ""), (4, &[], "")],
        &[pager.as_receiver("pager", ""), not_of_the_cause, hook.as_webhook("ops", "")],
    );
    monitor.send((1..=4).map(|number| load(number, 150)));
    pager.comes_to_have(&[&incident(4, "")]);
    other.comes_to_have(&[&incident(2, ""), &incident(3, "")]);
    let summary = pager.server.request(0).json["payload"]["summary"].take();
    assert!(summary.as_str().unwrap().starts_with(&format!("[4 alerts] {} critical", key(4))), "{summary}");
    let alerts = hook.request(0).json["alerts"].take();
    let causes = alerts.as_array().unwrap().iter().map(|alert| alert["labels"]["caused_by"].clone());
    assert_eq!(json!(causes.collect::<Vec<_>>()), json!([null, key(2), key(4), key(4)]));

    let monitor = monitor.restart("");
    monitor.send([load(4, 1), load(3, 1)]);
    pager.comes_to_have(&[&incident(2, "")]);
    monitor.send([load(2, 1), load(1, 1)]);
    pager.comes_to_have(&[]);
    assert_eq!(pager.opened(), 2);
}

#[test]
fn requirements_that_depend_on_each_other_page_once_and_another_environment_is_no_cause() {
    let pager = Pager::start();
    let monitor = start(&[(1, &[2], ""), (2, &[1], ""), (3, &[1], "")], &[pager.as_receiver("pager", "")]);
    monitor
        .send([(1, "east"), (2, "east"), (3, "west")].map(|(number, place)| load(number, 150).resource("env", place)));
    pager.comes_to_have(&[&incident(2, r#"{environment="east"}"#), &incident(3, r#"{environment="west"}"#)]);
    assert_eq!(pager.opened(), 2);
}

#[test]
fn each_value_of_incident_per_has_its_own_incident() {
    let pager = Pager::start();
    let monitor = start(&[(1, &[], "by: [service, pod], incident_per: [service]")], &[pager.as_receiver("pager", "")]);
    let pod = |service, pod, value| load(1, value).label("service", service).label("pod", pod);
    monitor.send([pod("cart", "a", 150), pod("cart", "b", 150), pod("pay", "c", 150)]);
    pager.comes_to_have(&[&incident(1, r#"{service="cart"}"#), &incident(1, r#"{service="pay"}"#)]);
    monitor.send([pod("cart", "a", 1), pod("cart", "b", 150), pod("pay", "c", 1)]);
    pager.comes_to_have(&[&incident(1, r#"{service="cart"}"#)]);
}

#[test]
fn monitors_of_other_environments_and_clusters_keep_to_their_own_incidents() {
    let pager = Pager::start();
    let places = [("env", "east"), ("env", "west"), ("k8s.cluster.name", "one"), ("cluster", "two")];
    let monitors = places.map(|(label, place)| {
        let monitor = start(&[(1, &[], "")], &[pager.as_receiver("pager", "")]);
        monitor.send([load(1, 150).resource(label, place)]);
        monitor
    });
    eventually(|| (pager.open().len() == 4).then_some(()));
    for index in [0, 2] {
        monitors[index].send([load(1, 1).resource(places[index].0, places[index].1)]);
    }
    pager.comes_to_have(&[&incident(1, r#"{cluster="two"}"#), &incident(1, r#"{environment="west"}"#)]);
}

#[test]
fn requirements_that_lose_their_data_together_are_one_message_and_one_page() {
    let (pager, hook) = (Pager::start(), MockServer::accepting());
    let telemetry = |number| if number <= 4 { "window: 2s" } else { "window: 2s, no_data: critical" };
    let requirements: Vec<_> = (1..=8).map(|number| (number, &[][..], telemetry(number))).collect();
    let monitor = start(
        &requirements,
        &[pager.as_receiver("pager", ""), hook.as_webhook("ops", "levels: [no_data], match: '{severity=\"no_data\"}'")],
    );
    monitor.send((1..=8).map(|number| load(number, 1)));
    let body = hook.request(0).json;
    assert_eq!(
        (body["alerts"].as_array().unwrap().len(), &body["groupLabels"]["alertname"]),
        (4, &json!("RequirementNoData"))
    );
    assert_eq!(pager.server.request(0).json["payload"]["summary"], "[4 alerts] 4 requirements have no data");
    monitor.send((1..=8).map(|number| load(number, 1)));
    assert_eq!(hook.request(1).json["status"], "resolved");
    pager.comes_to_have(&[]);
    assert_eq!(pager.opened(), 1);
}

#[test]
fn dependents_in_a_cycle_outlast_their_cause_and_another_service_is_no_cause() {
    let (pager, per) = (Pager::start(), "by: [service], incident_per: [service]");
    let monitor = start(&[(1, &[2, 3], per), (2, &[1, 3], per), (3, &[], per)], &[pager.as_receiver("pager", "")]);
    let of = |service, number, value| load(number, value).label("service", service);
    let [a, b] = [r#"{service="a"}"#, r#"{service="b"}"#];
    monitor.send([of("a", 3, 150), of("a", 1, 150), of("a", 2, 150), of("b", 1, 150)]);
    pager.comes_to_have(&[&incident(1, b), &incident(3, a)]);
    monitor.send([of("a", 3, 1)]);
    pager.comes_to_have(&[&incident(1, b), &incident(2, a)]);
}

#[test]
fn each_environment_has_its_own_outage_however_brief() {
    let (pager, hook) = (Pager::start(), MockServer::accepting());
    let telemetry = |number| if number <= 3 { "window: 2s" } else { "window: 2s, no_data: critical" };
    let requirements: Vec<_> = (1..=6).map(|number| (number, &[][..], telemetry(number))).collect();
    let monitor = start(
        &requirements,
        &[pager.as_receiver("pager", ""), hook.as_webhook("ops", "match: '{severity=\"no_data\"}'")],
    );
    let report =
        || monitor.send((1..=6).flat_map(|number| ["east", "west"].map(|it| load(number, 1).resource("env", it))));
    report();
    eventually(|| (pager.open().len() == 2).then_some(()));
    report();
    pager.comes_to_have(&[]);
    assert!(hook.seen().len() <= 4 && pager.opened() == 2, "{:?}", hook.heard());
}
