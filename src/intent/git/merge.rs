//! Merging the base into the intents branch, intent by intent.
//!
//! Git alone would do it by path and by shared commits. But people move intents, and a squashed
//! pull request shares no commit with its branch, so one side's edits would undo the other's.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use super::{Checkout, THEIR_BASE};
use crate::requirement::yaml;

#[derive(Clone, PartialEq)]
struct FileVersion {
    path: String,
    blob: String,
}

impl FileVersion {
    fn id(&self) -> String {
        id_of(&self.path)
    }
}

/// The id that a file's name starts with, or else its path.
fn id_of(path: &str) -> String {
    let name = path.rsplit('/').next().unwrap_or_default();
    let parts: Vec<_> = name.split(['-', '.', '_', ' ']).collect();
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let date = parts.windows(2).position(|pair| pair[0].len() == 8 && is_number(pair[0]) && is_number(pair[1]));
    let is_intent = parts[0] == "INT" && (name.ends_with(".yml") || name.ends_with(".yaml"));
    date.filter(|_| is_intent).map_or(path.to_owned(), |date| parts[..date + 2].join("-"))
}

impl Checkout {
    /// Commits the merge, if the base has changed intents. Returns whether one had to be renumbered.
    pub(super) async fn merge_base(&mut self) -> Result<bool> {
        let base_wrote = self.versions_in(&format!("HEAD..{THEIR_BASE}")).await?;
        // A branch with a history of its own has no fork, and nothing to take from the base.
        let Ok(fork) = self.git(&["merge-base", "HEAD", THEIR_BASE]).await else { return Ok(false) };
        let forked = self.tree(fork.trim()).await?;
        let ours = self.tree("HEAD").await?;
        let theirs = self.tree(THEIR_BASE).await?;
        if base_wrote.is_empty() && forked == theirs {
            return Ok(false);
        }
        let branch_wrote = self.versions_in(&format!("{THEIR_BASE}..HEAD")).await?;
        let mut ids: BTreeSet<_> = ours.keys().chain(theirs.keys()).cloned().collect();
        let mut stale = Vec::new();
        let mut merged = Vec::new();
        let mut renumbered = Vec::new();
        for id in ids.clone().into_iter().filter(|id| ours.get(id) != theirs.get(id)) {
            let our = ours.get(&id);
            let their = theirs.get(&id);
            let shared = base_wrote
                .iter()
                .filter(|it| it.id() == id)
                .find_map(|it| branch_wrote.iter().find(|own| own.blob == it.blob));
            stale.extend(our.into_iter().chain(their).map(|it| it.path.clone()));
            match (shared.or(forked.get(&id)), our, their) {
                (Some(ancestor), Some(our), Some(their)) => {
                    let path = if their.path == ancestor.path { &our.path } else { &their.path };
                    merged.push((path.clone(), self.merge_texts([our, ancestor, their]).await?));
                }
                (None, Some(our), Some(their)) => {
                    let our_text = self.text(our).await?;
                    let their_text = self.text(their).await?;
                    // A person who saw only the base has given another intent the same number.
                    if id != our.path && origin(&our_text) != origin(&their_text) {
                        let free = next_free(&id, &ids);
                        let old = id.trim_start_matches("INT");
                        let new = free.trim_start_matches("INT");
                        merged.push((
                            our.path.replace(old, new),
                            String::from_utf8_lossy(&our_text).replace(old, new).into(),
                        ));
                        renumbered.push((id.clone(), free.clone()));
                        ids.insert(free);
                    }
                    merged.push((their.path.clone(), their_text));
                }
                (None, Some(new), None) | (None, None, Some(new)) => {
                    merged.push((new.path.clone(), self.text(new).await?))
                }
                // Both had it, and one has deleted it.
                _ => {}
            }
        }
        self.follow_renumbering(&renumbered, &theirs, &mut merged).await?;
        self.commit_merge(&stale, &merged).await.map(|()| !renumbered.is_empty())
    }

    /// Where only the branch has named an old id, it meant its own intent.
    async fn follow_renumbering(
        &mut self,
        renumbered: &[(String, String)],
        theirs: &BTreeMap<String, FileVersion>,
        merged: &mut [(String, Vec<u8>)],
    ) -> Result<()> {
        for (path, text) in merged {
            for (old, new) in renumbered {
                let Some(naming) = str::from_utf8(text).ok().filter(|it| it.contains(old)) else { continue };
                let on_base = match theirs.get(&id_of(path)) {
                    Some(their) => self.text(their).await?,
                    None => Vec::new(),
                };
                if !String::from_utf8_lossy(&on_base).contains(old) {
                    *text = naming.replace(old, new).into();
                }
            }
        }
        Ok(())
    }

    async fn commit_merge(&mut self, stale: &[String], merged: &[(String, Vec<u8>)]) -> Result<()> {
        // Its conflicts among intents are settled next. Any other makes the commit fail.
        let _ =
            self.git(&["merge", "--quiet", "--no-commit", "--no-ff", "--strategy-option=no-renames", THEIR_BASE]).await;
        for path in stale {
            let _ = fs::remove_file(self.folder.join(path));
        }
        for (path, text) in merged {
            let path = self.folder.join(path);
            fs::create_dir_all(path.parent().unwrap_or(&self.folder)).and_then(|()| fs::write(&path, text))?;
        }
        self.git(&["add", "--all", "--force", "--", &self.remote.path.clone()]).await.ok();
        let committed = self.git(&["commit", "--quiet", "--allow-empty", "--message=Merge changes to intents"]).await;
        committed.map(drop).context("the intents branch and its base conflict in other files; merge them by hand")
    }

    /// Where both have changed one line, the base wins.
    async fn merge_texts(&mut self, versions: [&FileVersion; 3]) -> Result<Vec<u8>> {
        let names = [".git/ours", ".git/ancestor", ".git/theirs"];
        for (name, version) in names.iter().zip(versions) {
            fs::write(self.folder.join(name), self.text(version).await?)?;
        }
        self.run(&[&["merge-file", "--stdout", "--theirs"], &names[..]].concat()).await
    }

    async fn text(&mut self, version: &FileVersion) -> Result<Vec<u8>> {
        self.run(&["cat-file", "blob", &version.blob]).await
    }

    /// The files of the intents folder in a commit, by id.
    async fn tree(&mut self, commit: &str) -> Result<BTreeMap<String, FileVersion>> {
        let listed = self.git(&["ls-tree", "-r", "-z", commit, "--", &self.remote.path.clone()]).await?;
        let files = listed.split('\0').filter_map(|line| {
            let (details, path) = line.split_once('\t')?;
            Some(FileVersion { path: path.to_owned(), blob: details.split_once(" blob ")?.1.to_owned() })
        });
        let is_within = |it: &FileVersion| Path::new(&it.path).iter().all(|part| part != "..");
        Ok(files.filter(is_within).map(|version| (version.id(), version)).collect())
    }

    /// Every version of an intent that these commits wrote, the newest first.
    async fn versions_in(&mut self, range: &str) -> Result<Vec<FileVersion>> {
        let options = [
            "log",
            "--raw",
            "-z",
            "--format=",
            "--no-abbrev",
            "--no-renames",
            "--diff-filter=AM",
            "--full-history",
            "--diff-merges=first-parent",
        ];
        let listed = self.git(&[&options[..], &[range, "--", &self.remote.path.clone()]].concat()).await?;
        let fields: Vec<_> = listed.split('\0').collect();
        let version = |pair: &[&str]| {
            Some(FileVersion {
                blob: pair[0].trim().strip_prefix(':')?.split(' ').nth(3)?.to_owned(),
                path: pair[1].to_owned(),
            })
        };
        Ok(fields.windows(2).filter_map(version).collect())
    }
}

/// What tells two intents apart that have one id.
fn origin(text: &[u8]) -> [Value; 4] {
    let mut intent: Value = yaml::from_text(&String::from_utf8_lossy(text)).unwrap_or_default();
    ["/source", "/created_at", "/incident/requirement", "/incident/subject"]
        .map(|field| intent.pointer_mut(field).map(Value::take).unwrap_or_default())
}

fn next_free(id: &str, taken: &BTreeSet<String>) -> String {
    let prefix = id.trim_end_matches(|c: char| c.is_ascii_digit());
    let highest = taken.iter().filter_map(|other| other.strip_prefix(prefix)?.parse::<u32>().ok()).max();
    format!("{prefix}{:03}", highest.unwrap_or_default().saturating_add(1))
}
