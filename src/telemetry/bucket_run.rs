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
pub struct NextEdge<'a> {
    pub sent: &'a [u8],
    pub label: Label,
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
            Self::learn(&mut self.successors, before, NextEdge { sent: &series[bytes.clone()], label });
        }
        self.last = Some((&series[..bytes.start], label, &series[bytes.end..]));
    }

    /// If `line` is another bucket of the last sample's histogram, adds it to that sample.
    ///
    /// Where its `le` is not the expected one, `known` gets the bytes from there on, and returns the
    /// label that they begin with if that needs no reading. `read` gets the bytes after its labels,
    /// and returns its count if it has the last sample's time.
    #[inline(always)]
    pub fn take(
        &mut self,
        line: &'a [u8],
        batch: &mut Batch,
        known: impl FnOnce(&'a [u8]) -> Option<NextEdge<'a>>,
        read: impl FnOnce(&'a [u8]) -> Option<f64>,
    ) -> Option<()> {
        let (head, last, tail) = self.last.as_mut()?;
        let rest = after(line, head)?;
        let expected = self.successors.get(last.index()).copied().flatten();
        let (label, rest) = match expected.and_then(|edge| Some((edge.label, after(rest, edge.sent)?))) {
            Some(found) => found,
            None => {
                let edge = known(rest)?;
                Self::learn(&mut self.successors, *last, edge);
                (edge.label, rest.get(edge.sent.len()..)?)
            }
        };
        let count = read(after(rest, tail)?)?;
        batch.add_bucket(label, count).then(|| *last = label)
    }

    #[inline]
    fn learn(successors: &mut Vec<Option<NextEdge<'a>>>, before: Label, next: NextEdge<'a>) {
        if successors.len() <= before.index() {
            successors.resize(before.index() + 1, None);
        }
        successors[before.index()] = Some(next);
    }
}
