//! Buffers that the next request can use again. Fresh pages cost more than decoding what goes in them.

use std::sync::Mutex;

use crate::lock;

const MAX_SPARES: usize = 4;
const MAX_BYTES: usize = 2 << 20;

pub struct Spares<T>(Mutex<Vec<T>>);

impl<T> Spares<T> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    /// It holds whatever its last user left.
    pub fn take(&self) -> Option<T> {
        lock(&self.0).pop()
    }

    pub fn give(&self, bytes: usize, spare: T) {
        let mut spares = lock(&self.0);
        if bytes <= MAX_BYTES && spares.len() < MAX_SPARES {
            spares.push(spare);
        }
    }
}
