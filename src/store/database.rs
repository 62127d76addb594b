//! The SQLite file: its format, and what to do when it is damaged.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use rusqlite::{Connection, ErrorCode};

use super::migrations::{self, FIRST_RELEASED, PRESENT};
use super::records::Pieces;
use super::{Changes, Records};

const NAME: &str = "homeostat.db";
const SET_ASIDE: &str = "damaged-";

const SCHEMA: &str =
    "CREATE TABLE records (kind TEXT NOT NULL, key TEXT NOT NULL, value BLOB NOT NULL, PRIMARY KEY (kind, key))";

#[derive(Debug, thiserror::Error)]
pub enum DatabaseError {
    #[error("{0}")]
    Damaged(String),
    /// There is no database yet, and none can be made now.
    #[error("{0}")]
    Unwritable(String),
    #[error("{0}")]
    Other(String),
}

impl DatabaseError {
    pub fn damage(error: anyhow::Error) -> Self {
        Self::Damaged(format!("{error:#}"))
    }
}

impl From<rusqlite::Error> for DatabaseError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown) | None => {
                Self::Damaged(error.to_string())
            }
            Some(_) => Self::Other(error.to_string()),
        }
    }
}

pub struct Database {
    connection: Connection,
    /// That of its records. The next write makes it the present one.
    format: u32,
}

impl Database {
    pub fn open(folder: &Path) -> Result<Self, DatabaseError> {
        let connection = Connection::open(folder.join(NAME))?;
        // Records are read only at the start, so pages need little cache.
        connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA cache_size = -256")?;
        let format = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        if format > PRESENT {
            return Err(DatabaseError::Other(format!(
                "a later homeostat wrote it in format {format}, and this one reads up to {PRESENT}"
            )));
        }
        if (1..FIRST_RELEASED).contains(&format) {
            return Err(DatabaseError::Other(format!(
                "it is in format {format}, which was never released; move it away"
            )));
        }
        let verdict: String = connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
        if verdict != "ok" {
            return Err(DatabaseError::Damaged(verdict));
        }
        // SQLite would drop a damaged write-ahead log without a word, and its commits with it.
        let mut setup = "PRAGMA journal_mode = TRUNCATE;".to_owned();
        if format == 0 {
            setup += &format!("BEGIN; {SCHEMA}; PRAGMA user_version = {PRESENT}; COMMIT");
        }
        match connection.execute_batch(&setup).map_err(DatabaseError::from) {
            Err(DatabaseError::Other(why)) if format == 0 => {
                drop((connection, fs::remove_file(folder.join(NAME))));
                Err(DatabaseError::Unwritable(why))
            }
            outcome => outcome.map(|()| Self { connection, format: if format == 0 { PRESENT } else { format } }),
        }
    }

    /// A migration's changes are returned, not written, so that a full disk keeps no monitor from starting.
    pub fn load(folder: &Path) -> Result<(Self, Records, Changes), DatabaseError> {
        if folder.join(NAME).metadata().is_ok_and(|file| file.len() == 0) {
            return Err(DatabaseError::Damaged("it is empty".into()));
        }
        let database = Self::open(folder)?;
        let mut records = Records::default();
        let mut select = database.connection.prepare("SELECT kind, key, value FROM records")?;
        for row in select.query_map([], |row| Ok(((row.get(0)?, row.get(1)?), row.get::<_, Vec<u8>>(2)?)))? {
            let (address, value) = row?;
            records.set(address, Some(Pieces(vec![value]).into()));
        }
        drop(select);
        let migrated = migrations::upgrade(database.format, &records).map_err(DatabaseError::damage)?;
        Ok((database, records, migrated))
    }

    pub fn write(&mut self, changes: &Changes) -> Result<(), DatabaseError> {
        let transaction = self.connection.transaction()?;
        if self.format != PRESENT {
            transaction.pragma_update(None, "user_version", PRESENT)?;
        }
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
        transaction.commit()?;
        self.format = PRESENT;
        Ok(())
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
