//! The samples of several recordings, in time order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use hashbrown::HashMap;
use slab::Slab;

use super::recording::Recording;
use crate::telemetry::{Batch, Protocol, Sample, SenderId, Time, Value};

/// How many samples of each file are read ahead. Within that, a file may be in any order.
const LOOKAHEAD: usize = 100_000;

/// The samples of one batch that are still to come.
struct Cursor {
    batch: Rc<Batch>,
    /// Their times and indexes, latest first.
    remaining: Vec<(Time, usize)>,
    recording: usize,
}

pub struct Merged {
    /// Each with the number of its samples that are read but not taken.
    recordings: Vec<(Recording, usize)>,
    cursors: Slab<Cursor>,
    /// Each cursor's next time, its batch's number, which keeps ties in file order, and its slot.
    queue: BinaryHeap<Reverse<(Time, u64, usize)>>,
    batches_read: u64,
    due: Due,
}

#[derive(Default)]
pub struct Due(Vec<(Rc<Batch>, usize)>);

impl Due {
    pub fn samples(&self) -> impl Iterator<Item = Sample<'_>> {
        self.0.iter().filter_map(|(batch, index)| batch.sample(*index))
    }
}

impl Merged {
    pub fn new(recordings: Vec<Recording>) -> Result<Self> {
        let recordings: Vec<_> = recordings.into_iter().map(|recording| (recording, 0)).collect();
        let mut merged =
            Self { recordings, cursors: Slab::new(), queue: BinaryHeap::new(), batches_read: 0, due: Due::default() };
        for recording in 0..merged.recordings.len() {
            merged.read_ahead(recording)?;
        }
        Ok(merged)
    }

    pub fn next_time(&self) -> Option<Time> {
        self.queue.peek().map(|Reverse((time, ..))| *time)
    }

    pub fn take_until(&mut self, time: Time) -> Result<Due> {
        while self.next_time().is_some_and(|next| next <= time) {
            let Some(Reverse((_, number, slot))) = self.queue.pop() else { break };
            let cursor = &mut self.cursors[slot];
            let recording = cursor.recording;
            self.due.0.extend(cursor.remaining.pop().map(|(_, index)| (Rc::clone(&cursor.batch), index)));
            match cursor.remaining.last() {
                Some(&(next, _)) => self.queue.push(Reverse((next, number, slot))),
                None => drop(self.cursors.remove(slot)),
            }
            self.recordings[recording].1 -= 1;
            self.read_ahead(recording)?;
        }
        Ok(std::mem::take(&mut self.due))
    }

    fn read_ahead(&mut self, recording: usize) -> Result<()> {
        let (file, waiting) = &mut self.recordings[recording];
        while *waiting < LOOKAHEAD {
            let Some(batch) = file.next_batch()?.map(Rc::new) else { break };
            let exports = exports(&batch);
            let mut remaining = Vec::with_capacity(batch.len());
            for (index, sample) in batch.samples().enumerate() {
                // An invalid point's time must not set the clock.
                match sample.point().value {
                    Value::Invalid(_) => self.due.0.push((Rc::clone(&batch), index)),
                    _ => remaining.push((exports.get(&sample.sender()).copied().unwrap_or(sample.time()), index)),
                }
            }
            remaining.sort_unstable_by(|a, b| b.cmp(a));
            let Some(&(first, _)) = remaining.last() else { continue };
            *waiting += remaining.len();
            self.batches_read += 1;
            self.queue.push(Reverse((
                first,
                self.batches_read,
                self.cursors.insert(Cursor { batch, remaining, recording }),
            )));
        }
        Ok(())
    }
}

/// When each sender's export began. An SDK stamps its instruments one after another, and an
/// evaluation between them would see half of a ratio.
fn exports(batch: &Batch) -> HashMap<SenderId, Time> {
    let mut spans = HashMap::new();
    for sample in batch.samples().filter(|sample| batch.protocol() == Protocol::Otlp && !sample.kind().is_events()) {
        let (first, last) = spans.entry(sample.sender()).or_insert((Time::MAX, Time::MIN));
        *first = sample.time().min(*first);
        *last = sample.time().max(*last);
    }
    let brief = spans.into_iter().filter(|(_, (first, last))| last.since(*first) < Duration::from_millis(500));
    brief.map(|(sender, (first, _))| (sender, first)).collect()
}
