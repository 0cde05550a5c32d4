use std::path::PathBuf;

use anyhow::Result;
use lumbung::inspect::Directory;

use super::print::Printer;
use crate::arguments::FormatArgs;
use crate::output::Output;

/// Show the manifest's edits, and the containers, partitions and tables that they add up to
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  lumbung dump manifest data")]
pub(crate) struct Args {
    /// The store's directory, or its MANIFEST
    path: PathBuf,
    #[command(flatten)]
    format: FormatArgs,
}

impl Args {
    pub(super) fn run(self, out: &mut Output) -> Result<()> {
        let mut dir = self.path;
        if dir.is_file() && dir.ends_with("MANIFEST") {
            dir.set_file_name(".");
        }
        let mut printer = Printer::new(out, self.format);
        Directory::new(dir).dump_manifest(|part| printer.print(&part))?;
        printer.finish()
    }
}
