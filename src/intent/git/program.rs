//! Running git for a limited time, and leaving nothing of it behind.

use std::io;
use std::process::{Output, Stdio};
use std::time::Duration;

use tokio::process::Command;

/// Over SSH git has no limit of its own. Only the first fetch and its checkout handle much data.
pub fn time_limit(subcommand: &str) -> Duration {
    Duration::from_secs(match subcommand {
        "ls-remote" => 20,
        "fetch" | "checkout" => 300,
        _ => 60,
    })
}

/// If this is dropped before git has ended, git is killed, and so is the `ssh` that it waits for.
pub async fn output(mut command: Command) -> io::Result<Output> {
    #[cfg(unix)]
    command.process_group(0);
    let child =
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn()?;
    let mut group = ProcessGroup(child.id());
    let output = child.wait_with_output().await;
    group.0 = None;
    output
}

struct ProcessGroup(Option<u32>);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(leader) = self.0.filter(|_| cfg!(unix)) {
            let _has_ended =
                std::process::Command::new("sh").args(["-c", &format!("kill -s KILL -- -{leader}")]).output();
        }
    }
}
