//! The monitor's own clone of the repository that intents go to. It holds nothing of value: every
//! write starts from what the remote has, and counts as done only once it has been pushed.

mod merge;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use tokio::process::Command;

use crate::secret::Secret;
use crate::text::printable;

const THEIR_BRANCH: &str = "refs/remotes/origin/branch";
const THEIR_BASE: &str = "refs/remotes/origin/base";
const SHA1: &str = "sha1";
const SHA256: &str = "sha256";
const SETTINGS: [(&str, &str); 11] = [
    ("user.name", "homeostat"),
    ("user.email", "homeostat@localhost"),
    ("commit.gpgSign", "false"),
    ("core.autocrlf", "false"),
    ("core.hooksPath", "/dev/null"),
    // A link in the repository must not lead a write out of the clone.
    ("core.symlinks", "false"),
    ("gc.autoDetach", "false"),
    ("maintenance.autoDetach", "false"),
    ("http.lowSpeedLimit", "1"),
    ("http.lowSpeedTime", "30"),
    ("push.followTags", "false"),
];

#[derive(Clone, Debug, PartialEq)]
pub struct Remote {
    pub url: Secret,
    pub token: Option<Secret>,
    pub branch: String,
    /// What `branch` starts from, and where people merge it. `None` is the remote's default branch.
    pub base: Option<String>,
    /// The intents folder, within the repository.
    pub path: String,
    /// How often people's changes are fetched.
    pub refresh: Duration,
}

pub struct Checkout {
    pub remote: Remote,
    folder: PathBuf,
    /// Whether git's last run ended by itself. One that was cut short may have left its locks.
    is_sound: bool,
    /// The hash that the remote is taken to have. A clone with another can neither fetch nor push.
    hash: &'static str,
}

impl Checkout {
    pub fn new(remote: Remote, folder: &Path) -> Result<Self> {
        remote.url.reveal()?;
        if let Some(token) = &remote.token {
            token.reveal()?;
        }
        Ok(Self { remote, folder: std::path::absolute(folder)?, is_sound: false, hash: SHA1 })
    }

    pub fn intents(&self) -> PathBuf {
        self.folder.join(&self.remote.path)
    }

    /// Makes the clone what the branch is now, with people's changes to intents on the base merged in.
    pub async fn pull(&mut self) -> Result<()> {
        if !self.is_sound {
            self.set_up().await?;
        }
        let branch = format!("refs/heads/{}", self.remote.branch);
        let base = self.remote.base.as_ref().map_or("HEAD".to_owned(), |base| format!("refs/heads/{base}"));
        let listed = self.git(&["ls-remote", "origin", &branch, &base]).await?;
        let has = |name: &str| listed.lines().any(|line| line.split('\t').nth(1) == Some(name));
        let has_branch = has(&branch);
        let has_base = has(&base);
        ensure!(has_base || self.remote.base.is_none(), "the repository has no {base}");
        let get_branch = format!("+{branch}:{THEIR_BRANCH}");
        let get_base = format!("+{base}:{THEIR_BASE}");
        let wanted: Vec<_> = [(has_branch, &*get_branch), (has_base, &*get_base)]
            .into_iter()
            .filter_map(|(is, spec)| is.then_some(spec))
            .collect();
        if let Some((id, _)) = listed.split_once('\t') {
            self.hash = if id.len() == 64 { SHA256 } else { SHA1 };
        }
        if wanted.is_empty() || self.git(&["rev-parse", "--show-object-format"]).await?.trim() != self.hash {
            std::fs::remove_dir_all(&self.folder)?;
            self.set_up().await?;
        }
        if wanted.is_empty() {
            // In an empty repository the first intent is the first commit.
            return Ok(());
        }
        let start = if has_branch { THEIR_BRANCH } else { THEIR_BASE };
        let fetch = [&["fetch", "--quiet", "--no-tags", "origin"], &wanted[..]].concat();
        self.git_or_start_over(&[
            &fetch,
            &["checkout", "--quiet", "--force", "--detach", start],
            &["clean", "--quiet", "--force", "-dx"],
        ])
        .await?;
        if has_branch && has_base && self.merge_base().await? {
            self.push_head().await?;
        }
        Ok(())
    }

    /// Commits these files, and pushes. It is never forced, so it fails if somebody else was first.
    pub async fn push(&mut self, files: &[&Path], message: &str) -> Result<()> {
        let inner: Vec<_> = files.iter().filter_map(|file| file.strip_prefix(&self.folder).ok()?.to_str()).collect();
        self.git(&[&["add", "--force", "--sparse", "--"], &inner[..]].concat()).await?;
        self.git(&["commit", "--quiet", &format!("--message={message}")]).await?;
        self.push_head().await
    }

    async fn push_head(&mut self) -> Result<()> {
        let pushed = self.git(&["push", "--quiet", "origin", &format!("HEAD:refs/heads/{}", self.remote.branch)]).await;
        // An empty repository lists no ids, so only this refusal tells its hash. The next attempt has the other.
        if pushed.as_ref().is_err_and(|error| error.to_string().contains("hash algorithm")) {
            self.hash = if self.hash == SHA1 { SHA256 } else { SHA1 };
        }
        pushed.map(drop)
    }

    async fn set_up(&mut self) -> Result<()> {
        std::fs::create_dir_all(&self.folder)?;
        let files = walkdir::WalkDir::new(self.folder.join(".git")).into_iter().flatten();
        for lock in files.filter(|file| file.path().extension().is_some_and(|it| it == "lock")) {
            std::fs::remove_file(lock.path())?;
        }
        let path = self.remote.path.clone();
        let hash = format!("--object-format={}", self.hash);
        // A clone that exists keeps its hash, until `pull` finds that to be wrong.
        let init: &[&str] =
            if self.folder.join(".git").exists() { &["init", "--quiet"] } else { &["init", "--quiet", &hash] };
        self.git_or_start_over(&[init, &["sparse-checkout", "set", "--cone", "--", &path]]).await?;
        self.is_sound = true;
        Ok(())
    }

    /// For steps that fail in a clone that is damaged, as after a power cut.
    async fn git_or_start_over(&mut self, steps: &[&[&str]]) -> Result<()> {
        for step in steps {
            self.git(step).await.inspect_err(|_| drop(std::fs::remove_dir_all(&self.folder)))?;
        }
        Ok(())
    }

    async fn git(&mut self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run(arguments).await?).into_owned())
    }

    /// The address and its credentials go by the environment, so neither `ps` nor the clone shows them.
    async fn run(&mut self, arguments: &[&str]) -> Result<Vec<u8>> {
        let (url, authorization) = self.access()?;
        let access = [("remote.origin.url", url.as_str())]
            .into_iter()
            .chain(authorization.as_deref().map(|it| ("http.extraHeader", it)));
        let settings: Vec<_> = SETTINGS.into_iter().chain(access).collect();
        let mut command = Command::new("git");
        command.args(arguments).current_dir(&self.folder);
        // The data folder often lies inside another repository, which must never be taken for the clone.
        command
            .env("GIT_DIR", self.folder.join(".git"))
            .env("GIT_WORK_TREE", &self.folder)
            .env_remove("GIT_INDEX_FILE")
            .env_remove("GIT_DEFAULT_HASH");
        // `push_head` reads git's words, so they must not be translated.
        command
            .env("LC_ALL", "C")
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("GIT_LITERAL_PATHSPECS", "1")
            .env("GIT_CONFIG_COUNT", settings.len().to_string());
        for (index, (key, value)) in settings.iter().enumerate() {
            command.env(format!("GIT_CONFIG_KEY_{index}"), key).env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        let was_sound = std::mem::replace(&mut self.is_sound, false);
        let limit = time_limit(arguments[0]);
        let output = tokio::time::timeout(limit, crate::child::output(command)).await;
        let output = output
            .map_err(|_| anyhow!("git {} did not end within {limit:?}", arguments[0]))?
            .context("can't run git")?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&[output.stderr, output.stdout].concat())
                .replace(url.trim_end_matches('/'), "the repository");
            let lines: Vec<_> =
                said.lines().filter(|line| !line.is_empty() && !line.starts_with("hint:")).take(4).collect();
            bail!("git {} failed: {}", arguments[0], printable(&lines.join("; ")));
        }
        self.is_sound = was_sound;
        Ok(output.stdout)
    }

    /// The address without credentials, and the header that carries them.
    fn access(&self) -> Result<(String, Option<String>)> {
        let address = self.remote.url.reveal()?;
        let Some(mut url) = crate::http_client::http_url(&address) else {
            return Ok((address, None));
        };
        let decoded = |part| percent_decode_str(part).decode_utf8_lossy().into_owned();
        let login = match (&self.remote.token, url.username(), url.password()) {
            (Some(token), "", _) => Some(format!("x-access-token:{}", token.reveal()?)),
            (Some(token), user, _) => Some(format!("{}:{}", decoded(user), token.reveal()?)),
            (None, "", None) => None,
            (None, user, password) => Some(format!("{}:{}", decoded(user), decoded(password.unwrap_or_default()))),
        };
        let _always_possible_for_http = (url.set_username(""), url.set_password(None));
        Ok((url.into(), login.map(|login| format!("Authorization: Basic {}", BASE64_STANDARD.encode(login)))))
    }
}

/// Over SSH git has no limit of its own. Only the first fetch and its checkout handle much data.
fn time_limit(subcommand: &str) -> Duration {
    Duration::from_secs(match subcommand {
        "ls-remote" => 20,
        "fetch" | "checkout" => 300,
        _ => 60,
    })
}
