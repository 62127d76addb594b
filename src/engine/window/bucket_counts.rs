//! Buckets at rest. Thousands of baselines and slices have the same edges, so each holds only counts.

use std::cell::RefCell;
use std::sync::Arc;

use bytemuck::{cast_slice, pod_collect_to_vec};
use serde_bytes::ByteBuf;

use crate::engine::prefetch::prefetch;
use crate::engine::snapshot::{self, Save};
use crate::telemetry::Bucket;

const MAX_LAYOUTS: usize = 16;

/// Each bucket's upper and lower edge, ascending.
type Edges = Arc<[[f64; 2]]>;

#[derive(Clone, Debug, Default)]
pub struct BucketCounts {
    edges: Edges,
    /// Not inline, because the slices of counters and gauges have none.
    counts: Box<[f64]>,
}

/// The copy of these edges that others hold already, if they were asked for not long ago.
fn shared_edges(buckets: &[Bucket]) -> Edges {
    thread_local!(static RECENT: RefCell<Vec<Edges>> = RefCell::default());
    RECENT.with_borrow_mut(|recent| {
        let known = recent.iter().rposition(|edges| fit(edges, buckets));
        let edges = known.map_or_else(|| buckets.iter().map(edges_of).collect(), |index| recent.remove(index));
        recent.drain(..recent.len().saturating_sub(MAX_LAYOUTS - 1));
        recent.push(Arc::clone(&edges));
        edges
    })
}

fn edges_of(bucket: &Bucket) -> [f64; 2] {
    [bucket.upper, bucket.lower]
}

fn fit(edges: &[[f64; 2]], buckets: &[Bucket]) -> bool {
    let is_same = |(edges, bucket): (&[f64; 2], &Bucket)| (edges[0] == bucket.upper) & (edges[1] == bucket.lower);
    edges.len() == buckets.len() && edges.iter().zip(buckets).fold(true, |all, pair| all & is_same(pair))
}

impl BucketCounts {
    pub fn len(&self) -> usize {
        self.counts.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = Bucket> {
        self.edges.iter().zip(&self.counts).map(|(&[upper, lower], &count)| Bucket { lower, upper, count })
    }

    #[inline]
    pub fn prefetch(&self) {
        prefetch(&*self.counts);
    }

    pub fn occupied(&self) -> impl Iterator<Item = Bucket> {
        self.iter().filter(|bucket| bucket.count > 0.0)
    }

    pub fn set(&mut self, buckets: &[Bucket]) {
        if fit(&self.edges, buckets) {
            for (count, bucket) in self.counts.iter_mut().zip(buckets) {
                *count = bucket.count;
            }
        } else {
            *self = Self::of(buckets);
        }
    }

    /// Adds ascending buckets. Those of different layouts stay apart.
    pub fn adding(&mut self) -> Adding<'_> {
        Adding { buckets: self, next: 0, unknown: Vec::new() }
    }

    /// No observations yet, in the same buckets, unless most of those have stayed empty.
    pub fn successor(&mut self) -> Self {
        if self.occupied().count() * 2 < self.len() {
            *self = Self::of(&self.occupied().collect::<Vec<_>>());
        }
        Self { edges: Arc::clone(&self.edges), counts: vec![0.0; self.len()].into() }
    }

    fn of(buckets: &[Bucket]) -> Self {
        Self { edges: shared_edges(buckets), counts: buckets.iter().map(|it| it.count).collect() }
    }
}

pub struct Adding<'a> {
    buckets: &'a mut BucketCounts,
    next: usize,
    /// All from the first one whose edges are new.
    unknown: Vec<Bucket>,
}

impl Adding<'_> {
    #[inline(always)]
    pub fn add(&mut self, bucket: Bucket) {
        while let Some(edges) = self.buckets.edges.get(self.next) {
            self.next += 1;
            if *edges == edges_of(&bucket) {
                return self.buckets.counts[self.next - 1] += bucket.count;
            }
        }
        self.unknown.push(bucket);
    }

    #[inline]
    pub fn finish(self) {
        if !self.unknown.is_empty() {
            let mut all: Vec<_> = self.buckets.iter().collect();
            merge(&mut all, self.unknown.into_iter());
            *self.buckets = BucketCounts::of(&all);
        }
    }
}

/// Adds ascending `buckets` to an ascending list. Buckets of different layouts stay apart.
#[inline]
pub fn merge(into: &mut Vec<Bucket>, buckets: impl Iterator<Item = Bucket>) {
    let mut index = 0;
    for bucket in buckets {
        let edges = (bucket.upper, bucket.lower);
        loop {
            match into.get_mut(index) {
                Some(known) if (known.upper, known.lower) == edges => break known.count += bucket.count,
                Some(known) if (known.upper, known.lower) < edges => index += 1,
                _ => break into.insert(index, bucket),
            }
        }
    }
}

impl Save for BucketCounts {
    type Saved = snapshot::Buckets;

    fn save(&self) -> Self::Saved {
        let bytes = |numbers: &[f64]| ByteBuf::from(cast_slice(numbers));
        snapshot::Buckets { edges: bytes(self.edges.as_flattened()), counts: bytes(&self.counts) }
    }

    fn restore(saved: Self::Saved) -> Self {
        let edges = pod_collect_to_vec::<_, [f64; 2]>(&saved.edges);
        let pairs = edges.into_iter().zip(pod_collect_to_vec(&saved.counts));
        Self::of(&pairs.map(|([upper, lower], count)| Bucket { lower, upper, count }).collect::<Vec<_>>())
    }
}
