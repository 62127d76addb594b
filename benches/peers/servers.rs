//! The servers, each with its default settings, in a folder of its own.

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use axum::body::Bytes;
use homeostat::telemetry::Time;
use reqwest::blocking::Client;
use serde_json::Value;
use tempfile::TempDir;

use crate::formats::SHARDS;
use crate::options::OPTIONS;
use crate::process::{Process, Usage};

/// What a server puts off, such as saving, is done by then.
pub const SETTLING: Duration = Duration::from_secs(10);
const START_WITHIN: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub enum Endpoint {
    RemoteWrite,
    Metrics,
    Traces,
    Logs,
    JsonLogs,
    /// As the job of that number.
    Push(usize),
}

pub struct Server {
    process: Process,
    pub url: String,
    /// Each keeps connections of its own.
    clients: Vec<Client>,
    /// The CPU that it took to start.
    pub start_up: Duration,
    longest_request: Mutex<Duration>,
    _folder: TempDir,
}

/// On the disk of the build folder, because `/tmp` may be memory.
pub fn folder() -> Result<TempDir> {
    Ok(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?)
}

pub fn wait_until(time: Time) {
    sleep(time.since(homeostat::clock::now()));
}

pub fn write_requirements(folder: &Path, files: impl IntoIterator<Item = (String, String)>) -> Result<()> {
    fs::create_dir(folder.join("nfr"))?;
    for (key, text) in files {
        fs::write(folder.join(format!("nfr/{key}.yml")), text)?;
    }
    Ok(())
}

/// Serves `routes` on loopback for as long as the runtime is kept.
pub fn mock(routes: axum::Router) -> Result<(tokio::runtime::Runtime, String)> {
    let runtime = tokio::runtime::Runtime::new()?;
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))?;
    let address = listener.local_addr()?.to_string();
    runtime.spawn(axum::serve(listener, routes).into_future());
    Ok((runtime, address))
}

impl Server {
    pub fn homeostat(files: impl IntoIterator<Item = (String, String)>, settings: &str) -> Result<Self> {
        Self::build_of_homeostat(&OPTIONS.homeostat, files, settings)
    }

    pub fn build_of_homeostat(
        program: &Path,
        files: impl IntoIterator<Item = (String, String)>,
        settings: &str,
    ) -> Result<Self> {
        let folder = folder()?;
        let address = free_address()?;
        write_requirements(folder.path(), files)?;
        fs::write(folder.path().join("homeostat.yml"), settings)?;
        let mut command = Command::new(program);
        command.args(["run", "--listen", &address, "--grpc-listen", "127.0.0.1:0"]);
        Self::start(&mut command, folder, &address, "/readyz")
    }

    pub fn prometheus(settings: &str) -> Result<Self> {
        let folder = folder()?;
        let address = free_address()?;
        fs::write(folder.path().join("prometheus.yml"), settings)?;
        let mut command = Command::new(&OPTIONS.prometheus);
        command.args([
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            "--web.enable-remote-write-receiver",
        ]);
        Self::start(command.arg(format!("--web.listen-address={address}")), folder, &address, "/-/ready")
    }

    pub fn victoria_metrics() -> Result<Self> {
        let mut command = Command::new(&OPTIONS.victoria_metrics);
        let address = free_address()?;
        command.args(["-storageDataPath=data", &format!("-httpListenAddr={address}")]);
        Self::start(&mut command, folder()?, &address, "/health")
    }

    /// It aggregates by `rules`, sends only the results to `receiver`, and drops the rest.
    pub fn vmagent(program: &Path, rules: &str, receiver: &str) -> Result<Self> {
        let folder = folder()?;
        let address = free_address()?;
        fs::write(folder.path().join("rules.yml"), rules)?;
        let mut command = Command::new(program);
        command.args(["-streamAggr.config=rules.yml", "-streamAggr.dropInput", "-remoteWrite.forcePromProto"]);
        command.args([format!("-remoteWrite.url={receiver}"), format!("-httpListenAddr={address}")]);
        Self::start(&mut command, folder, &address, "/health")
    }

    fn start(command: &mut Command, folder: TempDir, address: &str, probe: &str) -> Result<Self> {
        let process = Process::start(command, folder.path())?;
        let url = format!("http://{address}");
        let began = Instant::now();
        let client = |_| Client::builder().no_proxy().timeout(Duration::from_secs(120)).build();
        let clients = (0..SHARDS).map(client).collect::<Result<Vec<_>, _>>()?;
        while !clients[0].get(format!("{url}{probe}")).send().is_ok_and(|reply| reply.status().is_success()) {
            if began.elapsed() > START_WITHIN || process.usage().is_err() {
                bail!("{command:?} did not start: {}", fs::read_to_string(folder.path().join("stderr"))?);
            }
            sleep(Duration::from_millis(50));
        }
        Ok(Self {
            start_up: process.usage()?.cpu,
            process,
            url,
            clients,
            longest_request: Mutex::default(),
            _folder: folder,
        })
    }

    /// Its CPU since it was ready, and its peak memory since it started.
    pub fn usage(&self) -> Result<Usage> {
        let usage = self.process.usage()?;
        Ok(Usage { cpu: usage.cpu - self.start_up, ..usage })
    }

    pub fn settled_usage(&self) -> Result<Usage> {
        sleep(SETTLING);
        self.usage()
    }

    /// Sends each list on a connection of its own, as fast as it is taken. Returns how long that took.
    pub fn load(&self, endpoint: Endpoint, connections: &[Vec<Bytes>]) -> Result<Duration> {
        let began = Instant::now();
        scope(|scope| {
            let send = |bodies: &[Bytes]| bodies.iter().try_for_each(|body| self.post(endpoint, body.clone()));
            let senders: Vec<_> = connections.iter().map(|bodies| scope.spawn(move || send(bodies))).collect();
            senders.into_iter().try_for_each(|sender| sender.join().expect("a sender does not panic"))
        })?;
        Ok(began.elapsed())
    }

    pub fn post(&self, endpoint: Endpoint, body: Bytes) -> Result<()> {
        self.post_on(0, endpoint, body)
    }

    pub fn post_on(&self, shard: usize, endpoint: Endpoint, body: Bytes) -> Result<()> {
        let (path, encoding) = match endpoint {
            Endpoint::RemoteWrite => ("/api/v1/write", "snappy"),
            Endpoint::Metrics => ("/v1/metrics", "identity"),
            Endpoint::Traces => ("/v1/traces", "identity"),
            Endpoint::Logs | Endpoint::JsonLogs => ("/v1/logs", "identity"),
            Endpoint::Push(job) => (&*format!("/metrics/job/{job}"), "identity"),
        };
        let format = match endpoint {
            Endpoint::JsonLogs => "application/json",
            Endpoint::Push(_) => "text/plain",
            _ => "application/x-protobuf",
        };
        let request = self.clients[shard].post(format!("{}{path}", self.url)).header("content-type", format);
        let began = Instant::now();
        let reply = request.header("content-encoding", encoding).body(body).send()?;
        let mut longest = self.longest_request.lock().expect("no sender panics");
        *longest = longest.max(began.elapsed());
        drop(longest);
        let status = reply.status();
        let text = reply.text()?;
        ensure!(status.is_success(), "{path} answered {status}: {text}");
        Ok(())
    }

    /// The longest that a sender has waited.
    pub fn longest_request(&self) -> Duration {
        *self.longest_request.lock().expect("no sender panics")
    }

    pub fn get(&self, path: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.get_text(path)?)?)
    }

    pub fn get_text(&self, path: &str) -> Result<String> {
        Ok(self.clients[0].get(format!("{}{path}", self.url)).send()?.error_for_status()?.text()?)
    }

    pub fn status(&self) -> Result<Value> {
        self.get("/api/v1/status")
    }
}

fn free_address() -> Result<String> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.to_string())
}
