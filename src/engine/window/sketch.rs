//! Raw values, in a sparse log-linear histogram whose cells are split at each limit.

use crate::engine::snapshot::{self, Save, saved_struct};

/// A cell spans the floats that share their first ten bits of mantissa: under 0.1% of their size.
const DROPPED_BITS: u32 = 42;
const ZONE_BITS: u32 = 8;
/// Weights are whole multiples of this fraction, because hdrhistogram counts in integers.
pub const WEIGHT_ONE: f64 = (1 << 20) as f64;

#[derive(Clone, Copy, Debug)]
pub struct Cell {
    /// Ordered like the values. A limit splits a cell, so that none straddles one.
    pub key: i64,
    pub weight: u64,
    pub min: f64,
    pub max: f64,
}

impl Cell {
    pub fn count(&self) -> f64 {
        self.weight as f64 / WEIGHT_ONE
    }

    /// The same for every cell with this key. Negative values have none.
    pub fn magnitude(&self) -> f64 {
        f64::from_bits(((self.key >> ZONE_BITS).max(0) as u64) << DROPPED_BITS)
    }
}

/// The occupied cells of one slice. A key may be there several times, until room runs out.
#[derive(Clone, Debug, Default)]
pub struct Sketch(Vec<Cell>);

impl Sketch {
    pub fn add(&mut self, value: f64, weight: f64, limits: &[f64]) {
        if self.0.len() == self.0.capacity() {
            self.join();
            self.0.reserve_exact(self.0.len() / 2 + 4);
        }
        self.0.push(Cell {
            key: key(value, limits),
            weight: (weight * WEIGHT_ONE).round() as u64,
            min: value,
            max: value,
        });
    }

    /// A cell that straddles a new limit keeps its bounds, which then leave that limit undecided.
    pub fn take_limits(&mut self, limits: &[f64]) {
        for cell in &mut self.0 {
            cell.key = key(cell.min, limits);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        if self.0.len() + other.0.len() > self.0.capacity() {
            self.join();
        }
        self.0.extend_from_slice(&other.0);
    }

    pub fn shrink(&mut self) {
        self.join();
        self.0.shrink_to_fit();
    }

    /// Makes one cell of those with the same key.
    fn join(&mut self) {
        self.0.sort_by_key(|cell| cell.key);
        self.0.dedup_by(|new, cell| {
            let is_same = new.key == cell.key;
            if is_same {
                cell.weight = cell.weight.saturating_add(new.weight);
                cell.min = cell.min.min(new.min);
                cell.max = cell.max.max(new.max);
            }
            is_same
        });
    }

    pub fn iter(&self) -> impl Iterator<Item = &Cell> + Clone {
        self.0.iter()
    }
}

fn key(value: f64, limits: &[f64]) -> i64 {
    let size = (value.abs().to_bits() >> DROPPED_BITS) as i64;
    let zone: i64 = limits.iter().map(|&limit| i64::from(value > limit) + i64::from(value >= limit)).sum();
    (if value < 0.0 { -1 - size } else { size } << ZONE_BITS) + zone
}

impl Save for Sketch {
    type Saved = Vec<snapshot::Cell>;

    fn save(&self) -> Self::Saved {
        self.0.save()
    }

    fn restore(saved: Self::Saved) -> Self {
        Self(Save::restore(saved))
    }
}

saved_struct!(Cell: key, weight, min, max);
