//! Sets each operation's charge beside the published one, and beside what it really costs.
//!
//! Writes `request-units.md` and `request-units.svg` into the folder that it is given.

mod chart;
mod measure;
mod table;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;

/// Measures charges against real costs, and writes request-units.md and request-units.svg
#[derive(Parser)]
struct Arguments {
    /// Where to write the two files
    dir: PathBuf,
}

fn main() -> Result<()> {
    let Arguments { dir } = Arguments::parse();
    let rows = measure::all()?;
    std::fs::create_dir_all(&dir)?;
    std::fs::write(dir.join("request-units.md"), table::markdown(&rows))?;
    std::fs::write(dir.join("request-units.svg"), chart::svg(&rows))?;
    Ok(())
}
