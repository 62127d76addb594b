//! Percentiles of raw values: within 0.1% of exact, and exactly on the right side of every limit.

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

use crate::engine::aggregate::estimate::Estimate;

/// A cell spans the floats that share their first ten bits of mantissa: under 0.1% of their size.
const DROPPED_BITS: u32 = 42;
const ZONE_BITS: u32 = 8;
/// Weights are whole multiples of this fraction, because hdrhistogram counts in integers.
const WEIGHT_ONE: f64 = (1 << 20) as f64;
const LOCATOR_TOP: u64 = 1 << 32;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Cell {
    /// Ordered like the values. A limit splits a cell, so that none straddles one.
    key: i64,
    weight: u64,
    pub min: f64,
    pub max: f64,
}

impl Cell {
    pub fn count(&self) -> f64 {
        self.weight as f64 / WEIGHT_ONE
    }

    /// The same for every cell with this key. Negative values have none.
    fn magnitude(&self) -> f64 {
        f64::from_bits(((self.key >> ZONE_BITS).max(0) as u64) << DROPPED_BITS)
    }
}

/// The occupied cells of one slice. A key may be there several times, until room runs out.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cells(Vec<Cell>);

impl Cells {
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
        self.0.iter_mut().for_each(|cell| cell.key = key(cell.min, limits));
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
                (cell.weight, cell.min, cell.max) =
                    (cell.weight.saturating_add(new.weight), cell.min.min(new.min), cell.max.max(new.max));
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

/// Finds a rank among the cells of many slices. One hdrhistogram, shared by all objectives, narrows
/// the search to a percent of the range, so that only the cells there need sorting.
pub struct Ranker {
    locator: Histogram<u64>,
    nearby: Vec<Cell>,
}

impl Default for Ranker {
    fn default() -> Self {
        let locator = Histogram::new_with_max(LOCATOR_TOP, 2).expect("the range and precision are valid constants");
        Self { locator, nearby: Vec::new() }
    }
}

impl Ranker {
    /// The value that has `rank` values at or below it.
    pub fn at_rank<'a>(&mut self, cells: impl Iterator<Item = &'a Cell> + Clone, rank: f64) -> Option<Estimate> {
        let top = cells.clone().map(Cell::magnitude).fold(f64::MIN_POSITIVE, f64::max);
        let place = |cell: &Cell| (cell.magnitude() / top * LOCATOR_TOP as f64) as u64;
        self.locator.reset();
        cells.clone().for_each(|cell| self.locator.saturating_record_n(place(cell), cell.weight));
        let mut wanted = ((rank * WEIGHT_ONE) as u64).min(self.locator.len());
        let found =
            self.locator.iter_recorded().find(|step| holds(&mut wanted, step.count_at_value()))?.value_iterated_to();

        self.nearby.clear();
        self.nearby.extend(cells.filter(|cell| self.locator.equivalent(place(cell), found)));
        self.nearby.sort_unstable_by_key(|cell| cell.key);
        let weight = |same: &[Cell]| same.iter().fold(0, |sum: u64, cell| sum.saturating_add(cell.weight));
        let same = self.nearby.chunk_by(|a, b| a.key == b.key).find(|same| holds(&mut wanted, weight(same)))?;
        let (min, max) =
            same.iter().fold((f64::MAX, f64::MIN), |(min, max), cell| (min.min(cell.min), max.max(cell.max)));
        Some(Estimate::between(min.midpoint(max), min, max))
    }
}

/// Whether the next `weight` reaches the wanted rank. If not, the rank is counted on past it.
fn holds(wanted: &mut u64, weight: u64) -> bool {
    let is_here = *wanted <= weight;
    if !is_here {
        *wanted -= weight;
    }
    is_here
}
