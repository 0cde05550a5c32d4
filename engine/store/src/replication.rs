//! One store on many machines, whose log is a [bucket](crate::archive::Bucket).
//!
//! Each machine opens the store as a *replica*, which applies the log. Any of them can
//! [take over](Replica::take_over) as the one writer, whose writes return only once the bucket has
//! them. Safety rests on the bucket alone, so a takeover is harmless at any moment.
//!
//! This module decides neither who should write nor when to fetch. The `Node` of the crate
//! `lumbung-cluster` does, with etcd, and is what most programs want.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use lumbung_lsm::{Access, KeyspaceId, ReplicaOptions, TreeId};
pub use lumbung_lsm::{LogMark, LogStatus, ShardIdentity};
use serde::{Deserialize, Serialize};

use crate::archive::Archive;
use crate::catalog::{ContainerState, Engine, SETTINGS_KEY, shards};
use crate::error::{Error, Result};
use crate::options::Options;
use crate::store::{Store, check_retention};

/// Each shard has this many bits of the serial numbers in `_rid` to itself.
const SERIAL_BITS: u32 = 52;

/// A cluster's log has the form of a continuous backup, and is restored and verified as one.
impl Archive {
    /// Makes the log of `shard`, in a cluster with so many `shards` for items, from the store in the
    /// directory `source` or from a new one. The bucket must be empty, or hold that store's backup.
    ///
    /// Etags and feed tokens stay valid. The source is no longer needed, and gets no later write.
    pub fn found_shard(
        &self,
        (shard, shards): (u16, u16),
        source: Option<&Path>,
        settings: Vec<u8>,
    ) -> Result<()> {
        if shards == 0 || shard > shards {
            let message = format!("a cluster of {shards} shards has no shard {shard}");
            return Err(Error::invalid(message));
        }
        let open = |options: Options| match source {
            Some(path) => options.access(Access::Write).open(path),
            None => options.in_memory(),
        };
        let fits = |container: &Arc<ContainerState>| {
            let dealt = &container.keyspace.definition().stored.shards;
            dealt.is_empty() == (shards == 1) && dealt.iter().all(|dealt| *dealt <= shards)
        };
        let unarchived = open(self.options.clone())?;
        let fits = unarchived.catalog().containers().iter().all(fits);
        unarchived.close()?;
        if !fits {
            return Err(Error::invalid(
                "a cluster must have as many shards as the store that it is made from; to change that, export and import the items",
            ));
        }
        let store = open(self.options.clone().archive(self))?;
        set_settings(&store, settings)?;
        store.close()?;
        Ok(lumbung_lsm::found_shard(
            self.bucket(),
            &self.options.engine,
            (shard, shards),
        )?)
    }

    /// Fails with [`NotFound`](crate::ErrorKind::NotFound) if the bucket holds no cluster's log.
    pub fn shard_identity(&self) -> Result<ShardIdentity> {
        Ok(lumbung_lsm::shard_identity(
            self.bucket(),
            &self.options.engine,
        )?)
    }

    /// Opens the log's store with the [options](Archive::with_options) of this archive, and returns
    /// once it has caught up. Tables are cached in a folder of their own inside `cache`, which may
    /// be empty or missing. All nodes must give the same [`secret`](Store::secret).
    ///
    /// Each of a cluster's shards takes an equal part of the memory budget.
    pub fn open_replica(&self, cache: impl AsRef<Path>, secret: [u8; 32]) -> Result<Replica> {
        check_retention(self.settings.retention)?;
        let (identity, mut options) = (self.shard_identity()?, self.options.clone());
        if identity.shards > 1 {
            options.shard = Some(identity);
            options.throttling &= identity.shard > 0;
            options.engine.memory_bytes /= usize::from(identity.shards) + 1;
            // Only the catalog's shard may number physical partitions.
            options.engine.proposes_splits = true;
        }
        let replica = ReplicaOptions {
            bucket: self.bucket(),
            secret,
            retention: self.settings.retention,
            serial_floor: u64::from(identity.shard) << SERIAL_BITS,
        };
        let folder = format!("shard-{}-{:016x}", identity.shard, identity.log_id);
        let engine = Engine::open_replica(
            &cache.as_ref().join(folder),
            options.engine.clone(),
            replica,
        )?;
        Store::on(engine, options).map(Replica)
    }
}

fn set_settings(store: &Store, settings: Vec<u8>) -> Result<()> {
    store.engine().alter(|catalog| {
        catalog.set_record(SETTINGS_KEY.into(), &settings);
        Ok::<_, lumbung_lsm::Error>(())
    })?;
    *store.catalog().settings.lock() = settings.into();
    Ok(())
}

/// Where a shard would split a physical partition that has passed its size limit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProposedSplit {
    container: u32,
    partition: u32,
    cut: Vec<u8>,
}

/// One machine's opening of a cluster's store. Clones share it.
///
/// Its [store](Replica::store) reads what has been applied, which may be old, also on the writer.
/// Once that store's [health](Store::health) fails, close it and open another.
#[derive(Clone, Debug)]
pub struct Replica(Store);

impl Replica {
    /// The store. It refuses writes until this has taken over.
    pub fn store(&self) -> &Store {
        &self.0
    }

    /// Where it stands in the log.
    pub fn status(&self) -> LogStatus {
        let status = self.0.engine().log_status();
        status.unwrap_or_else(|| unreachable!("a replica has a log"))
    }

    /// Applies the log through `slot`, which the writer has [stored](Replica::stored_after).
    pub fn follow(&self, slot: u64) -> Result<()> {
        self.with_catalog(|engine| engine.follow(slot))
    }

    /// Returns once all that any node had seen before this call is visible here, so that a read
    /// after it is strong. It asks the bucket. A writer that has been deposed fails with
    /// [`Fenced`](crate::ErrorKind::Fenced).
    pub fn confirm(&self) -> Result<()> {
        self.with_catalog(Engine::confirm)?;
        // A change of the catalog is in the log a moment before the writer's names show it.
        drop(self.0.catalog().ddl_lock.lock());
        Ok(())
    }

    /// Fails if it could not take over: because it may not put, or its clock is far from the bucket's.
    pub fn check_may_write(&self) -> Result<()> {
        Ok(self.0.engine().check_may_write()?)
    }

    /// Becomes the writer, and deposes any other. Handles stay valid.
    pub fn take_over(&self) -> Result<()> {
        if self.0.engine().is_writer() {
            return Ok(());
        }
        self.with_catalog(Engine::take_over)?;
        self.0.start_jobs()
    }

    /// Runs `advance`, and shows any change of the catalog that it has applied, also if it fails.
    fn with_catalog(&self, advance: impl FnOnce(&Engine) -> lumbung_lsm::Result<()>) -> Result<()> {
        let (engine, was_writer) = (self.0.engine(), self.0.engine().is_writer());
        let advanced = advance(engine);
        if !was_writer {
            self.0.catalog().follow()?;
        }
        Ok(advanced?)
    }

    /// On the writer, ends once it has stored a slot after `slot`, and gives the last.
    pub async fn stored_after(&self, slot: u64) -> Result<u64> {
        Ok(self.0.engine().stored_after(slot).await?)
    }

    /// Has the writer pause between slots, so that another can take over, or stop doing so.
    pub fn set_yielding(&self, is_yielding: bool) {
        self.0.engine().set_yielding(is_yielding);
    }

    /// To be taken before a request runs.
    pub fn mark(&self) -> LogMark {
        self.0.engine().log_mark()
    }

    /// Whether the writer has stored a slot that it began after `mark`, which confirms the request's
    /// answer. If it has not and is [`Fenced`](crate::ErrorKind::Fenced), the request changed nothing.
    pub fn has_stored_since(&self, mark: LogMark) -> bool {
        self.0.engine().has_stored_since(mark)
    }

    /// Whether the request may have met an item that has expired by the clock, but not by the log.
    /// The writer must then [log the time](Replica::log_time) before the answer is given, and a
    /// replica, which took the item for alive, must run the request again after that.
    pub fn has_unlogged_expiry_since(&self, mark: LogMark) -> bool {
        self.0.engine().has_unlogged_expiry_since(mark)
    }

    /// On the writer, makes what has expired by now expired for every node.
    pub fn log_time(&self) -> Result<()> {
        Ok(self.0.engine().log_time()?)
    }

    /// The cluster's settings: a small value in the catalog, which means nothing to the store.
    pub fn settings(&self) -> Arc<[u8]> {
        self.0.catalog().settings.lock().clone()
    }

    /// On the writer, replaces them by what `update` makes of them, if it makes anything.
    pub fn update_settings(
        &self,
        update: impl FnOnce(&[u8]) -> Result<Option<Vec<u8>>>,
    ) -> Result<()> {
        let _ddl = self.0.catalog().ddl_lock.lock();
        update(&self.settings())?.map_or(Ok(()), |new| set_settings(&self.0, new))
    }

    /// The [LSN](Store::lsn) of shard 0 up to which this shard has its catalog.
    pub fn mirrored_lsn(&self) -> u64 {
        self.0.catalog().mirrored_lsn.load(SeqCst)
    }

    /// On the writer of another shard, repeats the changes that shard 0 has made to the `catalog`.
    pub fn mirror(&self, catalog: &Self) -> Result<()> {
        shards::mirror(self.0.catalog(), catalog.0.catalog())
    }

    /// On the writer of another shard than 0, the splits that it waits for.
    pub fn proposed_splits(&self) -> Vec<ProposedSplit> {
        let proposals = self.0.engine().proposed_splits().into_iter();
        Vec::from_iter(proposals.map(|((keyspace, tree), cut)| ProposedSplit {
            container: keyspace.0,
            partition: tree.0,
            cut,
        }))
    }

    /// On the writer of shard 0, makes a split for the others to [mirror](Replica::mirror). It can
    /// be cut off and run again.
    pub fn split(&self, split: ProposedSplit) -> Result<()> {
        let (_ddl, engine) = (self.0.catalog().ddl_lock.lock(), self.0.engine());
        if let Some(keyspace) = engine.keyspace(KeyspaceId(split.container)) {
            engine.split_as(&keyspace, TreeId(split.partition), split.cut, None)?;
        }
        self.0.catalog().services.announce_split()
    }

    /// Once the store is closed, deletes the tables that it has cached.
    pub fn remove_cache(&self) -> Result<()> {
        Ok(self.0.engine().remove_cache()?)
    }
}
