//! Keeping up with the requirements folder. Only a readable file can end what is monitored.
//!
//! The folder is polled, because change events don't cross swapped links or network file systems.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio::sync::Notify;
use tokio::task::block_in_place;

use crate::notify::{Fault, FaultKind};
use crate::objective::{self, Compiled, Model};
use crate::requirement::{Catalog, Key, RequirementFile, yaml_files};
use crate::server::shared::requirements::{LastGood, Loaded, model_in};
use crate::server::shared::{EvaluatorCommand, Monitor};

const POLL_EVERY: Duration = Duration::from_secs(1);
/// A slow poll is followed by a pause this many times its length, up to three times the usual one.
const POLL_SPACING: u32 = 200;
/// A change is read once the folder has stood still for one poll, or after this many.
const MAX_UNSETTLED_POLLS: u32 = 3;

pub fn check_readable(folder: &Path) -> Result<()> {
    let listed = if folder.is_file() { Ok(()) } else { folder.read_dir().map(drop) };
    listed.with_context(|| unreadable(folder))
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
    /// What could not be read may become readable without a change to its digest.
    has_unreadable: bool,
    adjust: fn(&mut Model),
}

impl Watcher {
    /// A folder that can't be read is an error, unless it is the one that was monitored before.
    pub fn start(folder: &Path, mut last_good: LastGood, adjust: fn(&mut Model)) -> Result<(Self, Loaded)> {
        let absolute = std::path::absolute(folder)?.to_string_lossy().into_owned();
        let digest = folder_digest(folder);
        let read = compile_folder(folder);
        if last_good.folder != absolute || last_good.files.is_empty() {
            match read {
                Err(error) => return Err(error),
                Ok((ref catalog, _)) if catalog.files.is_empty() => {
                    tracing::warn!("{} holds nothing to monitor", folder.display());
                    last_good.files.clear();
                }
                Ok(_) => {}
            }
            last_good.folder = absolute;
        }
        let mut watcher = Self { folder: folder.to_owned(), last_good, loaded: digest, has_unreadable: false, adjust };
        let loaded = watcher.load(read);
        watcher.keep(&loaded);
        Ok((watcher, loaded))
    }

    pub async fn run(mut self, monitor: Arc<Monitor>, reread: Arc<Notify>) {
        let mut previous = self.loaded;
        let mut unsettled = 0;
        let mut polls = 0_u64;
        let mut took = Duration::ZERO;
        loop {
            let pause =
                if unsettled == 0 { (took * POLL_SPACING).clamp(POLL_EVERY, POLL_EVERY * 3) } else { POLL_EVERY };
            let is_asked = tokio::time::timeout(pause, reread.notified()).await.is_ok();
            let began = Instant::now();
            let present = block_in_place(|| folder_digest(&self.folder));
            took = began.elapsed();
            unsettled = if present == self.loaded { 0 } else { unsettled + 1 };
            polls += 1;
            let has_changed = unsettled > 0 && (present == previous || unsettled >= MAX_UNSETTLED_POLLS);
            if is_asked || has_changed || (self.has_unreadable && unsettled == 0 && polls.is_multiple_of(30)) {
                let loaded = block_in_place(|| self.load(compile_folder(&self.folder)));
                let after = block_in_place(|| folder_digest(&self.folder));
                // What was read during a swap may be half of each version.
                if after == present {
                    self.keep(&loaded);
                    self.loaded = after;
                    monitor.command(EvaluatorCommand::Reload(Box::new(loaded)));
                }
            }
            previous = present;
        }
    }

    fn keep(&mut self, loaded: &Loaded) {
        self.last_good = loaded.last_good.clone();
        self.has_unreadable = loaded.compiled.errors().any(|finding| finding.code == "unreadable");
    }

    fn load(&self, read: Result<(Catalog, Compiled)>) -> Loaded {
        let why = match read {
            Ok((catalog, compiled)) => {
                let loaded = self.merge(&catalog, compiled);
                let is_accounted_for = |key: &Key| catalog.find(key).is_some();
                let before = &self.last_good.files;
                if !loaded.compiled.models.is_empty() || before.is_empty() || before.keys().any(is_accounted_for) {
                    return loaded;
                }
                format!(
                    "the requirements folder {} is empty, or holds nothing to monitor any more",
                    self.folder.display()
                )
            }
            Err(error) => format!("{error:#}"),
        };
        let mut compiled = Compiled::default();
        for model in self.last_good.models(self.adjust) {
            compiled.add(model);
        }
        let fault = Fault::new(
            FaultKind::FolderMissing,
            self.folder.display(),
            format!("{why}; what it last held is still monitored"),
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
            let fault = |message| Fault::new(FaultKind::FileInvalid, file.path.display(), message);
            if let Some(model) = kept.first() {
                let error = error.unwrap_or_else(|| format!("{} no longer holds a requirement", file.path.display()));
                faults.push(fault(format!("{} is monitored as it last was valid: {error}", model.key)).about(model));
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
        let details = path.metadata().ok().map(|it| (identity(&path, &it), it.modified().ok(), it.len()));
        (path.as_os_str(), details).hash(&mut digest);
    }
    digest.finish()
}

/// What changes when a link is swapped for one to a file of the same time and size. The number of a
/// deleted file can be given to the next, but not with the same time of change.
#[cfg(unix)]
fn identity(_: &Path, metadata: &std::fs::Metadata) -> impl Hash + use<> {
    use std::os::unix::fs::MetadataExt;
    (metadata.dev(), metadata.ino(), metadata.ctime(), metadata.ctime_nsec())
}

#[cfg(not(unix))]
fn identity(path: &Path, _: &std::fs::Metadata) -> impl Hash + use<> {
    path.canonicalize().ok()
}
