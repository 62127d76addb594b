//! The `intents.git` section: the repository that intents are pushed to.

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::receivers::GitHubSection;
use super::values::{Interval, required, secret};
use crate::intent::Remote;
use crate::notify::{Address, Channel, Receiver};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Git")]
pub struct GitSection {
    #[serde(alias = "remote")]
    url: Option<String>,
    url_file: Option<PathBuf>,
    token: Option<String>,
    token_file: Option<PathBuf>,
    branch: Option<String>,
    base: Option<String>,
    path: Option<String>,
    refresh: Option<Interval>,
    pull_request: Option<GitHubSection>,
}

impl GitSection {
    /// The remote, and the receiver that opens its pull requests. Paths are relative to `folder`.
    pub fn resolve(self, folder: &Path) -> Result<(Remote, Option<Receiver>)> {
        let local = |url: String| match url.contains(':') {
            true => Ok(url),
            false => std::path::absolute(folder.join(url)).map(|path| path.to_string_lossy().into_owned()),
        };
        let remote = Remote {
            url: required("url", self.url.map(local).transpose()?, self.url_file, folder)?,
            token: secret("token", self.token, self.token_file, folder)?,
            branch: self.branch.unwrap_or("homeostat/intents".into()),
            base: self.base,
            path: self.path.map_or(super::INTENTS_FOLDER.into(), |path| {
                path.trim_start_matches("./").trim_end_matches('/').to_owned()
            }),
            refresh: self.refresh.map_or(Duration::from_secs(30), |refresh| refresh.0),
        };
        let is_plain = |part: Component<'_>| matches!(part, Component::Normal(name) if name != ".git");
        ensure!(
            !remote.path.is_empty() && Path::new(&remote.path).components().all(is_plain),
            "`path` must be a folder within the repository"
        );
        for name in remote.base.iter().chain([&remote.branch]) {
            let is_allowed = |c: char| !c.is_whitespace() && !c.is_control() && !"~^:?*[\\".contains(c);
            ensure!(!name.is_empty() && name.chars().all(is_allowed), "{name:?} is not a branch's name");
        }
        let Some(github) = self.pull_request else { return Ok((remote, None)) };
        ensure!(remote.base.as_ref() != Some(&remote.branch), "a pull request needs a `branch` other than its `base`");
        let (github, connection) = github.resolve(remote.token.clone(), folder)?;
        let channel = Channel::PullRequest { github, branch: remote.branch.clone(), base: remote.base.clone() };
        let address = Address { name: "#pull-request".into(), channel, connection };
        Ok((remote, Some(Receiver { address, levels: None, matcher: None, repeat: None })))
    }
}
