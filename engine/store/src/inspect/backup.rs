//! Consistent, verified copies.

use std::ops::Deref;
use std::path::Path;

use lumbung_lsm::{Definition, KeyRange, Transfer};
use serde::Serialize;

use super::{Directory, Verification};
use crate::catalog::{CompiledDefinition, Snapshot};
use crate::error::{Error, Result};
use crate::store::Store;
use crate::ttl::DefaultTtl;

/// What a restore made. It derefs to the new store's [`Verification`].
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Restored {
    /// What the check of the new store found.
    #[serde(flatten)]
    pub verification: Verification,
    /// The moment that the new store is of, since the Unix epoch.
    pub moment_micros: u64,
    /// The items that were alive at the backup, and whose time to live has run out since.
    pub expired_items: u64,
}

impl Deref for Restored {
    type Target = Verification;

    fn deref(&self) -> &Verification {
        &self.verification
    }
}

impl Store {
    /// Copies the store as of one moment into the new or empty directory `destination`, and verifies
    /// the copy. Writes go on. The copy is itself a store. One that fails the check is deleted.
    pub fn back_up(&self, destination: impl AsRef<Path>) -> Result<Verification> {
        self.copy_to(destination.as_ref(), Transfer::Copy, |_| None)
    }

    /// Like [`Store::back_up`], but within one file system the tables are hard links. They take no
    /// space and guard against a mistaken write, but share any later corruption of the store's files.
    pub fn back_up_linked(&self, destination: impl AsRef<Path>) -> Result<Verification> {
        self.copy_to(destination.as_ref(), Transfer::Link, |_| None)
    }

    fn copy_to(
        &self,
        destination: &Path,
        transfer: Transfer,
        redefine: impl Fn(&CompiledDefinition) -> Option<Vec<u8>>,
    ) -> Result<Verification> {
        self.engine().back_up(destination, transfer, redefine)?;
        let copy = Directory::with_options(destination, self.catalog().services.options.clone());
        let verified = copy.verify();
        if verified.as_ref().is_ok_and(Verification::is_sound) {
            return verified;
        }
        // It would open, and pass for a good backup.
        let fate = match copy.files().and_then(|files| Ok(files.discard()?)) {
            Ok(()) => "its files were deleted",
            Err(_) => "delete it",
        };
        let place = destination.display();
        let unverified = |cause: Error| {
            let message = format!("the copy in {place} cannot be verified, so {fate}: {cause}");
            Error::new(cause.kind(), message).with_source(cause)
        };
        verified.map_err(unverified)?.require_sound(&format!(
            "the copy in {place} is corrupt, so {fate}; verify the store, and salvage it if it is corrupt too"
        ))
    }
}

impl Directory {
    /// Verifies this backup, and then copies it as [`Store::back_up`] does. Items go on ageing in a
    /// backup, so some may have expired.
    ///
    /// A feed position from before the backup works in the new store. One from after it is refused
    /// with [`ErrorKind::TokenExpired`](crate::ErrorKind::TokenExpired).
    pub fn restore(&self, destination: impl AsRef<Path>) -> Result<Restored> {
        self.restore_to(destination.as_ref(), true)
    }

    /// Like [`Directory::restore`], but switches TTL off in every container as of the backup, so
    /// that the new store has each item that was alive then.
    pub fn restore_without_ttl(&self, destination: impl AsRef<Path>) -> Result<Restored> {
        self.restore_to(destination.as_ref(), false)
    }

    fn restore_to(&self, destination: &Path, keeps_ttl: bool) -> Result<Restored> {
        _ = self.verify()?.require_sound(
            "the backup is corrupt, so nothing was restored; use another, or salvage this one",
        )?;
        let backup = self.open()?;
        let moment_micros = backup.engine().written_micros();
        let redefine = |old: &_| without_ttl(old, moment_micros).filter(|_| !keeps_ttl);
        let verification = backup.copy_to(destination, Transfer::Copy, redefine)?;
        let snapshots = Vec::from_iter(backup.engine().snapshot_all()?.1.into_values());
        Ok(Restored {
            verification,
            moment_micros,
            expired_items: count_expired_since(&snapshots, moment_micros)?,
        })
    }
}

/// The definition with TTL switched off at `then_micros`, if it has TTL.
pub(crate) fn without_ttl(definition: &CompiledDefinition, then_micros: u64) -> Option<Vec<u8>> {
    let mut stored = definition.stored.clone();
    let old = std::mem::replace(&mut stored.definition.default_ttl, DefaultTtl::Off);
    stored.past_ttls.close(old, then_micros);
    definition.has_ttl().then(|| stored.encode())
}

/// Counts the items that were alive at `then_micros`, and have expired by now.
pub(crate) fn count_expired_since(snapshots: &[Snapshot], then_micros: u64) -> Result<u64> {
    let mut expired_items = 0;
    for snapshot in snapshots {
        let definition = snapshot.definition();
        for entry in snapshot
            .scan(KeyRange::default())
            .take_while(|_| definition.can_expire())
        {
            let entry = entry?;
            let expiry =
                definition.expiry_micros(entry.stamp.lsn, definition.lifespan(entry.row()));
            expired_items += u64::from(expiry > Some(then_micros) && snapshot.is_expired(&entry));
        }
    }
    Ok(expired_items)
}
