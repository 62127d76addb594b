//! Raw values, in a sparse log-linear histogram whose cells are split at each limit.

use bytemuck::{cast_slice, pod_collect_to_vec};
use serde_bytes::ByteBuf;

use crate::engine::snapshot::{self, Save, saved_struct};

/// A cell spans the floats that share their first ten bits of mantissa: under 0.1% of their size.
const DROPPED_BITS: u32 = 42;
const ZONE_BITS: u32 = 8;
/// Weights are whole multiples of this fraction, because hdrhistogram counts in integers.
pub const WEIGHT_ONE: f64 = (1 << 20) as f64;
/// A sketch with more cells than this packs them.
const MOST_UNPACKED: usize = 96;
/// What a packed cell has left for its count.
const COUNT_BITS: u32 = DROPPED_BITS - 32;
const MAX_COUNT: u32 = (1 << COUNT_BITS) - 1;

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

    /// The same for all parts of a split cell, and one more for the next cell.
    #[inline]
    pub fn place(&self) -> i64 {
        self.key >> ZONE_BITS
    }
}

/// The occupied cells of one slice. A key may be there several times, until room runs out.
#[derive(Clone, Debug, Default)]
pub struct Sketch {
    cells: Vec<Cell>,
    packed: Option<Box<Packed>>,
}

/// Cells in an eighth of the room. Their edges stand in for their least and greatest values, so none holds a limit.
#[derive(Clone, Debug)]
struct Packed {
    /// The weight of one value. Sampled spans mostly have the same.
    unit: u64,
    /// The bits that a cell's values share, and then how many there are.
    cells: Vec<u32>,
}

impl Sketch {
    #[inline]
    pub fn add(&mut self, value: f64, weight: f64, limits: &[f64]) {
        let weight = (weight * WEIGHT_ONE + 0.5) as u64;
        self.add_cell(Cell { key: key(value, limits), weight, min: value, max: value });
    }

    #[inline]
    fn add_cell(&mut self, cell: Cell) {
        if let Some(packed) = &mut self.packed
            && let Some(bits) = packed.pack(cell)
        {
            if packed.cells.len() == packed.cells.capacity() {
                packed.join(&mut self.cells);
                packed.cells.reserve_exact(packed.cells.len() / 2 + 64);
            }
            return packed.cells.push(bits);
        }
        if self.cells.len() == self.cells.capacity() {
            self.join();
            self.cells.reserve_exact(self.cells.len() / 2 + 4);
        }
        self.cells.push(cell);
    }

    /// A cell that straddles a new limit keeps its bounds, which then leave that limit undecided.
    pub fn take_limits(&mut self, limits: &[f64]) {
        let cells = self.iter().map(|cell| Cell { key: key(cell.min, limits), ..cell }).collect();
        *self = Self { cells, packed: None };
        self.shrink();
    }

    pub fn merge(&mut self, other: &Self) {
        other.iter().for_each(|cell| self.add_cell(cell));
    }

    pub fn shrink(&mut self) {
        self.join();
        if let Some(packed) = &mut self.packed {
            packed.join(&mut self.cells);
            packed.cells.shrink_to_fit();
        }
        self.cells.shrink_to_fit();
    }

    /// Makes one cell of those with the same key, and packs them once they are many.
    fn join(&mut self) {
        self.cells.sort_by_key(|cell| cell.key);
        self.cells.dedup_by(|new, cell| {
            let is_same = new.key == cell.key;
            if is_same {
                cell.weight = cell.weight.saturating_add(new.weight);
                cell.min = cell.min.min(new.min);
                cell.max = cell.max.max(new.max);
            }
            is_same
        });
        if self.packed.is_none() && self.cells.len() > MOST_UNPACKED {
            let unit = self.cells.iter().map(|cell| cell.weight).min().unwrap_or_default().max(1);
            let mut packed = Packed { unit, cells: Vec::with_capacity(self.cells.len() * 2) };
            self.cells.retain(|cell| packed.pack(*cell).map(|bits| packed.cells.push(bits)).is_none());
            self.cells.shrink_to_fit();
            self.packed = Some(Box::new(packed));
        }
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Cell> + Clone {
        let packed = self.packed.iter().flat_map(|it| it.cells.iter().map(|bits| unpack(*bits, it.unit)));
        self.cells.iter().copied().chain(packed)
    }
}

impl Packed {
    #[inline]
    fn pack(&self, cell: Cell) -> Option<u32> {
        let count = if cell.weight == self.unit { 1 } else { cell.weight / self.unit };
        // Zero is not within 0.1% of anything.
        let fits = cell.key.trailing_zeros() >= ZONE_BITS && cell.min.is_normal() && count <= MAX_COUNT.into();
        (fits && count * self.unit == cell.weight)
            .then(|| (cell.min.to_bits() >> 32) as u32 & !MAX_COUNT | count as u32)
    }

    /// Makes one cell of those that are the same. What it has no room to count goes to `overflow`.
    fn join(&mut self, overflow: &mut Vec<Cell>) {
        self.cells.sort_unstable();
        self.cells.dedup_by(|new, cell| {
            let is_same = *new >> COUNT_BITS == *cell >> COUNT_BITS;
            if is_same && (*new & MAX_COUNT) + (*cell & MAX_COUNT) <= MAX_COUNT {
                *cell += *new & MAX_COUNT;
            } else if is_same {
                let full = unpack(std::mem::replace(cell, *new), self.unit);
                match overflow.iter_mut().find(|it| (it.key, it.min, it.max) == (full.key, full.min, full.max)) {
                    Some(known) => known.weight = known.weight.saturating_add(full.weight),
                    None => overflow.push(full),
                }
            }
            is_same
        });
    }
}

#[inline]
fn unpack(bits: u32, unit: u64) -> Cell {
    let shared = u64::from(bits >> COUNT_BITS) << DROPPED_BITS;
    let [inner, outer] = [shared, shared | ((1 << DROPPED_BITS) - 1)].map(f64::from_bits);
    let (min, max) = if inner < 0.0 { (outer, inner) } else { (inner, outer) };
    Cell { key: place(inner) << ZONE_BITS, weight: unit.saturating_mul((bits & MAX_COUNT).into()), min, max }
}

#[inline]
pub fn place(value: f64) -> i64 {
    let size = (value.abs().to_bits() >> DROPPED_BITS) as i64;
    if value < 0.0 { -1 - size } else { size }
}

/// Its last bits are zero unless the cell holds a limit.
#[inline]
fn key(value: f64, limits: &[f64]) -> i64 {
    let inside = limits.iter().filter(|limit| place(**limit) == place(value));
    let zone: i64 = inside.map(|&limit| 1 + i64::from(value > limit) + i64::from(value >= limit)).sum();
    (place(value) << ZONE_BITS) + zone
}

impl Save for Packed {
    type Saved = snapshot::Packed;

    fn save(&self) -> Self::Saved {
        Self::Saved { unit: self.unit, cells: ByteBuf::from(cast_slice(&self.cells)) }
    }

    fn restore(saved: Self::Saved) -> Self {
        Self { unit: saved.unit.max(1), cells: pod_collect_to_vec(&saved.cells) }
    }
}

saved_struct!(Sketch: cells, packed);
saved_struct!(Cell: key, weight, min, max);
