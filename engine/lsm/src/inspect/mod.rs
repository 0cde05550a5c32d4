//! Reading a store's files as they lie, corrupt or not, to show, verify or salvage them.
//!
//! Where the engine stops at the first corruption, these walks name its file and offset and go on. They
//! change nothing, and take only a reader's locks, so they work beside a writer.

mod corruption;
mod files;
mod manifest;
mod salvage;
mod table;
#[cfg(test)]
mod tests;
mod verify;
mod verify_index;
mod verify_table;

pub use crate::manifest::KeyspaceMeta;
pub use crate::wal::{Part, Record, WalEvent, WalRecord};
pub use corruption::{Corruption, Corruptions};
pub use files::Files;
pub use manifest::{EditSummary, Manifest};
pub use salvage::{Loss, Lost, Note, Salvage};
pub use table::{Found, StoredBlock, TableIdentity, TableReader};
pub use verify::{Verified, verify};
pub(crate) use verify_table::verify_table;
