//! Compares vectors in full, and keeps the best.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use lumbung_search::vector::DistanceFunction;
use lumbung_sstable::prefetch::prefetch;

use super::format::Shape;
use super::regions::Regions;
use super::source::{SearchError, Source};
use crate::hit::Hit;
use crate::section::Error;

/// A search asks whether to stop once in this many comparisons, and once for each cluster.
const COMPARISONS_PER_CHECK: u64 = 256;
/// With fewer than this, chance would decide whether a search has settled.
pub(super) const DEPTH_MIN: usize = 10;
const SETTLED_ONE_IN: usize = 20;
/// An exact search locates this many vectors at a time, and fetches a few ahead of its comparisons.
const BATCH_VECTORS: usize = 128;
const VECTORS_AHEAD: usize = 3;

/// The outcome of a search.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Found {
    /// The best k, and all others that tie with the last of them. The nearest is first, and ties
    /// are in order of source and row.
    pub hits: Vec<Hit>,
    /// How many vectors were compared in full.
    pub vectors_compared: u64,
    /// How many codes were scanned.
    pub codes_scanned: u64,
}

pub(super) struct Ranking<'a> {
    shape: Shape,
    function: DistanceFunction,
    pub(super) query: &'a [f32],
    k: usize,
    /// How many it keeps track of.
    depth: usize,
    /// How many have newly come among those.
    arrivals: usize,
    /// Their scores, with the worst on top.
    best: BinaryHeap<Reverse<Score>>,
    /// That worst score, once there are enough.
    floor: f64,
    /// Its hits include some that have since fallen below the floor.
    pub(super) found: Found,
    is_interrupted: &'a dyn Fn() -> bool,
    vector: Vec<f32>,
}

impl<'a> Ranking<'a> {
    pub(super) fn new(
        shape: Shape,
        function: DistanceFunction,
        query: &'a [f32],
        k: usize,
    ) -> Self {
        Self {
            shape,
            function,
            query,
            k,
            depth: k.max(DEPTH_MIN),
            arrivals: 0,
            best: BinaryHeap::new(),
            floor: f64::NEG_INFINITY,
            found: Found::default(),
            is_interrupted: &|| false,
            vector: Vec::new(),
        }
    }

    pub(super) fn interrupt_when(&mut self, is_interrupted: &'a dyn Fn() -> bool) {
        self.is_interrupted = is_interrupted;
    }

    pub(super) fn check_interrupt<E>(&self) -> Result<(), SearchError<E>> {
        match (self.is_interrupted)() {
            true => Err(SearchError::Interrupted),
            false => Ok(()),
        }
    }

    /// The score that a vector must reach to be kept.
    pub(super) fn floor(&self) -> f64 {
        self.floor
    }

    pub(super) fn is_full(&self) -> bool {
        self.best.len() == self.depth
    }

    /// Whether the best have hardly changed since this was last asked.
    pub(super) fn has_settled(&mut self) -> bool {
        std::mem::take(&mut self.arrivals) <= self.depth / SETTLED_ONE_IN && self.is_full()
    }

    /// Compares the vector of every row that counts.
    pub(super) fn compare_all<R: Regions>(
        &mut self,
        sources: &[&Source<'_, R>],
    ) -> Result<(), SearchError<R::Error>> {
        let mut batch = Vec::with_capacity(BATCH_VECTORS);
        for source in sources {
            let failed = |cause| source.failed(cause);
            let slots = source.index.slots().map_err(failed)?;
            let rows = source.rows.range(..source.index.header().rows);
            for (row, slot) in rows.filter_map(|row| Some((row, slots.get(row)?))) {
                let vector = source.index.vector(slot).map_err(failed)?;
                // Its page is looked up meanwhile, beside those of the others.
                prefetch(vector.get(..1).unwrap_or_default());
                batch.push((source.number, row, vector));
                if batch.len() == BATCH_VECTORS {
                    self.compare_batch(&batch)?;
                    batch.clear();
                }
            }
        }
        self.compare_batch(&batch)
    }

    fn compare_batch<E: From<Error>>(
        &mut self,
        batch: &[(usize, u32, &[u8])],
    ) -> Result<(), SearchError<E>> {
        let mut upcoming = batch.iter().map(|&(_, _, vector)| vector);
        upcoming.by_ref().take(VECTORS_AHEAD).for_each(prefetch);
        batch.iter().try_for_each(|&(source, row, vector)| {
            upcoming.next().into_iter().for_each(prefetch);
            self.compare(source, row, vector)
        })
    }

    pub(super) fn compare<E: From<Error>>(
        &mut self,
        source: usize,
        row: u32,
        vector: &[u8],
    ) -> Result<(), SearchError<E>> {
        if (self.found.vectors_compared).is_multiple_of(COMPARISONS_PER_CHECK) {
            self.check_interrupt()?;
        }
        self.found.vectors_compared += 1;
        self.shape.decode(vector, &mut self.vector);
        let distance = self.function.distance(&self.vector, self.query);
        let Some(distance) = distance.filter(|distance| distance.is_finite()) else {
            let cause = Error::Corrupt("a vector has an element that is not finite");
            return Err(SearchError::Source(source, cause.into()));
        };
        let score = self.function.score(distance);
        if score >= self.floor {
            self.keep(Hit { source, row, score });
        }
        Ok(())
    }

    fn keep(&mut self, hit: Hit) {
        self.arrivals += 1;
        if self.is_full() {
            self.best.pop();
        }
        self.best.push(Reverse(Score(hit.score)));
        if let Some(Reverse(worst)) = self.best.peek().filter(|_| self.is_full()) {
            self.floor = worst.0;
        }
        let hits = &mut self.found.hits;
        if hits.len() == hits.capacity() {
            hits.retain(|hit| hit.score >= self.floor);
            hits.reserve(hits.len());
        }
        hits.push(hit);
    }

    pub(super) fn finish(mut self) -> Found {
        let hits = &mut self.found.hits;
        hits.sort_unstable_by_key(|hit| (Reverse(Score(hit.score)), hit.source, hit.row));
        let last = hits.iter().take(self.k).next_back().map(|hit| hit.score);
        hits.retain(|hit| last.is_some_and(|last| hit.score >= last));
        self.found
    }
}

/// A score that sorts. It is never NaN or -0.
#[derive(Clone, Copy, PartialEq)]
struct Score(f64);

impl Eq for Score {}

impl Ord for Score {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.0.total_cmp(&other.0)
    }
}

impl PartialOrd for Score {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}
