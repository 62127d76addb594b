//! The data folder. One thread writes to it, so a disk that fails or hangs holds up nothing else.

mod database;
pub mod history;
mod migrations;
mod records;

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak, mpsc};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::sync::watch;

pub use records::{Changes, RecordKind, Records};

use crate::lock;
use database::{Database, DatabaseError};
use history::{History, Retention};
use records::RecordAddress;

/// How long a commit is waited for. After that, people are told without it.
const COMMIT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Store {
    journal: Arc<Mutex<Journal>>,
    wake: mpsc::SyncSender<()>,
    /// The last generation that the writer has tried to write.
    attempted: watch::Receiver<u64>,
    folder: PathBuf,
    pub history: History,
}

/// What the database should hold. A write that fails leaves it to the next.
#[derive(Default)]
struct Journal {
    records: Records,
    unwritten: BTreeSet<RecordAddress>,
    generation: u64,
    trouble: Option<String>,
    is_hanging: bool,
    has_started_over: bool,
}

impl Journal {
    fn apply(&mut self, changes: Changes) {
        for (address, value) in changes.0 {
            self.records.set(address.clone(), value);
            self.unwritten.insert(address);
        }
    }
}

impl Store {
    /// `read` makes sense of what was saved. Where it can't, the database counts as damaged.
    pub fn open<T>(folder: &Path, retention: Retention, read: impl Fn(&Records) -> Result<T>) -> Result<(Self, T)> {
        let claim = claim(folder).with_context(|| format!("can't use the data folder {}", folder.display()))?;
        let loaded = Database::load(folder).and_then(|(database, records, migrated)| {
            let mut journal = Journal { records, ..Journal::default() };
            journal.apply(migrated);
            let saved = read(&journal.records).map_err(DatabaseError::damage)?;
            Ok((Some(database), journal, saved))
        });
        let (database, journal, saved) = match loaded {
            Ok(loaded) => loaded,
            Err(DatabaseError::Damaged(why)) => {
                database::set_aside(folder, &why)?;
                (None, Journal::default(), read(&Records::default())?)
            }
            Err(DatabaseError::Unwritable(why)) => {
                (None, Journal { trouble: Some(why), ..Journal::default() }, read(&Records::default())?)
            }
            Err(DatabaseError::Other(why)) => bail!("can't open the database in {}: {why}", folder.display()),
        };
        let journal = Arc::new(Mutex::new(journal));
        let (wake, woken) = mpsc::sync_channel(1);
        let (report, attempted) = watch::channel(0);
        let mut writer =
            DatabaseWriter { folder: folder.to_owned(), database, journal: Arc::downgrade(&journal), _claim: claim };
        std::thread::Builder::new().name("store".into()).spawn(move || {
            for generation in woken.iter().map_while(|()| writer.write()) {
                report.send_replace(generation);
            }
        })?;
        Ok((
            Self { journal, wake, attempted, folder: folder.to_owned(), history: History::open(folder, retention)? },
            saved,
        ))
    }

    /// Has the changes written soon: all of them or none, and never before earlier ones.
    pub fn submit(&self, changes: Changes) -> u64 {
        let mut journal = lock(&self.journal);
        journal.apply(changes);
        journal.generation += 1;
        // If the channel is full, the writer has been woken already.
        let _ = self.wake.try_send(());
        journal.generation
    }

    /// Returns once the changes are on disk, or writing them has failed or hangs.
    pub async fn commit(&self, changes: Changes) {
        let generation = self.submit(changes);
        let mut attempted = self.attempted.clone();
        if lock(&self.journal).is_hanging {
            return;
        }
        if tokio::time::timeout(COMMIT_TIMEOUT, attempted.wait_for(|done| *done >= generation)).await.is_err() {
            let mut journal = lock(&self.journal);
            journal.is_hanging = true;
            journal.trouble = Some("the disk does not answer".into());
        }
    }

    /// Whether the database has been lost since the last call, and the engine's snapshot with it.
    pub fn has_started_over(&self) -> bool {
        std::mem::take(&mut lock(&self.journal).has_started_over)
    }

    /// Why the last changes are not on disk.
    pub fn trouble(&self) -> Option<String> {
        lock(&self.journal).trouble.clone()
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
    journal: Weak<Mutex<Journal>>,
    _claim: File,
}

impl DatabaseWriter {
    /// Returns the generation that it has tried to write, or `None` once the store is gone.
    fn write(&mut self) -> Option<u64> {
        let shared = self.journal.upgrade()?;
        // Somebody has cleaned the folder away, and writes to the open file would be lost.
        let is_gone = self.database.take_if(|_| !database::exists(&self.folder)).is_some();
        if self.database.is_none()
            && let Ok(claim) = claim(&self.folder)
        {
            self._claim = claim;
        }
        let (generation, changes) = {
            let journal = &mut *lock(&shared);
            if is_gone {
                journal.unwritten.extend(journal.records.addresses());
            }
            let unwritten = std::mem::take(&mut journal.unwritten);
            (journal.generation, journal.records.changes_at(unwritten))
        };
        let outcome = match &mut self.database {
            Some(database) => database.write(&changes),
            None => Database::open(&self.folder).and_then(|database| self.database.insert(database).write(&changes)),
        };
        let is_damaged = matches!(outcome, Err(DatabaseError::Damaged(_)));
        if let Err(DatabaseError::Damaged(why)) = &outcome {
            self.database = None;
            database::set_aside(&self.folder, why).unwrap_or_else(|error| tracing::error!("{error:#}"));
        }
        let mut guard = lock(&shared);
        let journal = &mut *guard;
        if outcome.is_err() {
            journal.unwritten.extend(changes.0.into_iter().map(|(address, _)| address));
        }
        if is_damaged {
            journal.unwritten.extend(journal.records.addresses());
        }
        journal.has_started_over |= is_gone || is_damaged;
        journal.records.release_written(&journal.unwritten);
        journal.trouble = outcome.err().map(|failure| failure.to_string());
        journal.is_hanging = false;
        Some(generation)
    }
}
