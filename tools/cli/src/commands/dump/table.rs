use std::path::PathBuf;

use anyhow::Result;
use lumbung::inspect::{Directory, dump_table};

use super::filter::FilterArgs;
use super::print::Printer;
use crate::arguments::FormatArgs;
use crate::output::{Output, note};

/// Show tables: their sections, their indexed paths, their blocks and their rows
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lumbung dump table data/00000007.table --no-rows
  lumbung dump table data --container shop/orders --key ayu --json")]
pub(crate) struct Args {
    /// The store's directory, or one table's file
    path: PathBuf,
    #[command(flatten)]
    rows: FilterArgs,
    #[command(flatten)]
    format: FormatArgs,
}

impl Args {
    pub(super) fn run(self, out: &mut Output) -> Result<()> {
        let mut printer = Printer::new(out, self.format);
        let visit = |part| self.rows.print(&part, &mut printer);
        if self.path.is_file() {
            dump_table(&self.path, &self.rows.filter(), visit)?;
        } else {
            Directory::new(&self.path).dump_tables(&self.rows.filter(), visit)?;
        }
        if printer.is_empty() {
            note("there is no table; rows that have not been flushed are in `lumbung dump wal`");
        }
        printer.finish()
    }
}
