//! `divide_by`.

use homeostat::engine::{EngineSettings, State};

use crate::support::*;

const USE: &str = "memory_use < 90 percent";
const OVER_LIMIT: &str = "select: used, divide_by: limit";

fn of(pod: &str, name: &str, value: i32) -> Pt {
    gauge(name, value).label("pod", pod)
}

fn rows(expected: &[(&str, f64)]) -> Vec<(String, Option<f64>)> {
    expected.iter().map(|&(group, value)| (group.to_owned(), Some(value))).collect()
}

#[test]
fn gauges_are_divided_pair_by_pair_and_then_combined() {
    let pods = || [of("a", "used", 10), of("a", "limit", 20), of("b", "used", 18), of("b", "limit", 180)];
    for (more, expected) in [("", 50.0), (", combine: min", 10.0), (", combine: mean", 30.0), (", combine: sum", 14.0)]
    {
        let mut sim = Sim::fed(USE, &format!("{OVER_LIMIT}{more}"));
        assert_eq!(sim.send(0, pods()).run_to(10).value(), Some(expected), "{more}");
    }
}

#[test]
fn no_limit_gives_no_value_and_hides_no_other() {
    let mut sim = Sim::fed(USE, &format!("{OVER_LIMIT}, by: pod"));
    let unlimited =
        || [of("b", "used", 5), of("b", "limit", 0), of("c", "used", 5), of("c", "limit", -1), of("d", "used", 5)];
    assert_eq!(sim.send(0, unlimited()).run_to(10).state(), State::InsufficientData);
    sim.every((15..900).step_by(15), |_| unlimited().into_iter().chain([of("a", "used", 19), of("a", "limit", 20)]));
    assert_eq!(sim.values(), rows(&[("a", 95.0)]));
    assert_eq!(Vec::from_iter(sim.alerts().iter().map(|it| it.1)), ["critical"]);
}

#[test]
fn a_misspelled_side_is_no_data_and_never_well() {
    let mut sim = Sim::fed(USE, "select: used, divide_by: limmit");
    assert_eq!(sim.send(0, [of("a", "used", 1), of("a", "limit", 2)]).run_to(10).state(), State::NoData);
    assert!(sim.row().message.contains("pairs with `limmit`"));
    let mut sim = Sim::fed(USE, "select: retrys, divide_by: calls");
    assert_eq!(sim.send(10, [delta("retries", 5), delta("calls", 50)]).run_to(20).state(), State::NoData);
}

#[test]
fn the_sides_may_differ_in_unit_in_labels_and_in_exporter() {
    let mut sim = Sim::fed(USE, r#"select: used, divide_by: 'limit{resource="memory"}'"#);
    let used = |pod, megabytes| {
        of(pod, "used", megabytes).unit("MBy").label("id", pod).resource("service.name", "kubelet").from("node")
    };
    let limit = |pod, resource, bytes| {
        of(pod, "limit", bytes).unit("By").label("resource", resource).resource("service.name", "state").from("other")
    };
    let limits = [limit("a", "memory", 4_000_000), limit("a", "cpu", 1), limit("b", "memory", 100_000_000)];
    assert_eq!(sim.send(0, [used("a", 3), used("b", 5)].into_iter().chain(limits)).run_to(10).value(), Some(75.0));
}

#[test]
fn one_host_is_never_divided_by_another() {
    let mut sim = Sim::fed(USE, OVER_LIMIT);
    assert_eq!(
        sim.send(0, [gauge("used", 50).from("a"), gauge("limit", 10).from("b")]).run_to(10).state(),
        State::NoData
    );
}

#[test]
fn a_part_of_a_metric_is_divided_by_the_whole_of_it() {
    let state = |host, state, value| gauge("memory", value).label("state", state).from(host).up_down();
    let hosts = || {
        [
            state("a", "used", 30),
            state("a", "cached", 10),
            state("a", "free", 60),
            state("b", "used", 1),
            state("b", "free", 9),
        ]
    };
    for (selectors, expected) in [
        (r#"select: 'memory{state="used"}', divide_by: memory"#, 30.0),
        (r#"select: 'memory{state=~"used|cached"}', divide_by: memory"#, 40.0),
        (r#"select: 'memory{state="used"}', divide_by: '{state="free"}'"#, 50.0),
    ] {
        assert_eq!(Sim::fed(USE, selectors).send(0, hosts()).run_to(10).value(), Some(expected), "{selectors}");
    }
}

#[test]
fn several_divisors_give_bounds_and_no_page() {
    let mut sim = Sim::fed(USE, OVER_LIMIT);
    sim.send(
        0,
        [gauge("used", 10), gauge("limit", 10).label("kind", "soft"), gauge("limit", 20).label("kind", "hard")],
    )
    .run_to(10);
    assert_eq!((sim.state(), sim.row().low, sim.row().high), (State::Warning, Some(33.333333333333), Some(100.0)));
    assert!(sim.row().message.contains("several series of `divide_by`"));
}

#[test]
fn a_divisor_without_the_by_label_serves_every_group() {
    let mut sim = Sim::fed(USE, &format!("{OVER_LIMIT}, by: pod"));
    sim.send(0, [of("a", "used", 10), of("b", "used", 95), gauge("limit", 100)]).run_to(10);
    assert_eq!(sim.values(), rows(&[("a", 10.0), ("b", 95.0)]));
    let mut sim = Sim::fed("hit_share > 20 percent", "select: hits, divide_by: calls, by: cache");
    let hits = |cache, count| delta("hits", count).label("cache", cache);
    sim.send(10, [hits("far", 10), hits("near", 60), delta("calls", 100)]).run_to(20);
    assert_eq!(sim.values(), rows(&[("far", 10.0), ("near", 60.0)]));
}

#[test]
fn a_group_that_is_not_selected_gets_no_row_from_its_divisor() {
    let mut sim = Sim::fed("hit_share > 20 percent", r#"select: 'hits{zone="a"}', divide_by: calls, by: zone"#);
    let zone = |zone| [delta("hits", 50).label("zone", zone), delta("calls", 100).label("zone", zone)];
    assert_eq!(sim.send(10, ["a", "b"].into_iter().flat_map(zone)).run_to(20).values(), rows(&[("a", 50.0)]));
}

#[test]
fn half_a_report_is_not_divided_by_the_one_before() {
    let mut sim = Sim::fed(USE, OVER_LIMIT);
    sim.every([0, 15, 30, 45], |_| [gauge("used", 50), gauge("limit", 100)]);
    sim.send(60, [gauge("used", 150)]).send(62, [gauge("limit", 300).time(60)]).run_to(70);
    assert_eq!((sim.value(), sim.alerts()), (Some(50.0), vec![]));
}

#[test]
fn the_increases_of_counters_are_summed_and_divided() {
    let mut sim = Sim::fed("retry_share < 500 percent", "select: retries_total, divide_by: calls_total");
    for (second, [retries, calls]) in [(0, [700, 1000]), (15, [730, 1010]), (30, [760, 1020])] {
        sim.scrape(second, "a", &format!("retries_total {retries}\ncalls_total {calls}\n"));
        sim.scrape(second, "b", &format!("calls_total {calls}\n"));
    }
    assert_eq!(sim.run_to(35).value(), Some(150.0));
}

#[test]
fn a_quotient_of_counters_is_in_the_limits_unit() {
    let waits = || {
        [
            histogram("wait", &[1.0], &[4, 0]).unit("s").totals(Some(2.0), None, None),
            delta("errors", 3),
            delta("calls", 1500),
            delta("sent", 600).unit("By"),
            delta("busy", 3000).unit("ms"),
        ]
    };
    for (line, selectors, expected) in [
        ("each < 900 ms", "select: wait_sum, divide_by: wait_count", 500.0),
        ("failing < 5 errors per 1000 requests", "select: errors, divide_by: calls", 2.0),
        ("speed > 100 bytes per second", "select: sent, divide_by: busy", 200.0),
    ] {
        assert_eq!(Sim::fed(line, selectors).send(10, waits()).run_to(20).value(), Some(expected), "{line}");
    }
}

#[test]
fn one_event_of_few_is_no_page() {
    let mut sim = Sim::fed("retry_share < 1 percent", "select: retries, divide_by: calls");
    assert_eq!(sim.send(10, [delta("retries", 1), delta("calls", 2)]).run_to(20).state(), State::InsufficientData);
    assert_eq!(sim.send(25, [delta("retries", 1), delta("calls", 2)]).run_to(50).state(), State::Critical);
}

#[test]
fn a_counter_over_a_gauge_says_so() {
    let mut sim = Sim::fed(USE, "select: cpu_seconds_total, divide_by: cores");
    sim.scrape(0, "a", "cpu_seconds_total 100\ncores 2\n").scrape(15, "a", "cpu_seconds_total 110\ncores 2\n");
    assert!(sim.row().message.contains("a counter and the other a gauge"), "{}", sim.row().message);
}

#[test]
fn the_worst_pair_is_named_and_pairs_outlive_a_restart() {
    let settings = EngineSettings { suspect_labels: vec!["pod".into()], ..EngineSettings::default() };
    let mut sim = Sim::load(&file(&[metric(USE, &format!("telemetry: {{{OVER_LIMIT}}}"))], ""), settings).saved();
    let pods = |used| [of("a", "used", used), of("a", "limit", 20), of("b", "used", 90), of("b", "limit", 900)];
    let worst = sim.send(0, pods(19)).run_to(10).row().evidence.worst_series;
    assert_eq!(Vec::from_iter(worst.iter().map(|it| (&*it.labels["pod"], it.value))), [("a", 95.0)]);
    assert_eq!(sim.restart_at(12).run_to(13).value(), Some(95.0));
    assert_eq!(sim.send(15, pods(10)).run_to(25).value(), Some(50.0));
}

#[test]
fn what_divide_by_cannot_do_is_refused() {
    assert_refused(USE, "select: used / limit", "put another under `divide_by`");
    assert_refused(USE, r#"select: 'rate(used{a="b"}[5m])'"#, "`query` takes any PromQL");
    assert_refused(USE, "select: used, divide_by: 1024", "not a number");
    assert_refused(USE, &format!("{OVER_LIMIT}, aggregate: p95"), "remove `aggregate`");
    assert_refused("use_p95 < 90 percent", OVER_LIMIT, "no percentile");
    assert_refused(USE, &format!("{OVER_LIMIT}, bad: failed"), "does not go with `bad`");
}

#[test]
fn a_sum_is_of_the_series_that_pair() {
    let mut sim = Sim::fed(USE, &format!("{OVER_LIMIT}, combine: sum"));
    let unpaired =
        [of("unlimited", "used", 900), of("unlimited", "limit", 0), of("lost", "used", 900), of("other", "limit", 900)];
    let heap = [of("old", "used", 20), of("old", "limit", 100), of("eden", "used", 30), of("eden", "limit", -1)];
    assert_eq!(sim.send(0, heap.into_iter().chain(unpaired)).run_to(10).value(), Some(50.0));
}

#[test]
fn a_total_is_not_proved_to_breach_by_the_limit_of_each_part() {
    let limit = |container| of("a", "limit", 100).label("container", container);
    let mut sim = Sim::fed(USE, OVER_LIMIT);
    assert_eq!(sim.send(0, [of("a", "used", 120), limit("app"), limit("proxy")]).run_to(10).state(), State::Warning);
}

#[test]
fn counters_of_two_senders_page_neither_at_the_start_nor_when_one_stops() {
    for stops in ["taken", "given"] {
        let mut sim = Sim::fed("kept_up >= 90 percent", "select: taken_total, divide_by: given_total");
        for second in (0..4000).step_by(15) {
            for (name, second) in
                [("given", second), ("taken", second + 7)].into_iter().filter(|it| second < 900 || it.0 != stops)
            {
                sim.scrape(second, name, &format!("{name}_total {}\n", second * 10));
            }
            assert!(second != 885 || sim.state() == State::Ok);
        }
        assert!(sim.alerts().iter().all(|it| it.1 != "critical"), "{stops}: {:?}", sim.alerts());
        assert_eq!((sim.state(), sim.alerts().last().map(|it| it.1)), (State::NoData, Some("no_data")), "{stops}");
    }
}

#[test]
fn a_sender_of_dividends_that_ends_leaves_those_of_the_others_judged() {
    let mut sim = Sim::fed("failing < 1 percent", "select: errors_total, divide_by: calls_total");
    for second in (0..3000_u32).step_by(15) {
        sim.scrape(
            second,
            "app",
            &format!("calls_total {}\nerrors_total {}\n", second * 10, second.saturating_sub(2400)),
        );
        if second < 400 {
            sim.scrape(second, "worker", "errors_total 0\n");
        }
    }
    assert_eq!(Vec::from_iter(sim.alerts().iter().map(|it| it.1)), ["critical"]);
}

#[test]
fn a_hole_in_the_divisor_pages_nobody() {
    // After the hole the divisor comes from a new pod, or from the same one, which may have counted from 0 again.
    let returns = [("new", 1100), ("old", 0), ("old", 1100)];
    for ((after, since), has_small_sender) in returns.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let mut sim = Sim::fed("failing < 1 percent", "select: errors_total, divide_by: calls_total");
        for second in (0..2400_u32).step_by(15) {
            sim.scrape(second, "worker", &format!("errors_total {}\n", second * 8));
            if has_small_sender {
                sim.scrape(second, "small", &format!("calls_total {}\n", second * 10));
            }
            match second {
                ..900 => sim.scrape(second, "old", &format!("calls_total {}\n", second * 1000)),
                900..1100 => sim.scrape(second, "old", "up 0\n"),
                _ => sim.scrape(second, after, &format!("calls_total {}\n", (second - since) * 1000)),
            };
        }
        assert!(
            sim.alerts().iter().all(|it| it.1 != "critical"),
            "{after} {since} {has_small_sender}: {:?}",
            sim.alerts()
        );
        assert_eq!(sim.state(), State::Ok);
    }
}

#[test]
fn failed_scrapes_of_the_divisor_hide_no_outage() {
    let mut sim = Sim::fed("failing < 1 percent", "select: errors_total, divide_by: calls_total");
    for second in (0..=720_u32).step_by(15) {
        sim.scrape(second, "worker", &format!("errors_total {}\n", second.saturating_sub(600) * 500));
        let calls = format!("calls_total {}\n", second * 1000);
        sim.scrape(second, "proxy", if second % 240 == 105 { "up 0\n" } else { &calls });
    }
    assert!(matches!(sim.alerts()[..], [(600..660, _), ..]) && sim.state() == State::Critical, "{:?}", sim.alerts());
}

#[test]
fn two_exporters_that_give_one_pods_limit_give_one_limit() {
    let mut sim = Sim::fed(USE, OVER_LIMIT);
    let limit = |replica| of("a", "limit", 100).resource("service.name", "state").from(replica);
    let used = of("a", "used", 99).resource("service.name", "kubelet").from("node");
    assert_eq!(sim.send(0, [used, limit("one"), limit("two")]).run_to(10).row().low, Some(99.0));
}

#[test]
fn rollouts_of_the_divisor_leave_no_hole_to_hide_a_breach() {
    let mut sim = Sim::fed("failing < 1 percent", "select: errors_total, divide_by: calls_total");
    for second in (0..=1260_u32).step_by(15) {
        sim.scrape(second, "worker", &format!("errors_total {}\n", second.saturating_sub(900) * 15));
        let (pod, age) = (second / 180, second % 180);
        sim.scrape(second, &format!("pod{pod}"), &format!("calls_total {}\n", age * 1000));
        if pod > 0 && age <= 15 {
            sim.scrape(second, &format!("pod{}", pod - 1), if age == 0 { "calls_total 180000\n" } else { "up 0\n" });
        }
    }
    assert_eq!(sim.alerts().last().map(|it| it.1), Some("critical"), "{:?}", sim.row());
}

#[test]
fn a_restart_of_a_sender_of_good_events_pages_nobody() {
    let mut sim = Sim::fed("ok >= 99 percent", "select: calls_total, good: served_total");
    for second in (0..1500_u32).step_by(15) {
        sim.scrape(second, "proxy", &format!("calls_total {}\n", second * 100));
        let served = format!("served_total {}\n", if second < 900 { second } else { second - 897 } * 100);
        sim.scrape(second, "app", if second == 900 { "up 0\n" } else { &served });
    }
    assert!(sim.alerts().iter().all(|it| it.1 != "critical"), "{:?}", sim.alerts());
}
