//! What buckets prove about the observations in them, whatever their layouts.

use super::estimate::{Bound, Estimate};
use crate::engine::window::bucket_counts::merge;
use crate::engine::window::{Extremes, Slice};
use crate::telemetry::Bucket;

/// Some observations, and the range that they lie in.
#[derive(Clone, Copy)]
struct Piece {
    low: Bound,
    high: Bound,
    count: f64,
}

/// The observations of a window. It keeps its buffers from one use to the next.
#[derive(Default)]
pub struct Distribution {
    merged: Vec<Bucket>,
    pieces: Vec<Piece>,
    is_exponential: bool,
}

impl Distribution {
    pub fn gather(&mut self, slices: &[Slice], extremes: &Extremes) -> &mut Self {
        self.merged.clear();
        for slice in slices {
            merge(&mut self.merged, slice.buckets.occupied());
        }
        self.is_exponential = slices.iter().any(|slice| slice.is_exponential);
        self.pieces.clear();
        self.pieces.extend(self.merged.iter().map(|bucket| {
            let starts_at_zero = bucket.lower == f64::NEG_INFINITY && bucket.upper >= 0.0 && !extremes.goes_negative;
            let low = if starts_at_zero {
                Bound::closed(0.0)
            } else {
                Bound { at: bucket.lower, is_edge: bucket.lower < bucket.upper }
            };
            Piece { low, high: Bound { at: bucket.upper, is_edge: low.at < bucket.upper }, count: bucket.count }
        }));
        let cells = slices.iter().flat_map(|slice| slice.cells.iter());
        self.pieces.extend(cells.map(|cell| Piece {
            low: Bound::closed(cell.min),
            high: Bound::closed(cell.max),
            count: cell.count(),
        }));
        self
    }

    /// The nearest-rank value that has `position` observations at or below it. `sum` may be NaN.
    pub fn at_position(&mut self, position: f64, sum: f64) -> Option<Estimate> {
        let count: f64 = self.pieces.iter().map(|piece| piece.count).sum();
        let rank = position.ceil().max(1.0).min(count);
        self.pieces.sort_unstable_by(|a, b| a.low.at.total_cmp(&b.low.at).then(a.low.is_edge.cmp(&b.low.is_edge)));
        let is_never_negative = self.pieces.first()?.low.at >= 0.0;
        let low = self.holding(rank)?.low;
        self.pieces.sort_unstable_by(|a, b| a.high.at.total_cmp(&b.high.at).then(b.high.is_edge.cmp(&a.high.is_edge)));
        let high = self.holding(rank)?.high;
        let value = self.interpolate(position, low.at, high.at);
        let mut estimate = Estimate {
            value,
            low,
            high,
            overflows: high.at == f64::INFINITY,
            is_exponential: self.is_exponential,
            widened_by: None,
        };
        if is_never_negative {
            // The observations from this rank up are each at least the value, and fit in the sum.
            estimate.at_most(sum * (1.0 + 1e-9) / (count - rank + 1.0));
        }
        Some(estimate)
    }

    /// The mean, where no sum was sent.
    pub fn mean(&self) -> Option<Estimate> {
        let count: f64 = self.pieces.iter().map(|piece| piece.count).sum();
        let mean =
            |bound: fn(&Piece) -> f64| self.pieces.iter().map(|piece| bound(piece) * piece.count).sum::<f64>() / count;
        let low = mean(|piece| piece.low.at);
        let high = mean(|piece| piece.high.at);
        let value = [low.midpoint(high), low, high].into_iter().find(|value| value.is_finite())?;
        Some(Estimate { overflows: high == f64::INFINITY, ..Estimate::between(value, low, high) })
    }

    fn holding(&self, rank: f64) -> Option<&Piece> {
        let mut running = 0.0;
        let found = self.pieces.iter().find(|piece| {
            running += piece.count;
            running >= rank
        });
        found.or(self.pieces.last())
    }

    /// Where `position` falls if each piece is spread evenly, as `histogram_quantile` assumes.
    fn interpolate(&self, position: f64, low: f64, high: f64) -> f64 {
        let edges = self.pieces.iter().flat_map(|piece| [piece.low.at, piece.high.at]).filter(|edge| edge.is_finite());
        let (mut under, mut over) = edges
            .filter(|edge| (low..=high).contains(edge))
            .fold((f64::MAX, f64::MIN), |(a, b), edge| (a.min(edge), b.max(edge)));
        if under >= over {
            return if under == over { under } else { 0.0 };
        }
        let from = under;
        let to = over;
        let below: f64 = self.pieces.iter().filter(|piece| piece.high.at <= from).map(|piece| piece.count).sum();
        let astride = || self.pieces.iter().filter(|piece| piece.high.at > from && piece.low.at < to);
        if let (Some(only), None) = (astride().next(), astride().nth(1))
            && (only.low.at, only.high.at) == (from, to)
        {
            let share = ((position - below) / only.count).clamp(0.0, 1.0);
            return if self.is_geometric(only) { from * (to / from).powf(share) } else { from + (to - from) * share }
                .clamp(from, to);
        }
        for _ in 0..50 {
            let middle = under.midpoint(over);
            let reached = below + astride().map(|piece| piece.count * self.share_below(piece, middle)).sum::<f64>();
            *(if reached < position { &mut under } else { &mut over }) = middle;
        }
        over
    }

    fn share_below(&self, piece: &Piece, value: f64) -> f64 {
        let low = piece.low.at;
        let high = piece.high.at;
        match (low.is_finite(), high.is_finite()) {
            _ if value >= high => 1.0,
            _ if value <= low => 0.0,
            (true, true) if self.is_geometric(piece) => (value / low).ln() / (high / low).ln(),
            (true, true) => (value - low) / (high - low),
            // An unbounded bucket has all its observations at its one edge.
            (is_top, _) => f64::from(u8::from(is_top)),
        }
    }

    fn is_geometric(&self, piece: &Piece) -> bool {
        self.is_exponential && piece.low.at * piece.high.at > 0.0
    }
}
