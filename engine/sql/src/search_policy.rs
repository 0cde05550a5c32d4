//! What a container says of the paths that are searched.

use lumbung_json::Path;
use lumbung_search::text::Language;
use lumbung_search::vector::{DistanceFunction, VectorDataType};

/// How the search functions treat each path. Any other holds `float32` vectors, which are compared
/// by their cosine, or text in the default language.
#[derive(Clone, Debug, Default)]
pub struct SearchPolicy {
    /// The paths that hold vectors.
    pub vectors: Vec<(Path, VectorSpace)>,
    /// The paths whose language is stated.
    pub languages: Vec<(Path, Language)>,
    /// That of all others.
    pub default_language: Language,
}

/// What the vectors at a path are like, and how they are compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct VectorSpace {
    /// Their length, if it is fixed.
    pub dimensions: Option<usize>,
    /// What their elements are rounded to.
    pub data_type: VectorDataType,
    /// What makes two of them near.
    pub distance_function: DistanceFunction,
}
