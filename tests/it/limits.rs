//! What happens past each stated limit.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use homeostat::config::{Config, Overrides};
use homeostat::engine::{DropReason, EngineSettings, GateOutcome, Limits, State};

use crate::support::wire::Msg;
use crate::support::*;

fn limited(metrics: &[String], limits: Limits) -> Sim {
    Sim::load(&file(metrics, "measurement_window: 1m"), EngineSettings { limits, ..EngineSettings::default() })
}

fn pods(name: &'static str, count: u32, value: u32) -> impl Iterator<Item = Pt> {
    (0..count).map(move |pod| gauge(name, value).label("pod", &pod.to_string()))
}

#[test]
fn past_a_limit_a_row_stands_for_what_was_turned_away_and_the_others_go_on() {
    let limits = [
        Limits { series: 4, ..Limits::default() },
        Limits { series_per_objective: 3, ..Limits::default() },
        Limits { groups_per_objective: 3, ..Limits::default() },
    ];
    for (limits, setting) in limits.into_iter().zip(["limits.series`", "series_per_objective", "groups_per_objective"])
    {
        let mut sim =
            limited(&[metric("other < 100 jobs", ""), metric("load < 100 jobs", "telemetry: {by: [pod]}")], limits);
        sim.every((1..=400).step_by(10), |_| pods("other", 1, 1).chain(pods("load", 5, 1)));
        let states: Vec<_> = sim.rows().iter().map(|row| row.state).collect();
        assert_eq!(states, [State::Ok, State::InsufficientData, State::Ok, State::Ok, State::Ok]);
        assert!(sim.rows()[1].notes[0].contains(setting) && !sim.rows()[1].certain && sim.rows()[2].certain);
        assert_eq!(
            (sim.counts().dropped(DropReason::Limit), sim.engine.gates()[1].outcome),
            (80, GateOutcome::NoVerdict)
        );
        assert_eq!(sim.send(401, pods("other", 1, 1).chain(pods("load", 1, 150))).alerts(), [(401, "critical")]);
        sim.every((410..=620).step_by(10), |_| pods("load", 1, 1));
        assert_eq!(sim.rows()[1].state, State::Ok, "it is whole again");
    }
}

#[test]
fn a_series_that_another_objective_takes_still_keeps_a_full_one_incomplete() {
    let metrics =
        [metric("all < 100 jobs", "telemetry: {select: load}"), metric("load < 100 jobs", "telemetry: {by: [pod]}")];
    let mut sim = limited(&metrics, Limits { groups_per_objective: 1, ..Limits::default() });
    for second in (1..1000).step_by(30) {
        assert_eq!(
            sim.send(second, pods("load", 2, 1)).groups(),
            [(String::new(), State::Ok), (String::new(), State::InsufficientData), ("0".into(), State::Ok)]
        );
    }
}

#[test]
fn a_count_that_lacks_series_does_not_page_for_being_low() {
    let mut sim =
        limited(&[metric("orders >= 10 per minute", "")], Limits { series_per_objective: 1, ..Limits::default() });
    sim.every((0..300).step_by(10), |_| ["a", "b"].map(|pod| delta("orders", 1).label("pod", pod)));
    assert_eq!((sim.state(), sim.alerts()), (State::Warning, vec![]));
}

#[test]
fn a_counter_that_finds_room_later_starts_from_a_baseline() {
    let mut sim =
        limited(&[metric("errors < 100 per minute", "")], Limits { series_per_objective: 1, ..Limits::default() });
    sim.every([0, 10, 20], |_| [gauge("alive", 1), counter("errors", 0).label("pod", "gone")]);
    sim.every((30..1500).step_by(10), |second| {
        [gauge("alive", 1), counter("errors", 9000 + second / 10).label("pod", "late")]
    });
    assert_eq!((sim.state(), sim.alerts().iter().any(|(_, change)| *change == "critical")), (State::Ok, false));
}

#[test]
fn an_endless_group_label_is_turned_away() {
    let mut sim = Sim::with("load < 100 jobs", "telemetry: {by: [pod], no_data: ok}", "");
    sim.send(1, [gauge("load", 1).label("pod", &"x".repeat(1025))]);
    assert_eq!((sim.state(), sim.counts().dropped(DropReason::Limit)), (State::NoData, 1));
}

/// `load` and `events` are the objectives under attack, and `other` must stay right.
fn target() -> Running {
    let workspace = Workspace::holding(&file(&[metric("other < 100 jobs", "")], ""));
    let metrics = [
        metric("load < 100 jobs", "telemetry: {select: load}"),
        metric("events < 100 jobs", "telemetry: {select: events, by: [id]}"),
    ];
    workspace.write("nfr/flooded.yml", file(&metrics, "").replace(KEY, "REQ-NFR-PERF-002"));
    workspace.start("")
}

#[track_caller]
fn assert_unharmed(monitor: &Running, by: &str) {
    monitor.send([gauge("other", 150)]);
    assert_eq!(
        (monitor.wait_for("alert", "critical")["value"].as_f64(), monitor.get("/healthz").status().as_u16()),
        (Some(150.0), 200)
    );
    if let Some(peak) = monitor.peak_kib() {
        println!("{by}: at most {} MiB", peak >> 10);
        assert!(peak < 512 << 10, "{by} took {peak} KiB");
    }
}

#[test]
fn a_gzip_bomb_is_refused() {
    let (monitor, bomb) = (target(), gzip(&vec![0; 1 << 20]).repeat(4096));
    let post = || {
        monitor
            .post("/v1/metrics", "application/x-protobuf")
            .header("content-encoding", "gzip")
            .body(bomb.clone())
            .send()
            .unwrap()
            .status()
            .as_u16()
    };
    let answers = std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(post)).map(|thread| thread.join().unwrap()));
    assert!(answers.contains(&413) && answers.iter().all(|status| [413, 503].contains(status)), "{answers:?}");
    assert_unharmed(&monitor, "4 gzip bombs of 4 GiB");
}

#[test]
fn a_snappy_header_that_claims_4_gb_is_refused() {
    let monitor = target();
    let reply = monitor
        .post("/api/v1/write", "application/x-protobuf")
        .header("content-encoding", "snappy")
        .body(vec![0xff, 0xff, 0xff, 0xff, 0x0f, 0]);
    assert_eq!(
        (
            reply.send().unwrap().status().as_u16(),
            monitor.own("homeostat_refused_requests_total{reason=\"too_large\"}")
        ),
        (413, 1.0)
    );
    assert_unharmed(&monitor, "a snappy header");
}

#[test]
fn a_body_of_empty_messages_is_refused_before_it_is_decoded() {
    let monitor = target();
    let many = |number: u8| [number << 3 | 2, 0].repeat(15 << 20);
    let spans = Msg::new().bytes(1, Msg::new().bytes(2, many(2)).0).0;
    let json = format!(r#"{{"resourceSpans":[{{"scopeSpans":[{{"spans":[{}{{}}]}}]}}]}}"#, "{},".repeat(10 << 20));
    let samples = snap::raw::Encoder::new().compress_vec(&Msg::new().bytes(1, many(2)).0).unwrap();
    let family = Msg::new().bytes(1, many(4)).0.split_off(1);
    let posts = [
        ("/v1/traces", "application/x-protobuf", spans),
        ("/v1/traces", "application/json", json.into()),
        ("/api/v1/write", "application/x-protobuf", samples),
        ("/metrics/job/a", "application/vnd.google.protobuf", family),
    ];
    for (path, content_type, body) in posts {
        let reply = monitor.post(path, content_type).body(body).send().unwrap();
        assert_eq!(reply.status(), 400);
        assert!(String::from_utf8_lossy(&reply.bytes().unwrap()).contains(" over "), "{path}");
    }
    assert_unharmed(&monitor, "30 MiB of empty messages");
}

#[test]
fn yaml_alias_bombs_are_invalid_files() {
    let monitor = target();
    let levels = (1..12).map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(10)));
    monitor.workspace.write("nfr/deep.yml", format!("a0: &a0 x\n{}", levels.collect::<String>()));
    monitor.workspace.write("nfr/wide.yml", format!("a: &a {}\nb: [{}]", "x".repeat(500_000), "*a,".repeat(90_000)));
    eventually(|| (monitor.own("homeostat_faults{fault=\"HomeostatFileInvalid\"}") == 2.0).then_some(()));
    assert_unharmed(&monitor, "YAML alias bombs");
}

/// `HOMEOSTAT_TEST_LABEL_VALUES` sets how many. The default is just past the limits.
#[test]
fn a_flood_of_label_values_leaves_its_objectives_incomplete_and_nothing_else() {
    let count = std::env::var("HOMEOSTAT_TEST_LABEL_VALUES").map_or(110_000, |count| count.parse().unwrap());
    let monitor = target();
    for first in (0..count).step_by(10_000) {
        let line = |id| {
            if count > 200_000 || id < 11_000 {
                format!("load{{id=\"{id:036}\"}} 1\nevents{{id=\"{id:036}\"}} 1\n")
            } else {
                format!("load{{id=\"{id:036}\"}} 1\n")
            }
        };
        let reply = monitor
            .post(&format!("/metrics/job/{first}"), "text/plain")
            .body((first..first + 10_000).map(line).collect::<String>())
            .send()
            .unwrap();
        assert_eq!(
            reply.status(),
            if first == 0 || (count <= 200_000 && (20_000..100_000).contains(&first)) { 200 } else { 400 }
        );
    }
    assert_unharmed(&monitor, &format!("{count} label values"));
    let status = monitor.status();
    let flooded = status["requirements"][1]["metrics"].as_array().unwrap();
    assert_eq!(
        (flooded.len(), &flooded[0]["state"], &flooded[1]["state"]),
        (10_002, &"ok".into(), &"insufficient_data".into())
    );
    assert_eq!(
        (monitor.own("homeostat_series"), monitor.own("homeostat_faults{fault=\"HomeostatObjectiveIncomplete\"}")),
        (110_001.0, 2.0)
    );
}

#[test]
fn overload_answers_503_and_passes() {
    let monitor = target();
    let hog = || {
        let mut stream = TcpStream::connect(monitor.url.trim_start_matches("http://")).unwrap();
        write!(stream, "POST /metrics/job/a HTTP/1.1\r\nhost: localhost\r\ncontent-length: {}\r\n\r\n", 32 << 20)
            .unwrap();
        stream.write_all(&vec![b'\n'; (32 << 20) - 1]).unwrap();
        stream.set_nonblocking(true).unwrap();
        stream
    };
    let mut hogs = [hog(), hog(), hog()];
    let post = || monitor.post("/metrics/job/a", "text/plain").body("load 1\n").send().unwrap();
    let refused = eventually(|| {
        // A post that comes just before a hog's last bytes has the hog refused in its place.
        hogs.iter_mut().filter(|it| it.peek(&mut [0]).is_ok()).for_each(|answered| *answered = hog());
        Some(post()).filter(|reply| reply.status() == 503)
    });
    assert_eq!(
        (refused.headers()["retry-after"].as_bytes(), monitor.get("/api/v1/status").status().as_u16()),
        (&b"1"[..], 200)
    );
    drop(hogs);
    eventually(|| (post().status() == 200).then_some(()));
    assert_eq!(monitor.own("homeostat_refused_requests_total{reason=\"overloaded\"}").min(1.0), 1.0);
}

#[test]
fn a_client_that_never_finishes_its_headers_is_cut_off() {
    let monitor = target();
    let mut stream = TcpStream::connect(monitor.url.trim_start_matches("http://")).unwrap();
    stream.write_all(b"POST /v1/metrics HTTP/1.1\r\nhost: loc").unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
    assert_eq!(stream.read(&mut [0]).unwrap(), 0);
    eventually(|| (monitor.own("homeostat_refused_requests_total{reason=\"slow\"}") == 1.0).then_some(()));
}

#[test]
fn a_slow_upload_gets_an_answer_that_its_sender_retries() {
    let monitor = target();
    let address = monitor.url.trim_start_matches("http://");
    let uploads = ["/v1/metrics", "/api/v1/write"].map(|path| {
        let mut stream = TcpStream::connect(address).unwrap();
        let headers = "connection: close\r\ncontent-type: application/x-protobuf\r\ncontent-length: 9";
        write!(stream, "POST {path} HTTP/1.1\r\nhost: {address}\r\n{headers}\r\n\r\nhalf").unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(50))).unwrap();
        stream
    });
    for upload in uploads {
        let lines = BufReader::new(upload).lines().map(Result::unwrap);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        assert!(head[0].contains("503") && head.iter().any(|line| line == "retry-after: 1"), "{head:?}");
    }
    let refused = |reason| monitor.own(&format!("homeostat_refused_requests_total{{reason=\"{reason}\"}}"));
    eventually(|| (["slow", "overloaded"].map(refused) == [2.0, 0.0]).then_some(()));
}

#[test]
fn a_share_or_percentile_that_lacks_series_pages_and_says_that_it_is_partial() {
    let ratio = metric("availability >= 99 percent", "telemetry: {select: all, good: good}");
    let mut sim =
        limited(&[ratio, metric("latency_p95 < 100 ms", "")], Limits { series_per_objective: 3, ..Limits::default() });
    let shares = |pod| ["all", "good"].map(|name| delta(name, 500).label("pod", pod));
    sim.every((0..300).step_by(5), |_| {
        [shares("a"), shares("b")]
            .concat()
            .into_iter()
            .chain(pods("latency", 3, 900))
            .chain(pods("latency", 99, 1).skip(3))
    });
    assert_eq!(sim.alerts(), [(1, "critical"); 2]);
    assert!(sim.rows().iter().all(|row| !row.certain && row.message.contains("partial")));
}

#[test]
fn huge_names_and_labels_that_feed_nothing_are_not_kept() {
    let (mut sim, huge) = (Sim::of("load < 100 jobs"), "x".repeat(100_000));
    let kept = allocation_counter::measure(|| {
        sim.every(1..50, |second| {
            [gauge(&format!("{huge}{second}"), 1), gauge(&format!("other{second}"), 1).label("blob", &huge)]
        });
    });
    assert!(kept.bytes_current < 100_000, "{kept:?}");
}

#[test]
fn a_limit_may_be_written_as_people_write_numbers() {
    let workspace = Workspace::new();
    let read = |written: &str| {
        let config =
            Some(workspace.write("homeostat.yml", format!("limits:\n  series: {written}")).path("homeostat.yml"));
        Config::load(Overrides { config, ..Overrides::default() }).map(|config| config.engine.limits.series).ok()
    };
    assert_eq!(["2000000", "2,000,000", "'2000000'"].map(read), [Some(2_000_000); 3]);
    assert_eq!(["0", "1.5", "2M"].map(read), [None; 3]);
}
