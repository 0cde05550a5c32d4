//! The catalog of a cluster with several shards. Shard 0 owns it, and has no items. It deals each
//! new container's physical partitions over the other shards, which mirror it under the same ids.
//!
//! So every shard has every container, with the same physical partitions, and rows in its own alone.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use lumbung_lsm::{CatalogTransaction, Keyspace, Tree, TreeMeta};

use super::activity::Activity;
use super::compiled::{CompiledDefinition, Snapshot, StoredDefinition};
use super::registry::{Catalog, MIRRORED_KEY, SETTINGS_KEY};
use super::state::Services;
use crate::error::{Error, ErrorKind, Result};
use crate::ttl::TtlHistory;

impl StoredDefinition {
    /// A physical partition stays in the shard of the one that it was first split from.
    pub(crate) fn shard_of(&self, tree: &TreeMeta) -> u16 {
        let first = tree.ancestors.first().unwrap_or(&tree.id);
        self.shards.get(first.0 as usize).copied().unwrap_or(0)
    }
}

impl Services {
    /// Fails if another shard holds the logical partition with this key.
    #[inline]
    pub(crate) fn check_shard_of(&self, snapshot: &Snapshot, key: &[u8]) -> Result<()> {
        let Some((own, tree)) = self
            .options
            .shard
            .and_then(|own| Some((own, snapshot.tree_of(key)?)))
        else {
            return Ok(());
        };
        match snapshot.definition().stored.shard_of(tree.meta()) {
            shard if shard == own.shard => Ok(()),
            shard => Err(Error::invalid(format!(
                "that partition key is in shard {shard}, and not in {}; a transaction or a batch cannot span shards",
                own.shard
            ))),
        }
    }

    /// Fails in a shard that only mirrors the catalog.
    pub(crate) fn check_owns_catalog(&self) -> Result<()> {
        match self.options.shard.filter(|own| own.shard > 0) {
            Some(_) => Err(Error::invalid("only shard 0 changes the catalog")),
            None => Ok(()),
        }
    }

    /// A split takes no LSN, and only a new LSN has the other shards mirror the catalog. So in a
    /// cluster of several shards an empty transaction follows it.
    pub(crate) fn announce_split(&self) -> Result<()> {
        match self.options.shard {
            Some(_) => self.engine.alter(|_| Ok(())),
            None => Ok(()),
        }
    }
}

/// The shard of each of a new container's `partitions`: always the one that has the fewest.
pub(super) fn deal(catalog: &Catalog, partitions: u32) -> Vec<u16> {
    let Some(own) = catalog.services.options.shard else {
        return Vec::new();
    };
    let mut counts = BTreeMap::from_iter((1..=own.shards).map(|shard| (shard, (0_u32, 0_u32))));
    for container in catalog.containers() {
        for shard in &container.keyspace.definition().stored.shards {
            counts.entry(*shard).or_default().1 += 1;
        }
    }
    let next = |_| {
        // Of this container first, so that its own load is spread.
        let (shard, (of_this, _)) = counts.iter_mut().min_by_key(|(_, counts)| **counts)?;
        *of_this += 1;
        Some(*shard)
    };
    (0..partitions).filter_map(next).collect()
}

/// Makes `catalog` like `source`, unless it has mirrored a later state. It can be cut off and run again.
pub(crate) fn mirror(catalog: &Catalog, source: &Catalog) -> Result<()> {
    let ddl = catalog.ddl_lock.lock();
    let (engine, wanted) = (catalog.engine(), source.engine().catalog());
    let snapshots =
        (wanted.keyspaces.iter().zip(&wanted.definitions)).map(|(keyspace, definition)| {
            Ok((
                keyspace.id(),
                (definition, source.engine().snapshot(keyspace)?),
            ))
        });
    let snapshots: lumbung_lsm::Result<BTreeMap<_, _>> = snapshots.collect();
    // A source that has stopped may show a change's LSN without the change.
    source.engine().health()?;
    if wanted.lsn.0 <= catalog.mirrored_lsn.load(SeqCst) {
        return Ok(());
    }
    let changed = |_| Error::new(ErrorKind::Retry, "the catalog has changed meanwhile");
    let (snapshots, own) = (snapshots.map_err(changed)?, engine.catalog());
    let is_mirrored = |key: &&String| {
        !Activity::is_record(key) && ![SETTINGS_KEY, MIRRORED_KEY].contains(&key.as_str())
    };
    let split_all = || {
        (snapshots.iter()).try_for_each(|(id, (_, snapshot))| {
            (engine.keyspace(*id).iter())
                .try_for_each(|keyspace| split_like(catalog, keyspace, snapshot.trees()))
        })
    };
    let note_mirrored = |transaction: &mut CatalogTransaction<'_, _>| {
        transaction.set_record(MIRRORED_KEY.into(), &wanted.lsn.0.to_le_bytes());
    };
    split_all()?;
    let has_new_splits = (snapshots.iter()).any(|(id, (definition, snapshot))| {
        engine.keyspace(*id).is_none() && snapshot.trees().len() > definition.stored.shards.len()
    });
    engine.alter(|transaction| {
        for keyspace in own
            .keyspaces
            .iter()
            .filter(|own| !snapshots.contains_key(&own.id()))
        {
            transaction.drop_keyspace(keyspace.id())?;
        }
        for (id, (definition, _)) in &snapshots {
            let local = own.keyspaces.iter().find(|own| own.id() == *id);
            define_like(transaction, local, &definition.stored)?;
        }
        for key in own
            .records
            .keys()
            .filter(is_mirrored)
            .filter(|key| !wanted.records.contains_key(*key))
        {
            transaction.drop_record(key.clone());
        }
        for (key, value) in (wanted.records.iter())
            .filter(|(key, value)| is_mirrored(key) && own.records.get(*key) != Some(value))
        {
            transaction.set_record(key.clone(), value);
        }
        if !has_new_splits {
            note_mirrored(transaction);
        }
        Ok::<_, Error>(())
    })?;
    if has_new_splits {
        split_all()?;
        engine.alter(|transaction| {
            note_mirrored(transaction);
            Ok::<_, Error>(())
        })?;
    }
    drop(ddl);
    catalog.load()
}

/// What has expired, and how far the feed is whole, stay this shard's own.
fn define_like(
    transaction: &mut CatalogTransaction<'_, CompiledDefinition>,
    local: Option<&Arc<Keyspace<CompiledDefinition>>>,
    wanted: &StoredDefinition,
) -> Result<()> {
    let (id, now_micros) = (
        lumbung_lsm::KeyspaceId(wanted.number),
        transaction.stamp().time_micros,
    );
    let mut stored = StoredDefinition {
        past_ttls: TtlHistory::default(),
        feed_since_micros: 0,
        ..wanted.clone()
    };
    let Some(old) = local.map(|keyspace| keyspace.definition()) else {
        let cuts = lumbung_index::even_cuts(stored.definition.hash_version, stored.shards.len());
        return Ok(transaction.create(id, &stored.encode(), cuts)?);
    };
    let old = &old.stored;
    if (old.written, &old.definition) == (wanted.written, &wanted.definition) {
        return Ok(());
    }
    stored.past_ttls = old.past_ttls.clone();
    (stored.past_ttls).close(old.definition.default_ttl, now_micros);
    stored.feed_since_micros = old.feed_whole_since_micros(now_micros);
    Ok(transaction.redefine(id, |_| stored.encode())?)
}

/// Repeats the splits that have led to `wanted`, which are in key order.
fn split_like(
    catalog: &Catalog,
    keyspace: &Arc<Keyspace<CompiledDefinition>>,
    wanted: &[Arc<Tree>],
) -> Result<()> {
    let lineage = |tree: &Tree| [&tree.meta().ancestors[..], &[tree.meta().id]].concat();
    // Each two neighbours were parted by one split, of their last common ancestor.
    let split = |(low, high): (&Arc<Tree>, &Arc<Tree>)| {
        let (of_low, of_high) = (lineage(low), lineage(high));
        let depth = of_low
            .iter()
            .zip(&of_high)
            .take_while(|(a, b)| a == b)
            .count();
        let (parent, halves) = (
            *of_low.get(depth.checked_sub(1)?)?,
            [*of_low.get(depth)?, *of_high.get(depth)?],
        );
        Some((depth, parent, halves, high.meta().range.start.clone()))
    };
    let mut splits = Vec::from_iter(wanted.iter().zip(wanted.iter().skip(1)).filter_map(split));
    splits.sort();
    for (_, parent, halves, cut) in splits {
        catalog
            .engine()
            .split_as(keyspace, parent, cut, Some(halves))?;
    }
    Ok(())
}
