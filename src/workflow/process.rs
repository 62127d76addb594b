//! Running the user's commands, for a limited time.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

/// A process and when it started, since its number will be used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProcessIdentity(u32, u64);

/// A process's parent and start, where there is a `/proc`.
fn lineage(id: u32) -> Option<(u32, u64)> {
    let text = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    let fields: Vec<_> = text.rsplit_once(')')?.1.split_whitespace().collect();
    Some((fields.get(1)?.parse().ok()?, fields.get(19)?.parse().ok()?))
}

impl ProcessIdentity {
    pub fn of(child: &Child) -> Option<Self> {
        lineage(child.id()).map(|(_, start)| Self(child.id(), start))
    }

    /// Ends it with all that it has started, if it is still there.
    pub fn end(self) {
        if lineage(self.0).is_none_or(|(_, start)| start != self.1) {
            return;
        }
        let ids = fs::read_dir("/proc")
            .into_iter()
            .flatten()
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        let parents: Vec<(u32, u32)> = ids.filter_map(|id| Some((id, lineage(id)?.0))).collect();
        let mut family = vec![self.0];
        let mut next = 0;
        while let Some(&member) = family.get(next) {
            family.extend(parents.iter().filter(|(_, parent)| *parent == member).map(|(id, _)| *id));
            next += 1;
        }
        let _some_have_ended =
            Command::new("sh").args(["-c", "kill -9 \"$@\"", "sh"]).args(family.iter().map(u32::to_string)).output();
    }
}

/// Its output goes to `log`.
pub fn prepare(words: &[String], folder: &Path, log: &Path) -> Result<Command> {
    let (program, arguments) = words.split_first().context("the command is empty")?;
    let log = File::create(log).with_context(|| format!("can't write {}", log.display()))?;
    let mut command = Command::new(if program.contains('/') { folder.join(program) } else { program.into() });
    command.args(arguments).current_dir(folder).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
    Ok(command)
}

pub fn start(command: &mut Command) -> Result<Child> {
    command.spawn().with_context(|| format!("can't run {}", command.get_program().display()))
}

/// Returns whether it succeeded.
pub fn finish(mut child: Child, timeout: Duration) -> Result<bool> {
    let began = Instant::now();
    while began.elapsed() < timeout {
        if let Some(status) = child.try_wait()? {
            return Ok(status.success());
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    if let Some(process) = ProcessIdentity::of(&child) {
        process.end();
    }
    child.kill().and_then(|()| child.wait())?;
    bail!("it was stopped after {timeout:?}, which is `workflow.timeout`")
}
