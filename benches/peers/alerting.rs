//! From a breaching request to its webhook, while remote write comes as fast as it is taken.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use axum::Json;
use axum::routing::post;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use crate::formats::{self, Labels, Stream};
use crate::report;
use crate::servers::{self, Endpoint, Server};
use crate::workload::{self, Workload};

const MAX_PROBES: usize = 300;

pub fn under_load() -> Result<()> {
    let workload = Workload { rounds: 1200, interval: Duration::from_millis(750), ..Workload::usual() };
    let stream = [Stream::whole(workload).requests()];
    let heard = Arc::new(Mutex::new(BTreeMap::new()));
    let hearing = Arc::clone(&heard);
    let hook = async move |Json(body): Json<Value>| {
        for alert in body["alerts"].as_array().into_iter().flatten() {
            let key = alert["labels"]["requirement"].as_str().unwrap_or_default().to_owned();
            hearing.lock().expect("no hook panics").entry(key).or_insert_with(Instant::now);
        }
    };
    let (_runtime, address) = servers::mock(axum::Router::new().route("/", post(hook)))?;
    // Each probe breaches a requirement of its own.
    let probes = workload.requirements..workload.requirements + MAX_PROBES;
    let files = workload.files().chain(probes.clone().map(|number| workload::file(number, "queue_delay", "")));
    let server =
        Server::homeostat(files, &format!("receivers: [{{name: pager, webhook: {{url: 'http://{address}'}}}}]"))?;

    let (took, sent) = scope(|scope| {
        let (load, mut sent) = (scope.spawn(|| server.load(Endpoint::RemoteWrite, &stream)), Vec::new());
        for key in probes.map(workload::key) {
            sleep(Duration::from_millis(20 + xxh3_64(key.as_bytes()) % 160));
            if load.is_finished() {
                break;
            }
            let labels =
                Labels::new(vec![("__name__", "queue_delay_seconds".to_owned()), ("requirement", key.clone())]);
            sent.push((key, Instant::now()));
            server.post(Endpoint::RemoteWrite, formats::request([(&labels, 0.9)], homeostat::clock::now()))?;
        }
        anyhow::Ok((load.join().expect("the load does not panic")?, sent))
    })?;
    sleep(Duration::from_secs(5));
    let status = server.status()?;
    workload::verify_counts(&status, workload.samples() + sent.len(), 0)?;
    workload.verify(&status)?;

    let heard = heard.lock().expect("no hook panics");
    let delay = |(key, sent_at): &(String, Instant)| {
        Ok(*heard.get(key).with_context(|| format!("{key} never alerted"))? - *sent_at)
    };
    let mut delays = sent.iter().map(delay).collect::<Result<Vec<_>>>()?;
    delays.sort();
    report::figure(
        "Million samples a second meanwhile",
        format!("{:.1}", workload.samples() as f64 / took.as_secs_f64() / 1e6),
    );
    for percent in [50, 99, 100] {
        let delay = delays[(delays.len() * percent).div_ceil(100) - 1];
        report::figure(&format!("p{percent} of {} breaches", delays.len()), format!("{delay:.0?}"));
    }
    Ok(())
}
