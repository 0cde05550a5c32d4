//! Splits, expiry and the change feed, at size.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use lumbung::{DefaultTtl, Durability, FeedMode, FeedStart, Json, Options, Scope};
use lumbung_benches::watch::{MIB, beside};
use lumbung_benches::{Items, Scratch, definition};

use crate::measure::{Keys, medians, micros_per_call};

pub(crate) fn splits() -> Result<()> {
    const ITEMS: u64 = 2_000_000;
    const READ_ITEMS: u64 = 10_000;
    let options = Options::new()
        .durability(Durability::Relaxed)
        .physical_partition_bytes_max(128_000_000);
    let (scratch, items) = (Scratch::with(options, definition())?, Items::new(ITEMS));
    let container = &scratch.container;
    scratch.load(&items, 0..READ_ITEMS, |_| ())?;

    let (mut keys, mut reads) = (Keys::draw(&items, READ_ITEMS), 0u64);
    let mut feed = container.changes(FeedMode::LatestVersion, Scope::All, FeedStart::Beginning)?;
    let (mut changes, mut slowest) = (0, Duration::ZERO);
    let read = || {
        (0..100).try_for_each(|_| keys.read_next(container))?;
        reads += 100;
        changes += feed.next_page(5000)?.len();
        thread::sleep(Duration::from_millis(10));
        Ok(())
    };
    beside(read, || {
        scratch.load(&items, READ_ITEMS..ITEMS, |took| {
            slowest = slowest.max(took)
        })
    })?;
    scratch.store.settle()?;
    while let found @ 1.. = feed.next_page(5000)?.len() {
        changes += found;
    }
    ensure!(
        changes as u64 == ITEMS,
        "the feed gave {changes} changes for {ITEMS} creates"
    );
    println!(
        "{ITEMS} creates, {reads} reads and {changes} changes without a failure; {} splits; the slowest create took {slowest:.1?}",
        scratch.store.counters().splits
    );
    Ok(())
}

pub(crate) fn expiry() -> Result<()> {
    const TTL_SECONDS: u32 = 30;
    let scratch = Scratch::new(definition().default_ttl(DefaultTtl::Seconds(TTL_SECONDS)))?;
    scratch.load(&Items::new(1_000_000), 0..1_000_000, |_| ())?;
    let (expired, full_bytes) = (
        Instant::now() + Duration::from_secs(TTL_SECONDS.into()),
        scratch.table_bytes()?,
    );
    println!("loaded: tables of {:.0} MiB", full_bytes as f64 / MIB);
    for seconds in [0, 5, 10] {
        thread::sleep(
            (expired + Duration::from_secs(seconds)).saturating_duration_since(Instant::now()),
        );
        let percent = scratch.table_bytes()? as f64 * 100.0 / full_bytes as f64;
        println!("{seconds} s after the last expiry, without a call: {percent:.2}% are left");
    }
    Ok(())
}

pub(crate) fn feed() -> Result<()> {
    const COUNTS: [u64; 2] = [100_000, 1_000_000];
    let mut stores = Vec::new();
    for count in COUNTS {
        let (scratch, items) = (Scratch::new(definition())?, Items::new(count));
        scratch.load(&items, 0..count - 101, |_| ())?;
        let marker = scratch
            .container
            .create(Json(items.item(count - 101).json))?;
        scratch.load(&items, count - 100..count, |_| ())?;
        scratch.store.settle()?;
        stores.push((scratch, marker.lsn()));
    }
    let times = medians(&mut stores, |(scratch, lsn)| {
        micros_per_call(|| {
            let mut feed = scratch.container.changes(
                FeedMode::LatestVersion,
                Scope::All,
                FeedStart::AfterLsn(*lsn),
            )?;
            ensure!(feed.next_page(100)?.len() == 100, "the page is short");
            Ok(())
        })
    })?;
    for (count, micros) in COUNTS.into_iter().zip(times) {
        println!("{count} items: {micros:.0} µs for the newest 100 changes, from tables");
    }
    Ok(())
}
