//! Keeping up with the requirements folder. Only a readable file can end what is monitored.
//!
//! The folder is polled, because change events don't cross swapped links or network file systems.

mod grace;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::notify::{Fault, FaultKind};
use crate::objective::{self, Compiled, Model};
use crate::requirement::files::stamp;
use crate::requirement::{Catalog, Key, RequirementFile, yaml_files};
use crate::server::shared::requirements::{LastGood, Loaded, model_in};
use crate::server::shared::{EvaluatorCommand, Monitor};
use grace::Grace;

/// With the time that a change takes to settle, this stays within the promised five seconds.
const POLL_EVERY: Duration = Duration::from_secs(3);
/// A change is read once the folder has stood still for this long, or after `MAX_UNSETTLED_POLLS`.
const SETTLE_FOR: Duration = Duration::from_millis(250);
const MAX_UNSETTLED_POLLS: u32 = 4;
const RETRY_UNREADABLE_AFTER: Duration = Duration::from_secs(30);

pub fn check_readable(folder: &Path) -> Result<()> {
    let listed = if folder.is_file() { Ok(()) } else { folder.read_dir().map(drop) };
    listed.with_context(|| unreadable(folder))
}

/// For a first start. Of the usual folders, this one hides none that is made later.
pub fn make_folder(why: anyhow::Error) -> Result<PathBuf> {
    let [.., folder] = crate::config::REQUIREMENT_FOLDERS;
    std::fs::create_dir(folder).with_context(|| format!("{why}, because {folder} can't be made"))?;
    Ok(folder.into())
}

fn unreadable(folder: &Path) -> String {
    format!("can't read the requirements folder {}", folder.display())
}

/// A digest of each file's path, identity, time and size.
type FolderDigest = u64;

pub struct Watcher {
    folder: PathBuf,
    last_good: LastGood,
    loaded: FolderDigest,
    /// What the last poll saw, and how many in a row have seen something other than what is loaded.
    seen: FolderDigest,
    unsettled: u32,
    /// What could not be read may become readable without a change to its digest.
    retry_at: Option<Instant>,
    grace: Grace,
    adjust: fn(&mut Model),
}

impl Watcher {
    /// A folder that can't be read is an error, unless it is the one that was monitored before.
    pub fn start(folder: &Path, mut last_good: LastGood, adjust: fn(&mut Model)) -> Result<(Self, Loaded)> {
        let absolute = std::path::absolute(folder)?.to_string_lossy().into_owned();
        let digest = folder_digest(folder);
        let read = compile_folder(folder);
        let is_another_folder = last_good.folder != absolute;
        if is_another_folder || last_good.files.is_empty() {
            match read {
                Err(error) => return Err(error),
                Ok((ref catalog, _)) if catalog.files.is_empty() => {
                    tracing::warn!(
                        "{} holds nothing to monitor; send telemetry here, and run `homeostat discover`",
                        folder.display()
                    );
                    last_good.files.clear();
                }
                Ok(_) => {}
            }
            last_good.folder = absolute;
        }
        let mut watcher = Self {
            folder: folder.to_owned(),
            last_good,
            loaded: digest,
            seen: digest,
            unsettled: 0,
            retry_at: None,
            grace: Grace::default(),
            adjust,
        };
        let loaded = watcher.load(read, !is_another_folder, Instant::now());
        Ok((watcher, loaded))
    }

    /// Polls on a thread of its own, so that a poll wakes no other, until the result is dropped.
    /// A message has the files read again, whether or not they look changed.
    pub fn spawn(mut self, monitor: Arc<Monitor>) -> Result<mpsc::Sender<()>> {
        let (reread, asked) = mpsc::channel();
        let run = move || {
            loop {
                let is_asked = match asked.recv_timeout(if self.unsettled == 0 { POLL_EVERY } else { SETTLE_FOR }) {
                    Err(mpsc::RecvTimeoutError::Disconnected) => return,
                    answer => answer.is_ok(),
                };
                if let Some(loaded) = self.poll(is_asked, Instant::now()) {
                    monitor.command(EvaluatorCommand::Reload(Box::new(loaded)));
                }
            }
        };
        std::thread::Builder::new().name("reloader".into()).spawn(run).context("can't start the reloader")?;
        Ok(reread)
    }

    fn poll(&mut self, is_asked: bool, now: Instant) -> Option<Loaded> {
        let present = folder_digest(&self.folder);
        let stands_still = std::mem::replace(&mut self.seen, present) == present;
        self.unsettled = if present == self.loaded { 0 } else { self.unsettled + 1 };
        let is_due = match self.unsettled {
            0 => self.grace.is_due(now) || self.retry_at.is_some_and(|time| time <= now),
            polls => stands_still || polls >= MAX_UNSETTLED_POLLS,
        };
        if !is_asked && !is_due {
            return None;
        }
        let read = compile_folder(&self.folder);
        // What was read during a swap may be half of each version.
        if folder_digest(&self.folder) != present {
            return None;
        }
        self.loaded = present;
        self.unsettled = 0;
        Some(self.load(read, true, now))
    }

    fn load(&mut self, read: Result<(Catalog, Compiled)>, gives_grace: bool, now: Instant) -> Loaded {
        let loaded = match self.accept(read) {
            Ok((catalog, loaded)) if gives_grace => self.with_grace(&catalog, loaded, now),
            Ok((_, loaded)) => loaded,
            Err(error) => {
                self.grace = Grace::default();
                self.as_it_was(&error)
            }
        };
        // Its author most likely meant something else, and may never run `check`.
        if let Some(finding) = loaded.compiled.findings.iter().find(|finding| finding.code == "budget-period") {
            tracing::warn!("{finding}");
        }
        let has_unreadable = loaded.compiled.errors().any(|finding| finding.code == "unreadable");
        self.retry_at = has_unreadable.then(|| now + RETRY_UNREADABLE_AFTER);
        self.last_good = loaded.last_good.clone();
        loaded
    }

    /// Fails if the folder is gone, or all that was monitored has vanished from it.
    fn accept(&self, read: Result<(Catalog, Compiled)>) -> Result<(Catalog, Loaded)> {
        let (catalog, compiled) = read?;
        let loaded = self.merge(&catalog, compiled);
        let is_accounted_for = |key: &Key| catalog.find(key).is_some();
        let before = &self.last_good.files;
        ensure!(
            !loaded.compiled.models.is_empty() || before.is_empty() || before.keys().any(is_accounted_for),
            "the requirements folder {} is empty, or holds nothing to monitor any more",
            self.folder.display()
        );
        Ok((catalog, loaded))
    }

    fn with_grace(&mut self, catalog: &Catalog, mut loaded: Loaded, now: Instant) -> Loaded {
        let texts = self.last_good.files.iter().map(|(key, (_, text))| (key, text));
        let changed = texts.filter(|(key, old)| loaded.last_good.files.get(key).is_none_or(|(_, new)| new != *old));
        for key in self.grace.hold(changed, catalog, now) {
            let (path, text) = &self.last_good.files[&key];
            if let Some(model) = model_in(path, text, self.adjust) {
                loaded.compiled.add(model);
                loaded.last_good.files.insert(key, (path.clone(), Arc::clone(text)));
            }
        }
        loaded
    }

    fn as_it_was(&self, why: &anyhow::Error) -> Loaded {
        let mut compiled = Compiled::default();
        for model in self.last_good.models(self.adjust) {
            compiled.add(model);
        }
        let fault = Fault::new(
            FaultKind::FolderMissing,
            self.folder.display(),
            format!("{why:#}; what it last held is still monitored"),
        );
        Loaded { compiled, last_good: self.last_good.clone(), faults: vec![fault] }
    }

    /// The catalog's models, and the last good one of each requirement whose file has broken.
    fn merge(&self, catalog: &Catalog, mut compiled: Compiled) -> Loaded {
        for model in &mut compiled.models {
            (self.adjust)(model);
        }
        let source = |file: &RequirementFile| {
            (
                file.path.strip_prefix(&self.folder).unwrap_or(&file.path).to_string_lossy().into_owned(),
                file.text.clone(),
            )
        };
        let mut files: BTreeMap<_, _> =
            compiled.origins.iter().map(|(key, index)| (key.clone(), source(&catalog.files[*index]))).collect();
        let mut faults = Vec::new();
        for file in &catalog.files {
            let error = compiled.errors().find(|finding| finding.file == file.path).map(ToString::to_string);
            if error.is_none() && file.key().is_some() {
                continue;
            }
            let was_here = |key: &Key, path: &str| {
                self.folder.join(path).starts_with(&file.path)
                    || file.key().as_ref() == Some(key)
                    || file.stem() == key.as_str()
            };
            let mut kept = Vec::new();
            for (key, (path, text)) in self.last_good.files.iter().filter(|(key, (path, _))| was_here(key, path)) {
                if !files.contains_key(key) {
                    files.insert(key.clone(), (path.clone(), text.clone()));
                    kept.extend(model_in(path, text, self.adjust));
                }
            }
            let fault = |message| {
                // Whoever still gets its alerts is told.
                let mut labels = objective::Ownership::of(file).labels;
                labels.extend(kept.first().into_iter().flat_map(|model| model.labels.clone()));
                Fault::new(FaultKind::FileInvalid, file.path.display(), message).labelled(labels)
            };
            if let Some(model) = kept.first() {
                let error = error.unwrap_or_else(|| format!("{} no longer holds a requirement", file.path.display()));
                faults.push(fault(format!("{} is monitored as it last was valid: {error}", model.key)));
            } else if let Some(error) = error {
                faults.push(fault(format!("not monitored: {error}")));
            }
            for model in kept {
                compiled.add(model);
            }
        }
        Loaded { compiled, last_good: LastGood { folder: self.last_good.folder.clone(), files }, faults }
    }
}

fn compile_folder(folder: &Path) -> Result<(Catalog, Compiled)> {
    objective::compile_folder(folder).with_context(|| unreadable(folder))
}

fn folder_digest(folder: &Path) -> FolderDigest {
    let mut digest = xxhash_rust::xxh3::Xxh3Default::new();
    for found in yaml_files(folder) {
        let path = found.unwrap_or_else(|error| error.path().unwrap_or(folder).to_owned());
        (path.as_os_str(), stamp(&path)).hash(&mut digest);
    }
    digest.finish()
}
