//! The project's files, as far as a gate watches them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::Project;

/// A larger file is data, and no code.
const MAX_BYTES: u64 = 8 << 20;

/// By each file's name.
pub type Digests = BTreeMap<String, String>;

/// An editor or git may change line ends and trailing blanks, which is no edit.
pub fn digest(text: &str) -> String {
    let lines: Vec<_> = text.trim_end().lines().map(str::trim_end).collect();
    format!("{:032x}", xxhash_rust::xxh3::xxh3_128(lines.join("\n").as_bytes()))
}

impl Project {
    /// A file, or those below a folder. Git's ignoring a test does not keep it from running, so that hides none.
    pub(super) fn files_in(&self, name: &str) -> Vec<String> {
        let inner = |path: &Path| {
            let parts = path.strip_prefix(&self.root).unwrap_or(path).iter().map(|part| part.to_string_lossy());
            Vec::from_iter(parts).join("/")
        };
        let mut all = Vec::new();
        for path in ignore::WalkBuilder::new(self.root.join(name)).require_git(false).build().flatten() {
            let beside = fs::read_dir(path.path()).into_iter().flatten().flatten();
            let beside = beside.filter(|it| !it.file_name().as_encoded_bytes().starts_with(b".")).map(|it| it.path());
            let paths = beside.filter(|it| self.is_test_path(&inner(it))).chain([path.into_path()]);
            all.extend(paths.filter(|it| it.is_file()).map(|it| inner(&it)));
        }
        all.sort();
        all.dedup();
        all
    }

    /// What is not text was built, perhaps by running the tests, and is left out.
    pub(super) fn digests(&self, names: impl IntoIterator<Item = String>) -> Digests {
        let of_file = |name: String| {
            let path = Some(self.root.join(&name)).filter(|it| it.metadata().is_ok_and(|it| it.len() <= MAX_BYTES))?;
            let bytes = fs::read(path).ok().filter(|it| !it.contains(&0))?;
            Some((name, digest(&String::from_utf8_lossy(&bytes))))
        };
        names.into_iter().filter_map(of_file).collect()
    }

    /// All but logs, and the files that Homeostat keeps or has other rules for.
    pub(super) fn watched_files(&self) -> Vec<String> {
        let is_watched = |path: PathBuf| {
            let is_yaml = path.extension().is_some_and(|it| it == "yml" || it == "yaml");
            let is_ruled = is_yaml && [&self.requirements, &self.intents].iter().any(|it| path.starts_with(it));
            let is_own =
                self.own_paths.iter().chain([&self.workflows]).chain(&self.junit).any(|it| path.starts_with(it));
            !is_ruled && !is_own && path.extension().is_none_or(|it| it != "log")
        };
        self.files_in("").into_iter().filter(|name| is_watched(self.root.join(name))).collect()
    }

    pub(super) fn modification_times(&self) -> BTreeMap<String, Option<SystemTime>> {
        let time = |name: &String| self.root.join(name).metadata().and_then(|it| it.modified()).ok();
        self.watched_files().into_iter().map(|name| (name.clone(), time(&name))).collect()
    }
}

/// The names that only one of the two has, or that differ.
pub fn differences<'a, T: PartialEq>(
    old: &'a BTreeMap<String, T>,
    new: &'a BTreeMap<String, T>,
) -> impl Iterator<Item = &'a String> {
    let all = old.keys().chain(new.keys().filter(|name| !old.contains_key(*name)));
    all.filter(|name| old.get(*name) != new.get(*name))
}
