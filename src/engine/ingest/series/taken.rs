//! The points that a series has taken lately, to know a retry by. They may come in any order.

use std::collections::VecDeque;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::engine::ingest::event_ids::RETRY_MEMORY;
use crate::engine::types::DropReason;
use crate::telemetry::{Histogram, Point, Time};

/// How many are remembered at the least.
const FEWEST: usize = 16;
/// A digest of a delta's content is mixed into these bits of its time, which span 17 ms.
const CONTENT_MASK: i64 = (1 << 24) - 1;

/// Their times, ascending.
#[derive(Clone, Debug, Default)]
pub struct Taken(pub VecDeque<Time>);

#[derive(PartialEq, Eq)]
pub enum Writers {
    One,
    Several,
}

impl Taken {
    /// Replicas that share a resource may send deltas for the same time, so a retry has the same content too.
    pub fn take_delta(&mut self, point: Point<'_>, data: &Histogram<'_>) -> Result<Writers, DropReason> {
        let numbers =
            [data.count, data.sum.unwrap_or_default()].into_iter().chain(data.buckets.iter().map(|it| it.count));
        let start = point.start.unwrap_or_default().nanos().cast_unsigned();
        let content = numbers.fold(start, |digest, number| xxh3_64_with_seed(&number.to_le_bytes(), digest));
        let nanos = point.time.nanos();
        let first = self.0.partition_point(|it| it.nanos() < nanos & !CONTENT_MASK);
        let mut together = self.0.range(first..).take_while(|it| it.nanos() <= nanos | CONTENT_MASK).peekable();
        let writers = if together.peek().is_some() { Writers::Several } else { Writers::One };
        // Format 4 saved times without their content.
        if together.any(|it| *it == point.time) {
            return Err(DropReason::Duplicate);
        }
        self.take_once(Time::from_nanos(nanos ^ (content.cast_signed() & CONTENT_MASK))).map(|()| writers)
    }

    pub fn take_once(&mut self, time: Time) -> Result<(), DropReason> {
        match self.0.back() {
            Some(newest) if *newest >= time => {
                let index = self.0.binary_search(&time).err().ok_or(DropReason::Duplicate)?;
                self.0.insert(index, time);
            }
            _ => self.0.push_back(time),
        }
        // Few go at a time, so that a clock which leaps ahead does not make all look old.
        for _ in 0..self.0.len().saturating_sub(FEWEST).min(2) {
            self.0.pop_front_if(|oldest| *oldest + RETRY_MEMORY <= time);
        }
        Ok(())
    }
}
