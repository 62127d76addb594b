//! Where a series' samples go.

use indexmap::IndexMap;

use crate::telemetry::{Kind, SeriesId};

/// An untyped `x_count` may be both a series and part of a histogram.
#[derive(Clone, Copy, Debug)]
pub struct SeriesRef {
    pub series: Option<u32>,
    /// A histogram, and the slot among its parts. Its buckets share a ref, with the first one's slot.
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

/// Series refs by id, in the order in which they were made. Series come round in that order, so the next
/// one is tried first: it is in the processor's cache already, and a slot of a hash table is not.
#[derive(Clone, Debug, Default)]
pub struct SeriesIndex {
    all: IndexMap<SeriesId, SeriesRef, foldhash::fast::RandomState>,
    next: usize,
}

impl SeriesIndex {
    #[inline(always)]
    pub fn get(&mut self, id: SeriesId) -> Option<SeriesRef> {
        // A histogram's own entry, which no sample has the id of, lies between those of its parts.
        let is_it = |index: &usize| self.all.get_index(*index).is_some_and(|(known, _)| *known == id);
        let index = (self.next..self.next + 2).find(is_it).or_else(|| self.all.get_index_of(&id))?;
        self.next = index + 1;
        Some(self.all[index])
    }

    pub fn insert(&mut self, id: SeriesId, series_ref: SeriesRef) {
        self.all.insert(id, series_ref);
    }

    pub fn retain(&mut self, keep: impl FnMut(&SeriesId, &mut SeriesRef) -> bool) {
        self.all.retain(keep);
    }
}
