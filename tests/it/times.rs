//! `age`, `time_left` and `time_to_zero`.

use homeostat::engine::State;

use crate::support::*;

const AGE: &str = "backup_age < 60 minutes";
const OF_BACKUP: &str = "select: last_backup, aggregate: age";
const DISK: &str = "disk_time > 4 hours";
const OF_DISK: &str = "select: free, aggregate: time_to_zero";

fn unix(second: i64) -> f64 {
    (EPOCH + second) as f64
}

#[test]
fn a_time_that_was_sent_once_ages_until_it_pages() {
    let once: [fn(&mut Sim) -> &mut Sim; 2] = [
        |sim| sim.send(0, [gauge("last_backup", unix(0))]),
        |sim| sim.push(0, "backup", &format!("last_backup {}\n", unix(0))),
    ];
    for send in once {
        let mut sim = Sim::fed(AGE, OF_BACKUP).saved();
        assert_eq!(send(&mut sim).run_to(1500).restart_at(1560).run_to(3000).value(), Some(50.0));
        assert_eq!(sim.run_to(3700).alerts(), [(3600, "critical")]);
    }
}

#[test]
fn any_unit_of_a_unix_time_is_read_and_other_numbers_are_a_fault() {
    for per_second in [1.0, 1e3, 1e6, 1e9] {
        let mut sim = Sim::fed("cert > 14 days", "select: expiry, aggregate: time_left");
        assert_near(sim.send(0, [gauge("expiry", unix(86_400 * 10) * per_second)]).value(), 10.0, 1e-6);
        assert_eq!(sim.state(), State::Critical);
    }
    let mut sim = Sim::fed(AGE, OF_BACKUP);
    assert!(sim.send(0, [gauge("last_backup", 120)]).row().message.contains("holds no Unix time"));
    let mut sim = Sim::fed(AGE, "select: last_backup");
    assert!(sim.send(0, [gauge("last_backup", unix(0)).unit("s")]).row().message.contains("`age` or `time_left`"));
}

#[test]
fn a_time_ends_with_its_series() {
    let mut sim = Sim::fed(AGE, OF_BACKUP);
    let both = format!("last_backup{{db=\"old\"}} {}\nlast_backup{{db=\"new\"}} {}\n", unix(-1800), unix(0));
    assert_eq!(sim.scrape(0, "a", &both).value(), Some(30.0));
    assert_eq!(sim.scrape(60, "a", both.split_inclusive('\n').nth(1).unwrap()).value(), Some(1.0));
    assert_eq!(sim.scrape(120, "a", "").run_to(200).state(), State::NoData);
}

#[test]
fn the_next_run_of_a_job_replaces_the_last_but_another_host_does_not() {
    let run = |host, run, second| [gauge("last_backup", unix(second)).resource("host.name", host).from(run)];
    let mut sim = Sim::fed(AGE, OF_BACKUP);
    assert_eq!(sim.send(0, run("a", "1", 0)).send(1800, run("a", "2", 1800)).run_to(2400).value(), Some(10.0));
    assert_eq!(sim.send(3000, run("b", "3", 3000)).value(), Some(20.0));
    for ([first, next], age) in
        [(["prod-useast1a-db001", "prod-useast1a-db002"], 11.0), (["job-29031020-x7k2p", "job-29031030-b4wq9"], 1.0)]
    {
        let mut sim = Sim::fed(AGE, OF_BACKUP);
        assert_eq!(sim.send(0, run(first, "1", 0)).send(600, run(next, "2", 600)).run_to(660).value(), Some(age));
    }
}

#[test]
fn a_process_that_ran_on_beside_its_successor_is_replaced_too() {
    let mut sim = Sim::fed(AGE, OF_BACKUP);
    sim.every((0..=4000).step_by(20), |second| {
        let running = [("1", second <= 240), ("2", second >= 200)].into_iter().filter(|(_, runs)| *runs);
        Vec::from_iter(running.map(|(run, _)| gauge("last_backup", unix(second.into())).from(run)))
    });
    assert_eq!((sim.value(), sim.alerts()), (Some(0.0), vec![]));
}

#[test]
fn a_zero_after_a_restart_neither_pages_nor_hides_the_age() {
    let mut sim = Sim::fed(AGE, OF_BACKUP);
    sim.send(0, [gauge("last_backup", unix(-600)).from("1")]).send(60, [gauge("last_backup", 0).from("1")]);
    assert_eq!(sim.value(), Some(11.0));
    assert_eq!(sim.every((300..=600).step_by(60), |_| [gauge("last_backup", 0).from("2")]).value(), Some(20.0));
    let mut never = Sim::fed(AGE, OF_BACKUP);
    never.every((0..3700).step_by(60), |_| [gauge("last_backup", 0)]);
    assert_eq!((never.row().high, never.alerts()), (None, vec![(3600, "critical")]));
}

fn filling(sim: &mut Sim, free: impl Fn(u32) -> f64) -> &mut Sim {
    sim.every((0..=300).step_by(15), |second| {
        [gauge("free", free(second)).label("disk", "a"), gauge("free", 7).label("disk", "b")]
    })
}

#[test]
fn a_forecast_only_warns_unless_it_is_trusted_or_has_come_true() {
    let falling = |second: u32| f64::from(7500 - second);
    let mut sim = Sim::fed(DISK, OF_DISK);
    assert_near(filling(&mut sim, falling).value(), 2.0, 1e-9);
    assert_eq!((sim.state(), sim.row().certain), (State::Warning, false));
    assert_eq!(sim.send(315, [gauge("free", 0).label("disk", "a")]).state(), State::Critical);
    assert_eq!(
        filling(&mut Sim::fed(DISK, &format!("{OF_DISK}, trust_estimates: true")), falling).state(),
        State::Critical
    );
}

#[test]
fn a_gauge_that_does_not_fall_is_well_once_it_has_a_trend() {
    let mut sim = Sim::fed(DISK, OF_DISK);
    assert_eq!(sim.every([0, 15, 30], |second| [gauge("free", 100 - second)]).state(), State::InsufficientData);
    let mut sim = Sim::fed(DISK, OF_DISK);
    assert_eq!(filling(&mut sim, |second| 1e15 + f64::from(second)).state(), State::Ok);
    assert!(sim.row().message.starts_with("disk_time is 8760 hours or more"), "{}", sim.row().message);
}

#[test]
fn a_time_needs_a_limit_in_time() {
    assert_refused("backup < 5 jobs", OF_BACKUP, "gives a time");
    assert_refused("disk < 5 hours", OF_DISK, "more of it is better");
    assert_refused(AGE, &format!("{OF_BACKUP}, combine: sum"), "use `min` or `max`");
}

#[test]
fn a_run_that_fails_carries_on_from_the_last_whatever_its_pod_and_image() {
    let run = |second: u32, time: f64| {
        let [tag, host] = [format!("v{second}"), format!("node-{second}")];
        [gauge("last_backup", time).resource("container.image.tag", &tag).resource("host.name", &host).from(&tag)]
    };
    let mut sim = Sim::fed(AGE, OF_BACKUP);
    for (second, time) in [(0, unix(0)), (600, unix(600)), (1200, 0.0), (1800, 0.0)] {
        sim.send(second, run(second, time)).send(second + 300, run(second, time));
    }
    assert_eq!(sim.run_to(3000).value(), Some(40.0));
    let mut never = Sim::fed(AGE, OF_BACKUP);
    assert_eq!(
        never.every((0..3600).step_by(700), |second| run(second, 0.0)).run_to(3700).alerts(),
        [(3600, "critical")]
    );
}

#[test]
fn a_new_target_does_not_end_the_time_of_a_dead_one() {
    let mut sim = Sim::fed(AGE, OF_BACKUP);
    sim.scrape(0, "10.0.0.1:9100", &format!("last_backup {}\n", unix(0)));
    assert_eq!(
        sim.scrape(1200, "10.0.0.2:9100", &format!("last_backup {}\n", unix(1200))).run_to(1800).value(),
        Some(30.0)
    );
}

#[test]
fn a_series_that_holds_no_time_never_passes_for_well_and_hides_no_breach() {
    for (other, state) in [(unix(0), State::NoData), (unix(-7200), State::Critical)] {
        let both =
            [gauge("last_backup", 20_260_302_100_000.0).label("db", "a"), gauge("last_backup", other).label("db", "b")];
        assert_eq!(Sim::fed(AGE, OF_BACKUP).send(0, both).state(), state);
    }
}
