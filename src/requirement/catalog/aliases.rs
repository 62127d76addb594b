//! The keys that a requirement had elsewhere, and still answers to.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use super::{Catalog, RequirementFile};
use crate::requirement::Key;

const MAX_ALIAS_CHARS: usize = 120;

/// `text` in upper case, if it has an alias's form. That form needs no escaping in a tag.
pub fn alias(text: &str) -> Option<String> {
    let text = text.trim();
    let is_alias = text.chars().count() <= MAX_ALIAS_CHARS
        && text.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
        && text.starts_with(char::is_alphanumeric)
        && text.ends_with(char::is_alphanumeric)
        && text.contains(char::is_alphabetic)
        && text.contains(|c: char| c.is_ascii_digit());
    is_alias.then(|| text.to_uppercase())
}

impl RequirementFile {
    /// In upper case, and without its own key.
    pub fn aliases(&self) -> Vec<String> {
        let mut aliases: Vec<_> = self.texts("aliases").into_iter().filter_map(alias).collect();
        aliases.retain(|alias| self.id.as_ref().is_none_or(|(key, _)| key.as_str() != alias));
        aliases.sort();
        aliases.dedup();
        aliases
    }
}

/// Every key and alias, with the requirements that it names. `check` warns of more than one.
pub struct Names(BTreeMap<String, Vec<Key>>);

impl Names {
    /// An archived requirement gives way to a current one that has taken over its alias.
    pub fn of(catalog: &Catalog) -> Self {
        let aliases_in = |files: &[RequirementFile]| {
            let mut names = BTreeMap::<_, Vec<_>>::new();
            for (key, file) in files.iter().filter_map(|file| Some((file.key()?, file))) {
                for alias in file.aliases() {
                    let named = names.entry(alias).or_default();
                    named.extend((!named.contains(&key)).then(|| key.clone()));
                }
            }
            names
        };
        let mut names = aliases_in(&catalog.archived);
        names.extend(aliases_in(&catalog.files));
        names.extend(catalog.all().filter_map(RequirementFile::key).map(|key| (key.to_string(), vec![key])));
        Self(names)
    }

    /// `name` is in upper case.
    pub fn get(&self, name: &str) -> &[Key] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    /// Whether some name differs from this one only in its number, as FR-1 does from FR-99.
    pub fn has_series_of(&self, name: &str) -> bool {
        let series = series_of(name);
        let mut near = self.0.range(series.to_owned()..).take_while(|(other, _)| other.starts_with(series));
        near.any(|(other, _)| series_of(other) == series)
    }
}

/// A name without the number that it ends with.
pub fn series_of(name: &str) -> &str {
    name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}

impl Catalog {
    /// The key that a person means by a key or an alias. A key need not exist.
    pub fn key_named(&self, name: &str) -> Result<Key> {
        match Names::of(self).get(&name.trim().to_uppercase()) {
            [key] => Ok(key.clone()),
            [first, second, ..] => bail!("{name} is an alias of both {first} and {second}; name one by its key"),
            [] => Key::try_from(name.to_owned()).or_else(|why| bail!("{why}, and no requirement has it as an alias")),
        }
    }

    pub fn keys_named(&self, names: &[String]) -> Result<Vec<Key>> {
        names.iter().map(|name| self.key_named(name)).collect()
    }
}
