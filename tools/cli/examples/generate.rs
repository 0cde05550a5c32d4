//! Prints the benchmarks' items of about 1 KB as JSON Lines, to measure `lumbung import` with.

use std::io::{BufWriter, Write};

use anyhow::{Context, Result};
use lumbung_benches::Items;

fn main() -> Result<()> {
    let count = std::env::args()
        .nth(1)
        .context("give the number of items")?
        .parse()?;
    let (items, mut out) = (
        Items::new(count),
        BufWriter::with_capacity(1 << 16, std::io::stdout().lock()),
    );
    (0..count).try_for_each(|number| writeln!(out, "{}", items.item(number).json))?;
    Ok(out.flush()?)
}
