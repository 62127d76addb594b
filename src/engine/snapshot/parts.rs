//! The bytes of a checkpoint and of the journal. Unlike JSON, MessagePack holds infinite floats, and Snappy's
//! frames add a checksum.

use std::io::{Read, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// The names of the parts that are not pages.
pub const HEAD: &str = "head";
pub const ORPHANED_BUDGETS: &str = "orphaned_budgets";
pub const FORGOTTEN_SERIES: &str = "forgotten_series";
pub const EVENT_IDS: &str = "event_ids";
/// And of those that are.
pub const OBJECTIVES: &str = "objectives";
pub const SERIES: &str = "series";
pub const SENDERS: &str = "senders";
pub const REPLICA_SETS: &str = "replica_sets";

/// A piece of a checkpoint. It replaces the one with the same key.
#[derive(Clone, Debug)]
pub struct Part {
    pub key: String,
    pub bytes: Vec<u8>,
}

impl Part {
    pub fn new(name: &str, page: usize, content: &impl Serialize) -> Self {
        let mut bytes = Vec::new();
        append(&mut bytes, content);
        Self { key: format!("{name}/{page}"), bytes: compress(&bytes) }
    }

    pub fn name(&self) -> &str {
        self.key.split('/').next().unwrap_or_default()
    }
}

/// The parts of a checkpoint. One that can't be read is passed over.
pub struct PartReader {
    parts: Vec<Part>,
    pub unreadable: Vec<String>,
}

impl PartReader {
    pub fn new(parts: Vec<Part>) -> Self {
        Self { parts, unreadable: Vec::new() }
    }

    pub fn all<T: DeserializeOwned>(&mut self, name: &str) -> impl Iterator<Item = T> {
        let Self { parts, unreadable } = self;
        parts.extract_if(.., move |part| part.name() == name).filter_map(|part| {
            let content = decode(&part.bytes);
            unreadable.extend(content.is_none().then_some(part.key));
            content
        })
    }

    pub fn only<T: DeserializeOwned>(&mut self, name: &str) -> Option<T> {
        self.all(name).next()
    }
}

#[inline]
pub fn append(bytes: &mut Vec<u8>, content: &impl Serialize) {
    rmp_serde::encode::write(bytes, content).expect("saved types are plain data, and a Vec takes any bytes");
}

pub fn compress(bytes: &[u8]) -> Vec<u8> {
    let mut compressed = Vec::new();
    let mut encoder = snap::write::FrameEncoder::new(&mut compressed);
    encoder.write_all(bytes).and_then(|()| encoder.flush()).expect("a Vec takes any bytes");
    drop(encoder);
    compressed
}

pub fn decode<T: DeserializeOwned>(compressed: &[u8]) -> Option<T> {
    rmp_serde::from_slice(&decompress(compressed)?).ok()
}

/// `None` if they are damaged.
pub fn decompress(compressed: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    snap::read::FrameDecoder::new(compressed).read_to_end(&mut bytes).ok().map(|_| bytes)
}
