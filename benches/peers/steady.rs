//! The stream of a Prometheus in Kubernetes, at its real pace, to Homeostat and its peers at the same time.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use homeostat::clock;

use crate::formats::{ShardRequest, Stream};
use crate::options::OPTIONS;
use crate::process::Usage;
use crate::servers::{self, Endpoint, Server};
use crate::vmagent::Aggregator;
use crate::workload::{self, Workload};
use crate::{evaluation, report};

const MEASURED_ROUNDS: usize = 8;
/// In this time the earlier rounds fill the windows, and then the pace becomes the real one.
const WARMING_UP: Duration = Duration::from_secs(60);

pub fn beside_peers() -> Result<()> {
    let usual = Workload::usual();
    let measured = usual.interval * MEASURED_ROUNDS as u32;
    let workload = Workload { end: usual.end + WARMING_UP + measured, labels: 10, ..usual };
    let requests = Stream::whole(workload).in_shards();
    let (earlier, paced) = requests.split_at(requests.partition_point(|it| it.due <= workload.end - measured));

    let own = Server::homeostat(workload.files(), "")?;
    let baselines = OPTIONS.baseline.iter().map(|program| Server::build_of_homeostat(program, workload.files(), ""));
    let baselines = baselines.collect::<Result<Vec<_>>>()?;
    let aggregator = OPTIONS.vmagent.as_deref().map(Aggregator::start).transpose()?;
    let store = Server::victoria_metrics()?;
    let mut servers = vec![("Homeostat".to_owned(), &own)];
    servers.extend((1..).map(|number| format!("Baseline {number}")).zip(&baselines));
    servers.extend(aggregator.iter().map(|it| ("vmagent, stream aggregation".to_owned(), &it.server)));
    servers.push(("VictoriaMetrics, storing every sample".to_owned(), &store));

    let send = |requests: &[ShardRequest]| {
        for (turn, request) in requests.iter().enumerate() {
            servers::wait_until(request.due);
            // The first to be woken finds the caches coldest, so they take turns at that.
            for (_, server) in servers.iter().cycle().skip(turn % servers.len()).take(servers.len()) {
                server.post_on(request.shard, Endpoint::RemoteWrite, request.body.clone())?;
            }
        }
        servers.iter().map(|(_, server)| server.usage()).collect::<Result<Vec<_>>>()
    };
    let before = send(earlier)?;
    ensure!(clock::now() < paced[0].due + workload.interval, "warming up took too long; is the machine busy?");
    let began = Instant::now();
    let after = send(paced)?;
    let took = began.elapsed();

    let samples = paced.iter().map(|request| request.samples).sum();
    let costs: Vec<Usage> = after.iter().zip(before).map(|(after, before)| after.since(before)).collect();
    for ((name, _), cost) in servers.iter().zip(&costs) {
        report::cost(name, *cost, samples, "sample");
        let share = cost.cpu.div_duration_f64(took) * 100.0;
        report::figure("", format!("{share:.2}% of a core, {:.2} MB written", cost.written_mb));
    }
    for ((name, _), cost) in servers.iter().zip(&costs).skip(1) {
        let cpu = cost.cpu.div_duration_f64(costs[0].cpu);
        let memory = cost.peak_mib / costs[0].peak_mib;
        report::figure(&format!("{name}, over Homeostat"), format!("{cpu:.2}× the CPU, {memory:.2}× the memory"));
    }

    // The last reports are judged at the next evaluation.
    sleep(Duration::from_secs(2));
    for server in baselines.iter().chain([&own]) {
        let status = server.status()?;
        workload::verify_counts(&status, workload.samples(), 0)?;
        workload.verify(&status)?;
    }
    evaluation::by_peer(&store, workload)?;
    aggregator.map_or(Ok(()), |aggregator| aggregator.verify(workload))
}
