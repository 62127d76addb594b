//! Buffers that the next request can use again. Fresh pages cost more than decoding what goes in them.

use std::sync::Mutex;

use crate::lock;

const MAX_POOLED: usize = 4;
const MAX_BYTES: usize = 2 << 20;

pub struct BufferPool<T>(Mutex<Vec<T>>);

impl<T> BufferPool<T> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    /// It holds whatever its last user left.
    pub fn take(&self) -> Option<T> {
        lock(&self.0).pop()
    }

    pub fn put(&self, bytes: usize, buffer: T) {
        let mut pooled = lock(&self.0);
        if bytes <= MAX_BYTES && pooled.len() < MAX_POOLED {
            pooled.push(buffer);
        }
    }
}
