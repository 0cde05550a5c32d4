//! What the handles on one store, database or container share.

use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwap;
use lumbung_lsm::{KeyRange, Keyspace, Tree, TreeId, TreeMeta};
use serde::{Deserialize, Serialize};

use super::compiled::{CompiledDefinition, Engine, Snapshot};
use super::new_key::KeyChanges;
use super::records::Records;
use crate::charge::Charge;
use crate::error::{Error, ErrorKind, Result};
use crate::options::Options;
use crate::partition::{Backlog, InTransaction, Locks, Sizes};
use crate::pool::{Lane, Pools};
use crate::query_memory::QueryMemory;
use crate::system::{SystemProperties, Written};
use crate::threads::QueryThreads;
use crate::ttl::Reaping;
use crate::units::{Meter, Offer, TokenBucket};

/// What every container of a store uses.
pub(crate) struct Services {
    pub(crate) engine: Arc<Engine>,
    pub(crate) options: Options,
    pub(crate) locks: Arc<Locks>,
    pub(crate) backlog: Arc<Backlog>,
    pub(crate) pools: Pools,
    pub(crate) query_memory: QueryMemory,
    pub(crate) query_threads: QueryThreads,
}

impl Services {
    /// Fails unless `container` is one of this store's.
    pub(crate) fn check_own(&self, container: &ContainerState) -> Result<()> {
        if std::ptr::eq(self, &*container.services) {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "container {:?} belongs to another store, or another opening of this one",
            container.keyspace.definition().stored.definition.name
        )))
    }

    pub(crate) fn new(engine: Arc<Engine>, options: Options) -> Self {
        Self {
            query_memory: QueryMemory::new(&engine),
            engine,
            query_threads: QueryThreads::new(options.engine.background),
            options,
            locks: Arc::default(),
            backlog: Arc::default(),
            pools: Pools::default(),
        }
    }
}

/// What the manifest keeps of a database, as JSON.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct DatabaseRecord {
    pub(crate) name: String,
    pub(crate) number: u32,
    pub(crate) written: Written,
    pub(crate) offer: Option<Offer>,
}

impl DatabaseRecord {
    pub(crate) const KEY_PREFIX: &str = "database/";

    pub(crate) fn key(number: u32) -> String {
        format!("{}{number}", Self::KEY_PREFIX)
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        serde_json::json!(self).to_string().into()
    }
}

pub(crate) struct DatabaseState {
    pub(crate) name: String,
    pub(crate) number: u32,
    pub(super) record: ArcSwap<DatabaseRecord>,
    /// What is left of the shared throughput.
    pub(crate) bucket: TokenBucket,
    pub(crate) records: Records,
}

impl DatabaseState {
    pub(super) fn new(record: DatabaseRecord) -> Self {
        Self {
            name: record.name.clone(),
            number: record.number,
            records: Records::new(record.number),
            record: ArcSwap::from_pointee(record),
            bucket: TokenBucket::default(),
        }
    }

    pub(crate) fn offer(&self) -> Option<Offer> {
        self.record.load().offer
    }

    pub(crate) fn system_properties(&self) -> SystemProperties {
        SystemProperties::of_database(self.number, self.record.load().written)
    }
}

/// A container under one name. A rename gives it a new state, and this one fails from then on.
pub(crate) struct ContainerState {
    pub(crate) services: Arc<Services>,
    pub(crate) database: Arc<DatabaseState>,
    pub(crate) name: String,
    renamed_to: OnceLock<String>,
    pub(crate) keyspace: Arc<Keyspace<CompiledDefinition>>,
    /// Whether its calls are held to a throughput, if there is one.
    throttles: bool,
    /// Whether its database has a throughput. That never changes.
    may_share_throughput: bool,
    pub(crate) meter: Meter,
    pub(crate) sizes: Sizes,
    pub(crate) lane: Arc<Lane>,
    /// Inexact partition keys whose items of format 1 all had one exact key, as of an LSN.
    pub(crate) unambiguous_keys: parking_lot::Mutex<
        std::collections::HashMap<lumbung_index::PartitionKey, lumbung_lsm::Lsn>,
    >,
    pub(crate) key_changes: Arc<KeyChanges>,
    pub(crate) reaping: Arc<Reaping>,
    /// Its scripts, which a build that cannot run them keeps all the same.
    pub(crate) records: Arc<Records>,
}

impl ContainerState {
    pub(super) fn new(
        services: Arc<Services>,
        database: Arc<DatabaseState>,
        keyspace: Arc<Keyspace<CompiledDefinition>>,
    ) -> Self {
        Self {
            name: keyspace.definition().stored.definition.name.clone(),
            renamed_to: OnceLock::new(),
            throttles: services.options.throttling,
            may_share_throughput: database.offer().is_some(),
            records: Arc::new(Records::new(keyspace.id().0)),
            services,
            database,
            keyspace,
            meter: Meter::default(),
            sizes: Sizes::default(),
            lane: Arc::default(),
            unambiguous_keys: Default::default(),
            key_changes: Arc::default(),
            reaping: Arc::default(),
        }
    }

    /// Another state of this container, under its present name and with empty caches.
    fn twin(&self) -> Self {
        Self {
            meter: self.meter.share(),
            key_changes: self.key_changes.clone(),
            reaping: self.reaping.clone(),
            records: self.records.clone(),
            ..Self::new(
                self.services.clone(),
                self.database.clone(),
                self.keyspace.clone(),
            )
        }
    }

    /// Once the definition has a new name: makes this state fail, and gives the next.
    pub(super) fn renamed(&self) -> Arc<Self> {
        let next = self.twin();
        self.renamed_to.get_or_init(|| next.name.clone());
        Arc::new(next)
    }

    /// For the store's own work, which is never throttled and outlasts a rename.
    pub(crate) fn unthrottled(&self) -> Self {
        Self {
            throttles: false,
            ..self.twin()
        }
    }

    /// Without this, a program that kept its handle across a swap would go on writing to the
    /// container that was put aside.
    #[inline]
    pub(crate) fn check_not_renamed(&self) -> Result<()> {
        self.renamed_to.get().map_or(Ok(()), |now| {
            let message = format!(
                "container {:?} has been renamed to {now:?}; open the one that you mean by its name",
                self.name
            );
            Err(Error::new(ErrorKind::OwnerNotFound, message))
        })
    }

    /// Waits for the transactions that are running. Each takes its snapshot after its lock, so all
    /// others see what has been changed before this call.
    pub(crate) fn wait_for_writers(&self) {
        assert!(
            !InTransaction::is_current_thread(),
            "a transaction would wait for itself"
        );
        self.services.locks.wait_for_holders(self.keyspace.id().0);
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.services.engine
    }

    pub(crate) fn snapshot(&self) -> Result<Snapshot> {
        self.check_not_renamed()?;
        Ok(self.engine().snapshot(&self.keyspace)?)
    }

    pub(crate) fn split(&self, tree: &TreeMeta) -> Result<()> {
        self.services.check_owns_catalog()?;
        let version = self.keyspace.definition().schema.hash_version();
        let middle = lumbung_index::midpoint(version, &tree.range.start, tree.range.end.as_deref());
        // It also counts if the partition has meanwhile split by itself.
        if self.engine().split(&self.keyspace, tree.id, middle)?
            || self
                .snapshot()?
                .trees()
                .iter()
                .all(|other| other.meta().id != tree.id)
        {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "physical partition {} of container {:?} is too narrow to split",
            tree.id, self.name
        )))
    }
}

/// Throttling and charging.
impl ContainerState {
    #[inline]
    fn is_limited(&self, snapshot: &Snapshot) -> bool {
        self.throttles
            && (self.may_share_throughput || snapshot.definition().stored.offer.is_some())
    }

    /// Fails if one of the `partitions` that a call is about to use is over its budget.
    #[inline]
    pub(crate) fn admit<'a>(
        &self,
        snapshot: &Snapshot,
        partitions: impl IntoIterator<Item = &'a Arc<Tree>>,
    ) -> Result<()> {
        if !self.is_limited(snapshot) {
            return Ok(());
        }
        let own = snapshot.definition().stored.offer;
        let Some(offer) = own.or_else(|| self.database.offer()) else {
            return Ok(());
        };
        let whole = f64::from(offer.throughput().units_per_second());
        let share = whole / snapshot.trees().len() as f64;
        // The store's own clock would stand still after a jump back, and nothing would refill.
        let now_micros = self.engine().options().clock.monotonic_micros();
        let shared_wait = if own.is_none() {
            self.database.bucket.wait(whole, now_micros)
        } else {
            None
        };
        let waits = partitions.into_iter().filter_map(|partition| {
            self.meter
                .wait(partition.meta().id, share, now_micros, shared_wait)
        });
        waits
            .max()
            .map_or(Ok(()), |wait| Err(Error::throttled(wait)))
    }

    /// Records a charge on the partition that did the work.
    #[inline]
    pub(crate) fn pay(&self, snapshot: &Snapshot, partition: TreeId, charge: Charge) {
        let is_limited = self.is_limited(snapshot);
        self.meter.pay(partition, charge, is_limited);
        if is_limited && snapshot.definition().stored.offer.is_none() {
            self.database.bucket.pay(charge);
        }
    }

    /// Records a charge on the partition that holds `key`.
    pub(crate) fn pay_at(&self, snapshot: &Snapshot, key: &[u8], charge: Charge) {
        if let Some(partition) = snapshot.tree_of(key) {
            self.pay(snapshot, partition.meta().id, charge);
        }
    }

    /// Records a charge in equal parts on the partitions of `range`.
    pub(crate) fn pay_across(&self, snapshot: &Snapshot, range: &KeyRange, charge: Charge) {
        let parts = snapshot.trees_in(range).count() as u64;
        for (part, partition) in (0..).zip(snapshot.trees_in(range)) {
            self.pay(
                snapshot,
                partition.meta().id,
                Charge::hundredths((charge.hundredths + part) / parts),
            );
        }
    }
}
