//! An embedded, persistent store for JSON items, with the data model of Azure Cosmos DB.
//!
//! A [`Store`] is a directory. It holds [`Database`]s, which hold [`Container`]s, which hold
//! [`Item`]s. An item is known by its partition key and its `id`. All three handles are cheap to
//! clone and can be shared between threads.
//!
//! ```
//! use lumbung::{ContainerDefinition, ErrorKind, Store};
//!
//! #[derive(serde::Serialize, serde::Deserialize)]
//! struct User { id: String, tenant: String, email: String }
//!
//! # let dir = tempfile::tempdir()?;
//! let store = Store::open(dir.path())?;
//! let definition = ContainerDefinition::new("users", ["/tenant"]).unique_key(["/email"]);
//! let users = store.ensure_database("app")?.ensure_container(definition)?;
//!
//! users.create(&User { id: "1".into(), tenant: "mill".into(), email: "sales@mill.example".into() })?;
//! let user: User = users.read_as("mill", "1")?.ok_or("not found")?;
//!
//! let twin = users.create(&User { id: "2".into(), ..user });
//! assert_eq!(twin.unwrap_err().kind(), ErrorKind::Conflict);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | Start at |
//! |---|---|
//! | write with a condition, or patch | [`Operation`] |
//! | load or fetch many items | [`Container::write_many`], [`Container::read_many_as`] |
//! | write several items at once | [`Container::batch`], [`Container::transaction`] |
//! | write across partition keys and containers | [`Store::transaction`] |
//! | read several things as of one moment | [`Snapshot`] |
//! | write and read from async code | [`Container::submit`], [`Stream`] |
//! | find items by their properties | [`Container::query`], [`Query`] |
//! | search by nearness or by words | [`VectorEmbedding`], [`FullTextPolicy`] |
//! | query without SQL text | [`plan`] |
//! | run JavaScript, with the feature `scripts` | `Script`, `Container::run_procedure` |
//! | change a schema | [`Container::update`], [`Container::add_unique_key`], [`Database::swap_containers`] |
//! | follow changes | [`Container::changes`] |
//! | handle each change exactly once | [`Consumer`] |
//! | let items expire | [`DefaultTtl`] |
//! | meter or limit a tenant | [`Charge`], [`Throughput`] |
//! | test without files, or move the time | [`Store::in_memory`], [`TestClock`] |
//! | verify, back up, salvage or count | [`inspect`] |
//! | back up continuously, and restore any moment | [`archive`] |
//! | outlive a machine, with replicas and failover | [`replication`] |
//! | answer the queries of Cosmos DB's SDKs | [`client_plan`] |

pub mod archive;
mod catalog;
mod charge;
pub mod client_plan;
mod consumer;
mod container;
mod database;
mod error;
mod feed;
mod indexing;
pub mod inspect;
mod item;
mod jobs;
mod many;
mod options;
mod pages;
mod partition;
pub mod plan;
mod pool;
mod query;
mod query_memory;
mod read;
pub mod replication;
mod schema;
#[cfg(feature = "scripts")]
mod script;
#[cfg(feature = "scripts")]
mod scripting;
mod snapshot;
mod store;
mod stream;
mod summary;
mod system;
mod test_clock;
mod threads;
mod time;
mod ttl;
mod txn;
mod typed;
mod units;
mod v1;

pub use catalog::{ComputedProperty, ContainerDefinition, Record};
pub use charge::{Charge, Response};
pub use consumer::{Consumer, ConsumerStats};
pub use container::{Container, PhysicalPartition};
pub use database::Database;
pub use error::{Duplicate, Error, ErrorDetail, ErrorKind, Result, UniqueConflict};
pub use feed::{Change, Feed, FeedMode, FeedStart};
pub use item::{ChangeKind, Item, Json, ToJson};
#[cfg(feature = "simulation")]
pub use jobs::UniqueKeyJob;
pub use jobs::{CopyConflict, CopyJob, DeleteJob, QueryJob};
pub use lumbung_index::inverted::{CompositePath, IndexingMode, IndexingPolicy};
pub use lumbung_index::text::{FullTextIndex, FullTextPath, FullTextPolicy};
pub use lumbung_index::vector::{QuantizerType, VectorEmbedding, VectorIndex, VectorIndexKind};
pub use lumbung_index::{HashVersion, ITEM_BYTES_MAX, KeyValue, PartitionKey};
pub use lumbung_json::{Direction, PatchOperation};
pub use lumbung_lsm::{Access, Counters, Durability};
pub use lumbung_search::text::Language;
pub use lumbung_search::vector::{DistanceFunction, VectorDataType};
pub use options::Options;
pub use query::{Cancel, Query, QueryBuilder, QueryMetrics, QueryPage, Row, Rows, ToQuery};
pub use read::{FeedRange, Items, Page, Scope, effective_partition_key};
#[cfg(feature = "scripts")]
pub use script::{Script, ScriptKind, StoredScript, TriggerOperation, TriggerType};
pub use snapshot::Snapshot;
pub use store::Store;
pub use stream::Stream;
pub use system::SystemProperties;
pub use test_clock::TestClock;
pub use ttl::DefaultTtl;
pub use txn::{Operation, Outcome, Pending, StoreTransaction, Transaction};
#[cfg(feature = "scripts")]
pub use txn::{ScriptOutput, Triggered, Triggers};
pub use typed::TypedChange;
pub use units::{Offer, Throughput, Usage};
