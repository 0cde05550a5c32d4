//! Measures Lumbung against itself: as it grows, splits, expires, reopens and throttles.

mod containers;
mod growth;
mod lifecycle;
mod measure;
mod queries;
mod reopen;
mod tenants;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;

/// Measures Lumbung against itself. Each experiment prints its figures; compare them within one run
#[derive(Parser)]
enum Experiment {
    /// Time per create and per point read, and the heap, at 500,000 items and ten times as many
    Growth {
        #[arg(long, default_value_t = 500_000)]
        items: u64,
    },
    /// The tables after overwriting every item five times, against a fresh load
    Overwrite {
        #[arg(long, default_value_t = 500_000)]
        items: u64,
    },
    /// A prepared equality query over 1, 16 and 64 physical partitions
    Equality {
        #[arg(long, default_value_t = 500_000)]
        items: u64,
    },
    /// 10,000 containers with a few items each; run it under `ulimit -n 256`
    Containers,
    /// Reopening after a clean close, and after a kill at full load
    Reopen,
    /// Loading 2 GB with a partition limit of 128 MB, beside a reader and a feed
    Splits,
    /// The tables of an idle store after all of 1 GB has expired
    Expiry,
    /// Reading the newest 100 changes at 100,000 items and at a million
    Feed,
    /// One tenant floods its container, beside a neighbour that keeps to its budget
    Flood,
    /// Point reads with and without a throughput to enforce
    Metering,
    /// Writes to a store until it is killed
    #[command(hide = true)]
    Write { dir: PathBuf },
}

fn main() -> Result<()> {
    match Experiment::parse() {
        Experiment::Growth { items } => growth::tenfold(items),
        Experiment::Overwrite { items } => growth::overwrite(items),
        Experiment::Equality { items } => queries::equality(items),
        Experiment::Containers => containers::run(),
        Experiment::Reopen => reopen::run(),
        Experiment::Splits => lifecycle::splits(),
        Experiment::Expiry => lifecycle::expiry(),
        Experiment::Feed => lifecycle::feed(),
        Experiment::Flood => tenants::flood(),
        Experiment::Metering => tenants::metering(),
        Experiment::Write { dir } => reopen::write_until_killed(&dir),
    }
}
