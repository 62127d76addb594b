//! Near the limit of memory, new series are turned away.

use homeostat::config::{Config, Overrides};
use homeostat::engine::{DropReason, EngineSettings, MemoryReading};

use crate::support::*;

const MIB: u64 = 1 << 20;
/// New series stop at 48 MiB. A series is charged 2 KiB, and a group 20 KiB.
const LIMIT: u64 = 64 * MIB;

fn sim(telemetry: &str) -> Sim {
    let metrics = [metric("load < 100 jobs", telemetry)];
    let mut sim = Sim::load(&file(&metrics, "measurement_window: 1m"), EngineSettings::default());
    sim.stride = 30;
    sim
}

fn loads(ids: std::ops::Range<u32>, value: u32) -> impl Iterator<Item = Pt> {
    ids.map(move |id| gauge("load", value).label("id", &id.to_string()))
}

fn read(sim: &mut Sim, resident_mib: u64) -> &mut Sim {
    sim.engine.note_memory(MemoryReading { resident: resident_mib * MIB, limit: LIMIT });
    sim
}

#[test]
fn a_flood_in_one_request_takes_only_the_room_that_was_left_and_known_series_still_page() {
    let mut sim = sim("");
    read(&mut sim, 44).send(1, loads(0..3000, 1));
    assert_eq!((sim.engine.series(), sim.counts().dropped(DropReason::Limit)), (2048, 952));
    assert!(sim.row().notes[0].contains("`limits.memory`") && !sim.row().certain);
    assert!(sim.engine.needs_memory_reading());
    assert!(!read(&mut sim, 63).engine.needs_memory_reading(), "a full engine does not ask at each request");
    assert_eq!(sim.send(2, loads(0..1, 150).chain(loads(5000..5001, 1))).alerts(), [(2, "critical")]);
    assert_eq!(sim.engine.series(), 2048);
}

#[test]
fn room_is_kept_for_windows_that_have_yet_to_fill_also_after_a_restart() {
    let mut sim = sim("telemetry: {by: [id]}");
    // 38 MiB hold 1,769 series with a group each.
    read(&mut sim, 10).send(1, loads(0..2000, 1));
    assert_eq!(sim.engine.series(), 1769);
    // Little more is resident, but their windows have only begun.
    read(sim.restart_at(2), 16).send(3, loads(0..2000, 1));
    assert_eq!(sim.engine.series(), 1769);
    assert!(sim.engine.incomplete().all(|(.., why)| why.contains("`limits.memory`")));
}

#[test]
fn memory_that_the_allocator_keeps_after_a_flood_is_used_again() {
    let mut sim = sim("");
    read(&mut sim, 36).send(1, loads(0..7000, 1));
    assert_eq!(read(&mut sim, 49).send(2, loads(7000..7010, 1)).engine.series(), 6144);
    assert_eq!(sim.run_to(1200).engine.series(), 0);
    let admitted = [1201, 1202].map(|second| read(&mut sim, 49).send(second, loads(10_000..13_000, 1)).engine.series());
    assert_eq!(admitted, [1024, 2048]);
    assert_eq!(read(&mut sim, 58).send(1203, loads(10_000..13_000, 1)).engine.series(), 2048, "it was not reused");
}

#[test]
fn writers_that_share_an_identity_stop_growing_at_the_limit_and_none_counts_twice() {
    let mut sim = sim("telemetry: {aggregate: count}");
    let writers =
        |second: u32, total: u32| (1..=10).map(move |start| counter("load", total).start(start).time(second + start));
    sim.send(21, writers(10, 1).take(3));
    read(&mut sim, 63).send(41, writers(30, 2)).send(61, writers(50, 2));
    assert_eq!(sim.value(), Some(8.0), "from the fifth on, each may be one that was let go of");
}

#[test]
fn a_crash_loses_no_series_to_the_limit() {
    let mut sim = sim("").saved();
    read(&mut sim, 44).send(1, loads(0..100, 1));
    assert_eq!(read(read(&mut sim, 63).crash_until(2), 63).send(3, loads(0..101, 1)).engine.series(), 100);
}

#[test]
fn a_size_may_be_written_as_people_write_them() {
    let workspace = Workspace::new();
    let read = |written: &str| {
        let path = workspace.write("homeostat.yml", format!("limits:\n  memory: {written}")).path("homeostat.yml");
        Config::load(Overrides { config: Some(path), ..Overrides::default() }).ok()?.memory_limit
    };
    assert_eq!(["512Mi", "512 MiB", "0.5Gi", "536870912"].map(read), [Some(512 * MIB); 4]);
    assert_eq!(["1GB", "1G", "1g", "1000M"].map(read), [Some(1_000_000_000); 4]);
    assert_eq!(["512", "0", "-1Gi", "80%", "lots"].map(read), [None; 5]);
}

#[test]
fn the_monitor_stays_within_its_limit_through_a_flood() {
    let workspace = Workspace::holding(&file(&[metric("load < 100 jobs", "telemetry: {select: load, by: [id]}")], ""));
    workspace.write("homeostat.yml", "limits: {memory: 256Mi, groups_per_objective: 1000000}");
    let monitor = workspace.start("");
    let push = |first: u32| {
        let body: String = (first..first + 2000).map(|id| format!("load{{id=\"{id}\"}} 1\n")).collect();
        monitor.post(&format!("/metrics/job/{first}"), "text/plain").body(body).send().unwrap().status().as_u16()
    };
    let replies: Vec<_> = (0..60_000).step_by(2000).map(push).collect();
    assert_eq!((replies[0], replies[29], push(0)), (200, 400, 200), "{replies:?}");
    eventually(|| monitor.status()["problems"].to_string().contains("`limits.memory`").then_some(()));
    assert!(monitor.peak_kib().is_none_or(|peak| peak < 256 << 10), "{:?} KiB", monitor.peak_kib());
}
