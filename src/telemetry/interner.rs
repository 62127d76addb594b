//! Interning, so that each distinct label of a request is read once. Most of a request is the same few labels again.

use std::hash::Hash;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use super::Batch;
use super::batch::Label;

/// Labels that never repeat, such as a span's ids, must not fill it.
const MAX_KNOWN: usize = 8192;

/// `K` is a label as it was sent, before any decoding.
pub struct Interner<K> {
    known: HashMap<K, Label>,
    /// The present series' labels, and past `position` an earlier one's. A label is likeliest to be
    /// the one that stood in its place before, and that takes no hashing to find.
    recent: Vec<(K, Label)>,
    position: usize,
    /// How many labels `le` the present series has. They come and go between a histogram's lines, and
    /// would push the others out of their places, so they take none.
    edges: usize,
    /// How many of `recent` are known to have distinct names.
    distinct: usize,
}

impl<K> Default for Interner<K> {
    fn default() -> Self {
        Self { known: HashMap::new(), recent: Vec::new(), position: 0, edges: 0, distinct: 0 }
    }
}

impl<K: Copy + Eq + Hash> Interner<K> {
    pub fn begin_series(&mut self) {
        self.position = 0;
        self.edges = 0;
    }

    /// How many labels the present series has so far.
    pub fn count(&self) -> usize {
        self.position + self.edges
    }

    /// A label that has been read before. It does not join the present series.
    #[inline]
    pub fn known(&self, sent: K) -> Option<Label> {
        self.known.get(&sent).copied()
    }

    /// The next label, if `is_next` says that it is the one that stood here before.
    #[inline(always)]
    pub fn repeated(&mut self, is_next: impl FnOnce(K) -> bool) -> Option<(K, Label)> {
        let found = self.recent.get(self.position).copied().filter(|(sent, _)| is_next(*sent))?;
        self.position += 1;
        Some(found)
    }

    /// The next label. `intern` is called only for one that is new.
    #[inline(always)]
    pub fn label<E>(
        &mut self,
        sent: K,
        batch: &mut Batch,
        intern: impl FnOnce(&mut Batch) -> Result<Label, E>,
    ) -> Result<Label, E> {
        match self.repeated(|before| before == sent) {
            Some((_, label)) => Ok(label),
            None => self.other_label(sent, batch, intern),
        }
    }

    /// The same, for one that is not `repeated`.
    pub fn other_label<E>(
        &mut self,
        sent: K,
        batch: &mut Batch,
        intern: impl FnOnce(&mut Batch) -> Result<Label, E>,
    ) -> Result<Label, E> {
        let label = if self.known.len() == MAX_KNOWN {
            self.known(sent).map_or_else(|| intern(batch), Ok)?
        } else {
            match self.known.entry(sent) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(new) => *new.insert(intern(batch)?),
            }
        };
        if batch.pair(label).0 == "le" {
            self.edges += 1;
            return Ok(label);
        }
        match self.recent.get_mut(self.position) {
            Some(before) => {
                if batch.name_id(before.1) != batch.name_id(label) {
                    self.distinct = self.distinct.min(self.position);
                }
                *before = (sent, label);
            }
            None => self.recent.push((sent, label)),
        }
        self.position += 1;
        Ok(label)
    }

    /// Whether the present series has two labels of one name.
    #[inline]
    pub fn has_repeated_name(&mut self, batch: &Batch) -> bool {
        while self.distinct < self.position {
            let name = batch.name_id(self.recent[self.distinct].1);
            if self.recent[..self.distinct].iter().any(|(_, earlier)| batch.name_id(*earlier) == name) {
                return true;
            }
            self.distinct += 1;
        }
        self.edges > 1
    }
}

/// `strip_prefix`, without the call to `memcmp`, which takes longer than comparing a label does.
#[inline(always)]
pub fn after<'a>(bytes: &'a [u8], prefix: &[u8]) -> Option<&'a [u8]> {
    #[inline(always)]
    fn in_steps<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        for (a, b) in a.as_chunks::<N>().0.iter().zip(b.as_chunks().0) {
            if a != b {
                return false;
            }
        }
        a.last_chunk::<N>() == b.last_chunk::<N>()
    }
    let (start, rest) = bytes.split_at_checked(prefix.len())?;
    let is_same = match prefix.len() {
        32.. => in_steps::<32>(start, prefix),
        16.. => in_steps::<16>(start, prefix),
        8.. => in_steps::<8>(start, prefix),
        4.. => in_steps::<4>(start, prefix),
        _ => in_steps::<1>(start, prefix),
    };
    is_same.then_some(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_of_any_length_must_agree_in_every_byte() {
        let bytes: Vec<u8> = (0..100).collect();
        for length in 0..=bytes.len() {
            assert_eq!(after(&bytes, &bytes[..length]), Some(&bytes[length..]));
            for wrong in 0..length {
                let mut prefix = bytes[..length].to_vec();
                prefix[wrong] ^= 0x80;
                assert_eq!(after(&bytes, &prefix), None);
            }
        }
        assert_eq!(after(&bytes[..5], &bytes[..6]), None);
    }
}
