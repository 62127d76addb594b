//! Backend mode against mocks, and on the virtual clock. The interop suite has real backends.

use std::time::Duration;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use homeostat::engine::{BackendUse, EngineSettings, QueryError, ResultRow, State};
use homeostat::promql::{BackendQuery, Schema};
use serde_json::{Value, json};

use crate::support::*;

fn queried(line: &str, telemetry: &str) -> Sim {
    let text = file(&[metric(line, &format!("telemetry: {{{telemetry}}}"))], "");
    Sim::load(&text, EngineSettings { backend: BackendUse::OnRequest, ..EngineSettings::default() })
}

/// Gives the same answer every 15 seconds. Each row is a `pod` and its value.
fn answer<'a>(
    sim: &'a mut Sim,
    seconds: std::ops::Range<u32>,
    rows: Result<&[(&str, f64)], QueryError>,
) -> &'a mut Sim {
    let row = |(pod, value): &(&str, f64)| ResultRow {
        labels: std::sync::Arc::new([("pod".to_owned(), (*pod).to_owned())].into()),
        value: *value,
        buckets: None,
    };
    let rows = rows.map(|rows| rows.iter().map(row).collect::<Vec<_>>());
    let (model, index) = sim.engine.queried().remove(0);
    for second in seconds.step_by(15) {
        let now = sim.run_to(second).now();
        sim.engine.take_query_result(
            (&model, index),
            &BackendQuery::default(),
            rows.as_deref().map_err(Clone::clone),
            now..now + Duration::from_secs(50),
        );
        sim.run_to(second + 1);
    }
    sim
}

#[test]
fn a_query_is_converted_grouped_and_held_like_a_gauge() {
    let mut sim = queried("lag < 500 ms", "query: lag, unit: s, by: [pod], for: 1m");
    answer(&mut sim, 0..90, Ok(&[("a", 0.2), ("b", 0.7), ("c", f64::NAN)]));
    assert_eq!(sim.groups(), [("a".into(), State::Ok), ("b".into(), State::Critical)]);
    assert_eq!((sim.rows()[1].value, sim.alerts()), (Some(700.0), vec![(1, "warning"), (61, "critical")]));
}

#[test]
fn an_outage_is_no_data_but_moves_no_alert() {
    for (no_data, before, alerts) in [("critical", 5.0, 0), ("ok", 5.0, 0), ("ok", 50.0, 1)] {
        let mut sim = queried("load < 9 x", &format!("query: load, no_data: {no_data}"));
        answer(&mut sim, 0..30, Ok(&[("a", before)]));
        let row = answer(&mut sim, 30..900, Err(QueryError::Outage("it is down".into()))).row();
        assert_eq!(
            (row.state, sim.alerts().len(), &row.notes[..]),
            (State::NoData, alerts, &["the backend fails: it is down".to_owned()][..])
        );
        assert_eq!(sim.engine.outage(sim.now()), Some((1, "it is down".into())));
    }
}

#[test]
fn a_refused_query_is_its_own_objectives_alert_and_an_old_answer_is_none() {
    let mut sim = queried("load < 9 x", "query: load");
    answer(&mut sim, 0..400, Err(QueryError::Refused("no such function".into())));
    assert_eq!((sim.alerts(), sim.engine.outage(sim.now())), (vec![(301, "no_data")], None));
    assert_eq!(answer(&mut sim, 400..401, Ok(&[("a", 1.0)])).run_to(450).state(), State::Ok);
    assert_eq!((sim.run_to(451).state(), sim.engine.outage(sim.now()).is_some()), (State::NoData, true));
}

#[test]
fn a_restart_keeps_the_alert_until_the_backend_has_answered() {
    let mut sim = queried("load < 9 x", "query: load, no_data: ok, clear_after: 0s");
    answer(&mut sim, 0..1, Ok(&[("a", 50.0)])).restart_at(10).run_to(20);
    assert_eq!(answer(&mut sim, 20..21, Ok(&[("a", 50.0)])).alerts(), [(1, "critical")]);
}

#[test]
fn a_share_from_a_query_has_a_budget_of_time() {
    let mut sim = queried("up_share >= 99 percent", "query: share, unit: ratio, budget: {period: 1d}");
    answer(&mut sim, 0..1800, Ok(&[("a", 1.0)]));
    answer(&mut sim, 1800..3600, Ok(&[("a", 0.99)])).run_to(3600);
    assert_near(sim.row().budget.unwrap().remaining, 0.5, 1e-3);
}

#[test]
fn what_a_backend_feeds_takes_no_series_and_says_when_there_is_none() {
    let text = file(&[metric("load < 9 x", "telemetry: {backend: true}")], "");
    let row = |backend| {
        Sim::load(&text, EngineSettings { backend, ..EngineSettings::default() }).send(1, [gauge("load", 1)]).row()
    };
    assert_eq!(
        [BackendUse::Ignored, BackendUse::OnRequest].map(|backend| row(backend).state),
        [State::Ok, State::NoData]
    );
    assert!(row(BackendUse::Missing).message.contains("there is none here"));
}

#[test]
fn a_query_that_can_not_work_is_an_error() {
    for (telemetry, cause) in [
        ("query: 'x[5m]'", "no single value"),
        ("query: x, select: y", "has no use"),
        ("query: x, backend: false", "has no use"),
        ("query: x, unit: bytes", "converted"),
    ] {
        let compiled = compile(&file(&[metric("lag < 9 ms", &format!("telemetry: {{{telemetry}}}"))], ""));
        assert!(compiled.errors().any(|error| error.message.contains(cause)), "{telemetry}");
    }
}

#[test]
fn text_from_a_file_stays_text_in_the_query() {
    let select = r#"select: 'jobs_total{name="a\"} or b\\ \n", path=~"/x\\.y"}', by: ['a)b'], backend: true"#;
    let model = compile(&file(&[metric("jobs < 9 x", &format!("telemetry: {{{select}}}"))], "")).models.remove(0);
    let schema = Schema { names: vec!["jobs_total".into()], ..Schema::default() };
    let query = BackendQuery::of(&model.objectives[0], &model, schema).text();
    assert!(query.contains(r#"jobs_total{name="a\"} or b\\ \u000a", path=~"/x\\.y"}[5m]"#), "{}", query);
    assert!(promql_parser::parser::parse(&query).is_ok() && query.contains("by (a_b, "));
}

fn querying(backend: &MockServer, more: &str) -> Running {
    let workspace =
        Workspace::holding(&file(&[metric("load < 9 x", "telemetry: {query: 'max_over_time(load[$window])'}")], ""));
    workspace.write(
        "homeostat.yml",
        format!("backend: {{url: 'http://{}/prometheus/', interval: 100ms, {more}}}", backend.address),
    );
    workspace.start("")
}

fn vector(more: &Value) -> Response {
    let mut body =
        json!({"status": "success", "data": {"resultType": "vector", "result": [{"metric": {}, "value": [1, "50"]}]}});
    body.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    Json(body).into_response()
}

#[test]
fn a_query_carries_the_tenant_and_the_token() {
    let backend = MockServer::new(|_| vector(&json!({"warnings": ["PromQL info: metric might not be a counter"]})));
    let monitor = querying(&backend, "tenant: team-a, bearer_token: SECRET");
    assert_eq!(monitor.wait_for("alert", "critical")["value"], 50.0);
    let Seen { path, headers, body, .. } = backend.request(0);
    assert_eq!([&headers["x-scope-orgid"], &headers["authorization"]], ["team-a", "Bearer SECRET"]);
    assert!(path == "/prometheus/api/v1/query" && body.ends_with(b"query=max_over_time%28load%5B5m%5D%29"));
}

#[test]
fn every_way_to_fail_is_no_data_with_its_reason() {
    type Reply = fn() -> Response;
    let failures: [(Reply, &str, usize); 7] = [
        (|| vector(&json!({"warnings": ["a store is away"]})), "may be partial: a store is away", 1),
        (|| vector(&json!({"isPartial": true})), "is partial", 1),
        (|| StatusCode::UNAUTHORIZED.into_response(), "401", 1),
        (
            || {
                (StatusCode::UNPROCESSABLE_ENTITY, Json(json!({"error": "rpc error: code = Aborted desc = gone"})))
                    .into_response()
            },
            "code = Aborted",
            1,
        ),
        (|| "<html>".into_response(), "path prefix", 1),
        (|| (StatusCode::FOUND, [("location", "/elsewhere")]).into_response(), "302", 1),
        (
            || (StatusCode::BAD_REQUEST, Json(json!({"error": "unknown function"}))).into_response(),
            "refuses the query: unknown function",
            0,
        ),
    ];
    std::thread::scope(|scope| {
        for (reply, reason, outages) in failures {
            scope.spawn(move || {
                let backend = MockServer::new(move |_| reply());
                let monitor = querying(&backend, "");
                eventually(|| {
                    let status = monitor.status();
                    let row = &status["requirements"][0]["metrics"][0];
                    let problems = status["problems"].as_array()?;
                    (row["notes"].to_string().contains(reason)
                        && row["state"] == "no_data"
                        && problems.len() == outages)
                        .then_some(())
                });
            });
        }
    });
}

#[test]
fn a_backtest_keeps_the_settings_token_from_another_server() {
    let other = MockServer::new(|_| StatusCode::SERVICE_UNAVAILABLE);
    let workspace = Workspace::holding(&file(&[metric("load < 9 x", "")], ""));
    workspace.write("homeostat.yml", "backend: {url: 'https://127.0.0.1:1', bearer_token: SECRET}");
    workspace.refuses(&format!("backtest --backend http://{}", other.address), "503");
    assert!(!other.request(0).headers.contains_key("authorization"));
}
