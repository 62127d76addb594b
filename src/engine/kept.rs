//! Buckets at rest. Thousands of baselines and slices have the same edges, so each holds only counts.

use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};
use serde_bytes::{ByteBuf, Bytes};
use smallvec::{SmallVec, smallvec};

use crate::telemetry::Bucket;

const MAX_LAYOUTS: usize = 16;

/// Each bucket's upper and lower edge, ascending.
type Edges = Arc<[[f64; 2]]>;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "Saved")]
pub struct KeptBuckets {
    edges: Edges,
    /// Inline for the default buckets of the usual clients, which saves a wait for memory.
    counts: SmallVec<[f64; 16]>,
}

/// The edges that were new most recently.
#[derive(Clone, Debug, Default)]
pub struct Layouts(Vec<Edges>);

impl Layouts {
    fn of(&mut self, buckets: &[Bucket]) -> Edges {
        if let Some(known) = self.0.iter().rfind(|known| fit(known, buckets)) {
            return Arc::clone(known);
        }
        let edges: Edges = buckets.iter().map(edges_of).collect();
        self.0.drain(..self.0.len().saturating_sub(MAX_LAYOUTS - 1));
        self.0.push(Arc::clone(&edges));
        edges
    }
}

fn edges_of(bucket: &Bucket) -> [f64; 2] {
    [bucket.upper, bucket.lower]
}

fn fit(edges: &[[f64; 2]], buckets: &[Bucket]) -> bool {
    let is_same = |(edges, bucket): (&[f64; 2], &Bucket)| (edges[0] == bucket.upper) & (edges[1] == bucket.lower);
    edges.len() == buckets.len() && edges.iter().zip(buckets).fold(true, |all, pair| all & is_same(pair))
}

impl KeptBuckets {
    pub fn len(&self) -> usize {
        self.counts.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = Bucket> {
        self.edges.iter().zip(&self.counts).map(|(&[upper, lower], &count)| Bucket { lower, upper, count })
    }

    pub fn occupied(&self) -> impl Iterator<Item = Bucket> {
        self.iter().filter(|bucket| bucket.count > 0.0)
    }

    pub fn set(&mut self, buckets: &[Bucket], layouts: &mut Layouts) {
        if !fit(&self.edges, buckets) {
            (self.edges, self.counts) = (layouts.of(buckets), smallvec![0.0; buckets.len()]);
        }
        self.counts.iter_mut().zip(buckets).for_each(|(count, bucket)| *count = bucket.count);
    }

    /// Adds ascending buckets. Those of different layouts stay apart.
    #[inline]
    pub fn add(&mut self, mut buckets: impl Iterator<Item = Bucket>) {
        let mut known = self.edges.iter().zip(self.counts.as_mut_slice());
        while let Some(bucket) = buckets.next() {
            let Some((_, count)) = known.find(|(edges, _)| **edges == edges_of(&bucket)) else {
                let mut all: Vec<_> = self.iter().collect();
                super::buckets::merge(&mut all, std::iter::once(bucket).chain(buckets));
                return *self = Self::of(&all);
            };
            *count += bucket.count;
        }
    }

    /// No observations yet, in the same buckets, unless most of those have stayed empty.
    pub fn successor(&mut self) -> Self {
        if self.occupied().count() * 2 < self.len() {
            *self = Self::of(&self.occupied().collect::<Vec<_>>());
        }
        Self { edges: Arc::clone(&self.edges), counts: smallvec![0.0; self.len()] }
    }

    fn of(buckets: &[Bucket]) -> Self {
        Self { edges: buckets.iter().map(edges_of).collect(), counts: buckets.iter().map(|it| it.count).collect() }
    }
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Saved {
    /// The bytes of the edges and of the counts, which are much quicker to write than each number.
    Packed(ByteBuf, ByteBuf),
    /// In formats 1 and 2.
    Listed(Vec<Bucket>),
}

impl From<Saved> for KeptBuckets {
    fn from(saved: Saved) -> Self {
        match saved {
            Saved::Packed(edges, counts) => Self {
                edges: bytemuck::pod_collect_to_vec(&edges).into(),
                counts: SmallVec::from_slice(&bytemuck::pod_collect_to_vec(&counts)),
            },
            Saved::Listed(buckets) => Self::of(&buckets),
        }
    }
}

impl Serialize for KeptBuckets {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (Bytes::new(bytemuck::cast_slice(&self.edges)), Bytes::new(bytemuck::cast_slice(&self.counts)))
            .serialize(serializer)
    }
}
