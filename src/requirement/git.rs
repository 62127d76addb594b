//! The user's own repository, with their settings and hooks.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// Runs git in `folder`, and returns what it prints.
pub fn run(folder: &Path, arguments: &[impl AsRef<OsStr>]) -> Result<Vec<u8>> {
    let mut command = Command::new("git");
    command.arg("--literal-pathspecs").arg("-C").arg(folder).args(arguments).stdin(Stdio::null());
    let output = command.output().context("can't run git")?;
    let said = String::from_utf8_lossy(if output.stderr.is_empty() { &output.stdout } else { &output.stderr });
    ensure!(output.status.success(), "git says: {}", said.trim());
    Ok(output.stdout)
}

pub fn text(folder: &Path, arguments: &[&str]) -> Result<String> {
    Ok(String::from_utf8_lossy(&run(folder, arguments)?).trim_end_matches('\n').to_owned())
}

pub fn commit_of(reference: &str, folder: &Path) -> Result<String> {
    text(folder, &["rev-parse", "--verify", "--end-of-options", &format!("{reference}^{{commit}}")])
        .with_context(|| format!("`{reference}` is no commit of a repository that holds {}", folder.display()))
}

/// Commits these files below `folder` and no others, whatever is staged. Does nothing if they have not changed.
pub fn commit(folder: &Path, files: &[&Path], message: &str) -> Result<()> {
    let with = |arguments: &[&str], files: &[&Path]| {
        let paths = files.iter().map(|file| file.strip_prefix(folder).unwrap_or(file).as_os_str());
        run(folder, &arguments.iter().chain(&["--"]).map(OsStr::new).chain(paths).collect::<Vec<_>>())
    };
    let is_known = |file: &&Path| file.exists() || with(&["ls-files"], &[file]).is_ok_and(|listed| !listed.is_empty());
    let files: Vec<_> = files.iter().copied().filter(is_known).collect();
    if files.is_empty() {
        return Ok(());
    }
    with(&["add", "--all"], &files)?;
    if with(&["diff", "--cached", "--name-only"], &files)?.is_empty() {
        return Ok(());
    }
    with(&["commit", "--quiet", "--only", &format!("--message={message}")], &files).map(drop)
}

pub fn is_ignored(folder: &Path, file: &Path) -> bool {
    let asked = Command::new("git").arg("-C").arg(folder).args(["check-ignore", "--quiet", "--"]).arg(file).output();
    asked.is_ok_and(|output| output.status.success())
}
