//! Items in pages, so that a checkpoint holds only what has changed, and nothing waits for all of it.
//!
//! A checkpoint is of one instant. A page that it still owes is saved just before it changes again.

use std::collections::BTreeMap;
use std::ops::{Deref, Index, IndexMut};

use serde::Serialize;
use serde::de::DeserializeOwned;
use slab::Slab;

use crate::engine::snapshot::{Part, PartReader, Save, Slots};

pub trait Paged: Clone + Save<Saved: Serialize + DeserializeOwned> {
    /// Of its parts in a checkpoint.
    const NAME: &str;
    const PER_PAGE: usize;
    /// Whether a page that is about to change is only copied, and saved later. That is quicker, and takes more memory.
    const IS_COPIED: bool = false;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mark {
    Unchanged,
    Changed,
    /// To the checkpoint that is under way.
    Owed,
}

#[derive(Clone, Debug)]
pub struct Pages<T> {
    items: Slab<T>,
    marks: Vec<Mark>,
    /// The pages that were owed when the checkpoint began.
    owed: Vec<usize>,
    /// By page.
    copied: BTreeMap<usize, Slots<T>>,
    saved: Vec<Part>,
}

impl<T> Default for Pages<T> {
    fn default() -> Self {
        Self { items: Slab::new(), marks: Vec::new(), owed: Vec::new(), copied: BTreeMap::new(), saved: Vec::new() }
    }
}

impl<T: Paged> Pages<T> {
    pub fn restore(parts: &mut PartReader) -> Self {
        Self::restore_with(parts, |_| {})
    }

    /// `finish` is given each item before the next is read.
    pub fn restore_with(parts: &mut PartReader, mut finish: impl FnMut(&mut T)) -> Self {
        let restore = |(index, saved)| {
            let mut item = T::restore(saved);
            finish(&mut item);
            (index, item)
        };
        let items: Slab<T> = parts.all::<Slots<T::Saved>>(T::NAME).flatten().map(restore).collect();
        Self { marks: vec![Mark::Changed; items.capacity().div_ceil(T::PER_PAGE)], items, ..Self::default() }
    }

    pub fn insert(&mut self, item: T) -> usize {
        let index = self.items.vacant_key();
        self.marks.resize(self.marks.len().max(index / T::PER_PAGE + 1), Mark::Unchanged);
        self.touch(index);
        self.items.insert(item)
    }

    pub fn remove(&mut self, index: usize) -> T {
        self.touch(index);
        self.items.remove(index)
    }

    /// Leaves none.
    pub fn take_all(&mut self) -> Slab<T> {
        self.touch_all();
        std::mem::take(&mut self.items)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (usize, &mut T)> {
        self.touch_all();
        self.items.iter_mut()
    }

    /// For changes that a restart can work out again from what is saved.
    pub fn untracked(&mut self, index: usize) -> &mut T {
        // An evaluation changes all that a copy shares.
        self.save_copy(index / T::PER_PAGE);
        &mut self.items[index]
    }

    pub fn indexes_of(&self, is_wanted: impl Fn(usize, &T) -> bool) -> Vec<usize> {
        self.items.iter().filter(|(index, item)| is_wanted(*index, item)).map(|(index, _)| index).collect()
    }

    #[inline(always)]
    pub fn touch(&mut self, index: usize) {
        let page = index / T::PER_PAGE;
        if self.marks[page] != Mark::Changed {
            self.save_if_owed(page);
            self.marks[page] = Mark::Changed;
        }
    }

    pub fn touch_all(&mut self) {
        for page in 0..self.marks.len() {
            self.touch(page * T::PER_PAGE);
        }
    }

    pub fn has_changed(&self) -> bool {
        self.marks.contains(&Mark::Changed)
    }

    pub fn begin_checkpoint(&mut self, is_full: bool) {
        self.owed = (0..self.marks.len()).filter(|page| is_full || self.marks[*page] != Mark::Unchanged).collect();
        for page in &self.owed {
            self.marks[*page] = Mark::Owed;
        }
    }

    pub fn next_part(&mut self) -> Option<Part> {
        while self.saved.is_empty() {
            let page = self.owed.pop()?;
            self.save_if_owed(page);
            self.save_copy(page);
        }
        self.saved.pop()
    }

    #[cold]
    fn save_if_owed(&mut self, page: usize) {
        if self.marks[page] == Mark::Owed {
            self.marks[page] = Mark::Unchanged;
            let indexes = page * T::PER_PAGE..(page + 1) * T::PER_PAGE;
            let items = indexes.filter_map(|index| Some((index, self.items.get(index)?)));
            if T::IS_COPIED {
                self.copied.insert(page, items.map(|(index, item)| (index, item.clone())).collect());
            } else {
                self.saved.push(part_of(page, items));
            }
        }
    }

    fn save_copy(&mut self, page: usize) {
        if let Some(items) = self.copied.remove(&page) {
            self.saved.push(part_of(page, items.iter().map(|(index, item)| (*index, item))));
        }
    }
}

fn part_of<'a, T: Paged + 'a>(page: usize, items: impl Iterator<Item = (usize, &'a T)>) -> Part {
    Part::new(T::NAME, page, &items.map(|(index, item)| (index, item.save())).collect::<Slots<_>>())
}

impl<T> Deref for Pages<T> {
    type Target = Slab<T>;

    fn deref(&self) -> &Slab<T> {
        &self.items
    }
}

impl<T> Index<usize> for Pages<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: usize) -> &T {
        &self.items[index]
    }
}

impl<T: Paged> IndexMut<usize> for Pages<T> {
    #[inline(always)]
    fn index_mut(&mut self, index: usize) -> &mut T {
        self.touch(index);
        &mut self.items[index]
    }
}
