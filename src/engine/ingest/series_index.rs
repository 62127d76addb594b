//! Where a series' samples go.

use indexmap::IndexMap;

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

/// Series refs by id, in the order in which they were made. Series come round in that order, so the next
/// few are tried first: they are in the processor's cache already, and a slot of a hash table is not.
#[derive(Clone, Debug, Default)]
pub struct SeriesIndex {
    all: IndexMap<SeriesId, SeriesRef, foldhash::fast::RandomState>,
    /// Where the last lookups have left off, the latest first. One shard's request runs through the entries
    /// of several, because a histogram's buckets have theirs from whichever shard was first.
    cursors: [usize; 3],
}

impl SeriesIndex {
    #[inline(always)]
    pub fn get(&mut self, id: SeriesId) -> Option<SeriesRef> {
        let is_it = |index: &usize| self.all.get_index(*index).is_some_and(|(known, _)| *known == id);
        let mut ahead = self.cursors.iter().map(|&cursor| (cursor..cursor + LOOKAHEAD).find(is_it)).enumerate();
        let (used, index) = match ahead.find_map(|(used, index)| Some((used, index?))) {
            Some(found) => found,
            None => (self.cursors.len() - 1, self.all.get_index_of(&id)?),
        };
        for later in (0..used).rev() {
            self.cursors[later + 1] = self.cursors[later];
        }
        self.cursors[0] = index + 1;
        Some(self.all[index])
    }

    pub fn insert(&mut self, id: SeriesId, series_ref: SeriesRef) {
        self.all.insert(id, series_ref);
    }

    pub fn retain(&mut self, keep: impl FnMut(&SeriesId, &mut SeriesRef) -> bool) {
        self.all.retain(keep);
    }
}
