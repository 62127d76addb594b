//! Where a series' samples go.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};

use crate::telemetry::{Kind, SeriesId};

/// An untyped `x_count` may be both a series and part of a histogram.
#[derive(Clone, Copy, Debug)]
pub struct SeriesRef {
    pub series: Option<u32>,
    /// A histogram, and which of its totals this is. Its buckets share a ref.
    pub part: Option<(u32, u16)>,
    pub generation: Generation,
}

/// What was known of a series' type when it was matched. It is matched again when that changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Generation {
    /// `None` for a series that was restored.
    pub sent_kind: Option<Kind>,
    pub declarations: u16,
}

impl SeriesRef {
    /// The indexes of the series that it leads to.
    #[inline]
    pub fn ends(self) -> impl Iterator<Item = u32> {
        self.series.into_iter().chain(self.part.map(|(whole, _)| whole))
    }
}

/// How far past a cursor a series is looked for. Between two of a histogram's entries lie its others.
const LOOKAHEAD: usize = 4;
/// Requests wait while a table grows, which for a million series in one would take too long.
const TABLES: usize = 32;

/// Series refs by id, in the order in which they were made. Series come round in that order, so the next
/// few are tried first: they are in the processor's cache already, and a slot of a hash table is not.
#[derive(Clone, Debug, Default)]
pub struct SeriesIndex {
    all: Vec<(SeriesId, SeriesRef)>,
    /// Where each lies in `all`.
    tables: [HashTable<u32>; TABLES],
    hasher: DefaultHashBuilder,
    /// Where the last lookups have left off, the latest first. One shard's request runs through the entries
    /// of several, because a histogram's buckets have theirs from whichever shard was first.
    cursors: [usize; 3],
}

impl SeriesIndex {
    #[inline(always)]
    pub fn get(&mut self, id: SeriesId) -> Option<SeriesRef> {
        let is_it = |index: &usize| self.all.get(*index).is_some_and(|(known, _)| *known == id);
        let mut ahead = self.cursors.iter().map(|&cursor| (cursor..cursor + LOOKAHEAD).find(is_it)).enumerate();
        let (used, index) = match ahead.find_map(|(used, index)| Some((used, index?))) {
            Some(found) => found,
            None => (self.cursors.len() - 1, self.index_of(id)?),
        };
        for later in (0..used).rev() {
            self.cursors[later + 1] = self.cursors[later];
        }
        self.cursors[0] = index + 1;
        Some(self.all[index].1)
    }

    fn index_of(&self, id: SeriesId) -> Option<usize> {
        let found = self.tables[table_of(id)].find(self.hasher.hash_one(id), |index| self.all[*index as usize].0 == id);
        found.map(|index| *index as usize)
    }

    pub fn insert(&mut self, id: SeriesId, series_ref: SeriesRef) {
        match self.index_of(id) {
            Some(index) => self.all[index].1 = series_ref,
            None => {
                self.all.push((id, series_ref));
                self.enter(self.all.len() - 1);
            }
        }
    }

    fn enter(&mut self, index: usize) {
        let hash = |index: &u32| self.hasher.hash_one(self.all[*index as usize].0);
        self.tables[table_of(self.all[index].0)].insert_unique(hash(&(index as u32)), index as u32, hash);
    }

    pub fn retain(&mut self, keep: impl Fn(SeriesRef) -> bool) {
        self.all.retain(|(_, series_ref)| keep(*series_ref));
        self.tables.iter_mut().for_each(HashTable::clear);
        for index in 0..self.all.len() {
            self.enter(index);
        }
    }
}

fn table_of(id: SeriesId) -> usize {
    id.halves()[0] as usize % TABLES
}
