//! An embedding and its index, compiled.

use lumbung_json::{Kind, Node, Path, display_path};
use lumbung_search::vector::{DistanceFunction, VectorDataType, VectorError, read_vector};
use xxhash_rust::xxh3::xxh3_64;

use super::policy::{DIMENSIONS_MAX, VectorEmbedding, VectorIndex, VectorIndexKind};
use crate::policy_path::parse_path;

/// A path that holds vectors, with the defaults of its policy filled in.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct VectorField {
    /// Where an item has its vector.
    pub path: Path,
    /// How many elements a vector has.
    pub dimensions: usize,
    /// The type of the elements.
    pub data_type: VectorDataType,
    /// How vectors are compared.
    pub distance_function: DistanceFunction,
    /// The kind of its index, if it has one.
    pub kind: Option<VectorIndexKind>,
}

/// Why the value at a field's path is not one of its vectors.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the vector at {path} is invalid: {fault}")]
pub struct FieldError {
    path: String,
    fault: String,
}

impl VectorField {
    /// Compiles an embedding with its index, if that is among `indexes`.
    ///
    /// A stored definition is not judged again, so this gives `None` only for a path or a number of
    /// dimensions that nothing could be made of. [`check_policy`](super::check_policy) refuses those.
    pub fn new(embedding: &VectorEmbedding, indexes: &[VectorIndex]) -> Option<Self> {
        let is_its = |index: &&VectorIndex| is_same_path(&index.path, &embedding.path);
        let dimensions = embedding.dimensions_or_default();
        (1..=DIMENSIONS_MAX).contains(&dimensions).then_some(Self {
            path: parse_path(&embedding.path).ok()?,
            dimensions: dimensions as usize,
            data_type: embedding.data_type.unwrap_or_default(),
            distance_function: embedding.distance_function.unwrap_or_default(),
            kind: indexes.iter().find(is_its).map(|index| index.kind),
        })
    }

    /// Whether its index has codes, for approximate search.
    pub fn is_quantized(&self) -> bool {
        self.kind.is_some_and(|kind| kind != VectorIndexKind::Flat)
    }

    /// Changes with anything that changes what its index holds.
    pub fn fingerprint(&self) -> u64 {
        let description = format!(
            "{} {} {} {} {}",
            display_path(&self.path),
            self.dimensions,
            self.data_type,
            self.distance_function,
            self.is_quantized()
        );
        xxh3_64(description.as_bytes())
    }

    /// Puts an item's vector in `out`, or returns false if the path is missing or holds null.
    pub fn read(&self, item: Node<'_>, out: &mut Vec<f32>) -> Result<bool, FieldError> {
        let error = |fault: String| FieldError {
            path: display_path(&self.path).to_string(),
            fault,
        };
        let invalid = |fault: VectorError| error(fault.to_string());
        let value = item.at(&self.path).map_err(|cause| invalid(cause.into()))?;
        let Some(value) = value.filter(|value| value.kind() != Kind::Null) else {
            return Ok(false);
        };
        read_vector(value, self.data_type, out).map_err(invalid)?;
        if out.len() != self.dimensions {
            return Err(error(format!(
                "it has {} dimensions, and the embedding policy says {}",
                out.len(),
                self.dimensions
            )));
        }
        Ok(true)
    }
}

/// Whether they are the same but for quotes.
pub(super) fn is_same_path(a: &str, b: &str) -> bool {
    parse_path(a).is_ok_and(|a| parse_path(b) == Ok(a))
}
