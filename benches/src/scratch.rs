//! A temporary store for the seeded items.

use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use lumbung::{Container, ContainerDefinition, Durability, Json, Options, Store};
use tempfile::TempDir;

use crate::items::{Items, PARTITION_KEY_PATH, UNIQUE_KEY_PATH};

/// Items are made this many at a time, between timed stretches.
const LOAD_BATCH_ITEMS: usize = 1000;

/// The container that the seeded items suit, with every property indexed.
pub fn definition() -> ContainerDefinition {
    ContainerDefinition::new("items", [PARTITION_KEY_PATH]).unique_key([UNIQUE_KEY_PATH])
}

/// A temporary directory beside the program, since `/tmp` may be memory.
pub fn scratch_dir() -> Result<TempDir> {
    let parent = std::env::current_exe()?.with_file_name("");
    Ok(TempDir::with_prefix_in("store-", parent)?)
}

/// A store with one container, which is deleted when this is dropped.
pub struct Scratch {
    /// The container, in the database `job`.
    pub container: Container,
    /// The store.
    pub store: Store,
    dir: TempDir,
}

impl Scratch {
    /// A store with default options, but for relaxed writes: one thread must be able to fill it.
    pub fn new(definition: ContainerDefinition) -> Result<Self> {
        Self::with(Options::new().durability(Durability::Relaxed), definition)
    }

    /// A store with these options.
    pub fn with(options: Options, definition: ContainerDefinition) -> Result<Self> {
        let dir = scratch_dir()?;
        let store = options.open(dir.path())?;
        let container = store.create_database("job")?.create_container(definition)?;
        Ok(Self {
            container,
            store,
            dir,
        })
    }

    /// The store's directory.
    pub fn path(&self) -> &Path {
        self.dir.path()
    }

    /// Creates the items with these numbers, and tells how long each create took.
    pub fn load(
        &self,
        items: &Items,
        numbers: Range<u64>,
        mut on_create: impl FnMut(Duration),
    ) -> Result<()> {
        for first in numbers.clone().step_by(LOAD_BATCH_ITEMS) {
            let batch = (first..numbers.end).take(LOAD_BATCH_ITEMS);
            for item in Vec::from_iter(batch.map(|number| items.item(number))) {
                let began = Instant::now();
                self.container.create(Json(&item.json))?;
                on_create(began.elapsed());
            }
        }
        Ok(())
    }

    /// Creates the first `count` items, and waits for flushes and compactions.
    pub fn fill(&self, count: u64) -> Result<Items> {
        let items = Items::new(count);
        self.load(&items, 0..count, |_| ())?;
        self.store.settle()?;
        Ok(items)
    }

    /// The length of all tables.
    pub fn table_bytes(&self) -> Result<u64> {
        let files = std::fs::read_dir(self.path())?.collect::<Result<Vec<_>, _>>()?;
        let tables = files
            .iter()
            .filter(|file| file.path().extension().is_some_and(|kind| kind == "table"));
        // A compaction may remove a table between the listing and this.
        Ok(tables
            .filter_map(|file| file.metadata().ok())
            .map(|file| file.len())
            .sum())
    }
}
