//! Consistent, verified copies.

use std::path::Path;

use lumbung_lsm::Transfer;

use super::{Directory, Verification};
use crate::{Result, Store};

impl Store {
    /// Copies the store as of one moment into the new or empty directory `destination`, and verifies
    /// the copy. Writes go on. The copy is itself a store.
    pub fn back_up(&self, destination: impl AsRef<Path>) -> Result<Verification> {
        self.back_up_by(Transfer::Copy, destination.as_ref())
    }

    /// Like [`Store::back_up`], but within one file system the tables are hard links. They take no
    /// space and guard against a mistaken write, but share any later damage to the store's files.
    pub fn back_up_linked(&self, destination: impl AsRef<Path>) -> Result<Verification> {
        self.back_up_by(Transfer::Link, destination.as_ref())
    }

    fn back_up_by(&self, transfer: Transfer, destination: &Path) -> Result<Verification> {
        self.engine().back_up(destination, transfer)?;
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
