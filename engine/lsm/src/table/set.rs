//! All of a store's table files, with the one cache and the one bounded set of maps they share.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::TableFile;
use super::cache::BlockCache;
use crate::FileId;
use crate::disk::Dir;

/// With two maps for each, this is half of what Linux allows a process by default.
const MAPPED_FILES_MAX: usize = 16_384;

/// What every table needs of its store.
pub(crate) struct Commons {
    pub(super) dir: Dir,
    pub(super) blocks: BlockCache,
    pub(super) read_bytes: AtomicU64,
    /// In the order they were mapped.
    mapped: Mutex<VecDeque<Weak<TableFile>>>,
}

impl Commons {
    pub(super) fn note_mapped(&self, file: &Arc<TableFile>) {
        let mut mapped = self.mapped.lock();
        mapped.push_back(Arc::downgrade(file));
        if mapped.len() > MAPPED_FILES_MAX
            && let Some(oldest) = mapped.pop_front().and_then(|oldest| oldest.upgrade())
        {
            oldest.unmap();
        }
    }
}

/// Holds one reference to each file. Versions, snapshots and jobs hold the others, so a file with
/// no other is garbage.
pub(crate) struct Tables {
    commons: Arc<Commons>,
    files: Mutex<BTreeMap<FileId, Arc<TableFile>>>,
    last_file: AtomicU64,
}

impl Tables {
    pub(crate) fn new(dir: Dir, cache_bytes: usize) -> Self {
        let commons = Arc::new(Commons {
            dir,
            blocks: BlockCache::new(cache_bytes),
            read_bytes: AtomicU64::new(0),
            mapped: Mutex::default(),
        });
        Self {
            commons,
            files: Mutex::default(),
            last_file: AtomicU64::new(0),
        }
    }

    pub(crate) fn dir(&self) -> &Dir {
        &self.commons.dir
    }

    pub(crate) fn get(&self, id: FileId) -> Arc<TableFile> {
        self.observe(id);
        self.files
            .lock()
            .entry(id)
            .or_insert_with(|| Arc::new(TableFile::new(id, self.commons.clone())))
            .clone()
    }

    /// A file with a number that no other has had.
    pub(crate) fn allocate(&self) -> Arc<TableFile> {
        self.get(FileId(self.last_file.fetch_add(1, SeqCst).wrapping_add(1)))
    }

    /// Takes note of a number that is, or once was, in use.
    pub(crate) fn observe(&self, id: FileId) {
        self.last_file.fetch_max(id.0, SeqCst);
    }

    pub(crate) fn last_file(&self) -> FileId {
        FileId(self.last_file.load(SeqCst))
    }

    pub(crate) fn cached_bytes(&self) -> u64 {
        self.commons.blocks.bytes()
    }

    pub(crate) fn read_bytes(&self) -> u64 {
        self.commons.read_bytes.load(SeqCst)
    }

    /// Forgets the files that nothing uses, and returns their numbers.
    pub(crate) fn take_unused(&self) -> Vec<FileId> {
        // Unmapping is slow, so the files are dropped after the lock.
        let unused: Vec<_> = self
            .files
            .lock()
            .extract_if(.., |_, file| Arc::strong_count(file) == 1)
            .collect();
        unused.into_iter().map(|(id, _)| id).collect()
    }
}
