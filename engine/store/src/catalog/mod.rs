//! What a store holds besides items: its databases and containers, their definitions, and the state
//! that their handles share.
//!
//! A [`ContainerDefinition`] is what a caller states. With the container's numbers and history it
//! is a `StoredDefinition`, and ready for use a `CompiledDefinition`. `ddl` creates and drops,
//! and `alter` changes a container.

pub(crate) mod activity;
pub(crate) mod alter;
mod compiled;
pub(crate) mod ddl;
mod definition;
mod handle;
mod json;
mod merge;
mod new_key;
mod records;
mod registry;
mod search;
pub(crate) mod shards;
mod state;
mod validation;

pub(crate) use compiled::{CompiledDefinition, Engine, Snapshot, StoredDefinition};
pub(crate) use definition::parse_paths;
pub use definition::{ComputedProperty, ContainerDefinition};
pub(crate) use handle::{ContainerRef, Handle, StoreRef};
pub(crate) use new_key::{ItemNames, NewKey, Turn};
pub use records::Record;
pub(crate) use records::Records;
pub(crate) use registry::{Catalog, SETTINGS_KEY};
#[cfg(feature = "search")]
pub(crate) use search::SearchFields;
pub(crate) use state::{ContainerState, DatabaseRecord, DatabaseState, Services};
pub(crate) use validation::check_name;
