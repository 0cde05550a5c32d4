//! The bucket of a continuous backup, and the store that it was kept for.

use std::time::{Duration, SystemTime};

use super::*;

/// A copy of both.
pub(super) struct Backup {
    folder: PathBuf,
    pub(super) store: TempDir,
    pub(super) bucket: SimBucket,
    pub(super) archive: Archive,
    clock: SimClock,
}

impl Backup {
    pub(super) fn of(format: Format) -> Self {
        let (folder, clock) = (format.folder().join("backup"), clock_at(END_SECONDS));
        let bucket = SimBucket::load(&folder.join("bucket"), &clock).unwrap();
        Self {
            store: copy(&folder.join("store")),
            archive: Archive::with_options(Arc::new(bucket.clone()), options(&clock)),
            folder,
            bucket,
            clock,
        }
    }

    pub(super) fn open(&self) -> Result<Store> {
        options(&self.clock)
            .archive(&self.archive)
            .open(&self.store)
    }

    fn check_moments(&self) {
        let verified = self.archive.verify().unwrap();
        assert!(verified.corruptions.listed.is_empty(), "{verified:?}");
        assert!(
            verified.checkpoints >= 3 && verified.tables >= 3,
            "{verified:?}"
        );
        assert_eq!(self.archive.spans().unwrap().len(), 2);
        for moment in kept_in(&self.folder).as_array().unwrap() {
            let since_epoch = Duration::from_secs(moment["seconds"].as_u64().unwrap());
            let (_dir, store) = self.restored(Some(SystemTime::UNIX_EPOCH + since_epoch));
            answers::require(answers::of_any(&store), &moment["answers"]);
        }
    }

    fn restored(&self, at: Option<SystemTime>) -> (TempDir, Store) {
        let dir = TempDir::new().unwrap();
        self.archive.restore(at, &dir).unwrap();
        let store = options(&self.clock).open(&dir).unwrap();
        (dir, store)
    }
}

#[test]
fn it_restores_each_moment_also_once_its_store_has_gone_on_with_it() {
    for backup in Format::since(2).map(Backup::of) {
        backup.check_moments();

        let store = backup.open().unwrap();
        store.sync_archive().unwrap();
        backup.clock.advance_seconds(1);
        let sacks = store.container("farm", "sacks").unwrap();
        (sacks.create(&json!({"id": "new", "village": "west"}))).unwrap();
        let answers = answers::of_any(&store);
        store.close().unwrap();

        backup.check_moments();
        let (_dir, restored) = backup.restored(None);
        assert_eq!(answers::of_any(&restored), answers);
    }
}
