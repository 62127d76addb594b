//! One copy of whatever many series have in common.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use hashbrown::{DefaultHashBuilder, HashTable};

use super::SeriesState;
use super::meta::{Description, Text};
use crate::engine::ingest::binding::Feed;

#[derive(Clone, Debug, Default)]
pub struct SharedParts {
    hasher: DefaultHashBuilder,
    descriptions: HashTable<Arc<Description>>,
    sender_texts: HashTable<Arc<Text>>,
    feeds: HashTable<Arc<Feed>>,
}

impl SharedParts {
    /// Swaps the series' own copies for those that others hold.
    pub fn share(&mut self, series: &mut SeriesState) {
        intern(&mut series.meta.description, &mut self.descriptions, &self.hasher);
        intern(&mut series.meta.sender_text, &mut self.sender_texts, &self.hasher);
        for binding in &mut series.bindings {
            intern(&mut binding.feed, &mut self.feeds, &self.hasher);
        }
    }

    pub fn forget_unused(&mut self) {
        self.descriptions.retain(|it| Arc::strong_count(it) > 1);
        self.sender_texts.retain(|it| Arc::strong_count(it) > 1);
        self.feeds.retain(|it| Arc::strong_count(it) > 1);
    }
}

fn intern<T: Hash + PartialEq>(value: &mut Arc<T>, known: &mut HashTable<Arc<T>>, hasher: &DefaultHashBuilder) {
    let entry = known.entry(hasher.hash_one(&*value), |it| it == value, |it| hasher.hash_one(it));
    *value = Arc::clone(entry.or_insert_with(|| Arc::clone(value)).get());
}
