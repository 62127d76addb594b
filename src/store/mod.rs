//! The data folder. One thread writes to it, so a disk that fails or hangs holds up nothing else.

pub mod backup;
mod checkpoints;
mod database;
pub mod history;
mod journal;
mod migrations;
mod records;

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak, mpsc};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use tokio::sync::watch;

pub use checkpoints::Checkpoints;
pub use journal::{Journal, Receipt};
pub use records::{Changes, RecordKind};

use crate::lock;
use database::{Database, DatabaseError};
use history::{History, Retention};
use records::Records;

/// How long the disk is waited for. After that, the monitor goes on without it.
const DISK_TIMEOUT: Duration = Duration::from_secs(5);
const NO_ANSWER: &str = "the disk does not answer";

#[derive(Clone)]
pub struct Store {
    state: Arc<Mutex<StoreState>>,
    wake: mpsc::SyncSender<()>,
    /// The last submission that the writer has tried to write.
    attempted: watch::Receiver<u64>,
    folder: PathBuf,
    pub journal: Journal,
    pub history: History,
}

#[derive(Default)]
struct StoreState {
    records: Records,
    submissions: u64,
    trouble: Option<String>,
    is_hanging: bool,
    has_started_over: bool,
}

impl Store {
    pub fn open(folder: &Path, retention: Retention) -> Result<Self> {
        let claim = claim(folder).with_context(|| format!("can't use the data folder {}", folder.display()))?;
        let mut state = StoreState::default();
        let database = match Database::load(folder, &mut state.records) {
            Ok(database) => Some(database),
            Err(DatabaseError::Damaged(why)) => {
                database::set_aside(folder, &why)?;
                state.records.note_all_unwritten();
                state.has_started_over = true;
                None
            }
            Err(DatabaseError::Unwritable(why)) => {
                state.trouble = Some(why);
                None
            }
            Err(DatabaseError::Other(why)) => bail!("can't open the database in {}: {why}", folder.display()),
        };
        let state = Arc::new(Mutex::new(state));
        let (wake, woken) = mpsc::sync_channel(1);
        let (report, attempted) = watch::channel(0);
        let mut writer =
            DatabaseWriter { folder: folder.to_owned(), database, state: Arc::downgrade(&state), _claim: claim };
        std::thread::Builder::new().name("store".into()).spawn(move || {
            for submission in woken.iter().map_while(|()| writer.write()) {
                report.send_replace(submission);
            }
        })?;
        let (journal, history) = (Journal::open(folder)?, History::open(folder, retention)?);
        Ok(Self { state, wake, attempted, folder: folder.to_owned(), journal, history })
    }

    /// By key. A record that can't be read is dropped.
    pub fn all<T: DeserializeOwned>(&self, kind: RecordKind) -> BTreeMap<String, T> {
        lock(&self.state).records.all(kind)
    }

    pub fn only<T: DeserializeOwned + Default>(&self, kind: RecordKind) -> T {
        self.all(kind).into_values().next().unwrap_or_default()
    }

    /// Once all has been read, and before anything is written: keeps the evidence if something could not be.
    pub fn note_unreadable(&self, mut unreadable: Vec<String>) {
        unreadable.append(&mut lock(&self.state).records.unreadable);
        if !unreadable.is_empty() {
            database::keep_copy(&self.folder, &unreadable);
        }
    }

    /// Has the changes written soon: all of them or none, and never before earlier ones. Only a checkpoint may be overtaken.
    pub fn submit(&self, changes: Changes) -> u64 {
        let mut state = lock(&self.state);
        state.records.apply(changes);
        state.submissions += 1;
        // If the channel is full, the writer has been woken already.
        let _ = self.wake.try_send(());
        state.submissions
    }

    /// Returns once the changes are on disk, or writing them has failed or hangs.
    pub async fn commit(&self, changes: Changes) {
        let submission = self.submit(changes);
        let mut attempted = self.attempted.clone();
        if lock(&self.state).is_hanging {
            return;
        }
        if tokio::time::timeout(DISK_TIMEOUT, attempted.wait_for(|done| *done >= submission)).await.is_err() {
            let mut state = lock(&self.state);
            state.is_hanging = true;
            state.trouble = Some(NO_ANSWER.into());
        }
    }

    /// Whether the database has been lost since the last call, and the engine's checkpoints with it.
    pub fn has_started_over(&self) -> bool {
        std::mem::take(&mut lock(&self.state).has_started_over)
    }

    /// Whether all that has been committed is on disk.
    pub fn is_written(&self) -> bool {
        lock(&self.state).trouble.is_none()
    }

    /// Why the last changes are not on disk.
    pub fn trouble(&self) -> Option<String> {
        let trouble = lock(&self.state).trouble.clone();
        trouble.or_else(|| self.journal.trouble())
    }

    /// The damaged databases that are still in the folder.
    pub fn set_aside(&self) -> Vec<PathBuf> {
        database::those_set_aside(&self.folder)
    }
}

/// The system releases the lock when the process ends, however it ends.
fn claim(folder: &Path) -> Result<File> {
    if !folder.exists() {
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(folder)?;
        // It holds label values, and by default lies in a repository. A full disk is reported later.
        let _ = fs::write(folder.join(".gitignore"), "*\n");
    }
    let file = File::options().create(true).append(true).open(folder.join("lock"))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => bail!("another homeostat is using it; give each its own --data"),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}

struct DatabaseWriter {
    folder: PathBuf,
    database: Option<Database>,
    state: Weak<Mutex<StoreState>>,
    _claim: File,
}

impl DatabaseWriter {
    /// Returns the submission that it has tried to write, or `None` once the store is gone.
    fn write(&mut self) -> Option<u64> {
        let shared = self.state.upgrade()?;
        // Somebody has cleaned the folder away, and writes to the open file would be lost.
        let is_gone = self.database.take_if(|_| !database::exists(&self.folder)).is_some();
        if self.database.is_none()
            && let Ok(claim) = claim(&self.folder)
        {
            self._claim = claim;
        }
        let (submission, mut changes) = {
            let mut state = lock(&shared);
            if is_gone {
                state.records.note_all_unwritten();
            }
            (state.submissions, state.records.take_unwritten())
        };
        let outcome = match &mut self.database {
            Some(database) => database.write(&changes, false),
            None => Database::open(&self.folder).and_then(|it| self.database.insert(it).write(&changes, false)),
        };
        let is_damaged = matches!(outcome, Err(DatabaseError::Damaged(_)));
        match &outcome {
            Ok(()) => changes = Changes::default(),
            Err(DatabaseError::Damaged(why)) => {
                self.database = None;
                database::set_aside(&self.folder, why).unwrap_or_else(|error| tracing::error!("{error:#}"));
            }
            Err(_) => self.write_into_reserve(&mut changes),
        }
        let mut state = lock(&shared);
        state.records.note_unwritten(changes);
        if is_damaged {
            state.records.note_all_unwritten();
        }
        state.has_started_over |= is_gone || is_damaged;
        state.records.release_written_parts();
        state.trouble = outcome.err().map(|failure| failure.to_string());
        state.is_hanging = false;
        Some(submission)
    }

    /// An alert that paged and was not saved would never end. Leaves in `changes` what is still unwritten.
    fn write_into_reserve(&mut self, changes: &mut Changes) {
        let Some(database) = self.database.as_mut().filter(|it| it.is_migrated()) else { return };
        let mut small = Changes(changes.0.extract_if(.., |(address, _)| !RecordKind::Engine.holds(address)).collect());
        if small.is_empty() || database.write(&small, true).is_err() {
            changes.0.append(&mut small.0);
        }
    }
}
