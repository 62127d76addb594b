//! Child processes, and what Linux says that they cost.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

use anyhow::{Context, Result};

use crate::report::median;

/// `/proc` counts in these on every Linux.
const TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// User and system time of all threads.
    pub cpu: Duration,
    pub peak_mib: f64,
    /// What it has had the kernel write to storage.
    pub written_mb: f64,
}

impl Usage {
    pub fn middle(turns: impl Iterator<Item = Self> + Clone) -> Self {
        Self {
            cpu: median(turns.clone().map(|it| it.cpu)),
            peak_mib: median(turns.clone().map(|it| it.peak_mib)),
            written_mb: median(turns.map(|it| it.written_mb)),
        }
    }

    /// The peak stays that of the process's whole life.
    pub fn since(self, before: Self) -> Self {
        Self { cpu: self.cpu - before.cpu, written_mb: self.written_mb - before.written_mb, ..self }
    }

    pub fn nanos_each(self, count: usize) -> f64 {
        self.cpu.as_nanos() as f64 / count as f64
    }
}

/// It is killed when this is dropped.
pub struct Process(Child);

impl Process {
    /// Its output goes to the files `stdout` and `stderr` in `folder`.
    pub fn start(command: &mut Command, folder: &Path) -> Result<Self> {
        command.current_dir(folder).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.stdout(File::create(folder.join("stdout"))?).stderr(File::create(folder.join("stderr"))?);
        Ok(Self(command.spawn().with_context(|| format!("can't start {:?}", command.get_program()))?))
    }

    pub fn usage(&self) -> Result<Usage> {
        let id = self.0.id().to_string();
        let peak_mib = peak_mib_of(&id).context("the process has ended")?;
        let written = number_in(&id, "io", "write_bytes:").context("the kernel does not count writes")?;
        Ok(Usage { cpu: cpu_of(&id)?, peak_mib, written_mb: written / 1e6 })
    }

    /// A process that has ended keeps its times until it is waited for, but not its memory.
    pub fn finish(mut self) -> Result<(Usage, ExitStatus)> {
        let id = self.0.id().to_string();
        let mut peak_mib = 0.0;
        while let Some(so_far) = peak_mib_of(&id) {
            peak_mib = so_far;
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok((Usage { cpu: cpu_of(&id)?, peak_mib, ..Usage::default() }, self.0.wait()?))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        drop(self.0.kill().and_then(|()| self.0.wait()));
    }
}

/// `entry` is a process id, or `thread-self`.
pub fn cpu_of(entry: &str) -> Result<Duration> {
    let stat = fs::read_to_string(format!("/proc/{entry}/stat"))?;
    let (_, after_name) = stat.rsplit_once(')').context("no name in stat")?;
    let ticks = after_name.split_whitespace().skip(11).take(2).map(str::parse::<u32>);
    Ok(TICK * ticks.sum::<Result<u32, _>>()?)
}

fn peak_mib_of(id: &str) -> Option<f64> {
    number_in(id, "status", "VmHWM:").map(|kib| kib / 1024.0)
}

fn number_in(id: &str, file: &str, label: &str) -> Option<f64> {
    let text = fs::read_to_string(format!("/proc/{id}/{file}")).ok()?;
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}
