//! What functions share during a run.

#[cfg(feature = "search")]
use std::collections::HashMap;
use std::sync::Arc;

#[cfg(any(feature = "regex", feature = "search", feature = "spatial"))]
use lumbung_json::Value;
#[cfg(feature = "search")]
use lumbung_search::text::{Analyzer, Language, Term};

use super::date_text::NANOS_PER_TICK;
#[cfg(feature = "spatial")]
use super::geometry::{Checked, Outline, Projection};
#[cfg(feature = "regex")]
use super::pcre::{Regex, Usage};
use crate::budget::Budget;
use crate::error::{Error, Result};
use crate::like::Pattern;
use crate::lru::Lru;
#[cfg(feature = "search")]
use crate::search_policy::VectorSpace;

/// Where the coordinates of GeoJSON lie.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum GeospatialType {
    /// On the globe, as longitude and latitude.
    #[default]
    Geography,
    /// In the plane, in any unit.
    Geometry,
}

pub(crate) struct Env<'a> {
    pub(crate) budget: Budget<'a>,
    pub(super) now_ticks: i64,
    pub(super) random: fastrand::Rng,
    /// Whether a polygon is what lies left of its ring, as in Cosmos DB, and not the smaller side.
    #[cfg_attr(not(feature = "spatial"), expect(dead_code))]
    pub(super) strict: bool,
    pub(crate) geospatial_type: GeospatialType,
    /// By pattern, modifiers and usage.
    #[cfg(feature = "regex")]
    pub(super) regexes: Lru<([Value; 2], Usage), Regex>,
    #[cfg(feature = "spatial")]
    pub(super) geometries: Lru<(Value, Projection), Checked>,
    #[cfg(feature = "spatial")]
    pub(super) outlines: Lru<Value, Outline>,
    #[cfg(feature = "search")]
    pub(crate) analyzers: HashMap<Language, Analyzer>,
    #[cfg(feature = "search")]
    pub(crate) terms: Lru<(Vec<Value>, Language), Vec<Term>>,
    #[cfg(feature = "search")]
    pub(crate) vectors: Lru<(Value, VectorSpace), Vec<f32>>,
    /// The vector of the current item.
    #[cfg(feature = "search")]
    pub(crate) vector: Vec<f32>,
    likes: Lru<(Arc<str>, Option<char>), Pattern>,
}

impl<'a> Env<'a> {
    pub(crate) fn new(
        budget: Budget<'a>,
        now_unix_nanos: i64,
        random_seed: u64,
        strict: bool,
        geospatial_type: GeospatialType,
    ) -> Self {
        Self {
            budget,
            now_ticks: now_unix_nanos.div_euclid(NANOS_PER_TICK),
            random: fastrand::Rng::with_seed(random_seed),
            strict,
            geospatial_type,
            #[cfg(feature = "regex")]
            regexes: Lru::default(),
            #[cfg(feature = "spatial")]
            geometries: Lru::default(),
            #[cfg(feature = "spatial")]
            outlines: Lru::default(),
            #[cfg(feature = "search")]
            analyzers: HashMap::new(),
            #[cfg(feature = "search")]
            terms: Lru::default(),
            #[cfg(feature = "search")]
            vectors: Lru::default(),
            #[cfg(feature = "search")]
            vector: Vec::new(),
            likes: Lru::default(),
        }
    }

    pub(crate) fn like(
        &mut self,
        text: &str,
        pattern: Arc<str>,
        escape: Option<char>,
    ) -> Result<bool> {
        self.budget.read(pattern.len())?;
        let parsed = self
            .likes
            .get_or_make((pattern, escape), |(pattern, escape)| {
                self.budget.spend(pattern.len())?;
                Ok::<_, Error>(Pattern::parse(pattern, *escape))
            })?;
        parsed.matches(text, &mut self.budget)
    }
}
