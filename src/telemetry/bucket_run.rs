//! The `_bucket` lines of a histogram come in a row and differ only in `le`. They are most of what
//! Prometheus sends, so all but the first are recognised by their bytes, without being read.

use super::Batch;
use super::batch::Label;
use super::interner::after;

#[derive(Default)]
pub struct BucketRun<'a> {
    /// The last line's bytes before and after its `le`, up to its value, and that `le`.
    last: Option<(&'a [u8], Label, &'a [u8])>,
    /// By an `le`'s index: the one that last came after it.
    successors: Vec<Option<NextEdge<'a>>>,
}

#[derive(Clone, Copy)]
struct NextEdge<'a> {
    sent: &'a [u8],
    label: Label,
}

/// Where a series' `le` label lies in its bytes.
pub struct EdgeLocation {
    pub label: Label,
    pub bytes: std::ops::Range<usize>,
}

impl<'a> BucketRun<'a> {
    /// Notes a line that was read in full. `series` is its bytes up to its value.
    #[inline]
    pub fn note(&mut self, series: &'a [u8], edge: Option<EdgeLocation>) {
        let before = self.last.take();
        let Some(EdgeLocation { label, bytes }) = edge else { return };
        if let Some((_, before, _)) = before {
            self.successors.resize(self.successors.len().max(before.index() + 1), None);
            self.successors[before.index()] = Some(NextEdge { sent: &series[bytes.clone()], label });
        }
        self.last = Some((&series[..bytes.start], label, &series[bytes.end..]));
    }

    /// If `line` is the bucket that is expected next, adds it to the last sample. `read` gets the
    /// bytes after its labels, and returns its count if it has the last sample's time.
    #[inline(always)]
    pub fn take(
        &mut self,
        line: &'a [u8],
        batch: &mut Batch,
        read: impl FnOnce(&'a [u8]) -> Option<f64>,
    ) -> Option<()> {
        let (head, last, tail) = self.last.as_mut()?;
        let edge = (*self.successors.get(last.index())?)?;
        let count = read(after(after(after(line, head)?, edge.sent)?, tail)?)?;
        batch.add_bucket(edge.label, count).then(|| *last = edge.label)
    }
}
