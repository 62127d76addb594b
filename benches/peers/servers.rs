//! The three servers, each with its default settings, in a folder of its own.

use std::ffi::OsString;
use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use axum::body::Bytes;
use reqwest::blocking::Client;
use serde_json::Value;
use tempfile::TempDir;

use crate::process::{Process, Usage};

/// What a server puts off, such as saving, is done by then.
pub const SETTLING: Duration = Duration::from_secs(10);
const START_WITHIN: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub enum Endpoint {
    RemoteWrite,
    Metrics,
    Traces,
}

pub struct Server {
    process: Process,
    pub url: String,
    client: Client,
    /// The CPU that it took to start.
    pub start_up: Duration,
    longest_request: Mutex<Duration>,
    folder: TempDir,
}

/// On the disk of the build folder, because `/tmp` may be memory.
pub fn folder() -> Result<TempDir> {
    Ok(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?)
}

/// `HOMEOSTAT_BIN` names another build to measure.
pub fn homeostat() -> Command {
    Command::new(std::env::var_os("HOMEOSTAT_BIN").unwrap_or_else(|| OsString::from(env!("CARGO_BIN_EXE_homeostat"))))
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
        let folder = folder()?;
        let address = free_address()?;
        write_requirements(folder.path(), files)?;
        fs::write(folder.path().join("homeostat.yml"), settings)?;
        let mut command = homeostat();
        command.args(["run", "--listen", &address, "--grpc-listen", "127.0.0.1:0"]);
        Self::start(&mut command, folder, &address, "/readyz")
    }

    pub fn prometheus(settings: &str) -> Result<Self> {
        let folder = folder()?;
        let address = free_address()?;
        fs::write(folder.path().join("prometheus.yml"), settings)?;
        let mut command = Command::new("prometheus");
        command.args([
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            "--web.enable-remote-write-receiver",
        ]);
        Self::start(command.arg(format!("--web.listen-address={address}")), folder, &address, "/-/ready")
    }

    pub fn victoria_metrics() -> Result<Self> {
        let mut command = Command::new("victoria-metrics");
        let address = free_address()?;
        command.args(["-storageDataPath=data", &format!("-httpListenAddr={address}")]);
        Self::start(&mut command, folder()?, &address, "/health")
    }

    fn start(command: &mut Command, folder: TempDir, address: &str, probe: &str) -> Result<Self> {
        let process = Process::start(command, folder.path())?;
        let url = format!("http://{address}");
        let began = Instant::now();
        let client = Client::builder().no_proxy().timeout(Duration::from_secs(120)).build()?;
        while !client.get(format!("{url}{probe}")).send().is_ok_and(|reply| reply.status().is_success()) {
            if began.elapsed() > START_WITHIN || process.usage().is_err() {
                bail!("{command:?} did not start: {}", fs::read_to_string(folder.path().join("stderr"))?);
            }
            sleep(Duration::from_millis(50));
        }
        Ok(Self { start_up: process.usage()?.cpu, process, url, client, longest_request: Mutex::default(), folder })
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
        let (path, encoding) = match endpoint {
            Endpoint::RemoteWrite => ("/api/v1/write", "snappy"),
            Endpoint::Metrics => ("/v1/metrics", "identity"),
            Endpoint::Traces => ("/v1/traces", "identity"),
        };
        let request = self.client.post(format!("{}{path}", self.url)).header("content-type", "application/x-protobuf");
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

    /// The longest that a sender has waited, and the size of Homeostat's database.
    pub fn cost_of_saving(&self) -> Result<String> {
        let megabytes = self.folder.path().join(".homeostat/homeostat.db").metadata()?.len() as f64 / 1e6;
        Ok(format!("{:.0?}, and {megabytes:.1} MB", self.longest_request.lock().expect("no sender panics")))
    }

    pub fn get(&self, path: &str) -> Result<Value> {
        Ok(self.client.get(format!("{}{path}", self.url)).send()?.error_for_status()?.json()?)
    }

    pub fn status(&self) -> Result<Value> {
        self.get("/api/v1/status")
    }
}

fn free_address() -> Result<String> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.to_string())
}
