//! Working out every requirement's p95 once.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use axum::body::Bytes;
use homeostat::engine::{Engine, EngineSettings};
use homeostat::requirement::{Catalog, RequirementFile};
use homeostat::telemetry::Protocol;
use homeostat::telemetry::remote_write::{self, Version};
use serde_json::json;

use crate::report::median;
use crate::servers::Server;
use crate::workload::{self, NAME, WINDOW, Workload};

const REPEATS: usize = 3;

/// The server evaluates all the time, so one evaluation is timed here, on the same engine. It
/// follows a round that has changed every window, and includes writing the verdicts as JSON.
pub fn by_homeostat(workload: Workload, requests: &[Bytes]) -> Result<Duration> {
    let files = workload.files().map(|(key, text)| RequirementFile::parse(format!("{key}.yml").into(), text));
    let models = homeostat::objective::compile(&Catalog { files: files.collect(), archived: Vec::new() }).models;
    let mut engine = Engine::new(models, EngineSettings::default(), workload.time(0));
    let mut times = Vec::new();
    let mut status = String::new();
    for (round, requests) in requests.chunks(requests.len() / workload.rounds).enumerate() {
        for request in requests {
            let body = snap::raw::Decoder::new().decompress_vec(request)?;
            engine.ingest(&remote_write::decode(&body, Version::One, Protocol::RemoteWrite)?, workload.time(round));
        }
        let began = Instant::now();
        engine.evaluate(workload.time(round));
        status = serde_json::to_string(&engine.status())?;
        times.push(began.elapsed());
    }
    workload.verify(&json!({"requirements": serde_json::from_str::<serde_json::Value>(&status)?}))?;
    Ok(median(times.split_off(times.len() - REPEATS)))
}

/// The CPU of one query for all of them, which is cheaper than a rule for each.
pub fn by_peer(peer: &Server, workload: Workload) -> Result<Duration> {
    let query = format!("histogram_quantile(0.95, sum by (requirement, le) (rate({NAME}_bucket[{WINDOW}])))");
    let query = percent_encoding::utf8_percent_encode(&query, percent_encoding::NON_ALPHANUMERIC);
    let path = format!("/api/v1/query?nocache=1&time={}&query={query}", workload.end.timestamp().as_second());
    let ask = |_| {
        let before = peer.usage()?.cpu;
        let answer = peer.get(&path)?;
        let took = peer.usage()?.cpu - before;
        let rows = answer["data"]["result"].as_array().context("the peer gave no result")?;
        for (number, (_, low, high)) in workload.truth().enumerate() {
            let row = rows.iter().find(|row| row["metric"]["requirement"] == workload::key(number));
            let seconds = row.and_then(|row| row["value"][1].as_str()?.parse::<f64>().ok());
            let is_right = seconds.is_some_and(|seconds| (low as f64..=high as f64).contains(&(seconds * 1000.0)));
            ensure!(
                is_right,
                "the peer's p95 of {} is {seconds:?} s, outside ({low}, {high}] ms",
                workload::key(number)
            );
        }
        Ok(took)
    };
    (0..REPEATS).map(ask).collect::<Result<Vec<_>>>().map(median)
}
