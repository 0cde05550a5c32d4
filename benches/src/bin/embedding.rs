//! Measures the library's conveniences, each against the work that it cannot avoid.

use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use lumbung::{
    ContainerDefinition, FeedMode, FeedStart, Item, Json, Operation, Options, Scope, Store,
};
use lumbung_benches::{Orders, Scratch, median, scratch_dir};
use serde::Deserialize;
use serde::de::DeserializeOwned;

const READ_ORDERS: u64 = 20_000;
const WRITTEN_ORDERS: u64 = 100_000;
const KEY_PATH: &str = "/tenantId";

/// Prints the time of typed calls, of write_many and of opening a store in memory
#[derive(Parser)]
struct Args {
    /// A release build of the `lumbung` command, whose import write_many is compared with
    #[arg(default_value = "target/release/lumbung")]
    command: PathBuf,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(dead_code, reason = "it is only parsed")]
struct Order {
    id: String,
    tenant_id: String,
    status: String,
    placed_at: String,
    total: f64,
    lines: Vec<Line>,
    note: String,
}

#[derive(Deserialize)]
#[expect(dead_code, reason = "it is only parsed")]
struct Line {
    sku: String,
    quantity: u32,
    price: f64,
}

#[derive(Deserialize)]
#[expect(dead_code, reason = "it is only parsed")]
struct Total {
    id: String,
    total: f64,
}

fn main() -> Result<()> {
    let command = Args::parse().command;
    println!("| Call | µs an item | Against | µs an item | Ratio |\n|---|--:|---|--:|--:|");
    reads()?;
    writes(&command)?;

    let opening = || timed(Store::in_memory);
    let first_write = || {
        timed(|| {
            let orders =
                (Store::in_memory()?.create_database("job")?).create_container(definition())?;
            orders
                .create(Json(r#"{"id": "1", "tenantId": 1}"#))
                .map(drop)
        })
    };
    let (opening, whole) = medians(501, opening, first_write)?;
    println!(
        "\nA store in memory opens in {opening:.0} µs; with a container, a write and closing it takes {whole:.0} µs."
    );
    Ok(())
}

fn reads() -> Result<()> {
    let (scratch, lines) = (Scratch::new(definition())?, orders(READ_ORDERS));
    let container = &scratch.container;
    container.write_many(lines.iter().map(|line| Operation::create(Json(line))))?;
    scratch.store.settle()?;
    let orders = lines.iter().map(|line| serde_json::from_str(line));
    let orders = orders.collect::<Result<Vec<Order>, _>>()?;
    let keys = || orders.iter().map(|order| (&*order.tenant_id, &*order.id));
    let row = |name, against, call: &dyn Fn() -> Result<()>, other: &dyn Fn() -> Result<()>| {
        let times = medians(21, || timed(call), || timed(other));
        times.map(|times| print_row(name, against, times, READ_ORDERS))
    };

    let read_as = || keep_each(keys().map(|(key, id)| container.read_as::<Order>(key, id)));
    row("`read_as`", "`read` and serde", &read_as, &|| {
        keep_each(keys().map(|(key, id)| {
            parse::<Order>(
                &container
                    .read(key, id)?
                    .value
                    .context("an order is missing")?,
            )
        }))
    })?;
    let read_many_as = || {
        let hundreds = orders
            .chunks(100)
            .map(|some| some.iter().map(|order| (&*order.tenant_id, &order.id)));
        keep_each(hundreds.map(|keys| container.read_many_as::<Order>(keys)))
    };
    row(
        "`read_many_as`, 100 at a time",
        "`read_as`",
        &read_many_as,
        &read_as,
    )?;

    let all = || container.query("SELECT * FROM c");
    row(
        "`run_as`, whole items",
        "`run` and serde",
        &|| keep_each(all().run_as::<Order>()?),
        &|| {
            keep_each(
                all()
                    .run()?
                    .map(|row| parse::<Order>(row?.item().context("a row is no item")?)),
            )
        },
    )?;
    let totals = || container.query("SELECT c.id, c.total FROM c");
    row(
        "`run_as`, two properties",
        "`run` and serde",
        &|| keep_each(totals().run_as::<Total>()?),
        &|| {
            keep_each(
                totals()
                    .run()?
                    .map(|row| anyhow::Ok(serde_json::from_slice::<Total>(&row?.to_json())?)),
            )
        },
    )?;

    let feed = || container.changes(FeedMode::LatestVersion, Scope::All, FeedStart::Beginning);
    let pages = 0..READ_ORDERS / 100;
    let typed = || {
        let mut feed = feed()?;
        keep_each(pages.clone().map(|_| feed.next_page_as::<Order>(100)))
    };
    row("`next_page_as`", "`next_page` and serde", &typed, &|| {
        let mut feed = feed()?;
        keep_each(pages.clone().map(|_| {
            let page = feed.next_page(100)?;
            let items = page.iter().filter_map(|change| change.current());
            items.map(parse).collect::<Result<Vec<Order>>>()
        }))
    })
}

/// Both sides read the same file into a new store, and close it.
fn writes(command: &Path) -> Result<()> {
    let folder = scratch_dir()?;
    let file = folder.path().join("orders.jsonl");
    std::fs::write(&file, orders(WRITTEN_ORDERS).join("\n"))?;
    let write_many = || {
        timed(|| {
            let (scratch, text) = (
                Scratch::with(Options::new(), definition())?,
                std::fs::read_to_string(&file)?,
            );
            (scratch.container)
                .write_many(text.lines().map(|line| Operation::create(Json(line))))?;
            scratch.store.close()?;
            anyhow::Ok(scratch)
        })
    };
    let import = || {
        let dir = scratch_dir()?;
        timed(|| {
            let mut import = Command::new(command);
            import
                .arg("import")
                .arg(dir.path())
                .arg("job/orders")
                .arg(&file);
            let output = import.args(["--partition-key", KEY_PATH]).output();
            let output = output.with_context(|| format!("cannot run {}", command.display()))?;
            ensure!(
                output.status.success(),
                "{}",
                String::from_utf8_lossy(&output.stderr)
            );
            Ok(())
        })
    };
    let times = medians(5, write_many, import)?;
    print_row(
        "`write_many`, durable",
        "`lumbung import`",
        times,
        WRITTEN_ORDERS,
    );
    Ok(())
}

fn definition() -> ContainerDefinition {
    ContainerDefinition::new("orders", [KEY_PATH])
}

fn orders(count: u64) -> Vec<String> {
    let orders = Orders::new(count);
    Vec::from_iter((0..count).map(|number| orders.order(number, Orders::last_status(number))))
}

fn parse<T: DeserializeOwned>(item: &Item) -> Result<T> {
    Ok(serde_json::from_slice(item.body())?)
}

/// Makes every result, so that the compiler cannot leave out its work.
fn keep_each<T, E: Into<anyhow::Error>>(
    mut results: impl Iterator<Item = Result<T, E>>,
) -> Result<()> {
    results.try_for_each(|result| black_box(result).map(drop).map_err(Into::into))
}

/// The microseconds that `work` takes, without dropping what it gives.
fn timed<T, E: Into<anyhow::Error>>(work: impl FnOnce() -> Result<T, E>) -> Result<f64> {
    let began = Instant::now();
    let _kept = work().map_err(Into::into)?;
    Ok(began.elapsed().as_secs_f64() * 1e6)
}

/// The two take turns, so that a change in the machine's speed reaches both.
fn medians(
    rounds: usize,
    one: impl Fn() -> Result<f64>,
    other: impl Fn() -> Result<f64>,
) -> Result<(f64, f64)> {
    let pairs = (0..rounds).map(|_| Ok((one()?, other()?)));
    let (ones, others) = pairs.collect::<Result<(Vec<_>, Vec<_>)>>()?;
    (median(ones).zip(median(others))).context("there was no round")
}

fn print_row(name: &str, against: &str, (micros, other_micros): (f64, f64), items: u64) {
    let [each, other_each] = [micros, other_micros].map(|micros| micros / items as f64);
    println!(
        "| {name} | {each:.2} | {against} | {other_each:.2} | {:.2} |",
        each / other_each
    );
}
