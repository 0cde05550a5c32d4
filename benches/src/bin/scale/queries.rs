//! What a query pays for each physical partition that it visits.

use anyhow::{Result, ensure};
use lumbung::Query;
use lumbung_benches::{Scratch, definition};

use crate::measure::{medians, micros_per_call};

const PARTITIONS: [u32; 3] = [1, 16, 64];

pub(crate) fn equality(count: u64) -> Result<()> {
    let query = Query::prepare("SELECT * FROM c WHERE c.userId = @user")?;
    let mut stores = Vec::new();
    for partitions in PARTITIONS {
        let scratch = Scratch::new(definition().physical_partitions(partitions))?;
        let items = scratch.fill(count)?;
        let users = Vec::from_iter((0..count.min(100_000)).map(|number| items.item(number).user));
        stores.push((scratch, users.into_iter().cycle()));
    }
    let times = medians(&mut stores, |(scratch, users)| {
        micros_per_call(|| {
            let user = users.next().unwrap_or_default();
            let found = scratch
                .container
                .query(&query)
                .parameter("@user", &user)
                .run()?;
            ensure!(
                !found.collect::<Result<Vec<_>, _>>()?.is_empty(),
                "{user} has no items"
            );
            Ok(())
        })
    })?;
    for (partitions, micros) in PARTITIONS.into_iter().zip(times) {
        println!("{partitions} physical partitions: {micros:.1} µs a query, with its items");
    }
    Ok(())
}
