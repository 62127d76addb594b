//! Large files, and many of them.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use homeostat::telemetry::Time;
use serde_json::Value;

use crate::options::OPTIONS;
use crate::process::{Process, Usage};
use crate::servers::{self, Server};
use crate::workload::{self, Workload};
use crate::{otlp, report};

const MANY: usize = 10_000;

pub fn replay() -> Result<()> {
    for megabytes in [100, 1000] {
        let folder = servers::folder()?;
        servers::write_requirements(folder.path(), [workload::file(0, "http_req_duration_p95", "")])?;
        let micros = write_k6(&folder.path().join("k6.json"), megabytes * 1_000_000)?;
        let (usage, took, status) = run(folder.path(), &["replay", "k6.json"])?;
        workload::verify_counts(&status, micros.len(), micros.len() * 3)?;
        otlp::verify_raw(workload::metric(&status, 0)?, micros)?;
        report::figure(
            &format!("{megabytes} MB of k6's JSON"),
            format!("{took:.1?}, {:.0} MiB at the peak", usage.peak_mib),
        );
    }
    Ok(())
}

/// A test of 2,000 requests a second, each with four points. Returns the requests' durations.
fn write_k6(path: &Path, bytes: usize) -> Result<Vec<u64>> {
    let mut file = BufWriter::new(File::create(path)?);
    let mut written = 0;
    let mut micros = Vec::new();
    while written < bytes {
        let index = micros.len();
        let key = workload::key(0);
        let time = Time::from_secs(1_772_445_600) + Duration::from_micros(500) * index as u32;
        let tags = format!(
            r#"{{"expected_response":"true","group":"","method":"GET","name":"http://shop.example/items/{index}","proto":"HTTP/1.1","requirement":"{key}","scenario":"default","status":"200"}}"#
        );
        micros.push(otlp::raw_micros(index));
        let millis = micros[index] as f64 / 1000.0;
        for (metric, value) in
            [("http_reqs", 1.0), ("http_req_duration", millis), ("http_req_waiting", millis), ("http_req_failed", 0.0)]
        {
            let line = format!(
                r#"{{"metric":"{metric}","type":"Point","data":{{"time":"{time}","value":{value},"tags":{tags}}}}}"#
            );
            writeln!(file, "{line}")?;
            written += line.len() + 1;
        }
    }
    Ok(file.flush().map(|()| micros)?)
}

pub fn check() -> Result<()> {
    let folder = servers::folder()?;
    servers::write_requirements(folder.path(), Workload { requirements: MANY, ..Workload::usual() }.files())?;
    let (usage, took, findings) = run(folder.path(), &["check"])?;
    ensure!(findings["files"] == MANY && findings["errors"] == 0, "the first problem is {}", findings["problems"][0]);
    report::figure("10,000 files", format!("{took:.1?}, {:.0} MiB at the peak", usage.peak_mib));
    Ok(())
}

pub fn idle() -> Result<()> {
    const WATCHED: Duration = Duration::from_secs(32);
    let server = Server::homeostat(Workload { requirements: MANY, ..Workload::usual() }.files(), "")?;
    let before = server.settled_usage()?;
    sleep(WATCHED);
    let after = server.usage()?;
    ensure!(workload::metric(&server.status()?, MANY - 1)?["state"] == "no_data");
    report::figure("Starting with 10,000 objectives", format!("{:.1?} of CPU", server.start_up));
    let share = (after.cpu - before.cpu).div_duration_f64(WATCHED);
    report::figure(
        "Then, without data",
        format!("{:.1}% of a core, {:.0} MiB at the peak", share * 100.0, after.peak_mib),
    );
    Ok(())
}

/// Runs a command to its end. Returns its cost, how long it took, and its JSON.
pub fn run(folder: &Path, arguments: &[&str]) -> Result<(Usage, Duration, Value)> {
    let began = Instant::now();
    let (usage, exit) =
        Process::start(Command::new(&OPTIONS.homeostat).args(arguments).args(["--format", "json"]), folder)?
            .finish()?;
    let took = began.elapsed();
    let output = fs::read_to_string(folder.join("stdout"))?;
    ensure!(exit.success(), "it ended with {exit}: {output:.1000}{}", fs::read_to_string(folder.join("stderr"))?);
    Ok((usage, took, serde_json::from_str(&output)?))
}
