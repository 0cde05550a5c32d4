//! A container definition as Cosmos DB spells it. Nothing in it is dropped unseen: a member that is
//! unknown, or in the wrong place, is named in the error.

use lumbung_index::HashVersion;
use lumbung_index::inverted::IndexingPolicy;
use lumbung_index::text::FullTextPolicy;
use lumbung_index::vector::VectorEmbedding;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use super::definition::{ComputedProperty, ContainerDefinition, Explicit};
use crate::ttl::DefaultTtl;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ContainerJson {
    #[serde(default)]
    id: String,
    partition_key: Option<PartitionKey>,
    indexing_policy: Option<IndexingPolicy>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unique_key_policy: Option<UniqueKeyPolicy>,
    #[serde(skip_serializing_if = "Option::is_none")]
    default_ttl: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    computed_properties: Option<Vec<ComputedProperty>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    change_feed_policy: Option<ChangeFeedPolicy>,
    #[serde(skip_serializing_if = "Option::is_none")]
    vector_embedding_policy: Option<VectorEmbeddingPolicy>,
    #[serde(skip_serializing_if = "Option::is_none")]
    full_text_policy: Option<FullTextPolicy>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct PartitionKey {
    paths: Vec<String>,
    kind: Option<String>,
    version: Option<Value>,
    /// The service's note on whether it chose the key itself. SDKs send it back.
    #[serde(rename = "systemKey", skip_serializing)]
    _system_key: Option<bool>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct UniqueKeyPolicy {
    #[serde(default)]
    unique_keys: Vec<UniqueKey>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct UniqueKey {
    paths: Vec<String>,
    /// Lumbung's own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    sparse: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ChangeFeedPolicy {
    /// In minutes.
    #[serde(default)]
    retention_duration: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct VectorEmbeddingPolicy {
    vector_embeddings: Option<Vec<VectorEmbedding>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ConflictResolutionPolicy {
    mode: Option<String>,
    #[serde(rename = "conflictResolutionPath")]
    _path: Option<String>,
    #[serde(rename = "conflictResolutionProcedure")]
    _procedure: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GeospatialConfig {
    r#type: Option<String>,
}

/// Checks a member that has no field in the definition, and is given back as it came.
fn check_echoed(name: &str, value: &Value) -> Result<(), String> {
    let within = |cause| format!("in {name}: {cause}");
    let (word, supported): (_, &[_]) = match name {
        "analyticalStorageTtl" => return i64::deserialize(value).map(drop).map_err(within),
        "conflictResolutionPolicy" => (
            ConflictResolutionPolicy::deserialize(value)
                .map_err(within)?
                .mode,
            &["LastWriterWins", "Custom"],
        ),
        "geospatialConfig" => (
            GeospatialConfig::deserialize(value).map_err(within)?.r#type,
            &["Geography", "Geometry"],
        ),
        "clientEncryptionPolicy" | "materializedViewDefinition" => {
            return Err(format!("this {name} is not supported; leave it out"));
        }
        _ => {
            return Err(format!(
                "there is no setting {name:?}; names are case-sensitive"
            ));
        }
    };
    match word {
        Some(word)
            if !supported
                .iter()
                .any(|known| known.eq_ignore_ascii_case(&word)) =>
        {
            Err(format!(
                "this {name} is not supported: use {} instead of {word:?}",
                supported.join(" or ")
            ))
        }
        _ => Ok(()),
    }
}

impl PartitionKey {
    fn hash_version(&self) -> Result<HashVersion, String> {
        let is_hierarchical = self.paths.len() > 1;
        match self.kind.as_deref() {
            Some("Hash") if is_hierarchical => {
                return Err(
                    "a partition key of kind Hash has one path; use MultiHash for more".into(),
                );
            }
            None | Some("Hash" | "MultiHash") => {}
            Some(kind) => {
                return Err(format!(
                    "the partition key's kind is {kind:?}; use Hash or MultiHash"
                ));
            }
        }
        // The Java SDK writes the name of its enum.
        let is =
            |version: &Value, number: u8| *version == number || *version == format!("V{number}");
        match &self.version {
            None if is_hierarchical || self.kind.as_deref() == Some("MultiHash") => {
                Ok(HashVersion::V2)
            }
            None => Ok(HashVersion::V1),
            Some(version) if is(version, 1) => Ok(HashVersion::V1),
            Some(version) if is(version, 2) => Ok(HashVersion::V2),
            Some(version) => Err(format!(
                "the partition key's version is {version}; use 1 or 2"
            )),
        }
    }
}

impl ContainerJson {
    fn into_definition(self) -> Result<ContainerDefinition, String> {
        let mut key = self.partition_key.unwrap_or_default();
        if key.paths.is_empty() {
            key.paths.push(ContainerDefinition::SYSTEM_KEY_PATH.into());
        }
        let unique_keys = (self.unique_key_policy.iter()).flat_map(|policy| &policy.unique_keys);
        let sparse_keys = unique_keys.clone().filter(|key| key.sparse);
        Ok(ContainerDefinition {
            explicit: Explicit {
                hash_version: key.version.is_some(),
                default_ttl: self.default_ttl.is_some(),
                indexing_policy: self.indexing_policy.is_some(),
                vector_embeddings: self.vector_embedding_policy.is_some(),
                computed_properties: self.computed_properties.is_some(),
                feed_retention: self.change_feed_policy.is_some(),
            },
            hash_version: key.hash_version()?,
            unique_keys: unique_keys.map(|key| key.paths.clone()).collect(),
            sparse_unique_keys: sparse_keys.map(|key| key.paths.clone()).collect(),
            default_ttl: DefaultTtl::from_number(self.default_ttl)
                .map_err(|error| error.to_string())?,
            indexing_policy: self.indexing_policy.unwrap_or_default(),
            computed_properties: self.computed_properties.unwrap_or_default(),
            feed_retention_minutes: self
                .change_feed_policy
                .map_or(0, |policy| policy.retention_duration),
            vector_embeddings: (self.vector_embedding_policy)
                .and_then(|policy| policy.vector_embeddings)
                .unwrap_or_default(),
            full_text_policy: self.full_text_policy,
            echoed: self.others,
            ..ContainerDefinition::new(self.id, key.paths)
        })
    }
}

/// Reads a definition that the store wrote. Its echoed members were checked, if at all, by the
/// rules of that day, and are not checked again.
pub(super) fn deserialize_stored<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<ContainerDefinition, D::Error> {
    ContainerJson::deserialize(from)?
        .into_definition()
        .map_err(D::Error::custom)
}

impl<'de> Deserialize<'de> for ContainerDefinition {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let mut definition = deserialize_stored(from)?;
        // SDKs send null for what is not set, and send back what the service has added.
        definition.echoed.retain(|name, value| {
            !(value.is_null()
                || name.starts_with('_')
                || name == "statistics"
                || name == "backupPolicy")
        });
        for (name, value) in &definition.echoed {
            check_echoed(name, value).map_err(D::Error::custom)?;
        }
        Ok(definition)
    }
}

impl Serialize for ContainerDefinition {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let own = self.clone();
        let unique_keys = Vec::from_iter(own.unique_keys.into_iter().map(|paths| UniqueKey {
            sparse: own.sparse_unique_keys.contains(&paths),
            paths,
        }));
        let kind = if own.partition_key.len() > 1 {
            "MultiHash"
        } else {
            "Hash"
        };
        let version = if own.hash_version == HashVersion::V1 {
            1
        } else {
            2
        };
        let retention_duration = own.feed_retention_minutes;
        let container = ContainerJson {
            id: own.name,
            partition_key: Some(PartitionKey {
                paths: own.partition_key,
                kind: Some(kind.into()),
                version: Some(version.into()),
                _system_key: None,
            }),
            indexing_policy: Some(own.indexing_policy),
            unique_key_policy: (!unique_keys.is_empty()).then_some(UniqueKeyPolicy { unique_keys }),
            default_ttl: own.default_ttl.to_number(),
            computed_properties: Some(own.computed_properties).filter(|list| !list.is_empty()),
            change_feed_policy: (retention_duration > 0)
                .then_some(ChangeFeedPolicy { retention_duration }),
            vector_embedding_policy: (!own.vector_embeddings.is_empty()).then_some(
                VectorEmbeddingPolicy {
                    vector_embeddings: Some(own.vector_embeddings),
                },
            ),
            full_text_policy: own.full_text_policy,
            others: own.echoed,
        };
        container.serialize(to)
    }
}
