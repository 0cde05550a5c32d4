//! Bars that show how unevenly something is spread.

use anyhow::Result;
use indicatif::DecimalBytes;
use lumbung::inspect::LogicalPartitionStats;

use crate::output::Output;

const BAR_WIDTH: f64 = 20.0;

/// What a column of amounts is measured against.
pub(crate) struct Scale {
    total: f64,
    largest: f64,
}

impl Scale {
    /// For amounts that make up a whole.
    pub(crate) fn of(amounts: impl Iterator<Item = f64> + Clone) -> Self {
        Self::within(amounts.clone().sum(), amounts)
    }

    /// For amounts that are some of the parts of `total`.
    pub(crate) fn within(total: f64, amounts: impl Iterator<Item = f64>) -> Self {
        Self {
            total,
            largest: amounts.fold(0.0, f64::max),
        }
    }

    /// Two cells: the amount's share of the total, and a bar that is full for the largest.
    pub(crate) fn cells(&self, amount: f64) -> [String; 2] {
        let part_of = |whole: f64| if whole > 0.0 { amount / whole } else { 0.0 };
        let width = (part_of(self.largest) * BAR_WIDTH).ceil() as usize;
        [
            format!("{:.1}%", part_of(self.total) * 100.0),
            "█".repeat(width),
        ]
    }
}

/// A length in bytes, as in "1.50 kB".
pub(crate) fn size(bytes: u64) -> String {
    DecimalBytes(bytes).to_string()
}

/// Prints the largest logical partitions of a container with `item_bytes`, after an empty line.
pub(crate) fn largest_logical_partitions(
    out: &mut Output,
    largest: &[LogicalPartitionStats],
    item_bytes: u64,
) -> Result<()> {
    if largest.is_empty() {
        return Ok(());
    }
    let sizes = largest.iter().map(|logical| logical.item_bytes as f64);
    let scale = Scale::within(item_bytes as f64, sizes);
    let rows = largest.iter().map(|logical| {
        let [share, bar] = scale.cells(logical.item_bytes as f64);
        let (key, place) = (
            logical.partition_key.to_string(),
            logical.physical_partition.to_string(),
        );
        vec![
            key,
            place,
            logical.items.to_string(),
            size(logical.item_bytes),
            share,
            bar,
        ]
    });
    out.line("")?;
    out.table(
        &["LARGEST KEYS", "PARTITION", "ITEMS", "SIZE", "SHARE", ""],
        &Vec::from_iter(rows),
    )
}
