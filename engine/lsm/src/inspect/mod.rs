//! Reading a store's files as they lie, damaged or not, to show, verify or salvage them.
//!
//! Where the engine stops at the first fault, these walks name its file and offset and go on. They
//! change nothing, and take only a reader's locks, so they work beside a writer.

mod fault;
mod files;
mod log;
mod manifest;
mod salvage;
mod table;
#[cfg(test)]
mod tests;
mod verify;
mod verify_table;

pub use fault::{Fault, Faults};
pub use files::{Files, Found};
pub use log::{LogEvent, Logged};
pub use manifest::{EditSummary, KeyspaceLayout, Manifest};
pub use salvage::{Loss, Lost, Note, Salvage};
pub use table::{Identity, StoredBlock, TableReader};
pub use verify::{Verified, verify};
