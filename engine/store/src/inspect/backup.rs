//! Consistent, verified copies.

use std::path::Path;

use super::{Directory, Verification};
use crate::{Result, Store};

impl Store {
    /// Copies the store as of one moment into the new or empty directory `destination`, and verifies
    /// the copy. Writes go on. The copy is itself a store.
    ///
    /// On one file system the tables are hard links, which take no space and share any later damage.
    pub fn back_up(&self, destination: impl AsRef<Path>) -> Result<Verification> {
        self.engine().back_up(destination.as_ref())?;
        let copy = Directory::with_options(destination, self.catalog().services.options.clone());
        copy.verify()?.require_sound("the copy is damaged, so do not rely on it; verify the store, and salvage it if it is damaged too")
    }
}

impl Directory {
    /// Verifies this backup, and then copies it as [`Store::back_up`] does.
    ///
    /// The new store refuses the paging and feed tokens of the original, whose later changes it lacks.
    pub fn restore(&self, destination: impl AsRef<Path>) -> Result<Verification> {
        _ = self.verify()?.require_sound(
            "the backup is damaged, so nothing was restored; use another, or salvage this one",
        )?;
        self.open()?.back_up(destination)
    }
}
