//! A container definition, as a caller states it.

use lumbung_index::inverted::{IndexingPolicy, Policy};
use lumbung_index::text::FullTextPolicy;
use lumbung_index::vector::VectorEmbedding;
use lumbung_index::{HashVersion, KeyPath, KeySchema, UniqueKey};
use lumbung_sql::GeospatialType;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::ttl::DefaultTtl;
use crate::units::Throughput;

/// A container's name, keys and policies. It reads from and writes to Cosmos DB's JSON, which has
/// no place for the throughput or the number of physical partitions.
///
/// ```
/// use lumbung::{ContainerDefinition, DefaultTtl};
///
/// let definition = ContainerDefinition::new("logins", ["/tenant", "/user"])
///     .unique_key(["/device"])
///     .default_ttl(DefaultTtl::Seconds(3600));
/// let json = definition.to_json();
/// assert_eq!(json["partitionKey"]["kind"], "MultiHash");
/// assert_eq!(ContainerDefinition::from_json(json.to_string())?, definition);
/// # Ok::<(), lumbung::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[must_use]
pub struct ContainerDefinition {
    /// The name, which is `id` in JSON.
    pub name: String,
    /// One path, or up to three for a hierarchical key. Fixed at creation.
    pub partition_key: Vec<String>,
    /// Fixed at creation. Version 2, except that JSON which states none means 1, as in Cosmos DB.
    pub hash_version: HashVersion,
    /// Each key's paths. No two items of a logical partition may agree in all.
    /// More can be [added](crate::Container::add_unique_key) later.
    pub unique_keys: Vec<Vec<String>>,
    /// Those of the unique keys that are [sparse](Self::sparse_unique_key).
    pub sparse_unique_keys: Vec<Vec<String>>,
    /// When items expire.
    pub default_ttl: DefaultTtl,
    /// What is indexed. By default, everything.
    pub indexing_policy: IndexingPolicy,
    /// The paths that hold vectors. Their elements are left out of the index of single paths.
    pub vector_embeddings: Vec<VectorEmbedding>,
    /// The languages of the paths that hold text. Without it, all text is English.
    pub full_text_policy: Option<FullTextPolicy>,
    /// Values that queries and the index can use as if items held them.
    pub computed_properties: Vec<ComputedProperty>,
    /// How long every version and delete stays in the change feed. 0, the default, keeps none.
    pub feed_retention_minutes: u32,
    /// The container's own budget. Without one it shares its database's, or has no limit.
    pub throughput: Option<Throughput>,
    /// The least number of physical partitions to start with. Throughput may call for more.
    pub physical_partitions: u32,
    /// The other members of the JSON, which are given back as they came.
    pub(super) echoed: serde_json::Map<String, serde_json::Value>,
    pub(super) explicit: Explicit,
}

/// The settings that a builder method or the JSON has given, and so are stated even where they
/// equal the default. That is no part of what a definition means, so all of these are equal.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Explicit {
    pub(super) hash_version: bool,
    pub(super) default_ttl: bool,
    pub(super) indexing_policy: bool,
    pub(super) vector_embeddings: bool,
    pub(super) computed_properties: bool,
    pub(super) feed_retention: bool,
}

impl Explicit {
    pub(super) const ALL: Self = Self {
        hash_version: true,
        default_ttl: true,
        indexing_policy: true,
        vector_embeddings: true,
        computed_properties: true,
        feed_retention: true,
    };
}

impl PartialEq for Explicit {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// A property whose value is computed from the rest of the item.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ComputedProperty {
    /// The name by which queries know it.
    pub name: String,
    /// `SELECT VALUE expression FROM c`.
    pub query: String,
}

impl ContainerDefinition {
    /// The partition key of a container whose JSON states none. Items that lack it share one
    /// logical partition.
    pub const SYSTEM_KEY_PATH: &str = "/_partitionKey";

    /// A container with this partition key, and defaults for the rest.
    pub fn new(
        name: impl Into<String>,
        partition_key: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        Self {
            name: name.into(),
            partition_key: partition_key.into_iter().map(Into::into).collect(),
            hash_version: HashVersion::V2,
            unique_keys: Vec::new(),
            sparse_unique_keys: Vec::new(),
            default_ttl: DefaultTtl::Off,
            indexing_policy: IndexingPolicy::default(),
            vector_embeddings: Vec::new(),
            full_text_policy: None,
            computed_properties: Vec::new(),
            feed_retention_minutes: 0,
            throughput: None,
            physical_partitions: 1,
            echoed: serde_json::Map::new(),
            explicit: Explicit::default(),
        }
    }

    /// Reads Cosmos DB's JSON. System properties are ignored, and unknown members refused.
    pub fn from_json(json: impl AsRef<[u8]>) -> Result<Self> {
        serde_json::from_slice(json.as_ref()).map_err(|error| {
            Error::invalid(format!("invalid container definition: {error}")).with_source(error)
        })
    }

    /// Writes Cosmos DB's JSON.
    pub fn to_json(&self) -> serde_json::Value {
        serde_json::json!(self)
    }

    /// The member names along each path of the partition key, without their quotes.
    pub fn partition_key_names(&self) -> Result<Vec<Vec<String>>> {
        let names = |path: &String| Ok(KeyPath::parse(path)?.names().map(String::from).collect());
        self.partition_key.iter().map(names).collect()
    }

    /// Adds a unique key. A missing value counts as `null`, which only one item may have.
    pub fn unique_key(mut self, paths: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.unique_keys
            .push(paths.into_iter().map(Into::into).collect());
        self
    }

    /// Adds a unique key that leaves out each item with `null`, or nothing, at one of its paths.
    /// Cosmos DB has no such keys.
    ///
    /// ```
    /// # use lumbung::*;
    /// # let dir = tempfile::tempdir()?;
    /// # let app = Store::open(dir.path())?.create_database("app")?;
    /// let users = app.create_container(ContainerDefinition::new("users", ["/tenant"]).sparse_unique_key(["/phone"]))?;
    /// users.create(Json(r#"{"id": "1", "tenant": "mill"}"#))?;
    /// users.create(Json(r#"{"id": "2", "tenant": "mill", "phone": null}"#))?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn sparse_unique_key(mut self, paths: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self = self.unique_key(paths);
        self.sparse_unique_keys
            .extend(self.unique_keys.last().cloned());
        self
    }

    /// Sets the hash version.
    pub fn hash_version(mut self, hash_version: HashVersion) -> Self {
        (self.hash_version, self.explicit.hash_version) = (hash_version, true);
        self
    }

    /// Sets the default TTL.
    pub fn default_ttl(mut self, default_ttl: DefaultTtl) -> Self {
        (self.default_ttl, self.explicit.default_ttl) = (default_ttl, true);
        self
    }

    /// Sets the indexing policy.
    pub fn indexing_policy(mut self, indexing_policy: IndexingPolicy) -> Self {
        (self.indexing_policy, self.explicit.indexing_policy) = (indexing_policy, true);
        self
    }

    /// Says that a path holds vectors. A write with anything else there but `null` is then refused.
    ///
    /// ```
    /// # use lumbung::*;
    /// # let app = Store::in_memory()?.create_database("app")?;
    /// let index = VectorIndex::new("/taste", VectorIndexKind::DiskAnn);
    /// let definition = ContainerDefinition::new("grains", ["/id"])
    ///     .vector_embedding(VectorEmbedding::new("/taste", 2))
    ///     .indexing_policy(IndexingPolicy::default().vector_index(index));
    /// let grains = app.create_container(definition)?;
    /// grains.create(Json(r#"{"id": "rice", "taste": [0.9, 0.1]}"#))?;
    /// grains.create(Json(r#"{"id": "rye", "taste": [0.2, 0.8]}"#))?;
    ///
    /// let nearest = grains.query("SELECT TOP 1 VALUE c.id FROM c ORDER BY VectorDistance(c.taste, @taste)");
    /// assert_eq!(nearest.parameter("@taste", [0.0, 1.0]).all::<String>()?, ["rye"]);
    /// # Ok::<(), lumbung::Error>(())
    /// ```
    pub fn vector_embedding(mut self, embedding: VectorEmbedding) -> Self {
        self.vector_embeddings.push(embedding);
        self
    }

    /// Sets the languages of the paths that hold text.
    ///
    /// ```
    /// # use lumbung::*;
    /// # let app = Store::in_memory()?.create_database("app")?;
    /// let definition = ContainerDefinition::new("notes", ["/id"])
    ///     .full_text_policy(FullTextPolicy::default().path("/text"))
    ///     .indexing_policy(IndexingPolicy::default().full_text_index("/text"));
    /// let notes = app.create_container(definition)?;
    /// notes.create(Json(r#"{"id": "1", "text": "The rice is drying"}"#))?;
    /// notes.create(Json(r#"{"id": "2", "text": "Two barns were flooded"}"#))?;
    ///
    /// let best = notes.query("SELECT TOP 1 VALUE c.id FROM c ORDER BY RANK FullTextScore(c.text, 'barn', 'flood')");
    /// assert_eq!(best.all::<String>()?, ["2"]);
    /// # Ok::<(), lumbung::Error>(())
    /// ```
    pub fn full_text_policy(self, policy: FullTextPolicy) -> Self {
        Self {
            full_text_policy: Some(policy),
            ..self
        }
    }

    /// Adds a computed property.
    pub fn computed_property(mut self, name: impl Into<String>, query: impl Into<String>) -> Self {
        self.computed_properties.push(ComputedProperty {
            name: name.into(),
            query: query.into(),
        });
        self
    }

    /// Sets the retention of the all-versions feed.
    pub fn feed_retention_minutes(mut self, feed_retention_minutes: u32) -> Self {
        (self.feed_retention_minutes, self.explicit.feed_retention) =
            (feed_retention_minutes, true);
        self
    }

    /// Gives the container a throughput of its own.
    pub fn throughput(self, throughput: Throughput) -> Self {
        Self {
            throughput: Some(throughput),
            ..self
        }
    }

    /// Sets the least number of physical partitions to start with.
    pub fn physical_partitions(self, physical_partitions: u32) -> Self {
        Self {
            physical_partitions,
            ..self
        }
    }
}

impl ContainerDefinition {
    /// This definition, with one more unique key.
    pub(crate) fn with_key(self, key: &UniqueKey) -> Self {
        let paths = key.paths.iter().map(KeyPath::as_str);
        match key.is_sparse {
            true => self.sparse_unique_key(paths),
            false => self.unique_key(paths),
        }
    }

    pub(crate) fn key_schema(&self) -> Result<KeySchema> {
        let unique_keys = self.unique_keys.iter().map(|paths| {
            Ok(UniqueKey {
                paths: parse_paths(paths)?,
                is_sparse: self.sparse_unique_keys.contains(paths),
            })
        });
        let unique_keys = unique_keys.collect::<Result<_>>()?;
        Ok(KeySchema::new(
            parse_paths(&self.partition_key)?,
            self.hash_version,
            unique_keys,
        )?)
    }

    pub(super) fn geospatial_type(&self) -> GeospatialType {
        let name =
            (self.echoed.get("geospatialConfig")).and_then(|config| config.get("type")?.as_str());
        match name.is_some_and(|name| name.eq_ignore_ascii_case("Geometry")) {
            true => GeospatialType::Geometry,
            false => GeospatialType::Geography,
        }
    }

    pub(super) fn compile_policy(&self) -> Result<Policy> {
        // The text goes into the index's fingerprint, which must change with a property's values.
        let texts = self
            .computed_properties
            .iter()
            .map(|property| match self.geospatial_type() {
                GeospatialType::Geography => property.query.clone(),
                GeospatialType::Geometry => format!("{} -- in the plane", property.query),
            });
        let texts = Vec::from_iter(texts);
        let names = self
            .computed_properties
            .iter()
            .map(|property| &*property.name);
        let computed = names.zip(texts.iter().map(String::as_str));
        // A term for each element would cost far more than the rest of the item, and serve no query.
        let vectors = self
            .vector_embeddings
            .iter()
            .map(|embedding| format!("{}/*", embedding.path));
        vectors
            .fold(self.indexing_policy.clone(), IndexingPolicy::exclude)
            .compile_with_computed(computed)
            .map_err(Error::invalid)
    }
}

pub(crate) fn parse_paths(paths: &[String]) -> Result<Vec<KeyPath>> {
    paths.iter().map(|path| Ok(KeyPath::parse(path)?)).collect()
}
