//! A container's definition as Cosmos DB spells it.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{ComputedProperty, ContainerDefinition, DefaultTtl, HashVersion, IndexingPolicy};

const ECHOED: [&str; 3] = [
    "conflictResolutionPolicy",
    "geospatialConfig",
    "analyticalStorageTtl",
];
/// Made by the service, and found in definitions that were read from it.
const IGNORED: [&str; 2] = ["statistics", "backupPolicy"];
const UNSUPPORTED: [&str; 4] = [
    "vectorEmbeddingPolicy",
    "fullTextPolicy",
    "clientEncryptionPolicy",
    "materializedViewDefinition",
];

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Wire {
    #[serde(default)]
    id: String,
    partition_key: PartitionKey,
    indexing_policy: Option<IndexingPolicy>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unique_key_policy: Option<UniqueKeyPolicy>,
    #[serde(skip_serializing_if = "Option::is_none")]
    default_ttl: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    computed_properties: Option<Vec<ComputedProperty>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    change_feed_policy: Option<ChangeFeedPolicy>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Serialize, Deserialize)]
struct PartitionKey {
    paths: Vec<String>,
    kind: Option<String>,
    version: Option<u8>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct UniqueKeyPolicy {
    #[serde(default)]
    unique_keys: Vec<UniqueKey>,
}

#[derive(Serialize, Deserialize)]
struct UniqueKey {
    paths: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ChangeFeedPolicy {
    /// In minutes.
    #[serde(default)]
    retention_duration: u32,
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
        match self.version {
            None if is_hierarchical || self.kind.as_deref() == Some("MultiHash") => {
                Ok(HashVersion::V2)
            }
            None | Some(1) => Ok(HashVersion::V1),
            Some(2) => Ok(HashVersion::V2),
            Some(version) => Err(format!(
                "the partition key's version is {version}; use 1 or 2"
            )),
        }
    }
}

impl TryFrom<Wire> for ContainerDefinition {
    type Error = String;

    fn try_from(wire: Wire) -> Result<Self, String> {
        let mut echoed = Map::new();
        for (name, value) in wire.others {
            if value.is_null() || name.starts_with('_') || IGNORED.contains(&&*name) {
                continue;
            }
            if UNSUPPORTED.contains(&&*name)
                || value.get("type").is_some_and(|kind| kind == "Geometry")
            {
                return Err(format!("this {name} is not supported; leave it out"));
            }
            if !ECHOED.contains(&&*name) {
                return Err(format!(
                    "there is no setting {name:?}; names are case-sensitive"
                ));
            }
            echoed.insert(name, value);
        }
        let unique_keys = wire
            .unique_key_policy
            .into_iter()
            .flat_map(|policy| policy.unique_keys);
        Ok(Self {
            hash_version: wire.partition_key.hash_version()?,
            unique_keys: unique_keys.map(|key| key.paths).collect(),
            default_ttl: DefaultTtl::from_number(wire.default_ttl)
                .map_err(|error| error.to_string())?,
            indexing_policy: wire.indexing_policy.unwrap_or_default(),
            computed_properties: wire.computed_properties.unwrap_or_default(),
            feed_retention_minutes: wire
                .change_feed_policy
                .map_or(0, |policy| policy.retention_duration),
            echoed,
            ..Self::new(wire.id, wire.partition_key.paths)
        })
    }
}

impl From<ContainerDefinition> for Wire {
    fn from(definition: ContainerDefinition) -> Self {
        let unique_keys: Vec<_> = definition
            .unique_keys
            .into_iter()
            .map(|paths| UniqueKey { paths })
            .collect();
        let retention_duration = definition.feed_retention_minutes;
        Self {
            id: definition.name,
            partition_key: PartitionKey {
                kind: Some(
                    if definition.partition_key.len() > 1 {
                        "MultiHash"
                    } else {
                        "Hash"
                    }
                    .into(),
                ),
                version: Some(if definition.hash_version == HashVersion::V1 {
                    1
                } else {
                    2
                }),
                paths: definition.partition_key,
            },
            indexing_policy: Some(definition.indexing_policy),
            unique_key_policy: (!unique_keys.is_empty()).then_some(UniqueKeyPolicy { unique_keys }),
            default_ttl: definition.default_ttl.to_number(),
            computed_properties: Some(definition.computed_properties)
                .filter(|list| !list.is_empty()),
            change_feed_policy: (retention_duration > 0)
                .then_some(ChangeFeedPolicy { retention_duration }),
            others: definition.echoed,
        }
    }
}
