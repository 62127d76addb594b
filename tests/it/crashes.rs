//! What is left after `kill -9`, a damaged database and a full disk.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::http::StatusCode;
use homeostat::requirement::yaml;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use prost::Message;
use serde_json::Value;

use crate::support::*;

const FIRING: &str = "firing RequirementBreached critical";
const RESOLVED: &str = "resolved RequirementBreached critical";

fn workspace(hook: &MockServer) -> Workspace {
    let workspace = Workspace::holding(&file(&[metric("load < 100 jobs", "telemetry: {clear_after: 0s}")], ""));
    workspace.write("homeostat.yml", format!("intents: {{dir: out}}\nreceivers: [{}]", hook.as_webhook("ops", "")));
    workspace
}

fn kills() -> usize {
    std::env::var("HOMEOSTAT_TEST_KILLS").map_or(10, |count| count.parse().unwrap())
}

/// Each falls somewhere in the 60 ms in which a change is
/// decided, committed, sent and written, or just as it reaches the receiver.
#[test]
fn kills_at_random_moments_lose_and_double_nothing() {
    let kills = kills();
    let (hook, mut random) = (MockServer::accepting(), TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let mut monitor = workspace(&hook).start("--log debug");
    let (mut expected, mut may_repeat, mut notes) = (Vec::new(), BTreeSet::new(), Vec::new());
    let changes = || {
        let mut heard = hook.heard();
        heard.dedup();
        heard
    };
    for kill in 0..kills {
        let (value, change) = if kill % 2 == 0 { (150, FIRING) } else { (1, RESOLVED) };
        let before = hook.seen().len();
        monitor.sleep_until_before_a_tick(Duration::from_millis(15));
        monitor.send([gauge("load", value)]);
        match random.next_u32() % 4 {
            0 => hook.spin_until(before + 1),
            _ => std::thread::sleep(Duration::from_micros((random.next_u32() % 60_000).into())),
        }
        let log = monitor.kill();
        if log.matches(" sending ").count() > log.matches("recorded as sent").count() {
            may_repeat.insert(expected.len());
        }
        for name in monitor.workspace.list("out/runtime").iter().filter(|name| name.starts_with("INT-")) {
            let (path, text) = (format!("out/runtime/{name}"), monitor.workspace.read(&format!("out/runtime/{name}")));
            assert!(yaml::from_text::<Value>(&text).unwrap()["updated_at"].is_string(), "torn: {text}");
            notes.push(format!("# note {kill}\n"));
            monitor.workspace.write(&path, text + &notes[notes.len() - 1]);
        }
        monitor = monitor.restart("--log debug");
        monitor.send([gauge("load", value)]);
        expected.push(change);
        eventually(|| (changes() == expected && monitor.own("homeostat_outbox_depth") == 0.0).then_some(()));
    }

    let heard = hook.taken();
    let identity = |body: &Value| (body["status"].clone(), body["alerts"][0]["startsAt"].clone());
    let runs: Vec<_> = heard.chunk_by(|a, b| identity(a) == identity(b)).map(<[_]>::len).collect();
    assert_eq!(runs.len(), kills, "a change was decided twice");
    let repeated: BTreeSet<_> = (0..kills).filter(|index| runs[*index] > 1).collect();
    assert!(repeated.is_subset(&may_repeat) && runs.iter().all(|run| *run <= 2), "{runs:?}, {may_repeat:?}");
    let (text, intent) = eventually(|| {
        let text = monitor.workspace.read(&format!("out/runtime/{}", monitor.intent()));
        let intent: Value = yaml::from_text(&text).unwrap();
        (intent["incident"]["resolved_at"].is_null() == (kills % 2 == 1)).then_some((text, intent))
    });
    let (incident, files) = (&intent["incident"], monitor.workspace.list("out/runtime"));
    let breaches =
        incident["deviations"].as_array().unwrap().len() + incident["deviations_omitted"].as_u64().unwrap() as usize;
    assert_eq!((files.len(), breaches), (1, kills.div_ceil(2)), "{files:?}\n{text}");
    assert!(notes.iter().all(|note| text.contains(note)), "{text}");
    println!(
        "{kills} kills, {} between sending and recording, {} repeats, {breaches} breaches, {} notes kept",
        may_repeat.len(),
        repeated.len(),
        notes.len()
    );
}

#[test]
fn a_kill_keeps_a_hold_and_counts_no_increase_twice() {
    let hook = MockServer::accepting();
    let workspace = workspace(&hook);
    workspace
        .write(&format!("nfr/{KEY}.yml"), file(&[metric("errors < 10 per 5 minutes", "telemetry: {for: 12s}")], ""));
    let monitor = workspace.start("");
    let total = |value| [counter("errors", value)];
    monitor.send(total(1000));
    monitor.send(total(1020));
    monitor.wait_for("alert", "warning");
    for _ in 0..10 {
        std::thread::sleep(Duration::from_secs(1));
        monitor.send(total(1020));
    }
    let monitor = monitor.restart("");
    assert_eq!(monitor.wait_for("alert", "warning")["value"], 20.0);
    let restarted = std::time::Instant::now();
    let paged = eventually(|| {
        std::thread::sleep(Duration::from_millis(500));
        monitor.send(total(1025));
        Some(monitor.status()["requirements"][0]["metrics"][0].take()).filter(|row| row["alert"] == "critical")
    });
    assert_eq!(paged["value"], 25.0);
    assert!(
        (1..9).contains(&restarted.elapsed().as_secs()),
        "the hold went on from the last save: {:?}",
        restarted.elapsed()
    );
    hook.hears(FIRING);
    assert_eq!(hook.heard(), ["firing RequirementBreached warning", FIRING, "resolved RequirementBreached warning"]);
}

#[cfg(unix)]
#[test]
fn sigterm_saves_what_has_just_come() {
    let mut monitor = workspace(&MockServer::accepting()).start("");
    monitor.send([gauge("load", 42)]);
    assert_eq!(monitor.terminate(), Some(0));
    assert_eq!(monitor.restart("").status()["requirements"][0]["metrics"][0]["value"], 42.0);
}

#[test]
fn a_receiver_that_is_down_across_a_restart_hears_of_every_breach_and_delays_no_other() {
    let is_up = Arc::new(AtomicBool::new(false));
    let switch = Arc::clone(&is_up);
    let down =
        MockServer::new(move |_| if switch.load(Ordering::SeqCst) { StatusCode::OK } else { StatusCode::BAD_GATEWAY });
    let hook = MockServer::accepting();
    let workspace = workspace(&hook);
    workspace.write(
        "homeostat.yml",
        format!("receivers: [{}, {}]", down.as_webhook("down", ""), hook.as_webhook("ops", "")),
    );
    let mut monitor = workspace.start("");
    for (index, value) in [150, 1, 150, 1].into_iter().enumerate() {
        monitor.send([gauge("load", value)]);
        hook.request(index);
        if index == 2 {
            eventually(|| (monitor.own("homeostat_outbox_depth{receiver=\"ops\"}") == 0.0).then_some(()));
            monitor = monitor.restart("");
        }
    }
    eventually(|| (monitor.own("homeostat_outbox_depth{receiver=\"down\"}") == 4.0).then_some(()));
    is_up.store(true, Ordering::SeqCst);
    // Both breaches are over, so neither is sent as a page.
    down.hears(RESOLVED);
    let ends = |server: &MockServer| {
        let alerts = server.taken().into_iter().flat_map(|body| body["alerts"].as_array().unwrap().clone());
        let ends = alerts.filter(|alert| alert["status"] == "resolved");
        ends.map(|alert| [alert["startsAt"].clone(), alert["endsAt"].clone()]).collect::<Vec<_>>()
    };
    assert_eq!((down.heard(), ends(&down)), ([RESOLVED, RESOLVED].map(String::from).into(), ends(&hook)));
}

#[test]
fn a_receiver_that_is_added_hears_what_is_open_and_nobody_else_hears_it_again() {
    let (old, new) = (MockServer::accepting(), MockServer::accepting());
    let monitor = workspace(&old).start("");
    monitor.send([gauge("load", 150)]);
    eventually(|| (monitor.own("homeostat_messages_total{outcome=\"delivered\"") == 1.0).then_some(()));
    monitor
        .workspace
        .write("homeostat.yml", format!("receivers: [{}, {}]", old.as_webhook("ops", ""), new.as_webhook("new", "")));
    let monitor = monitor.restart("");
    monitor.send([gauge("load", 1)]);
    [&old, &new].into_iter().for_each(|hook| hook.hears(RESOLVED));
    assert_eq!([old.heard(), new.heard()], [[FIRING, RESOLVED]; 2]);
}

#[test]
fn a_second_process_on_the_same_data_is_refused() {
    let monitor = workspace(&MockServer::accepting()).start("");
    let second = monitor.workspace.run("run --listen 127.0.0.1:0 --grpc-listen 127.0.0.1:0");
    assert!(second.code == 2 && second.stderr.contains("another homeostat is using it"), "{}", second.stderr);
}

#[cfg(unix)]
#[test]
fn a_damaged_database_is_set_aside_whole_and_monitoring_goes_on() {
    let damages: [fn(&mut Vec<u8>); 5] = [
        Vec::clear,
        |bytes| bytes.truncate(1),
        |bytes| bytes[..16].fill(b'x'),
        |bytes| bytes.truncate(5000),
        |bytes| {
            // Within a record, where SQLite checks nothing.
            let frame = bytes.windows(6).rposition(|it| it == b"sNaPpY").unwrap();
            bytes[frame + 20] ^= 1;
            let others: Vec<_> = (0..frame).filter(|at| bytes[*at..].starts_with(b"sNaPpY")).collect();
            others.into_iter().for_each(|frame| bytes[frame + 20] ^= 1);
        },
    ];
    for damage in damages {
        let hook = MockServer::accepting();
        let mut monitor = workspace(&hook).start("");
        monitor.terminate();
        let database = monitor.workspace.path(".homeostat/homeostat.db");
        let mut bytes = std::fs::read(&database).unwrap();
        damage(&mut bytes);
        std::fs::write(&database, &bytes).unwrap();
        let monitor = monitor.restart("");
        hook.hears("firing HomeostatDatabaseDamaged");
        let kept = monitor
            .workspace
            .list(".homeostat")
            .into_iter()
            .find(|name| name.starts_with("damaged-") && name.ends_with(".db"))
            .unwrap();
        assert!(std::fs::read(monitor.workspace.path(&format!(".homeostat/{kept}"))).unwrap() == bytes);
        monitor.send([gauge("load", 150)]);
        hook.hears(FIRING);
        assert_eq!(monitor.wait_for("alert", "critical")["certain"], false);
        monitor.restart("").wait_for("alert", "critical");
    }
}

#[cfg(unix)]
#[test]
fn a_record_that_cannot_be_read_costs_no_other() {
    let hook = MockServer::accepting();
    let mut monitor = workspace(&hook).start("");
    monitor.send([gauge("load", 150)]);
    hook.hears(FIRING);
    monitor.workspace.ok(&format!("silence add {KEY} --for 1h --reason kept --url {}", monitor.url));
    monitor.terminate();
    let database = rusqlite::Connection::open(monitor.workspace.path(".homeostat/homeostat.db")).unwrap();
    assert_eq!(database.execute("UPDATE records SET value = x'00' WHERE key LIKE '%/objectives/0'", []), Ok(1));
    let monitor = monitor.restart("");
    hook.hears("firing HomeostatDatabaseDamaged");
    let row = monitor.wait_for("alert", "critical");
    assert_eq!((&row["silenced"], hook.heard().iter().filter(|it| *it == FIRING).count()), (&true.into(), 1));
}

#[test]
fn a_damaged_journal_or_list_of_requirements_is_reported_and_costs_no_more() {
    let break_journal = |workspace: &Workspace| {
        let name = workspace.list(".homeostat").into_iter().rfind(|name| name.starts_with("journal-")).unwrap();
        let mut bytes = std::fs::read(workspace.path(&format!(".homeostat/{name}"))).unwrap();
        bytes[1] ^= 1;
        workspace.write(&format!(".homeostat/{name}"), bytes);
    };
    let break_requirements = |workspace: &Workspace| {
        let database = rusqlite::Connection::open(workspace.path(".homeostat/homeostat.db")).unwrap();
        assert_eq!(database.execute("UPDATE records SET value = x'00' WHERE kind = 'requirements'", []), Ok(1));
    };
    for (damage, left) in [(break_journal as fn(&Workspace), 101.0), (break_requirements, 111.0)] {
        let mut monitor = Workspace::holding(&file(&[metric("errors < 1000 per 5 minutes", "")], "")).start("");
        monitor.send([delta("errors", 1)]);
        monitor.terminate();
        let mut monitor = monitor.restart("");
        eventually(|| {
            let database = rusqlite::Connection::open(monitor.workspace.path(".homeostat/homeostat.db")).ok()?;
            let head = database
                .query_row("SELECT key FROM records WHERE key LIKE '%/head/0'", [], |row| row.get::<_, String>(0));
            head.ok().filter(|key| !key.starts_with("3/"))
        });
        monitor.send([delta("errors", 10)]);
        monitor.send([delta("errors", 100)]);
        monitor.kill();
        damage(&monitor.workspace);
        let monitor = monitor.restart("");
        assert_eq!(monitor.wait_for("value", left)["certain"], false);
        assert!(monitor.status()["problems"][0].as_str().unwrap().contains("damaged"));
    }
}

/// A client sends deltas without a pause, and tries again what was not acknowledged.
#[test]
fn kills_lose_no_acknowledged_delta() {
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let text = file(&[metric("errors < 1e12 per day", "")], "");
    let mut monitor = Workspace::holding(&text).start("");
    let (mut acknowledged, mut unanswered) = (0, None);
    for _ in 0..kills() {
        let address = format!("{}/v1/metrics", monitor.url);
        let client = std::thread::spawn(move || {
            let client = reqwest::blocking::Client::new();
            loop {
                let points = [delta("errors", 1).from(&(acknowledged % 300).to_string())];
                let body =
                    unanswered.take().unwrap_or_else(|| request(points, homeostat::clock::now()).encode_to_vec());
                match client.post(&address).header("content-type", "application/x-protobuf").body(body.clone()).send() {
                    Ok(reply) if reply.status() == 200 => acknowledged += 1,
                    _ => return (acknowledged, Some(body)),
                }
            }
        });
        std::thread::sleep(Duration::from_micros((random.next_u32() % 200_000).into()));
        monitor.kill();
        (acknowledged, unanswered) = client.join().unwrap();
        monitor = monitor.restart("");
    }
    monitor.post("/v1/metrics", "application/x-protobuf").body(unanswered.unwrap()).send().unwrap();
    monitor.wait_for("value", f64::from(acknowledged + 1));
    println!("{} kills, {acknowledged} deltas", kills());
}

#[test]
fn a_backup_of_a_running_monitor_restores_its_alerts_and_windows() {
    let hook = MockServer::accepting();
    let text = file(&[metric("errors < 100 per 5 minutes", "")], "");
    let original = workspace(&hook);
    original.write(&format!("nfr/{KEY}.yml"), &text).refuses("backup all.tar", "holds no database");
    let monitor = original.start("");
    monitor.send([delta("errors", 150)]);
    eventually(|| (monitor.own("homeostat_messages_total{outcome=\"delivered\"") == 1.0).then_some(()));
    monitor.send([delta("errors", 7)]);
    monitor.workspace.ok("backup all.tar");
    let restored = workspace(&hook);
    let archive = std::fs::File::open(monitor.workspace.path("all.tar")).unwrap();
    tar::Archive::new(archive).unpack(restored.write(&format!("nfr/{KEY}.yml"), &text).path(".homeostat")).unwrap();
    drop(monitor);
    assert_eq!(restored.start("").wait_for("value", 157.0)["alert"], "critical");
    assert_eq!(hook.heard(), [FIRING]);
}

#[test]
fn a_database_from_a_later_version_is_left_alone() {
    let workspace = workspace(&MockServer::accepting());
    workspace.write(".homeostat/homeostat.db", "");
    rusqlite::Connection::open(workspace.path(".homeostat/homeostat.db"))
        .unwrap()
        .execute_batch("PRAGMA user_version = 999")
        .unwrap();
    let refused = workspace.run("run --listen 127.0.0.1:0 --grpc-listen 127.0.0.1:0");
    assert!(refused.code == 2 && refused.stderr.contains("in format 999"), "{}", refused.stderr);
    assert_eq!(workspace.list(".homeostat"), ["homeostat.db", "lock"]);
}

/// A limit on file size fails writes as a full disk does, and binds root too.
#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_stops_no_page_and_everything_is_written_once_it_can_be() {
    let hook = MockServer::accepting();
    let monitor = workspace(&hook).start_after("trap '' XFSZ", "");
    let limit = |bytes| {
        rlimit::prlimit(monitor.id().cast_signed(), rlimit::Resource::FSIZE, Some((bytes, rlimit::INFINITY)), None)
            .unwrap()
    };
    limit(0);
    monitor.send([gauge("load", 150)]);
    hook.hears(FIRING);
    hook.hears("firing HomeostatStateNotSaved");
    assert_eq!((monitor.workspace.list("out/runtime").len(), monitor.own("homeostat_intent_backlog")), (0, 1.0));
    limit(rlimit::INFINITY);
    hook.hears("resolved HomeostatStateNotSaved");
    let intent = monitor.intent();
    let monitor = monitor.restart("");
    assert_eq!(
        (&monitor.status()["requirements"][0]["metrics"][0]["alert"], monitor.workspace.list("out/runtime")),
        (&"critical".into(), vec![intent])
    );
    assert_eq!(hook.heard().iter().filter(|heard| *heard == FIRING).count(), 1);
}

#[cfg(target_os = "linux")]
#[test]
fn an_alert_that_pages_while_the_database_cannot_grow_ends_after_a_restart() {
    let hook = MockServer::accepting();
    let workspace = workspace(&hook);
    let text = file(&[metric("load < 100 jobs", "telemetry: {clear_after: 0s, by: [queue]}")], "");
    workspace.write(&format!("nfr/{KEY}.yml"), text);
    let monitor = workspace.start_after("trap '' XFSZ", "");
    let size = std::fs::metadata(monitor.workspace.path(".homeostat/homeostat.db")).unwrap().len();
    let limit = Some((size, rlimit::INFINITY));
    rlimit::prlimit(monitor.id().cast_signed(), rlimit::Resource::FSIZE, limit, None).unwrap();
    let queues = |load: u32| (0..30).map(move |queue| gauge("load", load).label("queue", &queue.to_string()));
    let count = |change| {
        hook.taken()
            .iter()
            .flat_map(|it| it["alerts"].as_array().unwrap().clone())
            .filter(|it| it["status"] == change && it["labels"]["alertname"] == "RequirementBreached")
            .map(|it| it["labels"].to_string())
            .collect::<BTreeSet<_>>()
            .len()
    };
    monitor.send(queues(150));
    eventually(|| (count("firing") == 30).then_some(()));
    let monitor = monitor.restart("");
    monitor.send(queues(1));
    eventually(|| (count("resolved") == 30).then_some(()));
    let path = format!("out/runtime/{}", monitor.intent());
    eventually(|| monitor.workspace.yaml(&path)["incident"]["resolved_at"].as_str().map(drop));
}

#[test]
fn an_incomplete_objective_is_not_resolved_by_a_restart() {
    let hook = MockServer::accepting();
    let workspace = workspace(&hook);
    workspace.write("homeostat.yml", workspace.read("homeostat.yml") + "\nlimits: {series_per_objective: 1}");
    let monitor = workspace.start("");
    monitor.send([gauge("load", 1).from("a"), gauge("load", 1).from("b")]);
    hook.hears("firing HomeostatObjectiveIncomplete warning");
    let monitor = monitor.restart("");
    monitor.send([gauge("load", 150).from("a")]);
    hook.hears(FIRING);
    assert!(hook.heard().iter().all(|alert| alert.starts_with("firing")), "{:?}", hook.heard());
}

#[test]
fn an_intent_that_cannot_be_written_waits_across_a_restart() {
    let hook = MockServer::accepting();
    let workspace = workspace(&hook);
    workspace.write("out/runtime", "a file where the folder should be");
    let monitor = workspace.start("");
    for (value, change) in [(150, FIRING), (1, RESOLVED)] {
        monitor.send([gauge("load", value)]);
        hook.hears(change);
    }
    let monitor = monitor.restart("");
    eventually(|| {
        monitor.status()["problems"][0].as_str().filter(|problem| problem.contains("can't be written yet")).map(drop)
    });
    std::fs::remove_file(monitor.workspace.path("out/runtime")).unwrap();
    let path = format!("out/runtime/{}", monitor.intent());
    eventually(|| {
        yaml::from_text::<Value>(&monitor.workspace.read(&path)).unwrap()["incident"]["resolved_at"].as_str().map(drop)
    });
}

#[cfg(unix)]
#[test]
fn a_data_folder_that_is_cleaned_away_is_written_again() {
    let hook = MockServer::accepting();
    let mut monitor = workspace(&hook).start("");
    monitor.send([gauge("load", 150)]);
    eventually(|| (monitor.own("homeostat_messages_total{outcome=\"delivered\"") == 1.0).then_some(()));
    std::fs::rename(monitor.workspace.path(".homeostat"), monitor.workspace.path("away")).unwrap();
    monitor.terminate();
    assert_eq!(monitor.restart("").status()["requirements"][0]["metrics"][0]["alert"], "critical");
}
