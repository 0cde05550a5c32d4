//! What more items, and more versions of them, cost.

use std::time::{Duration, Instant};

use anyhow::Result;
use lumbung::Json;
use lumbung_benches::watch::{MIB, with_peak_heap_mib};
use lumbung_benches::{Items, Scratch, definition, process};

use crate::measure::{Keys, medians, micros_per_call};

const WARM_UP_READS: usize = 1_000_000;

pub(crate) fn tenfold(count: u64) -> Result<()> {
    // The small store is loaded before and after the large one, since machines drift.
    drop(load(count)?);
    let (large, heap_mib) = with_peak_heap_mib(|| load(10 * count))?;
    println!("heap at most {heap_mib:.0} MiB");
    let mut stores = [load(count)?, large];
    let read = |(scratch, keys): &mut (Scratch, Keys)| {
        micros_per_call(|| keys.read_next(&scratch.container))
    };
    for (count, micros) in [count, 10 * count].iter().zip(medians(&mut stores, read)?) {
        println!("{count} items: {micros:.2} µs a point read");
    }
    Ok(())
}

/// A settled store whose tables are mapped and whose cache is warm, and the keys to read next.
fn load(count: u64) -> Result<(Scratch, Keys)> {
    let (scratch, items) = (Scratch::new(definition())?, Items::new(count));
    let (began, written_bytes) = (Instant::now(), process::written_bytes()?);
    let mut slowest = Duration::ZERO;
    // Making the items is timed too, or compactions would get that time for nothing.
    scratch.load(&items, 0..count, |took| slowest = slowest.max(took))?;
    scratch.store.settle()?;
    println!(
        "{count} items: {:.2} µs a settled create (slowest {slowest:.1?}), tables {:.0} MiB, written {:.0} MiB",
        began.elapsed().as_secs_f64() * 1e6 / count as f64,
        scratch.table_bytes()? as f64 / MIB,
        (process::written_bytes()? - written_bytes) as f64 / MIB,
    );
    let mut keys = Keys::draw(&items, count);
    (0..WARM_UP_READS).try_for_each(|_| keys.read_next(&scratch.container))?;
    Ok((scratch, keys))
}

pub(crate) fn overwrite(count: u64) -> Result<()> {
    let scratch = Scratch::new(definition())?;
    let items = scratch.fill(count)?;
    let fresh_bytes = scratch.table_bytes()?;
    let mut numbers = Vec::from_iter(0..count);
    for revision in 1..=5 {
        fastrand::Rng::with_seed(revision.into()).shuffle(&mut numbers);
        for item in numbers
            .iter()
            .map(|number| items.revision(*number, revision))
        {
            scratch.container.replace(&item.id, Json(&item.json))?;
        }
    }
    scratch.store.settle()?;
    let bytes = scratch.table_bytes()?;
    println!(
        "tables: {:.0} MiB fresh, {:.0} MiB after five overwrites, {:.2} times as much",
        fresh_bytes as f64 / MIB,
        bytes as f64 / MIB,
        bytes as f64 / fresh_bytes as f64
    );
    Ok(())
}
