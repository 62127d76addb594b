//! The engine's promises about cost and state.

use homeostat::engine::EngineSettings;

use crate::support::*;

fn varied() -> Sim {
    let metrics = ["latency_p95 < 500 ms", "size_median < 9 x", "errors < 500 per 5 minutes", "load < 9 x"]
        .map(|line| metric(line, "telemetry: {by: [pod]}"));
    Sim::load(&file(&metrics, "acceptable_range: {critical: p95 > 500ms for 4 minutes}"), EngineSettings::default())
}

fn traffic(second: u32, pod: &str) -> [Pt; 5] {
    let latency = histogram("latency", &[0.5], &[second.into(), second.into()]).cumulative().unit("s");
    [latency, gauge("size", 5), delta("errors", 1), gauge("load", 3), gauge("unwanted", 1)]
        .map(|point| point.label("pod", pod).from(pod))
}

#[test]
fn a_known_series_costs_no_allocation() {
    let pods = |second| (0..50).flat_map(move |pod| traffic(second, &pod.to_string()));
    let mut sim = varied();
    sim.every((0..=350).step_by(10), pods).send(351, pods(351));
    let batch = batch(pods(352), at(352.0));
    let allocations = allocation_counter::measure(|| assert_eq!(sim.engine.ingest(&batch, at(352.0)).counts.used, 200));
    assert_eq!(allocations.count_total, 0);
}

#[test]
fn an_engine_carries_on_from_its_snapshot() {
    let (mut original, mut restored) = (varied(), varied());
    for sim in [&mut original, &mut restored] {
        sim.every((0..=200).step_by(10), |second| traffic(second, "a")).transitions.clear();
    }
    restored.restart_at(200);
    for sim in [&mut original, &mut restored] {
        sim.send(200, traffic(200, "a")).every((210..400).step_by(10), |second| traffic(second, "a"));
    }
    assert_eq!((restored.alerts(), restored.rows()), (original.alerts(), original.rows()));
    assert_eq!(restored.alerts(), [(250, "critical")], "the hold went on");
}

#[test]
fn memory_stays_flat_through_hours_of_pod_churn() {
    let mut sim = varied();
    // Ten pods run at any time, and one is replaced each minute.
    let pods = |second: u32| (0..10).flat_map(move |pod| traffic(0, &format!("{:05}", second / 60 + pod)));
    let held = [0, 1, 2].map(|hour| {
        let allocations = allocation_counter::measure(|| {
            sim.every((hour * 3600..(hour + 1) * 3600).step_by(60), pods).transitions.clear()
        });
        (allocations.bytes_current, sim.engine.series())
    });
    println!("bytes gained and series held, hour by hour: {held:?}");
    assert!(held[2].1 <= held[0].1 && held[2].0 < held[0].0 / 20, "{held:?}");
}
