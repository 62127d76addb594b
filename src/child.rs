//! Running a program, and leaving nothing of it behind.

use std::io;
use std::process::{Output, Stdio};

use tokio::process::Command;

/// If this is dropped before the program has ended, it is killed with all that it has started, such as git's `ssh`.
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
