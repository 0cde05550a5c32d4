//! Commands that show what lies beneath the items.

mod filter;
mod hash;
mod item;
mod manifest;
mod print;
mod table;
mod wal;

use anyhow::Result;

use crate::output::Output;

/// Show what lies in the store's files, also in damaged ones
#[derive(clap::Args)]
#[command(after_help = "\
A dump shows each fault in its place, goes on behind it, and exits with 1 if it met any.

Examples:
  lumbung dump item data shop/orders 1042 --key ayu
  lumbung dump table data/00000007.table --no-rows")]
pub(crate) struct Args {
    #[command(subcommand)]
    subject: Subject,
}

#[derive(clap::Subcommand)]
enum Subject {
    Wal(wal::Args),
    Manifest(manifest::Args),
    Table(table::Args),
    Item(item::Args),
    Hash(hash::Args),
}

impl Args {
    pub(super) fn run(self, out: &mut Output) -> Result<()> {
        match self.subject {
            Subject::Wal(args) => args.run(out),
            Subject::Manifest(args) => args.run(out),
            Subject::Table(args) => args.run(out),
            Subject::Item(args) => args.run(out),
            Subject::Hash(args) => args.run(out),
        }
    }
}
