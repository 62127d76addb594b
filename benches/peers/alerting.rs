//! From a breaching request to its webhook, while remote write comes as fast as it is taken.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use axum::Json;
use axum::routing::post;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use crate::formats::{self, Labels, Stream};
use crate::report;
use crate::servers::{self, Endpoint, Server};
use crate::workload::{self, NAME, Totals, Workload};

const MAX_PROBES: usize = 300;

pub fn under_load() -> Result<()> {
    let workload = Workload { rounds: 1200, interval: Duration::from_millis(750), ..Workload::usual() };
    let stream = [Stream::whole(workload).requests()];
    let heard = Arc::new(Mutex::new(BTreeMap::new()));
    let hearing = Arc::clone(&heard);
    let hook = async move |Json(body): Json<Value>| {
        for alert in body["alerts"].as_array().into_iter().flatten().filter(|it| it["labels"]["severity"] == "critical")
        {
            let key = alert["labels"]["requirement"].as_str().unwrap_or_default().to_owned();
            hearing.lock().expect("no hook panics").entry(key).or_insert_with(Instant::now);
        }
    };
    let (_runtime, address) = servers::mock(axum::Router::new().route("/", post(hook)))?;
    // Each probe breaches a requirement of its own: a gauge or a percentile, in turn.
    let probes = workload.requirements..workload.requirements + MAX_PROBES;
    let files = workload.files().chain(
        probes
            .clone()
            .map(|number| workload::file(number, ["queue_delay", "http_server_request_duration_p95"][number % 2], "")),
    );
    let server =
        Server::homeostat(files, &format!("receivers: [{{name: pager, webhook: {{url: 'http://{address}'}}}}]"))?;

    // The first reports of a new sender wait for its other series, and so do its next if it stalls straight after
    // those. So the instances are known beforehand.
    let mut probe_samples = 0;
    for (pause, ago) in [(0, 15), (0, 0), (15, 0)] {
        sleep(Duration::from_secs(pause));
        for number in probes.clone().filter(|number| number % 2 == 1) {
            probe_samples += report_p95(&server, &workload::key(number), Totals::default(), Duration::from_secs(ago))?;
        }
    }
    let mut sent = [Vec::new(), Vec::new()];
    let took = scope(|scope| {
        let load = scope.spawn(|| server.load(Endpoint::RemoteWrite, &stream));
        for (number, key) in probes.map(|number| (number, workload::key(number))) {
            sleep(Duration::from_millis(20 + xxh3_64(key.as_bytes()) % 160));
            if load.is_finished() {
                break;
            }
            let (samples, sent_at) =
                if number % 2 == 0 { breach_gauge(&server, &key)? } else { breach_p95(&server, &key)? };
            sent[number % 2].push((key, sent_at));
            probe_samples += samples;
        }
        load.join().expect("the load does not panic")
    })?;
    // The load is a backlog, whose breaches page once it is clear that no more of it is coming.
    sleep(Duration::from_secs(9));
    let status = server.status()?;
    workload::verify_counts(&status, workload.samples() + probe_samples, 0)?;
    workload.verify(&status)?;

    let heard = heard.lock().expect("no hook panics");
    let critical = workload.truth().enumerate().filter(|(_, (.., high))| workload::state(*high as f64) == "critical");
    let breached: BTreeSet<_> = critical
        .map(|(number, _)| workload::key(number))
        .chain(sent.iter().flatten().map(|(key, _)| key.clone()))
        .collect();
    ensure!(heard.keys().eq(&breached), "the pages are for {:?}, and the breaches {breached:?}", heard.keys());
    report::figure(
        "Million samples a second meanwhile",
        format!("{:.1}", workload.samples() as f64 / took.as_secs_f64() / 1e6),
    );
    for (what, sent) in ["a gauge", "a p95 of two instances"].into_iter().zip(sent) {
        let mut delays: Vec<_> = sent.iter().map(|(key, sent_at)| heard[key] - *sent_at).collect();
        delays.sort();
        let at = |percent: usize| {
            delays.get((delays.len() * percent).div_ceil(100).wrapping_sub(1)).context("no probe was sent")
        };
        report::figure(
            &format!("{} breaches of {what}", delays.len()),
            format!("p50 {} ms, p99 {} ms", at(50)?.as_millis(), at(99)?.as_millis()),
        );
    }
    Ok(())
}

/// Returns how many samples were sent, and when the breach was.
fn breach_gauge(server: &Server, key: &str) -> Result<(usize, Instant)> {
    let labels = Labels::new(vec![("__name__", "queue_delay_seconds".to_owned()), ("requirement", key.to_owned())]);
    let sent_at = Instant::now();
    server
        .post(Endpoint::RemoteWrite, formats::request([(&labels, 0.9, homeostat::clock::now())]))
        .map(|()| (1, sent_at))
}

/// Requests that all took 900 ms.
fn breach_p95(server: &Server, key: &str) -> Result<(usize, Instant)> {
    let mut slow = Totals { sum_millis: 900_000, ..Totals::default() };
    slow.buckets[8] = 1000;
    let sent_at = Instant::now();
    report_p95(server, key, slow, Duration::ZERO).map(|samples| (samples, sent_at))
}

fn report_p95(server: &Server, key: &str, totals: Totals, ago: Duration) -> Result<usize> {
    let labels: Vec<_> = (100..102)
        .flat_map(|it| Labels::of_histogram(NAME, workload::target(it).into(), ("requirement", key.to_owned())))
        .collect();
    let (values, time) = (Vec::from_iter(formats::values(&totals)), homeostat::clock::now() - ago);
    let samples = labels.iter().zip(values.into_iter().cycle()).map(|(labels, value)| (labels, value, time));
    server.post(Endpoint::RemoteWrite, formats::request(samples)).map(|()| labels.len())
}
