//! What a series and a group take of the heap. `--nocapture` shows the bytes.

use homeostat::engine::EngineSettings;

use crate::support::wire::{self, Msg};
use crate::support::*;

const METRICS: usize = 4;
const ROUTES: usize = 10;
/// With this many, and with twice as many, the tables that double are nearly full.
const PODS: usize = 25;
const EDGES: [&str; 12] = ["0.005", "0.01", "0.025", "0.05", "0.1", "0.25", "0.5", "1", "2.5", "5", "10", "+Inf"];

/// The name and labels of each series of some pods, as `wire::series` takes them.
fn lines(pods: usize) -> impl Iterator<Item = (String, String)> {
    (0..pods * METRICS * ROUTES).map(|index| {
        let (pod, metric, route) = (index / (METRICS * ROUTES), index % METRICS, index / METRICS % ROUTES);
        let target = format!("instance=10.42.0.{pod}:8080 namespace=production pod=storefront-7d9f8b6c5-{pod:05}");
        (format!("work{metric}"), format!("{target} route=/products/{route}"))
    })
}

/// What one more series takes after `seconds` of reports, and what it takes after a restart.
fn bytes_each(limit: &str, telemetry: &str, seconds: u32, send: impl Fn(&mut Sim, u32, usize)) -> [i64; 2] {
    let metrics: Vec<_> = (0..METRICS)
        .map(|index| {
            metric(&format!("work{index} {limit}"), &format!("telemetry: {{select: work{index}, {telemetry}}}"))
        })
        .collect();
    let [fewer, more] = [PODS, PODS * 2].map(|pods| {
        let settings = EngineSettings { suspect_labels: vec!["pod".into(), "route".into()], ..Default::default() };
        let mut sim = Sim::load(&file(&metrics, "measurement_window: 5m"), settings);
        sim.stride = 15;
        let running = allocation_counter::measure(|| {
            for second in (15..=seconds).step_by(15) {
                send(&mut sim, second, pods);
                sim.engine.take_history_points();
            }
        });
        assert_eq!((sim.engine.series(), sim.alerts()), (pods * METRICS * ROUTES, Vec::new()));
        sim.disk.checkpoint(&mut sim.engine, true);
        let restart = allocation_counter::measure(|| drop(sim.disk.restart(&mut sim.engine, at(seconds.into()))));
        [running.bytes_current, running.bytes_current + restart.bytes_current]
    });
    let bytes = [0, 1].map(|when| (more[when] - fewer[when]) / (PODS * METRICS * ROUTES) as i64);
    println!("{limit}, {telemetry}: {bytes:?}");
    bytes
}

fn numbers(sim: &mut Sim, second: u32, pods: usize) {
    sim.write(second, lines(pods).map(|(name, labels)| wire::sample(&format!("{name} {labels}"), second, second)));
}

#[track_caller]
fn assert_at_most(bytes: [i64; 2], most: i64) {
    assert!(bytes.iter().all(|it| *it <= most), "{bytes:?}");
}

#[test]
fn the_bytes_of_a_gauge() {
    assert_at_most(bytes_each("< 1000 jobs", "aggregate: last", 60, numbers), 570);
}

#[test]
fn the_bytes_of_a_counter() {
    assert_at_most(bytes_each("< 1000000 jobs", "aggregate: count", 60, numbers), 530);
}

#[test]
fn the_bytes_of_a_counter_with_a_group_of_its_own() {
    assert_at_most(bytes_each("< 2000000 jobs", "aggregate: count, by: [pod, route]", 360, numbers), 10_500);
}

#[test]
fn the_bytes_of_a_delta() {
    let send = |sim: &mut Sim, second: u32, pods| {
        let point = |(name, labels): (String, String)| {
            let pairs = labels.split(' ').filter_map(|pair| pair.split_once('='));
            pairs.fold(delta(&name, 1).start(second - 15), |point, (label, value)| match label {
                "instance" => point.from(value).resource("service.name", "shop"),
                _ => point.label(label, value),
            })
        };
        sim.send(second, lines(pods).map(point));
    };
    assert_at_most(bytes_each("< 3000000 jobs", "aggregate: count", 630, send), 1100);
}

#[test]
fn the_bytes_of_a_classic_histogram() {
    let send = |sim: &mut Sim, second: u32, pods| {
        let parts = |(name, labels): (String, String)| {
            let buckets = EDGES.map(|edge| format!("{name}_bucket {labels} le={edge}"));
            buckets.into_iter().chain(["sum", "count"].map(|total| format!("{name}_{total} {labels}")))
        };
        sim.write(second, lines(pods).flat_map(parts).map(|line| wire::sample(&line, second, second)));
    };
    assert_at_most(bytes_each("< 10 s", "aggregate: p95, unit: s", 60, send), 1500);
}

#[test]
fn the_bytes_of_a_native_histogram() {
    const BUCKETS: usize = 40;
    let send = |sim: &mut Sim, second: u32, pods| {
        let mut steps = [0; BUCKETS];
        steps[0] = second.into();
        let totals = Msg::new().int(1, steps[0] * BUCKETS as i64).double(3, second.into()).sint(4, 3);
        let point = totals.side([11, 12], &[(-40, BUCKETS as i64)], &steps).int(15, wire::millis(second));
        sim.write(second, lines(pods).map(|(name, labels)| wire::series(&format!("{name} {labels}")).bytes(4, &point)));
    };
    assert_at_most(bytes_each("< 20 s", "aggregate: p95, unit: s", 60, send), 1000);
}

#[test]
fn explain_shows_a_series_as_it_came_whatever_its_labels_hold() {
    let mut sim = Sim::of("load < 100 jobs");
    let point = gauge("load", 1).label("a", "x,pod=\0{").label("job", "b,c").label("kind", "k").label("pod", "p");
    let shown = format!(r#"load{{a="x,pod=\0{{",job="b,c",kind="k",pod="p",requirement="{KEY}"}}"#);
    assert_eq!(sim.send(1, [point]).diagnosis().series[0].series, shown);
    assert_eq!(sim.restart_at(2).diagnosis().series[0].series, shown);
}
