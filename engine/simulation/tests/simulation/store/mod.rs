//! Whole stores: seeded runs against the model, and single misfortunes with a workload that is
//! simple enough to count.

mod archive;
mod cluster;
mod copy;
mod damage;
mod failures;
mod open_files;
mod power;
mod real;
mod runs;
mod syncs;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lumbung::inspect::Directory;
use lumbung::{
    Access, Container, ContainerDefinition, Durability, Item, Json, Options, Result, Scope, Store,
};
use lumbung_lsm::Disk;
use lumbung_simulation::{Call, SimClock, SimDisk};

const PATH: &str = "/store";
const MODES: [Durability; 2] = [Durability::Durable, Durability::Relaxed];

/// A process with a store of numbered items, which are written in order. Dropping it kills it.
struct Sacks {
    disk: SimDisk,
    store: Store,
    container: Container,
}

/// So little memory that a few items fill a log segment, and a few more a memtable.
fn tiny(durability: Durability) -> Options {
    Options::new().durability(durability).memory_bytes(16 << 10)
}

fn reader() -> Options {
    Options::new().access(Access::Read)
}

fn simulated(options: Options, disk: &SimDisk) -> Options {
    options.simulated(Arc::new(disk.clone()), Arc::new(SimClock::default()))
}

fn directory(path: &str, disk: &SimDisk) -> Directory {
    Directory::with_options(path, simulated(tiny(Durability::Durable), disk))
}

fn sack(number: u32) -> String {
    format!(
        r#"{{"id":"{number}","barn":{},"seal":{number},"rice":"{number:0100}"}}"#,
        number % 7
    )
}

impl Sacks {
    fn open(disk: &SimDisk, options: Options) -> Result<Self> {
        Self::open_at(PATH, disk, options)
    }

    fn open_at(path: &str, disk: &SimDisk, options: Options) -> Result<Self> {
        let disk = disk.new_process();
        let store = simulated(options, &disk).open(path)?;
        let definition = ContainerDefinition::new("sacks", ["/barn"]).unique_key(["/seal"]);
        let container = store
            .ensure_database("farm")?
            .ensure_container(definition)?;
        Ok(Self {
            disk,
            store,
            container,
        })
    }

    fn put(&self, number: u32) -> Result<Item> {
        Ok(self.container.create(Json(sack(number)))?.value)
    }

    /// Writes these items, with all the upkeep that each makes due.
    fn fill(&self, numbers: Range<u32>) -> Result<()> {
        for number in numbers {
            self.put(number)?;
            while self.store.step()? {}
        }
        Ok(())
    }

    /// How many items there are. Panics unless they are the first ones, each once and unchanged.
    fn count(&self) -> Result<u32> {
        let mut found = bodies(&self.container, Scope::All)?;
        let mut expected = Vec::from_iter((0..found.len() as u32).map(sack));
        found.sort();
        expected.sort();
        assert_eq!(found, expected);
        Ok(found.len() as u32)
    }
}

impl Drop for Sacks {
    fn drop(&mut self) {
        self.disk.kill();
    }
}

/// How many items a recovery finds.
fn recovered(disk: &SimDisk) -> u32 {
    Sacks::open(disk, tiny(Durability::Durable))
        .unwrap()
        .count()
        .unwrap()
}

fn bodies(container: &Container, scope: Scope) -> Result<Vec<String>> {
    container
        .scan(scope)?
        .map(|item| Ok(String::from_utf8_lossy(item?.body()).into()))
        .collect()
}

fn files(disk: &SimDisk) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = disk
        .list(PATH.as_ref())
        .unwrap()
        .into_iter()
        .map(|name| Path::new(PATH).join(name));
    paths
        .map(|path| (path.clone(), disk.read(&path).unwrap()))
        .collect()
}

fn has_ending(path: &Path, ending: &str) -> bool {
    path.to_string_lossy().ends_with(ending)
}

/// The calls that `work` makes.
fn calls_of(disk: &SimDisk, work: impl FnOnce()) -> Vec<Call> {
    disk.take_moments();
    work();
    disk.take_moments()
        .into_iter()
        .map(|moment| moment.call)
        .collect()
}
