use std::path::PathBuf;

use anyhow::Result;
use lumbung::inspect::{Directory, dump_segment};

use super::filter::FilterArgs;
use super::print::Printer;
use crate::arguments::FormatArgs;
use crate::output::{Output, note};

/// Show the log's segments, their transactions and their rows
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lumbung dump wal data --container shop/orders --lsn 1000..1200
  lumbung dump wal data/00000012.log --json")]
pub(crate) struct Args {
    /// The store's directory, or one segment's file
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
            dump_segment(&self.path, &self.rows.filter(), visit)?;
        } else {
            Directory::new(&self.path).dump_log(&self.rows.filter(), visit)?;
        }
        if printer.is_empty() {
            note("there is no log: a clean close moves every row into tables");
        }
        printer.finish()
    }
}
