//! One search for the nearest vectors across many sources, and how hard it looks.

use std::cell::OnceCell;

use lumbung_search::vector::DistanceFunction;

use super::filter::Filter;
use super::format::Shape;
use super::memory::MemoryIndex;
use super::probe::{CodedQuery, probe};
use super::ranking::{DEPTH_MIN, Found, Ranking};
use super::regions::Regions;
use super::source::{SearchError, Source};
use super::space::length;
use super::stored::StoredIndex;
use crate::section::{Error, SectionBytes};
use crate::vector::VectorField;

/// A search of fewer vectors than this is exact, as in Cosmos DB.
const APPROXIMATE_VECTORS_MIN: u64 = 1000;
/// A source of which less than one vector in this many counts is searched exactly, since a
/// comparison costs about as much as that many codes.
const CODES_PER_COMPARISON: u64 = 100;
/// For the best k of n vectors, the least share of the codes that is scanned by default is this
/// times the fourth root of k / n.
const SCAN_FACTOR: f64 = 1.7;
/// How far a bound lies above an estimate by default, in standard deviations of its error.
const DEVIATIONS: f32 = 1.8;

/// The options of `VectorDistance`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct SearchOptions {
    /// Whether every vector is compared, whatever the index.
    pub is_brute_force: bool,
    /// Replaces the field's function. Codes serve only that one, so another makes the search exact.
    pub distance_function: Option<DistanceFunction>,
    /// The least number of codes that are scanned is in proportion to it. The default is 10.
    pub search_list_size_multiplier: f64,
    /// Raises the number of vectors that are compared in full. The default is 5.
    pub quantized_vector_list_multiplier: f64,
}

impl SearchOptions {
    pub(super) const DEFAULT: Self = Self {
        is_brute_force: false,
        distance_function: None,
        search_list_size_multiplier: 10.0,
        quantized_vector_list_multiplier: 5.0,
    };

    /// How many codes to scan at least, for the best `k` of this many vectors that count.
    fn budget(&self, vectors: u64, k: usize) -> u64 {
        let effort = self.search_list_size_multiplier / Self::DEFAULT.search_list_size_multiplier;
        let wanted_share = k.max(DEPTH_MIN) as f64 / vectors as f64;
        (SCAN_FACTOR * effort * wanted_share.sqrt().sqrt() * vectors as f64) as u64
    }

    fn deviations(&self) -> f32 {
        let default = Self::DEFAULT.quantized_vector_list_multiplier;
        DEVIATIONS
            * (self.quantized_vector_list_multiplier.max(1.0) / default)
                .sqrt()
                .sqrt() as f32
    }
}

impl Default for SearchOptions {
    fn default() -> Self {
        Self::DEFAULT
    }
}

/// Finds the k vectors nearest to a query. It gives k whenever that many count, with exact scores,
/// but an approximate search may give a farther one in place of a nearer.
///
/// It is quickest to give it the tables first, since their hits spare the memtables work.
///
/// ```
/// use lumbung_index::Hit;
/// use lumbung_index::inverted::RoaringBitmap;
/// use lumbung_index::vector::*;
/// use lumbung_json::Node;
///
/// let field = VectorField::new(&VectorEmbedding::new("/v", 2), &[]).ok_or("no field")?;
/// let mut index = MemoryIndex::new(field.clone());
/// index.add(0, Node::new(br#"{"v": [1, 0]}"#))?;
/// index.add(1, Node::new(br#"{"v": [0, 2]}"#))?;
///
/// let options = SearchOptions::default();
/// let mut search = Search::new(&field, &[0.0, 1.0], 1, options).ok_or("a bad query")?;
/// search.memtable(Source { number: 7, index: &index, rows: &RoaringBitmap::from([0, 1]) })?;
/// assert_eq!(search.finish().hits, [Hit { source: 7, row: 1, score: 1.0 }]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Search<'a> {
    shape: Shape,
    k: usize,
    options: SearchOptions,
    is_approximate: bool,
    /// Made when codes are first scanned. `None` if the query cannot be held against them.
    coded_query: OnceCell<Option<CodedQuery>>,
    /// About how many vectors have counted so far.
    vectors: u64,
    ranking: Ranking<'a>,
}

impl<'a> Search<'a> {
    /// `None` unless the query has the field's dimensions and finite elements.
    pub fn new(
        field: &VectorField,
        query: &'a [f32],
        k: usize,
        options: SearchOptions,
    ) -> Option<Self> {
        let shape = Shape::of(field);
        if query.len() != shape.dimensions || !length(query).is_finite() {
            return None;
        }
        let function = options.distance_function.unwrap_or(shape.function);
        Some(Self {
            shape,
            k,
            options,
            is_approximate: shape.is_quantized
                && !options.is_brute_force
                && function == shape.function,
            coded_query: OnceCell::new(),
            vectors: 0,
            ranking: Ranking::new(shape, function, query, k),
        })
    }

    /// Makes it ask `is_interrupted` between small steps of work, and fail once that is true.
    #[must_use]
    pub fn interrupt_when(mut self, is_interrupted: &'a dyn Fn() -> bool) -> Self {
        self.ranking.interrupt_when(is_interrupted);
        self
    }

    /// Searches tables. Give all in one call, so that their clusters are ranked in one order.
    pub fn tables<B: SectionBytes>(
        &mut self,
        tables: &[Source<'_, StoredIndex<B>>],
    ) -> Result<(), SearchError<B::Error>> {
        self.search(tables)
    }

    /// Searches a memtable.
    pub fn memtable(
        &mut self,
        memtable: Source<'_, MemoryIndex>,
    ) -> Result<(), SearchError<Error>> {
        self.search(&[memtable])
    }

    /// The nearest in all sources that it was given.
    pub fn finish(self) -> Found {
        self.ranking.finish()
    }

    fn search<R: Regions>(
        &mut self,
        sources: &[Source<'_, R>],
    ) -> Result<(), SearchError<R::Error>> {
        let (mut exact, mut coded) = (Vec::new(), Vec::new());
        for source in sources.iter().filter(|source| !source.rows.is_empty()) {
            let header = source.index.header();
            if header.shape != self.shape {
                return Err(source.failed(Error::MixedPolicies.into()));
            }
            let is_sparse = source.rows.len() < u64::from(header.vectors) / CODES_PER_COMPARISON;
            if !self.is_approximate || header.clusters == 0 || is_sparse {
                exact.push(source);
                continue;
            }
            let filter = Filter::new(source.index, source.rows);
            let filter = filter.map_err(|cause| source.failed(cause))?;
            self.vectors += filter.count;
            coded.push((source, filter));
        }
        let code = || CodedQuery::new(self.shape, self.ranking.query, self.options.deviations());
        let is_worth_coding = !coded.is_empty() && self.vectors >= APPROXIMATE_VECTORS_MIN;
        let Some(Some(query)) = is_worth_coding.then(|| self.coded_query.get_or_init(code)) else {
            exact.extend(coded.iter().map(|(source, _)| source));
            return self.ranking.compare_all(&exact);
        };
        self.ranking.compare_all(&exact)?;
        let vectors = coded.iter().map(|(_, filter)| filter.count).sum();
        let budget = self.options.budget(vectors, self.k);
        probe(coded, query, budget, &mut self.ranking)
    }
}
