//! Tools for operators: verify, back up, restore, salvage, dump and count.
//!
//! An open [`Store`] has [`verify`](crate::Store::verify),
//! [`back_up`](crate::Store::back_up) and [`stats`](crate::Store::stats). A [`Directory`] reads the
//! files of a store that need not open. None of these changes the store that it reads, all work
//! beside a writer in this process or another, and none is charged or throttled.
//!
//! ```
//! use lumbung::inspect::Directory;
//! use lumbung::{ContainerDefinition, Json, Store};
//!
//! # let dir = tempfile::tempdir()?;
//! # let [live, backup, restored] = ["live", "backup", "restored"].map(|name| dir.path().join(name));
//! let store = Store::open(&live)?;
//! let sacks = store.create_database("granary")?.create_container(ContainerDefinition::new("sacks", ["/id"]))?;
//! sacks.create(Json(r#"{"id": "1"}"#))?;
//! assert!(store.verify()?.is_sound());
//!
//! store.back_up(&backup)?;
//! Directory::new(&backup).restore(&restored)?;
//! assert_eq!(Store::open(&restored)?.stats()?.contents.items, 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod backup;
mod dump;
mod salvage;
mod stats;
#[cfg(test)]
mod tests;
mod verify;

use std::path::{Path, PathBuf};

pub use crate::catalog::activity::Work;
pub use backup::Restored;
pub(crate) use backup::{count_expired_since, without_ttl};
pub use dump::{Filter, Part, Row, RowContent, dump_segment, dump_table};
pub use lumbung_lsm::inspect::{Corruption, Corruptions};
pub use salvage::{Finding, ItemName, Salvaged};
pub use stats::{
    ContainerStats, Contents, KeyStats, LogicalPartitionStats, PartitionStats, RunStats,
    StoreStats, TreeStats,
};
pub use verify::Verification;
pub(crate) use verify::check_row;

use lumbung_lsm::Access;

use crate::catalog::CompiledDefinition;
use crate::error::Result;
use crate::options::Options;
use crate::store::Store;

/// A store's files, which may be corrupt.
#[derive(Clone, Debug)]
pub struct Directory {
    path: PathBuf,
    options: Options,
}

impl Directory {
    /// The store in the directory `path`. Nothing is read yet.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self::with_options(path, Options::new())
    }

    /// The same, within the memory budget of `options`.
    pub fn with_options(path: impl AsRef<Path>, mut options: Options) -> Self {
        // What is made of these files is another store.
        options.engine.archive = None;
        Self {
            path: path.as_ref().into(),
            options: options.access(Access::Read),
        }
    }

    fn open(&self) -> Result<Store> {
        self.options.clone().open_on_its_disk(&self.path)
    }

    fn files(&self) -> Result<lumbung_lsm::inspect::Files> {
        Ok(lumbung_lsm::inspect::Files::open(
            self.options.engine.disk.clone(),
            &self.path,
        )?)
    }
}

/// A container's name as the tools give it: `database/container`.
fn full_name(compiled: &CompiledDefinition) -> String {
    format!(
        "{}/{}",
        compiled.stored.database, compiled.stored.definition.name
    )
}
