//! Files that people also edit: noticing a change, and writing without tearing or overwriting one.

use std::fs::{self, File};
use std::hash::{Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

pub const DRAFT_PREFIX: &str = ".homeostat-draft-";

/// A file's next text, on disk in a hidden file beside it. Dropping it changes nothing.
pub struct Draft {
    file: NamedTempFile,
    target: PathBuf,
    /// What the target must still hold. `None` if it must not exist.
    old: Option<Vec<u8>>,
}

impl Draft {
    pub fn new_file(path: &Path, text: &str) -> io::Result<Self> {
        fs::create_dir_all(folder_of(path))?;
        Self::beside(path.to_owned(), text, None)
    }

    /// A link stays a link, and the file keeps its permissions.
    pub fn replacing(path: &Path, old: &[u8], text: &str) -> io::Result<Self> {
        let draft = Self::beside(path.canonicalize()?, text, Some(old.to_vec()))?;
        draft.file.as_file().set_permissions(draft.target.metadata()?.permissions())?;
        Ok(draft)
    }

    /// A new file that takes over from `original`, with its permissions.
    pub fn moving(original: &Path, path: &Path, text: &str) -> io::Result<Self> {
        let draft = Self::new_file(path, text)?;
        draft.file.as_file().set_permissions(original.metadata()?.permissions())?;
        Ok(draft)
    }

    /// For a file that is generated, whatever it holds now.
    pub fn over(path: &Path, text: &str) -> io::Result<Self> {
        if path.exists() { Self::replacing(path, &fs::read(path)?, text) } else { Self::new_file(path, text) }
    }

    fn beside(target: PathBuf, text: &str, old: Option<Vec<u8>>) -> io::Result<Self> {
        // Opened like any new file, so that the umask decides who may read it.
        let mut file =
            tempfile::Builder::new().prefix(DRAFT_PREFIX).make_in(folder_of(&target), |path| File::create_new(path))?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        Ok(Self { file, target, old })
    }

    /// Fails if somebody has saved the target since it was read.
    pub fn check(&self) -> io::Result<()> {
        match &self.old {
            Some(old) if fs::read(&self.target)? != *old => Err(io::Error::other("it was being edited")),
            None if self.target.exists() => Err(io::ErrorKind::AlreadyExists.into()),
            _ => Ok(()),
        }
    }

    pub fn put_in_place(self) -> io::Result<()> {
        self.check()?;
        match self.old {
            Some(_) => self.file.persist(&self.target)?,
            None => self.file.persist_noclobber(&self.target)?,
        };
        // This makes the rename outlast a power cut. Not every system can, and the file is in place either way.
        let _ = File::open(folder_of(&self.target)).and_then(|folder| folder.sync_all());
        Ok(())
    }
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Keeps other commands and monitors from writing to a folder until the result is dropped. Where the
/// file system has no such lock, two that race pick the same name, and only one can create it.
pub fn take_turn(folder: &Path) -> Option<File> {
    File::open(folder).ok().filter(|folder| folder.lock().is_ok())
}

/// A digest of a file's or folder's identity, time and size. Links are followed.
pub fn stamp(path: &Path) -> u64 {
    let mut digest = xxhash_rust::xxh3::Xxh3Default::new();
    path.metadata().ok().map(|it| (identity(path, &it), it.modified().ok(), it.len())).hash(&mut digest);
    digest.finish()
}

/// What changes when a link is swapped for one to a file of the same time and size. The number of a
/// deleted file can be given to the next, but not with the same time of change.
#[cfg(unix)]
fn identity(_: &Path, metadata: &fs::Metadata) -> impl Hash + use<> {
    use std::os::unix::fs::MetadataExt;
    (metadata.dev(), metadata.ino(), metadata.ctime(), metadata.ctime_nsec())
}

#[cfg(not(unix))]
fn identity(path: &Path, _: &fs::Metadata) -> impl Hash + use<> {
    path.canonicalize().ok()
}
