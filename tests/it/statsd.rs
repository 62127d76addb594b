//! StatsD, with DogStatsD's tags.

use std::net::UdpSocket;

use homeostat::config::{Config, Overrides, Statsd};
use homeostat::engine::{Alert, State};
use homeostat::telemetry::statsd::{self, Decoder, LineOutcome};
use homeostat::telemetry::{Batch, MetadataCache, Protocol, Value};
use proptest::prelude::*;

use crate::properties::{nearest_rank, seeded};
use crate::support::*;

const ANY_PORT: &str = "statsd: {listen: '127.0.0.1:0'}";
const TWO_COUNTERS: [&str; 2] = ["select: calls, good: successes", "select: successes, divide_by: calls"];

fn decoded(decoder: &mut Decoder, second: u32, text: impl AsRef<[u8]>) -> Batch {
    let mut batch = Batch::new(Protocol::Statsd);
    decoder.decode(text.as_ref(), at(second.into()), &mut batch);
    batch
}

/// For lines that depend on no earlier ones. `KEY` stands for the usual tag.
fn send<'a>(sim: &'a mut Sim, second: u32, text: &str) -> &'a mut Sim {
    sim.deliver(second, &decoded(&mut Decoder::default(), second, text.replace("KEY", &format!("requirement:{KEY}"))))
}

/// Each usable value, with its weight.
fn values(batch: &Batch) -> Vec<(f64, f64)> {
    let value = |value| match value {
        Value::Event(event) => Some((event.value, event.weight)),
        Value::Number(number) => Some((number, 1.0)),
        _ => None,
    };
    batch.samples().filter_map(|sample| value(sample.point().value)).collect()
}

fn has_paged(sim: &Sim) -> bool {
    sim.alerts().iter().any(|(_, alert)| *alert == "critical")
}

#[test]
fn each_form_of_a_line_is_read() {
    for (line, expected) in [
        ("a:3|c", &[(3.0, 1.0)][..]),
        ("a:1.5e2|ms|@0.25\r", &[(150.0, 4.0)]),
        ("a:1:2:-3|d|#b:c|@0.5", &[(1.0, 2.0), (2.0, 2.0), (-3.0, 2.0)]),
        ("a:1|c|@0.1:20|ms", &[(1.0, 10.0), (20.0, 1.0)]),
        ("a:7|g|@0.1|e:it-false,cn-web|card:low", &[(7.0, 1.0)]),
        ("\n\na:1|h\nb:2|h\n", &[(1.0, 1.0), (2.0, 1.0)]),
    ] {
        assert_eq!(values(&decoded(&mut Decoder::default(), 0, line)), expected, "{line}");
    }
    let line = format!("a.b:1|c|#env:prod,url:http://x,canary,req:A,req:B|c:ci-f00|T{}", EPOCH + 5);
    let batch = decoded(&mut Decoder::default(), 9, line);
    let sample = batch.sample(0).unwrap();
    let series = sample.describe(&MetadataCache::default());
    assert_eq!((&*series.name, sample.time(), &series.tags[..]), ("a_b", at(5.0), &["A", "B"].map(String::from)[..]));
    let labels = ["env", "url", "canary", "container_id"].map(|label| series.label(label).unwrap());
    assert_eq!(labels, ["prod", "http://x", "true", "f00"]);
}

#[test]
fn a_wrong_line_is_counted_and_loses_no_other() {
    let many_tags = format!("a:1|c|#{}", "t,".repeat(129));
    let malformed = [
        "a",
        "a:1",
        ":1|c",
        "a|c:1|c",
        "a:1|x",
        "a:|c",
        "a:NaN|g",
        "a:inf|h",
        "a:1e999|ms",
        "a:-1|c",
        "a:1|c|@0",
        "a:1|c|@2",
        "a:1|c|@x",
        "a:1|c|T-1",
        &many_tags,
    ];
    let malformed = malformed.map(str::as_bytes).into_iter().chain([&b"a:1|c|#b:\xff"[..]]);
    let ignored = [
        (&b"a:bob|s"[..], LineOutcome::Set),
        (b"_e{1,3}:a|1|c", LineOutcome::Event),
        (b"_sc|db|2|m:1|c", LineOutcome::ServiceCheck),
    ];
    for (line, outcome) in malformed.map(|line| (line, LineOutcome::Malformed)).chain(ignored) {
        let mut decoder = Decoder::default();
        let batch = decoded(&mut decoder, 0, [&b"a:5|c"[..], line, b"a:6|c"].join(&b'\n'));
        assert_eq!(values(&batch), [(5.0, 1.0), (6.0, 1.0)], "{}", line.escape_ascii());
        assert_eq!([LineOutcome::Read, outcome].map(|it| decoder.counts.of(it)), [2, 1]);
    }
}

#[test]
fn a_sign_changes_a_gauge_except_where_dogstatsd_means_a_negative_value() {
    let mut decoder = Decoder::default();
    for (lines, expected) in [
        ("a:+4|g", 4.0),
        ("a:10|g\na:-3|g", 7.0),
        ("a:0|g\na:-5|g", -5.0),
        ("a:-2|g|#b:c", -2.0),
        ("a:-2|g|#b:c", -2.0),
        ("a:+9|g|#b:c", 7.0),
        ("a:-2|g|#b:c", 5.0),
        ("a:-1|g", -6.0),
    ] {
        assert_eq!(values(&decoded(&mut decoder, 0, lines)), [(expected, 1.0)], "{lines}");
    }
}

#[test]
fn chunks_end_between_lines_and_lose_nothing() {
    let text = "name:1|c\n".repeat(40_000) + "last:1|c";
    let chunks: Vec<_> = statsd::chunks(text.as_bytes()).collect();
    assert_eq!((chunks.len(), chunks.concat()), (3, text.clone().into_bytes()));
    assert!(chunks[..2].iter().all(|chunk| chunk.ends_with(b"\n")));
}

proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 40, ..seeded() })]

    #[test]
    fn a_sampled_timer_gives_the_percentile_of_all_that_it_stands_for(
        lines in prop::collection::vec((1..2000_u32, prop::sample::select(vec![1, 2, 4])), 20..80),
    ) {
        let mut sim = Sim::of("t_p90 < 9 seconds");
        // Each comes twice, since one heavy value alone counts only on a guess.
        let lines = lines.repeat(2);
        let text: String = lines.iter().map(|(ms, each)| format!("t:{ms}|ms|@{}|#KEY\n", 1.0 / f64::from(*each))).collect();
        let all: Vec<_> = lines.iter().flat_map(|&(ms, each)| vec![f64::from(ms) / 1000.0; each as usize]).collect();
        let (row, count, exact) = (send(&mut sim, 1, &text).row(), all.len(), nearest_rank(all, 900));
        prop_assert!(row.low.unwrap() <= exact && exact <= row.high.unwrap(), "{exact} is outside {row:?}");
        prop_assert!(count.abs_diff(row.samples as usize) <= 3, "{count} {row:?}");
    }
}

#[test]
fn a_timer_is_in_milliseconds_unless_its_name_or_the_requirement_says_otherwise() {
    for (line, more, expected) in [
        ("t:2|ms", "", 2.0),
        ("t.seconds:2|ms", "", 2000.0),
        ("t:2|ms", "telemetry: {unit: seconds}", 2000.0),
        ("t.last_7_days:2|ms", "telemetry: {select: t_last_7_days}", 2.0),
        ("t.days:2|ms", "telemetry: {unit: seconds}", 2000.0),
    ] {
        assert_eq!(send(&mut Sim::with("t_max < 9 ms", more, ""), 1, &format!("{line}|#KEY")).value(), Some(expected));
    }
    assert_eq!(send(&mut Sim::of("t_max < 9 seconds"), 1, "t:250|ms|#KEY").value(), Some(0.25));
}

#[test]
fn counters_give_counts_and_shares_and_survive_a_crash() {
    let metrics = ["login_success_rate >= 99 percent", "login_attempts < 9999 per 5 minutes"].map(|it| metric(it, ""));
    let mut sim = Sim::load(&file(&metrics, ""), Default::default()).saved();
    let lines = "login.attempts:9|c|@0.1|#KEY,outcome:success\nlogin.attempts:1|c|@0.1|#KEY,outcome:failure\n";
    for second in 1..=30 {
        send(&mut sim, second, &lines.repeat(2));
    }
    assert!(has_paged(sim.run_to(60)));
    for rows in [sim.rows(), sim.crash_until(61).run_to(62).rows()] {
        assert_near(rows[0].value, 90.0, 0.2);
        assert_near(rows[1].value, 6000.0, 90.0);
    }
}

#[test]
fn one_sampled_line_pages_nobody() {
    let mut sim = Sim::of("login_success_rate >= 99 percent");
    send(&mut sim, 1, &"login.attempts:1|c|#KEY,outcome:success\n".repeat(2000));
    send(&mut sim, 2, "login.attempts:1|c|@0.001|#KEY,outcome:failure");
    assert!(!has_paged(sim.run_to(200)));
}

#[test]
fn a_gauge_stands_for_a_window_whatever_the_pace_of_its_lines() {
    let mut sim = Sim::of("depth < 100 jobs");
    for second in 1..=20 {
        send(&mut sim, second, &format!("depth:999|g|#KEY\ndepth:{second}|g|#KEY"));
    }
    assert_eq!((sim.run_to(300).value(), sim.row().certain), (Some(20.0), true));
    assert_eq!(sim.run_to(330).state(), State::NoData);
    assert!(!has_paged(&sim));
    assert!(has_paged(send(&mut sim, 331, "depth:500|g|#KEY").run_to(500)));
}

#[test]
fn a_rollout_does_not_double_a_sum_of_gauges() {
    let mut sim = Sim::with("connections < 100 sockets", "telemetry: {combine: sum, for: 1m}", "");
    for second in (10..=600).step_by(10) {
        let containers = if second <= 200 { ["a", "b"] } else { ["c", "d"] };
        send(&mut sim, second, &containers.map(|it| format!("connections:40|g|#KEY,service:shop|c:{it}\n")).concat());
        assert!(second < 250 || sim.value() == Some(80.0), "{second}: {:?}", sim.row());
    }
    assert!(!has_paged(&sim));
}

#[test]
fn rare_errors_page_in_a_burst_and_the_alert_ends_while_their_service_talks() {
    let mut sim = Sim::of("errors < 10 per 5 minutes");
    for second in 1..=1500 {
        let errors = if second == 700 { 50 } else { usize::from(second % 400 == 5) };
        send(
            &mut sim,
            second,
            &("calls:1|c|#service:shop\n".to_owned() + &"errors:1|c|#KEY,service:shop\n".repeat(errors)),
        );
    }
    assert_eq!(Vec::from_iter(sim.alerts().into_iter().map(|(_, alert)| alert)), ["critical", "resolved"]);
}

#[test]
fn lines_that_are_stamped_late_count_beside_punctual_ones() {
    let mut sim = Sim::of("jobs < 9999 per 5 minutes");
    for second in (10..=900).step_by(10) {
        send(&mut sim, second, &format!("jobs:1|c|#KEY\njobs:10|c|#KEY|T{}", EPOCH + i64::from(second) - 60));
    }
    assert_near(sim.value(), 330.0, 11.0);
}

#[test]
fn a_rate_that_is_too_low_only_warns_unless_it_is_trusted() {
    for (more, alert) in [("", Alert::Warning), ("telemetry: {trust_estimates: true}", Alert::Critical)] {
        let mut sim = Sim::with("orders > 8 per second", more, "");
        for second in 1..=900 {
            send(&mut sim, second, &"orders:1|c|#KEY\n".repeat(if second > 400 { 3 } else { 10 }));
        }
        let row = sim.row();
        assert_eq!((row.value, row.alert), (Some(3.0), Some(alert)));
        assert_eq!(row.notes.iter().any(|note| note.contains("trust_estimates")), alert == Alert::Warning);
    }
}

#[test]
fn random_loss_between_two_counters_pages_nobody_but_an_outage_does() {
    for telemetry in TWO_COUNTERS {
        let mut random = fastrand::Rng::with_seed(7);
        let mut sim = Sim::fed("ok >= 99.9 percent", telemetry);
        for second in 1..=2000 {
            let successes = if second > 1800 { 5 } else { 10 };
            let lines = [["calls:1|c\n"].repeat(10), ["successes:1|c\n"].repeat(successes)].concat();
            send(&mut sim, second, &String::from_iter(lines.into_iter().filter(|_| random.f64() > 0.2)));
            assert!(second > 1800 || !has_paged(&sim), "{:?}", sim.row());
        }
        assert!(has_paged(&sim));
    }
}

#[test]
fn sampling_two_counters_pages_nobody_but_an_outage_does() {
    for (telemetry, rates) in TWO_COUNTERS.into_iter().flat_map(|it| [(it, [0.1, 0.1]), (it, [1.0, 0.02])]) {
        let mut random = fastrand::Rng::with_seed(7);
        let mut sim = Sim::fed("ok >= 99 percent", telemetry);
        for second in 1..=1500 {
            let mut sampled = |name, count, rate: f64| {
                format!("{name}:1|c|@{rate}\n").repeat((0..count).filter(|_| random.f64() < rate).count())
            };
            let successes = if second > 1200 { 20 } else { 50 };
            send(&mut sim, second, &(sampled("calls", 50, rates[0]) + &sampled("successes", successes, rates[1])));
            assert!(second > 1200 || !has_paged(&sim), "{:?}", sim.row());
            assert!(second < 10 || sim.state() != State::NoData, "{:?}", sim.row());
        }
        assert!(has_paged(&sim));
    }
}

#[test]
fn sampled_failures_near_the_limit_page_nobody_but_an_outage_does() {
    for (line, telemetry) in [
        ("failed < 1 percent", "select: errors, divide_by: calls"),
        ("ok > 99 percent", "select: calls, bad: errors"),
        ("ok > 99 percent", "select: calls, bad: '{bad=\"true\"}'"),
        ("failed < 1 per second", "select: errors"),
    ] {
        let mut random = fastrand::Rng::with_seed(7);
        let mut sim = Sim::fed(line, telemetry);
        for second in 1..=2400 {
            let failing = if second > 2100 { 0.3 } else { 0.009 };
            let mut sampled =
                |line: &str, share: f64| line.repeat((0..100).filter(|_| random.f64() < share * 0.05).count());
            let calls = sampled("calls:1|c|@0.05\n", 1.0 - failing) + &sampled("calls:1|c|@0.05|#bad\n", failing);
            send(&mut sim, second, &(calls + &sampled("errors:1|c|@0.05\n", failing)));
            assert!(second > 2100 || !has_paged(&sim), "{telemetry}: {:?}", sim.row());
        }
        assert!(has_paged(&sim), "{telemetry}: {:?}", sim.row());
    }
}

#[test]
fn sampled_lines_page_where_they_prove_a_count_or_a_burn() {
    let mut sim = Sim::fed("failed < 1 x", "select: errors, aggregate: count");
    for second in 1..=3 {
        send(&mut sim, second, "errors:1|c|@0.1");
    }
    assert!(has_paged(sim.run_to(20)), "{:?}", sim.row());

    let mut sim = Sim::fed("ok >= 99.9 percent", "select: calls, bad: '{bad=\"true\"}', budget: {period: 30d}");
    let mut decoder = Decoder::default();
    for line in 1..=1600 {
        let text = if line % 40 == 0 { "calls:1|c|@0.1|#bad" } else { "calls:1|c|@0.1" };
        sim.deliver(line * 5 / 2, &decoded(&mut decoder, line * 5 / 2, text));
    }
    assert!(has_paged(&sim), "{:?}", sim.row());
}

#[test]
fn a_small_quotient_has_a_small_margin_and_a_share_by_labels_has_none() {
    for (telemetry, errors) in
        [("select: errors, divide_by: calls", 130), ("select: 'calls{bad=\"true\"}', divide_by: calls", 101)]
    {
        let mut sim = Sim::fed("failed < 1 percent", telemetry);
        let lines = format!("calls:{}|c\ncalls:{errors}|c|#bad\nerrors:{errors}|c", 10_000 - errors);
        for second in (100..=900).step_by(100) {
            send(&mut sim, second, &lines);
        }
        assert!(has_paged(&sim), "{:?}", sim.row());
    }
}

#[test]
fn each_run_of_a_job_replaces_the_time_that_the_last_one_sent() {
    for process in [
        "c:",
        "#service:backup,version:",
        "#host:a|c:",
        "#dd.internal.entity_id:",
        "#pod_name:p,host:",
        "c:a|#host:ip-",
    ] {
        let mut sim = Sim::fed("backup_age < 90 minutes", "select: done, aggregate: age");
        for second in (0..4).map(|run| run * 3600) {
            send(&mut sim, second, &format!("done:{}|g|{process}{second}", EPOCH + i64::from(second)));
        }
        assert_eq!(sim.run_to(16_300).alerts(), [(16_200, "critical")]);
    }
}

#[test]
fn a_summed_gauge_is_doubt_while_it_is_silent_beside_a_new_one() {
    for process in ["c:", "#service:shop,version:", "#service:shop,host:"] {
        for old_goes_on in [false, true] {
            let mut sim = Sim::fed("depth < 100 jobs", "select: depth, combine: sum");
            for second in (10..=700).step_by(10) {
                let old = format!("depth:60|g|{process}1\n").repeat(usize::from(second < 300 || old_goes_on));
                send(&mut sim, second, &old);
                send(&mut sim, second + 1, &format!("depth:60|g|{process}2\n").repeat(usize::from(second >= 300)));
                assert_eq!(has_paged(sim.run_to(second + 5)), old_goes_on && second > 300, "{second}: {:?}", sim.row());
            }
        }
    }
}

#[test]
fn senders_that_come_and_go_hide_no_breach_of_those_that_stay() {
    let mut sim = Sim::fed("depth < 100 jobs", "select: depth, combine: sum");
    for second in 1..=90 {
        let host = [0, 7, 14].iter().position(|phase| second % 20 == *phase);
        let stays = host.map(|host| format!("depth:40|g|#host:{host}\n")).unwrap_or_default();
        send(&mut sim, second, &(stays + &format!("depth:0|g|#host:job{second}").repeat(usize::from(second % 5 == 0))));
    }
    assert!(has_paged(&sim), "{:?}", sim.row());
}

#[test]
fn a_job_in_a_container_on_one_host_does_not_stand_in_for_that_on_another() {
    let mut sim = Sim::fed("backup_age < 90 minutes", "select: done, aggregate: age");
    send(&mut sim, 0, &format!("done:{EPOCH}|g|#host:db1|c:a"));
    for second in [60, 3660] {
        send(&mut sim, second, &format!("done:{}|g|#host:db2|c:b{second}", EPOCH + i64::from(second)));
    }
    assert_eq!(sim.run_to(5500).alerts(), [(5400, "critical")]);
}

#[test]
fn a_stray_old_timestamp_holds_back_no_page() {
    let mut sim = Sim::fed("t_p95 < 500 ms", "select: t, window: 20s");
    for second in 1..=10 {
        let lines = match second {
            1 => "t:900|ms\n".repeat(50) + &format!("t:5|ms|T{}", EPOCH - 3600),
            5 => format!("other:5|ms|T{}", EPOCH - 3596),
            _ => "other:1|c".to_owned(),
        };
        send(&mut sim, second, &lines);
    }
    assert!(has_paged(&sim));
}

#[test]
fn a_quiet_client_pages_nobody_and_holds_back_no_page() {
    let metrics = ["t_p95 < 500 ms", "t > 1 per second"].map(|it| metric(it, ""));
    let mut sim = Sim::load(&file(&metrics, ""), Default::default());
    let lines = |host: &str, ms: u32| format!("t:{ms}|ms|#KEY,host:{host}\n").repeat(5);
    for second in 1..=400 {
        send(&mut sim, second, &(lines("a", 100) + &lines("b", 100)));
    }
    assert_eq!(sim.run_to(1200).rows().iter().map(|row| row.state).collect::<Vec<_>>(), [State::NoData; 2]);
    send(&mut sim, 1201, &lines("b", 100));
    assert!(!has_paged(&sim));
    for second in 1202..=1300 {
        send(&mut sim, second, &lines("a", 900));
    }
    assert_eq!(sim.rows()[0].alert, Some(Alert::Critical));
}

#[test]
fn dropped_datagrams_are_doubt_for_a_window() {
    let mut sim = Sim::with("t_max < 500 ms", "telemetry: {select: t}", "");
    let mut batch = decoded(&mut Decoder::default(), 1, "t:1|ms");
    batch.follows_loss = true;
    let row = sim.deliver(1, &batch).row();
    assert!(!row.certain && row.notes[0].contains("StatsD datagrams"), "{row:?}");
    assert!(send(&mut sim, 305, "t:1|ms").row().certain);
}

#[test]
fn the_port_takes_lines_counts_the_wrong_ones_and_changes_only_at_a_restart() {
    let workspace = Workspace::holding(&file(&[metric("login_response_time_p95 < 500 ms", "")], ""));
    workspace.write("homeostat.yml", ANY_PORT);
    let monitor = workspace.start("");
    let log = monitor.log();
    let address = log.split("statsd=").nth(1).unwrap().split_whitespace().next().unwrap();
    let client = UdpSocket::bind("127.0.0.1:0").unwrap();
    let good = format!("login.response_time:120|h|#requirement:{KEY}");
    for datagram in [&good, "", &format!("oops\n{good}\nusers:bob|s"), "oops"] {
        client.send_to(datagram.as_bytes(), address).unwrap();
    }
    assert_eq!(monitor.wait_for("samples", 2)["value"], 120.0);
    let counted = |outcome| monitor.own(&format!("homeostat_statsd_lines_total{{outcome=\"{outcome}\"}}"));
    eventually(|| (["read", "malformed", "ignored_set"].map(counted) == [2.0, 2.0, 1.0]).then_some(()));
    assert_eq!(monitor.log().matches("not like name:value|type").count(), 1);

    // A stopped process leaves its socket to overflow.
    if cfg!(target_os = "linux") {
        monitor.signal("STOP");
        for _ in 0..400 {
            client.send_to(&[b'\n'; 60_000], address).unwrap();
        }
        monitor.signal("CONT");
        monitor.wait_for("certain", false);
        eventually(|| (monitor.own("homeostat_statsd_dropped_datagrams_total") > 0.0).then_some(()));
    }

    monitor.workspace.write("homeostat.yml", "{}");
    monitor.signal("HUP");
    eventually(|| {
        monitor.status()["problems"].to_string().contains("restart is needed for the new `statsd`").then_some(())
    });
}

#[test]
fn a_port_off_loopback_or_in_use_is_refused() {
    let workspace = Workspace::holding(&file(&[metric("load < 9 jobs", "")], ""));
    let taken = UdpSocket::bind("127.0.0.1:0").unwrap();
    for (listen, cause) in [
        ("0.0.0.0:0".to_owned(), "set `statsd.allow_anonymous`"),
        (taken.local_addr().unwrap().to_string(), "which `statsd.listen` names"),
    ] {
        workspace.write("homeostat.yml", format!("statsd: {{listen: '{listen}'}}"));
        workspace.refuses("run --listen 127.0.0.1:0 --grpc-listen 127.0.0.1:0", cause);
    }
}

#[test]
fn a_bare_section_asks_for_the_usual_port() {
    let workspace = Workspace::holding("");
    for (settings, expected) in [("statsd:\n", Some(Statsd::default())), ("{}", None)] {
        workspace.write("homeostat.yml", settings);
        let overrides = Overrides { config: Some(workspace.path("homeostat.yml")), ..Overrides::default() };
        assert_eq!(Config::load(overrides).unwrap().statsd, expected);
    }
}
