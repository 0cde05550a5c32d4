//! The fifteen everyday queries, and the store that they run on.

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use lumbung::{ContainerDefinition, Durability, Json, Options, Store};
use lumbung_benches::{Orders, PARTITION_KEY_PATH};
use serde_json::{Value, json};

use crate::timing::time;

/// `queries.py` has each in the peers' languages, under the same name.
const QUERIES: [(&str, &str); 15] = [
    ("count", "VALUE COUNT(1) FROM c"),
    (
        "count-some",
        "VALUE COUNT(1) FROM c WHERE c.status = 'shipped'",
    ),
    ("sum", "VALUE SUM(c.total) FROM c"),
    (
        "min-max",
        "MIN(c.total) AS least, MAX(c.total) AS most FROM c",
    ),
    (
        "group",
        "c.shipping.region, COUNT(1) AS n, SUM(c.total) AS total FROM c GROUP BY c.shipping.region",
    ),
    (
        "group-some",
        "c.shipping.region, COUNT(1) AS n, SUM(c.total) AS total FROM c WHERE c.status = 'open' GROUP BY c.shipping.region",
    ),
    (
        "group-many",
        "c.customer.id, COUNT(1) AS n, SUM(c.total) AS total FROM c GROUP BY c.customer.id",
    ),
    ("distinct", "DISTINCT VALUE c.shipping.region FROM c"),
    (
        "join",
        "VALUE SUM(l.quantity * l.price) FROM c JOIN l IN c.lines",
    ),
    (
        "contains",
        "VALUE COUNT(1) FROM c WHERE CONTAINS(c.customer.name, @word)",
    ),
    (
        "ignore-case",
        "VALUE COUNT(1) FROM c WHERE STRINGEQUALS(c.shipping.city, @capitals, true)",
    ),
    (
        "contains-prose",
        "VALUE COUNT(1) FROM c WHERE CONTAINS(c.note, @word)",
    ),
    (
        "arithmetic",
        "VALUE COUNT(1) FROM c WHERE c.total * (1 - c.discount) > 800",
    ),
    (
        "project",
        "c.id, c.total FROM c WHERE c.status = 'returned'",
    ),
    (
        "offset",
        "c.id, c.placedAt FROM c ORDER BY c.placedAt OFFSET @offset LIMIT 20",
    ),
];

/// One order in this many is first written as pending, and then again.
const REWRITTEN_ONE_IN: u64 = 10;

/// Creates the orders, rewrites a tenth of them, and waits for background work.
pub(crate) fn load(path: &Path, count: u64, partitions: u32) -> Result<()> {
    // Under another name until it is whole, so that an interrupted load is not taken for a store.
    let partial = path.with_extension("partial");
    if partial.exists() {
        std::fs::remove_dir_all(&partial)?;
    }
    let began = Instant::now();
    let store = (Options::new().durability(Durability::Relaxed)).open(&partial)?;
    let definition =
        ContainerDefinition::new("orders", [PARTITION_KEY_PATH]).physical_partitions(partitions);
    let container = (store.create_database("shop")?).create_container(definition)?;
    let orders = Orders::new(count);
    for number in 0..count {
        let status = match number % REWRITTEN_ONE_IN {
            0 => "pending",
            _ => Orders::last_status(number),
        };
        container.create(Json(&orders.order(number, status)))?;
    }
    for number in (0..count).step_by(REWRITTEN_ONE_IN as usize) {
        container.upsert(Json(&orders.order(number, Orders::last_status(number))))?;
    }
    store.settle()?;
    store.close()?;
    println!("loaded {count} orders in {:.1?}", began.elapsed());
    Ok(std::fs::rename(partial, path)?)
}

pub(crate) fn measure(
    path: &Path,
    count: u64,
    runs: Option<usize>,
    is_chosen: impl Fn(&str) -> bool,
) -> Result<Vec<Value>> {
    let word = Orders::new(count).word(0).to_owned();
    let (capitals, offset) = (word.to_uppercase(), count / 10);
    let mut report = Vec::new();
    println!(
        "{:<16}{:>11}{:>11}{:>12}{:>9}  first result",
        "query", "first, ms", "median, ms", "items read", "results"
    );
    for (name, rest) in QUERIES.into_iter().filter(|(name, _)| is_chosen(name)) {
        let text = format!("SELECT {rest}")
            .replace("@word", &format!("'{word}'"))
            .replace("@capitals", &format!("'{capitals}'"))
            .replace("@offset", &offset.to_string());
        // Opened anew, so that the first run finds nothing that an earlier query has cached.
        let store = Store::open(path)?;
        ensure!(
            store.lsn() >= count,
            "{} holds fewer than {count} orders",
            path.display()
        );
        let container = store.container("shop", "orders")?;
        let timing = time(|| container.query(text.as_str()), runs)?;
        store.close()?;
        println!(
            "{name:<16}{:>11.2}{:>11.2}{:>12}{:>9}  {}",
            timing.first_millis,
            timing.median_millis,
            timing.metrics.items_read,
            timing.metrics.rows_returned,
            timing.results.lines().next().unwrap_or("none"),
        );
        report.push(json!({
            "name": name,
            "text": text,
            "word": word,
            "first": timing.first_millis,
            "median": timing.median_millis,
            "results": timing.results,
        }));
    }
    Ok(report)
}
