//! The intents folder: what is in it, and adding to it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Result, bail};

use super::Stored;
use crate::requirement::files::{self, DRAFT_PREFIX, Draft};
use crate::requirement::{Key, yaml_files};
use crate::telemetry::Time;

const SUBFOLDER: &str = "runtime";

pub struct Folder {
    root: PathBuf,
    files: BTreeMap<PathBuf, Stored>,
    /// Ids that people may have seen. Deleting their files does not free them.
    issued: BTreeSet<String>,
}

impl Folder {
    pub fn new(root: PathBuf) -> Self {
        Self { root, files: BTreeMap::new(), issued: BTreeSet::new() }
    }

    /// One that does not exist holds nothing.
    pub fn read(root: PathBuf) -> Self {
        let mut folder = Self::new(root);
        folder.refresh(Time::default());
        folder
    }

    pub fn find(&self, id: &str) -> Result<&Stored> {
        let found: Vec<_> = self.all().filter(|stored| stored.id().eq_ignore_ascii_case(id.trim())).collect();
        match found[..] {
            [Stored { path, contents: Err(why), .. }] => bail!("{} can't be read: {why}", path.display()),
            [only] => Ok(only),
            [] => bail!("there is no intent {id} in {}", self.root.display()),
            [one, other, ..] => bail!("both {} and {} have the id {id}", one.path.display(), other.path.display()),
        }
    }

    /// Rereads the files that changed. Returns those that have just become unreadable.
    pub fn refresh(&mut self, now: Time) -> Vec<(PathBuf, String)> {
        let mut known = std::mem::take(&mut self.files);
        let mut broken = Vec::new();
        for path in yaml_files(&self.root).flatten() {
            let time_and_size = path.metadata().and_then(|metadata| Ok((metadata.modified()?, metadata.len()))).ok();
            let stored = match known.remove(&path) {
                Some(stored) if time_and_size.is_some() && stored.time_and_size == time_and_size => stored,
                before => {
                    let changed_at = before
                        .as_ref()
                        .and_then(|before| if before.has_status("rejected") { before.changed_at } else { Some(now) });
                    let mut stored =
                        Stored::read(path.clone(), time_and_size, before.and_then(|stored| stored.requirement));
                    stored.changed_at = changed_at;
                    broken.extend(stored.contents.as_ref().err().map(|why| (path.clone(), why.clone())));
                    stored
                }
            };
            self.files.insert(path, stored);
        }
        broken
    }

    /// Keeps commands, and replicas that share the folder, from writing until the result is dropped.
    pub fn take_turn(&self, may_create: bool) -> Option<fs::File> {
        if may_create {
            let _ = fs::create_dir_all(&self.root);
        }
        let folder = files::take_turn(&self.root)?;
        // With the lock held, a draft can only be what a crash has left.
        let entries = fs::read_dir(self.root.join(SUBFOLDER)).into_iter().flatten().flatten();
        for entry in entries {
            if entry.file_name().as_encoded_bytes().starts_with(DRAFT_PREFIX.as_bytes()) {
                let _ = fs::remove_file(entry.path());
            }
        }
        Some(folder)
    }

    /// Makes the next refresh reread a file, even if its size and time look unchanged.
    fn distrust(&mut self, path: &Path) {
        if let Some(stored) = self.files.get_mut(path) {
            stored.time_and_size = None;
        }
    }

    pub fn note_issued(&mut self) {
        self.issued.extend(self.files.values().map(|stored| stored.id().to_owned()));
    }

    pub fn all(&self) -> impl Iterator<Item = &Stored> {
        self.files.values()
    }

    /// The monitor's intents for one requirement, oldest first.
    pub fn intents_for(&self, key: &Key) -> Vec<&Stored> {
        let mut found: Vec<_> = self.all().filter(|stored| stored.requirement.as_ref() == Some(key)).collect();
        found.sort_by_key(|stored| stored.id());
        found
    }

    /// Writes a new intent under the next free number. `render` gives its text from its id.
    pub fn create(
        &mut self,
        domain: &str,
        now: Time,
        render: impl Fn(&str) -> io::Result<String>,
    ) -> io::Result<(String, PathBuf)> {
        let prefix = format!("INT-{domain}-{}-", now.timestamp().strftime("%Y%m%d"));
        let number_in =
            |name: &str| name.strip_prefix(&prefix)?.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u32>().ok();
        let highest = self
            .all()
            .flat_map(|stored| [stored.stem(), stored.id()])
            .chain(self.issued.iter().map(String::as_str))
            .filter_map(number_in)
            .max();
        let id = format!("{prefix}{:03}", highest.unwrap_or_default().saturating_add(1));
        let path = self.root.join(SUBFOLDER).join(format!("{id}.yml"));
        Draft::new_file(&path, &render(&id)?)?.put_in_place()?;
        Ok((id, path))
    }

    /// Replaces a file's text, unless somebody has saved it since `old` was read.
    pub fn replace(&mut self, path: &Path, old: &str, new: &str) -> io::Result<()> {
        self.distrust(path);
        Draft::replacing(path, old.as_bytes(), new)?.put_in_place()
    }
}
