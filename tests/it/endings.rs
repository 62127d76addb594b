//! Dead groups, lost data, and why an alert ends.

use homeostat::engine::{AlertScope, EndReason, EngineSettings, Limits, State};

use crate::support::fleet::*;
use crate::support::wire::STALE;
use crate::support::*;

fn reasons(sim: &Sim) -> Vec<EndReason> {
    sim.transitions.iter().flat_map(|it| &it.events).filter_map(|event| event.change.reason()).collect()
}

/// The second of two services stops after 20 seconds, with this load.
fn one_dies(by: &str, load: i64) -> Sim {
    let mut sim = watching(("load < 100 jobs", by));
    let scrape = |pod, second| {
        vec![point(&format!("load job=job-{pod} service=s{pod} pod=p{pod}"), second, if pod == 1 { load } else { 1 })]
    };
    run(&mut sim, 2, 0..400, scrape, |pod, second| Some(second).filter(|_| pod == 0 || second <= 20));
    sim
}

#[test]
fn a_dead_service_keeps_its_page_until_a_person_closes_it() {
    let mut sim = one_dies("by: [service]", 150);
    assert_eq!((sim.alerts(), sim.rows()[1].state), (vec![(0, "critical")], State::NoData));
    sim.engine.close(&AlertScope::of(sim.engine.models()[0].key.clone()));
    assert_eq!((reasons(sim.run_to(402)), sim.rows().len()), (vec![EndReason::Closed], 1));
}

#[test]
fn a_healthy_service_that_dies_is_missed() {
    assert_eq!(one_dies("by: [service]", 1).alerts(), [(100, "no_data")]);
    assert_eq!(one_dies("by: [service], no_data: ok", 1).alerts(), []);
}

#[test]
fn a_process_that_has_gone_retires_unless_its_target_is_down() {
    assert_eq!(one_dies("by: [pod]", 1).alerts(), []);
    assert_eq!(reasons(&one_dies("by: [pod]", 150)), [EndReason::GroupGone]);

    let scrape = |pod, second| {
        let (line, is_up) = (format!("instance=pod-{pod}"), pod == 0 || second <= 20);
        let load = wire::sample(&format!("load {line}"), second as u32, if is_up { 1.0 } else { STALE });
        [point(&format!("up {line}"), second, is_up.into())]
            .into_iter()
            .chain((is_up || second == 22).then_some(load))
            .collect()
    };
    let mut sim = watching(("load < 100 jobs", "by: [instance]"));
    assert_eq!(
        run(&mut sim, 2, 0..400, scrape, punctual).alerts().iter().map(|it| it.1).collect::<Vec<_>>(),
        ["no_data"]
    );
}

#[test]
fn a_route_without_traffic_is_idle_and_not_dead() {
    let mut sim = watching(("calls < 5 per second", "by: [route]"));
    let call = |route| delta("calls", 1).label("route", route);
    sim.every((0..400).step_by(2), |second| [call("/a")].into_iter().chain((second < 20).then(|| call("/b"))));
    assert_eq!((sim.alerts(), sim.rows().len()), (vec![], 1));
}

#[test]
fn an_alert_ends_with_its_reason() {
    let load = |line: &str, more: &str| vec![metric(line, &format!("telemetry: {{clear_after: 2s, {more}}}"))];
    for (edited, value, reason) in [
        (load("load < 100 jobs", ""), 1, EndReason::Recovered),
        (load("load < 200 jobs", ""), 1, EndReason::Recovered),
        (load("load < 200 jobs", ""), 150, EndReason::LimitChanged),
        (load("load < 100 jobs", "select: other"), 150, EndReason::MeasurementChanged),
        (load("other < 100 jobs", ""), 150, EndReason::NotMonitored),
    ] {
        let mut sim = Sim::load(&file(&load("load < 100 jobs", ""), ""), Default::default());
        sim.send(1, [gauge("load", 150)])
            .reload(&edited, "")
            .every(2..9, |_| [gauge("load", value), gauge("other", 1)]);
        assert_eq!(reasons(&sim), [reason]);
    }
}

#[test]
fn what_is_turned_away_puts_only_its_own_group_in_doubt() {
    let by_route = requirement((SHARE.0, &format!("{}, by: [route]", SHARE.1)));
    let limits = Limits { series_per_objective: 6, ..Limits::default() };
    let of = |route: &str, code, id: usize| {
        delta("requests", 100).label("route", route).label("code", code).label("id", &id.to_string())
    };
    for odd in [vec![of(&"x".repeat(1100), "200", 0)], (0..9).map(|id| of("/flood", "200", id)).collect()] {
        let mut sim = Sim::load(&by_route, EngineSettings { limits, ..EngineSettings::default() });
        let usual = |failing| {
            [
                of("/fine", "200", 0),
                of("/pay", "200", 0),
                if failing {
                    of("/pay", "500", 0)
                } else {
                    delta("requests", 0).label("route", "/pay").label("code", "500").label("id", "0")
                },
            ]
        };
        sim.every((2..30).step_by(2), |second| usual(second > 20).into_iter().chain(odd.clone()));
        let row = |route: &str| {
            sim.rows()
                .into_iter()
                .find(|it| it.group.get("route").is_some_and(|it| it == route))
                .map(|it| (it.state, it.certain))
        };
        assert_eq!([row("/fine"), row("/pay")], [Some((State::Ok, true)), Some((State::Critical, true))]);
        assert_eq!((sim.alerts(), sim.rows().iter().filter(|it| !it.certain).count()), (vec![(22, "critical")], 1));
    }
}

#[test]
fn lost_data_closes_no_alert_for_a_window_and_at_most_an_hour() {
    for (window, ends) in [("5m", 400), ("30d", 3700)] {
        let mut sim = Sim::with("load < 100 jobs", &format!("telemetry: {{window: {window}, clear_after: 0s}}"), "");
        sim.stride = 10;
        sim.send(90, [gauge("load", 150)]).send(100, [gauge("load", 1), gauge("load", 500).time(999_999).from("b")]);
        assert_eq!(
            sim.every((110..3800).step_by(10), |_| [gauge("load", 1)]).alerts(),
            [(90, "critical"), (ends, "resolved")]
        );
    }
}

#[test]
fn senders_that_feed_nothing_leave_room_for_one_that_does() {
    let mut sim = watching(("errors < 10 errors", "aggregate: count"));
    sim.write(1, (0..52_000).map(|id| point(&format!("unrelated instance={id}"), 1, 1)));
    let scrape = |_, second| {
        [point("up", second, 1)]
            .into_iter()
            .chain((second >= 10).then(|| point("errors_total", second, 5000)))
            .collect()
    };
    assert_eq!(
        (run(&mut sim, 1, 2..12, scrape, punctual).alerts(), sim.value()),
        (vec![(10, "critical")], Some(5000.0))
    );
}

#[test]
fn a_route_is_idle_if_its_pod_was_scaled_in_and_dead_if_its_service_has_died() {
    assert_eq!(route_of_a_pod_that_stops("shop"), [("common".into(), State::Ok)]);
    assert_eq!(route_of_a_pod_that_stops("pay"), [("common".into(), State::Ok), ("rare".into(), State::NoData)]);
}

fn route_of_a_pod_that_stops(service: &str) -> Vec<(String, State)> {
    let mut sim = watching(("load < 100 jobs", "by: [route]"));
    let scrape = |pod, second| {
        let routes = ["common", "rare"].into_iter().take(1 + pod);
        routes
            .map(|route| {
                point(&format!("load instance=pod-{pod} route={route} service={}", ["shop", service][pod]), second, 1)
            })
            .collect()
    };
    run(&mut sim, 2, 0..300, scrape, |pod, second| (pod == 0 || second < 60).then_some(second));
    sim.groups()
}
