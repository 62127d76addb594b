//! Bringing a source's changes into a file that people edit too. The file keeps a digest of each part as
//! the source last gave it, which tells who has changed that part since.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use crate::requirement::edit::Editor;
use crate::requirement::{Key, Type, single_spaced};

/// What follows the source: its name in the template, its place in a file, and how many levels down it is merged.
const FIELDS: [(&str, &str, usize); 7] = [
    ("title", "/title", 0),
    ("priority", "/priority", 0),
    ("description", "/description", 0),
    ("acceptance_criteria", "/acceptance_criteria", 1),
    ("natural_language", "/business_rule/natural_language", 0),
    ("metrics", "/non_functional/homeostasis/target_state/metrics", 2),
    ("measurement_window", "/non_functional/homeostasis/target_state/measurement_window", 0),
];

/// From the digest of a part's name to that of its value.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Digests(BTreeMap<u32, u32>);

impl Digests {
    pub fn of(values: &Value, key: &Key) -> Self {
        let mut digests = Self::default();
        for (name, _, depth) in fields_of(key) {
            digests.note(name, &values[name], depth);
        }
        digests
    }

    fn note(&mut self, place: &str, value: &Value, depth: usize) {
        self.0.extend(digest(value).map(|digest| (short(place), digest)));
        for (name, _, part) in parts(value).into_iter().filter(|_| depth > 0) {
            self.note(&format!("{place}[{name}]"), part, depth - 1);
        }
    }

    /// What can't be read is left out, and so counts as a person's.
    pub fn parse(text: &str) -> Self {
        let number = |hex| u32::from_str_radix(hex, 16).ok();
        let pairs = text.split_whitespace().filter_map(|pair| pair.split_once(':'));
        Self(pairs.filter_map(|(place, value)| number(place).zip(number(value))).collect())
    }

    pub fn get(&self, place: &str) -> Option<u32> {
        self.0.get(&short(place)).copied()
    }
}

impl fmt::Display for Digests {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs: Vec<_> = self.0.iter().map(|(place, value)| format!("{place:08x}:{value:08x}")).collect();
        f.write_str(&pairs.join(" "))
    }
}

fn fields_of(key: &Key) -> impl Iterator<Item = (&'static str, &'static str, usize)> {
    FIELDS.into_iter().filter(|(name, ..)| *name != "natural_language" || key.kind() == Type::BusinessRule)
}

fn short(text: &str) -> u32 {
    xxh3_64(text.as_bytes()) as u32
}

/// Wrapping text anew, reordering keys, or writing 5.0 for 5 changes nothing. What is absent has none.
pub fn digest(value: &Value) -> Option<u32> {
    Some(short(&match value {
        Value::Null => return None,
        Value::String(text) => single_spaced(text),
        Value::Number(number) => number.as_f64().unwrap_or_default().to_string(),
        Value::Bool(flag) => flag.to_string(),
        Value::Array(items) => items.iter().filter_map(digest).map(|it| format!("{it},")).collect(),
        Value::Object(entries) => {
            let sorted: BTreeMap<_, _> = entries.iter().filter_map(|(key, it)| Some((key, digest(it)?))).collect();
            sorted.iter().map(|(key, it)| format!("{key}:{it},")).collect()
        }
    }))
}

/// Each part's name, its step in a pointer, and its value. A metric goes by its name, and a criterion by its words.
fn parts(value: &Value) -> Vec<(String, String, &Value)> {
    let name = |item: &Value| single_spaced(item["name"].as_str().or(item["criterion"].as_str()).unwrap_or_default());
    match value {
        Value::Array(items) => items.iter().enumerate().map(|(index, it)| (name(it), index.to_string(), it)).collect(),
        Value::Object(entries) => entries.iter().map(|(key, it)| (key.clone(), key.clone(), it)).collect(),
        _ => Vec::new(),
    }
}

pub struct Merge<'a> {
    file: &'a mut Editor,
    old: &'a Digests,
    /// What the file is to remember now.
    pub digests: Digests,
    /// The fields that have changed.
    pub changed: Vec<&'static str>,
    /// Where the source's change was not taken.
    pub conflicts: Vec<String>,
}

impl<'a> Merge<'a> {
    pub fn of(file: &'a mut Editor, key: &Key, old: &'a Digests, values: &Value) -> Self {
        let mut merge =
            Self { file, old, digests: Digests::of(values, key), changed: Vec::new(), conflicts: Vec::new() };
        for (name, pointer, depth) in fields_of(key) {
            let before = merge.present(pointer);
            if name != "measurement_window" || !values[name].is_null() {
                merge.part(name, pointer, &values[name], depth);
            }
            merge.changed.extend((merge.present(pointer) != before).then_some(name));
        }
        merge
    }

    fn present(&self, pointer: &str) -> Value {
        self.file.value().pointer(pointer).cloned().unwrap_or_default()
    }

    fn part(&mut self, place: &str, pointer: &str, new: &Value, depth: usize) {
        let present = self.present(pointer);
        let was = self.old.get(place);
        if digest(&present) == digest(new) || (digest(&present) == was && self.write(pointer, new)) {
            return;
        }
        if depth > 0 && (present.is_array() || (present.is_object() && new.is_object())) {
            // What is new comes first, so that no list is ever empty.
            let names = parts(new).into_iter().chain(parts(&present)).map(|(name, ..)| name);
            for name in names.collect::<indexmap::IndexSet<_>>() {
                let whole = self.present(pointer);
                let beyond = whole.as_array().map_or(name.clone(), |items| items.len().to_string());
                let step = parts(&whole).into_iter().find(|(own, ..)| *own == name).map_or(beyond, |(_, step, _)| step);
                let part =
                    parts(new).into_iter().find(|(own, ..)| *own == name).map_or(&Value::Null, |(.., part)| part);
                self.part(&format!("{place}[{name}]"), &format!("{pointer}/{step}"), part, depth - 1);
            }
        } else if digest(new) != was {
            match was {
                Some(was) => self.digests.0.insert(short(place), was),
                None => self.digests.0.remove(&short(place)),
            };
            let place = super::shortened(&place.replace("][", "]."));
            let place = if place.contains("].") { place.trim_end_matches(']') } else { &place };
            self.conflicts.push(match new {
                Value::Null => format!("the source no longer has `{place}`, which is kept here"),
                _ => format!("`{place}` has changed both in the source and here, and is kept as it is here"),
            });
        }
    }

    /// Returns whether it could. The editor loses no comment, and a list keeps its last item.
    fn write(&mut self, pointer: &str, new: &Value) -> bool {
        let (parent, step) = pointer.rsplit_once('/').unwrap_or_default();
        let count = self.file.value().pointer(parent).and_then(Value::as_array).map(Vec::len);
        match (count.zip(step.parse().ok()), new) {
            (Some((count, index)), Value::Null) => count > 1 && self.file.remove(parent, index).is_ok(),
            (Some((count, index)), _) if index == count => self.file.add(parent, new.clone()).is_ok(),
            (None, Value::Null) if self.present(pointer).is_array() => false,
            _ => self.file.put(pointer, new.clone()).is_ok(),
        }
    }
}
