use std::path::PathBuf;

use anyhow::Result;
use lumbung::inspect::Directory;

use crate::arguments::FormatArgs;
use crate::output::Output;
use crate::progress::Progress;

/// Verify a backup, and make a new store from it
#[derive(clap::Args)]
#[command(after_help = "\
Nothing is overwritten, so move a damaged store aside first. The backup stays as it is.

Example:
  lumbung restore /mnt/backups/monday data")]
pub(crate) struct Args {
    /// The backup's directory
    backup: PathBuf,
    /// A new or empty directory
    dir: PathBuf,
    #[command(flatten)]
    format: FormatArgs,
}

impl Args {
    pub(super) fn run(self, out: &mut Output) -> Result<()> {
        let backup = Directory::new(self.backup);
        let copy = Progress::during("verifying and copying", || backup.restore(&self.dir))?;
        super::verify::print(out, &copy, self.format)
    }
}
