//! Lumbung's side of the benchmark of everyday queries and churn. `benches/everyday/run` adds the peers.

mod churn;
mod queries;
mod queue;
mod timing;

use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, Subcommand};
use lumbung_benches::Orders;

/// Times everyday queries, a queue, and queries after overwrites and deletes
#[derive(Parser)]
struct Args {
    #[command(subcommand)]
    command: Command,
    /// How many orders or jobs
    #[arg(long, global = true, default_value_t = 1_000_000, value_parser = clap::value_parser!(u64).range(1000..))]
    items: u64,
    /// Run only the cases with these names
    #[arg(long, global = true, value_delimiter = ',')]
    only: Vec<String>,
    /// Also write the measurements to this file, as JSON
    #[arg(long, global = true)]
    report: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Print the orders as the load leaves them, one to a line
    Generate,
    /// Time the fifteen queries
    Queries {
        /// The store. It is loaded if it is new, and otherwise used as it is
        store: PathBuf,
        /// How many physical partitions a new store gets
        #[arg(long, default_value_t = 1)]
        partitions: u32,
        /// Time each query this often after its first run, as a profiler needs
        #[arg(long)]
        runs: Option<usize>,
    },
    /// Time a queue: create a job, find the oldest, delete it
    Queue {
        /// End a case after this long, however many jobs are left
        #[arg(long, default_value_t = 60)]
        seconds_max: u64,
    },
    /// Time a query before and after overwrites and deletes
    Churn,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let is_chosen = |name: &str| args.only.is_empty() || args.only.iter().any(|only| only == name);
    let report = match args.command {
        Command::Generate => return generate(args.items),
        Command::Queries {
            store,
            partitions,
            runs,
        } => {
            if !store.exists() {
                queries::load(&store, args.items, partitions)?;
            }
            queries::measure(&store, args.items, runs, is_chosen)?
        }
        Command::Queue { seconds_max } => queue::measure(args.items, seconds_max, is_chosen)?,
        Command::Churn => churn::measure(args.items, is_chosen)?,
    };
    if let Some(path) = args.report {
        std::fs::write(path, serde_json::to_vec(&report)?)?;
    }
    Ok(())
}

fn generate(count: u64) -> Result<()> {
    let (orders, mut out) = (Orders::new(count), BufWriter::new(std::io::stdout().lock()));
    for number in 0..count {
        writeln!(out, "{}", orders.order(number, Orders::last_status(number)))?;
    }
    Ok(out.flush()?)
}
