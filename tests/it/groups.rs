//! Groups as the page finds them: their rank, their own history, and the lists of the API.

use std::time::Duration;

use axum::http::StatusCode;
use homeostat::engine::{Alert, AlertScope, EngineSettings, GroupAddress, HistoryPoint, Severity, State};
use homeostat::store::history::{AlertPeriod, EventFilter, History, Retention};
use serde_json::{Value, json};

use crate::support::*;

const DEPTH: &str = "depth < 100 jobs";

fn depth(queue: &str, value: u32) -> Pt {
    gauge("depth", value).label("queue", queue)
}

/// Each point's group, second and extremes. A point of the whole environment has the group `all`.
fn take(sim: &mut Sim) -> Vec<(String, i64, [f64; 2])> {
    let now = sim.now();
    let describe = |point: HistoryPoint| {
        let group = point.key.group.map_or("all".to_owned(), |labels| labels.into_values().collect());
        let second = point.time.unwrap_or(now).timestamp().as_second() - EPOCH;
        Some((group, second, point.value.map(|it| [it.least, it.most])?))
    };
    sim.engine.take_history_points().into_iter().filter_map(describe).collect()
}

#[test]
fn a_spike_between_steps_is_kept_and_its_group_gets_a_curve_with_its_lead_up() {
    let mut sim = Sim::fed(DEPTH, "by: [queue], clear_after: 1s");
    let mut points = Vec::new();
    for second in 1..=4100 {
        sim.send(second, [depth("calm", 50), depth("spiky", if (302..307).contains(&second) { 900 } else { 5 })]);
        if second % 10 == 0 {
            points.extend(take(&mut sim));
        }
    }
    assert_eq!(sim.alerts()[0], (302, "critical"));
    let of = |group: &str| Vec::from_iter(points.iter().filter(|it| it.0 == group).map(|it| (it.1, it.2)));
    let at_second = |second, usual| if second == 310 { (second, [5.0, 900.0]) } else { (second, [usual; 2]) };
    assert_eq!(of("all"), Vec::from_iter((10..=4100).step_by(10).map(|second| at_second(second, 50.0))));
    assert_eq!(of("spiky"), Vec::from_iter((160..=3900).step_by(10).map(|second| at_second(second, 5.0))));
    assert_eq!(of("calm"), []);
}

#[test]
fn a_breach_in_a_backlog_is_drawn_at_its_own_time() {
    let mut sim = Sim::fed(DEPTH, "window: 1m, clear_after: 1s");
    sim.every((0..=100).step_by(10), |_| [gauge("depth", 5)]).run_to(399);
    take(&mut sim);
    let value = |second| [(200, 900), (210, 800), (300, 500)].iter().find(|it| it.0 == second).map_or(5, |it| it.1);
    sim.send(400, (110..=400).step_by(10).map(|second| gauge("depth", value(second)).time(second)));
    let expected = [(200, 900.0), (300, 500.0), (410, 5.0)].map(|(second, it)| ("all".to_owned(), second, [it; 2]));
    assert_eq!(take(sim.run_to(410)), expected);
    assert!([200, 300].iter().all(|second| sim.alerts().contains(&(*second, "critical"))), "{:?}", sim.alerts());
}

#[test]
fn a_group_whose_senders_have_stopped_was_ok_and_has_a_gap() {
    let mut sim = Sim::fed(DEPTH, "by: [queue]");
    sim.every((10..=60).step_by(10), |_| [depth("on", 5).from("a"), depth("off", 50).from("b")]);
    assert_eq!(take(&mut sim), [("all".to_owned(), 60, [50.0; 2])]);
    sim.every((70..=150).step_by(10), |_| [depth("on", 5).from("a")]);
    assert_eq!(take(&mut sim), [("all".to_owned(), 150, [5.0; 2])]);
    let summaries = sim.engine.summaries(&sim.engine.models()[0].key);
    assert_eq!(Vec::from_iter(summaries.iter().map(|it| it.severity)), [Severity::WasOk, Severity::Ok]);
    assert!(summaries[0].cmp_urgency(&summaries[1]).is_gt());

    // A pushed gauge stands by the clock.
    let mut sim = Sim::fed(DEPTH, "window: 1d");
    sim.stride = 60;
    sim.push(60, "backup", "# TYPE depth gauge\ndepth 5\n").run_to(7200);
    assert_eq!(sim.engine.summaries(&sim.engine.models()[0].key)[0].severity, Severity::Ok);
}

#[test]
fn the_shared_curve_follows_the_group_that_is_worst_by_its_own_target() {
    for queues in [["big", "small"], ["small", "big"]] {
        let mut sim = Sim::fed(DEPTH, r#"by: [queue], overrides: [{match: '{queue="big"}', value: 1000}]"#);
        sim.send(1, queues.map(|queue| depth(queue, if queue == "big" { 700 } else { 90 })));
        assert_eq!(take(&mut sim), [("all".to_owned(), 1, [90.0; 2])]);
    }
}

#[test]
fn a_row_s_scope_covers_no_other_group_whatever_its_labels_are_named() {
    for label in ["queue", "priority", "metric"] {
        let mut sim = Sim::fed(DEPTH, &format!("by: [{label}]"));
        let bare = || gauge("depth", 500);
        let rows =
            sim.send(1, [bare(), bare().label(label, "a"), bare().label(label, "a").label("env", "prod")]).rows();
        let model = &sim.engine.models()[0];
        assert_eq!(rows.len(), 3);
        for row in &rows {
            let scope = AlertScope::only(model, &model.objectives[0], &row.group);
            assert_eq!(Vec::from_iter(rows.iter().filter(|it| scope.covers(model, "depth", &it.group))), [row]);
        }
    }
}

#[test]
fn a_refusal_of_a_series_that_feeds_another_metric_stays() {
    let metrics = ["lag < 5 seconds", "size < 5 bytes"].map(|line| metric(line, "telemetry: {select: lag}"));
    let mut sim = Sim::load(&file(&metrics, ""), EngineSettings::default());
    let wrong = || gauge("lag", 1).unit("By").from("a");
    sim.every([1, 2], |_| [wrong()]).every([3, 4], |_| [wrong(), gauge("lag", 1).unit("s").from("b")]);
    assert_eq!(sim.rows()[0].notes.len(), 1);
}

#[test]
fn in_a_large_outage_every_group_gets_fewer_points_and_keeps_its_extremes() {
    let mut sim = Sim::fed(DEPTH, "by: [queue]");
    sim.stride = 10;
    let mut points = Vec::new();
    for step in 1..=6 {
        points.extend(take(sim.send(step * 10, (0..2500).map(|queue| depth(&queue.to_string(), 100 * step)))));
    }
    points.retain(|it| it.0 != "all");
    assert_eq!(points.len(), 2500 * 2);
    points.retain(|it| it.0 == "2499");
    assert_eq!(Vec::from_iter(points.iter().map(|it| it.2)), [[100.0, 300.0], [400.0, 600.0]]);
}

#[test]
fn alerts_that_overlap_are_one_period_of_the_worst() {
    let workspace = Workspace::new();
    let history = History::open(&workspace.path(""), Retention::default()).unwrap();
    let mut random = fastrand::Rng::with_seed(21);
    let alerts = [Alert::NoData, Alert::Warning, Alert::Critical];
    for _ in 0..200 {
        let period = |_| {
            let (alert, from) = (alerts[random.usize(..3)], at(random.u8(..50).into()));
            let to = from + Duration::from_secs(random.u64(..10));
            AlertPeriod { metric: "depth".into(), environment: String::new(), alert, from, to }
        };
        let open = Vec::from_iter((0..12).map(period));
        let merged = history.periods(EventFilter::default(), &(at(0.0)..at(60.0)), open.clone()).unwrap();
        for time in (0..60).map(|second| at(second.into())) {
            let during = |all: &[AlertPeriod]| {
                Vec::from_iter(all.iter().filter(|it| (it.from..it.to).contains(&time)).map(|it| it.alert))
            };
            assert_eq!(during(&merged), Vec::from_iter(during(&open).into_iter().max()));
        }
        assert!(merged.windows(2).all(|pair| pair[0].to < pair[1].from || pair[0].alert != pair[1].alert));
    }
}

#[test]
fn under_an_exact_target_the_furthest_value_is_the_worst() {
    let mut sim = Sim::fed("depth == 3 jobs", "by: [queue]");
    let rows = sim.send(1, [depth("a", 4), depth("b", 0), depth("c", 3)]).rows();
    assert_eq!(rows.iter().max_by(|a, b| a.cmp_badness(b)).unwrap().value, Some(0.0));
    let summaries = sim.engine.summaries(&sim.engine.models()[0].key);
    assert_eq!(summaries.iter().max_by(|a, b| a.cmp_urgency(b)).unwrap().value, Some(0.0));
}

#[test]
fn silence_that_pages_is_critical() {
    let mut sim = Sim::fed(DEPTH, "window: 10s, no_data: critical");
    sim.send(1, [gauge("depth", 5)]).run_to(100);
    assert_eq!((sim.state(), sim.row().alert), (State::NoData, Some(Alert::NoData)));
    assert_eq!(sim.engine.summaries(&sim.engine.models()[0].key)[0].severity, Severity::Critical);
}

#[test]
fn present_evidence_follows_the_data_and_that_of_the_alert_keeps_its_date() {
    let mut sim = Sim::load(
        &file(&[metric("login_error_rate < 1 percent", "telemetry: {window: 30s}")], ""),
        EngineSettings { suspect_labels: vec!["region".into()], ..Default::default() },
    );
    let logins = |failing: &'static str| {
        ["east", "west"].map(|region| {
            let outcome = if region == failing { "failure" } else { "success" };
            delta("login", 100).label("region", region).label("account", region).label("outcome", outcome)
        })
    };
    sim.every(1..60, |_| logins("east")).every(60..120, |_| logins("west"));
    let row = sim.row();
    assert_eq!((row.evidence.suspects[0].value.as_str(), row.evidence.found_at), ("east", row.alert_since));
    let address = GroupAddress { requirement: &sim.engine.models()[0].key, metric: &row.name, group: &row.group };
    let present = sim.engine.present_evidence(address).unwrap();
    assert_eq!(
        json!([present.suspects, present.passed_over]),
        json!([[{"label": "region", "value": "west", "traffic_share": 0.5, "bad_share": 1.0}], ["account"]])
    );
}

#[test]
fn a_refusal_goes_with_its_cure_and_stays_beside_other_series() {
    let (wrong, right) = (|| gauge("lag", 1).unit("By").from("a"), |sender| gauge("lag", 1).unit("s").from(sender));
    let complaints = |sim: &Sim| [sim.row().notes.len(), sim.diagnosis().near_misses.len()];
    let mut sim = Sim::of("lag < 5 seconds");
    assert_eq!(complaints(sim.every([1, 2], |_| [wrong()])), [1, 1]);
    assert_eq!(complaints(sim.every([3], |_| [right("b")]).every([4, 5], |_| [wrong(), right("b")]))[0], 1);
    assert_eq!(complaints(sim.every([6, 7], |_| [right("a"), right("b")])), [0, 0]);
}

#[test]
fn lists_are_searched_sorted_and_paged_and_counts_follow_the_search() {
    let text =
        file(&[metric("login_error_rate < 10 percent", "telemetry: {by: [route]}")], "") + "owner: Night Shift\n";
    let monitor = Workspace::holding(&text).start("");
    let logins = |route: &str, environment: &str, bad: u32| {
        let of = |outcome, count| {
            delta("login", count).label("route", route).label("env", environment).label("outcome", outcome)
        };
        [of("success", 1000 - bad), of("failure", bad)]
    };
    let sent = [("/a", "prod", 200), ("/b", "prod", 300), ("/c d", "prod", 50), ("/a", "staging", 900)];
    monitor.send(sent.into_iter().flat_map(|(route, environment, bad)| logins(route, environment, bad)));
    let get = |path: &str| -> Value { monitor.get(&format!("/api/v1/{path}")).json().unwrap() };
    eventually(|| (get("overview")["open_alerts"] == 2).then_some(()));
    let values = |query: &str| {
        json!(Vec::from_iter(
            get(&format!("groups?{query}"))["groups"].as_array().unwrap().iter().map(|it| &it["value"])
        ))
    };
    for (query, expected) in [
        ("", json!([30.0, 20.0, 90.0, 5.0])),
        ("sort=value&reverse=true&offset=1&limit=2", json!([20.0, 30.0])),
        ("sort=budget&offset=99&limit=3", json!([5.0])),
        ("alerting=true&sort=name", json!([20.0, 30.0])),
        ("q=route=/A,+environment!=prod", json!([90.0])),
        ("q=route=%22/c+d%22+owner=%22night+shift%22", json!([5.0])),
        ("q={route=~%22/[bc].*%22}&state=ok", json!([5.0])),
        ("q=route=/", json!([])),
        ("q={alertname=RequirementBreached,route=/a,env=prod}", json!([20.0])),
        ("q=login_error_rate{env=%22prod%22,route=%22/a%22}", json!([20.0])),
        ("q=login_error_rate+·+route+=+/b+severity=critical", json!([30.0])),
        ("q={env!=prod,+zone=%22%22", json!([90.0])),
        ("q=route=~(", json!([])),
        ("limit=0", json!([])),
    ] {
        assert_eq!(values(query), expected, "{query}");
    }
    assert_eq!(get("groups?q=route=~(")["search_problem"], "`(` is not a regular expression");
    for (query, value, left, counts) in
        [("", 30.0, -2.0, json!({"critical": 3, "ok": 1})), ("?q=/c", 5.0, 0.5, json!({"ok": 1}))]
    {
        let overview = get(&format!("overview{query}"));
        let row = &overview["requirements"][0];
        assert_eq!(
            json!([row["worst"]["value"], row["budget"]["remaining"], overview["group_counts"]]),
            json!([value, left, counts])
        );
    }
    for path in
        ["groups?sort=size", "groups?offset=-1", &format!("groups/{KEY}"), &format!("history/{KEY}?group.route=a")]
    {
        assert_eq!(monitor.get(&format!("/api/v1/{path}")).status(), 400, "{path}");
    }
}

#[test]
fn a_parent_that_only_holds_its_groups_together_has_no_verdict() {
    let mut sim = Sim::fed(DEPTH, "by: [queue]");
    sim.send(1, [depth("a", 500)]);
    let (requirement, group) = (&sim.engine.models()[0].key, &Default::default());
    assert!(sim.engine.group_status(GroupAddress { requirement, metric: "depth", group }).is_none());
}

#[test]
fn a_delivery_is_what_the_receiver_last_said_also_after_a_restart() {
    for kind in ["webhook: {url: 'http://ADDRESS/'}", "alertmanager: {urls: ['http://ADDRESS/']}"] {
        for (status, state) in [(200, "delivered"), (400, "refused"), (503, "waiting")] {
            let receiver = MockServer::new(move |_| StatusCode::from_u16(status).unwrap());
            let workspace = Workspace::holding(&file(&[metric(DEPTH, "")], ""));
            workspace.write(
                "homeostat.yml",
                format!("receivers: [{{name: ops, {}}}]", kind.replace("ADDRESS", &receiver.address)),
            );
            let mut monitor = workspace.start("");
            monitor.send([gauge("depth", 500)]);
            for _ in 0..2 {
                eventually(|| {
                    let rows: Value = monitor.get("/api/v1/groups?alerting=true").json().unwrap();
                    let delivery = &rows["groups"][0]["deliveries"][0];
                    (delivery["state"] == state && (status != 503 || delivery["error"].is_string())).then_some(())
                });
                monitor.terminate();
                monitor = monitor.restart("");
            }
        }
    }
}

#[test]
fn a_page_that_is_refused_during_a_stop_is_offered_again() {
    let receiver = MockServer::new(|earlier| {
        std::thread::sleep(Duration::from_millis(if earlier == 0 { 500 } else { 0 }));
        if earlier == 0 { StatusCode::BAD_REQUEST } else { StatusCode::OK }
    });
    let workspace = Workspace::holding(&file(&[metric(DEPTH, "")], ""));
    workspace.write("homeostat.yml", format!("receivers: [{}]", receiver.as_webhook("ops", "")));
    let mut monitor = workspace.start("");
    monitor.send([gauge("depth", 500)]);
    monitor.wait_for("alert", "critical");
    monitor.terminate();
    let _restarted = monitor.restart("");
    eventually(|| receiver.taken().iter().any(|body| body["status"] == "firing").then_some(()));
}

#[test]
fn a_page_that_is_refused_just_before_a_kill_is_offered_again() {
    let receiver = MockServer::new(|earlier| if earlier == 0 { StatusCode::BAD_REQUEST } else { StatusCode::OK });
    let workspace = Workspace::holding(&file(&[metric(DEPTH, "")], ""));
    workspace.write("homeostat.yml", format!("receivers: [{}]", receiver.as_webhook("ops", "")));
    let monitor = workspace.start("--log debug");
    monitor.send([gauge("depth", 500)]);
    eventually(|| monitor.log().contains("recorded as sent").then_some(()));
    let _restarted = monitor.restart("");
    eventually(|| receiver.taken().iter().any(|body| body["status"] == "firing").then_some(()));
}
