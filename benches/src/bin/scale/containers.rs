//! Many small containers in one store.

use std::time::Instant;

use anyhow::{Result, ensure};
use lumbung::{ContainerDefinition, Json, Scope, Store};
use lumbung_benches::watch::with_peak_heap_mib;
use lumbung_benches::{Items, PARTITION_KEY_PATH, Scratch, definition, process};

const CONTAINERS: u64 = 10_000;
const ITEMS_EACH: u64 = 5;

pub(crate) fn run() -> Result<()> {
    let (scratch, items) = (Scratch::new(definition())?, Items::new(CONTAINERS));
    let ((), heap_mib) = with_peak_heap_mib(|| {
        let (began, database) = (Instant::now(), scratch.store.create_database("many")?);
        for number in 0..CONTAINERS {
            let definition = ContainerDefinition::new(number.to_string(), [PARTITION_KEY_PATH]);
            let container = database.create_container(definition)?;
            for item in 0..ITEMS_EACH {
                container.create(Json(items.item(number * ITEMS_EACH + item).json))?;
            }
        }
        println!(
            "{CONTAINERS} containers made and filled in {:.1?}",
            began.elapsed()
        );

        let began = Instant::now();
        scratch.store.close()?;
        println!("closed in {:.1?}", began.elapsed());

        let began = Instant::now();
        let store = Store::open(scratch.path())?;
        println!("reopened in {:.1?}", began.elapsed());
        let containers = store.database("many")?.containers();
        ensure!(
            containers.len() as u64 == CONTAINERS,
            "containers are missing"
        );
        for container in containers {
            let found = container.scan(Scope::All)?.collect::<Result<Vec<_>, _>>()?;
            ensure!(
                found.len() as u64 == ITEMS_EACH,
                "{container:?} lacks items"
            );
        }
        println!("all read back, with {} files open", process::open_files()?);
        Ok(())
    })?;
    println!("heap at most {heap_mib:.0} MiB");
    Ok(())
}
