//! The last value of each gauge, since a value with a sign changes it.

use hashbrown::HashMap;

use super::line::number;
use crate::telemetry::SeriesId;

/// As many as fit a table of 4 MiB.
const MAX_IN_HALF: usize = 110_000;

#[derive(Clone, Copy, Default)]
struct Gauge {
    value: f64,
    /// Whether a `+` has shown that its client sends changes.
    is_relative: bool,
}

#[derive(Default)]
pub struct Gauges {
    /// The newer and the older half.
    halves: [HashMap<SeriesId, Gauge>; 2],
    has_forgotten: bool,
}

impl Gauges {
    /// Returns the gauge's new value. DogStatsD has no changes, so there `-5` is a value, unless `+` has come before.
    pub fn update(&mut self, id: SeriesId, text: &str, is_dogstatsd: bool) -> Result<f64, &'static str> {
        let sent = number(text)?;
        let known = self.halves.iter().find_map(|half| half.get(&id)).copied();
        let before = known.unwrap_or_default();
        let is_relative = before.is_relative || text.starts_with('+');
        let is_change = text.starts_with(['+', '-']) && (is_relative || !is_dogstatsd);
        if is_change && known.is_none() && self.has_forgotten {
            return Err("there are too many gauges to remember what this one changes from; send its whole value");
        }
        let value = if is_change { before.value + sent } else { sent };
        if self.halves[0].len() >= MAX_IN_HALF {
            self.has_forgotten |= self.halves[1].keys().any(|id| !self.halves[0].contains_key(id));
            self.halves[1] = std::mem::take(&mut self.halves[0]);
        }
        self.halves[0].insert(id, Gauge { value: value.clamp(f64::MIN, f64::MAX), is_relative });
        Ok(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_gauges_is_bounded_and_no_change_is_made_to_a_forgotten_value() {
        let mut gauges = Gauges::default();
        let id = |index: usize| SeriesId::default().with("n", &index.to_string());
        for index in 0..MAX_IN_HALF * 2 + 9 {
            assert_eq!(gauges.update(id(index), "7", false), Ok(7.0));
            if index.is_multiple_of(1000) {
                assert_eq!(gauges.update(id(0), "+1", false), Ok(8.0 + (index / 1000) as f64));
            }
        }
        assert!(gauges.halves.iter().all(|half| half.len() <= MAX_IN_HALF));
        assert!(gauges.update(id(1), "+1", false).is_err());
        assert_eq!([gauges.update(id(1), "3", false), gauges.update(id(1), "+1", false)], [Ok(3.0), Ok(4.0)]);
    }
}
