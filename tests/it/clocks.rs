//! Clocks that are wrong, and pipelines that are always late.

use homeostat::engine::{SenderCondition, State};
use homeostat::telemetry::Protocol;
use homeostat::telemetry::remote_write::{self, Version};

use crate::support::fleet::*;
use crate::support::wire::write_request;
use crate::support::*;

fn changes(sim: &Sim) -> Vec<&'static str> {
    sim.alerts().into_iter().map(|(_, change)| change).collect()
}

#[test]
fn a_failing_sender_on_another_clock_pages_and_gives_its_offset() {
    for (skew, others, words) in
        [(360, 3, "6m ahead"), (-360, 3, "6m behind"), (360, 0, "6m ahead"), (-600, 0, "10m behind")]
    {
        let mut sim = watching(SHARE);
        let scrape = |pod, second| {
            if pod == 0 { requests(0, second, &(0..999), skew) } else { requests(pod, second, &(0..0), 0) }
        };
        let row = run(&mut sim, 1 + others, 0..30, scrape, punctual).row();
        assert_eq!((changes(&sim), row.senders.offset), (vec!["critical"], 1), "{words}");
        let sender = &row.senders.troubled[0];
        assert_eq!((sender.condition, sender.seconds), (SenderCondition::Offset, -skew as f64));
        assert!(row.notes.concat().contains(&format!("shop/pod-0 ({words})")), "{:?}", row.notes);
    }
}

#[test]
fn one_report_from_the_future_blinds_nothing_and_doubles_nothing() {
    let scrape = |pod, second| requests(pod, second, &(62..999), if second == 60 { 240 } else { 0 });
    let mut sim = watching(SHARE);
    run(&mut sim, 1, 0..71, scrape, punctual).write(71, scrape(0, 60));
    assert_eq!((sim.alerts(), sim.row().budget.unwrap().total_events), (vec![(66, "critical")], 7000.0));
}

#[test]
fn a_step_of_either_clock_blinds_no_counter_and_no_histogram() {
    for (host_step, sender_step) in [(-3600, 0), (-3600, -3600), (0, -3600), (0, 3600), (3600, 3600), (3600, 0)] {
        for objective in [SHARE, ("latency_p95 < 500 ms", "")] {
            let mut engine = watching(objective).engine;
            let mut paged_at = None;
            for second in (0..100).step_by(2) {
                let [wall, stamp] = [host_step, sender_step].map(|step| second + step * i64::from(second >= 60));
                let bucket = |edge, count: i64| point(&format!("latency_bucket le={edge}"), stamp, count * 100);
                let series = [
                    requests(0, second, &(62..999), stamp - second),
                    vec![bucket("500", second.min(62)), bucket("+Inf", second)],
                ];
                let batch =
                    remote_write::decode(&write_request(series.concat()).0, Version::One, Protocol::RemoteWrite);
                engine.ingest(&batch.unwrap(), at(wall as f64));
                paged_at = paged_at.or(engine.evaluate(at(wall as f64)).first().map(|_| second));
            }
            let row = engine.status().remove(0).metrics.remove(0);
            assert!(paged_at.is_some_and(|it| (64..=76).contains(&it)), "{host_step} {sender_step} {paged_at:?}");
            assert_eq!((row.state, row.budget.unwrap().bad_events), (State::Critical, 3600.0));
        }
    }
}

#[test]
fn a_clock_that_is_put_right_keeps_its_window() {
    let mut sim = watching(FLOOR);
    run(
        &mut sim,
        4,
        0..200,
        |pod, second| requests(pod, second, &(0..0), if second < 80 { -360 } else { 0 }),
        punctual,
    );
    assert_eq!((sim.alerts(), sim.value(), sim.row().data_time), (vec![], Some(400.0), Some(at(198.0))));
}

#[test]
fn a_backlog_is_no_offset() {
    let mut sim = watching(FLOOR);
    // It drains at three times the pace of the clock.
    let arrival = |_, second: i64| Some(if (60..150).contains(&second) { 120 + (second - 60) / 3 } else { second });
    for end in 1..200 {
        assert_eq!(
            run(&mut sim, 4, end - 1..end, |pod, second| requests(pod, second, &(0..0), 0), arrival)
                .row()
                .senders
                .offset,
            0
        );
    }
    assert_eq!(sim.alerts(), []);
}

#[test]
fn each_series_of_an_exporter_may_have_its_own_delay() {
    for (delays, late_from) in [([0, 600], 0), ([600, 0], 0), ([300, 900], 0), ([600, 0], 30)] {
        let mut sim = watching(("depth < 100 jobs", ""));
        let scrape = |_, second: i64| {
            let queue = |name, delay: i64, value| point(&format!("depth queue={name}"), second - delay, value);
            let failing = queue("b", delays[1], if second < 100 { 500 } else { 1 });
            [queue("a", delays[0], 1)].into_iter().chain((second >= late_from).then_some(failing)).collect()
        };
        assert_eq!(changes(run(&mut sim, 1, 0..50, scrape, punctual)), ["critical"], "{delays:?}");
        assert_eq!(changes(run(&mut sim, 1, 50..160, scrape, punctual)), ["critical", "resolved"], "{delays:?}");
    }
}

#[test]
fn one_old_report_is_no_offset() {
    let mut sim = Sim::of("load < 100 jobs");
    assert_eq!(sim.send(1, [gauge("load", 150).time(-7200)]).run_to(60).alerts(), []);
    assert_eq!(changes(sim.send(61, [gauge("load", 150).time(-7140)]).run_to(70)), ["critical"]);
}
