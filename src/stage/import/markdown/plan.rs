//! What is to become of each entry, and who has which alias afterwards.

use std::collections::BTreeMap;

use super::entry::Entry;
use super::matching::{Known, Origin, words_of};
use crate::requirement::{alias, tags};

pub enum Step {
    /// With its alias.
    Create(Option<String>),
    /// An index into the known requirements, and an alias that it gains.
    Update(usize, Option<String>),
    /// A person's own requirement has its key.
    Leave(usize),
    Skip(String),
}

/// Who has a name.
#[derive(Clone)]
struct Holder<'a> {
    known: Option<usize>,
    /// The source that gave it, if one did.
    file: Option<&'a str>,
    words: [Option<u32>; 2],
}

pub struct Planner<'a> {
    known: &'a [Known],
    holders: BTreeMap<String, Holder<'a>>,
    /// The aliases that pass from a known requirement to another, because their source is numbered anew.
    pub losses: BTreeMap<usize, Vec<String>>,
}

impl<'a> Planner<'a> {
    pub fn new(known: &'a [Known]) -> Self {
        let mut holders = BTreeMap::new();
        for (index, it) in known.iter().enumerate() {
            let origin = it.origin.as_ref();
            let words = origin.map(Origin::words).unwrap_or_default();
            let holder = Holder { known: Some(index), file: origin.map(|origin| origin.file.as_str()), words };
            holders.extend(it.names().map(|name| (name.to_owned(), holder.clone())));
        }
        Self { known, holders, losses: BTreeMap::new() }
    }

    /// `prefix` names the file, for a key that another file has too.
    pub fn step(&mut self, file: &'a str, prefix: Option<&str>, entry: &Entry, partner: Option<usize>) -> Step {
        let words = words_of(entry);
        let old_key = partner.and_then(|index| self.known[index].origin.as_ref()?.key.as_ref());
        let is_frozen = partner.is_some_and(|index| self.known[index].is_archived);
        let Some(key) = entry.key.as_ref().filter(|key| Some(*key) != old_key && !is_frozen) else {
            return partner.map_or(Step::Create(None), |index| Step::Update(index, None));
        };
        match self.holders.get(key).filter(|_| partner.is_none()) {
            Some(Holder { known: Some(index), file: None, .. }) => return Step::Leave(*index),
            Some(Holder { file: Some(other), words: same, .. }) if *other != file && *same == words => {
                return Step::Skip(format!("{key} is a copy of the one in {other}"));
            }
            _ => {}
        }
        let is_free = |name: &String| {
            self.holders.get(name).is_none_or(|holder| {
                let is_its_id = holder.known.is_some_and(|index| self.known[index].key.as_str() == name);
                holder.known.is_some() && (holder.known == partner || (holder.file == Some(file) && !is_its_id))
            })
        };
        let prefixes = prefix.map(str::to_owned).into_iter().chain([tags::prefix_of(file.trim_end_matches(".md"))]);
        let name =
            std::iter::once(key.clone()).chain(prefixes.filter_map(|it| alias(&format!("{it}-{key}")))).find(is_free);
        if let Some(name) = &name
            && let Some(earlier) = self.holders.insert(name.clone(), Holder { known: partner, file: Some(file), words })
            && let Some(loser) = earlier.known.filter(|index| Some(*index) != partner)
        {
            self.losses.entry(loser).or_default().push(name.clone());
        }
        partner.map_or(Step::Create(name.clone()), |index| Step::Update(index, name))
    }
}
