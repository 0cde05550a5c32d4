//! Shows how many items a selective query reads, against how many it returns.

use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Parser;
use lumbung::{Container, Direction, IndexingPolicy, Json};
use lumbung_benches::{Scratch, definition};

/// Each query is timed over this many runs, after one that is not.
const RUNS: u32 = 20;

/// Prints the items that selective queries read and return, before and after fresh writes
#[derive(Parser)]
struct Args {
    /// How many items to load and compact. A hundredth as many are then written and left unflushed
    #[arg(default_value_t = 1_000_000, value_parser = clap::value_parser!(u64).range(100..))]
    items: u64,
}

fn main() -> Result<()> {
    let count = Args::parse().items;
    let composite = [
        ("/plan", Direction::Ascending),
        ("/balance", Direction::Descending),
    ];
    let policy = IndexingPolicy::default().composite(composite);
    let scratch = Scratch::new(definition().indexing_policy(policy))?;
    let items = scratch.fill(count)?;
    let settled_lsn = scratch.store.lsn();

    // Balances are spread evenly up to 100,000, so this range holds about a hundred items.
    let range_end = 50_000.0 + 1e7 / count as f64;
    let queries = [
        (
            "equality",
            format!("* FROM c WHERE c.userId = '{}'", items.item(count).user),
        ),
        (
            "narrow range",
            format!("* FROM c WHERE c.balance >= 50000 AND c.balance < {range_end}"),
        ),
        (
            "TOP 10, one property",
            "TOP 10 * FROM c ORDER BY c.balance DESC".into(),
        ),
        (
            "TOP 10, many ties",
            "TOP 10 * FROM c ORDER BY c.age DESC".into(),
        ),
        (
            "TOP 10, newest",
            "TOP 10 * FROM c ORDER BY c._ts DESC".into(),
        ),
        (
            "TOP 10, composite",
            "TOP 10 * FROM c ORDER BY c.plan, c.balance DESC".into(),
        ),
        (
            "TOP 10, filtered composite",
            "TOP 10 * FROM c WHERE c.plan = 'free' ORDER BY c.balance".into(),
        ),
        (
            "COUNT of a fifth",
            "VALUE COUNT(1) FROM c WHERE c.status = 'active'".into(),
        ),
    ];
    let report = |state: String| {
        println!(
            "{state:<34}{:>8}{:>10}{:>8}{:>10}",
            "read", "returned", "fresh", "µs"
        );
        (queries.iter()).try_for_each(|(name, rest)| {
            measure(
                &scratch.container,
                name,
                &format!("SELECT {rest}"),
                settled_lsn,
            )
        })
    };
    report(format!("{count} items, compacted"))?;

    let fresh = count / 200;
    scratch.load(&items, count..count + fresh.max(1), |_| ())?;
    for number in 0..fresh {
        let revised = items.revision(number * 200, 1);
        scratch.container.upsert(Json(&revised.json))?;
    }
    println!();
    report(format!("{fresh} created and {fresh} replaced"))
}

fn measure(container: &Container, name: &str, text: &str, settled_lsn: u64) -> Result<()> {
    let query = lumbung::Query::prepare(text)?;
    let mut rows = container.query(&query).run()?;
    let mut fresh = 0;
    for row in rows.by_ref() {
        fresh += u32::from(row?.item().is_some_and(|item| item.lsn() > settled_lsn));
    }
    let metrics = rows.metrics();
    let began = Instant::now();
    for _ in 0..RUNS {
        let rows = container.query(&query).run()?;
        let returned = rows.collect::<lumbung::Result<Vec<_>>>()?.len() as u64;
        ensure!(
            returned == metrics.rows_returned,
            "{text} changed its answer"
        );
    }
    let micros = (began.elapsed() / RUNS).as_micros();
    let (read, returned) = (metrics.items_read, metrics.rows_returned);
    println!("  {name:<32}{read:>8}{returned:>10}{fresh:>8}{micros:>10}");
    Ok(())
}
