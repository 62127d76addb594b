//! Data folders of released formats. `formats/README.md` says what each holds.

use homeostat::engine::snapshot::{HEAD, Head, PartReader};
use homeostat::engine::{BackendUse, Engine, EngineSettings};
use homeostat::store::history::Retention;
use homeostat::store::{Changes, Checkpoints, RecordKind, Store};
use homeostat::telemetry::Time;
use serde_json::{Value, json};

use crate::support::*;

const ALERT: &[u8] = include_bytes!("formats/4/homeostat.db");
const BUDGETS: &[u8] = include_bytes!("formats/4-budgets/homeostat.db");

/// The windows in these databases have long passed, so the clock is put back to when they were saved.
fn restore(database: &[u8], requirement: &str) -> (Engine, Time) {
    let workspace = Workspace::holding(requirement);
    workspace.write("data/homeostat.db", database);
    let (_, snapshot) =
        Checkpoints::load(&Store::open(&workspace.path("data"), Retention::default()).unwrap()).unwrap();
    let head: Head = PartReader::new(snapshot.parts.clone()).only(HEAD).unwrap();
    let saved_at = head.evaluated_at.unwrap();
    let settings = EngineSettings { backend: BackendUse::Missing, ..EngineSettings::default() };
    let mut engine = Engine::new(compile(requirement).models, settings, saved_at);
    assert_eq!(engine.restore(snapshot, saved_at).unreadable, [""; 0]);
    assert_eq!(engine.evaluate(saved_at).len(), 0, "no alert changes");
    (engine, saved_at)
}

#[test]
fn every_released_data_format_opens_whole() {
    let hook = MockServer::accepting();
    let workspace = Workspace::holding(include_str!("formats/4/requirement.yml"));
    workspace.write(".homeostat/homeostat.db", ALERT);
    workspace.write("homeostat.yml", format!("intents: {{dir: out}}\nreceivers: [{}]", hook.as_webhook("ops", "")));
    let mut monitor = workspace.start("");
    assert_eq!(hook.request(0).json["alerts"][0]["annotations"]["value"], "150");
    assert!(monitor.workspace.read(&format!("out/runtime/{}", monitor.intent())).contains("observed: 150"));
    for _before_and_after_it_is_written_anew in 0..2 {
        let status = monitor.status();
        let silences = monitor.get("/api/v1/silences").json::<Value>().unwrap();
        let load = &status["requirements"][0]["metrics"][0];
        assert_eq!([&load["alert"], &silences["silences"][0]["reason"]], ["critical", "kept"]);
        assert!(status["samples"]["used"].as_u64() > Some(5) && !monitor.log().contains("damaged"), "{status}");
        monitor.terminate();
        monitor = monitor.restart("");
    }
}

#[test]
fn the_windows_of_every_released_data_format_carry_on() {
    let (engine, _) = restore(ALERT, include_str!("formats/4/requirement.yml"));
    let rows = engine.status().remove(0).metrics;
    assert_eq!(rows.len(), 4);
    for (row, value) in rows.iter().zip([150.0, 1.0, 100.0, 3.0]) {
        assert_near(row.value, value, 1e-6);
    }
}

#[test]
fn budgets_and_verdicts_are_those_that_the_release_showed() {
    let requirement = include_str!("formats/4-budgets/requirement.yml");
    let shown: Vec<Value> = serde_json::from_str(include_str!("formats/4-budgets/rows.json")).unwrap();
    for text in [requirement, &requirement.replace(",  zone!=\"é\"}", ", zone != \"é\" }")] {
        let (engine, _) = restore(BUDGETS, text);
        let rows = engine.status().remove(0).metrics;
        assert_eq!(rows.len(), shown.len());
        for (row, shown) in rows.iter().zip(&shown) {
            for (field, value) in shown.as_object().unwrap() {
                assert_eq!(json!(row)[field], *value, "{field} of {}", row.name);
            }
        }
        assert!(rows[5].silenced);
    }
}

#[test]
fn the_budget_of_a_file_that_was_away_comes_back() {
    let (mut engine, now) = restore(BUDGETS, include_str!("formats/4-budgets/requirement.yml"));
    engine.reload(compile(include_str!("formats/4-budgets/away.yml")).models, now);
    let job = delta("jobs", 1).label("outcome", "ok").resource("env", "prod");
    engine.ingest(&batch([job], now), now);
    engine.evaluate(now);
    let budget = engine.status().remove(0).metrics.remove(0).budget.unwrap();
    assert_eq!((budget.total_events, budget.bad_events), (3001.0, 30.0));
}

/// The record is written as format 4 has it, since no saved folder holds a page.
#[test]
fn an_incident_that_the_release_opened_is_resolved_under_its_own_key() {
    #[derive(serde::Serialize)]
    struct Notice {
        starts_at: Time,
        #[serde(flatten)]
        rest: Value,
    }
    #[derive(serde::Serialize)]
    struct OpenAlert {
        notice: Notice,
        told: [String; 1],
    }
    let (pager, workspace) = (Pager::start(), Workspace::holding(include_str!("formats/4/requirement.yml")));
    let labels = json!({"environment": "production"});
    let rest = json!({"topic": KEY, "labels": labels, "annotations": {}, "severity": "critical", "is_silence": false, "link": ""});
    let told = [format!("#pagerduty-{:08x}", xxhash_rust::xxh3::xxh3_64(br#"key "homeostat""#) >> 32)];
    let mut changes = Changes::default();
    let alert = OpenAlert { notice: Notice { starts_at: at(0.0), rest }, told };
    changes.put(RecordKind::Alert, format!("{KEY} {}", json!(["load", labels])), &alert);
    let store = Store::open(&workspace.path("made"), Retention::default()).unwrap();
    tokio::runtime::Runtime::new().unwrap().block_on(store.commit(changes));
    workspace.write(".homeostat/homeostat.db", std::fs::read(workspace.path("made/homeostat.db")).unwrap());
    workspace.write("homeostat.yml", format!("receivers: [{}]", pager.as_receiver("renamed", "")));
    let _monitor = workspace.start("");
    let event = pager.server.request(0).json;
    assert_eq!([&event["event_action"], &event["dedup_key"]], ["resolve", "homeostat/REQ-NFR-PERF-001/critical"]);
}
