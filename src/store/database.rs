//! The SQLite file: its format, and what to do when it is damaged.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use rusqlite::{Connection, ErrorCode};

use super::migrations::{self, FIRST_RELEASED, PRESENT};
use super::records::{Changes, Records};

pub const NAME: &str = "homeostat.db";
const SET_ASIDE: &str = "damaged-";

/// Room that is held in the file, and in its rollback journal, so that alerts can be saved on a full disk.
const RESERVE_BYTES: u32 = 1 << 20;
const ROLLBACK_BYTES: usize = 256 << 10;
const SMALLEST_PAGE: u64 = 512;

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
    has_reserve: bool,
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
        // SQLite would drop a damaged write-ahead log without a word, and its commits with it.
        let mut setup = format!("PRAGMA journal_mode = PERSIST; PRAGMA journal_size_limit = {ROLLBACK_BYTES};");
        let _reported_by_the_first_write = fs::write(folder.join(format!("{NAME}-journal")), vec![0; ROLLBACK_BYTES]);
        if format == 0 {
            setup += &format!("BEGIN; {SCHEMA}; PRAGMA user_version = {PRESENT}; COMMIT");
        }
        match connection.execute_batch(&setup).map_err(DatabaseError::from) {
            Err(DatabaseError::Other(why)) if format == 0 => {
                drop((connection, fs::remove_file(folder.join(NAME))));
                Err(DatabaseError::Unwritable(why))
            }
            outcome => outcome.map(|()| Self {
                connection,
                format: if format == 0 { PRESENT } else { format },
                has_reserve: false,
            }),
        }
    }

    /// Fills `records` as far as it can, even where it fails. A migration's changes are left unwritten, so that
    /// a full disk keeps no monitor from starting.
    pub fn load(folder: &Path, records: &mut Records) -> Result<Self, DatabaseError> {
        if folder.join(NAME).metadata().is_ok_and(|file| file.len() < SMALLEST_PAGE) {
            return Err(DatabaseError::Damaged("it is cut short".into()));
        }
        let database = Self::open(folder)?;
        let outcome = database.read(records);
        migrations::upgrade(database.format, records);
        outcome.map(|()| database)
    }

    fn read(&self, records: &mut Records) -> Result<(), DatabaseError> {
        let mut select = self.connection.prepare("SELECT kind, key, value FROM records WHERE kind != 'reserve'")?;
        for row in select.query_map([], |row| Ok(((row.get(0)?, row.get(1)?), row.get(2)?)))? {
            let (address, value) = row?;
            records.load(address, value);
        }
        let verdict: String = self.connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
        if verdict == "ok" { Ok(()) } else { Err(DatabaseError::Damaged(verdict)) }
    }

    pub fn is_migrated(&self) -> bool {
        self.format == PRESENT
    }

    pub fn write(&mut self, changes: &Changes, may_use_reserve: bool) -> Result<(), DatabaseError> {
        let transaction = self.connection.transaction()?;
        if self.format != PRESENT {
            transaction.pragma_update(None, "user_version", PRESENT)?;
        }
        let mut delete = transaction.prepare_cached("DELETE FROM records WHERE kind = ? AND key = ?")?;
        let mut insert = transaction.prepare_cached("INSERT OR REPLACE INTO records VALUES (?, ?, ?)")?;
        if may_use_reserve {
            delete.execute(("reserve", ""))?;
        } else if !self.has_reserve {
            transaction
                .execute("INSERT OR IGNORE INTO records VALUES ('reserve', '', zeroblob(?))", [RESERVE_BYTES])?;
        }
        // A page that is freed and filled in one transaction is written twice.
        for ((kind, key), value) in &changes.0 {
            value.as_ref().map(|value| insert.execute((kind, key, &**value))).transpose()?;
        }
        for ((kind, key), _) in changes.0.iter().filter(|(_, value)| value.is_none()) {
            delete.execute((kind, key))?;
        }
        drop((delete, insert));
        transaction.commit()?;
        (self.format, self.has_reserve) = (PRESENT, !may_use_reserve);
        Ok(())
    }
}

pub fn exists(folder: &Path) -> bool {
    folder.join(NAME).exists()
}

/// The journal goes first, so that a crash can't leave it to a new database.
pub fn set_aside(folder: &Path, why: &str) -> anyhow::Result<()> {
    let name = name_for_damaged();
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

/// For a database that is sound but for some records.
pub fn keep_copy(folder: &Path, unreadable: &[String]) {
    let name = name_for_damaged();
    tracing::error!(kept_as = name, ?unreadable, "some records are damaged, and are left out");
    if let Err(error) = fs::copy(folder.join(NAME), folder.join(name)) {
        tracing::error!(%error, "no copy of the damaged database can be kept");
    }
}

fn name_for_damaged() -> String {
    format!("{SET_ASIDE}{}.db", crate::clock::now().timestamp().strftime("%Y%m%dT%H%M%S%.3fZ"))
}

pub fn those_set_aside(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let is_set_aside = |name: &str| name.starts_with(SET_ASIDE) && name.ends_with(".db");
    entries.filter(|entry| entry.file_name().to_str().is_some_and(is_set_aside)).map(|entry| entry.path()).collect()
}
