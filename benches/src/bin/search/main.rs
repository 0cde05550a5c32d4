//! Lumbung's side of the benchmark of search. `benches/search/run` adds the peers, and judges the answers.

mod cases;
mod load;
mod workload;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, Subcommand};
use lumbung::Store;

/// Loads passages with their vectors, or times searches among them, and prints the figures as JSON
#[derive(Parser)]
struct Args {
    /// The folder that `benches/search/workload.py` has filled
    workload: PathBuf,
    store: PathBuf,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Create the container, and write every passage
    Load,
    /// Write a tenth of the passages again
    Overwrite,
    /// Time the cases with these names
    Time {
        names: Vec<String>,
        /// Repeat the questions of each case for this long
        #[arg(long, default_value_t = 2.0)]
        seconds: f64,
    },
}

fn main() -> Result<()> {
    let args = Args::parse();
    let store = Store::open(&args.store)?;
    let report = match args.command {
        Command::Load => load::create(&store, &args.workload)?,
        Command::Overwrite => load::overwrite(&store, &args.workload)?,
        Command::Time { names, seconds } => cases::time(&store, &args.workload, &names, seconds)?,
    };
    println!("{report}");
    Ok(store.close()?)
}
