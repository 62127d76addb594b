//! The files of an intents folder, with only what a reader keeps of each. There may be tens of thousands.

use std::path::{Path, PathBuf};

use crate::requirement::files::stamp;
use crate::requirement::folders_and_yaml_files;

pub struct Listed<T> {
    pub path: Box<Path>,
    stamp: u64,
    pub kept: T,
}

impl<T> Listed<T> {
    pub fn has_changed(&self) -> bool {
        stamp(&self.path) != self.stamp
    }
}

pub struct Listing<T> {
    root: PathBuf,
    folders: Vec<Listed<()>>,
    /// File times are coarse, so a folder's stamp is trusted only once it has been seen twice.
    are_folders_settled: bool,
    /// In the order of their paths.
    files: Vec<Listed<T>>,
}

impl<T> Listing<T> {
    pub fn new(root: PathBuf) -> Self {
        Self { root, folders: Vec::new(), are_folders_settled: false, files: Vec::new() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn files(&self) -> &[Listed<T>] {
        &self.files
    }

    /// Calls `read` for each file that is new or has changed, with what was kept of it.
    /// Returns what is kept no longer.
    pub fn refresh(&mut self, mut read: impl FnMut(&Path, Option<&T>) -> T) -> Vec<Listed<T>> {
        let folder = |path: PathBuf| Listed { stamp: stamp(&path), path: path.into(), kept: () };
        // The root is watched even while it does not exist.
        let mut folders = vec![folder(self.root.clone())];
        let files = Vec::with_capacity(self.files.len());
        let mut known = std::mem::replace(&mut self.files, files).into_iter().peekable();
        let mut dropped = Vec::new();
        for entry in folders_and_yaml_files(&self.root).flatten() {
            if entry.file_type().is_dir() {
                folders.extend((entry.depth() > 0).then(|| folder(entry.into_path())));
                continue;
            }
            let path = entry.path();
            let stamp = stamp(path);
            dropped.extend(std::iter::from_fn(|| known.next_if(|it| *it.path < *path)));
            match known.next_if(|it| *it.path == *path) {
                Some(same) if same.stamp == stamp => self.files.push(same),
                before => {
                    let kept = read(path, before.as_ref().map(|it| &it.kept));
                    self.files.push(Listed { path: path.into(), stamp, kept });
                    dropped.extend(before);
                }
            }
        }
        self.files.shrink_to_fit();
        self.are_folders_settled = folders.iter().map(|it| it.stamp).eq(self.folders.iter().map(|it| it.stamp));
        self.folders = folders;
        dropped.extend(known);
        dropped
    }

    /// Whether a file may have been added, moved, replaced or removed since the last refresh.
    pub fn have_folders_changed(&self) -> bool {
        !self.are_folders_settled || self.folders.iter().any(Listed::has_changed)
    }

    /// Makes the next refresh read a file again, even if it looks unchanged.
    pub fn distrust(&mut self, path: &Path) {
        if let Ok(index) = self.files.binary_search_by(|it| (*it.path).cmp(path)) {
            self.files[index].stamp = 0;
        }
    }
}
