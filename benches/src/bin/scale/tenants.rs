//! Budgets, on the real clock.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use lumbung::{ContainerDefinition, ErrorKind, Json, Options, Throughput};
use lumbung_benches::watch::beside;
use lumbung_benches::{Items, PARTITION_KEY_PATH, Scratch, definition};

use crate::measure::{Keys, medians, micros_per_call};

pub(crate) fn flood() -> Result<()> {
    const BUDGET: u32 = 2000;
    const RUN: Duration = Duration::from_secs(30);
    let budget = Throughput::Manual(BUDGET);
    let (scratch, items) = (
        Scratch::new(definition().throughput(budget))?,
        Items::new(10_000),
    );
    let neighbour = ContainerDefinition::new("neighbour", [PARTITION_KEY_PATH]).throughput(budget);
    let neighbour = scratch.container.database().create_container(neighbour)?;

    let mut numbers = 0..;
    let keep_to_budget = || {
        let item = items.item(numbers.next().unwrap_or_default());
        let charge = neighbour.create(Json(item.json))?.charge;
        thread::sleep(Duration::from_secs_f64(charge.units() / f64::from(BUDGET)));
        Ok(())
    };
    let began = Instant::now();
    beside(keep_to_budget, || {
        for number in (0..).take_while(|_| began.elapsed() < RUN) {
            match scratch.container.create(Json(items.item(number).json)) {
                Err(error) if error.kind() != ErrorKind::Throttled => return Err(error.into()),
                _ => {}
            }
        }
        Ok(())
    })?;
    for container in [&scratch.container, &neighbour] {
        for partition in container.physical_partitions()? {
            let units = partition.usage.charge.units() / RUN.as_secs_f64();
            println!(
                "{}: {units:.0} of {BUDGET} RU/s, {} calls throttled",
                container.name(),
                partition.usage.throttled
            );
        }
    }
    Ok(())
}

pub(crate) fn metering() -> Result<()> {
    const ITEMS: u64 = 500_000;
    let scratch = Scratch::new(definition().throughput(Throughput::Autoscale(1_000_000)))?;
    scratch.store.close()?;
    let store = Options::new()
        .durability(lumbung::Durability::Relaxed)
        .throttling(false)
        .open(scratch.path())?;
    let (container, items) = (store.container("job", "items")?, Items::new(ITEMS));
    for number in 0..ITEMS {
        container.create(Json(items.item(number).json))?;
    }
    store.settle()?;

    let mut readers = Vec::new();
    for throttling in [false, true] {
        let store = Options::new()
            .access(lumbung::Access::Read)
            .throttling(throttling)
            .open(scratch.path())?;
        readers.push((store.container("job", "items")?, Keys::draw(&items, ITEMS)));
    }
    let times = medians(&mut readers, |(container, keys)| {
        micros_per_call(|| keys.read_next(container))
    })?;
    for (how, micros) in ["charged", "charged and held to a budget"]
        .into_iter()
        .zip(times)
    {
        println!("{how}: {micros:.3} µs a point read");
    }
    Ok(())
}
