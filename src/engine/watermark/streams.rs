//! A group's streams. A copy of them is cheap, because each stream is shared until it changes.
//!
//! One request can touch every objective, and must not wait while a checkpoint saves them all.

use std::ops::{Index, IndexMut};

use slab::Slab;
use triomphe::Arc;

use super::stream::Stream;
use crate::engine::snapshot::{self, Save, Slots};

#[derive(Clone, Debug, Default)]
pub struct Streams(Slab<Arc<Stream>>);

impl Streams {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Every slot lies below this.
    pub fn capacity(&self) -> usize {
        self.0.capacity()
    }

    pub fn contains(&self, slot: usize) -> bool {
        self.0.contains(slot)
    }

    pub fn insert(&mut self, stream: Stream) -> usize {
        self.0.reserve_exact(usize::from(self.0.is_empty()));
        self.0.insert(Arc::new(stream))
    }

    pub fn retain(&mut self, keep: impl Fn(&Stream) -> bool) {
        self.0.retain(|_, stream| keep(stream));
    }

    pub fn get_mut(&mut self, slot: usize) -> Option<&mut Stream> {
        self.0.get_mut(slot).map(Arc::make_mut)
    }

    pub fn with_slots(&self) -> impl Iterator<Item = (usize, &Stream)> {
        self.0.iter().map(|(slot, stream)| (slot, &**stream))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Stream> {
        self.with_slots().map(|(_, stream)| stream)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Stream> {
        self.0.iter_mut().map(|(_, stream)| Arc::make_mut(stream))
    }
}

impl Index<usize> for Streams {
    type Output = Stream;

    #[inline(always)]
    fn index(&self, slot: usize) -> &Stream {
        &self.0[slot]
    }
}

impl IndexMut<usize> for Streams {
    #[inline(always)]
    fn index_mut(&mut self, slot: usize) -> &mut Stream {
        Arc::make_mut(&mut self.0[slot])
    }
}

impl Save for Streams {
    type Saved = Slots<snapshot::Stream>;

    fn save(&self) -> Self::Saved {
        self.with_slots().map(|(slot, stream)| (slot, stream.save())).collect()
    }

    fn restore(saved: Self::Saved) -> Self {
        Self(saved.into_iter().map(|(slot, stream)| (slot, Arc::new(Stream::restore(stream)))).collect())
    }
}
