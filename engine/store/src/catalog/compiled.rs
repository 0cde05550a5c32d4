//! A container definition in its other two forms: as it is stored, and compiled for use. The
//! compiled form is what the engine asks about the container's rows.

use std::sync::Arc;

use lumbung_index::KeySchema;
use lumbung_index::inverted::{IndexingPolicy, Policy};
use lumbung_lsm::{ClockStep, Definition, Index, Lifespan, Lsn, Row, Stamp};
use lumbung_sql::GeospatialType;
use serde::{Deserialize, Serialize};

use super::definition::{ContainerDefinition, Explicit};
use super::search::SearchFields;
use crate::error::{Error, Result};
use crate::indexing::{InvertedIndexPart, combined_id};
use crate::item::RowTtl;
use crate::system::{ContainerRid, SystemProperties, Written};
use crate::ttl::{DefaultTtl, TtlHistory};
use crate::units::Offer;

pub(crate) type Engine = lumbung_lsm::Engine<CompiledDefinition>;
pub(crate) type Snapshot = lumbung_lsm::Snapshot<CompiledDefinition>;

/// What the manifest and each table keep of a container, as JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct StoredDefinition {
    pub(crate) database: String,
    pub(crate) database_number: u32,
    pub(crate) number: u32,
    #[serde(deserialize_with = "super::json::deserialize_stored")]
    pub(crate) definition: ContainerDefinition,
    pub(crate) written: Written,
    pub(crate) past_ttls: TtlHistory,
    /// The all-versions feed has never had a gap after this time, except by its retention.
    pub(crate) feed_since_micros: u64,
    pub(crate) offer: Option<Offer>,
    /// Whether there may be entries of a unique key that is not in force: one is being added, or
    /// that has failed and they are still to be deleted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) has_provisional_entries: bool,
    /// In a cluster of several shards, that of each physical partition that it was made with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) shards: Vec<u16>,
}

impl StoredDefinition {
    pub(crate) fn encode(&self) -> Vec<u8> {
        serde_json::json!(self).to_string().into()
    }

    /// The earliest time from which the all-versions feed is sure to be whole at `now_micros`.
    pub(crate) fn feed_whole_since_micros(&self, now_micros: u64) -> u64 {
        self.feed_since_micros
            .max(now_micros.saturating_sub(self.retention_micros()))
    }

    fn retention_micros(&self) -> u64 {
        u64::from(self.definition.feed_retention_minutes) * 60_000_000
    }
}

pub(crate) struct CompiledDefinition {
    pub(crate) stored: StoredDefinition,
    pub(crate) rid: ContainerRid,
    pub(crate) schema: KeySchema,
    pub(crate) policy: Arc<Policy>,
    pub(crate) computed: Vec<lumbung_sql::ComputedProperty>,
    pub(crate) search: SearchFields,
    pub(crate) geospatial_type: GeospatialType,
    /// First one for each part of `policy`, and then those of `search`.
    indexes: Vec<Arc<dyn Index>>,
}

impl CompiledDefinition {
    /// Validates nothing: rules that are tightened later must not make a stored container unreadable.
    /// Without a policy that it can compile, it indexes nothing, and queries scan.
    fn compile(stored: StoredDefinition) -> Result<Self> {
        let definition = &stored.definition;
        let geospatial_type = definition.geospatial_type();
        let (mut computed, mut indexed) = (Vec::new(), definition.clone());
        for property in &definition.computed_properties {
            let property = lumbung_sql::ComputedProperty::stored(
                &property.name,
                &property.query,
                geospatial_type,
            );
            // An index that would lack this property gets another fingerprint, so that a build
            // that can compute it never trusts that index, and makes its own again.
            if let Some(error) = property.error() {
                tracing::warn!(container = definition.name, %error, "a computed property is not indexed");
                indexed.indexing_policy.remove_paths_at(property.name());
            }
            computed.push(property);
        }
        let policy = indexed.compile_policy().or_else(|error| {
            tracing::warn!(container = definition.name, %error, "nothing is indexed until the definition is updated");
            IndexingPolicy::none().compile().map_err(Error::internal)
        })?;
        let (rid, policy) = (
            ContainerRid::new(stored.database_number, stored.number),
            Arc::new(policy),
        );
        let search = SearchFields::compile(definition, !policy.indexes_nothing());
        let mut indexes = InvertedIndexPart::all(rid, &policy, &computed);
        indexes.extend(search.indexes());
        Ok(Self {
            rid,
            indexes,
            schema: definition.key_schema()?,
            policy,
            computed,
            search,
            geospatial_type,
            stored,
        })
    }

    pub(crate) fn definition(&self) -> ContainerDefinition {
        ContainerDefinition {
            throughput: self.stored.offer.map(|offer| offer.throughput()),
            explicit: Explicit::ALL,
            ..self.stored.definition.clone()
        }
    }

    pub(crate) fn system_properties(&self) -> SystemProperties {
        SystemProperties::of_container(self.rid, self.stored.written)
    }

    /// The item in one of the container's rows.
    #[inline]
    pub(crate) fn item(&self, entry: lumbung_lsm::Entry) -> Result<crate::item::Item> {
        crate::item::Item::new(self.rid, &self.schema, entry)
    }

    /// Whether the row is an entry of a unique key that is not in force.
    pub(crate) fn is_provisional(&self, row_key: &[u8]) -> bool {
        let in_force = self.schema.unique_keys().len();
        self.stored.has_provisional_entries
            && lumbung_index::unique_number_of(row_key)
                .is_some_and(|number| usize::from(number) >= in_force)
    }

    pub(crate) fn has_ttl(&self) -> bool {
        self.stored.definition.default_ttl != DefaultTtl::Off
    }

    /// When a row with this stamp expires, if it does.
    pub(crate) fn expiry_of(&self, ttl: RowTtl, stamp: Stamp) -> Option<u64> {
        self.expiry_micros(stamp.lsn, ttl.lifespan(stamp.time_micros))
    }

    pub(crate) fn keeps_history(&self) -> bool {
        self.stored.definition.feed_retention_minutes > 0
    }
}

impl Definition for CompiledDefinition {
    fn decode(definition: &[u8]) -> std::result::Result<Self, String> {
        let stored = serde_json::from_slice(definition).map_err(|error| error.to_string())?;
        Self::compile(stored).map_err(|error| error.to_string())
    }

    fn indexes(&self) -> &[Arc<dyn Index>] {
        &self.indexes
    }

    fn combined_index(&self) -> Option<Arc<dyn Index>> {
        let id = combined_id(&self.policy);
        let differs = self.indexes.first().is_none_or(|first| first.id() != id);
        differs.then(|| InvertedIndexPart::new(id, self.rid, &self.policy, &self.computed) as _)
    }

    fn has_indexes_by_build(&self) -> bool {
        let varies = |property: &lumbung_sql::ComputedProperty| {
            property.error().is_some() || self.policy.needs_computed(property.name())
        };
        let IndexingPolicy {
            vector_indexes,
            full_text_indexes,
            ..
        } = &self.stored.definition.indexing_policy;
        self.computed.iter().any(varies)
            || !(vector_indexes.is_empty() && full_text_indexes.is_empty())
    }

    #[inline]
    fn lifespan(&self, row: Row<'_>) -> Lifespan {
        RowTtl::of(row.value).lifespan(row.time_micros)
    }

    #[inline]
    fn can_expire(&self) -> bool {
        self.has_ttl() || !self.stored.past_ttls.is_empty()
    }

    #[inline]
    fn expiry_micros(&self, lsn: Lsn, lifespan: Lifespan) -> Option<u64> {
        (self.stored.past_ttls).expiry_micros(self.stored.definition.default_ttl, lsn, lifespan)
    }

    fn after_clock_step(&self, step: ClockStep) -> Option<Vec<u8>> {
        let mut stored = self.stored.clone();
        stored
            .past_ttls
            .step_back(stored.definition.default_ttl, step);
        // The later time may have ended the retention of changes that are younger than that.
        let whole_since_micros = stored.feed_whole_since_micros(step.expired_through_micros);
        stored.feed_since_micros = whole_since_micros.min(step.time_micros);
        (self.can_expire() || self.keeps_history()).then(|| stored.encode())
    }

    fn history_micros(&self) -> Option<u64> {
        self.keeps_history().then(|| self.stored.retention_micros())
    }

    fn unsplittable_prefix(key: &[u8]) -> &[u8] {
        lumbung_index::hash_of(key)
    }
}

#[cfg(test)]
mod tests {
    use lumbung_json::Direction::Ascending;
    use serde_json::json;

    use super::*;

    fn decode(definition: &serde_json::Value) -> CompiledDefinition {
        let stored = json!({
            "database": "db", "databaseNumber": 1, "number": 2, "definition": definition,
            "written": {"lsn": 1, "timeMicros": 1}, "pastTtls": [], "feedSinceMicros": 0, "offer": null,
        });
        CompiledDefinition::decode(stored.to_string().as_bytes()).unwrap()
    }

    #[test]
    fn a_stored_definition_is_not_judged_by_the_rules_for_new_ones() {
        let properties =
            (0..21).map(|n| json!({"name": format!("p{n}"), "query": "SELECT VALUE 1 FROM c"}));
        let json = json!({
            "id": "what?", "partitionKey": {"paths": ["/k"]}, "defaultTtl": 5,
            "indexingPolicy": {"indexingMode": "none", "automatic": false},
            "computedProperties": Vec::from_iter(properties),
            "conflictResolutionPolicy": {"mood": "Custom"},
        });
        assert!(ContainerDefinition::from_json(json.to_string()).is_err());
        let compiled = decode(&json);
        assert_eq!(compiled.computed.len(), 21);

        let old = compiled.definition();
        assert!(old.validate().is_err());
        let changed = old.clone().feed_retention_minutes(5);
        changed.validate_settings(Some(&old)).unwrap();
    }

    #[test]
    fn what_no_longer_compiles_leaves_the_items_readable() {
        let key = json!({"paths": ["/k"]});
        let policy = json!({"includedPaths": [{"path": "no path"}]});
        let unindexed = decode(&json!({"id": "c", "partitionKey": key, "indexingPolicy": policy}));
        assert!(unindexed.policy.indexes_nothing());
    }

    #[test]
    fn a_computed_property_that_does_not_compile_costs_only_its_own_indexes() {
        let with = |query, paths: &[&str]| {
            let policy =
                IndexingPolicy::default().composite([("/a", Ascending), ("/b", Ascending)]);
            let policy = paths
                .iter()
                .fold(policy, |policy, path| policy.include(*path));
            let definition = ContainerDefinition::new("c", ["/k"]).indexing_policy(policy);
            decode(&definition.computed_property("p", query).to_json())
        };
        let ids =
            |one: &CompiledDefinition| Vec::from_iter(one.indexes.iter().map(|index| index.id()));
        let (good, bad) = ("SELECT VALUE 1 FROM c", "SELECT");
        assert_eq!(ids(&with(good, &[])), ids(&with(bad, &[])));

        for path in ["/p/?", "/p/*", "/p/q/?", "/\"p\"/[]/?"] {
            let (whole, partial) = (with(good, &[path]), with(bad, &[path]));
            assert!(whole.policy.needs_computed("p") && !partial.policy.needs_computed("p"));
            assert_ne!(ids(&whole)[0], ids(&partial)[0]);
            assert_eq!(ids(&whole)[1], ids(&partial)[1]);
            assert!(partial.policy.covers(&["a".into()]));
        }
    }
}
