//! Vector embeddings and indexes as users write them, in Cosmos DB's JSON.

use std::fmt;
use std::str::FromStr;

use lumbung_json::excerpt;
use lumbung_search::vector::{DistanceFunction, VectorDataType};
use serde::de::{Error as _, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize};

const DIMENSIONS_DEFAULT: u32 = 1536;
pub(super) const DIMENSIONS_MAX: u32 = 4096;

/// Says that a path holds vectors, and of what kind. It is an entry of `vectorEmbeddings`.
///
/// ```
/// # use lumbung_index::vector::{DistanceFunction, VectorDataType, VectorEmbedding};
/// let embedding = VectorEmbedding::new("/embedding", 384)
///     .data_type(VectorDataType::Float16)
///     .distance_function(DistanceFunction::DotProduct);
/// assert_eq!(serde_json::to_value(&embedding)?["distanceFunction"], "dotproduct");
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct VectorEmbedding {
    /// Where an item has its vector, without wildcards or arrays on the way.
    pub path: String,
    /// The type of the elements. Unset, it is `float32`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(deserialize_with = "choice")]
    pub data_type: Option<VectorDataType>,
    /// How many elements a vector has, from 1 to 4,096. Unset, it is 1,536.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(deserialize_with = "dimensions")]
    pub dimensions: Option<u32>,
    /// How vectors are compared. Unset, it is `cosine`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(deserialize_with = "choice")]
    pub distance_function: Option<DistanceFunction>,
    #[serde(default, skip_serializing, deserialize_with = "no_source")]
    embedding_source: Refused,
}

/// A member that is known only so that its refusal can say why.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
struct Refused;

impl VectorEmbedding {
    /// Vectors of `float32` that are compared by their cosine.
    pub fn new(path: impl Into<String>, dimensions: u32) -> Self {
        Self {
            path: path.into(),
            data_type: Some(VectorDataType::default()),
            dimensions: Some(dimensions),
            distance_function: Some(DistanceFunction::default()),
            embedding_source: Refused,
        }
    }

    /// Sets the type of the elements.
    #[must_use]
    pub fn data_type(mut self, data_type: VectorDataType) -> Self {
        self.data_type = Some(data_type);
        self
    }

    /// Sets how vectors are compared.
    #[must_use]
    pub fn distance_function(mut self, function: DistanceFunction) -> Self {
        self.distance_function = Some(function);
        self
    }

    pub(super) fn dimensions_or_default(&self) -> u32 {
        self.dimensions.unwrap_or(DIMENSIONS_DEFAULT)
    }
}

/// Asks for an index of the vectors at an embedding's path. It is an entry of `vectorIndexes`.
///
/// ```
/// # use lumbung_index::vector::{VectorIndex, VectorIndexKind};
/// let index = VectorIndex::new("/embedding", VectorIndexKind::DiskAnn);
/// assert_eq!(serde_json::to_string(&index)?, r#"{"path":"/embedding","type":"diskANN"}"#);
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct VectorIndex {
    /// The path of a [`VectorEmbedding`].
    pub path: String,
    /// Whether searches are exact.
    #[serde(rename = "type")]
    pub kind: VectorIndexKind,
    /// Kept and given back. There is one quantizer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quantizer_type: Option<QuantizerType>,
    /// Checked, kept and given back. A code has one bit for each dimension.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quantization_byte_size: Option<i64>,
    /// Checked, kept and given back. No graph is built.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub indexing_search_list_size: Option<i64>,
    /// Checked, kept and given back. Every filter applies before the nearest are chosen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vector_index_shard_key: Option<Vec<String>>,
}

impl VectorIndex {
    /// An index of the embedding at `path`.
    pub fn new(path: impl Into<String>, kind: VectorIndexKind) -> Self {
        Self {
            path: path.into(),
            kind,
            quantizer_type: None,
            quantization_byte_size: None,
            indexing_search_list_size: None,
            vector_index_shard_key: None,
        }
    }
}

/// The `type` of a [`VectorIndex`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", try_from = "String")]
pub enum VectorIndexKind {
    /// Exact: every vector is compared. It takes up to 505 dimensions.
    Flat,
    /// Approximate: short codes in the nearest clusters choose the vectors to compare.
    QuantizedFlat,
    /// The same structure as `QuantizedFlat`.
    #[serde(rename = "diskANN")]
    DiskAnn,
}

impl fmt::Display for VectorIndexKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl TryFrom<String> for VectorIndexKind {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        match name.to_ascii_lowercase().as_str() {
            "flat" => Ok(Self::Flat),
            "quantizedflat" => Ok(Self::QuantizedFlat),
            "diskann" => Ok(Self::DiskAnn),
            _ => Err(format!(
                "The Vector Indexing Policy's Index Type::{} is invalid; \
                 use flat, quantizedFlat or diskANN",
                excerpt(&name)
            )),
        }
    }
}

/// The `quantizerType` of a [`VectorIndex`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", try_from = "String")]
#[expect(missing_docs, reason = "these are Cosmos DB's names")]
pub enum QuantizerType {
    Product,
    Spherical,
}

impl TryFrom<String> for QuantizerType {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        match name.to_ascii_lowercase().as_str() {
            "product" => Ok(Self::Product),
            "spherical" => Ok(Self::Spherical),
            _ => Err(format!(
                "The Vector Indexing Policy has an invalid QuantizerType:{}; \
                 use product or spherical",
                excerpt(&name)
            )),
        }
    }
}

fn choice<'de, D: Deserializer<'de>, T: FromStr<Err = String>>(
    input: D,
) -> Result<Option<T>, D::Error> {
    let choice = Option::<String>::deserialize(input)?.map(|name| name.parse());
    (choice.transpose())
        .map_err(|fault| D::Error::custom(format!("The Vector Embedding Policy has an {fault}")))
}

fn dimensions<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u32>, D::Error> {
    let narrow = |count| u32::try_from(count).map_err(|_| bad_dimensions(count));
    let count = Option::<i64>::deserialize(input)?.map(narrow);
    count.transpose().map_err(D::Error::custom)
}

pub(super) fn bad_dimensions(count: i64) -> String {
    let limit = match count {
        ..=0 => "less than the minimum supported value, 1".to_owned(),
        _ => format!("more than the maximum supported value, {DIMENSIONS_MAX}"),
    };
    format!("The Vector Embedding Policy has Dimensions:{count} which is {limit}.")
}

fn no_source<'de, D: Deserializer<'de>>(input: D) -> Result<Refused, D::Error> {
    match Option::<IgnoredAny>::deserialize(input)? {
        None => Ok(Refused),
        Some(_) => Err(D::Error::custom(
            "embeddingSource is not supported, since it calls an embedding service; \
             write the vectors with the items",
        )),
    }
}
