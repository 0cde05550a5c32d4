//! The handle on a container: its settings, reads and writes, each passed on to the module that
//! does the work.

use std::fmt;
use std::ops::RangeBounds;
use std::sync::Arc;

use lumbung_index::PartitionKey;
use lumbung_json::PatchOperation;
use lumbung_lsm::{TreeId, TreeMeta};

use crate::catalog::{
    ContainerDefinition, ContainerRef, ContainerState, StoreRef, StoredDefinition, alter,
};
use crate::charge::{Charge, Response};
use crate::error::{Error, ErrorKind, Result};
use crate::feed::{Feed, FeedMode, FeedStart};
use crate::item::{Item, ToJson};
use crate::jobs::{CopyJob, DeleteJob};
use crate::query::{self, QueryBuilder, Target, ToQuery};
use crate::read::{self, FeedRange, Items, Page, Scope};
use crate::system::SystemProperties;
use crate::txn::{self, Operation, Outcome, Pending, Transaction};
use crate::units::{Offer, Usage};

/// A set of items with one partition key, one set of unique keys and one indexing policy.
///
/// The handle belongs to this very container: once it is dropped or
/// [renamed](crate::Database::rename_container) every call fails, even if another takes its name.
#[derive(Clone)]
pub struct Container {
    pub(crate) state: ContainerRef,
    #[cfg(feature = "scripts")]
    pub(crate) has_strict_scripts: bool,
}

/// One of the LSM trees that a container is cut into by the hash of the partition key.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct PhysicalPartition {
    /// Its number, which no other partition of the container has or gets.
    pub id: u32,
    /// The partitions that it was split from, oldest first.
    pub parents: Vec<u32>,
    /// The hashes that it holds.
    pub range: FeedRange,
    /// In a cluster of several shards, the one that has its items. Otherwise 0.
    #[serde(skip)]
    pub shard: u16,
    /// About how much it holds, before compression.
    pub data_bytes: u64,
    /// What it has been asked to do since the store was opened.
    pub usage: Usage,
}

impl Container {
    pub(crate) fn new(store: StoreRef, state: Arc<ContainerState>) -> Self {
        Self {
            state: ContainerRef::new(store, state),
            #[cfg(feature = "scripts")]
            has_strict_scripts: false,
        }
    }

    /// The container's name.
    pub fn name(&self) -> &str {
        &self.state.name
    }

    /// Its definition as of now.
    pub fn definition(&self) -> ContainerDefinition {
        self.state.keyspace.definition().definition()
    }

    /// Its `_rid`, `_self`, `_etag` and `_ts`.
    pub fn system_properties(&self) -> SystemProperties {
        self.state.keyspace.definition().system_properties()
    }

    /// The definition and the system properties, as Cosmos DB's JSON.
    pub fn to_json(&self) -> serde_json::Value {
        let compiled = self.state.keyspace.definition();
        let mut json = compiled.definition().to_json();
        if let Some(members) = json.as_object_mut() {
            let links = ["docs", "sprocs", "triggers", "udfs", "conflicts"];
            members.extend(links.map(|link| (format!("_{link}"), format!("{link}/").into())));
        }
        compiled.system_properties().add_to(json)
    }

    /// Like [`Store::lsn`](crate::Store::lsn), but it does not move with writes to other containers.
    pub fn lsn(&self) -> u64 {
        let visible = self.state.engine().visible_lsn();
        self.state.keyspace.last_lsn().min(visible).0
    }

    /// The container's own throughput, if it has one.
    pub fn offer(&self) -> Option<Offer> {
        self.state.keyspace.definition().stored.offer
    }

    /// Changes the default TTL, the indexing policy, the computed properties, the feed's retention
    /// or the throughput. Reads and writes go on meanwhile. A container can gain a throughput of its
    /// own, and lose it. The name and the keys cannot change here.
    ///
    /// `change` runs under no lock, and may use the store. If another call changes the same setting
    /// meanwhile, this one fails with [`Retry`](ErrorKind::Retry).
    ///
    /// ```
    /// # use lumbung::*;
    /// # let dir = tempfile::tempdir()?;
    /// # let store = Store::open(dir.path())?;
    /// # let logins = store.create_database("app")?.create_container(ContainerDefinition::new("logins", ["/user"]))?;
    /// logins.update(|definition| definition.default_ttl = DefaultTtl::Seconds(3600))?;
    /// assert_eq!(logins.to_json()["defaultTtl"], 3600);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn update(&self, change: impl FnOnce(&mut ContainerDefinition)) -> Result<()> {
        self.update_if("*", change)
    }

    /// The same, if the container has the etag `if_match`. The check and the change are atomic.
    pub fn update_if(
        &self,
        if_match: &str,
        change: impl FnOnce(&mut ContainerDefinition),
    ) -> Result<()> {
        alter::update_container(&self.state.store, &self.state, if_match, change)
    }

    /// What each indexed path and composite index adds to the charge for creating or deleting `item`.
    /// A path of over 256 bytes is cut short, and ends in `/...`.
    pub fn index_charges(&self, item: &Item) -> Vec<(String, Charge)> {
        let mut charges = Vec::new();
        self.state
            .keyspace
            .definition()
            .policy
            .count_terms_by_path(item.body(), |path, terms| {
                charges.push((path.to_string(), crate::units::cost::terms(terms)));
            });
        charges
    }

    /// The physical partitions, in the order of their hashes.
    pub fn physical_partitions(&self) -> Result<Vec<PhysicalPartition>> {
        let snapshot = self.state.snapshot()?;
        let partitions = snapshot.trees().iter().map(|tree| {
            let meta = tree.meta();
            PhysicalPartition {
                id: meta.id.0,
                parents: meta.ancestors.iter().map(|ancestor| ancestor.0).collect(),
                range: FeedRange::of(&meta.range),
                shard: snapshot.definition().stored.shard_of(meta),
                data_bytes: tree.data_bytes() + tree.buffered_bytes() as u64,
                usage: self.state.meter.usage(meta.id),
            }
        });
        Ok(partitions.collect())
    }

    /// The id of the physical partition that holds a whole partition key, until it splits.
    pub fn physical_partition_of(&self, key: &PartitionKey) -> Result<u32> {
        self.with_tree_of(key, |_, tree| tree.id.0)
    }

    /// The [shard](PhysicalPartition::shard) that has the items of a whole partition key. It never changes.
    pub fn shard_of(&self, key: &PartitionKey) -> Result<u16> {
        self.with_tree_of(key, |stored, tree| stored.shard_of(tree))
    }

    fn with_tree_of<T>(
        &self,
        key: &PartitionKey,
        look: impl FnOnce(&StoredDefinition, &TreeMeta) -> T,
    ) -> Result<T> {
        let snapshot = self.state.snapshot()?;
        let logical = snapshot.definition().schema.logical(key)?;
        let tree = snapshot.tree_of(logical.as_bytes());
        tree.map(|tree| look(&snapshot.definition().stored, tree.meta()))
            .ok_or_else(|| Error::internal("no physical partition holds a key"))
    }

    /// Gives back the space of replaced, deleted and expired items now, while reads and writes go on.
    ///
    /// Afterwards no file of the store, and no new backup, has a byte of an item that was deleted
    /// before the call, unless the change feed's retention still covers it. A file that an open
    /// scan or another process is reading goes once they let go of it. Background compaction needs
    /// no such call; it only leaves up to a third of the space to dead items.
    pub fn compact(&self) -> Result<()> {
        self.state.snapshot()?;
        crate::jobs::sweep_now(&self.state.store, &self.state)?;
        Ok((self.state.engine()).compact(std::slice::from_ref(&self.state.keyspace))?)
    }

    /// Splits a physical partition into halves by size, while reads and writes go on.
    /// One that holds a single logical partition, or none, is cut in the middle of its range.
    pub fn split(&self, physical_partition: u32) -> Result<()> {
        let snapshot = self.state.snapshot()?;
        let missing = || {
            format!(
                "container {:?} has no physical partition {physical_partition}",
                self.name()
            )
        };
        let tree = (snapshot
            .trees()
            .iter()
            .find(|tree| tree.meta().id == TreeId(physical_partition)))
        .ok_or_else(|| Error::new(ErrorKind::NotFound, missing()))?;
        self.state.split(tree.meta())?;
        self.state.services.announce_split()
    }
}

/// Reads.
impl Container {
    /// The item with this partition key and id, if there is one.
    pub fn read(&self, key: impl Into<PartitionKey>, id: &str) -> Result<Response<Option<Item>>> {
        read::point(&self.state, &key.into(), id)
    }

    /// Streams the items of `scope`, one logical partition after another.
    ///
    /// ```
    /// # use lumbung::*;
    /// # let dir = tempfile::tempdir()?;
    /// # let store = Store::open(dir.path())?;
    /// let definition = ContainerDefinition::new("sacks", ["/village", "/barn"]);
    /// let sacks = store.create_database("granary")?.create_container(definition)?;
    /// sacks.create(Json(r#"{"id": "1", "village": "east", "barn": 1}"#))?;
    /// sacks.create(Json(r#"{"id": "2", "village": "east", "barn": 2}"#))?;
    /// sacks.create(Json(r#"{"id": "3", "village": "west", "barn": 1}"#))?;
    /// assert_eq!(sacks.scan(Scope::key("east"))?.count(), 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn scan(&self, scope: Scope) -> Result<Items> {
        read::scan(&self.state, self.state.snapshot()?, scope)
    }

    /// Streams those items of one logical partition whose ids lie in a range, in the order of the
    /// ids' bytes. It needs no index.
    ///
    /// ```
    /// # use lumbung::*;
    /// # let days = Store::in_memory()?.create_database("mill")?.create_container(ContainerDefinition::new("days", ["/barn"]))?;
    /// for id in ["2026-04-01", "2026-03-09", "2026-02-28", "2026-03-02"] {
    ///     days.create(&serde_json::json!({"id": id, "barn": "east"}))?;
    /// }
    /// let march = days.scan_ids("east", "2026-03".."2026-04")?.collect::<Result<Vec<_>>>()?;
    /// assert!(march.iter().map(Item::id).eq(["2026-03-02", "2026-03-09"]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn scan_ids<'a>(
        &self,
        key: impl Into<PartitionKey>,
        ids: impl RangeBounds<&'a str>,
    ) -> Result<Items> {
        read::scan_ids(&self.state, &key.into(), ids)
    }

    /// Up to `items_max` items of `scope`, and about 4 MiB at most, from where `token` left off.
    ///
    /// Each page sees the container as it is then. An item that stays is given exactly once.
    pub fn scan_page(
        &self,
        scope: Scope,
        token: Option<&str>,
        items_max: usize,
    ) -> Result<Response<Page<Item>>> {
        query::scan_page(&self.state, scope, token, items_max)
    }

    /// Sets up a query, given as text or as a prepared [`Query`](crate::Query).
    ///
    /// ```
    /// # use lumbung::*;
    /// # let dir = tempfile::tempdir()?;
    /// # let store = Store::open(dir.path())?;
    /// # let sacks = store.create_database("mill")?.create_container(ContainerDefinition::new("sacks", ["/id"]))?;
    /// sacks.create(Json(r#"{"id": "1", "kg": 40}"#))?;
    /// sacks.create(Json(r#"{"id": "2", "kg": 5}"#))?;
    /// let heavy = sacks.query("SELECT VALUE c.id FROM c WHERE c.kg > @kg").parameter("@kg", 10);
    /// assert_eq!(heavy.all::<String>()?, ["1"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn query(&self, query: impl ToQuery) -> QueryBuilder<'static> {
        QueryBuilder::new(Target::Container(self.state.clone()), query)
    }
}

/// The change feed, and long jobs.
impl Container {
    /// Opens the change feed.
    ///
    /// ```
    /// # use lumbung::*;
    /// # let dir = tempfile::tempdir()?;
    /// # let store = Store::open(dir.path())?;
    /// # let orders = store.create_database("shop")?.create_container(ContainerDefinition::new("orders", ["/id"]))?;
    /// let mut feed = orders.changes(FeedMode::LatestVersion, Scope::All, FeedStart::Now)?;
    /// orders.create(Json(r#"{"id": "1"}"#))?;
    /// assert!(feed.wait(std::time::Duration::from_secs(5))?);
    /// assert_eq!(feed.next_page(100)?[0].id(), "1");
    ///
    /// let mut resumed = orders.changes(FeedMode::LatestVersion, Scope::All, FeedStart::Token(feed.token()))?;
    /// assert!(resumed.next_page(100)?.is_empty());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn changes(&self, mode: FeedMode, scope: Scope, start: FeedStart) -> Result<Feed> {
        Feed::new(&self.state, mode, scope, start)
    }

    /// A job that copies every item into `target`, which may be in another store.
    ///
    /// ```
    /// # use lumbung::*;
    /// # let dir = tempfile::tempdir()?;
    /// # let database = Store::open(dir.path())?.create_database("app")?;
    /// # let users = database.create_container(ContainerDefinition::new("users", ["/id"]))?;
    /// users.create(Json(r#"{"id": "1", "tenant": "mill", "desk": 4}"#))?;
    /// users.create(Json(r#"{"id": "2", "tenant": "mill", "desk": 4}"#))?;
    /// let by_tenant = database.create_container(ContainerDefinition::new("by tenant", ["/tenant"]).unique_key(["/desk"]))?;
    ///
    /// let mut conflicts = Vec::new();
    /// assert_eq!(users.copy_to(&by_tenant)?.run(|conflict| conflicts.push(conflict))?, 1);
    /// assert_eq!(conflicts[0].error.kind(), ErrorKind::Conflict);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn copy_to(&self, target: &Container) -> Result<CopyJob> {
        CopyJob::new(&self.state, &target.state)
    }

    /// A job that deletes every item with this partition key, or with this prefix of a hierarchical one.
    ///
    /// ```
    /// # use lumbung::*;
    /// # let dir = tempfile::tempdir()?;
    /// # let store = Store::open(dir.path())?;
    /// # let users = store.create_database("app")?.create_container(ContainerDefinition::new("users", ["/tenant", "/id"]))?;
    /// users.create(Json(r#"{"id": "1", "tenant": "mill"}"#))?;
    /// users.create(Json(r#"{"id": "2", "tenant": "mill"}"#))?;
    /// assert_eq!(users.delete_all("mill")?.run()?, 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn delete_all(&self, prefix: impl Into<PartitionKey>) -> Result<DeleteJob> {
        DeleteJob::new(&self.state, &prefix.into())
    }
}

/// Writes.
impl Container {
    /// Adds an item. Fails if its id, or one of its unique values, is taken in its logical partition.
    pub fn create<'a>(&self, item: impl ToJson<'a>) -> Result<Response<Item>> {
        self.execute_for_item(Operation::create(item))
    }

    /// Adds an item, or replaces the one with its partition key and id.
    pub fn upsert<'a>(&self, item: impl ToJson<'a>) -> Result<Response<Item>> {
        self.execute_for_item(Operation::upsert(item))
    }

    /// Replaces the item `id` in the logical partition of `item`. If the ids differ, that renames it.
    pub fn replace<'a>(&self, id: &'a str, item: impl ToJson<'a>) -> Result<Response<Item>> {
        self.execute_for_item(Operation::replace(id, item))
    }

    /// Changes parts of an item, by 1 to 10 operations in order.
    pub fn patch(
        &self,
        key: impl Into<PartitionKey>,
        id: &str,
        operations: impl IntoIterator<Item = PatchOperation>,
    ) -> Result<Response<Item>> {
        self.execute_for_item(Operation::patch(id, operations).key(key))
    }

    /// Deletes an item, which must exist.
    pub fn delete(&self, key: impl Into<PartitionKey>, id: &str) -> Result<Response<()>> {
        let response = self.execute(Operation::delete(id).key(key))?;
        Ok(Response::new((), response.charge))
    }

    /// Runs any one operation, with its conditions.
    pub fn execute(&self, operation: Operation<'_>) -> Result<Response<Outcome>> {
        txn::execute(&self.state, &operation).wait(&self.state)
    }

    /// Runs 1 to 100 operations on one logical partition, in order and all or none. Their items may
    /// have 2 MiB together, and those that they give back 4 MiB.
    /// The error of a failed batch [names the operation](Error::failed_operation).
    ///
    /// ```
    /// # use lumbung::*;
    /// # let dir = tempfile::tempdir()?;
    /// # let store = Store::open(dir.path())?;
    /// # let orders = store.create_database("shop")?.create_container(ContainerDefinition::new("orders", ["/shop"]))?;
    /// let order = Operation::create(Json(r#"{"id": "order", "shop": "east"}"#));
    /// let error = orders.batch("east", [order, Operation::delete("basket")]).unwrap_err();
    /// assert_eq!(error.operation_statuses(), Some(vec![424, 404]));
    /// assert!(orders.read("east", "order")?.is_none());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn batch<'a>(
        &self,
        key: impl Into<PartitionKey>,
        operations: impl IntoIterator<Item = Operation<'a>>,
    ) -> Result<Response<Vec<Response<Outcome>>>> {
        txn::batch(&self.state, &key.into(), operations).wait(&self.state)
    }

    /// Runs `work` as one transaction on one logical partition. It commits if `work` returns `Ok`.
    ///
    /// Other writers of this partition key wait meanwhile; readers and other keys do not. Inside
    /// `work`, write only through the [`Transaction`]. For several partition keys or containers, use
    /// [`Store::transaction`](crate::Store::transaction).
    ///
    /// ```
    /// # use lumbung::*;
    /// # let dir = tempfile::tempdir()?;
    /// # let store = Store::open(dir.path())?;
    /// # let barns = store.create_database("mill")?.create_container(ContainerDefinition::new("barns", ["/farm"]))?;
    /// barns.create(Json(r#"{"id": "east", "farm": "hill", "kg": 90}"#))?;
    /// barns.create(Json(r#"{"id": "west", "farm": "hill", "kg": 0}"#))?;
    /// let west = barns.transaction("hill", |transaction| {
    ///     transaction.patch("east", [PatchOperation::incr("/kg", -30)])?;
    ///     transaction.patch("west", [PatchOperation::incr("/kg", 30)])
    /// })?;
    /// assert_eq!(west.parse::<serde_json::Value>()?["kg"], 30);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn transaction<T, E: From<Error>>(
        &self,
        key: impl Into<PartitionKey>,
        work: impl FnOnce(&mut Transaction<'_>) -> std::result::Result<T, E>,
    ) -> std::result::Result<Response<T>, E> {
        txn::transact(&self.state, &key.into(), work).wait(&self.state)
    }

    /// Like [`Container::execute`], but never waits: not for the disk, for another transaction on
    /// its partition key, or for room in the write buffer.
    ///
    /// The write takes its place among those of its partition key in this call. Writes in flight
    /// share their syncs.
    ///
    /// ```
    /// # use lumbung::*;
    /// async fn save(orders: &Container, order: &[u8]) -> Result<u16> {
    ///     Ok(orders.submit(Operation::upsert(Json(order))).await?.status())
    /// }
    /// ```
    pub fn submit(&self, operation: Operation<'_>) -> Pending<Outcome> {
        txn::submit(&self.state, operation)
    }

    /// Ends when the writes that wait for room have had it, and the write buffer has more to spare.
    /// It reserves nothing, works on any async runtime, and can be cancelled.
    pub async fn ready(&self) -> Result<()> {
        txn::wait_for_room(&self.state).await
    }

    /// Like [`Container::batch`], but never waits, as [`Container::submit`] does not.
    pub fn submit_batch<'a>(
        &self,
        key: impl Into<PartitionKey>,
        operations: impl IntoIterator<Item = Operation<'a>>,
    ) -> Pending<Vec<Response<Outcome>>> {
        txn::submit_batch(&self.state, key.into(), operations)
    }

    /// Like [`Container::transaction`], but does not wait for the disk, so that one thread's
    /// transactions share syncs. `work` may borrow, since it runs in this call, which therefore blocks
    /// while its partition key is locked or the write buffer is full. On an async runtime's thread,
    /// use [`Store::submit_transaction`](crate::Store::submit_transaction), which never blocks.
    pub fn submit_transaction<T, E: From<Error>>(
        &self,
        key: impl Into<PartitionKey>,
        work: impl FnOnce(&mut Transaction<'_>) -> std::result::Result<T, E>,
    ) -> Pending<T, E> {
        Pending::new(
            self.state.store.clone(),
            txn::transact(&self.state, &key.into(), work),
        )
    }

    fn execute_for_item(&self, operation: Operation<'_>) -> Result<Response<Item>> {
        let Response { value, charge } = self.execute(operation)?;
        Ok(Response::new(value.into_item()?, charge))
    }
}

impl fmt::Debug for Container {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_tuple("Container")
            .field(&self.state.database.name)
            .field(&self.name())
            .finish()
    }
}
