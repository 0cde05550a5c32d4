//! The rules that a name, and a new or changed container definition, must meet.

use std::collections::HashSet;

use lumbung_index::KeyPath;
use lumbung_index::inverted::{IndexingMode, IndexingPolicy};
use lumbung_index::text::{self, TextField};
use lumbung_index::vector;

use super::definition::{ComputedProperty, ContainerDefinition};
use crate::error::{Error, ErrorDetail, Result};
use crate::ttl::DefaultTtl;
use crate::units::Offer;

const NAME_CHARACTERS_MAX: usize = 255;
const COMPUTED_PROPERTIES_MAX: usize = 20;
const PHYSICAL_PARTITIONS_MAX: u32 = 1024;

impl ContainerDefinition {
    /// Checks all that does not depend on a store, as creating the container would.
    pub fn validate(&self) -> Result<()> {
        check_name("container", &self.name)?;
        self.key_schema()?.validate()?;
        let times_listed = |paths| self.unique_keys.iter().filter(|own| *own == paths).count();
        if let Some(paths) =
            (self.sparse_unique_keys.iter()).find(|paths| times_listed(*paths) != 1)
        {
            return Err(Error::invalid(format!(
                "the sparse unique key {paths:?} must be among the unique keys, once"
            )));
        }
        if !(1..=PHYSICAL_PARTITIONS_MAX).contains(&self.physical_partitions) {
            return Err(Error::invalid(format!(
                "a container starts with 1 to {PHYSICAL_PARTITIONS_MAX} physical partitions"
            )));
        }
        self.throughput.map(Offer::first).transpose()?;
        self.validate_settings(None)
    }

    /// Checks the settings that differ from those `in_force`. What is stored already stays valid,
    /// even if an earlier release accepted it under looser rules.
    pub(super) fn validate_settings(&self, in_force: Option<&Self>) -> Result<()> {
        let keeps_ttl = in_force.is_some_and(|old| old.default_ttl == self.default_ttl);
        let keeps_policy = in_force.is_some_and(|old| old.indexing_policy == self.indexing_policy);
        let keeps_computed =
            in_force.is_some_and(|old| old.computed_properties == self.computed_properties);
        DefaultTtl::from_number(self.default_ttl.to_number())?;
        if !(keeps_ttl && keeps_policy)
            && self.default_ttl != DefaultTtl::Off
            && self.indexing_policy.mode == IndexingMode::None
        {
            return Err(Error::invalid(
                "a container with a default TTL cannot have indexing mode none; exclude the path /* instead",
            ));
        }
        if !keeps_computed {
            let properties = &self.computed_properties;
            let names: HashSet<_> = properties.iter().map(|property| &property.name).collect();
            if names.len() < properties.len() || names.len() > COMPUTED_PROPERTIES_MAX {
                return Err(Error::invalid(format!(
                    "give at most {COMPUTED_PROPERTIES_MAX} computed properties, each with its own name"
                )));
            }
            for ComputedProperty { name, query } in properties {
                lumbung_sql::ComputedProperty::compile(name, query).map_err(|error| {
                    Error::invalid(format!("invalid computed property {name:?}: {error}"))
                })?;
            }
        }
        if !keeps_policy {
            self.indexing_policy
                .check_spatial_indexes()
                .map_err(Error::invalid)?;
        }
        let keeps_search = in_force.is_some_and(|old| {
            (&old.vector_embeddings, &old.full_text_policy)
                == (&self.vector_embeddings, &self.full_text_policy)
        });
        if !(keeps_policy && keeps_computed && keeps_search) {
            self.validate_search(in_force).map_err(Error::invalid)?;
            self.compile_policy()?;
        }
        Ok(())
    }

    fn validate_search(&self, in_force: Option<&Self>) -> std::result::Result<(), String> {
        let IndexingPolicy {
            vector_indexes,
            full_text_indexes,
            mode,
            ..
        } = &self.indexing_policy;
        if *mode == IndexingMode::None
            && !(vector_indexes.is_empty() && full_text_indexes.is_empty())
        {
            return Err("vector and full-text indexes cannot go with indexing mode none; exclude the path /* instead".into());
        }
        vector::check_policy(&self.vector_embeddings, vector_indexes)?;
        text::check_policy(self.full_text_policy.as_ref(), full_text_indexes)?;
        if let Some(old) = in_force {
            let texts = |one: &Self| {
                TextField::compile(
                    one.full_text_policy.as_ref(),
                    &one.indexing_policy.full_text_indexes,
                )
            };
            text::check_change(&texts(old), &texts(self))?;
            let old = (
                &*old.vector_embeddings,
                &*old.indexing_policy.vector_indexes,
            );
            vector::check_change(old, (&self.vector_embeddings, vector_indexes))?;
        }
        let embedded = self
            .vector_embeddings
            .iter()
            .map(|embedding| &embedding.path);
        for path in embedded.chain(full_text_indexes.iter().map(|index| &index.path)) {
            let is_computed = |name: &str| {
                self.computed_properties
                    .iter()
                    .any(|property| property.name == name)
            };
            let is_derived =
                |name: &str| is_computed(name) || lumbung_index::is_system_property(name);
            if KeyPath::parse(path).is_ok_and(|path| path.names().next().is_some_and(is_derived)) {
                return Err(format!(
                    "{path} is a computed or system property, which search does not index; store its value in the item"
                ));
            }
        }
        Ok(())
    }
}

/// Checks the name of a database, a container or the like. These are the rules of Cosmos DB's SDKs.
pub(crate) fn check_name(kind: &str, name: &str) -> Result<()> {
    let reason = if name.is_empty() || name.chars().nth(NAME_CHARACTERS_MAX).is_some() {
        format!("it must have 1 to {NAME_CHARACTERS_MAX} characters")
    } else if let Some(barred) = name
        .chars()
        .find(|found| found.is_control() || "/\\?#".contains(*found))
    {
        format!("it may not contain {barred:?}")
    } else if name.ends_with(' ') {
        "it may not end with a blank".into()
    } else {
        return Ok(());
    };
    let shown: String = name.chars().take(NAME_CHARACTERS_MAX).collect();
    Err(
        Error::invalid(format!("invalid {kind} name {shown:?}: {reason}"))
            .with_detail(ErrorDetail::InvalidName),
    )
}
