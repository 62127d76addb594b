//! Which requirement each entry of a source has become before.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::{Value, json};

use super::entry::Entry;
use super::merge::{Digests, digest};
use crate::requirement::{Catalog, Key, RequirementFile};

/// How alike two texts must be for one to be an edit of the other: where neither has a key, and elsewhere.
const EDITED: f64 = 0.7;
const MOVED: f64 = 0.85;
/// What a shared title and a shared key add to that. Kiro numbers by position, so a title counts for more.
const SAME_TITLE: f64 = 0.3;
const SAME_KEY: f64 = 0.15;

/// The fields that hold what a requirement says.
const WORDS: [&str; 2] = ["description", "acceptance_criteria"];

/// A requirement that is there already.
pub struct Known {
    pub key: Key,
    pub is_archived: bool,
    pub aliases: Vec<String>,
    pub origin: Option<Origin>,
    text: String,
}

/// A file's `imported`.
#[derive(Clone, PartialEq, Eq)]
pub struct Origin {
    pub file: String,
    pub key: Option<String>,
    pub digests: Digests,
}

impl Origin {
    fn of(file: &RequirementFile) -> Option<Self> {
        Some(Self {
            file: file.text_at("imported.file")?.to_owned(),
            key: file.text_at("imported.key").map(str::to_owned),
            digests: Digests::parse(file.text_at("imported.digests").unwrap_or_default()),
        })
    }

    pub fn value(&self) -> Value {
        json!({"file": self.file, "key": self.key, "digests": self.digests.to_string()})
    }

    fn title(&self) -> Option<u32> {
        self.digests.get("title")
    }

    pub fn words(&self) -> [Option<u32>; 2] {
        WORDS.map(|name| self.digests.get(name))
    }
}

pub fn words_of(entry: &Entry) -> [Option<u32>; 2] {
    WORDS.map(|name| digest(&entry.values[name]))
}

impl Known {
    /// The archive comes first, so that a current requirement takes its place in a map.
    pub fn all(catalog: &Catalog) -> Vec<Self> {
        let files = catalog.archived.iter().map(|it| (it, true)).chain(catalog.files.iter().map(|it| (it, false)));
        let known = |(file, is_archived): (&RequirementFile, bool)| {
            let criteria = file.criteria().into_iter().map(|criterion| criterion.text);
            Some(Self {
                key: file.key()?,
                is_archived,
                aliases: file.aliases(),
                origin: Origin::of(file),
                text: in_one(file.text_at("description").into_iter().chain(criteria)),
            })
        };
        files.filter_map(known).collect()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.key.as_str()).chain(self.aliases.iter().map(String::as_str))
    }

    /// Whether `entry` says much the same.
    pub fn is_like(&self, entry: &Entry) -> bool {
        self.likeness(entry) >= MOVED
    }

    fn likeness(&self, entry: &Entry) -> f64 {
        if self.origin.as_ref().is_some_and(|origin| origin.words() == words_of(entry)) {
            return 1.0;
        }
        let criteria = entry.values["acceptance_criteria"].as_array().into_iter().flatten();
        let texts = std::iter::once(&entry.values["description"]).chain(criteria.map(|it| &it["criterion"]));
        strsim::sorensen_dice(&self.text, &in_one(texts.filter_map(Value::as_str)))
    }
}

fn in_one<'a>(texts: impl Iterator<Item = &'a str>) -> String {
    texts.collect::<Vec<_>>().join(" ").to_lowercase()
}

struct Pairing<'a> {
    entries: &'a [(&'a str, &'a Entry)],
    known: &'a [Known],
    partners: Vec<Option<usize>>,
    is_taken: Vec<bool>,
}

/// For each entry, which comes with its file's name, an index into `known`. Files are named from `project`.
pub fn partners(entries: &[(&str, &Entry)], files: &[String], known: &[Known], project: &Path) -> Vec<Option<usize>> {
    let mut pairing =
        Pairing { entries, known, partners: vec![None; entries.len()], is_taken: vec![false; known.len()] };
    let title = |entry: &Entry| digest(&entry.values["title"]);
    let old_key = |entry: &Entry| entry.key.clone();
    let is_any = |_: &Known, _: &Entry| true;
    let in_file = |file: &str, entry: &Entry| Some((file.to_owned(), old_key(entry)?));
    let id = |it: &Known| Some((it.origin.as_ref()?.file.clone(), it.key.to_string()));
    let key = |it: &Known| it.origin.as_ref().and_then(|origin| Some((origin.file.clone(), origin.key.clone()?)));
    let has_kept_it = |it: &Known, entry: &Entry| it.origin.as_ref().is_some_and(|origin| origin.key == entry.key);

    // An id never changes. Other keys do, so the same words count for more.
    pairing.by(id, in_file, has_kept_it);
    pairing.by(
        |it| it.origin.as_ref().map(|origin| (origin.file.clone(), origin.title(), origin.words())),
        |file, it| Some((file.into(), title(it), words_of(it))),
        is_any,
    );
    // These spare most edits the comparison of each with each.
    pairing.by(
        |it| it.origin.as_ref().map(|origin| (origin.file.clone(), origin.title())),
        |file, it| Some((file.into(), title(it))),
        Known::is_like,
    );
    pairing.by(key, in_file, Known::is_like);
    pairing.by_likeness();
    // The source may have taken over the new key.
    pairing.by(id, in_file, is_any);

    // What is left of a file that is gone, or that has just been read, may have moved to another.
    let is_loose = |origin: &&Origin| files.contains(&origin.file) || !project.join(&origin.file).exists();
    pairing.by(|it| it.origin.as_ref().filter(is_loose)?.key.clone(), |_, it| old_key(it), Known::is_like);
    pairing.by(|it| it.origin.as_ref().filter(is_loose)?.title(), |_, it| title(it), Known::is_like);
    pairing.partners
}

impl Pairing<'_> {
    /// Pairs those that are still free and alone in having a mark. One that is archived yields to one that is not.
    fn by<M: Ord>(
        &mut self,
        of_known: impl Fn(&Known) -> Option<M>,
        of_entry: impl Fn(&str, &Entry) -> Option<M>,
        fits: impl Fn(&Known, &Entry) -> bool,
    ) {
        let mut marked = BTreeMap::<M, (Vec<usize>, Vec<usize>)>::new();
        for (index, known) in self.known.iter().enumerate().filter(|(index, _)| !self.is_taken[*index]) {
            if let Some(mark) = of_known(known) {
                let others = &mut marked.entry(mark).or_default().0;
                others.retain(|other| !self.known[*other].is_archived);
                others.push(index);
            }
        }
        for (index, (file, entry)) in self.entries.iter().enumerate().filter(|(it, _)| self.partners[*it].is_none()) {
            if let Some((_, entries)) = of_entry(file, entry).and_then(|mark| marked.get_mut(&mark)) {
                entries.push(index);
            }
        }
        for (known, entries) in marked.into_values() {
            if let ([known], [entry]) = (&known[..], &entries[..])
                && fits(&self.known[*known], self.entries[*entry].1)
            {
                self.pair(*entry, *known);
            }
        }
    }

    /// Pairs the rest of each file, the likeliest first.
    fn by_likeness(&mut self) {
        let origins = self.known.iter().filter_map(|it| it.origin.as_ref());
        let keys_before: BTreeSet<_> = origins.map(|it| (it.file.as_str(), &it.key)).collect();
        let keys_now: BTreeSet<_> = self.entries.iter().map(|(file, it)| (*file, &it.key)).collect();
        let free = self.entries.iter().enumerate().filter(|(index, _)| self.partners[*index].is_none());
        let free: Vec<_> = free.map(|(index, (file, it))| (index, *file, *it, digest(&it.values["title"]))).collect();
        let mut likely = Vec::new();
        for (index, known) in self.known.iter().enumerate().filter(|(index, _)| !self.is_taken[*index]) {
            let Some(origin) = &known.origin else { continue };
            for (place, file, entry, title) in free.iter().filter(|it| it.1 == origin.file) {
                let likeness = known.likeness(entry);
                let has_title = origin.title() == *title;
                let has_key = origin.key.is_some() && origin.key == entry.key;
                let is_edit = match (&origin.key, &entry.key) {
                    (None, None) => likeness >= EDITED,
                    (None, _) | (_, None) => likeness >= MOVED,
                    // Where one key has gone and another has come, nothing says that the numbers have shifted.
                    (old, new) => {
                        likeness >= MOVED && (keys_now.contains(&(*file, old)) || keys_before.contains(&(*file, new)))
                    }
                };
                // The number of a retired requirement is soon used again.
                if has_title || is_edit || (has_key && !known.is_archived) {
                    let score = likeness + SAME_TITLE * f64::from(has_title) + SAME_KEY * f64::from(has_key);
                    likely.push((score, *place, index));
                }
            }
        }
        likely.sort_by(|a, b| b.0.total_cmp(&a.0).then(self.known[a.2].is_archived.cmp(&self.known[b.2].is_archived)));
        for (_, entry, known) in likely {
            if self.partners[entry].is_none() && !self.is_taken[known] {
                self.pair(entry, known);
            }
        }
    }

    fn pair(&mut self, entry: usize, known: usize) {
        self.partners[entry] = Some(known);
        self.is_taken[known] = true;
    }
}
