//! The table cache: all of a store's table files, each opened when it is first read.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use parking_lot::{Mutex, RwLock};

use super::file::{ReadResources, TableFile};
use crate::disk::{Dir, FileName};
use crate::ids::FileId;

/// Each with whether a manifest may have listed it, so that a reader may be using it.
type Files = BTreeMap<FileId, (Arc<TableFile>, bool)>;

/// Holds one reference to each file. Versions, snapshots and jobs hold the others, so a file with
/// no other is garbage.
pub(crate) struct TableCache {
    pub(crate) resources: Arc<ReadResources>,
    files: Mutex<Files>,
    last_file: AtomicU64,
    /// Shared by each caller who is erasing deleted rows from the disk. Tables that are begun
    /// meanwhile inherit no dictionary, since one has pieces of old values.
    pub(crate) erasing: RwLock<()>,
}

impl TableCache {
    pub(crate) fn new(dir: Dir) -> Self {
        Self {
            resources: Arc::new(ReadResources::new(dir)),
            files: Mutex::default(),
            last_file: AtomicU64::new(0),
            erasing: RwLock::default(),
        }
    }

    pub(crate) fn dir(&self) -> &Dir {
        &self.resources.dir
    }

    /// A file that a manifest lists, or may have listed.
    pub(crate) fn get(&self, id: FileId) -> Arc<TableFile> {
        self.observe(id);
        self.insert(&mut self.files.lock(), id, true)
    }

    /// A file with a number that no other has had.
    pub(crate) fn allocate(&self) -> Arc<TableFile> {
        let mut files = self.files.lock();
        let id = FileId(self.last_file.fetch_add(1, SeqCst).wrapping_add(1));
        self.insert(&mut files, id, false)
    }

    /// No table that a manifest is still to list has a lower number.
    pub(crate) fn first_unlisted(&self) -> FileId {
        let files = self.files.lock();
        let unlisted = files.iter().find(|(_, (_, was_listed))| !was_listed);
        unlisted.map_or(FileId(self.last_file().0.saturating_add(1)), |(id, _)| *id)
    }

    fn insert(&self, files: &mut Files, id: FileId, is_listed: bool) -> Arc<TableFile> {
        let new = || (Arc::new(TableFile::new(id, self.resources.clone())), false);
        let (file, was_listed) = files.entry(id).or_insert_with(new);
        *was_listed |= is_listed;
        file.clone()
    }

    /// Takes note of a number that is, or once was, in use.
    pub(crate) fn observe(&self, id: FileId) {
        self.last_file.fetch_max(id.0, SeqCst);
    }

    pub(crate) fn last_file(&self) -> FileId {
        FileId(self.last_file.load(SeqCst))
    }

    /// Removes the files that failed work has left, ahead of the garbage collector.
    pub(crate) fn remove_abandoned(&self) {
        for (id, (file, was_listed)) in &*self.files.lock() {
            if !was_listed && Arc::strong_count(file) == 1 {
                // The garbage collector tries again, and reports a failure.
                _ = self.dir().remove(FileName::Table(*id));
            }
        }
    }

    /// Forgets the files that nothing uses. Returns their numbers, and whether each was ever listed.
    pub(crate) fn take_unused(&self) -> Vec<(FileId, bool)> {
        let is_unused = |_: &FileId, (file, _): &mut (Arc<_>, bool)| Arc::strong_count(file) == 1;
        // Unmapping is slow, so the files are dropped after the lock.
        let unused = Vec::from_iter(self.files.lock().extract_if(.., is_unused));
        (unused
            .into_iter()
            .map(|(id, (_, was_listed))| (id, was_listed)))
        .collect()
    }
}
