//! The SQLite file: its format, and what to do when it is damaged.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use rusqlite::{Connection, ErrorCode};

use super::records::Pieces;
use super::{Changes, Records};

const NAME: &str = "homeostat.db";
const SET_ASIDE: &str = "damaged-";

/// Each takes the format from one version to the next, so their number is the present version.
/// Never change one that has been released.
const MIGRATIONS: [fn(&Connection) -> rusqlite::Result<()>; 4] = [
    |database| {
        database.execute_batch(
            "CREATE TABLE records (kind TEXT NOT NULL, key TEXT NOT NULL, value BLOB NOT NULL, PRIMARY KEY (kind, key))",
        )
    },
    // Format 2 leaves the field names out of the engine's memory. MessagePack reads either.
    |_| Ok(()),
    // Format 3 packs buckets as bytes. `KeptBuckets` reads either.
    |_| Ok(()),
    // Format 4 adds budgets and evidence, which are empty where they are absent.
    |_| Ok(()),
];

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Damaged(String),
    /// There is no database yet, and none can be made now.
    #[error("{0}")]
    Unwritable(String),
    #[error("{0}")]
    Other(String),
}

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown) | None => {
                Self::Damaged(error.to_string())
            }
            Some(_) => Self::Other(error.to_string()),
        }
    }
}

pub struct Database(Connection);

impl Database {
    pub fn open(folder: &Path) -> Result<Self, Failure> {
        let mut connection = Connection::open(folder.join(NAME))?;
        // Records are read only at the start, so pages need little cache.
        connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA cache_size = -256")?;
        let version = connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? as usize;
        if version > MIGRATIONS.len() {
            let known = MIGRATIONS.len();
            return Err(Failure::Other(format!(
                "a later homeostat wrote it in format {version}, and this one reads up to {known}"
            )));
        }
        let verdict: String = connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
        if verdict != "ok" {
            return Err(Failure::Damaged(verdict));
        }
        let mut migrate = || {
            // SQLite would drop a damaged write-ahead log without a word, and its commits with it.
            connection.execute_batch("PRAGMA journal_mode = TRUNCATE")?;
            for (done, migration) in (0_u32..).zip(MIGRATIONS).skip(version) {
                let transaction = connection.transaction()?;
                migration(&transaction)?;
                transaction.pragma_update(None, "user_version", done + 1)?;
                transaction.commit()?;
            }
            Ok(())
        };
        match migrate().map_err(|error: rusqlite::Error| error.into()) {
            Err(Failure::Other(why)) if version == 0 => {
                drop((connection, fs::remove_file(folder.join(NAME))));
                Err(Failure::Unwritable(why))
            }
            outcome => outcome.map(|()| Self(connection)),
        }
    }

    pub fn load<T>(folder: &Path, read: impl Fn(&Records) -> anyhow::Result<T>) -> Result<(Self, Records, T), Failure> {
        if folder.join(NAME).metadata().is_ok_and(|file| file.len() == 0) {
            return Err(Failure::Damaged("it is empty".into()));
        }
        let (database, mut records) = (Self::open(folder)?, Records::default());
        let mut select = database.0.prepare("SELECT kind, key, value FROM records")?;
        for row in select.query_map([], |row| Ok(((row.get(0)?, row.get(1)?), row.get::<_, Vec<u8>>(2)?)))? {
            let (address, value) = row?;
            records.set(address, Some(Pieces(vec![value]).into()));
        }
        drop(select);
        let saved = read(&records).map_err(|error| Failure::Damaged(format!("{error:#}")))?;

        Ok((database, records, saved))
    }

    pub fn write(&mut self, changes: &Changes) -> Result<(), Failure> {
        let transaction = self.0.transaction()?;
        for ((kind, key), value) in &changes.0 {
            let Some(value) = value else {
                transaction.prepare_cached("DELETE FROM records WHERE kind = ? AND key = ?")?.execute((kind, key))?;
                continue;
            };
            // Given as a parameter, the value would be copied twice.
            let mut insert = transaction.prepare_cached("INSERT OR REPLACE INTO records VALUES (?, ?, zeroblob(?))")?;
            let row = insert.insert((kind, key, value.0.iter().map(Vec::len).sum::<usize>() as i64))?;
            let mut blob = transaction.blob_open("main", "records", "value", row, false)?;
            value.0.iter().try_fold(0, |start, piece| blob.write_at(piece, start).map(|()| start + piece.len()))?;
            blob.close()?;
        }
        Ok(transaction.commit()?)
    }
}

pub fn exists(folder: &Path) -> bool {
    folder.join(NAME).exists()
}

/// The journal goes first, so that a crash can't leave it to a new database.
pub fn set_aside(folder: &Path, why: &str) -> anyhow::Result<()> {
    let name = format!("{SET_ASIDE}{}.db", crate::clock::now().timestamp().strftime("%Y%m%dT%H%M%S%.3fZ"));
    tracing::error!(kept_as = name, "the database is damaged, and a new one is started: {}", why.escape_debug());
    for suffix in ["-journal", ""] {
        let path = folder.join(format!("{NAME}{suffix}"));
        if path.exists() {
            fs::rename(&path, folder.join(format!("{name}{suffix}")))
                .with_context(|| format!("can't set {} aside", path.display()))?;
        }
    }
    Ok(())
}

pub fn those_set_aside(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let is_set_aside = |name: &str| name.starts_with(SET_ASIDE) && name.ends_with(".db");
    entries.filter(|entry| entry.file_name().to_str().is_some_and(is_set_aside)).map(|entry| entry.path()).collect()
}
