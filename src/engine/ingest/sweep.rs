//! Forgetting what has been idle, so that memory follows the live series.

use hashbrown::HashSet;

use super::appender::Appender;
use super::match_cache::MatchCache;
use super::registry::Registry;
use super::series::IDLE_GRACE;
use crate::engine::plan::limits::{REVIEW_EVERY, SWEEP_EVERY};

/// Half of how many forgotten series are remembered.
const REMEMBERED: usize = 1 << 16;
/// For one evaluation. Requests wait meanwhile.
const SERIES_AT_ONCE: usize = 1 << 16;

/// A pass over all series that is under way.
#[derive(Clone, Debug, Default)]
pub struct Sweep {
    next: usize,
    /// Whether it also renews the notes on series, which expire.
    is_review: bool,
    /// The senders of series that stay.
    in_use: HashSet<usize>,
    idle: Vec<usize>,
    partial: Vec<usize>,
}

impl Registry {
    pub fn maintain(&mut self, appender: &mut Appender<'_>) {
        let now = appender.now;
        self.near_misses_tried = 0;
        self.match_cache.forget_refusals();
        appender.event_ids.forget_old(now);
        self.senders.note_replacements(now);
        let mut sweep = match self.sweep.take() {
            Some(sweep) => sweep,
            None if now.since(self.swept_at) < SWEEP_EVERY => return,
            None => {
                self.swept_at = now;
                Sweep { is_review: now.since(self.reviewed_at) >= REVIEW_EVERY, ..Sweep::default() }
            }
        };
        self.look_at_next(&mut sweep, appender);
        if sweep.next < self.series.capacity() {
            return self.sweep = Some(sweep);
        }
        if sweep.is_review {
            self.reviewed_at = self.swept_at;
            self.match_cache = MatchCache::default();
            self.seen_metrics.forget_idle(now);
        }
        self.finish(sweep, appender);
    }

    fn look_at_next(&mut self, sweep: &mut Sweep, appender: &mut Appender<'_>) {
        let indexes = sweep.next..self.series.capacity().min(sweep.next + SERIES_AT_ONCE);
        sweep.next = indexes.end;
        for (index, series) in indexes.filter_map(|index| Some((index, self.series.get(index)?))) {
            if series.is_idle(appender.clock) && !appender.holds_time(&series.bindings) {
                sweep.idle.push(index);
                continue;
            }
            sweep.in_use.insert(series.sender);
            sweep.partial.extend(series.is_partial.then_some(index));
            // Its sender may have stopped while it waited for a part that is gone.
            self.waiting.extend(series.histogram.as_ref().is_some_and(|it| it.is_waiting()).then_some(index as u32));
            if sweep.is_review && series.seen_at >= self.reviewed_at {
                self.note_duplicate_source(index, appender);
            }
        }
    }

    /// A series may have reported since it was looked at, or a pause may have given it more time.
    fn finish(&mut self, Sweep { mut in_use, mut idle, partial, .. }: Sweep, appender: &mut Appender<'_>) {
        let revived = idle.extract_if(.., |index| !self.series[*index].is_idle(appender.clock));
        in_use.extend(revived.map(|index| self.series[index].sender));
        for index in &partial {
            self.series.untracked(*index).is_outdated = true;
        }
        self.declarations_version = self.declarations_version.wrapping_add((!partial.is_empty()).into());
        for index in &idle {
            let series = self.series.remove(*index);
            for binding in &series.bindings {
                appender.disconnect(binding);
            }
            if self.forgotten[0].len() >= REMEMBERED {
                self.forgotten[1] = std::mem::take(&mut self.forgotten[0]);
            }
            self.forgotten[0].insert(series.id);
        }
        self.shared.forget_unused();
        if !idle.is_empty() {
            self.has_forgotten = true;
            self.drop_dangling_references();
            self.list_by_objective();
        }
        if self.senders.forget_idle(appender.now - (self.longest_window + IDLE_GRACE), |slot| in_use.contains(&slot)) {
            for (_, state) in appender.objectives.iter_mut() {
                state.forget_senders(&self.senders);
            }
        }
    }
}
