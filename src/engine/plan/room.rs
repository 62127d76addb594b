//! How much more the engine may take on before the process runs out of memory.
//!
//! The server says what is resident. Between its readings, each new series and group is charged a generous estimate.

/// A series' link to one objective, and what may come with it: the series, its text, its sender and its stream.
const SERIES_BYTES: u64 = 2 << 10;
/// A group with a full window.
const GROUP_BYTES: u64 = 20 << 10;
/// The share of the limit that may be filled. The rest is for requests, checkpoints and what grows unforeseen.
const FULL: f64 = 0.75;
/// Past this share, not even the place of a forgotten series is given out again.
const BRIM: f64 = 0.95;

/// In bytes.
#[derive(Clone, Copy, Debug)]
pub struct MemoryReading {
    pub resident: u64,
    pub limit: u64,
}

/// What the engine holds, by its estimates.
pub const fn weight(series: usize, groups: usize) -> u64 {
    series as u64 * SERIES_BYTES + groups as u64 * GROUP_BYTES
}

/// All are weights.
#[derive(Clone, Copy, Debug)]
pub struct Room {
    held: u64,
    held_at_reading: u64,
    most_held: u64,
    ceiling: u64,
}

/// Without a reading there is no limit, so a restart takes back all that was acknowledged.
impl Default for Room {
    fn default() -> Self {
        Self { held: 0, held_at_reading: 0, most_held: 0, ceiling: u64::MAX }
    }
}

impl Room {
    /// `unfilled` is how many windows the groups together have yet to fill.
    pub fn note(&mut self, MemoryReading { resident, limit }: MemoryReading, held: u64, unfilled: f64) {
        let used = resident as f64 / limit as f64;
        let free = ((FULL - used) * limit as f64 - unfilled * GROUP_BYTES as f64) as u64;
        // The allocator keeps what forgotten series and large requests took, so being resident proves little.
        // What fitted once is let in again by steps, and the less of it the higher the readings go.
        let most_held = self.most_held.max(held).max(limit / 8);
        let fitted = (most_held as f64 * ((BRIM - used) / (BRIM - FULL)).min(1.0)) as u64;
        let ceiling = held.saturating_add(free).max(fitted.min(held + limit / 32));
        *self = Self { held, held_at_reading: held, most_held, ceiling };
    }

    pub fn is_full(&self) -> bool {
        self.held >= self.ceiling
    }

    /// Whether over half of what the last reading allowed is taken.
    pub fn is_running_out(&self) -> bool {
        self.held > self.held_at_reading.midpoint(self.ceiling)
    }

    pub fn take(&mut self, weight: u64) {
        self.held += weight;
    }

    pub fn give_back(&mut self, weight: u64) {
        self.held = self.held.saturating_sub(weight);
    }
}
