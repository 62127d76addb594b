//! A copy of the data folder as a tar file, which is whole even while a monitor runs.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, OpenFlags};
use tempfile::NamedTempFile;

use super::{database, history, journal};

/// The monitor can carry on from it as it does after a crash.
pub fn write(folder: &Path, target: &Path) -> Result<()> {
    ensure!(database::exists(folder), "{} holds no database; name the data folder with --data", folder.display());
    let beside = std::path::absolute(target)?.with_file_name("");
    let draft = || NamedTempFile::new_in(&beside).with_context(|| format!("can't write to {}", beside.display()));
    let mut archive = tar::Builder::new(draft()?);
    // A journal that is open stays readable when a later checkpoint removes it.
    let mut journals = open_journals(folder);
    for name in [database::NAME, history::NAME].into_iter().filter(|name| folder.join(name).exists()) {
        let copy = draft()?;
        copy_database(&folder.join(name), copy.path()).with_context(|| format!("can't copy {name}"))?;
        journals.append(&mut open_journals(folder));
        append(&mut archive, name, copy.as_file())?;
    }
    for (name, file) in &journals {
        append(&mut archive, name, file)?;
    }
    let whole = archive.into_inner()?;
    whole.as_file().sync_all()?;
    whole.persist(target).map(drop).with_context(|| format!("can't write {}", target.display()))
}

fn open_journals(folder: &Path) -> BTreeMap<String, File> {
    let names = journal::generations(folder).into_iter().map(journal::name);
    names.filter_map(|name| File::open(folder.join(&name)).ok().map(|file| (name, file))).collect()
}

fn copy_database(source: &Path, copy: &Path) -> Result<()> {
    // A crash leaves a transaction to roll back, which a reader can't do.
    let connection = Connection::open_with_flags(source, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    connection.execute("VACUUM INTO ?", [copy.to_str().context("the path is not UTF-8")?])?;
    Ok(())
}

/// Takes the file as long as it is now, since it may be growing.
fn append(archive: &mut tar::Builder<NamedTempFile>, name: &str, file: &File) -> Result<()> {
    let metadata = file.metadata()?;
    let mut header = tar::Header::new_gnu();
    header.set_metadata(&metadata);
    Ok(archive.append_data(&mut header, name, file.take(metadata.len()))?)
}
