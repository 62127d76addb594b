//! The real binary, in a folder of its own. `HOMEOSTAT_BIN` names another build of it.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command, Output};
use std::sync::Arc;
use std::time::{Duration, Instant};

use homeostat::telemetry::Time;
use prost::Message;
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::Value;
use tempfile::TempDir;

use super::{KEY, Pt, request};

/// Polls until there is an answer.
#[track_caller]
pub fn eventually<T>(mut answer: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(20);
    loop {
        if let Some(found) = answer() {
            return found;
        }
        assert!(Instant::now() < deadline, "it did not happen in time");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[derive(Clone)]
pub struct Workspace(Arc<TempDir>);

pub struct Finished {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {}{}", self.stdout, self.stderr))
    }
}

impl Workspace {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap().into())
    }

    /// With one requirement, under the usual key, in `nfr/`.
    pub fn holding(requirement: &str) -> Self {
        let workspace = Self::new();
        workspace.write(&format!("nfr/{KEY}.yml"), requirement);
        workspace
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The names in a folder, sorted. One that does not exist has none.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// `line` is arguments and `NAME=value` variables. A shell runs `prelude` first, if there is one.
    fn command(&self, prelude: &str, line: &str) -> Command {
        let binary = &std::env::var("HOMEOSTAT_BIN").unwrap_or(env!("CARGO_BIN_EXE_homeostat").into());
        let mut command = Command::new(if prelude.is_empty() { binary } else { "/bin/sh" });
        if !prelude.is_empty() {
            command.args(["-c", &format!("{prelude}; exec \"$0\" \"$@\""), binary]);
        }
        let (variables, arguments): (Vec<_>, Vec<_>) =
            line.split_whitespace().partition(|word| word.starts_with("HOMEOSTAT_") || word.starts_with("OTEL_"));
        command
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .envs(variables.iter().filter_map(|pair| pair.split_once('=')))
            .args(arguments)
            .current_dir(self.0.path());
        command
    }

    pub fn run(&self, line: &str) -> Finished {
        Self::finish(self.command("", line))
    }

    /// Like `run`, but what stands between single quotes is one argument.
    pub fn typed(&self, line: &str) -> Finished {
        let mut command = self.command("", "HOMEOSTAT_AUTHOR=tester");
        for (index, part) in line.split('\'').enumerate() {
            command.args(if index % 2 == 0 { part.split_whitespace().collect() } else { vec![part] });
        }
        Self::finish(command)
    }

    /// For a command that must succeed. Returns what it prints.
    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        let finished = self.typed(line);
        assert_eq!(finished.code, 0, "{line}\n{}{}", finished.stdout, finished.stderr);
        finished.stdout.trim_end().to_owned()
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        self.typed(&format!("{line} --format json")).json()
    }

    /// The command must name `cause`, and leave every file and folder as it was.
    #[track_caller]
    pub fn refuses(&self, line: &str, cause: &str) {
        let (before, finished) = (self.snapshot(), self.typed(line));
        assert!(
            finished.code == 2 && finished.stderr.contains(cause),
            "{line}\n{}{}",
            finished.stdout,
            finished.stderr
        );
        assert!(self.snapshot() == before, "{line} has changed something");
    }

    pub fn run_in(&self, folder: &str, line: &str) -> Finished {
        let mut command = self.command("", line);
        command.current_dir(self.path(folder));
        Self::finish(command)
    }

    pub fn snapshot(&self) -> Vec<(PathBuf, Option<Vec<u8>>)> {
        let walk = walkdir::WalkDir::new(self.0.path()).sort_by_file_name().into_iter();
        let own =
            walk.filter_entry(|entry| ![".git", ".homeostat", "log"].iter().any(|name| entry.file_name() == *name));
        own.flatten().map(|entry| (entry.path().to_owned(), fs::read(entry.path()).ok())).collect()
    }

    #[track_caller]
    pub fn yaml(&self, name: &str) -> Value {
        homeostat::requirement::yaml::from_text(&self.read(name)).unwrap()
    }

    fn finish(mut command: Command) -> Finished {
        let Output { status, stdout, stderr } = command.output().unwrap();
        Finished {
            code: status.code().unwrap(),
            stdout: String::from_utf8(stdout).unwrap(),
            stderr: String::from_utf8(stderr).unwrap(),
        }
    }

    /// Runs a command until its standard error holds `words`, be that a refusal or a line of its log. Returns all of it.
    #[track_caller]
    pub fn first_words(&self, line: &str, words: &str) -> String {
        let mut child = self.command("", line).stderr(fs::File::create(self.path("log")).unwrap()).spawn().unwrap();
        let deadline = Instant::now() + Duration::from_secs(20);
        while !self.read("log").contains(words) && child.try_wait().unwrap().is_none() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(10));
        }
        let _already_ended = child.kill();
        child.wait().unwrap();
        let said = self.read("log");
        assert!(said.contains(words), "no {words} in: {said}");
        said
    }

    /// Starts `run` on free ports.
    pub fn start(self, more: &str) -> Running {
        self.start_after("", more)
    }

    pub fn start_after(self, prelude: &str, more: &str) -> Running {
        let mut command = self.command(prelude, &format!("run --listen 127.0.0.1:0 --grpc-listen 127.0.0.1:0 {more}"));
        let child = command.stderr(fs::File::create(self.path("log")).unwrap()).spawn().unwrap();
        let client = Client::builder().no_proxy().build().unwrap();
        let mut running = Running { workspace: self, child, client, url: String::new(), grpc_url: String::new() };
        let line = eventually(|| {
            assert!(running.child.try_wait().unwrap().is_none(), "{}", running.log());
            running.log().lines().find(|line| line.contains("listening")).map(str::to_owned)
        });
        let words: Vec<_> = line.split([' ', '=', '"']).collect();
        let url = |field| {
            format!(
                "http://{}",
                words.iter().skip_while(|word| **word != field).find(|word| word.starts_with("127.")).unwrap()
            )
        };
        (running.url, running.grpc_url) = (url("http"), url("grpc"));
        running
    }
}

pub struct Running {
    pub workspace: Workspace,
    pub url: String,
    pub grpc_url: String,
    child: Child,
    client: Client,
}

impl Running {
    pub fn log(&self) -> String {
        self.workspace.read("log")
    }

    pub fn request(&self, method: reqwest::Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }

    pub fn post(&self, path: &str, content_type: &str) -> RequestBuilder {
        self.request(reqwest::Method::POST, path).header("content-type", content_type)
    }

    pub fn get(&self, path: &str) -> reqwest::blocking::Response {
        self.client.get(format!("{}{path}", self.url)).send().unwrap()
    }

    pub fn send(&self, points: impl IntoIterator<Item = Pt>) {
        let body = request(points, homeostat::clock::now()).encode_to_vec();
        assert_eq!(self.post("/v1/metrics", "application/x-protobuf").body(body).send().unwrap().status(), 200);
    }

    pub fn status(&self) -> Value {
        self.get("/api/v1/status").json().unwrap()
    }

    /// Waits until a field of the first metric has a value, and returns that metric.
    #[track_caller]
    pub fn wait_for(&self, field: &str, value: impl Into<Value>) -> Value {
        let value = value.into();
        eventually(|| {
            Some(self.status()["requirements"][0]["metrics"][0].take()).filter(|metric| metric[field] == value)
        })
    }

    /// The value of the first line of `/metrics` that starts so, or NaN.
    pub fn own(&self, start: &str) -> f64 {
        let text = self.get("/metrics").text().unwrap();
        text.lines()
            .find(|line| line.starts_with(start))
            .map_or(f64::NAN, |line| line.rsplit(' ').next().unwrap().parse().unwrap())
    }

    /// Waits for the first requirement's open intent, and returns its file's name.
    #[track_caller]
    pub fn intent(&self) -> String {
        eventually(|| self.status()["requirements"][0]["intent"].as_str().map(|id| format!("{id}.yml")))
    }

    /// Evaluations come each second after the first, which the log's `listening` line follows at once.
    pub fn sleep_until_before_a_tick(&self, lead: Duration) {
        let log = self.log();
        let began: Time =
            log.lines().find(|line| line.contains("listening")).unwrap().split(' ').next().unwrap().parse().unwrap();
        let into_second = (homeostat::clock::now().since(began) + lead).subsec_nanos();
        std::thread::sleep(Duration::from_secs(1) - Duration::from_nanos(into_second.into()));
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    #[cfg(unix)]
    /// The most that it has had resident, where the system says so.
    pub fn peak_kib(&self) -> Option<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id())).ok()?;
        Some(status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap())
    }

    pub fn signal(&self, name: &str) {
        assert!(Command::new("sh").arg("-c").arg(format!("kill -{name} {}", self.id())).status().unwrap().success());
    }

    /// Sends SIGTERM, and returns the exit code.
    #[cfg(unix)]
    pub fn terminate(&mut self) -> Option<i32> {
        self.signal("TERM");
        self.child.wait().unwrap().code()
    }

    /// Like `kill -9`. Returns the log.
    pub fn kill(&mut self) -> String {
        let _already_ended = self.child.kill().and_then(|()| self.child.wait());
        self.log()
    }

    pub fn restart(mut self, more: &str) -> Self {
        self.kill();
        self.workspace.clone().start(more)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _already_ended = self.child.kill().and_then(|()| self.child.wait());
    }
}
