//! Percentiles of raw values: within 0.1% of exact, and exactly on the right side of every limit.

use hdrhistogram::Histogram;

use super::estimate::Estimate;
use crate::engine::window::sketch::{Cell, WEIGHT_ONE};

const LOCATOR_TOP: u64 = 1 << 32;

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
    /// The value that has `rank` values at or below it.
    pub fn at_rank<'a>(&mut self, cells: impl Iterator<Item = &'a Cell> + Clone, rank: f64) -> Option<Estimate> {
        let top = cells.clone().map(Cell::magnitude).fold(f64::MIN_POSITIVE, f64::max);
        let place = |cell: &Cell| (cell.magnitude() / top * LOCATOR_TOP as f64) as u64;
        self.locator.reset();
        for cell in cells.clone() {
            self.locator.saturating_record_n(place(cell), cell.weight);
        }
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
