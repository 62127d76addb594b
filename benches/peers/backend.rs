//! Backend mode: what asking costs Homeostat, and what answering costs the backend.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;

use crate::formats::Stream;
use crate::report;
use crate::servers::{Endpoint, Server};
use crate::workload::{self, Workload};

/// The first round of queries comes all at once, and is left out.
const WARMING_UP: Duration = Duration::from_secs(20);
const MEASURED: Duration = Duration::from_secs(30);
/// The samples reach this far past the loading, or the backend would be seen to have stalled.
const AHEAD: Duration = Duration::from_secs(120);

pub fn querying() -> Result<()> {
    let usual = Workload::usual().instances;
    for (name, instances) in [("VictoriaMetrics", usual / 9), ("VictoriaMetrics", usual), ("Prometheus", usual)] {
        let peer = if name == "Prometheus" { Server::prometheus("")? } else { Server::victoria_metrics()? };
        let workload = Workload { instances, end: Workload::usual().end + AHEAD, ..Workload::usual() };
        peer.load(Endpoint::RemoteWrite, &[Stream::whole(workload).requests()])?;
        peer.settled_usage()?;
        let own =
            Server::homeostat(workload.files(), &json!({"backend": {"url": peer.url, "default": true}}).to_string())?;
        sleep(WARMING_UP);
        let before = [own.usage()?, peer.usage()?];
        let began = Instant::now();
        sleep(MEASURED);
        let after = [own.usage()?, peer.usage()?];
        let status = own.status()?;
        for (number, (_, low, high)) in workload.truth().enumerate() {
            let metric = workload::metric(&status, number)?;
            let holds = metric["low"].as_f64() <= Some(low as f64) && metric["high"].as_f64() >= Some(high as f64);
            ensure!(
                holds && metric["state"] == workload::state(high as f64),
                "the p95 is in ({low}, {high}], not {metric}"
            );
        }
        let [querying, answering] =
            [0, 1].map(|it| (after[it].cpu - before[it].cpu).div_duration_f64(began.elapsed()) * 100.0);
        let cost = format!("{querying:.1}% of a core and {:.0} MiB; the backend {answering:.0}%", after[0].peak_mib);
        report::figure(&format!("{name}, {} series", workload.series()), cost);
    }
    Ok(())
}
