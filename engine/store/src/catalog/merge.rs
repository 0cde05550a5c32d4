//! Combines the definition that a caller gives with the one in force.

use super::definition::ContainerDefinition;
use crate::error::{Error, ErrorKind, Result};

impl ContainerDefinition {
    /// This definition, with what it does not state taken from the one `in_force`.
    pub(super) fn completed_by(&self, in_force: &Self) -> Self {
        fn pick<T: Clone + PartialEq>(is_explicit: bool, [own, default, in_force]: [&T; 3]) -> T {
            if is_explicit || own != default {
                own
            } else {
                in_force
            }
            .clone()
        }
        let default = Self::new("", [""; 0]);
        let (all, explicit) = ([self, &default, in_force], self.explicit);
        Self {
            hash_version: pick(explicit.hash_version, all.map(|one| &one.hash_version)),
            default_ttl: pick(explicit.default_ttl, all.map(|one| &one.default_ttl)),
            indexing_policy: pick(
                explicit.indexing_policy,
                all.map(|one| &one.indexing_policy),
            ),
            vector_embeddings: pick(
                explicit.vector_embeddings,
                all.map(|one| &one.vector_embeddings),
            ),
            full_text_policy: pick(false, all.map(|one| &one.full_text_policy)),
            computed_properties: pick(
                explicit.computed_properties,
                all.map(|one| &one.computed_properties),
            ),
            feed_retention_minutes: pick(
                explicit.feed_retention,
                all.map(|one| &one.feed_retention_minutes),
            ),
            throughput: self.throughput.or(in_force.throughput),
            echoed: in_force
                .echoed
                .clone()
                .into_iter()
                .chain(self.echoed.clone())
                .collect(),
            ..self.clone()
        }
    }

    /// A three-way merge: takes in what others have changed between `base`, from which this
    /// definition was edited, and the one `in_force`. Fails if both changed one setting.
    pub(super) fn merge(mut self, base: &Self, in_force: &Self) -> Result<Self> {
        fn merge<T: Clone + PartialEq>(own: &mut T, base: &T, in_force: &T) -> bool {
            if own == base {
                own.clone_from(in_force);
            }
            own == in_force || base == in_force
        }
        let is_merged = merge(
            &mut self.default_ttl,
            &base.default_ttl,
            &in_force.default_ttl,
        ) && merge(
            &mut self.indexing_policy,
            &base.indexing_policy,
            &in_force.indexing_policy,
        ) && merge(
            &mut self.vector_embeddings,
            &base.vector_embeddings,
            &in_force.vector_embeddings,
        ) && merge(
            &mut self.full_text_policy,
            &base.full_text_policy,
            &in_force.full_text_policy,
        ) && merge(
            &mut self.computed_properties,
            &base.computed_properties,
            &in_force.computed_properties,
        ) && merge(
            &mut self.feed_retention_minutes,
            &base.feed_retention_minutes,
            &in_force.feed_retention_minutes,
        ) && merge(&mut self.throughput, &base.throughput, &in_force.throughput)
            && merge(
                &mut self.unique_keys,
                &base.unique_keys,
                &in_force.unique_keys,
            )
            && merge(
                &mut self.sparse_unique_keys,
                &base.sparse_unique_keys,
                &in_force.sparse_unique_keys,
            )
            && merge(&mut self.echoed, &base.echoed, &in_force.echoed);
        if is_merged {
            return Ok(self);
        }
        let message = format!(
            "another call changed the same setting of container {:?} meanwhile; run the update again",
            in_force.name
        );
        Err(Error::new(ErrorKind::Retry, message))
    }
}
