//! When each report reaches the monitor, and in how many pieces.

use fastrand::Rng;

use super::scenario::{Report, SECOND, Scenario, Stalled, Transport};

pub const SHARDS: usize = 2;

#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub arrives: i64,
    pub pod: usize,
    pub before: Report,
    pub report: Report,
    /// For remote write.
    pub shard: usize,
    /// Whether it only says that the pod has gone.
    pub is_farewell: bool,
}

/// In the order of their arrival.
pub fn requests(scenario: &Scenario, reports: &[Vec<Report>], rng: &mut Rng) -> Vec<Request> {
    let mut requests = Vec::new();
    for (pod, reports) in reports.iter().enumerate() {
        for shard in 0..if scenario.transport == Transport::RemoteWrite { SHARDS } else { 1 } {
            let pairs = reports.iter().enumerate().map(|(index, report)| (reports[index.saturating_sub(1)], *report));
            let mut queue: Vec<_> = pairs
                .map(|(before, report)| Request { arrives: 0, pod, before, report, shard, is_farewell: false })
                .collect();
            let has_markers = matches!(scenario.transport, Transport::RemoteWrite | Transport::Scrape);
            if let Some(&last) = queue.last().filter(|_| has_markers && scenario.pods[pod].life.end < scenario.length) {
                let report = Report { time: last.report.time + scenario.interval, ..last.report };
                queue.push(Request { report, is_farewell: true, ..last });
            }
            schedule(scenario, &mut queue, rng);
            let retried = queue.iter().filter(|_| scenario.retries && rng.f64() < 0.05).copied().collect::<Vec<_>>();
            requests
                .extend(retried.into_iter().map(|it| Request { arrives: it.arrives + rng.i64(1..20 * SECOND), ..it }));
            requests.extend(queue);
        }
    }
    if let Some(pause) = &scenario.pause {
        // A scrape that is missed is never made. Any other request waits.
        requests.retain(|it| scenario.transport != Transport::Scrape || !pause.contains(&it.arrives));
    }
    requests.sort_by_key(|request| request.arrives);
    requests
}

fn schedule(scenario: &Scenario, queue: &mut [Request], rng: &mut Rng) {
    let longest_delay = match scenario.transport {
        Transport::Scrape => 0,
        Transport::RemoteWrite => 5 * SECOND,
        _ => SECOND / 2,
    };
    let backoff = rng.i64(0..4 * SECOND);
    let mut free_at = 0;
    for request in queue {
        request.arrives = request.report.time + scenario.lag + rng.i64(0..=longest_delay);
        let stall = scenario.stall.as_ref().filter(|(stalled, time)| {
            time.contains(&request.arrives)
                && match stalled {
                    Stalled::All => true,
                    Stalled::SomePods => scenario.pods[request.pod].is_stalled,
                    Stalled::OneShard => request.shard == 0,
                }
        });
        if let Some((_, time)) = stall {
            request.arrives = time.end + backoff;
        }
        if stall.is_some() && scenario.reorders {
            request.arrives += rng.i64(0..SECOND);
        } else {
            request.arrives = request.arrives.max(free_at);
        }
        free_at = free_at.max(request.arrives + rng.i64(1..40));
    }
}
