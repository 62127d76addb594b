//! Finding and loading the requirement files of a folder.

mod aliases;
mod artifacts;
mod fields;

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use walkdir::{DirEntry, WalkDir};

pub use aliases::{Names, alias, series_of};
pub use artifacts::Artifact;
pub use fields::Criterion;

use super::yaml::{self, Field, Node, is_yaml};
use super::{Finding, Key, Problems, git};

pub const INDEX_NAME: &str = "requirements_index";
pub const ARCHIVE_NAME: &str = "_archive";

#[derive(Debug)]
pub struct RequirementFile {
    pub path: PathBuf,
    pub text: Arc<str>,
    root: Option<Node>,
    /// Its key, and where that stands.
    id: Option<(Key, Range<usize>)>,
    /// What went wrong in reading it, before any rule is applied.
    pub problems: Problems,
}

impl RequirementFile {
    pub fn parse(path: PathBuf, text: String) -> Self {
        let mut problems = Problems::default();
        let root = Node::parse(&text, &mut problems);
        let id =
            root.as_ref().map(|root| root.field().get("id")).and_then(|id| Some((Key::parse(id.text()?)?, id.span())));
        Self { path, text: text.into(), root, id, problems }
    }

    pub(super) fn at(commit: &str, folder: &Path, name: &str) -> anyhow::Result<Self> {
        let bytes = git::run(folder, &["cat-file", "blob", &format!("{commit}:./{name}")])?;
        Ok(Self::parse(folder.join(name), encoding_rs::UTF_8.decode(&bytes).0.into_owned()))
    }

    pub fn read(path: PathBuf) -> Self {
        match yaml::read_text(&path) {
            Ok(text) => Self::parse(path, text),
            Err(error) => Self::unreadable(path, &error),
        }
    }

    fn unreadable(path: PathBuf, error: &dyn std::fmt::Display) -> Self {
        let mut problems = Problems::default();
        problems.error("unreadable", 0..0, format!("this can't be read: {error}"), "save it as a readable UTF-8 file");
        Self { path, text: Arc::default(), root: None, id: None, problems }
    }

    pub fn root(&self) -> Option<Field<'_>> {
        self.root.as_ref().map(Node::field)
    }

    pub fn key(&self) -> Option<Key> {
        self.id.as_ref().map(|(key, _)| key.clone())
    }

    /// The tree takes ten times the room of the text.
    pub fn forget_tree(&mut self) {
        self.root = None;
    }

    pub fn stem(&self) -> &str {
        self.path.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
    }

    pub fn findings(&self, problems: &Problems) -> Vec<Finding> {
        problems.iter().map(|problem| Finding::locate(problem, self.path.clone(), &self.text)).collect()
    }
}

#[derive(Debug, Default)]
pub struct Catalog {
    pub files: Vec<RequirementFile>,
    /// Those under `_archive/`. They are not monitored, but others may still depend on them.
    pub archived: Vec<RequirementFile>,
}

impl Catalog {
    /// Fails only if the folder itself can't be read. A broken file is a file with problems.
    pub fn load(folder: &Path) -> io::Result<Self> {
        Self::load_with(folder, |_| {})
    }

    /// As a commit has it. Archived files are left out.
    pub fn at(reference: &str, folder: &Path) -> anyhow::Result<Self> {
        let commit = git::commit_of(reference, folder)?;
        let mut catalog = Self::default();
        let names = git::text(folder, &["ls-tree", "-r", "-z", "--name-only", &commit, "."])?;
        for name in names
            .split('\0')
            .filter(|name| is_requirement_path(Path::new(name)) && !is_archived(folder, &folder.join(name)))
        {
            catalog.files.push(RequirementFile::at(&commit, folder, name)?);
        }
        catalog.refuse_duplicate_ids();
        Ok(catalog)
    }

    /// The same as `load`, with `each` called on every file as it is read.
    pub fn load_with(folder: &Path, mut each: impl FnMut(&mut RequirementFile)) -> io::Result<Self> {
        folder.metadata()?;
        let mut catalog = Self::default();
        for found in yaml_files(folder) {
            let mut file = match found {
                Ok(path) if path.file_stem().is_some_and(|stem| stem == INDEX_NAME) => continue,
                Ok(path) if is_archived(folder, &path) => {
                    catalog.archived.push(RequirementFile::read(path));
                    continue;
                }
                Ok(path) => RequirementFile::read(path),
                Err(error) if error.depth() == 0 => return Err(error.into()),
                Err(error) => RequirementFile::unreadable(error.path().unwrap_or(folder).to_owned(), &error),
            };
            each(&mut file);
            catalog.files.push(file);
        }
        catalog.refuse_duplicate_ids();
        Ok(catalog)
    }

    pub fn all(&self) -> impl Iterator<Item = &RequirementFile> {
        self.files.iter().chain(&self.archived)
    }

    /// The file that has a key, in the archive if no other does.
    pub fn find(&self, key: &Key) -> Option<&RequirementFile> {
        let has_it = |file: &&RequirementFile| file.id.as_ref().is_some_and(|(own, _)| own == key);
        let current = self.files.iter().filter(has_it).min_by_key(|file| file.stem() != key.as_str());
        current.or_else(|| self.archived.iter().find(has_it))
    }

    /// Each key outside the archive once, in order, with its file.
    pub fn requirements(&self) -> impl Iterator<Item = (Key, &RequirementFile)> {
        let mut found: Vec<_> = self.files.iter().filter_map(|file| Some((file.key()?, file))).collect();
        found.sort_by_key(|(key, file)| (key.clone(), file.stem() != key.as_str()));
        found.dedup_by(|a, b| a.0 == b.0);
        found.into_iter()
    }

    /// Adds a file of `folder`, or another version of one.
    pub fn put(&mut self, folder: &Path, file: RequirementFile) {
        let files = if is_archived(folder, &file.path) { &mut self.archived } else { &mut self.files };
        match files.iter_mut().find(|known| known.path == file.path) {
            Some(known) => *known = file,
            None => files.push(file),
        }
    }

    /// The file that is named after a key keeps it, so a stray copy never displaces the original.
    fn refuse_duplicate_ids(&mut self) {
        let mut claims: Vec<_> =
            self.files.iter().enumerate().filter_map(|(index, file)| Some((file.key()?, index))).collect();
        claims.sort_by_key(|(key, index)| (key.clone(), self.files[*index].stem() != key.as_str()));
        for same_key in claims.chunk_by(|a, b| a.0 == b.0) {
            let owner = self.files[same_key[0].1].path.clone();
            for (key, index) in &same_key[1..] {
                let file = &mut self.files[*index];
                let span = file.id.clone().map_or(0..0, |(_, span)| span);
                let message = format!("the id {key} is already used by {}", owner.display());
                file.problems.error("duplicate-id", span, message, "give this requirement the next free number");
            }
        }
    }
}

fn is_archived(folder: &Path, path: &Path) -> bool {
    path.strip_prefix(folder).is_ok_and(|inner| inner.iter().any(|part| part == ARCHIVE_NAME))
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// Whether a file at this place within the folder is read as a requirement.
pub fn is_requirement_path(inner: &Path) -> bool {
    is_yaml(inner)
        && !is_test_file(inner)
        && !inner.ancestors().any(is_hidden)
        && inner.file_stem().is_some_and(|stem| stem != INDEX_NAME)
}

/// Whether it is named like `REQ-NFR-API-001.test.yml`.
pub fn is_test_file(path: &Path) -> bool {
    let inner_ending = path.file_stem().and_then(|stem| Path::new(stem).extension());
    is_yaml(path) && inner_ending.is_some_and(|ending| ending.eq_ignore_ascii_case("test"))
}

/// Where the tests of a requirement file may be.
pub fn test_paths(requirement: &Path) -> [PathBuf; 2] {
    ["test.yml", "test.yaml"].map(|ending| requirement.with_extension(ending))
}

/// Every `.yml` and `.yaml` file below `folder` that is no test file, in name order, outside hidden folders.
pub fn yaml_files(folder: &Path) -> impl Iterator<Item = Result<PathBuf, walkdir::Error>> + use<> {
    all_yaml_files(folder).filter(|found| !found.as_ref().is_ok_and(|path| is_test_file(path)))
}

/// The test files below `folder`, outside the archive.
pub fn test_files(folder: &Path) -> impl Iterator<Item = Result<PathBuf, walkdir::Error>> {
    all_yaml_files(folder)
        .filter(|found| found.as_ref().map_or(true, |it| is_test_file(it) && !is_archived(folder, it)))
}

fn all_yaml_files(folder: &Path) -> impl Iterator<Item = Result<PathBuf, walkdir::Error>> + use<> {
    let file = |entry: DirEntry| entry.file_type().is_file().then(|| entry.into_path());
    // Siblings' whole paths are in the order of their names, and are quicker to compare.
    let walk = WalkDir::new(folder).sort_by(|a, b| a.path().as_os_str().cmp(b.path().as_os_str()));
    folders_and_yaml_files(walk).filter_map(move |found| found.map(file).transpose())
}

/// The same files and their folders, in the order of `walk`.
pub fn folders_and_yaml_files(walk: WalkDir) -> impl Iterator<Item = Result<DirEntry, walkdir::Error>> {
    // Links are followed because a Kubernetes ConfigMap is a folder of them.
    let walk = walk.follow_links(true).into_iter();
    walk.filter_entry(move |entry| entry.depth() == 0 || !is_hidden(entry.path())).filter_map(
        move |entry| match entry {
            Ok(entry) if entry.file_type().is_dir() => Some(Ok(entry)),
            Ok(entry) => (entry.file_type().is_file() && is_yaml(entry.path())).then_some(Ok(entry)),
            // Editors lock an open file with a hidden link that leads nowhere.
            Err(error) if error.depth() > 0 && error.path().is_some_and(is_hidden) => None,
            Err(error) => Some(Err(error)),
        },
    )
}
