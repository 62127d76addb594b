//! Scraping the workload as text, each second.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::get;
use serde_json::{Value, json};

use crate::process::Usage;
use crate::servers::{self, Server};
use crate::workload::{self, HISTOGRAMS_OF_AN_INSTANCE, Totals, Workload};
use crate::{evaluation, formats, report};

/// The middle figures of three turns count, as in `burst`.
pub fn beside_prometheus() -> Result<()> {
    let turns = (0..3).map(|_| turn(Workload::usual())).collect::<Result<Vec<_>>>()?;
    let [own, peer] = [0, 1].map(|it| Usage::middle(turns.iter().map(|turn| turn[it])));
    report::cost("Homeostat", own, Workload::usual().samples(), "sample");
    report::cost("Prometheus", peer, Workload::usual().samples(), "sample");
    report::ratio("Prometheus over Homeostat: CPU", peer.cpu.div_duration_f64(own.cpu));
    Ok(())
}

fn turn(workload: Workload) -> Result<[Usage; 2]> {
    let (server, own) = scrape(workload, |address| {
        let job = |instance| json!({"targets": [format!("http://{address}/{instance}")], "interval": "1s", "labels": labels(instance)});
        let jobs: Vec<_> = (0..workload.instances).map(job).collect();
        Server::homeostat(workload.files(), &json!({"scrape": jobs}).to_string())
    })?;
    let status = server.status()?;
    // Only `up` is unmatched, once for each scrape, failed or not.
    let scrapes = status["samples"]["unmatched"].as_u64().unwrap_or_default() as usize;
    workload::verify_counts(&status, workload.samples(), scrapes.min(workload.instances * workload.rounds * 2))?;
    workload.verify(&status)?;
    drop(server);

    let (server, peer) = scrape(workload, |address| {
        let group = |instance| {
            let mut labels = labels(instance);
            labels["__metrics_path__"] = json!(format!("/{instance}"));
            json!({"targets": [address], "labels": labels})
        };
        let groups: Vec<_> = (0..workload.instances).map(group).collect();
        let job = json!({"job_name": "storefront", "scrape_interval": "1s", "static_configs": groups});
        Server::prometheus(&json!({"scrape_configs": [job]}).to_string())
    })?;
    evaluation::by_peer(&server, Workload { end: homeostat::clock::now(), ..workload })?;
    Ok([own, peer])
}

fn labels(instance: usize) -> Value {
    workload::target(instance).into_iter().collect()
}

/// Once the server is ready, serves each round of each instance once, so that both get the same pages.
fn scrape(workload: Workload, start: impl Fn(&str) -> Result<Server>) -> Result<(Server, Usage)> {
    let targets = Arc::new(Mutex::new(vec![(0, [Totals::default(); HISTOGRAMS_OF_AN_INSTANCE]); workload.instances]));
    let served = Arc::clone(&targets);
    let is_open = Arc::new(AtomicBool::new(false));
    let may_serve = Arc::clone(&is_open);
    let page = async move |Path(instance): Path<usize>| {
        if !may_serve.load(Ordering::Relaxed) {
            return Err(StatusCode::SERVICE_UNAVAILABLE);
        }
        let (rounds, totals) = &mut served.lock().expect("no page panics")[instance];
        *rounds += 1;
        (*rounds <= workload.rounds)
            .then(|| formats::page(workload, instance, *rounds - 1, totals))
            .ok_or(StatusCode::GONE)
    };
    let (_runtime, address) = servers::mock(axum::Router::new().route("/{instance}", get(page)))?;
    let server = start(&address)?;
    let began = Instant::now();
    is_open.store(true, Ordering::Relaxed);
    while targets.lock().expect("no page panics").iter().any(|(rounds, _)| *rounds < workload.rounds) {
        ensure!(began.elapsed() < Duration::from_secs(300), "the server has stopped scraping");
        sleep(Duration::from_millis(200));
    }
    server.settled_usage().map(|usage| (server, usage))
}
