//! How long opening a store takes.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Result;
use lumbung::{Durability, Json, Options, Store};
use lumbung_benches::{Items, Scratch, definition};

const ITEMS: u64 = 500_000;

pub(crate) fn run() -> Result<()> {
    let scratch = Scratch::new(definition())?;
    let items = scratch.fill(ITEMS)?;
    scratch.store.close()?;
    let reopen = |how: &str| {
        let (item, began) = (items.item(0), Instant::now());
        let store = Store::open(scratch.path())?;
        store
            .container("job", "items")?
            .read(item.tenant, &item.id)?;
        println!("{how}: open and a first read take {:.1?}", began.elapsed());
        anyhow::Ok(store.close()?)
    };
    reopen("after a clean close")?;
    // The log's length rises and falls with flushes, so the kills come at different points.
    for millis in [2000, 2170, 2340, 2510, 2680] {
        let mut writer = Command::new(std::env::current_exe()?)
            .arg("write")
            .arg(scratch.path())
            .spawn()?;
        std::thread::sleep(Duration::from_millis(millis));
        writer.kill()?;
        writer.wait()?;
        reopen("after a kill at full load")?;
    }
    Ok(())
}

pub(crate) fn write_until_killed(dir: &Path) -> Result<()> {
    let store = Options::new().durability(Durability::Relaxed).open(dir)?;
    let (container, items) = (store.container("job", "items")?, Items::new(ITEMS));
    for number in ITEMS.. {
        container.upsert(Json(items.item(number).json))?;
    }
    Ok(())
}
