//! What memory and the disk pay for very many series, and for a very long window.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use homeostat::clock;
use homeostat::telemetry::Time;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::formats::{self, Labels, SAMPLES_IN_A_REQUEST};
use crate::report;
use crate::servers::{self, Endpoint, Server};
use crate::workload::{self, Limits};

const INTERVAL: Duration = Duration::from_secs(15);
/// How long the disk is watched.
const WATCHED: Duration = Duration::from_secs(60);

/// A million counters at their real pace, each of which counts up by one a round. Then they all stop.
pub fn counters() -> Result<()> {
    const INSTANCES: usize = 500;
    const REQUIREMENTS: usize = 200;
    const SERIES: usize = INSTANCES * SAMPLES_IN_A_REQUEST;
    // Long enough to meet what is done once a minute.
    const ROUNDS: usize = 6;
    let series = |index: usize| {
        let own = [
            ("__name__", "busy_time_seconds_total".to_owned()),
            ("requirement", workload::key(index % REQUIREMENTS)),
            ("route", format!("/products/{}", index % SAMPLES_IN_A_REQUEST / REQUIREMENTS)),
        ];
        Labels::new(own.into_iter().chain(workload::target(index / SAMPLES_IN_A_REQUEST)).collect())
    };
    let labels: Vec<_> = (0..SERIES).map(series).collect();
    let files = (0..REQUIREMENTS).map(|number| workload::file(number, "busy_time", "aggregate: count"));
    let server = Server::homeostat(files, "")?;
    let began = clock::now();
    let longest_reads = std::thread::scope(|scope| {
        let reader = scope.spawn(|| keep_reading(&server, began + INTERVAL * ROUNDS as u32));
        for (scrape, labels) in (0..ROUNDS * INSTANCES).zip(labels.chunks(SAMPLES_IN_A_REQUEST).cycle()) {
            let time = began + INTERVAL * scrape as u32 / INSTANCES as u32;
            let request = formats::request(labels.iter().map(|labels| (labels, (scrape / INSTANCES) as f64, time)));
            servers::wait_until(time);
            server.post(Endpoint::RemoteWrite, request)?;
        }
        reader.join().map_err(|_| anyhow!("the reader has failed"))?
    })?;
    let busy = server.settled_usage()?;
    sleep(WATCHED);
    let quiet = server.usage()?;

    let status = server.status()?;
    workload::verify_counts(&status, SERIES * ROUNDS, 0)?;
    workload::verify_busy_time(&status, REQUIREMENTS, SERIES / REQUIREMENTS * (ROUNDS - 1))?;
    report::cost("1,000,000 counters", busy, SERIES * ROUNDS, "sample");
    report::figure("The longest request", format!("{:.0?}", server.longest_request()));
    report::figure("The longest status, /metrics and explain", format!("{longest_reads:.0?}"));
    report::figure("Written while data came", format!("{:.1} MB", busy.written_mb));
    report::figure("Written in a minute without data", format!("{:.2} MB", quiet.since(busy).written_mb));
    Ok(())
}

/// Asks each second, as an open page would. Returns the longest that each answer took.
fn keep_reading(server: &Server, until: Time) -> Result<[Duration; 3]> {
    let paths = ["/api/v1/status".into(), "/metrics".into(), format!("/api/v1/explain/{}", workload::key(0))];
    let mut longest = [Duration::ZERO; 3];
    while clock::now() < until {
        for (path, longest) in paths.iter().zip(&mut longest) {
            let began = Instant::now();
            server.get_text(path)?;
            *longest = began.elapsed().max(*longest);
        }
        sleep(Duration::from_secs(1));
    }
    Ok(longest)
}

/// A hundred gauges that are 0 or 1. Nearly 30 days come as a backlog, and the last minute at its real pace.
pub fn uptime() -> Result<()> {
    const SERIES: usize = 100;
    // A slice is a day, and one that is partly past the window would make the mean inexact.
    const ROUNDS: usize = 29 * 86_400 / INTERVAL.as_secs() as usize;
    const LIMITS: Limits<'_> =
        Limits { operator: ">=", value: 99.0, unit: "percent", warning: "< 99.5%", critical: "< 99%", window: "30d" };
    let is_up =
        |series: usize, round: usize| !xxh3_64_with_seed(&series.to_le_bytes(), round as u64).is_multiple_of(1000);
    let series = |number: usize| {
        let own = [("__name__", "shop_uptime".to_owned()), ("requirement", workload::key(number))];
        Labels::new(own.into_iter().chain(workload::target(number)).collect())
    };
    let labels: Vec<_> = (0..SERIES).map(series).collect();
    let file = |number| workload::file_with(number, "shop_uptime", "aggregate: mean, unit: ratio", LIMITS);
    let server = Server::homeostat((0..SERIES).map(file), "")?;
    let idle = server.settled_usage()?;

    let first = clock::now() - INTERVAL * ROUNDS as u32;
    let time = |round: usize| first + INTERVAL * round as u32;
    let send = |rounds: &[usize]| {
        let samples = rounds.iter().flat_map(|&round| {
            labels.iter().zip(0..).map(move |(labels, series)| (labels, f64::from(is_up(series, round)), time(round)))
        });
        server.post(Endpoint::RemoteWrite, formats::request(samples))
    };
    Vec::from_iter(0..ROUNDS).chunks(SAMPLES_IN_A_REQUEST / SERIES).try_for_each(send)?;
    let full = server.settled_usage()?;
    let watched_until = clock::now() + WATCHED;
    let mut rounds = ROUNDS;
    while time(rounds) <= watched_until {
        servers::wait_until(time(rounds));
        send(&[rounds])?;
        rounds += 1;
    }
    servers::wait_until(watched_until);
    let watched = server.usage()?.since(full);

    sleep(Duration::from_secs(2));
    let status = server.status()?;
    workload::verify_counts(&status, SERIES * rounds, 0)?;
    for number in 0..SERIES {
        let percent = (0..rounds).filter(|round| is_up(number, *round)).count() as f64 / rounds as f64 * 100.0;
        let metric = workload::metric(&status, number)?;
        let is_right = metric["value"].as_f64().is_some_and(|value| (value - percent).abs() < 1e-4);
        ensure!(is_right && metric["state"] == "ok", "the uptime is {percent}% of {rounds} samples, not {metric}");
    }
    let above = watched.peak_mib - idle.peak_mib;
    report::figure("100 series of 30 days", format!("{:.0} MiB at the peak, {above:.1} above idle", watched.peak_mib));
    report::writing("Written with the window full", watched, WATCHED);
    Ok(())
}
