//! The measurements as a page of Markdown.

use crate::measure::{OPERATIONS, Row};

const INTRODUCTION: &str = "\
# Charges against real costs

Written by `cargo run --release -p lumbung-benches --bin units -- docs/figures`.
[Request units](../request-units.md) gives the method.

![Charge and time by item size](request-units.svg)
";

pub(crate) fn markdown(rows: &[Row]) -> String {
    let mut page = String::from(INTRODUCTION);
    for operation in OPERATIONS {
        page += &format!(
            "\n## {operation}\n\n\
             | Container | KB | RU | Published RU | µs | KB read | KB written | RU/s per core |\n\
             |---|--:|--:|--:|--:|--:|--:|--:|\n"
        );
        for row in rows.iter().filter(|row| row.operation == operation) {
            page += &format!(
                "| {} | {} | {:.2} | {} | {:.1} | {:.1} | {:.1} | {:.0}k |\n",
                row.setup,
                row.size_kb,
                row.units,
                row.published_units
                    .map_or(String::new(), |units| format!("{units:.2}")),
                row.micros,
                row.read_bytes / 1024.0,
                row.written_bytes / 1024.0,
                row.units_per_cpu_second / 1000.0,
            );
        }
    }
    page
}
