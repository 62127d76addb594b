//! Remote write, as fast as it is taken: beside the peers, and as the stream changes.

use std::time::Duration;

use anyhow::Result;
use axum::body::Bytes;

use crate::formats::{Labels, Stream};
use crate::process::Usage;
use crate::report::median;
use crate::servers::{Endpoint, Server};
use crate::workload::{self, NAME, Workload};
use crate::{evaluation, report};

struct Run {
    usage: Usage,
    /// How long sending took.
    took: Duration,
    longest_request: Duration,
}

/// Runs Homeostat on a stream, and checks its answers.
fn judge(workload: Workload, connections: &[Vec<Bytes>]) -> Result<Run> {
    let server = Server::homeostat(workload.files(), "")?;
    let took = server.load(Endpoint::RemoteWrite, connections)?;
    let usage = server.settled_usage()?;
    let status = server.status()?;
    workload::verify_counts(&status, workload.samples(), 0)?;
    workload.verify(&status)?;
    Ok(Run { usage, took, longest_request: server.longest_request() })
}

fn judge_whole(workload: Workload, what: &str) -> Result<(Usage, Duration)> {
    let Run { usage, took, longest_request } = judge(workload, &[Stream::whole(workload).requests()])?;
    report::cost(what, usage, workload.samples(), "sample");
    report::figure(
        "",
        format!("{:.1} MB written, and the longest request took {longest_request:.0?}", usage.written_mb),
    );
    Ok((usage, took))
}

/// Runs a peer on a stream. Returns its cost, and that of working out every p95 once.
fn store(peer: Server, workload: Workload, connections: &[Vec<Bytes>]) -> Result<(Usage, Duration)> {
    peer.load(Endpoint::RemoteWrite, connections)?;
    let usage = peer.settled_usage()?;
    Ok((usage, evaluation::by_peer(&peer, workload)?))
}

/// A shared machine's speed drifts, so the servers take three turns each, and the middle figures count.
pub fn beside_peers() -> Result<()> {
    let mut turns = [Vec::new(), Vec::new(), Vec::new()];
    for _ in 0..3 {
        let workload = Workload::usual();
        let stream = [Stream::whole(workload).requests()];
        turns[0].push((judge(workload, &stream)?.usage, evaluation::by_homeostat(workload, &stream[0])?));
        turns[1].push(store(Server::victoria_metrics()?, workload, &stream)?);
        turns[2].push(store(Server::prometheus("")?, workload, &stream)?);
    }
    let middles = turns.map(|turns| {
        let usage = Usage::middle(turns.iter().map(|(usage, _)| *usage));
        (usage, median(turns.iter().map(|(_, evaluation)| *evaluation)))
    });
    let (own, own_evaluation) = middles[0];
    let names = ["Homeostat", "VictoriaMetrics", "Prometheus"];
    for (name, (usage, evaluation)) in names.into_iter().zip(middles) {
        report::cost(name, usage, Workload::usual().samples(), "sample");
        report::figure(&format!("{name}: every p95 once"), format!("{evaluation:.2?}"));
    }
    for (name, (usage, evaluation)) in names.into_iter().zip(middles).skip(1) {
        report::ratio(&format!("{name} over Homeostat: CPU"), usage.cpu.div_duration_f64(own.cpu));
        report::ratio(&format!("{name} over Homeostat: memory"), usage.peak_mib / own.peak_mib);
        report::ratio(&format!("{name} over Homeostat: evaluation"), evaluation.div_duration_f64(own_evaluation));
    }
    Ok(())
}

pub fn two_connections() -> Result<()> {
    let workload = Workload { rounds: 240, interval: Duration::from_millis(3750), ..Workload::usual() };
    let (_, alone) = judge_whole(workload, "One connection")?;
    let half = workload.instances / 2;
    let halves = [0..half, half..workload.instances].map(|instances| Stream::new(workload, instances).requests());
    let Run { usage, took: together, .. } = judge(workload, &halves)?;
    report::cost("Two connections", usage, workload.samples(), "sample");
    let [one, two] = [alone, together].map(|took| workload.samples() as f64 / took.as_secs_f64() / 1e6);
    report::figure("Million samples a second, on one and on two", format!("{one:.1} and {two:.1}"));
    report::ratio("Two over one: samples a second", two / one);
    Ok(())
}

/// The worst order: no series follows one that is like it.
pub fn shuffled() -> Result<()> {
    let workload = Workload::usual();
    let stream = [Stream::whole(workload).shuffled().requests()];
    let own = judge(workload, &stream)?.usage;
    let (peer, _) = store(Server::victoria_metrics()?, workload, &stream)?;
    report::cost("Homeostat", own, workload.samples(), "sample");
    report::cost("VictoriaMetrics", peer, workload.samples(), "sample");
    report::ratio("VictoriaMetrics over Homeostat: CPU", peer.cpu.div_duration_f64(own.cpu));
    Ok(())
}

/// One instance of a hundred matches. The others have other names, another tag, or none, and
/// a selector for the same name makes all their labels matter.
pub fn mostly_unmatched() -> Result<()> {
    let usual = Workload::usual();
    let (matching, _) = judge_whole(usual, "100,800 series that match")?;
    let workload = Workload { instances: 1, ..usual };
    let (few, _) = judge_whole(workload, "2,800 series that match")?;
    let others = (1..100).flat_map(|instance| (0..workload.histograms()).map(move |number| (instance, number)));
    let others = others.flat_map(|(instance, number)| {
        let (name, tag) = match instance % 3 {
            0 => (format!("storage_operation_{number}_seconds"), ("volume", "data".to_owned())),
            1 => (NAME.to_owned(), ("requirement", workload::key(500 + number))),
            _ => (NAME.to_owned(), ("route", format!("/products/{number}"))),
        };
        Labels::of_histogram(&name, workload::target(instance).into(), tag).collect::<Vec<_>>()
    });
    let selecting =
        workload::file(workload.requirements, "checkout_p95", &format!("select: '{NAME}{{route=\"/checkout\"}}'"));
    let server = Server::homeostat(workload.files().chain([selecting]), "")?;
    server.load(Endpoint::RemoteWrite, &[Stream::whole(workload).with(others).requests()])?;
    let usage = server.settled_usage()?;
    let status = server.status()?;
    let all = workload.samples() * 100;
    workload::verify_counts(&status, workload.samples(), all - workload.samples())?;
    workload.verify(&status)?;
    report::cost("The same among 277,200 that don't", usage, all, "sample");
    report::ratio("Over matching data: CPU a sample", usage.nanos_each(all) / matching.nanos_each(usual.samples()));
    report::figure("Memory for those that don't", format!("{:.1} MiB", usage.peak_mib - few.peak_mib));
    Ok(())
}

pub fn ten_times() -> Result<()> {
    let usual = Workload::usual();
    let (small, _) = judge_whole(usual, "100,800 series and 200 objectives")?;
    let workload = Workload { requirements: 10_000, instances: 360, ..Workload::usual() };
    let (large, _) = judge_whole(workload, "1,008,000 series and 10,000 objectives")?;
    report::ratio("CPU a sample", large.nanos_each(workload.samples()) / small.nanos_each(usual.samples()));
    report::ratio("Memory", large.peak_mib / small.peak_mib);
    Ok(())
}
