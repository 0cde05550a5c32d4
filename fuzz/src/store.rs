//! A small store on a simulated disk, and what must hold whatever one of its files is changed to.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use lumbung::inspect::{Directory, Filter, Part};
use lumbung::{
    Access, Container, ContainerDefinition, DefaultTtl, Error, FeedMode, FeedStart, Json, Options,
    Scope, Store,
};
use lumbung_lsm::Disk;
use lumbung_simulation::{SimClock, SimDisk};

use crate::samples::ITEMS;

pub(crate) const PATH: &str = "/store";

/// These go through the inverted index.
const QUERIES: [&str; 3] = [
    "SELECT * FROM c WHERE c.farm = 'ubud' OR c.kg > 1",
    "SELECT c.id FROM c ORDER BY c.kg DESC",
    "SELECT VALUE COUNT(1) FROM c WHERE ARRAY_CONTAINS(c.tags, 'dry')",
];

pub(crate) fn options(disk: &SimDisk, clock: &SimClock) -> Options {
    Options::new()
        .simulated(Arc::new(disk.clone()), Arc::new(clock.clone()))
        .memory_bytes(1 << 20)
        .throttling(false)
}

/// Makes a container with two physical partitions, a table with history, and a log.
pub(crate) fn populate(disk: &SimDisk) -> Container {
    let store = options(disk, &SimClock::default()).open(PATH).unwrap();
    let definition = ContainerDefinition::new("crops", ["/farm", "/year"])
        .unique_key(["/lot"])
        .default_ttl(DefaultTtl::PerItem)
        .feed_retention_minutes(10);
    let crops = store
        .create_database("granary")
        .unwrap()
        .create_container(definition)
        .unwrap();
    let write_all = || {
        ITEMS
            .iter()
            .for_each(|item| _ = crops.upsert(Json(*item)).unwrap());
        crops.delete(("ubud", 2026), "corn").unwrap();
    };
    write_all();
    store.flush().unwrap();
    crops.split(0).unwrap();
    write_all();
    crops
}

/// That store, as a killed process leaves it.
static KILLED: LazyLock<SimDisk> = LazyLock::new(|| {
    let disk = SimDisk::default();
    let _open = populate(&disk);
    disk.copy()
});

/// The newest file whose name ends in `ending`, and which holds rows. An older segment's are flushed.
fn path_of(ending: &str) -> PathBuf {
    let names = KILLED.list(PATH.as_ref()).unwrap().into_iter();
    let paths = names
        .filter(|name| name.ends_with(ending))
        .map(|name| Path::new(PATH).join(name));
    let has_rows = |path: &Path| {
        KILLED
            .read(path)
            .unwrap()
            .windows(4)
            .any(|text| text == b"ubud")
    };
    paths
        .max_by_key(|path| (has_rows(path), path.clone()))
        .unwrap()
}

pub(crate) fn file(ending: &str) -> Vec<u8> {
    KILLED.read(&path_of(ending)).unwrap()
}

/// Runs every reader on the store with that file replaced by all but the first byte of `input`.
/// That byte says whether its checksums are repaired, as they are seven times in eight.
pub(crate) fn run_with(ending: &str, input: &[u8], repair: fn(&mut [u8]) -> Option<()>) {
    let Some((&mode, file)) = input.split_first() else {
        return;
    };
    let disk = KILLED.copy();
    let replace = |bytes: &mut Vec<u8>| {
        file.clone_into(bytes);
        if mode % 8 != 7 {
            repair(bytes);
        }
    };
    disk.damage(&path_of(ending), replace).unwrap();
    let options = options(&disk, &SimClock::default());
    let directory = Directory::with_options(PATH, options.clone());
    dump(&directory);

    let verification = directory.verify().unwrap();
    let is_sound = verification.is_sound();
    let read = read_all(options.clone().access(Access::Read));
    assert!(
        !is_sound || read.is_ok(),
        "verify found nothing, but {read:?}"
    );
    let salvaged = directory.salvage("/salvaged", drop).unwrap();
    // A salvage keeps the transactions behind a torn place, which an opening drops.
    if is_sound && verification.stranded_transactions == 0 {
        assert_eq!(Some(salvaged.items.values().sum()), read.ok());
    }

    if let Ok(store) = options.open(PATH) {
        let written = store
            .container("granary", "crops")
            .and_then(|crops| crops.upsert(Json(ITEMS[1])));
        _ = (written, store.settle(), store.close());
    }
}

/// A seed for [`run_with`]. It also checks that `repair` agrees with the file's writer.
pub(crate) fn seed(file: &[u8], repair: fn(&mut [u8]) -> Option<()>) -> Vec<u8> {
    let mut repaired = file.to_vec();
    assert!(repair(&mut repaired).is_some() && repaired == file);
    [&[0], file].concat()
}

fn dump(directory: &Directory) {
    let visit = |part: Part| {
        _ = serde_json::to_vec(&part);
        Ok::<_, Error>(())
    };
    directory.dump_manifest(visit).unwrap();
    directory.dump_wal(&Filter::default(), visit).unwrap();
    directory.dump_tables(&Filter::default(), visit).unwrap();
    _ = directory.dump_item("granary/crops", ("ubud", 2026), "rice", visit);
}

/// Returns the number of items.
fn read_all(options: Options) -> lumbung::Result<u64> {
    let store: Store = options.open(PATH)?;
    let stats = store.stats()?;
    for database in store.databases() {
        for container in database.containers() {
            for item in container.scan(Scope::All)? {
                let item = item?;
                container.read(item.partition_key(), item.id())?;
                item.to_json();
            }
            for query in QUERIES {
                container
                    .query(query)
                    .run()?
                    .try_for_each(|row| row.map(drop))?;
            }
            let keeps_history = container.definition().feed_retention_minutes > 0;
            let mode = if keeps_history {
                FeedMode::AllVersions
            } else {
                FeedMode::LatestVersion
            };
            let mut feed = container.changes(mode, Scope::All, FeedStart::Beginning)?;
            feed.next_page(usize::MAX)?
                .iter()
                .for_each(|change| _ = change.to_json());
        }
    }
    Ok(stats.contents.items)
}
