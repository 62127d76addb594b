//! Percentiles of raw values: within 0.1% of exact, and exactly on the right side of every limit.

use hdrhistogram::Histogram;

use super::estimate::Estimate;
use crate::engine::window::sketch::{self, Cell, WEIGHT_ONE};

/// So many cells are there in all.
const LOCATOR_TOP: u64 = 1 << 22;

/// Finds a rank among the cells of many slices. One hdrhistogram, shared by all objectives, narrows
/// the search to a percent of the range, so that only the cells there need sorting.
pub struct RankFinder {
    locator: Histogram<u64>,
    nearby: Vec<Cell>,
}

impl Default for RankFinder {
    fn default() -> Self {
        let locator = Histogram::new_with_max(LOCATOR_TOP, 2).expect("the range and precision are valid constants");
        Self { locator, nearby: Vec::new() }
    }
}

impl RankFinder {
    /// The value that has `rank` values at or below it. None lies below `floor`.
    pub fn at_rank(&mut self, cells: impl Iterator<Item = Cell> + Clone, rank: f64, floor: f64) -> Option<Estimate> {
        let lowest = sketch::place(floor);
        let place = |cell: &Cell| cell.place().abs_diff(lowest);
        self.locator.reset();
        cells.clone().for_each(|cell| self.locator.saturating_record_n(place(&cell), cell.weight));
        let mut wanted = ((rank * WEIGHT_ONE) as u64).min(self.locator.len());
        let found =
            self.locator.iter_recorded().find(|step| holds(&mut wanted, step.count_at_value()))?.value_iterated_to();

        self.nearby.clear();
        let around = self.locator.lowest_equivalent(found)..=self.locator.highest_equivalent(found);
        cells.filter(|cell| around.contains(&place(cell))).for_each(|cell| self.nearby.push(cell));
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
