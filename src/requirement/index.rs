//! `requirements_index.yml`: a summary of the folder, and the few things that only it remembers.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::catalog::INDEX_NAME;
use super::{Catalog, Key, RequirementFile, layout, yaml};

const MAX_BYTES: usize = 256 << 20;
const HEADING: &str = "# Written by homeostat. Of edits to it, only the domains' descriptions are kept.\n";

pub struct Index {
    pub path: PathBuf,
    /// As it is on disk, or as far as it can be made out after a merge.
    stored: Value,
    is_whole: bool,
    /// The keys that it has listed.
    remembered: Vec<Key>,
    /// For each requirement, the links that were copied from tags. Only those may be taken out again.
    pub traced: BTreeMap<Key, BTreeSet<String>>,
}

impl Index {
    pub fn read(folder: &Path) -> Self {
        let path = folder.join(INDEX_NAME).with_extension("yml");
        let text = yaml::read_text_within(&path, MAX_BYTES).unwrap_or_default();
        let whole = yaml::from_large_text::<Value>(&text).ok().filter(Value::is_object);
        let sides =
            || [true, false].map(|is_ours| yaml::from_large_text(&side(&text, is_ours)).unwrap_or_default()).into();
        let is_whole = whole.is_some();
        let mut versions: Vec<Value> = whole.map_or_else(sides, |index| vec![index]);
        let mut traced = BTreeMap::<_, BTreeSet<_>>::new();
        for version in &versions {
            let links: BTreeMap<Key, Vec<String>> =
                serde_json::from_value(version["traced"].clone()).unwrap_or_default();
            for (key, links) in links {
                traced.entry(key).or_default().extend(links);
            }
        }
        let stored = versions.swap_remove(0);
        let last = stored["last_keys"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let listed = stored["requirements"].as_object().into_iter().flat_map(Map::keys).map(String::as_str);
        // Of one that is damaged, every key that can be made out counts as used.
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').filter(|_| !is_whole);
        let remembered = last.chain(listed).chain(words).filter_map(Key::parse).collect();
        Self { path, stored, is_whole, remembered, traced }
    }

    /// The highest key of each type and domain that there has ever been.
    pub fn last_keys(&self, catalog: &Catalog) -> Vec<Key> {
        let in_files = catalog.all().flat_map(|file| [file.key(), Key::parse(file.stem())]).flatten();
        let aliases = catalog.all().flat_map(RequirementFile::aliases).filter_map(|alias| Key::parse(&alias));
        let ascending: BTreeSet<_> = self.remembered.iter().cloned().chain(in_files).chain(aliases).collect();
        let last: BTreeMap<_, _> = ascending.iter().map(|key| ((key.kind().code(), key.domain()), key)).collect();
        last.into_values().cloned().collect()
    }

    /// The text that it should have, unless it says the same already.
    pub fn update(&self, catalog: &Catalog, now: &str) -> Result<Option<String>, serde_saphyr::SerializeError> {
        let mut index = self.of(catalog);
        if self.is_whole && index == self.stored {
            return Ok(None);
        }
        index["last_updated"] = now.into();
        Ok(Some(HEADING.to_owned() + &layout::in_blocks(&index)?))
    }

    fn of(&self, catalog: &Catalog) -> Value {
        let by_key = |files: &[RequirementFile]| -> BTreeMap<_, _> {
            files.iter().rev().filter_map(|file| Some((file.key()?, self.entry(file)))).collect()
        };
        let entries = by_key(&catalog.files);
        let count_by = |field: &str| {
            let mut counts = BTreeMap::<_, usize>::new();
            for value in entries.values().filter_map(|entry| entry[field].as_str()) {
                *counts.entry(value).or_default() += 1;
            }
            counts
        };
        let mut domains = BTreeMap::<_, Vec<_>>::new();
        let mut by_intent = BTreeMap::<_, BTreeSet<_>>::new();
        for key in entries.keys() {
            domains.entry(key.domain()).or_default().push(key);
        }
        let mut dependencies = BTreeMap::<Key, [BTreeSet<Key>; 2]>::new();
        for (key, file) in catalog.requirements() {
            for intent in file.texts("derived_from") {
                by_intent.entry(intent).or_default().insert(key.clone());
            }
            for needed in file.keys("related_requirements.depends_on") {
                dependencies.entry(needed.clone()).or_default()[1].insert(key.clone());
                dependencies.entry(key.clone()).or_default()[0].insert(needed);
            }
        }
        let description = |domain: &str| self.stored["domains"][domain]["description"].as_str().unwrap_or_default();
        json!({
            "index_version": 1,
            "last_updated": self.stored["last_updated"],
            "statistics": {
                "total_requirements": entries.len(),
                "by_type": count_by("type"),
                "by_status": count_by("status"),
                "by_priority": count_by("priority"),
            },
            "requirements": entries,
            "domains": Map::from_iter(domains.into_iter().map(|(domain, keys)| {
                (domain.to_owned(), json!({"description": description(domain), "requirements": keys, "count": keys.len()}))
            })),
            "relationships": {
                "by_intent": Map::from_iter(by_intent.into_iter().map(|(id, keys)| (id.to_owned(), json!({"requirements": keys})))),
                "dependencies": Map::from_iter(dependencies.into_iter().map(|(key, [needed, needing])| {
                    (key.to_string(), json!({"depends_on": needed, "required_by": needing}))
                })),
            },
            "archived": by_key(&catalog.archived),
            "last_keys": self.last_keys(catalog),
            "traced": self.traced,
        })
    }

    /// Its path starts with the name of the requirements folder.
    pub fn entry(&self, file: &RequirementFile) -> Value {
        let folder = super::files::folder_of(&self.path);
        let absolute = std::path::absolute(folder).unwrap_or_default();
        let inner = file.path.strip_prefix(folder).unwrap_or(&file.path);
        let parts: Vec<_> = absolute.file_name().into_iter().chain(inner).map(|part| part.to_string_lossy()).collect();
        let key = file.key();
        json!({
            "title": file.text_at("title"),
            "type": key.as_ref().map(|key| key.kind().code()),
            "domain": key.as_ref().map(Key::domain),
            "priority": file.text_at("priority").map(str::to_lowercase),
            "status": file.text_at("status").map(str::to_lowercase),
            "version": file.version(),
            "created_at": file.text_at("created_at"),
            "file_path": parts.join("/"),
            "derived_from": file.texts("derived_from"),
            "applies_to": file.applies_to(),
        })
    }
}

/// One side of a text with git's conflict markers.
fn side(text: &str, is_ours: bool) -> String {
    let mut is_kept = true;
    let keeps = |line: &&str| {
        let marked = [("<<<<<<<", is_ours), ("|||||||", false), ("=======", !is_ours), (">>>>>>>", true)];
        let marker = marked.into_iter().find(|(marker, _)| line.starts_with(marker));
        is_kept = marker.map_or(is_kept, |(_, keeps)| keeps);
        is_kept && marker.is_none()
    };
    text.split_inclusive('\n').filter(keeps).collect()
}
