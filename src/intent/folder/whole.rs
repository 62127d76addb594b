//! Every intent of a folder, read whole, as commands need them.

use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::intent::Stored;
use crate::requirement::yaml_files;

pub struct Folder {
    root: PathBuf,
    files: Vec<Stored>,
}

impl Folder {
    /// One that does not exist holds nothing.
    pub fn read(root: PathBuf) -> Self {
        Self { files: yaml_files(&root).flatten().map(|path| Stored::read(&path, None)).collect(), root }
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

    pub fn all(&self) -> impl Iterator<Item = &Stored> {
        self.files.iter()
    }
}
