//! Commands that show what lies beneath the items.

mod hash;

use anyhow::Result;

use crate::output::Output;

/// Show the store's internals
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  lumbung dump hash '[\"east\",7]'")]
pub(crate) struct Args {
    #[command(subcommand)]
    subject: Subject,
}

#[derive(clap::Subcommand)]
enum Subject {
    Hash(hash::Args),
}

impl Args {
    pub(super) fn run(self, out: &mut Output) -> Result<()> {
        match self.subject {
            Subject::Hash(args) => args.run(out),
        }
    }
}
