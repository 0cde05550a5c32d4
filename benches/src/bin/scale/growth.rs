//! What more items, and more versions of them, cost.

use std::time::{Duration, Instant};

use anyhow::Result;
use lumbung::Json;
use lumbung_benches::{Items, Scratch, definition, process};

use crate::measure::{Keys, MIB, medians, micros_per_call, peak_heap_mib};

pub(crate) fn tenfold(count: u64) -> Result<()> {
    for count in [count, 10 * count] {
        let (scratch, items) = (Scratch::new(definition())?, Items::new(count));
        let (mut slowest, mut load_time, mut read_micros) = (Duration::ZERO, Duration::ZERO, 0.0);
        let written_bytes = process::written_bytes()?;
        let heap_mib = peak_heap_mib(|| {
            // Making the items is timed too, or compactions would get that time for nothing.
            let began = Instant::now();
            scratch.load(&items, 0..count, |took| slowest = slowest.max(took))?;
            scratch.store.settle()?;
            load_time = began.elapsed();
            let time = |keys: &mut Keys| micros_per_call(|| keys.read_next(&scratch.container));
            read_micros = medians(&mut [Keys::draw(&items, count)], time)?
                .iter()
                .sum();
            Ok(())
        })?;
        println!(
            "{count} items: {:.2} µs a settled create (slowest {slowest:.1?}), {read_micros:.2} µs a point read, \
             heap at most {heap_mib:.0} MiB, tables {:.0} MiB, written {:.0} MiB",
            load_time.as_secs_f64() * 1e6 / count as f64,
            scratch.table_bytes()? as f64 / MIB,
            (process::written_bytes()? - written_bytes) as f64 / MIB,
        );
    }
    Ok(())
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
