//! Approximate search: scans the codes of the most promising clusters of all sources, and has the
//! vectors compared whose bounds reach the best k.

use std::collections::BinaryHeap;
use std::ops::Range;

use lumbung_search::vector::DistanceFunction;
use lumbung_sstable::prefetch::{prefetch, prefetch_ahead};

use super::arithmetic::vectorized;
use super::bounds::{Bounder, Terms};
use super::filter::Filter;
use super::format::{BLOCK_SLOTS, Cluster, Shape};
use super::ranking::Ranking;
use super::regions::{OUT_OF_BOUNDS, Regions};
use super::source::{SearchError, Source};
use super::space::{Space, length};

const FIRST_ROUND_CODES: u64 = 256;
/// Beyond these, the processor sees the pattern by itself.
const BLOCKS_AHEAD_MAX: usize = 4;

/// A query as it is held against codes.
pub(super) struct CodedQuery {
    point: Vec<f32>,
    function: DistanceFunction,
    /// The length of the query as it was given.
    length: f64,
    /// How far a bound lies above an estimate, in standard deviations of its error.
    deviations: f32,
}

impl CodedQuery {
    /// `None` if it is too large or too small to be held against codes.
    pub(super) fn new(shape: Shape, query: &[f32], deviations: f32) -> Option<Self> {
        Some(Self {
            point: Space::new(shape).query(query)?,
            function: shape.function,
            length: length(query),
            deviations,
        })
    }

    /// A score on the scale of bounds.
    fn bound_of(&self, score: f64) -> f32 {
        let bound = match self.function {
            DistanceFunction::Cosine => score,
            DistanceFunction::DotProduct => score / self.length,
            DistanceFunction::Euclidean => score * score.abs() / 2.0,
        };
        bound as f32
    }
}

/// A source that has codes.
struct Coded<'a, R> {
    source: &'a Source<'a, R>,
    filter: Filter<'a>,
    bounder: Bounder,
}

/// A cluster that can be scanned.
struct Stop<'a, R> {
    coded: &'a Coded<'a, R>,
    slots: Range<u32>,
    terms: Terms,
}

/// A slot whose bound reached the floor when it was scanned.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    bound: u32,
    /// The position of its cluster among the stops.
    stop: u32,
    slot: u32,
}

/// Scans clusters in rounds, and compares candidates after each. Waiting lets the best go first,
/// and comparing raises the floor for the next round.
///
/// Once `budget` slots that count have been seen, it ends with the first round that changes little.
/// Such a round is as long as all before it, so data without clusters is scanned to the end.
pub(super) fn probe<'a, R: Regions>(
    sources: Vec<(&'a Source<'a, R>, Filter<'a>)>,
    query: &CodedQuery,
    budget: u64,
    ranking: &mut Ranking<'_>,
) -> Result<(), SearchError<R::Error>> {
    let mut coded = Vec::with_capacity(sources.len());
    for (source, filter) in sources {
        let frame = source.index.frame().map_err(|cause| source.failed(cause))?;
        let bounder = Bounder::new(
            source.index.header().shape,
            &query.point,
            &frame,
            query.deviations,
        );
        coded.push(Coded {
            source,
            filter,
            bounder,
        });
    }
    let clusters = coded
        .iter()
        .map(|it| it.source.index.header().clusters as usize);
    let mut stops = Vec::with_capacity(clusters.sum());
    for coded in &coded {
        (coded.list_stops(&mut stops)).map_err(|cause| coded.source.failed(cause))?;
    }
    let keys = (0..)
        .zip(&stops)
        .map(|(at, stop): (u64, _)| u64::from(!ordered(stop.terms.promise)) << 32 | at);
    let mut order = Vec::from_iter(keys);
    order.sort_unstable();
    let order = order.iter().map(|&key| key as u32);
    let mut order = order
        .filter_map(|at| Some((at, stops.get(at as usize)?)))
        .peekable();

    let mut candidates = Vec::new();
    let (mut seen, mut round_end) = (0, FIRST_ROUND_CODES.min(budget / 2));
    while let Some((at, stop)) = order.next() {
        ranking.check_interrupt()?;
        let upcoming = order.peek().map(|(_, next)| next.blocks()).transpose()?;
        stop.coded.filter.prefetch(stop.slots.start);
        let floor = query.bound_of(ranking.floor());
        stop.scan(at, floor, upcoming.unwrap_or_default(), &mut candidates)?;
        ranking.found.codes_scanned += stop.slots.len() as u64;
        seen += stop.coded.filter.count_among(&stop.slots);
        if seen >= round_end || order.peek().is_none() {
            compare_best(&mut candidates, &stops, query, ranking)?;
            if ranking.has_settled() && seen >= budget {
                break;
            }
            round_end = match seen < budget / 2 {
                true => (4 * seen).min(budget / 2),
                false => 2 * seen + 1,
            };
        }
    }
    Ok(())
}

/// Takes all candidates, and compares them from the highest bound down to the rising floor.
fn compare_best<R: Regions>(
    candidates: &mut Vec<Candidate>,
    stops: &[Stop<'_, R>],
    query: &CodedQuery,
    ranking: &mut Ranking<'_>,
) -> Result<(), SearchError<R::Error>> {
    let mut heap = BinaryHeap::from(std::mem::take(candidates));
    // Each vector is fetched while the one before it is compared.
    let mut waiting = None;
    while let Some(Candidate { bound, stop, slot }) = heap.pop() {
        if ranking.is_full() && bound < ordered(query.bound_of(ranking.floor())) {
            break;
        }
        let counting = |stop: &Stop<'_, R>| stop.coded.filter.row(slot);
        let stop = stops.get(stop as usize);
        let Some((stop, row)) = stop.zip(stop.and_then(counting)) else {
            continue;
        };
        let source = stop.coded.source;
        let vector = source
            .index
            .vector(slot)
            .map_err(|cause| source.failed(cause))?;
        prefetch(vector);
        if let Some((number, row, vector)) = waiting.replace((source.number, row, vector)) {
            ranking.compare(number, row, vector)?;
        }
    }
    heap.clear();
    *candidates = heap.into_vec();
    waiting.map_or(Ok(()), |(number, row, vector)| {
        ranking.compare(number, row, vector)
    })
}

impl<'a, R: Regions> Coded<'a, R> {
    fn list_stops(&'a self, stops: &mut Vec<Stop<'a, R>>) -> Result<(), R::Error> {
        let index = self.source.index;
        let records = index
            .clusters()?
            .chunks_exact(index.header().shape.cluster_bytes());
        let mut start = 0;
        vectorized!({
            for record in records {
                prefetch_ahead(record, record.len());
                let (cluster, centroid) = Cluster::read(record).ok_or(OUT_OF_BOUNDS)?;
                if !(start..=index.header().vectors).contains(&cluster.end) {
                    return Err(OUT_OF_BOUNDS.into());
                }
                stops.push(Stop {
                    coded: self,
                    slots: start..cluster.end,
                    terms: self.bounder.terms(&cluster, centroid),
                });
                start = cluster.end;
            }
            Ok(())
        })
    }
}

impl<R: Regions> Stop<'_, R> {
    fn blocks(&self) -> Result<&[u8], SearchError<R::Error>> {
        let source = self.coded.source;
        (source.index.blocks(&self.slots)).map_err(|cause| source.failed(cause))
    }

    /// Adds its candidates, and meanwhile fetches the `upcoming` blocks of the next cluster.
    fn scan(
        &self,
        stop: u32,
        floor: f32,
        upcoming: &[u8],
        candidates: &mut Vec<Candidate>,
    ) -> Result<(), SearchError<R::Error>> {
        let first = self.slots.start as usize / BLOCK_SLOTS;
        let mut upcoming = upcoming.chunks(self.coded.source.index.header().shape.block_bytes());
        let wanted = |block| {
            upcoming.next().into_iter().for_each(prefetch);
            self.coded.filter.mask(first + block, &self.slots)
        };
        let visit = |block, mut lanes: u16, bounds: &[f32; BLOCK_SLOTS]| {
            while let Some(&bound) = bounds.get(lanes.trailing_zeros() as usize) {
                let slot = ((first + block) * BLOCK_SLOTS) as u32 + lanes.trailing_zeros();
                candidates.push(Candidate {
                    bound: ordered(bound),
                    stop,
                    slot,
                });
                lanes &= lanes - 1;
            }
        };
        (self.coded.bounder).scan(self.blocks()?, self.terms, floor, wanted, visit);
        upcoming.take(BLOCKS_AHEAD_MAX).for_each(prefetch);
        Ok(())
    }
}

/// Bits that sort as the numbers do, with -0 as 0.
#[inline]
fn ordered(number: f32) -> u32 {
    let bits = (number + 0.0).to_bits();
    if bits >> 31 == 1 {
        !bits
    } else {
        bits | 1 << 31
    }
}
