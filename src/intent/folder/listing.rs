//! The files of an intents folder, with only what a reader keeps of each. There may be tens of thousands.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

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
        let mut is_present = vec![false; self.files.len()];
        let mut dropped = Vec::new();
        // Sorting the walk, or building a second list, would take more memory than all that is kept.
        for entry in folders_and_yaml_files(WalkDir::new(&self.root)).flatten() {
            if entry.file_type().is_dir() {
                folders.extend((entry.depth() > 0).then(|| folder(entry.into_path())));
                continue;
            }
            let path = entry.path();
            let stamp = stamp(path);
            let Some(place) = place_in(&self.files[..is_present.len()], path) else {
                self.files.push(Listed { path: path.into(), stamp, kept: read(path, None) });
                continue;
            };
            is_present[place] = true;
            let known = &mut self.files[place];
            if known.stamp != stamp {
                let kept = read(path, Some(&known.kept));
                dropped.push(std::mem::replace(known, Listed { path: path.into(), stamp, kept }));
            }
        }
        let mut is_present = is_present.into_iter();
        dropped.extend(self.files.extract_if(.., |_| is_present.next() == Some(false)));
        self.files.sort_unstable_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
        // A file that is replaced during the walk can come up twice.
        self.files.dedup_by(|a, b| a.path.as_os_str() == b.path.as_os_str());
        self.files.shrink_to_fit();
        self.are_folders_settled = folders.iter().map(|it| it.stamp).eq(self.folders.iter().map(|it| it.stamp));
        self.folders = folders;
        dropped
    }

    /// Reads one file that has just been written, without a walk. Returns what was kept of it before.
    pub fn refresh_one(&mut self, path: &Path, read: impl FnOnce(&Path, Option<&T>) -> T) -> Option<Listed<T>> {
        let listed = |before| Listed { path: path.into(), stamp: stamp(path), kept: read(path, before) };
        match self.files.binary_search_by(|it| it.path.as_os_str().cmp(path.as_os_str())) {
            Ok(place) => {
                let new = listed(Some(&self.files[place].kept));
                Some(std::mem::replace(&mut self.files[place], new))
            }
            Err(place) => {
                let new = listed(None);
                self.files.insert(place, new);
                None
            }
        }
    }

    /// Whether a file may have been added, moved, replaced or removed since the last refresh.
    pub fn have_folders_changed(&self) -> bool {
        !self.are_folders_settled || self.folders.iter().any(Listed::has_changed)
    }

    pub fn get(&self, path: &Path) -> Option<&Listed<T>> {
        place_in(&self.files, path).map(|place| &self.files[place])
    }
}

fn place_in<T>(files: &[Listed<T>], path: &Path) -> Option<usize> {
    files.binary_search_by(|it| it.path.as_os_str().cmp(path.as_os_str())).ok()
}
