//! A reader beside the writer, perhaps in another process. It changes and repairs nothing.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::Mutex;

use crate::disk::{Dir, FileName};
use crate::engine::Role;
use crate::manifest::{self, Layout};
use crate::recover::Recovered;
use crate::{Engine, Error, Lock, LockMode, Lsn, Result, Rules};

/// The writer holds a reader's lock only for the instant in which it tests it.
const LOCK_RETRY: Duration = Duration::from_millis(1);

pub(crate) struct Follower<R: Rules> {
    visible_lsn: AtomicU64,
    pub(crate) place: Mutex<Place<R>>,
}

/// How far the reader has read.
pub(crate) struct Place<R: Rules> {
    pub(crate) layout: Layout,
    manifest: Vec<u8>,
    pin: Option<FileName>,
    /// `None` while it is incomplete, so that a failed refresh is followed by a whole one.
    recovered: Option<Recovered<R>>,
}

impl<R: Rules> Default for Follower<R> {
    fn default() -> Self {
        let place = Place {
            layout: Layout::default(),
            manifest: Vec::new(),
            pin: None,
            recovered: None,
        };
        Self {
            visible_lsn: AtomicU64::new(0),
            place: Mutex::new(place),
        }
    }
}

impl<R: Rules> Follower<R> {
    pub(crate) fn visible_lsn(&self) -> Lsn {
        Lsn(self.visible_lsn.load(SeqCst))
    }
}

impl<R: Rules> Engine<R> {
    /// In a reader, catches up with the writer and lets the old files go. A writer is never behind.
    ///
    /// Returns whether the [catalog](Engine::catalog) may have changed.
    pub fn refresh(&self) -> Result<bool> {
        let Role::Follower(follower) = &self.role else {
            return Ok(false);
        };
        let mut place = follower.place.lock();
        if self.closed.load(SeqCst) {
            return Err(Error::Closed);
        }
        // Both locks come before the manifest is read, so that nothing that it lists can go.
        let _log = share(&self.dir, |name| *name == FileName::LogLock)?;
        let (pin_name, pin) = share(&self.dir, |name| matches!(name, FileName::Pin(_)))?.unzip();
        let manifest = manifest::read(&self.dir)?;

        let known = place
            .recovered
            .take()
            .filter(|_| manifest == place.manifest && pin_name == place.pin);
        let is_new = known.is_none();
        let recovered = match known {
            Some(mut recovered) => {
                recovered.read_on(&self.dir, &place.layout, &self.buffer, &self.clock)?;
                recovered
            }
            None => {
                // The writer may be just short of these syncs, and what is shown must outlive a power cut.
                self.dir.sync_file(FileName::Manifest)?;
                self.dir.sync_if_possible(&self.dir.root())?;
                let layout = manifest::read_layout(&self.dir, &manifest)?;
                let mut recovered =
                    Recovered::read(&self.dir, &layout, &self.tables, &self.buffer, &self.clock)?;
                self.store_id.store(layout.counters.store_id, SeqCst);
                self.adopt(
                    &mut recovered,
                    layout.counters.synced_lsn,
                    pin.map(Arc::new),
                );
                (place.layout, place.manifest, place.pin) = (layout, manifest, pin_name);
                recovered
            }
        };
        follower.visible_lsn.fetch_max(
            recovered.last_lsn.max(place.layout.counters.synced_lsn).0,
            SeqCst,
        );
        recovered
            .keyspaces
            .values()
            .for_each(|keyspace| _ = keyspace.changed.notify(usize::MAX));
        place.recovered = Some(recovered);
        self.tables.take_unused();
        Ok(is_new)
    }

    /// Moves the newly read versions into the keyspaces that callers already hold.
    fn adopt(&self, recovered: &mut Recovered<R>, synced_lsn: Lsn, pin: Option<Arc<Lock>>) {
        let mut old = self.keyspaces.read().clone();
        for (id, keyspace) in &mut recovered.keyspaces {
            let (read, last_lsn) = (keyspace.version.load_full(), keyspace.last_lsn.load(SeqCst));
            let mut version = read.with_trees(read.trees.clone());
            (version.visible_floor, version.pin) =
                (recovered.last_lsn.max(synced_lsn), pin.clone());
            if let Some(held) = old.remove(id) {
                held.version
                    .load()
                    .memtables()
                    .for_each(|memtable| memtable.account.close());
                *keyspace = held;
            }
            keyspace.version.store(Arc::new(version));
            keyspace.last_lsn.fetch_max(last_lsn, SeqCst);
        }
        *self.keyspaces.write() = recovered.keyspaces.clone();
        old.values().for_each(|dropped| dropped.retire());
    }
}

/// Shares the lock on the newest file of a kind. There is none only if no writer has opened the store.
pub(crate) fn share(
    dir: &Dir,
    is_kind: impl Fn(&FileName) -> bool,
) -> Result<Option<(FileName, Lock)>> {
    loop {
        let Some(name) = dir.list()?.into_iter().rfind(&is_kind) else {
            return Ok(None);
        };
        let attempt = dir.try_lock(name, LockMode::Shared);
        // The writer may have removed it meanwhile, and then a lock on it holds nothing back.
        if dir.list()?.contains(&name)
            && let Some(lock) = attempt?
        {
            return Ok(Some((name, lock)));
        }
        std::thread::sleep(LOCK_RETRY);
    }
}
