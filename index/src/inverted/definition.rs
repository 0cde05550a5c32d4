//! The indexing policy as users write it, in Cosmos DB's JSON.

use lumbung_json::Direction;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::policy_path::parse_rule;
use crate::section::Error;
use crate::text::FullTextIndex;
use crate::vector::VectorIndex;

const EVERYTHING: &str = "/*";
const ETAG: &str = "/\"_etag\"/?";

/// Which paths of a container's items are indexed. The default indexes all of them.
///
/// A path ends in `/?` for the value there, or in `/*` for that and all beneath it. `/[]` stands
/// for the elements of an array, and a name may be put in double quotes. Where rules overlap the
/// deeper one wins, and at equal depth `/?` beats `/*`. `id`, `_ts` and `_rid` are indexed
/// whatever the rules say, unless the mode is [`IndexingMode::None`].
///
/// It serializes to and from the `indexingPolicy` of a Cosmos DB container.
///
/// ```
/// # use lumbung_index::inverted::IndexingPolicy;
/// # use lumbung_json::Direction;
/// let policy = IndexingPolicy::default()
///     .exclude("/notes/*")
///     .include("/notes/author/?")
///     .composite([("/city", Direction::Ascending), ("/age", Direction::Descending)]);
/// assert_eq!(serde_json::to_value(&policy)?["excludedPaths"][1]["path"], "/notes/*");
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Wire", into = "Wire")]
#[non_exhaustive]
pub struct IndexingPolicy {
    /// Whether anything is indexed.
    pub mode: IndexingMode,
    /// Kept and given back. Items are indexed either way, so that queries never miss one.
    pub automatic: bool,
    /// The paths to index. This list or the next must hold `/*`.
    pub included_paths: Vec<String>,
    /// The paths to leave out.
    pub excluded_paths: Vec<String>,
    /// Indexes over 2 to 8 paths, for `ORDER BY` on several properties and for filters.
    pub composite_indexes: Vec<Vec<CompositePath>>,
    /// Kept and given back. Spatial functions scan.
    pub spatial_indexes: Vec<Json>,
    /// Indexes for `VectorDistance`. Each needs a vector embedding of its path.
    pub vector_indexes: Vec<VectorIndex>,
    /// Indexes for the full-text functions.
    pub full_text_indexes: Vec<FullTextIndex>,
}

/// Whether a container has an inverted index.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", try_from = "String")]
pub enum IndexingMode {
    /// Every write is indexed before it returns.
    Consistent,
    /// Nothing is indexed, and queries scan.
    None,
}

/// One path of a composite index.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CompositePath {
    /// The path, without `/?` or `/*`.
    pub path: String,
    /// Which way its values are sorted.
    #[serde(default)]
    pub order: Direction,
}

impl Default for IndexingPolicy {
    fn default() -> Self {
        let policy = Self {
            mode: IndexingMode::Consistent,
            automatic: true,
            ..Self::none()
        };
        policy.include(EVERYTHING).exclude(ETAG)
    }
}

impl IndexingPolicy {
    /// Indexes nothing, for a container that is read only by id.
    pub fn none() -> Self {
        Self {
            mode: IndexingMode::None,
            automatic: false,
            included_paths: Vec::new(),
            excluded_paths: Vec::new(),
            composite_indexes: Vec::new(),
            spatial_indexes: Vec::new(),
            vector_indexes: Vec::new(),
            full_text_indexes: Vec::new(),
        }
    }

    /// Indexes `path`, in place of any earlier rule for it.
    #[must_use]
    pub fn include(mut self, path: impl Into<String>) -> Self {
        let path = self.remove_rule_for(path.into());
        self.included_paths.push(path);
        self
    }

    /// Leaves `path` out, in place of any earlier rule for it. After `exclude("/*")` only
    /// what is included by name is indexed.
    #[must_use]
    pub fn exclude(mut self, path: impl Into<String>) -> Self {
        let path = self.remove_rule_for(path.into());
        self.excluded_paths.push(path);
        self
    }

    /// Adds a composite index over `paths`, which have no `/?` or `/*`.
    #[must_use]
    pub fn composite<P: Into<String>>(
        mut self,
        paths: impl IntoIterator<Item = (P, Direction)>,
    ) -> Self {
        let paths = paths.into_iter().map(|(path, order)| CompositePath {
            path: path.into(),
            order,
        });
        self.composite_indexes.push(paths.collect());
        self
    }

    /// Adds a vector index.
    #[must_use]
    pub fn vector_index(mut self, index: VectorIndex) -> Self {
        self.vector_indexes.push(index);
        self
    }

    /// Adds a full-text index of `path`, which has no `/?` or `/*`.
    #[must_use]
    pub fn full_text_index(mut self, path: impl Into<String>) -> Self {
        self.full_text_indexes.push(FullTextIndex::new(path));
        self
    }

    /// Names an unknown or missing member of a spatial index. Format 1 stored these unchecked, so
    /// [`compile`](Self::compile) does not look at them: call this for each new policy.
    pub fn check_spatial_indexes(&self) -> Result<(), Error> {
        let check = |index| SpatialIndex::deserialize(index).map(drop);
        let checked = self.spatial_indexes.iter().try_for_each(check);
        checked.map_err(|cause| Error::InvalidPolicy(format!("in a spatial index: {cause}")))
    }

    fn remove_rule_for(&mut self, path: String) -> String {
        if let new @ Ok(_) = parse_rule(&path) {
            self.included_paths.retain(|rule| parse_rule(rule) != new);
            self.excluded_paths.retain(|rule| parse_rule(rule) != new);
        }
        path
    }
}

impl TryFrom<String> for IndexingMode {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        match name.to_ascii_lowercase().as_str() {
            "consistent" => Ok(Self::Consistent),
            "none" => Ok(Self::None),
            _ => Err(format!(
                "indexing mode {name:?} is not supported; use \"consistent\" or \"none\""
            )),
        }
    }
}

/// The JSON form. Clients leave a member out, or send null, to mean its default.
#[derive(Serialize, Deserialize)]
#[serde(
    rename_all = "camelCase",
    deny_unknown_fields,
    expecting = "an indexing policy"
)]
struct Wire {
    indexing_mode: Option<IndexingMode>,
    automatic: Option<bool>,
    included_paths: Option<Vec<WirePath>>,
    excluded_paths: Option<Vec<WirePath>>,
    #[serde(skip_serializing_if = "is_empty")]
    composite_indexes: Option<Vec<Vec<CompositePath>>>,
    #[serde(skip_serializing_if = "is_empty")]
    spatial_indexes: Option<Vec<Json>>,
    #[serde(skip_serializing_if = "is_empty")]
    vector_indexes: Option<Vec<VectorIndex>>,
    #[serde(skip_serializing_if = "is_empty")]
    full_text_indexes: Option<Vec<FullTextIndex>>,
    /// The service reports the version of its own index layout for older containers.
    #[serde(rename = "IndexVersion", skip_serializing)]
    _index_version: Option<u32>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with a \"path\"")]
struct WirePath {
    path: String,
    /// Older clients name the kinds of lookup that they want. Every kind is served.
    #[serde(rename = "indexes", skip_serializing)]
    _indexes: Option<Vec<IndexKind>>,
    /// .NET's SDK may ask that items without the path be indexed too. They always are.
    #[serde(rename = "isFullIndex", skip_serializing)]
    _is_full_index: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[expect(dead_code, reason = "it is only checked")]
struct IndexKind {
    kind: Option<String>,
    data_type: Option<String>,
    precision: Option<i16>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[expect(dead_code, reason = "it is only checked")]
struct SpatialIndex {
    path: String,
    types: Option<Vec<String>>,
    bounding_box: Option<BoundingBox>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "it is only checked")]
struct BoundingBox {
    xmin: f64,
    ymin: f64,
    xmax: f64,
    ymax: f64,
}

fn is_empty<T>(list: &Option<Vec<T>>) -> bool {
    list.as_ref().is_none_or(Vec::is_empty)
}

impl From<Wire> for IndexingPolicy {
    fn from(wire: Wire) -> Self {
        let paths = |list: Option<Vec<WirePath>>| -> Vec<String> {
            let paths = list.into_iter().flatten().map(|rule| rule.path);
            paths
                .map(|path| if path == "/" { EVERYTHING.into() } else { path })
                .collect()
        };
        let mode = wire.indexing_mode.unwrap_or(IndexingMode::Consistent);
        let (mut included, mut excluded) = (paths(wire.included_paths), paths(wire.excluded_paths));
        if mode == IndexingMode::Consistent && !excluded.iter().any(|path| path == EVERYTHING) {
            if included.is_empty() {
                included.push(EVERYTHING.into());
            }
            let is_etag = |path: &String| path == ETAG || path == "/_etag/?";
            if !included.iter().chain(&excluded).any(is_etag) {
                excluded.push(ETAG.into());
            }
        }
        Self {
            mode,
            automatic: wire.automatic.unwrap_or(mode == IndexingMode::Consistent),
            included_paths: included,
            excluded_paths: excluded,
            composite_indexes: wire.composite_indexes.unwrap_or_default(),
            spatial_indexes: wire.spatial_indexes.unwrap_or_default(),
            vector_indexes: wire.vector_indexes.unwrap_or_default(),
            full_text_indexes: wire.full_text_indexes.unwrap_or_default(),
        }
    }
}

impl From<IndexingPolicy> for Wire {
    fn from(policy: IndexingPolicy) -> Self {
        let rule = |path| WirePath {
            path,
            ..WirePath::default()
        };
        let paths = |list: Vec<String>| Some(list.into_iter().map(rule).collect());
        Self {
            indexing_mode: Some(policy.mode),
            automatic: Some(policy.automatic),
            included_paths: paths(policy.included_paths),
            excluded_paths: paths(policy.excluded_paths),
            composite_indexes: Some(policy.composite_indexes),
            spatial_indexes: Some(policy.spatial_indexes),
            vector_indexes: Some(policy.vector_indexes),
            full_text_indexes: Some(policy.full_text_indexes),
            _index_version: None,
        }
    }
}
